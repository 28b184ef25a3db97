"""The column that says when a row happened, and the periods that it falls in."""

from datetime import UTC, datetime, time
from functools import partial
from zoneinfo import ZoneInfo

import pyarrow as pa
from sqlglot import exp

from greenbook.metrics.calendar import MONTHS_IN, Unit, is_midnight
from greenbook.metrics.errors import QueryError
from greenbook.metrics.sources.backend import ColumnKind
from greenbook.metrics.specs.model import MetricSpec
from greenbook.metrics.sql.joins import Joins
from greenbook.metrics.sql.operands import TIMES, kind_of
from greenbook.metrics.sql.period_column import read_periods
from greenbook.metrics.sql.portable import portable
from greenbook.metrics.sql.zones import in_zone
from greenbook.metrics.time_dimensions import TIME_DIMENSIONS

# For each time dimension, the units of a column that are fine enough to give it.
_UNITS_NEEDED = {
    "hour_of_day": ("hour",),
    "day_of_week": ("hour", "day"),
    "month_of_year": ("hour", "day", "month"),
}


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
