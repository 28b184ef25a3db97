"""Ad hoc SQL: what it may read, what it means on each engine, and its limits."""

# ruff: noqa: E501

import os
import signal
import sqlite3
import threading
import time
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from greenbook.metrics import (
    ColumnKind,
    ConnectionManager,
    DataError,
    Filter,
    MetricCompute,
    Query,
    QueryError,
    SpecCache,
)
from greenbook.metrics.select import limits

ORDERS = pa.table(
    {
        "Id": [1, 2, 3, 4, 5, 6],
        "CustomerId": [1, 1, 2, 2, 2, None],
        "Total": [10.5, 20.0, 7.25, None, 40.0, 2.5],
        "Status": ["paid", "paid", "void", "paid", "paid", "open"],
        "Day": [date(2024, m, d) for m, d in ((1, 7), (1, 31), (2, 1), (2, 29), (3, 3), (3, 9))],
        "Token": ["hush"] * 6,
    }
)
CUSTOMERS = pa.table(
    {
        "CustomerId": [1, 2, 3],
        "Name": ["Ann", "Bo", "Cy"],
        "City": ["Oslo", "Rome", "Oslo"],
        "Boss": [None, 1, 2],
        "Token": ["hush 1", "hush 2", "hush 3"],
    }
)
EVENTS = pa.table({"At": [datetime(2024, 3, 9, h, tzinfo=UTC) for h in (3, 12)]})
SPECS = """
table:
  name: orders
  source: {orders}
  key: Id
  columns: [Id, CustomerId, Total, Status, Day]
  joins: [{{to: customers, by: CustomerId}}]
---
table:
  name: customers
  source: {customers}
  key: CustomerId
  columns: {{CustomerId: , Name: In full, City: , Boss: }}
---
table: {{name: events, source: '{events}', columns: At}}
---
table: {{name: vault, sql: SELECT * FROM customers}}
---
table: {{name: paid, sql: "SELECT * FROM orders WHERE Status = 'paid'", columns: [Id, Total]}}
---
table: {{name: coded, sql: "SELECT CAST(Token AS INT) AS code FROM orders", columns: code}}
---
metric:
  name: revenue
  table: orders
  numerator: SUM(Total)
  where: Status = 'paid'
  timestamp_col: Day
  format: currency:USD
---
metric: {{name: order_count, source: '{orders}', numerator: COUNT(*)}}
---
metric: {{name: mean, table: orders, numerator: SUM(Total), denominator: COUNT(Total), where: Id > 1}}
---
metric: {{name: per_order, expression: revenue / order_count, where: Id < 6}}
---
metric: {{name: oslo, table: orders, numerator: SUM(Total), where: customers.City = 'Oslo'}}
---
metric: {{name: so_far, expression: revenue, running: true}}
---
metric: {{name: tokens, table: orders, numerator: COUNT(DISTINCT Token)}}
---
slice: {{name: city, table: customers, where: City}}
"""
TABLES = {"orders": ORDERS, "customers": CUSTOMERS, "events": EVENTS}


def engine_over(sources, connections=None, **settings):
    specs = SpecCache.from_string(SPECS.format(**sources))
    return MetricCompute(specs, connections, today=date(2024, 3, 9), **settings)


def as_files(folder):
    for name, table in TABLES.items():
        pq.write_table(table, folder / f"{name}.parquet")
    return {name: folder / f"{name}.parquet" for name in TABLES}


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    with ConnectionManager() as connections:
        yield engine_over(as_files(tmp_path_factory.mktemp("select")), connections)


@pytest.fixture(
    scope="module",
    params=[
        "duckdb",
        pytest.param("postgres", marks=pytest.mark.postgres),
        pytest.param("spark", marks=pytest.mark.spark),
    ],
)
def stored(request, warehouse_on):
    warehouse = warehouse_on(request.param)
    sources = {name: warehouse.table(f"ad_hoc_{name}", table) for name, table in TABLES.items()}
    return sources, warehouse.connections


