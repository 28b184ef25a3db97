from datetime import UTC, datetime
from zoneinfo import ZoneInfo, available_timezones

import duckdb
import pyarrow as pa
import pytest

from greenbook.metrics import ConnectionManager, MetricCompute, SpecCache
from greenbook.metrics.sources.settings import checked_settings
from greenbook.metrics.sql.portable import zone_literal

on_postgres = pytest.mark.postgres


@pytest.fixture
def postgres(warehouse_on):
    return warehouse_on("postgres")


def execute(postgres, sql):
    with postgres.admin() as admin:
        admin.execute(sql)


def engine_of(folder, connections, specs, **settings):
    (folder / "specs.yaml").write_text("\n---\n".join(specs))
    return MetricCompute(SpecCache.from_folder(folder), connections, **settings)


def values(result, by="slice_value"):
    rows = result.to_pyarrow().to_pylist()
    return {row[by] and str(row[by])[:10]: row["metric_value"] for row in rows}


@pytest.mark.parametrize(("zone", "hour"), [("CET", 22), ("MET", 22), ("EET", 21), ("WET", 23)])
def test_a_zone_named_like_an_abbreviation_has_summer_time(warehouse, tmp_path, zone, hour):
    times = [datetime(2024, month, 31, hour, 30, tzinfo=UTC) for month in (1, 7)]
    source = warehouse.table("zoned", {"at": times, "n": [1, 2]})
    metric = f"metric: {{name: m, source: '{source}', numerator: SUM(n), timestamp_col: at}}"
    engine = engine_of(tmp_path, warehouse.connections, [metric], time_zone=zone)
    found = values(engine.compute("m", period_type="monthly"), "period_start_date")
    assert found == {"2024-01-01": 1, "2024-08-01": 2}


@on_postgres
def test_every_zone_agrees_with_python(postgres):
    with postgres.admin() as admin:
        known = {name for (name,) in admin.execute("SELECT name FROM pg_timezone_names")}
        zones = sorted(known & available_timezones() - {"localtime"})
        assert len(zones) > 300
        for moment in (datetime(2020, month, 15, tzinfo=UTC) for month in (1, 7)):
            query = "SELECT %s AT TIME ZONE zone FROM unnest(%s::text[]) AS zone"
            found = admin.execute(query, [moment, [zone_literal(zone).name for zone in zones]])
            assert {zone: time for zone, (time,) in zip(zones, found, strict=True)} == {
                zone: moment.astimezone(ZoneInfo(zone)).replace(tzinfo=None) for zone in zones
            }


def test_single_floats_are_added_in_double_precision(warehouse, tmp_path):
    column = pa.array([2.0**24, *[1.0] * 99], pa.float32())
    source = warehouse.table("reals", {"x": column, "k": ["a"] * 100, "j": ["b"] * 100})
    total = 2**24 + 99
    expected = {
        "SUM(x)": total,
        "AVG(x)": total / 100,
        "SUM(DISTINCT x)": 2**24 + 1,
        "SUM(CASE WHEN k = 'a' THEN x ELSE 0 END)": total,
    }
    specs = [
        f'metric: {{name: m{index}, source: "{source}", numerator: "{numerator}"}}'
        for index, numerator in enumerate(expected)
    ]
    specs += ["slice: {name: k, where: k}", "slice: {name: j, where: j}"]
    engine = engine_of(tmp_path, warehouse.connections, specs)
    for index, value in enumerate(expected.values()):
        for slices in ([], ["k", "j"]):  # two breakdowns are summed in two steps
            assert set(values(engine.compute(f"m{index}", slices)).values()) == {value}


@on_postgres
@pytest.mark.parametrize("kind", ["date", "timestamp", "timestamptz"])
def test_infinity_is_in_no_period_but_still_compares(postgres, tmp_path, kind):
    execute(
        postgres,
        f"""CREATE TABLE endless_{kind} (at {kind}, n int); INSERT INTO endless_{kind} VALUES
        ('2024-01-15', 1), ('2024-02-15 12:00Z', 2), ('infinity', 10), ('-infinity', 100)""",
    )
    metric = f"source: 'postgres://public/endless_{kind}', numerator: SUM(n), timestamp_col: at"
    specs = [f"metric: {{name: m, {metric}}}", "slice: {name: at, where: at}"]
    engine = engine_of(tmp_path, postgres.connections, specs)
    assert list(values(engine.compute("m")).values()) == [113]
    assert list(values(engine.compute("m", where="at > '2030-01-01'")).values()) == [10]
    by_month = values(engine.compute("m", period_type="monthly"), "period_start_date")
    assert by_month == {"2024-01-01": 1, "2024-02-01": 2, None: 110}
    running = values(engine.compute("m", period_type="monthly", running=True), "period_start_date")
    assert running == {"2024-01-01": 1, "2024-02-01": 3}
    assert values(engine.compute("m", "at")).items() >= {("infinity", 10), ("-infinity", 100)}
    assert str(engine.last_day(["m"])) == "2024-02-15"


