"""Right answers, on every engine."""

# Each spec stands on one line.
# ruff: noqa: E501

import json
import time
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.csv
import pytest
from pytest import approx

from greenbook import MetricCompute, SpecCache
from greenbook.core.errors import GreenbookError
from greenbook.metrics import Filter


def engine(warehouse, specs, settings=None, **tables):
    """One spec a line, in which `<name>` stands for that table's source."""
    sources = {name: warehouse.table(name, pa.table(columns)) for name, columns in tables.items()}
    documents = "\n---\n".join(line.strip() for line in specs.strip().splitlines())
    for name, source in sources.items():
        documents = documents.replace(f"<{name}>", json.dumps(str(source)))
    return MetricCompute(SpecCache.from_string(documents), warehouse.connections, **settings or {})


def values(result, *keys, of="metric_value"):
    def key(row):
        cut = [row[k] and row[k].removesuffix(" 00:00:00") for k in keys]
        return cut[0] if len(cut) == 1 else tuple(cut)

    rows = result.to_pyarrow().to_pylist()
    assert len({key(row) for row in rows}) == len(rows)
    return {key(row): row[of] for row in rows}


def days(*texts):
    return [text and date.fromisoformat(text) for text in texts]


TOTAL = "metric: {name: total, source: <t>, numerator: SUM(x), timestamp_col: day, entities: [who]}"
START = "period_start_date"


def test_the_ads_cases_match_aitaem(warehouse, shared_data):
    ads = shared_data / "ads"
    text = "\n---\n".join(path.read_text() for path in sorted(ads.glob("specs/*/*.yaml")))
    for name in ("ad_campaigns", "platforms"):
        source = warehouse.table(name, pyarrow.csv.read_csv(ads / f"{name}.csv"))
        text = text.replace(f"duckdb://ads.duckdb/{name}", str(source))
    compute = MetricCompute(SpecCache.from_string(text), warehouse.connections).compute
    for case, arguments in json.loads((ads / "expected/cases.json").read_text()).items():
        found = compute(**arguments).to_pyarrow()
        options = pyarrow.csv.ConvertOptions(column_types=found.schema, strings_can_be_null=True)
        expected = pyarrow.csv.read_csv(ads / f"expected/{case}.csv", convert_options=options)
        assert found.drop(["metric_value"]) == expected.drop(["metric_value"]), case
        assert found["metric_value"].to_pylist() == approx(expected["metric_value"].to_pylist())


def test_arithmetic_means_the_same_everywhere(warehouse):
    expected = {
        "SUM(a / b)": 3.5,
        "SUM(a) / SUM(b - b)": None,
        "COALESCE(SUM(a) / 0, -1)": -1,
        "SUM(a % b)": 1,
        "SUM(-a // b)": -3,
        "SUM(a) / COUNT(*) / 2": 2.5,
        "AVG(price)": 1.115,
        "ROUND(AVG(a / 3), 1)": 1.7,
        "SUM(CAST(a / 4 AS INT))": 3,
        "COUNT_IF(a > 5)": 1,
        "SUM(flag) + AVG(a > 5)": 1.5,
        "SUM(a) FILTER (WHERE b > 0)": 7,
        'MAX("Odd `name""")': 2,
        "MEDIAN(a)": 5,
        "QUANTILE_CONT(a, 0.25)": 4,
        "STDDEV(a)": 8**0.5,
        "COUNT(DISTINCT b)": 2,
    }
    specs = [
        f"metric: {{name: m{n}, source: <t>, numerator: {json.dumps(text)}}}"
        for n, text in enumerate(expected)
    ]
    specs += [
        "metric: {name: margin, source: <t>, numerator: SUM(a) - SUM(b), denominator: SUM(a)}"
    ]
    table = {
        "a": [7, 3], "b": [2, 0], "price": [Decimal("1.11"), Decimal("1.12")],
        "flag": [True, False], 'Odd `name"': [1, 2], "k": ["k", "k"],
    }  # fmt: skip
    compute = engine(warehouse, "\n".join([*specs, "slice: {name: k, where: k}"]), t=table).compute
    wanted = {f"m{n}": value for n, value in enumerate(expected.values())} | {"margin": 0.8}
    assert values(compute(list(wanted)), "metric_name") == approx(wanted)
    in_two_steps = [*list(wanted)[:13], "margin"]
    found = values(compute(in_two_steps, "k"), "slice_value", "metric_name")
    assert found == approx({(k, name): wanted[name] for k in ("all", "k") for name in in_two_steps})


