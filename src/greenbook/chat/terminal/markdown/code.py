"""Code blocks: no margin and no added line breaks, so that a selection copies cleanly."""

from greenbook.chat.terminal.markdown.page import Page
from greenbook.chat.terminal.markdown.spans import CYAN, DIM, cells, fitting, wrap

_PREVIEW_WORDS = 64


class CodeBlock:
    def __init__(self, page: Page, info: str = "") -> None:
        self._page = page
        self._words: list[str] = []
        self._blanks: list[str] = []
        self._highlighter = None
        page.show_markers()
        page.gap()
        if info:
            for row in wrap([(f"── {' '.join(info.split())}", DIM)], page.width):
                page.put_bare(row)
            if page.color:
                # Imported here, because pygments is slow to load and most replies have no code.
                from greenbook.chat.terminal.markdown.highlight import highlighter_for

                self._highlighter = highlighter_for(info)
        self._style = "" if self._highlighter else CYAN

    def add(self, word: str) -> None:
        self._words.append(word)

    def blank(self, spaces: str) -> None:
        """Hold a blank line, which belongs to an indented block only if more code follows."""
        self._blanks.append(spaces)

    def end_line(self) -> None:
        if not self._words:
            return
        for line in [*self._blanks, "".join(self._words)]:
            line = _with_safe_tabs(line, self._page.width)
            if self._highlighter:
                self._page.put_bare(self._highlighter.line(line))
            else:
                self._page.put_bare([(line, self._style)] if line else [])
        self._words, self._blanks = [], []

    def close(self) -> None:
        self._page.gap()

    def preview(self, page: Page, unfinished: str) -> None:
        # Whole batches of words are dropped, so that the rows shown do not shift with each word.
        start = max(0, len(self._words) // _PREVIEW_WORDS - 1) * _PREVIEW_WORDS
        line = ("".join(self._words[start:]) + unfinished).expandtabs()
        while line:
            count = fitting(line, page.width)
            page.put_bare([(line[:count], self._style)])
            line = line[count:]


def _with_safe_tabs(line: str, width: int) -> str:
    """Tabs copy as tabs, but a terminal never wraps one: near the edge they become spaces."""
    if "\t" not in line:
        return line
    first, *parts = line.split("\t")
    pieces = [first]
    column = cells(first)
    for part in parts:
        step = 8 - column % 8
        pieces += ["\t" if column + step < width else " " * step, part]
        column += step + cells(part)
    return "".join(pieces)
