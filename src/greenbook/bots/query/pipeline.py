"""One turn of QueryBot: link, plan, check the plan, run, narrate, check the figures."""

import asyncio
import re
from dataclasses import dataclass, field, replace

from pydantic_ai.models import Model

from greenbook.agent import Status
from greenbook.bots.download import HOW_TO_GET_A_MODEL, DownloadConsent, can_plan
from greenbook.bots.query.answer import QueryAnswer
from greenbook.bots.query.linking.linker import link
from greenbook.bots.query.linking.mentions import Tag
from greenbook.bots.query.planners.code import CodePlanner, choices_from, understand
from greenbook.bots.query.planners.code.choices import MAX_CHOICES
from greenbook.bots.query.planners.json_model import JsonPlanner
from greenbook.bots.query.planners.plan import (
    LinkedQuestion,
    PlannedQuery,
    Planner,
    Unclear,
    WrittenReply,
)
from greenbook.bots.query.planners.tool_model import ToolPlanner
from greenbook.bots.query.turn import QueryTurn
from greenbook.core.errors import GreenbookError
from greenbook.data.narration.premise import Direction, Premise, verdict
from greenbook.data.narration.scope import scope
from greenbook.data.narration.sentences import narrative
from greenbook.data.result import QUERY_TOOL
from greenbook.models.resolve import has_tools
from greenbook.text.printable import one_line

_MAX_CHARACTERS = 3000
_NOTHING_TO_CHECK = (
    "The model computed nothing, and its reply could not be checked against any result, so it is "
    "not shown. Ask again, naming a metric."
)


@dataclass(frozen=True)
class Pipeline:
    """With `direct`, the code planner is tried before any model."""

    direct: bool
    download: DownloadConsent = field(default_factory=DownloadConsent)

    async def answer(self, turn: QueryTurn, model: Model) -> QueryAnswer:
        if len(turn.steps.text) > _MAX_CHARACTERS:
            return QueryAnswer.refusal(f"Shorten the question to {_MAX_CHARACTERS:,} characters.")
        picked = turn.last_answer and turn.last_answer.picked(turn.steps.text)
        try:
            question = await asyncio.to_thread(
                _linked_question, turn, picked.question if picked else None
            )
            outcome: PlannedQuery | WrittenReply | Unclear = Unclear("")
            if picked or (self.direct and not turn.steps.is_resumed):
                outcome = await CodePlanner(turn.catalog).plan(question)
        except GreenbookError as error:
            return QueryAnswer(status=Status.error, reason=str(error))
        if isinstance(outcome, Unclear) and not outcome.is_final:
            outcome = await self._plan_with_model(question, outcome, turn, model)
        match outcome:
            case PlannedQuery(request, assumptions, premise):
                turn.check = lambda call: assumptions
                await turn.steps.call_tool(QUERY_TOOL, request.model_dump(exclude_defaults=True))
                answer = _answer_by_code(turn, premise)
                return answer.model_copy(update={"alias": picked.alias if picked else None})
            case WrittenReply(text, problem) if problem or turn.failure or not text.strip():
                return _answer_by_code(turn, problem=problem)
            case WrittenReply(text):
                return await asyncio.to_thread(_answer_by_model, text, question, turn)
            case Unclear(reason, choices, advice=advice):
                failed = turn.failure and QueryAnswer(status=Status.error, reason=turn.failure)
                return failed or QueryAnswer.refusal(one_line(reason, 600), choices, advice)

    async def _plan_with_model(
        self, question: LinkedQuestion, unclear: Unclear, turn: QueryTurn, model: Model
    ) -> PlannedQuery | WrittenReply | Unclear:
        if not await self.download.is_done_or_agreed(model, unclear.reason):
            return replace(unclear, advice=HOW_TO_GET_A_MODEL)
        planner: Planner
        if await has_tools(model):
            planner = ToolPlanner(turn)
        elif await can_plan(model):
            planner = JsonPlanner(turn.steps, turn.catalog)
        else:
            return unclear if unclear.reason else Unclear("This model cannot make a query.")
        outcome = await planner.plan(question)
        if isinstance(outcome, Unclear) and not (outcome.is_final or turn.failure):
            return await asyncio.to_thread(_merged_refusal, outcome, unclear, question, turn)
        return outcome


def _linked_question(turn: QueryTurn, picked: str | None) -> LinkedQuestion:
    """Links the user's text, or the choice that it picked, which is never a follow-up."""
    text, last = picked or turn.steps.text, None if picked else turn.last_request
    said = turn.last_answer.narrative if turn.last_answer else ""
    offered = tuple(name for name in turn.catalog.specs.metrics if name in said)
    return LinkedQuestion(
        text, link(text, turn.catalog, last.metrics if last else ()), last, offered
    )


def _merged_refusal(
    from_model: Unclear, from_code: Unclear, question: LinkedQuestion, turn: QueryTurn
) -> Unclear:
    """Combines both planners' refusals.

    The model's proposal becomes the first choice, and the code planner's reason, which names the
    word that failed, comes first.
    """
    if not from_code.reason and isinstance(read := understand(question, turn.catalog), Unclear):
        from_code = read
    proposed = choices_from(((each, None) for each in from_model.proposed), turn.catalog)
    choices = {each.question: each for each in (*proposed[:1], *from_code.choices, *proposed[1:])}
    reason = " ".join(filter(None, [from_code.reason, from_model.reason]))
    reason = reason or "The model's query does not fit the question."
    return Unclear(reason, tuple(choices.values())[:MAX_CHOICES])


def _answer_by_code(
    turn: QueryTurn, premise: Premise | None = None, problem: str | None = None
) -> QueryAnswer:
    """An answer written by code, about the turn's last result that has rows."""
    if turn.failure:
        return QueryAnswer(status=Status.error, reason=turn.failure)
    if not (results := turn.results):
        if turn.mistakes:
            return QueryAnswer.refusal(one_line(turn.mistakes[-1], 600))
        return QueryAnswer(status=Status.error, reason=_NOTHING_TO_CHECK)
    result = ([each for each in results if each.rows] or results)[-1]
    said = " ".join(filter(None, [verdict(premise, result), narrative(result)]))
    return QueryAnswer(
        status=Status.ok if result.rows else Status.empty,
        narrative=f"{said}\n\n{scope(result)}",
        reason=problem if result.rows else "No rows match.",
    )


def _answer_by_model(text: str, question: LinkedQuestion, turn: QueryTurn) -> QueryAnswer:
    """The model's reply, followed by the "Used:" line of each result that it draws on."""
    used = turn.results or (turn.earlier_results[-1:] if re.search(r"\d", text) else [])
    ways = [each.meaning for each in question.links.of(Tag.CHANGE) if question.links.of(Tag.WHY)]
    premise = {"up": Direction("up"), "down": Direction("down")}.get("".join(ways))
    checks = [verdict(premise, each) for each in turn.results[:1]]
    parts = [*checks, text.strip(), *dict.fromkeys(map(scope, used))]
    return QueryAnswer(narrative="\n\n".join(filter(None, parts)))
