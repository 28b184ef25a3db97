import os
import signal
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import UTC, date, datetime
from decimal import Decimal
from types import SimpleNamespace

import duckdb
import pyarrow as pa
import pytest
from sqlglot import exp, parse_one

from greenbook.core.errors import GreenbookError, InputError
from greenbook.metrics.errors import DataError, QueryError
from greenbook.metrics.sources.backend import ColumnKind, ForeignKey, Keys
from greenbook.metrics.sources.connections import ConnectionManager
from greenbook.metrics.specs.source import Source

ENDLESS = {
    "duckdb": "SELECT sum(hash(range) % 7) FROM range(100000000000000)",
    "postgres": "SELECT pg_sleep(1000)",
    "spark": "SELECT sum(hash(id) % 7) FROM range(100000000000000)",
}


def run(backend, sql):
    return backend.run(parse_one(sql, dialect=backend.dialect))


def one(backend, sql):
    return run(backend, sql).column(0)[0].as_py()


def database(path, value=1):
    path.parent.mkdir(parents=True, exist_ok=True)
    with duckdb.connect(path) as writer:
        writer.execute(f"CREATE TABLE sales AS SELECT {value} AS n")
    return path


def sales(manager, file):
    source = Source("duckdb", file, "sales")
    backend = manager.backend_for(source)
    assert backend.columns(source) == {"n": ColumnKind.INTEGER}
    return backend.run(exp.select("n").from_(backend.table(source)))["n"][0].as_py()


def manager_of(*paths):
    manager = ConnectionManager()
    for path in paths:
        manager.add_connection("duckdb", path=path)
    return manager


def test_every_type_and_odd_name_comes_back(warehouse):
    given = {
        "day": (date(2024, 2, 29), ColumnKind.DATE),
        "Wall Time": (
            datetime(2024, 9, 29, 2, 30),
            ColumnKind.TIMESTAMP,
        ),  # Auckland skips this hour
        "at": (datetime(2024, 3, 31, 23, 30, tzinfo=UTC), ColumnKind.INSTANT),
        "select": (True, ColumnKind.BOOLEAN),
        "cost (€), %s": (Decimal("12.50"), ColumnKind.NUMBER),
        "a.b": (2**40, ColumnKind.INTEGER),
        "x": (0.1 + 0.2, ColumnKind.NUMBER),
        "q\"`'": ("naïve \\ 'x'", ColumnKind.TEXT),
    }
    rows = pa.table({name: [value, None] for name, (value, _) in given.items()})
    warehouse.table("kinds", rows)
    backend, source = warehouse.backend, warehouse.source("kinds")
    assert backend.columns(source) == {name: kind for name, (_, kind) in given.items()}
    assert backend.float_columns(source) == {"x"}
    assert (backend.problems(source), backend.keys(source)) == ({}, Keys())
    assert (backend.version(source) is None) == (warehouse.engine != "duckdb")
    query = exp.select(*(exp.column(name, quoted=True) for name in given))
    found = backend.run(query.from_(backend.table(source)))
    assert sorted(found.to_pylist(), key=lambda row: not row["day"]) == rows.to_pylist()
    hour = parse_one('SELECT MAX(EXTRACT(HOUR FROM "at"))', dialect="duckdb")
    assert backend.run(hour.from_(backend.table(source))).column(0).to_pylist() == [23]
    assert source in warehouse.connections.sources()


@pytest.mark.parametrize("engine", ["duckdb", pytest.param("postgres", marks=pytest.mark.postgres)])
def test_declared_keys(warehouse_on, engine):
    warehouse = warehouse_on(engine)
    warehouse.backend.close()
    with duckdb.connect(warehouse.path) if engine == "duckdb" else warehouse.admin() as writer:
        writer.execute("""
            CREATE TABLE "Shelves" (aisle int, "No" int, PRIMARY KEY ("No", aisle));
            CREATE TABLE boxes (id int PRIMARY KEY, a int, n int, inside int REFERENCES boxes (id),
                UNIQUE (a), FOREIGN KEY (n, a) REFERENCES "Shelves")""")
    shelves, boxes = warehouse.source("Shelves"), warehouse.source("boxes")
    assert warehouse.backend.keys(shelves) == Keys(("No", "aisle"))
    assert warehouse.backend.keys(boxes) == Keys(
        ("id",),
        (ForeignKey(("inside",), boxes, ("id",)), ForeignKey(("n", "a"), shelves, ("No", "aisle"))),
    )


