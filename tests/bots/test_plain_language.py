import random
import shutil
from contextlib import contextmanager
from datetime import date
from pathlib import Path

import duckdb
import pytest

from greenbook import ConnectionManager, SpecCache
from greenbook.bots.query.plain import parser
from greenbook.bots.query.plain.language import PRODUCTIONS
from greenbook.bots.query.plain.reader import PlainQuestion
from greenbook.bots.query.plain.vocabulary import Vocabulary
from greenbook.data.catalog import FEW_VALUES, Catalog
from greenbook.data.request import QueryRequest

ADS = Path(__file__).parents[3] / "shared/data/ads"
SPECS = """
metric: {name: revenue, aliases: [sales], source: ads.csv, numerator: SUM(amount),
         timestamp_col: day, entities: [customer], format: currency}
---
metric: {name: roas, aliases: [return on ad spend], source: ads.csv, numerator: SUM(amount),
         denominator: SUM(spend), timestamp_col: day}
---
metric: {name: customers, source: ads.csv, numerator: COUNT(DISTINCT customer), timestamp_col: day}
---
metric: {name: order_size, source: ads.csv, numerator: AVG(amount), timestamp_col: day}
---
metric: {name: units_sold, source: ads.csv, numerator: SUM(spend), timestamp_col: day}
---
slice: {name: country, where: country}
---
slice: {name: platform, where: platform}
---
slice: {name: campaign_type, aliases: [kind], where: kind}
---
slice: {name: warehouse, where: of_another_table}
---
slice: {name: region, values: [{name: Europe, where: "country IN ('UK', 'Germany')"}]}
---
segment: {name: owner, source: owners.csv, entity_id: platform, where: owner}
"""
ROWS = """day,customer,country,platform,kind,amount,spend
2024-02-01,Acme Inc.,Germany,Google Ads,Search,10,5
2024-03-01,May,UK,Meta Ads,Direct,20,5
2024-08-01,Zed,US,Direct,Video,30,5
2024-09-01,Zed,IN,Meta Ads,,40,5
"""
BY_COUNTRY = {"breakdowns": ["country"]}
TOP_3 = {"ranking": {"count": 3}}


def only(field, *values):
    return {"filters": [{"field": field, "values": list(values)}]}


def without(field, *values):
    return {"filters": [{"field": field, "values": list(values), "operator": "not in"}]}


def over(value, metric="revenue", operator=">"):
    return {"having": [{"metric": metric, "operator": operator, "value": value}]}


def plan(question, catalog, last=None):
    return PlainQuestion(question, Vocabulary(catalog), last)


def understand(question, catalog, last=None):
    found = plan(question, catalog, last).understood
    return found and found.reading.request


def query(metrics="revenue", **fields):
    return QueryRequest(metrics=metrics.split(), **fields)


