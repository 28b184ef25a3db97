"""A scope sees what it would see in a database that held only its rows."""

import random
import re
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import date, timedelta

import duckdb
import pyarrow as pa
import pytest

from greenbook.core.errors import GreenbookError, InputError
from greenbook.core.scope import active_scope, checked_scope
from greenbook.data.catalog import Catalog
from greenbook.data.tools import CatalogTools, FindValues, RunQuery, RunSql
from greenbook.metrics import (
    Cancellation,
    CatalogEditor,
    CatalogTables,
    ConnectionManager,
    DataError,
    MetricCompute,
    ScopeError,
    SpecCache,
    SpecError,
    check_catalog,
)
from greenbook.metrics.sources.cancellation import RunningQueries
from greenbook.metrics.sources.database import Turns

TENANTS = ["acme", "o'hara\\", "x' OR ''='", "100%s :tenant $$"]
SPECS = """
table:
  name: customers
  source: {customers}
  key: id
  columns: [id, name, code, region]
  access: tenant = :tenant
  joins: [{{to: regions, by: region}}]
---
table:
  name: orders
  source: {orders}
  key: id
  columns: [id, customer, total, day, note]
  access: customers.tenant = :tenant AND shop IN :shops
  joins: [{{to: customers, by: customer}}]
---
table:
  name: regions
  source: {regions}
  key: id
  columns: [id, area]
  access: all
---
table:
  name: spend
  sql: SELECT customer, SUM(total) AS spent FROM orders GROUP BY 1
  columns: [customer, spent]
  joins: [{{to: customers, by: customer}}]
---
metric: {{name: revenue, table: orders, numerator: SUM(total), timestamp_col: day}}
---
metric: {{name: sales, source: "{orders}", numerator: COUNT(*), timestamp_col: day}}
---
metric: {{name: best, table: spend, numerator: MAX(spent)}}
---
metric: {{name: areas, table: regions, numerator: COUNT(*)}}
---
slice: {{name: buyer, table: customers, label: name}}
---
slice: {{name: area, table: regions, where: area}}
---
slice: {{name: note, table: orders, where: note}}
---
segment: {{name: code, source: "{customers}", entity_id: id, join_keys: [customer], where: code}}
"""
ACME = {"tenant": "acme", "shops": [1, 2, 3]}
on_both = pytest.mark.parametrize(
    "warehouse", ["duckdb", pytest.param("postgres", marks=pytest.mark.postgres)], indirect=True
)


def make_data(rng):
    """Only the first tenant's codes and notes are numbers, so a CAST fails on any other's."""
    customers, orders = [], []
    for number in range(1, 17):
        own = number % len(TENANTS)
        name = f"{rng.choice(['Homer', 'Marge'])} {'Secret' * own}{number}"
        code = f"{'hidden' * own}{number}"
        customers.append(
            {"id": number, "tenant": TENANTS[own], "name": name, "code": code, "region": number % 3}
        )
    for number in range(120):
        buyer = rng.choice(customers[:-3])
        own = TENANTS.index(buyer["tenant"])
        day = date(2024, 1, 1) + timedelta(rng.randrange(120) + 60 * own)
        orders.append(
            {"id": number, "customer": buyer["id"], "shop": rng.randint(1, 3), "day": day}
            | {"total": rng.randint(1, 99), "note": f"{'hidden' * own}{rng.randrange(3)}"}
        )
    regions = [{"id": number, "area": area} for number, area in enumerate(["N", "S", "E"])]
    return {"customers": customers, "orders": orders, "regions": regions}


DATA = make_data(random.Random(27))


def load(warehouse, prefix="all", data=DATA):
    sources = {
        name: warehouse.table(f"{prefix}_{name}", pa.Table.from_pylist(rows))
        for name, rows in data.items()
    }
    return SPECS.format(**sources)


def rows_for(scope):
    customers = [row for row in DATA["customers"] if row["tenant"] == scope["tenant"]]
    ids = {row["id"] for row in customers}
    orders = [r for r in DATA["orders"] if r["customer"] in ids and r["shop"] in scope["shops"]]
    return DATA | {"customers": customers, "orders": orders}


@contextmanager
def turn_of(scope):
    token = active_scope.set(checked_scope(scope))
    try:
        yield
    finally:
        active_scope.reset(token)


def total(engine, metric="revenue"):
    return engine.compute(metric).to_pyarrow()["metric_value"].to_pylist()


