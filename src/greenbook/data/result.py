"""A computed result with the facts about it, which are stored in the table's metadata."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

import pyarrow as pa
from pydantic import BaseModel, ConfigDict
from pydantic_ai.messages import ModelMessage, ToolReturnPart

from greenbook.agent import ResultStore, TabularEntry, result_id_in
from greenbook.core.errors import InputError
from greenbook.core.result_view import QUERY_FACTS
from greenbook.data.ad_hoc import AdHocResult
from greenbook.data.request import QueryRequest
from greenbook.metrics import (
    DIMENSION_PREFIX,
    KEY_PREFIX,
    OTHER,
    Calendar,
    wide_layout,
    with_dimension_columns,
)

QUERY_TOOL, SQL_TOOL = "query_metrics", "run_sql"
# A stored table has the released columns only. Its dimensions' columns are in its metadata.
_DIMENSIONS = b"greenbook.dimensions"
_OWN_COLUMNS = (DIMENSION_PREFIX, KEY_PREFIX)

Row = dict[str, Any]


class Gap(BaseModel):
    """A metric's data starts or ends on `day`, and the result is about days beyond it."""

    metric: str
    day: date
    is_end: bool
    where: str  # such as "partway through 1996"


class Facts(BaseModel):
    """Stored with each result: new fields need defaults."""

    model_config = ConfigDict(frozen=True)

    request: QueryRequest  # with the catalog's own names and values
    sql: str
    where: str | None = None  # an SQL condition, which only `metrics compute` takes
    slices: list[str] = []
    segments: list[str] = []
    entity: str | None = None
    time_window: tuple[str | None, str | None] | None = None  # the engine's: the end is excluded
    days: tuple[str, str] | None = None  # both included
    earlier_days: tuple[str, str] | None = None
    notes: list[str] = []
    assumptions: list[str] = []
    tied_out: int = 0  # how many tie with the last of a ranking, but are not in it
    partial_periods: list[str] = []  # their starts
    gaps: list[Gap] = []
    fiscal_year_start: int = 1
    column_sums: list[str] = []  # metrics whose name, a column's, does not say that they are sums

    @property
    def calendar(self) -> Calendar:
        return Calendar(fiscal_year_start=self.fiscal_year_start)


