"""Runs one checked SELECT over the catalog's tables and a chat's earlier results."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

import sqlglot
from sqlglot import exp

from greenbook.agent import ResultStore
from greenbook.core.host import may_read_rows
from greenbook.core.result_view import AD_HOC_FACTS
from greenbook.core.text.printable import one_line
from greenbook.data.ad_hoc import AdHocFacts, AdHocResult
from greenbook.data.catalog import Catalog
from greenbook.data.coverage import dating_metrics
from greenbook.data.narration.scope import scope
from greenbook.data.result import Result, stored_result
from greenbook.data.values import Values
from greenbook.metrics import MetricCompute, QueryError, SelectResult, SpecCache

_MAX_LOOKUPS = 8


def run_select(sql: str, catalog: Catalog, store: ResultStore) -> AdHocResult:
    """An earlier result is a table whose name is its id."""
    named = set(re.findall(r"\w+", sql.lower())).intersection(store.ids())
    earlier = {name: each for name in sorted(named) if (each := stored_result(store.get(name)))}
    tables = {name: each.wide() for name, each in earlier.items()}
    engine = catalog.engine if may_read_rows.get() else MetricCompute(SpecCache())
    selected = engine.select(sql, tables=tables)
    tree = sqlglot.parse_one(sql, "duckdb")
    notes = [*_earlier_notes(earlier), *_unmatched_texts(tree, catalog)]
    is_limited = tree.find(exp.Limit, exp.Qualify) or any(e.is_partial for e in earlier.values())
    has_figure = tree.find(exp.AggFunc) and not earlier
    result = ad_hoc_result(selected)
    metrics, are_named = dating_metrics(result, engine.specs)
    if are_named and (days := engine.days_covered(metrics)):
        notes.append(f"The data runs from {days[0]} to {days[1]}.")
    facts = result.facts.model_copy(
        update={
            "notes": [*result.facts.notes, *notes],
            "constants": list(_constants(tree)),
            "is_limited": bool(is_limited),
            "can_be_a_metric": bool(has_figure),
        }
    )
    stored = result.table.replace_schema_metadata({AD_HOC_FACTS: facts.model_dump_json()})
    return AdHocResult(store.store_tabular(stored), result.table, facts)


def ad_hoc_result(selected: SelectResult) -> AdHocResult:
    """It is not stored, and so has no id."""
    table = selected.to_pyarrow()
    facts = AdHocFacts(
        statement=selected.statement,
        description=selected.description,
        row_count=selected.row_count,
        formats={name: each for name, each in selected.formats.items() if each},
        metrics=list(selected.metrics),
        notes=list(selected.notes),
    )
    return AdHocResult("", table, facts)


def _earlier_notes(earlier: Mapping[str, Result]) -> Iterator[str]:
    for name, each in earlier.items():
        part = ", which has only some of the rows" if each.is_partial else ""
        said = one_line(scope(each, as_markdown=False).partition(": ")[2], 300)
        yield f"{name} is an earlier result{part}: {said}"


def _constants(tree: exp.Expr) -> Iterator[str]:
    for each in (column for select in tree.find_all(exp.Select) for column in select.selects):
        if not each.find(exp.Column, exp.Star, exp.Query, exp.AggFunc, exp.Window):
            yield (each.alias or each.sql("duckdb")).casefold()


def _unmatched_texts(tree: exp.Expr, catalog: Catalog) -> Iterator[str]:
    """A misspelt value gives no error, only a true answer about no rows."""
    listed = {name.casefold(): each for name, each in catalog.table_columns().items()}
    tables = {e.alias_or_name.casefold(): e.name.casefold() for e in tree.find_all(exp.Table)}
    tests = [each for each in tree.find_all(exp.EQ, exp.NEQ, exp.In) if each.this]
    pairs = ((e.this, text) for e in tests for text in (e.expression, *e.expressions) if text)
    wanted = [(a, b) for a, b in pairs if isinstance(a, exp.Column) and b.is_string and b.name]
    for column, text in list(dict.fromkeys(wanted))[:_MAX_LOOKUPS]:
        owners = {
            table
            for alias, table in tables.items()
            if column.table.casefold() in ("", alias)
            for name, kind in listed.get(table, {}).items()
            if name.casefold() == column.name.casefold() and kind == "text"
        }
        if len(owners) != 1:
            continue
        own = exp.column(column.name, quoted=True)
        rows = exp.select(own).from_(exp.table_(owners.pop(), quoted=True))
        with suppress(QueryError):
            if not catalog.engine.select(rows.where(own.eq(text)).limit(1).sql("duckdb")).row_count:
                found = catalog.engine.select(rows.distinct().sql("duckdb")).to_pyarrow()
                values = Values(sorted(found.column(0).drop_null().to_pylist()))
                near = values.named(text.name) or values.nearest(text.name) or values.all[:8]
                shown = ", ".join(repr(one_line(each, 60)) for each in near)
                yield f"No row has {column.name} {text.sql()}. Its values include {shown}."
