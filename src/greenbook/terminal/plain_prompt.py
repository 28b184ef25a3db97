"""The prompt for a dumb terminal, where the system's own line editing is all there is."""

import sys

from greenbook.terminal import notices
from greenbook.terminal.line import Line


class PlainPrompt:
    def read(self, start: str = "") -> Line:
        if start:
            notices.say(f"It was: {start}")
        notices.say("> ", end="")
        if not (text := sys.stdin.readline()):
            raise EOFError
        return Line.of(text.removesuffix("\n"), typed=True)
