import json
import re
from itertools import pairwise

import pytest
from pydantic_ai import Agent
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from greenbook import ChatBot, Conversation, chat_with
from greenbook.agent import Status, Window
from greenbook.agent.messages.sizes import message_tokens
from tests.support.provider import MODELS, Failure, Reply

CHAT = MODELS["chat"]


def long_chat(greenbook, turns=300, planted=None):
    messages = [{"role": "system", "content": "You are a waiter."}]
    for number in range(1, turns + 1):
        text = (planted or {}).get(number, f"Small talk number {number} about nothing much at all.")
        messages += [
            {"role": "user", "content": text, "created_at": "2024-03-05T10:00:00Z"},
            {"role": "assistant", "content": f"Reply {number}, which is quite as dull."},
        ]
    (greenbook.cwd / "long.json").write_text(json.dumps({"messages": messages}))
    assert greenbook.run("chats", "import", "long.json", "--name", "a").status == 0


@pytest.mark.slow
@pytest.mark.parametrize("wire", MODELS)
def test_an_old_turn_is_recalled_as_dated_quoted_history(greenbook, provider, wire):
    provider.window = 4096
    long_chat(greenbook, planted={1: "Good evening.", 90: "My locker code is 7391."})
    flags = ("--chat", "a", "-m", MODELS[wire], "--context-window", "4096")
    first, second = greenbook.run(*flags, "What is my locker code?"), greenbook.run(*flags, "ok")
    assert ("outgrown" in first.stderr, second.stderr) == (True, "")
    request = provider.requests[0]
    assert request.system == "You are a waiter."
    assert request.messages[0] == ("user", "Good evening.")
    assert request.messages[-2][1].startswith("Reply 300")
    role, last = request.messages[-1]
    assert role == "user"
    assert re.search(r"(?s)quoted history.*\[2024-03-05\].*User: My locker code is 7391\.", last)
    assert last.endswith("What is my locker code?")
    assert ("cache_control" in json.dumps(request.body)) == (wire == "messages")
    assert greenbook.export("a")[-4]["content"] == "What is my locker code?"


@pytest.mark.slow
@pytest.mark.parametrize("wire", MODELS)
def test_an_overflow_shrinks_the_window_and_the_size_is_remembered(greenbook, provider, wire):
    provider.window = 2500
    long_chat(greenbook)
    assert greenbook.run("--chat", "a", "-m", MODELS[wire], "small talk?")[:2] == (0, "ok\n")
    assert provider.requests[0].rejected
    provider.requests.clear()
    assert greenbook.run("--chat", "a", "more small talk?").status == 0
    assert [request.rejected for request in provider.requests] == [None]


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--context-window", "2000"]])
def test_a_message_that_cannot_fit_is_refused_and_spoils_nothing(greenbook, provider, flags):
    provider.window = 2000
    greenbook.run("--chat", "a", "-m", CHAT, "one")
    result = greenbook.run("-c", *flags, stdin="many words " * 3000)
    assert result.status == 2
    assert "too long" in result.stderr
    greenbook.run("-c", "two")
    assert provider.requests[-1].text == "one\nok\ntwo"


@pytest.mark.slow
@pytest.mark.parametrize("wire", ["chat", "messages"])
def test_a_server_that_cuts_the_prompt_is_found_out(greenbook, provider, wire):
    long_chat(greenbook)
    provider.script(Reply("ok", cached_tokens=7000), Reply("ok", input_tokens=2048))
    assert greenbook.run("--chat", "a", "-m", MODELS[wire], "cached").stderr == ""
    assert "cut the prompt" in greenbook.run("--chat", "a", "cut").stderr
    greenbook.run("--chat", "a", "small talk")
    assert provider.requests[-1].tokens <= 2048


