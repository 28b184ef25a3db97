"""The SQL for one breakdown of a query, over one window."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from sqlglot import exp

from greenbook.metrics.calendar import Calendar, Range, Unit, short_text
from greenbook.metrics.catalog.dbt.catalog import DbtCatalog
from greenbook.metrics.catalog.dbt.group_by import METRIC_TIME, GroupBy
from greenbook.metrics.catalog.dbt.layer import MetricFlowRequest
from greenbook.metrics.dbt.conditions import Conditions
from greenbook.metrics.errors import QueryError
from greenbook.metrics.query import Dimension, Filter, Query

UNITS: tuple[Unit, ...] = ("hour", "day", "week", "month", "quarter", "year")
_CALENDAR = Calendar()


class Statements:
    def __init__(
        self, query: Query, metrics: Sequence[str], catalog: DbtCatalog, adapter: str
    ) -> None:
        self._query, self._metrics = query, tuple(metrics)
        self._catalog, self._adapter = catalog, adapter
        self.group_bys = {each: catalog.group_by(each, metrics) for each in query.dimensions}
        self.times = {unit: time for unit in UNITS if (time := catalog.time(unit, metrics))}
        if query.unit and query.unit not in self.times:
            raise QueryError(f"{self._grain_message()}, so it has no {query.period_type} figures.")
        self.unit = query.unit
        """The period that MetricFlow groups by.

        A metric may need one even if the query has none.
        """
        self.sets = dict(enumerate(query.grouping_sets))
        if not query.unit and (name := self._metric_that_needs_a_period()):
            self._find_a_period(name)

    def sql(
        self, dimensions: frozenset[Dimension], start: datetime | None, end: datetime | None
    ) -> str:
        conditions = self._conditions()
        if start or end:
            self._add_window(conditions, start, end)
        group_by = [each for name, each in self.group_bys.items() if name in dimensions]
        group_by += [self.times[self.unit]] if self.unit else []
        by_column = {each.column: each for each in group_by}
        request = MetricFlowRequest(
            self._metrics, tuple(by_column.values()), tuple(conditions.templates)
        )
        return conditions.fill_gaps(self._catalog.layer.sql(request, self._adapter))

    def families(self, crossed: frozenset[Dimension]) -> list[list[Dimension]] | None:
        """Split dimensions by the entity that leads to them. Times have no members to list."""
        found: dict[str, list[Dimension]] = {}
        for dimension, group_by in self.group_bys.items():
            if dimension in crossed:
                if group_by.grain or group_by.date_part:
                    return None
                found.setdefault(_first_entity(group_by), []).append(dimension)
        return list(found.values())

    def members_sql(self, family: list[Dimension]) -> str:
        """The groups that the filters allow, on any day. With no metric, MetricFlow lists all."""
        query, catalog, metrics = self._query, self._catalog, self._metrics
        group_bys = tuple(self.group_bys[each] for each in family)
        facts = {model for name in metrics for model, _ in catalog.traits[name].times}
        is_of_facts = any(facts & set(each.models) and not each.is_entity for each in group_bys)
        # A `where` cannot be told apart by entity, so only the rows that meet it can be listed.
        needs_facts = is_of_facts or bool(query.where)

        def limits(wanted: Filter) -> bool:
            assert isinstance(wanted.field, Dimension)
            field = catalog.group_by(wanted.field, metrics)
            is_own = _first_entity(field) == _first_entity(group_bys[0])
            return not self._is_time(field) and (is_own or is_of_facts)

        conditions = Conditions(self._adapter)
        limited = replace(query, filters=tuple(filter(limits, query.filters)))
        conditions.add_query_conditions(limited, metrics, catalog)
        measured = [name for name in metrics if not catalog.traits[name].needs_period]
        request = MetricFlowRequest(
            tuple(measured) if needs_facts else (), group_bys, tuple(conditions.templates)
        )
        return conditions.fill_gaps(catalog.layer.sql(request, self._adapter))

    def _conditions(self) -> Conditions:
        conditions = Conditions(self._adapter)
        conditions.add_query_conditions(self._query, self._metrics, self._catalog)
        return conditions

    def _add_window(
        self, conditions: Conditions, start: datetime | None, end: datetime | None
    ) -> None:
        """Add the window as a filter, because MetricFlow widens a time range to whole periods."""
        edges = {test: edge for test, edge in ((exp.GTE, start), (exp.LT, end)) if edge}
        fitting = (
            self.times[unit]
            for unit in filter(None, (self.unit, *UNITS[1:], "hour"))
            if unit in self.times and all(_CALENDAR.floor(e, unit) == e for e in edges.values())
        )
        if not (time := next(fitting, None)):
            raise QueryError(f"{self._grain_message()}, so a window must start and end with one.")
        tests = (
            test(this=conditions.field(time), expression=exp.Literal.string(short_text(edge)))
            for test, edge in edges.items()
        )
        conditions.add(exp.and_(*tests))

    def _metric_that_needs_a_period(self) -> str | None:
        """Given days but no period, MetricFlow would add up a cumulative metric's daily totals."""
        query = self._query
        has_days = query.start or query.end or any(map(self._is_time, self._conditions().fields))
        for name in self._metrics:
            traits = self._catalog.traits[name]
            if traits.needs_period or (traits.period_aggs and has_days):
                return name
        return None

    def _find_a_period(self, metric: str) -> None:
        """Find a period for a metric that needs one, in the window or in a breakdown by time."""
        query = self._query
        windows = [(query.start, query.end)]
        windows += [query.compare] if isinstance(query.compare, Range) else []
        for unit in self.times:
            if all(
                start and _CALENDAR.period_of(start, unit) == (start, end) for start, end in windows
            ):
                self.unit = unit
                return
        self.sets = {
            number: dimensions
            for number, dimensions in self.sets.items()
            if any(self._is_time(self.group_bys[each]) for each in dimensions)
        }
        if not self.sets or any(n not in self.sets for n in range(1, len(query.grouping_sets))):
            raise QueryError(
                f"'{metric}' is cumulative or looks back in time, so it has a value only for a "
                "period. Give one (such as --period monthly), or a window that is one whole day, "
                "week, month, quarter or year."
            )

    def _is_time(self, group_by: GroupBy) -> bool:
        """Whether this is the time dimension that the metrics are aggregated over."""
        times = {time for name in self._metrics for time in self._catalog.traits[name].times}
        return group_by.name == METRIC_TIME or any(
            (model, group_by.element) in times for model in group_by.models
        )

    def _grain_message(self) -> str:
        unit = next(iter(self.times), "year")
        coarsest = min(
            self._metrics, key=lambda name: sum(bool(self._catalog.time(u, [name])) for u in UNITS)
        )
        return f"In the dbt project, '{coarsest}' has only whole {unit}s"


def _first_entity(group_by: GroupBy) -> str:
    return group_by.name.partition("__")[0]
