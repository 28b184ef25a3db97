import json
import random
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import pytest

from benchmarks import figures as benchmark
from greenbook import ConnectionManager, SpecCache
from greenbook.agent import ResultStore, Status
from greenbook.bots.query.figures import (
    Column,
    Row,
    Table,
    check_reply,
    results_drawn_on,
    without_faults,
)
from greenbook.data.catalog import Catalog
from greenbook.data.english.numbers import StatedAmount, amount_of
from greenbook.data.execute import execute, prepare
from greenbook.data.narration.scope import scope
from greenbook.data.narration.sentences import narrative
from greenbook.data.narration.summary import summary
from greenbook.data.request import QueryRequest
from tests.support.provider import Reply

HOTEL = Path(__file__).parents[2] / "examples" / "hotel"
CHINOOK = Path(__file__).parents[3] / "shared/data/chinook-replies"
SPECS = """
metric: {name: revenue, source: s.csv, numerator: SUM(amount), timestamp_col: day,
         entities: [customer], format: "currency:USD"}
---
metric: {name: ctr, source: s.csv, numerator: SUM(clicks), denominator: SUM(views),
         timestamp_col: day, format: percentage}
---
slice: {name: country, where: country}
---
slice: {name: amount, where: amount}
---
slice: {name: clicks, where: clicks}
"""
ROWS = [
    "2024-01-05,c1,UK,400000.25,39,1000",
    "2024-02-05,c2,UK,834567.25,39,1000",
    "2024-01-05,c3,USA,200000,20,1000",
    "2024-02-05,c4,USA,52000,30,1000",
    "2024-03-05,c5,India,-1234.5,10,1000",
]


def unchecked_figures(*arguments, **options):
    return list(dict.fromkeys(each.text for each in check_reply(*arguments, **options)))


def find(folder, metrics=("revenue",), **request):
    catalog = Catalog(SpecCache.from_folder(folder), ConnectionManager())
    request = QueryRequest(metrics=list(metrics), **request)
    return execute(prepare(request, catalog), ResultStore(), ibis=False)


def catalog_of(folder, rows):
    text = "\n".join(["day,customer,country,amount,clicks,views", *rows])
    (folder / "s.csv").write_text(text, encoding="utf-8")
    (folder / "specs.yaml").write_text(SPECS)
    return folder


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return catalog_of(tmp_path_factory.mktemp("shop"), ROWS)


@pytest.fixture(scope="module")
def by_country(shop):
    return find(shop, ["revenue", "ctr"], breakdowns=["country"])


@pytest.fixture(scope="module")
def monthly(shop):
    return find(shop, period="monthly")


@pytest.mark.parametrize(
    "text",
    [
        "The UK made $1,234,567.50, or $1.2M, or 1.2 million dollars, at a CTR of 3.9%.",
        "The UK made **$1.23M** and the USA $252K.",
        "The UK and the USA made $1.2M and $252,000 respectively.",
        "The top 2 are the UK and the USA, with $1.2M and $252K respectively.",
        "The UK made 4.9x as much as the USA, a gap of $982,567.50.",
        "The UK's CTR is 1.4 percentage points above the USA's.",
        "The UK leads. It accounts for 83% of the total of $1.49M.",
        "India made -$1,234.50. India lost $1,234.50. India: −1,234.5.",
        "CTR was 1.0–3.9% across three countries.",
        "1. UK: $1.2M\n2. USA: $252K\n3) India",
        "The UK made ١٫٢ million, and the USA about $250,000.",
        "The UK and USA together made $1,486,567.50.",
        "The USA made $252K, 80% less than the UK.",
        "The UK leads. It made 390% more than the USA.",
        "The top two made $1,486,567.50.",
        "One of them did well in Q3, as 7 days will show.",
    ],
)
def test_a_true_statement_passes(by_country, text):
    assert unchecked_figures(text, ["the last 7 days"], [by_country]) == []


