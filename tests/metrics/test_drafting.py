import csv
import json
import re
import shlex
import sqlite3
from contextlib import closing
from datetime import date

import duckdb
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from greenbook.cli.root import run
from greenbook.core.errors import InputError
from greenbook.metrics import (
    ConnectionManager,
    MetricCompute,
    SpecCache,
    check_catalog,
    draft_catalog,
    write_draft,
)
from tests.support.flights import flight_tables

SHOP = {
    "orders": "id,customer_id,store_id,ordered_on\n1,1,1,2024-01-05\n2,1,2,2024-02-05\n"
    "3,2,2,2024-02-06\n",
    "order_lines": "order_id,sku,unit_price,quantity,discount\n1,A1,10,2,0.5\n1,B2,4,1,0\n"
    "2,A1,10,3,0.1\n3,C3,7,1,0\n",
    "products": "sku,name,category\nA1,Tea,drink\nB2,Bun,food\nC3,Tea,gift\n",
    "customers": "id,first_name,last_name,store_id,city\n1,Ada,Ek,1,Oslo\n2,Bo,,1,Rome\n",
    "stores": "id,name,city,opened_on\n1,North,Bergen,2020-01-01\n2,South,Pisa,2021-01-01\n",
}


class Drafted:
    def __init__(self, specs, connections):
        self.specs, self.connections = specs, connections

    @property
    def joins(self):
        return {
            (table.name, *join.by, join.to, *filter(None, [join.role]))
            for table in self.specs.tables.values()
            for join in table.joins
        }

    def rows(self, metric, by=None, **options):
        compute = MetricCompute(self.specs, self.connections)
        return compute.compute(metric, by, **options).to_pyarrow().to_pylist()

    def total(self, metric, **options):
        return self.rows(metric, **options)[0]["metric_value"]

    def split(self, metric, by):
        rows = [row for row in self.rows(metric, by) if row["slice_type"] != "none"]
        return sorted((row["slice_value"], round(row["metric_value"], 6)) for row in rows)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GREENBOOK_HOME", str(tmp_path / ".home"))
    (tmp_path / "data").mkdir()
    return tmp_path


@pytest.fixture
def init(here, capsys):
    """Runs `init` and the command that it suggests, and checks the draft."""
    opened = []

    def init(*places, **files):
        for name, text in files.items():
            (here / "data" / f"{name}.csv").write_text(text, encoding="utf-8")
        assert run(["metrics", "init", *map(str, places or ["data"]), "-C", "my specs"]) == 0
        said = capsys.readouterr().err
        assert run(shlex.split(said.partition("Try: ")[2])[1:]) == 0
        capsys.readouterr()
        opened.append(ConnectionManager.for_catalog("my specs"))
        drafted = Drafted(SpecCache.from_folder("my specs"), opened[-1])
        drafted.said = said
        assert [p for p in check_catalog(drafted.specs, opened[-1]) if not p.is_warning] == []
        return drafted

    yield init
    for connections in opened:
        connections.close()


@pytest.mark.slow
def test_a_folder_becomes_tables_in_a_persons_words(init, capsys):
    shop = init(**SHOP)
    assert shop.joins == {
        ("order_lines", "order_id", "orders"),
        ("order_lines", "sku", "products"),
        ("orders", "customer_id", "customers"),
        ("orders", "store_id", "stores", "store"),
        ("customers", "store_id", "stores", "customer_store"),
    }
    assert shop.split("revenue", "product") == [("Bun", 4), ("Tea", 7), ("Tea", 37)]
    assert shop.split("gross_revenue", "customer") == [("Ada Ek", 54), ("Bo", 7)]
    assert shop.split("orders", "store") == [("North", 1), ("South", 2)]
    assert shop.split("orders", "customer_store") == [("North", 3)]
    assert shop.split("order_lines", "store_city") == [("Bergen", 2), ("Pisa", 2)]
    assert shop.total("quantity", time_window=("2024-02-01", "2024-03-01")) == 4
    assert shop.total("discount") == shop.total("avg_discount") == pytest.approx(0.15)
    assert shop.specs.get_metric("customers").timestamp_col is None  # not the store's opening
    assert run(["metrics", "list", "-C", "my specs"]) == 0
    assert "Joins customers, stores as store" in capsys.readouterr().out


