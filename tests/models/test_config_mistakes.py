"""A bot in someone's program depends only on the parts of the config that its model names."""

import pytest

from greenbook import ChatBot, GreenbookError
from greenbook.agent.models.resolve import resolve_model

SOUND = """
[aliases]
fast = "work:small"
[servers.work]
base_url = "http://127.0.0.1:9/v1"
[key_commands]
anthropic = "echo from-the-command"
"""


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setenv("GREENBOOK_HOME", str(tmp_path))
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    return (tmp_path / "config.toml").write_text


@pytest.mark.slow
@pytest.mark.parametrize(
    "mistake",
    [
        'modle = "x"',
        'timeout = "long"',
        "options.temprature = 1",
        '[personas.test]\nsytem = "x"',
        '[servers.other]\nbase_ulr = "x"',
        "[mcpServers.work]\nargs = 1",
        "model = anthropic:x",
        'system = "a fast test of work',
        '[personas.work]\nsystem = """\ntest it',
        "[servers.workshop\n",
        '[persona.test]\nsystem = "x"',
        '[mcp_servers.anthropic]\ncommand = "x"',
        "[sevrers.other]\n",
    ],
)
def test_a_mistake_elsewhere_is_ignored(config, mistake):
    config(mistake + SOUND)
    assert ChatBot("test").ask_sync("hi").status == "ok"
    assert resolve_model("fast").base_url == "http://127.0.0.1:9/v1/"
    assert resolve_model("anthropic:x").client.api_key == "from-the-command"


@pytest.mark.parametrize(
    ("model", "right", "wrong", "advice"),
    [
        ("fast", "base_url", "base_ulr", "Did you mean 'base_url'"),
        ("fast", '"work:small"', "3", "'aliases.fast' must be text"),
        ("fast", '"work:small"', "work:small", "line 3"),
        ("fast", "[aliases]", "[alias]", "Did you mean 'aliases'"),
        ("work:x", '/v1"', "/v1", "line 5"),
        ("anthropic:x", "[key_commands]", "[key_command]", "Did you mean 'key_commands'"),
        ("anthropic:x", "[key_commands]", "[key_commands", "line 6"),
        ("anthropic:x", "anthropic =", "antropic", "needs a key.*line 7"),
        ("work:x", "[servers.work]", "[serverswork]", "Unknown model.*Did you mean 'servers'"),
        # Each of these would otherwise go to OpenAI itself.
        ("openai:x", "[servers.work]", "[server.openai]", "Did you mean 'servers'"),
        ("openai:x", "[servers.work]", "[servers.openai", "line 4"),
        ("openai:x", "\n[aliases]", "servers = {openai = {\n[aliases]", "needs a fix"),
        ("openai:x", "fast =", '"openai:x"', "line 3"),
    ],
)
def test_a_mistake_in_what_the_model_needs_is_named(config, model, right, wrong, advice):
    config(SOUND.replace(right, wrong))
    with pytest.raises(GreenbookError, match=advice):
        ChatBot(model)
