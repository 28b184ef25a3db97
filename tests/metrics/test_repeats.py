"""Joins that repeat the rows being summed are refused, and right statements are not."""

# Each statement stands on one line.
# ruff: noqa: E501

import json
import sqlite3
from collections import Counter
from contextlib import closing

import pyarrow as pa
import pytest
from pytest import approx

from greenbook import ConnectionManager, MetricCompute, SpecCache
from greenbook.metrics import QueryError, SpecError
from tests.metrics.test_answers import engine

SHOP = """table: {name: orders, source: <orders>, key: id, columns: [id, buyer, fee, day]}
    table: {name: lines, source: <lines>, joins: [{to: orders, by: ord}, {to: items, by: item}], columns: [ord, item, qty, sent]}
    table: {name: items, source: <items>, key: id, columns: [id, price]}
    table: {name: notes, source: <notes>, key: ord, columns: [ord, stars]}"""
ROWS = {
    "orders": {"id": [1, 2, 3], "buyer": ["a", "a", "b"], "fee": [10, 10, 30], "day": pa.array([0, 1, 2], pa.date32())},
    # The first two lines are alike, and both are real.
    "lines": {"ord": [1, 1, 1, 2, 3], "item": [7, 7, 8, 7, 8], "qty": [1, 1, 2, 3, 4], "sent": pa.array([1, 1, 2, 3, 4], pa.date32())},
    "items": {"id": [7, 8], "price": [5, 6]},
    # Its declared key is not true.
    "notes": {"ord": [1, 1, 2], "stars": [3, 4, 5]},
}  # fmt: skip
OL = "orders o JOIN lines l ON l.ord = o.id"
RIGHT = {
    f"SELECT SUM(qty) FROM {OL}": 11,
    f"SELECT COUNT(*) FROM {OL}": 5,
    f"SELECT MAX(fee) + COUNT(DISTINCT o.id) FROM {OL}": 33,
    f"SELECT SUM(fee) FROM {OL} WHERE qty > 1": 50,
    f"SELECT SUM(CASE WHEN item = 8 THEN fee ELSE 0 END) FROM {OL}": 40,
    f"SELECT SUM(fee) FILTER (WHERE item = 8) FROM {OL}": 40,
    f"SELECT SUM(qty * (fee - 1)) FROM {OL}": 179,
    f"SELECT SUM(REPEATED(fee)) FROM {OL}": 70,
    f"SELECT SUM(sent - day) FROM {OL}": 8,
    f"SELECT COUNT(REPEATED(*)) FROM {OL} JOIN notes n ON n.ord = o.id": 7,
    f"SELECT SUM(fee) FROM (SELECT DISTINCT o.id, fee FROM {OL}) x": 50,
    f"SELECT SUM(f) FROM (SELECT o.id, MAX(fee) AS f FROM {OL} GROUP BY 1) x": 50,
    f"SELECT SUM(v) FROM (SELECT fee AS v FROM orders UNION ALL SELECT qty FROM {OL}) x": 61,
    f"SELECT SUM(fee) FROM (SELECT fee, ROW_NUMBER() OVER (PARTITION BY o.id ORDER BY qty) AS n FROM {OL}) x WHERE n = 1": 50,
    f"SELECT MAX(s) FROM (SELECT SUM(fee) OVER (PARTITION BY qty) AS s FROM {OL} WHERE qty > 1) x": 30,
    f"SELECT AVG(s) FROM (SELECT item, SUM(fee) AS s FROM {OL} WHERE qty > 1 GROUP BY 1) x": 25,
    "SELECT MAX((SELECT SUM(price) FROM lines l JOIN items i ON i.id = l.item WHERE l.ord = o.id AND qty > 1)) FROM (SELECT id FROM orders) o": 6,
}
WRONG = {
    f"SELECT SUM(fee) FROM {OL}": "orders",
    f"SELECT COUNT(o.id) FROM {OL}": "orders",
    f"SELECT SUM(qty + fee) FROM {OL}": "orders",
    f"SELECT SUM(fee) OVER () FROM {OL}": "orders",
    f"SELECT COUNT(*) FROM {OL} JOIN notes n ON n.ord = o.id": "lines",
    f"SELECT SUM(qty) FROM {OL} JOIN notes n ON n.ord = o.id": "lines",
    "SELECT SUM(a.fee) FROM orders a, orders b WHERE a.buyer = b.buyer": "orders",
    f"WITH x AS (SELECT o.id, fee, item FROM {OL} GROUP BY 1, 2, 3) SELECT SUM(fee) FROM x": "orders",
    f"SELECT SUM(fee) FROM (SELECT DISTINCT o.id, fee, item FROM {OL}) x": "orders",
    f"SELECT SUM(v) FROM (SELECT qty AS v FROM lines UNION ALL SELECT fee FROM {OL}) x": "orders",
    "SELECT SUM(SUM(price)) OVER () FROM lines l JOIN items i ON i.id = l.item WHERE qty > 1 GROUP BY ord": "items",
    "WITH n AS (SELECT ord, COUNT(*) AS c FROM notes GROUP BY 1) SELECT SUM(c) FROM n JOIN lines USING (ord)": "n",
    "SELECT (SELECT SUM(price) FROM lines l JOIN items i ON i.id = l.item WHERE l.ord = o.id) FROM orders o": "items",
}


