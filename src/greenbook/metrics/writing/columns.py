"""Tells a result's standard, option and dimension columns apart."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from greenbook.core.errors import InputError
from greenbook.metrics.naming import COLUMNS, DIMENSION_PREFIX, KEY_PREFIX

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


def with_dimension_columns(
    table: pa.Table, entity: str | None, *, must_split: bool = True
) -> pa.Table:
    """Add the `by:` columns to a table with only joined values, as release 0.1.0 stored them."""
    if dimension_names(table):
        return table
    columns: dict[str, list[str | None]] = {}
    about = table.select(["slice_type", "slice_value", "segment_name", "segment_value"])
    rows = list(zip(*about.to_pydict().values(), strict=True))
    # A value may have the separator in it. A crossing with such a value stays in one column.
    unsplit = {names for names, values, *_ in rows if names.count("|") != values.count("|")}
    if must_split and (crossed := [names for names in unsplit if "|" in names]):
        raise InputError(
            f"An earlier version stored this table, and its values of {min(crossed)} cannot be "
            "split with certainty. Ask the question again, then save."
        )
    for index, (names, values, segment, label) in enumerate(rows):
        pairs = {} if names == "none" else {names: values}
        if pairs and names not in unsplit:
            pairs = dict(zip(names.split("|"), values.split("|"), strict=True))
        if segment != "none":
            pairs[f"{segment} (segment)" if segment in pairs else segment] = label
        for name, value in pairs.items():
            if name not in columns:
                columns[name] = [None] * len(table)
            columns[name][index] = value
    if table["entity_id"].null_count < len(table):
        name = entity or "entity"
        name += " (entity)" if name in columns else ""
        table = table.append_column(BY + name, table["entity_id"])
    for name, labels in columns.items():
        table = table.append_column(BY + name, pa.array(labels, pa.string()))
    return table
