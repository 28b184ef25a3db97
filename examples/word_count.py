"""A bot that counts words with a tool, and writes its own ask().

python examples/word_count.py anthropic:claude-haiku-4-5 "How many words are in 'to be or not'?"
greenbook --bot examples/word_count.py:WordCountBot
"""

import sys
from datetime import UTC, datetime

from pydantic_ai import Agent, FunctionToolset

from greenbook.agent import Bot, BotResponse, Status
from greenbook.agent.base import register_tool
from greenbook.agent.trace import assemble_trace


def count_words(text: str) -> int:
    """Count the words in a text."""
    return len(text.split())


class WordCountBot(Bot):
    """Counts the words in a text."""

    def _build_agent(self):
        self._toolset = FunctionToolset()
        for tool in [count_words, *self._tools]:
            register_tool(self._toolset, tool)
        return Agent(
            self._model,
            instructions="Count words with count_words, never by eye.",
            toolsets=[self._toolset],
        )

    async def ask(self, message):
        run_start = datetime.now(UTC)
        result = await self._agent.run(message, deps=self._store)
        trace = assemble_trace(result, run_start)
        return BotResponse(status=Status.ok, narrative=result.output, trace=trace)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(f"Usage: {sys.argv[0]} MODEL QUESTION")
    print(WordCountBot(model=sys.argv[1]).ask_sync(sys.argv[2]).narrative)
