"""QueryBot's answers go through the guards, whoever wrote them."""

from dataclasses import replace

from pydantic_ai import ModelRetry
from pydantic_ai.capabilities import Hooks
from pydantic_ai.models.fallback import FallbackModel

from greenbook.agent import Chat, Status
from greenbook.agent.models.resolve import resolve_model
from tests.support.provider import MODELS, Reply


def changing(change):
    return Hooks(after_run=lambda ctx, result: replace(result, output=change(result.output)))


def test_an_answer_by_code_is_masked(query_bot):
    bot = query_bot(direct=True)
    assert "India" in bot.ask_sync("revenue by country").narrative
    chat = Chat(bot, capabilities=[changing(lambda text: text.replace("India", "***"))])
    response = chat.send_sync("revenue by country")
    assert (response.status, response.trace.usage.requests) == (Status.ok, 0)
    assert "***" in response.narrative == chat.turns[0].reply == chat.messages[-1].text
    assert "India" not in response.model_dump_json()
    assert len(chat.results) == 0  # a server would offer it as a download
    assert chat.send_sync("revenue").payload and len(chat.results) == 1


def test_a_table_is_not_shown_if_a_guard_would_mask_one_of_its_rows(query_bot):
    bot = query_bot(direct=True)
    plain = bot.ask_sync("revenue by customer")
    assert plain.payload and "c300" not in plain.narrative
    bot.add_capability(changing(lambda text: text.replace("c300", "***")))
    response = bot.ask_sync("revenue by customer")
    assert (response.narrative, response.payload) == (plain.narrative, None)


def test_a_guard_that_only_adds_keeps_the_payload(query_bot):
    bot = query_bot(direct=True)
    bot.add_capability(changing(lambda text: f"{text} Unaudited."))
    response = bot.ask_sync("revenue")
    assert response.narrative.count("Unaudited.") == len(response.payload.metrics_used) == 1


def test_an_answer_by_code_is_blocked(query_bot):
    def block(ctx, **_):
        raise ModelRetry("No.")

    bot = query_bot(direct=True)
    bot.add_capability(Hooks(after_output_process=block))
    response = bot.ask_sync("revenue")
    assert (response.status, response.narrative, response.payload) == (Status.error, "", None)


def test_a_fallback_models_answer_is_masked_with_what_code_adds(query_bot, provider):
    query_bot()  # sets the provider's variables
    bot = query_bot(FallbackModel(*(resolve_model(MODELS["chat"]) for _ in range(2))))
    bot.add_capability(changing(lambda text: text.replace("revenue", "***")))
    provider.script(Reply(tool_calls=[("query_metrics", {"metrics": ["revenue"]})]), "Here it is.")
    response = bot.ask_sync("how did we do on revenue")
    assert (response.status, response.trace.usage.requests) == (Status.ok, 2)
    assert "Used: ***" in response.narrative
