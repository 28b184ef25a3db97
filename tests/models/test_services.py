"""Gemini and OpenRouter, played by the loopback provider."""

import asyncio
import json
from dataclasses import dataclass

import pytest
from pydantic_ai import Agent

from greenbook import ChatBot
from greenbook.core.config import Config, Server
from greenbook.core.config.models import (
    DEFAULT_FOR_KEY,
    SERVICES,
    choose_model,
    default_model,
)
from greenbook.core.errors import ModelError
from tests.support.provider import Failure, Raw

ROUTED = "openrouter:google/gemini-3-pro"
CALL = {"id": "c1", "type": "function", "function": {"name": "list_files", "arguments": "{}"}}
UPSTREAM = {
    "code": 400,
    "message": "Provider returned error",
    "metadata": {"raw": json.dumps([{"error": {"message": "The image is too small."}}])},
}


def stream(*deltas, finish="tool_calls"):
    head = {"id": "gen-1", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
    choices.append({"index": 0, "delta": {}, "finish_reason": finish})
    events = [*(json.dumps(head | {"choices": [choice]}) for choice in choices), "[DONE]"]
    return Raw("".join(f"data: {event}\n\n" for event in events).encode())


def env_for(service, provider):
    name = service.upper()
    return {f"{name}_API_KEY": provider.key, f"{name}_BASE_URL": f"{provider.url}/v1"}


def sent_calls(provider):
    """The assistant's message with the tool call, in each request after the first."""
    return [
        next(message for message in request.body["messages"] if message.get("tool_calls"))
        for request in provider.requests[1:]
    ]


@pytest.mark.parametrize("service", SERVICES)
def test_a_service_needs_its_own_key_and_is_never_the_default(service, monkeypatch):
    variable = f"{service.upper()}_API_KEY"
    for name in (*DEFAULT_FOR_KEY, variable, "GREENBOOK_MODEL", f"{service.upper()}_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(ModelError, match=f"Set {variable}"):
        choose_model(f"{service}:a/b", Config())
    monkeypatch.setenv(variable, "its-key")
    choice = choose_model(f"{service}:a/b", Config())
    assert (choice.base_url, choice.api_key) == (SERVICES[service], "its-key")
    assert default_model(Config()) == "local"

    own = Config(servers={service: Server("http://127.0.0.1/own", wire="messages")})
    choice = choose_model(f"{service}:a/b", own)
    assert (choice.target, choice.api_key) == ("anthropic:a/b", "no-key")


def test_openrouter_is_known_by_its_address_too():
    config = Config(servers={"router": Server(SERVICES["openrouter"])})
    assert choose_model("router:a/b", config).target == "openrouter:a/b"


@pytest.mark.slow
@pytest.mark.parametrize("has_entry", [False, True])
def test_openrouter_gets_its_reasoning_back(greenbook, provider, has_entry):
    env = env_for("openrouter", provider)
    if has_entry:
        url = env.pop("OPENROUTER_BASE_URL")
        greenbook.config(
            f'[servers.openrouter]\nbase_url = "{url}"\napi_key_env = "OPENROUTER_API_KEY"'
        )
    detail = {"type": "reasoning.encrypted", "data": "c2ln", "id": "c1"}
    detail["format"] = "google-gemini-v1"
    provider.script(stream({"reasoning_details": [detail], "tool_calls": [CALL | {"index": 0}]}))
    assert greenbook.run("-m", ROUTED, "-T", "list_files", "hi", env=env).stdout == "ok\n"
    ((sent,),) = [message["reasoning_details"] for message in sent_calls(provider)]
    assert detail.items() <= sent.items()


@pytest.mark.slow
def test_gemini_gets_its_signature_back_also_in_a_resumed_chat(greenbook, provider):
    env, extra = env_for("gemini", provider), {"google": {"thought_signature": "c2ln"}}
    # Gemini gives its calls no index, and ends with "stop".
    calls = [CALL | {"extra_content": extra}, CALL | {"id": "c2"}]
    provider.script(stream({"tool_calls": calls}, finish="stop"))
    first = greenbook.run("-m", "gemini:gemini-3-pro", "-T", "list_files", "hi", env=env)
    assert first.stdout == greenbook.run("-c", "again", env=env).stdout == "ok\n"
    sent = [[c.get("extra_content") for c in m["tool_calls"]] for m in sent_calls(provider)]
    assert sent == [[extra, None]] * 2


@dataclass(frozen=True)
class UpstreamFailure(Failure):
    def body(self, wire):
        return {"error": UPSTREAM}


@pytest.mark.slow
@pytest.mark.parametrize(
    "reply", [UpstreamFailure(400), Raw(f"data: {json.dumps({'error': UPSTREAM})}\n\n".encode())]
)
def test_openrouter_shows_the_cause_of_an_error(greenbook, provider, reply):
    provider.script(reply)
    result = greenbook.run("-m", ROUTED, "hi", env=env_for("openrouter", provider))
    assert result.status == 1
    assert "Provider returned error: The image is too small." in result.stderr


def test_a_whole_reply_through_a_proxy_needs_no_provider_field(provider, monkeypatch):
    for name, value in env_for("openrouter", provider).items():
        monkeypatch.setenv(name, value)
    assert asyncio.run(Agent(ChatBot(ROUTED).model).run("hi")).output == "ok"
