"""What keeps the front quick: no heavy import, and a short cut that reads flags as click does."""

import random
import subprocess
import sys

import pytest

from greenbook.cli.chat import chat
from greenbook.cli.flags import Flags, quick_ask_flags, quick_flags
from greenbook.cli.metrics.chat import ask
from greenbook.core.errors import InputError
from tests.support.provider import MODELS
from tests.support.terminal import Terminal

HEAVY = {"pydantic", "pydantic_core", "pydantic_ai", "openai", "anthropic", "mcp"}
FRONT = """
import sys
imported = open("imported", "w", buffering=1)
class Spy:
    def find_spec(name, path, target=None):
        print(name.partition(".")[0], file=imported)
sys.meta_path.insert(0, Spy)
from greenbook.cli import main
main()
"""


def imported(greenbook):
    names = set((greenbook.cwd / "imported").read_text().split())
    assert "greenbook" in names
    return names


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments", ["--help", "chats list", "chats search hi", f"-m {MODELS['chat']} hi"]
)
def test_a_command_imports_neither_pydantic_nor_an_sdk(greenbook, arguments):
    greenbook.run("-m", "mock", "hi")
    argv = [sys.executable, "-c", FRONT, *arguments.split()]
    subprocess.run(argv, env=greenbook.env, cwd=greenbook.cwd, stdin=subprocess.DEVNULL, check=True)
    assert not imported(greenbook) & HEAVY


@pytest.mark.slow
def test_a_chat_imports_neither_pydantic_nor_an_sdk(greenbook):
    argv = [sys.executable, "-c", FRONT, "-m", MODELS["chat"]]
    with Terminal(argv, env=greenbook.env, cwd=greenbook.cwd) as terminal:
        terminal.say("hi")
        terminal.wait_for("ok")
    assert not imported(greenbook) & HEAVY


def test_quick_flags_agree_with_click():
    chance = random.Random(1)
    names = [name for flag in chat.params for name in flag.opts if name.startswith("-")]
    words = ["hi", "two words", "7", "2.5", "0", "a=b", "é", "7", "", "-", "--", "-1", "--model=x"]
    compared = 0
    for _ in range(3000):
        line = [chance.choice(chance.choice([names, words])) for _ in range(chance.randrange(7))]
        try:
            quick = quick_flags(list(line))
        except InputError:
            # Click acts on --version before it checks any value, and exits with 0.
            with pytest.raises(Exception, match=r"above zero|option|Option|^0$"):
                chat.make_context("greenbook", list(line))
            continue
        if quick is not None:
            assert quick == Flags(**chat.make_context("greenbook", list(line)).params), line
            compared += 1
    assert compared > 1000


@pytest.mark.slow
def test_the_quick_flags_of_ask_agree_with_click():
    chance = random.Random(1)
    words = ["-C", "--catalog", "--data", "-m", "--json", "--resume", "--", "", "a", "b", "c", "d"]
    with_place = 0
    for _ in range(3000):
        line = chance.choices(words, k=chance.randrange(6))
        if quick := quick_ask_flags(list(line)):
            params = ask.make_context("ask", list(line)).params
            assert params.pop("output") is None
            assert quick == (params.pop("catalog"), params.pop("data"), Flags(**params)), line
            with_place += any(quick[:2])
    assert with_place > 100


@pytest.mark.slow
def test_a_question_about_data_in_a_pipe_imports_nothing_slow(greenbook):
    (greenbook.cwd / "a.csv").write_text("kind,amount\nx,1\nx,2\ny,4\n")
    words = ["metrics", "ask", "--data", "a.csv", "-m", "mock", "amount by kind"]
    subprocess.run(
        [sys.executable, "-c", FRONT, *words],
        env=greenbook.env,
        cwd=greenbook.cwd,
        stdin=subprocess.DEVNULL,
        check=True,
    )
    assert not imported(greenbook) & {*HEAVY, "click", "wcwidth", "duckdb", "pyarrow"}
