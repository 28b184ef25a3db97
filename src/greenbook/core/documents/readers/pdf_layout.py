"""Turns text at positions on a page into lines, columns of prose and tables."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from statistics import median

from greenbook.core.documents.readers.cells import merged, table_row

RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_BULLETS = "•◦▪●○■"
_LIST_MARKER = re.compile(
    rf"[{_BULLETS}·*–\-\ufffd]|[(\[]?(\d\d?\d?(\.\d+)*|[a-zA-Z]|[ivx]+)[.)\]]"
)
_IN_SENTENCE = re.compile(r"(\D [a-z]|[a-z][.,;] .)$")
# Distances are in ems, that is, in multiples of the font's size.
_WORD_GAP = 0.15
TIGHT_CELL_GAP = 0.45  # between texts that were drawn separately, with no space
_CELL_GAP = 0.85
_STRETCHED_GAP = 1.4  # a justified line's spaces can be this wide
_SCRIPT_LETTERS = 12  # longer text is a line of its own, set a little off
_PROSE_WIDTH = 9
_PROSE_LINES = 4
_COLUMN_WIDTH = 14
_COLUMN_LINES = 6


@dataclass(slots=True)
class Run:
    """Text in one size on one baseline. `y` grows down the page."""

    text: str
    left: float
    right: float
    y: float
    size: float
    order: int = 0  # in which the page was drawn
    source: int = 0  # tells apart the drawing commands; 0 for what is not the page's own text
    spaced: bool = False  # whether a space comes before it
    is_typed_space: bool = False  # and not just a gap


@dataclass(slots=True)
class _Cell:
    """Runs that follow each other with no wide gap. `y` and `size` are those of its main text."""

    runs: list[Run]
    left: float
    right: float
    y: float
    size: float

    @classmethod
    def of(cls, run: Run) -> "_Cell":
        return cls([run], run.left, run.right, run.y, run.size)

    def take(self, other: "_Cell") -> bool:
        """Add the other cell's text to this one, if it carries on from it."""
        last, first, em = self.runs[-1], other.runs[0], max(self.size, other.size)
        gap = max(other.left - self.right, self.left - other.right) / em
        limit = TIGHT_CELL_GAP
        if first.is_typed_space or first.source == last.source:
            is_sentence = _IN_SENTENCE.search(f"{last.text[-3:]} {first.text[0]}")
            limit = _STRETCHED_GAP if is_sentence else _CELL_GAP
        elif first.text[0].islower() or _LIST_MARKER.fullmatch(last.text):
            limit = _CELL_GAP
        if gap > limit or abs(other.y - self.y) > 0.6 * em:
            return False
        is_larger = other.size > self.size * 1.1 and len(self.runs) < 3
        is_drop_cap = len(self.runs) == len(last.text) == 1 and self.size > 2.2 * other.size
        if first.source and (is_larger or is_drop_cap or not self.runs[0].source):
            self.y, self.size = other.y, other.size
        self.runs += other.runs
        self.left, self.right = min(self.left, other.left), max(self.right, other.right)
        return True

    @property
    def text(self) -> str:
        if len(self.runs) == 1:
            return self.runs[0].text
        # PDFium has put right-to-left text in reading order, which its positions do not give.
        is_reversed = any(RIGHT_TO_LEFT.search(run.text) for run in self.runs)
        runs = sorted(self.runs, key=self._place_from_right) if is_reversed else self.runs
        parts, last = [], runs[0]
        for sign, group in groupby(runs, self._shift):
            text = ""
            for run in group:
                text += " " * (run.spaced or self._are_apart(last, run)) + run.text
                last = run
            parts.append(f"{' ' * (text[0] == ' ')}{sign}{{{text.strip()}}}" if sign else text)
        return "".join(parts).strip()

    def _are_apart(self, last: Run, run: Run) -> bool:
        if max(run.left - last.right, last.left - run.right) > _WORD_GAP * self.size:
            return True
        if last.text[-1].isascii() and last.text[-1].isalpha() and RIGHT_TO_LEFT.match(run.text):
            return True
        # Such as the labels of two bars, which touch.
        is_off_line = last.size == run.size and abs(last.y - run.y) > self.size / 100
        return is_off_line and (last.text[-1] + run.text[0]).isdigit() and not self._shift(run)

    def _place_from_right(self, run: Run) -> float:
        if run.source:
            return run.order
        return max((each.order for each in self.runs if each.left > run.left), default=-1) + 0.5

    def _shift(self, run: Run) -> str:
        """Return "^" for raised text and "_" for lowered text."""
        rise = (self.y - run.y) / self.size
        is_full_size = run.size > 0.9 * self.size and (
            rise < 0.25 or sum(len(each.text) for each in self.runs if each.y == run.y) > 2
        )
        if (
            is_full_size
            or not run.source
            or run.text in _BULLETS
            or len(run.text) > _SCRIPT_LETTERS
        ):
            return ""
        return "^" if rise > 0.15 else "_" if rise < -0.08 else ""


