"""QueryBot. Code reads the plain language, and a model reads everything else."""

from datetime import date
from importlib.util import find_spec
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict
from pydantic_ai import Agent, AgentRunResult, FunctionToolset
from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelResponse
from pydantic_ai.models import Model
from pydantic_core import to_jsonable_python

from greenbook.agent import Bot, BotResponse, BotTurn, RunTrace, Status, Tools, Turn, register_tool
from greenbook.agent.models.members import members_of
from greenbook.agent.models.resolve import has_tools
from greenbook.bots.answer_parts import AnswerParts
from greenbook.bots.download import HOW_TO_GET_A_MODEL, DownloadConsent, can_plan
from greenbook.bots.query import prompt
from greenbook.bots.query.answer import QueryAnswer, primary_of
from greenbook.bots.query.model_run import ModelRun
from greenbook.bots.query.plain.certain import read_certain
from greenbook.bots.query.plain.examples import example_questions
from greenbook.bots.query.plain.mentions import Alias
from greenbook.bots.query.plain.reader import MAX_CHOICES, PlainQuestion, Understood
from greenbook.bots.query.plain.vocabulary import Vocabulary
from greenbook.bots.query.rewrite import rewritten
from greenbook.bots.query.tools import QueryTools
from greenbook.bots.query.turn import QueryTurn, current_turn
from greenbook.core.errors import GreenbookError, InputError
from greenbook.core.host import current_host
from greenbook.core.text.printable import printable
from greenbook.data.ad_hoc import AdHocResult
from greenbook.data.catalog import Catalog
from greenbook.data.narration.premise import verdict
from greenbook.data.narration.scope import scope
from greenbook.data.narration.sentences import narrative
from greenbook.data.report.file import Report, catalog_reports, report_named
from greenbook.data.report.run import ReportRun, run_report
from greenbook.data.result import QUERY_TOOL, QueryResult, Result, released_columns, results_in
from greenbook.metrics import ConnectionManager, DataError, PeriodType, SpecCache, run_cancellable

_SAMPLE_ROWS = 10
_MAX_CHARACTERS = 3000


class QueryPayload(BaseModel):
    """Most fields describe the primary result, the turn's last that has rows or is ad hoc."""

    model_config = ConfigDict(frozen=True)

    result_ids: list[str] = []
    primary_result_id: str | None = None
    kind: Literal["metrics", "ad_hoc"] | None = None
    """Whether defined metrics gave the result, or a SELECT that a model wrote."""
    metrics_used: list[str] = []
    slices_used: list[str] = []
    segment_used: str | None = None
    by_entity: str | None = None
    time_window: tuple[str | None, str | None] | None = None
    days: tuple[str, str] | None = None
    period_type: PeriodType = "all_time"
    sql: str | None = None
    sample: list[dict[str, Any]] = []
    assumptions: list[str] = []
    choices: list[str] = []
    """After a refusal: whole questions, each of which can be asked as it stands."""
    alias: Alias | None = None
    """The word that the user confirmed by picking a choice."""


