"""The rows of an ad hoc statement, and what a reader must know about them."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any

import pyarrow as pa
from sqlglot import exp

from greenbook.core.errors import MissingExtraError
from greenbook.metrics.errors import QueryError


@dataclass(frozen=True)
class SelectResult:
    _table: pa.Table = field(repr=False)
    statement: str
    """As it was written."""
    sql: str
    """As it was run, in its engine's dialect."""
    description: str
    row_count: int
    """The number of rows before any were cut."""
    tables: tuple[str, ...] = ()
    metrics: tuple[str, ...] = ()
    formats: Mapping[str, str] = field(default_factory=dict)
    """The format of each column that is a metric with one."""
    _notes: tuple[str, ...] = ()

    @property
    def is_cut(self) -> bool:
        return self.row_count > len(self._table)

    @property
    def notes(self) -> list[str]:
        cut = f"These are the first {len(self._table):,} of {self.row_count:,} rows."
        return [*self._notes, *[cut] * self.is_cut]

    def to_pyarrow(self) -> pa.Table:
        return self._table

    def to_pandas(self) -> Any:
        if not find_spec("pandas"):
            raise MissingExtraError("to_pandas()", "metrics")
        return self._table.to_pandas()


def first_rows(
    query: exp.Query, limit: int, run: Callable[[exp.Query], pa.Table]
) -> tuple[pa.Table, int]:
    """Return at most `limit` rows, and how many there are."""
    if limit < 1:
        raise QueryError("The limit on rows must be 1 or more.")
    own = query.args.get("limit")
    if not own:
        capped = query.limit(limit + 1)
    elif isinstance(own, exp.Limit) and own.expression.is_int and not own.args.get("limit_options"):
        capped = query.limit(min(limit + 1, int(own.expression.name)))
    else:
        capped = exp.select("*").from_(query.subquery("_rows")).limit(limit + 1)
    table = run(capped)
    count = len(table)
    if count > limit:
        unordered = query.copy()
        unordered.set("order", None)
        count = run(exp.select("COUNT(*)").from_(unordered.subquery("_rows")))[0][0].as_py()
    return pa.table(list(map(_plain, table[:limit].columns)), table.column_names), count


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Give the same types from every engine. Times are wall-clock times by now."""
    if pa.types.is_timestamp(column.type):
        return column.cast(pa.timestamp(column.type.unit))
    if pa.types.is_dictionary(column.type):
        return column.cast(column.type.value_type)
    if pa.types.is_decimal(column.type) and column.type.scale == 0:
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.int64())
    return column
