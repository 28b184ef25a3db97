"""Which scans answer a query, and their results as cells."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date, datetime, time
from functools import cached_property, partial

import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from greenbook.metrics.calendar import TICK, Calendar, Range
from greenbook.metrics.errors import QueryError, UnknownNameError
from greenbook.metrics.formula import Formula, Measure, formula_of
from greenbook.metrics.lanes import PLAIN, Lane, feeds
from greenbook.metrics.query import Cells, Query
from greenbook.metrics.sources.connections import ConnectionManager
from greenbook.metrics.specs.cache import SpecCache
from greenbook.metrics.specs.model import Frame, Source
from greenbook.metrics.sql.breakdowns import Breakdowns
from greenbook.metrics.sql.dimensions import Dimensions
from greenbook.metrics.sql.scan import FIRST, LANE, LAST, PERIOD, Feed, Scan
from greenbook.metrics.sql.table import Clock, Table

MOST_ROWS = 2_000_000


@dataclass
class Aggregates:
    """Each measure's cells, now and in the earlier days; and the first and last time seen."""

    cells: dict[tuple[Measure, bool], Cells] = field(default_factory=lambda: defaultdict(dict))
    times: list[datetime] = field(default_factory=list)


class Plan:
    def __init__(
        self, query: Query, specs: SpecCache, connections: ConnectionManager, calendar: Calendar
    ) -> None:
        self.query, self.specs, self.calendar = query, specs, calendar
        self._connections = connections
        frame = Frame(running="window") if query.running else Frame()
        self.formulas = {
            name: formula_of(specs.get_metric(name), specs, frame) for name in query.metrics
        }
        self.ratios = {name: ratio for name in query.metrics if (ratio := self._checked(name))}
        by_table: dict[tuple[Source | None, str | None], dict[Measure, None]] = defaultdict(dict)
        for formula in (
            *self.formulas.values(),
            *(side for r in self.ratios.values() for side in r),
        ):
            for measure in formula.measures.values():
                by_table[measure.spec.source, measure.spec.timestamp_col][measure] = None
        self.scans = [self._scan(list(measures)) for measures in by_table.values()]

    @cached_property
    def trees(self) -> list[exp.Select]:
        trees = []
        for scan in self.scans:
            lanes = self._lanes(scan)
            fed = (
                []
                if lanes == [PLAIN]
                else [
                    Feed(number, *each)
                    for number, lane in enumerate(lanes)
                    for each in feeds(lane, self.query, self.calendar, self._data_range)
                ]
            )
            trees.append(scan.tree(fed) if fed or lanes == [PLAIN] else scan.tree().limit(0))
        return trees

    def run(self) -> Aggregates:
        aggregates = Aggregates()
        for scan, tree in zip(self.scans, self.trees, strict=True):
            for join in scan.dimensions.joins.values():
                join.lookup.check()
            found = scan.table.backend.run(tree)
            if found.num_rows > MOST_ROWS:
                raise QueryError(
                    f"The result has over {MOST_ROWS:,} rows. Use a filter, a longer period or a "
                    "coarser breakdown."
                )
            self._read(scan, found, aggregates)
        return aggregates

    def _read(self, scan: Scan, found: pa.Table, aggregates: Aggregates) -> None:
        rest = found.select(range(len(scan.measures), found.num_columns))
        names, count = rest.column_names, found.num_rows
        groups, lanes = list(scan.breakdowns.groups(rest)), self._lanes(scan)
        periods = _wall_times(rest[PERIOD]) if self.query.unit else [None] * count
        numbers = rest[LANE].to_pylist() if LANE in names else [0] * count
        for place, measure in enumerate(scan.measures):
            of_lane = [
                aggregates.cells[measure, lane.is_earlier] if lane.frame == measure.frame else {}
                for lane in lanes
            ]
            values = found.column(place).to_pylist()
            for value, number, period, about in zip(values, numbers, periods, groups, strict=True):
                for group in about:
                    of_lane[number][period, group] = value
        if FIRST in names:
            for name, pick in ((FIRST, min), (LAST, max)):
                if seen := rest[name].drop_null().to_pylist():
                    aggregates.times.append(_wall_time(pick(seen)))
        elif LANE in names and count and not (self.query.start and self.query.end):
            aggregates.times += (self._data_range.start, self._data_range.end - TICK)
        else:
            aggregates.times += filter(None, set(periods))

    def _lanes(self, scan: Scan) -> list[Lane]:
        sides = (False, True) if self.query.compare else (False,)
        frames = dict.fromkeys(measure.frame for measure in scan.measures)
        return [Lane(frame, is_earlier) for frame in frames for is_earlier in sides]

    @cached_property
    def _data_range(self) -> Range:
        """It costs a query, so the window stands in for it wherever it can."""
        query = self.query
        frames = [measure.frame for scan in self.scans for measure in scan.measures]
        if query.start and query.end and all(frame.running != "all" for frame in frames):
            return Range(query.start, query.end)
        times = [
            moment
            for scan in self.scans
            if scan.clock
            for column in scan.table.backend.run(scan.extent()).columns
            for moment in _wall_times(column)
            if moment
        ] or [query.start or query.end or datetime(2000, 1, 1)]  # with no rows, any day will do
        return Range(min(times), max(times) + TICK)

    def _checked(self, name: str) -> tuple[Formula, Formula] | None:
        """Refuse what would be meaningless. Gives a ratio's two sides, where drivers need them."""
        query, formula = self.query, self.formulas[name]
        if query.by_entity:
            own = self.specs.get_metric(name).entities
            for measure in formula.measures.values():
                allowed = own or measure.spec.entities
                if query.by_entity not in allowed:
                    raise UnknownNameError(f"entity of '{name}' called", query.by_entity, allowed)
        if query.share and not formula.is_additive:
            raise QueryError(
                f"A share of '{name}' is refused: it is a ratio, an average or a distinct count, "
                "so its parts do not add up to its total. Take the share of a sum or a count."
            )
        if not query.drivers or formula.is_additive:
            return None
        if not (ratio := formula.as_ratio()):
            raise QueryError(
                f"A change in '{name}' cannot be split into parts. Drivers work for sums, counts, "
                "and ratios of them."
            )
        return ratio

    def _scan(self, measures: list[Measure]) -> Scan:
        query, spec = self.query, measures[0].spec
        assert spec.source
        table = Table(spec.source, self._connections.backend_for(spec.source))
        clock = None
        if spec.timestamp_col:
            clock = Clock(
                table,
                spec.timestamp_col,
                self.calendar,
                partial(spec.origin.error, "timestamp_col"),
            )
        elif query.unit or query.start or query.end or any(m.frame != Frame() for m in measures):
            raise QueryError(
                f"'{spec.name}' has no timestamp_col, so it has no periods or windows. Add one to "
                "its spec."
            )
        dimensions = Dimensions(table, self.specs, self._connections, query.segments)
        breakdowns = Breakdowns(query, self.specs, table, dimensions)
        return Scan(table, measures, clock, dimensions, query, breakdowns)


def _wall_time(value: date) -> datetime:
    """Spark marks every time as UTC, although it is wall-clock time by now."""
    return (
        value.replace(tzinfo=None)
        if isinstance(value, datetime)
        else datetime.combine(value, time())
    )


def _wall_times(column: pa.ChunkedArray) -> list[datetime | None]:
    distinct = column.unique()  # making a Python time is slow, and periods repeat
    times = [value and _wall_time(value) for value in distinct.to_pylist()]
    return [times[place] for place in pc.index_in(column, distinct).to_pylist()]
