"""Who reads a question: code, a capable model or a small one. And what a model may show."""

import json

import pytest
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.models.function import FunctionModel

from greenbook.agent import Status
from tests.support.provider import Reply

TOTAL = sum(100 + n for n in range(600))


def call(tool, **arguments):
    return Reply(tool_calls=[(tool, arguments)])


def query(*metrics, **request):
    return call("query_metrics", metrics=list(metrics), **request)


@pytest.mark.parametrize(
    ("question", "hint"),
    [
        ("how much money did we make", "'money': revenue"),
        ("revnue by country", "data from 2024-02-01 to 2024-03-28"),
        ("revenue in the United States", "'United States': country [\"USA\"]"),
        ("Retail revenue each month", "'Retail': industry [\"Retail\"]"),
        ("revenue per country", "Today is Wednesday 2024-04-10"),
    ],
)
def test_what_needs_an_assumption_goes_to_a_capable_model_with_hints(
    query_bot, provider, question, hint
):
    provider.script(query("revenue"), "Here it is.")
    bot = query_bot(direct=True)
    assert bot.chat_sync(question).narrative.startswith("Here it is.")
    assert all(hint in each.text and hint not in each.system for each in provider.requests)
    assert "notes from code" not in repr(bot.messages)


def test_the_model_knows_units_and_slices_and_gets_one_row_for_each_group(query_bot, provider):
    lookup = call("find_values", dimension="country", search="Indian")
    provider.script(lookup, query("revenue", "roas", breakdowns=["country"]), "They are close.")
    query_bot().ask_sync("How do the countries compare?")
    system = provider.requests[0].system
    assert "SUM(amount); in currency:USD" in system
    assert "- revenue: country, industry, customer\n- roas: country, industry" in system
    values, result = map(json.loads, provider.requests[2].tool_results)
    assert values["values"] == ["India"]
    assert result["rows"][0] == {"country": "India", "revenue": "$80,100.00", "roas": "11.44"}


@pytest.mark.parametrize(
    ("request_", "ending"),
    [
        ({}, "Not used: 'India', 'March 2024'."),
        ({"days": "2024", "breakdowns": ["country"]}, "Not used: 'March 2024'."),
        ({"period": "monthly"}, "Not used: 'India'."),
        ({"days": "2024-03", "filters": [{"field": "country", "values": ["India"]}]}, "earned."),
    ],
)
def test_the_used_line_names_what_no_query_used(query_bot, provider, request_, ending):
    provider.script(query("revenue", **request_), "Here it is.")
    assert query_bot().ask_sync("So, India in March 2024: any good?").narrative.endswith(ending)


def test_a_refusal_is_in_the_models_own_words(query_bot, provider):
    words = "There are **no costs** here, so I cannot work out profit."
    provider.script(call("decline", reason=f"{words} Revenue was $987,654."))
    response = query_bot(direct=True).ask_sync("profit by country")
    assert (response.status, len(provider.requests)) == (Status.refused, 1)
    assert response.narrative.startswith(words)
    assert "987" not in response.narrative + response.reason


def test_a_choice_that_the_model_offered_can_be_picked(query_bot, provider):
    choices = ["revenue by country", "ROAS by country"]
    provider.script(call("ask_back", question="Best by what?", choices=choices))
    bot = query_bot(direct=True)
    asked = bot.chat_sync("Where are we best?")
    assert (asked.status, asked.payload.choices) == (Status.refused, choices)
    assert asked.narrative.startswith("Best by what?\n\n1. revenue by country")
    assert bot.chat_sync("2").payload.metrics_used == ["roas"]


@pytest.mark.parametrize(
    ("question", "reply"),
    [
        ("Which country is second by revenue?", 'The country with the second revenue is "Narnia".'),
        ("Which country sells most?", "Narnia is the leading country."),
        ("Are we growing?", "Yes, nicely."),
        ("Is revenue healthy these days?", "Yes, revenue is healthy."),
        ("How is business?", "Revenue is growing strongly."),
        ("Can you tell me which industry people like?", "They like one industry above all."),
        ("Welches Land kauft am meisten?", "Narnia kauft am meisten."),
    ],
)
def test_no_answer_about_the_data_without_a_result(query_bot, provider, question, reply):
    provider.script(reply, reply)
    response = query_bot().ask_sync(question)
    assert (response.status, reply in response.narrative) == (Status.refused, False)
    assert "No result stands behind" in provider.requests[1].text


