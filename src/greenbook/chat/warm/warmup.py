"""Runs a turn through each provider's SDK with canned replies, to do first-use work early.

The SDKs import modules, build validators and fill caches on first use, and Python specialises code
only after it has run a few times.
"""

import asyncio
import json
import os
import re
import socket
import sys
from collections.abc import Sequence

from greenbook.chat.engine.loop import handle_requests
from greenbook.chat.protocol import (
    Ask,
    ChatPosition,
    Checkpoint,
    Done,
    Saved,
    Setup,
    decode,
    encode,
)
from greenbook.core.config.models import ModelChoice
from greenbook.core.logbook.store import ChatInfo, Logbook
from greenbook.core.turn import Ending, Turn

_USAGE = {"input_tokens": 1, "output_tokens": 1}
_CHUNK = {"id": "a", "object": "chat.completion.chunk", "created": 1, "model": "gpt-4o"}
_RESPONSE = {"id": "a", "object": "response", "created_at": 1, "model": "gpt-4o", "output": []}
_MESSAGE = {"id": "a", "type": "message", "role": "assistant", "content": []}
_AT = {"item_id": "a", "output_index": 0, "content_index": 0}
_EVENTS: dict[bytes, list[dict[str, object]]] = {
    b"completions": [
        _CHUNK | {"choices": [{"index": 0, "delta": {"role": "assistant", "content": "a"}}]},
        _CHUNK | {"choices": [{"index": 0, "delta": {"content": "a"}, "finish_reason": "stop"}]},
        _CHUNK | {"choices": [], "usage": {"prompt_tokens": 1, "completion_tokens": 1}},
    ],
    b"responses": [
        {"type": "response.created", "response": _RESPONSE},
        {"type": "response.in_progress", "response": _RESPONSE},
        {"type": "response.output_item.added", "item": _MESSAGE, **_AT},
        {"type": "response.content_part.added", "part": {"type": "output_text", "text": ""}, **_AT},
        {"type": "response.output_text.delta", "delta": "a", **_AT},
        {"type": "response.output_text.done", "text": "a", **_AT},
        {"type": "response.content_part.done", "part": {"type": "output_text", "text": "a"}, **_AT},
        {"type": "response.output_item.done", "item": _MESSAGE, **_AT},
        {
            "type": "response.completed",
            "response": _RESPONSE | {"status": "completed", "usage": _USAGE},
        },
    ],
    b"messages": [
        {
            "type": "message_start",
            "message": _MESSAGE | {"model": "claude-haiku-4-5", "usage": _USAGE},
        },
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "a"}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": _USAGE},
        {"type": "message_stop"},
    ],
}
MODELS = ("openai-chat:gpt-4o", "anthropic:claude-haiku-4-5", "openai:gpt-4o", "mock")


def warm_up(models: Sequence[str], bot: str | None = None, question: str = "a") -> list[Ending]:
    import greenbook.agent.models.local.model  # noqa: F401

    os.environ["GREENBOOK_HOME"] = os.devnull  # the user's config may hold keys
    try:
        return asyncio.run(_warm_up(models, bot, question))
    finally:
        sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__


async def _warm_up(models: Sequence[str], bot: str | None, question: str) -> list[Ending]:
    with Logbook.in_memory() as book:
        chat = book.saved(ChatInfo())
        place = ChatPosition(chat.id, book.append(chat, Turn("a", "a")).id, book.db.serialize())
    async with await asyncio.start_server(_reply, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        setups = [Setup(ModelChoice(model, model, url, "warmup"), "a", bot) for model in models]
        return [await _turn(Ask(setup, place, Turn(question))) for setup in setups]


async def _turn(ask: Ask) -> Ending:
    ours, theirs = socket.socketpair()
    engine = asyncio.create_task(handle_requests(theirs))
    reader, writer = await asyncio.open_connection(sock=ours, limit=2**24)
    writer.write(encode(ask))
    while not isinstance(event := decode(await reader.readline()), Done):
        if isinstance(event, Checkpoint):
            writer.write(encode(Saved()))
    writer.close()
    await engine
    return event.turn.ending


async def _reply(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    head = await reader.readuntil(b"\r\n\r\n")
    if found := re.search(rb"(?is)/(completions|responses|messages).*content-length: (\d+)", head):
        await reader.readexactly(int(found[2]))
        writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n")
        for event in _EVENTS[found[1]]:
            name = f"event: {event['type']}\n" if "type" in event else ""
            writer.write(f"{name}data: {json.dumps(event)}\n\n".encode())
    writer.close()
