import asyncio
import sqlite3
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

import duckdb
import pytest
from sqlglot import exp, parse_one

from greenbook.core.errors import InputError
from greenbook.metrics import Cancellation, ConnectionManager, DataError, QueryTimeoutError
from greenbook.metrics.specs.source import Source

ENDLESS = {
    "duckdb": "SELECT sum(hash(range) % 7) FROM range(100000000000000)",
    "postgres": "SELECT pg_sleep(1000)",
    # One task, so that the other executor is free.
    "spark": "SELECT sum(hash(id) % 7) FROM range(0, 100000000000000, 1, 1)",
}
FILES = Source("file", "any.csv")


def run(backend, sql):
    return backend.run(parse_one(sql, dialect=backend.dialect)).column(0)[0].as_py()


def inside(cancellation, work, *arguments):
    with cancellation:
        return work(*arguments)


def assert_only_one_is_stopped(backend):
    first, second = Cancellation(), Cancellation()
    endless = ENDLESS[backend.dialect]
    with ThreadPoolExecutor() as threads:
        try:
            running = [threads.submit(inside, c, run, backend, endless) for c in (first, second)]
            assert not wait(running, 0.5).done
            first.cancel()
            with pytest.raises(DataError, match="cancelled"):
                running[0].result()
            assert run(backend, "SELECT 7") == 7  # it does not wait for the one that still runs
            assert not wait(running[1:], 0.3).done
        finally:
            first.cancel()
            second.cancel()
    with pytest.raises(DataError, match="cancelled"):
        inside(first, run, backend, "SELECT 7")


def test_a_cancellation_stops_only_its_own_queries(warehouse):
    assert_only_one_is_stopped(warehouse.backend)


@pytest.mark.slow
def test_a_cancellation_stops_only_its_own_queries_on_files():
    with ConnectionManager() as manager:
        assert_only_one_is_stopped(manager.backend_for(FILES))


def test_it_reaches_inner_blocks_and_to_thread_and_ends_with_its_block():
    async def ask(backend):
        with Cancellation() as outer, Cancellation():
            outer.cancel()
            with pytest.raises(DataError, match="cancelled"):
                await asyncio.to_thread(run, backend, "SELECT 1")
        return run(backend, "SELECT 1")

    with ConnectionManager() as manager:
        assert asyncio.run(ask(manager.backend_for(FILES))) == 1


@pytest.fixture
def endless_view(tmp_path, monkeypatch):
    monkeypatch.setenv("GREENBOOK_HOME", str(tmp_path / "home"))
    with closing(sqlite3.connect(tmp_path / "a.sqlite")) as writer:
        writer.execute("""CREATE VIEW slow AS
            WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n""")
    return Source("sqlite", "a.sqlite", "slow")


def test_reading_one_source_holds_up_no_other_and_can_be_cancelled(tmp_path, endless_view):
    (tmp_path / "b.csv").write_text("x,y\n1,2\n")
    first, second = Cancellation(), Cancellation()
    with ConnectionManager.for_catalog(tmp_path) as manager, ThreadPoolExecutor() as threads:
        backend = manager.backend_for(endless_view)
        try:
            reading = threads.submit(inside, first, backend.columns, endless_view)
            assert not wait([reading], 0.3).done
            waiting = threads.submit(inside, second, backend.columns, endless_view)
            table = backend.table(Source("file", str(tmp_path / "b.csv")))
            assert backend.run(exp.select("y").from_(table))["y"].to_pylist() == [2]
            second.cancel()
            assert "cancelled" in str(waiting.exception())
            assert not reading.done()
        finally:
            first.cancel()
            second.cancel()
        assert "cancelled" in str(reading.exception())


def test_a_timeout_stops_the_query(warehouse, monkeypatch):
    backend = warehouse.backend
    with monkeypatch.context() as patch, pytest.raises(QueryTimeoutError, match=r"after 0\.5 s"):
        patch.setattr(backend, "timeout", 0.5)
        run(backend, ENDLESS[warehouse.engine])
    assert run(backend, "SELECT 7") == 7
    if warehouse.engine == "postgres":
        assert not run(
            backend, "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
        )


@pytest.mark.slow
def test_timeouts_from_yaml_and_python(tmp_path, endless_view):
    for name in "abc":
        duckdb.connect(tmp_path / f"{name}.duckdb").close()
    (tmp_path / "connections.yaml").write_text("""
duckdb: [{path: a.duckdb, query_timeout: 0.2}, {path: b.duckdb, query_timeout: 0}]
sqlite: {path: a.sqlite, query_timeout: 0.3}
spark: {query_timeout: 9}
query_timeout: 0.1
""")
    with ConnectionManager.for_catalog(tmp_path) as manager:
        a, b, c = (manager.backend_for(Source("duckdb", f"{name}.duckdb")) for name in "abc")
        for backend, limit in [(a, 0.2), (c, 0.1), (manager.backend_for(FILES), 0.1)]:
            with pytest.raises(QueryTimeoutError, match=f"after {limit} s .*query_timeout"):
                run(backend, ENDLESS["duckdb"])
        assert not b.timeout
        with pytest.raises(QueryTimeoutError, match=r"Reading sqlite.* after 0\.3 s"):
            manager.backend_for(endless_view).columns(endless_view)
    for default, expected in [(None, None), (30, 30)]:
        manager = ConnectionManager(query_timeout=default)
        manager.add_connection("duckdb", path=tmp_path / "a.duckdb")
        manager.add_connection("postgres", host=tmp_path, query_timeout=5)
        assert manager.backend_for(Source("duckdb", "a.duckdb")).timeout == expected
        assert manager.backend_for(Source("postgres", "public")).timeout == 5


@pytest.mark.parametrize("value", ["-1", "30s", "nan", "true"])
@pytest.mark.parametrize("text", ["\nquery_timeout: {}", "spark:\n  query_timeout: {}"])
def test_a_bad_timeout_is_refused(tmp_path, text, value):
    (tmp_path / "connections.yaml").write_text(text.format(value))
    with pytest.raises(InputError, match="yaml:2: query_timeout must be a number of seconds"):
        ConnectionManager.for_catalog(tmp_path)
