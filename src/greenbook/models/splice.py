"""A long run of plain-text turns, put straight into the request's body.

pydantic-ai and the SDKs spend 0.2 ms on each message of every request, which a long chat feels.
So they are given one marked turn, and the real ones take its place on the way out. All three wires
spell a plain message the same way.
"""

import json
import os
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field

import httpx2
from pydantic_ai.models import Model

from greenbook.core.errors import ModelError


@dataclass(frozen=True)
class Splice:
    turns: Sequence[tuple[str, str]]  # each question and its reply
    mark: str = field(default_factory=lambda: os.urandom(16).hex())


current_splice: ContextVar[Splice | None] = ContextVar("current_splice", default=None)


def can_splice(model: Model) -> bool:
    client = getattr(getattr(model, "client", None), "_client", None)
    has_hook = isinstance(client, httpx2.AsyncClient) and splice_in in client.event_hooks["request"]
    return has_hook and model.system in ("openai", "anthropic", "ollama")


async def splice_in(request: httpx2.Request) -> None:
    splice = current_splice.get()
    if not splice or splice.mark.encode() not in await request.aread():
        return
    body = json.loads(request.content)
    messages = body.get("messages") or body.get("input")
    places = [place for place, message in enumerate(messages) if splice.mark in json.dumps(message)]
    if len(places) != 2 or places[1] != places[0] + 1:
        raise ModelError(
            "The request could not be put together, so nothing was sent. Use /compact."
        )
    messages[places[0] : places[1] + 1] = [
        {"role": role, "content": text}
        for turn in splice.turns
        for role, text in zip(("user", "assistant"), turn, strict=True)
    ]
    content = json.dumps(body, separators=(",", ":")).encode()
    request.stream, request._content = httpx2.ByteStream(content), content
    request.headers["content-length"] = str(len(content))
