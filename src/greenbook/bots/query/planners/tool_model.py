"""Plans with a model that calls tools. It may run several queries, and writes its own reply."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

from pydantic_ai import ModelRetry, RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import ModelRequestContext

from greenbook.bots.query.figures import Fault, check_reply
from greenbook.bots.query.planners.evidence import Evidence, NoEvidenceError
from greenbook.bots.query.planners.plan import LinkedQuestion, Unclear, WrittenReply
from greenbook.bots.query.tools import QueryCall
from greenbook.bots.query.turn import QueryTurn
from greenbook.data.execute import prepare
from greenbook.data.request import QueryRequest
from greenbook.data.result import QUERY_TOOL
from greenbook.metrics import UnknownNameError
from greenbook.text.printable import one_line

MAX_STEPS = 8


class _StopModelRunError(Exception):
    """Ends the model's run, since code can say the rest."""


@dataclass
class ToolPlanner(AbstractCapability[Any]):
    """It is also a pydantic-ai capability, whose hooks check each step of the model's run."""

    turn: QueryTurn
    _faults: list[Fault] = field(default_factory=list)
    _has_retried: bool = False
    _steps: int = 0
    _missing: str | None = None
    """A metric that the model asked for, and that the catalog lacks."""
    _unsupported: list[QueryRequest] = field(default_factory=list)
    _calls: list[list[tuple[str, str]]] = field(default_factory=list)
    """The name and arguments of each tool call, step by step."""

    async def plan(self, question: LinkedQuestion) -> WrittenReply | Unclear:
        turn = self.turn
        turn.check = lambda call: self._check(call, question)
        try:
            text = (await turn.steps.run_agent(self)).output
        except _StopModelRunError:
            text = ""
        measure = turn.refused or (self._missing if not turn.results else None)
        if measure is not None:
            return Unclear(_no_such_metric(measure, question), proposed=(*self._unsupported,))
        if turn.mistakes and not turn.results:
            reason = "" if self._unsupported else one_line(turn.mistakes[-1], 600)
            return Unclear(reason, proposed=(*self._unsupported,))
        if self._faults:
            return WrittenReply(
                "", "The model's reply was replaced: it had figures that are in no result."
            )
        if self._steps > MAX_STEPS:
            return WrittenReply("", f"The model was stopped after {MAX_STEPS} steps.")
        return WrittenReply(text)

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        turn = self.turn
        self._steps += 1
        is_empty = turn.results and not any(each.rows for each in turn.results)
        is_over = is_empty or turn.failure or turn.refused is not None
        if is_over or self._steps > MAX_STEPS or self._repeats_a_mistake():
            raise _StopModelRunError
        return request_context

    def _repeats_a_mistake(self) -> bool:
        """A small model may answer an error with the very same query, at every step."""
        last = self._calls[-1] if self._calls else []
        is_failing = self.turn.mistakes and not self.turn.results
        are_queries = {name for name, _ in last} == {QUERY_TOOL}
        return bool(is_failing and are_queries and self._calls[-2:-1] == [last])

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        self._calls.append([(e.tool_name, e.args_as_json_str()) for e in response.tool_calls])
        if response.tool_calls:
            return response
        turn, metrics = self.turn, self.turn.catalog.specs.metrics.values()
        self._faults = await asyncio.to_thread(
            check_reply,
            response.text or "",
            turn.questions,
            [*turn.earlier_results, *turn.results],
            turn.returns_of_user_tools,
            metric_names=[name for each in metrics for name in (each.name, *each.aliases)],
        )
        if (correction := _correction(self._faults)) and not self._has_retried:
            self._has_retried = True
            raise ModelRetry(correction)
        return response

    def _check(self, call: QueryCall, question: LinkedQuestion) -> list[str]:
        turn = self.turn
        for name in call.metrics:
            try:
                turn.catalog.specs.get_metric(name)
            except UnknownNameError:
                self._missing = self._missing or name
                raise
        request = prepare(call.request, turn.catalog).request
        earlier = [each.facts.request for each in turn.results]
        try:
            evidence = Evidence(question, turn.catalog, call.quotes, earlier, turn.tool_words)
            return evidence.check(request)
        except NoEvidenceError:
            self._unsupported.append(request)
            raise


def _correction(faults: list[Fault]) -> str:
    """What to tell a model whose reply failed the check."""
    return "\n".join(f"{one_line(each.text, 200)}: {each.why}" for each in faults[:10])


def _no_such_metric(name: str, question: LinkedQuestion) -> str:
    """Repeats the model's word only if the user typed it, since it may hold an invented figure."""
    name = name.replace("_", " ").strip()
    is_users = name and name.casefold() in question.typed.casefold().replace("_", " ")
    what = f"'{one_line(name)}'" if is_users else "what you asked"
    return f"The catalog has no metric for {what}. Add one with 'greenbook metrics define'."
