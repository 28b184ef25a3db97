"""One row's figures, labels and period as text."""

from calendar import monthrange
from datetime import date

from greenbook.core.text.printable import one_line
from greenbook.data.result import QueryResult, Row
from greenbook.metrics import MONTH_NAMES, OPTION_FORMATS, format_value, period_name

THRESHOLD_WORDS = {">": "over", ">=": "at least", "<": "under", "<=": "at most"}


def cell(row: Row, column: str = "metric_value") -> str:
    value = row.get(column)
    if value is None:
        return "no value"
    return format_value(value, OPTION_FORMATS.get(column, row["metric_format"]))


def label_of(row: Row, result: QueryResult) -> str:
    return " / ".join(one_line(value, 80) for value in result.labels_of(row).values())


def period_of(row: Row, result: QueryResult) -> str:
    """Such as "January 2025", "Q1 2025" or "the week of 6 January 2025"."""
    start, period = row["period_start_date"], row["period_type"]
    if period == "all_time":
        return ""
    if not start or not "0100" < start < "9000":
        return start or "(no date)"
    if period in ("monthly", "quarterly", "yearly"):
        return period_name(start, period, result.facts.calendar)
    day = day_name(date.fromisoformat(start[:10]))
    return {"weekly": f"the week of {day}", "hourly": f"{day} at {start[11:16]}"}.get(period, day)


def in_period(row: Row, result: QueryResult) -> str:
    word = "on" if row["period_type"] in ("daily", "hourly") else "in"
    return f"{word} {period_of(row, result)}"


def day_name(day: date) -> str:
    return f"{day.day} {MONTH_NAMES[day.month - 1].title()} {day.year}"


def in_days(days: tuple[str, str], fiscal_year_start: int) -> str:
    """Such as "in 2024", "on 5 March 2024" or "from 5 March 2024 to 7 April 2024"."""
    first, last = map(date.fromisoformat, days)
    if first == last:
        return f"on {day_name(first)}"
    if first.day == 1 and last.day == monthrange(last.year, last.month)[1]:
        months = (last.year - first.year) * 12 + last.month - first.month + 1
        if months == 1:
            return f"in {period_name(days[0], 'monthly')}"
        if months == 3 and first.month % 3 == fiscal_year_start == 1:
            return f"in {period_name(days[0], 'quarterly')}"
        if months == 12 and first.month == 1:
            return f"in {first.year}"
    return f"from {day_name(first)} to {day_name(last)}"


def spoken(name: str) -> str:
    """A name as a sentence says it: `room_type` is "room type", and `city(buyer)` "buyer city"."""
    name, _, way = name.removesuffix(")").partition("(")
    return f"{way} {name}".replace("_", " ").replace(".", " ").strip()


def listed(words: list[str], last: str = "and") -> str:
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]