@pytest.fixture
def engine(stored):
    return engine_over(*stored)


@pytest.fixture(scope="module")
def reference():
    """Plain DuckDB, with tables that never had the unlisted column."""
    with duckdb.connect() as db:
        for name in ("orders", "customers"):
            db.register(name, TABLES[name].drop_columns("Token"))
        yield db


def plain(value):
    if isinstance(value, float | Decimal):
        return round(float(value), 6)
    is_midnight = isinstance(value, datetime) and value.time() == datetime.min.time()
    return value.date() if is_midnight else value


def rows_of(table):
    table = table if isinstance(table, pa.Table) else table.to_pyarrow()
    columns = (map(plain, column.to_pylist()) for column in table.columns)
    return list(zip(*columns, strict=True))


def check_same(engine, reference, sql):
    found, expected = rows_of(engine.select(sql)), rows_of(reference.sql(sql).to_arrow_table())
    if "ORDER BY" not in sql.rpartition(")")[2]:
        found, expected = (
            sorted(rows, key=lambda row: [(v is None, v) for v in row])
            for rows in (found, expected)
        )
    assert found == expected
    assert found


# A server runs each of these itself.
PORTABLE = """
SELECT * FROM orders
select O.ID, "customers"."NAME" from ORDERS o join "Customers" using (customerid)
SELECT * FROM orders NATURAL JOIN customers
SELECT * FROM orders FULL JOIN customers USING (CustomerId)
SELECT * EXCLUDE (Day) REPLACE (Total * 2 AS Total) FROM orders
SELECT c.* RENAME (Name AS Who) FROM customers c
FROM customers SELECT Name ORDER BY Name DESC;
SELECT * FROM (SELECT * FROM orders o JOIN customers c ON o.CustomerId = c.CustomerId)
SELECT * FROM (SELECT a.Name, b.Name FROM customers a JOIN customers b ON a.Boss = b.CustomerId)
SELECT Name, Id FROM (orders o JOIN customers c ON o.CustomerId = c.CustomerId)
WITH orders AS (SELECT * FROM orders WHERE Id > 4) SELECT Id FROM orders
WITH a AS (SELECT Id FROM orders), orders AS (SELECT 1 AS Id) SELECT * FROM a
SELECT * FROM (WITH orders AS (SELECT 9 AS n) SELECT n FROM orders), orders
WITH t(k, n) AS (SELECT Status, COUNT(*) FROM orders GROUP BY 1) SELECT k FROM t WHERE n > 1
SELECT Name FROM customers c WHERE NOT EXISTS (FROM orders o WHERE o.CustomerId = c.CustomerId)
SELECT Name, (SELECT MAX(Total) FROM orders WHERE CustomerId = Boss) FROM customers
SELECT Id FROM orders WHERE Total > (SELECT AVG(Total) FROM orders)
SELECT Name FROM customers ANTI JOIN orders USING (CustomerId)
SELECT Name FROM customers c SEMI JOIN orders o ON o.CustomerId = c.CustomerId
SELECT CustomerId FROM customers EXCEPT SELECT CustomerId FROM orders
SELECT CustomerId FROM customers INTERSECT SELECT CustomerId FROM orders
SELECT Name FROM customers UNION ALL SELECT Status FROM orders WHERE Id < 3 ORDER BY Name LIMIT 4
(SELECT Id FROM orders ORDER BY Id LIMIT 1) UNION (SELECT Id FROM orders ORDER BY Id DESC LIMIT 1)
(SELECT Id FROM orders) ORDER BY Id DESC LIMIT 2
SELECT Id, SUM(Total) OVER w FROM orders WINDOW w AS (PARTITION BY Status ORDER BY Id)
SELECT Id, LAG(Total) OVER (ORDER BY Id), RANK() OVER (ORDER BY Total DESC) FROM orders
SELECT Id FROM orders QUALIFY RANK() OVER (PARTITION BY Status ORDER BY Day) = 1 ORDER BY Day DESC LIMIT 2
SELECT Id, RANK() OVER (ORDER BY Total) AS r FROM orders QUALIFY r > 2 ORDER BY r LIMIT 2
SELECT Status, 'x' AS k, SUM(Total) AS s FROM orders GROUP BY ALL HAVING s > 3 ORDER BY ALL
SELECT Status, GROUPING(Status), COUNT(*) FROM orders GROUP BY ROLLUP (Status)
SELECT Status, CustomerId, COUNT(*) FROM orders GROUP BY GROUPING SETS ((Status), (CustomerId))
SELECT COUNT(*) FILTER (WHERE Total > 10), COUNT_IF(Id > 2), SUM(Id > 2), MEDIAN(Total) FROM orders
SELECT Id / 4 AS q, q * 2 AS d, Id % 4, ROUND(Total / 3, 2) FROM orders WHERE q > 0.5
SELECT Status, SUM(Total) AS Total FROM orders WHERE Total > 5 GROUP BY 1 ORDER BY Total
SELECT Total * -1 AS Total FROM orders ORDER BY Total
SELECT Id, Total FROM orders ORDER BY Total DESC LIMIT 3 OFFSET 3
SELECT DISTINCT Status FROM orders ORDER BY Status FETCH FIRST 2 ROWS ONLY
SELECT Id, word FROM orders JOIN (VALUES (1, 'one'), (2, 'two')) v(n, word) ON n = Id
SELECT date_trunc('month', Day) AS m, COUNT(*) FROM orders GROUP BY m
SELECT year(Day), quarter(Day), week(Day), EXTRACT(month FROM Day), Day + INTERVAL 1 MONTH FROM orders
SELECT date_diff('day', Day, DATE '2025-01-01'), date_diff('month', DATE '2023-12-31', Day), date_diff('year', Day, DATE '2025-01-01'), strftime(Day, '%Y-%m') FROM orders
SELECT upper(Name) || '!', length(City), substring(City, 2, 2) FROM customers WHERE City ILIKE 'o%'
SELECT CASE WHEN Total > 9 THEN 'big' END, COALESCE(Total, 0), GREATEST(Total, 8) FROM orders
""".strip().splitlines()
OTHERS = """
SELECT a, b FROM customers t(a, b)
SELECT DISTINCT ON (Status) Status, Id FROM orders ORDER BY Status, Day DESC
SELECT DISTINCT ON (Status) Id FROM orders ORDER BY Day DESC
SELECT date_diff('month', Day, DATE '2024-04-01'), Day - DATE '2024-01-01', last_day(Day) FROM orders
SELECT dayofweek(Day), dayname(Day), strftime(Day, '%Y-%m'), date_part('isodow', Day) FROM orders
SELECT Day + 1, date_add(Day, INTERVAL 2 DAY), make_date(2024, Id, 1), Day::TEXT FROM orders
SELECT Id // 4, CAST(Total AS INT), TRY_CAST(Status AS INT), log(Id), concat(Total, Status) FROM orders
SELECT string_agg(Name, ', ' ORDER BY Name), arg_max(Name, CustomerId), mode(City) FROM customers
SELECT quantile_cont(Total, 0.9), quantile_disc(Total, 0.5), median(Day), corr(Id, Total) FROM orders
SELECT split_part(City, 's', 1), regexp_matches(City, '^O'), lpad(Name, 5, '.'), City[2:3] FROM customers
SELECT list_transform(list(Id ORDER BY Id), lambda x: x + 1) FROM orders
SELECT Name FROM customers UNION ALL BY NAME SELECT Id FROM orders
SELECT Name, n FROM customers c, LATERAL (SELECT COUNT(*) AS n FROM orders WHERE CustomerId = c.CustomerId)
SELECT Id FROM orders WHERE Total >= ALL (SELECT Total FROM orders WHERE Id < 3)
SELECT a.Id, b.Id FROM orders a ASOF JOIN orders b ON a.Day > b.Day
WITH RECURSIVE up AS (SELECT 1 AS id, 0 AS n UNION ALL SELECT CustomerId, n + 1 FROM customers JOIN up ON Boss = id) FROM up
SELECT Id FROM orders ORDER BY Id LIMIT 50%
SELECT lower(c::TEXT), lower(to_json(c)) FROM customers c
SELECT s.a FROM (SELECT {'a': Id} AS s FROM orders)
VALUES (1, 'a'), (2, 'b')
SELECT col1 FROM (VALUES (1, 2))
""".strip().splitlines()


