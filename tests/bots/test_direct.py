import random
import shutil
from contextlib import contextmanager
from datetime import date
from pathlib import Path

import duckdb
import pytest

from greenbook import ConnectionManager, SpecCache
from greenbook.bots.query.catalog import MOST_VALUES, Catalog
from greenbook.bots.query.direct import Unclear, examples, understand
from greenbook.bots.query.request import QueryRequest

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
    "why did ROAS drop in March?": query("roas", days="March", drivers=True),
    "average order size over the last 30 days": query("order_size", days="over the last 30 days"),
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


@pytest.mark.parametrize(
    ("question", "named"),
    [
        ("Profit by country", "Profit"),
        ("revenue for Atlantis", "Atlantis"),
        ("revenue NOT in Germany", "NOT"),
        ("non-Search revenue", "non"),
        ("revenue -Search", "-Search"),
        ("revenue for country != UK", "!="),
        ("revenue by country over 100", "over"),
        ("revenue / customers", "/"),
        ("revenue-roas", "roas"),
        ("revenue 7", "7"),
        ("average revenue", "average"),
        ("median order size", "median"),
        ("total ROAS", "total"),
        ("revenue per day", "per day"),
        ("revenue for Direct", "Direct"),
        ("revenue in May", "May"),
        ("show US revenue", "US"),
        ("revenue IN 2024", "IN"),
        ("revenue for Search and Germany", "Search and Germany"),
        ("revenue for Germany and ROAS for UK", "and"),
        ("revenue in 2023 and 2024", "2024"),
        ("revenue on 01/02/2024", "01/02/2024"),
        ("revenue in March vs last year", "last year"),
        ("top countries by revenue", "top countries"),
        ("top 3 countries by monthly revenue", "monthly"),
        ("Search share of revenue by country", "share"),
        ("share of ROAS by country", "roas"),
        ("revenue by warehouse", "of_another_table"),
        ("revenue growth", "growth"),
        ("revenue over 2000", "over"),
        ("top 2024 customers by revenue", "top"),
        ("revenue in the last year", "last"),
        ("what is revenue now", "now"),
        ("how many sales", "how many"),
        ("top 3 revenue in each country", "top"),
        ("by country", "no metric"),
    ],
)
def test_anything_else_is_unclear_and_says_why(catalog, question, named):
    assert named in understand(question, catalog, None).reason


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
        ("ROAS", {"metrics": ["roas"], "breakdowns": [], "days": None}),
        ("by country", None),
        ("and ROAS", None),
        ("in March", None),
        ("thanks", None),
        ("why?", None),
    ],
)
def test_a_follow_up_changes_the_last_query(catalog, question, changes):
    last = query(breakdowns=["platform"], days="2022")
    found = understand(question, catalog, last)
    if changes is None:
        assert isinstance(found, Unclear)
    else:
        assert found == QueryRequest(**last.model_dump() | changes)


@pytest.mark.parametrize(
    "extras",
    [
        "not|no|without|except|excluding|non|isn't|other than|!=|but not|outside|less",
        "net|organic|zxq|projected|new|per capita|*|%|+|$|\u00e9t\u00e9|\u4e0d|\U0001f6ab|0.5",
    ],
)
def test_an_inserted_word_is_never_dropped(catalog, extras):
    chance = random.Random(8)
    for question in list(GOOD) * 4:
        words = question.rstrip("?").split()
        words.insert(chance.randint(0, len(words)), chance.choice(extras.split("|")))
        assert isinstance(understand(" ".join(words), catalog, query()), Unclear), words


def test_a_question_that_is_plainly_not_plain_reads_no_data(changing, tmp_path):
    (tmp_path / "ads.csv").unlink()
    for question in ("tell me a joke", "revenue without Search", "should revenue worry us?"):
        assert isinstance(understand(question, changing, None), Unclear)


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
        assert "negation" in found.reason


def test_a_refusal_offers_near_values_and_examples_on_the_same_metric(catalog):
    assert "values: 'Google Ads'." in understand("revenue for google", catalog).reason
    assert "values: 'Germany'." in understand("revenue in germny", catalog).reason
    assert all("roas" in each for each in examples(catalog, "ROAS trend"))


def test_values_are_declared_or_read(catalog):
    assert catalog.values("region", "revenue") == ["Europe"]
    assert catalog.values("campaign_type", "revenue") == ["Direct", "Search", "Video"]
    assert catalog.values("owner", "roas") == ["Alphabet", "Meta"]
    assert catalog.values("amount", "revenue") == ["10", "20", "30", "40"]
    assert catalog.values("warehouse", "revenue") is catalog.values("nothing", "revenue") is None


def test_a_new_value_is_known_at_once(changing, tmp_path):
    assert isinstance(understand("revenue in Peru", changing, None), Unclear)
    (tmp_path / "ads.csv").write_text(ROWS + "2024-09-02,Zed,Peru,Direct,Video,1,1\n")
    assert understand("revenue in Peru", changing, None) == query(**only("country", "Peru"))
    (tmp_path / "ads.csv").write_text(ROWS + "2024-09-02,Zed,Chile,Direct,Video,1,1\n")
    assert "Chile" in changing.values("country", "revenue", ["Chile"])


def test_too_many_values_are_unknown(changing, tmp_path):
    rows = "".join(f"2024-09-02,c{n},UK,Direct,Video,1,1\n" for n in range(MOST_VALUES))
    (tmp_path / "ads.csv").write_text(ROWS + rows)
    assert list(changing.values_of(["customer", "country"], "revenue")) == ["country"]


def test_a_month_with_no_year_is_the_datas_latest(catalog):
    assert catalog.days("March", ["roas"])[0].date() == date(2024, 3, 1)


def test_the_examples_work(catalog):
    found = [understand(question, catalog, None) for question in examples(catalog)]
    assert [type(each) for each in found] == [QueryRequest] * 3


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