def first(result):
    return result.to_pyarrow().column(0)[0].as_py()


@pytest.mark.slow
def test_statements_on_every_engine(warehouse):
    shop = engine(warehouse, SHOP, **ROWS)
    for sql, value in RIGHT.items():
        if warehouse.engine != "spark" or "sent - day" not in sql:  # there it is an interval
            assert first(shop.select(sql)) == value, sql
    for sql, table in WRONG.items():
        with pytest.raises(QueryError, match=f"rows of '{table}'.* more than once.*REPEATED"):
            shop.select(sql).to_pyarrow()


def test_the_answer_shows_that_repeats_are_meant(warehouse_on):
    shop = engine(warehouse_on("duckdb"), SHOP, **ROWS)
    result = shop.select(f"SELECT SUM(REPEATED(fee)) FROM {OL}")
    assert "REPEATED" in " ".join(result.notes)


def test_earlier_results_are_checked_too(warehouse_on):
    shop = engine(warehouse_on("duckdb"), SHOP, **ROWS)
    tables = {"r1": pa.table({"buyer": ["a", "b"], "spent": [1, 2]})}
    sql = "SELECT SUM({}) FROM r1 JOIN orders USING (buyer)"
    assert first(shop.select(sql.format("fee"), tables=tables)) == 50
    with pytest.raises(QueryError, match="rows of 'r1'"):
        shop.select(sql.format("spent"), tables=tables).to_pyarrow()


def metric(warehouse, fields):
    specs = f"""{SHOP}
        table: {{name: wide, sql: 'SELECT fee, qty FROM {OL}'}}
        table: {{name: summed, sql: 'SELECT buyer, SUM(fee) AS fees FROM {OL} GROUP BY 1'}}
        table: {{name: meant, sql: 'SELECT REPEATED(fee) AS fee FROM {OL}'}}
        metric: {{name: m, {fields}}}"""
    return engine(warehouse, specs, **ROWS).compute("m")


@pytest.mark.parametrize(
    ("fields", "value"),
    [
        ("table: lines, numerator: SUM(qty * items.price)", 61),
        ("table: lines, numerator: SUM(orders.fee), where: qty > 1", 50),
        ("table: lines, numerator: SUM(CASE WHEN orders.fee > 10 THEN 1 END)", 1),
        ("table: lines, numerator: SUM(REPEATED(orders.fee))", 70),
        ("table: wide, numerator: SUM(qty)", 11),
        ("table: meant, numerator: SUM(fee)", 70),
    ],
)
def test_a_metric_that_counts_each_row_once_or_says_otherwise(warehouse, fields, value):
    result = metric(warehouse, fields)
    assert result.to_pyarrow()["metric_value"].to_pylist() == [value]
    assert ("REPEATED" in " ".join(result.notes)) == (value == 70)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ("table: lines, numerator: SUM(orders.fee)", r"Define it on 'orders'.*SUM\(REPEATED\(orders.fee\)\)"),
        ("table: lines, numerator: SUM(qty), denominator: COUNT(orders.id)", "Define it on 'orders'"),
        ("table: wide, numerator: AVG(fee)", "Define it on 'orders'"),
        ("table: summed, numerator: MAX(fees)", "In the table 'summed', SUM.* rows of 'orders'"),
    ],
)  # fmt: skip
def test_a_metric_that_repeats_rows_is_refused(warehouse, fields, message):
    with pytest.raises(SpecError, match=message):
        metric(warehouse, fields).to_pyarrow()


