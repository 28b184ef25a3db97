"""A bot whose tool stores a table, and shows the model only a summary. Needs agent-core.

python examples/table_bot.py anthropic:claude-haiku-4-5 "Grow 1000 at 5% for 30 years"
greenbook --bot examples/table_bot.py:TableBot
"""

import sys

import pyarrow as pa
from pydantic_ai import Agent, FunctionToolset, ModelRetry, RunContext

from greenbook.agent import Bot, ResultStore, Status
from greenbook.agent.base import register_tool


def grow(ctx: RunContext[ResultStore], amount: float, percent: float, years: int) -> dict:
    """Make a table of an amount that grows by a percentage each year."""
    if not 1 <= years <= 200:
        raise ModelRetry("years must be from 1 to 200.")
    span = range(1, years + 1)
    balances = [round(amount * (1 + percent / 100) ** year, 2) for year in span]
    result_id = ctx.deps.store_tabular(pa.table({"year": span, "balance": balances}))
    return {"result_id": result_id, "rows": years, "final_balance": balances[-1]}


class TableBot(Bot):
    """Works out compound interest."""

    def _build_agent(self):
        self._toolset = FunctionToolset()
        for tool in [grow, *self._tools]:
            register_tool(self._toolset, tool)
        return Agent(
            self._model,
            deps_type=ResultStore,
            instructions="Use grow, and give the final balance. The user can see the whole table.",
            toolsets=[self._toolset],
        )


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(f"Usage: {sys.argv[0]} MODEL QUESTION")
    bot = TableBot(model=sys.argv[1])
    response = bot.ask_sync(sys.argv[2])
    if response.status is not Status.ok:
        sys.exit(response.reason or "The model said nothing.")
    print(response.narrative)
    for call in response.trace.tool_calls:
        if call.result_id:
            for row in bot.store.get_arrow(call.result_id).to_pylist():
                print(f"{row['year']:>3} {row['balance']:>12.2f}")
