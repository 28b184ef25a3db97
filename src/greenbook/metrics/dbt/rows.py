"""Converts MetricFlow's rows to the columns that a `Scan` gives, with the metrics first."""

from collections.abc import Mapping, Sequence
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from greenbook.metrics.catalog.dbt.group_by import DATE_PARTS, GroupBy
from greenbook.metrics.errors import QueryError
from greenbook.metrics.plan import PERIOD, SET, TIME_FRAME, check_size
from greenbook.metrics.sql.in_memory import fetch
from greenbook.metrics.time_dimensions import TIME_DIMENSIONS

_TIME = pa.timestamp("us")
_DATE_GRAINS = ("day", "week", "month", "quarter", "year")
_LABELS = {part: TIME_DIMENSIONS[name] for name, part in DATE_PARTS.items()}
_POSTGRES_NAME_LENGTH = 63


def renamed(
    found: pa.Table,
    metrics: Sequence[str],
    group_bys: Mapping[str, GroupBy | None],
    period: GroupBy | None,
) -> pa.Table:
    """Give the columns a scan's names.

    In `group_bys`, None marks a dimension that these rows are not grouped by.
    """

    def column(name: str) -> pa.ChunkedArray:
        return found[name if name in found.column_names else name[:_POSTGRES_NAME_LENGTH]]

    columns = {f"_value{n}": _numbers(column(name), name) for n, name in enumerate(metrics)}
    for name, each in group_bys.items():
        columns[name] = _labels(column(each.column), each) if each else pa.nulls(found.num_rows)
    columns[PERIOD] = column(period.column).cast(_TIME) if period else pa.nulls(len(found), _TIME)
    return pa.table(columns)


def with_scan_columns(
    table: pa.Table, grouping_set: int, time_frame: int, periods: Mapping[datetime, datetime]
) -> pa.Table:
    if periods:
        indexes = pc.index_in(table[PERIOD], pa.array(list(periods), _TIME))
        moved = pa.array(list(periods.values()), _TIME).take(indexes)
        table = table.drop_columns(PERIOD).append_column(PERIOD, moved).filter(pc.is_valid(moved))
    table = table.append_column(SET, pa.repeat(grouping_set, len(table)))
    return table.append_column(TIME_FRAME, pa.repeat(time_frame, len(table)))


def of_metric(table: pa.Table, index: int, count: int) -> pa.Table:
    """Return one metric's rows. MetricFlow gives NULL where only other metrics have a row."""
    names = table.column_names[count:]
    own = table.select([index, *range(count, table.num_columns)]).rename_columns(["value", *names])
    return own.filter(pc.is_valid(own["value"]))


def running(table: pa.Table, labels: Sequence[str], periods: Sequence[datetime]) -> pa.Table:
    """Return running totals. Each group gets a row for every period from its first on."""
    group = ", ".join([SET, TIME_FRAME, *labels])
    totals = fetch(
        f"""
        WITH firsts AS (SELECT {group}, min({PERIOD}) AS first FROM found GROUP BY ALL),
        filled AS (
            FROM found UNION ALL BY NAME
            SELECT {group}, period AS {PERIOD} FROM firsts JOIN periods ON period >= first
        )
        SELECT DISTINCT fsum(value) OVER (PARTITION BY {group} ORDER BY {PERIOD}), {group}, {PERIOD}
        FROM filled
        """,
        {"found": table, "periods": pa.table({"period": pa.array(periods, _TIME)})},
    )
    check_size(totals)
    return totals.rename_columns(["value", *totals.column_names[1:]])


def adds_up(table: pa.Table) -> bool:
    """Whether the groups of each breakdown add up to the total."""
    apart = fetch(
        f"""
        WITH sums AS (
            SELECT {TIME_FRAME}, {PERIOD}, {SET}, fsum(value) AS total, fsum(abs(value)) AS size
            FROM found GROUP BY ALL
        )
        SELECT 1 FROM sums GROUP BY {TIME_FRAME}, {PERIOD}
        HAVING max(total) - min(total) > 1e-6 * max(size)
        """,
        {"found": table},
    )
    return not apart.num_rows


def _numbers(column: pa.ChunkedArray, metric: str) -> pa.ChunkedArray:
    try:
        return column.cast(pa.float64(), safe=False)
    except pa.ArrowException:
        raise QueryError(f"'{metric}' gives no number, and a result holds only numbers.") from None


def _labels(column: pa.ChunkedArray, group_by: GroupBy) -> pa.ChunkedArray | pa.Array:
    if group_by.date_part:
        return pa.array(_LABELS[group_by.date_part]).take(pc.subtract(column.cast(pa.int64()), 1))
    return column.cast(pa.date32()) if group_by.grain in _DATE_GRAINS else column
