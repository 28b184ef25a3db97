"""What a workbook declares about ranges of cells: that they are merged, or are a table."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import reduce

from python_calamine import CalamineSheet
from xlrd import cellname

from greenbook.core.errors import InputError
from greenbook.metrics.sources.files.labels import KEY_NAME, TOTAL, YEAR
from greenbook.metrics.sources.files.layout import CsvText, excerpt
from greenbook.metrics.sources.files.sidecar import FileFormat

_RATE_NAME = re.compile(r"(?i)\b(price|rate|per|percent|unit cost|preis|prix|precio)\b|%")


def unmerged_rows(sheet: CalamineSheet, text: CsvText, notes: list[str]) -> Iterator[list[object]]:
    """The rows, with a merged label repeated down its first column, and an amount given once.

    A row that holds nothing else stays empty: there the merge only makes the row above taller.
    """
    first_column = sheet.start[1] if sheet.start else 0  # rows come without the columns before it
    merges = defaultdict(list)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        if 0 <= left - first_column < sheet.width:
            merges[top].append((left - first_column, right - first_column, bottom))
    active: dict[int, tuple[object, int]] = {}  # by column: what fills it, and to which row
    names: dict[int, str] = defaultdict(str)  # the last text above each column's first number
    numeric: set[int] = set()
    spread: dict[int, str] = {}  # by column, a merged amount that reaches into it
    counted_once = ""
    for index, cells in enumerate(sheet.iter_rows()):
        row: list[object] = list(cells)
        if active := {column: merge for column, merge in active.items() if merge[1] >= index}:
            has_own = any(cell != "" for column, cell in enumerate(row) if column not in active)
            for column, (value, _) in active.items():
                row[column] = value if has_own else ""
        for column, cell in enumerate(row) if merges else ():
            if _is_number(cell):
                numeric.add(column)
            elif cell and column not in numeric:
                names[column] = str(cell)
        for column, right, bottom in merges.get(index, ()):
            is_amount = _is_amount(row[column], names[column], is_first=column == 0)
            active[column] = "" if is_amount else row[column], bottom
            address = cellname(index, column + first_column)
            if is_amount and bottom > index:
                counted_once = counted_once or address
            if is_amount and not _has_total(row):
                spread |= dict.fromkeys(range(column + 1, right + 1), address)
        yield row
    if shared := sorted(numeric & spread.keys()):
        raise InputError(
            f"{text.label}, cell {spread[shared[0]]}: a number is merged over several columns of "
            "numbers, and could belong to any of them. Unmerge it, and give each its share."
        )
    if counted_once:
        notes.append(f"counted a merged number, such as {counted_once}, once, in its first row")


def _is_number(cell: object) -> bool:
    return type(cell) in (int, float)


def _is_amount(cell: object, name: str, *, is_first: bool) -> bool:
    """A year, an id or a price is true of each row that it spans. An amount is theirs together."""
    if not _is_number(cell) or KEY_NAME.search(name) or _RATE_NAME.search(name.replace("_", " ")):
        return False
    written = str(cell).removesuffix(".0")
    return not ((is_first and written.isdecimal()) or (not name and YEAR.fullmatch(written)))


def _has_total(row: list[object]) -> bool:
    return any(isinstance(cell, str) and re.fullmatch(TOTAL, cell.strip()) for cell in row)


def table_rows(
    rows: Iterator[list[object]],
    tables: list[dict[str, str]],
    first_column: int,
    text: CsvText,
    given: FileFormat,
    notes: list[str],
) -> Iterator[list[object]]:
    """Empty all that lies outside a sheet's declared table. Named columns that touch it stay."""
    ranges = [table.get("ref", "") for table in tables]
    if len(tables) > 1:
        raise InputError(
            f"{text.label} has several tables on one sheet: {', '.join(ranges)}. "
            "Move each to a sheet of its own."
        )
    corners = re.fullmatch(r"([A-Z]+)(\d+):([A-Z]+)(\d+)", ranges[0].replace("$", ""))
    if not corners or tables[0].get("headerRowCount") == "0":
        yield from rows
        return
    left, right = (max(0, _column_index(corners[i]) - first_column) for i in (1, 3))
    top, bottom = int(corners[2]), int(corners[4])
    totals = 0 if given.totals == "keep" else int(tables[0].get("totalsRowCount") == "1")
    outside: list[str] = []
    last: list[object] = []
    for number, row in enumerate(rows, 1):
        while number == top and left and row[left - 1] != "":
            left -= 1
        while number == top and row[right + 1 : right + 2] not in ([], [""]):
            right += 1
        inside = row[left : right + 1]
        if number == bottom + 1 and _is_like(inside, last) and not _has_total(inside):
            raise InputError(
                f"{text.at(number)} looks like data, but lies just below the table {ranges[0]}. "
                f"Extend the table or put an empty row between them, or "
                f"{text.advice(f'header: {top}')}, to read the whole sheet."
            )
        if top <= number <= bottom - totals:
            last, rest = inside, row[:left] + row[right + 1 :]
            yield inside
        else:
            rest = row
            yield []
        if filled := [str(cell).removesuffix(".0") for cell in rest if cell != ""]:
            outside.append(excerpt(filled))
    if outside:
        more = f" and {len(outside) - 1} more" if len(outside) > 1 else ""
        notes.append(f"passed over {outside[0]}{more}, outside the rows of the table {ranges[0]}")


def _column_index(letters: str) -> int:
    return reduce(lambda index, letter: index * 26 + ord(letter) - 64, letters, 0) - 1


def _is_like(row: list[object], other: list[object]) -> bool:
    """Whether most of a row's cells are filled, with the same kinds of value as the other's."""
    alike = [
        cell != "" and (type(cell) is type(above) or (_is_number(cell) and _is_number(above)))
        for cell, above in zip(row, other, strict=False)
    ]
    return sum(alike) * 2 > len(row)