@pytest.mark.slow
def test_pin_compact_and_context(greenbook, provider):
    provider.window = 3000
    greenbook.config("auto_compact = false")
    long_chat(greenbook, turns=150, planted={40: "Zebras are striped."})
    terminal = greenbook.terminal("--chat", "a", "-m", CHAT, "--context-window", "3000")
    terminal.say("/pin 40")
    terminal.say("unrelated")
    assert ("user", "Zebras are striped.") in provider.requests[-1].messages
    terminal.say("/context")
    assert "Pinned turns: 40" in terminal.text
    provider.default = lambda request: Reply("THE SUMMARY")
    terminal.say("/compact")
    summarised = "\n".join(request.text for request in provider.requests[1:])
    assert all(f"Reply {number}," in summarised for number in range(1, 151))
    terminal.say("afterwards")
    assert "THE SUMMARY" in provider.requests[-1].text
    assert "Zebras" in provider.requests[-1].text
    assert "Reply 149" not in provider.requests[-1].text
    assert len(greenbook.export("a")) == 305
    assert not any(request.rejected for request in provider.requests)


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_two_thousand_turns_in_a_small_window(greenbook, provider):
    provider.window = 4096
    provider.default = lambda request: Reply(["Certainly, that is noted and on its way."])
    extras = ["", "def f(x): return {x: [x ** 2]}", "请给我一杯绿茶，谢谢。"]
    texts = ["Hello.", "I order a saffron risotto."]
    texts += [f"Next I order dish {n}. {extras[n % 3]}" for n in range(1997)]
    statuses = greenbook.converse([*texts, "What did I order first?"], model=CHAT, window=4096)
    assert statuses == [0] * 2000
    assert len(provider.requests) == 2000
    assert "saffron risotto" in provider.requests[-1].text
    prefixes = [request.messages[:-1] for request in provider.requests]
    stable = sum(after[: len(before)] == before for before, after in pairwise(prefixes))
    assert stable > 1700


@pytest.mark.slow
def test_a_conversation_survives_an_unannounced_window(provider, monkeypatch):
    for name, value in provider.env.items():
        monkeypatch.setenv(name, value)
    provider.window = 1200
    conversation = Conversation(chat_with(CHAT), system="Be brief.")
    for number in range(80):
        conversation.say("My cat is called Miso." if number == 9 else f"Filler {number}. " * 6)
    conversation.say("What is my cat called?")
    assert "Miso" in provider.requests[-1].messages[-1][1]
    assert len(conversation.messages) == 163


def test_a_tool_loop_stays_within_the_window_and_the_history_stays_whole():
    sizes = []

    def model(messages, info):
        sizes.append(sum(map(message_tokens, messages)))
        calling = messages[-1].parts[-1].part_kind == "user-prompt"
        return ModelResponse([ToolCallPart("dump") if calling else TextPart("done")])

    def dump() -> str:
        return "row " * 3000

    bot = ChatBot(FunctionModel(model), tools=[dump], context_window=2000)
    assert {bot.chat_sync(f"turn {n}").status for n in range(5)} == {Status.ok}
    assert max(sizes) <= 2000
    assert json.dumps(bot.dump_history()).count("row " * 3000) == 5


def test_any_agent_can_use_the_capability():
    seen = []

    def model(messages, info):
        seen[:] = messages
        return ModelResponse([TextPart("ok")])

    agent = Agent(FunctionModel(model), system_prompt="Rules.", capabilities=[Window(600)])
    history = []
    for number in range(60):
        history = agent.run_sync(f"Note {number} " * 4, message_history=history).all_messages()
    assert len(history) == 120
    assert len(seen) < 40
    assert seen[0].parts[0].content == "Rules."


@pytest.mark.slow
@pytest.mark.parametrize("wire", MODELS)
def test_a_long_chat_that_fits_is_sent_whole_and_in_order(greenbook, provider, wire):
    long_chat(greenbook, planted={7: 'Quotes " and 二 and\nlines.'})
    provider.script(Failure(500, retry_after=0.01), Reply(tool_calls=[("list_files", {})]))
    assert greenbook.run("--chat", "a", "-m", MODELS[wire], "-T", "list_files", "last").status == 0
    expected = [(message["role"], message["content"]) for message in greenbook.export("a")[1:-1]]
    assert [request.messages[:601] for request in provider.requests] == [expected] * 3
