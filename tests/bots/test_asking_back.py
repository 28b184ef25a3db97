import json

import pytest

from greenbook import Chat, QueryBot, SpecCache
from greenbook.agent import Status

TOTAL = sum(100 + n for n in range(600))


@pytest.fixture
def bot(query_bot):
    return query_bot("mock", direct=True)


def test_a_number_picks_a_choice_even_in_another_process(bot, query_bot, tmp_path):
    asked = Chat(bot, "ann", tmp_path / "app.db").send_sync("revenue per country")
    assert asked.status is Status.refused
    assert f"\n2. {asked.payload.choices[1]}" in asked.narrative
    picked = Chat(query_bot("mock", direct=True), "ann", tmp_path / "app.db").send_sync("2")
    assert picked.narrative == bot.ask_sync(asked.payload.choices[1]).narrative
    assert picked.status is Status.ok


def test_a_number_that_is_no_choice_runs_nothing(bot):
    bot.chat_sync("takeaway by country")
    assert bot.chat_sync("9").status is Status.refused


def test_a_follow_up_to_a_refused_question_does_not_change_an_older_one(bot):
    assert bot.chat_sync("revenue by country").status is Status.ok
    assert bot.chat_sync("profit by industry").status is Status.refused
    assert bot.chat_sync("only UK").status is Status.refused


@pytest.mark.slow
def test_a_confirmed_word_is_saved_as_an_alias_only_after_a_yes(greenbook, sales):
    def ask(*arguments):
        result = greenbook.run("metrics", "ask", "-m", "mock", "--json", *arguments)
        return result.status, json.loads(result.stdout)

    for flags, aliases in (((), ()), (("--yes",), ("intake",))):
        status, answer = ask("-C", sales, "intake by country")
        assert (status, answer["payload"]["choices"][0]) == (4, "revenue by country")
        assert ask("-c", *flags, "1")[0] == 0
        assert SpecCache.from_folder(sales).get_metric("revenue").aliases == aliases
    assert ask("-C", sales, "intake")[1]["rows"][0]["metric_value"] == TOTAL


@pytest.mark.slow
@pytest.mark.parametrize(
    ("question", "opening"),
    [
        ("was revenue $98,765,432?", "No. Overall revenue: $239,700"),
        ("was revenue $240K?", "Yes. Overall"),
        ("was revenue over 300,000 in 2024?", "No. Revenue in 2024"),
        ("why did revenue drop in March?", "Revenue went up, not down."),
        ("did revenue grow in March?", "Yes. Revenue in March 2024"),
        ("revenue in February vs March 2024", "Revenue in February 2024: $119,700.00 (0.25% below"),
        ("revenue for UK", "Revenue for UK: $"),
        ("yearly revenue", "Revenue: $239,700.00 in 2024."),
        ("what share of revenue comes from SaaS", "SaaS had 80.10% of revenue"),
        ("which month had the highest revenue", "March 2024 had the highest revenue: $120,000"),
    ],
)
def test_a_premise_is_checked_and_the_answer_reads_as_a_person_would_write_it(
    bot, question, opening
):
    assert bot.ask_sync(question).narrative.startswith(opening)


@pytest.mark.slow
def test_an_assumption_is_in_the_used_line_and_the_payload(sales):
    response = QueryBot("mock", SpecCache.from_folder(sales)).ask_sync("top 3 contries")
    assert response.payload.assumptions == ["'contries' means countries", "the metric is revenue"]
    used = response.narrative.splitlines()[-1]
    assert used.startswith("Used: ")
    assert "'contries' means countries; the metric is revenue" in used
