"""One result, indexed so that a few rows can be found among very many."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from math import isfinite
from typing import Any

from greenbook.bots.query.figures.dates import Date, Moment
from greenbook.data.result import QueryResult
from greenbook.metrics import option_columns

PERIOD = "\0period"  # a focus holds periods under this key, as if they were a dimension

Label = tuple[str, str]  # a dimension and one of its values
Labels = tuple[Label, ...]
Focus = Mapping[str, frozenset[str]]  # the values that some words name, by dimension or PERIOD


@dataclass(slots=True, eq=False)
class IndexedRow:
    result: "ResultIndex"
    cells: Mapping[str, Any]
    metric: str
    format: str | None
    period: str  # the period's start, or empty for a query over all time
    labels: Labels  # empty in a total
    value: float | None

    @property
    def extras(self) -> dict[str, float]:
        """The cells that the query's options added, such as `share` and `change`."""
        cells = ((name, self.cells[name]) for name in self.result.extra_columns)
        return {name: value for name, value in cells if value is not None}

    @property
    def adds_up(self) -> bool:
        return self.format not in ("percentage", "ratio")


class IndexedRows(list[IndexedRow]):
    """Some rows of one result. Derived lists are cached, since each figure needs them again."""

    @cached_property
    def comparable(self) -> list["IndexedRows"]:
        """The rows that have a value, grouped by metric and by how many labels they have."""
        groups: dict[tuple[str, int], IndexedRows] = defaultdict(IndexedRows)
        for row in self:
            if row.value is not None:
                groups[row.metric, len(row.labels)].append(row)
        return list(groups.values())

    @cached_property
    def highest_first(self) -> list[IndexedRow]:
        return sorted(self, key=lambda row: -(row.value or 0))

    @cached_property
    def in_time_order(self) -> list[IndexedRow]:
        """The rows by period, or an empty list unless they all belong to one group."""
        if any(row.labels != self[0].labels for row in self):
            return []
        return sorted((row for row in self if row.period), key=lambda row: row.period)

    def with_a_cell_between(self, low: float, high: float) -> list[IndexedRow]:
        """A row for each distinct cell whose absolute value is between the bounds."""
        found: list[IndexedRow] = []
        for sizes, rows in self._columns_by_size:
            found += rows[bisect_left(sizes, low) : bisect_right(sizes, high)]
        return found

    @cached_property
    def _columns_by_size(self) -> list[tuple[list[float], list[IndexedRow]]]:
        columns = [[row.value for row in self]]
        for name in self[0].result.extra_columns if self else ():
            columns.append([row.cells[name] for row in self])
        ordered = []
        for column in columns:
            by_size = {abs(v): r for v, r in zip(column, self, strict=True) if v and isfinite(v)}
            sizes = sorted(by_size)
            ordered.append((sizes, [by_size[size] for size in sizes]))
        return ordered


