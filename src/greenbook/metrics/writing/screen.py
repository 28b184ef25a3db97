"""A result as a table for a person to read."""

import math
import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any

import pyarrow as pa

from greenbook.metrics.calendar import Calendar
from greenbook.metrics.errors import QueryError
from greenbook.metrics.specs.model import OTHER
from greenbook.metrics.time_dimensions import TIME_DIMENSIONS, time_labels
from greenbook.metrics.writing.columns import (
    BY,
    KEY,
    OPTION_FORMATS,
    dimension_names,
    option_columns,
    with_dimension_columns,
)
from greenbook.metrics.writing.display import format_value, period_name

_ALL = "(all)"

_Row = dict[str, Any]
_SortIndexes = dict[tuple[str, str | None], int]  # by time dimension and label
_Label = tuple[str, Callable[[_Row], str]]


def readable(
    table: pa.Table,
    entity: str | None = None,
    *,
    calendar: Calendar | None = None,
    name_periods: bool = False,
) -> tuple[list[str], list[list[str]]]:
    """Return headings and formatted rows, leaving out columns that carry no information.

    Metrics stand side by side, unless options have added columns of their own. With
    `name_periods`, a period is "Jan 2025" or "Q1 FY2025", and not its first day.
    """
    table = with_dimension_columns(table, entity, must_split=False)
    rows, dimensions = table.to_pylist(), dimension_names(table)
    calendar = calendar or Calendar()
    labels = _period(rows, calendar if name_periods else None)
    labels += [_dimension(rows, n) for n in dimensions if table[BY + n].null_count < len(table)]
    order = partial(_order, dimensions=dimensions, indexes=_time_indexes(calendar))
    more = [name for name in option_columns(table) if table[name].null_count < len(table)]
    metrics = list(dict.fromkeys(row["metric_name"] for row in rows))
    rows.sort(key=order)
    if more and len(metrics) > 1:
        labels.insert(0, ("metric", lambda row: row["metric_name"]))
        rows.sort(key=lambda row: row["metric_name"])
        metrics = ["value"]
    lines: dict[object, list[str]] = {}
    for row in rows:
        about = [label(row) for _, label in labels]
        added = [format_value(row[n], OPTION_FORMATS.get(n, row["metric_format"])) for n in more]
        group = (*about, order(row))
        line = lines.setdefault(group, [*about, *[""] * len(metrics), *added])
        index = 0 if more else metrics.index(row["metric_name"])
        line[len(about) + index] = format_value(row["metric_value"], row["metric_format"])
    return [*(heading for heading, _ in labels), *metrics, *more], list(lines.values())


def _period(rows: list[_Row], calendar: Calendar | None) -> list[_Label]:
    """Periods are named where there is a calendar to name them by."""
    if not rows or (period_type := rows[0]["period_type"]) == "all_time":
        return []
    length = len("2024-01-31 09:00" if period_type == "hourly" else "2024-01-31")

    @cache
    def name(start: str | None) -> str:
        if not start:
            return "(no date)"
        if calendar:
            with suppress(QueryError):  # a placeholder such as 9999-12-31 stays as it is
                return period_name(start, period_type, calendar, short=True)
        return start[:length]

    return [("period", lambda row: name(row["period_start_date"]))]


def _dimension(rows: list[_Row], name: str) -> _Label:
    """Groups that share a label are shown with their keys."""
    keys: dict[str, set[object]] = defaultdict(set)
    for row in rows:
        keys[row[BY + name]].add(row.get(KEY + name))

    def label(row: _Row) -> str:
        value, key = row[BY + name], row.get(KEY + name)
        if value is None:
            return _ALL
        return f"{value} ({key})" if key not in (None, OTHER) and len(keys[value]) > 1 else value

    return name, label


def _time_indexes(calendar: Calendar) -> _SortIndexes:
    return {
        (name, label): index
        for name in TIME_DIMENSIONS
        for index, label in enumerate(time_labels(name, calendar))
    }


def _order(row: _Row, dimensions: list[str], indexes: _SortIndexes) -> tuple[object, ...]:
    """A sort key that puts totals first, then each breakdown by rank or else by its values."""
    values = [(name, row.get(prefix + name)) for name in dimensions for prefix in (BY, KEY)]
    return (
        row["period_start_date"] or "~",
        *("" if row[name] == "none" else row[name] for name in ("slice_type", "segment_name")),
        row.get("rank") or 0,
        _natural(str(row["entity_id"] or "")),
        *(_natural(str(indexes.get((name, label), label or ""))) for name, label in values),
    )


def _natural(label: str) -> tuple[bool, float, str]:
    is_number = re.fullmatch(r"-?\d+(\.\d+)?", label)
    return label == OTHER, float(label) if is_number else math.inf, label
