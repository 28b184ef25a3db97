"""QueryBot's own tools. Code and models call the same ones."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from pydantic import Field
from pydantic_ai import RunContext, Tool, ToolDefinition
from pydantic_ai.exceptions import ToolFailed

from greenbook.agent import ResultStore
from greenbook.bots.query import prompt
from greenbook.bots.query.turn import current_turn
from greenbook.core.errors import GreenbookError
from greenbook.core.host import hides_errors
from greenbook.core.scope import ScopeError
from greenbook.data.catalog import Catalog
from greenbook.data.execute import execute, prepare
from greenbook.data.narration.summary import summary
from greenbook.data.request import QueryRequest
from greenbook.data.result import QUERY_TOOL, SQL_TOOL
from greenbook.data.search import describe, search
from greenbook.data.select import run_select
from greenbook.data.tools import SQL_RULES, CatalogTools, FindValues, ListTables
from greenbook.metrics import QueryError, run_cancellable

_T = TypeVar("_T")


@dataclass(frozen=True)
class QueryTools:
    catalog: Catalog
    store: ResultStore
    ibis: bool

    def all(self) -> list[Tool[Any]]:
        return [
            Tool(self.query_metrics, name=QUERY_TOOL, strict=False),
            Tool(self.run_sql, name=SQL_TOOL),
            Tool(self.find_values, strict=False),
            Tool(self.search_catalog, prepare=self._if_catalog_is_cut),
            Tool(self.ask_back, strict=False),
            Tool(self.decline),
        ]

    async def query_metrics(self, request: QueryRequest) -> dict[str, Any]:
        """Compute metrics from the catalog."""
        turn = current_turn.get()

        def run() -> dict[str, Any]:
            meant = turn.understood if turn else None
            is_compiled = meant and meant.query.request == request  # a hook may have changed it
            query = meant.query if meant and is_compiled else prepare(request, self.catalog)
            assumed = meant.reading.assumptions if meant else ()
            return summary(execute(query, self.store, assumptions=assumed, ibis=self.ibis))

        return await _reported(run)

    async def run_sql(self, sql: Annotated[str, Field(description=SQL_RULES)]) -> dict[str, Any]:
        """For what query_metrics cannot express. An earlier result is a table, named by its id."""
        return await _reported(lambda: summary(run_select(sql, self.catalog, self.store)))

    async def find_values(self, asked: FindValues) -> dict[str, Any]:
        """Find a dimension's values, spelt as a filter needs them."""
        found = await _reported(lambda: CatalogTools(self.catalog).find_values(asked))
        return found.model_dump(exclude_none=True)

    def search_catalog(self, words: str) -> str:
        """Find metrics, slices, segments and tables by name or meaning."""
        found = search(self.catalog.specs, words)
        tables = CatalogTools(self.catalog).list_tables(ListTables(search=words)).tables[:10]
        lines = [f"{describe(spec)} ({spec.kind})" for spec in found]
        return "\n".join([*lines, *(f"- {each} (table)" for each in tables)]) or "None."

    def ask_back(self, question: str, choices: list[str] | None = None) -> str:
        """End the turn with a question, where only the user can say what was meant.

        Args:
            question: Shown to the user as it is.
            choices: Up to four whole questions that the user may pick from.
        """
        if turn := current_turn.get():
            turn.refusal = question, choices or []
        return "The user was asked."

    def decline(self, reason: str) -> str:
        """End the turn, because the catalog cannot answer.

        Args:
            reason: Shown to the user as it is. Say what is missing, and what could be asked.
        """
        if turn := current_turn.get():
            turn.refusal = reason, []
        return "The user was told."

    async def _if_catalog_is_cut(
        self, ctx: RunContext[Any], tool: ToolDefinition
    ) -> ToolDefinition | None:
        return tool if await run_cancellable(prompt.is_cut, self.catalog) else None


async def _reported(work: Callable[[], _T]) -> _T:
    """A mistake goes back to the model. A failure of the database ends the turn."""
    try:
        return await run_cancellable(work)
    except QueryError as error:
        raise ToolFailed(str(error)) from error
    except GreenbookError as error:
        failure = str(error) if isinstance(error, ScopeError) else f"The database failed: {error}"
        if turn := current_turn.get():
            turn.failure = failure
        # The model reads this again in later turns.
        raise ToolFailed("The database failed." if hides_errors.get() else failure) from error
