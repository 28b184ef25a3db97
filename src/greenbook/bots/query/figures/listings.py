"""The result of ad hoc SQL, whose rows have many labels or none, and whose columns lack units."""

import re
from contextlib import suppress
from datetime import datetime, time
from decimal import Decimal

from greenbook.bots.query.figures.amounts import has_unit, rounds_to
from greenbook.bots.query.figures.claims import Claim
from greenbook.bots.query.figures.focus import keys_of
from greenbook.bots.query.figures.grid import Grid, key_of
from greenbook.bots.query.figures.mentions import COLUMN, TIME
from greenbook.bots.query.figures.tables import ALWAYS, Column, Row, Table
from greenbook.data.ad_hoc import AdHocResult, names_a_row, times_in
from greenbook.data.narration.scope import scope
from greenbook.data.narration.summary import ROWS_FOR_THE_MODEL
from greenbook.metrics import Range, Unit, moved

_PERCENT = re.compile(r"percent|pct|%", re.IGNORECASE)


def listing_of(result: AdHocResult) -> Table:
    """It has only the rows that the model saw. The first column of dates is their period."""
    facts, cells = result.facts, result.first_rows(ROWS_FOR_THE_MODEL)
    times = {name: each for name in result.names if (each := _periods(name, cells))}
    timed = next(iter(times), None)
    rows = []
    for n, row in enumerate(cells):
        labels, values = {}, {}
        for name, value in row.items():
            number = None if name.casefold() in facts.constants else _number(value)
            if number is not None and not names_a_row(name) and name not in times:
                unit = facts.formats.get(name, "")
                values[Column(name, unit)] = number
                if not unit and _PERCENT.search(name):  # it may be 12.5 or 0.125
                    values[Column(name, "percentage")] = number / 100
            elif value is not None and name not in times:
                labels[name] = result.text_of(name, value)
        rows.append(Row(labels, values, times[timed][n] if timed else ALWAYS))
    dates = (str(row[name]) for name in times for row in cells)
    notes = " ; ".join([scope(result, as_markdown=False), facts.statement, *dates])
    return Table(rows, {}, notes, is_complete=facts.row_count == len(rows), count=facts.row_count)


def is_in_listing(claim: Claim, grid: Grid) -> bool:
    """Whether it counts the rows, or is a cell of a row that has all that the words name."""
    figure, table = claim.amount, grid.table
    if table.count is None or claim.stated_way:
        return False
    is_a_count = figure.is_whole and claim.after.has(r"^ ?[^\W\d]") and not claim.has_label
    if is_a_count and figure.value in (table.count, table.count - len(table.rows)):
        return True
    named = [keys_of(group) for axis, group in claim.own.items() if axis not in (TIME, COLUMN)]
    spans = [span for each in claim.own.get(TIME, ()) for span in each.spans]
    columns = keys_of(claim.own.get(COLUMN, ())) & {each.name for each in grid.columns}
    is_of_all = claim.before.has("<together>|<mean>|<highest>|<lowest>") and len(table.rows) > 1
    if is_of_all and not named and not spans:
        return False  # "in total" or "the highest" is not just any row
    for row in table.rows:
        keys = set(map(key_of, row.labels.values()))
        is_then = any(e.start < row.period.end and row.period.start < e.end for e in spans)
        is_its_row = all(each & keys for each in named) and (is_then or not spans)
        # As in "order 12", "Ann Lee (12)" and "the ids are 12 and 14".
        is_a_value = claim.before.ends("<copula>") and not claim.before.has(r"\bids?\b")
        is_an_id = figure.is_whole and f"{figure.value:.0f}" in keys and not is_a_value
        if is_an_id and (is_its_row or claim.before.has(r"[^\W\d] #?$")):
            return True
        if is_its_row:
            for column, number in row.values.items():
                is_signed = (number < 0) == (figure.sign < 0)
                is_fit = has_unit(figure, column.unit) and column.name in (columns or [column.name])
                if is_fit and is_signed and rounds_to(number, claim):
                    return True
    return False


def _number(value: object) -> float | None:
    if isinstance(value, str) and re.fullmatch(r"-?(?:0|[1-9]\d{0,5})(?:\.\d+)?", value):
        return float(value)  # a number that is kept as text
    is_number = isinstance(value, int | float | Decimal) and not isinstance(value, bool)
    return float(value) if is_number else None  # type: ignore[arg-type]


def _periods(name: str, rows: list[dict[str, object]]) -> list[Range] | None:
    """Each row's day, or its month or year if the column has only their first days."""
    with suppress(ValueError, OverflowError):
        starts = [
            e and datetime.combine(e, time()) for e in times_in(name, (r[name] for r in rows))
        ]
        known = list(filter(None, starts))
        unit: Unit = "day" if any(each.day > 1 for each in known) else "month"
        if unit == "month" and re.search(r"(?i)quarter", name):
            unit = "quarter"
        elif unit == "month" and all(each.month == 1 for each in known):
            unit = "year" if len(set(known)) > 1 or re.search(r"(?i)year|yr", name) else "month"
        return [Range(e, moved(e, 1, unit)) if e else ALWAYS for e in starts] if known else None
    return None
