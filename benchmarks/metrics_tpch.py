"""Joins, ad hoc SQL and large results on TPC-H at scale 1.

    .venv/bin/python -m benchmarks.metrics_tpch [FOLDER]

The database is made in FOLDER, and kept there for the next run. By default it is temporary.
"""

import filecmp
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import duckdb

from greenbook.metrics import ConnectionManager, MetricCompute, SpecCache

ROUNDS = 7
GENERATOR = "tpchgen-cli==4.0.0"
TABLES = {
    "lineitem": "joins: [{to: orders, by: l_orderkey}, {to: part, by: l_partkey}, "
    "{to: supplier, by: l_suppkey, as: seller}]",
    "orders": "key: o_orderkey, joins: [{to: customer, by: o_custkey}]",
    "customer": "key: c_custkey, joins: [{to: nation, by: c_nationkey}]",
    "supplier": "key: s_suppkey, joins: [{to: nation, by: s_nationkey}]",
    "nation": "key: n_nationkey, joins: [{to: region, by: n_regionkey}]",
    "region": "key: r_regionkey",
    "part": "key: p_partkey",
}
COLUMNS = {
    "lineitem": "l_orderkey, l_extendedprice, l_discount, l_shipdate, l_returnflag",
    "orders": "o_orderkey, o_custkey, o_orderdate, o_totalprice",
    "customer": "c_custkey, c_nationkey, c_mktsegment",
    "nation": "n_nationkey, n_name",
}
REVENUE = "SUM(l_extendedprice * (1 - l_discount))"
SPECS = [
    *(
        f"table: {{name: {name}, source: 'duckdb://tpch.duckdb/{name}', {rest}, "
        f"columns: [{COLUMNS.get(name, '')}]}}"
        for name, rest in TABLES.items()
    ),
    f"metric: {{name: revenue, table: lineitem, numerator: '{REVENUE}', "
    "timestamp_col: orders.o_orderdate}",
    f"metric: {{name: early_revenue, source: 'duckdb://tpch.duckdb/early', "
    f"numerator: '{REVENUE}'}}",
    "slice: {name: nation, table: customer.nation, where: n_name}",
    "slice: {name: segment, table: customer, where: c_mktsegment}",
    "slice: {name: order, where: l_orderkey}",
]
# The lines of the first million orders.
EARLY = "CREATE VIEW early AS FROM lineitem WHERE l_orderkey <= 4000000"
JOINED = f"""
SELECT date_trunc('month', o_orderdate), n_name, c_mktsegment, {REVENUE}
FROM lineitem JOIN orders ON l_orderkey = o_orderkey JOIN customer ON o_custkey = c_custkey
    JOIN nation ON c_nationkey = n_nationkey
GROUP BY ALL"""
SELECTS = {
    "Ad hoc SQL on one table": f"SELECT l_returnflag, year(l_shipdate), {REVENUE} FROM lineitem "
    "WHERE l_discount > 0.02 GROUP BY ALL",
    "Ad hoc SQL for a set": "SELECT c_custkey FROM customer "
    "WHERE c_custkey NOT IN (SELECT o_custkey FROM orders WHERE o_totalprice > 100000)",
    "Ad hoc SQL with joins to check": JOINED,
}
GROUPS = f"""
SELECT 'all_time' AS period_type, NULL AS period_start_date, NULL AS period_end_date,
    NULL AS entity_id, 'early_revenue' AS metric_name, NULL AS metric_format,
    if(l_orderkey IS NULL, 'none', 'order') AS slice_type,
    coalesce(l_orderkey::VARCHAR, 'all') AS slice_value, 'none' AS segment_name,
    'all' AS segment_value,
    if(l_orderkey IS NULL, round({REVENUE}, 2)::DOUBLE, {REVENUE}::DOUBLE)
        AS metric_value
FROM early GROUP BY ROLLUP (l_orderkey) ORDER BY slice_type, slice_value"""
COPY = """
import duckdb, sys
db = duckdb.connect("tpch.duckdb", read_only=True)
db.execute("SET enable_progress_bar = false").execute(sys.argv[1])"""


def make_catalog(folder):
    (folder / "specs.yaml").write_text("\n---\n".join(SPECS))
    if (folder / "tpch.duckdb").exists():
        return
    uv = subprocess.check_output([Path(__file__).parents[1] / "scripts/uv-path"], text=True).strip()
    with tempfile.TemporaryDirectory(dir=folder) as parts:
        words = [GENERATOR, "parquet", "--scale-factor=1", f"--output-dir={parts}"]
        subprocess.run([uv, "tool", "run", "--quiet", *words], check=True)
        with duckdb.connect(Path(parts, "tpch.duckdb")) as db:
            db.execute("SET enable_progress_bar = false")
            for name in TABLES:
                db.read_parquet(f"{parts}/{name}.parquet").create(name)
            db.execute(EARLY)
        Path(parts, "tpch.duckdb").rename(folder / "tpch.duckdb")


