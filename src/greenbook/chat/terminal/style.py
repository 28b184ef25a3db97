"""Terminal capabilities and styles. Only dim, bold and the basic colours suit every theme."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TextIO

DIM, BOLD, RED, GREEN, YELLOW, CYAN = "2", "1", "31", "32", "33", "36"


def can_draw(stream: TextIO) -> bool:
    """Return whether the stream is a terminal whose cursor can be moved."""
    return stream.isatty() and os.environ.get("TERM", "") not in ("dumb", "unknown")


def is_at_terminal(stream: TextIO) -> bool:
    """Return whether this process is in the foreground of the stream's terminal, and so can ask."""
    try:
        return os.tcgetpgrp(stream.fileno()) == os.getpgrp()
    except OSError:
        return False


def has_color(stream: TextIO) -> bool:
    return can_draw(stream) and not os.environ.get("NO_COLOR")


def styled(text: str, style: str, stream: TextIO) -> str:
    return f"\x1b[{style}m{text}\x1b[0m" if style and has_color(stream) else text


def size_of(stream: TextIO) -> os.terminal_size:
    try:
        size = os.get_terminal_size(stream.fileno())
    except OSError:
        size = os.terminal_size((0, 0))
    return size if all(size) else os.terminal_size((80, 24))
