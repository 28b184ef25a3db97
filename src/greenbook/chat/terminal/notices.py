"""Writes everything that is not the answer to stderr."""

import sys
import time
from contextlib import suppress

from greenbook.chat.terminal.style import DIM, RED, YELLOW, can_draw, size_of, styled
from greenbook.core.text.printable import one_line, printable

_QUICK_JOB_SECONDS = 0.5


def say(text: str, style: str = "", end: str = "\n") -> None:
    """Write text without wrapping it, such as a table or code. `note`, `warn` and `error` wrap."""
    _write(styled(printable(text), style, sys.stderr) + end)


def note(text: str) -> None:
    say(_fitted(text), DIM)


def warn(text: str) -> None:
    say(_fitted(text), YELLOW)


def error(text: str) -> None:
    say(_fitted(text), RED)


class StatusLine:
    """One line of status that the next output replaces.

    Without a terminal, each change is a line.
    """

    def __init__(self) -> None:
        self._shown = ""

    def show(self, label: str, done: int = 0, total: int = 0) -> None:
        if not label:
            self.clear()
        elif can_draw(sys.stderr):
            if total:
                label = f"{done * 100 // total}% of {total / 1e6:,.0f} MB: {label}"
            if label != self._shown:
                line = one_line(label, size_of(sys.stderr).columns - 1)
                _write(f"\r{styled(line, DIM, sys.stderr)}\x1b[K")
            self._shown = label
        else:
            if total:
                label = f"{label}: {done * 10 // total * 10}% of {total / 1e6:,.0f} MB"
            if label != self._shown:
                say(label)
            self._shown = label

    def clear(self) -> None:
        if self._shown and can_draw(sys.stderr):
            _write("\r\x1b[K")
        self._shown = ""


class JobProgress:
    """Shows a long job's progress. A job that ends quickly shows nothing."""

    def __init__(self) -> None:
        self._line = StatusLine()
        self._started = time.monotonic()
        self._percent_step = 1 if can_draw(sys.stderr) else 10
        self._shown = ""

    def __enter__(self) -> "JobProgress":
        return self

    def __exit__(self, *_: object) -> None:
        self._line.clear()

    def show(self, label: str, done: int = 0, total: int = 0) -> None:
        if total:
            label = f"{label}: {done * 100 // total // self._percent_step * self._percent_step}%"
        if label != self._shown and time.monotonic() - self._started > _QUICK_JOB_SECONDS:
            self._line.show(label)
            self._shown = label


def _fitted(text: str) -> str:
    if not sys.stderr.isatty():
        return text
    from greenbook.chat.terminal.wrapping import wrapped

    return wrapped(printable(text), size_of(sys.stderr).columns)


def _write(text: str) -> None:
    with suppress(OSError):  # a closed stderr is no reason to lose the answer
        sys.stderr.write(text)
        sys.stderr.flush()