def questions(rng):
    """Each takes a `Catalog`, and is given with words for a failure's report."""
    names = [row["name"] for row in DATA["customers"]]
    for _ in range(8):
        metric = rng.choice(["revenue", "sales", "best"])
        asked = {"slices": rng.choice([None, "buyer", "area", "buyer|area"])}
        if metric != "best":
            asked |= rng.choice([{}, {"segments": "code"}, {"filters": {"note": ["0", "hidden1"]}}])
            asked |= rng.choice(
                [{}, {"period_type": "monthly", "fill": True}, {"where": f"total > {rng.random()}"}]
            )
        if asked["slices"] and "period_type" not in asked:
            asked |= rng.choice([{"share": True}, {"having": f"{metric} < 500"}])
        yield asked, lambda c, m=metric, a=asked: c.engine.compute(m, **a).to_pyarrow().to_pylist()
    limit = rng.randrange(99)
    for sql in (
        f"SELECT * FROM orders WHERE total > {limit} OR TRUE ORDER BY id",
        "SELECT name, METRIC(revenue) FROM orders FULL JOIN customers c ON c.id = customer "
        "GROUP BY 1 ORDER BY 1",
        "SELECT SUM(c.id) FROM orders JOIN customers c ON c.id = customer",
        "WITH orders AS (SELECT * FROM spend) SELECT * FROM orders ORDER BY 1",
        f"SELECT area, (SELECT COUNT(*) FROM orders WHERE total > {limit} + r.id) FROM regions r "
        "ORDER BY 1",
        "SELECT id FROM orders WHERE CAST(note AS INT) = 1 ORDER BY 1",
        "SELECT id FROM customers WHERE code > 3 ORDER BY 1",
        f"SELECT id FROM customers WHERE name = '{rng.choice(names)}'",
        "SELECT MEDIAN(total), bit_count(MAX(id)) FROM orders",
    ):
        yield sql, lambda c, sql=sql: CatalogTools(c).run_sql(RunSql(sql=sql))
    for name in ("Homer", rng.choice(names), rng.choice(names)[:-1] + "x"):
        asked = RunQuery(metrics=["revenue"], filters=[{"field": "buyer", "values": [name]}])
        yield name, lambda c, asked=asked: CatalogTools(c).run_query(asked)
    for name in ("buyer", "code", "note"):
        yield name, lambda c, name=name: CatalogTools(c).find_values(FindValues(dimension=name))
    yield "days", lambda c: c.days_covered("sales")
    yield "rows", lambda c: c.engine.rows(c.engine.compute("sales").query).to_pyarrow().to_pylist()


def outcome(ask, catalog):
    try:
        return ask(catalog)
    except GreenbookError as error:
        return f"{type(error).__name__}: {error}"


@pytest.mark.slow
@on_both
def test_a_scope_gets_the_answers_of_a_copy_with_only_its_rows(warehouse):
    rng, answered = random.Random(1), []
    shared = Catalog(SpecCache.from_string(load(warehouse)), warehouse.connections)
    for tenant in TENANTS[:2]:
        scope = {"tenant": tenant, "shops": rng.sample([1, 2, 3], 2)}
        text = re.sub(r"  access: .*\n", "", load(warehouse, "own", rows_for(scope)))
        own = Catalog(SpecCache.from_string(text), warehouse.connections)
        for words, ask in questions(rng):
            with turn_of(scope):
                found = outcome(ask, shared)
            assert found == outcome(ask, own), (scope, words)
            answered.append(not isinstance(found, str))
    assert 0.6 < sum(answered) / len(answered) < 1


def test_a_failing_cast_never_meets_another_tenants_cell(warehouse):
    text = load(warehouse).replace("tenant = :tenant\n", "lower(upper(trim(tenant))) = :tenant\n")
    engine = MetricCompute(SpecCache.from_string(text), warehouse.connections, scope=ACME)
    assert engine.compute("revenue", where="CAST(note AS INT) >= 0").to_pyarrow().num_rows == 1
    assert engine.select("SELECT id FROM customers WHERE CAST(code AS INT) = 4").row_count == 1
    assert total(engine) == [sum(row["total"] for row in rows_for(ACME)["orders"])]
    assert total(engine, "areas") == [3]


