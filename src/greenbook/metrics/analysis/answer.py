"""Builds the final table from aggregates, by applying each option of the query in turn."""

from collections.abc import Callable, Sequence
from datetime import datetime

import pyarrow as pa
from sqlglot import exp

from greenbook.metrics.analysis.cells import Cells
from greenbook.metrics.analysis.peers import COMPARISON, DISTRIBUTION, DRIVERS, Peers
from greenbook.metrics.analysis.ties import TIE_COLUMNS, Tie, without_tied_out
from greenbook.metrics.analysis.whole import SHARE_COMPARISON, Whole
from greenbook.metrics.calendar import edge_text
from greenbook.metrics.naming import (
    COLUMNS,
    DIMENSION_PREFIX,
    KEY_PREFIX,
    column_names,
    result_names,
)
from greenbook.metrics.plan import Aggregates, ComputePlan, Members
from greenbook.metrics.query import Dimension, Query
from greenbook.metrics.sql.in_memory import fetch, literal, one_of


def build_result(
    plan: ComputePlan,
    aggregates: list[Aggregates],
    members: list[Members],
    periods: list[datetime],
    whole: Whole | None,
) -> tuple[pa.Table, list[Tie]]:
    """Return the result's table and its ties. `periods` lists the periods that `fill` adds."""
    cells = Cells(plan, aggregates, periods, whole.table if whole else None, members)
    query, steps, peers = plan.query, cells.steps, Peers(plan.query, cells)
    if whole:
        whole.add_shares(cells)
    for n, name in enumerate(query.metrics):
        if query.compare:
            peers.add_comparison(n)
        if ratio := plan.ratios.get(name):
            peers.add_mix_and_rate(ratio, n)
        elif query.drivers:
            peers.add_contribution(n)
        if query.share:
            peers.add_share(n)
        if query.average:
            peers.add_mean(n)
    # This follows the shares, which are of all the rows, and comes before the ranks.
    if query.having:
        steps.keep(_having(plan, cells))
    if query.count:
        # A group that `fill` added to a period was not there, unless a threshold picks it out.
        skips_filled = query.dimensions and not query.having
        found = (
            cells.found(plan.formulas[name]) if skips_filled else f"has{n}"
            for n, name in enumerate(query.metrics)
        )
        peers.add_count(" OR ".join(found))
    for n in range(len(query.metrics)) if query.distribution else ():
        peers.add_distribution(n)
    if query.ranking:
        peers.keep_ranked()
    more = [
        *(COMPARISON if query.compare else ()),
        *(DRIVERS if query.drivers else ()),
        *(["share"] if query.share or whole else ()),
        *(SHARE_COMPARISON if query.compare and whole else ()),
        *(["mean"] if query.average else ()),
        *(["group_count"] if query.count else ()),
        *(DISTRIBUTION if query.distribution else ()),
        *(["rank"] if query.ranking else ()),
    ]
    select = layout_sql(plan, steps.last, more, TIE_COLUMNS if query.ranking else ())
    table = fetch(steps.sql(select), cells.tables)
    return without_tied_out(table, query, plan.calendar) if query.ranking else (table, [])


def _having(plan: ComputePlan, cells: Cells) -> str:
    """Return the SQL condition for `having`. It spares totals, unless every row is a total."""
    query, tests = plan.query, []
    for wanted in query.having:
        # Sums of floats are a little off, which must not decide a test at its very limit.
        value = f"printf('%.13g', {cells.value(plan.formulas[str(wanted.field)])})::DOUBLE"
        numbers = ", ".join(f"'{number!r}'::DOUBLE" for number in wanted.values)
        tests.append(f"{value} {wanted.operator} ({numbers})")
    totals = [0] if query.breakdowns and not query.entity else []
    return f"{one_of('level', totals)} OR ({' AND '.join(tests)})"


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
