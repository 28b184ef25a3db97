"""When two cells say the same thing, whatever their types and formats."""

import math
import re
from contextlib import suppress
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa

Cell = str | int | float | datetime | None
Row = tuple[Cell, ...]

_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_QUARTER = re.compile(r"(\d{4})[- ]?Q([1-4])")
_DATE_FORMATS = ("%Y-%m", "%Y/%m/%d", "%B %Y", "%b %Y", "%d %B %Y", "%d %b %Y", "%B %d, %Y")
_MAX_ROUNDING = 0.02  # 0.01 is no fair rounding of 0.014


def cell_of(value: object) -> Cell:
    match value:
        case None:
            return None
        case int():
            return int(value)
        case float() | Decimal():
            if not math.isfinite(value):
                return None if math.isnan(value) else str(value)
            return int(value) if value == int(value) else float(f"{value:.13g}")
        case datetime():
            return value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
        case date():
            return datetime.combine(value, time())
    return _from_text(str(value).strip())


def rows_of(table: pa.Table) -> list[Row]:
    return list(zip(*(map(cell_of, column.to_pylist()) for column in table.columns), strict=True))


def _from_text(text: str) -> Cell:
    if _NUMBER.fullmatch(text):
        return cell_of(Decimal(text))
    if text.lower() in ("true", "false"):
        return int(text.lower() == "true")
    if quarter := _QUARTER.fullmatch(text):
        text = f"{quarter[1]}-{int(quarter[2]) * 3 - 2}"
    if re.search(r"^\d{4}[-/]| \d{4}$", text):
        with suppress(ValueError):
            return cell_of(datetime.fromisoformat(text))
        for form in _DATE_FORMATS:
            with suppress(ValueError):
                return datetime.strptime(text, form)
    return text


def is_same(a: Cell, b: Cell) -> bool:
    """Two numbers are the same if one is the other, rounded to the cent or finer.

    One decimal place will do for a quotient, but 450.6 is not the amount 450.58.
    """
    if not (isinstance(a, int | float) and isinstance(b, int | float)):
        return a == b
    fewer, more = sorted(len(f"{Decimal(str(each)):f}".partition(".")[2]) for each in (a, b))
    if not more:
        return a == b
    places = 1 if fewer == 1 and more > 2 else max(fewer, 2)
    is_rounded = abs(a - b) <= 0.500001 * 10**-places and math.isclose(a, b, rel_tol=_MAX_ROUNDING)
    return is_rounded or math.isclose(a, b, rel_tol=1e-11, abs_tol=1e-11)
