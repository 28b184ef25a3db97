"""The check over a catalog's tables: for a statement, a table's own `sql`, and a metric."""

from collections.abc import Callable, Iterable
from functools import cache

from sqlglot import exp

from greenbook.metrics.catalog.cache import SpecCache
from greenbook.metrics.formula import TableMeasure
from greenbook.metrics.specs.allowed import is_marked
from greenbook.metrics.specs.expressions import parse_condition
from greenbook.metrics.specs.model import TableSpec
from greenbook.metrics.specs.select import parse_select, tables_in
from greenbook.metrics.sql.catalog_table import StoredTables, with_real_tables
from greenbook.metrics.sql.joins import Joins
from greenbook.metrics.sql.repeats.check import RepeatedRowsError, check_repeats
from greenbook.metrics.sql.repeats.terms import own_rows, terms_of, value_of
from greenbook.metrics.sql.repeats.tree import Relation, calls_in, conjuncts, wrapped
from greenbook.metrics.sql.table import SourceTable


def relation_of(spec: TableSpec, table: SourceTable) -> Relation:
    columns = {n.lower(): kind for n, kind in table.columns.items() if n not in table.problems}
    key = tuple(name.lower() for name in spec.key)
    return Relation(
        spec.name,
        columns,
        key if columns.keys() >= set(key) else (),
        parse_select(spec.sql) if spec.sql else None,
    )


def check_table_sql(spec: TableSpec, tables: StoredTables) -> None:
    try:
        if spec.sql:
            _check(parse_select(spec.sql), tables)
    except RepeatedRowsError as error:
        raise spec.origin.error("sql", f"In the table '{spec.name}', {error}") from None


def check_measures(measures: Iterable[TableMeasure], joins: Joins) -> None:
    """Look at all of a metric's rows, so that it is right or refused whatever the query."""
    for spec in filter(None, [joins.spec, *(path[-1].end for path in joins.paths().values())]):
        check_table_sql(spec, joins.tables)
    for measure in measures:
        tests = [parse_condition(each.where or "", qualified=True) for each in measure.conditions]
        for field, tree in (("numerator", measure.numerator), ("denominator", measure.denominator)):
            for call in calls_in(tree) if tree else ():
                try:
                    _check_joined(call, tests, joins)
                    _check_derived(call, tests, joins)
                except RepeatedRowsError as error:
                    fix = f"Define it on '{error.tables[0]}' instead."
                    text = f"In '{measure.spec.name}', {RepeatedRowsError(call, error.tables, fix)}"
                    raise measure.spec.origin.error(field, text) from None


def repeats_on_purpose(tree: exp.Expr, tables: Iterable[str], specs: SpecCache) -> bool:
    """Whether it has `REPEATED`, or the `sql` of one of these tables does."""
    texts = [
        text
        for name in tables
        if (spec := specs.find("table", name)) and (text := getattr(spec, "sql", None))
    ]
    return any(map(is_marked, tree.walk())) or any(
        repeats_on_purpose(parse_select(text), tables_in(text), specs) for text in texts
    )


def _check(statement: exp.Query, tables: StoredTables) -> None:
    spec = tables.specs.get_table
    table: Callable[[str], SourceTable] = cache(lambda name: tables.open(spec(name)))

    def run(probe: exp.Select) -> bool:
        inputs = {node.name: table(node.name) for node in probe.find_all(exp.Table)}
        first, *others = inputs.values()
        real = with_real_tables(probe.limit(1), inputs, first.backend.dialect, tables.zone)
        return bool(first.probe(real, *others))

    check_repeats(statement, lambda name: relation_of(spec(name), table(name)), run)


def _check_joined(call: exp.Expr, tests: list[exp.Expr], joins: Joins) -> None:
    """No join repeats the metric's own rows, so only a term without them needs a probe."""
    if (value := value_of(call)) is None or not any(c.table for c in value.find_all(exp.Column)):
        return
    if isinstance(whole := wrapped(call), exp.Filter):
        tests = [*tests, whole.expression.this]
    value, paths = joins.resolve(value), joins.paths()
    for term in terms_of(value, lambda c: [own_rows(c.table)], is_sum=isinstance(call, exp.Sum)):
        aliases = sorted(path[0][0] for path in term.origins)
        if not aliases or joins.root.alias in aliases:
            continue
        keys = [column for alias in aliases for column in joins.key_at(paths[alias])]
        kept = [
            *map(joins.bind, tests),
            *(joins.portable(guard.copy()) for _, guard in term.guards),
        ]
        is_there = exp.or_(*(each.is_(exp.null()).not_() for each in keys))
        rows = joins.select([key.as_(f"_key{n}") for n, key in enumerate(keys)], [*kept, is_there])
        probe = exp.select("1 AS _found").from_(rows.subquery("_rows"))
        probe = probe.group_by(*rows.named_selects).having("COUNT(*) > 1")
        if joins.root.probe(probe.limit(1), *map(joins.table_at, joins.paths().values())):
            raise RepeatedRowsError(call, [paths[alias][-1].end.name for alias in aliases])


def _check_derived(call: exp.Expr, tests: list[exp.Expr], joins: Joins) -> None:
    """Follow the columns of a table made by `sql` back to the tables that they come from."""
    value, spec = value_of(call), joins.spec
    if not (spec and spec.sql and value and value.find(exp.Column)):
        return

    def is_own(node: exp.Expr) -> bool:
        return all(column.table in ("", spec.name) for column in node.find_all(exp.Column))

    if is_own(wrapped(call)):
        own = [test for each in tests for test in conjuncts(each) if is_own(test)]
        rows = exp.select(wrapped(call).copy()).from_(exp.table_(spec.name, quoted=True))
        _check(parse_select(rows.where(*own).sql("duckdb")), joins.tables)
