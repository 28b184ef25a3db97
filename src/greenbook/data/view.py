"""A result's table and chart."""

import math
from collections.abc import Sequence

import pyarrow as pa

from greenbook.core.result_view import Chart, ResultView, Series
from greenbook.data.ad_hoc import AdHocResult
from greenbook.data.narration.cells import cell, label_of, period_of
from greenbook.data.narration.scope import scope
from greenbook.data.result import QueryResult, Result, Row
from greenbook.metrics import readable

_MAX_BARS, _MAX_LINES, _MAX_POINTS = 12, 8, 2000


def view_of(result: Result, max_rows: int) -> ResultView:
    if isinstance(result, AdHocResult):
        texts = [[result.text_of(*each) for each in e.items()] for e in result.first_rows(max_rows)]
        own = result.facts
        return ResultView(result.names, texts, own.row_count, None, scope(result), own.statement)
    facts = result.facts

    def line_of(row: Row) -> object:
        return row["period_start_date"], *result.labels_of(row).items()

    # With both a breakdown and periods, each period's total would crowd the table.
    totals = [] if result.details and facts.request.period != "all_time" else result.totals
    rows = [*result.details, *totals]
    lines = dict.fromkeys(map(line_of, rows))
    shown = set(list(lines)[:max_rows])
    table = pa.Table.from_pylist([r for r in rows if line_of(r) in shown], result.table.schema)
    headings, cells = readable(table, in_order=True, calendar=facts.calendar, name_periods=True)
    count = len(cells) + len(lines) - len(shown)
    return ResultView(headings, cells, count, _chart(result), scope(result), facts.sql)


def _chart(result: QueryResult) -> Chart | None:
    """Charts only the first metric, since metrics seldom share a scale."""
    request = result.facts.request
    metric = request.metrics[0]
    details, totals = (
        [row for row in rows if row["metric_name"] == metric]
        for rows in (result.details, result.totals)
    )
    if request.period != "all_time":
        if request.having or (request.ranking and not request.breakdowns):
            return None  # a line would join periods that do not follow each other
        rows = details if 0 < result.group_count <= _MAX_LINES else totals
        return _lines(metric, [row for row in rows if row["period_start_date"]], result)
    column = "contribution" if request.drivers else "metric_value"
    bars = [row for row in details if _value(row, column) is not None][:_MAX_BARS]
    if len(bars) < 2:
        return None
    title = f"Parts in the change of {metric}" if request.drivers else metric
    title += f" (the first {len(bars)} of {len(details):,})" * (len(bars) < len(details))
    series = Series(
        metric, [_value(row, column) for row in bars], [cell(row, column) for row in bars]
    )
    return Chart(False, title, [label_of(row, result) for row in bars], [series])


def _lines(metric: str, rows: Sequence[Row], result: QueryResult) -> Chart | None:
    names = {row["period_start_date"]: period_of(row, result) for row in rows}
    periods = sorted(names)
    if not 2 < len(periods) <= _MAX_POINTS:
        return None
    by_label: dict[str, dict[str, Row]] = {}
    for row in rows:
        by_label.setdefault(label_of(row, result) or metric, {})[row["period_start_date"]] = row
    series = [
        Series(
            name,
            [_value(points[period]) if period in points else None for period in periods],
            [cell(points[period]) if period in points else "" for period in periods],
        )
        for name, points in by_label.items()
    ]
    return Chart(True, metric, [names[each].removeprefix("the ") for each in periods], series)


def _value(row: Row, column: str = "metric_value") -> float | None:
    value: float | None = row[column]
    return value if value is not None and math.isfinite(value) else None
