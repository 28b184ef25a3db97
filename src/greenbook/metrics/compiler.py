"""What every compiler offers. `sql/compiler.py` and `dbt/compiler.py` are the two."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import Protocol

from greenbook.metrics.plan import ComputePlan
from greenbook.metrics.query import Dimension, Query
from greenbook.metrics.sql.access import ScopedTables


class Compiler(Protocol):
    tables: ScopedTables

    def plan(self, query: Query, today: date) -> ComputePlan: ...

    def dimensions(self, metrics: Sequence[str]) -> list[Dimension]: ...

    def values(
        self, dimensions: Sequence[Dimension], metrics: Sequence[str], limit: int
    ) -> dict[Dimension, list[str]]: ...

    def time_ranges(self, metrics: Sequence[str], before: datetime | None) -> list[list[datetime]]:
        """The first and the last time in each table, or none for a table with no rows."""

    def is_column(self, name: str, metrics: Sequence[str]) -> bool: ...
