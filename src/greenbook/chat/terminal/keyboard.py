"""Handles the keyboard while no prompt is showing: terminal modes, and short questions."""

import os
import select
import sys
import termios
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from greenbook.chat.terminal.style import BOLD, can_draw, styled
from greenbook.core.errors import InputError
from greenbook.core.text.printable import printable

_IFLAG, _LFLAG, _CC = 0, 3, 6
_ANY_TERMINAL = "/dev/tty"
_LONGEST_LINE = 4096  # a terminal accepts no longer line
_PAUSE_SECONDS = 0.7  # with no key for this long, the user has stopped typing
_YES = ("y", "yes", "ok", "okay", "k", "sure", "yep", "yeah", "yes please", "go ahead")

set_aside = bytearray()
"""Keys that were typed before a question showed. The next prompt takes them."""


def take_keyboard() -> None:
    """Reopen stdin on the terminal, if it was a pipe."""
    if not sys.stdin.isatty() or _name_of(0) == _ANY_TERMINAL:
        terminal = _open_terminal()
        if terminal is None:
            raise InputError("A chat needs a terminal. Without one, pass a question and no -i.")
        os.dup2(terminal, 0)
        os.close(terminal)
        sys.stdin = open(0, closefd=False, errors="surrogateescape")  # noqa: SIM115


def has_unread_keys() -> bool:
    return bool(set_aside or select.select([sys.stdin], [], [], 0)[0])


@contextmanager
def typing_ahead() -> Iterator[None]:
    """Keep typed keys for the next prompt, without echo, which would garble a reply."""
    if not can_draw(sys.stdin):
        yield
        return
    with _mode(0, off=termios.ECHO | termios.ICANON, input_off=termios.ICRNL):
        yield


@contextmanager
def bracketed_paste() -> Iterator[None]:
    """Turn on bracketed paste, so that a paste during a reply is still known as one."""
    if not can_draw(sys.stderr):
        yield
        return
    os.write(2, b"\x1b[?2004h")
    try:
        yield
    finally:
        with suppress(OSError):
            os.write(2, b"\x1b[?2004l")


@contextmanager
def cooked_mode() -> Iterator[None]:
    """Hand the terminal to another program as a shell would."""
    with _mode(0, on=termios.ECHO | termios.ICANON, input_on=termios.ICRNL):
        yield


def ask(question: str, choices: str, detail: str = "") -> str | None:
    """Ask a question. Return "y", "a" (always) or "n", or None if there is no terminal."""
    if (answer := read_answer(question, choices, detail)) is None:
        return None
    return "a" if answer.lower() in ("a", "always") else "y" if is_yes(answer) else "n"


def is_yes(answer: str) -> bool:
    return " ".join(answer.lower().replace(",", " ").rstrip(".!").split()) in _YES


def read_answer(question: str, choices: str, detail: str = "") -> str | None:
    """Return a typed line, or None if there is no terminal.

    `detail` is written first, unchanged.
    """
    terminal = _open_terminal() if sys.stderr.isatty() or sys.stdin.isatty() else None
    if terminal is None:
        return None
    try:
        _write_all(terminal, detail)
        _set_keys_aside(terminal)
        with _mode(terminal, on=termios.ECHO | termios.ICANON, input_on=termios.ICRNL):
            shown = styled(printable(question), BOLD, sys.stderr)
            answer = b""
            try:
                termios.tcflush(terminal, termios.TCIFLUSH)  # typing ahead must not count as a yes
                _write_all(terminal, f"{shown} {choices} ")
                answer = os.read(terminal, _LONGEST_LINE)
            finally:
                if not answer.endswith(b"\n"):
                    os.write(terminal, b"\n")
    except KeyboardInterrupt:
        set_aside.clear()  # as the terminal does with the keys that it holds
        raise
    finally:
        os.close(terminal)
    typed = answer.replace(b"\x1b[200~", b"").replace(b"\x1b[201~", b"")  # the marks of a paste
    return typed.decode(errors="replace").strip()


def _set_keys_aside(terminal: int) -> None:
    """Wait for a pause too, or the end of a sentence would be taken for the answer."""
    with _mode(terminal, off=termios.ECHO | termios.ICANON):
        wait = 0.0
        while select.select([terminal], [], [], wait)[0] and (keys := os.read(terminal, 2**16)):
            set_aside.extend(keys)
            wait = _PAUSE_SECONDS


def _write_all(terminal: int, text: str) -> None:
    with open(terminal, "wb", closefd=False) as file:
        file.write(text.encode())


def _open_terminal() -> int | None:
    """Open the terminal by its device name if possible: kqueue on macOS cannot poll /dev/tty."""
    own_names = [name for name in map(_name_of, (0, 2, 1)) if name and name != _ANY_TERMINAL]
    for name in (*own_names, _ANY_TERMINAL):
        with suppress(OSError):  # after `su`, the device belongs to another user
            return os.open(name, os.O_RDWR)
    return os.dup(0) if os.isatty(0) else None


def _name_of(descriptor: int) -> str | None:
    """Return the device's name, or None unless it is this process's controlling terminal."""
    try:
        os.tcgetpgrp(descriptor)
        return os.ttyname(descriptor)
    except OSError:
        return None


@contextmanager
def _mode(
    terminal: int, *, on: int = 0, off: int = 0, input_on: int = 0, input_off: int = 0
) -> Iterator[None]:
    before, mode = termios.tcgetattr(terminal), termios.tcgetattr(terminal)
    mode[_LFLAG] = (mode[_LFLAG] | on) & ~off
    mode[_IFLAG] = (mode[_IFLAG] | input_on) & ~input_off
    if off & termios.ICANON:
        mode[_CC][termios.VMIN], mode[_CC][termios.VTIME] = 1, 0
    termios.tcsetattr(terminal, termios.TCSANOW, mode)
    try:
        yield
    finally:
        with suppress(termios.error):  # the window may have been closed
            termios.tcsetattr(terminal, termios.TCSANOW, before)