class ResultIndex:
    def __init__(self, result: QueryResult) -> None:
        self.id, self.facts, self.request = result.id, result.facts, result.facts.request
        self.extra_columns = option_columns(result.table)
        is_timed = self.request.period != "all_time"
        self.rows = [
            IndexedRow(
                self,
                cells,
                cells["metric_name"],
                cells["metric_format"],
                (is_timed and cells["period_start_date"]) or "",
                tuple(result.labels_of(cells).items()),
                cells["metric_value"],
            )
            for cells in result.rows
        ]
        self.by_labels: dict[Labels, list[IndexedRow]] = defaultdict(list)
        for row in self.rows:
            self.by_labels[row.labels].append(row)
        self.groups_with: dict[Label, list[Labels]] = defaultdict(list)
        for labels in self.by_labels:
            for label in labels:
                self.groups_with[label].append(labels)
        self._found: dict[object, IndexedRows] = {}

    @cached_property
    def periods(self) -> dict[str, Moment]:
        return {start: Moment.of(start) for start in {row.period for row in self.rows} if start}

    def periods_in(self, said: Date) -> list[str]:
        periods, first_month = self.periods.items(), self.facts.fiscal_year_start
        return [start for start, moment in periods if said.covers(moment, first_month)]

    def has_date(self, said: Date) -> bool:
        """Whether the date is the start or end of the query's days or of a period, or is a month or
        a year that they cover.
        """
        return any(said.covers(moment, self.facts.fiscal_year_start) for moment in self._moments)

    @cached_property
    def _moments(self) -> set[Moment]:
        spans = [days for days in (self.facts.days, self.facts.earlier_days) if days]
        days = [day for span in spans for day in span]
        for end in {row.cells["period_end_date"] for row in self.rows}:
            with suppress(TypeError, ValueError, OverflowError):  # none, or out of range
                days.append(str(date.fromisoformat(end[:10]) - timedelta(1)))
        moments = {*map(Moment.of, days), *self.periods.values()}
        for span in spans:
            first, last = (each.year * 12 + each.month - 1 for each in map(Moment.of, span))
            moments |= {Moment(n // 12, n % 12 + 1, 0, 0) for n in range(first, last + 1)}
        return moments

    def totals(self, focus: Focus) -> IndexedRows:
        """The rows with no label, in the focus's periods."""
        return self._find({PERIOD: focus[PERIOD]} if PERIOD in focus else {}, totals=True)

    def details(self, focus: Focus) -> IndexedRows:
        """The rows with labels that agree with the focus."""
        return self._find(focus, totals=False)

    def _find(self, focus: Focus, *, totals: bool) -> IndexedRows:
        key = (frozenset(focus.items()), totals)
        if key not in self._found:
            periods = focus.get(PERIOD) if self.periods else None
            self._found[key] = IndexedRows(
                row
                for labels in ([()] if totals else self._groups_in(labels_in(focus)))
                for row in self.by_labels.get(labels, ())
                if not periods or row.period in periods
            )
        return self._found[key]

    def _groups_in(self, focus: Focus) -> list[Labels]:
        if not focus:
            return [labels for labels in self.by_labels if labels]
        named = ((name, value) for name, values in focus.items() for value in values)
        groups = dict.fromkeys(each for label in named for each in self.groups_with.get(label, ()))
        return [each for each in groups if agrees(each, focus)]

    def totals_over(self, row: IndexedRow) -> list[IndexedRow]:
        """The total and the subtotals that a row is a part of."""
        return [
            total
            for labels in [(), *((label,) for label in row.labels)]
            if labels != row.labels
            for total in self.by_labels.get(labels, ())
            if (total.metric, total.period) == (row.metric, row.period)
        ]

    def timeline(self, row: IndexedRow) -> list[IndexedRow]:
        """The same group and metric in each period, earliest first."""
        same = (each for each in self.by_labels[row.labels] if each.metric == row.metric)
        return sorted((each for each in same if each.period), key=lambda each: each.period)

    def peer_values(self, row: IndexedRow) -> list[float]:
        """The values of the rows with the same metric, period and breakdown, highest first."""
        return self._peer_values.get(_peer_key(row), [])

    @cached_property
    def _peer_values(self) -> dict[object, list[float]]:
        peers = defaultdict(list)
        for row in self.rows:
            if row.value is not None:
                peers[_peer_key(row)].append(row.value)
        return {key: sorted(values, reverse=True) for key, values in peers.items()}


def labels_in(focus: Focus) -> Focus:
    return {name: values for name, values in focus.items() if name != PERIOD}


def periods_in(focus: Focus) -> Focus:
    return {name: values for name, values in focus.items() if name == PERIOD}


def agrees(labels: Labels, focus: Focus) -> bool:
    """Whether the labels fit the focus. A dimension that the focus omits may have any value."""
    return all(value in focus.get(name, (value,)) for name, value in labels)


def _peer_key(row: IndexedRow) -> object:
    return row.metric, row.period, len(row.labels), row.labels and row.labels[0][0]
