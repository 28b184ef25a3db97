"""`share_of`, `average` and `count`, each against SQL that SQLite runs on the same rows."""

import random
import sqlite3
from datetime import date

import pyarrow as pa
import pytest
from pytest import approx

from greenbook.metrics import Filter, QueryError
from tests.metrics.test_answers import engine

SPECS = """
metric: {name: total, source: <t>, numerator: SUM(x), timestamp_col: day, entities: [who]}
metric: {name: people, source: <t>, numerator: COUNT(DISTINCT who), timestamp_col: day}
metric: {name: typical, source: <t>, numerator: AVG(x), timestamp_col: day}
slice: {name: land, where: land}
slice: {name: kind, where: kind}
"""
SQL = {"total": "sum(x)", "people": "count(DISTINCT who)", "typical": "avg(x)"}
MONTH = "substr(day, 1, 7)"
YEAR = ("2024-01-01", "2025-01-01")


def sales():
    """February to July without April. Peru sells no tea, and some rows have no land."""
    chance = random.Random(5)
    for _ in range(60):
        land = chance.choice(["Chad", "Fiji", "Peru", "Oman", None])
        kind = chance.choice(["jam", "oil"] if land == "Peru" else ["jam", "oil", "tea"])
        day = date(2024, chance.choice([2, 3, 5, 6, 7]), chance.randint(1, 28))
        yield day, land, kind, f"p{chance.randint(1, 9)}", chance.randint(1, 99)


@pytest.fixture
def shop(warehouse):
    columns = map(list, zip(*sales(), strict=True))
    table = pa.table(dict(zip(["day", "land", "kind", "who", "x"], columns, strict=True)))
    return engine(warehouse, SPECS, t=table)


def sql(select):
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE t (day, land, kind, who, x REAL)")
    rows = [(str(day), land or "(other)", *rest) for day, land, *rest in sales()]
    database.executemany("INSERT INTO t VALUES (?, ?, ?, ?, ?)", rows)
    found = {tuple(key): value for *key, value in database.execute(select)}
    database.close()
    return found


def column(result, name, *by, metric="total", monthly=False):
    """The column, in the rows that are split by exactly these dimensions."""
    found = {}
    for row in result.to_table().to_pylist():
        labels = {k[3:]: v for k, v in row.items() if k.startswith("by:") and v is not None}
        if row["metric_name"] == metric and set(labels) == set(by):
            month = [row["period_start_date"][:7]] if monthly else []
            assert found.setdefault((*month, *map(labels.get, by)), row[name]) == row[name]
    return found


def tea_share(metric, *by, where="true"):
    keys = "".join(f"{each}, " for each in by)
    part = f"1.0 * coalesce({SQL[metric]} FILTER (WHERE kind = 'tea'), 0)"
    grouped = f"GROUP BY {', '.join(by)}" if by else ""
    return sql(f"SELECT {keys}{part} / {SQL[metric]} FROM t WHERE {where} {grouped}")


@pytest.mark.parametrize("metric", ["total", "people"])
def test_every_group_and_period_has_its_share_even_if_that_is_zero(shop, metric):
    result = shop.compute(
        ["total", "people"], "land", period_type="monthly", share_of={"kind": "tea"}
    )
    by_land = column(result, "share", "land", metric=metric, monthly=True)
    assert by_land == approx(tea_share(metric, MONTH, "land"))
    assert 0 in by_land.values()
    assert column(result, "share", metric=metric, monthly=True) == approx(tea_share(metric, MONTH))


def test_a_filter_narrows_the_whole_and_a_breakdown_by_the_same_field_does_not(shop):
    result = shop.compute(
        "people",
        "kind|land",
        filters=[Filter("kind", ("oil",), "not in")],
        share_of={"kind": "tea"},
    )
    expected = tea_share("people", "land", where="kind <> 'oil'")
    assert column(result, "share", "kind", "land", metric="people") == approx(
        {("tea", *land): share for land, share in expected.items() if share}
    )
    assert len(result.query.filters) == 1


def test_an_entity_has_its_share_of_everyone(shop):
    result = shop.compute("total", by_entity="who", share_of={"who": ["p1", "p2"]})
    assert column(result, "share", "who") == approx(
        sql("SELECT who, sum(x) / (SELECT sum(x) FROM t) FROM t WHERE who < 'p3' GROUP BY 1")
    )


def test_a_share_of_no_rows_is_zero_and_a_share_in_no_rows_is_unknown(shop):
    result = shop.compute("total", period_type="monthly", fill=True, share_of={"kind": "gin"})
    shares = column(result, "share", monthly=True)
    assert list(shares.values()) == [0, 0, None, 0, 0, 0]


