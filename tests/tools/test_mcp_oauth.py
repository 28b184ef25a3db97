"""Signing in to a remote MCP server, with a script for a browser."""

import json
import sys

import pytest

from tests.support.provider import MODELS, Reply
from tests.tools.oauth_server import OAuthServer

pytestmark = pytest.mark.slow
ASK = ("-m", MODELS["chat"], "-T", "tracker", "--yes", "How many?")


@pytest.fixture
def server(greenbook):
    browser = greenbook.cwd / "browser.py"
    browser.write_text("import sys, urllib.request\nurllib.request.urlopen(sys.argv[1]).read()")
    greenbook.env["BROWSER"] = f"{sys.executable} {browser} %s"
    with OAuthServer() as made:
        greenbook.config(f'[mcpServers.tracker]\nurl = "{made.url}/mcp"')
        yield made
        made.shutdown()


def agree_to_sign_in(greenbook):
    terminal = greenbook.terminal(*ASK, cols=200)
    terminal.wait_for("Open the browser? [y/N]")
    terminal.line("y")
    return terminal


def test_one_sign_in_serves_later_scripts_until_it_is_revoked(greenbook, provider, server):
    assert agree_to_sign_in(greenbook).exit_status() == 0
    (store,) = (greenbook.home / "mcp-sign-ins").iterdir()
    assert (store.parent.stat().st_mode & 0o777, store.stat().st_mode & 0o777) == (0o700, 0o600)

    server.access = "expired"
    provider.script(Reply(tool_calls=[("count", {})]))
    assert greenbook.run(*ASK).stdout == "ok\n"
    assert server.grants == ["authorization_code", "refresh_token"]
    result = provider.requests[-1].body["messages"][-1]["content"]
    assert json.loads(result) == ["Closed ones are left out.", {"open": 42}]

    server.access = server.refresh = "revoked"
    refused = greenbook.run(*ASK)
    assert refused.status == 1
    assert "`greenbook -T tracker` at a terminal" in refused.stderr


def test_without_a_terminal_no_browser_opens(greenbook, provider, server):
    result = greenbook.run(*ASK)
    assert (result.status, server.challenge, provider.requests) == (1, None, [])
    assert "needs you to sign in" in result.stderr


def test_a_denied_sign_in_says_so(greenbook, server):
    server.denies = True
    terminal = agree_to_sign_in(greenbook)
    terminal.wait_for("Signing in to the MCP server 'tracker' failed")
    assert (terminal.exit_status(), server.grants) == (1, [])


def test_a_server_may_ask_only_when_a_tool_is_called(greenbook, provider, server):
    server.guards = "tools/call"
    provider.script(*[Reply(tool_calls=[("count", {})]), "ok"] * 2)
    terminal = greenbook.terminal(*ASK[:-1], cols=200)
    terminal.say("How many?")
    assert "needs a sign-in" in provider.requests[-1].tool_results[-1]
    terminal.line("Try again")
    terminal.wait_for("Open the browser? [y/N]")
    terminal.line("y")
    terminal.wait_for_prompt()
    assert "42" in provider.requests[-1].tool_results[-1]


def test_a_token_in_the_config_is_sent_as_it_is(greenbook, server):
    server.access = "my-own-token"
    greenbook.config(
        f'[mcpServers.tracker]\nurl = "{server.url}/mcp"\n'
        'headers = { authorization = "Bearer my-own-token" }'
    )
    assert greenbook.run(*ASK).stdout == "ok\n"
    assert not (greenbook.home / "mcp-sign-ins").exists()
