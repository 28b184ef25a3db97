"""Following a run's requests and replies, and reporting its text as it comes."""

import re
from collections.abc import AsyncIterable, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

from pydantic_ai import AgentRunResult, ModelSettings, RunContext
from pydantic_ai.capabilities import WrapRunHandler
from pydantic_ai.exceptions import UsageLimitExceeded
from pydantic_ai.messages import (
    AgentStreamEvent,
    ModelResponse,
    NativeToolCallPart,
    NativeToolReturnPart,
    PartDeltaEvent,
    PartEndEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
    ThinkingPart,
    ThinkingPartDelta,
)
from pydantic_ai.models import Model, ModelRequestContext
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.wrapper import WrapperModel

from greenbook.agent.call.call import CallCapability, CallOptions, Paused, running_call
from greenbook.agent.call.record import RunRecord
from greenbook.agent.messages.sizes import request_tokens
from greenbook.agent.trace import Usage, usage_of
from greenbook.core.errors import ModelError
from greenbook.core.events import TextDelta, ThinkingDelta, ToolFinished, ToolStarted
from greenbook.core.turn import Ending

_OPEN, _CLOSE = "<think>", "</think>"
_BLOCK = re.compile(rf"\s*{_OPEN}(.*?)(?:{_CLOSE}\s*|\Z)", re.DOTALL)


class ReplyStoppedEarly(ModelError):
    """The provider ended the reply early, and said so."""

    def __init__(self, ending: Ending, reason: str) -> None:
        super().__init__(reason)
        self.ending = ending


@dataclass(eq=False)
class ReplyTracker(CallCapability):
    """Records a run's replies in its call, and raises if one stopped early.

    It also applies the call's options, because a subclass's own `agent.run` is not given them.
    """

    options: CallOptions
    record: RunRecord | None
    """The record of the run that `Bot` is starting. A subclass's own run has none yet."""

    def get_model_settings(self) -> ModelSettings | None:
        return self.options.get("model_settings")

    def get_default_conversation_id(self, run_id: str) -> str | None:
        return self.call.conversation_id

    async def wrap_run(
        self, ctx: RunContext[Any], *, handler: WrapRunHandler
    ) -> AgentRunResult[Any]:
        call = self.call
        if call.pending:  # a subclass goes on after a pause, but nothing may follow those calls
            raise Paused
        if self.record and not self.record.id:
            self.record.id = ctx.run_id
            # One turn has one run id, which is how bots and the window find the turn in progress.
            for message in self.record.resumed:
                message.run_id = ctx.run_id
        token = running_call.set(call)
        try:
            result = await handler()
        finally:
            running_call.reset(token)
            call.run_of(ctx).awaited = None
        call.run_of(ctx).finish(result)
        return result

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        run = self.call.follow(ctx)
        run.awaited = run.received = None
        self.call.check_limits(before="request")
        if self.call.outer:
            least = Usage(requests=1, input_tokens=request_tokens(request_context))
            run.awaited = len(ctx.messages), least
        return request_context

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        self.call.run_of(ctx).request = request_context
        return request_context

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        response = with_thinking_separated(response)
        if not request_context.streaming:
            self.call.add_text(response.text or "", ctx)
        run = self.call.run_of(ctx)
        run.awaited, run.received = None, (len(ctx.messages), usage_of([response]))
        try:
            if problem := _early_stop(response):
                raise problem
            self.call.check_limits()
        except (ReplyStoppedEarly, UsageLimitExceeded):
            run.stopped_response = response
            raise
        return response


@dataclass(eq=False)
class DeltaEmitter(CallCapability):
    """Emits text and reasoning as they arrive.

    It is separate from `ReplyTracker`, because having this hook makes pydantic-ai ask the model to
    stream, and some models cannot.
    """

    async def wrap_run_event_stream(
        self, ctx: RunContext[Any], *, stream: AsyncIterable[AgentStreamEvent]
    ) -> AsyncIterable[AgentStreamEvent]:
        splitter = ThinkSplitter()

        def show(deltas: Iterable[TextDelta | ThinkingDelta]) -> None:
            for delta in deltas:
                if isinstance(delta, TextDelta):
                    self.call.add_text(delta.text, ctx)
                else:
                    self.call.add_thought(delta)

        async for event in stream:
            if isinstance(event, PartStartEvent) and getattr(event.part, "id", "") == "content":
                splitter.skip_block()
            match event:
                case PartEndEvent(part=NativeToolCallPart() as part):  # the provider runs it
                    self.call.end_paragraph()
                    started = ToolStarted(part.tool_name, part.args_as_json_str())
                    self.call.emit_tool(started, part.tool_call_id)
                case PartStartEvent(part=NativeToolReturnPart() as result):
                    finished = ToolFinished(result.tool_name, *_outcome(result))
                    self.call.emit_tool(finished, result.tool_call_id)
                case (
                    PartDeltaEvent(delta=TextPartDelta(content_delta=text))
                    | PartStartEvent(part=TextPart(content=text))
                ):
                    show(splitter.feed(text))
                case (
                    PartDeltaEvent(delta=ThinkingPartDelta(content_delta=str(text)))
                    | PartStartEvent(part=ThinkingPart(content=text))
                ) if text:
                    self.call.add_thought(ThinkingDelta(text))
            yield event
        show(splitter.finish())


