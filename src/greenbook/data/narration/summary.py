"""What a model sees of a result."""

from collections.abc import Sequence
from typing import Any

from greenbook.data.narration.cells import cell, period_of
from greenbook.data.narration.scope import scope
from greenbook.data.result import QueryResult, Row
from greenbook.metrics import option_columns
from greenbook.text.printable import one_line

ROWS_FOR_THE_MODEL = 40


def summary(result: QueryResult) -> dict[str, Any]:
    details, totals = result.details, result.totals
    shown = {
        "totals": [_described(row, result) for row in _first_and_last(totals)],
        "rows": [_described(row, result) for row in _first_and_last(details)],
    }
    header = {"result_id": result.id, "scope": scope(result), "row_count": len(details or totals)}
    if max(len(details), len(totals)) > ROWS_FOR_THE_MODEL:
        header["note"] = (
            f"You see only the first and last of {len(details or totals):,} rows. Say so, give the "
            "true count, and do not add rows up. The user sees the table."
        )
    return header | {name: rows for name, rows in shown.items() if rows}


def _first_and_last(rows: Sequence[Row]) -> list[Row]:
    if len(rows) <= ROWS_FOR_THE_MODEL:
        return list(rows)
    return [*rows[: ROWS_FOR_THE_MODEL * 3 // 4], *rows[-ROWS_FOR_THE_MODEL // 4 :]]


def _described(row: Row, result: QueryResult) -> dict[str, str]:
    about = {"period": period} if (period := period_of(row, result)) else {}
    for name, label in result.labels_of(row).items():
        about["entity" if name == result.facts.entity else name] = one_line(label, 80)
    more = {name: cell(row, name) for name in option_columns(result.table) if row[name] is not None}
    return about | {"metric": row["metric_name"], "value": cell(row)} | more
