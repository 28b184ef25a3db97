"""A prompt that takes keys during the fifth of a second in which the line editor loads."""

import os
import sys
import threading
from codecs import getincrementaldecoder
from collections.abc import Iterator
from contextlib import contextmanager
from select import select

from greenbook.chat.terminal.keyboard import bracketed_paste
from greenbook.chat.terminal.style import can_draw, size_of


@contextmanager
def early_prompt() -> Iterator[list[str]]:
    """Yield a list that collects the typed keys, for the editor to take over and draw again."""
    typed: list[str] = []
    if not (can_draw(sys.stdin) and can_draw(sys.stderr)):
        yield typed
        return
    stopped, stop = os.pipe()
    reader = threading.Thread(target=_echo, args=(typed, stopped), daemon=True)
    with bracketed_paste():
        os.write(2, b"> ")
        reader.start()
        try:
            yield typed
        finally:
            os.close(stop)
            reader.join()
            os.close(stopped)
            os.write(2, b"\r\x1b[K")


def _echo(typed: list[str], stopped: int) -> None:
    """Echo printable keys while they are sure to fit on the line. Collect the others silently."""
    decoder = getincrementaldecoder("utf-8")("surrogateescape")
    room = size_of(sys.stderr).columns // 2 - 2
    while stopped not in select([0, stopped], [], [])[0] and (data := os.read(0, 1)):
        typed.append(text := decoder.decode(data))
        room = room - len(text) if text.isprintable() else -1
        if room >= 0:
            os.write(2, text.encode())
    while decoder.getstate()[0] and select([0], [], [], 0)[0] and (data := os.read(0, 1)):
        typed.append(decoder.decode(data))  # the rest of a character
