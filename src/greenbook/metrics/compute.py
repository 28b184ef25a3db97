"""The entry point: a query in, a lazy result out, and what can be asked of a catalog."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from datetime import date, datetime, timedelta
from typing import Any, Literal, Self, cast

import pyarrow as pa

from greenbook.core.errors import GreenbookError
from greenbook.core.scope import Scope, checked_scope, current_scope
from greenbook.metrics.analysis.whole import whole_query
from greenbook.metrics.arguments import (
    Names,
    Segments,
    Slices,
    Window,
    breakdowns_of,
    filters_of,
    having_of,
    window_of,
)
from greenbook.metrics.calendar import Calendar, Range
from greenbook.metrics.errors import QueryError
from greenbook.metrics.naming import field_of, find_dimension, get_dimension
from greenbook.metrics.plan import Compiler
from greenbook.metrics.query import Dimension, Filter, PeriodType, Query, RankBy, Ranking, RankOver
from greenbook.metrics.result import MetricResult
from greenbook.metrics.select.limits import MAX_ROWS
from greenbook.metrics.select.result import SelectResult
from greenbook.metrics.select.tables import Tables
from greenbook.metrics.sources.backend import ColumnKind
from greenbook.metrics.sources.cancellation import CancelledError
from greenbook.metrics.sources.connections import ConnectionManager
from greenbook.metrics.specs.access import Reader
from greenbook.metrics.specs.cache import SpecCache
from greenbook.metrics.sql.compiler import SpecCompiler
from greenbook.metrics.validation import validated


class MetricCompute:
    """Computes a catalog's metrics.

    The calendar settings override the catalog's, and `today` defaults to the real day.
    `scope` limits the rows, by the tables' `access` rules. It defaults to the running turn's.
    """

    def __init__(
        self,
        spec_cache: SpecCache,
        connection_manager: ConnectionManager | None = None,
        *,
        week_start: str | None = None,
        fiscal_year_start: str | int | None = None,
        time_zone: str | None = None,
        today: date | None = None,
        scope: Scope | None = None,
    ) -> None:
        self.specs = spec_cache
        self._scope, self._scope_when_built = checked_scope(scope), current_scope()
        self._scoped_specs()  # refuses a scope that the catalog would ignore
        self.connections = connection_manager or ConnectionManager()
        self._overrides, self._today = (week_start, fiscal_year_start, time_zone), today
        _compiler_for(spec_cache, self.connections, self.calendar)  # refuses a bad calendar now

    @property
    def calendar(self) -> Calendar:
        return self.specs.calendar.changed(*self._overrides)

    @property
    def _compiler(self) -> Compiler:
        return _compiler_for(self.specs, self.connections, self.calendar)

    def _now(self) -> Self:
        """An engine for the catalog as it is now, whose specs no other thread's reload changes."""
        self.specs.follow()
        self.connections.follow()
        fixed = copy(self)
        fixed.specs = self._scoped_specs()
        return fixed

    def _scoped_specs(self) -> SpecCache:
        """The running turn comes before the one that built the engine, which a tool may keep."""
        reader = self._scope or self.specs.reader
        if reader is Reader.CURRENT:
            reader = self._scope_when_built or Reader.UNSCOPED
        return self.specs.read_by(reader)

    def run(self, query: Query) -> MetricResult:
        """Check a query against the specs and the tables. It runs when its rows are asked for."""
        return self._now()._run(query)

    def _run(self, query: Query) -> MetricResult:
        query = validated(query, self.specs, self.calendar, self._compiler.is_column)
        today = self._today or self.calendar.today()
        plan = self._compiler.plan(replace(query, filters=query.filters + query.share_of), today)
        whole = self._compiler.plan(whole_query(query), today) if query.share_of else None
        return MetricResult(query, plan, whole)

    def compute(
        self,
        metrics: Names,
        slices: Slices | None = None,
        segments: Segments | None = None,
        time_window: Window | None = None,
        period_type: PeriodType = "all_time",
        by_entity: str | None = None,
        *,
        filters: Mapping[str, Any] | Iterable[Filter] = (),
        where: str | None = None,
        having: str | Iterable[Filter] = (),
        fill: bool = False,
        running: bool = False,
        compare: Literal["previous", "year"] | Window | None = None,
        top: int | None = None,
        bottom: int | None = None,
        rank_by: RankBy = "value",
        rank_over: RankOver | None = None,
        within: str | None = None,
        share: bool = False,
        distribution: bool = False,
        drivers: bool = False,
        share_of: Mapping[str, Any] | Iterable[Filter] = (),
        average: bool = False,
        count: bool = False,
    ) -> MetricResult:
        """Build a `Query` from these arguments and `run` it.

        `time_window` includes its start and excludes its end. Each slice is a breakdown of its
        own; "a|b" crosses any two. docs/metrics.md describes the options and the columns they add.
        """
        now, names = self._now(), _listed(metrics)
        kept = top if bottom is None else bottom
        if top is not None and bottom is not None:
            raise QueryError("Give either top or bottom, as a number above zero.")
        if kept is None and (rank_by != "value" or rank_over):
            raise QueryError("A ranking needs top or bottom, which says how many to keep.")
        is_window = compare is not None and not isinstance(compare, str)
        start, end = window_of(time_window, now.calendar)
        return now._run(
            Query(
                metrics=names,
                breakdowns=tuple(
                    tuple(get_dimension(each, now.specs, names) for each in crossing)
                    for crossing in breakdowns_of(slices, segments)
                ),
                by_entity=by_entity,
                start=start,
                end=end,
                period_type=period_type,
                filters=filters_of(filters),
                where=where,
                having=having_of(having),
                fill=fill,
                running=running,
                compare=cast(
                    "Range",
                    window_of(cast("Window", compare), now.calendar)
                    if is_window
                    else compare or None,
                ),
                ranking=None if kept is None else Ranking(kept, top is None, rank_by, rank_over),
                within=Dimension(within) if within else None,
                share=share,
                distribution=distribution,
                drivers=drivers,
                share_of=filters_of(share_of),
                average=average,
                count=count,
            )
        )

    def select(
        self, sql: str, *, tables: Mapping[str, pa.Table] | None = None, limit: int = MAX_ROWS
    ) -> SelectResult:
        """Run one SELECT, in DuckDB's dialect, over the columns that the catalog's tables list.

        It may also name `tables`. Rows past `limit` are counted and cut. See docs/sql.md.
        """
        from greenbook.metrics.select.statement import (
            run_select,
        )  # SQLGlot's optimizer is slow to load

        now = self._now()
        known = Tables(now.specs, self.connections, tables or {}, now.calendar.time_zone)
        today = self._today or now.calendar.today()
        return run_select(sql, known, today, now.calendar.time_zone, limit)

    def table_columns(self) -> dict[str, dict[str, ColumnKind]]:
        """What `select` may read. A table that cannot be opened is left out."""
        now = self._now()
        found, tables = {}, Tables(now.specs, self.connections, {}, now.calendar.time_zone)
        for spec in now.specs.tables.values():
            try:
                found[spec.name] = dict(tables.get(spec.name).columns) if spec.columns else {}
            except CancelledError:
                raise
            except GreenbookError:
                continue
        return {name: columns for name, columns in found.items() if columns}

    def rows(self, query: Query, limit: int = 1000) -> SelectResult:
        """The listed columns of the rows that the query's first metric counts."""
        from greenbook.metrics.select.rows import rows_behind

        now = self._now()
        return rows_behind(now._run(query).query, now.specs, self.connections, now.calendar, limit)

    def dimension(self, text: str | Dimension, metrics: Names = ()) -> Dimension:
        """Find a slice, segment, entity or time dimension. A join path may follow in brackets."""
        return get_dimension(text, self._now().specs, _listed(metrics))

    def find_dimension(self, text: str | Dimension, metrics: Names = ()) -> Dimension | None:
        return find_dimension(text, self._now().specs, _listed(metrics))

    def dimensions(self, metrics: Names) -> list[Dimension]:
        """List the dimensions that all these metrics share, once for each join path."""
        return self._now()._compiler.dimensions(_listed(metrics))

    def values(
        self, dimensions: Sequence[str | Dimension], metrics: Names, *, limit: int = 5000
    ) -> dict[Dimension, list[str]]:
        """Each dimension's values, sorted and without `(other)`, with one query for each table.

        One with over `limit` values is left out. A name that is no dimension is a column. A time
        dimension has all its labels, in the calendar's order.
        """
        now, names = self._now(), _listed(metrics)
        found = [field_of(each, now.specs, names, now._compiler.is_column) for each in dimensions]
        return now._compiler.values(found, names, limit)

    def days_covered(self, metrics: Names) -> tuple[date, date] | None:
        """The first and the last day on which any of the metrics has a row."""
        return self._now()._compiler.days_covered(_listed(metrics))

    def loaded_until(self, metrics: Names, today: date) -> date | None:
        """The last day of the table that stops first. Rows dated after `today` do not count."""
        tomorrow = datetime(today.year, today.month, today.day) + timedelta(1)
        times = self._now()._compiler.last_times(_listed(metrics), tomorrow)
        return min(times).date() if times else None

    def last_day(self, metrics: Names) -> date | None:
        days = self.days_covered(metrics)
        return days[1] if days else None


def _compiler_for(specs: SpecCache, connections: ConnectionManager, calendar: Calendar) -> Compiler:
    if not specs.dbt:
        return SpecCompiler(specs, connections, calendar)
    from greenbook.metrics.dbt.compiler import DbtCompiler

    return DbtCompiler(specs, connections, calendar)


def _listed(names: Names | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names or ())
