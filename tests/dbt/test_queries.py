"""Queries on MetricFlow's test model, compared with its own results and with plain SQL."""

import json

import duckdb
import pyarrow.parquet as pq
import pytest

from greenbook import MetricCompute, SpecCache
from greenbook.metrics import OTHER, Filter, QueryError

JANUARY, MARCH = ("2020-01-01", "2020-02-01"), ("2020-03-01", "2020-04-01")


@pytest.fixture(scope="module")
def by_hand(shared_data):
    with duckdb.connect() as database:
        for file in (shared_data / "dbt/tables").iterdir():
            database.from_parquet(str(file)).create_view(file.stem)
        yield lambda sql: database.sql(sql).fetchall()


def cells(result, key="slice_value", column="metric_value"):
    rows = result.to_pyarrow().to_pylist()
    return {row[key][:10] if "date" in key else row[key]: row[column] for row in rows}


def total(result):
    return cells(result).get("all")


def mismatches(engine, shared_data):
    cases = json.loads((shared_data / "dbt/cases.json").read_text())
    assert len(cases) >= 45
    for case in cases:
        by = "|".join(case["by"]) or None
        rows = engine.compute(case["metrics"], by, period_type=case["period"]).to_pyarrow()
        groups = [row for row in rows.to_pylist() if (row["slice_type"] != "none") == bool(by)]
        for metric, expected in case["values"].items():
            found = sorted(row["metric_value"] for row in groups if row["metric_name"] == metric)
            if found != pytest.approx(expected):
                yield case["name"]


@pytest.mark.slow
def test_every_case_has_metricflows_values(engine, shared_data):
    assert list(mismatches(engine, shared_data)) == []


@pytest.mark.postgres
def test_every_case_has_them_on_postgres(shared_data, tmp_path):
    from tests.support.databases import PostgresWarehouse

    manifest = (shared_data / "dbt/semantic_manifest.json").read_text()
    (tmp_path / "semantic_manifest.json").write_text(manifest.replace('"main.', '"public.'))
    server = PostgresWarehouse(tmp_path)
    try:
        for file in (shared_data / "dbt/tables").iterdir():
            if "nanosecond" not in file.name:
                server.table(file.stem, pq.read_table(file))
        engine = MetricCompute(SpecCache.from_folder(tmp_path), server.connections)
        assert list(mismatches(engine, shared_data)) == []
        hostile = "us') OR 1=1; -- %s \\' {{ 1 }}"
        assert total(engine.compute("bookings", filters={"country_latest": ["us", hostile]})) == 98
    finally:
        server.close()


def test_a_short_name_must_be_unambiguous(engine):
    assert engine.dimension("COUNTRY_LATEST", "views").name == "listing__country_latest"
    assert engine.dimension("user", "views").name == "user"
    assert engine.dimension("home_state", "bookings").name == "listing__user__home_state"
    with pytest.raises(QueryError, match="listing__user__home_state or user__home_state"):
        engine.dimension("home_state", "views")
    with pytest.raises(QueryError, match="cannot be used with revenue:"):
        engine.compute(["views", "revenue"], "country_latest")
    with pytest.raises(QueryError, match="Did you mean 'listing__country_latest'"):
        engine.compute("views", "listing__contry_latest")


@pytest.mark.slow
def test_a_filter_on_any_slice_gives_that_slices_group(engine):
    dimensions = engine.dimensions("views")
    assert any(each.name.count("__") == 2 for each in dimensions)
    for dimension in dimensions:
        groups = cells(engine.compute("views", dimension))
        whole = groups.pop("all")
        label, value = max(groups.items())
        kept = Filter(dimension, (label,))
        assert total(engine.compute("views", filters=[kept])) == value, dimension
        if sum(groups.values()) == whole:
            others = engine.compute("views", filters=[Filter(dimension, (label,), "not in")])
            assert (total(others) or 0) == whole - value, dimension


@pytest.mark.parametrize(
    "value",
    [
        "{{ 7 * 7 }}",
        "{{ Dimension('listing__country_latest') }}",
        "{% for x in y %}",
        "{# us",
        "x' OR '1'='1",
        "x'); DROP TABLE fct_bookings; --",
        "\\1 \\g<0>\n  us",
    ],
)
def test_a_filters_value_stays_text(engine, value):
    quoted = "'" + value.replace("'", "''") + "'"
    for how in (
        {"filters": {"country_latest": [value, "cote d'ivoire"]}},
        {"where": f"country_latest IN ({quoted}, 'cote d''ivoire')"},
    ):
        result = engine.compute("bookings", **how)
        assert total(result) == 53
        assert quoted in result.sql


def test_filters_on_numbers_and_missing_values(engine):
    def listings(*values, operator="in"):
        return total(
            engine.compute("listings", filters=[Filter("capacity_latest", values, operator)])
        )

    groups = cells(engine.compute("listings", "capacity_latest"))
    assert listings("4") == groups["4"]
    assert listings("3.5") is None
    assert listings("3.5", operator="<=") == groups["3"]
    assert total(engine.compute("bookings", filters={"country_latest": OTHER})) == 136
    assert total(engine.compute("bookings", filters={"is_instant": True})) == 138


def test_a_window_is_not_widened_to_whole_periods(engine, by_hand):
    ((expected,),) = by_hand(
        "SELECT count(*) FROM fct_bookings WHERE ds >= '2020-01-02' AND ds < '2020-01-04'"
    )
    result = engine.compute("bookings", None, None, ("2020-01-02", "2020-01-04"), "monthly")
    assert cells(result, "period_start_date") == {"2020-01-01": expected}
    assert "partial" in result.notes[0]


