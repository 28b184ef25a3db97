"""What one run did: its tool calls, its tokens and its time."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel, ConfigDict
from pydantic_ai import AgentRunResult
from pydantic_ai.messages import ModelMessage, ModelResponse, ToolCallPart, ToolReturnPart

from greenbook.agent.store import RESULT_ID

NO_MODEL = "no-model"
"""The `model_name` of a response that code wrote. It counts as no request."""


class ToolCall(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str
    args: dict[str, Any]
    result_id: str | None = None
    success: bool = True
    duration_ms: float = 0


class Usage(BaseModel):
    """Input tokens include the cached ones. The cost is in US dollars, where prices are known."""

    model_config = ConfigDict(frozen=True)

    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost: float | None = None

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens


class RunTrace(BaseModel):
    model_config = ConfigDict(frozen=True)

    tool_calls: list[ToolCall] = []
    usage: Usage = Usage()
    duration_ms: float = 0


def assemble_trace(result: AgentRunResult[Any], run_start: datetime) -> RunTrace:
    """The trace of this run alone. `run_start` is an aware datetime."""
    return trace_of(result.new_messages(), run_start)


def trace_of(messages: Sequence[ModelMessage], run_start: datetime) -> RunTrace:
    if run_start.tzinfo is None:
        raise ValueError("run_start needs a time zone. Use datetime.now(timezone.utc).")
    calls = [
        _tool_call(call, message, messages[position + 1 : position + 2])
        for position, message in enumerate(messages)
        if isinstance(message, ModelResponse)
        for call in message.tool_calls
    ]
    used = [m.usage for m in messages if isinstance(m, ModelResponse) and m.model_name != NO_MODEL]
    costs = [usage.cost for usage in used if usage.cost is not None]
    usage = Usage(
        requests=len(used),
        input_tokens=sum(usage.input_tokens for usage in used),
        output_tokens=sum(usage.output_tokens for usage in used),
        cache_read_tokens=sum(usage.cache_read_tokens for usage in used),
        cache_write_tokens=sum(usage.cache_write_tokens for usage in used),
        cost=float(sum(costs)) if costs else None,
    )
    return RunTrace(
        tool_calls=calls, usage=usage, duration_ms=_milliseconds(run_start, datetime.now(UTC))
    )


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
    call: ToolCallPart, response: ModelResponse, following: Sequence[ModelMessage]
) -> ToolCall:
    # Some servers use one id in every response, so only the next message can hold the return.
    for part in (part for message in following for part in message.parts):
        if isinstance(part, ToolReturnPart) and part.tool_call_id == call.tool_call_id:
            started = response.timestamp
            if response.request_timestamp and response.duration:
                started = response.request_timestamp + response.duration
            success = part.outcome == "success"
            return ToolCall(
                name=call.tool_name,
                args=call.args_as_dict(),
                result_id=result_id_in(part.content) if success else None,
                success=success,
                duration_ms=_milliseconds(started, part.timestamp),
            )
    return ToolCall(name=call.tool_name, args=call.args_as_dict(), success=False)


def _milliseconds(start: datetime, end: datetime) -> float:
    return max(0.0, (end - start).total_seconds() * 1000)
