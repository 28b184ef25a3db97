"""Where the providers' APIs and SDKs set a rule, a bot follows it."""

import asyncio
import json

import httpx2
import pytest

from greenbook.agent import Status
from greenbook.agent.messages.turns import messages_of, pack
from greenbook.agent.models.http import http_client
from greenbook.agent.models.local.model import LocalModel
from greenbook.agent.models.stream.body import StreamEndedEarly
from greenbook.core.turn import Ending, Turn
from tests.agent.kit import Plain, double, streamed
from tests.support.provider import MODELS, Failure, Raw, Reply


def stream_of(*events):
    lines = (f"event: {e.get('type', 'message')}\ndata: {json.dumps(e)}\n\n" for e in events)
    return Raw("".join(lines).encode())


def claude_says(text, stop_reason):
    usage = {"input_tokens": 5, "output_tokens": 1}
    message = {"id": text, "type": "message", "role": "assistant", "model": "m", "content": []}
    return stream_of(
        {"type": "message_start", "message": message | {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage},
        {"type": "message_stop"},
    )


def chunk(delta, finish_reason=None):
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    head = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    return head | {"choices": [choice]}


@pytest.mark.slow
@pytest.mark.parametrize("wire", MODELS)
@pytest.mark.parametrize(
    ("status", "hint", "requests"),
    [(408, None, 2), (409, None, 2), (400, "true", 2), (500, "false", 1), (429, "false", 1)],
)
def test_retries_follow_the_providers_hint(provider, wire, status, hint, requests):
    provider.script(Failure(status, retry_after=0.01, should_retry=hint))
    _, response = streamed(Plain(MODELS[wire]), "hi")
    assert len(provider.requests) == requests
    assert (response.status is Status.ok) == (requests == 2)
    assert "Try again" not in (response.reason or "")


def test_openai_is_told_not_to_store_the_chat(provider):
    provider.script(Reply(thinking="Hm.", tool_calls=[("double", {})]), "Four.")
    bot = Plain(MODELS["responses"], [double])
    assert [streamed(bot, text)[1].narrative for text in "ab"] == ["Four.", "ok"]
    assert [request.body["store"] for request in provider.requests] == [False] * 3
    streamed(Plain(MODELS["responses"], model_settings={"openai_store": True}), "hi")
    assert provider.requests[-1].body["store"] is True


def test_a_paused_turn_is_carried_on(provider):
    provider.script(claude_says("One", "pause_turn"), claude_says("Two", "end_turn"))
    _, response = streamed(Plain(MODELS["messages"]), "hi")
    assert response.status is Status.ok
    assert "One" in response.narrative
    assert response.narrative.endswith("Two")


def test_a_full_window_is_not_blamed_on_the_output_limit(provider):
    provider.script(claude_says("So far", "model_context_window_exceeded"))
    _, response = streamed(Plain(MODELS["messages"]), "hi")
    assert (response.narrative, response.ending) == ("So far", Ending.OUTPUT_LIMIT)
    assert "context window is full" in response.reason


def test_a_refusal_in_its_own_field_keeps_its_words(provider):
    provider.script(stream_of(chunk({"refusal": "I would rather not."}), chunk({}, "stop")))
    _, response = streamed(Plain(MODELS["chat"]), "hi")
    assert response.status is Status.refused
    assert "I would rather not." in response.reason


def test_a_stream_with_no_reply_is_not_called_a_reported_error(provider):
    provider.script(Raw(b"data: [DONE]\n\n"))
    _, response = streamed(Plain(MODELS["chat"]), "hi")
    assert "sent no usable reply" in response.reason


def test_a_spent_quota_inside_a_stream_is_not_answered_with_try_again(provider):
    error = {"code": "insufficient_quota", "type": "insufficient_quota", "message": "No credit."}
    provider.script(stream_of(chunk({"content": "Hi"}), {"error": error}))
    _, response = streamed(Plain(MODELS["chat"]), "hi")
    assert response.reason.endswith("No credit. Check the account's plan and credit.")


@pytest.mark.parametrize(("timeout", "connect"), [(300, 10), (None, 10), (2, 2)])
def test_a_long_timeout_is_not_spent_on_connecting(provider, timeout, connect):
    response = asyncio.run(http_client().get(f"{provider.url}/v1/models", timeout=timeout))
    limits = response.request.extensions["timeout"]
    assert (limits["connect"], limits["read"]) == (connect, timeout)


def test_the_local_models_stream_is_mended_and_watched(monkeypatch):
    call = {"function": {"name": "double", "arguments": {"n": 1}}}
    body = stream_of(chunk({"tool_calls": [call]})).data
    model, seen = LocalModel(), []

    async def serve(request):
        return httpx2.Response(200, headers={"content-type": "text/event-stream"}, content=body)

    async def read():
        create = model.client.chat.completions.create
        async for event in await create(model="m", messages=[], stream=True):
            seen.extend(event.choices[0].delta.tool_calls)

    monkeypatch.setattr(model._transport, "handle_async_request", serve)
    with pytest.raises(Exception) as caught:
        asyncio.run(read())
    assert StreamEndedEarly in (caught.type, type(caught.value.__cause__))
    assert [(call.index, call.function.arguments) for call in seen] == [(0, '{"n": 1}')]


@pytest.mark.parametrize("earlier", [(), "Be curt."])
def test_a_saved_chat_gets_the_system_prompt_of_the_bot_that_answers(provider, earlier):
    first, turn = Plain(MODELS["chat"], system_prompt=earlier), Turn("one", "ok")
    first.chat_sync("one")
    bot = Plain(MODELS["chat"], system_prompt="Be kind.")
    bot.messages = messages_of([Turn("one", "ok", messages=pack(turn, first.messages))])
    for text in ("two", "three"):
        bot.chat_sync(text)
    assert provider.requests[-1].text == "Be kind.\none\nok\ntwo\nok\nthree"