GOOD = {
    "What was our total revenue?": query(),
    "sales and return on ad spend by country": query("revenue roas", **BY_COUNTRY),
    "Revenue by platform in Q3 2024": query(breakdowns=["platform"], days="Q3 2024"),
    "monthly ROAS for Search": query("roas", period="monthly", **only("campaign_type", "Search")),
    "revenue by campaign type and month": query(breakdowns=["campaign_type"], period="monthly"),
    "revenue for each owner, google ads only": query(
        breakdowns=["owner"], **only("platform", "Google Ads")
    ),
    "revenue in Germany and UK": query(**only("country", "Germany", "UK")),
    "how much revenue did Google Ads make": query(**only("platform", "Google Ads")),
    "revenue for US": query(**only("country", "US")),
    "revenue for Acme Inc.": query(**only("customer", "Acme Inc.")),
    "revenue for platform Direct": query(**only("platform", "Direct")),
    "revenue for Alphabet since March 5, 2024": query(
        days="since March 5, 2024", **only("owner", "Alphabet")
    ),
    "top 3 countries by ROAS": query("roas", **BY_COUNTRY, **TOP_3),
    "top three customers by revenue": query(breakdowns=["customer"], **TOP_3),
    "how many customers by country": query("customers", **BY_COUNTRY),
    "which country has the lowest ROAS": query(
        "roas", **BY_COUNTRY, ranking={"count": 1, "lowest": True}
    ),
    "top 3 platforms in each country by revenue": query(
        breakdowns=["country", "platform"], within="country", **TOP_3
    ),
    "share of total revenue by country": query(share=True, **BY_COUNTRY),
    "monthly revenue year-on-year": query(period="monthly", comparison="year"),
    "revenue month over month": query(period="monthly", comparison="previous"),
    "revenue in March vs the previous month": query(days="March", comparison="previous"),
    "revenue in 2024 vs 2023": query(days="2024", comparison="2023"),
    "running total of revenue by month": query(period="monthly", running=True),
    "distribution of revenue across customers": query(breakdowns=["customer"], distribution=True),
    "why did ROAS drop in March?": query("roas", days="March", comparison="previous", drivers=True),
    "average order size over the last 30 days": query("order_size", days="last 30 days"),
    "Who are our top 3 customers?": query(breakdowns=["customer"], **TOP_3),
    "how much did we make in 2024": query(days="2024"),
    "best selling platform in Germany": query(
        breakdowns=["platform"], ranking={"count": 1}, **only("country", "Germany")
    ),
    "top countries by revenue": query(**BY_COUNTRY),
    "which month had the highest revenue": query(period="monthly", ranking={"count": 1}),
    "which country fell the most from 2023 to 2024": query(
        **BY_COUNTRY,
        days="2024",
        comparison="2023",
        ranking={"count": 1, "lowest": True, "by": "change"},
    ),
    "search vs video revenue": query(
        breakdowns=["campaign_type"], **only("campaign_type", "Search", "Video")
    ),
    "sales outside the UK": query(**without("country", "UK")),
    "non-Search revenue": query(**without("campaign_type", "Search")),
    "sales in the United States": query(**only("country", "US")),
    "German sales": query(**only("country", "Germany")),
    "countries with revenue over $1.5k": query(**BY_COUNTRY, **over(1500)),
    "how many countries had at least 2 customers": query(
        "customers", **BY_COUNTRY, count=True, **over(2, "customers", ">=")
    ),
    "what percent of UK revenue comes from Video?": query(
        share_of=only("campaign_type", "Video")["filters"], **only("country", "UK")
    ),
    "sales trend over time": query(period="monthly"),
    "revenue by day of week": query(breakdowns=["day_of_week"]),
    "revenue on weekends": query(**only("day_of_week", "Saturday", "Sunday")),
    "average monthly revenue in 2024": query(period="monthly", average=True, days="2024"),
    "average revenue per customer": query(breakdowns=["customer"], distribution=True),
}
ASSUMED = {
    "revnue by contry": "'revnue' means revenue; 'contry' means country",
    "revenue in germny": "'germny' means Germany",
    "turnover in the United States": "'turnover' means revenue; 'United States' means US",
    "top 3 countries": "the metric is revenue",
    "how much did we make": "the metric is revenue",
    "revenue in Germany and UK": "",
}


@contextmanager
def catalog_in(folder):
    with ConnectionManager.for_catalog(folder) as connections:
        yield Catalog(SpecCache.from_folder(folder), connections, date(2025, 5, 14))


def written(folder):
    (folder / "ads.csv").write_text(ROWS)
    (folder / "owners.csv").write_text("platform,owner\nGoogle Ads,Alphabet\nMeta Ads,Meta\n")
    (folder / "specs.yaml").write_text(SPECS)
    return folder


@pytest.fixture(scope="module")
def catalog(tmp_path_factory):
    with catalog_in(written(tmp_path_factory.mktemp("catalog"))) as found:
        yield found


@pytest.fixture
def changing(tmp_path):
    with catalog_in(written(tmp_path)) as found:
        yield found


