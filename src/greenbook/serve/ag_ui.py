"""AG-UI, with the conversation held by the server."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from contextlib import aclosing, closing, suppress
from dataclasses import asdict
from functools import partial
from typing import Any, cast

from ag_ui.core import BaseEvent, CustomEvent, RunAgentInput, RunFinishedEvent, ToolMessage
from pydantic_ai import Agent, AgentRunResult
from pydantic_ai.exceptions import ToolFailed, UserError
from pydantic_ai.messages import BinaryContent, UserContent, UserPromptPart
from pydantic_ai.ui.ag_ui import AGUIAdapter
from starlette.requests import Request
from starlette.responses import Response

from greenbook.agent import BotResponse, Chat, ChatOptions, PendingCall, TextDelta, Turn
from greenbook.core.errors import InputError
from greenbook.core.text.decoding import storable
from greenbook.core.text.printable import one_line
from greenbook.serve.ag_ui_events import NativeEvents, ToolResults
from greenbook.serve.client_turns import (
    NO_URLS,
    ClientMessage,
    check_count,
    question_in,
    read_turns,
)
from greenbook.serve.completions import STREAM_HEADERS
from greenbook.serve.errors import validated
from greenbook.serve.service import Event, RunningTurn, Service, stored_id, with_table

_NEVER_RUN: Agent[Any, Any] = Agent()  # the adapter needs one, but here it only converts


async def run(service: Service, http: Request) -> Response:
    user, body = await service.admit(http)
    adapter = await asyncio.to_thread(_adapter, body)
    request, policy = adapter.run_input, service.policy
    is_instructed = any(each.role in ("system", "developer") for each in request.messages)
    policy.check_instructions(is_instructed or request.context)
    chat_id, scope = stored_id(user, request.thread_id), await policy.scope_of(user)
    results = ToolResults() if policy.allow_details else None
    own = (results,) if results else ()
    chat = service.chat(chat_id, scope=scope, can_ask=True, capabilities=own)
    options = await policy.call_options(user)
    if adapter.toolset:
        options["extra_tools"] = [*(options.get("extra_tools") or ()), adapter.toolset]
    is_answer = request.resume or any(isinstance(m, ToolMessage) for m in request.messages[-1:])
    # Reading the chat also checks its scope, while an HTTP status can still say so.
    must_read = is_answer or request.tools or scope
    pending = await asyncio.to_thread(lambda: chat.pending) if must_read else []
    answers = _answers(adapter, pending)
    asks = not is_answer or await asyncio.to_thread(_has_new_question, request, chat, pending)
    resumed = {call.id: call for call in pending if call.id in answers and call.kind == "approval"}
    for call in list(resumed.values()):
        if asks and not await policy.may_answer(user, user, call):
            del resumed[call.id]  # the call goes on waiting, and the question is answered
        else:
            answers[call.id] = await policy.checked_answer(user, user, call, answers[call.id])
    props = request.forwarded_props
    draws_tables = isinstance(props, dict) and props.get("tables") is False
    shown = partial(with_table, chat, is_wanted=not draws_tables)
    if asks:
        turns = await read_turns(await asyncio.to_thread(_said, request), http.receive)
        question = question_in(turns, service.bot.model)
        usable = {call.id for call in pending if call.id in resumed or call.kind == "result"}
        first = {call_id: answers[call_id] for call_id in usable & answers.keys()}
        if first and not chat._keeps_pending:  # the question would drop the rest, and these too
            first = {call.id: _unanswered(call) for call in pending} | first
        events = _ask(chat, shown, first, user, turns[:-1], question, options)
    else:
        events = shown(chat.stream_resume(answers, user, **options))
    converted = NativeEvents(resumed, results)

    async def with_approvers_checked() -> AsyncGenerator[Event, None]:
        async with aclosing(events):
            async for event in events:
                for call in event.pending if isinstance(event, BotResponse) else ():
                    if call.kind == "approval" and not await policy.may_answer(user, user, call):
                        converted.for_others.add(call.id)
                yield event

    turn = RunningTurn(service, with_approvers_checked(), http.receive)

    async def name_results(_: AgentRunResult[Any]) -> AsyncIterator[BaseEvent]:
        calls = converted.response.trace.tool_calls if converted.response else []
        for result_id in dict.fromkeys(filter(None, (call.result_id for call in calls))):
            path = f"chats/{request.thread_id}/results/{result_id}"
            yield CustomEvent(name="greenbook.result", value={"id": result_id, "path": path})
        if converted.response and (sources := converted.response.sources):
            yield CustomEvent(name="greenbook.sources", value=[asdict(each) for each in sources])

    stream = adapter.build_event_stream()
    sent = stream.transform_stream(converted.of(turn), name_results)
    response = stream.streaming_response(sent if policy.allow_edits else _offering_no_edits(sent))
    response.headers.update(STREAM_HEADERS)
    return response


async def _offering_no_edits(events: AsyncIterator[BaseEvent]) -> AsyncIterator[BaseEvent]:
    """A page draws its form for an approval from the interrupt's schema."""
    async with aclosing(cast("AsyncGenerator[BaseEvent, None]", events)):
        async for event in events:
            outcome = event.outcome if isinstance(event, RunFinishedEvent) else None
            for interrupt in getattr(outcome, "interrupts", ()):
                interrupt.response_schema["properties"].pop("editedArgs", None)
            yield event


