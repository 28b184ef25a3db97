"""What the model is told with tools on, which tools are on, and what reaches the screen."""

import asyncio
import os
import threading
from datetime import datetime

import pytest
from pydantic_ai import BinaryContent
from pydantic_ai.models.test import TestModel

from greenbook import Chat, ChatBot
from greenbook.agent import Window
from greenbook.chat.engine.workspace import Workspace
from greenbook.core.events import ToolFinished
from tests.support.provider import MODELS, Reply

CHAT = MODELS["chat"]
LOOKS = Reply("Let me look.\n```\nls\n```", tool_calls=[("list_files", {})])


@pytest.fixture
def told(tmp_path, monkeypatch):
    (tmp_path / "repo/app").mkdir(parents=True)
    (tmp_path / "repo/.git").write_text("gitdir: elsewhere")
    monkeypatch.chdir(tmp_path / "repo/app")

    def told(files, window=None):
        for name, text in files.items():
            (tmp_path / name).write_text(text, encoding="utf-16")
        workspace = Workspace()
        asyncio.run(workspace.refresh(Window(window), TestModel()))
        return workspace.text

    return told


def test_agents_files_come_from_the_repository_outermost_first(told, tmp_path):
    text = told({"AGENTS.md": "Beyond", "repo/AGENTS.md": "Café", "repo/app/AGENTS.md": "Near"})
    assert "Beyond" not in text
    assert text.index("Café") < text.index("Near")
    (tmp_path / "repo/.git").unlink()
    assert "Café" not in told({})
    assert "Near" in told({})


@pytest.mark.parametrize(
    ("target", "is_sent"), [("repo/CLAUDE.md", True), ("notes.md", False), ("repo/.env", False)]
)
def test_a_link_is_followed_only_to_markdown_in_the_repository(
    told, tmp_path, capsys, target, is_sent
):
    (tmp_path / "repo/app/AGENTS.md").symlink_to(tmp_path / target)
    assert ("Linked words" in told({target: "Linked words"})) == is_sent
    assert ("is not sent" in capsys.readouterr().err) != is_sent


def test_a_pipe_or_a_binary_file_is_left_out(told, tmp_path, capsys):
    os.mkfifo(tmp_path / "repo/AGENTS.md")
    (tmp_path / "repo/app/AGENTS.md").write_bytes(b"\0\1\2" * 99)
    assert "AGENTS.md" not in told({})
    assert capsys.readouterr().err.count("is not sent") == 2


@pytest.mark.parametrize(("window", "room"), [(None, 32_000), (4096, 4096)])
def test_long_files_are_cut_and_the_nearest_stays_whole(told, capsys, window, room):
    text = told({"repo/AGENTS.md": "§" * 99_000, "repo/app/AGENTS.md": "¶" * 1000}, window)
    assert (text.count("¶"), text.count("§")) == (1000, room - 1000)
    assert "too long" in capsys.readouterr().err


@pytest.mark.slow
def test_only_a_chat_with_tools_is_told_and_it_follows_edits(greenbook, provider):
    rules = greenbook.cwd / "AGENTS.md"
    rules.write_text(f"Use tabs. {provider.key}")
    terminal = greenbook.terminal("-m", CHAT)
    for line in ("plain", "/tools list_files", "with tools"):
        terminal.say(line)
    rules.write_text("Use spaces.")
    terminal.say("again")
    plain, first, second = (request.system for request in provider.requests)
    assert plain == ""
    today = datetime.now().astimezone().date().isoformat()
    for fact in (str(greenbook.cwd.resolve()), today, "System: ", "Use tabs. [key]"):
        assert fact in first
    assert "Use spaces." in second
    assert "Use tabs." not in second


@pytest.mark.slow
def test_a_pipe_gets_the_final_answer_alone(greenbook, provider):
    greenbook.config('tools = ["list_files", "shell"]')
    denied = Reply("Now a command.", tool_calls=[("shell", {"command": "touch a"})])
    provider.script(LOOKS, denied, "It is empty.")
    result = greenbook.run("-m", CHAT, "go")
    assert result.stdout == "It is empty.\n"
    assert "Let me look." in result.stderr
    provider.script(LOOKS, "Here:\n```\nanswer\n```")
    assert greenbook.run("-m", CHAT, "-x", "go").stdout == "answer\n"
    provider.script(LOOKS, Reply("Half an", end="length"))
    result = greenbook.run("-m", CHAT, "go")
    assert (result.stdout, result.status != 0) == ("Half an\n", True)


@pytest.mark.slow
def test_with_no_tools_a_pipe_streams(greenbook, provider):
    greenbook.config('tools = ["files"]')
    gate = threading.Event()
    provider.script(Reply(["first", None, " last"], gate=gate))
    front = greenbook.start("-m", CHAT, "--no-tools", "go")
    assert front.stdout.read(5) == b"first"
    gate.set()
    assert front.communicate()[0] == b" last\n"
    assert (provider.requests[0].tools, provider.requests[0].system) == ([], "")


@pytest.mark.slow
def test_default_tools_are_the_users_own_and_for_the_plain_chat(greenbook, provider):
    greenbook.config('tools = ["own.py:mine"]\npersonas.reader.tools = ["read_file"]')
    (greenbook.home / "own.py").write_text("def mine(): ...")
    (greenbook.cwd / "own.py").write_text("raise SystemExit('code from the working folder')")
    (greenbook.cwd / "bot.py").write_text("from greenbook import ChatBot\nclass B(ChatBot): ...")
    for flags, tools in [
        (("-T", "list_files"), ["mine", "list_files"]),
        (("--persona", "reader"), ["read_file"]),
        (("--bot", "bot.py:B", "--chat", "b"), []),
        (("--chat", "b"), []),
    ]:
        result = greenbook.run("-m", CHAT, *flags, "go")
        assert result.status == 0, result.stderr
        assert provider.requests[-1].tools == tools
        assert "off now" not in result.stderr


@pytest.mark.slow
def test_a_command_shows_its_last_lines(greenbook, provider):
    provider.script(Reply(tool_calls=[("shell", {"command": "seq 400"})]), "done")
    result = greenbook.run("-m", CHAT, "-T", "shell", "--yes", "go")
    tail = ["[390 earlier lines]", *map(str, range(391, 401)), "[exit status 0]"]
    assert [line.strip() for line in result.stderr.splitlines()[1:]] == tail
    assert provider.requests[-1].tool_results[0].startswith("1\n2\n")


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        ({"ok": True, "who": None}, '{"ok":true,"who":null}'),
        (["a chart", BinaryContent(b"\x89PNG\r\n\x1a\n", media_type="image/png")], "[image/png]"),
        (None, "done"),
    ],
)
def test_a_result_is_summarised_without_python_syntax(value, shown):
    def fetch():
        return value

    async def summaries():
        events = Chat(ChatBot(TestModel(), tools=[fetch])).stream("go")
        return [event.summary async for event in events if isinstance(event, ToolFinished)]

    [summary] = asyncio.run(summaries())
    assert summary.endswith(shown)


@pytest.mark.slow
def test_a_bots_own_tools_keep_its_remarks_out_of_a_pipe(greenbook, provider):
    (greenbook.cwd / "mine.py").write_text(
        "from greenbook import ChatBot\n"
        f"def stock(): return {{'left': None}}\nbot = ChatBot({CHAT!r}, tools=[stock])"
    )
    provider.script(Reply("Let me look.", tool_calls=[("stock", {})]), "None left.")
    result = greenbook.run("--bot", "mine.py:bot", "-m", CHAT, "go")
    assert result.stdout == "None left.\n"
    assert '← stock: {"left":null}' in result.stderr