@pytest.mark.parametrize("sql", PORTABLE)
def test_ordinary_sql_runs_where_the_tables_are(engine, reference, sql, monkeypatch):
    monkeypatch.setattr(limits, "MAX_COPIED_ROWS", 0)
    check_same(engine, reference, sql)


@pytest.mark.parametrize("sql", OTHERS)
def test_duckdb_s_own_forms_mean_the_same_everywhere(engine, reference, sql):
    check_same(engine, reference, sql)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT {} FROM orders",
        'SELECT o."{}" FROM orders o',
        "SELECT Id FROM orders WHERE {} LIKE 'h%'",
        "SELECT Id FROM orders ORDER BY {}",
        "SELECT COUNT(*) FROM orders GROUP BY {}",
        "SELECT COUNT(*) FROM orders HAVING MAX({}) > 'a'",
        "SELECT Id FROM orders JOIN customers USING ({})",
        "SELECT * EXCLUDE ({}) FROM orders",
        "SELECT * REPLACE (1 AS {}) FROM orders",
        "SELECT (SELECT {}) FROM orders",
        "SELECT {} FROM (SELECT * FROM orders)",
        "SELECT {} FROM paid",
        "SELECT o['{}'] FROM orders o",
        "SELECT * FROM (WITH orders AS (SELECT 1 AS {0}) SELECT 1), orders WHERE {0} = 1",
    ],
)
def test_an_unlisted_column_is_refused_as_one_that_does_not_exist(local, sql):
    messages = []
    for name in ("token", "tokem"):
        with pytest.raises(QueryError) as caught:
            local.select(sql.format(name))
        messages.append(str(caught.value).replace(name, "NAME"))
    assert messages[0] == messages[1]
    assert "token" not in messages[0].lower()


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELECT Totl FROM orders", "no column 'Totl' listed for orders. Did you mean 'Total'"),
        ("SELECT o.Totl FROM orders o", "Did you mean 'Total'"),
        ("SELECT x.Id FROM orders o", "no table 'x'"),
        ("SELECT CustomerId FROM orders, customers", "orders.CustomerId or customers.CustomerId"),
        ("FROM order_s", "Did you mean 'orders'"),
        ("FROM vault", "lists no `columns`"),
        ("FROM 'orders.parquet'", "files cannot be read"),
        ("FROM read_csv('orders.csv')", "in place of a table's name"),
        ("FROM information_schema.tables", "in place of a table's name"),
        ("FROM orders, LATERAL range(3)", "in place of a table's name"),
        ("SELECT current_setting('temp_directory')", "the function current_setting"),
        ("SELECT strftim(Day, '%Y') FROM orders", "strftime"),
        ("SELECT 1; SELECT 2", "one SELECT"),
        ("DELETE FROM orders", "one SELECT"),
        ("", "one SELECT"),
        ("WITH a AS (DELETE FROM orders RETURNING *) FROM a", "not allowed"),
        ("SELECT * INTO other FROM orders", "not allowed"),
        ("SELECT Id FROM orders WHERE", "not valid"),
        ("SELECT Status, SUM(Total) FROM orders", "GROUP BY"),
        ("SELECT CAST(Status AS INT) FROM orders", "TRY_CAST"),
        ("SELECT METRIC(revenu) FROM orders", "Did you mean 'revenue'"),
        ("SELECT METRIC(revenue) FROM customers", "Put orders itself in the FROM"),
        ("WITH orders AS (FROM orders) SELECT METRIC(revenue) FROM orders", "Put orders itself"),
        ("SELECT METRIC(revenue) FROM orders a, orders b", r"METRIC\(a.revenue\) or"),
        ("SELECT METRIC(revenue) OVER () FROM orders", r"SUM\(METRIC\(revenue\)\) OVER"),
        ("SELECT METRIC(so_far) FROM orders", "running.*Compute it as a metric"),
        ("SELECT METRIC(tokens) FROM orders", "a column that 'orders' does not list"),
        ("SELECT lpad(Status, 2000000000, 'x') FROM orders", "too long a text"),
        ("SELECT printf('%2000000000d', 1)", "too long a text"),
        ("SELECT " + "(" * 3000 + "1" + ")" * 3000, "not valid|too deeply"),
    ],
)
def test_a_refusal_says_what_to_do(local, sql, message):
    with pytest.raises(QueryError, match=message):
        local.select(sql)


