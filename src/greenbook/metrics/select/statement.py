"""From the text of a statement to its result."""

from datetime import date

import pyarrow as pa
from sqlglot import exp

from greenbook.metrics.errors import QueryError
from greenbook.metrics.select.description import describe
from greenbook.metrics.select.expansion import (
    expand_metrics,
    is_metric_call,
    mark_metrics,
    metric_of,
)
from greenbook.metrics.select.limits import check_text_growth, within_limits
from greenbook.metrics.select.names import resolved
from greenbook.metrics.select.repeats import check_joins
from greenbook.metrics.select.result import SelectResult, first_rows
from greenbook.metrics.select.runner import Runner
from greenbook.metrics.select.tables import Tables
from greenbook.metrics.select.times import localize
from greenbook.metrics.specs.select import named_tables, read_select
from greenbook.metrics.sql.lineage import columns_with_origins
from greenbook.metrics.sql.numerals import with_numbers


def run_select(text: str, tables: Tables, today: date, limit: int) -> SelectResult:
    try:
        return _run(text, tables, today, limit)
    except RecursionError:
        raise QueryError("The statement is nested too deeply. Simplify it.") from None


def _run(text: str, tables: Tables, today: date, limit: int) -> SelectResult:
    specs, runner, ran = tables.specs, Runner(tables), list[str]()
    written = read_select(text, "The statement", _is_allowed_ad_hoc)
    check_text_growth(written)
    mark_metrics(written, specs)
    tree, names = resolved(written, tables)
    outputs = zip(names, (metric_of(each, specs) for each in tree.selects), strict=True)
    formats = {name: spec.format for name, spec in outputs if spec and spec.format}
    used = [each.meta["metric"] for each in written.dfs() if "metric" in each.meta]

    def run(query: exp.Query) -> pa.Table:
        table = runner.run(query)
        ran.append(runner.last_sql)
        return table

    with within_limits(text):
        _read_numbers(tree, tables)
        expand_metrics(tree, tables)
        localize(tree, today, tables.zone)
        notes = check_joins(tree, tables)
        table, count = first_rows(tree, limit, run)
    if len(names) == table.num_columns and not tree.is_star:
        table = table.rename_columns(names)
    read = tuple(dict.fromkeys(tables.get(node.name).name for node in named_tables(tree)))
    has_star = any(not isinstance(star.parent, exp.Count) for star in written.find_all(exp.Star))
    notes += tuple(text for name in read if has_star for text in tables.get(name).problems.values())
    metrics = tuple(dict.fromkeys(used))
    return SelectResult(
        table, text, ran[0], describe(written, read), count, read, metrics, formats, notes
    )


def _read_numbers(tree: exp.Query, tables: Tables) -> None:
    for column, origin in columns_with_origins(tree, tables.stored):
        if "numerals" in origin.meta:
            column.meta["numerals"] = origin.meta["numerals"]
    with_numbers(tree)


def _is_allowed_ad_hoc(node: exp.Expr) -> bool:
    """These could not be in a table's `sql`, which must end, and give the same rows each time."""
    return isinstance(node, exp.With | exp.Rand) or is_metric_call(node)
