"""Zoned times, join keys of two types, and numbers kept as text, against plain Python."""

# Each spec stands on one line.
# ruff: noqa: E501

import random
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from greenbook import MetricCompute, SpecCache
from greenbook.core.errors import GreenbookError
from greenbook.metrics import ConnectionManager, Filter
from tests.metrics.test_answers import engine, values

NEW_YORK = {"time_zone": "America/New_York"}
TOTAL = "metric: {name: total, source: <t>, numerator: SUM(x)}"


def split(result):
    found = values(result, "slice_value", "segment_value")
    return {max(key, key=lambda label: label != "all"): value for key, value in found.items()}


def rows(result):
    return [tuple(row.values()) for row in result.to_pyarrow().to_pylist()]


def over_file(source, *specs, **settings):
    texts = [each.replace("<t>", f'"{source.place}"') for each in (TOTAL, *specs)]
    return MetricCompute(SpecCache.from_string(texts), **settings)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("America/New_York", "2024-03-10 07:00"),
        ("Europe/Paris", "2024-10-27 01:00"),
        ("Australia/Lord_Howe", "2024-04-06 15:00"),
        ("Asia/Kathmandu", "2024-12-31 18:00"),
    ],
)
def test_random_times_around_a_change_of_the_clocks(warehouse, name, change):
    chance, zone = random.Random(name), ZoneInfo(name)
    middle = datetime.fromisoformat(change).replace(tzinfo=UTC)
    starts = [middle + timedelta(minutes=15 * chance.randint(-130, 130)) for _ in range(120)]
    pairs = [(a, a + timedelta(hours=chance.randint(0, 30))) for a in starts]
    noon = middle.astimezone(zone).replace(hour=12, minute=0)
    day, text = noon.date(), str(noon.replace(tzinfo=None))

    def local(moment):
        return moment.astimezone(zone)

    tests = {
        "HOUR(a) >= 18": lambda a, b: local(a).hour >= 18,
        "EXTRACT(hour FROM COALESCE(b, a)) < 6": lambda a, b: local(b).hour < 6,
        f"CAST(a AS DATE) = DATE '{day}'": lambda a, b: local(a).date() == day,
        f"a >= '{text}'": lambda a, b: a >= noon,
        f"a < DATE '{day}'": lambda a, b: local(a).date() < day,
        f"a >= '{middle}'": lambda a, b: a >= middle,
        f"a >= TIMESTAMPTZ '{text}'": lambda a, b: a >= noon,
        f"TIMESTAMP '{text}' BETWEEN a AND b": lambda a, b: a <= noon <= b,
        "epoch(b) - epoch(a) > 43200": lambda a, b: b - a > timedelta(hours=12),
        "b - a > INTERVAL 12 HOUR": lambda a, b: b - a > timedelta(hours=12),
        "date_diff('minute', a, b) > 720": lambda a, b: b - a > timedelta(hours=12),
        "date_diff('day', CAST(a AS DATE), CAST(b AS DATE)) = 0": lambda a, b: local(a).date() == local(b).date(),
        "HOUR(a + INTERVAL 12 HOUR) < 9": lambda a, b: local(a + timedelta(hours=12)).hour < 9,
        "b >= a + INTERVAL 1 DAY": lambda a, b: b >= local(a) + timedelta(1),
        "HOUR(a AT TIME ZONE 'Asia/Tokyo') < 9": lambda a, b: (a.hour + 9) % 24 < 9,
    }  # fmt: skip
    flags = ", ".join(f"CASE WHEN {test} THEN x END AS f{n}" for n, test in enumerate(tests))
    specs = [
        "table: {name: t, source: <t>, columns: [a, b, x]}",
        f'table: {{name: made, sql: "WITH w AS (SELECT a AS c, * FROM t) SELECT {flags.replace("(a", "(c")} FROM w"}}',
    ]
    for n, test in enumerate(tests):
        specs += [
            f'metric: {{name: where{n}, table: t, numerator: SUM(x), where: "{test}"}}',
            f'metric: {{name: case{n}, table: t, numerator: "SUM(CASE WHEN {test} THEN x END)"}}',
            f"metric: {{name: made{n}, table: made, numerator: SUM(f{n})}}",
        ]
    table = {"a": starts, "b": [b for _, b in pairs], "x": range(len(pairs))}
    found = engine(warehouse, "\n".join(specs), {"time_zone": name}, t=table)
    expected = [sum(x for x, pair in enumerate(pairs) if test(*pair)) for test in tests.values()]
    for place in ("where", "case", "made"):
        names = [f"{place}{n}" for n in range(len(tests))]
        got = values(found.compute(names), "metric_name")
        assert [got[each] for each in names] == expected, place
    calls = ", ".join(f"METRIC(where{n})" for n in range(len(tests)))
    assert rows(found.select(f"SELECT {calls} FROM t")) == [tuple(expected)]
    seconds = sum((b - a).total_seconds() for a, b in pairs)
    spans = "SELECT SUM(epoch(b - a)), SUM(date_diff('second', a, b)) FROM t"
    assert rows(found.select(spans)) == [(seconds, seconds)]


