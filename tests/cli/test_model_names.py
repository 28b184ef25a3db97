"""Short names, completion, and the lists of servers."""

import re
from pathlib import Path

import pytest

from greenbook.agent.models.names import current_models
from greenbook.core.config import Config, short_names
from greenbook.core.errors import InputError
from tests.support.provider import MODELS, Failure

CURRENT = [
    "anthropic:claude-haiku-4-5",
    "anthropic:claude-sonnet-4-6",
    "anthropic:claude-sonnet-4-10",
    "openai:gpt-6-sol",
    "deepseek:deepseek-flash",
]
PRICED = ["anthropic:claude-3-sonnet", "openai:gpt-4o", "openai:gpt-4o-mini", "openai:o4-mini"]


@pytest.fixture
def _fixed_lists(monkeypatch):
    """The libraries' own lists change with each of their releases."""
    monkeypatch.setattr(short_names, "hosted_models", lambda: (CURRENT, PRICED))
    monkeypatch.setenv("ANTHROPIC_API_KEY", "k")
    monkeypatch.setenv("OPENAI_API_KEY", "k")
    monkeypatch.delenv("DEEPSEEK_API_KEY", raising=False)


@pytest.fixture
def greenbook(greenbook, tmp_path_factory):
    greenbook.env["XDG_CACHE_HOME"] = str(tmp_path_factory.getbasetemp() / "model-names")
    return greenbook


@pytest.mark.usefixtures("_fixed_lists")
@pytest.mark.parametrize(
    ("short", "used", "full"),
    [
        ("sonnet", ["anthropic:claude-sonnet-4-20250514"], "anthropic:claude-sonnet-4-10"),
        ("Sonnet-4.6", [], "anthropic:claude-sonnet-4-6"),
        ("gpt-4o", [], "openai:gpt-4o"),
        ("4o", ["openai:gpt-4o-mini"], "openai:gpt-4o"),
        ("gpt-4o-2024-08-06", [], "openai:gpt-4o-2024-08-06"),
        ("qwen", ["ollama:qwen3:8b"], "ollama:qwen3:8b"),
        ("flash", [], "deepseek:deepseek-flash"),
        ("flash", ["ollama:glm-flash"], "ollama:glm-flash"),
    ],
)
def test_a_short_name(short, used, full):
    assert short_names.full_name(short, Config(), used) == full


@pytest.mark.usefixtures("_fixed_lists")
@pytest.mark.parametrize(
    ("short", "advice"),
    [
        ("claude", "3 models.*\n  anthropic:claude-haiku-4-5\n"),
        ("mini", "gpt-4o-mini\n  openai:o4-mini"),
        ("sonet", "Did you mean 'sonnet'"),
        ("gtp-4o", "Did you mean 'gpt-4o'"),
        ("mok", "Did you mean 'mock'"),
        ("gemini-2.5-flash", "Write gemini:gemini-2.5-flash"),
        ("tiny.gguf", "local:tiny.gguf"),
        ("?", "Unknown model"),
    ],
)
def test_an_unclear_name(short, advice):
    with pytest.raises(InputError, match=advice):
        short_names.full_name(short, Config(), [])


@pytest.mark.usefixtures("_fixed_lists")
@pytest.mark.parametrize(
    ("typed", "found"),
    [
        ("mo", ["mock"]),
        ("HAI", ["anthropic:claude-haiku-4-5"]),
        ("4o-m", ["openai:gpt-4o-mini"]),
        ("anthropic:hai", ["anthropic:claude-haiku-4-5"]),
        ("openai:hai", []),
        ("ollama:qwen3:", ["ollama:qwen3:8b"]),
    ],
)
def test_completions(typed, found):
    assert short_names.completions(typed, Config(), ["ollama:qwen3:8b"]) == found


@pytest.mark.slow
def test_the_command_says_what_it_chose_and_the_chat_keeps_it(greenbook, provider):
    first = greenbook.run("-m", "sonnet", "hi")
    chosen = re.fullmatch(r"Using (\S+) for 'sonnet'\.\n", first.stderr)[1]
    assert chosen in current_models()
    assert greenbook.run("-c", "again") == (0, "ok\n", "")
    assert {f"anthropic:{request.body['model']}" for request in provider.requests} == {chosen}


@pytest.mark.slow
def test_a_chat_resolves_and_completes_and_runs_a_key_command_once(greenbook, provider):
    greenbook.config(f'key_commands.openai = "echo >> asked; echo {provider.key}"')
    terminal = greenbook.terminal("-m", "mock")
    terminal.say("/model gpt-4o")
    terminal.say("hi")
    assert provider.requests[-1].body["model"] == "gpt-4o"
    assert (greenbook.cwd / "asked").read_text() == "\n"
    terminal.send("/model 4.1-nan\t")
    terminal.wait_for("/model openai:gpt-4.1-nano")


@pytest.mark.slow
def test_a_wrong_full_name_gets_a_near_one_and_is_not_learned(greenbook, provider):
    provider.script(Failure(404, "no such model"))
    assert "Did you mean 'gpt-4o'" in greenbook.run("-m", "openai:gtp-4o", "hi").stderr
    assert greenbook.run("-m", "gtp-4o", "hi").status == 2


@pytest.mark.slow
@pytest.mark.parametrize("server", ["gemini", "openrouter"])
def test_the_documented_servers_work(greenbook, provider, server):
    page = (Path(__file__).parents[2] / "docs" / "settings.md").read_text()
    (model,) = re.findall(rf"greenbook -m {server}:([^\s`]+)", page)
    env = {f"{server.upper()}_API_KEY": provider.key, "OPENAI_API_KEY": "for-openai-alone"}
    env[f"{server.upper()}_BASE_URL"] = f"{provider.url}/v1"
    assert greenbook.run("-m", f"{server}:{model}", "hi", env=env) == (0, "ok\n", "")
    assert (provider.requests[0].wire, provider.requests[0].body["model"]) == ("chat", model)
    assert greenbook.run("models", "list", server, env=env).stdout == f"{server}:gpt-4o-mini\n"


@pytest.mark.slow
def test_a_listed_servers_models_have_short_names(greenbook, provider):
    greenbook.config(
        f'[servers.work]\nbase_url = "{provider.url}"\nwire = "messages"\napi_key_env = "WORK"'
    )
    env = {"WORK": provider.key, "ANTHROPIC_API_KEY": None}
    assert greenbook.run("models", "list", "work", env=env).stdout == "work:claude-haiku-4-5\n"
    assert "work:claude-haiku-4-5" in greenbook.run("-m", "haiku", "hi", env=env).stderr
    refused = greenbook.run("models", "list", "work", env={"WORK": "a-wrong-key-123"})
    assert refused.status == 1
    assert "Check its key" in refused.stderr
    assert "a-wrong-key-123" not in refused.stderr
    assert "Did you mean 'work'" in greenbook.run("models", "list", "wrok").stderr


def test_a_full_name_loads_no_list(greenbook, tmp_path):
    assert greenbook.run("-m", MODELS["chat"], "hi", env={"XDG_CACHE_HOME": tmp_path}).status == 0
    assert not list(tmp_path.rglob("model-names"))