def test_windows_count_exactly_their_days(warehouse):
    moments = [
        "2024-01-14T23:59",
        "2024-01-15",
        "2024-02-14T23:59",
        "2024-02-15",
        "2024-03-31T18:00",
    ]
    table = {"day": list(map(datetime.fromisoformat, moments)), "x": [1, 2, 4, 8, 16]}
    compute = engine(warehouse, TOTAL, t=table).compute
    result = compute("total", time_window=("2024-01-15", "2024-02-15"), period_type="monthly")
    assert values(result, START) == {"2024-01-01": 2, "2024-02-01": 4}
    assert [(p.first_day, p.last_day) for p in result.partial_periods] == [
        ("2024-01-15", "2024-01-31"),
        ("2024-02-01", "2024-02-14"),
    ]
    whole = compute("total", period_type="daily")
    assert values(whole, START)["2024-03-31"] == 16
    assert whole.days == tuple(days("2024-01-14", "2024-03-31"))
    assert values(compute("total", time_window=("2024-02-14", "2024-02-15")), START) == {
        "2024-02-14": 4
    }
    assert values(compute("total", period_type="hourly"), START)["2024-03-31 18:00:00"] == 16
    assert compute("total", time_window=("2030-01-01", None)).to_pyarrow().num_rows == 0
    with pytest.raises(GreenbookError, match="reversed"):
        compute("total", time_window=("2024-02-15", "2024-01-15"))


def test_the_calendars_zone_decides_and_the_machines_does_not(warehouse, monkeypatch, request):
    monkeypatch.setenv("TZ", "Pacific/Auckland")
    time.tzset()
    request.addfinalizer(lambda: (monkeypatch.undo(), time.tzset()))
    table = {
        "day": [datetime(2024, 2, 1, 3, tzinfo=UTC), datetime(2024, 2, 1, 6, tzinfo=UTC)],
        "x": [1, 2],
    }
    utc = engine(warehouse, TOTAL, t=table)
    new_york = MetricCompute(utc.specs, utc.connections, time_zone="America/New_York")
    assert values(utc.compute("total", period_type="monthly"), START) == {"2024-02-01": 3}
    assert values(new_york.compute("total", period_type="daily"), START) == {
        "2024-01-31": 1,
        "2024-02-01": 2,
    }
    january = new_york.compute(
        "total", time_window=("2024-01-01", "2024-02-01"), period_type="monthly"
    )
    assert values(january, START) == {"2024-01-01": 1}


def test_weeks_and_fiscal_years_start_where_they_are_told(warehouse):
    table = {"day": days("2019-12-30", "2021-01-01", "2024-01-31", "2024-02-01"), "x": [1, 2, 4, 8]}
    compute = engine(
        warehouse, TOTAL, {"week_start": "Tuesday", "fiscal_year_start": "February"}, t=table
    ).compute
    for period, expected in {
        "weekly": {"2019-12-24": 1, "2020-12-29": 2, "2024-01-30": 12},
        "quarterly": {"2019-11-01": 1, "2020-11-01": 2, "2023-11-01": 4, "2024-02-01": 8},
        "yearly": {"2019-02-01": 1, "2020-02-01": 2, "2023-02-01": 4, "2024-02-01": 8},
    }.items():
        assert values(compute("total", period_type=period), START) == expected


def test_parts_add_up_and_totals_stay_out_of_ranks(warehouse):
    specs = f"""{TOTAL}
        metric: {{name: mean, source: <t>, numerator: AVG(x)}}
        slice: {{name: who, where: who}}
        slice: {{name: size, values: [{{name: big, where: x > 9}}, {{name: "O'Neil\\\\", where: x > 2}}]}}"""
    table = {
        "day": days(*["2024-01-01"] * 6),
        "who": ["a", "b", "all", None, "(other)", "a"],
        "x": [10, 4, 2, 20, 1, 3],
    }
    compute = engine(warehouse, specs, t=table).compute
    keys = ("slice_type", "slice_value")
    assert values(compute("total", "size"), "slice_value") == {
        "all": 40,
        "big": 30,
        "O'Neil\\": 7,
        "(other)": 3,
    }
    assert values(compute("total", "who", share=True), *keys, of="share") == approx(
        {
            ("none", "all"): None,
            ("who", "a"): 0.325,
            ("who", "b"): 0.1,
            ("who", "all"): 0.05,
            ("who", "(other)"): 0.525,
        }
    )
    assert values(compute("total", "who", top=2), "slice_value", of="rank") == {
        "all": None,
        "a": 1,
        "b": 2,
    }
    assert values(compute("total", by_entity="who", bottom=1), "entity_id") == {"all": 2}
    each = compute("total", "size|who", top=1, within="size")
    assert set(values(each, "slice_value")) == {"all", "big|a", "O'Neil\\|b", "(other)|all"}
    spread = compute("total", by_entity="who", distribution=True)
    assert values(spread, "entity_id", of="median") == {"a": 4, "b": 4, "all": 4, "(other)": None}
    for wanted, total in (
        (Filter("who", ("a",), "not in"), 27),
        (Filter("size", ("(other)", "big")), 33),
        (Filter("who", ("x' OR 1=1 --", "b")), 4),
        (Filter("x", (10,), ">="), 30),
    ):
        assert values(compute("total", filters=[wanted]), "metric_name") == {"total": total}
    assert values(compute("total", where="size = 'big' AND who = 'a'"), "metric_name") == {
        "total": 10
    }
    with pytest.raises(GreenbookError, match="share of 'mean' is refused"):
        compute("mean", "who", share=True)