@pytest.mark.slow
def test_small_integers_are_not_joined_by_chance(init):
    numbers = "".join(f"{n},n{n}\n" for n in range(1, 9))
    found = init(
        reviews="id,rating,quantity,line_number,play_id,room\n1,1,2,1,1,001\n2,2,2,2,2,002\n"
        "3,3,1,1,3,003\n4,3,1,1,3,003\n",
        ratings=f"id,name\n{numbers}",
        lines=f"id,name\n{numbers}",
        quantities=f"id,name\n{numbers}",
        players=f"id,name\n{numbers}",
        grades="code,name\n001,a\n002,b\n003,c\n",
        years="rank,name\n1,a\n2,b\n3,c\n",
    )
    assert found.joins == set()


@pytest.mark.slow
def test_a_join_that_the_data_contradicts_is_left_out_with_the_reason(init, here):
    found = init(
        visits="customer_id,store_id\n1,7\n2,8\n2,9\n",
        customers="id,name\n1,a\n2,b\n3,c\n3,d\n",
        stores="id,name\n1,a\n7,b\n",
    )
    assert found.joins == set()
    for text in (found.said, (here / "my specs/data.yaml").read_text()):
        assert "not joined to customers: several rows there share one 'id'" in text
        assert "not joined to stores: only 33% of its values are there" in text


@pytest.mark.slow
@pytest.mark.parametrize(("connect", "file"), [(sqlite3.connect, "a.db"), (duckdb.connect, "b.db")])
def test_declared_keys_need_no_telling_names(init, connect, file):
    with closing(connect(file)) as database:
        for statement in (
            "CREATE TABLE shelf (a INT, b INT, name TEXT, PRIMARY KEY (a, b))",
            "CREATE TABLE person (n INT PRIMARY KEY, name TEXT)",
            """CREATE TABLE loan (x INT, y INT, lender INT REFERENCES person (n),
            borrower INT REFERENCES person (n), FOREIGN KEY (x, y) REFERENCES shelf (a, b))""",
            "INSERT INTO shelf VALUES (1, 1, 'low'), (1, 2, 'high')",
            "INSERT INTO person VALUES (1, 'Ada'), (2, 'Bo')",
            "INSERT INTO loan VALUES (1, 1, 1, 2), (1, 2, 1, 2), (1, 2, 2, 1)",
        ):
            database.execute(statement)
        database.commit()
    found = init(file)
    assert found.split("loans", "shelf") == [("high", 2), ("low", 1)]
    assert found.split("loans", "lender") == [("Ada", 2), ("Bo", 1)]
    assert found.split("loans", "borrower") == [("Ada", 1), ("Bo", 2)]


@pytest.mark.slow
def test_names_as_in_tpc_h(init):
    found = init(
        lineitem="l_orderkey,l_suppkey,l_linenumber,l_extendedprice,l_discount,l_shipdate\n"
        "1,1,1,100.0,0.1,1995-01-02\n1,2,2,50.0,0.0,1995-01-03\n",
        orders="o_orderkey,o_custkey,o_orderdate\n1,1,1994-12-30\n",
        customer="c_custkey,c_name,c_nationkey\n1,C1,0\n",
        supplier="s_suppkey,s_name,s_nationkey\n1,S1,0\n2,S2,1\n",
        nation="n_nationkey,n_name,n_regionkey\n0,PERU,0\n1,KENYA,1\n",
        region="r_regionkey,r_name\n0,AMERICA\n1,AFRICA\n",
    )
    assert found.split("extended_price", "customer_nation") == [("PERU", 150)]
    assert found.split("extended_price", "supplier_region") == [("AFRICA", 50), ("AMERICA", 100)]
    assert not found.specs.find("metric", "revenue")  # the discount may or may not be taken off
    assert found.total("line_items", time_window=("1994-01-01", "1995-01-01")) == 2


@pytest.mark.slow
def test_codes_are_joined_whatever_their_columns_are_called(init, here):
    tables = flight_tables() | {"flights": flight_tables()["flights"].slice(0, 3000)}
    for name, table in tables.items():
        pq.write_table(table, here / "data" / f"{name}.parquet")
    found = init(*sorted((here / "data").iterdir()))
    assert found.joins == {
        ("flights", "carrier", "airlines"),
        ("flights", "tailnum", "planes"),
        ("flights", "origin", "airports", "origin"),
        ("flights", "dest", "airports", "dest"),
    }
    from_kennedy = tables["flights"]["origin"].to_pylist().count("JFK")
    assert ("John F Kennedy Intl", from_kennedy) in found.split("flights", "origin")