def test_repeated_names_and_awkward_text(warehouse):
    text = "100% ${env:HOME} {x} \\' ?"
    query = exp.select(exp.alias_(exp.Literal.string(text), "a"), "2 AS a")
    found = warehouse.backend.run(query)
    assert found.column_names == ["a", "a"]
    assert [column.to_pylist() for column in found.columns] == [[text], [2]]


def test_a_replaced_table_is_seen_and_a_missing_one_suggests(warehouse, capfd):
    backend, source = warehouse.backend, warehouse.source("orders")
    for name in ("old", "new"):
        warehouse.table("orders", pa.table({name: [name]}))
        assert backend.columns(source) == {name: ColumnKind.TEXT}
        found = backend.run(exp.select("*").from_(backend.table(source)))
        assert found.to_pydict() == {name: [name]}
    with pytest.raises(DataError, match=r"no table .*ordrs\. Did you mean 'orders'"):
        backend.columns(warehouse.source("ordrs"))
    with pytest.raises(DataError, match="nope"):
        run(backend, "SELECT nope")
    assert capfd.readouterr() == ("", "")


def assert_idle(warehouse):
    if warehouse.engine == "postgres":
        with warehouse.admin() as admin:
            sleeping = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
            assert admin.execute(sleeping).fetchall() == []
    # On Spark this needs the executors, which an endless job would still hold.
    warehouse.table("after", pa.table({"n": [1, 2]}))
    assert one(warehouse.backend, "SELECT sum(n) FROM after") == 3


def test_cancel_stops_the_query(warehouse):
    with ThreadPoolExecutor() as threads:
        running = threads.submit(run, warehouse.backend, ENDLESS[warehouse.engine])
        while not wait([running], 0.5).done:
            warehouse.connections.cancel()
    with pytest.raises(DataError, match="cancelled"):
        running.result()
    assert_idle(warehouse)


@pytest.mark.slow
def test_ctrl_c_stops_the_query(warehouse):
    assert one(warehouse.backend, "SELECT 1") == 1
    timer = threading.Timer(1.5, os.kill, (os.getpid(), signal.SIGINT))
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            run(warehouse.backend, ENDLESS[warehouse.engine])
    finally:
        timer.cancel()
    assert_idle(warehouse)


def test_threads_get_their_own_answers(warehouse):
    with ThreadPoolExecutor(4) as threads:
        found = threads.map(lambda n: one(warehouse.backend, f"SELECT {n}"), range(8))
        assert list(found) == list(range(8))


def test_a_duckdb_source_names_one_file_by_whole_parts(tmp_path):
    paths = database(tmp_path / "eu/ads.duckdb", 1), database(tmp_path / "us/ads.duckdb", 2)
    with manager_of(*paths) as manager:
        assert sales(manager, "us/ads.duckdb") == 2
        assert [sales(manager, source.place) for source in manager.sources()] == [1, 2]
        with pytest.raises(QueryError, match=r"eu/ads\.duckdb or .*us/ads\.duckdb"):
            sales(manager, "ads.duckdb")
        for source in (Source("duckdb", "s/ads.duckdb", "sales"), Source("spark", "a", "sales")):
            with pytest.raises(QueryError, match="not connected"):
                manager.backend_for(source)


@pytest.mark.parametrize("name", ["main.duckdb", "memory.db", "it's a.b.duckdb", "sales.duckdb"])
@pytest.mark.slow
def test_a_duckdb_file_has_many_readers(tmp_path, name):
    path = database(tmp_path / name, 7)
    with manager_of(path) as first, manager_of(path) as second:
        assert sales(first, name) == sales(second, name) == 7
        with duckdb.connect(path, read_only=True) as own:
            assert own.execute("FROM sales").fetchall() == [(7,)]
        first.close()
        assert sales(second, name) == 7
        database(tmp_path / "next.duckdb", 8).replace(path)
        second.close()
        assert sales(second, name) == 8


def test_a_duckdb_file_that_is_replaced_is_read_afresh(tmp_path):
    with manager_of(database(tmp_path / "a.duckdb")) as manager:
        source = Source("duckdb", "a.duckdb", "sales")
        version = manager.backend_for(source).version(source)
        assert sales(manager, "a.duckdb") == 1
        assert manager.backend_for(source).version(source) == version
        database(tmp_path / "b.duckdb", 2).replace(tmp_path / "a.duckdb")
        assert manager.backend_for(source).version(source) != version
        assert sales(manager, "a.duckdb") == 2


