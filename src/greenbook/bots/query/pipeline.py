"""One turn of QueryBot. Code reads the plain language, and a model reads everything else."""

from pydantic_ai.models import Model

from greenbook.agent import Status
from greenbook.agent.models.members import members_of
from greenbook.agent.models.resolve import has_tools
from greenbook.bots.download import HOW_TO_GET_A_MODEL, DownloadConsent, can_plan
from greenbook.bots.query.answer import QueryAnswer
from greenbook.bots.query.model_run import ModelRun
from greenbook.bots.query.plain.reader import MAX_CHOICES, PlainQuestion, Understood
from greenbook.bots.query.rewrite import rewritten
from greenbook.bots.query.turn import QueryTurn
from greenbook.data.narration.premise import verdict
from greenbook.data.narration.scope import scope
from greenbook.data.narration.sentences import narrative
from greenbook.data.result import QUERY_TOOL, QueryResult
from greenbook.metrics import run_cancellable

_MAX_CHARACTERS = 3000


async def answer_question(
    turn: QueryTurn, model: Model, download: DownloadConsent, *, direct: bool
) -> QueryAnswer:
    """Without `direct`, code answers only a choice that the user has picked."""
    if len(turn.steps.text) > _MAX_CHARACTERS:
        return QueryAnswer.refusal(f"Shorten the question to {_MAX_CHARACTERS:,} characters.")
    picked = turn.last_answer and turn.last_answer.picked(turn.steps.text)
    text = picked.question if picked else turn.steps.text
    # It reads a stored result, which may be on another machine.
    last = None if picked else await run_cancellable(lambda: turn.last_request)
    question = PlainQuestion(text, turn.vocabulary, last)
    is_for_code = (picked or direct) and not turn.steps.is_resumed
    meant = await run_cancellable(lambda: question.understood) if is_for_code else None
    if not (meant and meant.is_certain) and await _is_capable(model):
        return await ModelRun(turn, question).answer()
    if meant:
        answer = await _answer_by_code(meant, turn)
        return answer.model_copy(update={"alias": picked.alias if picked else None})
    return await _ask_back(question, turn, model, download)


async def _ask_back(
    question: PlainQuestion, turn: QueryTurn, model: Model, download: DownloadConsent
) -> QueryAnswer:
    """A small model's rewrite is often wrong, so it is only ever the first choice."""
    turn.vocabulary.catalog.specs.check_any_rule_is_met()  # or no value could have been known
    reason, choices = await run_cancellable(lambda: (question.reason, question.choices()))
    if question.is_in_doubt and choices:
        return QueryAnswer.refusal(reason, choices)
    if not await download.is_done_or_agreed(model, reason):
        return QueryAnswer.refusal(reason, choices, HOW_TO_GET_A_MODEL)
    if await can_plan(model) and (first := await rewritten(question, turn, model)):
        same = [each for each in choices if each.question == first.question]
        choices = [*(same or [first]), *(each for each in choices if each not in same)]
    return QueryAnswer.refusal(reason, choices[:MAX_CHOICES])


async def _is_capable(model: Model) -> bool:
    """A model that is small enough to run here calls tools too badly to be trusted with them."""
    return all(each.system != "local" for each in members_of(model)) and await has_tools(model)


async def _answer_by_code(meant: Understood, turn: QueryTurn) -> QueryAnswer:
    turn.understood = meant
    request = meant.query.request.model_dump(exclude_defaults=True)
    returned = await turn.steps.call_tool(QUERY_TOOL, request)
    if turn.failure:
        return QueryAnswer(status=Status.error, reason=turn.failure)
    if not turn.results:
        return QueryAnswer.refusal(str(returned.content))
    result = turn.results[-1]
    assert isinstance(result, QueryResult)
    said = " ".join(filter(None, [verdict(meant.reading.premise, result), narrative(result)]))
    return QueryAnswer.about([result], said, [scope(result, with_gaps=False)])
