import json
from pathlib import Path

import pytest

from greenbook import ConnectionManager, SpecCache
from greenbook.agent import ResultStore
from greenbook.bots.query.catalog import Catalog
from greenbook.bots.query.execute import execute
from greenbook.bots.query.figures import unchecked_figures
from greenbook.bots.query.request import QueryRequest
from greenbook.bots.query.words import plain_narrative, scope, summary

HOTEL = Path(__file__).parents[2] / "examples" / "hotel"
SPECS = """
metric: {name: revenue, source: s.csv, numerator: SUM(amount), timestamp_col: day,
         entities: [customer], format: "currency:USD"}
---
metric: {name: ctr, source: s.csv, numerator: SUM(clicks), denominator: SUM(views),
         timestamp_col: day, format: percentage}
---
slice: {name: country, where: country}
"""
ROWS = [
    "2024-01-05,c1,UK,400000.25,39,1000",
    "2024-02-05,c2,UK,834567.25,39,1000",
    "2024-01-05,c3,USA,200000,20,1000",
    "2024-02-05,c4,USA,52000,30,1000",
    "2024-03-05,c5,India,-1234.5,10,1000",
]


def find(folder, metrics=("revenue",), **request):
    catalog = Catalog(SpecCache.from_folder(folder), ConnectionManager())
    request = QueryRequest(metrics=list(metrics), **request)
    return execute(request, catalog, ResultStore(), ibis=False)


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
        ("The UK made $1.49M.", ["$1.49M"]),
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
        ("In June 2024 it was high, as on February 17.", ["June 2024", "February 17"]),
    ],
)
def test_a_figure_belongs_to_its_period(monthly, text, wrong):
    assert unchecked_figures(text, [], [monthly]) == wrong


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
    assert unchecked_figures(plain_narrative(finding), [], [finding]) == []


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
        {"filters": [{"field": "country", "values": ["UK"]}], "breakdowns": ["channel"]},
    ],
    ids=str,
)
def test_all_that_code_writes_passes(request_):
    finding = find(HOTEL, **request_)
    told = summary(finding)
    for text in (plain_narrative(finding), scope(finding), json.dumps(told, ensure_ascii=False)):
        assert unchecked_figures(text, [], [finding]) == [], text
    assert unchecked_figures("It was €987,654.32.", [], [finding]) == ["€987,654.32"]
