"""The column that says when a row happened, and the periods that it falls in."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from zoneinfo import ZoneInfo

import pyarrow as pa
from sqlglot import exp

from greenbook.metrics.calendar import (
    MONTHS_IN,
    Calendar,
    Range,
    Unit,
    is_midnight,
    moved,
    short_text,
)
from greenbook.metrics.errors import QueryError
from greenbook.metrics.periods import WrittenPeriod, parse_period
from greenbook.metrics.sources.backend import ColumnKind
from greenbook.metrics.specs.model import MetricSpec
from greenbook.metrics.sql.joins import Joins
from greenbook.metrics.sql.operands import TIMES, kind_of
from greenbook.metrics.sql.portable import portable
from greenbook.metrics.sql.table import ErrorFactory, SourceTable
from greenbook.metrics.sql.zones import in_zone
from greenbook.metrics.time_dimensions import TIME_DIMENSIONS

# For each time dimension, the units of a column that are fine enough to give it.
_UNITS_NEEDED = {
    "hour_of_day": ("hour",),
    "day_of_week": ("hour", "day"),
    "month_of_year": ("hour", "day", "month"),
}
_SAMPLE = 100
_MAX_VALUES = 300_000  # more than the days in all the years that can be written
_NO_VALUE = ("", "-", "na", "n/a", "#n/a", "null", "none", "nan", "nat")
_NAME_AND_TWO_DIGITS = re.compile(r"[a-zA-Z]{3,9}[-/ .]*\d\d")


def time_column_of(spec: MetricSpec, joins: Joins) -> "TimeColumn | None":
    return TimeColumn(spec, joins) if spec.timestamp_col else None


def as_datetimes(*values: pa.Scalar) -> list[datetime]:
    """Spark marks every time as UTC, although it is wall-clock time by now."""
    return [
        each.replace(tzinfo=None) if isinstance(each, datetime) else datetime.combine(each, time())
        for each in (value.as_py() for value in values)
        if each
    ]


class TimeColumn:
    """A table's time column, read as wall-clock time in the calendar's zone."""

    def __init__(self, spec: MetricSpec, joins: Joins) -> None:
        make_error = partial(spec.origin.error, "timestamp_col")
        self._joins, self._calendar = joins, joins.tables.calendar
        self._column = column = joins.column(spec.timestamp_col or "", make_error)
        self._table = joins.table_of(column)
        self.periods = read_periods(self._table, column.name, make_error)
        """Set where the column names periods, such as 2024-01. A row's time is then the start."""
        self._kind = ColumnKind.DATE if self.periods else kind_of(column)
        if self._kind not in (*TIMES, ColumnKind.TEXT):
            raise make_error(
                f"The column '{column.name}' holds {self._kind} values, not dates or times."
            )

    def zone_moves_rows(self, unit: Unit) -> bool:
        """Whether a row may fall in another day or hour than the one that is written in it."""
        if self._kind is not ColumnKind.INSTANT:
            return False
        return self._table.zone_moves_rows(self._column.name, self._calendar.time_zone, unit)

    def local(self) -> exp.Expr:
        """Return a row's wall-clock time. It is NULL for `infinity`, which is in no period."""
        is_finite, value = self._is_finite(), self._wall_time()
        return value if is_finite is None else exp.case().when(is_finite, value)

    def first_and_last(self, before: datetime | None = None) -> list[datetime]:
        """Read the `ends` alone, which an index can answer. A table with no times gives none."""
        joins, early = self._joins, self.window(None, before)
        select = joins.select(self.ends(), early)
        if (is_finite := self._is_finite()) is not None:
            ends: list[exp.Expr] = [kind(this=self._wall_time()) for kind in (exp.Min, exp.Max)]
            select = joins.select(ends, [is_finite, *early])
        return as_datetimes(*(column[0] for column in joins.backend.run(select).columns))

    def ends(self) -> list[exp.Expr]:
        """The first and the last time. A row for a whole month lasts until its last day."""
        last = self.periods.last_day() if self.periods else self.local()
        return [exp.Min(this=self.local()), exp.Max(this=last)]

    def day(self) -> exp.Expr:
        return self.local() if self._kind is ColumnKind.DATE else _cast(self.local(), "DATE")

    def window(self, start: datetime | None, end: datetime | None) -> list[exp.Expr]:
        return [self._compared(test, at) for test, at in ((exp.GTE, start), (exp.LT, end)) if at]

    def _compared(self, operator: type[exp.Binary], moment: datetime) -> exp.Expr:
        """The column stays bare if it can, so that indexes are used."""
        if self._kind is ColumnKind.INSTANT:
            instant = moment.replace(tzinfo=ZoneInfo(self._calendar.time_zone)).astimezone(UTC)
            bound = _cast(exp.Literal.string(str(instant)), "TIMESTAMPTZ")
            return operator(this=self._column.copy(), expression=bound)
        as_date = self._kind is ColumnKind.DATE and is_midnight(moment)
        return operator(this=self._wall_time(), expression=time_literal(moment, as_date=as_date))

    def period(self, unit: Unit) -> exp.Expr:
        """Return each row's period start: shift to the ISO calendar, truncate, and shift back."""
        if unit == "day":
            return self.day()
        calendar, value = self._calendar, self.local()
        if self._kind is ColumnKind.DATE:
            value = _cast(value, "TIMESTAMP")  # or Postgres would bring a time zone in
        step, offset = "DAY", calendar.week_start if unit == "week" else 0
        if unit in MONTHS_IN:
            step, offset = "MONTH", (calendar.fiscal_year_start - 1) % MONTHS_IN[unit]
        if not offset:
            return exp.TimestampTrunc(this=value, unit=exp.var(unit.upper()))
        interval = exp.Interval(this=exp.Literal.string(offset), unit=exp.var(step))
        back = exp.Sub(this=value, expression=interval)
        cut = exp.TimestampTrunc(this=back, unit=exp.var(unit.upper()))
        return exp.Add(this=cut, expression=interval.copy())

    def label(self, name: str) -> exp.Expr:
        """Each row's label in one of the `TIME_DIMENSIONS`. An hour is a number."""
        held = "day" if self._kind is ColumnKind.DATE else "hour"
        held = self.periods.unit if self.periods else held
        if held not in _UNITS_NEEDED[name]:
            raise QueryError(
                f"The column '{self._column.name}' holds whole {held}s, so it has no '{name}'."
            )
        dialect, moment = self._table.backend.dialect, self.local()
        if name == "hour_of_day":
            return _cast(portable(exp.Hour(this=moment), dialect), "INT")
        is_day = name == "day_of_week"
        if dialect == "duckdb":
            return exp.Anonymous(this="DAYNAME" if is_day else "MONTHNAME", expressions=[moment])
        # Postgres's own names follow the server's language.
        number = exp.DayOfWeekIso(this=moment) if is_day else exp.Month(this=moment)
        cases = [
            exp.If(this=exp.Literal.number(index), true=exp.Literal.string(label))
            for index, label in enumerate(TIME_DIMENSIONS[name], 1)
        ]
        return exp.Case(this=number, ifs=cases)

    def check_has_hours(self) -> None:
        """Days are often stored as their midnights, and would all count for hour 0."""
        first = self._joins.select([exp.alias_("1", "_one")], [self.local().neq(self.day())])
        if not self._joins.backend.run(first.limit(1)).num_rows:
            raise QueryError(
                f"The column '{self._column.name}' has no time other than midnight, so it has no "
                "'hour_of_day'."
            )

    def _wall_time(self) -> exp.Expr:
        if self.periods:
            return self.periods.first_day()
        column = self._column.copy()
        if self._kind is ColumnKind.TEXT:
            return _cast(column, "TIMESTAMP")
        return in_zone(column, self._calendar.time_zone)

    def _is_finite(self) -> exp.Expr | None:
        if self._table.backend.dialect == "spark" or self.periods or self._kind is ColumnKind.TEXT:
            return None
        return exp.Anonymous(this="ISFINITE", expressions=[self._column.copy()])


