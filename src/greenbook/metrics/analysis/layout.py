"""The rows that users get: one for each period, group and metric."""

from collections.abc import Callable, Sequence

from sqlglot import exp

from greenbook.metrics.calendar import edge_text
from greenbook.metrics.naming import (
    COLUMNS,
    DIMENSION_PREFIX,
    KEY_PREFIX,
    column_names,
    result_names,
)
from greenbook.metrics.plan import ComputePlan
from greenbook.metrics.query import Dimension, Query
from greenbook.metrics.sql.in_memory import literal


def layout_sql(plan: ComputePlan, cells: str, more: Sequence[str], internal: Sequence[str]) -> str:
    """Return the final SELECT, sorted by the standard text columns from left to right.

    `more` are the options' columns. `internal` are passed on as they are.
    """
    query = plan.query
    dimensions, metrics = query.dimensions, sorted(query.metrics)
    slices = _CrossedColumns(query, lambda each: each.kind != "segment")
    segments = _CrossedColumns(query, lambda each: each.kind == "segment")
    columns_of = plan.groups
    keys = [
        f"key{n}"
        for n, each in enumerate(dimensions)
        if columns_of[each].keys or len(columns_of[each].labels) > 1
    ]
    labels = [f"label{n}" for n in range(len(dimensions))]

    def rows_of(n: int, metric: str) -> str:
        own = [f"{name}_{n} AS {_quoted(name)}" for name in more if name != "rank"]
        columns = ["period", "level", *labels, *keys, *internal, *own, *({"rank"} & set(more))]
        return (
            f"SELECT {metrics.index(metric)} AS metric, value{n} AS value, {', '.join(columns)} "
            f"FROM {cells} WHERE has{n}"
        )

    rows = " UNION ALL ".join(rows_of(n, metric) for n, metric in enumerate(query.metrics))
    start, end = _period_texts(plan)
    formats = [plan.specs.get_metric(metric).format for metric in metrics]
    released = [
        literal(query.period_type),
        start,
        end,
        "label0" if query.entity else literal(None),
        _case_by_number("metric", list(map(literal, metrics))),
        _case_by_number("metric", list(map(literal, formats))),
        *(slices.name, slices.value, segments.name, segments.value),
        "value",
    ]
    columns = [f"{sql} AS {name}" for sql, name in zip(released, COLUMNS, strict=True)]
    columns += map(_quoted, more)
    for n, (dimension, name) in enumerate(column_names(dimensions).items()):
        columns.append(f"label{n} AS {_quoted(DIMENSION_PREFIX + name)}")
        if columns_of[dimension].keys:
            columns.append(f"key{n} AS {_quoted(KEY_PREFIX + name)}")
    order = [
        *(["period"] if query.unit else []),
        *(["label0"] if query.entity else []),
        "metric",
        *([slices.order, slices.value] if slices.are_used else []),
        *([segments.order, segments.value] if segments.are_used else []),
        # This breaks a tie between two groups whose joined labels are the same.
        *(labels if max(map(len, query.breakdowns), default=0) > 1 else []),
        *keys,
    ]
    # The texts that every row repeats are added after the sort, which would hold them in memory.
    in_order = f"FROM ({rows}) ORDER BY {', '.join(f'{each} NULLS LAST' for each in order)}"
    return f"SELECT {', '.join([*columns, *internal])} FROM ({in_order})"


class _CrossedColumns:
    """SQL for `slice_type` and `slice_value`, or for `segment_name` and `segment_value`."""

    def __init__(self, query: Query, is_chosen: Callable[[Dimension], bool]) -> None:
        names, dimensions = result_names(query.dimensions), query.dimensions
        chosen = [list(filter(is_chosen, each)) for each in ((), *query.breakdowns)]
        texts = ["|".join(names[each] for each in crossed) or "none" for crossed in chosen]
        values = [
            " || '|' || ".join(f"label{dimensions.index(each)}" for each in crossed) or "'all'"
            for crossed in chosen
        ]
        self.are_used = any(chosen)
        self.name = _case_by_number("level", list(map(literal, texts)))
        self.value = _case_by_number("level", values)
        self.order = _case_by_number("level", [str(sorted(texts).index(text)) for text in texts])


def _period_texts(plan: ComputePlan) -> tuple[str, str]:
    query = plan.query
    if query.unit:
        after = f"(period + INTERVAL 1 {query.unit})"
        # No reader of dates takes the year 10000.
        stop = f"CASE WHEN year({after}) > 9999 THEN '9999-12-31 23:59:59' "
        stop += f"ELSE {after}::VARCHAR END"
        return "period::VARCHAR", stop
    end = cut.end if query.end and (cut := plan.timeline.cut()) else query.end
    return literal(edge_text(query.start)), literal(edge_text(end))


def _case_by_number(column: str, choices: list[str]) -> str:
    if len(set(choices)) == 1:
        return choices[0]
    return f"CASE {column} {' '.join(f'WHEN {n} THEN {sql}' for n, sql in enumerate(choices))} END"


def _quoted(name: str) -> str:
    return exp.to_identifier(name, quoted=True).sql("duckdb")
