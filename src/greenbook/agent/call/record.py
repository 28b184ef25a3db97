"""What one run of an agent has done so far, however it ends."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from pydantic_ai import AgentRunResult, RequestUsage, RunContext
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    ToolCallPart,
    ToolReturnPart,
)
from pydantic_ai.models import ModelRequestContext

from greenbook.agent.call.withholding import with_output, withheld
from greenbook.agent.messages.parts import answered_id
from greenbook.agent.messages.sizes import message_tokens, request_tokens
from greenbook.agent.messages.splitting import with_calls_closed
from greenbook.agent.response import PendingCall
from greenbook.agent.trace import NO_MODEL, RunTrace, Usage, trace_of, usage_of


@dataclass(eq=False)
class RunRecord:
    is_answer: bool = False
    """False for a run that a subclass starts by itself, which may be about something else."""

    is_replayable: bool = False
    """Whether calling the subclass's method again would lead straight back to this run."""

    resumed: Sequence[ModelMessage] = ()
    """The messages from before a pause, if the run goes on from one."""

    id: str | None = None
    context: RunContext[Any] | None = None
    finished: list[ModelMessage] | None = None
    stopped_response: ModelResponse | None = None
    deferred: dict[str, PendingCall] = field(default_factory=dict)  # by the model's id for the call
    pending: list[PendingCall] = field(default_factory=list)
    tool_errors: dict[tuple[int, str], BaseException] = field(default_factory=dict)
    other_usage: Usage = field(default_factory=Usage)
    """The usage of requests whose messages are not kept."""

    request: ModelRequestContext | None = None
    """The latest request, as it was sent."""

    awaited: tuple[int, Usage] | None = None
    """The length of the history, and what the request that is under way will take at least."""

    received: tuple[int, Usage] | None = None
    """The same for a response that is not in the history, as one that a guard blocks never is."""

    holds_results: bool = False
    """Whether its stored results have yet to pass the guards. Until then, no chat saves them."""

    is_guarded: bool = False
    output_tools: set[str] = field(default_factory=set)
    output: object = None
    is_settled: bool = False
    _returns: dict[tuple[int, str], ToolReturnPart] = field(default_factory=dict)

    @property
    def has_begun(self) -> bool:
        return self.context is not None or self.finished is not None

    @property
    def has_tool_results(self) -> bool:
        return bool(self._returns or self.resumed)

    @property
    def tool_call_count(self) -> int:
        before = (part for message in self.resumed for part in message.parts)
        return len(self._returns) + sum(isinstance(part, ToolReturnPart) for part in before)

    @property
    def messages(self) -> list[ModelMessage]:
        if self.is_guarded and not self.is_settled:
            return withheld(self._as_written(), self.output_tools, is_paused=bool(self.pending))
        return self._as_written()

    def _as_written(self) -> list[ModelMessage]:
        if self.finished is not None:
            return self.finished
        added = self._with_returns(self._added())
        if self.stopped_response and not (added and isinstance(added[-1], ModelResponse)):
            added.append(self.stopped_response)
        return added

    def finish(self, result: AgentRunResult[Any]) -> None:
        """A guard may give a result of its own making, which has no messages."""
        own = self._own(result.all_messages()) if self.resumed else result.new_messages()
        self.finished = own or self._as_written()

    def ended_with(self, output: object) -> bool:
        is_same = output == self.output if isinstance(output, str) else output is self.output
        return self.is_settled and is_same

    def settle(self, output: object) -> None:
        """Note the final output. Messages change in place, since a subclass may hold them too."""
        self.output, self.is_settled = output, True
        if not (self.is_guarded and (messages := self.finished)):
            return
        for message, kept in zip(messages, withheld(messages, self.output_tools), strict=True):
            message.parts = kept.parts
        last = next((m for m in reversed(messages) if isinstance(m, ModelResponse)), None)
        if not last or not (
            any(call.tool_name in self.output_tools for call in last.tool_calls)
            or (last is messages[-1] and not last.tool_calls)
        ):  # a guard ended the run early
            last = ModelResponse([], model_name=NO_MODEL, run_id=self.id)
            self.finished = [*with_calls_closed(messages), last]
        last.parts = with_output(last.parts, output, self.output_tools)

    def trace(self, started: datetime) -> RunTrace:
        """A resumed run lists all its tool calls, but only the usage since the pause."""
        trace = trace_of(self.messages, started, self.tool_errors)
        return trace.model_copy(update={"usage": self.usage()})

    def usage(self) -> Usage:
        messages = self._as_written()
        usage = usage_of(messages) + self.other_usage
        if self.resumed:
            usage -= usage_of(self.resumed)
        if messages and self.request and isinstance(last := messages[-1], ModelResponse):
            usage += _uncounted(last, self.request)
        elif self.finished is None:
            usage += self._if_current(self.received)
        return usage

    def reserved(self) -> Usage:
        return self._if_current(self.awaited)

    def _if_current(self, noted: tuple[int, Usage] | None) -> Usage:
        is_current = noted and self.context and noted[0] == len(self.context.messages)
        return noted[1] if noted and is_current else Usage()

    def call_key(self, call: ToolCallPart) -> tuple[int, str]:
        """Pairs the response's number with the call's id, since some servers reuse ids."""
        return sum(isinstance(each, ModelResponse) for each in self._added()), call.tool_call_id

    def note_return(self, call: ToolCallPart, part: ToolReturnPart | None) -> None:
        """pydantic-ai adds results to the history only when all of a response's calls are done."""
        if part:
            self._returns[self.call_key(call)] = part
        else:
            self._returns.pop(self.call_key(call), None)

    def _added(self) -> list[ModelMessage]:
        return self._own(self.context.messages) if self.context else list(self.resumed)

    def _own(self, history: list[ModelMessage]) -> list[ModelMessage]:
        """The part of a history that is this run's.

        pydantic-ai joins neighbouring requests in the history that it is given, even those of two
        turns. So what came before a pause is taken as it was saved.
        """
        if paused := [each for each in self.resumed if isinstance(each, ModelResponse)][-1:]:
            for position, message in reversed(list(enumerate(history))):
                if isinstance(message, ModelResponse) and message.timestamp == paused[0].timestamp:
                    before = self.resumed[: self.resumed.index(paused[0])]
                    return [*before, *history[position:]]
        own = (n for n, message in enumerate(history) if message.run_id == self.id)
        return history[next(own, len(history)) :]

    def _with_returns(self, messages: list[ModelMessage]) -> list[ModelMessage]:
        """Merges all that follows the last response, and the noted results, into one request."""
        if not (responses := [n for n, m in enumerate(messages) if isinstance(m, ModelResponse)]):
            return messages
        kept, requests = messages[: responses[-1] + 1], messages[responses[-1] + 1 :]
        parts = [part for m in requests if isinstance(m, ModelRequest) for part in m.parts]
        answered = set(map(answered_id, parts))
        noted = [
            part
            for (number, call_id), part in self._returns.items()
            if number == len(responses) and call_id not in answered
        ]
        if parts or noted:
            kept.append(ModelRequest([*noted, *parts], run_id=kept[-1].run_id))
        return kept


def _uncounted(response: ModelResponse, request: ModelRequestContext) -> Usage:
    """Providers count at the end of a stream, but bill for one that was cut."""
    told = response.usage
    is_whole = response.state == "complete" or (response.finish_reason and told.output_tokens)
    if is_whole or not response.parts:
        return Usage()
    sent = told.input_tokens or request_tokens(request)
    received = max(told.output_tokens, message_tokens(response))
    if sent + received == told.total_tokens:
        return Usage()
    cost = None
    with suppress(LookupError, ValueError):  # no price is known
        usage = RequestUsage(
            input_tokens=sent, output_tokens=received, cache_read_tokens=told.cache_read_tokens
        )
        cost = float(replace(response, usage=usage).cost().total_price - (told.cost or 0))
    return Usage(
        input_tokens=sent - told.input_tokens,
        output_tokens=received - told.output_tokens,
        cost=cost,
        estimated_requests=1,
    )