def time_literal(moment: datetime, *, as_date: bool) -> exp.Expr:
    if as_date:
        return _cast(exp.Literal.string(moment.date().isoformat()), "DATE")
    return _cast(exp.Literal.string(str(moment)), "TIMESTAMP")


def _cast(value: exp.Expr, kind: str) -> exp.Expr:
    return exp.Cast(this=value, to=exp.DataType.build(kind))


@dataclass(frozen=True)
class PeriodColumn:
    """A column of text or numbers that name periods, such as 2024-01 or 20240115."""

    column: exp.Column
    unit: Unit
    starts: Mapping[str | int, date | None]  # by value; None for a word such as NA

    def first_day(self) -> exp.Expr:
        if self.unit != "day":
            return self._looked_up(self.starts)
        text = exp.cast(self._value(), "TEXT")
        year, month, day = (
            exp.Substring(this=exp.Trim(this=text.copy()), start=start, length=length)
            for start, length in (map(exp.Literal.number, at) for at in ((1, 4), (5, 2), (7, 2)))
        )
        iso = exp.ConcatWs(expressions=[exp.Literal.string("-"), year, month, day])
        missing = [value for value, start in self.starts.items() if not start]
        has_day: exp.Condition = self._value().is_(exp.null()).not_()
        has_day = has_day.and_(self._value().isin(*missing).not_()) if missing else has_day
        return exp.case().when(has_day, exp.cast(iso, "DATE"))

    def last_day(self) -> exp.Expr:
        if self.unit == "day":
            return self.first_day()
        ends = {
            value: start and (moved(_midnight(start), 1, self.unit) - timedelta(1)).date()
            for value, start in self.starts.items()
        }
        return self._looked_up(ends)

    def check_unit(self, unit: Unit | None, calendar: Calendar) -> None:
        """Refuse periods that are shorter than the column's own, or that may cut across them."""
        if self.unit == "day":
            return
        if unit and MONTHS_IN.get(unit, 0) < MONTHS_IN[self.unit]:
            raise QueryError(
                f"{self._holds()}, so it has no {unit}s. Ask by {self.unit} or longer."
            )
        if self.unit != "month" and calendar.fiscal_year_start != 1:
            raise QueryError(
                f"{self._holds()}, and does not say whether they are fiscal ones. To take them as "
                "written, set fiscal_year_start to 1."
            )

    def check_edges(
        self, starts: Iterable[datetime], ends: Iterable[datetime], today: date
    ) -> None:
        """Refuse days that take only part of a period that has rows."""
        if self.unit == "day":
            return
        present, now = set(self.starts.values()), self.period_of(_midnight(today))
        # What has been counted so far in today's period lies before an end that is still to come.
        past_ends = (end for end in ends if not _midnight(today) < end < now.end)
        for edge in (*starts, *past_ends):
            period = self.period_of(edge)
            if edge != period.start and period.start.date() in present:
                raise QueryError(
                    f"{self._holds()}, so it cannot be cut at {short_text(edge)}. Ask for whole "
                    f"{self.unit}s, such as the one from {short_text(period.start)} up to "
                    f"{short_text(period.end)}."
                )

    def period_of(self, moment: datetime) -> Range:
        return Calendar().period_of(moment, self.unit)

    def _holds(self) -> str:
        return f"The column '{self.column.name}' holds whole {self.unit}s"

    def _value(self) -> exp.Expr:
        column = self.column.copy()
        return exp.cast(column, "BIGINT") if kind_of(column) is ColumnKind.NUMBER else column

    def _looked_up(self, days: Mapping[str | int, date | None]) -> exp.Expr:
        """There are few values, and no way of parsing them that all the engines share."""
        as_text = exp.cast(self._value(), "TEXT")
        if not days:
            return exp.cast(as_text, "DATE")
        # A value added since the column was read fails the cast, so it is never silently dropped.
        cases = [
            exp.If(this=exp.convert(value), true=exp.convert(day and str(day)))
            for value, day in days.items()
        ]
        return exp.cast(exp.Case(this=self._value(), ifs=cases, default=as_text), "DATE")


