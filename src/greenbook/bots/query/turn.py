"""The state of one QueryBot turn. Each turn has its own, so that turns can run concurrently."""

from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property

from pydantic_ai.messages import ModelMessage, ModelResponse, ToolReturnPart, UserPromptPart

from greenbook.agent import BotTurn, ResultStore
from greenbook.bots.query.answer import QueryAnswer
from greenbook.bots.query.plain.reader import Understood
from greenbook.bots.query.plain.vocabulary import Vocabulary
from greenbook.data.request import QueryRequest
from greenbook.data.result import QueryResult, Result, results_in

_MAX_EARLIER = 10  # how many earlier questions, and earlier results, a turn looks at


@dataclass
class QueryTurn:
    steps: BotTurn
    vocabulary: Vocabulary
    store: ResultStore
    understood: Understood | None = None
    """The query that code has read and compiled, for the tool to run."""

    # The tools report here.
    failure: str | None = None
    refusal: tuple[str, list[str]] | None = None  # the model's words, and its choices

    _read: dict[str, Result] = field(default_factory=dict)

    @property
    def results(self) -> list[Result]:
        """This turn's results, read from the messages so that they survive a pause for approval."""
        return list(results_in(self.steps.messages, self.store, self._read))

    @cached_property
    def earlier_results(self) -> list[Result]:
        recent = self.steps.history[-8 * _MAX_EARLIER :]
        return list(results_in(recent, self.store, self._read))[-_MAX_EARLIER:]

    @cached_property
    def last_request(self) -> QueryRequest | None:
        """What a follow-up changes: the query of the last turn, if that was answered by just one.

        After a refusal, "and in 2023?" is about the refused question and not about an older one.
        """
        history, specs = self.steps.history, self.vocabulary.catalog.specs
        start = next((n for n in reversed(range(len(history))) if _questions([history[n]])), 0)
        results = list(results_in(history[start:], self.store, self._read))
        if len(results) != 1 or not (self.last_answer and self.last_answer.is_answer):
            return None
        if not isinstance(results[0], QueryResult):
            return None
        last = results[0].facts.request
        return last if all(specs.find("metric", name) for name in last.metrics) else None

    @cached_property
    def last_answer(self) -> QueryAnswer | None:
        replies = (each for each in reversed(self.steps.history) if isinstance(each, ModelResponse))
        return next((QueryAnswer.of(reply) for reply in replies), None)

    @cached_property
    def questions(self) -> list[str]:
        return [*_questions(self.steps.history)[-_MAX_EARLIER:], self.steps.text]


current_turn: ContextVar[QueryTurn | None] = ContextVar("current_query_turn", default=None)
"""It is None during an agent run that a subclass starts by itself."""


def tool_returns(messages: Sequence[ModelMessage]) -> list[ToolReturnPart]:
    parts = (part for message in messages for part in message.parts)
    return [
        each for each in parts if isinstance(each, ToolReturnPart) and each.outcome == "success"
    ]


def _questions(messages: Sequence[ModelMessage]) -> list[str]:
    contents = [p.content for m in messages for p in m.parts if isinstance(p, UserPromptPart)]
    return [
        content if isinstance(content, str) else " ".join(i for i in content if isinstance(i, str))
        for content in contents
    ]
