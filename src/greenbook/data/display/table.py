"""A result as a table that can be sorted by its true values, and is formatted a page at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from greenbook.core.errors import InputError
from greenbook.core.result_view import ResultView
from greenbook.data.ad_hoc import AdHocResult, names_a_row
from greenbook.data.display.ad_hoc_points import is_numeric
from greenbook.data.display.form import charts_of
from greenbook.data.display.points import finest_rows
from greenbook.data.narration.cells import capital, spoken
from greenbook.data.narration.scope import scope
from greenbook.data.result import QueryResult, Result, Row
from greenbook.metrics import (
    OPTION_FORMATS,
    TIME_DIMENSIONS,
    Sheet,
    format_value,
    option_columns,
    period_name,
)

_LABELS = {"previous_value": "earlier", "change_ratio": "change %", "group_count": "groups"}


@dataclass(frozen=True)
class Column:
    name: str
    label: str
    numeric: bool
    format: str | None
    show: Callable[[Any], str]
    metric: str | None = None  # only for its own values, and not for a change or a rank


@dataclass(frozen=True)
class Line:
    index: int  # in the unsorted table
    cells: list[str]
    is_total: bool


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    values: pa.Table
    total_count: int = 0  # the last rows, which are totals of those above
    sources: Sequence[Row] = ()  # a stored row for each line of a metrics result
    left_out: int = 0  # rows beyond those that it has

    def __len__(self) -> int:
        return len(self.values)

    def lines(
        self,
        offset: int = 0,
        limit: int | None = None,
        sort: str | None = None,
        descending: bool = False,
    ) -> list[Line]:
        body = len(self) - self.total_count
        order = [*self._order(sort, descending, body), *range(body, len(self))][offset:][:limit]
        page = self.values.take(pa.array(order, pa.int64()))
        cells = [
            list(map(column.show, values.to_pylist()))
            for column, values in zip(self.columns, page.columns, strict=True)
        ]
        return [Line(n, list(own), n >= body) for n, *own in zip(order, *cells, strict=True)]

    def sheet(self, name: str) -> Sheet:
        """It has no totals, so that a column can be summed."""
        rows = self.values[: len(self) - self.total_count]
        formats = {each.label: each.format for each in self.columns if each.format}
        return Sheet(name, rows.rename_columns([each.label for each in self.columns]), formats)

    def _order(self, sort: str | None, descending: bool, count: int) -> Sequence[int]:
        if not sort:
            return range(count)
        names = [each.name for each in self.columns]
        if sort not in names:
            raise InputError(f"There is no column '{sort}'. Sort by one of {', '.join(names)}.")
        column = self.columns[names.index(sort)]
        keys = self.values.column(names.index(sort))[:count]
        if self.sources and sort in TIME_DIMENSIONS:
            keys = pc.index_in(keys, pa.array(TIME_DIMENSIONS[sort]))
        elif pa.types.is_string(keys.type):
            keys = _text_keys(keys)
        elif pa.types.is_interval(keys.type):
            spans = keys.to_pylist()
            keys = pa.array(e and (e.months * 30 + e.days) * 864e11 + e.nanoseconds for e in spans)
        elif not (pa.types.is_temporal(keys.type) or is_numeric(keys.type)):
            keys = pa.array([column.show(each) or None for each in keys.to_pylist()], pa.string())
        order: list[int] = pc.array_sort_indices(
            keys, "descending" if descending else "ascending"
        ).to_pylist()
        return order


def view_of(result: Result, max_rows: int) -> ResultView:
    """The first rows, and a chart that a terminal can draw."""
    table, chart = table_of(result, max_rows), None
    for each in () if isinstance(result, AdHocResult) else charts_of(result, plain=True):
        chart = replace(each, title=each.title + f" ({each.note})" * bool(each.note))
    headings = [each.label for each in table.columns]
    rows = [each.cells for each in table.lines(limit=max_rows)]
    return ResultView(headings, rows, len(table) + table.left_out, chart, scope(result), result.sql)


def table_of(result: Result, limit: int | None = None) -> Table:
    """A `limit` saves laying out the rest of a large result."""
    if isinstance(result, QueryResult):
        return _query_table(result, limit)
    columns = [
        _ad_hoc_column(result, name, kind)
        for name, kind in zip(result.names, result.table.schema.types, strict=True)
    ]
    return Table(columns, result.table, left_out=result.facts.row_count - len(result.table))


def _ad_hoc_column(result: AdHocResult, name: str, kind: pa.DataType) -> Column:
    numeric = is_numeric(kind) and not names_a_row(name)
    format = result.facts.formats.get(name)
    return Column(name, _heading(name), numeric, format, partial(result.text_of, name))


def _query_table(result: QueryResult, limit: int | None) -> Table:
    """A line for each period and group, with the metrics side by side."""
    request = result.facts.request
    has_periods = request.period != "all_time"
    details = [row for rows in finest_rows(result) for row in rows]
    # With both a breakdown and periods, each period's total would crowd the table.
    totals = [] if details and has_periods else result.ranked_totals
    every = result.lines([*details, *totals])
    lines = every[:limit]
    sources = [next(iter(each.values())) for each in lines]
    columns: list[Column] = []
    arrays: list[pa.Array] = []

    def add(column: Column, values: pa.Array) -> None:
        columns.append(column)
        arrays.append(values)

    def unique(name: str) -> str:
        return unique(f"{name}_2") if any(each.name == name for each in columns) else name

    def period(start: datetime | None) -> str:
        calendar = result.facts.calendar
        return period_name(start, request.period, calendar, short=True) if start else "(no date)"

    if has_periods:
        starts = pa.array([row["period_start_date"] for row in sources], pa.string())
        heading = "Week of" if request.period == "weekly" else "Period"
        add(Column("period", heading, False, None, period), starts.cast(pa.timestamp("us")))
    labels = list(map(result.labels_of, sources))
    names = result.dimensions
    if request.drivers and len(names) > 1:  # each breakdown explains the whole change by itself
        names = ["breakdown", "group"]
        labels = [
            e and {"breakdown": " / ".join(map(spoken, e)), "group": " / ".join(e.values())}
            for e in labels
        ]
    for number, name in enumerate(names):
        total = "" if number else "All"
        texts = pa.array([each.get(name) if each else total for each in labels], pa.string())
        add(Column(unique(name), _heading(spoken(name)), False, None, lambda e: e or ""), texts)
    formats = {name: row["metric_format"] for each in lines for name, row in each.items()}
    options = option_columns(result.table)
    for metric in request.metrics:
        for option in ("metric_value", *options):
            if option == "rank" and metric != request.metrics[-1]:
                continue
            own = [each.get(metric, {}).get(option) for each in lines]
            if option != "metric_value" and all(each is None for each in own):
                continue
            name, label = metric, metric
            if option != "metric_value":
                prefix = f"{metric}_" * (len(request.metrics) > 1 and option != "rank")
                name, label = prefix + option, prefix + _LABELS.get(option, option)
            format = OPTION_FORMATS.get(option, formats.get(metric))
            show = partial(format_value, format=format)
            own_metric = metric if option == "metric_value" else None
            column = Column(unique(name), _heading(label), True, format, show, own_metric)
            add(column, pa.array(own, pa.float64()))
    total_count = sum(not each for each in labels) if details else 0
    values = pa.table(arrays, [each.name for each in columns])
    return Table(columns, values, total_count, sources, len(every) - len(lines))


def _text_keys(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """Labels that are all numbers sort as numbers."""
    try:
        return texts.cast(pa.float64())
    except pa.ArrowInvalid:
        return pc.utf8_lower(texts)


def _heading(name: str) -> str:
    return capital(name[:1] + name[1:].replace("_", " "))
