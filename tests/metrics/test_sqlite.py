import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from sqlglot import exp

from greenbook.core.errors import InputError
from greenbook.core.logbook.migrations import APPLICATION_ID
from greenbook.metrics import ConnectionManager, DataError, MetricCompute, QueryError, SpecCache
from greenbook.metrics.sources.backend import ColumnKind, ForeignKey, Keys
from greenbook.metrics.specs.source import Source


class Shop:
    def __init__(self, folder):
        self.folder, self.path = folder, folder / "shop.db"
        self.manager = ConnectionManager.for_catalog(folder)

    def write(self, script):
        with closing(sqlite3.connect(self.path)) as writer:
            writer.executescript(script)

    def column_of(self, declared, values):
        self.write(f"CREATE TABLE t (id INTEGER PRIMARY KEY, x {declared})")
        self.write("".join(f"INSERT INTO t (x) VALUES ({value});" for value in values))

    def source(self, table="t"):
        return Source("sqlite", "shop.db", table)

    @property
    def backend(self):
        return self.manager.backend_for(self.source())

    def values(self, column="x", table="t"):
        node = self.backend.table(self.source(table))
        found = self.backend.run(exp.select(exp.column(column, quoted=True)).from_(node))
        return found.column(0).to_pylist()


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.setenv("GREENBOOK_HOME", str(tmp_path / "home"))
    folder = tmp_path / "it's #1 [100%]?"
    folder.mkdir()
    shop = Shop(folder)
    with shop.manager:
        yield shop


@pytest.mark.parametrize(
    ("declared", "written", "kind", "expected"),
    [
        ("INTEGER", [2**63 - 1, "NULL", "''"], ColumnKind.INTEGER, [2**63 - 1, None, None]),
        ("INTEGER", [1, 2.5], ColumnKind.NUMBER, [1.0, 2.5]),
        ("NUMERIC", [1, 0.1 + 0.2], ColumnKind.NUMBER, [1.0, 0.1 + 0.2]),
        ("NUMERIC(10,2)", [1, 0.99], ColumnKind.NUMBER, [Decimal("1.00"), Decimal("0.99")]),
        ("DECIMAL(10, 2)", [1, 0.995], ColumnKind.NUMBER, [1.0, 0.995]),
        ("REAL", ["NULL"], ColumnKind.NUMBER, [None]),
        ("", [1, 2], ColumnKind.INTEGER, [1, 2]),
        ("TEXT", ["'007'", "''", "' NA '"], ColumnKind.TEXT, ["007", "", " NA "]),
        ("TEXT", ["'2024-02-29'", "''"], ColumnKind.DATE, [date(2024, 2, 29), None]),
        ("TEXT", ["'2024-02-29'", "'1234-56-78'"], ColumnKind.TEXT, ["2024-02-29", "1234-56-78"]),
        (
            "DATE",
            ["'2024-01-31'", "'2024-01-31T21:30'", "'2024-01-31 21:30:05.25'"],
            ColumnKind.TIMESTAMP,
            [
                datetime(2024, 1, 31),
                datetime(2024, 1, 31, 21, 30),
                datetime(2024, 1, 31, 21, 30, 5, 250000),
            ],
        ),
        (
            "DATETIME",
            ["'2024-01-31 21:30:00 -0500'", "'2024-02-01T02:30Z'", "'2024-02-01 03:30:00+01:00'"],
            ColumnKind.INSTANT,
            [datetime(2024, 2, 1, 2, 30, tzinfo=UTC)] * 3,
        ),
        ("TIMESTAMP", [1706736600], ColumnKind.INTEGER, [1706736600]),
        (
            "BOOLEAN",
            [1, 0, "'t'", "'FALSE'", "''"],
            ColumnKind.BOOLEAN,
            [True, False, True, False, None],
        ),
        ("BLOB", ["x'00ff'", "x''"], ColumnKind.OTHER, [b"\0\xff", b""]),
    ],
)
def test_a_column_is_typed_by_its_values(shop, declared, written, kind, expected):
    shop.column_of(declared, written)
    assert shop.backend.columns(shop.source())["x"] is kind
    assert shop.values() == expected
    is_float = kind is ColumnKind.NUMBER and not isinstance(expected[0], Decimal)
    assert shop.backend.float_columns(shop.source()) == ({"x"} if is_float else set())


