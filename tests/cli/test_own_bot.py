import pytest

from tests.support.provider import MODELS, Reply

CHAT = MODELS["chat"]
BOTS = """
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pyarrow as pa
from pydantic_ai import Agent, FunctionToolset

from greenbook.agent import Bot, BotResponse, Status
from greenbook.agent.base import register_tool
from greenbook.agent.trace import assemble_trace


class Squares(Bot):
    def _build_agent(self):
        def squares(count: int) -> dict:
            table = pa.Table.from_pylist([{"n": f"*{n}*", "square": n * n} for n in range(count)])
            return {"result_id": self._store.store_tabular(table)}

        def rows(result_id: str) -> int:
            return self._store.get_arrow(result_id).num_rows

        self._toolset = FunctionToolset()
        for tool in (squares, rows, *self._tools):
            register_tool(self._toolset, tool)
        return Agent(self._model, system_prompt="Make tables.", toolsets=[self._toolset])


class OwnAsk(Squares):
    async def ask(self, message):
        start = datetime.now(UTC)
        result = await self._agent.run(message)
        trace = assemble_trace(result, start)
        return BotResponse(status=Status.ok, narrative=result.output.upper(), trace=trace)


class OwnChat(Squares):
    async def chat(self, message, **options):
        response = await super().chat(f"please {message}", **options)
        return response.model_copy(update={"narrative": f"<{response.narrative}>"})


class Notes(Squares):
    async def chat(self, message):
        with ThreadPoolExecutor() as pool:
            pool.submit(lambda: self.store.store_text("from a thread")).result()
        return await super().chat(f"{len(self.store.ids())} stored")

    async def offer(self, response):
        self.store.store_text("from the offer")


class Broken(Squares):
    async def ask(self, message):
        return 1 / 0


instance = Squares("openai-chat:gpt-4o")
"""


@pytest.fixture(autouse=True)
def bots(greenbook):
    (greenbook.cwd / "mine.py").write_text(BOTS)


@pytest.mark.slow
def test_a_bot_resumes_with_its_results(greenbook, provider):
    provider.script(Reply(tool_calls=[("squares", {"count": 13})]), "Stored.")
    first = greenbook.run("--bot", "mine.py:Squares", "-m", CHAT, "make one")
    assert first.stdout == "Stored.\n"
    assert 'squares {"count": 13}' in first.stderr
    result_id = provider.requests[1].tool_results[0].split('"')[3]

    terminal = greenbook.terminal("-c")
    terminal.say("/trace")
    assert result_id in terminal.text
    terminal.say("/result")
    assert "*12*" in terminal.text
    assert "144" in terminal.text
    provider.script(Reply(tool_calls=[("rows", {"result_id": result_id})]), "Thirteen.")
    terminal.say("how many rows?")
    assert provider.requests[-1].tool_results[-1] == "13"
    assert provider.requests[-1].system == "Make tables."


@pytest.mark.slow
def test_the_terminal_calls_a_bots_own_ask(greenbook, provider):
    provider.script(Reply(tool_calls=[("squares", {"count": 1})]), "quiet words")
    result = greenbook.run("--bot", "mine:OwnAsk", "-m", CHAT, "--chat", "a", "go")
    assert result.stdout == "QUIET WORDS\n"
    assert "squares" in result.stderr
    assert greenbook.export("a")[-1]["content"] == "QUIET WORDS"


@pytest.mark.slow
def test_the_terminal_calls_a_bots_own_chat_and_it_remembers(greenbook, provider):
    assert greenbook.run("--bot", "mine.py:OwnChat", "-m", CHAT, "one").stdout == "<ok>\n"
    greenbook.run("-c", "two")
    assert provider.requests[-1].text == "Make tables.\nplease one\nok\nplease two"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reference", "status", "cause"),
    [
        ("mine.py:Square", 2, "Did you mean 'Squares'"),
        ("gone.py:Bot", 2, "No such file"),
        ("mine.py:UTC", 2, "is not a bot"),
        ("mine.py:Broken", 1, "mine.py, line"),
    ],
)
def test_a_faulty_bot_is_explained(greenbook, reference, status, cause):
    result = greenbook.run("--bot", reference, "-m", "mock", "go")
    assert result.status == status
    assert cause in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.slow
def test_an_instance_keeps_its_tools_when_the_setup_changes(greenbook, provider):
    terminal = greenbook.terminal("--bot", "mine.py:instance", "-m", CHAT, "-T", "list_files")
    for line in ("one", "/system Be brief.", "two"):
        terminal.say(line)
    tools = [len(request.body["tools"]) for request in provider.requests]
    assert tools == [3, 3] and "Be brief." in str(provider.requests[-1].body)


@pytest.mark.slow
def test_results_stored_in_another_thread_or_in_offer_are_saved(greenbook, provider):
    greenbook.run("--bot", "mine.py:Notes", "-m", CHAT, "one")
    greenbook.run("-c", "two")
    assert provider.requests[-1].text == "Make tables.\n1 stored\nok\n3 stored"
