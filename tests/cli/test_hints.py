"""Words that were meant as a command."""

import shlex

import pytest

from greenbook.cli.root import refuse_misspelt_command
from greenbook.core.errors import InputError
from tests.support.provider import MODELS

MODEL = {"GREENBOOK_MODEL": MODELS["chat"]}


def check(line):
    return refuse_misspelt_command(shlex.split(line))


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("help", "`greenbook --help`"),
        ("Version", "`greenbook --version`"),
        ("chat list -n 5", "`greenbook chats list`"),
        ("model list", "`greenbook models list`"),
        ("doctr", "`greenbook doctor`"),
    ],
)
def test_the_hint(line, hint):
    with pytest.raises(InputError) as error:
        check(line)
    assert hint in str(error.value)


@pytest.mark.parametrize(
    "line",
    [
        "hello",
        "-- help",
        "help me",
        "'chat list'",
        "-c help",
        "-f a.txt help",
        "-e history",
        "history of Rome",
        "chat about the weather",
        "model trains",
        "config files in nginx",
        "keys list in a python dict",
    ],
)
def test_a_question_gets_none(line):
    assert check(line) is None


@pytest.mark.slow
def test_only_a_terminal_gets_the_hint(greenbook, provider):
    terminal = greenbook.terminal("chat", "list", env=MODEL)
    assert terminal.exit_status() == 2
    assert "`greenbook chats list`" in terminal.text
    assert provider.requests == []
    assert greenbook.terminal("--", "chat", "list", env=MODEL).exit_status() == 0
    assert greenbook.run("help", env=MODEL).stdout == "ok\n"
    assert [request.text for request in provider.requests] == ["chat list", "help"]


@pytest.mark.slow
def test_in_a_chat(greenbook, provider):
    terminal = greenbook.terminal(env=MODEL)
    for word in ("exit", "Quit ", ":q", "help"):
        terminal.say(word)
    terminal.wait_for("/quit leaves", 3)
    terminal.wait_for("/help lists")
    assert provider.requests == []
    terminal.say(" exit")
    terminal.paste("help")
    terminal.line()
    terminal.wait_for_prompt()
    assert [request.messages[-1][1].strip() for request in provider.requests] == ["exit", "help"]