@pytest.mark.parametrize(
    ("declared", "written", "reason"),
    [
        ("NUMERIC", [0, "'n/a'"], "both numbers, such as 0, and text, such as 'n/a'"),
        ("NUMERIC", [2**53 + 1, 0.5], "would lose digits"),
        ("DATE", ["'2024-01-31'", "'01/02/24'"], "'01/02/24', which is not a date"),
        ("DATE", ["'2023-02-29'"], "not a date"),
        ("DATETIME", ["'2024-01-31'", 1706736600], "both numbers"),
        ("BOOLEAN", [1, 2], "neither true nor false"),
        ("TEXT", ["CAST(x'4a6f73e9' AS TEXT)"], "not UTF-8"),
        ("BLOB", ["zeroblob(1000)"], "binary data of over"),
        ("TEXT", ["'a'", "x'00'"], "both binary data"),
    ],
)
def test_a_column_with_no_one_reading_is_refused_alone(shop, declared, written, reason):
    shop.column_of(declared, written)
    assert list(shop.backend.problems(shop.source())) == ["x"]
    with pytest.raises(InputError, match=f"column 'x' of t in shop.db .*{reason}"):
        shop.values()
    assert len(shop.values("id")) == len(written)


def test_a_stray_value_in_the_last_of_many_rows_is_seen(shop):
    shop.write("""
        CREATE TABLE t AS
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 70000)
        SELECT i AS id, iif(i = 70000, 'none', i) AS x, iif(i = 70000, 0.5, 1) AS y FROM n""")
    assert list(shop.backend.problems(shop.source())) == ["x"]
    assert sum(shop.values("y")) == 69999.5


@pytest.mark.slow
def test_tables_views_and_keys(shop):
    shop.write("""
        CREATE TABLE "Or""ders" (Id INTEGER PRIMARY KEY AUTOINCREMENT, n, twice AS (n * 2));
        CREATE TABLE lines (a, b, "order" REFERENCES "or""ders", lost REFERENCES gone,
            PRIMARY KEY (b, a)) WITHOUT ROWID;
        CREATE TABLE returns (x, y, FOREIGN KEY (X, y) REFERENCES LINES (A, b));
        CREATE VIEW big AS SELECT twice + 1 AS odd FROM "Or""ders";
        CREATE VIEW broken AS SELECT * FROM gone;
        CREATE VIRTUAL TABLE notes USING fts5(body);
        INSERT INTO "Or""ders" (n) VALUES (4)""")
    names = ['Or"ders', "big", "broken", "lines", "notes", "returns"]
    assert shop.manager.sources() == shop.backend.tables() == list(map(shop.source, names))
    assert (shop.values("twice", 'or"ders'), shop.values("odd", "big")) == ([8], [9])
    assert shop.values("a", "lines") == shop.values("body", "notes") == []
    keys = {name: shop.backend.keys(shop.source(name)) for name in ("lines", "returns", "big")}
    assert keys == {
        "lines": Keys(("b", "a"), (ForeignKey(("order",), shop.source('Or"ders'), ("Id",)),)),
        "returns": Keys((), (ForeignKey(("x", "y"), shop.source("lines"), ("a", "b")),)),
        "big": Keys(),
    }
    with pytest.raises(DataError, match="Did you mean 'lines'"):
        shop.values("a", "line")
    with pytest.raises(DataError, match=r"no such table: main\.gone"):
        shop.values("a", "broken")


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["wal", "delete"])
def test_each_commit_is_seen_and_nothing_uncommitted(shop, mode):
    with closing(sqlite3.connect(shop.path)) as writer:
        writer.executescript(f"PRAGMA journal_mode = {mode}; CREATE TABLE t AS SELECT 1 AS x")
        for value in (2, 3):
            version = shop.backend.version(shop.source())
            writer.execute("UPDATE t SET x = ?", [value])
            assert shop.values() == [value - 1]
            assert shop.backend.version(shop.source()) == version
            writer.commit()
            assert shop.values() == [value]
            assert shop.backend.version(shop.source()) != version
    before = shop.path.read_bytes()
    assert shop.values() == [3]
    assert shop.path.read_bytes() == before


@pytest.mark.skipif(os.name != "posix" or os.geteuid() == 0, reason="root can write anywhere")
def test_a_wal_file_in_a_read_only_folder(shop):
    shop.write("PRAGMA journal_mode = wal; CREATE TABLE t AS SELECT 1 AS x")
    shop.folder.chmod(0o500)
    try:
        assert shop.values() == [1]
    finally:
        shop.folder.chmod(0o700)