@pytest.mark.parametrize("question", GOOD)
def test_a_plain_question_becomes_a_query(catalog, question):
    assert understand(question, catalog, None) == GOOD[question]
    lower = understand(question.lower(), catalog, None)
    assert lower.model_dump_json().lower() == GOOD[question].model_dump_json().lower()


@pytest.mark.parametrize("question", ASSUMED)
def test_what_is_assumed_is_said(catalog, question):
    assert "; ".join(plan(question, catalog).understood.reading.assumptions) == ASSUMED[question]


NOT_PLAIN = """Profit by country|net revenue|how many ecustomers|how many customers came back
|What was revenue? I need it in yen|what was revenue in 2024? I need it pre-tax.|revenue for Avideo
|I have a board meeting. Revenue in Germany?|how much did we give away in 2024|revenue for google
|Where do most of our customers come from?|List the name of customers whose country is not "UK".
|number of customers in the country with the highest revenue|how much did customers over 65 spend
|how much revenue was in use|revenue for Data|revenue in Austria|revenue -Search|revenue / customers
|revenue-roas|revenue 7|average revenue|median order size|total ROAS|revenue per day|how many sales
|revenue for Direct|revenue in May|revenue for Search and Germany|revenue for Search or Germany
|revenue for Germany and ROAS for UK|total revenue and top country|revenue in 2023 and 2024
|highest and lowest country by revenue|revenue on 01/02/2024|revenue in March vs last year
|revenue from 2024|top 3 countries by monthly revenue|top 3 customers by country|revenue growth
|total revenue of the top 3 countries|Search share of revenue by country|share of ROAS by country
|revenue by warehouse|why did revenue drop?|revenue over 2000|sales over 100|revenue in euros
|countries with over $5 customers|customers without Search|which countries did not buy Video
|how many customers bought only Video|what did we sell in 2024|how much did we spend in 2024
|revenue in the last year|what is revenue now|top 3 revenue in each country|by country
|video customers each month|show me the customers in Germany|best country by order size
|revenue by country with customers over 1|revenue on Monday
|which country is the highest|the largest country"""


@pytest.mark.parametrize("question", NOT_PLAIN.replace("\n", "").split("|"))
def test_anything_else_is_not_answered_and_its_choices_work(catalog, question):
    asked = plan(question, catalog)
    assert asked.understood is None
    meant = [understand(each.question, catalog, query("roas")) for each in asked.choices()]
    assert len({each.model_dump_json() for each in meant}) == len(meant)


@pytest.mark.parametrize(
    ("pattern", "example"), [each for rule in PRODUCTIONS.values() for each in rule]
)
def test_each_production_is_needed_for_its_example(catalog, monkeypatch, pattern, example):
    def outcome():
        parser.rule.cache_clear()
        is_edit = "!follow" in pattern or (pattern, example) in edits
        asked = plan(example, catalog, query(**BY_COUNTRY, days="2022") if is_edit else None)
        assert not (asked.understood and "!offer" in pattern)
        return (
            asked.choices()
            if "!offer" in pattern
            else asked.understood and asked.understood.reading
        )

    edits = PRODUCTIONS["edit"]
    assert (before := outcome())
    try:
        for name, rule in PRODUCTIONS.items():
            monkeypatch.setitem(PRODUCTIONS, name, [each for each in rule if each[0] != pattern])
        assert outcome() != before
    finally:
        parser.rule.cache_clear()


@pytest.mark.parametrize(
    ("question", "reason", "choices"),
    [
        (
            "top 3 customers by country",
            "more than one meaning",
            ["top 3 countries by customers", "top 3 customers by revenue in each country"],
        ),
        (
            "bottom 2 platforms by profit in Germany in 2024",
            "'profit' was not understood",
            [
                f"bottom 2 platforms by {name} for Germany in 2024"
                for name in ("revenue", "roas", "customers")
            ],
        ),
        (
            "top 2 countries by ROAS for google",
            "'google' may not mean platform Google Ads",
            ["top 2 countries by roas for Google Ads"],
        ),
        (
            "revenue in May",
            "more than one meaning",
            ["revenue in May 2024", 'revenue for customer "May"'],
        ),
        ("top 3 countries by revenue excl. Search", "'excl' was not understood", []),
        ("revenue by warehouse", "of_another_table", []),
    ],
)
def test_a_choice_keeps_the_ranking_and_the_filters(catalog, question, reason, choices):
    asked = plan(question, catalog)
    assert asked.understood is None
    assert reason in asked.reason
    assert sorted(each.question for each in asked.choices()) == sorted(choices)


