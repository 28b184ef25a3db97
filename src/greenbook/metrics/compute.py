"""The entry point: a query in, a lazy result out, and what can be asked of a catalog."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from datetime import date, datetime, timedelta
from itertools import chain
from typing import Any, Literal, cast

import pyarrow as pa

from greenbook.core.errors import GreenbookError
from greenbook.core.scope import Scope, checked_scope, current_scope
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
from greenbook.metrics.catalog.cache import SpecCache
from greenbook.metrics.compiler import Compiler
from greenbook.metrics.errors import QueryError
from greenbook.metrics.naming import field_of, find_dimension, get_dimension
from greenbook.metrics.query import Dimension, Filter, PeriodType, Query, RankBy, Ranking, RankOver
from greenbook.metrics.result import MetricResult
from greenbook.metrics.select.limits import MAX_ROWS
from greenbook.metrics.select.result import SelectResult
from greenbook.metrics.select.rows import rows_behind
from greenbook.metrics.select.statement import run_select
from greenbook.metrics.select.tables import Tables
from greenbook.metrics.sources.backend import ColumnKind
from greenbook.metrics.sources.cancellation import CancelledError
from greenbook.metrics.sources.connections import ConnectionManager
from greenbook.metrics.sql.access import ScopedTables
from greenbook.metrics.sql.compiler import SpecCompiler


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
        self.connections = connection_manager or ConnectionManager()
        self._overrides, self._today = (week_start, fiscal_year_start, time_zone), today
        # This refuses a bad calendar now, and a scope that the catalog would ignore.
        scope = self._scope or self._scope_when_built
        compiler_for(ScopedTables(spec_cache, self.connections, self.calendar, scope))

    @property
    def calendar(self) -> Calendar:
        return self.specs.calendar.changed(*self._overrides)

    def _tables(self) -> ScopedTables:
        """The catalog as it is now, with specs that no other thread's reload changes."""
        self.specs.follow()
        self.connections.follow()
        specs = copy(self.specs)
        # The running turn comes before the one that built the engine, which a tool may keep.
        scope = self._scope or current_scope() or self._scope_when_built
        return ScopedTables(
            specs, self.connections, specs.calendar.changed(*self._overrides), scope
        )

    def _compiler(self) -> Compiler:
        return compiler_for(self._tables())

    def run(self, query: Query) -> MetricResult:
        """Check a query against the specs and the tables. It runs when its rows are asked for."""
        return MetricResult(query, self._compiler(), self._today or self.calendar.today())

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
        now, names = self._tables(), _listed(metrics)
        kept = top if bottom is None else bottom
        if top is not None and bottom is not None:
            raise QueryError("Give either top or bottom, as a number above zero.")
        if kept is None and (rank_by != "value" or rank_over):
            raise QueryError("A ranking needs top or bottom, which says how many to keep.")
        is_named = compare is None or isinstance(compare, str)
        earlier = (
            (compare or None) if is_named else window_of(cast("Window", compare), now.calendar)
        )
        start, end = window_of(time_window, now.calendar)
        query = Query(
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
            compare=cast("Range", earlier),
            ranking=None if kept is None else Ranking(kept, top is None, rank_by, rank_over),
            within=Dimension(within) if within else None,
            share=share,
            distribution=distribution,
            drivers=drivers,
            share_of=filters_of(share_of),
            average=average,
            count=count,
        )
        return MetricResult(query, compiler_for(now), self._today or now.calendar.today())

    def select(
        self, sql: str, *, tables: Mapping[str, pa.Table] | None = None, limit: int = MAX_ROWS
    ) -> SelectResult:
        """Run one SELECT, in DuckDB's dialect, over the columns that the catalog's tables list.

        It may also name `tables`. Rows past `limit` are counted and cut. See docs/sql.md.
        """
        known = Tables(self._tables(), tables or {})
        return run_select(sql, known, self._today or self.calendar.today(), limit)

    def table_columns(self) -> dict[str, dict[str, ColumnKind]]:
        """What `select` may read. A table that cannot be opened is left out."""
        found, tables = {}, Tables(self._tables(), {})
        for spec in tables.specs.tables.values():
            try:
                found[spec.name] = dict(tables.get(spec.name).columns) if spec.columns else {}
            except CancelledError:
                raise
            except GreenbookError:
                continue
        return {name: columns for name, columns in found.items() if columns}

    def rows(self, query: Query, limit: int = 1000) -> SelectResult:
        """The listed columns of the rows that the query's first metric counts."""
        compiler = self._compiler()
        query = MetricResult(query, compiler, self._today or self.calendar.today()).query
        return rows_behind(query, compiler.tables, limit)

    def dimension(self, text: str | Dimension, metrics: Names = ()) -> Dimension:
        """Find a slice, segment, entity or time dimension. A join path may follow in brackets."""
        return get_dimension(text, self._tables().specs, _listed(metrics))

    def find_dimension(self, text: str | Dimension, metrics: Names = ()) -> Dimension | None:
        return find_dimension(text, self._tables().specs, _listed(metrics))

    def dimensions(self, metrics: Names) -> list[Dimension]:
        """List the dimensions that all these metrics share, once for each join path."""
        return self._compiler().dimensions(_listed(metrics))

    def values(
        self, dimensions: Sequence[str | Dimension], metrics: Names, *, limit: int = 5000
    ) -> dict[Dimension, list[str]]:
        """Each dimension's values, sorted and without `(other)`, with one query for each table.

        One with over `limit` values is left out. A name that is no dimension is a column. A time
        dimension has all its labels, in the calendar's order.
        """
        now, names = self._compiler(), _listed(metrics)
        found = [field_of(each, now.tables.specs, names, now.is_column) for each in dimensions]
        return now.values(found, names, limit)

    def days_covered(self, metrics: Names) -> tuple[date, date] | None:
        """The first and the last day on which any of the metrics has a row."""
        times = list(chain(*self._compiler().time_ranges(_listed(metrics), None)))
        return (min(times).date(), max(times).date()) if times else None

    def loaded_until(self, metrics: Names, today: date) -> date | None:
        """The last day of the table that stops first. Rows dated after `today` do not count."""
        tomorrow = datetime(today.year, today.month, today.day) + timedelta(1)
        ranges = self._compiler().time_ranges(_listed(metrics), tomorrow)
        return min((max(each).date() for each in ranges if each), default=None)

    def last_day(self, metrics: Names) -> date | None:
        days = self.days_covered(metrics)
        return days[1] if days else None


def compiler_for(tables: ScopedTables) -> Compiler:
    if not tables.specs.dbt:
        return SpecCompiler(tables)
    from greenbook.metrics.dbt.compiler import DbtCompiler  # MetricFlow is an extra

    return DbtCompiler(tables, tables.specs.dbt)


def _listed(names: Names | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names or ())