def test_a_duckdb_file_that_cannot_be_opened_says_why(tmp_path):
    path = tmp_path / "a.duckdb"
    manager = manager_of(path)
    with pytest.raises(DataError, match="no DuckDB file"):
        sales(manager, "a.duckdb")
    with duckdb.connect(database(path)), pytest.raises(DataError, match="open for writing"):
        sales(manager, "a.duckdb")
    hold = (
        "import duckdb, sys; c = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", hold, path], **pipes) as writer:
        writer.stdout.readline()
        with pytest.raises(DataError, match="open for writing"):
            sales(manager, "a.duckdb")
    path.write_text("a,b\n1,2\n")
    with pytest.raises(DataError, match="as a DuckDB database"):
        sales(manager, "a.duckdb")


def test_duckdb_is_locked(tmp_path):
    (tmp_path / "other.csv").write_text("a\n1\n")
    with manager_of(database(tmp_path / "a.duckdb")) as manager:
        backend = manager.backend_for(Source("duckdb", "a.duckdb", "sales"))
        for sql, reason in [
            (f"SELECT * FROM read_csv('{tmp_path}/other.csv')", "disabled"),
            ("DELETE FROM sales", "read-only"),
            ("SET memory_limit = '1GB'", "locked"),
        ]:
            with pytest.raises(DataError, match=reason):
                run(backend, sql)


def test_a_catalog_has_its_yaml_and_its_own_files(tmp_path, monkeypatch):
    folder = tmp_path / "catalog"
    database(tmp_path / "far.duckdb", 1)
    database(tmp_path / "007", 2)
    database(tmp_path / "undeclared.duckdb")
    database(folder / "data/near.duckdb", 3)
    (folder / "notes.db").write_text("not a database")
    (folder / "rows.csv").write_text("a,b\n1,2\n")
    (folder / "connections.yaml").write_text(
        "duckdb:\n  - path: ../${GB_NAME}.duckdb\n  - ${GB_UNSET:-..}/007\n"
    )
    monkeypatch.setenv("GB_NAME", "far")
    with ConnectionManager.for_catalog(folder) as manager:
        assert [sales(manager, name) for name in ("far.duckdb", "007", "near.duckdb")] == [1, 2, 3]
        places = [source.place for source in manager.sources()]
        assert places == ["far.duckdb", "007", "data/near.duckdb", str(folder / "rows.csv")]
        with pytest.raises(QueryError, match="not connected"):
            sales(manager, "../undeclared.duckdb")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("postgress:\n  password: hunter2", r"yaml:1: .*Did you mean 'postgres'"),
        ("postgres:\n  user: a\n  pasword: hunter2", r"yaml:3: .*Did you mean 'password'"),
        ("postgres:\n  password: ${GB_UNSET}", r"yaml:2: .*GB_UNSET is not set"),
        ("postgres:\n  password: 'hunter2", "not valid YAML"),
        ("postgres: {password:hunter2}", "no setting"),
        ("postgres:\n  password: [hunter2]", "single value"),
        ("postgres:\n  url: postgres://a:hunter2%zz@/db?host=HERE", "url cannot be read"),
        ("postgres:\n  host: HERE\n  password: hunter2", "Cannot connect to Postgres"),
        ("duckdb: a.db\nduckdb: b.db", "yaml:2: .*twice"),
        ("spark:\n  master: a\n  remote: b", "not both"),
    ],
)
def test_bad_settings_are_explained_without_the_password(tmp_path, text, message):
    file = tmp_path / "connections.yaml"
    file.write_text(text.replace("HERE", str(tmp_path)))
    with pytest.raises(GreenbookError, match=message) as caught:
        manager = ConnectionManager.from_yaml(file)
        assert "hunter2" not in repr(manager)
        manager.sources()
    assert "hunter2" not in "".join(traceback.format_exception(caught.value, limit=0))


def test_a_second_server_of_a_kind_is_refused(tmp_path):
    manager = ConnectionManager()
    manager.add_connection("postgres", host=tmp_path)
    with pytest.raises(InputError, match="already"):
        manager.add_connection("postgres", host=tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "driver"), [("postgres", "psycopg"), ("spark", "pyspark")])
