"""A leading `<think>` block is reasoning, on whichever wire it comes."""

import re
from collections.abc import Iterator
from dataclasses import replace
from enum import Enum, auto

from pydantic_ai.messages import ModelResponse, TextPart, ThinkingPart

from greenbook.core.events import TextDelta, ThinkingDelta

_OPEN, _CLOSE = "<think>", "</think>"
_BLOCK = re.compile(rf"\s*{_OPEN}(.*?)(?:{_CLOSE}\s*|\Z)", re.DOTALL)


class _Place(Enum):
    START = auto()
    INSIDE = auto()
    JUST_AFTER = auto()
    TEXT = auto()


class ThinkSplitter:
    """Sorts one response's streamed text. It holds back only what may yet become a tag."""

    def __init__(self) -> None:
        self._place = _Place.START
        self._held = ""

    def feed(self, text: str) -> Iterator[TextDelta | ThinkingDelta]:
        self._held += text
        if self._place is _Place.START:
            start = self._held.lstrip()
            if start.startswith(_OPEN):
                self._place, self._held = _Place.INSIDE, start.removeprefix(_OPEN)
            elif not _OPEN.startswith(start):
                self._place = _Place.TEXT
        if self._place is _Place.INSIDE:
            thought, closed, self._held = self._held.partition(_CLOSE)
            if closed:
                self._place = _Place.JUST_AFTER
            elif (cut := thought.rfind("<")) >= 0 and _CLOSE.startswith(thought[cut:]):
                thought, self._held = thought[:cut], thought[cut:]
            if thought:
                yield ThinkingDelta(thought)
        if self._place is _Place.JUST_AFTER:
            self._held = self._held.lstrip()
            self._place = _Place.TEXT if self._held else self._place
        if self._place is _Place.TEXT:
            yield from self.finish()

    def block_taken(self) -> None:
        """pydantic-ai finds the block itself on one wire, and leaves the space around it."""
        if self._place is _Place.START:
            self._place, self._held = _Place.JUST_AFTER, ""

    def finish(self) -> Iterator[TextDelta | ThinkingDelta]:
        held, self._held = self._held, ""
        if held:
            yield ThinkingDelta(held) if self._place is _Place.INSIDE else TextDelta(held)


def with_thinking_apart(response: ModelResponse) -> ModelResponse:
    match response.parts:
        case [TextPart() as first, *rest] if block := _BLOCK.match(first.content):
            text = first.content[block.end() :]
            answer = [replace(first, content=text)] if text else []
            return replace(response, parts=[ThinkingPart(block[1]), *answer, *rest])
        case _:
            return response