@pytest.mark.parametrize(
    ("question", "reply"),
    [
        ("What kinds of things can I ask?", 'Revenue or ROAS. Try "top 5 countries by revenue".'),
        ("What does ROAS mean here?", "ROAS is the revenue for each dollar spent."),
        ("How is revenue calculated?", "Revenue is the sum of `amount`."),
        ("Which metrics are there?", "There are 2 metrics: revenue and roas."),
        ("Welche Kennzahlen gibt es?", "Es gibt revenue und roas."),
        ("thanks!", "You are welcome."),
        ("Who are you?", "I answer questions about your figures."),
        ("What dates does the data cover?", "It runs from 2024-02-01 to 2024-03-28."),
    ],
)
def test_a_question_about_the_catalog_needs_no_result(query_bot, provider, question, reply):
    provider.script(reply)
    response = query_bot(direct=True).ask_sync(question)
    assert (response.status, response.narrative) == (Status.ok, reply)


def test_a_second_failure_leaves_out_its_sentences_and_shows_every_result(query_bot, provider):
    reply = f"Revenue was ${TOTAL:,}. Next year it will be $987,654."
    provider.script(query("revenue"), query("roas"), reply, reply)
    response = query_bot().ask_sync("How are we doing?")
    assert "987,654" in provider.requests[3].messages[-1][1]
    kept, notice, *tables = response.narrative.split("\n\n")
    assert (kept, response.status) == (f"Revenue was ${TOTAL:,}.", Status.ok)
    assert "left out" in notice
    assert [each.startswith("|") for each in tables] == [True, False, True, False]


def test_a_places_other_name_and_a_repeated_limit_cost_no_request(query_bot, provider):
    britain = {"field": "country", "values": ["United Kingdom"]}
    having = [{"metric": "revenue", "operator": ">", "value": 20_000}]
    reply = "Only one industry cleared $20,000."
    provider.script(
        query("revenue", breakdowns=["industry"], filters=[britain], having=having), reply
    )
    narrative = query_bot().ask_sync("Which British industries cleared 20k?").narrative
    assert narrative.startswith(reply)
    assert "country is UK" in narrative


def test_an_invented_leader_fails_even_as_an_ordinary_word(query_bot, provider):
    reply = "Polka leads with $80,100."
    provider.script(query("revenue", breakdowns=["country"]), reply, reply)
    assert reply not in query_bot().ask_sync("Who is ahead?").narrative


def small_model(reply, seen):
    def respond(messages, info):
        seen.append((info.instructions, [m.parts[0].content for m in messages]))
        return ModelResponse([TextPart(reply)])

    return FunctionModel(respond, profile={"supports_tools": False})


def test_a_small_models_rewrite_is_the_first_choice_and_runs_only_when_picked(query_bot):
    seen = []
    bot = query_bot(small_model("top country by roas for SaaS", seen), direct=True)
    asked = bot.chat_sync("Where does software pay off best?")
    assert (asked.status, bot.store.ids(), asked.trace.usage.requests) == (Status.refused, [], 1)
    assert asked.payload.choices[0] == "top country by roas for SaaS"
    assert bot.chat_sync("1").payload.metrics_used == ["roas"]
    bot.chat_sync("and what of the shops?")
    (first, first_turns), (second, second_turns) = seen
    assert (first, first_turns[:-1]) == (second, second_turns[:-1])
    assert "top country by roas for SaaS" in second_turns[-1]


@pytest.mark.parametrize("reply", ["none", "Revenue was $987,654.", "profit by country", ""])
def test_a_rewrite_that_code_cannot_read_is_not_shown(query_bot, reply):
    question = "Any news for the board?"
    response = query_bot(small_model(reply, []), direct=True).ask_sync(question)
    assert response.narrative == query_bot("mock", direct=True).ask_sync(question).narrative
    assert "987" not in response.narrative


def test_a_spread_is_told_once_and_open_dates_are_no_filter(query_bot, provider):
    provider.script(query("revenue", breakdowns=["customer"], distribution=True), "Even.")
    query_bot().ask_sync("What does a typical customer bring in?")
    told = provider.requests[1].messages[-1][1]
    assert (told.count('"median"'), "over all 600 groups" in told) == (1, True)
    assert "$399.50" in told
    assert "all the data" in told
