"""Rows that add up other rows, which would count everything twice.

Rows are marked by their labels and empty cells, and those with the same marks are judged together.
So a firm called Total, which is the sum of its rivals in one year of ten, stays a firm.
"""

import re
from collections import defaultdict
from enum import StrEnum
from itertools import islice

from greenbook.core.errors import InputError
from greenbook.metrics.sources.files import labels
from greenbook.metrics.sources.files.grid import Grid
from greenbook.metrics.sources.files.layout import excerpt, is_value, period_unit
from greenbook.metrics.sources.files.session import literal
from greenbook.metrics.sources.files.sums import Block, Group, Match, groups_by_label, runs_beside
from greenbook.metrics.sources.files.value_formats import EXACT

_SMALL_TABLE = 2000
_BEYOND_CHANCE = 3  # significant digits, or rows that all agree
_MAX_NESTED = 200  # subtotals under one total that is not the grand total
_DATE = re.compile(r"\d([-/.])\d\d?\1\d")
_DECIMAL_COMMA = re.compile(r",(\d\d?|\d{4,})\D*$|\.\d{3}[.,]")


class Mark(StrEnum):
    NONE = "."
    EMPTY = "_"
    SUBTOTAL = "S"
    TOTAL = "T"
    AVERAGE = "A"
    PHRASE = "P"  # East total, but also Total Care
    WORLD = "W"
    EVERYTHING = "E"
    HALF = "H"  # any label whose rows hold half of a column's sum


_WORDS = {
    Mark.SUBTOTAL: rf"(?i)({labels.SUBTOTAL}):?",
    Mark.TOTAL: f"(?i){labels.BARE_TOTAL}",
    Mark.AVERAGE: rf"(?i)({labels.AVERAGE}):?",
    Mark.WORLD: f"(?i){labels.WORLD}",
    Mark.PHRASE: labels.TOTAL,
    Mark.EVERYTHING: f"(?i){labels.EVERYTHING}",
}
_TOTALS = {Mark.SUBTOTAL, Mark.TOTAL, Mark.AVERAGE, Mark.PHRASE}


def drop_totals(grid: Grid) -> None:
    if grid.given.totals == "keep" or len(grid.layout.header.filled) < 2:
        return
    table = _Table(grid)
    if not table.numbers or not (blocks := table.blocks()):
        return
    if dropped := sorted(block.rowid for block in _Judge(table, blocks).totals()):
        more = f" and {len(dropped) - 1} more" if len(dropped) > 1 else ""
        shown = [cell for cell in table.row(dropped[0]) if cell and not is_value(cell)]
        shown = shown or list(filter(None, table.row(dropped[0])))
        grid.notes.append(f"passed over the totals row {excerpt(shown)}{more}")
        grid.rows(f"DELETE FROM cells WHERE rowid IN (SELECT unnest({dropped}))")
        if not any(any(block.sums) for block in blocks if block.rowid > dropped[-1]):
            grid.drop_trailing_notes(dropped[-1])