@pytest.mark.parametrize("kind", ["date", "timestamp", "timestamp_ns", "timestamptz"])
def test_infinity_is_in_no_period_on_duckdb_too(tmp_path, kind):
    with duckdb.connect(tmp_path / "a.duckdb") as writer:
        writer.execute(f"""CREATE TABLE t (day {kind}, n int);
            INSERT INTO t VALUES ('2024-01-15', 1), ('infinity', 10)""")
    spec = "metric: {name: m, source: 'duckdb://a.duckdb/t', numerator: SUM(n), timestamp_col: day}"
    with ConnectionManager.for_catalog(tmp_path) as connections:
        engine = engine_of(tmp_path, connections, [spec])
        assert list(values(engine.compute("m")).values()) == [11]
        by_month = values(engine.compute("m", period_type="monthly"), "period_start_date")
        assert by_month == {"2024-01-01": 1, None: 10}


@pytest.fixture
def tickets(postgres, tmp_path):
    execute(
        postgres,
        """DROP SCHEMA IF EXISTS desk CASCADE; CREATE SCHEMA desk;
        CREATE TYPE desk."Level" AS ENUM ('low', 'medium', 'high');
        CREATE DOMAIN desk.price AS money;
        CREATE TABLE desk.tickets (day date, level desk."Level", cost desk.price, secret text)
            PARTITION BY RANGE (day);
        CREATE TABLE desk.old PARTITION OF desk.tickets
            FOR VALUES FROM (MINVALUE) TO ('2024-01-01');
        CREATE TABLE desk.new PARTITION OF desk.tickets DEFAULT;
        INSERT INTO desk.tickets VALUES ('2023-05-01', 'low', 1000.10), ('2024-05-01', 'medium', 2),
            ('2024-05-02', 'high', 0.20), ('2024-05-03', NULL, NULL);
        CREATE TABLE desk.levels (level text, team text);
        INSERT INTO desk.levels VALUES ('low', 'day'), ('high', 'night'), ('other', 'day')""",
    )
    postgres.connections.refresh()
    return [
        "table: {name: t, source: 'postgres://desk/tickets', joins: [{to: levels, by: level}]}",
        "table: {name: levels, source: 'postgres://desk/levels', key: level}",
        "table: {name: urgent, sql: \"SELECT * FROM t WHERE level > 'low'\"}",
        "metric: {name: cost, table: t, numerator: SUM(cost), timestamp_col: day}",
        "metric: {name: mean, table: t, numerator: AVG(cost * 2), where: level >= 'medium'}",
        "metric: {name: urgent_cost, table: urgent, numerator: SUM(cost)}",
        "slice: {name: level, where: level}",
        "slice: {name: team, table: levels, where: team}",
    ]


@on_postgres
def test_money_is_a_number_and_an_enum_is_text_in_its_own_order(postgres, tmp_path, tickets):
    engine = engine_of(tmp_path, postgres.connections, tickets)

    def total(metric="cost", **options):
        return engine.compute(metric, **options).to_pyarrow()["metric_value"][0].as_py()

    assert (total(), total("mean"), total("urgent_cost")) == (1002.3, 2.2, 2.2)
    assert values(engine.compute("cost", "level")).items() >= {("low", 1000.1), ("high", 0.2)}
    assert values(engine.compute("cost", "team")).items() >= {("day", 1000.1), ("night", 0.2)}
    assert total(filters={"level": ["high", "absent"]}) == 0.2
    for where, expected in [
        ("upper(level) LIKE 'H%'", 0.2),
        ("level > 'low'", 2.2),
        ("level BETWEEN 'low' AND 'medium'", 1002.1),
        ("levels.level > 'i'", 1000.1),
        ("cost > 1.5", 1002.1),
        ("cost > '$1,000.00'", 1000.1),
    ]:
        assert total(where=where) == expected, where


@on_postgres
def test_casts_keep_partitions_and_column_grants(postgres, tmp_path, tickets):
    execute(
        postgres,
        """CREATE ROLE clerk LOGIN; GRANT USAGE ON SCHEMA desk TO clerk;
        GRANT SELECT (day, cost) ON desk.tickets TO clerk""",
    )
    with ConnectionManager() as connections:
        connections.add_connection("postgres", **postgres.settings | {"user": "clerk"})
        engine = engine_of(tmp_path, connections, tickets)
        result = engine.compute("cost", time_window=("2024-01-01", "2025-01-01"))
        assert list(values(result).values()) == [2.2]
    with postgres.admin() as admin:
        plan = str(admin.execute(f"EXPLAIN {result.sql}").fetchall())
    assert "on new" in plan and "on old" not in plan


@on_postgres
def test_a_dbt_connection_keeps_the_zone_of_its_session(postgres):
    declared = next(each for each in postgres.connections.declared() if each.kind == "postgres")
    values = {**declared.values, "options": "-c TimeZone=America/New_York"}
    database = postgres.connections.dbt_database(checked_settings("postgres", values, None), None)
    found = database.run_sql("SELECT date_trunc('month', TIMESTAMPTZ '2020-02-01 02:00+00') AS at")
    assert str(found["at"][0].as_py()) == "2020-01-01 00:00:00"