def test_slices_segments_and_filters_are_in_the_zone(warehouse):
    times = [datetime(2024, 1, 5, 14, tzinfo=UTC), datetime(2024, 1, 6, 1, tzinfo=UTC)]
    specs = f"""{TOTAL}
        slice: {{name: part, values: [{{name: late, where: HOUR(ts) >= 18}}]}}
        segment: {{name: joined, source: <t>, entity_id: x, values: [{{name: late, where: HOUR(ts) >= 18}}]}}"""
    compute = engine(warehouse, specs, NEW_YORK, t={"ts": times, "x": [1, 2]}).compute
    expected = {"all": 3, "late": 2, "(other)": 1}
    assert split(compute("total", "part")) == split(compute("total", segments="joined")) == expected
    assert split(compute("total", where="HOUR(ts) >= 18")) == {"all": 2}
    assert split(compute("total", filters=[Filter("ts", ("2024-01-05 12:00",), "<")])) == {"all": 1}
    assert split(compute("total", filters=[Filter("ts", ("2024-01-05 20:00",))])) == {"all": 2}


@pytest.mark.parametrize("zone", ["UTC", "Asia/Tokyo", None])
@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_parquet_times_of_any_unit(files, unit, zone):
    per_second = 1000 ** ["s", "ms", "us", "ns"].index(unit)
    midnight = int(datetime(2024, 2, 1, 5 if zone else 0, tzinfo=UTC).timestamp()) * per_second
    times = pa.array([midnight - 1, midnight], pa.timestamp(unit, zone))
    pq.write_table(pa.table({"ts": times, "x": [1, 2]}), files.folder / "t.parquet")
    spec = "metric: {name: m, source: <t>, numerator: SUM(x), timestamp_col: ts}"
    compute = over_file(files.source("t.parquet"), spec, **NEW_YORK).compute
    found = values(compute("m", period_type="monthly"), "period_start_date")
    assert found == {"2024-01-01": 1, "2024-02-01": 2}
    assert split(compute("m", where="HOUR(ts) = 23")) == {"all": 1}


KEY_TYPES = {
    "integer": lambda n: n,
    "float": float,
    "decimal": lambda n: Decimal(f"{n}.00"),
    "text": str,
    "padded": lambda n: f"{n:05}",
}
JOINED = f"""{TOTAL}
    table: {{name: t, source: <t>, joins: [{{to: d, by: id}}], columns: [id, x]}}
    table: {{name: d, source: <d>, key: id, columns: [id, name]}}
    metric: {{name: named, table: t, numerator: SUM(x), where: d.name IS NOT NULL}}
    slice: {{name: name, table: d, where: name}}
    segment: {{name: part, source: <d>, entity_id: id, where: name}}"""


@pytest.mark.slow
@pytest.mark.parametrize("own", KEY_TYPES)
def test_random_keys_of_every_two_types(warehouse, own):
    chance = random.Random(own)
    for key in KEY_TYPES:
        if {own, key} == {"text", "padded"}:
            continue  # two texts match as they are written
        pool = [0, 10, 100, *chance.sample(range(101, 900), 6), 2**24 + 1, 2**53 - 1]
        long = [2**53, 2**53 + 1, 12345678901234567, 12345678901234568]
        known = chance.sample(pool, 8) + long * (key != "float")
        ids = chance.choices(pool + long * ("float" not in (own, key)), k=60)
        found = engine(
            warehouse,
            JOINED,
            t={"id": list(map(KEY_TYPES[own], ids)), "x": [1] * 60},
            d={"id": list(map(KEY_TYPES[key], known)), "name": [f"n{n}" for n in known]},
        )
        expected = Counter(f"n{n}" if n in known else "(other)" for n in ids)
        for result in (found.compute("total", "name"), found.compute("total", segments="part")):
            assert split(result) == {"all": 60, **expected}, key
        assert rows(found.select("SELECT METRIC(named) FROM t")) == [(60 - expected["(other)"],)]


@pytest.mark.parametrize(
    ("own", "keys"),
    [
        (12345678901234567.0, [12345678901234567, 12345678901234568]),
        (12345678901234567.0, ["12345678901234568", "A1"]),
        (12345678901234567, [12345678901234568.0, 1.0]),
        (7, ["007", "7"]),
    ],
)
def test_a_key_that_may_be_another_is_refused(warehouse, own, keys):
    found = engine(warehouse, JOINED, t={"id": [own], "x": [1]}, d={"id": keys, "name": ["a", "b"]})
    for ask in (
        lambda: found.compute("total", "name"),
        lambda: found.compute("total", segments="part"),
        lambda: found.select("SELECT METRIC(named) FROM t"),
    ):
        with pytest.raises(GreenbookError, match="any of several keys"):
            ask().to_pyarrow()