def test_a_table_s_own_sql_shows_only_its_listed_columns_even_when_it_fails(engine):
    assert engine.select("FROM paid ORDER BY Id").to_pyarrow().to_pylist()[0] == {
        "Id": 1,
        "Total": 10.5,
    }
    with pytest.raises(QueryError) as caught:
        engine.select("FROM coded")
    assert "hush" not in str(caught.value)
    assert "token" not in str(caught.value).lower()


def test_columns_are_named_as_written_and_may_share_a_name(engine):
    result = engine.select(
        'SELECT *, o.total, c.CustomerId, 1 AS "My One", Id + 1 FROM (FROM orders) o '
        "JOIN customers c USING (CustomerId) WHERE false"
    )
    assert result.to_pyarrow().column_names == [
        *("Id", "CustomerId", "Total", "Status", "Day", "Name", "City", "Boss"),
        *("total", "CustomerId", "My One", "Id + 1"),
    ]
    assert (result.tables, result.row_count) == (("orders", "customers"), 0)


@pytest.mark.parametrize("name", ["revenue", "order_count", "mean", "per_order", "oslo"])
def test_a_metric_in_sql_is_the_metric(engine, name):
    computed = engine.compute(name, "city").to_table().to_pylist()
    result = engine.select(
        f"SELECT COALESCE(City, '(other)'), METRIC({name}) FROM orders x "
        "LEFT JOIN customers USING (CustomerId) GROUP BY ALL"
    )
    expected = {row["by:city"]: plain(row["metric_value"]) for row in computed if row["by:city"]}
    found = dict(rows_of(result))
    assert {k: v or 0 for k, v in found.items()} == {k: v or 0 for k, v in expected.items()}
    assert result.metrics == (name,)