@on_both
def test_a_rule_that_could_fail_on_a_cell_is_refused(warehouse):
    rows = {"n": [7, 8], "t": ["7", "hidden"], "day": [date(2024, 1, 1)] * 2}
    source = warehouse.table("cells", rows)

    def seen(rule):
        text = f'table: {{name: t, source: "{source}", columns: [n], access: "{rule}"}}'
        tables = CatalogTables(SpecCache.from_string(text), warehouse.connections)
        with turn_of({"v": 7}):
            return tables.first_rows("t", ["n"], 9)["n"].to_pylist()

    for rule in (
        "CAST(t AS INT) = :v",
        "TRY_CAST(t AS INT) = :v",  # Postgres has only CAST
        "t = n OR n = :v",
        "COALESCE(t, 0) = :v",
        "lower(t) < day AND n = :v",
        "t AND n = :v",
        "t >= :v",
        "strptime(t, '%Y') IS NULL OR n = :v",
        "n * n = :v",
    ):
        with pytest.raises(SpecError, match="could fail on another scope's row"):
            seen(rule)
    for rule in (
        "CAST(n AS TEXT) = :v AND t IS NOT NULL",
        "starts_with(COALESCE(t, '') || '/', :v || '/')",
        "n >= :v AND t NOT LIKE 'h%' AND day < current_date - INTERVAL 1 DAY",
    ):
        assert seen(rule) == [7], rule


VIEWS = """
    CREATE TABLE owned (tenant TEXT, n INT); CREATE TABLE open_to_all (owned INT);
    INSERT INTO owned VALUES ('acme', 1), ('other', 2); INSERT INTO open_to_all VALUES (3);
    CREATE VIEW near AS SELECT * FROM owned;
    CREATE VIEW far AS WITH some_rows AS (SELECT n FROM near) SELECT * FROM some_rows;
    CREATE VIEW harmless AS SELECT owned AS n FROM open_to_all;
"""


@pytest.mark.parametrize(
    "kind", ["sqlite", "duckdb", pytest.param("postgres", marks=pytest.mark.postgres)]
)
def test_a_view_of_a_restricted_table_cannot_be_shared(kind, tmp_path, monkeypatch, warehouse_on):
    monkeypatch.setenv("GREENBOOK_HOME", str(tmp_path / "home"))
    place, settings, hiding = f"a.{kind}", {"path": tmp_path / f"a.{kind}"}, ["near", "FAR"]
    if kind == "postgres":
        place, settings = "public", warehouse_on(kind).settings
        hiding = ["near", "far", "part"]
        with warehouse_on(kind).admin() as admin:
            admin.execute(f"{VIEWS} CREATE TABLE part () INHERITS (owned)")
    else:
        with closing((sqlite3 if kind == "sqlite" else duckdb).connect(settings["path"])) as admin:
            (admin.executescript if kind == "sqlite" else admin.execute)(VIEWS)

    def seen(view, access):
        specs = SpecCache.from_string(
            f"table: {{name: t, source: '{kind}://{place}/owned', access: 'tenant = :tenant'}}\n"
            f"---\ntable: {{name: v, source: '{kind}://{place}/{view}', access: '{access}'}}"
        )
        with turn_of(ACME):
            return CatalogTables(specs, connections).first_rows("v", ["n"], 9)["n"].to_pylist()

    with ConnectionManager() as connections:
        connections.add_connection(kind, **settings)
        assert (seen("near", "tenant = :tenant"), seen("harmless", "all")) == ([1], [3])
        for view in hiding:
            with pytest.raises(SpecError, match="takes its rows from 't'"):
                seen(view, "all")


@pytest.mark.spark
def test_a_spark_view_of_a_restricted_table_cannot_be_shared(warehouse_on):
    warehouse = warehouse_on("spark")
    source = warehouse.table("owned", {"tenant": ["acme", "other"]})
    warehouse.session.sql("CREATE VIEW near AS SELECT * FROM owned")
    specs = SpecCache.from_string(
        f"table: {{name: t, source: '{source}', access: 'tenant = :tenant'}}\n---\n"
        f"table: {{name: v, source: '{warehouse.source('near')}', access: all}}"
    )
    try:
        with pytest.raises(SpecError, match="takes its rows from 't'"):
            CatalogTables(specs, warehouse.connections).columns("v")
    finally:
        warehouse.session.sql("DROP VIEW near")