def _has_new_question(request: RunAgentInput, chat: Chat[Any], pending: list[PendingCall]) -> bool:
    """Beside answers, the last message may also be the question that the chat has taken already."""
    if not request.messages or request.messages[-1].role != "user":
        return False
    calls = (call for m in request.messages if m.role == "assistant" for call in m.tool_calls or ())
    if {call.id for call in calls} & {call.id for call in pending}:
        return True
    with closing(chat._load()) as saved:
        asked = _from_user(request.messages[-1]).text
        return not saved.turns or saved.turns[-1].question != asked


def _adapter(body: bytes) -> AGUIAdapter[Any, Any]:
    request = validated(AGUIAdapter.build_run_input, body)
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


def _unanswered(call: PendingCall) -> object:
    reason = "The user went on without answering it."
    return reason if call.kind == "approval" else ToolFailed(reason)


def _said(request: RunAgentInput) -> list[ClientMessage]:
    """The server's own instructions stand, so system messages are left out."""
    return [
        _from_user(message)
        if message.role == "user"
        else ClientMessage(False, message.content or "")
        for message in request.messages
        if message.role == "user" or message.role == "assistant"
    ]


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
    parts = () if isinstance(message.content, str) else message.content
    names = (_file_name(part) for part in parts if part.type != "text")
    files = [(next(names, "file"), item.data) for item in items if isinstance(item, BinaryContent)]
    return ClientMessage(True, "\n".join(item for item in items if isinstance(item, str)), files)


def _file_name(part: object) -> str:
    metadata = getattr(part, "metadata", None)
    name = metadata.get("filename") if isinstance(metadata, dict) else None
    return (one_line(storable(name), 200) if isinstance(name, str) else "") or "file"


async def _ask(
    chat: Chat[Any],
    shown: Callable[[AsyncIterator[Event]], AsyncGenerator[Event, None]],
    answers: dict[str, object],
    user: str | None,
    earlier: Sequence[Turn],
    question: Turn,
    options: ChatOptions,
) -> AsyncGenerator[Event, None]:
    """Answers may come with the next question. The paused turn then ends first."""
    if answers:
        resumed = chat.stream_resume(answers, user, **options)
        with suppress(InputError):  # some answers are missing, so nothing ran
            async with aclosing(shown(resumed)) as events:
                async for event in events:
                    yield TextDelta("\n\n") if isinstance(event, BotResponse) else event
    if earlier:
        async with chat.store.lock(chat.id):
            await asyncio.to_thread(_add_unknown, chat, earlier)
    async with aclosing(shown(chat.stream(question, **options))) as events:
        async for event in events:
            yield event


def _add_unknown(chat: Chat[Any], earlier: Sequence[Turn]) -> None:
    """A new chat starts from the client's history. Others take only questions sent together."""
    with closing(chat._load()) as saved:
        paused = chat._kept_pauses(saved.turns)
        if count := len(saved.turns):
            start = max((n for n, turn in enumerate(earlier, 1) if turn.reply), default=0)
            known = {turn.question for turn in saved.turns[start - len(earlier) - 1 :]}
            earlier = [turn for turn in earlier[start:] if turn.question not in known]
    for number, turn in enumerate(earlier, count + 1):
        chat.store.save(chat.id, chat._placed(turn, number, paused), ())