def test_a_metric_counts_only_real_rows_of_its_own_table(engine):
    outer = engine.select(
        "SELECT Name, METRIC(order_count), METRIC(revenue) AS r FROM customers "
        "LEFT JOIN orders USING (CustomerId) GROUP BY 1 ORDER BY r DESC"
    )
    assert rows_of(outer) == [("Bo", 3, 40), ("Ann", 2, 30.5), ("Cy", 0, 0)]
    assert outer.formats == {"r": "currency:USD"}
    twice = "METRIC(a.revenue), METRIC(b.revenue) FILTER (WHERE b.Id > 2), METRIC(b.oslo)"
    assert rows_of(
        engine.select(f"SELECT {twice} FROM orders a, orders b WHERE b.Id = a.Id + 1")
    ) == [(70.5, 40, 20)]


def test_times_are_in_the_catalog_s_zone_and_today_is_the_engine_s(stored):
    engine = engine_over(*stored, time_zone="America/New_York")
    night, morning = datetime(2024, 3, 8, 22), datetime(2024, 3, 9, 7)
    for sql, expected in {
        'SELECT "At" FROM events ORDER BY 1': [(night,), (morning,)],
        'SELECT "At" FROM events WHERE "At"::DATE = CURRENT_DATE': [(morning,)],
        "SELECT today(), now()::DATE FROM events LIMIT 1": [(date(2024, 3, 9),) * 2],
        "FROM events e WHERE e.At < '2024-03-09T04:00:00Z'": [(night,)],
        "FROM events e WHERE e.At > TIMESTAMPTZ '2024-03-09 00:00'": [(morning,)],
        "SELECT hour(MIN(e.At AT TIME ZONE 'Asia/Tokyo')) FROM events e": [(12,)],
        "SELECT hour(t AT TIME ZONE 'UTC') FROM (SELECT MIN(e.At) AS t FROM events e)": [(3,)],
        "SELECT MIN(epoch(e.At)) FROM events e": [(EVENTS[0][0].as_py().timestamp(),)],
    }.items():
        assert rows_of(engine.select(sql)) == expected, sql


