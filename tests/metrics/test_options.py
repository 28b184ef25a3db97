"""Comparisons with today in them, balances, filters on values and rankings, on every engine."""

# Each spec stands on one line.
# ruff: noqa: E501

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime

import pytest
from pytest import approx

from greenbook import MetricCompute
from greenbook.metrics import QueryError
from tests.metrics.test_answers import START, TOTAL, days, engine, values

WHO = f"{TOTAL}\nslice: {{name: who, where: who}}"
THIS_YEAR, LAST_YEAR = ("2020-01-01", "2021-01-01"), ("2019-01-01", "2020-01-01")


def test_an_unfinished_period_meets_the_same_part_of_the_other(warehouse):
    specs = f"""{TOTAL}
        metric: {{name: before, expression: total, shift: 1 year}}
        metric: {{name: growth, expression: total / before - 1}}"""
    table = {
        "day": days("2019-02-01", "2019-09-01", "2020-02-01", "2020-11-01"),
        "x": [10, 90, 11, 5],
    }
    shop = engine(warehouse, specs, {"today": date(2020, 3, 15)}, t=table)
    so_far, then = tuple(days("2020-01-01", "2020-03-15")), tuple(days("2019-01-01", "2019-03-15"))
    for compare in ("year", "previous", LAST_YEAR):
        result = shop.compute("total", time_window=THIS_YEAR, compare=compare)
        assert values(result, "period_end_date", of="change_ratio") == approx({"2020-03-16": 0.1})
        assert (result.days, result.earlier_days) == (so_far, then)
    backwards = shop.compute("total", time_window=LAST_YEAR, compare=THIS_YEAR)
    assert (values(backwards, START, of="change"), backwards.days) == ({"2019-01-01": -1}, then)
    yearly = shop.compute("total", period_type="yearly", compare="year")
    assert values(yearly, START, of="change_ratio") == approx(
        {"2019-01-01": None, "2020-01-01": 0.1}
    )
    assert (yearly.days[1], yearly.earlier_days[1]) == (so_far[1], then[1])
    assert "only 2020-01-01 to 2020-03-15 is counted" in yearly.notes[0]
    assert values(shop.compute("growth", period_type="yearly"), START)["2020-01-01"] == approx(0.1)
    assert values(shop.compute("total", time_window=THIS_YEAR), START) == {"2020-01-01": 16}

    later = MetricCompute(shop.specs, shop.connections, today=date(2021, 6, 1))
    whole = later.compute("total", period_type="yearly", compare="year")
    assert values(whole, START, of="change")["2020-01-01"] == -84
    assert whole.notes == [
        "The data ends on 2020-11-01, but its last period is compared up to 2020-12-31."
    ]


def test_shifts_compose_with_each_other_and_with_totals(warehouse):
    specs = f"""{TOTAL}
        metric: {{name: before, expression: total, shift: 1 month}}
        metric: {{name: twice, expression: before, shift: 1 month}}
        metric: {{name: lately, expression: before, rolling: 2 months}}
        metric: {{name: ever, expression: before, running: true}}"""
    table = {"day": [date(2024, month, 15) for month in (1, 2, 3, 4)], "x": [1, 2, 4, 8]}
    compute = engine(warehouse, specs, t=table).compute
    april = compute(["twice", "lately", "ever"], time_window=("2024-04-01", "2024-05-01"))
    assert values(april, "metric_name") == {"twice": 2, "lately": 6, "ever": 7}
    assert list(values(compute("before", period_type="monthly", running=True), START).values()) == [
        1,
        3,
        7,
    ]
    with pytest.raises(QueryError, match="Give a period"):
        compute("before")
    with pytest.raises(QueryError, match="total of those totals"):
        compute("lately", period_type="monthly", running=True)


def test_closing_balances(warehouse):
    specs = """metric: {name: stock, source: <t>, numerator: SUM(x), timestamp_col: day, closing: true}
        metric: {name: balance, source: <t>, numerator: SUM(x), timestamp_col: day, closing: who}
        metric: {name: carried, expression: balance, running: true}
        slice: {name: state, where: state}"""
    table = {
        "day": days("2024-01-10", "2024-01-31", "2024-01-20", "2024-03-05", None),
        "who": list("aabaa"), "state": ["open", "shut", "open", "shut", "open"], "x": [1, 2, 4, 8, 16],
    }  # fmt: skip
    compute = engine(warehouse, specs, t=table).compute
    monthly = compute(["stock", "balance", "carried"], period_type="monthly", fill=True)
    assert list(values(monthly, START, "metric_name").values()) == [
        6,
        6,
        2,
        None,
        6,
        None,
        8,
        12,
        8,
    ]
    assert values(compute("balance", "state"), "slice_value") == {"all": 12, "open": 4, "shut": 8}
    assert values(compute("balance", filters={"state": "open"}), "metric_name") == {"balance": 4}
    quarter = compute("stock", time_window=("2024-02-01", "2024-04-01"), compare="previous")
    assert values(quarter, "metric_name", of="previous_value") == {"stock": 2}


