"""The listed columns of the rows that a metric counts."""

from dataclasses import replace

from sqlglot import exp

from greenbook.metrics.calendar import short_text
from greenbook.metrics.errors import QueryError
from greenbook.metrics.query import Query
from greenbook.metrics.select.description import fitted
from greenbook.metrics.select.expansion import plain_measures, table_of
from greenbook.metrics.select.limits import within_limits
from greenbook.metrics.select.result import SelectResult, first_rows
from greenbook.metrics.select.tables import listed_table
from greenbook.metrics.specs.expressions import parse_condition
from greenbook.metrics.sql.access import ScopedTables
from greenbook.metrics.sql.dimensions import Dimensions
from greenbook.metrics.sql.joins import Joins
from greenbook.metrics.sql.time_column import time_column_of
from greenbook.metrics.sql.zones import in_zone


def rows_behind(query: Query, tables: ScopedTables, limit: int) -> SelectResult:
    specs = tables.specs
    metric = specs.get_metric(query.metrics[0])
    if isinstance(found := plain_measures(metric, specs), str):
        raise QueryError(f"The rows behind '{metric.name}' cannot be listed, because {found}.")
    measures = list(found.values())
    if len({each.times for each in measures}) > 1:
        parts = " or ".join(dict.fromkeys(each.spec.name for each in measures))
        raise QueryError(f"'{metric.name}' counts different sets of rows. Ask for {parts}.")
    spec = measures[0].spec
    joins = Joins.of(spec, tables)
    table_spec = max(table_of(spec, specs), key=lambda each: bool(each.columns))
    table, time = listed_table(table_spec, joins.root), time_column_of(spec, joins)
    query = replace(query, filters=query.filters + query.share_of)
    conditions = Dimensions(joins, time).conditions(query)
    said = [str(each) for each in (*query.filters, query.where) if each]
    if all(each.conditions for each in measures):  # a row counts if it does in any measure
        own = [
            exp.and_(*(parse_condition(each.where or "", qualified=True) for each in m.conditions))
            for m in measures
        ]
        conditions.append(joins.bind(exp.or_(*dict.fromkeys(own))))
    if time:
        conditions += time.window(query.start, query.end)
        edges = {"from": query.start, "before": query.end}
        said += [f"{word} {short_text(edge)}" for word, edge in edges.items() if edge]
    columns = [
        in_zone(joins.root.column(name), tables.zone).as_(name, quoted=True)
        for name in table.columns
    ]
    select = joins.select(columns, conditions)
    if key := [joins.root.column(name) for name in table_spec.key if table.spelling(name)]:
        select = select.order_by(*key)
    with within_limits():
        joins.check_keys()
        rows, count = first_rows(select, limit, lambda each: joins.backend.run_limited(each, {}))
    sql = select.sql(joins.backend.dialect, pretty=True)
    description = fitted([f"rows of {table.name} behind {metric.name}", *said])
    notes = tuple(table.problems.values())
    return SelectResult(
        rows, sql, sql, description, count, (table.name,), (metric.name,), {}, notes
    )
