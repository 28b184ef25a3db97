"""What one run did: its tool calls, its tokens and its time."""

from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from operator import add, sub
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, InstanceOf
from pydantic.json_schema import SkipJsonSchema
from pydantic_ai import AgentRunResult
from pydantic_ai.messages import ModelMessage, ModelResponse, ToolCallPart, ToolReturnPart

from greenbook.agent.results import RESULT_ID
from greenbook.core.source import Source
from greenbook.core.turn import Turn

NO_MODEL = "no-model"
"""The `model_name` of a response that code wrote. It counts as no request."""

NESTED_USAGE = "greenbook.usage"
"""The metadata key under which a tool's result holds the usage of a nested bot."""

SOURCES = "greenbook.sources"
"""The metadata key under which a response holds what it cites."""

SUMMARY = "greenbook.summary"
"""The metadata key under which a tool's result says what to show of it."""

ANSWERS = "greenbook.answers"
"""The metadata key under which a response holds, by call id, who answered and what was edited."""

KeptException = InstanceOf[BaseException] | None


class ToolCall(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str
    args: dict[str, Any]
    result_id: str | None = None
    success: bool = True
    duration_ms: float = 0
    id: str | None = None
    error: str | None = None
    """What the model was told of a failure, with credentials masked."""

    answered_by: str | None = None
    """Who approved or denied the call, where `resume` was told."""

    proposed_args: dict[str, Any] | None = None
    """What the model asked for, where an approval edited it. `args` is what the tool got."""

    exception: SkipJsonSchema[KeptException] = Field(default=None, exclude=True, repr=False)
    """What the tool raised, with its traceback."""


class Usage(BaseModel):
    """Input tokens include the cached ones. The cost is in US dollars, where prices are known."""

    model_config = ConfigDict(frozen=True)

    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost: float | None = None
    estimated_requests: int = 0
    """How many replies were cut off before the provider's count, so that theirs is an estimate."""

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return self._combined(other, add)

    def __sub__(self, other: "Usage") -> "Usage":
        return self._combined(other, sub)

    def _combined(self, other: "Usage", operator: Callable[[Any, Any], Any]) -> "Usage":
        values = {name: operator(own or 0, getattr(other, name) or 0) for name, own in self}
        if self.cost is None and other.cost is None:
            del values["cost"]
        return Usage(**values)


class RunTrace(BaseModel):
    model_config = ConfigDict(frozen=True)

    tool_calls: list[ToolCall] = []
    usage: Usage = Usage()
    duration_ms: float = 0
    run_id: str | None = None
    conversation_id: str | None = None
    sources: list[Source] = []
    paused_turns: list[int] = []
    """In a saved turn, the numbers of earlier turns whose calls still wait."""

    scope: str = ""
    """In a saved turn, a copy of its `scope`, for a store that has no place for that field."""

    def without_result_ids(self) -> Self:
        calls = [call.model_copy(update={"result_id": None}) for call in self.tool_calls]
        return self.model_copy(update={"tool_calls": calls})

    @classmethod
    def of(cls, turn: Turn) -> Self:
        return cls.model_validate_json(turn.trace or "{}")


def assemble_trace(result: AgentRunResult[Any], run_start: datetime) -> RunTrace:
    """The trace of this run alone. `run_start` is an aware datetime."""
    messages = result.new_messages()
    trace = trace_of(messages, run_start)
    notes = (p.metadata for m in messages for p in m.parts if isinstance(p, ToolReturnPart))
    nested = (Usage(**n[NESTED_USAGE]) for n in notes if isinstance(n, dict) and NESTED_USAGE in n)
    return trace.model_copy(update={"usage": sum(nested, trace.usage)})


def trace_of(
    messages: Sequence[ModelMessage],
    run_start: datetime,
    exceptions: Mapping[tuple[int, str], BaseException] = {},
) -> RunTrace:
    """The keys of `exceptions` are the number of the response and the id of the tool call."""
    if run_start.tzinfo is None:
        raise ValueError("run_start needs a time zone. Use datetime.now(timezone.utc).")
    responses = [(n, m) for n, m in enumerate(messages) if isinstance(m, ModelResponse)]
    ends = [*(position for position, _ in responses[1:]), len(messages)]
    calls = [
        _tool_call(call, response, messages[position + 1 : end], run_start).model_copy(
            update={"exception": exceptions.get((number, call.tool_call_id))}
        )
        for number, ((position, response), end) in enumerate(zip(responses, ends, strict=False), 1)
        for call in response.tool_calls
    ]
    return RunTrace(
        tool_calls=calls,
        usage=usage_of(messages),
        duration_ms=_milliseconds(run_start, datetime.now(UTC)),
        run_id=messages[0].run_id if messages else None,
        conversation_id=messages[0].conversation_id if messages else None,
        sources=sources_in(messages),
    )


def sources_in(messages: Sequence[ModelMessage]) -> list[Source]:
    """Where text was cited first and sent later, the later finding stands."""
    noted = (Source(**each) for m in messages for each in (m.metadata or {}).get(SOURCES, ()))
    return list({str(source): source for source in noted}.values())


def usage_of(messages: Sequence[ModelMessage]) -> Usage:
    total = Usage()
    for message in messages:
        if isinstance(message, ModelResponse) and message.model_name != NO_MODEL:
            used = message.usage
            total += Usage(
                requests=1,
                input_tokens=used.input_tokens,
                output_tokens=used.output_tokens,
                cache_read_tokens=used.cache_read_tokens,
                cache_write_tokens=used.cache_write_tokens,
                cost=None if used.cost is None else float(used.cost),
            )
    return total


def result_id_in(content: object) -> str | None:
    """A tool names its result in a `result_id` field, or anywhere in its summary."""
    if isinstance(content, Mapping):
        named = content.get("result_id")
    else:
        named = getattr(content, "result_id", None)
    if isinstance(named, str):
        return named or None
    found = RESULT_ID.search(str(content))
    return found[0] if found else None


def _tool_call(
    call: ToolCallPart,
    response: ModelResponse,
    following: Sequence[ModelMessage],
    run_start: datetime,
) -> ToolCall:
    """Some servers use one id in every response, so `following` stops at the next response."""
    asked: dict[str, Any]
    asked = {"id": call.tool_call_id, "name": call.tool_name, "args": call.args_as_dict()}
    asked |= (response.metadata or {}).get(ANSWERS, {}).get(call.tool_call_id, {})
    for part in (part for message in following for part in message.parts):
        if isinstance(part, ToolReturnPart) and part.tool_call_id == call.tool_call_id:
            started = response.timestamp
            if response.request_timestamp and response.duration:
                started = response.request_timestamp + response.duration
            if part.timestamp > run_start:
                started = max(started, run_start)  # a pause is not the tool's time
            success = part.outcome == "success"
            return ToolCall(
                **asked,
                result_id=result_id_in(part.content) if success else None,
                success=success,
                duration_ms=_milliseconds(started, part.timestamp),
                error=None if success else part.model_response_str(wrap_if_error=False),
            )
    return ToolCall(**asked, success=False)


def _milliseconds(start: datetime, end: datetime) -> float:
    return max(0.0, (end - start).total_seconds() * 1000)
