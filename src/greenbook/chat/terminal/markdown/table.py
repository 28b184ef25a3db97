"""Tables. The first rows are held to choose the column widths; later rows go straight out."""

import re

from greenbook.chat.terminal.markdown.inline import styled
from greenbook.chat.terminal.markdown.page import Page
from greenbook.chat.terminal.markdown.spans import BOLD, DIM, StyledRow, cells, plain, trimmed, wrap

_SAMPLE_ROWS = 16
_NARROWEST = 12  # columns are not squeezed below their longest word, up to this length
_LONGEST_PREVIEW = 400
_DELIMITER = re.compile(r":?-+:?")
_PIPE = re.compile(r"(?<!\\)\|")
_BAR = (" │ ", DIM)


def split_cells(line: str) -> list[str]:
    parts = _PIPE.split(line.replace("\t", " ").strip(" ").removeprefix("|"))
    if len(parts) > 1 and not parts[-1]:
        parts.pop()
    return [part.strip(" ").replace("\\|", "|") for part in parts]


def starts_table(header: str | None, line: str) -> bool:
    if not header or "|" not in header or "-" not in line:
        return False
    marks = split_cells(line)
    return all(map(_DELIMITER.fullmatch, marks)) and len(marks) == len(split_cells(header))


class TableBlock:
    def __init__(self, page: Page, header: str, delimiters: str) -> None:
        self._page = page
        self._marks = split_cells(delimiters)
        self._wanted = [1] * len(self._marks)
        self._needed = [1] * len(self._marks)
        self._header = self._read(header, BOLD)
        self._held: list[list[StyledRow]] = []
        self._flowing = False
        self._words: list[str] = []
        self._draft: tuple[tuple[int, int], list[StyledRow]] | None = None

    def add(self, word: str) -> None:
        self._words.append(word)

    def end_line(self) -> None:
        if self._words:
            self._held.append(self._read("".join(self._words), ""))
            self._words = []
            if self._flowing or len(self._held) >= _SAMPLE_ROWS:
                self._release()

    def close(self) -> None:
        self._release()
        self._page.gap()

    def preview(self, page: Page, unfinished: str) -> None:
        if not self._flowing:
            key = (page.room, len(self._held))
            if not self._draft or self._draft[0] != key:
                self._draft = (key, self._lay_out())
            page.put(self._draft[1])
        line = "".join(self._words[-_LONGEST_PREVIEW // 4 :]) + unfinished
        if line := line[-_LONGEST_PREVIEW:].replace("\t", " ").strip("| "):
            page.put(wrap([(line.replace("|", "│"), "")], page.room))

    def _release(self) -> None:
        self._page.put(self._lay_out())
        self._held, self._flowing = [], True

    def _read(self, line: str, style: str) -> list[StyledRow]:
        count = len(self._marks)
        parts = split_cells(line)
        # Surplus cells, most often from a pipe in code, join the last column and are not lost.
        parts[count - 1 :] = [" | ".join(parts[count - 1 :])]
        parts += [""] * (count - len(parts))
        record = [styled(part, style, self._page.color) for part in parts]
        for column, cell in enumerate(record):
            text = plain(cell).replace("\n", " ")
            if (size := cells(text)) > self._needed[column]:
                word = min(_NARROWEST, max(map(cells, text.split(" "))))
                self._needed[column] = max(self._needed[column], word)
                self._wanted[column] = max(self._wanted[column], size)
        return record

    def _widths(self) -> list[int] | None:
        """Narrow the widest columns until the table fits, or None if it cannot."""
        room = self._page.room - len(_BAR[0]) * (len(self._marks) - 1)
        if sum(self._wanted) <= room:
            return self._wanted
        if sum(self._needed) > room:
            return None
        widths = list(self._needed)
        for _ in range(room - sum(widths)):
            short = [column for column, width in enumerate(widths) if width < self._wanted[column]]
            widths[min(short, key=widths.__getitem__)] += 1
        return widths

    def _lay_out(self) -> list[StyledRow]:
        widths = self._widths()
        if widths is None:
            return self._as_records()
        rows = []
        if not self._flowing:
            rows += self._grid(self._header, widths)
            rows.append([("─┼─".join("─" * width for width in widths), DIM)])
        for record in self._held:
            rows += self._grid(record, widths)
        return rows

    def _grid(self, record: list[StyledRow], widths: list[int]) -> list[StyledRow]:
        columns = [wrap(cell, width) for cell, width in zip(record, widths, strict=True)]
        rows = []
        for index in range(max(map(len, columns))):
            row: StyledRow = []
            for column, width, mark in zip(columns, widths, self._marks, strict=True):
                part = trimmed(column[index]) if index < len(column) else []
                spare = width - cells(plain(part))
                left = 0 if mark[-1] != ":" else spare // 2 if mark[0] == ":" else spare
                row += [(" " * left, ""), *part, (" " * (spare - left), ""), _BAR]
            rows.append([span for span in row[:-1] if span[0]])
        return rows

    def _as_records(self) -> list[StyledRow]:
        """Lay out one `heading: value` row for each cell, for a window too narrow for a grid."""
        room = self._page.room
        if not self._held and not self._flowing:
            return [row for name in self._header for row in wrap(name, room)]
        rows: list[StyledRow] = []
        for record in self._held:
            if rows or self._flowing:
                rows.append([("─" * room, DIM)])
            for name, cell in zip(self._header, record, strict=True):
                rows += wrap([*name, (": ", DIM), *cell] if plain(name) else cell, room)
        return rows
