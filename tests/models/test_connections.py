"""Connections are used again, as counted by the server."""

import asyncio
import multiprocessing
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from greenbook import ChatBot
from greenbook.agent.models.http import http_client
from tests.agent.kit import double, streamed
from tests.support.provider import MODELS, Failure, Reply

CHAT = MODELS["chat"]


@pytest.fixture(autouse=True)
def environment(provider, monkeypatch, tmp_path):
    for name, value in (provider.env | {"GREENBOOK_HOME": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)


async def say(bot, how):
    if how == "stream":
        return [event async for event in bot.stream("hi")][-1].narrative
    return (await bot.chat("hi")).narrative


@pytest.mark.slow
@pytest.mark.parametrize("wire", MODELS)
@pytest.mark.parametrize("how", ["chat", "stream"])
def test_five_turns_share_one_connection(provider, wire, how):
    provider.script(Failure(429, retry_after=0.01), Reply(tool_calls=[("double", {})]))
    bot = ChatBot(MODELS[wire], tools=[double])

    async def turns():
        return [await say(bot, how) for _ in range(5)]

    assert asyncio.run(turns()) == ["ok"] * 5
    assert (len(provider.requests), provider.connections_opened) == (7, 1)


def test_blocking_calls_share_one_connection_across_bots_and_wires(provider):
    for bot in map(ChatBot, MODELS.values()):
        assert [bot.chat_sync("hi").narrative for _ in range(5)] == ["ok"] * 5
    assert provider.connections_opened == 1


def test_each_loop_has_its_own_connection_and_closes_it(provider):
    bot = ChatBot(CHAT)
    with ThreadPoolExecutor(2) as threads:
        responses = list(threads.map(lambda _: asyncio.run(bot.ask("hi")), range(4)))
    assert [response.narrative for response in responses] == ["ok"] * 4
    assert provider.connections_opened == 4
    assert all(request.disconnected.wait(10) for request in provider.requests)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_opens_its_own_connection(provider):
    bot = ChatBot(CHAT)
    bot.chat_sync("before")
    child = multiprocessing.get_context("fork").Process(target=bot.chat_sync, args=["child"])
    child.start()
    child.join(30)
    child.kill()
    child.join()
    assert bot.chat_sync("after").narrative == "ok"
    assert [request.messages[-1][1] for request in provider.requests] == [
        "before",
        "child",
        "after",
    ]
    assert provider.connections_opened == 2


@pytest.mark.slow
@pytest.mark.parametrize("wire", MODELS)
@pytest.mark.parametrize("loss", ["close_connections", "forget_connections"])
def test_connections_lost_while_idle_cost_no_turn(provider, wire, loss):
    bots = [ChatBot(MODELS[wire]) for _ in range(3)]

    async def turns():
        await asyncio.gather(*(say(bot, "stream") for bot in bots))
        getattr(provider, loss)()
        return [await say(bots[0], "stream") for _ in range(2)]

    assert asyncio.run(turns()) == ["ok", "ok"]
    assert len(provider.requests) == 5


def test_a_request_that_fails_on_a_new_connection_is_not_sent_again(provider):
    provider.default = lambda request: provider.close_connections() or "unsent"
    assert "was cut" in streamed(ChatBot(CHAT), "hi")[1].reason
    assert len(provider.requests) == 1


def test_a_connection_outlasts_a_long_pause_and_is_probed_meanwhile(provider, monkeypatch):
    async def two_requests():
        await http_client().get(provider.url)
        clock = time.monotonic
        monkeypatch.setattr(time, "monotonic", lambda: clock() + 50 * 60)
        response = await http_client().get(provider.url)
        connection = response.extensions["network_stream"].get_extra_info("socket")
        return connection.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)

    assert asyncio.run(two_requests())
    assert provider.connections_opened == 1


@pytest.mark.slow
@pytest.mark.parametrize("wire", MODELS)
def test_a_terminal_chat_keeps_its_connection_and_outlives_it(greenbook, provider, wire):
    terminal = greenbook.terminal("-m", MODELS[wire])
    for line in ("one", "/system Be brief.", "two", "/new", "three"):
        terminal.say(line)
    assert (len(provider.requests), provider.connections_opened) == (3, 1)
    for lose in (provider.close_connections, provider.forget_connections):
        lose()
        provider.script(f"after {lose.__name__}")
        terminal.say("again")
        assert f"after {lose.__name__}" in terminal.text
    assert (len(provider.requests), provider.connections_opened) == (5, 3)
