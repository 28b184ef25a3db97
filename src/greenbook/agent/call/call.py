"""One call to a bot: what the caller asked for, and what has happened so far."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from decimal import Decimal
from functools import reduce
from typing import Any, Literal, Self, TypedDict

from pydantic_ai import ModelSettings, RunContext, RunUsage, UsageLimits
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import UsageLimitExceeded
from pydantic_ai.messages import ModelMessage
from pydantic_ai.models import Model

from greenbook.agent.call.record import RunRecord
from greenbook.agent.messages.splitting import joined
from greenbook.agent.response import Approver, BotResponse, PayloadT, PendingCall
from greenbook.agent.stores.pause import Pause
from greenbook.agent.tools.register import Tools
from greenbook.agent.trace import RunTrace, Usage, sources_in, trace_of
from greenbook.core.events import BotEvent, TextDelta, ThinkingDelta, ToolFinished, ToolStarted


class CallOptions(TypedDict, total=False):
    deps: object
    """What tools get as `ctx.deps`, in place of the result store."""

    model: str | Model
    model_settings: ModelSettings
    usage_limits: UsageLimits


class ChatOptions(CallOptions, total=False):
    extra_tools: Tools


class Paused(Exception):
    """Ends a run whose tool calls wait for answers. `Call.pending` lists those calls."""


# The loop holds tasks only weakly. This keeps a turn alive until it has saved itself.
_unfinished: set[asyncio.Future[Any]] = set()


def checked_options(options: CallOptions) -> CallOptions:
    if unknown := sorted(options.keys() - CallOptions.__optional_keys__):
        known = ", ".join(["extra_tools", *sorted(CallOptions.__optional_keys__)])
        raise TypeError(f"There is no option '{unknown[0]}'. There are: {known}.")
    return options


@dataclass(eq=False)
class Call:
    """A call has one run of the agent, unless a subclass's own method starts more."""

    options: CallOptions = field(default_factory=CallOptions)
    capabilities: list[AbstractCapability[Any]] = field(default_factory=list)
    conversation_id: str | None = None
    approve: Approver | None = None
    can_pause: bool = False
    resumed: Pause | None = None
    checkpoint: Callable[[], Awaitable[None]] | None = None
    """Saves the turn so far. It is awaited before and after each tool runs."""

    emit: Callable[[BotEvent], None] = lambda event: None
    shows_text: bool = True
    shows_thinking: bool = True
    shows_every_run: bool = False
    asks_in_chat: bool = False
    """Whether a subclass's own `ask()` is taking a turn of a chat, and so needs its history."""

    started: datetime = field(default_factory=lambda: datetime.now(UTC))
    chunks: list[str] = field(default_factory=list)
    runs: list[RunRecord] = field(default_factory=list)
    _step_with_text: tuple[str | None, int] | None = None

    is_guarded: bool = False
    """Whether something may yet change or block what the model writes."""

    output_tools: set[str] = field(default_factory=set)
    relayed: list[str] | None = None
    """The text that a subclass's own `stream()` has passed on."""

    outer: "Call | None" = field(default_factory=lambda: paying_call.get())
    inner: list["Call"] = field(default_factory=list)
    limits: list[UsageLimits] = field(default_factory=list)
    _exceeded: UsageLimitExceeded | None = None

    def __post_init__(self) -> None:
        if self.outer:
            self.outer.inner.append(self)
        if not self.can_pause and (caller := running_call.get()):  # a tool is asking a bot
            self.approve = caller.approve

    @property
    def shown_text(self) -> str:
        return self.text if self.relayed is None else "".join(self.relayed)

    @property
    def text(self) -> str:
        return "".join(self.chunks)

    @property
    def has_run(self) -> bool:
        return any(run.has_begun for run in self.runs)

    @property
    def holds_results(self) -> bool:
        return any(run.holds_results for run in self.runs)

    @property
    def paused_run(self) -> RunRecord | None:
        return next((run for run in self.runs if run.pending), None)

    @property
    def pending(self) -> list[PendingCall]:
        return run.pending if (run := self.paused_run) else []

    @property
    def messages(self) -> list[ModelMessage]:
        """What the call has added so far, even if it failed."""
        return reduce(joined, (run.messages for run in self._kept_runs()), [])

    def trace(self) -> RunTrace:
        traces = [run.trace(self.started) for run in self.runs] or [trace_of([], self.started)]
        calls = [call for trace in traces for call in trace.tool_calls]
        usage = self.usage()
        update = {"tool_calls": calls, "usage": usage, "sources": sources_in(self.messages)}
        trace = traces[0].model_copy(update=update)
        return trace.without_result_ids() if self.holds_results else trace

    def usage(self) -> Usage:
        return sum((run.usage() for run in self._every_run()), Usage())

    def check_limits(self, *, before: Literal["request", "tool"] | None = None) -> None:
        """Raise if this call, or one that it serves, has passed a limit. That call then ends."""
        if self.limits and not self._exceeded:
            runs = list(self._every_run())
            used = self.usage() + (self.resumed.usage if self.resumed else Usage())
            if before == "request":  # parallel bots must not each spend the same remainder
                used = sum((run.reserved() for run in runs), used)
            total = RunUsage(
                requests=used.requests,
                input_tokens=used.input_tokens,
                output_tokens=used.output_tokens,
                cost=None if used.cost is None else Decimal(str(used.cost)),
                tool_calls=sum(run.tool_call_count for run in runs) + 1,
            )
            try:
                for limits in self.limits:
                    limits.check_tokens(total)
                    limits.check_cost(total, warn_if_cost_unavailable=False)
                    if before == "request":
                        limits.check_before_request(total)
                    elif before == "tool":
                        limits.check_before_tool_call(total)
            except UsageLimitExceeded as error:
                self._exceeded = error
        if self._exceeded:
            raise self._exceeded
        if self.outer:
            self.outer.check_limits(before=before)

    def hold_back(self) -> None:
        self.is_guarded, self.shows_text, self.shows_thinking = True, False, False

    def settle(self, reply: str) -> None:
        """Where a subclass's reply leaves out some of the model's, the history does too."""
        for run in self.runs if self.is_guarded else ():
            if isinstance(run.output, str) and run.output.strip() not in reply:
                run.settle(reply if run in self._kept_runs()[-1:] else "")

    def _every_run(self) -> Iterator[RunRecord]:
        yield from self.runs
        for call in self.inner:
            yield from call._every_run()

    def new_run(self, *, is_answer: bool) -> RunRecord:
        """Only a call's first run can go on from a pause."""
        pause = None if self.runs else self.resumed
        record = RunRecord(
            is_answer,
            is_replayable=pause.is_replayable if pause else not self.runs,
            resumed=pause.messages if pause else (),
            output_tools=self.output_tools,
        )
        self.runs.append(record)
        return record

    def run_of(self, ctx: RunContext[Any]) -> RunRecord:
        if not (run := next((each for each in self.runs if each.id == ctx.run_id), None)):
            self.runs.append(run := RunRecord(id=ctx.run_id, output_tools=self.output_tools))
        return run

    def follow(self, ctx: RunContext[Any]) -> RunRecord:
        """Returns the run's record, and makes it read its messages from this context."""
        run = self.run_of(ctx)
        run.context = ctx
        return run

    def emit_tool(self, event: ToolStarted | ToolFinished, call_id: str) -> None:
        object.__setattr__(event, "call_id", call_id)  # the event is frozen
        self.emit(event)

    def add_thought(self, delta: ThinkingDelta) -> None:
        if self.shows_thinking:
            self.emit(delta)

    def add_text(self, text: str, ctx: RunContext[Any]) -> None:
        if not (text and self.shows_text and (self.shows_every_run or self.run_of(ctx).is_answer)):
            return
        step = ctx.run_id, ctx.run_step
        if self.chunks and step != self._step_with_text:
            text = "\n\n" + text
        self._step_with_text = step
        self.chunks.append(text)
        self.emit(TextDelta(text))

    def end_paragraph(self) -> None:
        self._step_with_text = None

    def _kept_runs(self) -> list[RunRecord]:
        """Returns the runs that gave the answer or ran a tool.

        A paused run comes last, so that it can be resumed.
        """
        runs = [run for run in self.runs if run.has_begun]
        answers = [run for run in runs if run.is_answer]
        last = self.paused_run or next(reversed(answers or runs), None)
        kept = [
            run
            for run in runs
            if run is last or run.has_tool_results or (run.is_answer and run.finished)
        ]
        return sorted(kept, key=lambda run: run is self.paused_run)