def _outcome(result: NativeToolReturnPart) -> tuple[bool, str]:
    match result.content:
        case {"error_code": str(code)} | {"status": "failed" as code}:
            return False, code
    return (True, "done") if result.outcome == "success" else (False, result.outcome)


def _early_stop(response: ModelResponse) -> ReplyStoppedEarly | None:
    details = response.provider_details or {}
    if details.get("finish_reason") == "model_context_window_exceeded":
        return ReplyStoppedEarly(
            Ending.OUTPUT_LIMIT,
            "The reply stopped because the model's context window is full. Send less, or set a "
            "smaller --context-window to leave it more room.",
        )
    if response.finish_reason == "length":
        return ReplyStoppedEarly(
            Ending.OUTPUT_LIMIT, "The reply stopped at the model's output limit."
        )
    if response.finish_reason == "content_filter":
        refusal_text = details.get("refusal") or ""
        return ReplyStoppedEarly(
            Ending.REFUSED, f"The model refused to answer. {refusal_text}".strip()
        )
    if response.finish_reason == "error" or (
        response.state == "incomplete" and not response.finish_reason
    ):
        return ReplyStoppedEarly(
            Ending.INCOMPLETE, "The provider ended the reply before its finish."
        )
    return None


def can_stream(model: Model) -> bool:
    if isinstance(model, FallbackModel):
        return all(map(can_stream, model.models))
    if (
        isinstance(model, WrapperModel)
        and type(model).request_stream is WrapperModel.request_stream
    ):
        return can_stream(model.wrapped)
    if isinstance(model, FunctionModel):
        return model.stream_function is not None
    return type(model).request_stream is not Model.request_stream


class _ThinkState(Enum):
    START = auto()
    INSIDE = auto()
    JUST_AFTER = auto()
    TEXT = auto()


class ThinkSplitter:
    """Splits a streamed response into reasoning and text. It buffers only a possible tag."""

    def __init__(self) -> None:
        self._state = _ThinkState.START
        self._held = ""

    def feed(self, text: str) -> Iterator[TextDelta | ThinkingDelta]:
        self._held += text
        if self._state is _ThinkState.START:
            start = self._held.lstrip()
            if start.startswith(_OPEN):
                self._state, self._held = _ThinkState.INSIDE, start.removeprefix(_OPEN)
            elif not _OPEN.startswith(start):
                self._state = _ThinkState.TEXT
        if self._state is _ThinkState.INSIDE:
            thought, closed, self._held = self._held.partition(_CLOSE)
            if closed:
                self._state = _ThinkState.JUST_AFTER
            elif (cut := thought.rfind("<")) >= 0 and _CLOSE.startswith(thought[cut:]):
                thought, self._held = thought[:cut], thought[cut:]
            if thought:
                yield ThinkingDelta(thought)
        if self._state is _ThinkState.JUST_AFTER:
            self._held = self._held.lstrip()
            self._state = _ThinkState.TEXT if self._held else self._state
        if self._state is _ThinkState.TEXT:
            yield from self.finish()

    def skip_block(self) -> None:
        """Drops the whitespace that pydantic-ai leaves when it has parsed the block itself."""
        if self._state is _ThinkState.START:
            self._state, self._held = _ThinkState.JUST_AFTER, ""

    def finish(self) -> Iterator[TextDelta | ThinkingDelta]:
        held, self._held = self._held, ""
        if held:
            yield ThinkingDelta(held) if self._state is _ThinkState.INSIDE else TextDelta(held)


def with_thinking_separated(response: ModelResponse) -> ModelResponse:
    """Treats a leading `<think>` block as reasoning, whichever API it comes through."""
    match response.parts:
        case [TextPart() as first, *rest] if block := _BLOCK.match(first.content):
            text = first.content[block.end() :]
            answer = [replace(first, content=text)] if text else []
            return replace(response, parts=[ThinkingPart(block[1]), *answer, *rest])
        case _:
            return response
