"""A query's result. Nothing runs until its rows are asked for, and then only once."""

import threading
from dataclasses import dataclass, replace
from datetime import date, datetime
from importlib.util import find_spec
from typing import Any

import pyarrow as pa

from greenbook.core.errors import MissingExtraError
from greenbook.metrics.analysis.answer import build_result
from greenbook.metrics.analysis.ties import Tie
from greenbook.metrics.analysis.whole import Whole, whole_query
from greenbook.metrics.calendar import TICK, Range, span_of
from greenbook.metrics.compiler import Compiler
from greenbook.metrics.naming import DIMENSION_PREFIX, KEY_PREFIX, column_names
from greenbook.metrics.query import Dimension, Query
from greenbook.metrics.timeline import PartialPeriod
from greenbook.metrics.validation import validated

_MAX_TIE_NOTES = 3


@dataclass(frozen=True)
class _ResultRows:
    table: pa.Table
    ties: list[Tie]
    span: Range | None


class MetricResult:
    def __init__(self, query: Query, compiler: Compiler, today: date) -> None:
        self.query = query = validated(query, compiler)
        """The query, with each name as the catalog spells it."""
        self.calendar = compiler.tables.calendar
        self._plan = compiler.plan(replace(query, filters=query.filters + query.share_of), today)
        self._whole = compiler.plan(whole_query(query), today) if query.share_of else None

        # Not `cached_property`, whose lock on Python 3.11 is one for all instances.
        self._lock = threading.Lock()
        self._computed: _ResultRows | None = None

    @property
    def sql(self) -> str:
        """Every statement that is run, in its own engine's dialect."""
        plans = filter(None, [self._plan, self._whole])
        return ";\n\n".join(statement for plan in plans for statement in plan.statements())

    @property
    def partial_periods(self) -> list[PartialPeriod]:
        return self._plan.timeline.partial_periods()

    @property
    def ties(self) -> list[Tie]:
        """The ties between rows that a ranking kept and rows that it dropped."""
        return self._rows().ties if self.query.ranking else []

    @property
    def notes(self) -> list[str]:
        """What a reader must know to read the numbers right."""
        notes = [*self._plan.timeline.notes(), *map(str, self.ties[:_MAX_TIE_NOTES])]
        if len(self.ties) > _MAX_TIE_NOTES:
            notes.append(f"{len(self.ties) - _MAX_TIE_NOTES:,} more rankings end in a tie.")
        if self.query.average and (span := self._span()):
            first, last = _days(self._plan.timeline.data_range())
            if len(self._periods(span)) < len(self._periods(span, only_with_data=False)):
                notes.append(
                    f"The data runs from {first} to {last}, so the mean leaves out the periods "
                    "beyond that."
                )
        return [*notes, *self._plan.notes()]

    @property
    def days(self) -> tuple[date, date] | None:
        """The first and last day counted: the window's, or the data's where the window is open."""
        span = self._span()
        return _days(self._plan.timeline.counted(span)[0]) if span else None

    @property
    def earlier_days(self) -> tuple[date, date] | None:
        """The first and last day that were compared with."""
        span = self._span() if self.query.compare else None
        return _days(self._plan.timeline.counted(span)[1]) if span else None

    def column_of(self, dimension: Dimension) -> str:
        """The column of `to_table()` for one of `query.dimensions`."""
        return DIMENSION_PREFIX + column_names(self.query.dimensions)[dimension]

    def to_table(self) -> pa.Table:
        """`to_pyarrow()`, with each dimension in a column of its own as well.

        `by:NAME` is NULL in a total over that dimension. `key:NAME` tells apart groups that may
        share a label.
        """
        return self._rows().table

    def to_pyarrow(self) -> pa.Table:
        table = self.to_table()
        own = (DIMENSION_PREFIX, KEY_PREFIX)
        return table.select([name for name in table.column_names if not name.startswith(own)])

    def to_pandas(self) -> Any:
        if not find_spec("pandas"):
            raise MissingExtraError("to_pandas()", "metrics")
        return self.to_pyarrow().to_pandas()

    def to_ibis(self) -> Any:
        """An Ibis table over the computed rows."""
        try:
            import ibis
        except ImportError as error:
            raise MissingExtraError("to_ibis()", "ibis") from error
        return ibis.memtable(self.to_pyarrow())

    def _span(self) -> Range | None:
        start, end = self.query.start, self.query.end
        return Range(start, end) if start and end else self._rows().span

    def _rows(self) -> _ResultRows:
        with self._lock:
            if self._computed is None:
                plan, query = self._plan, self.query
                aggregates, whole = plan.run(), None
                times = plan.times_in(aggregates)
                if self._whole:
                    found = self._whole.run()
                    whole, times = Whole(query, self._whole, found), self._whole.times_in(found)
                members = plan.members() if query.counts_empty_groups else []
                if query.unit and any(each.periods for each in members) and not query.compare:
                    data = plan.timeline.data_range()  # its empty periods count too
                    times += (data.start, data.end - TICK)
                start = query.start or min(times, default=None)
                end = query.end or (span_of(times).end if times else None)
                span = Range(start, end) if start and end and start < end else None
                periods = self._periods(span) if query.fill and span else []
                table, ties = build_result(plan, aggregates, members, periods, whole)
                self._computed = _ResultRows(table, ties, span)
            return self._computed

    def _periods(self, span: Range, *, only_with_data: bool = True) -> list[datetime]:
        """The periods to fill. For a mean, one before or after all the data is not a zero."""
        assert self.query.unit
        periods = list(self.calendar.periods(span, self.query.unit))
        if self.query.average and only_with_data:
            data = self._plan.timeline.data_range()
            periods = [each for each in periods if each.start < data.end and data.start < each.end]
        return [each.start for each in periods]


def _days(span: Range) -> tuple[date, date]:
    return span.start.date(), (span.end - TICK).date()
