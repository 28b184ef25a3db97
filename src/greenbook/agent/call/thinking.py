"""Treats a leading `<think>` block as reasoning, whichever API it comes through."""

import re
from collections.abc import Iterator
from dataclasses import replace
from enum import Enum, auto

from pydantic_ai.messages import ModelResponse, TextPart, ThinkingPart

from greenbook.core.events import TextDelta, ThinkingDelta

_OPEN, _CLOSE = "<think>", "</think>"
_BLOCK = re.compile(rf"\s*{_OPEN}(.*?)(?:{_CLOSE}\s*|\Z)", re.DOTALL)


class _ThinkState(Enum):
    START = auto()
    INSIDE = auto()
    JUST_AFTER = auto()
    TEXT = auto()


class ThinkSplitter:
    """Splits a streamed response into reasoning and text. It buffers only a possible tag."""

    def __init__(self) -> None:
        self._state = _ThinkState.START
        self._held = ""

    def feed(self, text: str) -> Iterator[TextDelta | ThinkingDelta]:
        self._held += text
        if self._state is _ThinkState.START:
            start = self._held.lstrip()
            if start.startswith(_OPEN):
                self._state, self._held = _ThinkState.INSIDE, start.removeprefix(_OPEN)
            elif not _OPEN.startswith(start):
                self._state = _ThinkState.TEXT
        if self._state is _ThinkState.INSIDE:
            thought, closed, self._held = self._held.partition(_CLOSE)
            if closed:
                self._state = _ThinkState.JUST_AFTER
            elif (cut := thought.rfind("<")) >= 0 and _CLOSE.startswith(thought[cut:]):
                thought, self._held = thought[:cut], thought[cut:]
            if thought:
                yield ThinkingDelta(thought)
        if self._state is _ThinkState.JUST_AFTER:
            self._held = self._held.lstrip()
            self._state = _ThinkState.TEXT if self._held else self._state
        if self._state is _ThinkState.TEXT:
            yield from self.finish()

    def skip_block(self) -> None:
        """Drops the whitespace that pydantic-ai leaves when it has parsed the block itself."""
        if self._state is _ThinkState.START:
            self._state, self._held = _ThinkState.JUST_AFTER, ""

    def finish(self) -> Iterator[TextDelta | ThinkingDelta]:
        held, self._held = self._held, ""
        if held:
            yield ThinkingDelta(held) if self._state is _ThinkState.INSIDE else TextDelta(held)


def with_thinking_separated(response: ModelResponse) -> ModelResponse:
    match response.parts:
        case [TextPart() as first, *rest] if block := _BLOCK.match(first.content):
            text = first.content[block.end() :]
            answer = [replace(first, content=text)] if text else []
            return replace(response, parts=[ThinkingPart(block[1]), *answer, *rest])
        case _:
            return response