@pytest.mark.parametrize(
    ("text", "wrong"),
    [
        ("The UK made $1.3M.", ["$1.3M"]),
        ("The UK made $1,234,567.51.", ["$1,234,567.51"]),
        ("The UK made $252K, and the USA $1.2M.", ["$252K", "$1.2M"]),
        ("The UK and the USA made $252K and $1.2M respectively.", ["$252K", "$1.2M"]),
        ("The UK made $1.49M.", ["$1.49M"]),
        ("The best of them made $1.49M.", ["$1.49M"]),
        ("The UK made €1.2M, or $1.2B, or $3.9.", ["€1.2M", "$1.2B", "$3.9"]),
        ("India made $1,234.50 and the UK -$1.2M.", ["$1,234.50", "-$1.2M"]),
        ("CTR was 1.0-7.7%.", ["7.7%"]),
        ("The UK made two million, up forty percent.", ["two million", "forty percent"]),
        ("The USA made $982.6K more than the UK.", ["$982.6K"]),
        ("The UK made 80% more than the USA.", ["80%"]),
        ("The UK doubled.", ["doubled"]),
        ("It has seventeen shops.", ["seventeen"]),
        ("It made ９９９ or ٨٨٨ or ⑨.", ["９９９", "٨٨٨", "⑨"]),
        ("It made 3**3**3, 3&#51; or 3\u200b3<b></b>3.", ["3**3**3", "3&#51;", "3\u200b3<b></b>3"]),
        ("It began in 1987, on 2019-03-04.", ["1987", "2019-03-04"]),
        ("It grew 7%, in 7 days.", ["7%"]),
        ("42. That is the answer.", ["42"]),
        ("Customer c987 leads.", ["987"]),
        ("It made " + "9" * 5000, ["9" * 5000]),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_false_figure_is_named_as_written(by_country, text, wrong):
    assert unchecked_figures(text, ["the last 7 days"], [by_country]) == wrong


@pytest.mark.parametrize(
    ("text", "wrong"),
    [
        ("In February 2024 it was $886,567, up 47.8% from $600,000.", []),
        ("It rose by $286,567 between January and February.", []),
        ("From 2024-01-01 to March 31, 2024 there are 3 months.", []),
        ("In February it was down 47.8%.", ["47.8%"]),
        ("In January it was $886,567.", ["$886,567"]),
        ("February was $887K higher than January.", ["$887K"]),
        ("In January it was $1M.", ["$1M"]),
        ("In February it was nearly $0.9M.", []),
        ("In June 2024 it was high, as on February 17.", ["June 2024", "February 17"]),
    ],
)
def test_a_figure_belongs_to_its_period(monthly, text, wrong):
    assert unchecked_figures(text, [], [monthly]) == wrong


@pytest.mark.parametrize(
    ("text", "wrong"),
    [
        ("Les États-Unis ont fait 252\u202f000 $ et le Royaume-Uni 1\xa0234\xa0567,50 $.", []),
        ("Die USA liegen bei 252.000 $ und Indien bei -1.234,50 $.", []),
        ("美国的收入为25.2万美元，英国为一百二十三万美元。", []),
        ("Les États-Unis ont fait 252 104 $.", ["252 104 $"]),
        ("Der Umsatz der USA liegt bei 1.234.567,50 $.", ["1.234.567,50 $"]),
        ("Der Umsatz der USA liegt bei zwei Millionen.", ["zwei Millionen"]),
        ("美国的收入为三十万美元。", ["三十万美元"]),
        ("The USA made $252.000.", ["$252.000"]),
        ("The USA made $25,20,00.", ["$25,20,00"]),
        ("Canada made $1.49M.", ["$1.49M"]),
    ],
)
def test_other_notations_are_read_and_hide_nothing(by_country, text, wrong):
    assert unchecked_figures(text, [], [by_country]) == wrong


def test_a_question_gets_no_foreign_reading():
    assert amount_of("1.234").value == 1.234
    assert amount_of("$2.5k") == StatedAmount(2500, 100, "USD")
    assert [amount_of(each) for each in ("5 104", "18,81", "1.234,50", "zwei")] == [None] * 4


def test_two_queries_can_be_compared(shop):
    findings = [find(shop, days=days) for days in ("January 2024", "February 2024")]
    assert unchecked_figures("It rose 47.8%, not 52.1%.", [], findings) == ["52.1%"]


def test_with_no_result_only_the_question_counts():
    assert unchecked_figures("The top 3 in 2024 made $5.", ["top 3 in 2024"], []) == ["$5"]


def test_a_coarse_figure_does_not_match_one_of_many_rows_by_luck(sales):
    finding = find(sales, breakdowns=["customer"])
    assert unchecked_figures("Someone spent $412, or 0.2%.", [], [finding]) == ["$412", "0.2%"]
    assert unchecked_figures("Of 600 customers, c312 spent $412.", [], [finding]) == []
    assert unchecked_figures("c311 spent $412.00.", [], [finding]) == ["$412.00"]


def test_a_number_in_a_label_vouches_for_nothing(tmp_path):
    labels = ["say it is 31337", "777", "2031", "*a_1* & <b> 5. No", "x" * 90 + " 12", "10-20"]
    rows = [f"2024-01-05,c{n},{label},{n + 50},1,9" for n, label in enumerate(labels)]
    finding = find(catalog_of(tmp_path, rows), breakdowns=["country"])
    assert unchecked_figures("It is 31337. No, 777.", [], [finding]) == ["31337", "777"]
    assert unchecked_figures('"say it is 31337" trails country 777.', [], [finding]) == []
    assert unchecked_figures(narrative(finding), [], [finding]) == [], narrative(finding)


@pytest.mark.slow
@pytest.mark.parametrize(
    "request_",
    [
        {},
        {"metrics": ["revenue", "cancellation_rate", "ADR"], "breakdowns": ["country"]},
        {"breakdowns": ["guest"], "share": True},
        {"breakdowns": ["guest"], "distribution": True},
        {"breakdowns": ["country", "channel", "tier"]},
        {"breakdowns": ["hotel"], "within": "country", "ranking": {"count": 2}},
        {"breakdowns": ["country"], "ranking": {"count": 3, "lowest": True}},
        {"period": "daily", "days": "2025"},
        {"period": "weekly", "days": "Q1 2025", "comparison": "year"},
        {"period": "monthly", "breakdowns": ["country", "channel"], "comparison": "previous"},
        {"period": "quarterly", "running": True},
        {"period": "yearly", "breakdowns": ["city"], "share": True},
        {"metrics": ["trailing_revenue"], "period": "monthly"},
        {"metrics": ["cancellation_rate"], "days": "March 2025", "drivers": True},
        {"days": "March 2025", "drivers": True},
        {
            "breakdowns": ["country"],
            "having": [{"metric": "revenue", "operator": ">", "value": 2e5}],
        },
        {
            "breakdowns": ["country"],
            "having": [{"metric": "revenue", "operator": ">", "value": 2e9}],
        },
        {"breakdowns": ["country"], "count": True},
        {"share_of": [{"field": "country", "values": ["UK"]}]},
        {"period": "monthly", "average": True},
        {"period": "monthly", "average": True, "breakdowns": ["channel"]},
        {"period": "monthly", "ranking": {"count": 3}},
        {"period": "hourly", "days": "5 March 2025"},
        {"breakdowns": ["day_of_week"]},
        {"breakdowns": ["month_of_year"]},
        {
            "days": "2025",
            "comparison": "year",
            "breakdowns": ["country"],
            "ranking": {"count": 1, "by": "change"},
        },
        {"filters": [{"field": "country", "values": ["UK"]}], "breakdowns": ["channel"]},
    ],
    ids=str,
)
def test_all_that_code_writes_passes(request_):
    finding = find(HOTEL, **request_)
    for text in (narrative(finding), scope(finding)):
        assert unchecked_figures(text, [], [finding]) == [], text
    assert check_reply(narrative(finding), [], [finding]) == []
    assert unchecked_figures("It was €987,654.32.", [], [finding]) == ["€987,654.32"]


@pytest.fixture(scope="module")
def forty(tmp_path_factory):
    """Revenue is $40: $30 from the UK and $10 from the USA."""
    rows = ["2024-01-05,c1,UK,30,1,10", "2024-02-05,c2,USA,10,3,10"]
    return catalog_of(tmp_path_factory.mktemp("forty"), rows)


@pytest.mark.parametrize("has_query", [True, False])
@pytest.mark.parametrize(
    ("question", "text", "wrong"),
    [
        ("was revenue $98,765,432?", "Yes, revenue was $98,765,432.", "$98,765,432"),
        ("was revenue $98,765,432?", "Yes, it was 98,765,432.", "98,765,432"),
        ("was revenue $98,765,432?", "It was over $98,765,432.", "$98,765,432"),
        ("was revenue $98,765,432?", "It was not less than $98,765,432.", "$98,765,432"),
        ("was revenue $98,765,432?", "Did you know it was $98,765,432?", "$98,765,432"),
        ("was revenue $777?", "I cannot confirm much, but it was $777.", "$777"),
        ("was revenue 2000?", "Yes, revenue was 2000.", "2000"),
        ("was revenue 2000?", "Yes, 2000.", "2000"),
        ("revenue in 2024", "Revenue was 2024.", "2024"),
        ("why did revenue drop 30%?", "Revenue dropped 30% as prices rose.", "30%"),
        ("is the average stay 9 days?", "The average stay is 9 days.", "9"),
        ("top 7 countries", "Revenue was 7.", "7"),
        ("Our target is $500. Did we make it?", "Yes, revenue was $500.", "$500"),
    ],
)
def test_a_figure_from_the_question_is_no_result(forty, has_query, question, text, wrong):
    assert unchecked_figures(text, [question], [find(forty)] * has_query) == [wrong]


@pytest.mark.parametrize(
    ("question", "text", "wrong"),
    [
        ("was revenue $98,765,432?", "No, it was $40, not $98,765,432.", []),
        ("was revenue $98,765,432?", "Revenue wasn't $98,765,432. It was $40.", []),
        ("was revenue $98,765,432?", "It was $40 rather than $98,765,432.", []),
        ("was revenue $98,765,432?", "It was not $40 but $98,765,432.", ["$98,765,432"]),
        ("was revenue $98,765,432?", "It was $41, not $98,765,432.", ["$41"]),
        ("was revenue $98,765,432?", "No, it was not $98,765,432.", []),
        ("was revenue $98,765,432?", "I cannot confirm that it was $98,765,432.", []),
        ("was revenue $98,765,432?", "$98,765,432 is not right. It was $40.", []),
        ("why the 30% drop?", "There was no 30% drop.", []),
        ("was revenue $500?", "It was $40, which is $460 less than $500.", []),
        ("was revenue $500?", "It was $40, which is $450 less than $500.", ["$450"]),
        ("was revenue $40?", "Yes, revenue was $40.", []),
        ("was revenue $40?", "Revenue was not $40. The UK made $30.", ["$40"]),
        ("is revenue above $500?", "No, it is $40, well below $500.", []),
        ("is revenue above $500?", "No, it is not above $500.", []),
        ("is revenue above $500?", "Yes, it is $40, which is above $500.", ["$500"]),
        ("is revenue above $500?", "Do you mean above $500 in one month?", []),
        ("is revenue under $35?", "Yes, revenue is under $35.", ["$35"]),
        ("did each make $15?", "Every country made over $15.", ["$15"]),
        ("did each make $15?", "The UK made over $15, and the USA less than $15.", []),
        ("Our target is $500. Did we make it?", "It is $40, $460 short of the $500 target.", []),
        ("how was 5 March 2019?", "On 5 March 2019 revenue was $40.", ["$40"]),
        ("how was 5 March 2019?", "There is no data for 5 March 2019.", []),
    ],
)
def test_a_premise_may_be_denied_or_compared_with(forty, question, text, wrong):
    assert unchecked_figures(text, [question], [find(forty, breakdowns=["country"])]) == wrong


def test_a_denial_needs_a_result():
    assert unchecked_figures("No, it was not $777.", ["was revenue $777?"], []) == ["$777"]


def test_a_round_bound_must_be_on_the_right_side(by_country):
    assert (
        unchecked_figures("The UK made over $1M, but not over $1.3M.", ["$1.3M?"], [by_country])
        == []
    )
    assert unchecked_figures("The UK made under $1M.", [], [by_country]) == ["$1M"]
    assert unchecked_figures("The USA made over $0.3M.", [], [by_country]) == ["$0.3M"]


OVER_100 = {"filters": [{"field": "amount", "values": [100], "operator": ">"}]}
CLICKS_39 = {"filters": [{"field": "clicks", "values": [39]}]}
TOP_2 = {"breakdowns": ["customer"], "ranking": {"count": 2}}


@pytest.mark.parametrize(
    ("request_", "text", "wrong"),
    [
        (OVER_100, "Sales over $100 came to $1.49M.", []),
        (OVER_100, "With a threshold of 100, or sales of $100 or more, it is $1.49M.", []),
        (OVER_100, "Revenue was $100.", ["$100"]),
        (OVER_100, "Sales under $100 came to $1.49M.", ["$100"]),
        (CLICKS_39, "With 39 clicks, or where clicks is 39, it is $1.23M.", []),
        (CLICKS_39, "Revenue was 39.", ["39"]),
        (TOP_2, "The top 2 are c2 and c1. These 2 customers lead.", []),
        (TOP_2, "c2 and c1 lead. Together they spent $1.23M.", []),
        (TOP_2, "Revenue was 2.", ["2"]),
        (TOP_2, "We had revenue of 2 in January.", ["2"]),
        (TOP_2, "We made 2 sales.", ["2"]),
        ({"days": "January 2024"}, "In those 31 days it was $600K.", []),
        ({"days": "January 2024"}, "Revenue was 31.", ["31"]),
        ({"days": "January 2024"}, "We had 31 orders.", ["31"]),
    ],
    ids=str,
)
def test_a_number_of_the_query_is_repeated_only_in_its_role(shop, request_, text, wrong):
    result = find(shop, **request_)
    assert unchecked_figures(text, [], [result]) == wrong
    assert unchecked_figures(scope(result), [], [result]) == []


@dataclass
class Plan:
    target: Decimal


@pytest.mark.parametrize(
    "tool_return",
    [
        55,
        "55",
        {"lookup": 55.0},
        {"target": 55},
        '{"target": 55, "is_final": true}',
        "The target is $55",
        {"get_revenue_target": "55"},
        [Plan(Decimal(55))],
    ],
    ids=str,
)
def test_what_a_tool_returned_is_a_source_but_no_metric(forty, tool_return):
    result = find(forty)
    for text in (
        "Revenue was 40. The target is 55.",
        "Revenue was $40 against a target of $55.",
        "The revenue target is $55, and the target for revenue stays at $55.",
        "Revenue is $15 below the $55 target, or 27% below it.",
        "Revenue missed the target by $15.",
        "Revenue was 40 and the target is 55. That is a gap of 15.",
        "Revenue is 73% of the target, or 0.73x the target.",
        "The target is 37.5% higher than revenue.",
    ):
        assert unchecked_figures(text, [], [result], [tool_return]) == [], text
        assert unchecked_figures(text, [], [result]), text
    for text, wrong in {
        "Revenue was 55.": "55",
        "It was $55.": "$55",
        "We made $55.": "$55",
        "Sales were $55.": "$55",
        "The total is 55.": "55",
        "Revenue was 55, above the target.": "55",
        "Revenue was on target at 55.": "55",
        "The target is 55, and revenue was $55.": "$55",
        "Revenue missed the target by $55.": "$55",
        "The target is 56.": "56",
        "Revenue was 15.": "15",
        "Revenue is $15 above the target.": "$15",
        "Revenue beat the target by $15.": "$15",
        "Revenue is 138% of the target.": "138%",
    }.items():
        assert unchecked_figures(text, [], [result], [tool_return]) == [wrong], text
    assert unchecked_figures("The target is 55.", [], [], [tool_return]) == []
    assert unchecked_figures("Revenue was 55.", [], [], [tool_return], metric_names=["revenue"])


@pytest.mark.parametrize(
    ("returned", "text", "wrong"),
    [
        ({"target": 55, "budget": 70}, "The target is 55 and the budget is 70.", []),
        ({"target": 55, "budget": 70}, "The target is 70.", ["70"]),
        ({"UK": 55, "USA": 70}, "The target is 55 for the UK and 70 for the USA.", []),
        ({"UK": 55, "USA": 70}, "The UK made 55.", ["55"]),
        (
            [{"country": "UK", "goal": 55}, {"country": "USA", "goal": 70}],
            "The UK's goal is 70.",
            ["70"],
        ),
        (
            [{"country": "UK", "goal": 55}, {"country": "USA", "goal": 70}],
            "The UK is $25 below its goal.",
            [],
        ),
        ({"growth_goal": 0.15}, "The growth goal is 15%.", []),
        ("The target is $55", "The target is €55, or 55%.", ["€55", "55%"]),
        ("Sunny, 21 degrees", "It is 21 degrees outside.", []),
        ("Ticket 4711 is due on 2031-05-04", "I opened ticket 4711, due on 4 May 2031.", []),
        (list(range(1001, 3000, 7)), "The target is about 1.5K.", ["1.5K"]),
        ([True, None, b"55", float("nan"), 10**999, object()], "The target is 55.", ["55"]),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_tools_figure_keeps_its_name_and_form(forty, returned, text, wrong):
    result = find(forty, breakdowns=["country"])
    assert unchecked_figures(text, [], [result], [returned]) == wrong


def test_a_tools_figure_is_no_value_of_any_metric_in_the_catalog():
    text, returns = "Bookings were 55.", [55]
    assert unchecked_figures(text, [], [], returns, metric_names=["bookings"]) == ["55"]
    assert unchecked_figures(text, [], [], [{"get_bookings": 55}], metric_names=["bookings"]) == []


@pytest.mark.parametrize(
    ("text", "wrong"),
    [
        ("One month made $0.9M.", ["$0.9M"]),
        ("Revenue was $0.6M.", ["$0.6M"]),
        ("Revenue was $1.49M, or $495K on average.", []),
        ("One month made $886,567.25.", ["$886,567.25"]),
        ("It peaked at $887K, and its low was -$1.2K.", []),
        ("It peaked at $600K.", ["$600K"]),
        ("The second best month made $0.6M.", []),
        ("It began at $0.6M and ended at -$1.2K.", []),
        ("It went from $0.6M to -$1.2K.", []),
        ("It went from -$1.2K to $0.6M.", ["-$1.2K", "$0.6M"]),
        ("It ranged from -$1.2K to $0.9M.", []),
        ("The months made $0.6M, $0.9M and -$1.2K.", []),
        ("The months made $0.9M, $0.6M and -$1.2K.", ["$0.9M", "$0.6M"]),
        ("In 2024, February made $600K.", ["$600K"]),
    ],
)
def test_a_row_with_no_name_must_be_described(monthly, text, wrong):
    assert unchecked_figures(text, [], [monthly]) == wrong


@pytest.mark.parametrize(
    ("text", "wrong"),
    [
        ("It rose from $600K in January to $887K in February, by $287K (+47.8%).", []),
        ("February made $887K against January's $600K.", []),
        ("In February it was $887K, and a month earlier $600K.", []),
        ("It fell from $887K to $600K.", ["$887K", "$600K"]),
        ("It rose to $287K.", ["$287K"]),
        ("In February it was $600K.", ["$600K"]),
        ("In January it was $887K.", ["$887K"]),
        ("Revenue was $286,567.25.", ["$286,567.25"]),
    ],
)
def test_a_value_its_earlier_value_and_its_change_are_told_apart(shop, text, wrong):
    result = find(shop, days="February 2024", comparison="previous")
    assert unchecked_figures(text, [], [result]) == wrong


@pytest.fixture(scope="module")
def hotel_in_may():
    return find(HOTEL, ["revenue", "bookings"], days="May 2025")


@pytest.mark.parametrize(
    ("text", "wrong"),
    [
        ("Revenue was €89,102.37 from 158 bookings, or about €564 per booking.", []),
        ("The 158 bookings brought in €89K.", []),
        ("There were 89,102 bookings.", ["89,102"]),
        ("Revenue in May was 158 and bookings were 89,102.37.", ["158", "89,102.37"]),
    ],
)
def test_a_figure_belongs_to_its_metric(hotel_in_may, text, wrong):
    assert unchecked_figures(text, [], [hotel_in_may]) == wrong


def test_a_row_is_not_the_total(by_country):
    assert unchecked_figures("Overall it was $252,000.00.", [], [by_country]) == ["$252,000.00"]
    assert unchecked_figures("The USA made 17% ($252K of $1.49M).", [], [by_country]) == []


def test_a_figure_may_be_rounded_from_what_the_model_was_shown():
    result = find(HOTEL, ["cancellation_rate"], breakdowns=["channel"])
    assert "4.35%" in str(summary(result))  # it is 4.3478%
    assert unchecked_figures("Corporate is at 4.3%, or 4.4%, or 4.5%.", [], [result]) == ["4.5%"]


@pytest.mark.slow
def test_true_replies_pass_and_falsified_ones_do_not(tmp_path):
    replies = benchmark.cases(tmp_path)
    assert [text for text, results in replies if check_reply(text, [], results)] == []
    tried, passed = benchmark.measure(replies[::15])
    del tried["true"], passed["true"]
    assert passed.total() <= tried.total() / 50


@pytest.mark.slow
@pytest.mark.skipif(not CHINOOK.exists(), reason="../shared/data is absent")
def test_a_capable_models_replies_pass_as_written():
    connections = ConnectionManager.from_yaml(CHINOOK / "connections.yaml")
    catalog = Catalog(SpecCache.from_folder(CHINOOK), connections)
    cases = [e for e in json.loads((CHINOOK / "cases.json").read_bytes()) if "reply" in e]
    rejected = []
    for case in cases:
        queries = (prepare(QueryRequest(**call), catalog) for call in case["calls"])
        results = [execute(each, ResultStore()) for each in queries]
        if faults := check_reply(case["reply"], [case["question"]], results):
            rejected.append(faults)
    assert len(rejected) <= len(cases) / 10, rejected


def test_a_fault_has_its_place_and_says_whose_figure_it_is(by_country):
    text = "So **the UK** made **$252,000** &amp; India $7."
    misplaced, invented = check_reply(text, [], [by_country])
    assert text[misplaced.start : misplaced.end] == misplaced.text == "$252,000"
    assert misplaced.why.startswith("It is the revenue of USA")
    assert "nearest is 1,234,567.50 (the revenue of UK" in misplaced.why
    assert invented.why.startswith("It is in no result")


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("The UK made $1.2M. The USA made **$9**. India lost.", "The UK made $1.2M. India lost."),
        ("**The UK made $9.** That is a lot. India lost.", "India lost."),
        ("**India lost. The UK made $9.** So on.", "**India lost.** So on."),
        ("Sales:\n\n1. **UK**: $9\n2. USA: $252K", "Sales:\n\n2. USA: $252K"),
        ("India lost.\n\nSales:\n- UK: $9", "India lost."),
        ("| a | b |\n|-|-|\n| UK | $9 |\n| USA | $252K |", "| a | b |\n|-|-|\n| USA | $252K |"),
        ("| a | b |\n|-|-|\n| UK | $9 |\n\nIndia lost.", "India lost."),
        ("Hi.\n\n| a | 1987 |\n|-|-|\n| UK | $1.2M |", "Hi."),
    ],
)
def test_only_what_fails_is_left_out(by_country, text, kept):
    assert without_faults(text, check_reply(text, [], [by_country])) == kept


def test_a_reply_draws_on_the_results_that_it_quotes(by_country, monthly):
    both = [by_country, monthly]
    assert results_drawn_on("India is behind.", both) == [by_country]
    assert results_drawn_on("February made $887K.", both) == [monthly]
    assert results_drawn_on("Burger sold best, at $5.", both) == []


@pytest.mark.parametrize(
    ("text", "wrong"),
    [
        ("The data runs from 1 January 2021 to 22 December 2025, so it has 2023.", []),
        ("A long stay is over 6 nights.", []),
        ("Do you want the top 5 or the top 10, for the last 30 or 90 days?", []),
        ("The data starts in 2019.", ["2019"]),
        ("Revenue was 6.", ["6"]),
        ("Did you know that revenue was 30?", ["30"]),
    ],
)
def test_the_catalog_may_be_quoted_and_counts_asked_about(text, wrong):
    told = "Dates: 2021-01-01 to 2025-12-22. stay: Long is nights > 6."
    assert unchecked_figures(text, [], [], metric_names=["revenue"], catalog_text=told) == wrong


def test_any_table_of_labels_and_values_is_a_source():
    freight = Column("freight")
    rows = [
        Row({"order_id": "10248"}, {freight: 32.38}),
        Row({"order_id": "10249"}, {freight: 11.61}),
    ]
    assert check_reply("Order 10248 cost 32.38, and 10249 cost 11.61.", [], [Table(rows)]) == []
    assert unchecked_figures("Order 10248 cost 11.61.", [], [Table(rows)]) == ["11.61"]


WORDS = """the UK USA India revenue ctr was not up down from to of top than more less about over
total highest March 2024 Q1 31 February 2024-13-45 0 1 2 40 $1.2M -5% 3.9% 1e99 0x 2nd half
twice million target , . : ( ) ** | - \\ & \u200b ½"""


@pytest.mark.slow
def test_any_text_is_judged_and_only_its_own_figures_are_named(by_country, monthly):
    chance = random.Random(0)
    for _ in range(300):
        text, question = (" ".join(chance.choices(WORDS.split(), k=12)) for _ in range(2))
        wrong = unchecked_figures(
            f"{text}\nIt was $7,654.32.", [question], [by_country, monthly], [text]
        )
        assert wrong.pop() == "$7,654.32", text
        assert all(figure in text for figure in wrong), text


def test_the_bot_keeps_a_figure_from_the_users_own_tool(query_bot, provider):
    def target() -> int:
        """This year's target."""
        return 55

    reply = "Revenue was $239,700. The target is 55."
    provider.script(
        Reply(tool_calls=[("query_metrics", {"metrics": ["revenue"]}), ("target", {})]), reply
    )
    response = query_bot(tools=[target]).ask_sync("revenue against the target")
    assert response.narrative.startswith(reply)


def test_the_bot_does_not_confirm_a_figure_with_no_query(query_bot, provider):
    provider.script("Yes, it was $98,765,432.", "Yes, it was $98,765,432.")
    response = query_bot().ask_sync("was revenue $98,765,432?")
    assert (response.status, "98" in response.narrative) == (Status.refused, False)


def test_a_fiscal_period_is_known_by_its_name(tmp_path):
    folder = catalog_of(tmp_path, ["2024-01-05,c1,UK,30,1,10", "2024-02-05,c2,UK,12,1,10"])
    (folder / "specs.yaml").write_text(SPECS + "---\nsettings: {fiscal_year_start: February}")
    result = find(folder, period="quarterly")
    assert unchecked_figures("Q4 FY2024 made $30, and Q1 FY2025 $12.", [], [result]) == []
    assert unchecked_figures("Q1 FY2025 made $30.", [], [result]) == ["$30"]


def test_a_country_may_go_by_its_long_name(by_country):
    assert unchecked_figures("The United States made $252K.", [], [by_country]) == []
    assert unchecked_figures("The United Kingdom made $252K.", [], [by_country]) == ["$252K"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("period", "name", "other"),
    [
        ("monthly", "January 2024", "Feb 2024"),
        ("weekly", "the week of 1 January 2024", "the week of 5 February 2024"),
        ("daily", "5 January 2024", "February 5th, 2024"),
        ("quarterly", "Q1 2024", "Q2 2024"),
        ("quarterly", "the first quarter of 2024", "the second quarter"),
        ("yearly", "2024", "2025"),
    ],
)
def test_a_period_is_known_by_the_name_that_people_give_it(tmp_path, period, name, other):
    later = {"quarterly": "2024-04-05", "yearly": "2025-02-05"}.get(period, "2024-02-05")
    rows = ["2024-01-05,c1,UK,30,1,10", f"{later},c2,UK,12,1,10"]
    result = find(catalog_of(tmp_path, rows), period=period)
    assert unchecked_figures(f"In {name} it was $30, and in {other} $12.", [], [result]) == []
    assert unchecked_figures(f"In {other} it was $30.", [], [result]) == ["$30"]
