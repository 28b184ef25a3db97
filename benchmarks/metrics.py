"""The metrics engine beside hand-written SQL:  .venv/bin/python -m benchmarks.metrics [ROWS...]

Both run on one DuckDB file, interleaved, and their results must be equal.
"""

import math
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb

from greenbook import ConnectionManager, MetricCompute, SpecCache

ROUNDS = 7
FILL = """
CREATE TABLE shops AS SELECT i AS shop, 'chain' || i % 5 AS chain FROM range(200) t(i);
CREATE TABLE sales AS SELECT
    DATE '2024-01-01' + (hash(i, 1) % 366)::INT AS day, (hash(i, 2) % 200)::BIGINT AS shop,
    ['US', 'CA', 'UK', 'DE', 'IN', 'AU', 'JP'][1 + (hash(i, 3) % 7)::INT] AS country,
    ['search', 'video', 'display', 'shopping'][1 + (hash(i, 4) % 4)::INT] AS kind,
    ['saas', 'retail', 'health', 'finance', 'games'][1 + (hash(i, 5) % 5)::INT] AS industry,
    (hash(i, 6) % 9000)::INT + 1000 AS views, (hash(i, 7) % 300)::INT AS clicks,
    hash(i, 8) % 50000 / 100 AS spend, hash(i, 9) % 200000 / 100 AS revenue
FROM range({rows}) t(i)"""
METRICS = {
    "revenue": "SUM(revenue)",
    "spend": "SUM(spend)",
    "ctr": "SUM(clicks) / SUM(views)",
    "roas": "SUM(revenue) / SUM(spend)",
    "cpc": "SUM(spend) / SUM(clicks)",
    "big": "SUM(CASE WHEN spend > 400 THEN 1 ELSE 0 END)",
}
SPECS = [
    *(
        f"metric: {{name: {name}, source: 'duckdb://b.duckdb/sales', numerator: {text}, "
        "timestamp_col: day}"
        for name, text in METRICS.items()
    ),
    "slice: {name: kind, where: kind}",
    "slice: {name: industry, where: industry}",
    "slice: {name: region, values: [{name: America, where: \"country IN ('US', 'CA')\"}, "
    "{name: Europe, where: \"country IN ('UK', 'DE')\"}]}",
    "segment: {name: chain, source: 'duckdb://b.duckdb/shops', entity_id: shop, where: chain}",
]
CASES = {
    "6 metrics by 3 slices by month": (
        {
            "metrics": list(METRICS),
            "slices": ["kind", "industry", "region"],
            "period_type": "monthly",
        },
        f"""SELECT month, coalesce(kind, industry, region, 'all'), {", ".join(METRICS.values())}
        FROM (SELECT *, date_trunc('month', day) AS month, CASE WHEN country IN ('US', 'CA')
            THEN 'America' WHEN country IN ('UK', 'DE') THEN 'Europe' ELSE '(other)' END AS region
            FROM sales)
        GROUP BY GROUPING SETS ((month), (month, kind), (month, industry), (month, region))""",
    ),
    "A daily metric with a segment": (
        {"metrics": ["revenue"], "segments": "chain", "period_type": "daily"},
        """SELECT day, coalesce(chain, 'all'), SUM(revenue) FROM sales LEFT JOIN shops USING (shop)
        GROUP BY GROUPING SETS ((day), (day, chain))""",
    ),
}


def check_equal(ours, theirs, metrics):
    found = {
        (row["period_start_date"][:10], label, row["metric_name"]): row["metric_value"]
        for row in ours.to_pylist()
        for label in [row["slice_value" if row["slice_type"] != "none" else "segment_value"]]
    }
    expected = {
        (str(period)[:10], label, name): float(value)
        for period, label, *values in zip(*(c.to_pylist() for c in theirs.columns), strict=True)
        for name, value in zip(metrics, values, strict=True)
    }
    if found.keys() != expected.keys() or not all(
        math.isclose(found[k], expected[k]) for k in found
    ):
        raise SystemExit("The results differ.")


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def measure(path, rows):
    with ConnectionManager() as connections, duckdb.connect() as db:
        connections.add_connection("duckdb", path=path)
        compute = MetricCompute(SpecCache.from_string(SPECS), connections).compute
        for arguments, _ in CASES.values():
            compute(**arguments).to_pyarrow()
        peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) // 1024
        db.execute(f"ATTACH '{path}' AS b (READ_ONLY); USE b; SET enable_progress_bar = false")
        for name, (arguments, sql) in CASES.items():
            times = []
            for _ in range(ROUNDS):
                ours, our_time = timed(
                    lambda arguments=arguments: compute(**arguments).to_pyarrow()
                )
                theirs, their_time = timed(lambda sql=sql: db.sql(sql).to_arrow_table())
                times.append((our_time, their_time))
            check_equal(ours, theirs, arguments["metrics"])
            mine, by_hand = map(statistics.median, zip(*times, strict=True))
            print(
                f"| {name} | {rows:,} | {mine:.3f} s | {by_hand:.3f} s | {mine / by_hand:.2f} "
                f"| {peak} MB |"
            )


def running_distinct():
    """Print the CPU time of a running distinct count at two sizes, ten times apart."""
    spec = (
        "metric: {name: people, source: 'duckdb://b.duckdb/visits', "
        "numerator: COUNT(DISTINCT who), timestamp_col: day, running: true}"
    )
    by_hand = """SELECT day, sum(count(who)) OVER (ORDER BY day)
        FROM (SELECT DISTINCT day FROM visits)
        LEFT JOIN (SELECT who, min(day) AS day FROM visits GROUP BY who) USING (day)
        GROUP BY day ORDER BY day"""
    print("\n| Rows | Days | Greenbook's CPU | Hand-written |\n|---|---|---|---|")
    for days in (730, 7300):
        with tempfile.TemporaryDirectory() as folder, ConnectionManager() as connections:
            with duckdb.connect(path := Path(folder, "b.duckdb")) as db:
                db.execute(
                    f"CREATE TABLE visits AS SELECT DATE '2000-01-01' + (i // 30)::INT AS day, "
                    f"hash(i) % {days * 10} AS who FROM range({days * 30}) t(i)"
                )
                theirs, their_time = cpu_timed(lambda: db.sql(by_hand).fetchall())
            connections.add_connection("duckdb", path=path)
            compute = MetricCompute(SpecCache.from_string(spec), connections).compute
            ours, our_time = cpu_timed(
                lambda compute=compute: compute("people", period_type="daily").to_pyarrow()
            )
        if ours["metric_value"].to_pylist() != [count for _, count in theirs]:
            raise SystemExit("The results differ.")
        print(f"| {days * 30:,} | {days:,} | {our_time:.3f} s | {their_time:.3f} s |")


def cpu_timed(work):
    times = []
    for _ in range(ROUNDS):
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return result, statistics.median(times)


def main(sizes):
    print(
        "| Query | Rows | Greenbook | Hand-written | Ratio | Peak memory |\n" + "|---" * 6 + "|",
        flush=True,
    )
    for rows in sizes:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "b.duckdb")
            with duckdb.connect(path) as db:
                db.execute(FILL.format(rows=rows))
            # A process of its own, so that the peak memory is the queries' alone.
            code = f"from benchmarks.metrics import measure; measure({str(path)!r}, {rows})"
            subprocess.run([sys.executable, "-c", code], check=True)
    running_distinct()


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [5_000_000, 50_000_000])
