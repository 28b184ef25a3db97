"""McpServer as a library user has it, with real server processes."""

import asyncio
import gc
import json
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from fastmcp.client.transports import StdioTransport
from pydantic_ai import Agent, DeferredToolRequests, FunctionToolset
from pydantic_ai.exceptions import UserError
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel

from greenbook import Chat, ChatBot, GreenbookError
from greenbook.agent import McpServer, Status
from greenbook.agent.tools import mcp_connection
from tests.support.waiting import wait_until

SERVER = Path(__file__).with_name("counter_server.py")
ROOT = Path(__file__).parents[2]


def obey(messages, info):
    """Calls the tool that the prompt names, and repeats its result."""
    last = messages[-1].parts[-1]
    if isinstance(last, ToolReturnPart):
        return ModelResponse([TextPart(str(last.content))])
    if last.content == "list":
        return ModelResponse([TextPart(" ".join(tool.name for tool in info.function_tools))])
    return ModelResponse([ToolCallPart(*json.loads(last.content))])


def counter(name="counter", **options):
    options = {"requires_approval": False, "env": {"MORE_TOOLS": "1", "LABEL": name}} | options
    return McpServer(name, command=sys.executable, args=[SERVER], **options)


def agent_with(*toolsets):
    return Agent(FunctionModel(obey), toolsets=toolsets, output_type=[str, DeferredToolRequests])


async def call(agent, tool, **arguments):
    return (await agent.run(json.dumps([tool, arguments]))).output


def pid_of(agent):
    return int(asyncio.run(call(agent, "echo", text="pid")).split()[-1])


def running():
    return [p for p in psutil.Process().children() if str(SERVER) in " ".join(p.cmdline())]


@pytest.fixture
def server():
    made = counter()
    yield made
    asyncio.run(made.aclose())
    assert not running()


@pytest.mark.slow
def test_one_process_serves_many_chats_threads_and_loops(server):
    agent = agent_with(server)
    assert not running()

    async def crowd(group):
        return await asyncio.gather(*(call(agent, "echo", text=f"{group}.{n}") for n in range(10)))

    with ThreadPoolExecutor(3) as pool:
        groups = list(pool.map(lambda group: asyncio.run(crowd(group)), range(3)))
    (process,) = running()
    assert groups == [[f"{g}.{n} from {process.pid}" for n in range(10)] for g in range(3)]
    assert [asyncio.run(call(agent, "count", by=2)) for _ in "ab"] == ["counter 2", "counter 4"]


@pytest.mark.slow
def test_a_dead_server_is_started_again_once(server, capsys):
    agent = agent_with(server)
    os.kill(pid_of(agent), signal.SIGKILL)

    async def crowd():
        return await asyncio.gather(*(call(agent, "count", by=1) for _ in range(10)))

    assert "counter 10" in asyncio.run(crowd())
    assert len(running()) == 1
    assert capsys.readouterr().err.count("'counter' stopped") == 1


@pytest.mark.slow
def test_a_server_that_is_busy_with_one_chat_is_not_taken_for_dead(server, monkeypatch):
    agent = agent_with(server)
    pid = pid_of(agent)
    monkeypatch.setattr(mcp_connection, "_SECONDS_TO_ANSWER", 0.5)

    async def both():
        slow = asyncio.create_task(call(agent, "echo", text="slow", seconds=1.5))
        await asyncio.sleep(0.4)
        return await asyncio.gather(slow, call(agent, "echo", text="quick"))

    assert asyncio.run(both()) == [f"slow from {pid}", f"quick from {pid}"]


@pytest.mark.slow
def test_a_chat_that_gives_up_does_not_spoil_the_start_for_another(server):
    async def both():
        first, second = (asyncio.create_task(call(agent_with(server), "count", by=1)) for _ in "ab")
        await asyncio.sleep(0.1)
        first.cancel()
        return await second

    assert asyncio.run(both()) == "counter 1"


@pytest.mark.slow
def test_closing_ends_the_process_even_while_it_starts(server):
    async def story():
        starting = asyncio.create_task(server.start())
        while not running():
            await asyncio.sleep(0.01)
        await server.aclose()
        assert not running()
        with pytest.raises(GreenbookError, match="was closed while it started"):
            await starting
        async with server:
            assert await call(agent_with(server), "count", by=1) == "counter 1"
            assert len(running()) == 1
        assert not running()

    asyncio.run(story())


@pytest.mark.slow
def test_approval_is_needed_unless_it_is_limited_and_a_dropped_server_ends():
    default = agent_with(McpServer("counter", command=sys.executable, args=[SERVER]))
    assert asyncio.run(call(default, "count", by=1)).approvals[0].tool_name == "count"
    limited = agent_with(counter(requires_approval=["read_file"]), FunctionToolset([read_file]))
    assert asyncio.run(call(limited, "count", by=1)) == "counter 1"
    assert asyncio.run(call(limited, "counter_read_file")).approvals
    with pytest.raises(UserError, match="Did you mean 'count'"):
        asyncio.run(call(agent_with(counter(requires_approval=["cuont"])), "count", by=1))
    del default, limited
    wait_until(lambda: gc.collect() >= 0 and not running())


def read_file():
    return "from the function"


