"""Catching up with a stream that comes faster than it can be handled.

The SDK and pydantic-ai spend about 0.4 ms on each event, however little text it holds. So when
many are waiting, neighbouring text events are joined into one. A stream that is kept up with passes
through unchanged.
"""

import asyncio
import json
from collections.abc import AsyncIterator
from typing import Any

_BACKLOG = 24  # events
_TEXT_FIELDS = ("content", "text", "thinking", "reasoning", "reasoning_content")
_INCIDENTAL = ("obfuscation", "sequence_number", "created")


async def caught_up(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    waiting: list[bytes] = []
    arrived = asyncio.Event()

    async def read_ahead() -> None:
        async for chunk in chunks:
            waiting.append(chunk)
            arrived.set()

    def finished(task: asyncio.Task[None]) -> None:
        arrived.set()
        if not task.cancelled():
            task.exception()  # it is raised below, unless nobody is reading any more

    reader = asyncio.create_task(read_ahead())
    reader.add_done_callback(finished)
    try:
        while waiting or not reader.done():
            await arrived.wait()
            if not reader.done():
                arrived.clear()
            data = b"".join(waiting)
            waiting.clear()
            yield join_text_events(data) if data.count(b"\n\n") >= _BACKLOG else data
        reader.result()
    finally:
        reader.cancel()


def join_text_events(data: bytes) -> bytes:
    """Only events that are alike in all but their text are joined. Either end may be partial."""
    first, *whole, last = data.split(b"\n\n")
    runs: list[tuple[bytes, Any, list[str]]] = []
    for event in whole:
        name, _, body = event.partition(b"data:")
        try:
            parsed = json.loads(body)
            holder, key = _text_in(parsed)
        except (ValueError, LookupError, TypeError, AttributeError):
            runs.append((event, None, []))
            continue
        text, holder[key] = holder[key], "x"
        if runs and runs[-1][0] == name and _essentials(runs[-1][1]) == _essentials(parsed):
            runs[-1][2].append(text)
        else:
            runs.append((name, parsed, [text]))
    return b"\n\n".join([first, *(_written(*run) for run in runs), last])


def _text_in(event: Any) -> tuple[dict[str, Any], str]:
    if event.get("usage"):
        raise LookupError  # some servers count the tokens of each event apart
    if event.get("type") == "response.output_text.delta":
        return event, "delta"
    (choice,) = event.get("choices") or [event]
    delta = choice["delta"]
    (key,) = (key for key, value in delta.items() if value and key not in ("type", "role"))
    if key not in _TEXT_FIELDS or not isinstance(delta[key], str) or choice.get("logprobs"):
        raise LookupError
    return delta, key


def _essentials(event: Any) -> object:
    return event and {key: value for key, value in event.items() if key not in _INCIDENTAL}


def _written(start: bytes, event: Any, texts: list[str]) -> bytes:
    if event is None:
        return start
    holder, key = _text_in(event)
    holder[key] = "".join(texts)
    return start + b"data: " + json.dumps(event).encode()