SALES = {
    "day": days(*["2024-01-05"] * 3, *["2024-02-05"] * 4, "2024-03-05"),
    "who": list("abcabdea"),
    "x": [10.0, 5.0, 7.0, 11.0, 0.1 + 0.2, 6.0, 0.3, 2.0],
}
FEBRUARY = ("2024-02-01", "2024-03-01")


def test_a_filter_on_a_metrics_value(warehouse):
    specs = f"{WHO}\nmetric: {{name: n, source: <t>, numerator: COUNT(*), timestamp_col: day}}"
    compute = engine(warehouse, specs, t=SALES).compute
    kept = compute("total", "who", having="n >= 2 AND total < 20", share=True)
    assert values(kept, "slice_value", of="share") == approx({"all": None, "b": 5.3 / 41.6})
    assert set(
        values(compute("total", "who", time_window=FEBRUARY, having="total > 0.3"), "slice_value")
    ) == {"all", "a", "d"}
    assert list(values(compute("total", period_type="monthly", having="n = 1"), START)) == [
        "2024-03-01"
    ]
    with pytest.raises(QueryError, match="no filter on a metric"):
        compute("total", "who", having="n > total")


def test_ranking_by_change_counts_new_and_vanished_groups(warehouse):
    compute = engine(warehouse, WHO, t=SALES).compute
    ends = [
        compute("total", "who", time_window=FEBRUARY, rank_by="change", **{end: 1})
        for end in ("top", "bottom")
    ]
    assert [values(each, "slice_value", of="change") for each in ends] == [
        approx({"all": -4.4, "d": 6}),
        approx({"all": -4.4, "c": -7}),
    ]


def test_ranking_periods(warehouse):
    compute = engine(warehouse, WHO, t=SALES).compute
    assert values(compute("total", period_type="monthly", top=2), START, of="rank") == {
        "2024-01-01": 1,
        "2024-02-01": 2,
    }
    best = compute(
        "total",
        "who",
        period_type="monthly",
        top=1,
        rank_over="periods",
        filters={"who": ["a", "b"]},
    )
    assert values(best, "slice_value", of=START) == {
        "all": "2024-01-01 00:00:00", "a": "2024-02-01 00:00:00", "b": "2024-01-01 00:00:00",
    }  # fmt: skip


def test_a_tie_at_the_cut_is_said(warehouse):
    compute = engine(warehouse, WHO, t=SALES).compute
    selling = {"time_window": FEBRUARY, "having": "total > 0"}
    lowest = compute("total", "who", bottom=1, **selling)
    assert set(values(lowest, "slice_value")) == {"all", "b"}
    assert lowest.notes == ["2 tie for rank 1, and 1 of them is shown. Left out: e."]
    assert compute("total", "who", bottom=2, **selling).notes == []
    (tie,) = compute("total", "who", period_type="monthly", top=3).ties
    assert (tie.rank, tie.scope, tie.left_out) == (3, "February 2024", ("e",))


def test_a_tie_goes_to_the_first_label_of_its_own_breakdown(warehouse):
    specs = f"{WHO}\nslice: {{name: kind, where: kind}}"
    table = {"day": days("2024-01-01") * 2, "who": ["a", "b"], "kind": ["z", "y"], "x": [1, 1]}
    result = engine(warehouse, specs, t=table).compute(
        "total", slices=["who|kind", "kind|who"], top=1
    )
    assert set(values(result, "slice_value")) == {"all", "a|z", "y|b"}


def test_the_zone_is_said_where_it_decides_the_days(warehouse):
    table = {"day": [datetime(2024, 2, 1, 2, 30, tzinfo=UTC)], "x": [1]}
    compute = engine(warehouse, TOTAL, t=table).compute
    assert "Days are in UTC" in compute("total", period_type="monthly").notes[0]
    assert compute("total").notes == []


def test_queries_run_at_the_same_time(warehouse_on, monkeypatch):
    warehouse = warehouse_on("duckdb")
    results = [engine(warehouse, TOTAL, t=SALES).compute("total") for _ in range(2)]
    both_started, run = threading.Barrier(2, timeout=20), warehouse.backend.run
    monkeypatch.setattr(
        warehouse.backend, "run", lambda query: (both_started.wait(), run(query))[1]
    )
    with ThreadPoolExecutor(2) as threads:
        assert [
            table.num_rows for table in threads.map(lambda each: each.to_pyarrow(), results)
        ] == [1, 1]
