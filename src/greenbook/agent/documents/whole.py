"""Reading all of the attached text for one question: its cost, the yes, and its requests."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, cast

from pydantic_ai import (
    Agent,
    ApprovalRequired,
    FunctionToolset,
    ModelResponse,
    ModelSettings,
    RequestUsage,
    RunContext,
    Tool,
)
from pydantic_ai.exceptions import (
    AgentRunError,
    OutputTokenLimitExceeded,
    ToolFailed,
    UsageLimitExceeded,
)
from pydantic_ai.models import Model

from greenbook.agent.call.call import Call
from greenbook.agent.call.replies import DeltaEmitter, ReplyStoppedEarly, ReplyTracker, can_stream
from greenbook.agent.documents.notes import NoteTaker, ReadingPlan, RequestFailed
from greenbook.agent.documents.question import CurrentQuestion
from greenbook.agent.documents.sources import QuotedSources
from greenbook.agent.documents.tools import Reach
from greenbook.agent.models.failures import explain
from greenbook.agent.models.overflow import overflow_in
from greenbook.agent.requests.retry import Retry
from greenbook.core.documents.citations import Place
from greenbook.core.errors import InputError, ModelError
from greenbook.core.events import Confirm
from greenbook.core.host import current_host, current_tool_host
from greenbook.core.logbook.quoting import framed, shortened
from greenbook.core.turn import Ending

READ_WHOLE = "read_whole"
_AT_ONCE_WHEN_HOSTED = 4
_USUAL_WINDOW = 16_000
_NOTES = (
    "All of the attached text was read in parts for this question, and these are the notes. Answer "
    "from them, keep the place in square brackets after each point, and pass on any caveat"
)


@dataclass
class WholeReading:
    """One run's reading. The notes take the place of the passages in its later requests."""

    notes: QuotedSources | None = None
    places_read: set[Place] = field(default_factory=set)
    _question: CurrentQuestion = field(default_factory=CurrentQuestion)
    _reach: Reach = field(default_factory=Reach)
    _window: int = _USUAL_WINDOW
    _has_asked: bool = False
    _approved_question: str | None = None

    @cached_property
    def toolset(self) -> FunctionToolset[Any]:
        return FunctionToolset([Tool(self.read_whole, args_validator=self._ask_first)])

    # The reading itself comes before the next request, out of reach of a tool's time limit.
    async def read_whole(self, question: str) -> str:
        """Read everything for a question, such as a summary or a full list. It needs a yes."""
        self._approved_question = question
        return "All of it was read. The notes are now above, with the question, for this turn only."

    async def prepare(
        self,
        ctx: RunContext[Any],
        settings: ModelSettings,
        reach: Reach,
        window: int | None,
        current: CurrentQuestion,
        *,
        is_asked: bool,
    ) -> None:
        """Read if the model's call was approved, or the user asked outright and then agrees."""
        self._reach, self._window, self._question = reach, window or _USUAL_WINDOW, current
        if self.notes or not (is_asked or self._approved_question is not None):
            return
        question = self._approved_question or current.asked.question or "What do the documents say?"
        if is_asked and current.earlier:
            question += f"\n(It follows this one: {shortened(current.earlier, 100)})"
        plan = await asyncio.to_thread(self._plan, question)
        if is_asked:
            if not (plan.parts or plan.missing):  # the chat has only images
                return
            _state_cost(plan, ctx)
            request = Confirm("Read it all?", READ_WHOLE)
            if await current_tool_host.get().approve(request) is not True:
                raise InputError("The reading was not allowed, so nothing was sent.")
        at_once = 1 if ctx.model.system in ("local", "ollama") else _AT_ONCE_WHEN_HOSTED
        taker = NoteTaker(plan, partial(_ask, ctx, settings), at_once)
        try:
            notes = await taker.notes() or "No part had anything on the question."
        finally:
            for caveat in taker.caveats:
                current_host.get().notice(caveat)
        text = "\n".join([notes, *(f"Caveat: {each}" for each in taker.caveats)])
        self.notes = QuotedSources(framed(_NOTES, text, "text"), f"Notes on the whole:\n{text}")
        self.places_read, current.is_partly_unread = set(taker.places_read), taker.has_gaps

    async def _ask_first(self, ctx: RunContext[Any], question: str) -> None:
        if ctx.tool_call_approved:
            return
        if self.notes or self._has_asked:
            raise ToolFailed("This can be asked for once in a turn. Answer from what you have.")
        self._has_asked = True
        try:
            cost = _state_cost(await asyncio.to_thread(self._plan, question), ctx)
        except InputError as error:
            current_host.get().notice(str(error))
            raise ToolFailed(str(error)) from error
        raise ApprovalRequired({"cost": cost})

    def _plan(self, question: str) -> ReadingPlan:
        with replace(self._reach, files=self._question.every_text()).opened() as documents:
            return ReadingPlan.of(documents, question, self._window)


def _state_cost(plan: ReadingPlan, ctx: RunContext[Any]) -> str:
    """Tell the user the cost, and return it. Raise if a limit would stop the reading halfway."""
    requests, sent, received = plan.estimate()
    cost = f"about {requests:,} requests and {round(sent + received, -2):,} tokens"
    each = RequestUsage(input_tokens=sent // requests, output_tokens=received // requests)
    model = cast("Model", ctx.model)
    response = ModelResponse(
        [],
        usage=each,
        model_name=model.model_name,
        provider_name=model.system,
        provider_url=model.base_url,
    )
    with suppress(LookupError):
        cost += f" (${max(float(response.cost().total_price) * requests, 0.01):,.2f})"
    cost = f"Reading all of it takes {cost}."
    limit = ctx.usage_limits and ctx.usage_limits.request_limit
    if limit and ctx.usage.requests + requests > limit:
        raise InputError(f"{cost} A turn may make {limit}, so raise its request_limit.")
    current_host.get().notice(cost)
    return cost


async def _ask(ctx: RunContext[Any], settings: ModelSettings, prompt: str) -> str:
    """The request counts in the usage of the run, and against its limits."""
    call, model = Call(), cast("Model", ctx.model)
    streaming = [DeltaEmitter(call)] if can_stream(model) else []  # a slow reply is no timeout
    capabilities = [Retry(), ReplyTracker(call, {}, None), *streaming]
    try:
        result = await Agent(model, capabilities=capabilities, retries=0).run(
            prompt,
            model_settings=ModelSettings(framing_announcement="never") | settings,
            usage=ctx.usage,
            usage_limits=ctx.usage_limits,
            infer_name=False,
        )
    except UsageLimitExceeded:
        raise
    except (AgentRunError, ModelError) as error:
        is_cut_off = isinstance(error, OutputTokenLimitExceeded) or (
            isinstance(error, ReplyStoppedEarly) and error.ending is Ending.OUTPUT_LIMIT
        )
        is_too_long = is_cut_off or overflow_in(error) is not None
        raise RequestFailed(explain(error, model), is_too_long=is_too_long) from error
    return result.output
