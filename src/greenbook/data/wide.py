"""Any result as one row for each group, which is how SQL and `metrics test` see it."""

import pyarrow as pa

from greenbook.data.ad_hoc import AdHocResult
from greenbook.data.result import QueryResult, Result
from greenbook.metrics import wide_layout


def wide_table(result: Result) -> pa.Table:
    """In the order shown. It has no totals, unless they are all that there is."""
    if isinstance(result, AdHocResult):
        return result.table.rename_columns(result.names)
    table, metrics = result.table, result.facts.request.metrics
    if result.facts.request.drivers and result.details:
        return _drivers(result)
    rows = result.details or result.totals
    if result.facts.request.ranking and not result.facts.request.breakdowns:
        rows = sorted(rows, key=lambda row: row["rank"] or 0)
    return wide_layout(pa.Table.from_pylist(rows, table.schema), metrics, as_given=True)


def is_partial(result: Result) -> bool:
    """Whether groups or rows were left out, so that a sum over it is no total."""
    if isinstance(result, AdHocResult):
        return result.facts.is_limited or result.facts.row_count > len(result.table)
    return bool(result.facts.request.ranking or result.facts.request.having)


def _drivers(result: QueryResult) -> pa.Table:
    """Each breakdown explains the whole change by itself, so its name is a column."""
    figures = ("metric_value", "previous_value", "change", "contribution")
    return pa.Table.from_pylist(
        [
            {"breakdown": " / ".join(labels), "label": " / ".join(labels.values())}
            | {name: row[name] for name in ("metric_name", *figures)}
            for row in result.details
            for labels in [result.labels_of(row)]
        ]
    )
