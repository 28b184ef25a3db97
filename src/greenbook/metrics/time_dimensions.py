"""The dimensions that every metric with a time column has, with no spec."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta
from types import MappingProxyType

from greenbook.core.text.months import MONTH_NAMES
from greenbook.metrics.calendar import TICK, WEEKDAYS, Calendar, Range
from greenbook.metrics.errors import QueryError, UnknownNameError
from greenbook.metrics.query import Filter, Scalar
from greenbook.metrics.specs.model import OTHER, Frame

TIME_DIMENSIONS: Mapping[str, tuple[str, ...]] = MappingProxyType(
    {
        "day_of_week": tuple(map(str.title, WEEKDAYS)),
        "month_of_year": tuple(map(str.title, MONTH_NAMES)),
        "hour_of_day": tuple(map(str, range(24))),
    }
)
"""Each dimension's labels, starting from Monday, January and hour 0."""


def time_labels(name: str, calendar: Calendar) -> list[str]:
    """Return a dimension's labels, from the start of the calendar's week or fiscal year."""
    starts = {"day_of_week": calendar.week_start, "month_of_year": calendar.fiscal_year_start - 1}
    labels, first = TIME_DIMENSIONS[name], starts.get(name, 0)
    return [*labels[first:], *labels[:first]]


def checked_filter(wanted: Filter, name: str) -> Filter:
    """Normalize a filter's values, so that a misspelt one is an error and not an empty result."""
    if name != "hour_of_day" and wanted.operator not in ("in", "not in"):
        raise QueryError(f"'{name}' cannot be compared with {wanted.operator}. List its values.")
    if wanted.operator == "<" and wanted.values == (24,):  # the end of the day
        return wanted
    return replace(wanted, values=tuple(_value(each, name) for each in wanted.values))


def keeps_labels(frame: Frame, name: str) -> bool:
    """Whether the rows that count for, say, January under this frame are those of a January."""
    if frame.rolling or frame.running not in (None, "window"):
        return False
    shift = frame.shift
    if not shift or name == "hour_of_day":
        return not shift or shift.unit != "hour" or shift.count % 24 == 0
    if name == "day_of_week":  # last month's Mondays are Mondays too, but yesterday is not one
        return shift.unit not in ("hour", "day") or (shift.unit == "day" and shift.count % 7 == 0)
    in_a_year = {"month": 12, "quarter": 4, "year": 1}
    return shift.unit in in_a_year and shift.count % in_a_year[shift.unit] == 0


def _value(given: Scalar, name: str) -> Scalar:
    if given in (OTHER, None):
        return given
    text, labels = str(given).strip().title(), TIME_DIMENSIONS[name]
    if name == "hour_of_day":
        if text.isdecimal() and int(text) < len(labels):
            return int(text)
        raise QueryError(f"'{given}' is no hour of the day. Give a whole number from 0 to 23.")
    if found := next((label for label in labels if text in (label, label[:3])), None):
        return found
    raise UnknownNameError(f"value of '{name}' called", str(given), labels)


def labels_between(name: str, days: Range) -> list[str]:
    """The weekdays or months that these days have. Hours are left to the rows."""
    count = min((days.end - TICK).toordinal() - days.start.toordinal() + 1, 366)
    dates = [days.start + timedelta(n) for n in range(count)]
    numbers = {
        "day_of_week": {each.weekday() for each in dates},
        "month_of_year": {each.month - 1 for each in dates},
    }
    return [TIME_DIMENSIONS[name][number] for number in sorted(numbers.get(name, ()))]
