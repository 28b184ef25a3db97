"""A query's result. Nothing runs until its rows are asked for, and then only once."""

from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from importlib.util import find_spec
from typing import Any

import pyarrow as pa

from greenbook.core.errors import MissingExtraError
from greenbook.metrics.analysis.answer import answer
from greenbook.metrics.analysis.peers import check_within
from greenbook.metrics.calendar import TICK, Range, short
from greenbook.metrics.lanes import earlier
from greenbook.metrics.plan import Aggregates, Plan


@dataclass(frozen=True)
class PartialPeriod:
    """A period that the window cuts. `first_day` and `last_day` are both counted."""

    period_start: str
    first_day: str
    last_day: str

    def __str__(self) -> str:
        return (
            f"The period starting {self.period_start} is partial: only {self.first_day} to "
            f"{self.last_day} is counted."
        )


class MetricResult:
    def __init__(self, plan: Plan) -> None:
        check_within(plan.query)
        self._plan = plan
        self.query = plan.query

    @property
    def sql(self) -> str:
        """One statement for each table, in its own engine's dialect."""
        pairs = zip(self._plan.scans, self._plan.trees, strict=True)
        return ";\n\n".join(
            tree.sql(scan.table.backend.dialect, pretty=True) for scan, tree in pairs
        )

    @property
    def partial_periods(self) -> list[PartialPeriod]:
        query, calendar = self.query, self._plan.calendar
        if not query.unit:
            return []
        edges = [edge for edge in (query.start, query.end and query.end - TICK) if edge]
        found = []
        for period in dict.fromkeys(calendar.period_of(edge, query.unit) for edge in edges):
            start, end = (
                max(period.start, query.start or period.start),
                min(period.end, query.end or period.end),
            )
            if (start, end) != period:
                found.append(
                    PartialPeriod(short(period.start), str(start.date()), str((end - TICK).date()))
                )
        return found

    @property
    def days(self) -> tuple[date, date] | None:
        """The first and last day counted: the window's, or the data's where the window is open."""
        span = self._span
        return (span.start.date(), (span.end - TICK).date()) if span else None

    @property
    def earlier_days(self) -> tuple[date, date] | None:
        """The first and last day that were compared with."""
        if not (self.query.compare and self._span):
            return None
        start, end = earlier(self._span, self.query)
        return start.date(), (end - TICK).date()

    def to_pyarrow(self) -> pa.Table:
        return self._table

    def to_pandas(self) -> Any:
        if not find_spec("pandas"):
            raise MissingExtraError("to_pandas()", "metrics")
        return self._table.to_pandas()

    def to_ibis(self) -> Any:
        """An Ibis table over the computed rows."""
        try:
            import ibis
        except ImportError as error:
            raise MissingExtraError("to_ibis()", "ibis") from error
        return ibis.memtable(self._table)

    @cached_property
    def _aggregates(self) -> Aggregates:
        return self._plan.run()

    @property
    def _span(self) -> Range | None:
        start, end = self.query.start, self.query.end
        if not (start and end) and (times := self._aggregates.times):
            start, end = start or min(times), end or max(times) + TICK
        return Range(start, end) if start and end else None

    @cached_property
    def _table(self) -> pa.Table:
        periods: list[datetime] = []
        if self.query.fill and self.query.unit and self._span:
            periods = [
                period.start for period in self._plan.calendar.periods(self._span, self.query.unit)
            ]
        return answer(self._plan, self._aggregates, periods)