@dataclass
class _Column:
    left: float
    right: float
    texts: dict[int, str] = field(default_factory=dict)  # by row


def lay_out(runs: Sequence[Run], inline: Sequence[Run] = (), notes: Sequence[Run] = ()) -> str:
    """`inline` runs join the line that they lie on. Each of `notes` gets a line of its own."""
    flows = _flows(_joined(map(_Cell.of, runs))) or [[]]
    added: list[tuple[list[_Cell], list[Run]]] = [([*flow], []) for flow in flows]
    for run in inline:
        added[_nearest(flows, run)][0].append(_Cell.of(run))
    for run in notes:
        added[_nearest(flows, run)][1].append(run)
    return "\n".join(line for cells, own in added for line in _lines(cells, own))


def _joined(cells: Iterable[_Cell]) -> list[_Cell]:
    joined: list[_Cell] = []
    for cell in cells:
        if not (joined and joined[-1].take(cell)):
            joined.append(cell)
    return joined


def _nearest(flows: list[list[_Cell]], run: Run) -> int:
    def distance(cell: _Cell) -> float:
        return abs(cell.y - run.y) + max(cell.left - run.right, run.left - cell.right, 0)

    if len(flows) == 1:
        return 0
    return min(range(len(flows)), key=lambda index: min(map(distance, flows[index])))


def _flows(cells: list[_Cell]) -> list[list[_Cell]]:
    """Split the page into the parts that are each read from top to bottom.

    Where the drawing goes back up the page, that is a new column only if prose is on one side,
    or long lines are on both. Otherwise it is more of the same rows: a table's next cell, or an
    entry on a printed form.
    """
    starts = [i for i, (a, b) in enumerate(pairwise(cells), 1) if b.y < a.y - 0.7 * a.size]
    flows: list[list[_Cell]] = []
    prose: list[list[_Cell]] = []  # the paragraphs of the last flow
    for start, end in pairwise([0, *starts, len(cells)] if cells else []):
        part = cells[start:end]
        new = list(_paragraphs(part))
        last = flows[-1] if flows else []
        if not last or _is_beside(part, prose) or _is_beside(last, new) or _are_columns(last, part):
            flows.append([])
            prose = []
        flows[-1] += part
        prose += new
    return flows


def _are_columns(first: list[_Cell], second: list[_Cell]) -> bool:
    def long_lines(cells: list[_Cell], beside: list[_Cell]) -> list[_Cell]:
        top, bottom = min(cell.y for cell in beside), max(cell.y for cell in beside)
        level = [cell for cell in cells if top - 1 < cell.y < bottom + 1]
        return [cell for cell in level if cell.right - cell.left > _COLUMN_WIDTH * cell.size]

    if len(second) < _COLUMN_LINES or len(new := long_lines(second, first)) < _COLUMN_LINES:
        return False
    left, right = median(cell.left for cell in new), median(cell.right for cell in new)
    apart = [cell for cell in long_lines(first, second) if cell.right < left or cell.left > right]
    return len(apart) >= _COLUMN_LINES


