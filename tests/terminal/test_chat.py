import threading

import pytest

from tests.support.provider import MODELS, Reply

CHAT = MODELS["chat"]


def test_a_chat_streams_markdown_and_leaves_on_ctrl_d(greenbook, provider):
    gate = threading.Event()
    provider.script(Reply(["Some **bold** ", "words ", None, "end"], gate=gate))
    terminal = greenbook.terminal("-m", CHAT)
    terminal.wait_for_prompt()
    terminal.line("hello")
    terminal.wait_for("Some bold words")
    gate.set()
    terminal.wait_for("words end")
    terminal.wait_for_prompt()
    terminal.send("\x04")
    assert terminal.exit_status() == 0


@pytest.mark.slow
def test_the_first_order_is_still_sent_after_forty_turns(greenbook, provider):
    terminal = greenbook.terminal("-m", CHAT)
    for number in range(60):
        terminal.say(f"order {number}")
    terminal.say("what did I order first?")
    assert len(provider.requests[-1].messages) == 121
    assert provider.requests[-1].messages[0] == ("user", "order 0")


@pytest.mark.slow
def test_the_basic_commands(greenbook, provider):
    terminal = greenbook.terminal("-m", "mock")
    terminal.say("/help")
    assert "/model [MODEL]" in terminal.text and "/sql" not in terminal.text
    terminal.say("hello")
    terminal.say("/model nonsense")
    assert "Unknown model" in terminal.text
    terminal.say(f"/model {CHAT}")
    terminal.say("/system Speak French.")
    terminal.say("again")
    terminal.say("/new")
    terminal.say("fresh")
    assert [request.text for request in provider.requests] == [
        "Speak French.\nhello\nhello! what can i help you with?\nagain",
        "Speak French.\nfresh",
    ]
    terminal.line("/quit")
    assert terminal.exit_status() == 0


def test_ctrl_c_stops_the_reply_and_keeps_the_chat(greenbook, provider):
    provider.script(Reply("the start ", end="stall"), "second reply")
    terminal = greenbook.terminal("-m", CHAT)
    terminal.wait_for_prompt()
    terminal.line("go")
    terminal.wait_for("the start")
    terminal.send("\x03")
    assert provider.requests[0].disconnected.wait(10)
    terminal.say("again")
    assert "second reply" in terminal.text
    assert "the start" in provider.requests[1].text
