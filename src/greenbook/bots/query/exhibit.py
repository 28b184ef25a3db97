"""A finding's table and chart."""

import math
from collections.abc import Sequence

import pyarrow as pa

from greenbook.bots.query.finding import Finding, Row, parts_of
from greenbook.bots.query.words import cell, label_of, period_of, scope
from greenbook.core.exhibit import Chart, Exhibit, Series
from greenbook.metrics.writing import readable

_MOST_BARS, _MOST_LINES, _MOST_POINTS = 12, 8, 2000


def exhibit_of(finding: Finding, most_rows: int) -> Exhibit:
    request = finding.facts.request
    # With both a breakdown and periods, each period's total would crowd the table.
    totals = [] if finding.details and request.period != "all_time" else finding.totals
    rows = [*finding.details, *totals]
    lines = dict.fromkeys(map(_line, rows))
    shown = set(list(lines)[:most_rows])
    table = pa.Table.from_pylist([row for row in rows if _line(row) in shown], finding.table.schema)
    headings, cells = readable(table, finding.facts.entity, in_order=True)
    count = len(cells) + len(lines) - len(shown)
    return Exhibit(headings, cells, count, _chart(finding), scope(finding), finding.facts.sql)


def _line(row: Row) -> object:
    return row["period_start_date"], *parts_of(row).items()


def _chart(finding: Finding) -> Chart | None:
    """Of the first metric only, since metrics seldom share a scale."""
    request = finding.facts.request
    metric = request.metrics[0]
    details, totals = (
        [row for row in rows if row["metric_name"] == metric]
        for rows in (finding.details, finding.totals)
    )
    if request.period != "all_time":
        are_few = 0 < finding.group_count <= _MOST_LINES
        return _lines(
            metric, [row for row in (details if are_few else totals) if row["period_start_date"]]
        )
    column = "contribution" if request.drivers else "metric_value"
    bars = [row for row in details if _value(row, column) is not None][:_MOST_BARS]
    if len(bars) < 2:
        return None
    title = f"Parts in the change of {metric}" if request.drivers else metric
    title += f" (the first {len(bars)} of {len(details):,})" * (len(bars) < len(details))
    series = Series(
        metric, [_value(row, column) for row in bars], [cell(row, column) for row in bars]
    )
    return Chart(False, title, list(map(label_of, bars)), [series])


def _lines(metric: str, rows: Sequence[Row]) -> Chart | None:
    periods = sorted({period_of(row) for row in rows})
    if not 2 < len(periods) <= _MOST_POINTS:
        return None
    by_label: dict[str, dict[str, Row]] = {}
    for row in rows:
        by_label.setdefault(label_of(row) or metric, {})[period_of(row)] = row
    series = [
        Series(
            name,
            [_value(points[period]) if period in points else None for period in periods],
            [cell(points[period]) if period in points else "" for period in periods],
        )
        for name, points in by_label.items()
    ]
    return Chart(True, metric, periods, series)


def _value(row: Row, column: str = "metric_value") -> float | None:
    value: float | None = row[column]
    return value if value is not None and math.isfinite(value) else None