class QueryBot(Bot[QueryPayload]):
    """Answers questions about data from a catalog of defined metrics."""

    streams_text = False
    always_uses_model = False

    def __init__(
        self,
        model: str | Model,
        spec_cache: SpecCache,
        connection_manager: ConnectionManager | None = None,
        tools: Tools = None,
        *,
        direct: bool = True,
        today: date | None = None,
        ibis: bool = True,
        context_window: int | None = None,
    ) -> None:
        """`direct=False` sends even plain questions to the model. `today` fixes relative dates.

        `ibis=False` stores no Ibis views, and so saves the second that Ibis takes to import.
        """
        self._catalog = Catalog(spec_cache, connection_manager or ConnectionManager(), today)
        self._vocabulary = Vocabulary(self._catalog)
        self._direct, self._download = direct, DownloadConsent()
        self._ibis = ibis and find_spec("ibis") is not None
        super().__init__(model, tools, context_window=context_window)

    @property
    def catalog(self) -> Catalog:
        return self._catalog

    @property
    def spec_cache(self) -> SpecCache:
        return self._catalog.specs

    def reports(self) -> list[Report]:
        """The reports in the catalog's folder, but for those that cannot be read."""
        return [e for e in catalog_reports(self.spec_cache).values() if isinstance(e, Report)]

    def run_report(self, name: str) -> ReportRun:
        """Runs one of `reports()` under the current scope. It blocks, and uses no model."""
        return run_report(report_named(name, self.spec_cache), self._catalog, read_certain)

    def example_questions(self) -> list[str]:
        """A few that need no model. It reads the data, under the current scope."""
        return example_questions(self._current_vocabulary())

    def answer_parts(self, turn: Turn) -> AnswerParts:
        """A saved turn's reply, apart from its result, its `Used:` line and its choices."""
        match ModelMessagesTypeAdapter.validate_json(turn.messages or "[]"):
            case [*_, ModelResponse() as last]:
                return QueryAnswer.of(last).parts(turn.reply or "")
        return AnswerParts(turn.reply or "")

    async def keep(self, result: AdHocResult, name: str = "") -> None:
        """Has DefinitionBot draft a metric from an ad hoc figure, and asks whether to save it."""
        from greenbook.bots.definition.bot import DefinitionBot

        bot = DefinitionBot(self.model, self.spec_cache, self._catalog.connections)
        response = await bot.ask(
            f"Define a metric{f' called {name}' * bool(name)} for the figure that this statement "
            "computes. Keep the conditions that are part of its meaning. Leave out the grouping, "
            f"the order and the dates, which a query gives.\n\n{result.facts.statement}"
        )
        if response.status is not Status.ok:
            raise InputError(response.reason or "No metric was drafted.")
        current_host.get().notice(printable(response.narrative))
        await bot.offer(response)

    async def offer(self, response: BotResponse[QueryPayload]) -> None:
        payload, host = response.payload or QueryPayload(), current_host.get()
        stored = self.store.get(payload.primary_result_id) if payload.primary_result_id else None
        result, alias = AdHocResult.of(stored), payload.alias
        if result and result.facts.can_be_a_metric:
            host.notice("In the chat, /keep drafts a metric from this figure.")
        if not alias or self.spec_cache.find(alias.kind, alias.word):
            return
        if await host.confirm(printable(f"Save '{alias.word}' as an alias of {alias.name}?")):
            path = self.spec_cache.add_alias(alias.kind, alias.name, alias.word)
            host.notice(printable(f"Saved in {path}." if path else "Kept for this chat."))

    def _build_agent(self) -> Agent[Any, Any]:
        self._toolset = FunctionToolset(max_retries=self.request_limit)  # ModelRun ends a loop
        for tool in (*QueryTools(self._catalog, self._store, self._ibis).all(), *self._tools):
            register_tool(self._toolset, tool)
        return Agent(
            self._model,
            instructions=lambda: prompt.instructions(self._catalog),
            toolsets=[self._toolset],
            retries=self.request_limit,
        )

    async def _take_turn(self, turn: BotTurn) -> AgentRunResult[Any]:
        try:
            await run_cancellable(self._catalog.follow)
        except GreenbookError as error:
            failed = QueryAnswer(status=Status.error, reason=str(error))
            return turn.finish(str(error), failed.metadata)
        own = QueryTurn(turn, self._current_vocabulary(), self._store)
        token = current_turn.set(own)
        try:
            answer = await answer_question(own, self.model, self._download, direct=self._direct)
        except (DataError, InputError) as error:
            answer = QueryAnswer(status=Status.error, reason=str(error))
        finally:
            current_turn.reset(token)
        # The history stores the text that the user sees, so the model cannot later repeat a figure
        # that failed the check.
        return turn.finish(answer.narrative or answer.reason or "", answer.metadata)

    def _current_vocabulary(self) -> Vocabulary:
        if self._vocabulary.version != self._catalog.version:
            self._vocabulary = Vocabulary(self._catalog)
        return self._vocabulary

    def _respond(self, result: AgentRunResult[Any], trace: RunTrace) -> BotResponse[QueryPayload]:
        answer = QueryAnswer.of(result.response)
        results = list(results_in(result.new_messages(), self._store)) if answer.is_answer else []
        asked_back = {"choices": [each.question for each in answer.choices], "alias": answer.alias}
        return BotResponse[QueryPayload](
            status=answer.status,
            narrative="" if answer.status is Status.error else result.output,
            reason=answer.reason,
            trace=trace,
            payload=_payload(results).model_copy(update=asked_back),
        )


def _payload(results: list[Result]) -> QueryPayload:
    if not results:
        return QueryPayload()
    primary = primary_of(results)
    shared: dict[str, Any] = {
        "result_ids": [each.id for each in results],
        "primary_result_id": primary.id,
        "metrics_used": primary.metrics,
        "sql": primary.sql,
    }
    if isinstance(primary, AdHocResult):
        rows = to_jsonable_python(primary.first_rows(_SAMPLE_ROWS), fallback=str, bytes_mode="hex")
        return QueryPayload(**shared, kind="ad_hoc", sample=rows)
    facts, columns = primary.facts, released_columns(primary.table).column_names
    rows = (primary.details or primary.totals)[:_SAMPLE_ROWS]
    return QueryPayload(
        **shared,
        kind="metrics",
        slices_used=facts.slices,
        segment_used=next((name.partition("(")[0] for name in facts.segments), None),
        by_entity=facts.entity,
        time_window=facts.time_window,
        days=facts.days,
        period_type=facts.request.period,
        sample=[{name: row[name] for name in columns} for row in rows],
        assumptions=facts.assumptions,
    )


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
