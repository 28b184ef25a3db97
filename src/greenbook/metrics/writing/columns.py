"""Tells a result's standard, option and dimension columns apart."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from greenbook.core.errors import InputError
from greenbook.metrics.analysis.layout import COLUMNS, DIMENSION_PREFIX, KEY_PREFIX

BY, KEY = DIMENSION_PREFIX, KEY_PREFIX
# Any other option's column has the format of its metric.
OPTION_FORMATS = {
    **dict.fromkeys(
        ("share", "previous_share", "share_change", "change_ratio", "percentile"), "percentage"
    ),
    **dict.fromkeys(("rank", "group_count"), "absolute"),
}
FORMAT = b"greenbook.format"  # the key of a column's format, in its field's metadata


@dataclass(frozen=True)
class Sheet:
    name: str
    table: pa.Table
    formats: Mapping[str, str] = field(default_factory=dict)  # by column, as a metric's `format`
    notes: Sequence[str] = ()  # lines above the table


def is_result(table: pa.Table) -> bool:
    """Whether this is a metrics result. A chat also stores the tables of other tools."""
    return tuple(table.column_names[: len(COLUMNS)]) == COLUMNS


def dimension_names(table: pa.Table) -> list[str]:
    return [name.removeprefix(BY) for name in table.column_names if name.startswith(BY)]


def option_columns(table: pa.Table) -> list[str]:
    """Return the columns that options added, such as `share` and `rank`."""
    return [name for name in table.column_names[len(COLUMNS) :] if not name.startswith((BY, KEY))]


def with_dimension_columns(table: pa.Table, entity: str | None) -> pa.Table:
    """Add the `by:` columns to a table from release 0.1.0, which stored only joined values."""
    if dimension_names(table):
        return table
    columns: dict[str, list[str | None]] = {}
    about = table.select(["slice_type", "slice_value", "segment_name", "segment_value"])
    for index, row in enumerate(about.to_pylist()):
        pairs = _slice_values(row["slice_type"], row["slice_value"])
        if segment := row["segment_name"] if row["segment_name"] != "none" else None:
            pairs[f"{segment} (segment)" if segment in pairs else segment] = row["segment_value"]
        for name, value in pairs.items():
            if name not in columns:
                columns[name] = [None] * len(table)
            columns[name][index] = value
    if table["entity_id"].null_count < len(table):
        name = entity or "entity"
        name += " (entity)" if name in columns else ""
        table = table.append_column(BY + name, table["entity_id"])
    for name, values in columns.items():
        table = table.append_column(BY + name, pa.array(values, pa.string()))
    return table


def _slice_values(crossed: str, joined: str) -> dict[str, str]:
    if crossed == "none":
        return {}
    names = crossed.split("|")
    values = joined.split("|") if len(names) > 1 else [joined]
    if len(values) != len(names):
        raise InputError(
            f"An earlier version stored this table, and '{joined}' cannot be split into "
            f"{' and '.join(names)} with certainty. Ask the question again, then save."
        )
    return dict(zip(names, values, strict=True))
