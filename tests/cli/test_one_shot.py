import json
import os
import sqlite3
import subprocess
import sys
import threading

import pytest

from tests.support.provider import MODELS, Raw, Reply

CHAT = MODELS["chat"]
DEMO = """\
--- transcript ---
System: you are a helpful assistant.
User: hi there
Assistant: hello! what can i help you with?
User: what is your name
Assistant: i am a tiny mock model. no name yet.
User: how is the weather today
Assistant: sunny.
User: okay bye
Assistant: goodbye. 4 turns logged.

turns in history: 9
"""


def test_the_demo(greenbook):
    assert greenbook.run("demo") == (0, DEMO, "")
    assert subprocess.check_output([sys.executable, "-m", "greenbook", "demo"], text=True) == DEMO


@pytest.mark.slow
@pytest.mark.parametrize("model", [*MODELS.values(), "anthropic:claude-sonnet-4-6"])
def test_a_chat_is_found_again_with_its_model_and_system_prompt(greenbook, provider, model):
    provider.script("Tea, *then*.", "You ordered tea.")
    assert greenbook.run("-m", model, "-s", "Be a waiter.", "tea") == (0, "Tea, *then*.\n", "")
    assert greenbook.run("-c", "what", "did I order?") == (0, "You ordered tea.\n", "")
    request = provider.requests[-1]
    assert request.body["stream"] is True
    assert request.system == "Be a waiter."
    assert [text for _, text in request.messages] == ["tea", "Tea, *then*.", "what did I order?"]


def test_words_arrive_before_the_reply_ends(greenbook, provider):
    gate = threading.Event()
    provider.script(Reply(["first", None, " last"], gate=gate))
    process = greenbook.start("-m", CHAT, "go")
    assert os.read(process.stdout.fileno(), 99) == b"first"
    gate.set()
    assert process.communicate()[0] == b" last\n"


def test_piped_input_joins_the_question_or_is_the_question(greenbook, provider):
    greenbook.run("-m", CHAT, "review this", stdin="line 1\nline 2\n")
    greenbook.run("-m", CHAT, stdin="alone\n")
    assert [request.text for request in provider.requests] == [
        "review this\n\nline 1\nline 2",
        "alone",
    ]


@pytest.mark.slow
def test_no_save_reads_the_chat_and_writes_nothing(greenbook):
    assert greenbook.run("-m", "mock", "--no-save", "x").stdout == "noted.\n"
    assert list(greenbook.home.iterdir()) == []
    greenbook.run("-m", "mock", "--chat", "a", "x")
    assert greenbook.run("--chat", "a", "--no-save", "bye").stdout == "goodbye. 2 turns logged.\n"
    assert [message["content"] for message in greenbook.export("a")] == ["x", "noted."]


def test_the_logbook_is_private_and_versioned(greenbook):
    greenbook.run("-m", "mock", "x")
    assert {path.stat().st_mode & 0o777 for path in greenbook.home.glob("logbook*")} == {0o600}
    db = sqlite3.connect(greenbook.home / "logbook.db")
    assert db.execute("SELECT * FROM pragma_journal_mode, pragma_user_version").fetchone() == (
        "wal",
        5,
    )


@pytest.mark.slow
def test_the_default_model_follows_the_environment_then_the_config_then_the_keys(
    greenbook, provider
):
    greenbook.run("x")
    greenbook.run("x", env={"ANTHROPIC_API_KEY": None})
    greenbook.config(f'model = "{CHAT}"')
    greenbook.run("x")
    assert [request.wire for request in provider.requests] == ["messages", "responses", "chat"]
    assert greenbook.run("x", env={"GREENBOOK_MODEL": "mock"}).stdout == "noted.\n"


def test_two_dashes_force_a_question(greenbook):
    assert greenbook.run("--", "demo", env={"GREENBOOK_MODEL": "mock"}).stdout == "noted.\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "env", "status", "advice"),
    [
        (["-m", "antropic:x", "q"], {}, 2, "Did you mean 'anthropic'"),
        (["-m", MODELS["messages"], "q"], {"ANTHROPIC_API_KEY": None}, 1, "Set ANTHROPIC_API_KEY"),
        (["-m", "groq:llama", "q"], {}, 1, "pydantic-ai-slim[groq]"),
        (["-m", "mock"], {}, 2, "no question"),
        (["--nonsense"], {}, 2, "--help"),
        (["--timeout", "soon", "q"], {}, 2, "above zero"),
        (["chats", "show", "nope"], {}, 2, "chats list"),
    ],
)
def test_a_fault_gives_one_message_with_the_fix(greenbook, arguments, env, status, advice):
    result = greenbook.run(*arguments, env=env)
    assert (result.status, result.stdout) == (status, "")
    assert advice in result.stderr
    assert result.stderr.count("\n") == 1


def test_code_in_the_working_folder_is_not_imported(greenbook):
    (greenbook.cwd / "pydantic_ai.py").write_text("raise SystemExit(9)")
    assert greenbook.run("-m", "mock", "x").status == 0


@pytest.mark.slow
def test_recorded_streams(greenbook, provider, shared_data):
    folder = shared_data / "streams"
    for name, about in json.loads((folder / "index.json").read_text()).items():
        if about["outcome"] == "tool_call":
            continue
        provider.script(Raw((folder / name).read_bytes()))
        result = greenbook.run("-m", MODELS[about["wire"]], "q")
        expected = (0, about["text"] + "\n") if about["outcome"] == "reply" else (1, "")
        assert (result.status, result.stdout) == expected, (name, result.stderr)


@pytest.mark.real_model
def test_the_local_model_answers(greenbook):
    model = "local:HuggingFaceTB/SmolLM2-135M-Instruct"
    result = greenbook.run("-m", model, "What is the capital of France?", timeout=280)
    assert result.status == 0, result.stderr
    assert "Paris" in result.stdout