def timed(work):
    """Return the wall-clock seconds and the CPU seconds."""
    clock, cpu = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - clock, time.process_time() - cpu


def timed_process(words, folder):
    """Return a process's wall-clock seconds, CPU seconds and peak memory in MB."""
    clock = time.perf_counter()
    with subprocess.Popen(words, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
        errors = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(errors)
    return time.perf_counter() - clock, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def report(name, rounds):
    """Each round has our measures, then DuckDB's."""
    cells = []
    for measure in (0, 1):
        ours, theirs = ([each[side][measure] for each in rounds] for side in (0, 1))
        ratio = statistics.median(a / b for a, b in zip(ours, theirs, strict=True))
        cells += [f"{statistics.median(side):.2f} s" for side in (ours, theirs)] + [f"{ratio:.2f}"]
    peak = [f"{max(each[0][2] for each in rounds):.0f} MB"] if len(rounds[0][0]) > 2 else [""]
    print(f"| {' | '.join([name, *cells, *peak])} |", flush=True)


def measure_joins(folder):
    """The first query of a connection also reads the file, and checks that the keys are unique."""
    specs, first, later = SpecCache.from_folder(folder), [], []
    for _ in range(ROUNDS):
        with ConnectionManager.for_catalog(folder) as connections, duckdb.connect() as db:
            db.execute(f"ATTACH '{folder}/tpch.duckdb' (READ_ONLY); USE tpch")
            db.execute("SET enable_progress_bar = false")
            ours = partial(revenue, MetricCompute(specs, connections))
            theirs = partial(by_hand, db)
            first.append((timed(ours), timed(theirs)))
            later.append((timed(ours), timed(theirs)))
            check_equal(ours(), theirs())
    report("Revenue by nation, segment and month, first query", first)
    report("The same, later queries", later)


def measure_select(folder, name, sql):
    specs, first, later = SpecCache.from_folder(folder), [], []
    for _ in range(ROUNDS):
        with ConnectionManager.for_catalog(folder) as connections, duckdb.connect() as db:
            db.execute(f"ATTACH '{folder}/tpch.duckdb' (READ_ONLY); USE tpch")
            db.execute("SET enable_progress_bar = false")
            ours = partial(MetricCompute(specs, connections).select, sql)
            theirs = partial(by_hand, db, sql)
            first.append((timed(ours), timed(theirs)))
            later.append((timed(ours), timed(theirs)))
            found, expected = (
                sorted(tuple(row.values()) for row in table.to_pylist())
                for table in (ours().to_pyarrow(), theirs())
            )
            if found != expected:
                raise SystemExit("The results differ.")
    report(f"{name}, first query", first)
    report("The same, later queries", later)


def revenue(engine):
    return engine.compute("revenue", "nation|segment", period_type="monthly").to_table()


def by_hand(db, sql=JOINED):
    return db.sql(sql).to_arrow_table()


def check_equal(ours, theirs):
    ours = ours.select(["period_start_date", "by:nation", "by:segment", "metric_value"]).drop_null()
    found, expected = (
        {
            (str(month)[:10], nation, segment): float(value)
            for month, nation, segment, value in zip(*table.to_pydict().values(), strict=True)
        }
        for table in (ours, theirs)
    )
    if found.keys() != expected.keys() or not all(
        math.isclose(found[key], expected[key]) for key in found
    ):
        raise SystemExit("The results differ.")


def measure_export(folder):
    greenbook = Path(sys.executable).with_name("greenbook")
    ours = [greenbook, "metrics", "compute", "early_revenue", "--by=order", "--output=ours.csv"]
    theirs = [sys.executable, "-c", COPY, f"COPY ({GROUPS}) TO 'theirs.csv'"]
    rounds = [(timed_process(ours, folder), timed_process(theirs, folder)) for _ in range(ROUNDS)]
    if not filecmp.cmp(folder / "ours.csv", folder / "theirs.csv", shallow=False):
        raise SystemExit("The files differ.")
    report("A million groups to CSV", rounds)


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    # A child's peak memory starts from its parent's, so the parent stays small until the export.
    code = f"from benchmarks.metrics_tpch import *; make_catalog(Path({str(folder)!r}))"
    subprocess.run([sys.executable, "-c", code], check=True)
    print("| Query | Greenbook | DuckDB | Ratio | Greenbook's CPU | DuckDB's CPU | Ratio | Peak |")
    print("|---" * 8 + "|", flush=True)
    measure_export(folder)
    measure_joins(folder)
    for name, sql in SELECTS.items():
        measure_select(folder, name, sql)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1] if sys.argv[1:] else temporary).resolve())