@pytest.mark.slow
def test_chinook_needs_no_edit_as_a_database_or_as_files(greenbook, shared_data, init, here):
    database = shared_data / "chinook/chinook.sqlite"
    assert greenbook.run("metrics", "init", database, "-C", here / "db").status == 0
    result = greenbook.run("metrics", "ask", "-C", here / "db", "--json", "invoice lines by genre")
    assert result.status == 0, result.stdout + result.stderr
    rows = json.loads(result.stdout)["rows"]
    assert {row["slice_value"]: row["metric_value"] for row in rows}["Rock"] == 835
    with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as source:
        for (name,) in source.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
            with (here / "data" / f"{name}.csv").open("w", encoding="utf-8") as file:
                found = source.execute(f"SELECT * FROM {name}")
                csv.writer(file).writerows([[each[0] for each in found.description], *found])
    files = init()
    assert files.joins == Drafted(SpecCache.from_folder(here / "db"), None).joins
    assert ("Rock", 826.65) in files.split("revenue", "genre")


@pytest.mark.postgres
def test_a_schema_is_drafted_through_connections_yaml(init, here, warehouse_on):
    warehouse = warehouse_on("postgres")
    days = [date(2024, 1, 1), date(2024, 2, 1), date(2024, 2, 2)]
    tables = [
        warehouse.table("pets", {"id": [1, 2], "name": ["Rex", "Tom"]}),
        warehouse.table("walks", {"pet_id": [1, 1, 2], "day": days, "km": [1.5, 2.0, 4.0]}),
    ]
    (here / "my specs").mkdir()
    (here / "my specs/connections.yaml").write_text(json.dumps({"postgres": warehouse.settings}))
    assert init(*tables).split("km", "pet") == [("Rex", 3.5), ("Tom", 4)]
    with pytest.raises(InputError, match="Did you mean 'public'"):
        write_draft("postgres://publik", "my specs")


@pytest.mark.slow
def test_files_of_periods_are_one_table_and_a_broken_file_is_passed_over(init, here):
    (here / "data/broken.parquet").write_text("not Parquet")
    found = init(
        sales_2023="day,shop_id,amount\n2023-05-01,1,5\n",
        sales_2024="day,shop_id,amount\n2024-05-01,1,7\n",
        shops="id,name\n1,North\n",
    )
    assert found.split("amount", "shop") == [("North", 12)]
    assert "leaves out broken" in found.said
    assert not found.specs.find("metric", "sales")  # it would be taken for money


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "rows", "total"),
    [
        ("balances", "day,account_id,balance|2024-01-01,1,10|2024-01-02,1,30|2024-01-01,2,5", 35),
        ("cash", "day,balance|2024-01-01,10|2024-01-02,30", 30),
        ("accounts", "id,branch_id,opened,balance|1,1,2024-01-01,10|2,1,2024-01-02,30", 40),
        ("statement", "day,payee,balance|2024-01-01,a,9|2024-01-02,a,8|2024-01-02,b,7", None),
    ],
)
def test_a_balance_is_not_added_up_over_time(init, name, rows, total):
    found = init(**{name: rows.replace("|", "\n")})
    assert (found.specs.find("metric", "balance") and found.total("balance")) == total


@pytest.mark.slow
@pytest.mark.parametrize("places", [["data"], ["data/trips", "data/fleet.xlsx"]])
def test_partitioned_parquet_is_joined_to_the_sheets_of_a_workbook(init, places):
    duckdb.sql(
        """COPY (FROM (VALUES (1, 2023, 5.5), (1, 2024, 1.5), (2, 2024, 3.0)) t(van_id, year, km))
        TO 'data/trips' (FORMAT parquet, PARTITION_BY year)"""
    )
    with xlsxwriter.Workbook("data/fleet.xlsx") as book:
        for name, rows in {
            "Vans": [["Van ID", "Depot ID"], [1, 7], [2, 8]],
            "Depots": [["Depot ID", "Name"], [7, "East"], [8, "West"]],
        }.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    assert init(*places).split("km", "depot") == [("East", 7), ("West", 3)]


