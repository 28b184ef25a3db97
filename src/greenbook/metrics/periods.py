"""Months, quarters, years and days as people write them in a table: Jan-24, Q1 2024, 20240115."""

import re
from dataclasses import dataclass
from datetime import date
from typing import Literal

from greenbook.core.text.months import MONTH_NAMES

_YEAR = r"(?P<year>(?:1[5-9]|2[01])\d\d)"
_SHORT_YEAR = r"'?(?P<year>(?:1[5-9]|2[01])\d\d|\d\d)"
_FORMS = [
    re.compile(form)
    for form in (
        _YEAR,
        rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)?",
        rf"{_YEAR}(?:[-/ _]|-?m)(?P<month>\d\d?)",
        rf"(?P<month>\d\d?)[-/]{_YEAR}",
        rf"(?P<name>[a-z]{{3,9}})[-/ .,]*{_SHORT_YEAR}",
        rf"{_YEAR}[-/ ](?P<name>[a-z]{{3,9}})",
        rf"{_YEAR}[-/ ]?q(?P<quarter>[1-4])",
        rf"q(?P<quarter>[1-4])[-/ ]?{_SHORT_YEAR}",
    )
]


@dataclass(frozen=True)
class WrittenPeriod:
    start: date
    unit: Literal["day", "month", "quarter", "year"]


def month_number(name: str) -> int:
    """Return the number of a full or shortened English month name, or 0 for any other word."""
    word = name.lower()
    found = (n for n, month in enumerate(MONTH_NAMES, 1) if month.startswith(word))
    return next(found, 0) if len(word) > 2 else 0


def parse_period(text: str) -> WrittenPeriod | None:
    """Two-digit years fall between 1969 and 2068."""
    match = next(filter(None, (form.fullmatch(text.strip().lower()) for form in _FORMS)), None)
    if not match:
        return None
    parts = {name: part for name, part in match.groupdict().items() if part}
    year = int(parts["year"])
    if year < 100:
        year += 2000 if year < 69 else 1900
    if "quarter" in parts:
        return WrittenPeriod(date(year, int(parts["quarter"]) * 3 - 2, 1), "quarter")
    if len(parts) == 1:
        return WrittenPeriod(date(year, 1, 1), "year")
    month = month_number(parts["name"]) if "name" in parts else int(parts["month"])
    try:
        start = date(year, month, int(parts.get("day", 1)))
    except ValueError:
        return None
    return WrittenPeriod(start, "day" if "day" in parts else "month")
