"""Refuses a statement in which a row counts more than once towards one figure."""

from collections.abc import Callable, Iterator
from functools import cache

from sqlglot import exp

from greenbook.core.text.printable import one_line
from greenbook.metrics.errors import QueryError
from greenbook.metrics.specs.select import named_tables
from greenbook.metrics.sql.repeats.keys import cannot_repeat
from greenbook.metrics.sql.repeats.probe import in_context, probe, rows_of
from greenbook.metrics.sql.repeats.terms import Term, countable, own_rows, terms_in, value_of
from greenbook.metrics.sql.repeats.tree import (
    Relation,
    branches_of,
    calls_in,
    expanded,
    group_keys,
    is_grouped,
    sources_of,
    window_of,
    wrapped,
)


class RepeatedRowsError(QueryError):
    def __init__(self, call: exp.Expr, tables: list[str], fix: str | None = None) -> None:
        self.call, self.tables = call, tables
        value = value_of(call)
        is_rows = value is None or not value.find(exp.Column)
        marked = call.copy()
        marked.set("this", exp.func("REPEATED", call.this or exp.Star()))
        meant = "REPEATED(...) around its value" if call.expressions else _text(marked)
        names = " and ".join(f"'{name}'" for name in tables)
        if not fix and (is_rows or isinstance(call, exp.Count | exp.CountIf)):
            fix = "Count one table's key with COUNT(DISTINCT ...), or count each in its own WITH."
        fix = fix or (
            f"Aggregate {names} without that join: filter with EXISTS or IN, or first group the "
            "other table in a WITH, to one row for each value that it is joined by."
        )
        super().__init__(
            f"{_text(call)} would count some rows of {names} more than once, because a join "
            f"repeats them. {fix} If each repeat is meant to count, write {meant}."
        )


def check_repeats(
    statement: exp.Query,
    relation: Callable[[str], Relation],
    has_rows: Callable[[exp.Select], bool],
) -> None:
    """`has_rows` runs a probe, which names tables and columns as the statement does."""

    @cache
    def key_of(name: str) -> tuple[str, ...]:
        key = [exp.column(each, name, quoted=True) for each in relation(name).key]
        if not key:
            return ()
        is_bad = exp.or_("COUNT(*) > 1", *(each.is_(exp.null()) for each in key))
        rows = exp.select("1 AS _found").from_(exp.table_(name, quoted=True))
        return () if has_rows(rows.group_by(*key).having(is_bad)) else relation(name).key

    if not _has_join(statement, relation):
        return
    has_rows = cache(has_rows)  # aggregates of one table share a probe
    for select in list(expanded(statement, relation).find_all(exp.Select)):
        for call in calls_in(select):
            if (value := value_of(call)) is None:
                continue
            rows, value, groups = _rows_for(select, call, value)
            for choices in _choices(rows, value, call):
                if any(cannot_repeat(rows, term.origins, groups, key_of) for term in choices):
                    continue
                probes = (probe(rows, term, groups, key_of) for term in choices)
                if all(has_rows(in_context(each, select)) for each in probes):
                    names = {name for term in choices for name in _names(rows, term)}
                    raise RepeatedRowsError(call, sorted(names))


def _has_join(tree: exp.Query, relation: Callable[[str], Relation]) -> bool:
    definitions = (relation(node.name).definition for node in named_tables(tree))
    return bool(tree.find(exp.Join)) or any(d and _has_join(d, relation) for d in definitions)


def _rows_for(
    select: exp.Select, call: exp.Expr, value: exp.Expr
) -> tuple[exp.Select, exp.Expr, list[exp.Expr]]:
    """The rows that an aggregate takes, its value on each, and what divides them into groups."""
    whole = wrapped(call)
    tests = [whole.expression.this] if isinstance(whole, exp.Filter) else []
    if value.find(exp.Column) and not isinstance(value, exp.Tuple):
        tests.append(exp.paren(value).is_(exp.null()).not_())
    if not (window := window_of(call)):
        return rows_of(select).where(*(t.copy() for t in tests)), value, group_keys(select)
    named = {each.name: each for each in select.args.get("windows") or ()}
    groups = list(named.get(window.alias, window).args.get("partition_by") or ())
    if not is_grouped(select):
        return rows_of(select).where(*(t.copy() for t in tests)), value, groups
    inner, parts = rows_of(select, grouped=True), [value, *groups]
    if inner.args.get("group"):
        inner.set("group", exp.Group(expressions=[key.copy() for key in group_keys(select)]))
    inner.select(*(part.as_(f"_part{n}") for n, part in enumerate(parts)), copy=False)
    first, *others = (exp.column(f"_part{n}", "_groups") for n in range(len(parts)))
    return exp.Select().from_(inner.subquery("_groups")), first, list(others)


def _choices(rows: exp.Select, value: exp.Expr, call: exp.Expr) -> Iterator[list[Term]]:
    """Lists of terms, in each of which one must not repeat. A count may be of any table."""
    for term in terms_in(rows, value, is_sum=isinstance(call, exp.Sum)):
        if term.origins:
            yield [term]
        elif alias := call.meta.get("counts"):  # a metric says whose rows it counts
            yield [own_rows(alias) * term]
        elif tables := countable(rows):
            yield [table * term for table in tables]


def _names(rows: exp.Select, term: Term) -> Iterator[str]:
    for path in term.origins:
        select = rows
        for alias, branch in path:
            source = sources_of(select)[alias]
            if branch is None:
                yield source.meta.get("name", alias)
            else:
                select = branches_of(source)[branch]


def _text(call: exp.Expr) -> str:
    plain = call.copy()
    for name in plain.find_all(exp.Identifier):
        name.set("quoted", not name.name.isidentifier())
    return one_line(plain.sql("duckdb"), 120)