def catalog_of(path, names):
    """Every column, and each table's primary key."""
    specs = []
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as database:
        for name, table in names.items():
            columns = database.execute(
                "SELECT name, pk FROM pragma_table_info(?)", [table]
            ).fetchall()
            spec = {
                "name": name,
                "source": f"sqlite://{path}/{table}",
                "columns": [c for c, _ in columns],
            }
            key = [column for column, place in columns if place]
            specs.append(json.dumps({"table": spec | ({"key": key} if key else {})}))
    connections = ConnectionManager()
    connections.add_connection("sqlite", path=str(path))
    return MetricCompute(SpecCache.from_string("\n---\n".join(specs)), connections)


@pytest.mark.slow
def test_chinook(shared_data):
    tables = ["Invoice", "InvoiceLine", "Track", "Genre", "Customer", "Playlist", "PlaylistTrack"]
    names = {t.replace("Line", "_line").replace("tT", "t_t").lower() + "s": t for t in tables}
    shop = catalog_of(shared_data / "chinook/chinook.sqlite", names)
    for case in json.loads((shared_data / "chinook/fanout.json").read_text()):
        if case["repeats"]:
            with pytest.raises(QueryError, match="rows of 'invoices'"):
                shop.select(case["sql"]).to_pyarrow()
        else:
            rows = shop.select(case["sql"]).to_pyarrow().to_pylist()
            found = [[v if isinstance(v, str) else float(v) for v in row.values()] for row in rows]
            assert found == [approx(row) for row in case["rows"]]