def test_joins_never_inflate_and_two_joins_stay_apart(warehouse):
    specs = """metric: {name: fares, source: <trips>, numerator: SUM(fare)}
        segment: {name: area, source: <zones>, entity_id: id, where: area, join_keys: [pick, drop_off]}
        segment: {name: both, source: <zones>, entity_id: id, where: [area, kind], join_keys: [pick]}
        segment: {name: clash, source: <zones>, entity_id: id, where: note, join_keys: [pick]}"""
    trips = {"pick": [1, 1, 2, 9, None], "drop_off": [2, 2, 1, 1, 1], "fare": [1, 2, 4, 8, 16]}
    zones = {
        "id": [1, 1, 2, 2],
        "area": ["N", "N", "S", "S"],
        "kind": ["x", "x", None, None],
        "note": ["p", "p", "q", "r"],
    }
    compute = engine(warehouse, specs, trips=trips, zones=zones).compute
    found = values(
        compute("fares", segments=[{"area": "pick"}, {"area": "drop_off"}]),
        "segment_name",
        "segment_value",
    )
    assert found == {
        ("none", "all"): 31, ("area(pick)", "N"): 3, ("area(pick)", "S"): 4, ("area(pick)", "(other)"): 24,
        ("area(drop_off)", "N"): 28, ("area(drop_off)", "S"): 3,
    }  # fmt: skip
    to_north = compute("fares", segments="both", filters={"area(drop_off)": "N"})
    assert values(to_north, "segment_value") == {"all": 28, "S|(other)": 4, "(other)|(other)": 24}
    with pytest.raises(GreenbookError, match="conflicting rows for id '2'"):
        compute("fares", segments="clash").to_pyarrow()
    with pytest.raises(GreenbookError, match="pick or drop_off"):
        compute("fares", segments="area")


def test_a_file_can_be_the_dimension_of_any_table(warehouse, tmp_path):
    (tmp_path / "people.csv").write_text("who,team\na,red\nb,red\n")
    specs = f"{TOTAL}\nsegment: {{name: team, source: {tmp_path}/people.csv, entity_id: who, where: team}}"
    table = {"day": days(*["2024-01-01"] * 3), "who": ["a", "b", "c"], "x": [1, 2, 4]}
    result = engine(warehouse, specs, t=table).compute("total", segments="team")
    assert values(result, "segment_value") == {"all": 7, "red": 3, "(other)": 4}


def test_comparisons_follow_the_calendar(warehouse):
    table = {
        "day": days("2023-03-05", "2023-03-25", "2023-12-31", "2024-01-10", "2024-03-10"),
        "x": [2, 100, 1, 4, 8],
    }
    compute = engine(warehouse, TOTAL, t=table).compute
    year = {"time_window": ("2024-01-01", "2024-03-15"), "period_type": "monthly"}
    before = values(compute("total", compare="previous", **year), START, of="previous_value")
    assert before == {"2024-01-01": 1, "2024-02-01": 4, "2024-03-01": 0}
    growth = values(compute("total", compare="year", **year), START, of="change_ratio")
    # March is compared with 1 to 14 March only.
    assert growth == {"2024-01-01": None, "2024-02-01": None, "2024-03-01": 3}
    assert list(values(compute("total", fill=True, **year), START).values()) == [4, 0, 8]
    assert list(values(compute("total", running=True, **year), START).values()) == [4, 4, 12]
    quarter = compute("total", time_window=("2024-01-01", "2024-04-01"), compare="previous")
    assert values(quarter, START, of="change") == {"2024-01-01": 11}
    assert quarter.earlier_days == tuple(days("2023-10-01", "2023-12-31"))


