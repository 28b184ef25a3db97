"""Finds the merged cells of a table that has its borders drawn."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from greenbook.core.documents.readers.cells import merged
from greenbook.core.documents.readers.pdf_layout import Run, lay_out
from greenbook.core.documents.readers.pdf_notes import Box

_Line = tuple[float, float, float]  # where it lies, and where it starts and ends
_Cells = dict[Box, list[Run]]
_SLACK = 3  # in points
_LONGEST_CELL = 80  # more is a box of prose


def with_merges_filled(runs: list[Run], borders: Sequence[Box]) -> tuple[list[Run], list[Run]]:
    """Return the runs outside merged cells, and a copy of each such cell for each of its places.

    A cell is merged if several others lie along one of its sides.
    """
    cells = _boxed(runs, borders)
    copies: list[Run] = []
    taken: set[int] = set()
    for box, inside in cells.items():
        rows, columns = _along(box, cells, 1), _along(box, cells, 0)
        is_title = not any(_near(other[1], box[1]) for other in cells if other != box)
        if is_title or max(len(rows), len(columns)) < 2:
            continue
        text = " ".join(lay_out(inside).split())
        # Where only some borders are drawn, a box may hold a value for each row or column.
        level = sum(any(_near(run.y, row[0].y) for run in inside) for row in rows)
        if len(text) > _LONGEST_CELL or "|" in text or level > 1:
            continue
        taken.update(map(id, inside))
        places = product(rows or [inside], columns if len(columns) > 1 else [inside])
        for number, (row, column) in enumerate(places):
            left, right = min(run.left for run in column), max(run.right for run in column)
            copy = Run(merged(text) if number else text, left, right, row[0].y, inside[0].size)
            copies.append(replace(copy, source=-1 - len(copies)))
    return [run for run in runs if id(run) not in taken], copies


def _boxed(runs: list[Run], borders: Sequence[Box]) -> _Cells:
    """The text of each box that has four corners, and no line inside it."""
    across = [(y, box[0], box[2]) for box in borders if box[2] - box[0] > 6 for y in box[1::2]]
    down = [(x, box[1], box[3]) for box in borders if box[3] - box[1] > 6 for x in box[::2]]
    cells: _Cells = defaultdict(list)
    for run in runs if across and down else ():
        x, y = (run.left + run.right) / 2, run.y - run.size / 3
        if (sides := _around(down, x, y)) and (ends := _around(across, y, x)):
            cells[round(sides[0]), round(ends[0]), round(sides[1]), round(ends[1])].append(run)
    return {
        box: inside
        for box, inside in cells.items()
        if _are_sides(down, box[::2], box[1::2]) and _are_sides(across, box[1::2], box[::2])
    }


def _around(lines: list[_Line], at: float, along: float) -> tuple[float, float] | None:
    crossing = [place for place, start, end in lines if start <= along <= end]
    before, after = [p for p in crossing if p < at], [p for p in crossing if p > at]
    return (max(before), min(after)) if before and after else None


def _are_sides(lines: list[_Line], sides: Sequence[float], ends: Sequence[float]) -> bool:
    lines = [line for line in lines if line[1] < ends[1] - _SLACK and line[2] > ends[0] + _SLACK]
    return not any(sides[0] + _SLACK < place < sides[1] - _SLACK for place, _, _ in lines) and all(
        any(
            _near(place, side) and start - _SLACK < end < stop + _SLACK
            for place, start, stop in lines
        )
        for side, end in product(sides, ends)
    )


def _along(box: Box, cells: _Cells, axis: int) -> list[list[Run]]:
    """The cells on the side that has more: above or below for axis 0, left or right for 1."""
    start, end, across = box[axis] - _SLACK, box[axis + 2] + _SLACK, 1 - axis
    within = sorted(other for other in cells if start < other[axis] and other[axis + 2] < end)
    before = [cells[other] for other in within if _near(other[across + 2], box[across])]
    after = [cells[other] for other in within if _near(other[across], box[across + 2])]
    return max(before, after, key=len)


def _near(a: float, b: float) -> bool:
    return abs(a - b) < _SLACK
