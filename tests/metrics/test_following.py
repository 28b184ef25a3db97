"""A running engine, bot or server answers from what the catalog's paths lead to now."""

import os
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import duckdb
import pytest

from greenbook import ConnectionManager, DefinitionBot, MetricCompute, QueryBot, SpecCache
from greenbook.agent import Status
from greenbook.core.errors import InputError
from greenbook.data.catalog import Catalog
from greenbook.data.tools import CatalogTools, ListMetrics, ListTables, RunSql
from greenbook.metrics import MetricSpec, draft_specs


def metric(sql="SUM(x)", name="revenue", source="rows.csv"):
    return f"metric: {{name: {name}, source: '{source}', numerator: {sql}, timestamp_col: day}}\n"


def release(folder, sql="SUM(x)"):
    folder.mkdir()
    (folder / "rows.csv").write_text("day,x,pay\n2024-01-06,300,1\n2024-01-07,400,2\n")
    (folder / "a.yaml").write_text(metric(sql))
    return folder


def database(path, x):
    with duckdb.connect(path) as opened:
        opened.execute(f"CREATE TABLE t AS SELECT {x} AS x, DATE '2024-01-01' AS day")


def values(engine, name="revenue", **options):
    return engine.compute(name, **options).to_pyarrow()["metric_value"].to_pylist()


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "current").symlink_to(release(tmp_path / "one"))
    return tmp_path / "current"


@pytest.fixture
def engine(folder):
    with ConnectionManager.for_catalog(folder) as connections:
        yield MetricCompute(SpecCache.from_folder(folder), connections)


def test_an_edit_of_the_same_size_and_time_is_followed(folder, engine):
    file = folder / "a.yaml"
    before = file.stat()
    assert (values(engine), engine.specs.version) == ([700], 0)
    for sql, expected in (("MAX(x)", 400), ("MIN(x)", 300)):
        file.write_text(metric(sql))
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert values(engine) == [expected]


def test_files_may_come_move_and_go(folder, engine):
    (folder / "more").mkdir()
    (folder / "more/b.yml").write_text(metric("MAX(x)", "peak", "../rows.csv"))
    assert values(engine, "peak") == [400]
    (folder / "a.yaml").rename(folder / "c.yaml")
    assert values(engine) == [700]
    (folder / "c.yaml").unlink()
    with pytest.raises(InputError, match="no metric 'revenue'"):
        values(engine)


def test_settings_are_followed(folder, engine):
    assert values(engine, period_type="weekly") == [700]
    (folder / "settings.yaml").write_text("settings: {week_start: sunday}")
    assert values(engine, period_type="weekly") == [300, 400]


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.yaml", "metric: {name: revenue"), ("b.yaml", metric()), ("connections.yaml", "duckdb: [")],
)
def test_a_broken_file_gives_its_error_until_it_is_mended(folder, engine, name, text):
    assert values(engine) == [700]
    (folder / name).write_text(text)
    for _ in range(2):
        with pytest.raises(InputError, match=name):
            values(engine)
    (folder / name).unlink()
    (folder / "a.yaml").write_text(metric("SUM(x) / 100"))
    assert values(engine) == [7]


def test_a_deploy_moves_the_specs_and_the_databases_beside_them(folder, engine, tmp_path):
    for name, x in (("two", 2), ("three", 3)):
        new = release(tmp_path / name)
        database(new / "shop.duckdb", x)
        (new / "a.yaml").write_text(metric(source="duckdb://shop.duckdb/t"))
        folder.unlink()
        folder.symlink_to(new)
        assert values(engine) == [x]


def test_connections_are_followed_and_those_from_code_stay(folder, engine, tmp_path):
    database(tmp_path / "own.duckdb", 9)
    engine.connections.add_connection("duckdb", path=tmp_path / "own.duckdb")
    (folder / "a.yaml").write_text(metric(source="duckdb://shop.duckdb/t"))
    (folder / "b.yaml").write_text(metric(name="own", source="duckdb://own.duckdb/t"))
    for stage, x in (("dev", 1), ("prod", 2)):
        (tmp_path / stage).mkdir()
        database(tmp_path / stage / "shop.duckdb", x)
        (folder / "connections.yaml").write_text(f"duckdb: ../{stage}/shop.duckdb")
        assert (values(engine), values(engine, "own")) == ([x], [9])


def test_what_code_changed_outlasts_an_edit(folder, engine):
    specs = engine.specs
    specs.add(MetricSpec(name="twice", expression="revenue * 2"))
    specs.add_alias("metric", "twice", "double")
    specs.add_alias("metric", "revenue", "takings")
    (folder / "a.yaml").write_text(metric("MAX(x)"))
    assert values(engine, "double") == [800]
    assert not specs.find("metric", "takings")  # it was in the file, and the edit took it out


def test_threads_see_one_definition_or_the_other(folder, engine):
    def edit_and_ask(number):
        (folder / f".{number}").write_text(metric(f"SUM(x) * {number % 2 + 1}"))
        (folder / f".{number}").replace(folder / "a.yaml")
        return values(engine)[0]

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(edit_and_ask, range(16))) <= {700, 1400}
    assert edit_and_ask(1) == 1400


