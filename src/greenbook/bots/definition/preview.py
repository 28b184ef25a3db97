"""Runs a draft on the real data, to show the user what it gives."""

from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field
from uuid import uuid4

from greenbook.core.text.printable import one_line
from greenbook.metrics import (
    AmbiguousJoinError,
    AnySpec,
    CatalogTables,
    ConnectionManager,
    Dimension,
    MetricCompute,
    MetricSpec,
    Query,
    QueryError,
    SegmentSpec,
    SliceSpec,
    SpecCache,
    SpecError,
    TableSpec,
    readable,
)

_MAX_ROWS, _MAX_COLUMNS, _METRICS_TRIED = 12, 8, 25


@dataclass(frozen=True)
class Preview:
    rows: list[dict[str, str]] = field(default_factory=list)
    row_count: int = 0
    warnings: list[str] = field(default_factory=list)


def preview(spec: AnySpec, specs: SpecCache, connections: ConnectionManager) -> Preview:
    """A metric's total, a fitting metric split by the draft, or a table's first rows."""
    engine = MetricCompute(specs, connections)
    if isinstance(spec, TableSpec):
        return _first_rows(spec, specs, connections)
    if isinstance(spec, MetricSpec):
        return _result(spec, engine, Query(metrics=(spec.name,)))
    by_table: dict[object, MetricSpec] = {}
    for metric in specs.metrics.values():
        if not metric.expression:
            by_table.setdefault(metric.source or metric.table, metric)
    for metric in list(by_table.values())[:_METRICS_TRIED]:
        with suppress(QueryError, SpecError):  # this metric's table does not lead to the columns
            try:
                return _split(spec, engine, metric)
            except AmbiguousJoinError as error:
                return _split(spec, engine, metric, via=error.choices[0])
    return Preview(warnings=[f"No metric can be split by '{spec.name}' yet, so it has no preview."])


def _split(
    spec: SliceSpec | SegmentSpec,
    engine: MetricCompute,
    metric: MetricSpec,
    via: tuple[str, ...] = (),
) -> Preview:
    by = Dimension(spec.name, via, kind="slice" if isinstance(spec, SliceSpec) else "segment")
    return _result(spec, engine, Query(metrics=(metric.name,), breakdowns=((by,),)))


def _result(spec: AnySpec, engine: MetricCompute, query: Query) -> Preview:
    headings, rows = readable(engine.run(query).to_pyarrow())
    # A slice may be named as its metric is, and both columns must stay.
    keys = [f"{h} ({n + 1})" if h in headings[:n] else h for n, h in enumerate(headings)]
    shown = [dict(zip(keys, map(one_line, row), strict=True)) for row in rows[:_MAX_ROWS]]
    is_empty = not any(row[-1] for row in rows)
    warning = f"'{spec.name}' has no value on this data. Check its conditions."
    return Preview(shown, len(rows), [warning] if is_empty else [])


def _first_rows(spec: TableSpec, specs: SpecCache, connections: ConnectionManager) -> Preview:
    tables = CatalogTables(specs, connections)
    columns = [column.name for column in tables.columns(spec.name)[:_MAX_COLUMNS]]
    rows = [
        {key: "" if cell is None else one_line(str(cell)) for key, cell in row.items()}
        for row in tables.first_rows(spec.name, columns, _MAX_ROWS).to_pylist()
    ]
    counting = copy(specs)
    counting.add(
        MetricSpec(name=(name := f"n{uuid4().hex}"), table=spec.name, numerator="COUNT(*)")
    )
    counts = MetricCompute(counting, connections).compute(name).to_pyarrow()["metric_value"]
    warnings = [] if rows else [f"The table '{spec.name}' has no rows."]
    return Preview(rows, int(sum(counts.drop_null().to_pylist())), warnings)
