"""QueryBot's own tools. Code and models call the same ones."""

from dataclasses import dataclass
from typing import Any

from pydantic import Field
from pydantic_ai import Tool
from pydantic_ai.exceptions import ToolFailed

from greenbook.agent import ResultStore
from greenbook.bots.query.planners import prompt
from greenbook.bots.query.planners.evidence import QuestionQuote
from greenbook.bots.query.turn import REFUSE_TOOL, SEARCH_TOOL, current_turn
from greenbook.core.errors import GreenbookError
from greenbook.data.catalog import Catalog
from greenbook.data.execute import execute, prepare
from greenbook.data.narration.summary import summary
from greenbook.data.request import QueryRequest
from greenbook.data.result import QUERY_TOOL
from greenbook.metrics import QueryError, run_cancellable


class QueryCall(QueryRequest):
    """Compute metrics from the catalog."""

    quotes: list[QuestionQuote] = Field(
        default=[],
        description="The words that each part rests on, where the question does not use the "
        "catalog's own, as in another language.",
    )

    @property
    def request(self) -> QueryRequest:
        return QueryRequest.model_validate(self.model_dump(exclude={"quotes"}))


@dataclass(frozen=True)
class QueryTools:
    catalog: Catalog
    store: ResultStore
    ibis: bool

    def all(self) -> list[Tool[Any]]:
        return [
            Tool(self.query, name=QUERY_TOOL, strict=False),
            Tool(self.search, name=SEARCH_TOOL),
            Tool(self.refuse, name=REFUSE_TOOL),
        ]

    async def query(self, call: QueryCall) -> dict[str, Any]:
        """Compute metrics from the catalog."""
        turn = current_turn.get()

        def checked_and_run() -> dict[str, Any]:
            assumed = turn.check(call) if turn else ()
            return summary(
                execute(
                    prepare(call.request, self.catalog),
                    self.store,
                    assumptions=assumed,
                    ibis=self.ibis,
                )
            )

        try:
            return await run_cancellable(checked_and_run)
        except QueryError as mistake:
            if turn:
                turn.mistakes.append(str(mistake))
            raise ToolFailed(str(mistake)) from mistake
        except GreenbookError as error:
            failure = f"The database failed: {error}"
            if turn:
                turn.failure = failure
            raise ToolFailed(failure) from error

    def search(self, words: str) -> str:
        """Find metrics, slices and segments by name or meaning."""
        found = prompt.search(self.catalog.specs, words)
        return "\n".join(f"{prompt.describe(spec)} ({spec.kind})" for spec in found) or "None."

    def refuse(self, measure: str) -> str:
        """End the turn: the catalog has no metric for this measure (in the user's words)."""
        if turn := current_turn.get():
            turn.refused = measure
        return "Refused."
