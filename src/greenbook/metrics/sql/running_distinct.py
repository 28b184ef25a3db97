"""A running COUNT(DISTINCT), as the running total of the values that are seen for the first time.

Counting each period's days afresh would cost the rows times the periods.
"""

from collections.abc import Sequence

import pyarrow as pa
from sqlglot import exp

from greenbook.metrics.formula import TableMeasure
from greenbook.metrics.plan import MAX_ROWS, PERIOD, SET, TIME_FRAME
from greenbook.metrics.sql.aggregates import SplitAggregates
from greenbook.metrics.sql.in_memory import fetch
from greenbook.metrics.sql.scan import FIRST, TIME, PeriodDays, Scan


def is_running_distinct(measure: TableMeasure) -> bool:
    return (
        isinstance(measure.numerator, exp.Count)
        and measure.denominator is None
        and measure.spec.closing is None
        and any(frame.running for frame in measure.frames)
        and bool((split := SplitAggregates([measure.numerator])).keys)
        and split.is_possible
    )


def first_sightings(scan: Scan, period_days: Sequence[PeriodDays]) -> exp.Select:
    """Count the new values at each time of each run. A run is the periods with one first day."""
    runs: dict[tuple[int, object], PeriodDays] = {}
    for each in sorted(period_days, key=lambda each: each.days.end):
        runs[each.time_frame, each.days.start] = PeriodDays(
            each.time_frame, each.days.start, each.days
        )
    (value,) = SplitAggregates(scan.values).keys
    by, always = scan.breakdowns, [TIME_FRAME, PERIOD]
    firsts = scan.rows_in(list(runs.values()), {"_value": value}, period_days).select(
        *always, "_value", *by.columns, by.set_number(), f"MIN({TIME}) AS {FIRST}", append=False
    )
    firsts.set("group", by.grouping([*always, "_value"]))
    keys = [*always, FIRST, *by.columns, SET]
    counts = exp.select("COUNT(_value) AS _new", *keys)
    return counts.from_(firsts.subquery("_firsts"), copy=False).group_by(*keys, copy=False)


def running_counts(scan: Scan, period_days: Sequence[PeriodDays], sightings: pa.Table) -> pa.Table:
    """Turn the result of `first_sightings` into the rows that `Scan.tree` would give."""
    days = pa.table(
        {
            TIME_FRAME: [each.time_frame for each in period_days],
            "period": [each.period for each in period_days],
            "start": [each.days.start for each in period_days],
            "until": [each.days.end for each in period_days],
        }
    )
    labels = ", ".join([*scan.breakdowns.columns, SET])
    return fetch(
        f"""
        WITH numbered AS MATERIALIZED (
            SELECT *, {PERIOD}::TIMESTAMP AS start, {FIRST}::TIMESTAMP AS seen,
                dense_rank() OVER (ORDER BY {TIME_FRAME}, {PERIOD}, {labels}) AS run
            FROM sightings
        ),
        totals AS (
            SELECT run, seen, sum(_new) OVER (PARTITION BY run ORDER BY seen) AS total FROM numbered
        ),
        cells AS (
            FROM (SELECT DISTINCT run, {TIME_FRAME}, start, {labels} FROM numbered)
            JOIN days USING ({TIME_FRAME}, start)
        )
        SELECT total::DOUBLE AS total, {TIME_FRAME}, period AS {PERIOD}, {labels}
        FROM cells ASOF JOIN totals ON cells.run = totals.run AND cells.until > totals.seen
        LIMIT {MAX_ROWS + 1}
        """,
        {"sightings": sightings, "days": days},
    )
