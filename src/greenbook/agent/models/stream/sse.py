"""Server-sent events, from bytes and back to bytes."""

import json
import re
from codecs import BOM_UTF8
from dataclasses import dataclass
from typing import Any

_LINE_END = re.compile(rb"\r\n?")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


@dataclass(frozen=True)
class Event:
    """`data` is a JSON object, or else the text as it came, such as "[DONE]"."""

    name: str
    data: dict[str, Any] | str
    has_surrogates: bool = False

    @property
    def is_done(self) -> bool:
        return isinstance(self.data, str) and self.data.startswith("[DONE]")

    def encode(self) -> bytes:
        text = self.data if isinstance(self.data, str) else json.dumps(self.data)
        name = f"event: {self.name}\n" if self.name else ""
        return (name + "data: " + text.replace("\n", "\ndata: ") + "\n\n").encode()


class EventParser:
    def __init__(self) -> None:
        self._unparsed = bytearray()
        self._after_return = False

    def feed(self, chunk: bytes) -> list[Event]:
        """The events that this chunk completes."""
        if not chunk:
            return []
        if self._after_return:  # the chunks may part a carriage return from its line feed
            chunk = chunk.removeprefix(b"\n")
        self._after_return = chunk.endswith(b"\r")
        searched = max(len(self._unparsed) - 1, 0)
        self._unparsed += _LINE_END.sub(b"\n", chunk)
        if self._unparsed.find(b"\n\n", searched) < 0:
            return []
        *blocks, self._unparsed = self._unparsed.split(b"\n\n")
        return [event for block in blocks if (event := _parse(block))]

    def finish(self) -> list[Event]:
        """A last event that lacks only its blank line. One that was cut short is dropped."""
        event = _parse(self._unparsed)
        return [event] if event and (isinstance(event.data, dict) or event.is_done) else []


def _parse(block: bytearray) -> Event | None:
    name, lines = "", []
    for line in block.removeprefix(BOM_UTF8).decode(errors="replace").split("\n"):
        field, _, value = line.partition(":")
        if field == "event":
            name = value.removeprefix(" ")
        elif field == "data":
            lines.append(value.removeprefix(" "))
    text = "\n".join(lines)
    if not text and name != "error":
        return None  # a comment or an empty event, sent to keep the connection open
    try:
        data = json.loads(text)
    except ValueError:
        data = None
    if not isinstance(data, dict):
        return Event(name, text)
    return Event(name, data, _SURROGATE.search(text) is not None)
