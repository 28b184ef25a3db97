"""OpenAI's chat completions API."""

import asyncio
import json
import os
import time
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse

from greenbook.agent import (
    BotResponse,
    Chat,
    ChatOptions,
    Ending,
    Status,
    TextDelta,
    ThinkingDelta,
    Turn,
)
from greenbook.core.text.decoding import storable
from greenbook.serve.client_history import ClientHistory
from greenbook.serve.client_turns import ClientMessage, question_in, read_turns
from greenbook.serve.completion_request import CompletionRequest
from greenbook.serve.errors import HttpError
from greenbook.serve.service import Event, RunningTurn, Service, failure_of, with_table

STREAM_HEADERS = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
_KEEPALIVE_SECONDS = 15
_PARSED_IN_THREAD_BYTES = 100_000
_FINISH_REASONS = {Ending.OUTPUT_LIMIT: "length", Ending.REFUSED: "content_filter"}
_STATUSES = {Ending.BAD_INPUT: 400, Ending.INTERRUPTED: 503}


async def models(service: Service, name: str, request: Request) -> Response:
    await service.policy.user_of(request)
    model = {"id": name, "object": "model", "created": 0, "owned_by": "greenbook"}
    return JSONResponse(model if request.path_params else {"object": "list", "data": [model]})


async def complete(service: Service, name: str, http: Request) -> Response:
    user, body = await service.admit(http)

    def parse() -> tuple[CompletionRequest, list[ClientMessage]]:
        request = CompletionRequest.parse(body)
        return request, request.said()

    is_large = len(body) > _PARSED_IN_THREAD_BYTES
    request, said = await asyncio.to_thread(parse) if is_large else parse()
    turns = await read_turns(said, http.receive)
    question = question_in(turns, service.bot.model)
    service.policy.check_instructions(request.instructions)
    scope, options = await service.policy.scope_of(user), await service.policy.call_options(user)
    if settings := request.settings:
        options["model_settings"] = settings
    history = ClientHistory(service.store, user, scope, turns[:-1], restores=bool(service.data_bot))
    chat = service.chat(None, history, scope=scope, instructions=request.instructions)
    turn = RunningTurn(service, _events(chat, history, question, options), http.receive)
    head = {"id": f"chatcmpl-{os.urandom(12).hex()}", "created": int(time.time()), "model": name}
    if not request.stream:
        return await _whole(turn, head)
    # The status waits for the first event, so that a turn which fails at once is an HTTP error.
    first = await _events_or_none(turn)
    if first and isinstance(first[0], BotResponse) and (error := _error_of(first[0])):
        raise error
    with_usage = bool(request.stream_options and request.stream_options.include_usage)
    chunks = _chunks(turn, first, head, with_usage)
    return StreamingResponse(chunks, headers=STREAM_HEADERS, media_type="text/event-stream")


async def _events(
    chat: Chat[Any], history: ClientHistory, question: Turn, options: ChatOptions
) -> AsyncGenerator[Event, None]:
    texts, reply = [], None
    try:
        async with aclosing(with_table(chat, chat.stream(question, **options))) as events:
            async for event in events:
                if isinstance(event, TextDelta):
                    texts.append(event.text)
                elif isinstance(event, BotResponse):
                    if event.status is Status.refused and not texts:
                        texts.append(event.reason or "")
                        yield TextDelta(texts[0])
                    reply = storable("".join(texts))
                yield event
    finally:
        saving = asyncio.create_task(history.keep(reply))
        try:
            await asyncio.shield(saving)
        finally:
            await saving  # even if the client leaves just now


async def _whole(turn: RunningTurn, head: dict[str, Any]) -> Response:
    events: list[Event] = []
    try:
        while not (events and isinstance(response := events[-1], BotResponse)):
            events += await turn.next_events()
    finally:
        turn.cancel()
    if error := _error_of(response):
        raise error
    message = {"role": "assistant", "content": "", "refusal": None} | _delta(events)
    choice = {"index": 0, "message": message, "finish_reason": _finish_reason(response)}
    body = {"object": "chat.completion", "choices": [choice], "usage": _usage(response)}
    return JSONResponse(head | body)


async def _chunks(
    turn: RunningTurn, events: list[Event], head: dict[str, Any], with_usage: bool
) -> AsyncIterator[str]:
    head = head | {"object": "chat.completion.chunk"}

    def chunk(delta: dict[str, str], finish_reason: str | None = None) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return _data(head | {"choices": [choice]})

    try:
        text = chunk({"role": "assistant", "content": ""})
        while True:
            # Some clients read only one of the two from a chunk.
            text += "".join(chunk({key: value}) for key, value in _delta(events).items())
            if events and isinstance(response := events[-1], BotResponse):
                break
            yield text or ": keepalive\n\n"
            text, events = "", await _events_or_none(turn)
    finally:
        turn.cancel()
    if error := _error_of(response):
        yield text + _data(error.body)  # with no [DONE], so that no client takes it for whole
        return
    text += chunk({}, _finish_reason(response))
    if with_usage:
        text += _data(head | {"choices": [], "usage": _usage(response)})
    yield f"{text}data: [DONE]\n\n"


async def _events_or_none(turn: RunningTurn) -> list[Event]:
    try:
        async with asyncio.timeout(_KEEPALIVE_SECONDS):
            return await turn.next_events()
    except TimeoutError:
        return []


def _delta(events: Sequence[Event]) -> dict[str, str]:
    texts = {
        key: "".join(event.text for event in events if isinstance(event, kind))
        for key, kind in (("reasoning_content", ThinkingDelta), ("content", TextDelta))
    }
    return {key: storable(text) for key, text in texts.items() if text}


def _error_of(response: BotResponse[Any]) -> HttpError | None:
    reason = response.reason if response.status is Status.pending else failure_of(response)
    if not reason:
        return None
    # The provider has been retried already, and a second turn would run the tools again.
    status = _STATUSES.get(response.ending or Ending.FAILED, 502)
    return HttpError(status, reason, {"X-Should-Retry": "false"})


def _finish_reason(response: BotResponse[Any]) -> str:
    return _FINISH_REASONS.get(response.ending or Ending.COMPLETE, "stop")


def _usage(response: BotResponse[Any]) -> dict[str, int]:
    usage = response.trace.usage
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.total_tokens,
    }


def _data(value: object) -> str:
    return f"data: {json.dumps(value, separators=(',', ':'))}\n\n"