def test_shares_are_ranked_compared_and_run(shop):
    tea = {"share_of": {"kind": "tea"}}
    assert column(shop.compute("total", "land", bottom=1, **tea), "share", "land") == {("Peru",): 0}
    now, before = (tea_share("total", "land", where=f"day {op} '2024-05'") for op in "><")
    compared = {"time_window": ("2024-05-01", "2024-08-01"), "compare": "previous", **tea}
    assert column(shop.compute("total", "land", **compared), "previous_share", "land") == approx(
        before
    )
    changes = {land: now[land] - before[land] for land in now if land != ("(other)",)}
    best = max(changes, key=changes.get)
    result = shop.compute("total", "land", top=1, rank_by="change", **compared)
    assert column(result, "share_change", "land") == approx({best: changes[best]})
    result = shop.compute("total", period_type="monthly", running=True, **tea)
    assert column(result, "share", monthly=True)["2024-05",] == approx(
        tea_share("total", where="day < '2024-06'")[()]
    )


@pytest.mark.parametrize("window", [None, YEAR])
def test_a_mean_counts_an_empty_month_but_none_beyond_the_data(shop, window):
    result = shop.compute(
        list(SQL), "land", time_window=window, period_type="monthly", average=True
    )
    for metric, mean in {
        "total": "sum(v) / 6",
        "people": "sum(v) / 6.0",
        "typical": "avg(v)",
    }.items():
        months = f"SELECT land, {SQL[metric]} AS v FROM t GROUP BY land, {MONTH}"
        assert column(result, "mean", "land", metric=metric) == approx(
            sql(f"SELECT land, {mean} FROM ({months}) GROUP BY 1")
        )
    assert column(result, "mean") == approx(sql("SELECT sum(x) / 6 FROM t"))
    assert any("the mean leaves out" in note for note in result.notes) == bool(window)


def test_groups_are_ranked_by_their_means_and_periods_by_their_values(shop):
    monthly = {"period_type": "monthly", "average": True}
    months = f"SELECT kind, avg(x) AS v FROM t GROUP BY kind, {MONTH}"
    result = shop.compute("typical", "kind", top=2, **monthly)
    assert column(result, "mean", "kind", metric="typical") == approx(
        sql(f"SELECT kind, avg(v) FROM ({months}) GROUP BY 1 ORDER BY 2 DESC LIMIT 2")
    )
    best = f"SELECT {MONTH}, (SELECT sum(x) / 6 FROM t) FROM t GROUP BY 1 ORDER BY sum(x) DESC"
    result = shop.compute("total", top=1, **monthly)
    assert column(result, "mean", monthly=True) == approx(sql(f"{best} LIMIT 1"))


def test_groups_and_periods_are_counted(shop):
    lands = "count(DISTINCT nullif(land, '(other)'))"
    result = shop.compute(["total", "people"], "land", count=True, top=1)
    assert column(result, "group_count", metric="people") == sql(f"SELECT {lands} FROM t")
    result = shop.compute("total", "land", period_type="monthly", fill=True, count=True)
    assert column(result, "group_count", monthly=True) == {("2024-04",): 0} | sql(
        f"SELECT {MONTH}, {lands} FROM t GROUP BY 1"
    )
    result = shop.compute("total", period_type="daily", having="total > 80", count=True)
    assert column(result, "group_count") == sql(
        "SELECT count(*) FROM (SELECT 1 FROM t GROUP BY day HAVING sum(x) > 80)"
    )
    result = shop.compute(
        "total", "kind", by_entity="who", within="kind", having="total > 90", count=True
    )
    passing = "SELECT kind FROM t GROUP BY kind, who HAVING sum(x) > 90"
    counts = column(result, "group_count", "kind", "who")
    assert {key[:1]: count for key, count in counts.items()} == sql(
        f"SELECT kind, count(*) FROM ({passing}) GROUP BY 1"
    )
    assert column(shop.compute("total", "land", having="total < 0", count=True), "group_count") == {
        (): 0
    }


@pytest.mark.parametrize(
    ("metric", "options", "fix"),
    [
        ("typical", {"share_of": {"kind": "tea"}}, "with `filters` in place"),
        ("total", {"share_of": {"kind": "tea"}, "having": "total > 1"}, "query of its own"),
        ("total", {"share_of": {"kind": "tea"}, "count": True}, "one query for each"),
        ("total", {"average": True}, "needs a period"),
        ("total", {"count": True}, "give a breakdown or a period"),
    ],
)
def test_a_combination_with_no_clear_meaning_says_what_to_do(shop, metric, options, fix):
    with pytest.raises(QueryError, match=fix):
        shop.compute(metric, **options)
