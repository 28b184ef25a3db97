"""A reply's text on stdout: Markdown for a terminal, and the text itself for anything else."""

from __future__ import annotations

import sys
from functools import cache
from importlib import import_module

from greenbook.chat.terminal.style import can_draw, has_color, size_of
from greenbook.core.text.printable import printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Protocol

    class ReplyWriter(Protocol):
        def feed(self, text: str) -> None: ...
        def close(self) -> None: ...


def reply_writer() -> ReplyWriter:
    if not can_draw(sys.stdout):
        return _PlainWriter()
    from greenbook.chat.terminal.markdown import MarkdownStream

    return MarkdownStream(write, lambda: size_of(sys.stdout), color=has_color(sys.stdout))


@cache
def load_renderer() -> None:
    """Import the Markdown renderer during the wait for a reply, so that it adds no delay."""
    if can_draw(sys.stdout):
        import_module("greenbook.chat.terminal.markdown")


def show_markdown(text: str) -> None:
    writer = reply_writer()
    writer.feed(text)
    writer.close()


def write(text: str) -> None:
    sys.stdout.write(text)
    sys.stdout.flush()


class _PlainWriter:
    def __init__(self) -> None:
        self._line_is_open = False

    def feed(self, text: str) -> None:
        if text := printable(text):
            write(text)
            self._line_is_open = not text.endswith("\n")

    def close(self) -> None:
        if self._line_is_open:
            write("\n")
