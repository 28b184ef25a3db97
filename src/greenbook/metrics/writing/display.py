"""Formats numbers and periods for a person to read."""

import math
import re
from datetime import datetime

from greenbook.core.text.months import MONTH_NAMES
from greenbook.metrics.calendar import PERIOD_UNITS, USABLE_YEARS, Calendar
from greenbook.metrics.errors import UnknownNameError

_SYMBOLS = {"USD": "$", "EUR": "€", "GBP": "£", "JPY": "¥"}
_NO_CENTS = ("JPY", "KRW")


def format_value(value: float | None, format: str | None = None) -> str:
    """A number as its metric's format shows it. NULL is empty."""
    if value is None or math.isnan(value):
        return ""
    if math.isinf(value):
        return str(value)
    kind, _, code = (format or "").partition(":")
    sign, size = "-" if value < 0 else "", abs(value)
    match kind:
        case "percentage":
            return f"{sign}{_digits(size * 100, 2)}%"
        case "currency":
            amount = _digits(size, 0 if code in _NO_CENTS else 2)
            if code in _SYMBOLS:
                return f"{sign}{_SYMBOLS[code]}{amount}"
            return f"{sign}{amount} {code}".rstrip()
        case _:
            return sign + _digits(size, 0 if kind != "ratio" and size % 1 == 0 else 2)


def excel_format(value: float, format: str | None) -> str:
    """The number format with which a spreadsheet shows this value as `format_value` does."""
    digits = r"\d[\d,]*(?:\.(\d+))?"
    before, places, after = re.split(digits, format_value(abs(value), format), maxsplit=1)
    number = "#,##0" + f".{'0' * len(places or '')}".rstrip(".")
    before, after = (e if e in ("", "%") else f'"{e}"' for e in (before, after))
    return before + number + after


def period_name(
    start: str | datetime,
    period_type: str,
    calendar: Calendar | None = None,
    *,
    short: bool = False,
) -> str:
    """Name a period: "January 2025" ("Jan 2025" if `short`), "Q1 2025", "2025" or "Q1 FY2025".

    A fiscal year is named for the year in which it ends. Weeks and days are ISO days, and so is
    any `start` on which no such period of the calendar begins. An hour is "2025-01-31 09:00".
    """
    if period_type not in PERIOD_UNITS:
        raise UnknownNameError("period", period_type, PERIOD_UNITS)
    if (year := str(start).partition("-")[0]).isdecimal() and int(year) not in USABLE_YEARS:
        return str(start).removesuffix(" 00:00:00")  # a placeholder, such as 9999-12-31
    calendar = calendar or Calendar()
    moment, unit = calendar.wall_time(start), PERIOD_UNITS[period_type]
    if unit == "hour":
        return moment.isoformat(" ", "minutes")
    if unit not in ("month", "quarter", "year") or calendar.floor(moment, unit) != moment:
        return moment.date().isoformat()
    if unit == "month":
        return f"{MONTH_NAMES[moment.month - 1].title()[: 3 if short else None]} {moment.year}"
    first = calendar.floor(moment, "year")
    year = str(first.year) if first.month == 1 else f"FY{first.year + 1}"
    return year if unit == "year" else f"Q{(moment.month - first.month) % 12 // 3 + 1} {year}"


def _digits(size: float, places: int) -> str:
    """A small number gets more places, so that it never looks like zero."""
    if 0 < size < 0.1:
        finer = f"{size:.{min(1 - math.floor(math.log10(size)), 12)}f}"
        return finer if float(finer) != round(size, places) else f"{size:.{places}f}"
    return f"{size:,.{places}f}"