def test_given_tables_need_no_catalog_and_join_any(engine):
    earlier = {"Result_1": pa.table({"Who": ["Bo", "O'Neil\\"], "Goal": [1.5, None]})}
    alone = MetricCompute(SpecCache()).select("SELECT * FROM result_1 LIMIT 1", tables=earlier)
    assert alone.to_pyarrow().to_pylist() == [{"Who": "Bo", "Goal": 1.5}]
    sql = "SELECT Who, City, Goal * 2 FROM result_1 LEFT JOIN customers ON Name = Who ORDER BY 1"
    assert rows_of(engine.select(sql, tables=earlier)) == [
        ("Bo", "Rome", 3),
        ("O'Neil\\", None, None),
    ]
    with pytest.raises(QueryError, match="no table 'result_1'"):
        engine.select(sql)


def test_tables_in_different_places_join(stored, tmp_path, reference, monkeypatch):
    sources, connections = stored
    with closing(sqlite3.connect(tmp_path / "people.sqlite")) as db, db:
        db.execute("CREATE TABLE people (CustomerId INT, Name TEXT, City TEXT, Boss INT, Token)")
        db.executemany("INSERT INTO people VALUES (?, ?, ?, ?, ?)", rows_of(CUSTOMERS))
    connections.add_connection("sqlite", path=tmp_path / "people.sqlite")
    engine = engine_over(sources | {"customers": "sqlite://people.sqlite/people"}, connections)
    check_same(engine, reference, "SELECT * FROM orders NATURAL JOIN customers")
    monkeypatch.setattr(limits, "MAX_COPIED_ROWS", 2)
    with pytest.raises(QueryError, match="different databases"):
        engine.select("SELECT * FROM orders NATURAL JOIN customers")


@pytest.mark.parametrize(
    ("sql", "description"),
    [
        ("SELECT Id FROM orders", "orders"),
        (
            "SELECT City, METRIC(revenue) FROM orders o LEFT JOIN customers c USING (CustomerId) "
            "WHERE Id > 1 GROUP BY ALL HAVING COUNT(*) > 1 ORDER BY 2 DESC LIMIT 3",
            "orders, customers; left join customers on CustomerId; where Id > 1; by City; "
            "having COUNT(*) > 1; first 3 by METRIC(revenue) descending",
        ),
        (
            "WITH big AS (FROM orders WHERE Total > 9) SELECT Status FROM big GROUP BY 1",
            "orders; big (where Total > 9); by Status",
        ),
        (
            "SELECT (SELECT MAX(Id) FROM orders WHERE Total > 9) FROM customers",
            "orders, customers; subquery (where Total > 9)",
        ),
        (
            "SELECT Boss FROM customers EXCEPT SELECT Id FROM orders WHERE Status = 'a\nb'",
            "customers, orders; (customers) except (orders; where Status = 'a b')",
        ),
    ],
)
def test_the_description_comes_from_the_statement(local, sql, description):
    assert local.select(sql).description == description


def test_a_long_description_keeps_its_limit(local):
    line = local.select(f"FROM orders WHERE Id IN {tuple(range(900))} LIMIT 2").description
    assert len(line) <= 500
    assert line.endswith("first 2")