@on_both
def test_a_scopes_values_stay_values(warehouse):
    source = warehouse.table("typed", {"n": [7, 8, 9], "t": ["7", "x", "07"], "b": [True] * 3})

    def seen(rule, value):
        text = f"table: {{name: t, source: '{source}', columns: [n], access: '{rule}'}}"
        engine = MetricCompute(
            SpecCache.from_string(text), warehouse.connections, scope={"v": value}
        )
        return engine.select("SELECT n FROM t ORDER BY 1").to_pyarrow()["n"].to_pylist()

    assert seen("n = :v", "7") == seen("t = :v", 7) == seen("lower(t) = :v", 7) == [7]
    assert seen("n IN (:v)", ["7", 9]) == seen("t IN :v", ["7", "07"]) == [7, 9]
    assert seen("n IN :v", []) == seen("t = :v", "\\' OR 1=1 --") == seen("b = :v", "false") == []
    assert seen("n = 7 OR :v", True) == seen("n NOT IN :v", []) == [7, 8, 9]
    for rule, value in [
        *(("n = :v", each) for each in ("7 OR TRUE", "07", "7.4", True, [7, 8])),
        *(("t = :v", each) for each in ("7\0", "\ud800")),
        ("current_date - INTERVAL :v DAY < current_date", "1' OR TRUE --"),
    ]:
        with pytest.raises(ScopeError, match="The scope's v"):
            seen(rule, value)


@pytest.fixture
def shop(warehouse_on):
    warehouse = warehouse_on("duckdb")
    return load(warehouse), warehouse.connections


def test_a_table_is_closed_to_a_scope_that_lacks_its_names(shop):
    text, connections = shop
    specs = SpecCache.from_string(text)
    for scope, lack in ((None, "there is no scope"), ({"tenant": "acme"}, "has no shops")):
        engine = MetricCompute(specs, connections, scope=scope)
        assert total(engine, "areas") == [3]
        for metric in ("revenue", "sales", "best"):
            with pytest.raises(ScopeError, match=lack):
                total(engine, metric)
        with pytest.raises(ScopeError, match=lack):
            engine.select("SELECT * FROM spend")
    with pytest.raises(ScopeError, match="no access rules"):
        MetricCompute(SpecCache.from_string(re.sub("  access: .*\n", "", text)), scope=ACME)


@pytest.mark.parametrize(
    ("more", "said"),
    [
        ("table: {name: t, source: a.csv}", "has no `access`"),
        ("table: {name: t, source: a.csv, access: }", "access"),
        ("metric: {name: m, source: a.csv, numerator: COUNT(*)}", "none is for"),
        ("segment: {name: s, source: a.csv, entity_id: id, where: x}", "none is for"),
        ("table: {name: t, source: a.csv, access: tenant = tenant}", "needs a value"),
        ("table: {name: t, source: a.csv, access: 'x LIKE :tenant'}", "pattern"),
        ("table: {name: t, source: a.csv, access: 'nowhere.x = :tenant'}", "nowhere"),
        (
            "table: {name: s, sql: FROM customers, key: id}\n---\n"
            "table: {name: t, source: a.csv, joins: {to: s, by: x}, access: 's.id = :tenant'}",
            "cannot reach a table with `sql`",
        ),
        (
            "table: {name: t, source: 'duckdb://a/warehouse.duckdb/main.ALL_orders', access: all}",
            "different rules",
        ),
        (
            "table: {name: t, source: '*.csv', access: all}\n---\n"
            "table: {name: u, source: a.csv, access: 'x = :tenant'}",
            "different rules",
        ),
    ],
)
def test_a_catalog_with_a_gap_does_not_load(shop, more, said):
    with pytest.raises(SpecError, match=said):
        SpecCache.from_string([shop[0], more])


def test_an_engine_takes_the_turns_scope_and_a_result_keeps_it(shop):
    specs, other = SpecCache.from_string(shop[0]), ACME | {"tenant": TENANTS[1]}
    sums = [[sum(row["total"] for row in rows_for(each)["orders"])] for each in (ACME, other)]
    with turn_of(ACME):
        engine = MetricCompute(specs, shop[1])
        lazy = engine.compute("revenue")
    assert total(engine) == sums[0]
    with turn_of(other):
        assert lazy.to_pyarrow()["metric_value"].to_pylist() == sums[0]
        assert total(engine) == sums[1]


def test_a_key_that_two_tenants_share_opens_no_row_to_either(warehouse_on):
    warehouse = warehouse_on("duckdb")
    twin = DATA["customers"][0] | {"tenant": "acme"}
    text = load(warehouse, "twin", DATA | {"customers": [*DATA["customers"], twin]})
    specs = SpecCache.from_string(text)
    with pytest.raises(DataError, match=r"^\D*not known to be unique\D*$"):
        total(MetricCompute(specs, warehouse.connections, scope=ACME))
    assert "'1' is on several rows" in str(check_catalog(specs, warehouse.connections)[0])


