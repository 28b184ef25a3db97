"""The adapter for a subclass that overrides `stream()`, `chat()` or `ask()`."""

from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, cast

from pydantic_ai import RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import AgentRunError
from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart, UserPromptPart
from pydantic_ai.models import ModelRequestContext

from greenbook.agent.messages.splitting import split_turns
from greenbook.agent.messages.trim import with_system_prompt
from greenbook.agent.messages.turns import Prompt, with_calls_closed
from greenbook.agent.response import BotResponse, Status
from greenbook.agent.run.approval import Paused
from greenbook.agent.run.call import Call, CallCapability, CallOptions
from greenbook.agent.run.outcome import paused_response
from greenbook.agent.run.runner import Runner, is_complete, setting
from greenbook.core.errors import ModelError
from greenbook.core.events import TextDelta


async def through_override(
    runner: Runner, name: str, call: Call, prompt: Prompt
) -> BotResponse[Any]:
    """Take a turn by calling the subclass's own method of this name."""
    method = getattr(runner.bot, name)
    if name == "stream":
        emit, call.relayed, call.is_guarded = call.emit, [], True
        with setting(runner.open_call, call):
            async for event in method(prompt):
                if isinstance(event, BotResponse):
                    response = event
                else:
                    call.relayed += [event.text] if isinstance(event, TextDelta) else []
                    emit(event)
        call.settle(call.shown_text or response.narrative)
        return response
    # Streamed text cannot be taken back, and the method might change it.
    declared = [vars(cls).get("streams_text") for cls in runner.overriders(name)]
    call.shows_every_run = any(declared)
    if not all(declared):
        call.hold_back()
    if call.resumption and not call.resumption.is_replayable:
        return await runner.run(call, prompt, call.extra_tools, {}, remember=True)
    earlier = runner.memory.messages
    if name == "ask":
        call.history_for_ask = earlier
    extra = {"extra_tools": call.extra_tools} if call.extra_tools else {}
    own = [InjectEarlierTurns(call), SeparateNestedCalls(runner.open_call)]
    try:
        async with runner.with_capabilities(call, call.options, own):
            with setting(runner.open_call, call):
                response = await method(prompt, **extra)
    except (Paused, AgentRunError, ModelError) as error:
        response = runner.stopped_response(error, call)
    except Exception:
        call.settle("")  # the method may have blocked the reply
        raise
    if call.pending and response.status is not Status.pending:
        return paused_response(call)
    call.settle(response.narrative)
    if name == "ask" and runner.memory.messages is earlier and is_complete(response):
        reply = ModelResponse([TextPart(response.narrative)])
        runner.remember(call.messages or [ModelRequest([UserPromptPart(prompt)]), reply])
    return response


async def ask_as_tool(runner: Runner, question: str, options: CallOptions) -> BotResponse[Any]:
    """A subclass's own `ask()` may take no options and run its agent itself. They still hold."""
    call = Call(options)
    with runner.as_nested_bot(), setting(runner.open_call, call):
        if not runner.overriders("ask"):
            return await runner.run(call, question, None, {}, remember=False)
        async with runner.with_capabilities(call, options, [SeparateNestedCalls(runner.open_call)]):
            return cast("BotResponse[Any]", await cast("Any", runner.bot).ask(question))


class InjectEarlierTurns(CallCapability):
    """Gives the conversation to a run that a subclass's own `ask()` starts with no history."""

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        system, turns = split_turns(request_context.messages)
        history = self.call.history_for_ask or []
        if len(turns) == 1 and history:
            _, earlier = split_turns(with_calls_closed(history))
            request_context = replace(
                request_context, messages=with_system_prompt(system, [*earlier, *turns])
            )
        return request_context


@dataclass(eq=False)
class SeparateNestedCalls(AbstractCapability[Any]):
    """Gives a new call to a tool that asks the same bot during a subclass's own run."""

    open_call: ContextVar[Call | None]

    async def wrap_run(self, ctx: RunContext[Any], *, handler: Any) -> Any:
        with setting(self.open_call, None):
            return await handler()