OD = "orders o JOIN details d ON d.OrderID = o.OrderID"
DP = "details d JOIN products p ON p.ProductID = d.ProductID"
ET = "employees e JOIN territories t ON t.EmployeeID = e.EmployeeID"
FREIGHT, UNITS = "SELECT SUM(Freight) FROM orders", "SELECT SUM(Quantity) FROM details"
# A statement, and one with no joins that answers its question. It must be refused if they differ.
NORTHWIND = [
    (f"SELECT SUM(Freight) FROM {OD}", FREIGHT),
    (f"SELECT SUM(Quantity) FROM {OD}", UNITS),
    (f"SELECT AVG(Freight) FROM {OD}", "SELECT AVG(Freight) FROM orders"),
    (f"SELECT MAX(Freight) FROM {OD}", "SELECT MAX(Freight) FROM orders"),
    (f"SELECT COUNT(o.OrderID) FROM {OD}", "SELECT COUNT(*) FROM orders"),
    (f"SELECT COUNT(DISTINCT o.OrderID) FROM {OD}", "SELECT COUNT(*) FROM orders"),
    (f"SELECT COUNT(*) FROM {OD}", "SELECT COUNT(*) FROM details"),
    (f"SELECT SUM(Freight) FROM {OD} WHERE ProductID = 11", f"{FREIGHT} WHERE OrderID IN (SELECT OrderID FROM details WHERE ProductID = 11)"),
    (f"SELECT SUM(Freight) FROM {OD} WHERE ProductID < 11", f"{FREIGHT} WHERE OrderID IN (SELECT OrderID FROM details WHERE ProductID < 11)"),
    (f"SELECT SUM(Quantity + Freight) FROM {OD}", f"SELECT ({UNITS}) + ({FREIGHT})"),
    (f"SELECT SUM(Quantity * p.UnitPrice) FROM {DP}", "SELECT SUM(Quantity * (SELECT UnitPrice FROM products p WHERE p.ProductID = d.ProductID)) FROM details d"),
    (f"SELECT SUM(Quantity * (p.UnitPrice - d.UnitPrice)) FROM {DP}", "SELECT SUM(Quantity * ((SELECT UnitPrice FROM products p WHERE p.ProductID = d.ProductID) - UnitPrice)) FROM details d"),
    (f"SELECT SUM(UnitsInStock * p.UnitPrice) FROM {DP}", "SELECT SUM(UnitsInStock * UnitPrice) FROM products"),
    (f"SELECT COUNT(*) FROM {ET} JOIN orders o ON o.EmployeeID = e.EmployeeID", "SELECT COUNT(*) FROM orders"),
    (f"SELECT SUM(CASE WHEN ShipVia = 1 THEN 1 ELSE 0 END) FROM {ET} JOIN orders o ON o.EmployeeID = e.EmployeeID", "SELECT COUNT(*) FROM orders WHERE ShipVia = 1"),
    ("SELECT SUM(Freight) FROM orders o, details d WHERE o.OrderID = d.OrderID", FREIGHT),
    ("SELECT SUM(Freight) FROM customers c LEFT JOIN orders o USING (CustomerID)", FREIGHT),
    ("SELECT SUM(Freight) FROM details d RIGHT JOIN orders o USING (OrderID)", FREIGHT),
    ("SELECT SUM(Freight) FROM orders o FULL JOIN customers c USING (CustomerID)", FREIGHT),
    ("SELECT COUNT(b.EmployeeID) FROM employees e JOIN employees b ON e.ReportsTo = b.EmployeeID", "SELECT COUNT(DISTINCT ReportsTo) FROM employees"),
    ("SELECT COUNT(e.EmployeeID) FROM employees e JOIN employees b ON e.ReportsTo = b.EmployeeID", "SELECT COUNT(ReportsTo) FROM employees"),
    (f"WITH a AS (SELECT o.*, Quantity FROM {OD}), b AS (SELECT Freight * 2 AS f FROM a) SELECT SUM(f) / 2 FROM b", FREIGHT),
    (f"WITH a AS (SELECT o.OrderID, Freight, SUM(Quantity) AS q FROM {OD} GROUP BY 1, 2) SELECT SUM(Freight + q) FROM a", f"SELECT ({UNITS}) + ({FREIGHT})"),
    (f"WITH a AS (SELECT o.OrderID, Discount, ANY_VALUE(Freight) AS f FROM {OD} GROUP BY ALL) SELECT SUM(f) FROM a", FREIGHT),
    (f"WITH a AS (SELECT ProductID, SUM(Freight) AS f FROM {OD} GROUP BY 1) SELECT SUM(f) FROM a", FREIGHT),
    (f"WITH a AS (SELECT ProductID, SUM(Quantity) AS q FROM {OD} GROUP BY 1) SELECT SUM(q) FROM a", UNITS),
    ("WITH a AS (SELECT CustomerID, SUM(Freight) AS f FROM orders GROUP BY 1) SELECT SUM(f) FROM a JOIN orders USING (CustomerID)", FREIGHT),
    (f"SELECT SUM(Freight) OVER () FROM {OD}", FREIGHT),
    (f"SELECT SUM(SUM(Quantity)) OVER () FROM {OD} GROUP BY ShipVia", UNITS),
    (f"SELECT SUM((SELECT SUM(Quantity) FROM details x WHERE x.OrderID = o.OrderID)) FROM {OD}", UNITS),
    (f"SELECT SUM((SELECT SUM(Freight) FROM {OD} WHERE o.CustomerID = c.CustomerID)) FROM customers c", FREIGHT),
    (f"SELECT SUM((SELECT SUM(Quantity) FROM {OD} WHERE o.CustomerID = c.CustomerID)) FROM customers c", UNITS),
    (f"SELECT SUM(v) FROM (SELECT Freight AS v FROM {OD} UNION ALL SELECT Quantity FROM details) x", f"SELECT ({UNITS}) + ({FREIGHT})"),
    ("SELECT SUM(Freight) FROM orders o WHERE EXISTS (SELECT 1 FROM details d WHERE d.OrderID = o.OrderID)", FREIGHT),
]  # fmt: skip


@pytest.mark.slow
def test_northwind(shared_data):
    path = shared_data / "northwind/northwind.sqlite"
    names = {name: name.title() for name in ("orders", "products", "customers", "employees")}
    shop = catalog_of(
        path, names | {"details": "Order Details", "territories": "EmployeeTerritories"}
    )
    outcomes = Counter()
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as database:
        database.execute('CREATE TEMP VIEW details AS SELECT * FROM "Order Details"')
        database.execute("CREATE TEMP VIEW territories AS SELECT * FROM EmployeeTerritories")
        for sql, plain in NORTHWIND:
            as_sqlite = sql.replace("ANY_VALUE", "MIN").replace("BY ALL", "BY 1, 2")
            unchecked, truth = (database.execute(each).fetchone()[0] for each in (as_sqlite, plain))
            outcomes[is_right := unchecked == approx(truth)] += 1
            if is_right:
                assert float(first(shop.select(sql))) == approx(truth), sql
            else:
                with pytest.raises(QueryError, match="more than once"):
                    shop.select(sql).to_pyarrow()
    assert outcomes == {True: 15, False: 19}
