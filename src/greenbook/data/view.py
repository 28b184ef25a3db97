"""A result's table and chart."""

import pyarrow as pa

from greenbook.core.records import replace
from greenbook.core.result_view import Chart, ResultView
from greenbook.data.ad_hoc import AdHocResult
from greenbook.data.display.form import charts_of
from greenbook.data.narration.scope import scope
from greenbook.data.result import QueryResult, Result, Row
from greenbook.metrics import readable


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
    for chart in charts_of(result, plain=True):
        return replace(chart, title=chart.title + f" ({chart.note})" * bool(chart.note))
    return None
