"""What a model sees of a result."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from greenbook.data.narration.cells import cell, period_of
from greenbook.data.narration.scope import scope
from greenbook.data.result import QueryResult, Row
from greenbook.metrics import option_columns
from greenbook.text.printable import one_line

ROWS_FOR_THE_MODEL = 40


def summary(result: QueryResult) -> dict[str, Any]:
    """It has one row for each group and period, with a column for each metric."""
    shown = {"totals": _wide(result.totals, result), "rows": _wide(result.details, result)}
    if not shown["rows"]:
        shown = {"rows": shown["totals"]}
    count = len(shown["rows"])
    header = {"result_id": result.id, "scope": scope(result), "row_count": count}
    if max(map(len, shown.values())) > ROWS_FOR_THE_MODEL:
        header["note"] = (
            f"You see only the first and last of {count:,} rows. Say so, give the true count, and "
            "do not add rows up. The user sees the table."
        )
    if "totals" in shown and (result.facts.request.ranking or result.facts.request.having):
        header["totals_include"] = "the groups that are not shown"
    return header | {
        name: [_described(each, result) for each in _first_and_last(rows)]
        for name, rows in shown.items()
        if rows
    }


def _wide(rows: Sequence[Row], result: QueryResult) -> list[list[Row]]:
    lines: dict[object, list[Row]] = defaultdict(list)
    for row in rows:
        lines[row["period_start_date"], *result.labels_of(row).items()].append(row)
    return list(lines.values())


def _first_and_last(lines: Sequence[list[Row]]) -> list[list[Row]]:
    if len(lines) <= ROWS_FOR_THE_MODEL:
        return list(lines)
    return [*lines[: ROWS_FOR_THE_MODEL * 3 // 4], *lines[-ROWS_FOR_THE_MODEL // 4 :]]


def _described(line: Sequence[Row], result: QueryResult) -> dict[str, str]:
    about = {"period": period} if (period := period_of(line[0], result)) else {}
    about |= {name: one_line(label, 80) for name, label in result.labels_of(line[0]).items()}
    for row in line:
        metric = row["metric_name"] + " (metric)" * (row["metric_name"] in about)
        about[metric] = cell(row)
        for name in (name for name in option_columns(result.table) if row[name] is not None):
            about[name if len(line) == 1 or name == "rank" else f"{metric} {name}"] = cell(
                row, name
            )
    return about