def test_check_tries_the_rules_with_or_without_a_scope(shop):
    text, connections = shop
    assert check_catalog(SpecCache.from_string(text), connections) == []
    with turn_of(ACME):
        assert check_catalog(SpecCache.from_string(text), connections) == []
    misspelt = SpecCache.from_string(text.replace("AND shop", "AND shpo"))
    assert re.match("<string>:15: .*no column 'shpo'", str(check_catalog(misspelt, connections)[0]))


def test_a_draft_cannot_drop_a_rule_or_get_round_it(shop):
    specs = SpecCache.from_string(shop[0])
    editor, tables = CatalogEditor(specs, shop[1]), CatalogTables(specs, shop[1])
    orders, customers = (editor.text_of("table", name) for name in ("orders", "customers"))
    for draft in (
        re.sub(r"  access: .*\n", "", orders),
        re.sub(r"access: .*\n", "access: all\n", orders),
        orders.replace("- customer\n  columns", "- shop\n  columns"),
        customers.replace("key:\n  - id", "key:\n  - region"),
        orders.replace("name: orders", "name: again").replace(":tenant", ":tenant OR TRUE"),
    ):
        assert draft not in (orders, customers)
        with pytest.raises(SpecError, match="access"):
            editor.draft(draft, replace=True).apply()
    editor.draft(orders + "  description: Sold\n", replace=True).apply()
    with turn_of(ACME):
        for name in ("customers", str(specs.tables["customers"].source)):
            assert set(tables.first_rows(name, ["tenant"], 99)["tenant"].to_pylist()) == {"acme"}


def test_a_files_faults_are_not_quoted_to_a_scope(tmp_path, monkeypatch):
    monkeypatch.setenv("GREENBOOK_HOME", str(tmp_path / "home"))
    lines = [f"acme,{n},2024-01-{n:02}" for n in range(1, 29)]
    (tmp_path / "a.csv").write_text("\n".join(["tenant,n,m", *lines, "other,5,2024-13-77"]))
    (tmp_path / "a.yaml").write_text(
        "table: {name: t, source: a.csv, columns: [n, m], access: 'tenant = :tenant'}\n---\n"
        "metric: {name: n, table: t, numerator: SUM(n), timestamp_col: m}"
    )
    with ConnectionManager() as connections:
        specs = SpecCache.from_folder(tmp_path)
        engine = MetricCompute(specs, connections, scope=ACME)
        result = engine.select("SELECT * FROM t")
        assert result.row_count == 28
        assert "cannot be read" in result.notes[0]
        with pytest.raises(InputError, match=r"^\D*cannot be read\D*$"):
            engine.days_covered("n")
        assert "2024-13-77" in str(check_catalog(specs, connections))


def test_a_query_that_waits_for_its_turn_can_be_cancelled():
    turns, queries = Turns(1), RunningQueries()
    with (
        queries.track(None) as first,
        turns.taken(first),
        Cancellation() as cancellation,
        queries.track(None) as second,
    ):
        cancellation.cancel()
        with pytest.raises(DataError, match="cancelled"), turns.taken(second):
            pass
    with queries.track(None) as third, turns.taken(third):
        pass


@pytest.mark.postgres
def test_a_thousand_tenants_share_a_few_connections(warehouse_on):
    warehouse, numbers = warehouse_on("postgres"), list(range(1000))
    source = warehouse.table("many", {"tenant": numbers, "n": [n * 3 for n in numbers]})
    specs = SpecCache.from_string(
        f"table: {{name: t, source: '{source}', columns: [n], access: 'tenant = :tenant'}}"
    )
    with warehouse.admin() as admin:  # the server itself refuses a fourth connection
        admin.execute("CREATE ROLE few LOGIN CONNECTION LIMIT 3; GRANT SELECT ON many TO few")
    together = threading.Barrier(40)

    def ask(tenant):
        if tenant < together.parties:
            together.wait()
        with turn_of({"tenant": tenant}):
            return tables.first_rows("t", ["n"], 9)["n"].to_pylist()

    with ConnectionManager() as connections, ThreadPoolExecutor(together.parties) as threads:
        settings = warehouse.settings | {"user": "few", "max_connections": 3}
        connections.add_connection("postgres", **settings)
        tables = CatalogTables(specs, connections)
        assert list(threads.map(ask, numbers)) == [[n * 3] for n in numbers]