def _paragraphs(cells: list[_Cell]) -> Iterator[list[_Cell]]:
    starts = [
        index
        for index, (a, b) in enumerate(pairwise(cells), 1)
        if not (0 < b.y - a.y < 2.5 * a.size and abs(b.left - a.left) < b.right - b.left + a.size)
    ]
    for start, end in pairwise([0, *starts, len(cells)]):
        # A title or a summary across the page is no part of the column under it.
        lines = cells[start:end]
        wider = [i for i, (a, b) in enumerate(pairwise(lines), 1) if _ends_block(lines, i, a, b)]
        for first, last in pairwise([0, *wider, len(lines)]):
            if _is_prose(lines[first:last]):
                yield lines[first:last]


def _ends_block(lines: list[_Cell], index: int, above: _Cell, below: _Cell) -> bool:
    def width(part: list[_Cell]) -> float:
        return max(cell.right - cell.left for cell in part)

    ratio = width(lines[max(index - 3, 0) : index]) / (width(lines[index : index + 3]) or 1)
    return not 0.65 < ratio < 1.5


def _is_prose(lines: Sequence[_Cell]) -> bool:
    """Whether many lines are long, and their sentence runs on into the next."""
    running = sum(
        a.right - a.left > _PROSE_WIDTH * a.size and first.isalpha() and not first.isupper()
        for a, b in pairwise(lines)
        for first in b.runs[0].text[0]
    )
    return len(lines) >= _PROSE_LINES and running >= max(2, len(lines) / 4)


def _is_beside(cells: list[_Cell], paragraphs: list[list[_Cell]]) -> bool:
    for lines in paragraphs:
        left, right = min(line.left for line in lines), max(line.right for line in lines)
        top, bottom = lines[0].y - lines[0].size, lines[-1].y + lines[-1].size / 2
        if any(top < c.y < bottom and (c.left > right or c.right < left) for c in cells):
            return True
    return False


def _lines(cells: list[_Cell], notes: list[Run]) -> Iterator[str]:
    waiting = sorted(notes, key=lambda note: -note.y)
    for block in _blocks(_rows(cells)):
        while waiting and waiting[-1].y < block[0][0].y:
            yield waiting.pop().text
        if len(block) > 1:
            yield from _table(block)
        else:
            yield "  ".join(cell.text for cell in _in_reading_order(block[0]))
    yield from (note.text for note in reversed(waiting))


def _in_reading_order(row: list[_Cell]) -> list[_Cell]:
    return row[::-1] if len(row) > 1 and RIGHT_TO_LEFT.search(row[-1].text) else row


def _rows(cells: list[_Cell]) -> Iterator[list[_Cell]]:
    rows: list[list[_Cell]] = []
    for cell in sorted(cells, key=lambda cell: cell.y):
        if rows and cell.y - rows[-1][0].y < 0.55 * min(cell.size, 1.6 * rows[-1][0].size):
            rows[-1].append(cell)
        else:
            rows.append([cell])
    for row in rows:
        joined = _joined(sorted(row, key=lambda cell: cell.left))
        if len(joined) == 2 and _LIST_MARKER.fullmatch(joined[0].text):
            joined[1].runs[:0] = joined[0].runs
            del joined[0]
        yield joined


def _blocks(rows: Iterable[list[_Cell]]) -> Iterator[list[list[_Cell]]]:
    """Group the rows of each table. Any other row is a block by itself."""
    table: list[list[_Cell]] = []
    last: list[_Cell] = []  # the table's fullest row
    for row in rows:
        cell = row[0]
        spans = sum(cell.left < other.right and other.left < cell.right for other in last)
        gap = (cell.y - table[-1][0].y) / cell.size if table else 0
        is_prose = len(row) == 1 and spans > max(1, len(last) * 2 / 3)
        is_header = (
            len(row) > len(last) + 1 and (gap > 2.2 or len(table) > 2) and _has_no_digits(row)
        )
        is_far = gap > (12 if spans == 1 and len(row) > 1 else 5) and not _is_figure(cell)
        if table and (is_far or gap > 12 or is_prose or is_header):
            yield from _table_or_lines(table)
            table, last = [], []
        if table or len(row) > 1:
            table.append(row)
            last = max(last, row, key=len)
        else:
            yield [row]
    yield from _table_or_lines(table)


