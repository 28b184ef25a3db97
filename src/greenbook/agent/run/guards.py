"""A guard is a capability that can change or block the output. Only its final output gets out."""

import asyncio
import inspect
import re
from collections.abc import AsyncIterable, AsyncIterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from pydantic_ai import Agent, AgentRunResult, RunContext
from pydantic_ai.capabilities import (
    AbstractCapability,
    CapabilityOrdering,
    DynamicCapability,
    Hooks,
    ProcessEventStream,
    WrapperCapability,
)
from pydantic_ai.exceptions import UserError
from pydantic_ai.messages import (
    AgentStreamEvent,
    ModelMessage,
    ModelResponse,
    PartDeltaEvent,
    PartEndEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
)
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.tools import ToolDefinition

from greenbook.agent.call.call import Call, CallCapability
from greenbook.agent.response import BotResponse
from greenbook.agent.results import ResultStore, TabularEntry
from greenbook.agent.trace import NO_MODEL
from greenbook.core.errors import ModelError

_STREAM_HOOK = "wrap_run_event_stream"
_OUTPUT_HOOK = re.compile(
    r"(after|wrap|on)_(run|model_request)(_error|_event_stream)?"
    r"|(before|after|wrap|on)_(node_run|output_validate|output_process)(_error)?"
)


@dataclass(eq=False)
class FinalOutput(CallCapability):
    """Holds a run's text back if it has a guard, and then writes the output into its messages."""

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="outermost")

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        # Only the run knows what a dynamic capability has turned into.
        if any(map(_output_hooks, ctx.capabilities.values())):
            self.call.hold_back()
        self.call.run_of(ctx).is_guarded = self.call.is_guarded
        return request_context

    async def prepare_output_tools(
        self, ctx: RunContext[Any], tool_defs: list[ToolDefinition]
    ) -> list[ToolDefinition]:
        self.call.output_tools.update(tool.name for tool in tool_defs)
        return tool_defs

    async def after_run(
        self, ctx: RunContext[Any], *, result: AgentRunResult[Any]
    ) -> AgentRunResult[Any]:
        wrappers = [e for e in ctx.capabilities.values() if _STREAM_HOOK in _output_hooks(e)]
        if wrappers and isinstance(result.output, str):
            result = replace(result, output=await _as_streamed(result.output, wrappers, ctx))
        run = self.call.run_of(ctx)
        if run.has_begun:
            run.finish(result)
            run.settle(result.output)
        return result


def may_guard(capability: AbstractCapability[Any]) -> bool:
    """Whether it is a guard, or may prove to be one in a run."""
    leaves: list[AbstractCapability[Any]] = []
    capability.apply(leaves.append)
    return any(
        _output_hooks(leaf)
        or isinstance(leaf, DynamicCapability)
        or "for_run" in _own_methods(type(leaf))
        for leaf in leaves
    )


@dataclass
class Guards:
    """A call's guards, for what code wrote. `agent` brings any output validators."""

    agent: Agent[Any, Any]
    capabilities: Sequence[AbstractCapability[Any]]
    context: RunContext[Any]

    async def output_for(self, text: str) -> str:
        """Give the text to the guards, in a run whose model only repeats it."""
        replies, ctx = [text], self.context

        def once() -> str:
            if not replies:
                raise ModelError(
                    "A guard turned the reply down, and code wrote it. Ask another way."
                )
            return replies.pop()

        async def reply(messages: list[ModelMessage], info: object) -> ModelResponse:
            return ModelResponse([TextPart(once())])

        async def stream(messages: list[ModelMessage], info: object) -> AsyncIterator[str]:
            yield once()

        model = FunctionModel(reply, stream_function=stream, model_name=NO_MODEL)
        capabilities = [FinalOutput(Call(outer=None)), *self.capabilities]
        with self.agent.override(model=model, capabilities=capabilities, deps=ctx.deps):
            run = self.agent.run(ctx.prompt, conversation_id=ctx.conversation_id, infer_name=False)
            return str((await run).output)

    async def object_to(self, response: BotResponse[Any], results: ResultStore) -> bool:
        """They get every row of each table that it names, since a reader can download them."""
        ids = [call.result_id for call in response.trace.tool_calls if call.result_id in results]
        entries = (response.table_in(results), *map(results.get, filter(None, ids)))
        tables = {each.id: each.arrow for each in entries if isinstance(each, TabularEntry)}
        rows = (row for table in tables.values() for row in table.to_pylist())
        lines = (", ".join(map(str, row.values())) for row in rows)
        if not (text := await asyncio.to_thread("\n".join, lines)):
            return False
        try:
            return text.strip() not in await self.output_for(text)
        except Exception:  # a guard blocks by raising anything
            return True


async def has_validator(agent: Agent[Any, Any]) -> bool:
    """pydantic-ai shows that an agent has validators only by refusing an `output_type` for a run.

    So this asks for such a run, and stops it before it begins.
    """
    try:
        with agent.override(capabilities=[_StopBeforeRun()]):
            await agent.run(output_type=str, model="test", infer_name=False)
    except (UserError, _Stopped) as refusal:
        return not isinstance(refusal, _Stopped)
    return True


def is_users(code: object) -> bool:
    return str(getattr(code, "__module__", "")).split(".")[0] not in ("greenbook", "pydantic_ai")


def _output_hooks(capability: AbstractCapability[Any]) -> set[str]:
    names = set(_own_methods(type(capability)))
    match capability:
        case Hooks():
            known = _registered(Hooks(after_run=lambda ctx, *, result: result))
            # If the library stops naming them, any `Hooks` may hold a guard of any kind.
            names.update(_registered(capability) if "after_run" in known else [_STREAM_HOOK])
        case ProcessEventStream() if not inspect.iscoroutinefunction(capability.handler):
            names.add(_STREAM_HOOK)
        case WrapperCapability():
            capability.wrapped.apply(lambda leaf: names.update(_output_hooks(leaf)))
    return set(filter(_OUTPUT_HOOK.fullmatch, names))


def _registered(hooks: Hooks[Any]) -> list[str]:
    """Only its repr tells in public which hooks it has."""
    return re.findall(r"\w+", Hooks.__repr__(hooks))


@cache
def _own_methods(kind: type) -> list[str]:
    """The hooks that the class has from a user's code."""
    hooks = (name for name, _ in inspect.getmembers(AbstractCapability, inspect.isfunction))
    return [name for name in hooks if is_users(getattr(kind, name))]


async def _as_streamed(
    text: str, wrappers: Sequence[AbstractCapability[Any]], ctx: RunContext[Any]
) -> str:
    """A stream wrapper changes only events, so it gets the output again, as one piece."""

    async def events() -> AsyncIterator[AgentStreamEvent]:
        yield PartStartEvent(index=0, part=TextPart(""))
        yield PartDeltaEvent(index=0, delta=TextPartDelta(text))
        yield PartEndEvent(index=0, part=TextPart(text))

    stream: AsyncIterable[AgentStreamEvent] = events()
    for wrapper in reversed(wrappers):
        stream = wrapper.wrap_run_event_stream(ctx, stream=stream)
    shown = ""
    async for event in stream:
        match event:
            case (
                PartDeltaEvent(delta=TextPartDelta(content_delta=piece))
                | PartStartEvent(part=TextPart(content=piece))
            ):
                shown += piece
    return shown


class _Stopped(Exception):
    pass


class _StopBeforeRun(AbstractCapability[Any]):
    async def for_run(self, ctx: RunContext[Any]) -> AbstractCapability[Any]:
        raise _Stopped
