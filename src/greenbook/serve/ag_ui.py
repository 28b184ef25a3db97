"""AG-UI, with the conversation held by the server."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing, closing
from dataclasses import asdict, replace
from typing import Any

from ag_ui.core import BaseEvent, CustomEvent, RunAgentInput, ToolMessage
from pydantic import ValidationError
from pydantic_ai import Agent, AgentRunResult
from pydantic_ai.exceptions import ToolFailed, UserError
from pydantic_ai.messages import BinaryContent, UserContent, UserPromptPart
from pydantic_ai.ui.ag_ui import AGUIAdapter
from starlette.responses import Response
from starlette.types import Receive

from greenbook.agent import BotResponse, Chat, ChatOptions, PendingCall, TextDelta, Turn
from greenbook.core.errors import InputError
from greenbook.serve.ag_ui_events import NativeEvents, ToolResults
from greenbook.serve.client_turns import NO_URLS, ClientMessage, check_count, question_in, turns_of
from greenbook.serve.completions import STREAM_HEADERS
from greenbook.serve.errors import invalid_request
from greenbook.serve.service import Event, RunningTurn, Service, stored_id, with_table

_NEVER_RUN: Agent[Any, Any] = Agent()  # the adapter needs one, but here it only converts


async def run(service: Service, user: str | None, body: bytes, receive: Receive) -> Response:
    adapter = await asyncio.to_thread(_adapter, body)
    request, results = adapter.run_input, ToolResults()
    chat = service.chat(stored_id(user, request.thread_id), can_ask=True, capabilities=(results,))
    options = service.call_options(user)
    if adapter.toolset:
        options["extra_tools"] = [adapter.toolset]
    is_answer = request.resume or any(isinstance(m, ToolMessage) for m in request.messages[-1:])
    pending = await asyncio.to_thread(lambda: chat.pending) if is_answer or request.tools else []
    answers = _answers(adapter, pending)
    approved = {call.id: call for call in pending if is_answer and call.kind == "approval"}
    if is_answer:
        events = with_table(chat, chat.stream_resume(answers, **options))
    else:
        turns = await asyncio.to_thread(_turns, request)
        question = question_in(turns, service.bot.model)
        results_first = answers if len(answers) == len(pending) else {}
        events = _ask(chat, results_first, turns[:-1], question, options)
    turn, converted = RunningTurn(service, events, receive), NativeEvents(approved, results)

    async def name_results(_: AgentRunResult[Any]) -> AsyncIterator[BaseEvent]:
        calls = converted.response.trace.tool_calls if converted.response else []
        for result_id in dict.fromkeys(filter(None, (call.result_id for call in calls))):
            path = f"chats/{request.thread_id}/results/{result_id}"
            yield CustomEvent(name="greenbook.result", value={"id": result_id, "path": path})
        if converted.response and (sources := converted.response.sources):
            yield CustomEvent(name="greenbook.sources", value=[asdict(each) for each in sources])

    stream = adapter.build_event_stream()
    response = stream.streaming_response(stream.transform_stream(converted.of(turn), name_results))
    response.headers.update(STREAM_HEADERS)
    return response


def _adapter(body: bytes) -> AGUIAdapter[Any, Any]:
    try:
        request = AGUIAdapter.build_run_input(body)
    except ValidationError as error:
        raise invalid_request(error) from None
    check_count(request.messages)
    return AGUIAdapter(_NEVER_RUN, request)


def _answers(adapter: AGUIAdapter[Any, Any], pending: Sequence[PendingCall]) -> dict[str, object]:
    """A client gives results only for its own tools, and never for one that the bot deferred."""
    try:
        given = adapter.deferred_tool_results
    except UserError as error:
        raise InputError(error.message) from error
    answers: dict[str, object] = dict(given.approvals) if given else {}
    waiting = {call.id: call.name for call in pending if call.kind == "result"}
    if answers.keys() & waiting.keys():
        raise InputError("That call waits for a result, and not for an approval.")
    own = {tool.name for tool in adapter.run_input.tools or ()}
    for message in adapter.run_input.messages:
        if isinstance(message, ToolMessage) and waiting.get(message.tool_call_id) in own:
            failure = ToolFailed(message.error) if message.error else None
            answers[message.tool_call_id] = failure or message.model_dump()["content"]
    return answers


def _turns(request: RunAgentInput) -> list[Turn]:
    """The server's own instructions stand, so system messages are left out."""
    return turns_of(
        _from_user(message)
        if message.role == "user"
        else ClientMessage(False, message.content or "")
        for message in request.messages
        if message.role == "user" or message.role == "assistant"
    )


def _from_user(message: Any) -> ClientMessage:
    try:
        loaded = AGUIAdapter.load_messages([message])
    except (ValueError, UserError) as error:
        raise InputError(f"A message's content cannot be read: {error}") from error
    items: list[UserContent] = []
    for part in (part for each in loaded for part in each.parts):
        if isinstance(part, UserPromptPart):
            items += [part.content] if isinstance(part.content, str) else part.content
    if not all(isinstance(item, str | BinaryContent) for item in items):
        raise InputError(NO_URLS)
    files = [("file", item.data) for item in items if isinstance(item, BinaryContent)]
    return ClientMessage(True, "\n".join(item for item in items if isinstance(item, str)), files)


async def _ask(
    chat: Chat[Any],
    results: dict[str, object],
    earlier: Sequence[Turn],
    question: Turn,
    options: ChatOptions,
) -> AsyncGenerator[Event, None]:
    """A page may send its tools' `results` only with the next question. The model must see them."""
    if results:
        async with aclosing(with_table(chat, chat.stream_resume(results, **options))) as events:
            async for event in events:
                yield TextDelta("\n\n") if isinstance(event, BotResponse) else event
    if earlier:
        async with chat.store.lock(chat.id):
            await asyncio.to_thread(_add_unknown, chat, earlier)
    async with aclosing(with_table(chat, chat.stream(question, **options))) as events:
        async for event in events:
            yield event


def _add_unknown(chat: Chat[Any], earlier: Sequence[Turn]) -> None:
    """A new chat starts from the client's history. Others take only questions sent together."""
    with closing(chat.store.load(chat.id)) as saved:
        if count := len(saved.turns):
            start = max((n for n, turn in enumerate(earlier, 1) if turn.reply), default=0)
            known = {turn.question for turn in saved.turns[start - len(earlier) - 1 :]}
            earlier = [turn for turn in earlier[start:] if turn.question not in known]
    for number, turn in enumerate(earlier, count + 1):
        chat.store.save(chat.id, replace(turn, number=number), ())
