"""A chat's events as pydantic-ai's, which its AG-UI adapter then encodes."""

from collections.abc import AsyncIterator, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

from pydantic_ai import AgentRunResult, AgentRunResultEvent, RunContext
from pydantic_ai import messages as native
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.tools import DeferredToolRequests, ToolDefinition
from pydantic_ai.ui import NativeEvent

from greenbook.agent import (
    BotResponse,
    Ending,
    PendingCall,
    Status,
    TextDelta,
    ThinkingDelta,
    ToolFinished,
    ToolStarted,
)
from greenbook.core.errors import GreenbookError
from greenbook.core.text.decoding import storable
from greenbook.serve.service import Event, RunningTurn, failure_of

_WAITS = "The request waits for approval."


@dataclass(eq=False)
class ToolResults(AbstractCapability[Any]):
    """Notes what each tool returned, since a chat's events hold only a summary."""

    by_call_id: dict[str, object] = field(default_factory=dict)

    async def after_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: native.ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        result: Any,
    ) -> Any:
        is_wrapped = isinstance(result, native.ToolReturn)
        self.by_call_id[call.tool_call_id] = result.return_value if is_wrapped else result
        return result


class NativeEvents:
    """A client knows a pending call by the chat's id for it, since models use their ids again."""

    def __init__(self, resumed: Mapping[str, PendingCall], results: ToolResults | None) -> None:
        """Without `results`, the client learns only whether each tool succeeded."""
        self._results = results
        self.for_others: set[str] = set()  # the pending calls that this client may not answer
        self._running = {call.tool_call_id: call.id for call in resumed.values()}
        self._resumed = dict(resumed)
        self._calls: dict[str, native.ToolCallPart] = {}
        self._open: native.TextPart | native.ThinkingPart | None = None
        self.response: BotResponse[Any] | None = None

    async def of(self, turn: RunningTurn) -> AsyncIterator[NativeEvent]:
        try:
            while not self.response:
                for event in await turn.next_events():
                    for each in self._converted(event):
                        yield each
        finally:
            turn.cancel()

    def _converted(self, event: Event) -> Iterator[NativeEvent]:
        match event:
            case TextDelta(text):
                yield from self._unanswered()
                yield from self._text(native.TextPart(storable(text)))
            case ThinkingDelta(text):
                yield from self._text(native.ThinkingPart(storable(text)))
            case ToolStarted() if event.call_id not in self._running:
                self._running[event.call_id] = call_id = f"call_{uuid4().hex}"
                call = native.ToolCallPart(event.name, event.arguments, call_id)
                yield from self._call(call)
                yield native.FunctionToolCallEvent(call)
            case ToolFinished():
                call_id = self._running.pop(event.call_id, event.call_id)
                self._resumed.pop(call_id, None)
                self._calls.pop(call_id, None)
                content: object = "Done." if event.success else "It failed."
                if self._results:
                    content = self._results.by_call_id.pop(event.call_id, event.summary)
                yield from self._result(event.name, call_id, content, event.success)
            case BotResponse():
                self.response = event
                yield from self._end(event)

    def _end(self, response: BotResponse[Any]) -> Iterator[NativeEvent]:
        if reason := failure_of(response):
            raise GreenbookError(reason)
        if response.ending in (Ending.OUTPUT_LIMIT, Ending.REFUSED):  # the provider cut it short
            raise GreenbookError(response.reason)
        yield from self._unanswered()
        if response.status is Status.refused and not response.narrative:
            yield from self._text(native.TextPart(response.reason or ""))
        for call in list(self._calls.values()):  # it began, and then asked to wait
            yield from self._result(call.tool_name, call.tool_call_id, "It is pending.", True)
        requests = DeferredToolRequests()
        for each in response.pending:
            call = native.ToolCallPart(each.name, each.args, each.id)
            yield from self._call(call)
            if each.id in self.for_others:  # a client has to answer an interrupt before it goes on
                yield from self._result(each.name, each.id, _WAITS, True)
            else:
                (requests.approvals if each.kind == "approval" else requests.calls).append(call)
        if self.for_others and not response.narrative:
            yield from self._text(native.TextPart(_WAITS))
        yield from self._close()
        is_paused = requests.approvals or requests.calls
        yield AgentRunResultEvent(AgentRunResult(requests if is_paused else None))

    def _unanswered(self) -> Iterator[NativeEvent]:
        """Once the model speaks again, an approval whose tool has not run was a denial."""
        for call in self._resumed.values():
            self._running.pop(call.tool_call_id, None)
            yield from self._result(call.name, call.id, "It did not run.", False)
        self._resumed = {}

    def _text(self, part: native.TextPart | native.ThinkingPart) -> Iterator[NativeEvent]:
        if type(part) is not type(self._open):
            yield from self._close()
            self._open = part
            yield native.PartStartEvent(index=0, part=part)
        elif isinstance(part, native.TextPart):
            yield native.PartDeltaEvent(index=0, delta=native.TextPartDelta(part.content))
        else:
            delta = native.ThinkingPartDelta(content_delta=part.content)
            yield native.PartDeltaEvent(index=0, delta=delta)

    def _call(self, call: native.ToolCallPart) -> Iterator[NativeEvent]:
        self._calls[call.tool_call_id] = call
        yield from self._close()
        yield native.PartStartEvent(index=0, part=call)
        yield native.PartEndEvent(index=0, part=call)

    def _result(self, name: str, call_id: str, content: Any, is_ok: bool) -> Iterator[NativeEvent]:
        yield from self._close()
        part = native.ToolReturnPart(
            name, content, call_id, outcome="success" if is_ok else "failed"
        )
        yield native.FunctionToolResultEvent(part)

    def _close(self) -> Iterator[NativeEvent]:
        if part := self._open:
            self._open = None
            yield native.PartEndEvent(index=0, part=part)
