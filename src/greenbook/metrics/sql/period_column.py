"""A column of text or numbers that name periods, such as 2024-01 or 20240115, read as dates."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal

from sqlglot import exp

from greenbook.metrics.calendar import MONTHS_IN, Calendar, Range, Unit, moved, short_text
from greenbook.metrics.errors import QueryError
from greenbook.metrics.periods import WrittenPeriod, parse_period
from greenbook.metrics.sources.backend import ColumnKind
from greenbook.metrics.sql.operands import kind_of
from greenbook.metrics.sql.table import ErrorFactory, SourceTable

_SAMPLE = 100
_MAX_VALUES = 300_000  # more than the days in all the years that can be written
_NO_VALUE = ("", "-", "na", "n/a", "#n/a", "null", "none", "nan", "nat")
_NAME_AND_TWO_DIGITS = re.compile(r"[a-zA-Z]{3,9}[-/ .]*\d\d")


@dataclass(frozen=True)
class PeriodColumn:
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