def test_a_chat_knows_new_names_and_reports_a_broken_file(folder, engine):
    bot = QueryBot("test", engine.specs, engine.connections, ibis=False)
    assert "700" in bot.chat_sync("revenue").narrative
    (folder / "a.yaml").write_text(metric("MAX(x)", "peak"))
    assert "400" in bot.chat_sync("peak").narrative
    (folder / "a.yaml").write_text("metric: {name: peak")
    for each in (bot, DefinitionBot("test", engine.specs, engine.connections)):
        response = each.chat_sync("peak")
        assert (response.status, "a.yaml" in response.reason) == (Status.error, True)


def test_a_servers_tools_stop_showing_a_column_at_once(folder, engine):
    tools = CatalogTools(Catalog(engine.specs, engine.connections))
    (folder / "t.yaml").write_text("table: {name: t, source: rows.csv, columns: [x, pay]}")
    assert "pay" in tools.list_tables(ListTables()).tables[0]
    (folder / "t.yaml").write_text("table: {name: t, source: rows.csv, columns: [x]}")
    with pytest.raises(InputError, match="pay"):
        tools.run_sql(RunSql(sql="SELECT pay FROM t"))
    assert "pay" not in tools.list_tables(ListTables()).tables[0]
    shutil.rmtree(folder.resolve())
    with pytest.raises(InputError, match="no folder"):
        tools.list_metrics(ListMetrics())


@pytest.mark.parametrize("suffix", ["csv", "sqlite", "duckdb"])
def test_a_data_file_is_drafted_again(tmp_path, suffix):
    def write(column, value):
        new = tmp_path / f"new.{suffix}"
        if suffix == "csv":
            new.write_text(f"city,{column}\nOslo,{value}\nRome,1.5\n")
        else:
            with closing({"sqlite": sqlite3, "duckdb": duckdb}[suffix].connect(new)) as opened:
                opened.execute(f"CREATE TABLE shop (city TEXT, {column} DOUBLE)")
                opened.execute(f"INSERT INTO shop VALUES ('Oslo', {value}), ('Rome', 1.5)")
                opened.commit()
        return new.replace(tmp_path / f"shop.{suffix}")

    specs, connections = draft_specs(write("revenue", 10.5))
    with connections:
        bot = QueryBot("test", specs, connections, ibis=False)
        assert bot.chat_sync("revenue").payload.sample[0]["metric_value"] == 12
        write("profit", 40.5)
        assert bot.chat_sync("profit").payload.sample[0]["metric_value"] == 42
        assert not specs.find("metric", "revenue")
