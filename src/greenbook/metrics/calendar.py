"""Periods and spans of days. Times here are wall-clock times in the calendar's zone."""

from calendar import monthrange
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from greenbook.core.text.months import MONTH_NAMES
from greenbook.metrics.errors import QueryError, UnknownNameError

Unit = Literal["hour", "day", "week", "month", "quarter", "year"]
PERIOD_UNITS: dict[str, Unit | None] = {
    "all_time": None,
    "hourly": "hour",
    "daily": "day",
    "weekly": "week",
    "monthly": "month",
    "quarterly": "quarter",
    "yearly": "year",
}
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
MAX_PERIODS = 100_000
USABLE_YEARS = range(101, 9000)
TICK = timedelta(microseconds=1)  # a range's end less one tick is its last moment
_LENGTHS = {"hour": timedelta(hours=1), "day": timedelta(1), "week": timedelta(7)}


class Range(NamedTuple):
    """A span of time that includes its start and excludes its end."""

    start: datetime
    end: datetime


@dataclass(frozen=True)
class Calendar:
    week_start: int = 0  # Monday
    fiscal_year_start: int = 1  # January
    time_zone: str = "UTC"

    def changed(
        self,
        week_start: str | None = None,
        fiscal_year_start: str | int | None = None,
        time_zone: str | None = None,
    ) -> "Calendar":
        """Return a copy with these settings: a weekday, a month's name or number, and a zone."""
        month = str(fiscal_year_start or self.fiscal_year_start)
        is_number = month.isdecimal() and 1 <= int(month) <= 12
        return Calendar(
            _index_of("weekday", week_start, WEEKDAYS) if week_start else self.week_start,
            int(month) if is_number else _index_of("month", month, MONTH_NAMES) + 1,
            _zone(time_zone) if time_zone else self.time_zone,
        )

    def floor(self, moment: datetime, unit: Unit) -> datetime:
        if unit == "hour":
            return moment.replace(minute=0, second=0, microsecond=0)
        day = datetime.combine(moment, time())
        if unit == "day":
            return day
        if unit == "week":
            return moved(day, -((day.weekday() - self.week_start) % 7), "day")
        months_in = (day.month - self.fiscal_year_start) % MONTHS_IN[unit]
        return moved(day.replace(day=1), -months_in, "month")

    def period_of(self, moment: datetime, unit: Unit) -> Range:
        start = self.floor(moment, unit)
        return Range(start, moved(start, 1, unit))

    def periods(self, span: Range, unit: Unit) -> Iterator[Range]:
        """Yield in full each period that overlaps the span."""
        if (span.end - span.start) / _LENGTHS.get(unit, timedelta(28)) > MAX_PERIODS:
            raise QueryError(
                f"That is over {MAX_PERIODS:,} periods, from {span.start.date()} to "
                f"{(span.end - TICK).date()}. Use a shorter window or a longer period."
            )
        start = self.floor(span.start, unit)
        while start < span.end:
            yield Range(start, start := moved(start, 1, unit))

    def wall_time(self, value: str | date) -> datetime:
        if isinstance(value, str):
            try:
                value = datetime.fromisoformat(value.strip())
            except ValueError:
                raise QueryError(f"'{value}' is not a date. Write it as 2024-03-31.") from None
        if not isinstance(value, date):
            raise QueryError(f"{value!r} is not a usable date. Write it as 2024-03-31.")
        if value.year not in USABLE_YEARS:
            raise QueryError(
                f"{value.isoformat()[:10]} is not a usable date. Give one from the years "
                f"{USABLE_YEARS[0]} to {USABLE_YEARS[-1]}, or leave that end of the window open."
            )
        if not isinstance(value, datetime):
            return datetime.combine(value, time())
        if value.tzinfo:
            return value.astimezone(ZoneInfo(self.time_zone)).replace(tzinfo=None)
        return value

    def today(self) -> date:
        return datetime.now(ZoneInfo(self.time_zone)).date()


def moved(moment: datetime, count: int, unit: Unit) -> datetime:
    """Add `count` units to a moment.

    A day that the new month lacks becomes the first of the next month, which suits the end of a
    range.
    """
    try:
        if unit in _LENGTHS:
            return moment + count * _LENGTHS[unit]
        year, month = divmod(moment.year * 12 + moment.month - 1 + count * MONTHS_IN[unit], 12)
        if moment.day > monthrange(year, month + 1)[1]:
            return moved(datetime(year, month + 1, 1), 1, "month")
        return moment.replace(year=year, month=month + 1)
    except (OverflowError, ValueError):
        raise _off_the_calendar(moment) from None


def span_of(times: Sequence[datetime]) -> Range:
    """The shortest range with all these times. The calendar's very last moment cannot be in one."""
    return Range(min(times), min(max(times), datetime.max - TICK) + TICK)


def just_before(span: Range) -> Range:
    """The range of the same length that ends where this one starts."""
    if span.end - span.start > span.start - datetime.min:
        raise _off_the_calendar(span.start)
    return Range(span.start - (span.end - span.start), span.start)


def _off_the_calendar(moment: datetime) -> QueryError:
    return QueryError(
        f"Counting from {moment.date()} leads outside the years 1 to 9999. If that date stands for "
        "'never' or 'unknown', give a window with a start and an end that leaves it out."
    )


def shifted(span: Range, count: int, unit: Unit) -> Range:
    """Move a range by `count` units.

    A single day that the new month lacks, such as 29 February, gives an empty range.
    """
    start, length = moved(span.start, count, unit), span.end - span.start
    if unit in MONTHS_IN and length <= timedelta(1):
        return Range(start, start + length if start.day == span.start.day else start)
    return Range(start, moved(span.end, count, unit))


def is_midnight(moment: datetime) -> bool:
    return moment.time() == time()


def short_text(moment: datetime) -> str:
    return moment.date().isoformat() if is_midnight(moment) else str(moment)


def edge_text(moment: datetime | None) -> str | None:
    """Format one end of a window. An open end gives None."""
    return short_text(moment) if moment else None


def _index_of(kind: str, name: str, names: tuple[str, ...]) -> int:
    for index, each in enumerate(names):
        if str(name).lower() in (each, each[:3]):
            return index
    raise UnknownNameError(kind, name, names)


def _zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        raise UnknownNameError("time zone", name, sorted(available_timezones())) from None
