"""Starts a turn. A subclass's own `stream()`, `chat()` or `ask()` is what gets called."""

from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, cast

from pydantic_ai import RunContext
from pydantic_ai.exceptions import AgentRunError
from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, TextPart, UserPromptPart
from pydantic_ai.models import ModelRequestContext

from greenbook.agent.call.call import Call, CallCapability, CallOptions, Paused
from greenbook.agent.messages.splitting import split_turns, with_calls_closed, with_system_prompt
from greenbook.agent.messages.turns import Prompt
from greenbook.agent.response import BotResponse, Status
from greenbook.agent.run.outcome import stopped_response
from greenbook.agent.run.runner import Memory, Runner, chat_results, is_complete
from greenbook.agent.tools.register import Tools
from greenbook.core.errors import ModelError
from greenbook.core.events import TextDelta
from greenbook.core.processes.workers import setting


async def answer(
    runner: Runner,
    call: Call,
    prompt: Prompt,
    tools: Tools = None,
    methods: Sequence[str] = ("stream", "chat", "ask"),
) -> BotResponse[Any]:
    """Take a chat's turn, through the first of the `methods` that a subclass has overridden."""
    name = next(filter(runner.overriders, methods), None)
    if name == "stream":
        return await _through_stream(runner, call, prompt)
    if name:
        # Streamed text cannot be taken back, and the method might change it.
        declared = [vars(cls).get("streams_text") for cls in runner.overriders(name)]
        call.shows_every_run = any(declared)
        if not all(declared):
            call.hold_back()
        if not call.resumed or call.resumed.is_replayable:
            return await _through_method(runner, call, prompt, tools, name)
    return await runner.run(call, prompt, tools, {}, remember=True)


async def ask_as_tool(runner: Runner, question: str, options: CallOptions) -> BotResponse[Any]:
    """A subclass's own `ask()` may take no options and run its agent itself. They still hold."""
    call, results = Call(options), chat_results.get()
    memory = Memory(results) if results else runner.chat_memory.get()
    with runner.serving(call, options), setting(runner.chat_memory, memory):
        if runner.overriders("ask"):
            return await _called(runner, call, "ask", question)
        return await runner.run(call, question, None, {}, remember=False)


async def _through_stream(runner: Runner, call: Call, prompt: Prompt) -> BotResponse[Any]:
    emit, call.relayed, call.is_guarded = call.emit, [], True
    with setting(runner.open_call, call):
        async for event in cast("Any", runner.bot).stream(prompt):
            if isinstance(event, BotResponse):
                response = event
            else:
                call.relayed += [event.text] if isinstance(event, TextDelta) else []
                emit(event)
    call.settle(call.shown_text or response.narrative)
    return response


async def _through_method(
    runner: Runner, call: Call, prompt: Prompt, tools: Tools, name: str
) -> BotResponse[Any]:
    earlier, call.asks_in_chat = runner.memory.messages, name == "ask"
    try:
        response = await _called(runner, call, name, prompt, tools)
    except (Paused, AgentRunError, ModelError) as error:
        response = stopped_response(error, call, runner.bot.model)
    except Exception:
        call.settle("")  # the method may have blocked the reply
        raise
    if call.pending and response.status is not Status.pending:
        return stopped_response(Paused(), call, runner.bot.model)
    call.settle(response.narrative)
    if name == "ask" and runner.memory.messages is earlier and is_complete(response):
        reply = ModelResponse([TextPart(response.narrative)])
        runner.remember(call.messages or [ModelRequest([UserPromptPart(prompt)]), reply])
    return response


async def _called(
    runner: Runner, call: Call, name: str, prompt: Prompt, tools: Tools = None
) -> BotResponse[Any]:
    method: Callable[..., Awaitable[BotResponse[Any]]] = getattr(runner.bot, name)
    own = _OwnRuns(call, runner.open_call, runner.memory.messages)
    async with runner.with_capabilities(call, call.options, [own]):
        with setting(runner.open_call, call):
            return await method(prompt, **({"extra_tools": tools} if tools else {}))


@dataclass(eq=False)
class _OwnRuns(CallCapability):
    """For the runs of the agent that a subclass's method starts by itself."""

    open_call: ContextVar[Call | None]
    history: list[ModelMessage]

    async def wrap_run(self, ctx: RunContext[Any], *, handler: Any) -> Any:
        with setting(self.open_call, None):  # a tool that asks this bot makes a call of its own
            return await handler()

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        """An `ask()` gives its run no history, but a chat's turn needs it."""
        system, turns = split_turns(request_context.messages)
        if len(turns) == 1 and self.call.asks_in_chat and self.history:
            _, earlier = split_turns(with_calls_closed(self.history))
            messages = with_system_prompt(system, [*earlier, *turns])
            return replace(request_context, messages=messages)
        return request_context
