"""Which scans answer a query, and running them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime
from functools import cache, partial

import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from greenbook.metrics.calendar import MONTHS_IN, Range, Unit, short_text, span_of
from greenbook.metrics.errors import DataError, QueryError
from greenbook.metrics.formula import Formula, TableMeasure, formula_of
from greenbook.metrics.plan import PERIOD, Aggregates, ComputePlan, Members, check_size
from greenbook.metrics.query import Query
from greenbook.metrics.specs.model import Frame, MetricSpec
from greenbook.metrics.sql.access import ScopedTables
from greenbook.metrics.sql.joins import Joins
from greenbook.metrics.sql.members import MemberReader
from greenbook.metrics.sql.repeats.catalog import check_measures, repeats_on_purpose
from greenbook.metrics.sql.running_distinct import (
    first_sightings,
    is_running_distinct,
    running_counts,
)
from greenbook.metrics.sql.scan import FIRST, LAST, TIED, PeriodDays, Scan
from greenbook.metrics.sql.time_column import as_datetimes, time_column_of
from greenbook.metrics.time_dimensions import keeps_labels
from greenbook.metrics.timeline import TimeFrame, Timeline


class ScanPlan(ComputePlan):
    def __init__(self, query: Query, tables: ScopedTables, today: date) -> None:
        self.query, self.specs, self.calendar = query, tables.specs, tables.calendar
        self._tables, self._today = tables, today
        outer = (Frame(running="window"),) if query.running else ()
        names = dict.fromkeys([*query.metrics, *(str(each.field) for each in query.having)])
        self._timeline_numbers: dict[object, int] = {}
        self.formulas = {
            name: self._with_timeline(formula_of(self.specs.get_metric(name), self.specs, outer))
            for name in names
        }
        self.ratios = {
            name: ratio for name in query.metrics if (ratio := self._check_options(name))
        }
        sides = [side for ratio in self.ratios.values() for side in ratio]
        by_table: dict[object, dict[TableMeasure, None]] = defaultdict(dict)
        for formula in (*self.formulas.values(), *sides):
            for measure in formula.measures.values():
                alone = measure if is_running_distinct(measure) else None
                key = measure.times, measure.spec.closing, measure.timeline, alone
                by_table[key][measure] = None
        self.scans = [self._scan(list(measures)) for measures in by_table.values()]
        self.groups = self.scans[0].breakdowns.of
        self._ends: dict[object, list[datetime]] = {}
        self.timeline = self._timeline(self.scans)
        # A metric counts the same days whatever is asked with it.
        self._timelines = {
            number: self._timeline([s for s in self.scans if s.measures[0].timeline == number])
            for number in {scan.measures[0].timeline for scan in self.scans}
        }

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
            if is_running_distinct(scan.measures[0]) and self._period_days(scan):
                table = running_counts(scan, self._period_days(scan), table)
                check_size(table)
            if scan.measures[0].spec.closing:
                _check_last_rows(scan.measures[0].spec, table)
            found.append(
                Aggregates(scan.measures, scan.breakdowns.of, self._time_frames(scan), table)
            )
        return found

    def members(self) -> list[Members]:
        return list(map(self._members, self.scans))

    def times_in(self, found: list[Aggregates]) -> list[datetime]:
        times: list[datetime] = []
        for scan, each in zip(self.scans, found, strict=True):
            table, names = each.table, each.table.column_names[len(scan.measures) :]
            if not (table.num_rows and scan.time) or (self.query.start and self.query.end):
                continue
            if FIRST in names:
                times += as_datetimes(pc.min(table[FIRST]), pc.max(table[LAST]))
            elif self._needs_period_days(scan) or scan.is_closing:
                times += self._first_and_last(scan)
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

    def _with_timeline(self, formula: Formula) -> Formula:
        """Metrics that look back share a timeline if the same things decide their days."""
        measures = formula.measures
        frames = [frame for each in measures.values() for frame in each.frames]
        if not frames:
            return formula
        rules: list[object] = [any(frame.shift for frame in frames)]
        if not self.query.unit:  # an open window then ends with these tables' last period
            rules.append(next((frame.rolling.unit for frame in frames if frame.rolling), None))
            rules.append(frozenset(each.times for each in measures.values()))
        number = self._timeline_numbers.setdefault(tuple(rules), len(self._timeline_numbers) + 1)
        numbered = {name: replace(each, timeline=number) for name, each in measures.items()}
        return replace(formula, measures=numbered)

    def _timeline(self, scans: list[Scan]) -> Timeline:
        frames = [frame for scan in scans for m in scan.measures for frame in m.frames]
        units = [scan.time.periods.unit for scan in scans if scan.time and scan.time.periods]
        grain: Unit = max(units, key=lambda unit: MONTHS_IN.get(unit, 0), default="day")
        data_range = cache(partial(self._data_range, self.scans if self.query.unit else scans))
        return Timeline(self.query, self.calendar, self._today, frames, data_range, grain)

    def _members(self, scan: Scan) -> Members:
        query, days = self.query, None
        periods: Sequence[tuple[int, datetime | None]] = [(0, None)]
        has_days = (
            query.unit or query.start or query.end or (scan.time and scan.measures[0].timeline)
        )
        if has_days or scan.time_dimensions:
            if not (ends := self._first_and_last(scan)):
                return Members({}, [])
            data = span_of(ends)
            days = Range(
                max(data.start, query.start or data.start), min(data.end, query.end or data.end)
            )
            if query.unit or query.compare or scan.measures[0].timeline:
                timeline = self._timelines[scan.measures[0].timeline]
                periods = timeline.covered(self._time_frames(scan), data)
            elif days.start >= days.end:
                return Members({}, [])
        reader = MemberReader(scan, query, days)
        groups = {number: reader.of(each) for number, each in enumerate(scan.breakdowns.sets)}
        return Members({n: tables for n, tables in groups.items() if tables is not None}, periods)

    def _period_days(self, scan: Scan) -> list[PeriodDays]:
        return [
            PeriodDays(number, *each)
            for number, time_frame in enumerate(self._time_frames(scan))
            for each in self._timelines[scan.measures[0].timeline].period_days(time_frame)
        ]

    def _tree(self, scan: Scan) -> exp.Select:
        if not self._needs_period_days(scan):
            return scan.tree()
        period_days = self._period_days(scan)
        if scan.time and scan.time.periods:
            days = [each.days for each in period_days]
            scan.time.periods.check_edges(
                (d.start for d in days), (d.end for d in days), self._today
            )
        if period_days and is_running_distinct(scan.measures[0]):
            return first_sightings(scan, period_days)
        return scan.tree(period_days) if period_days else scan.tree().limit(0)

    def _needs_period_days(self, scan: Scan) -> bool:
        return bool(scan.time and (self.query.compare or scan.measures[0].timeline))

    def _time_frames(self, scan: Scan) -> list[TimeFrame]:
        sides = (False, True) if self.query.compare else (False,)
        frames = dict.fromkeys(measure.frames for measure in scan.measures)
        return [TimeFrame(each, is_earlier) for each in frames for is_earlier in sides]

    def _data_range(self, scans: list[Scan]) -> Range:
        times = [moment for scan in scans for moment in self._first_and_last(scan)]
        # With no rows, any day will do.
        return span_of(times or [self.query.start or self.query.end or datetime(2000, 1, 1)])

    def _first_and_last(self, scan: Scan) -> list[datetime]:
        if (key := scan.measures[0].times) not in self._ends:
            self._ends[key] = scan.time.first_and_last() if scan.time else []
        return self._ends[key]

    def _check_options(self, name: str) -> tuple[Formula, Formula] | None:
        """Refuse options that do not fit the metric. Give a ratio's sides, for drivers."""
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
        joins = Joins.of(spec, self._tables)
        time_column = time_column_of(spec, joins)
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
            time_column.check_has_hours()
        return scan


def _check_last_rows(spec: MetricSpec, table: pa.Table) -> None:
    if tied := as_datetimes(pc.max(table[TIED])):
        raise DataError(
            f"'{spec.name}' takes the last row of each {' and '.join(spec.closing or ())}, but one "
            f"has several rows at {short_text(tied[0])}. Give it a timestamp_col that orders them, "
            "or if they all count, add the column that tells them apart to `closing`."
        )
