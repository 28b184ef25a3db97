"""The two shapes in which a result is exported. Both start from `MetricResult.to_table()`."""

from collections.abc import Iterable, Sequence
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from greenbook.core.errors import InputError
from greenbook.metrics.naming import COLUMNS
from greenbook.metrics.writing.columns import (
    BY,
    FORMAT,
    KEY,
    OPTION_FORMATS,
    dimension_names,
    is_result,
    option_columns,
    with_dimension_columns,
)
from greenbook.metrics.writing.rounding import rounded

_Columns = list[tuple[str, pa.ChunkedArray]]


def long_layout(table: pa.Table) -> pa.Table:
    """Return the standard and option columns, with totals. Another tool's table is unchanged."""
    if not is_result(table):
        return table
    return rounded(table.select([*COLUMNS, *option_columns(table)]))


def wide_layout(
    table: pa.Table,
    metrics: Sequence[str] = (),
    entity: str | None = None,
    *,
    as_given: bool = False,
) -> pa.Table:
    """A column for each dimension and metric, and no totals, so that a column can be summed.

    `metrics` orders the metrics' columns. `entity` names the entity in a table from release 0.1.0.
    `as_given` keeps the order of the rows and all the digits of the values.
    """
    if not is_result(table):
        raise InputError("Only a table from a metrics query has a wide layout. Leave out 'wide'.")
    table = with_dimension_columns(table, entity)
    metrics = metrics or pc.unique(table["metric_name"]).to_pylist()
    groups = _group_columns(table)
    table = without_totals(table) if as_given else rounded(without_totals(table))
    keys = [(heading, _group_values(table, name)) for name, heading in groups.items()]
    values = _value_columns(table, metrics)
    names = _unique(name for name, _ in (*keys, *values))
    wide = pa.table([column for _, column in (*keys, *values)], names)
    key_names, value_names = names[: len(keys)], names[len(keys) :]
    if len(metrics) > 1 and len(wide):
        places = pa.array(range(len(wide)))  # grouping does not keep the order
        merged = wide.append_column("\0", places).group_by(key_names, use_threads=False)
        firsts = merged.aggregate([(name, "first") for name in (*value_names, "\0")])
        wide = firsts.rename_columns([*names, "\0"]).sort_by("\0").select(names)
    formats = [*[None] * len(keys), *_value_formats(table, metrics)]
    fields = zip(wide.schema, formats, strict=True)
    wide = wide.cast(pa.schema(e.with_metadata({FORMAT: own}) if own else e for e, own in fields))
    order = list(key_names)
    if "rank" in table.column_names:
        order.insert("period_start_date" in groups, names[-1])
    return wide.sort_by([(name, "ascending") for name in order]) if order and not as_given else wide


def without_totals(table: pa.Table) -> pa.Table:
    """The rows that have a value of every dimension. Any other row is a total over some of them."""
    names = dimension_names(table)
    if not names:
        return table
    finest = table.filter(reduce(pc.and_, (table[BY + name].is_valid() for name in names)))
    is_split = (pc.field("slice_type") != "none") | (pc.field("segment_name") != "none")
    if not len(finest) and len(table.filter(is_split)):
        raise InputError(
            f"This table has separate breakdowns ({', '.join(names)}), so a sum over one sheet "
            "would count everything more than once. Ask for one breakdown, or for them crossed, "
            "and save that."
        )
    return finest


def _group_columns(table: pa.Table) -> dict[str, str]:
    """The columns that tell one row's group from another's, with their headings."""
    headings = {}
    if len(table) and table["period_type"][0].as_py() != "all_time":
        headings["period_start_date"] = "period"
    for name in dimension_names(table):
        headings[BY + name] = name
        if KEY + name in table.column_names:
            headings[KEY + name] = f"{name}_key"
    return headings


def _group_values(table: pa.Table, name: str) -> pa.ChunkedArray:
    if name != "period_start_date":
        return table[name]
    starts = table[name].cast(pa.timestamp("s"))
    is_hourly = len(table) and table["period_type"][0].as_py() == "hourly"
    return starts if is_hourly else starts.cast(pa.date32())


def _value_columns(table: pa.Table, metrics: Sequence[str]) -> _Columns:
    """Return each metric's columns, which are NULL in other metrics' rows, and then the rank."""
    options = [name for name in option_columns(table) if name != "rank"]
    columns = []
    for metric in metrics:
        is_own = pc.equal(table["metric_name"], metric)
        prefix = f"{metric}_" if len(metrics) > 1 else ""
        headings = {"metric_value": metric} | {name: prefix + name for name in options}
        columns += [(to, pc.if_else(is_own, table[name], None)) for name, to in headings.items()]
    return [*columns, ("rank", table["rank"])] if "rank" in table.column_names else columns


def _value_formats(table: pa.Table, metrics: Sequence[str]) -> list[str | None]:
    """The format of each of `_value_columns`."""
    pairs = table.group_by(["metric_name", "metric_format"]).aggregate([]).to_pylist()
    own = {each["metric_name"]: each["metric_format"] for each in pairs}
    names = ["metric_value", *(name for name in option_columns(table) if name != "rank")]
    formats = [OPTION_FORMATS.get(name, own.get(metric)) for metric in metrics for name in names]
    return [*formats, None] if "rank" in table.column_names else formats


def _unique(names: Iterable[str]) -> list[str]:
    """A slice and a metric may have the same name."""
    found: list[str] = []
    for name in names:
        candidate, count = name, 1
        while candidate in found:
            count += 1
            candidate = f"{name}_{count}"
        found.append(candidate)
    return found
