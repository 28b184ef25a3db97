"""Which version of each file the model has seen, and how much of it.

The record travels in the metadata of tool results, which is saved with the chat and never sent to
the model. So it follows the chat's branch, also into another process.
"""

import os
import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_ai import RunContext, ToolReturn
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ModelMessage, ModelResponse, ToolReturnPart, UserPromptPart
from pydantic_ai.models import ModelRequestContext

from greenbook.core.files.writing import digest

_KEY = "greenbook.seen_file"
_ATTACHED = re.compile(r'^<file name="(.*)">\n', re.MULTILINE)  # see Attachment.as_prompt


class Seen(Enum):
    NEVER = auto()
    OLDER_VERSION = auto()
    PART = auto()
    WHOLE = auto()


class Span(NamedTuple):
    """The characters from `start` to `end`, of a text that has `length`."""

    start: int
    end: int
    length: int


ALL, NOTHING = Span(0, 1, 1), Span(0, 0, 1)
_Sighting = tuple[str, Span]  # with the digest of the version


def result_of_read(
    ctx: RunContext[Any], file: Path, data: bytes, result: str, span: Span
) -> ToolReturn:
    # Another call of the same reply was written before the model had this result.
    _seen_in_run(ctx.run_id).setdefault(file, []).append((digest(data), NOTHING))
    return ToolReturn(result, metadata={_KEY: [file.as_uri(), digest(data), *span]})


def result_of_change(
    ctx: RunContext[Any], file: Path, data: bytes, result: str, span: Span
) -> ToolReturn:
    _seen_in_run(ctx.run_id).setdefault(file, []).append((digest(data), span))
    return result_of_read(ctx, file, data, result, span)


def how_much_seen(ctx: RunContext[Any], file: Path, data: bytes, text: str) -> Seen:
    """`data` is the file as it is now, and `text` is that decoded."""
    version = digest(data)
    sightings = [*_sightings(ctx, file, version, text), *_seen_in_run(ctx.run_id).get(file, [])]
    if not sightings:
        return Seen.NEVER
    if sightings[-1][0] != version:
        return Seen.OLDER_VERSION
    spans = sorted(span for seen, span in sightings if seen == version and span != NOTHING)
    reached = 0
    for span in spans:
        if span.start <= reached:
            if span.end == span.length:
                return Seen.WHOLE
            reached = max(reached, span.end)
    return Seen.PART


def _sightings(ctx: RunContext[Any], file: Path, version: str, text: str) -> Iterator[_Sighting]:
    sent = _sent_in_run(ctx.run_id)
    uri, printed = file.as_uri(), f"{text.rstrip()}\n[exit status 0]".lstrip("\n")

    def if_sent(whole: str) -> Span:
        return ALL if any(whole in each for each in sent) else NOTHING

    for part, content in _texts(ctx.messages):
        if isinstance(part, UserPromptPart):
            for found in _ATTACHED.finditer(content):
                if "\0" not in found[1] and os.path.realpath(found[1]) == str(file):
                    whole = f"{found[0]}{text}\n</file>"
                    yield (
                        version if content.startswith(whole, found.start()) else "",
                        if_sent(whole),
                    )
            if (piped := text.removesuffix("\n")) and content.endswith(f"\n\n{piped}"):
                yield version, if_sent(piped)
        elif part.tool_name == "shell" and content == printed:
            yield version, if_sent(printed)
        elif isinstance(part.metadata, dict) and _KEY in part.metadata:
            name, seen, *span = part.metadata[_KEY]  # release 0.2.0 stored no span
            if name == uri:
                yield seen, Span(*span) if span and content in sent else NOTHING


def _texts(
    messages: Sequence[ModelMessage],
) -> Iterator[tuple[UserPromptPart | ToolReturnPart, str]]:
    for part in (part for message in messages for part in message.parts):
        if isinstance(part, UserPromptPart | ToolReturnPart):
            pieces = part.content if isinstance(part.content, list | tuple) else [part.content]
            yield from ((part, piece) for piece in pieces if isinstance(piece, str))


class SentTexts(AbstractCapability[Any]):
    """Notes what each request really held: the window may shorten a result or an attachment."""

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        note_sent(ctx, request_context.messages)
        return response


def note_sent(ctx: RunContext[Any], messages: Sequence[ModelMessage]) -> None:
    _sent_in_run(ctx.run_id).update(text for _, text in _texts(messages))


@lru_cache(maxsize=8)
def _sent_in_run(run_id: str | None) -> set[str]:
    return set()


@lru_cache(maxsize=8)
def _seen_in_run(run_id: str | None) -> dict[Path, list[_Sighting]]:
    """The results of calls that came in one reply join the messages only when all have run."""
    return {}
