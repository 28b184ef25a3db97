"""A capable model reads the question, runs queries and writes the reply. Code checks the reply."""

from dataclasses import dataclass, field, replace
from typing import Any

from pydantic_ai import ModelRetry, RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ModelRequest, ModelResponse, UserPromptPart
from pydantic_ai.models import ModelRequestContext

from greenbook.agent import Status
from greenbook.bots.query import grounding, prompt
from greenbook.bots.query.answer import QueryAnswer
from greenbook.bots.query.figures import Fault, check_reply, results_drawn_on, without_faults
from greenbook.bots.query.plain.reader import MAX_CHOICES, Choice, PlainQuestion
from greenbook.bots.query.turn import QueryTurn, tool_returns
from greenbook.core.text.markdown import markdown_table, markdown_text
from greenbook.core.text.printable import one_line
from greenbook.data.display.table import view_of
from greenbook.data.narration.scope import meanings, scope
from greenbook.data.result import QUERY_TOOL, SQL_TOOL, Result
from greenbook.metrics import run_cancellable

MAX_STEPS = 8
_ROWS_SHOWN = 10
_LOOKUP_TOOLS = ("find_values", "search_catalog")
_OWN_TOOLS = (QUERY_TOOL, SQL_TOOL, *_LOOKUP_TOOLS, "ask_back", "decline", "refuse")
_QUERY_FIRST = (
    "No result stands behind that reply, so it was not shown. Run a query, or call ask_back or "
    "decline. If the question is about the catalog itself, answer with the names of its specs."
)
_NO_RESULT = (
    "The model answered without computing anything, so its reply is not shown. Ask again, naming "
    "a metric."
)
_LEFT_OUT = "Part of the model's reply is left out, because the results do not support it."


class _EndOfRunError(Exception):
    """Ends the model's run, since there is nothing more for it to do."""