@pytest.mark.parametrize(
    ("question", "changes"),
    [
        ("now split that by country", {"breakdowns": ["platform", "country"]}),
        ("by country instead", BY_COUNTRY),
        ("by month", {"period": "monthly"}),
        ("by month instead", {"period": "monthly", "breakdowns": []}),
        ("in total", None),
        ("only Europe", only("region", "Europe")),
        ("and in 2023?", {"days": "2023"}),
        ("what about ROAS?", {"metrics": ["roas"]}),
        ("top 3", TOP_3),
        ("sort by name", {"order": "name"}),
        ("excluding Search", without("campaign_type", "Search")),
        ("remove the date filter", {"days": None}),
        ("remove the country filter", None),
        ("how much did we make in 2024", {"breakdowns": [], "days": "2024"}),
        ("ROAS", {"metrics": ["roas"], "breakdowns": [], "days": None}),
        ("by country", None),
        ("and ROAS", None),
        ("in March", None),
        ("thanks", None),
        ("is that up on last year?", None),
        ("vs a year earlier", {"comparison": "year"}),
    ],
)
def test_a_follow_up_changes_the_last_query(catalog, question, changes):
    last = query(breakdowns=["platform"], days="2022")
    found = understand(question, catalog, last)
    if changes is None:
        assert found is None
    else:
        assert found == QueryRequest(**last.model_dump() | changes)


def test_a_breakdown_takes_the_place_of_a_period_that_was_the_only_split(catalog):
    assert understand("by country instead", catalog, query(period="monthly")) == query(**BY_COUNTRY)


@pytest.mark.slow
@pytest.mark.parametrize(
    "extras",
    [
        "not|no|without|except|excluding|non|isn't|other than|!=|but not|outside|less|never",
        "net|organic|zxq|projected|new|per capita|*|\u00e9t\u00e9|\u4e0d|\U0001f6ab|0.5",
    ],
)
def test_an_inserted_word_is_never_dropped(catalog, extras):
    chance = random.Random(8)
    for question in list(GOOD) * 2:
        words = question.rstrip("?").split()
        extra = chance.choice(extras.split("|"))
        words.insert(chance.randint(0, len(words)), extra)
        if understood := plan(" ".join(words), catalog).understood:
            found = understood.reading
            conditions = [*found.request.filters, *found.request.share_of]
            new = [each for each in conditions if each not in GOOD[question].filters]
            is_negated = any(each.operator == "not in" for each in new)
            assert is_negated or extra in "".join(found.assumptions), words


def test_a_filter_is_removed_by_its_field(catalog):
    both = [*only("country", "UK")["filters"], *only("platform", "Direct")["filters"]]
    found = understand("remove the country filter", catalog, query(filters=both))
    assert found == query(**only("platform", "Direct"))


def test_titles_that_are_ordinary_words_do_not_get_in_the_way(changing, tmp_path):
    titles = [
        "Please",
        "Show Me",
        "Monthly",
        "Net",
        "Japan",
        "Queen",
        *(f"t{n}" for n in range(99)),
    ]
    rows = "".join(f"2024-09-02,{title},UK,Direct,Video,1,1\n" for title in titles)
    (tmp_path / "ads.csv").write_text(ROWS + rows)
    found = understand("Can you show me monthly sales for 2024 please", changing)
    assert found == query(period="monthly", days="2024")
    for title in ("Please", "Queen"):
        assert understand(f"revenue for {title}", changing) == query(**only("customer", title))
    for question in ("net revenue", "revenue in Japan"):
        assert understand(question, changing) is None


