import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.provider import MODELS, Reply
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

CHAT = MODELS["chat"]
SERVER = Path(__file__).with_name("counter_server.py")


def test_a_stdio_server_asks_keeps_its_state_and_comes_back(greenbook, provider):
    greenbook.config(f"""
        [mcpServers.counter]
        command = "{sys.executable}"
        args = ["{SERVER}"]
        env = {{ LABEL = "${{WORD}}" }}
        autoApprove = ["count"]
    """)
    count = Reply(tool_calls=[("count", {"by": 2})])
    provider.script(count, "one", count, "two", Reply(tool_calls=[("die", {})]), "gone", count)
    terminal = greenbook.terminal("-m", CHAT, "-Tcounter", "-Tread_file", env={"WORD": "sum"})
    terminal.wait_for_prompt()
    terminal.line("count")
    terminal.wait_for('Run count with {"by": 2}?')
    terminal.line("a")
    terminal.wait_for("This chat now allows count. Save")
    terminal.line("n")
    terminal.say("again")
    terminal.line("die")
    terminal.wait_for("Run die with {}?")
    terminal.line("y")
    terminal.say("once more")

    first, second, death, afresh = provider.requests[-1].tool_results
    assert "sum 2" in first and "sum 4" in second and "sum 2" in afresh
    assert "The MCP server 'counter' failed" in death
    assert terminal.text.count("'counter' stopped") == 1
    assert set(provider.requests[0].tools) == {
        "count",
        "die",
        "hang",
        "read_file",
        "counter_read_file",
    }
    assert not any(request.rejected for request in provider.requests)


def test_an_http_server_gets_its_headers_and_may_die(greenbook, provider):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port, number = listener.getsockname()[1], listener.fileno()
        server = subprocess.Popen([sys.executable, SERVER, str(number)], pass_fds=[number])
    try:
        greenbook.config(f"""
            [mcpServers.web]
            url = "http://127.0.0.1:{port}/mcp"
            headers = {{ X-Pass = "${{PASS}}" }}
        """)
        provider.script(Reply(tool_calls=[("count", {"by": 5})]), Reply(tool_calls=[("die", {})]))
        result = greenbook.run("-m", CHAT, "-T", "web", "--yes", "go", env={"PASS": "sesame"})
    finally:
        server.kill()
        server.wait()
    assert (result.status, result.stdout.strip()) == (0, "ok"), result.stderr
    counted, death = provider.requests[-1].tool_results
    assert "total 5" in counted
    assert "The MCP server 'web'" in death


def test_a_server_that_cannot_start_is_named_with_its_last_words(greenbook, provider):
    greenbook.config("""
        [mcpServers.broken]
        command = "sh"
        args = ["-c", "echo starting >&2; echo no database >&2; exit 1"]
    """)
    result = greenbook.run("-m", CHAT, "-T", "broken", "go")
    assert result.status == 1
    assert "The MCP server 'broken' did not start: no database." in result.stderr
    assert not provider.requests


def test_an_interrupted_call_leaves_a_valid_chat_and_no_server(greenbook, provider):
    greenbook.config(f'mcpServers.slow = {{ command = "{sys.executable}", args = ["{SERVER}"] }}')
    provider.script(Reply(tool_calls=[("hang", {})]), Reply(tool_calls=[("count", {"by": 1})]))
    terminal = greenbook.terminal("-m", CHAT, "-T", "slow", "--yes")
    terminal.wait_for_prompt()
    terminal.line("hang")
    wait_until((greenbook.cwd / "hanging").exists)
    terminal.send("\x03")
    terminal.say("count")
    assert "total 1" in provider.requests[-1].tool_results[-1]
    assert not any(request.rejected for request in provider.requests)
    terminal.send("\x04")
    assert terminal.exit_status() == 0
    wait_until(lambda: not greenbook.processes(), 15, "the stuck server to end")
