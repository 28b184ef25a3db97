"""A reply may have only true figures, and still name the wrong row as the highest."""

import pytest

from greenbook.agent import Status
from greenbook.bots.query.figures import check_reply
from tests.bots.test_figures import ROWS, catalog_of, find
from tests.support.provider import Reply


def false_ranks(*arguments):
    return [each.text.strip(" .") for each in check_reply(*arguments)]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """By revenue and by CTR, the UK is first, the USA second and India last. February is best."""
    shop = catalog_of(tmp_path_factory.mktemp("shop"), ROWS)
    return {
        "country": find(shop, ["revenue", "ctr"], breakdowns=["country"]),
        "2024": find(shop, breakdowns=["country"], days="2024", period="yearly"),
        "month": find(shop, period="monthly"),
        "both": find(shop, breakdowns=["country"], period="monthly"),
    }


@pytest.mark.parametrize(
    ("result", "text"),
    [
        ("2024", "The USA made the most in 2024, with $252,000, followed by the UK with $1.2M."),
        ("country", "The highest revenue came from **the USA**."),
        ("country", "The USA had the lowest CTR."),
        ("country", "The UK leads, while the USA is the smallest market."),
        ("country", "India led with -$1,234.50."),
        ("country", "The top country is India."),
        ("month", "Revenue peaked in January."),
        ("month", "February 2024 was the lowest month."),
        ("both", "In March, the UK made nothing. The UK was lowest in February."),
    ],
)
def test_a_false_rank_is_caught(results, result, text):
    assert len(false_ranks(text, ["revenue"], [results[result]])) == 1


@pytest.mark.parametrize(
    ("result", "text"),
    [
        ("2024", "The UK made the most in 2024, followed by the USA."),
        ("country", "The UK had the highest revenue and India the lowest."),
        ("country", "India had the least; the UK leads."),
        ("country", "The USA had the second highest revenue."),
        ("country", "After the UK, the USA was largest."),
        ("country", "The USA was not the highest."),
        ("country", "The USA is one of the biggest markets."),
        ("country", "The UK and the USA made the most."),
        ("country", "India, the UK, and the USA were the largest."),
        ("country", "The top two are the UK, then the USA."),
        ("country", "India lost the most."),
        ("country", "The USA made at least $250,000, most of it early."),
        ("country", "Returns in India led to a negative total."),
        ("country", "Did the USA make the most?"),
        ("month", "Revenue peaked in February, and was lowest in March."),
        ("month", "March is the most recent month."),
        ("both", "The USA's highest month was January."),
        ("both", "For the USA, January was the highest."),
        ("both", "The USA's highest was $200,000."),
    ],
)
def test_a_true_or_unclear_rank_passes(results, result, text):
    assert false_ranks(text, ["revenue"], [results[result]]) == []


def test_a_year_limits_the_rivals(tmp_path):
    shop = catalog_of(tmp_path, [*ROWS, "2025-01-05,c1,UK,9000000,1,10"])
    monthly = [find(shop, period="monthly")]
    assert false_ranks("In 2024, the highest month was February 2024.", [""], monthly) == []
    assert false_ranks("The highest month was February 2024.", [""], monthly)


def test_the_question_may_name_the_rivals(results):
    question, by_country = "India or the USA?", [results["country"]]
    assert false_ranks("The USA made the most.", [question], by_country) == []
    assert false_ranks("India made the most.", [question], by_country) == ["India made the most"]


@pytest.mark.parametrize("second", ["India made the most.", "The USA made the most."])
def test_a_false_rank_is_corrected_or_replaced(query_bot, provider, second):
    call = Reply(
        tool_calls=[("query_metrics", {"metrics": ["revenue"], "breakdowns": ["country"]})]
    )
    provider.script(call, "The UK made the most.", second)
    response = query_bot().ask_sync("revenue by country")
    assert response.status is Status.ok
    is_true = second.startswith("India")
    assert ("made the most" in response.narrative) == is_true
