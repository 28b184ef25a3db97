import random
import shutil
from contextlib import contextmanager
from datetime import date
from pathlib import Path

import duckdb
import pytest

from greenbook import ConnectionManager, SpecCache
from greenbook.bots.query.linking.linker import link
from greenbook.bots.query.planners import code
from greenbook.bots.query.planners.plan import LinkedQuestion, PlannedQuery, Unclear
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
slice: {name: country, where: country}
---
slice: {name: platform, where: platform}
---
slice: {name: campaign_type, where: kind}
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
    links = link(question, catalog, last.metrics if last else ())
    return code.understand(LinkedQuestion(question, links, last), catalog)


def understand(question, catalog, last=None):
    found = plan(question, catalog, last)
    return found.request if isinstance(found, PlannedQuery) else found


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
    "how much revenue was by customers who are in the UK": query(**only("country", "UK")),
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
    "why did ROAS drop in March?": query("roas", days="March", drivers=True),
    "average order size over the last 30 days": query("order_size", days="last 30 days"),
    "Who are our top 3 customers?": query(breakdowns=["customer"], **TOP_3),
    "how much did we make in 2024": query(days="2024"),
    "how much did customers in Germany spend": query(**only("country", "Germany")),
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
    "revenue for country != UK": query(**without("country", "UK")),
    "sales in the United States": query(**only("country", "US")),
    "German sales": query(**only("country", "Germany")),
    "countries with revenue over $1.5k": query(**BY_COUNTRY, **over(1500)),
    "how many countries had at least 2 customers": query(
        "customers", **BY_COUNTRY, count=True, **over(2, "customers", ">=")
    ),
    "which countries made a sale": query(**BY_COUNTRY, **over(0)),
    "what percent of UK revenue comes from Video?": query(
        share_of=only("campaign_type", "Video")["filters"], **only("country", "UK")
    ),
    "which customers are in Germany": query(breakdowns=["customer"], **only("country", "Germany")),
    "I have a board meeting. Revenue in Germany?": query(**only("country", "Germany")),
    "I'm visiting Zed soon. What were their sales?": query(**only("customer", "Zed")),
    "which platform gives us the best ROAS": query(
        "roas", breakdowns=["platform"], ranking={"count": 1}
    ),
    "which of our countries sold the most": query(**BY_COUNTRY, ranking={"count": 1}),
    "did Germany make more revenue than the UK": query(
        **BY_COUNTRY, **only("country", "Germany", "UK")
    ),
    "sales with Video taken out": query(**without("campaign_type", "Video")),
    "sales in Q1 2024 vs the same quarter of 2023": query(days="Q1 2024", comparison="Q1 2023"),
    "how did ROAS move between 2023 and 2024": query("roas", days="2024", comparison="2023"),
    "sales trend over time": query(period="monthly"),
    "revenue by day of week": query(breakdowns=["day_of_week"]),
    "revenue on weekends": query(**only("day_of_week", "Saturday", "Sunday")),
    "average monthly revenue in 2024": query(period="monthly", average=True, days="2024"),
    "average revenue per customer": query(breakdowns=["customer"], distribution=True),
    "revenue for March and April 2024 combined": query(days="March 2024 to April 2024"),
}
ASSUMED = {
    "revnue by contry": "'revnue' means revenue; 'contry' means country",
    "revenue in germny": "'germny' means Germany",
    "revenue for google": "'google' means Google Ads",
    "top 3 countries": "the metric is revenue",
    "revenue per customer": "'per customer' means a row for each, not an average",
    "revenue in Germany and UK": "Germany and UK count together",
    "which country grew the most in 2024": (
        "the metric is revenue; 'grew' is by amount, not in percent"
    ),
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
    assert "; ".join(plan(question, catalog).assumptions) == ASSUMED[question]


UNCLEAR = {
    "Profit by country": "Profit",
    "net revenue": "net",
    "how many ecustomers": "ecustomers",
    "how many customers came back": "back",
    "which platform had the most reach": "reach",
    "What was revenue? I need it in yen": "yen",
    "What was revenue? We only count paid ones": "paid",
    "view-through revenue": "view",
    "revenue for Avideo": "Avideo",
    "how much did customers over 65 spend": "age",
    "how much revenue was in use": "use",
    "revenue from business customers": "business",
    "how many processed customers": "processed",
    "revenue for Data": "Data",
    "revenue for Atlantis": "Atlantis",
    "revenue in Austria": "Austria",
    "revenue -Search": "-",
    "revenue / customers": "/",
    "revenue-roas": "roas",
    "revenue 7": "7",
    "average revenue": "average",
    "median order size": "median",
    "total ROAS": "total",
    "revenue per day": "per day",
    "revenue for Direct": "Direct",
    "revenue in May": "May",
    "revenue for Search and Germany": "Search and Germany",
    "revenue for Search or Germany": "different fields",
    "revenue for Germany and ROAS for UK": "and",
    "total revenue and top country": "and",
    "highest and lowest country by revenue": "and",
    "revenue in 2023 and 2024": "2024",
    "revenue in 2022 and 2024": "2024",
    "revenue on 01/02/2024": "01/02/2024",
    "revenue in March vs last year": "last year",
    "revenue from 2024": "from 2024",
    "top 3 countries by monthly revenue": "top",
    "top 3 customers by country": "top",
    "total revenue of the top 3 countries": "added up",
    "Search share of revenue by country": "share",
    "share of ROAS by country": "roas",
    "revenue percentage by country": "percentage",
    "revenue by warehouse": "of_another_table",
    "revenue growth": "growth",
    "why did revenue drop?": "drop",
    "revenue over 2000": "over",
    "sales over 100": "Single rows",
    "countries with over $5 customers": "USD",
    "revenue in euros": "EUR",
    "customers without Search": "each row",
    "which countries did not buy Video": "each row",
    "how many customers bought both Search and Video": "each row",
    "how many customers bought only Video": "each row",
    "how many customers bought Search but not Video": "each row",
    "how many customers did we gain in 2024": "gain",
    "what did we sell in 2024": "no metric",
    "how much did we spend in 2024": "spend",
    "revenue in the last year": "last",
    "what is revenue now": "now",
    "how many sales": "how many",
    "top 3 revenue in each country": "top",
    "by country": "no metric",
}


@pytest.mark.parametrize("question", UNCLEAR)
def test_anything_else_is_asked_back_with_choices_that_work(catalog, question):
    unclear = plan(question, catalog)
    assert UNCLEAR[question] in unclear.reason
    assert 2 <= len(unclear.choices) <= 4
    meant = [understand(each.question, catalog, query("roas")) for each in unclear.choices]
    assert len({each.model_dump_json() for each in meant}) == len(meant)


def test_both_readings_are_among_the_choices(catalog):
    assert [each.question for each in plan("top 3 customers by country", catalog).choices] == [
        "top 3 countries by customers",
        "top 3 customers in each country by revenue",
    ]


@pytest.mark.parametrize(
    ("question", "changes"),
    [
        ("now split that by country", {"breakdowns": ["platform", "country"]}),
        ("by country instead", BY_COUNTRY),
        ("by month", {"period": "monthly"}),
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
        ("why?", {"drivers": True}),
    ],
)
def test_a_follow_up_changes_the_last_query(catalog, question, changes):
    last = query(breakdowns=["platform"], days="2022")
    found = understand(question, catalog, last)
    if changes is None:
        assert isinstance(found, Unclear)
    else:
        assert found == QueryRequest(**last.model_dump() | changes)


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
        if ". " in question:  # a remark is left out whole
            continue
        words = question.rstrip("?").split()
        extra = chance.choice(extras.split("|"))
        words.insert(chance.randint(0, len(words)), extra)
        if isinstance(found := plan(" ".join(words), catalog), PlannedQuery):
            conditions = [*found.request.filters, *found.request.share_of]
            new = [each for each in conditions if each not in GOOD[question].filters]
            is_negated = any(each.operator == "not in" for each in new)
            assert is_negated or extra in "".join(found.assumptions), words


@pytest.mark.parametrize(
    ("question", "metric"),
    [
        ("how long does it take to resolve tickets on average", "average_resolution_hours"),
        ("median resolution time", "median_resolution_hours"),
        ("how many tickets got reopened", "reopened_tickets"),
        ("gross revenue", "gross_sales"),
        ("how many tickets were resolved", None),
        ("resolved tickets", None),
        ("gross margin", None),
        ("how far did we get", None),
    ],
)
@pytest.mark.slow
def test_a_metrics_name_may_be_said_in_pieces(tmp_path, question, metric):
    measures = {
        "tickets": "COUNT(*)",
        "reopened_tickets": "COUNT_IF(n > 1)",
        "average_resolution_hours": "AVG(n)",
        "median_resolution_hours": "MEDIAN(n)",
        "net_sales": "SUM(n)",
        "fare_revenue": "SUM(n)",
        "gross_sales": "SUM(n + 1)",
    }
    (tmp_path / "rows.csv").write_text("n\n1\n2\n")
    (tmp_path / "specs.yaml").write_text(
        "\n---\n".join(
            f"metric: {{name: {name}, source: rows.csv, numerator: {sql}}}"
            for name, sql in measures.items()
        )
    )
    with catalog_in(tmp_path) as catalog:
        found = understand(question, catalog)
    assert found == query(metric) if metric else isinstance(found, Unclear)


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
        assert isinstance(understand(question, changing), Unclear)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("question", "value"),
    [
        ("revenue for No Deposit", "No Deposit"),
        ("revenue for no deposit", "No Deposit"),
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
        assert isinstance(found, Unclear) or found.filters[0].operator == "not in"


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
    assert isinstance(understand("revenue in Peru", changing, None), Unclear)
    (tmp_path / "ads.csv").write_text(ROWS + "2024-09-02,Zed,Peru,Direct,Video,1,1\n")
    assert understand("revenue in Peru", changing, None) == query(**only("country", "Peru"))
    (tmp_path / "ads.csv").write_text(ROWS + "2024-09-02,Zed,Chile,Direct,Video,1,1\n")
    assert "Chile" in changing.all_values("country", "revenue", ["Chile"]).all


def test_a_filter_on_a_large_column_needs_no_model(changing, tmp_path):
    rows = "".join(f"2024-09-02,c{n},UK,Direct,Video,1,1\n" for n in range(2 * FEW_VALUES))
    (tmp_path / "ads.csv").write_text(ROWS + rows)
    assert understand("revenue for c7777", changing) == query(**only("customer", "c7777"))
    assert isinstance(understand("revenue for c77777", changing), Unclear)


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