@dataclass
class ModelRun(AbstractCapability[Any]):
    """It is also a pydantic-ai capability, whose hooks see each step of the model's run."""

    turn: QueryTurn
    question: PlainQuestion
    _notes: str = ""
    _faults: list[Fault] = field(default_factory=list)
    _is_grounded: bool = True
    _has_retried: bool = False
    _steps: int = 0

    async def answer(self) -> QueryAnswer:
        question, catalog = self.question, self.turn.vocabulary.catalog
        self._notes = await run_cancellable(
            lambda: prompt.notes(question.text, question.mentions, catalog)
        )
        try:
            reply = (await self.turn.steps.run_agent(self)).output
        except _EndOfRunError:
            reply = ""
        return await run_cancellable(self._answer, reply.strip())

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        self._steps += 1
        if self.turn.failure or self.turn.refusal or self._steps > MAX_STEPS:
            raise _EndOfRunError
        return request_context

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        """Sends the notes with the question. The history keeps only the user's own words."""
        messages = list(request_context.messages)
        for index, message in reversed(list(enumerate(messages))):
            asked = [n for n, each in enumerate(message.parts) if isinstance(each, UserPromptPart)]
            if asked and isinstance(message, ModelRequest):
                parts = list(message.parts)
                parts.insert(asked[-1], UserPromptPart(self._notes))
                messages[index] = replace(message, parts=parts)
                break
        request_context.messages = messages
        return request_context

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        if response.tool_calls:
            return response
        reply = (response.text or "").strip()
        self._faults = await run_cancellable(self._check, reply)
        self._is_grounded = await run_cancellable(self._has_grounds, reply)
        if self._has_retried or (self._is_grounded and not self._faults):
            return response
        self._has_retried = True
        lines = [f"- {one_line(each.text, 200)}: {each.why}" for each in self._faults[:10]]
        lead = "Your reply was not shown. Mend or leave out these, and give it again in full:"
        raise ModelRetry("\n".join([lead if self._is_grounded else _QUERY_FIRST, *lines]))

    def _check(self, text: str) -> list[Fault]:
        turn = self.turn
        returns = tool_returns([*turn.steps.history, *turn.steps.messages])
        metrics = turn.vocabulary.catalog.specs.metrics.values()
        faults = check_reply(
            text,
            [*turn.questions, self.question.text],
            [*turn.earlier_results, *turn.results],
            [
                {each.tool_name: each.content}
                for each in returns
                if each.tool_name not in _OWN_TOOLS
            ],
            metric_names=[name for each in metrics for name in (each.name, *each.aliases)],
            catalog_text=self._catalog_text(),
        )
        told = [*turn.questions, self._catalog_text(), *(e.model_response_str() for e in returns)]
        names = grounding.invented_names(text, "\n".join(told), has_results=bool(turn.results))
        return [*faults, *names]

    def _catalog_text(self) -> str:
        """All that code has told the model, apart from results."""
        turn = self.turn
        returns = tool_returns([*turn.steps.history, *turn.steps.messages])
        found = [each.model_response_str() for each in returns if each.tool_name in _LOOKUP_TOOLS]
        return "\n".join([prompt.instructions(turn.vocabulary.catalog), self._notes, *found])

    def _has_grounds(self, reply: str) -> bool:
        """Whether a result or a tool stands behind the reply, or it says nothing about the data."""
        turn, text, mentions = self.turn, self.question.text, self.question.mentions
        called = {each.tool_name for each in tool_returns(turn.steps.messages)}
        if turn.results or called.difference(_OWN_TOOLS):
            return True
        if results_drawn_on(reply, turn.earlier_results):
            return True
        is_a_lookup = "find_values" in called and all(
            each.kind not in ("end", "merit", "way", "test") for each in mentions
        )
        if is_a_lookup or grounding.is_small_talk(text, mentions):
            return True
        known = f"{text}\n{self._catalog_text()}"
        is_of_the_data = grounding.asks_about_data(text, mentions)
        return not is_of_the_data and grounding.is_about_the_catalog(reply, turn.vocabulary, known)

    def _answer(self, reply: str) -> QueryAnswer:
        turn, results = self.turn, self.turn.results
        if turn.failure:
            return QueryAnswer(status=Status.error, reason=turn.failure)
        if turn.refusal:
            return self._refusal(*turn.refusal)
        if not (reply and self._is_grounded):
            stopped = f"The model was stopped after {MAX_STEPS} steps."
            problem = stopped if self._steps > MAX_STEPS else "The model wrote no reply."
            if not results:
                failure = QueryAnswer(status=Status.error, reason=problem)
                return QueryAnswer.refusal(_NO_RESULT) if reply else failure
            return self._with_tables("", results, problem)
        shown = results or results_drawn_on(reply, turn.earlier_results)
        if self._faults:
            if not (kept := without_faults(reply, self._faults).strip()) and not shown:
                return QueryAnswer.refusal(_NO_RESULT)
            return self._with_tables(kept, shown, _LEFT_OUT)
        return QueryAnswer.about(results, reply, self._used(shown))

    def _with_tables(self, reply: str, results: list[Result], problem: str) -> QueryAnswer:
        """Code cannot tell which result answers the question, so it shows them all as they are."""
        parts = [reply, problem]
        for each, used in zip(results, self._used(results, once=False), strict=True):
            view = view_of(each, _ROWS_SHOWN)
            more = view.row_count - len(view.rows)
            parts += [markdown_table(view.headings, view.rows) if view.rows else "No rows match."]
            parts += [f"… and {more:,} more rows." * bool(more), used]
        answer = QueryAnswer.about(self.turn.results, "\n\n".join(filter(None, parts)))
        return answer.model_copy(update={"reason": problem})

    def _used(self, results: list[Result], *, once: bool = True) -> list[str]:
        """A "Used:" line for each result. The last tells what metrics mean and what went unused."""
        catalog, lines = (
            self.turn.vocabulary.catalog,
            [scope(each, with_gaps=not self.turn.results) for each in results],
        )
        lines = list(dict.fromkeys(lines)) if once else lines
        if lines:
            metrics = dict.fromkeys(name for each in results for name in each.metrics)
            lines[-1] = f"{lines[-1]} {meanings(metrics, catalog.specs)}".rstrip()
            if left := grounding.unused(self.question.mentions, results, catalog):
                lines[-1] += " " + markdown_text(f"Not used: {', '.join(map(repr, left))}.")
        return lines

    def _refusal(self, words: str, choices: list[str]) -> QueryAnswer:
        """The model's own words, less any sentence with a figure that has no source."""
        kept = without_faults(words, self._check(words)).strip()
        left_out = _LEFT_OUT if kept != words.strip() else ""
        offered = [Choice(one_line(each, 300)) for each in choices[:MAX_CHOICES] if each.strip()]
        offered = [each for each in offered if not self._check(f"{each.question.rstrip('.?')}?")]
        return QueryAnswer.refusal(kept, offered, left_out, is_markdown=True)