class _Table:
    """The work over all the rows, which is done in SQL."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.numbers: list[int] = []
        self.keys: list[int] = []  # the columns of labels that ordinary rows fill
        self._words: list[int] = []
        sample = grid.layout.sample
        plain = [r for r in sample if not any(re.fullmatch(labels.TOTAL, c) for c in r.filled)]
        has_comma = False
        for index, name in enumerate(grid.layout.header.cells):
            cells = [
                cell for row in plain or sample for cell in row.cells[index : index + 1] if cell
            ]
            values = list(filter(is_value, cells))
            if len(values) * 2 <= len(cells):
                self._words.append(index)
            elif not _are_labels(name, values):
                self.numbers.append(index)
                has_comma = has_comma or any(map(_DECIMAL_COMMA.search, values))
                continue
            if len(cells) * 2 > len(plain):
                self.keys.append(index)
        has_comma = grid.given.decimal == "comma" if grid.given.decimal else has_comma
        self._values = [
            f"TRY(to_number(c{i}, '.'))"
            if has_comma
            else f"coalesce(TRY_CAST(c{i} AS DOUBLE), TRY(to_number(c{i}, ',')))"
            for i in self.numbers
        ]
        # The macro takes long to bind, and a rough reading is enough to find candidates.
        last, grouping = f"c{max(self.numbers, default=0)}", "." if has_comma else ","
        digits = f"trim(replace({last}, '{grouping}', ''), '$€£ {EXACT}')"
        self._rough = f"TRY_CAST(replace({digits}, ',', '.') AS DOUBLE)"
        if not has_comma:
            self._rough = f"coalesce(TRY_CAST({last} AS DOUBLE), {self._rough})"
        self._values = [f"nullif({value}, 'NaN')" for value in self._values]

    def row(self, rowid: int) -> tuple[str | None, ...]:
        return self.grid.rows(
            f"SELECT {', '.join(self.grid.cells)} FROM cells WHERE rowid = {rowid}"
        )[0]

    def blocks(self) -> list[Block]:
        """The table in order, with ordinary rows added up. Empty if no row may be a total."""
        marks = [self._mark(index) for index in range(self.grid.width)]
        if not any(marks):
            return []
        joined = " || ".join(mark or literal(Mark.NONE) for mark in marks)
        values = ", ".join(f"{value} AS n{i}" for i, value in enumerate(self._values))
        self.grid.rows(
            f"CREATE TEMP VIEW marked AS SELECT rowid AS id, *, {values}, "
            f"nullif({joined}, '{Mark.NONE * self.grid.width}') AS marks FROM cells"
        )
        if not (likely := self._likely()):
            return []
        shown = ", ".join(
            f"c{i}" if i not in self.numbers and any(m[i] == Mark.NONE for m in likely) else "NULL"
            for i in range(self.grid.width)
        )
        sums, largest = (
            ", ".join(f"{function}(n{i})" for i in range(len(self.numbers)))
            for function in ("fsum", "max")
        )
        found = self.grid.rows(f"""
            SELECT min(id), kind, [{shown}]::VARCHAR[] AS shown, count(), [{sums}], [{largest}]
            FROM (
                SELECT *, if(marks IN ({", ".join(map(literal, likely))}), marks, '') AS kind,
                    count() FILTER (kind <> '') OVER (ORDER BY id) AS run FROM marked
            ) GROUP BY run, kind, shown ORDER BY 1""")
        return [Block(i, m, tuple(c), n, tuple(s), tuple(x)) for i, m, c, n, s, x in found]

    def _mark(self, index: int) -> str:
        """SQL for a column's marks, or "" if it has none. Each distinct text is tested once."""
        cell, is_text = f"c{index}", index in self._words
        any_word = literal("|".join(f"({pattern})" for pattern in _WORDS.values()))
        wanted = f"regexp_full_match(v, {any_word})" + " OR v ISNULL" * (index in self.keys)
        if is_text and index in self.keys:
            found = self.grid.rows(f"""
                WITH sums AS (SELECT {cell} AS v, sum({self._rough}) AS n FROM cells GROUP BY 1)
                SELECT v FROM sums, (SELECT sum(n) AS whole, count() AS members FROM sums)
                WHERE (members > 1 AND ({wanted}))
                    OR (members > 3 AND abs(2 * n - whole) < 0.001 * abs(whole))""")
        else:
            where = "true" if is_text else f"{cell} >= 'A' OR {cell} ISNULL"
            found = self.grid.rows(
                f"FROM (SELECT DISTINCT {cell} AS v FROM cells WHERE {where}) WHERE {wanted}"
            )
        texts = defaultdict(list)
        for (text,) in found:
            if text is not None:
                marks = (mark for mark, word in _WORDS.items() if re.fullmatch(word, text))
                texts[next(marks, Mark.HALF)].append(literal(text))
        cases = [f"WHEN {cell} IN ({', '.join(each)}) THEN '{m}'" for m, each in texts.items()]
        cases += [f"WHEN {cell} ISNULL THEN '{Mark.EMPTY}'"] * ((None,) in found)
        return f"CASE {' '.join(cases)} ELSE '{Mark.NONE}' END" if cases else ""

    def _likely(self) -> list[str]:
        """The marks to judge. In a large table, rows of an ordinary size are spared the work."""
        sums = ", ".join(f"coalesce(abs(sum(n{i})), 0)" for i in range(len(self.numbers)))
        found = self.grid.rows(f"SELECT marks, count(), [{sums}] FROM marked GROUP BY 1")
        _, usual_rows, usual = max(found, key=lambda each: each[1])
        return [
            marks
            for marks, rows, own in found
            if marks
            and (
                usual_rows < _SMALL_TABLE
                or self.is_sure(marks)
                or (self.grid.given.totals == "drop" and _words(marks))
                or any(
                    mine / rows > 1.5 * theirs / usual_rows and (_words(marks) or mine > theirs / 4)
                    for mine, theirs in zip(own, usual, strict=True)
                )
            )
        ]

    def is_sure(self, marks: str) -> bool:
        """Whether the layout bears out a total's label: no row of data would be written so."""
        return Mark.SUBTOTAL in marks or any(
            mark in _TOTALS
            and (
                index not in self._words
                or (Mark.EMPTY in marks and all(marks[i] != Mark.NONE for i in self.keys))
            )
            for index, mark in enumerate(marks)
        )


