"""Which scans answer a query, and running them."""

from collections import defaultdict
from datetime import date, datetime

import pyarrow.compute as pc
from sqlglot import exp

from greenbook.metrics.calendar import MONTHS_IN, TICK, Calendar, Range
from greenbook.metrics.errors import QueryError
from greenbook.metrics.formula import Formula, TableMeasure, formula_of
from greenbook.metrics.plan import Aggregates, ComputePlan, check_size
from greenbook.metrics.query import Query
from greenbook.metrics.repeats.catalog import check_measures, repeats_on_purpose
from greenbook.metrics.sources.connections import ConnectionManager
from greenbook.metrics.specs.cache import SpecCache
from greenbook.metrics.specs.model import Frame, Unit
from greenbook.metrics.sql.joins import Joins
from greenbook.metrics.sql.scan import FIRST, LAST, PERIOD, PeriodDays, Scan
from greenbook.metrics.sql.time_column import as_datetimes, time_column_of
from greenbook.metrics.time_dimensions import keeps_labels
from greenbook.metrics.timeline import DEFAULT_TIME_FRAME, TimeFrame, Timeline


class ScanPlan(ComputePlan):
    def __init__(
        self,
        query: Query,
        specs: SpecCache,
        connections: ConnectionManager,
        calendar: Calendar,
        today: date,
    ) -> None:
        self.query, self.specs, self.calendar = query, specs, calendar
        self._connections, self._today = connections, today
        outer = (Frame(running="window"),) if query.running else ()
        names = dict.fromkeys([*query.metrics, *(str(each.field) for each in query.having)])
        self.formulas = {name: formula_of(specs.get_metric(name), specs, outer) for name in names}
        self.ratios = {
            name: ratio for name in query.metrics if (ratio := self._check_options(name))
        }
        sides = [side for ratio in self.ratios.values() for side in ratio]
        by_table: dict[object, dict[TableMeasure, None]] = defaultdict(dict)
        for formula in (*self.formulas.values(), *sides):
            for measure in formula.measures.values():
                spec = measure.spec
                by_table[spec.source, spec.table, spec.timestamp_col, spec.closing][measure] = None
        self.scans = [self._scan(list(measures)) for measures in by_table.values()]
        self.groups = self.scans[0].breakdowns.of
        frames = [frame for scan in self.scans for m in scan.measures for frame in m.frames]
        units = [scan.time.periods.unit for scan in self.scans if scan.time and scan.time.periods]
        grain: Unit = max(units, key=lambda unit: MONTHS_IN.get(unit, 0), default="day")
        self.timeline = Timeline(query, calendar, today, frames, self._data_range, grain)
        self._known_range: Range | None = None

    def statements(self) -> list[str]:
        return [
            self._tree(scan).sql(scan.joins.backend.dialect, pretty=True) for scan in self.scans
        ]

    def run(self) -> list[Aggregates]:
        found = []
        for scan in self.scans:
            scan.joins.check_keys()
            check_measures(scan.measures, scan.joins)
            table = scan.joins.backend.run(self._tree(scan))
            check_size(table)
            found.append(
                Aggregates(scan.measures, scan.breakdowns.of, self._time_frames(scan), table)
            )
        return found

    def times_in(self, found: list[Aggregates]) -> list[datetime]:
        times: list[datetime] = []
        for scan, each in zip(self.scans, found, strict=True):
            table, names = each.table, each.table.column_names[len(scan.measures) :]
            if not (table.num_rows and scan.time) or (self.query.start and self.query.end):
                continue
            if FIRST in names:
                times += as_datetimes(pc.min(table[FIRST]), pc.max(table[LAST]))
            elif self._needs_period_days(scan) or scan.is_closing:
                times += (self._data_range().start, self._data_range().end - TICK)
            else:
                times += as_datetimes(pc.min(table[PERIOD]), pc.max(table[PERIOD]))
        return times

    def notes(self) -> list[str]:
        repeating = [
            f"'{name}' counts a row each time that a join repeats it, as REPEATED in its "
            "definition asks."
            for name, formula in self.formulas.items()
            if any(
                tree and repeats_on_purpose(tree, [each.spec.table or ""], self.specs)
                for each in formula.measures.values()
                for tree in (each.numerator, each.denominator)
            )
        ]
        return repeating + self._zone_notes()

    def _zone_notes(self) -> list[str]:
        query, parts = self.query, {name for scan in self.scans for name in scan.time_dimensions}
        uses_days = query.unit or query.start or query.end or parts
        unit: Unit = "hour" if query.unit == "hour" or "hour_of_day" in parts else "day"
        if uses_days and any(scan.time and scan.time.zone_moves_rows(unit) for scan in self.scans):
            return [
                f"Days are in {self.calendar.time_zone}, so a time from another zone may count on "
                "another day than it shows. The setting time_zone changes that."
            ]
        return []

    def _tree(self, scan: Scan) -> exp.Select:
        if not self._needs_period_days(scan):
            return scan.tree()
        period_days = [
            PeriodDays(number, *each)
            for number, time_frame in enumerate(self._time_frames(scan))
            for each in self.timeline.period_days(time_frame)
        ]
        if scan.time and scan.time.periods:
            starts, ends = (
                [each.days.start for each in period_days],
                [each.days.end for each in period_days],
            )
            scan.time.periods.check_edges(starts, ends, self._today)
        return scan.tree(period_days) if period_days else scan.tree().limit(0)

    def _needs_period_days(self, scan: Scan) -> bool:
        return self._time_frames(scan) != [DEFAULT_TIME_FRAME] or self.timeline.cut() is not None

    def _time_frames(self, scan: Scan) -> list[TimeFrame]:
        sides = (False, True) if self.query.compare else (False,)
        frames = dict.fromkeys(measure.frames for measure in scan.measures)
        return [TimeFrame(each, is_earlier) for each in frames for is_earlier in sides]

    def _data_range(self) -> Range:
        if self._known_range is None:
            times = [
                moment
                for scan in self.scans
                if scan.time
                for moment in scan.time.first_and_last(scan.joins)
            ]
            # With no rows, any day will do.
            times = times or [self.query.start or self.query.end or datetime(2000, 1, 1)]
            self._known_range = Range(min(times), max(times) + TICK)
        return self._known_range

    def _check_options(self, name: str) -> tuple[Formula, Formula] | None:
        """Refuse options that do not fit the metric.

        Return a ratio's sides if drivers need them.
        """
        query, formula = self.query, self.formulas[name]
        frames = [frame for measure in formula.measures.values() for frame in measure.frames]
        if any(frame.shift for frame in frames) and not (query.unit or query.start):
            raise QueryError(
                f"'{name}' looks back in time, which means nothing over all time. Give a period "
                "(such as --period monthly), or a window with a start."
            )
        is_closing = any(each.spec.closing is not None for each in formula.measures.values())
        for split in (each.name for each in query.dimensions if each.kind == "time"):
            if is_closing or not all(keeps_labels(frame, split) for frame in frames):
                raise QueryError(
                    f"'{name}' is a running, rolling, shifted or closing figure, so it cannot be "
                    f"split by '{split}'. Ask for it by period (such as --period monthly)."
                )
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

    def _scan(self, measures: list[TableMeasure]) -> Scan:
        query, spec = self.query, measures[0].spec
        joins = Joins.for_metric(spec, self.specs, self._connections, self.calendar.time_zone)
        time_column = time_column_of(spec, joins, self.calendar)
        needs_time = query.unit or query.start or query.end or any(m.frames for m in measures)
        if needs_time and not time_column:
            raise QueryError(
                f"'{spec.name}' has no timestamp_col, so it has no periods or windows. Add one to "
                "its spec."
            )
        if needs_time and time_column and (periods := time_column.periods):
            periods.check_unit(query.unit, self.calendar)
            periods.check_edges(filter(None, [query.start]), filter(None, [query.end]), self._today)
        scan = Scan(joins, measures, time_column, query)
        if time_column and "hour_of_day" in scan.time_dimensions:
            time_column.check_has_hours(joins)
        return scan
