"""Type checkers pass a correct program, and catch each mistake that is planted in it."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import greenbook

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
PROGRAM = """\
from dataclasses import dataclass

from pydantic_ai import UsageLimits

from greenbook import Chat, ChatBot
from greenbook import MetricCompute, MetricSpec, SpecCache
from greenbook.agent import DefinitionBot, DefinitionPayload, QueryBot, QueryPayload
from greenbook.agent import BotResponse, Status, TextDelta
from greenbook.agent import ToolFinished
from greenbook.metrics import PeriodType
from greenbook.metrics import SpecError


@dataclass(frozen=True)
class Timed(TextDelta):
    at: float


@dataclass
class City:
    population: int


async def main(cache: SpecCache, period: PeriodType) -> None:
    engine = MetricCompute(cache)
    engine.compute("revenue", period_type="monthly")
    engine.compute("revenue", period_type=period, compare="previous")
    engine.compute("revenue", slices=["country"])
    print(MetricSpec.from_yaml("revenue.yaml").numerator)
    QueryBot("test", spec_cache=cache)
    bot = QueryBot("test", cache)
    await bot.chat("revenue", extra_tools=[])
    answer = await bot.ask("revenue")
    if answer.status is Status.ok and answer.payload:
        print(answer.payload.metrics_used)
        engine.compute("revenue", period_type=answer.payload.period_type)
    payload: QueryPayload | None = answer.payload
    draft: BotResponse[DefinitionPayload] = await DefinitionBot("test", cache).chat("add margin")
    if proposal := (await DefinitionBot("test", cache).ask("add margin")).payload:
        print(proposal.yaml_string)
    async for event in bot.stream("revenue"):
        if isinstance(event, TextDelta):
            print(event.text)
        elif isinstance(event, BotResponse) and event.payload:
            print(event.payload.primary_result_id)
    ChatBot("test", instructions="Be brief.")
    bot.ask_sync("revenue", model_settings={})
    bot.chat_sync("revenue", usage_limits=UsageLimits())
    if city := ChatBot("test", output_type=City).ask_sync("Oslo?").payload:
        print(city.population)
    Chat(bot, "user-42", "app.db", tool_timeout=5)
    chat = Chat(bot, "user-42")
    await chat.send("by country", extra_tools=None)
    reply = await chat.send("revenue")
    if reply.payload:
        print(reply.payload.slices_used)
    if resumed := chat.resume_sync({call.id: True for call in reply.pending}).payload:
        print(resumed.sql)
    print([call.args for call in chat.pending])
    print(chat.get_result("res_1").kind, len(chat.results))
    print(payload, draft, Timed("a", at=1.0), ToolFinished, SpecError)
"""
MISTAKES = {
    "import Chat, ChatBot": "import Chat, ChatBot, Chatbot",
    "import ToolFinished": "import ToolFinished, ToolFinishd",
    "import SpecError": "import SpecError, SpecEror",
    '"monthly"': '"montly"',
    '"previous"': '"prevous"',
    "slices=": "slice=",
    ".numerator": ".numerater",
    "spec_cache=": "specs_cache=",
    '"revenue", extra_tools=': '"revenue", extra_tool=',
    ".metrics_used": ".metric_used",
    ".yaml_string": ".yaml_text",
    "event.text": "event.txt",
    ".primary_result_id": ".primary_id",
    "instructions=": "instruction=",
    "model_settings=": "model_setings=",
    "usage_limits=": "usage_limit=",
    "city.population": "city.populace",
    "tool_timeout=": "tool_timout=",
    "extra_tools=None": "extra_tool=None",
    ".slices_used": ".slice_used",
    "resumed.sql": "resumed.query",
    "call.args": "call.arguments",
    ").kind": ").knd",
    "at=1.0": "time=1.0",
}


def mypy(folder):
    """The cache is the one that scripts/lint fills, so little is left to check."""
    lines = run(ROOT, "mypy", "--output=json", *folder.glob("*.py")).splitlines()
    found = [json.loads(line) for line in lines if line]
    return [(e["file"], e["line"], e["message"]) for e in found if e["severity"] == "error"]


def pyright(folder):
    """With --outputjson it asks no server for a newer version."""
    report = json.loads(run(folder, "pyright", "--outputjson", "--pythonpath", sys.executable))
    return [
        (each["file"], each["range"]["start"]["line"] + 1, each["message"])
        for each in report["generalDiagnostics"]
        if each["severity"] == "error"
    ]


def run(folder, *arguments):
    command = [sys.executable, "-m", *arguments]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 1, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("checker", [mypy, pyright])
def test_mistakes_are_caught_and_nothing_else(checker, tmp_path):
    wrong, planted = PROGRAM, set()
    for right, mistake in MISTAKES.items():
        assert PROGRAM.count(right) == 1, right
        wrong = wrong.replace(right, mistake)
        planted.add(("wrong.py", PROGRAM.partition(right)[0].count("\n") + 1))
    assert len(planted) == len(MISTAKES)
    (tmp_path / "right.py").write_text(PROGRAM)
    (tmp_path / "wrong.py").write_text(wrong)
    (tmp_path / "star.py").write_text(
        f"from greenbook import *\n\nprint({', '.join(greenbook.__all__)})\n"
    )
    found = checker(tmp_path)
    assert {(Path(file).name, line) for file, line, _ in found} == planted, found
