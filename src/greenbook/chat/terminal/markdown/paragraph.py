"""Paragraphs and headings, wrapped as their words arrive."""

import re

from greenbook.chat.terminal.markdown.inline import InlineStream
from greenbook.chat.terminal.markdown.page import Page
from greenbook.chat.terminal.markdown.spans import (
    BOLD,
    DIM,
    MAGENTA,
    UNDERLINE,
    StyledRow,
    mix,
    wrap,
)

_LONGEST_HEADER = 1000
_HEADING_STYLES = {0: "", 1: mix(BOLD, UNDERLINE, MAGENTA), 2: mix(BOLD, MAGENTA)}
_TRAILING_HASHES = re.compile(r"(?:^| )#+ *$")


class Paragraph:
    """Line breaks are kept: in a chat they mean verse or an address more often than wrapping."""

    def __init__(self, page: Page) -> None:
        self._page = page
        self._inline = InlineStream("", page.color)
        self._row: StyledRow = []
        self._whole = True  # no row has gone to the page yet
        # While the current line could be a table's header: its source, and its full rows.
        self.header: str | None = ""
        self._waiting: list[StyledRow] = []

    def add(self, word: str) -> None:
        word = word.replace("\t", " ")
        if self.header is not None:
            self.header = self.header + word if len(self.header) < _LONGEST_HEADER else None
        self._flow(self._inline.add(word))

    def next_line(self, start: str) -> None:
        self.header = None
        self.add("\n")
        if "|" in start:
            # A stray `*` or `[` above must not swallow a table's header.
            self._flow(self._inline.flush())
        self.header = None if self._inline.held else ""
        self.add(start)

    def underline(self, level: int) -> None:
        """End as a heading.

        If some rows are already on the screen, draw a rule under them instead.
        """
        self._flow(self._inline.flush())
        if self._whole and not self._waiting:
            style = _HEADING_STYLES[level]
            self._row = [(text, mix(style, own)) for text, own in self._row]
        self.close()
        if not (self._whole and self._page.color):
            self._page.put([[("─" * self._page.room, DIM)]])

    def close(self) -> None:
        self.header = None
        self._flow(self._inline.flush())
        self._page.put(self._rows([]))

    def preview(self, page: Page, unfinished: str) -> None:
        page.put(self._rows(self._inline.preview(unfinished.replace("\t", " "))))

    def _rows(self, more: StyledRow) -> list[StyledRow]:
        rows = self._waiting + wrap(self._row + more, self._page.room)
        return rows if rows[-1] else rows[:-1]

    def _flow(self, spans: StyledRow) -> None:
        if spans:
            *full, self._row = wrap(self._row + spans, self._page.room)
            self._waiting += full
        if self._waiting and "|" not in (self.header or ""):
            self._page.put(self._waiting)
            self._waiting, self.header, self._whole = [], None, False


class Heading(Paragraph):
    def __init__(self, page: Page, level: int) -> None:
        super().__init__(page)
        style = _HEADING_STYLES.get(level, BOLD)
        self._inline = InlineStream(style, page.color)
        self._hashes = ""  # held back, since at the end of the line they are not text
        self.header = None
        if not page.color:
            self._row = [("#" * level + " ", style)]

    def add(self, word: str) -> None:
        word = self._hashes + word
        match = _TRAILING_HASHES.search(word) if len(word) < 80 else None
        cut = match.start() if match else len(word)
        self._hashes = word[cut:]
        super().add(word[:cut])