def test_rows_past_the_limit_are_counted_and_cut(engine):
    result = engine.select("SELECT a.Id, b.Id FROM orders a, orders b ORDER BY 1 DESC, 2", limit=2)
    assert (rows_of(result), result.row_count, result.is_cut) == ([(6, 1), (6, 2)], 36, True)
    assert result.notes == ["These are the first 2 of 36 rows."]
    assert not engine.select("FROM orders LIMIT 2", limit=2).is_cut


ENDLESS = "SELECT MAX(hash(a.n + b.n + c.n)) FROM t a, t b, t c"
NUMBERS = {"t": pa.table({"n": range(5000)})}


def test_a_statement_stops_at_the_time_limit(local, monkeypatch):
    monkeypatch.setattr(limits, "SECONDS", 0.2)
    with pytest.raises(QueryError, match=r"ran for 0\.2 s"):
        local.select(ENDLESS, tables=NUMBERS)


def test_ctrl_c_cancels_a_statement(local):
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        local.select(ENDLESS, tables=NUMBERS)
    before = time.process_time()
    time.sleep(0.2)
    assert time.process_time() - before < 0.1


@pytest.mark.slow
@pytest.mark.parametrize(
    "sql",
    [
        "SELECT length(string_agg(lpad(a.n::TEXT, 100, 'x'))) FROM t a, t b",
        "WITH RECURSIVE s AS (SELECT 'x' AS v UNION ALL SELECT v || v FROM s) SELECT MAX(strlen(v)) FROM s",
        "SELECT x, x, x FROM (SELECT lpad(a.n::TEXT, 1000, 'x') AS x FROM t a, t b)",
    ],
)
def test_a_statement_stops_at_the_memory_limit(local, sql):
    with pytest.raises(QueryError, match=r"memory|MB"):
        local.select(sql, tables=NUMBERS)
    assert local.select("FROM orders").row_count == 6


def test_a_table_that_cannot_be_opened_is_no_mistake_in_the_statement(tmp_path):
    (tmp_path / "bad.duckdb").write_text("not a database")
    with ConnectionManager.for_catalog(tmp_path) as connections:
        sources = as_files(tmp_path) | {"orders": "duckdb://bad.duckdb/orders"}
        engine = engine_over(sources, connections)
        assert list(engine.table_columns()) == ["customers", "events"]
        assert engine.table_columns()["events"] == {"At": ColumnKind.INSTANT}
        with pytest.raises(DataError):
            engine.select("FROM orders")


def test_a_star_leaves_out_a_column_that_cannot_be_read_and_says_so(tmp_path):
    specs = f"table: {{name: t, source: '{as_files(tmp_path)['orders']}', columns: [Id, Gone]}}"
    with ConnectionManager() as connections:
        engine = MetricCompute(SpecCache.from_string(specs), connections)
        result = engine.select("FROM t")
        assert result.to_pyarrow().column_names == ["Id"]
        assert "lists 'Gone'" in result.notes[0]
        assert not engine.select("SELECT COUNT(*) FROM t").notes
        for name in ("gone", "t.gone"):
            with pytest.raises(QueryError, match="lists 'Gone'"):
                engine.select(f"SELECT {name} FROM t")


def test_the_rows_behind_a_figure_add_up_to_it(engine):
    query = Query(
        ("revenue",), start=datetime(2024, 1, 8), filters=(Filter("city", ("Oslo", "Rome")),)
    )
    result = engine.rows(query)
    assert result.to_pyarrow().column_names == ["Id", "CustomerId", "Total", "Status", "Day"]
    assert [row[0] for row in rows_of(result)] == [2, 4, 5]
    assert engine.run(query).to_pyarrow()["metric_value"].to_pylist() == [20 + 40]
    assert (
        result.description == "rows of orders behind revenue; city is Oslo or Rome; from 2024-01-08"
    )
    assert engine.rows(query, limit=1).row_count == 3
    with pytest.raises(QueryError, match="running"):
        engine.rows(Query(("so_far",)))