@dataclass(frozen=True)
class QueryResult:
    """`table` has a `by:NAME` column for each dimension, as `MetricResult.to_table()` does."""

    id: str
    table: pa.Table
    facts: Facts

    @classmethod
    def of(cls, entry: object) -> "QueryResult | None":
        if not isinstance(entry, TabularEntry):
            return None
        table, stored = entry.arrow, entry.arrow.schema.metadata or {}
        if QUERY_FACTS not in stored:
            return None
        facts = Facts.model_validate_json(stored[QUERY_FACTS])
        if _DIMENSIONS in stored:
            dimensions = pa.ipc.open_stream(stored[_DIMENSIONS]).read_all()
            for name in dimensions.column_names:
                table = table.append_column(name, dimensions[name])
        else:
            try:
                table = with_dimension_columns(table, facts.entity)
            except InputError:  # release 0.1.0 joined crossed values in a way that cannot be undone
                return None
        return cls(entry.id, table.replace_schema_metadata(), facts)

    @property
    def sql(self) -> str:
        return self.facts.sql

    @property
    def metrics(self) -> list[str]:
        return self.facts.request.metrics

    @property
    def is_partial(self) -> bool:
        """Whether groups were left out, so that a sum over it is no total."""
        return bool(self.facts.request.ranking or self.facts.request.having)

    def wide(self) -> pa.Table:
        """One row for each group, in the order shown, as SQL and `metrics test` see it."""
        if not (self.facts.request.drivers and self.details):
            rows = pa.Table.from_pylist(self.details or self.ranked_totals, self.table.schema)
            return wide_layout(rows, self.metrics, as_given=True)
        # Each breakdown explains the whole change by itself, so its name is a column.
        figures = ("metric_name", "metric_value", "previous_value", "change", "contribution")
        return pa.Table.from_pylist(
            [
                {"breakdown": " / ".join(labels), "label": " / ".join(labels.values())}
                | {name: row[name] for name in figures}
                for row in self.details
                for labels in [self.labels_of(row)]
            ]
        )

    def lines(self, rows: Iterable[Row]) -> list[dict[str, Row]]:
        """For each period and group, its rows by metric."""
        lines: dict[object, dict[str, Row]] = defaultdict(dict)
        for row in rows:
            lines[row["period_start_date"], *self.labels_of(row).items()][row["metric_name"]] = row
        return list(lines.values())

    @cached_property
    def dimensions(self) -> list[str]:
        names = (name for name in self.table.column_names if name.startswith(DIMENSION_PREFIX))
        return [name.removeprefix(DIMENSION_PREFIX) for name in names]

    @cached_property
    def rows(self) -> list[Row]:
        rows: list[Row] = self.table.to_pylist()
        return rows

    @cached_property
    def totals(self) -> list[Row]:
        """Rows over everything, in time order. A result by entity has none."""
        return [row for row in self.rows if not self.labels_of(row)]

    @property
    def ranked_totals(self) -> list[Row]:
        """`totals`, by rank if it is they that were ranked."""
        is_ranked = self.facts.request.ranking and not self.dimensions
        return sorted(self.totals, key=lambda row: row["rank"] or 0) if is_ranked else self.totals

    @cached_property
    def details(self) -> list[Row]:
        """The finest rows: by period, then by metric, and then in the order that was asked for."""
        request = self.facts.request
        depth = 1 + bool(self.facts.entity) if request.drivers else len(self.dimensions)
        depth = min(depth, len(self.dimensions))
        rows = [row for row in self.rows if len(self.labels_of(row)) == depth > 0]
        within = (request.within or "").partition("(")[0]
        group = next((name for name in self.dimensions if name.partition("(")[0] == within), "")
        by_name = request.order in ("name", "name descending")
        if by_name:
            rows.sort(key=self._name_order, reverse=request.order != "name")

        def order(row: Row) -> tuple[Any, ...]:
            size = row["share" if request.share_of else "metric_value"]
            size = abs(row.get("contribution") or 0) if request.drivers else size
            sign = 1 if request.order == "lowest" else -1
            rank = 0 if request.order else row.get("rank") or 0
            return (
                row["period_start_date"] or "",
                request.metrics.index(row["metric_name"]),
                self.labels_of(row).get(group, ""),
                () if by_name else (rank, size is None, sign * (size or 0)),
            )

        return sorted(rows, key=order)

    @cached_property
    def group_count(self) -> int:
        return len({tuple(self.labels_of(row).items()) for row in self.details})

    def labels_of(self, row: Row) -> dict[str, str]:
        """A row's label in each dimension. Where groups share a label, their keys are added."""
        labels = {}
        for name in self.dimensions:
            if (label := row[DIMENSION_PREFIX + name]) is not None:
                is_shared = label in self._shared_labels.get(name, ())
                labels[name] = f"{label} ({row[KEY_PREFIX + name]})" if is_shared else label
        return labels

    @cached_property
    def _shared_labels(self) -> dict[str, set[str]]:
        shared = {}
        for name in self.dimensions:
            if KEY_PREFIX + name in self.table.column_names:
                keys: dict[str, set[object]] = defaultdict(set)
                for row in self.rows:
                    keys[row[DIMENSION_PREFIX + name]].add(row[KEY_PREFIX + name])
                shared[name] = {label for label in keys if len(keys[label]) > 1} - {OTHER}
        return shared

    def _name_order(self, row: Row) -> list[tuple[bool, float, str]]:
        return [
            (label == OTHER, float(label) if label.isdecimal() else float("inf"), label.casefold())
            for label in self.labels_of(row).values()
        ]


Result = QueryResult | AdHocResult


def stored_result(entry: object) -> Result | None:
    return QueryResult.of(entry) or AdHocResult.of(entry)


def released_columns(table: pa.Table) -> pa.Table:
    """The table without its dimension and key columns, as release 0.1.0 laid it out."""
    return table.select([name for name in table.column_names if not name.startswith(_OWN_COLUMNS)])


def for_storing(table: pa.Table, facts: Facts) -> pa.Table:
    """The table to store: the columns of release 0.1.0, with everything else in its metadata.

    `QueryResult.of` reverses this.
    """
    metadata: dict[bytes, str | bytes] = {QUERY_FACTS: facts.model_dump_json()}
    if own := [name for name in table.column_names if name.startswith(_OWN_COLUMNS)]:
        dimensions, sink = table.select(own), pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, dimensions.schema) as writer:
            writer.write_table(dimensions)
        metadata[_DIMENSIONS] = sink.getvalue().to_pybytes()
    return released_columns(table).replace_schema_metadata(metadata)


def results_in(
    messages: Iterable[ModelMessage], store: ResultStore, read: dict[str, Result] | None = None
) -> Iterator[Result]:
    """The results of the query calls in the messages.

    `read` is a cache by result id, since a large result is slow to read.
    """
    read = {} if read is None else read
    for part in (part for message in messages for part in message.parts):
        if isinstance(part, ToolReturnPart) and part.tool_name in (QUERY_TOOL, SQL_TOOL):
            name = result_id_in(part.content) if part.outcome == "success" else None
            if (
                name
                and name in store
                and (found := read.get(name) or stored_result(store.get(name)))
            ):
                yield read.setdefault(name, found)
