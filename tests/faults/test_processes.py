"""Processes that die, and many at once."""

import json
import os
import signal
import sqlite3
import threading
import time
from contextlib import closing

import psutil
import pytest

from tests.support.crashes import SHOP, crash_rounds
from tests.support.provider import MODELS, Reply
from tests.support.waiting import wait_until

CHAT = MODELS["chat"]


@pytest.mark.slow
@pytest.mark.parametrize("wire", ["chat", "messages"])
@pytest.mark.parametrize("victims", ["front", "engine", "both"])
def test_kill_9_loses_nothing(greenbook, provider, wire, victims):
    provider.script("finished reply", Reply("half said", end="stall"), "whole")
    terminal = greenbook.terminal("-m", MODELS[wire], "--chat", "a")
    terminal.say("one")
    terminal.line("two")
    terminal.wait_for("half said")
    wait_until(lambda: "half said" in greenbook.run("chats", "show", "a").stdout)
    engine = greenbook.engine_of(terminal.pid)
    if victims != "engine":
        os.kill(terminal.pid, signal.SIGKILL)
    if victims != "front":
        engine.kill()
    if victims == "engine":
        terminal.wait_for("The engine stopped")
        terminal.wait_for_prompt()
    assert provider.requests[1].disconnected.wait(10)

    shown = greenbook.run("chats", "show", "a").stdout
    assert "Assistant: finished reply\n\nUser: two\nAssistant: half said\n[unfinished" in shown
    if victims != "engine":
        terminal = greenbook.terminal("-c")
        terminal.wait_for("/retry asks it again")
    terminal.say("/retry")
    assert provider.requests[2].text == "one\nfinished reply\ntwo"
    assert [m["content"] for m in greenbook.export("a")] == [
        "one",
        "finished reply",
        "two",
        "whole",
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("victim", "is_locked"), [("engine", False), ("front", False), ("front", True)]
)
def test_a_killed_turn_knows_which_tools_ran(greenbook, provider, victim, is_locked):
    (greenbook.cwd / "shop.py").write_text(SHOP)
    (ledger := greenbook.cwd / "refunds").touch()
    (greenbook.cwd / "note.txt").write_text("Both came broken.")
    provider.script(
        Reply(
            ["First ", None, "one."],
            tool_calls=[("refund", {"order": "A"})],
            gate=(gate := threading.Event()),
        ),
        Reply(tool_calls=[("refund", {"order": "B", "seconds": 60})]),
        "Checking.",
    )
    chat = ("-m", CHAT, "--chat", "a", "-T", "shop.py:refund")
    front = greenbook.start(*chat, "-f", "note.txt", "Refund A and B")
    wait_until(lambda: provider.requests)
    with closing(sqlite3.connect(greenbook.home / "logbook.db")) as other:
        if is_locked:
            other.execute("BEGIN IMMEDIATE")
        gate.set()
        wait_until(lambda: "B" in ledger.read_text())
        engine = greenbook.engine_of(front.pid)
        (front if victim == "front" else engine).kill()
        front.communicate()

    greenbook.run(*chat, "Go on")
    done, unknown = provider.requests[-1].tool_results
    assert "may have taken effect" in unknown
    assert provider.requests[-1].text.count("Both came broken.") == 1
    with closing(sqlite3.connect(greenbook.home / "logbook.db")) as db:
        blobs = dict(db.execute("SELECT id, data FROM blobs"))
    assert blobs.pop(json.loads(done)["result_id"]) == b"receipt for A"
    assert list(blobs.values()) == [b"Both came broken."]


@pytest.mark.slow
def test_a_tool_waits_until_the_front_has_saved_its_call(greenbook, provider):
    (greenbook.cwd / "shop.py").write_text(SHOP)
    gate = threading.Event()
    provider.script(Reply([None], tool_calls=[("refund", {"order": "A"})], gate=gate))
    front = greenbook.start("-m", CHAT, "-T", "shop.py:refund", "Refund A")
    wait_until(lambda: provider.requests)
    engine = greenbook.engine_of(front.pid)
    front.send_signal(signal.SIGSTOP)
    gate.set()
    time.sleep(0.5)
    front.kill()
    front.communicate()
    wait_until(lambda: not engine.is_running() or engine.status() == psutil.STATUS_ZOMBIE)
    assert not (greenbook.cwd / "refunds").exists()


@pytest.mark.slow
def test_an_engine_that_died_between_turns_is_replaced(greenbook):
    terminal = greenbook.terminal("-m", "mock")
    terminal.say("one")
    engine = greenbook.engine_of(terminal.pid)
    engine.kill()

    def has_ended():
        """A process is a zombie already while its other threads still hold its socket open."""
        try:
            return engine.status() == psutil.STATUS_ZOMBIE and engine.num_threads() == 1
        except psutil.NoSuchProcess:
            return True

    wait_until(has_ended)
    terminal.say("bye")
    assert "a new one is starting" in terminal.text
    assert "2 turns logged" in terminal.text


@pytest.mark.real_model
def test_a_local_model_that_dies_is_replaced(greenbook):
    terminal = greenbook.terminal("-m", "local:HuggingFaceTB/SmolLM2-135M-Instruct")
    terminal.wait_for_prompt()
    terminal.line("Write a long story about a lighthouse keeper.")
    terminal.wait_for("keeper", count=2, timeout=240)
    (server,) = [p for p in greenbook.processes() if "local.server" in " ".join(p.cmdline())]
    server.kill()
    terminal.wait_for("server died")
    terminal.say("/new")
    terminal.line("What is the capital of France?")
    terminal.wait_for("Paris", timeout=120)


@pytest.mark.slow
def test_random_kills(greenbook, provider):
    assert list(crash_rounds(greenbook, provider, rounds=8, seed=1)) == [None] * 8


@pytest.mark.parametrize("wire", ["chat", "messages"])
@pytest.mark.crowd
def test_twenty_at_once_on_a_new_logbook_and_one_chat(greenbook, provider, wire):
    provider.default = lambda request: Reply(f"re {request.messages[-1][1]}")
    running = [greenbook.start("-m", MODELS[wire], "--chat", "a", f"q{n}.") for n in range(20)]
    assert [(p.communicate()[1], p.returncode) for p in running] == [(b"", 0)] * 20
    greenbook.run("--chat", "a", "last")
    texts = [text for _, text in provider.requests[-1].messages]
    assert sorted(zip(texts[:-1:2], texts[1::2], strict=True)) == sorted(
        (f"q{n}.", f"re q{n}.") for n in range(20)
    )