def test_a_cumulative_metric_looks_back_past_the_windows_start(engine, by_hand):
    ((expected,),) = by_hand("SELECT count(*) FROM fct_bookings WHERE ds <= '2020-01-02'")
    one_day = ("2020-01-02", "2020-01-03")
    assert total(engine.compute("bookings_all_time", time_window=one_day)) == expected


@pytest.mark.parametrize(
    ("metric", "options", "reason"),
    [
        ("bookings_all_time", {"time_window": ("2020-01-02", "2020-01-04")}, "only for a period"),
        ("bookings_all_time", {"where": "metric_time > '2020-01-02'"}, "only for a period"),
        ("bookings_mom", {}, "only for a period"),
        ("bookings", {"period_type": "hourly"}, "only whole days"),
        (
            "total_account_balance_first_day_of_month",
            {"time_window": ("2020-01-02", "2020-03-01")},
            "only whole months",
        ),
        ("bookings", {"slices": "hour_of_day"}, "Define it as a dimension"),
        ("bookers", {"slices": "is_instant", "share": True}, "no sum or count"),
        ("bookers", {"period_type": "monthly", "running": True}, "cumulative metric"),
        ("bookers", {"slices": "host", "time_window": MARCH, "drivers": True}, "split into parts"),
        ("revenue", {"slices": "home_state", "share": True}, "do not add up"),
        ("bookings", {"where": "booking_value > 1"}, "no dimension or entity 'booking_value'"),
    ],
)
def test_what_has_no_meaning_is_refused_with_the_reason(engine, metric, options, reason):
    with pytest.raises(QueryError, match=reason):
        engine.compute(metric, **options).to_table()


def test_another_calendar_is_refused(engine):
    with pytest.raises(QueryError, match="its own calendar"):
        MetricCompute(engine.specs, week_start="sunday")


def test_a_join_that_repeats_rows_is_pointed_out(engine):
    def notes(by):
        result = engine.compute("revenue", by)
        result.to_table()
        return result.notes

    assert "do not add up to its total" in notes("user__home_state")[0]
    assert notes("user__home_state_latest") == []


def test_times_work_as_slices(engine):
    monthly = cells(engine.compute("revenue_mtd", period_type="monthly"), "period_start_date")
    assert cells(engine.compute("revenue_mtd", "metric_time__month")) == monthly
    assert sum(cells(engine.compute("bookings", "paid_at__year")).values()) == 2 * 287


def test_shares_of_a_balance(engine):
    day = ("2020-01-02", "2020-01-03")
    result = engine.compute("current_account_balance_by_user", "user", None, day, share=True)
    values, shares = cells(result), cells(result, column="share")
    assert len(values) > 2
    assert shares == {
        name: None if name == "all" else pytest.approx(value / values["all"])
        for name, value in values.items()
    }


def test_a_comparison_of_any_kind_of_metric(engine):
    for metric in ("bookers", "trailing_2_months_revenue", "bookings_mom"):
        monthly = cells(engine.compute(metric, period_type="monthly"), "period_start_date")
        for period in ("monthly", "all_time"):
            result = engine.compute(metric, None, None, MARCH, period, compare="previous")
            assert total(result) == monthly["2020-03-01"]
            assert cells(result, column="previous_value")["all"] == monthly["2020-02-01"]


def test_shares_means_and_counts_match_plain_sql(engine, by_hand):
    month, by_month = "date_trunc('month', ds)::DATE::VARCHAR", {"period_type": "monthly"}
    result = engine.compute("booking_value", share_of={"is_instant": True}, **by_month)
    part = "coalesce(sum(booking_value) FILTER (is_instant), 0) / sum(booking_value)"
    assert cells(result, "period_start_date", "share") == pytest.approx(
        dict(by_hand(f"SELECT {month}, {part} FROM fct_bookings GROUP BY 1"))
    )
    result = engine.compute("bookings", average=True, **by_month)
    [(mean,)] = by_hand(
        "SELECT count(*) / (datediff('month', min(ds), max(ds)) + 1) FROM fct_bookings"
    )
    assert cells(result, column="mean") == {"all": pytest.approx(mean)}
    result = engine.compute("bookings", "listing", count=True)
    [(count,)] = by_hand("SELECT count(DISTINCT listing_id) FROM fct_bookings")
    assert cells(result, column="group_count")["all"] == count


def test_members_with_no_rows_count_as_zero(engine, by_hand):
    day = ("2019-12-01", "2019-12-02")
    countries = by_hand("SELECT DISTINCT country FROM dim_listings_latest WHERE country NOTNULL")
    lowest = cells(engine.compute("bookings", "listing__country_latest", None, day, bottom=99))
    assert set(lowest) == {"all", *(name for (name,) in countries)}
    assert 0 in lowest.values()
    for metric in ("bookings", "bookers"):
        luxury = {"listing__is_lux_latest": True}
        idle = engine.compute(metric, "listing", None, day, filters=luxury, having=f"{metric} < 1")
        expected = by_hand(
            "SELECT listing_id FROM dim_listings_latest WHERE is_lux "
            "EXCEPT SELECT listing_id FROM fct_bookings WHERE ds = '2019-12-01'"
        )
        assert expected
        assert set(cells(idle)) - {"all"} == {name for (name,) in expected}