def _is_figure(cell: _Cell) -> bool:
    """Whether it is an amount. A bare number may be the page's."""
    return bool(re.fullmatch(r"\D{0,4}\d[\d., ]*[.,]\d+\D{0,4}", cell.text))


def _has_no_digits(row: list[_Cell]) -> bool:
    return not any(letter.isdigit() for cell in row for letter in cell.text)


def _table_or_lines(rows: list[list[_Cell]]) -> Iterator[list[list[_Cell]]]:
    full = [index for index, row in enumerate(rows) if len(row) > 1]
    end = full[-1] + 1 if full else 0
    # A row with one cell is still the table's if it is a figure, or is close and set in.
    for [above, *_], [cell] in pairwise(rows[end - 1 :]):
        is_set_in = cell.left > rows[0][0].right and cell.y - above.y < 3 * cell.size
        if not (is_set_in or _is_figure(cell)):
            break
        end += 1
    if end:
        yield rows[:end]
    yield from ([row] for row in rows[end:])


def _table(rows: list[list[_Cell]]) -> Iterator[str]:
    columns = _columns(rows)
    stacks = [[c for row in rows for c in row if col.left <= c.left < col.right] for col in columns]
    if all(_is_prose(stack) and _runs_on(stack) for stack in stacks):  # drawn across the columns
        yield from (text for column in columns for _, text in sorted(column.texts.items()))
        return
    for index in range(len(rows)):
        yield table_row(column.texts.get(index, "") for column in columns)


def _runs_on(lines: list[_Cell]) -> bool:
    """Whether sentences end within lines, as they seldom do in a table's cells."""
    ends = sum(bool(re.search(r"[.!?。]$", line.text)) for line in lines)
    return ends < len(lines) / 2 and any(re.search(r"[.,] \w|[。，].", c.text) for c in lines)


def _columns(rows: list[list[_Cell]]) -> list[_Column]:
    """The fullest rows set the columns. Any cell but a heading goes in the first that it spans."""
    columns: list[_Column] = []
    fullest = rows.index(max(rows, key=len))
    for index, row in sorted(enumerate(rows), key=lambda each: -len(each[1])):
        if index + 1 == fullest and (groups := _groups(row, fullest, columns)):
            for cell, (first, *others) in zip(row, groups, strict=True):
                first.texts[index] = cell.text
                for column in others:
                    column.texts[index] = merged(cell.text)
            continue
        for cell in row:
            under = [c for c in columns if cell.left < c.right and c.left < cell.right]
            if free := [column for column in under if index not in column.texts]:
                column = min(free, key=lambda column: column.left)
            else:
                columns.append(column := _Column(cell.left, cell.right))
            if len(under) == 1 and len(row) > 1:
                column.left = min(column.left, cell.left)
                column.right = max(column.right, cell.right)
            column.texts[index] = cell.text
    joined: list[_Column] = []
    for column in sorted(columns, key=lambda column: column.left + column.right):
        if joined and (_is_heading(joined[-1], column) or _is_heading(column, joined[-1])):
            joined[-1].texts |= column.texts
            joined[-1].right = column.right
        else:
            joined.append(column)
    return joined


def _groups(row: list[_Cell], below: int, columns: list[_Column]) -> list[list[_Column]]:
    """Each cell's columns, if the row is all headings that are centred over several others."""
    headed = [column for column in columns if any(map(str.isalpha, column.texts.get(below, "")))]
    groups: list[list[_Column]] = []
    for cell in row:
        group = [c for c in headed if cell.left < c.right and c.left < cell.right]
        for pair in pairwise(headed) if not group else ():
            if pair[0].right <= cell.left < pair[1].left:
                group = [*pair]
        if len(group) < 2 or any(column in other for column in group for other in groups):
            return []
        left, right = group[0].left, group[-1].right
        if abs((cell.left - left) - (right - cell.right)) > (right - left) / 3:
            return []
        groups.append(group)
    return groups if len(groups) > 1 else []


def _is_heading(heading: _Column, values: _Column) -> bool:
    """A heading that is set to the left need not overlap figures that are set to the right."""
    has_words = all(any(map(str.isalpha, text)) for text in heading.texts.values())
    return has_words and len(heading.texts) < 3 and max(heading.texts) < min(values.texts)
