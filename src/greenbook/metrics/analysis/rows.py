"""A result's rows while options work on them, and as the table that users get."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import pyarrow as pa

from greenbook.metrics.calendar import edge_text, moved
from greenbook.metrics.query import Group, Query

COLUMNS = (
    "period_type", "period_start_date", "period_end_date", "entity_id", "metric_name",
    "metric_format", "slice_type", "slice_value", "segment_name", "segment_value", "metric_value",
)  # fmt: skip
_WHOLE_NUMBERS = ("rank", "group_count")


@dataclass(slots=True)
class Row:
    metric: str
    period: datetime | None
    group: Group
    value: float | None
    more: dict[str, float | None] = field(default_factory=dict)


def to_table(
    rows: Sequence[Row], query: Query, formats: Mapping[str, str | None], more: Sequence[str]
) -> pa.Table:
    """Sorted by its text columns from left to right, so the order never depends on the engine."""
    bounds: dict[datetime | None, tuple[str | None, str | None]]
    if unit := query.unit:
        starts = {row.period for row in rows if row.period}
        bounds = {None: (None, None)} | {s: (str(s), str(moved(s, 1, unit))) for s in starts}
    else:
        bounds = {None: (edge_text(query.start), edge_text(query.end))}
    about = {
        group: (
            "|".join(group.slice) or "none",
            "|".join(group.slice_values) if group.slice else "all",
            group.segment or "none",
            "|".join(group.segment_values) if group.segment else "all",
        )
        for group in {row.group for row in rows}
    }
    records = [
        (
            query.period_type,
            *bounds[row.period],
            row.group.entity,
            row.metric,
            formats[row.metric],
            *about[row.group],
            row.value,
            *map(row.more.get, more),
        )
        for row in rows
    ]
    schema = pa.schema(
        [(name, pa.string()) for name in COLUMNS[:-1]]
        + [
            (name, pa.int64() if name in _WHOLE_NUMBERS else pa.float64())
            for name in (COLUMNS[-1], *more)
        ]
    )
    columns = list(zip(*records, strict=True)) or [()] * len(schema)
    table = pa.table(
        [pa.array(c, f.type) for c, f in zip(columns, schema, strict=True)], schema=schema
    )
    return table.sort_by([(name, "ascending") for name in COLUMNS[1:-1]])
