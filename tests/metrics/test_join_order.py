"""The rewrites that make joins quick on DuckDB change no result."""

import random

import pytest
from pytest import approx

from greenbook.metrics import Filter
from greenbook.metrics.sql import joins, scan
from tests.metrics.test_answers import engine, values
from tests.metrics.test_joins import SHOP, as_columns, random_shop

MEASURES = {
    "lines": "COUNT(*)",
    "mean": "AVG(x / 3)",
    "least": "MIN(x)",
    "big": "COUNT(*) FILTER (WHERE x > 3)",
    "last_buyer": "MAX(orders.buyer)",
    "buyer_sum": "SUM(REPEATED(orders.buyer))",
    "with_buyer": "COUNT(REPEATED(orders.buyer))",
    "mixed": "MAX(x + orders.buyer)",
    "sizes": "COUNT(DISTINCT x)",
}
SPECS = SHOP + "".join(
    f"\n    metric: {{name: {name}, table: lines, numerator: {text}, timestamp_col: orders.Day}}"
    for name, text in MEASURES.items()
)


@pytest.mark.slow
def test_random_queries_agree_with_plain_joins(warehouse_on, monkeypatch):
    chance = random.Random(3)
    shop = engine(warehouse_on("duckdb"), SPECS, **as_columns(random_shop(chance)))
    filters = [[], [], [Filter("x", (2,), ">")], [Filter("city(buyer)", ("A",), "not in")]]
    queries = [
        {
            "metrics": chance.sample(["revenue", *MEASURES], chance.randint(1, 2)),
            "slices": chance.sample(["city(buyer)", "city(seller.boss)", "seller_city"], 2),
            "filters": chance.choice(filters),
            "period_type": "monthly",
            "compare": chance.choice([None, None, "previous"]),
        }
        for _ in range(50)
    ]
    rewritten = [shop.compute(**query) for query in queries]
    assert sum("FROM (\n" in result.sql for result in rewritten) >= 5
    found = [result.to_table().to_pylist() for result in rewritten]
    monkeypatch.setattr(joins, "nest_joins", lambda rows: rows)
    monkeypatch.setattr(scan, "aggregate_before_join", lambda rows: rows)
    for query, rows in zip(queries, found, strict=True):
        assert rows == list(map(approx, shop.compute(**query).to_table().to_pylist())), query


def test_a_table_in_the_middle_may_come_from_a_file_or_a_select(warehouse_on, tmp_path):
    (tmp_path / "orders.csv").write_text("o,c\n1,7\n2,8\n")
    specs = f"""table: {{name: lines, source: <lines>, joins: [{{to: orders, by: o}}]}}
        table: {{name: orders, source: {tmp_path}/orders.csv, key: o, joins: [{{to: kept, by: c}}]}}
        table: {{name: kept, sql: SELECT * FROM people, key: c, joins: [{{to: towns, by: t}}]}}
        table: {{name: people, source: <people>}}
        table: {{name: towns, source: <towns>, key: t}}
        metric: {{name: total, table: lines, numerator: SUM(x)}}
        slice: {{name: town, table: towns, where: name}}"""
    shop = engine(
        warehouse_on("duckdb"),
        specs,
        lines={"o": [1, 1, 2, 3], "x": [1, 2, 4, 8]},
        people={"c": [7], "t": [5]},
        towns={"t": [5], "name": ["Oslo"]},
    )
    found = values(shop.compute("total", "town"), "slice_value")
    assert found == {"all": 15, "Oslo": 3, "(other)": 12}
