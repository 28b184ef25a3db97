"""A running command's output, passed to the user as it comes."""

import asyncio
import codecs
import re
from collections import deque

from greenbook.core.events import ToolOutput
from greenbook.core.host import current_tool_host
from greenbook.core.secrets import SHORTEST_PIECE, mask_secrets

_SECONDS_BETWEEN_REPORTS = 0.05
_TAIL_LINES = 10
_LINE_CHARACTERS = 200
_COLOURS_AND_ERASING = re.compile(r"\x1b\[[0-9;]*[mK]")


class LiveOutput:
    """Reports the latest line while the command runs, and the last few when it ends."""

    def __init__(self) -> None:
        self._host = current_tool_host.get()
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._tail: deque[str] = deque(maxlen=_TAIL_LINES)
        self._line_count = 0
        self._unfinished = ""
        self._timer: asyncio.TimerHandle | None = None

    def add(self, data: bytes) -> None:
        *lines, rest = (self._unfinished + self._decoder.decode(data)).split("\n")
        self._unfinished = _visible_part(rest)
        self._tail.extend(map(_visible_part, lines[-_TAIL_LINES:]))
        self._line_count += len(lines)
        if not self._timer:
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(_SECONDS_BETWEEN_REPORTS, self._report_latest)

    def close(self, last_line: str = "") -> None:
        if self._unfinished:
            self.add(b"\n")
        if self._timer:
            self._timer.cancel()
        lines = list(map(_shown, self._tail))
        if earlier := self._line_count - len(lines):
            lines.insert(0, f"[{earlier:,} earlier line{'s' * (earlier > 1)}]")
        lines += [last_line] if last_line else []
        self._host.report(ToolOutput("".join(f"{line}\n" for line in lines)))

    def _report_latest(self) -> None:
        self._timer = None
        latest = self._unfinished or next(filter(str.strip, reversed(self._tail)), "")
        self._host.report(ToolOutput("", _shown(latest)))


def _visible_part(line: str) -> str:
    """A progress bar redraws its line after each carriage return."""
    start = line.rstrip("\r").rfind("\r") + 1
    return line[start : start + _LINE_CHARACTERS + 1]  # one extra, to show that it was longer


def _shown(line: str) -> str:
    text = mask_secrets(_COLOURS_AND_ERASING.sub("", line))
    # A cut may have split a key, and left a piece that is too short to be recognised.
    return text if len(line) <= _LINE_CHARACTERS else text[:-SHORTEST_PIECE] + "…"
