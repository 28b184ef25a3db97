"""What an MCP server offers reaches each provider in a form that it takes."""

import sys
from pathlib import Path

import pytest
from pydantic_ai import BinaryContent, ToolReturn

from greenbook import ChatBot
from greenbook.agent import Status
from greenbook.agent.tools.limits import ToolLimits
from greenbook.agent.tools.media import SendableToolFiles
from tests.support.provider import MODELS, Failure, Reply
from tests.tools.refusals import checked_tools, files_in

SERVER = Path(__file__).with_name("awkward_server.py")
PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)
ZIP = BinaryContent(b"PK\3\4" + bytes(20), media_type="application/zip")
TOKEN = "hvs.7Qm2Xc9LpR4tVb8N"
LOOSE_SERVER = """
import json, sys

ping = {"name": "ping", "inputSchema": {}}
union = {"name": "union", "inputSchema": {"anyOf": [{"properties": {"a": {}}}]}}
hello = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
answers = {
    "initialize": {"result": hello | {"serverInfo": {"name": "loose", "version": "1"}}},
    "tools/list": {"result": {"tools": [ping, union, ping]}},
}
for message in map(json.loads, sys.stdin):
    if "id" in message:
        answer = answers.get(message["method"], {"error": {"code": -32601, "message": "No."}})
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **answer}), flush=True)
"""
TEXT_FOR_FILE = {
    "zip": "(application/zip, 24 bytes). It was not sent",
    "unlabelled": "(application/octet-stream, 40 bytes). It was not sent",
    "tiff": "(image/tiff, 24 bytes). It was not sent",
    "empty": "(image/png, 0 bytes). It was not sent",
    "svg": "<svg>a circle</svg>",
    "csv": "city\nKöln",
    "wav": "audio/wav",
    "settings": '"[key]"',
    "mislabelled": "",
}


@pytest.mark.slow
@pytest.mark.parametrize("wire", MODELS)
def test_an_awkward_server_works_on_every_wire(greenbook, provider, wire):
    greenbook.config(f"""
        [mcpServers.odd]
        command = "{sys.executable}"
        args = ["{SERVER}"]
        env = {{ VAULT_TOKEN = "{TOKEN}" }}
    """)
    calls = [("find_user", {"id": 7}), ("__", {"_filter": "new", "ids__": [1]})]
    provider.script(Reply(tool_calls=calls + [("fetch", {"name": n}) for n in TEXT_FOR_FILE]))
    provider.default = lambda request: (
        Failure(400, "Content blocks are expected to be either text or image_url type.")
        if any(kind.startswith("audio") for kind, _ in files_in(request))
        else "ok"
    )
    result = greenbook.run("-m", MODELS[wire], "-T", "odd", "--yes", "go")
    assert (result.status, result.stdout.strip()) == (0, "ok"), result.stderr

    last = provider.requests[-1]
    schemas = checked_tools(last)
    assert len(schemas) == 7
    assert list(schemas["find_user"]["properties"]) == ["id", "email"]
    assert "Call find.user before all else.\nIts tool find.user is named find_user" in last.system
    found, searched, *fetched = last.tool_results
    assert found == "find.user got {'id': 7}"
    assert searched == "検索 got {'$filter': 'new', 'ids[]': [1]}"
    for expected, got in zip(TEXT_FOR_FILE.values(), fetched, strict=True):
        assert expected in got
    assert files_in(last) == [("image/png", PNG)]

    # The saved chat, which still holds the zip, goes on with Anthropic.
    assert greenbook.run("-c", "-m", MODELS["messages"], "--yes", "more").status == 0
    assert files_in(provider.requests[-1]) == [("image/png", PNG)]
    assert not any(request.rejected for request in provider.requests)


@pytest.mark.slow
def test_a_tool_with_no_type_or_listed_twice_costs_no_other_tool(greenbook, provider):
    """The SDK's own server would refuse to send this list."""
    (greenbook.cwd / "loose.py").write_text(LOOSE_SERVER)
    greenbook.config(f'mcpServers.loose = {{ command = "{sys.executable}", args = ["loose.py"] }}')
    result = greenbook.run("-m", MODELS["messages"], "-T", "loose", "go")
    assert result.status == 0, result.stderr
    schemas = checked_tools(provider.requests[-1])
    assert {name: list(schema["properties"]) for name, schema in schemas.items()} == {
        "ping": [],
        "union": ["a"],
    }


@pytest.fixture
def bot_with(provider, monkeypatch, tmp_path):
    for name, value in (provider.env | {"GREENBOOK_HOME": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)

    def make(result):
        def fetch():
            return result

        bot = ChatBot(MODELS["messages"], tools=[fetch])
        bot.add_capability(SendableToolFiles())
        bot.add_capability(ToolLimits(30))
        provider.script(Reply(tool_calls=[("fetch", {})]))
        return bot

    return make


def test_a_file_that_the_provider_refuses_is_left_out_from_then_on(provider, bot_with, capsys):
    bot = bot_with(BinaryContent(PNG, media_type="image/png"))
    provider.default = lambda r: Failure(400, "Could not process image") if files_in(r) else "ok"
    assert [bot.chat_sync(text).narrative for text in ("go", "more")] == ["ok", "ok"]
    assert [len(files_in(request)) for request in provider.requests] == [0, 1, 0, 0]
    assert "the provider refused it" in provider.requests[-1].tool_results[0]
    assert capsys.readouterr().err.count("answered without them") == 1


def test_a_refusal_with_another_cause_is_reported_and_blames_no_file(provider, bot_with, capsys):
    bot = bot_with(BinaryContent(PNG, media_type="image/png"))
    provider.script(*[Failure(400, "Bad option")] * 2, Reply(tool_calls=[("fetch", {})]))
    response = bot.chat_sync("go")
    assert response.status is Status.error and "Bad option" in response.reason
    assert bot.chat_sync("again").narrative == "ok"
    assert files_in(provider.requests[-1]) == [("image/png", PNG)]
    assert not capsys.readouterr().err


@pytest.mark.parametrize("result", [["see", ZIP], ("see", ZIP), ToolReturn("see", content=[ZIP])])
def test_a_file_among_other_results_is_replaced_too(provider, bot_with, result):
    assert bot_with(result).chat_sync("go").narrative == "ok"
    assert "see" in provider.requests[-1].text
    assert "(application/zip, 24 bytes). It was not sent" in provider.requests[-1].text


def test_your_own_function_gets_a_name_and_schema_that_providers_take(greenbook, provider):
    source = "def größe(at: tuple[int, int]):\n    return sum(at)"
    (greenbook.cwd / "own.py").write_text(source, encoding="utf-8")
    provider.script(Reply(tool_calls=[("gr__e", {"at": [2, 3]})]))
    assert greenbook.run("-m", MODELS["chat"], "-T", "own.py:größe", "go").status == 0
    assert list(checked_tools(provider.requests[-1])) == ["gr__e"]
    assert provider.requests[-1].tool_results == ["5"]