@pytest.mark.slow
def test_each_run_settles_its_own_name_clashes(server, capsys):
    async def story():
        async with counter("other") as other:
            clashing = agent_with(server, other, FunctionToolset([read_file]))
            return await asyncio.gather(
                call(clashing, "read_file"),
                call(clashing, "counter_read_file"),
                call(clashing, "other_count", by=3),
                call(agent_with(server), "read_file"),
                call(agent_with(server.prefixed("a"), other.prefixed("b")), "b_count", by=0),
            )

    *results, prefixed = asyncio.run(story())
    assert results == ["from the function", "from the server", "other 3", "from the server"]
    assert prefixed.startswith("other")
    assert capsys.readouterr().err.count("is named counter_read_file") == 1


@pytest.mark.slow
def test_chats_pause_for_a_call_and_resume_it_from_any_loop(tmp_path):
    guarded = counter(requires_approval=["count"])
    bot = ChatBot(FunctionModel(obey), tools=[guarded, read_file])
    chats = [Chat(bot, name, tmp_path / "app.db", tool_timeout=1) for name in "ab"]
    asyncio.run(guarded.start())
    first, second = (chat.send_sync('["count", {"by": 2}]').pending[0] for chat in chats)
    assert asyncio.run(chats[1].resume({second.id: True})).narrative == "counter 2"
    assert chats[0].resume_sync({first.id: True}).narrative == "counter 4"
    assert chats[0].send_sync('["counter_read_file", {}]').narrative == "from the server"
    lent = ChatBot(FunctionModel(obey)).ask_sync('["read_file", {}]', extra_tools=[guarded])
    assert lent.narrative == "from the server"
    own = Chat(ChatBot(FunctionModel(obey)), tools=[guarded, read_file])
    assert own.send_sync('["counter_read_file", {}]').narrative == "from the server"
    assert "time limit" in chats[0].send_sync('["echo", {"text": "", "seconds": 1.5}]').narrative
    asyncio.run(guarded.aclose())


def test_a_server_that_cannot_start_fails_the_turn_by_name():
    bot = ChatBot(FunctionModel(obey), tools=[McpServer("absent", command="no-such-program")])
    response = Chat(bot).send_sync("list")
    assert response.status is Status.error
    assert "The MCP server 'absent' did not start" in response.reason
    assert "no-such-program" in response.reason


@pytest.mark.slow
def test_pydantic_ais_own_toolset_serves_concurrent_chats():
    transport = StdioTransport(sys.executable, [str(SERVER)], keep_alive=False)
    bot = ChatBot(FunctionModel(obey), tools=[MCPToolset(transport)])

    async def crowd():
        return await asyncio.gather(*(Chat(bot).send('["count", {"by": 1}]') for _ in range(10)))

    responses = asyncio.run(crowd())
    assert [response.trace.tool_calls[0].success for response in responses] == [True] * 10
    assert "total 10" in {response.narrative for response in responses}
    assert not running()


@pytest.mark.slow
def test_a_url_gets_its_headers():
    async def count(**options):
        url = f"http://127.0.0.1:{port}/mcp"
        async with McpServer("web", url=url, requires_approval=False, **options) as web:
            return await call(agent_with(web), "count", by=5)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        port, number = listener.getsockname()[1], listener.fileno()
        process = subprocess.Popen([sys.executable, SERVER, str(number)], pass_fds=[number])
    try:
        assert asyncio.run(count(headers={"X-Pass": "sesame"})) == "total 5"
        with pytest.raises(GreenbookError, match="'web' did not answer"):
            asyncio.run(count())
    finally:
        process.kill()
        process.wait()


@pytest.mark.slow
def test_a_failed_start_is_tried_again_by_the_next_turn(tmp_path):
    script = 'test -e ready || { echo "not ready" >&2; exit 1; }; exec "$0" "$1"'
    args = ["-c", script, sys.executable, SERVER]
    late = McpServer("late", command="sh", args=args, cwd=tmp_path, requires_approval=False)
    with pytest.raises(GreenbookError, match="'late' did not start: not ready"):
        asyncio.run(call(agent_with(late), "count", by=1))
    (tmp_path / "ready").touch()
    assert asyncio.run(call(agent_with(late), "count", by=1)) == "total 1"
    asyncio.run(late.aclose())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either a command or a url"),
        ({"command": "x", "url": "http://127.0.0.1/"}, "either a command or a url"),
        ({"url": "127.0.0.1/mcp"}, "http:// or https://"),
        ({"command": "x", "args": "a b"}, "args .* as a list"),
        ({"command": "x", "requires_approval": "count"}, "requires_approval .* as a list"),
    ],
)
def test_wrong_arguments_are_refused_at_once(options, message):
    with pytest.raises(GreenbookError, match=message):
        McpServer("wrong", **options)


PROGRAM = """
import sys
import greenbook.agent
assert not {"mcp", "fastmcp"} & set(sys.modules)

from tests.tools.test_mcp_server import *

agent = agent_with(counter())
print(pid_of(agent), flush=True)
if not os.fork():
    print(pid_of(agent), flush=True)
    sys.exit()
os.wait()
print(pid_of(agent), flush=True)

async def leave_it_stuck():
    task = asyncio.create_task(call(agent, "echo", text="", seconds=600))
    await asyncio.sleep(0.5)

asyncio.run(leave_it_stuck())
"""


@pytest.mark.slow
def test_a_program_and_its_fork_have_a_server_each_and_leave_none():
    done = subprocess.run(
        [sys.executable, "-Wignore::DeprecationWarning", "-c", PROGRAM],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    parent, child, parent_again = map(int, done.stdout.split())
    assert parent == parent_again != child
    assert not psutil.pid_exists(parent) and not psutil.pid_exists(child)