def test_a_missing_driver_names_its_extra(kind, driver):
    script = (
        f"import sys; sys.modules['{driver}'] = None\n"
        "from greenbook.metrics.sources.connections import ConnectionManager, Source\n"
        f"manager = ConnectionManager(); manager.add_connection('{kind}')\n"
        f"manager.backend_for(Source('{kind}', 'a', 'b'))"
    )
    said = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert f"needs the '{kind}' extra" in said.splitlines()[-1]


@pytest.mark.postgres
def test_postgres_is_read_only_and_reconnects(warehouse_on):
    warehouse = warehouse_on("postgres")
    backend = warehouse.backend
    warehouse.table("kept", pa.table({"n": [1]}))
    run(backend, "SELECT set_config('default_transaction_read_only', 'off', false)")
    with pytest.raises(DataError, match="read-only"):
        run(backend, "DELETE FROM kept")
    pid = one(backend, "SELECT pg_backend_pid()")
    with warehouse.admin() as admin:
        admin.execute("SELECT pg_terminate_backend(%s, 5000)", [pid])
    assert one(backend, "SELECT count(*) FROM kept") == 1


@pytest.mark.postgres
def test_postgres_by_url_gives_any_numeric(warehouse_on):
    with ConnectionManager() as manager:
        url = f"postgresql://tester@/postgres?host={warehouse_on('postgres').folder}&port=5432"
        manager.add_connection("postgres", url=url)
        backend = manager.backend_for(Source("postgres", "public", "any"))
        for text, value in [
            ("'12345678901234567890.12'", Decimal("12345678901234567890.12")),
            ("'1e100'", 1e100),
            ("'Infinity'", float("inf")),
            ("NULL", None),
        ]:
            assert one(backend, f"SELECT CAST({text} AS numeric)") == value


@pytest.mark.spark
def test_pyspark_keeps_its_jvm_in_the_private_attributes_that_we_clear(monkeypatch):
    """This is why pyspark is capped. Run this test and the next one before raising the cap.

    PySpark has no public way to forget a JVM, so every later session would inherit the time zone
    and the memory limit of the one that Greenbook started. No JVM runs here.
    """
    from pyspark import SparkContext

    from greenbook.metrics.sources.spark_session import _stop_jvm

    for name in ("_gateway", "_jvm"):
        monkeypatch.setattr(SparkContext, name, None)  # fails if PySpark has renamed it
    first, second = (
        SimpleNamespace(jvm=object(), proc=None, shutdown=lambda: None) for _ in range(2)
    )
    SparkContext._ensure_initialized(gateway=first)
    SparkContext._ensure_initialized(gateway=second)
    assert (SparkContext._gateway, SparkContext._jvm) == (first, first.jvm)
    _stop_jvm(first)
    SparkContext._ensure_initialized(gateway=second)
    assert (SparkContext._gateway, SparkContext._jvm) == (second, second.jvm)


SPARK_AFTER_SPARK = """
from pyspark import SparkContext
from greenbook import ConnectionManager

def tables(**settings):
    with ConnectionManager() as manager:
        manager.add_connection("spark", **settings)
        return manager.sources()

assert tables(master="local[1]", config={"spark.mine": "x"}) == []
with SparkContext("local[1]") as context:  # the program's own, with no session
    assert context.getConf().get("spark.mine") is None
    assert tables() == []
    assert context.range(3).count() == 3
"""


@pytest.mark.spark
def test_spark_leaves_nothing_behind_and_joins_a_bare_context(tmp_path):
    env = os.environ | {
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_PYTHON": sys.executable,
        "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    }
    # The JVM holds the pipes, so this also waits for it to leave.
    done = subprocess.run(
        [sys.executable, "-c", SPARK_AFTER_SPARK], cwd=tmp_path, env=env, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()


@pytest.mark.spark
def test_spark_has_two_executors_and_shares_its_driver(warehouse_on):
    warehouse = warehouse_on("spark")
    warehouse.table("shared", pa.table({"n": [1, 2]}))
    with ConnectionManager() as second:
        second.add_connection("spark")
        assert warehouse.source("shared") in second.sources()
    with ConnectionManager() as other, pytest.raises(DataError, match="already runs"):
        other.add_connection("spark", master="local[1]")
        other.sources()
    assert one(warehouse.backend, "SELECT sum(n) FROM shared") == 3
    context = warehouse.session.sparkContext
    assert context._jvm.java.util.TimeZone.getDefault().getID() == "UTC"
    assert len(context._jsc.sc().statusTracker().getExecutorInfos()) == 3  # with the driver