def test_a_broken_view_is_left_out(init):
    with duckdb.connect("a.duckdb") as database:
        database.sql("CREATE TABLE pets AS SELECT 'Rex' AS name, 2.5 AS weight")
        database.sql("CREATE VIEW broken AS SELECT CAST(name AS INT) AS n FROM pets")
    found = init("a.duckdb", "--views")
    assert "leaves out broken" in found.said
    assert found.total("weight") == 2.5


@pytest.mark.slow
def test_awkward_names_stay_names(init):
    found = init(
        **{
            "2024 Orders": 'Order ID,"Group ID",Order Date,a.b,select\n1,1,2024-01-01,2.5,x\n'
            "2,1,2024-01-02,1.5,x\n",
            "Order Lines": "Order ID,Unit Price,Qty\n1,2.5,2\n1,1.0,1\n",
            "groups": "Group ID,Name\n1,it's\n",
        }
    )
    assert found.split("a_b", "group") == [("it's", 4)]
    assert found.total("revenue") == 6


LINES = (
    "order_id,customerId,day,region,price,quantity,discount,paid\n"
    "1,7,2024-01-01,N,10,1,0.1,true\n1,7,2024-01-01,N,20,2,0.2,true\n"
    "2,8,2024-02-01,S,30,3,0.6,false\n"
)


@pytest.mark.slow
def test_one_file_has_plain_names(init):
    found = init("data/orders.csv", orders=LINES)
    assert (found.total("orders"), found.total("customers")) == (2, 2)
    assert found.split("revenue", "customer") == [("7", 41), ("8", 36)]
    assert (found.total("discount"), found.total("paid_rate")) == pytest.approx((0.3, 2 / 3))


@pytest.mark.parametrize(("connect", "file"), [(sqlite3.connect, "a.db"), (duckdb.connect, "b.db")])
def test_views_are_drafted_on_request_or_where_there_are_no_tables(here, connect, file):
    def drafted(statement, **options):
        with closing(connect(file)) as database:
            database.execute(statement)
        return re.findall(r"source: .*/(\w+)", draft_catalog(file, here, **options))

    assert drafted("CREATE VIEW cats AS SELECT 'Tom' AS cat") == ["cats"]
    assert drafted("CREATE TABLE dogs AS SELECT 'Rex' AS dog") == ["dogs"]
    assert sorted(drafted("SELECT 1", views=True)) == ["cats", "dogs"]


@pytest.mark.slow
def test_northwind_needs_no_edit(init, shared_data):
    found = init(shared_data / "northwind/northwind.sqlite")
    assert found.total("revenue") == pytest.approx(1_265_793.04, abs=0.005)
    in_1997 = found.total("revenue", time_window=("1997-01-01", "1998-01-01"))
    assert in_1997 == pytest.approx(617_085.20, abs=0.005)
    names = ("category", "customer", "product", "employee", "shipper")
    assert [len(found.split("revenue", name)) for name in names] == [8, 89, 77, 9, 3]


@pytest.mark.parametrize(
    ("place", "message"),
    [
        ("data", "data has no tables"),
        ("missing.sqlite", "There is no file"),
        ("text.db", "neither a SQLite nor a DuckDB database"),
        ("postgres://public", "Add a postgres connection"),
        ("postgres://me:secret@localhost/db", "belongs in connections.yaml"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(here, place, message):
    (here / "text.db").write_text("hello")
    with pytest.raises(InputError, match=message) as error:
        write_draft(place, "new")
    assert "secret" not in str(error.value)
    assert not (here / "new").exists()


def test_rows_that_each_sum_up_many_things_are_not_counted_as_those_things(init):
    found = init(home_games="park,games\nA,81\nB,80\n")
    assert (found.total("games"), found.specs.find("metric", "home_games")) == (161, None)


def test_a_table_with_no_date_is_dated_by_its_years(init):
    drafted = init(
        people="playerID,nameFirst,nameLast,year\na1,Ada,Ek,1990\nb2,Bo,Li,1991\n",
        salaries="yearID,league,playerID,salary\n2015,A,a1,10\n2016,A,a1,20\n2016,B,b2,40\n",
    )
    assert drafted.total("salary", time_window=("2016-01-01", "2017-01-01")) == 60
    assert drafted.specs.get_metric("people").timestamp_col is None  # the year describes a person
    assert drafted.split("salary", "player") == [("Ada Ek", 30), ("Bo Li", 40)]
    assert "--by league" in drafted.said
