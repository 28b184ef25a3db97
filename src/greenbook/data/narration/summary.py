"""What a model sees of a result."""

from collections.abc import Sequence
from typing import Any

from greenbook.core.text.printable import one_line
from greenbook.data.ad_hoc import AdHocResult
from greenbook.data.narration.cells import cell, period_of
from greenbook.data.narration.scope import scope
from greenbook.data.result import QueryResult, Result, Row
from greenbook.metrics import option_columns

ROWS_FOR_THE_MODEL, _MAX_COLUMNS = 40, 40
_SPREAD = ("group_count", "mean", "min", "p25", "median", "p75", "p90", "max")


def summary(result: Result) -> dict[str, Any]:
    header = {"result_id": result.id, "scope": scope(result, as_markdown=False)}
    if isinstance(result, AdHocResult):
        return header | _sample(result)
    table = f"{result.id}({', '.join(result.wide().column_names)})"
    header["as_sql_table"] = table + ", without the groups that were cut" * result.is_partial
    return header | _groups(result)


def _sample(result: AdHocResult) -> dict[str, Any]:
    count, names = result.facts.row_count, result.names[:_MAX_COLUMNS]
    rows = [
        [
            None if row[name] is None else one_line(result.text_of(name, row[name]), 200)
            for name in names
        ]
        for row in result.first_rows(ROWS_FOR_THE_MODEL)
    ]
    shown: dict[str, Any] = {"row_count": count, "columns": names, "rows": rows}
    if count > len(rows) or len(names) < len(result.names):
        shown["note"] = (
            f"You see {len(rows)} of {count:,} rows, and {len(names)} of {len(result.names)} "
            "columns. Give the true count, and do not add rows up. The user sees the table."
        )
    return shown


def _groups(result: QueryResult) -> dict[str, Any]:
    """It has one row for each group and period, with a column for each metric."""
    shown = {"totals": result.lines(result.totals), "rows": result.lines(result.details)}
    if not shown["rows"]:
        shown = {"rows": shown["totals"]}
    count = len(shown["rows"])
    is_spread = result.facts.request.distribution
    header: dict[str, Any] = {"row_count": count}
    if max(map(len, shown.values())) > ROWS_FOR_THE_MODEL:
        header["note"] = (
            f"You see only the first and last of {count:,} rows. Say so, give the true count, and "
            "do not add rows up. The user sees the table."
            if not is_spread
            else f"`spread` is over all {count:,} groups. `rows` has only the first and last."
        )
    if is_spread:
        header["spread"] = _spread(result)
    if "totals" in shown and (result.facts.request.ranking or result.facts.request.having):
        header["totals_include"] = "the groups that are not shown"
    return header | {
        name: [_described(list(each.values()), result) for each in _first_and_last(rows)]
        for name, rows in shown.items()
        if rows
    }


def _spread(result: QueryResult) -> list[dict[str, str]]:
    """Every row repeats these figures, so they are given once for each set of groups."""
    within, found = result.facts.request.within or "", {}
    for row in (each for each in result.details if each.get("group_count")):
        label = one_line(result.labels_of(row).get(within, ""), 80)
        about = {"metric": row["metric_name"], "period": period_of(row, result), within: label}
        if (key := tuple(about.values())) not in found:
            about |= {name: cell(row, name) for name in _SPREAD if name in row}
            found[key] = {name: text for name, text in about.items() if text}
    return list(found.values())[:ROWS_FOR_THE_MODEL]


def _first_and_last(lines: Sequence[dict[str, Row]]) -> list[dict[str, Row]]:
    if len(lines) <= ROWS_FOR_THE_MODEL:
        return list(lines)
    return [*lines[: ROWS_FOR_THE_MODEL * 3 // 4], *lines[-ROWS_FOR_THE_MODEL // 4 :]]


def _described(line: Sequence[Row], result: QueryResult) -> dict[str, str]:
    about = {"period": period} if (period := period_of(line[0], result)) else {}
    about |= {name: one_line(label, 80) for name, label in result.labels_of(line[0]).items()}
    options = option_columns(result.table)
    for row in line:
        metric = row["metric_name"] + " (metric)" * (row["metric_name"] in about)
        about[metric] = cell(row)
        hidden = _SPREAD if result.facts.request.distribution else ()
        for name in (e for e in options if row[e] is not None and e not in hidden):
            about[name if len(line) == 1 or name == "rank" else f"{metric} {name}"] = cell(
                row, name
            )
    return about