@pytest.mark.slow
@pytest.mark.parametrize(
    ("question", "value"),
    [
        ("revenue for No Deposit", "No Deposit"),
        ("revenue for 'No Deposit'", "No Deposit"),
        ('revenue for "without video"', "Without Video"),
        ("revenue for Not Search", "Not Search"),
        ("revenue for \u201cnot search\u201d", "Not Search"),
        ("revenue for Other", "Other"),
        ("revenue for campaign type No", "No"),
        ("revenue, not search", None),
        ("revenue for no Germany", None),
        ("revenue no", None),
        ("revenue for other campaign types", None),
        ("revenue not No Deposit", None),
        ("revenue except 'No Deposit'", None),
    ],
)
def test_a_negation_word_in_a_value_is_read_only_where_it_negates_nothing(
    changing, tmp_path, question, value
):
    kinds = ("No Deposit", "Not Search", "Without Video", "Other", "No")
    rows = "".join(f"2024-09-02,Zed,UK,Direct,{kind},1,1\n" for kind in kinds)
    (tmp_path / "ads.csv").write_text(ROWS + rows)
    found = understand(question, changing, None)
    if value:
        assert found == query(**only("campaign_type", value))
    else:
        assert found is None or found.filters[0].operator == "not in"


def test_values_are_declared_or_read(catalog):
    found = catalog.values(["region", "campaign_type", "owner"], "revenue")
    assert {name: values.all for name, values in found.items()} == {
        "region": ["Europe"],
        "campaign_type": ["Direct", "Search", "Video"],
        "owner": ["Alphabet", "Meta"],
    }
    assert catalog.all_values("warehouse", "revenue", []) is None


@pytest.mark.slow
def test_a_new_value_is_known_at_once(changing, tmp_path):
    assert understand("revenue in Peru", changing, None) is None
    (tmp_path / "ads.csv").write_text(ROWS + "2024-09-02,Zed,Peru,Direct,Video,1,1\n")
    assert understand("revenue in Peru", changing, None) == query(**only("country", "Peru"))
    (tmp_path / "ads.csv").write_text(ROWS + "2024-09-02,Zed,Chile,Direct,Video,1,1\n")
    assert "Chile" in changing.all_values("country", "revenue", ["Chile"]).all


def test_a_filter_on_a_large_column_needs_no_model(changing, tmp_path):
    rows = "".join(f"2024-09-02,c{n},UK,Direct,Video,1,1\n" for n in range(2 * FEW_VALUES))
    (tmp_path / "ads.csv").write_text(ROWS + rows)
    assert understand("revenue for c7777", changing) == query(**only("customer", "c7777"))
    assert understand("revenue for c77777", changing) is None


def test_a_month_with_no_year_is_the_datas_latest(catalog):
    assert catalog.days("March", ["roas"])[0].date() == date(2024, 3, 1)


@pytest.mark.skipif(not ADS.is_dir(), reason="the shared ads data is absent")
def test_questions_about_the_ads_data(tmp_path):
    shutil.copytree(ADS / "specs", tmp_path / "specs", copy_function=shutil.copyfile)
    (tmp_path / "more.yaml").write_text(
        "slice: {name: platform, where: platform}\n---\nslice: {name: country, where: country}"
    )
    with duckdb.connect(tmp_path / "ads.duckdb") as database:
        for table in ("ad_campaigns", "platforms"):
            database.read_csv(str(ADS / f"{table}.csv"), header=True).create(table)
    expected = {
        "Revenue by platform in Q3 2024": query(breakdowns=["platform"], days="Q3 2024"),
        "monthly CTR for Search": query("ctr", period="monthly", **only("campaign_type", "Search")),
        "ctr for the search network": query("ctr", **only("network", "search")),
        "top 3 countries by ROAS": query("roas", **BY_COUNTRY, **TOP_3),
    }
    with catalog_in(tmp_path) as catalog:
        assert {question: understand(question, catalog, None) for question in expected} == expected