def test_the_programs_own_lock_on_the_file_is_kept(shop):
    shop.column_of("", [1])
    rival = "import sqlite3, sys; sqlite3.connect(sys.argv[1], 0).execute('BEGIN IMMEDIATE')"
    with closing(sqlite3.connect(shop.path)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        assert shop.manager.sources() and shop.values() == [1]
        done = subprocess.run([sys.executable, "-c", rival, shop.path], capture_output=True)
    assert b"database is locked" in done.stderr


def test_a_view_that_reads_the_clock_is_not_kept(shop, monkeypatch):
    shop.write("CREATE TABLE t (x); CREATE VIEW v AS SELECT date('now') AS x")
    table, view = (shop.backend.version(shop.source(name)) for name in "tv")
    monkeypatch.setattr("time.time", lambda: 1e9)
    assert shop.backend.version(shop.source("t")) == table
    assert shop.backend.version(shop.source("v")) != view


def test_a_metric_on_sqlite_with_a_segment_from_a_csv_file(shop):
    shop.write("""CREATE TABLE sales (day TEXT, store INT, amount NUMERIC(8,2), paid BOOLEAN);
        INSERT INTO sales VALUES ('2024-01-31', 1, 0.1, 1), ('2024-01-02', 1, 0.2, 1),
            ('2024-02-01', 2, 5, 1), ('2024-02-01', 2, 7, 0)""")
    (shop.folder / "stores.csv").write_text("store,city\n1,Oslo\n2,Rome\n")
    (shop.folder / "specs.yaml").write_text("""
metric: {name: paid, source: sqlite://shop.db/sales, numerator: SUM(amount), where: paid = 1,
  timestamp_col: day}
---
segment: {name: city, source: stores.csv, entity_id: store, values: [
  {name: Oslo, where: city = 'Oslo'}, {name: Rome, where: city = 'Rome'}]}
""")
    assert shop.manager.backend_for(Source("file", "stores.csv")) is shop.backend
    engine = MetricCompute(SpecCache.from_folder(shop.folder), shop.manager)
    rows = engine.compute("paid", segments="city", period_type="monthly").to_pyarrow().to_pylist()
    found = {(str(r["period_start_date"])[:7], r["segment_value"], r["metric_value"]) for r in rows}
    assert found >= {("2024-01", "Oslo", 0.3), ("2024-02", "Rome", 5)}


def test_which_files_are_found(shop, tmp_path):
    shop.write(f"PRAGMA application_id = {APPLICATION_ID}; CREATE TABLE t AS SELECT 1 AS x")
    (shop.folder / "notes.sqlite").write_text("not a database" * 20)
    (shop.folder / "gone.db").symlink_to("nowhere")
    assert shop.manager.sources() == []
    with pytest.raises(QueryError, match="not connected"):
        shop.values()  # a logbook must be declared
    (shop.folder / "connections.yaml").write_text("sqlite: [shop.db, ../absent.db]")
    with ConnectionManager.for_catalog(shop.folder) as shop.manager:
        assert shop.values() == [1]
        for name, reason in [("notes.sqlite", "not a database"), ("absent.db", "no SQLite file")]:
            source = Source("sqlite", name, "t")
            with pytest.raises(DataError, match=reason):
                shop.manager.backend_for(source).columns(source)
    assert not (tmp_path / "absent.db").exists()


def test_times_with_and_without_a_zone_stay_as_written(shop):
    written = ["2024-01-31 10:00:00", "2024-01-31T10:00:00Z"]
    shop.column_of("DATETIME", list(map(repr, written)))
    assert shop.values() == written
    assert shop.backend.columns(shop.source())["x"] is ColumnKind.OTHER


def test_a_column_that_ignores_case_groups_filters_and_joins_as_in_sqlite(shop):
    shop.write("""
        CREATE TABLE t (x TEXT COLLATE NOCASE, plain TEXT);
        INSERT INTO t VALUES ('us', 'us'), ('US', 'US'), ('fr', 'fr'), (NULL, NULL);
        CREATE TABLE names (code TEXT);
        INSERT INTO names VALUES ('Us'), ('FR');
    """)
    for table in ("t", "names"):
        shop.backend.columns(shop.source(table))
    for sql in (
        "SELECT count(*) FROM t GROUP BY x ORDER BY 1",
        "SELECT count(DISTINCT x), count(DISTINCT plain) FROM t",
        "SELECT count(*) FROM t WHERE x = 'uS'",
        "SELECT count(*) FROM t WHERE x IN ('uS', 'Fr')",
        "SELECT count(*) FROM t WHERE plain = 'us'",
        "SELECT count(*) FROM t JOIN names ON x = code",
    ):
        found = shop.backend.run(exp.maybe_parse(sql))
        with closing(sqlite3.connect(shop.path)) as own:
            assert [tuple(row.values()) for row in found.to_pylist()] == own.execute(sql).fetchall()
