"""A result's rows for people, spreadsheets and programs."""

import math
import re
from collections.abc import Callable
from typing import Any, BinaryIO, TextIO

import pyarrow as pa

from greenbook.metrics.analysis.rows import COLUMNS

_SYMBOLS = {"USD": "$", "EUR": "€", "GBP": "£", "JPY": "¥"}
_NO_CENTS = ("JPY", "KRW")
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_NEGATIVE = re.compile(r"-\d+(\.\d+)?")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')  # some spreadsheets split at semicolons and tabs
_OWN_FORMATS = {
    **dict.fromkeys(("share", "change_ratio", "percentile"), "percentage"),
    **dict.fromkeys(("rank", "group_count"), "absolute"),
}


def format_value(value: float | None, format: str | None = None) -> str:
    """A number as its metric's format shows it. NULL is empty."""
    if value is None or math.isnan(value):
        return ""
    if math.isinf(value):
        return str(value)
    kind, _, code = (format or "").partition(":")
    sign, size = "-" if value < 0 else "", abs(value)
    match kind:
        case "percentage":
            return f"{sign}{_digits(size * 100, 2)}%"
        case "currency":
            amount = _digits(size, 0 if code in _NO_CENTS else 2)
            if code in _SYMBOLS:
                return f"{sign}{_SYMBOLS[code]}{amount}"
            return f"{sign}{amount} {code}".rstrip()
        case _:
            return sign + _digits(size, 0 if kind != "ratio" and size % 1 == 0 else 2)


def _digits(size: float, places: int) -> str:
    """A small number gets more places, so that it never looks like zero."""
    if 0 < size < 0.1:
        finer = f"{size:.{min(1 - math.floor(math.log10(size)), 12)}f}"
        return finer if float(finer) != round(size, places) else f"{size:.{places}f}"
    return f"{size:,.{places}f}"


def rows_as_objects(table: pa.Table) -> list[dict[str, Any]]:
    """Ready for JSON, which has no NaN or infinity."""
    return [
        {
            name: None if isinstance(value, float) and not math.isfinite(value) else value
            for name, value in row.items()
        }
        for row in table.to_pylist()
    ]


def write_csv(table: pa.Table, stream: TextIO) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    stream.write(",".join(map(_csv_cell, table.column_names)) + "\n")
    for batch in table.to_batches(10_000):
        rows = zip(*(map(_csv_cell, column.to_pylist()) for column in batch.columns), strict=True)
        stream.writelines(",".join(row) + "\n" for row in rows)


def _csv_cell(value: object) -> str:
    text = "" if value is None else str(value)
    if isinstance(value, str) and _FORMULA.match(text) and not _NEGATIVE.fullmatch(text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def write_parquet(table: pa.Table, stream: BinaryIO) -> None:
    from pyarrow import parquet

    sink = pa.BufferOutputStream()  # Arrow asks a stream for its position, which a pipe lacks
    parquet.write_table(table, sink)
    stream.write(sink.getvalue())


def readable(
    table: pa.Table, entity: str | None = None, *, in_order: bool = False
) -> tuple[list[str], list[list[str]]]:
    """Headings and formatted rows, with no column that says nothing.

    Metrics stand side by side, unless options have added columns of their own.
    """
    rows = table.to_pylist()
    labels = _labels(rows, entity)
    more = [n for n in table.column_names[len(COLUMNS) :] if table[n].null_count < len(table)]
    metrics = list(dict.fromkeys(row["metric_name"] for row in rows))
    if not in_order:
        rows.sort(key=_order)
    if more and len(metrics) > 1:
        labels.insert(0, ("metric", lambda row: row["metric_name"]))
        rows.sort(key=lambda row: row["metric_name"])
        metrics = ["value"]
    lines: dict[object, list[str]] = {}
    for row in rows:
        about = [label(row) for _, label in labels]
        added = [format_value(row[n], _OWN_FORMATS.get(n, row["metric_format"])) for n in more]
        line = lines.setdefault((*about, _order(row)), [*about, *[""] * len(metrics), *added])
        place = 0 if more else metrics.index(row["metric_name"])
        line[len(about) + place] = format_value(row["metric_value"], row["metric_format"])
    return [*(heading for heading, _ in labels), *metrics, *more], list(lines.values())


_Row = dict[str, Any]
_Label = tuple[str, Callable[[_Row], str]]


def _labels(rows: list[_Row], entity: str | None) -> list[_Label]:
    labels: list[_Label] = []
    if rows and rows[0]["period_type"] != "all_time":
        length = len("2024-01-31 09:00" if rows[0]["period_type"] == "hourly" else "2024-01-31")
        labels.append(("period", lambda row: (row["period_start_date"] or "(no date)")[:length]))
    if any(row["entity_id"] is not None for row in rows):
        labels.append((entity or "entity", lambda row: row["entity_id"] or ""))
    labels += _breakdown(rows, "slice", "slice_type", "slice_value")
    return labels + _breakdown(rows, "segment", "segment_name", "segment_value")


def _breakdown(rows: list[_Row], kind: str, name: str, value: str) -> list[_Label]:
    names = {row[name] for row in rows} - {"none"}

    def label(row: _Row) -> str:
        if row[name] == "none":
            return "(all)"
        return str(row[value]) if len(names) == 1 else f"{row[name]}: {row[value]}"

    return [(min(names) if len(names) == 1 else kind, label)] if names else []


def _order(row: _Row) -> tuple[object, ...]:
    """Totals lead, then each breakdown by rank, or else by its values."""
    return (
        row["period_start_date"] or "~",
        *("" if row[name] == "none" else row[name] for name in ("slice_type", "segment_name")),
        row.get("rank") or 0,
        *(_natural(row[name] or "") for name in ("entity_id", "slice_value", "segment_value")),
    )


def _natural(label: str) -> tuple[bool, float, str]:
    is_number = re.fullmatch(r"-?\d+(\.\d+)?", label)
    return label == "(other)", float(label) if is_number else math.inf, label
