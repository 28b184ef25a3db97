"""Whether a result holds the true rows."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import permutations

from greenbook.bots.query.testing.cells import Cell, Row, cell_of, is_same
from greenbook.metrics import OTHER

_SHARE = re.compile(r"%|(?<![a-z])(per ?cent|pct|(share|rate|ratio|(pro)?portion)(?![a-z]))", re.I)

Column = Sequence[Cell]


@dataclass(frozen=True)
class Tie:
    """The next `count` rows are any of `rows`, in any order. A LIMIT may cut some of them off."""

    rows: Sequence[Row]
    count: int


@dataclass(frozen=True)
class Truth:
    """Rows that have no order are all one tie."""

    ties: Sequence[Tie]
    is_ranked: bool = False
    at_least: bool = False

    @property
    def rows(self) -> list[Row]:
        return [row for tie in self.ties for row in tie.rows[: tie.count]]


def matches(truth: Truth, names: Sequence[str], rows: Sequence[Row], question: str = "") -> bool:
    """Each true column must be found in a column of its own."""
    if not (rows and truth.rows):
        # A sum over no rows is one NULL in SQL, and no row as a metric.
        return all(cell is None for row in (*rows, *truth.rows) for cell in row)
    columns = list(zip(*rows, strict=True))
    options = [
        (index, form)
        for index, (name, column) in enumerate(zip(names, columns, strict=True))
        for form in _forms(column, is_share=bool(_SHARE.search(f"{name} {question}")))
    ]
    options += enumerate(_joined_and_split(columns, truth), len(columns))

    def can_finish(chosen: dict[int, Column]) -> bool:
        if chosen and not _fits(truth, list(zip(*chosen.values(), strict=True))):
            return False
        return len(chosen) == len(truth.rows[0]) or any(
            can_finish(chosen | {index: form}) for index, form in options if index not in chosen
        )

    return can_finish({})


def _forms(column: Column, *, is_share: bool) -> Iterator[Column]:
    """A year may be given as its first day, a share in per cent, and NULL as a slice's label."""
    yield column
    if OTHER in column:
        yield [None if cell == OTHER else cell for cell in column]
    filled = [cell for cell in column if cell is not None]
    if all(isinstance(c, datetime) and c == datetime(c.year, 1, 1) for c in filled):
        yield [c.year if isinstance(c, datetime) else c for c in column]
    elif all(isinstance(c, int) and 1000 <= c <= 9999 for c in filled):
        yield [datetime(c, 1, 1) if isinstance(c, int) else c for c in column]
    for factor in (100, 0.01) if is_share else ():
        yield [cell_of(c * factor) if isinstance(c, int | float) else c for c in column]


def _joined_and_split(columns: Sequence[Column], truth: Truth) -> Iterator[Column]:
    """Two texts on one side may be one label on the other, as a first and a last name are."""
    true_rows = [row for tie in truth.ties for row in tie.rows]
    true_cells = {cell for row in true_rows for cell in row}
    for first, second in permutations(filter(_is_text, columns), 2):
        if f"{first[0]} {second[0]}" in true_cells:
            yield [f"{a} {b}" for a, b in zip(first, second, strict=True)]
    for first, second in permutations(filter(_is_text, zip(*true_rows, strict=True)), 2):
        parts: dict[Cell, Row] = {f"{a} {b}": (a, b) for a, b in zip(first, second, strict=True)}
        for column in (column for column in columns if column[0] in parts):
            yield from zip(*(parts.get(cell, (cell, cell)) for cell in column), strict=True)


def _is_text(column: Column) -> bool:
    return all(isinstance(cell, str) for cell in column)


def _fits(truth: Truth, rows: Sequence[Row]) -> bool:
    """Compares as many columns as `rows` has. The last tie may be shown beyond the cut."""
    width, start = len(rows[0]), 0
    for tie in truth.ties:
        is_open = tie is truth.ties[-1] and not (truth.at_least and truth.is_ranked)
        part = rows[start:] if is_open else rows[start : start + tie.count]
        needed = tie.count if truth.at_least else max(tie.count, len(part))
        if _count_paired(part, [row[:width] for row in tie.rows]) < needed:
            return False
        start += tie.count
    return True


def _count_paired(rows: Sequence[Row], true_rows: Sequence[Row]) -> int:
    ours, theirs = Counter(rows), Counter(true_rows)
    count = (ours & theirs).total()
    unpaired: dict[Row, list[Row]] = defaultdict(list)
    for row in sorted((theirs - ours).elements(), key=_numbers):
        unpaired[_labels(row)].append(row)
    for row in sorted((ours - theirs).elements(), key=_numbers):
        alike = unpaired[_labels(row)]
        if same := next((each for each in alike if all(map(is_same, row, each))), None):
            alike.remove(same)
            count += 1
    return count


def _labels(row: Row) -> Row:
    return tuple(0 if isinstance(cell, int | float) else cell for cell in row)


def _numbers(row: Row) -> list[float]:
    return [cell for cell in row if isinstance(cell, int | float)]