@pytest.mark.parametrize(
    ("own", "keys"),
    [
        ("101.0", ("101", "007")),
        ("12345678901234567.0", ("12345678901234567", "12345678901234568")),
    ],
)
def test_ids_saved_as_floats_join(files, own, keys):
    lookup = files.save(f"id,name\n{keys[0]},a\n{keys[1]},b\n", "d.csv")
    spec = f'segment: {{name: part, source: "{lookup.place}", entity_id: id, where: name}}'
    compute = over_file(files.save(f"id,x\n{own},5\n"), spec).compute
    assert split(compute("total", segments="part")) == {"all": 5, "a": 5}


@pytest.mark.parametrize(
    "cells",
    [
        ("3.1", "3.10"),
        ("008.45", "8.45"),
        ("250.0", "250.00"),
        ("1E3", "10E2"),
        ("12345678901234567.5", "12345678901234568.5"),
    ],
)
def test_spellings_of_one_number_stay_apart_and_still_sum(files, cells):
    source = files.save(f"x,k\n{cells[0]},a\n{cells[1]},b\nNA,c\n")
    compute = over_file(source, "slice: {name: x, where: x}").compute
    numbers = {cell: float(cell) for cell in cells}
    assert split(compute("total", "x")) == {
        "all": sum(numbers.values()),
        **numbers,
        "(other)": None,
    }


def test_spellings_with_a_decimal_comma_stay_apart(files):
    assert files.column("3,1", "3,10", "1.200,5") == ["3.1", "3.10", "1200.5"]


def test_a_glob_keeps_the_spellings_of_all_its_files(files):
    files.save("x,k\n3.1,a\n3.10,b\n", "a.csv")
    files.save("x,k\n3.10,a\n", "b.csv")
    compute = over_file(files.source("*.csv"), "slice: {name: x, where: x}").compute
    assert split(compute("total", "x")) == pytest.approx({"all": 9.3, "3.1": 3.1, "3.10": 6.2})


def test_sqlite_text_stays_apart_and_still_sums(files):
    with closing(sqlite3.connect(files.folder / "t.sqlite")) as database:
        database.executescript("CREATE TABLE t (x TEXT); INSERT INTO t VALUES ('3.1'), ('3.10')")
    total = TOTAL.replace("<t>", "sqlite://t.sqlite/t")
    specs = SpecCache.from_string([total, "slice: {name: x, where: x}"])
    with ConnectionManager.for_catalog(files.folder) as connections:
        result = MetricCompute(specs, connections).compute("total", "x")
        assert split(result) == {"all": 6.2, "3.1": 3.1, "3.10": 3.1}


def test_numbers_kept_as_text_add_and_compare_as_numbers(warehouse):
    expected = {
        "MAX(x)": 100,
        "MIN(x)": 9,
        "SUM(x)": 134.5,
        "MEDIAN(x)": 25.5,
        "SUM(x * 2)": 269,
        "MAX(TRIM(x))": 100,
        "SUM(COALESCE(x, 1))": 135.5,
        "MAX(NULLIF(y, 'n/a'))": 100,
        "COUNT_IF(x > 20)": 2,
        "COUNT_IF(x > '20')": 2,
        "COUNT_IF(x BETWEEN 9 AND 30)": 2,
        "COUNT_IF(id = 12345678901234567)": 1,
        "COUNT_IF(y > 'a')": 1,
    }
    specs = [f'metric: {{name: m{n}, table: t, numerator: "{e}"}}' for n, e in enumerate(expected)]
    specs += [
        "table: {name: t, source: <t>, columns: [x, y, zip]}",
        "table: {name: top, sql: 'SELECT MAX(v) AS v FROM (SELECT x AS v FROM t) s'}",
        "metric: {name: top, table: top, numerator: SUM(v)}",
        "metric: {name: mixed, table: t, numerator: MIN(y)}",
    ]
    table = {
        "x": ["9", "100", "25.5", None],
        "y": ["9", "100", "n/a", None],
        "id": ["12345678901234567", "12345678901234568", "", None],
        "zip": ["00501", "00601", "00401", None],
    }
    found = engine(warehouse, "\n".join(specs), t=table)
    got = values(found.compute([f"m{n}" for n in range(len(expected))]), "metric_name")
    assert {text: got[f"m{n}"] for n, text in enumerate(expected)} == expected
    assert split(found.compute("top")) == {"all": 100}
    assert split(found.compute("m2", filters=[Filter("x", ("20",), ">")])) == {"all": 125.5}
    ordered = found.select("SELECT x FROM t WHERE x IS NOT NULL ORDER BY x DESC")
    assert rows(ordered) == [("100",), ("25.5",), ("9",)]
    assert rows(found.select("SELECT MAX(x), MAX(zip), METRIC(m1) FROM t")) == [(100, "00601", 9)]
    with pytest.raises(GreenbookError, match="not all its values are numbers"):
        found.compute("mixed").to_pyarrow()