running_call: ContextVar[Call | None] = ContextVar("running_call", default=None)
"""The call that is running the current code, such as a tool's code."""

paying_call: ContextVar[Call | None] = ContextVar("paying_call", default=None)
"""The call whose usage and limits cover any bot that the current code asks."""


@dataclass(eq=False)
class CallCapability(AbstractCapability[Any]):
    """A capability that works for one call."""

    call: Call

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        """Gives a new call to a run that one of this call's tools starts on the same agent."""
        if running_call.get() is self.call:
            return replace(self, call=Call())
        return self


async def events_of(
    call: Call, take_turn: Callable[[], Awaitable[BotResponse[PayloadT]]]
) -> AsyncIterator[BotEvent | BotResponse[PayloadT]]:
    """Yields the events as they happen, then the response. The turn stops if the reader does."""
    events: asyncio.Queue[BotEvent | None] = asyncio.Queue()
    call.emit = events.put_nowait
    task = asyncio.ensure_future(take_turn())
    _unfinished.add(task)
    task.add_done_callback(_unfinished.discard)
    task.add_done_callback(lambda _: events.put_nowait(None))
    has_text = False
    try:
        while event := await events.get():
            has_text = has_text or isinstance(event, TextDelta)
            yield event
        response = task.result()
    finally:
        task.cancel()
        await asyncio.wait([task])
    if response.narrative and not has_text:
        yield TextDelta(response.narrative)
    yield response
