"""The harness itself: if it were lax, the tests built on it would prove nothing."""

import asyncio
import json
import sys
import threading
from contextlib import closing
from http.client import HTTPConnection, IncompleteRead

import pytest
from pydantic_ai import Agent
from pydantic_ai.exceptions import ModelAPIError, ModelContextWindowExceededError

from tests.support.provider import MODELS, Failure, Raw, Reply
from tests.support.terminal import Terminal

wires = pytest.mark.parametrize("wire", MODELS)
USER = {"role": "user", "content": "hi"}


@pytest.fixture
def agent(provider, monkeypatch, wire):
    monkeypatch.setattr("pydantic_ai.BANNER_ENABLED", False)
    for name, value in {**provider.env, "no_proxy": "127.0.0.1"}.items():
        monkeypatch.setenv(name, value)

    def double(number: int) -> int:
        return number * 2

    return Agent(MODELS[wire], instructions="Be brief.", tools=[double])


def ask(agent, text, streamed=True):
    async def drain(context, events):
        async for _ in events:
            pass

    async def run():
        async with agent:
            return await agent.run(text, event_stream_handler=drain if streamed else None)

    return asyncio.run(run())


def post(provider, wire, items, key=None, **fields):
    path = "chat/completions" if wire == "chat" else wire
    body = {"model": "m", "max_tokens": 9, "stream": True, **fields}
    body["input" if wire == "responses" else "messages"] = items
    connection = HTTPConnection(provider.url.removeprefix("http://"), timeout=30)
    headers = {"authorization": f"Bearer {key or provider.key}"}
    connection.request("POST", f"/v1/{path}", json.dumps(body), headers)
    response = connection.getresponse()
    connection.sock.close()  # the response now holds the socket's last reference
    return closing(response)


@wires
@pytest.mark.parametrize("streamed", [True, False])
def test_the_real_sdk_thinks_calls_a_tool_and_answers(provider, agent, streamed):
    provider.script(
        Reply(thinking="Use the tool.", tool_calls=[("double", {"number": 21})]),
        Reply("It is 42, 四十二.", input_tokens=100, cached_tokens=60),
    )
    result = ask(agent, "Twice 21?", streamed)
    assert result.output == "It is 42, 四十二."
    assert (result.response.usage.input_tokens, result.response.usage.cache_read_tokens) == (
        100,
        60,
    )
    assert result.all_messages()[1].thinking == "Use the tool."
    last = provider.requests[1]
    assert (last.system, last.tools, last.tool_results) == ("Be brief.", ["double"], ["42"])
    assert last.messages[0] == ("user", "Twice 21?")


@wires
def test_the_real_sdk_recognises_limits_and_faults(provider, agent):
    provider.script(Reply("Half a", end="length"), Reply("Half a", end="error"))
    assert ask(agent, "hi").response.finish_reason == "length"
    with pytest.raises(ModelAPIError, match=r"Overloaded|server had an error"):
        ask(agent, "hi")
    provider.window = 200
    with pytest.raises(ModelContextWindowExceededError):
        ask(agent, "word " * 300)


def said(*blocks):
    return [USER, {"role": "assistant", "content": list(blocks)}, USER]


def chat_call(arguments):
    call = {"id": "c", "function": {"name": "f", "arguments": arguments}}
    return [USER, {"role": "assistant", "tool_calls": [call]}]


@pytest.mark.parametrize(
    ("wire", "items", "reason"),
    [
        ("chat", [], "empty array"),
        ("chat", chat_call("{}"), "must be followed by tool messages"),
        ("chat", chat_call('{"a'), "valid JSON"),
        ("chat", [{"role": "tool", "tool_call_id": "c", "content": "1"}], "must be a response"),
        ("responses", [{**USER, "id": "chatcmpl-1"}], "begins with 'msg'"),
        ("responses", [{"type": "reasoning", "id": "rs_1"}], "not found"),
        ("responses", [{"type": "function_call_output", "call_id": "c", "output": ""}], "No tool"),
        ("messages", [{"role": "assistant", "content": "hi"}], "first message"),
        ("messages", said({"type": "text", "text": " \n"}), "non-whitespace"),
        ("messages", said({"type": "thinking", "thinking": "x", "signature": "s"}), "signature"),
        ("messages", said({"type": "tool_use", "id": "a.b", "name": "f", "input": {}}), "pattern"),
        ("messages", said({"type": "tool_use", "id": "a", "name": "f", "input": {}}), "without"),
        ("messages", said(*[{"type": "text", "text": "x", "cache_control": "y"}] * 5), "Found 5"),
    ],
)
def test_a_bad_request_is_rejected(provider, wire, items, reason):
    with post(provider, wire, items) as response:
        assert response.status in (400, 404)
        assert reason in json.load(response)["error"]["message"]
    assert reason in provider.requests[0].rejected


@wires
def test_failures_recordings_and_cuts(provider, wire):
    provider.script(Failure(429, retry_after=2), Raw(b"a\r\n\r\nb"), Reply("Half", end="cut"))
    with post(provider, wire, [USER], key="wrong") as response:
        assert response.status == 401
    with post(provider, wire, [USER], model="no-such-model") as response:
        assert response.status == 404
    with post(provider, wire, [USER]) as response:
        assert (response.status, response.headers["retry-after"]) == (429, "2")
    with post(provider, wire, [USER]) as response:
        assert response.read() == b"a\r\n\r\nb"
    with post(provider, wire, [USER]) as response, pytest.raises(IncompleteRead):
        response.read()


@wires
def test_a_gate_holds_a_reply_and_a_stall_notices_the_client_leave(provider, wire):
    gate = threading.Event()
    provider.script(Reply(["before", None, "after"], gate=gate, end="stall"))
    with post(provider, wire, [USER]) as response:
        assert any(b"before" in line for line in response)
        gate.set()
        assert any(b"after" in line for line in response)
        assert not provider.requests[0].disconnected.is_set()
    assert provider.requests[0].disconnected.wait(30)


def test_the_terminal_keeps_scrollback_and_follows_the_prompt():
    program = (
        "from prompt_toolkit import prompt\n"
        "print(*range(30), '\\x1b[2m' + 'x' * 50 + '\\x1b[0m', sep='\\n')\n"
        "while (text := prompt('> ')) != 'quit': print(ascii(text))\n"
        "raise SystemExit(3)"
    )
    env = {"TERM": "xterm-256color", "LANG": "C.UTF-8"}
    with Terminal([sys.executable, "-c", program], env=env, rows=10, cols=40) as terminal:
        terminal.wait_for_prompt()
        terminal.paste("a\nb")
        terminal.line()
        terminal.wait_for_prompt()
        assert r"'a\nb'" in terminal.screen
        terminal.resize(5, 60)
        terminal.line("quit")
        assert terminal.exit_status() == 3
        assert terminal.text.startswith("\n".join([*map(str, range(30)), "x" * 50]))
        with pytest.raises(AssertionError, match="output has ended"):
            terminal.wait_for("never printed")


def test_a_process_left_behind_is_reported(greenbook):
    terminal = greenbook.shell("trap '' HUP; sleep 60 >/dev/null 2>&1 & echo started")
    terminal.wait_for("started")
    with pytest.raises(AssertionError, match="left behind"):
        greenbook.close(patience=0)