def read_periods(
    table: SourceTable, name: str, make_error: ErrorFactory = QueryError
) -> PeriodColumn | None:
    """Read a column as periods, or return None if its first values name none.

    If they do, every value must.
    """
    column = table.column(name, make_error)
    if kind_of(column) not in (ColumnKind.TEXT, ColumnKind.INTEGER, ColumnKind.NUMBER):
        return None
    rows = exp.select(column).from_(table.node()).where(column.is_(exp.null()).not_())
    sample = _values(table, rows.limit(_SAMPLE))
    first = next(filter(None, (parse_period(str(value)) for value in sample)), None)
    if not first:
        is_empty = not sample and kind_of(column) is not ColumnKind.TEXT
        return PeriodColumn(column, "day", {}) if is_empty else None
    values = sorted(_values(table, rows.distinct().limit(_MAX_VALUES)), key=str)
    periods = {value: parse_period(str(value)) for value in values}
    for value, period in periods.items():
        if period.unit != first.unit if period else str(value).strip().lower() not in _NO_VALUE:
            raise make_error(
                f"The column '{column.name}' holds {first.unit}s, but {value!r} is not one. "
                "Correct it, or leave it empty."
            )
    if _may_be_days(periods):
        raise make_error(
            f"In the column '{column.name}', {values[0]!r} may be a month and its year, or a "
            "month and its day. Write the years with four digits."
        )
    starts = {value: period.start if period else None for value, period in periods.items()}
    return PeriodColumn(column, first.unit, starts)


def _values(table: SourceTable, query: exp.Select) -> list[str | int]:
    """A column of floats may hold years: pandas makes one of any integers with a gap."""

    def plain(value: object) -> str | int:
        is_whole = isinstance(value, int | float | Decimal) and float(value).is_integer()
        return int(float(str(value))) if is_whole else str(value)

    return [plain(value) for value in table.backend.run(query).column(0).to_pylist()]


def _may_be_days(periods: Mapping[str | int, WrittenPeriod | None]) -> bool:
    """Jan-24, Jan-25 and Jan-26 lie far closer together as days than as months."""
    written = {str(value).strip(): period.start for value, period in periods.items() if period}
    if not all(map(_NAME_AND_TWO_DIGITS.fullmatch, written)):
        return False
    months = {start.year * 12 + start.month for start in written.values()}
    days = [start.month * 31 + start.year % 100 for start in written.values()]
    if not all(1 <= start.year % 100 <= 31 for start in written.values()):
        return False
    span = max(months) - min(months) + 1
    return span > len(months) and span * 2 > max(days) - min(days)


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time())
