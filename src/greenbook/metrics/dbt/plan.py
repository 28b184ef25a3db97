"""Plans the MetricFlow queries for one query, and converts their rows to `Aggregates`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from greenbook.metrics.calendar import MONTHS_IN, TICK, Calendar, Range, Unit
from greenbook.metrics.catalog.cache import SpecCache
from greenbook.metrics.catalog.dbt.catalog import DbtCatalog
from greenbook.metrics.catalog.dbt.traits import Traits
from greenbook.metrics.dbt import rows
from greenbook.metrics.dbt.statements import Statements
from greenbook.metrics.dbt.warehouse import Warehouse
from greenbook.metrics.errors import QueryError
from greenbook.metrics.formula import Formula, TableMeasure
from greenbook.metrics.plan import (
    PERIOD,
    Aggregates,
    ComputePlan,
    GroupColumns,
    Members,
    check_size,
)
from greenbook.metrics.query import Dimension, Query
from greenbook.metrics.specs.model import MetricSpec
from greenbook.metrics.timeline import DEFAULT_TIME_FRAME, TimeFrame, Timeline


@dataclass(frozen=True)
class _MetricFlowMeasure(TableMeasure):
    """A metric that MetricFlow computes in full, so that analysis treats it as one measure."""

    is_a_sum: bool = False
    is_a_count: bool = False

    @property
    def is_additive(self) -> bool:
        return self.is_a_sum

    @property
    def when_empty(self) -> float | None:
        return 0.0 if self.is_a_sum or self.is_a_count else None


@dataclass
class _QueryWindow:
    """One window to query. `periods` maps each of its periods to a period of the result."""

    time_frame: int
    start: datetime | None
    end: datetime | None
    periods: dict[datetime, datetime] = field(default_factory=dict)


class DbtPlan(ComputePlan):
    def __init__(
        self,
        query: Query,
        specs: SpecCache,
        catalog: DbtCatalog,
        warehouse: Warehouse,
        today: date,
        data_range: Callable[[list[str]], Range | None],
    ) -> None:
        self.query, self.specs, self.calendar = query, specs, Calendar()
        self._traits, self._warehouse = catalog.traits, warehouse
        self._staleness = catalog.staleness
        asked = list(dict.fromkeys([*query.metrics, *(str(each.field) for each in query.having)]))
        sides = {name: ratio for name in query.metrics if (ratio := self._check_options(name))}
        names = list(dict.fromkeys([*asked, *(side for each in sides.values() for side in each)]))
        self._measures = {
            name: _MetricFlowMeasure(
                MetricSpec(name=name),
                exp.column(name),
                is_a_sum=self._traits[name].is_additive,
                is_a_count=self._traits[name].aggregate == "distinct count"
                and not self._traits[name].period_aggs,
            )
            for name in names
        }
        formulas = {name: Formula({name: each}) for name, each in self._measures.items()}
        self.formulas = {name: formulas[name] for name in asked}
        self.ratios = {name: (formulas[a], formulas[b]) for name, (a, b) in sides.items()}
        self._labels = {each: f"_by{n}" for n, each in enumerate(query.dimensions)}
        self.groups = {each: GroupColumns([name], []) for each, name in self._labels.items()}
        self._time_frames = (
            [DEFAULT_TIME_FRAME, TimeFrame(is_earlier=True)]
            if query.compare
            else [DEFAULT_TIME_FRAME]
        )
        self._statements = Statements(query, names, catalog, warehouse.adapter)

        any_day = query.start or query.end or datetime(2000, 1, 1)
        self._data_range = cache(lambda: data_range(names) or Range(any_day, any_day + TICK))
        finest: Unit = next(iter(self._statements.times), "day")
        grain: Unit = finest if finest in MONTHS_IN else "day"
        self.timeline = Timeline(query, self.calendar, today, [], self._data_range, grain)
        self._range_of = data_range
        self._last_period: datetime | None = None
        self._not_adding_up: list[str] = []
        for dimensions in self._statements.sets.values():  # compile now, so that errors come early
            self._statements.sql(dimensions, query.start, query.end)

    def statements(self) -> list[str]:
        sets = self._statements.sets.values()
        return [
            self._statements.sql(each, r.start, r.end) for r in self._windows() for each in sets
        ]

    def run(self) -> list[Aggregates]:
        query, statements = self.query, self._statements
        labels, tables = list(self._labels.values()), []
        period = statements.times[query.unit] if query.unit else None
        for window in self._windows():
            for number, dimensions in statements.sets.items():
                found = self._warehouse.run(statements.sql(dimensions, window.start, window.end))
                check_size(found)
                group_bys = {
                    name: statements.group_bys[each] if each in dimensions else None
                    for each, name in self._labels.items()
                }
                table = rows.renamed(found, list(self._measures), group_bys, period)
                tables.append(
                    rows.with_scan_columns(table, number, window.time_frame, window.periods)
                )
        every, aggregates = pa.concat_tables(tables, promote_options="permissive"), []
        for index, (name, measure) in enumerate(self._measures.items()):
            table = rows.of_metric(every, index, len(self._measures))
            if query.running:
                table = rows.running(
                    table, labels, [p for p, _ in self.timeline.period_days(DEFAULT_TIME_FRAME)]
                )
            if query.breakdowns:
                self._check_parts(name, table)
            aggregates.append(Aggregates([measure], self.groups, self._time_frames, table))
        lasts = (pc.max(each.table[PERIOD]).as_py() for each in aggregates)
        self._last_period = max(filter(None, lasts), default=None)
        return aggregates

    def members(self) -> list[Members]:
        query, groups, found = self.query, {}, []
        has_zeros = any(each.when_empty is not None for each in self._measures.values())
        for number, crossed in self._statements.sets.items() if has_zeros else ():
            if (families := self._statements.families(crossed)) is not None:
                groups[number] = list(map(self._family, families))
        for name in self._measures:
            periods: Sequence[tuple[int, datetime | None]] = [(0, None)]
            if query.unit or query.start or query.end:
                data = self._range_of([name])
                periods = self.timeline.covered(self._time_frames, data) if data else []
            found.append(Members(groups, periods))
        return found

    def _family(self, family: list[Dimension]) -> pa.Table:
        found = self._warehouse.run(self._statements.members_sql(family))
        group_bys = {self._labels[each]: self._statements.group_bys[each] for each in family}
        return rows.renamed(found, [], group_bys, None).drop_columns(PERIOD)

    def times_in(self, found: list[Aggregates]) -> list[datetime]:
        if (self.query.start and self.query.end) or not any(each.table.num_rows for each in found):
            return []
        data = self._data_range()
        return [data.start, data.end - TICK, *filter(None, [self._period_after_data()])]

    def notes(self) -> list[str]:
        notes, unit = [*self._staleness], self._statements.unit
        for name in self.query.metrics:
            if unit not in (None, "hour", "day") and (aggs := self._traits[name].period_aggs):
                notes.append(
                    f"'{name}' is cumulative, and a {unit} shows the {' or '.join(sorted(aggs))} "
                    "of its daily values. Its period_agg in the dbt project sets that."
                )
        notes += (
            f"The groups of '{name}' do not add up to its total, so do not trust them. A join in "
            "the dbt project repeats or drops rows. Test that its primary entities are unique."
            for name in self._not_adding_up
        )
        if self._period_after_data():
            last_day = (self._data_range().end - TICK).date()
            notes.append(f"The data ends on {last_day}. Later periods only carry it forward.")
        return notes

    def _check_parts(self, name: str, table: pa.Table) -> None:
        """Check that the groups add up to the total.

        For a balance, a cumulative metric or a difference, that depends on the data.
        """
        query, traits = self.query, self._traits[name]
        is_divided = traits.is_made_of_sums and (query.share or query.drivers)
        if not (is_divided or traits.is_additive) or rows.adds_up(table):
            return
        if is_divided:
            raise QueryError(
                f"The groups of '{name}' do not add up to its total here, so they have no shares "
                "or contributions. Ask for its values alone."
            )
        self._not_adding_up.append(name)

    def _period_after_data(self) -> datetime | None:
        """The last period, if a time spine or an offset has put it after the last row."""
        last = self._last_period
        return last if last and not self.query.end and last >= self._data_range().end else None

    def _windows(self) -> Iterator[_QueryWindow]:
        """Yield the windows to query. Consecutive periods share one window."""
        query = self.query
        if not query.compare:
            yield _QueryWindow(0, query.start, query.end)
            return
        for number, time_frame in enumerate(self._time_frames):
            windows: list[_QueryWindow] = []
            for period, days in self.timeline.period_days(time_frame):
                own = self.calendar.floor(days.start, query.unit) if query.unit else None
                if not (windows and windows[-1].end == days.start and own == days.start):
                    windows.append(_QueryWindow(number, days.start, days.end))
                windows[-1].end = days.end
                windows[-1].periods |= {own: period} if own else {}
            yield from windows or [_QueryWindow(number, query.start, query.start)]

    def _check_options(self, name: str) -> tuple[str, str] | None:
        """Refuse options that do not fit the metric.

        Return a ratio's sides if drivers need them.
        """
        query, traits = self.query, self._traits[name]
        if query.running and not all(each.is_additive for each in self._with_having(traits)):
            raise QueryError(
                f"A running total of '{name}' is refused: only a sum or a count adds up over "
                "periods. Define a cumulative metric in the dbt project."
            )
        if query.share and not traits.is_made_of_sums:
            raise QueryError(
                f"A share of '{name}' is refused: it is no sum or count, so its parts do not add "
                "up to its total. Take the share of a sum or a count."
            )
        if not query.drivers or traits.is_made_of_sums:
            return None
        if not (traits.ratio and all(self._traits[side].is_additive for side in traits.ratio)):
            raise QueryError(
                f"A change in '{name}' cannot be split into parts. Drivers work for sums, counts, "
                "and ratios of them that have no filter of their own."
            )
        return traits.ratio

    def _with_having(self, traits: Traits) -> list[Traits]:
        return [traits, *(self._traits[str(each.field)] for each in self.query.having)]
