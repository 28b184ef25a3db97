"""A request that is too large is made smaller, and only a real window is remembered."""

import pytest
from pydantic_ai.exceptions import ModelHTTPError

from greenbook import ChatBot
from greenbook.agent import Status
from greenbook.agent.models.failures import provider_message
from greenbook.agent.models.overflow import Exceeded, Overflow, overflow_in
from greenbook.core.turn import Ending
from tests.agent.kit import Plain, small_talk, streamed
from tests.support.provider import MODELS, Failure, Reply, limits

CHAT = MODELS["chat"]


def talkative(model=CHAT):
    bot = ChatBot(model)
    bot.messages = small_talk(200)
    return bot


@pytest.mark.parametrize("service", [limits.gemini, limits.lm_studio, limits.older_lm_studio])
def test_other_servers_overflows_teach_their_window(provider, service):
    provider.default, bot = service(3000), talkative()
    assert streamed(bot, "hello")[1].narrative == "ok"
    assert 2000 < bot.window.size(bot.model) <= 3000
    provider.requests.clear()
    assert streamed(bot, "hello again")[1].narrative == "ok"
    assert len(provider.requests) == 1


@pytest.mark.parametrize("service", [limits.gemini, limits.lm_studio, limits.older_lm_studio])
def test_one_message_that_overflows_is_refused_with_the_limit(provider, service):
    provider.default = service(3000)
    _, response = streamed(ChatBot(CHAT), "word " * 4000)
    assert response.ending is Ending.BAD_INPUT
    assert "window of 3,000 tokens" in response.reason


@pytest.mark.parametrize(
    "service",
    [limits.tokens_per_minute(3000), limits.tokens_per_minute(3000, 413), limits.body_bytes(15000)],
)
def test_a_limit_that_is_not_the_window_shrinks_one_turn_only(provider, service):
    provider.default, bot = service, talkative()
    assert streamed(bot, "hello")[1].narrative == "ok"
    sizes = [request.tokens for request in provider.requests]
    assert len(sizes) > 1 and sizes == sorted(set(sizes), reverse=True)
    assert "this turn only" in bot.window.state.report
    provider.default = lambda request: Reply("ok")
    streamed(bot, "hello again")
    assert len(provider.requests[-1].messages) == 403


@pytest.mark.parametrize("wire", ["chat", "responses"])
def test_a_message_over_the_per_minute_limit_is_not_waited_for(provider, wire):
    provider.default = limits.tokens_per_minute(3000)
    _, response = streamed(ChatBot(MODELS[wire]), "word " * 4000)
    assert (len(provider.requests), response.ending) == (1, Ending.BAD_INPUT)
    assert "Limit 3000" in response.reason and "Waiting will not help" in response.reason


def test_a_minute_that_is_merely_used_up_is_waited_for(provider):
    words = "Rate limit reached on tokens per min (TPM): Limit 30000, Used 29000, Requested 5000."
    provider.script(Failure(429, words, retry_after=0.01))
    assert streamed(talkative(), "hello")[1].status is Status.ok
    assert provider.requests[0].messages == provider.requests[1].messages


def test_a_large_output_limit_teaches_no_tiny_window(provider):
    refusal = Failure(400, "This model's maximum context length is 9000 tokens.")
    provider.default = lambda request: refusal if request.tokens + 8000 > 9000 else Reply("ok")
    bot = Plain(CHAT, model_settings={"max_tokens": 8000})
    bot.messages = small_talk(100)
    assert streamed(bot, "hello")[1].status is Status.ok
    assert bot.window.size(bot.model) == 9000


@pytest.mark.parametrize(
    ("words", "tokens"),
    [
        ("The input token count exceeds the maximum number of tokens allowed 1048576.", 1048576),
        ("Cannot truncate prompt with n_keep (15028) >= n_ctx (7424)", 7424),
        ("prompt token count of 9000 exceeds the limit of 8192", 8192),
        ("Your request exceeded model token limit: 131072 (requested: 200000)", 131072),
        ("Context size has been exceeded.", None),
    ],
)
def test_the_limit_is_read_from_each_wording(words, tokens):
    error = ModelHTTPError(400, "m", {"message": words})
    assert overflow_in(error) == Overflow(Exceeded.WINDOW, tokens)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ([{"error": {"code": 400, "message": "API key not valid."}}], "API key not valid"),
        ({"detail": [{"loc": ["body"], "msg": "Too hot"}, {"msg": "No id"}]}, "Too hot; No id"),
        ({"error": True, "message": "Closed"}, "Closed"),
        ({"code": "é", "retry": False}, '{"code": "é", "retry": false}'),
    ],
)
def test_an_error_body_is_never_shown_as_python(body, words):
    assert provider_message(ModelHTTPError(400, "m", body)) == words
