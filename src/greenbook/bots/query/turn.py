"""The state of one QueryBot turn. Each turn has its own, so that turns can run concurrently."""

from collections.abc import Callable, Collection, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from pydantic_ai.messages import ModelMessage, ModelResponse, ToolReturnPart, UserPromptPart

from greenbook.agent import BotTurn, ResultStore
from greenbook.bots.query.answer import QueryAnswer
from greenbook.data.catalog import Catalog
from greenbook.data.request import QueryRequest
from greenbook.data.result import QUERY_TOOL, QueryResult, results_in

if TYPE_CHECKING:
    from greenbook.bots.query.tools import QueryCall

SEARCH_TOOL, REFUSE_TOOL = "search_catalog", "refuse"
_MAX_EARLIER = 10  # how many earlier questions, and earlier results, a turn looks at


@dataclass
class QueryTurn:
    steps: BotTurn
    catalog: Catalog
    store: ResultStore
    tool_words: Collection[str] = ()
    """The words in the names of the user's own tools."""

    check: Callable[["QueryCall"], Sequence[str]] = lambda call: ()
    """Runs before each query. It returns what was assumed, or raises `QueryError`."""

    # The tools report here.
    mistakes: list[str] = field(default_factory=list)
    failure: str | None = None
    refused: str | None = None

    _read: dict[str, QueryResult] = field(default_factory=dict)

    @property
    def results(self) -> list[QueryResult]:
        """This turn's results, read from the messages so that they survive a pause for approval."""
        return list(results_in(self.steps.messages, self.store, self._read))

    @cached_property
    def earlier_results(self) -> list[QueryResult]:
        recent = self.steps.history[-8 * _MAX_EARLIER :]
        return list(results_in(recent, self.store))[-_MAX_EARLIER:]

    @property
    def last_request(self) -> QueryRequest | None:
        """The last result's request, or None if one of its metrics has since left the catalog."""
        last = self.earlier_results[-1].facts.request if self.earlier_results else None
        is_known = last and all(self.catalog.specs.find("metric", name) for name in last.metrics)
        return last if is_known else None

    @cached_property
    def last_answer(self) -> QueryAnswer | None:
        replies = (each for each in reversed(self.steps.history) if isinstance(each, ModelResponse))
        return next((QueryAnswer.of(reply) for reply in replies), None)

    @cached_property
    def questions(self) -> list[str]:
        return [*_questions(self.steps.history)[-_MAX_EARLIER:], self.steps.text]

    @property
    def returns_of_user_tools(self) -> list[object]:
        return [
            {part.tool_name: part.content}
            for message in (*self.steps.history, *self.steps.messages)
            for part in message.parts
            if isinstance(part, ToolReturnPart)
            and part.outcome == "success"
            and part.tool_name not in (QUERY_TOOL, REFUSE_TOOL, SEARCH_TOOL)
        ]


current_turn: ContextVar[QueryTurn | None] = ContextVar("current_query_turn", default=None)
"""It is None during an agent run that a subclass starts by itself."""


def _questions(messages: Sequence[ModelMessage]) -> list[str]:
    contents = [p.content for m in messages for p in m.parts if isinstance(p, UserPromptPart)]
    return [
        content if isinstance(content, str) else " ".join(i for i in content if isinstance(i, str))
        for content in contents
    ]
