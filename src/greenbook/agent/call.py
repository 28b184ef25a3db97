"""One call to a bot: it watches the agent's run, reports events and keeps what was said."""

from collections.abc import AsyncIterable, Callable, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from pydantic_ai import AgentRunResult, RunContext
from pydantic_ai import exceptions as errors
from pydantic_ai.capabilities import AbstractCapability, WrapToolExecuteHandler
from pydantic_ai.messages import (
    AgentStreamEvent,
    ModelMessage,
    ModelResponse,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
    ThinkingPart,
    ThinkingPartDelta,
    ToolCallPart,
)
from pydantic_ai.models import Model, ModelRequestContext
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.tools import DeferredToolRequests, DeferredToolResults, ToolDefinition, ToolDenied

from greenbook.agent.thinking import ThinkSplitter, with_thinking_apart
from greenbook.agent.trace import result_id_in
from greenbook.core.decoding import storable
from greenbook.core.errors import ModelError
from greenbook.core.events import BotEvent, TextDelta, ThinkingDelta, ToolFinished, ToolStarted
from greenbook.core.host import current_host
from greenbook.core.printable import one_line, printable_json
from greenbook.core.turn import Ending

_STEERING = (errors.CallDeferred, errors.ApprovalRequired, errors.SkipToolExecution)
_FOR_THE_MODEL = (
    errors.ModelRetry,
    errors.ToolFailed,
    errors.ToolRetryError,
    errors.ToolFailedError,
)


class StoppedShort(ModelError):
    """The provider ended the reply early, and said so."""

    def __init__(self, ending: Ending, reason: str) -> None:
        super().__init__(reason)
        self.ending = ending


@dataclass(eq=False)
class Call(AbstractCapability[Any]):
    emit: Callable[[BotEvent], None] = lambda event: None
    shows_text: bool = True
    shows_thinking: bool = True
    known_tools: Callable[[str], bool] = lambda name: True
    started: datetime = field(default_factory=lambda: datetime.now(UTC))
    chunks: list[str] = field(default_factory=list)
    _run: RunContext[Any] | None = None
    _finished: list[ModelMessage] | None = None
    _stopped: ModelResponse | None = None
    _step_with_text: int = 0

    @property
    def messages(self) -> list[ModelMessage]:
        """What the run has added so far, even if it failed."""
        if self._finished is not None:
            return self._finished
        run = self._run
        added = [m for m in run.messages if m.run_id == run.run_id] if run else []
        if self._stopped and not (added and isinstance(added[-1], ModelResponse)):
            added.append(self._stopped)
        return added

    @property
    def text(self) -> str:
        return "".join(self.chunks)

    def capabilities(self, model: Model) -> list[AbstractCapability[Any]]:
        return [self, _Deltas(self)] if _can_stream(model) else [self]

    def add_thought(self, delta: ThinkingDelta) -> None:
        if self.shows_thinking:
            self.emit(delta)

    def add_text(self, text: str, step: int) -> None:
        if not text or not self.shows_text:
            return
        if self.chunks and step != self._step_with_text:
            text = "\n\n" + text
        self._step_with_text = step
        self.chunks.append(text)
        self.emit(TextDelta(text))

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        self._run, self._finished = ctx, None
        return request_context

    async def after_run(
        self, ctx: RunContext[Any], *, result: AgentRunResult[Any]
    ) -> AgentRunResult[Any]:
        self._finished = result.new_messages()  # a run may end without any request to a model
        return result

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        response = with_thinking_apart(response)
        if not request_context.streaming:
            self.add_text(response.text or "", ctx.run_step)
        if problem := _stopped_short(response):
            self._stopped = response
            raise problem
        return response

    async def prepare_tools(
        self, ctx: RunContext[Any], tool_defs: list[ToolDefinition]
    ) -> list[ToolDefinition]:
        return [tool for tool in tool_defs if self.known_tools(tool.name)]

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: WrapToolExecuteHandler,
    ) -> Any:
        self.emit(ToolStarted(call.tool_name, _arguments(call)))
        try:
            result = await handler(args)
        except _STEERING:
            raise
        except _FOR_THE_MODEL as error:
            self.emit(ToolFinished(call.tool_name, False, one_line(str(error), 200)))
            raise
        except (Exception, SystemExit) as error:
            # The model is told, so that every call has its result and the chat can go on.
            problem = storable(f"{type(error).__name__}: {error}")
            self.emit(ToolFinished(call.tool_name, False, one_line(problem, 200)))
            raise errors.ToolFailed(problem) from error
        summary = one_line(str(result), 200)
        self.emit(ToolFinished(call.tool_name, True, summary, result_id_in(result)))
        return result

    async def handle_deferred_tool_calls(
        self, ctx: RunContext[Any], *, requests: DeferredToolRequests
    ) -> DeferredToolResults | None:
        approvals: dict[str, bool | ToolDenied] = {}
        for call in requests.approvals:
            question = f"Run {call.tool_name} with {_arguments(call)}?"
            allowed = await current_host.get().confirm(question, call.tool_name)
            approvals[call.tool_call_id] = allowed or ToolDenied("The user denied this call.")
        return requests.build_results(approvals=approvals) if approvals else None


@dataclass(eq=False)
class _Deltas(AbstractCapability[Any]):
    """Apart from Call, because this hook alone makes pydantic-ai ask the model to stream."""

    call: Call

    async def wrap_run_event_stream(
        self, ctx: RunContext[Any], *, stream: AsyncIterable[AgentStreamEvent]
    ) -> AsyncIterable[AgentStreamEvent]:
        splitter = ThinkSplitter()

        def show(deltas: Iterable[TextDelta | ThinkingDelta]) -> None:
            for delta in deltas:
                if isinstance(delta, TextDelta):
                    self.call.add_text(delta.text, ctx.run_step)
                else:
                    self.call.add_thought(delta)

        async for event in stream:
            if isinstance(event, PartStartEvent) and getattr(event.part, "id", "") == "content":
                splitter.block_taken()
            match event:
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


def _stopped_short(response: ModelResponse) -> StoppedShort | None:
    details = response.provider_details or {}
    if details.get("finish_reason") == "model_context_window_exceeded":
        return StoppedShort(
            Ending.OUTPUT_LIMIT,
            "The reply stopped because the model's context window is full. Send less, or set a "
            "smaller --context-window to leave it more room.",
        )
    if response.finish_reason == "length":
        return StoppedShort(Ending.OUTPUT_LIMIT, "The reply stopped at the model's output limit.")
    if response.finish_reason == "content_filter":
        words = details.get("refusal") or ""
        return StoppedShort(Ending.REFUSED, f"The model refused to answer. {words}".strip())
    if response.finish_reason == "error" or (
        response.state == "incomplete" and not response.finish_reason
    ):
        return StoppedShort(Ending.INCOMPLETE, "The provider ended the reply before its finish.")
    return None


def _arguments(call: ToolCallPart) -> str:
    return printable_json(call.args_as_dict(), indent=None)


def _can_stream(model: Model) -> bool:
    if (
        isinstance(model, WrapperModel)
        and type(model).request_stream is WrapperModel.request_stream
    ):
        return _can_stream(model.wrapped)
    if isinstance(model, FunctionModel):
        return model.stream_function is not None
    return type(model).request_stream is not Model.request_stream
