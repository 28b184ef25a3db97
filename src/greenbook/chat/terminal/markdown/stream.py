"""Puts a reply on the terminal: finished rows once, and a short tail that is redrawn.

Between draws the cursor rests at the start of the tail. Every terminal keeps the cursor on its
character through a resize, whether it reflows or not, so erasing from there removes exactly the
tail without knowing how many rows it has become. The exception is a tail that gains more rows
than there are above it on the screen: tmux then moves its start to the scrollback, out of reach.
"""

import os
from collections.abc import Callable

from greenbook.chat.terminal.markdown.document import MarkdownDocument
from greenbook.chat.terminal.markdown.page import Page
from greenbook.core.text.printable import printable

# The rest of the screen is erased from the second column, because tmux takes an erase from the
# top left corner for `clear` and copies the screen to the scrollback.
_ERASE_TAIL = "\r\x1b[K\x1b[C\x1b[J\r"
# With wrapping off, a tail row stays one row even if the window shrank a moment ago or the
# terminal measures an emoji differently.
_WRAP_OFF, _WRAP_ON = "\x1b[?7l", "\x1b[?7h"
_UNKNOWN_SIZE = os.terminal_size((80, 24))


class MarkdownStream:
    """Draws one reply, starting at column 0. Write nothing else to the terminal until `close`."""

    def __init__(
        self,
        write: Callable[[str], object],
        size: Callable[[], os.terminal_size],
        *,
        color: bool = True,
    ) -> None:
        self._write = write
        self._size = size
        self._page = Page(_UNKNOWN_SIZE.columns, color)
        self._document = MarkdownDocument(self._page)
        self._tail: list[str] = []

    def feed(self, text: str) -> None:
        """Add text and draw it with one write, or none if the screen would not change."""
        height = self._measure()
        self._document.feed(printable(text))
        # A third of the window, so that the tail stays on screen when a narrower one reflows it.
        self._draw(self._document.preview()[-max(1, height // 3) :])

    def close(self) -> None:
        """Draw the rest, and leave the cursor at the start of a fresh line."""
        self._measure()
        self._document.close()
        self._draw([])

    def _measure(self) -> int:
        # A terminal that was never given a size reports zeros.
        columns, lines = self._size()
        self._page.width = columns or _UNKNOWN_SIZE.columns
        return lines or _UNKNOWN_SIZE.lines

    def _draw(self, tail: list[str]) -> None:
        finished = self._page.finished
        if not finished and tail == self._tail:
            return
        output = _ERASE_TAIL if self._tail else ""
        if finished:
            output += "\n".join(finished) + "\n"
            finished.clear()
        if tail:
            up = f"\x1b[{len(tail) - 1}A" if len(tail) > 1 else ""
            output += _WRAP_OFF + "\n".join(tail) + "\r" + up + _WRAP_ON
        self._tail = tail
        self._write(output)


def render(text: str, width: int, color: bool = True) -> str:
    """Render a whole text as a stream would leave it, each row ending in a newline."""
    page = Page(width or _UNKNOWN_SIZE.columns, color)
    document = MarkdownDocument(page)
    document.feed(printable(text))
    document.close()
    return "".join([row + "\n" for row in page.finished])