def _are_labels(name: str, values: list[str]) -> bool:
    return bool(labels.KEY_NAME.search(name)) or all(
        labels.YEAR.fullmatch(v) or _DATE.search(v) or ("-" in v and period_unit(v)) for v in values
    )


def _words(marks: str) -> set[str]:
    return set(marks) - {Mark.NONE, Mark.EMPTY}


class _Judge:
    def __init__(self, table: _Table, blocks: list[Block]) -> None:
        self._table, self._blocks = table, blocks
        self._places = {block: index for index, block in enumerate(blocks)}
        self._dropped: set[Block] = set()
        self._open: dict[str, list[Block]] = defaultdict(list)
        for block in blocks:
            if block.marks and (
                any(n is not None for n in block.sums) or table.is_sure(block.marks)
            ):
                self._open[block.marks].append(block)

    def totals(self) -> set[Block]:
        """Inner totals go first where they can. Each that goes may let another add up."""
        while marks := next(filter(self._adds_up, sorted(self._open, key=self._depth)), None):
            self._dropped.update(self._open.pop(marks))
        given = self._table.grid.given.totals
        for marks, rows in self._open.items():
            doubtful = self._doubtful(marks)
            if given == "drop" and (doubtful or Mark.TOTAL in marks):
                self._dropped.update(rows)
            elif doubtful:
                raise self._refusal(*doubtful)
        return self._dropped

    def _depth(self, marks: str) -> tuple[int, int]:
        return -marks.count(Mark.NONE), -len(self._open[marks])

    def _readings(self, marks: str) -> list[set[Block]]:
        """The rows to leave out of a sum: other undecided rows may be data, or totals too."""
        least = self._dropped | set(self._open[marks])
        most = least.union(*(rows for each, rows in self._open.items() if _words(each)))
        return [least] if least == most else [least, most]

    def _groups(
        self, marks: str, totals: set[Block]
    ) -> tuple[dict[Block, Group], dict[Block, tuple[int, ...]]]:
        """Each row's group, and the columns that pick it. A code such as WLD picks nothing."""
        parts = [block for block in self._blocks if block not in totals]
        known = {
            index: {part.labels[index] for part in parts} - {None}
            for index, mark in enumerate(marks)
            if mark == Mark.NONE
        }
        rows = self._open[marks]
        shared = {row: tuple(i for i in known if row.labels[i] in known[i]) for row in rows}
        return groups_by_label(rows, parts, shared), shared

    def _matches(self, marks: str, totals: set[Block]) -> list[Match | None]:
        groups, shared = self._groups(marks, totals)
        is_mean, is_sure = Mark.AVERAGE in marks, self._table.is_sure(marks)
        has_place = not _words(marks) or _words(marks) & _TOTALS or Mark.EVERYTHING in marks

        def fits(row: Block, match: Match | None) -> bool:
            """Beside a label, some columns may hold averages or rates."""
            filled = sum(map(bool, row.sums))
            return match is not None and (
                is_sure
                or match.digits > _BEYOND_CHANCE
                or match.columns * (2 if _words(marks) else 1) >= filled
            )

        def find(row: Block, step: int) -> Match | None:
            if fits(row, match := groups[row].match(row, is_whole=True, is_mean=is_mean)):
                return match
            runs = runs_beside(self._blocks, self._places[row], step, shared[row], totals)
            reach = _MAX_NESTED if is_sure or Mark.PHRASE in marks else 1 if has_place else 0
            for group, is_whole in islice(runs, reach):
                if fits(row, match := group.match(row, is_whole=is_whole, is_mean=is_mean)):
                    return match
            return None

        rows = self._open[marks]
        return max(([find(row, step) for row in rows] for step in (-1, 1)), key=_count)

    def _best_matches(self, marks: str) -> list[Match | None]:
        return max((self._matches(marks, each) for each in self._readings(marks)), key=_count)

    def _adds_up(self, marks: str) -> bool:
        rows, words = self._open[marks], _words(marks)
        if self._table.is_sure(marks):
            count = sum(block.rows for block in self._blocks if not block.marks)
            return all(
                match or set(row.sums) <= {None, count}
                for row, match in zip(rows, self._best_matches(marks), strict=True)
            )
        matches = list(filter(None, self._best_matches(marks)))
        telling = [match for match in matches if match.rows > 1 and match.columns]
        if len(matches) < len(rows) or not telling:
            return False
        is_long = max(match.digits for match in telling) >= _BEYOND_CHANCE
        if words == {Mark.HALF}:
            is_apart = Mark.EMPTY in marks and is_long
            return is_apart or len(telling) >= _BEYOND_CHANCE
        if not words:
            is_last = rows[-1] is self._last() and len(rows) == 1 and self._is_bare(rows[0])
            return is_long or len(telling) > 1 or (is_last and telling[0].is_whole_group)
        if is_long or len(telling) >= _BEYOND_CHANCE or Mark.WORLD in words:
            return True
        # Total of FR, beside BP of UK, is a firm unless the figures rule out chance.
        _, shared = self._groups(marks, self._dropped | set(rows))
        if any(sum(map(bool, self._labels(row))) > len(shared[row]) for row in rows):
            return False
        return len(rows) > 1 or telling[0].is_whole_group or Mark.EMPTY in marks

    def _labels(self, row: Block) -> list[str | None]:
        return [text for text, mark in zip(row.labels, row.marks, strict=True) if mark == Mark.NONE]

    def _is_bare(self, row: Block) -> bool:
        """Whether a row has at most one label, and no other row has that one."""
        _, shared = self._groups(row.marks, self._dropped | {row})
        return not shared[row] and sum(map(bool, self._labels(row))) < 2

    def _last(self) -> Block:
        return next((b for b in reversed(self._blocks) if any(b.sums)), self._blocks[-1])

    def _doubtful(self, marks: str) -> tuple[Block, str] | None:
        """A row that has two readings, and why."""
        rows, words, matches = self._open[marks], _words(marks), self._best_matches(marks)
        telling = [match for match in matches if match and match.rows > 1 and match.columns]
        is_long = any(match.digits > _BEYOND_CHANCE for match in telling)
        wrong = [row for row, match in zip(rows, matches, strict=True) if not match]
        if not wrong:
            return (
                (rows[0], "is the sum of other rows, but is not labelled so") if is_long else None
            )
        groups, _ = self._groups(marks, self._dropped | set(rows))
        are_largest = all(groups[row].is_below(row) for row in rows if groups[row].rows > 1)
        are_largest = are_largest and any(group.rows > 1 for group in groups.values())
        is_alone = len(self._table.keys) == 1 and rows == [self._last()]
        if (
            (self._table.is_sure(marks) and (words != {Mark.PHRASE} or are_largest or telling))
            or (words and is_long)
            or (len(telling) > 1 and len(wrong) * 2 < len(rows))
            or (Mark.WORLD in marks and are_largest)
            or (Mark.TOTAL in marks and is_alone)
            or (Mark.TOTAL in marks and telling and are_largest)
            or (words - {Mark.HALF} and all(groups[row].is_near(row) for row in wrong))
        ):
            reason = "looks like a totals row, but is not the sum of the other rows"
            hint = ". Remove any other aggregates, such as continents" * (Mark.WORLD in marks)
            return wrong[0], reason + hint
        return None

    def _refusal(self, row: Block, reason: str) -> InputError:
        grid, cells = self._table.grid, self._table.row(row.rowid)
        return InputError(
            f"{grid.at_row(cells)}: {excerpt(list(filter(None, cells)))} {reason}. "
            f"To settle it, {grid.text.advice('totals: drop', 'totals: keep')}."
        )


def _count(matches: list[Match | None]) -> int:
    return sum(match is not None for match in matches)