def test_running_rolling_and_shifted_metrics(warehouse):
    specs = f"""{TOTAL}
        metric: {{name: lagged, expression: total, rolling: 3 months, shift: 3 months}}
        metric: {{name: ever, expression: total, running: true}}
        metric: {{name: this_quarter, expression: total, running: quarter}}
        metric: {{name: people, source: <t>, numerator: COUNT(DISTINCT who), timestamp_col: day, rolling: 3 months}}
        metric: {{name: rate, source: <t>, numerator: SUM(x), denominator: SUM(n), timestamp_col: day, running: true}}
        metric: {{name: middle, source: <t>, numerator: MEDIAN(x), timestamp_col: day, rolling: 3 months, where: x <> 5}}"""
    table = {
        "day": [date(2024, m, 15) for m in range(1, 7)],
        "x": [1, 2, 3, 4, 5, 6],
        "n": [1, 1, 1, 1, 1, 9],
        "who": list("abcdaa"),
    }
    compute = engine(warehouse, specs, t=table).compute
    expected = {"lagged": 6, "ever": 21, "this_quarter": 15, "people": 2, "rate": 1.5}
    june = compute(list(expected), time_window=("2024-06-01", "2024-07-01"), period_type="monthly")
    assert values(june, "metric_name") == expected
    assert values(compute("lagged", period_type="monthly"), START) == {
        "2024-04-01": 1,
        "2024-05-01": 3,
        "2024-06-01": 6,
    }
    assert list(values(compute("middle", period_type="monthly"), START).values()) == [
        1,
        1.5,
        2,
        3,
        3.5,
        5,
    ]


def test_tables_are_aggregated_before_they_meet(warehouse):
    specs = """metric: {name: sales, source: <sales>, numerator: SUM(x), entities: [who]}
        metric: {name: refunds, source: <refunds>, numerator: SUM(x), entities: [who]}
        metric: {name: pay, source: <pay>, numerator: SUM(x)}
        metric: {name: hours, source: <hours>, numerator: SUM(x)}
        metric: {name: net, expression: sales - refunds}
        metric: {name: back, expression: refunds / sales}
        metric: {name: rate, expression: pay / hours}"""
    compute = engine(
        warehouse, specs, sales={"who": ["u1"], "x": [10]}, refunds={"who": ["u2"], "x": [3]},
        pay={"x": [300]}, hours={"x": [10, 10, 10]},
    ).compute  # fmt: skip
    assert values(compute("rate"), "metric_name") == {"rate": 10}
    assert values(compute("net", by_entity="who"), "entity_id") == {"u1": 10, "u2": -3}
    assert values(compute("back", by_entity="who"), "entity_id") == {"u1": 0, "u2": None}


def test_drivers_split_a_change_into_mix_and_rate(warehouse):
    specs = f"""{TOTAL}
        metric: {{name: rate, source: <t>, numerator: SUM(x), denominator: SUM(n), timestamp_col: day}}
        slice: {{name: who, where: who}}"""
    table = {
        "day": days(*["2024-01-05"] * 2, *["2024-02-05"] * 2, "2024-03-05"),
        "who": list("ababa"), "x": [50, 150, 80, 60, 200], "n": [50, 50, 80, 20, 100],
    }  # fmt: skip
    compute = engine(warehouse, specs, t=table).compute
    february = compute("rate", "who", time_window=("2024-02-01", "2024-03-01"), drivers=True)
    assert values(february, "slice_value", of="change")["all"] == approx(-0.6)
    assert values(february, "slice_value", of="rate_effect") == approx(
        {"all": None, "a": 0, "b": 0}
    )
    assert values(february, "slice_value", of="mix_effect") == approx(
        {"all": None, "a": -0.21, "b": -0.39}
    )
    march = compute(
        ["total", "rate"], "who", time_window=("2024-03-01", "2024-04-01"), drivers=True
    )
    found = values(march, "metric_name", "slice_value", of="contribution")
    assert (found["total", "a"], found["total", "b"]) == (120, -60)
    assert found["rate", "a"] + found["rate", "b"] == approx(0.6)


def test_a_result_is_lazy_and_scans_each_table_once(warehouse):
    specs = f"""{TOTAL}
        metric: {{name: big, source: <t>, numerator: COUNT(*), where: x > 1, timestamp_col: day}}
        metric: {{name: wrong, source: <t>, numerator: SUM(whom)}}
        slice: {{name: who, where: who}}"""
    compute = engine(
        warehouse, specs, t={"day": days("2024-01-01"), "who": ["a"], "x": [1]}
    ).compute
    result = compute(["total", "big"], "who", period_type="monthly")
    assert (result.sql.count("GROUPING SETS"), result.sql.count("FROM")) == (1, 2)
    assert list(result.to_pandas()["metric_value"]) == [0, 0, 1, 1]
    assert result.to_ibis().metric_value.sum().execute() == 2
    with pytest.raises(
        GreenbookError, match=r"<string>:5: .* no column 'whom'. Did you mean 'who'"
    ):
        compute("wrong")
