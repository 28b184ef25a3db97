"""A query that has a row only if a term counts twice in a group."""

from collections.abc import Sequence
from itertools import count

from sqlglot import exp

from greenbook.metrics.sql.repeats.keys import KeyOf
from greenbook.metrics.sql.repeats.terms import Path, Term
from greenbook.metrics.sql.repeats.tree import (
    branches_of,
    conjuncts,
    free_columns,
    is_grouped,
    sources_of,
)


def probe(rows: exp.Select, term: Term, groups: Sequence[exp.Expr], key_of: KeyOf) -> exp.Select:
    rows = rows.copy()
    ids, guards = _Tracer(term, key_of).trace(rows, ())
    keys = [*ids, *(each.copy() for each in groups if each.find(exp.Column))]
    rows.set("expressions", [exp.Literal.number(1).as_("_found")])
    return rows.where(_is_there(ids), *guards).group_by(*keys).having("COUNT(*) > 1")


def in_context(found: exp.Select, select: exp.Expr) -> exp.Select:
    """Run the probe of a correlated subquery for each row of the queries around it."""
    while free_columns(found) and (outer := select.parent_select):
        if any(column.table in sources_of(outer) for column in free_columns(found)):
            tests = conjuncts(outer.args.get("where"))
            others = [test for test in tests if not any(node is select for node in test.walk())]
            found = rows_of(outer, where=False).where(*others, exp.Exists(this=found))
        select = outer
    names = {table.name for table in found.find_all(exp.Table)}
    recursive = {cte.alias: cte for cte in select.root().find_all(exp.CTE)}
    if names & recursive.keys():
        ctes = [cte.copy() for cte in recursive.values()]
        found.set("with_", exp.With(expressions=ctes, recursive=True))
    return found


def rows_of(select: exp.Select, *, where: bool = True, grouped: bool = False) -> exp.Select:
    """A SELECT's rows before they are grouped, or else before they are ranked and cut."""
    kept = ["from_", "joins", *["where"] * where, *["group", "having"] * grouped]
    parts = {name: part for name, part in select.copy().args.items() if name in kept}
    return exp.Select(expressions=[exp.Literal.number(1).as_("_found")], **parts)


class _Tracer:
    """Gives each row of a term's origins an id, and carries it up through the subqueries."""

    def __init__(self, term: Term, key_of: KeyOf) -> None:
        self._term, self._key_of = term, key_of
        self._names = (f"_id{number}" for number in count())

    def trace(self, select: exp.Select, at: Path) -> tuple[list[exp.Expr], list[exp.Expr]]:
        """Change the SELECT's sources in place. Return its ids, and the tests for rows to count."""
        term, depth = self._term, len(at)
        ids: list[exp.Expr] = []
        guards = [guard.copy() for path, guard in term.guards if path == at]
        paths = [*term.origins, *(path for path, _ in term.guards)]
        steps = {path[depth] for path in paths if path[:depth] == at and len(path) > depth}
        sources = sources_of(select)
        branches = {alias: branches_of(source) for alias, source in sources.items()}
        for alias, number in sorted(steps, key=lambda step: (step[1] is None, str(step))):
            if number is None:
                ids += self._own_ids(sources[alias])
                continue
            path = (*at, (alias, number))
            column = exp.column(self._carried(branches[alias], number, path), alias)
            if any(origin[: depth + 1] == path for origin in term.origins):
                ids.append(column)
            guards.append(column.is_(exp.null()).not_())
        return ids, guards

    def _own_ids(self, source: exp.Expr) -> list[exp.Expr]:
        alias, name = source.alias_or_name, next(self._names)
        if source.meta.get("has_key") and (key := self._key_of(source.name)):
            return [exp.column(each, alias, quoted=True) for each in key]
        numbered = exp.select("*", f"ROW_NUMBER() OVER (ORDER BY 1) AS {name}")
        if isinstance(source, exp.Lateral):
            source = source.this
        inner, joins = source.copy(), source.args.get("joins")
        inner.set("joins", None)
        rows = numbered.from_(inner).subquery(source.alias and exp.to_identifier(alias, True))
        rows.set("joins", joins)
        source.replace(rows)
        # A lateral subquery numbers its rows anew for each row that it reads.
        return [exp.column(name, alias), *(each.copy() for each in free_columns(inner))]

    def _carried(self, branches: list[exp.Select], number: int, path: Path) -> str:
        """Add a column with one id to a subquery. It is NULL on the rows that do not count."""
        select, name = branches[number], next(self._names)
        ids, guards = self.trace(select, path)
        parts: list[exp.Expr] = [_ours(exp.cast(each, "TEXT")) for each in ids]
        value = _ours(
            exp.func("CONCAT_WS", "'|'", *parts or [exp.Literal.string("")], dialect="duckdb")
        )
        if tests := [*guards, *([_is_there(ids)] if ids else [])]:
            value = exp.case().when(exp.and_(*tests), value)
        for other in branches:
            if other is not select:
                other.select(_ours(exp.cast(exp.null(), "TEXT")).as_(name), copy=False)
        names = [exp.column(each, quoted=True) for each in select.named_selects]
        distinct = select.args.get("distinct")
        if path in self._term.totals:  # a total stands for all of its rows
            select.select(_ours(exp.ArrayAgg(this=value)).as_(name), copy=False)
            _wrap(select, [*names, _ours(exp.Explode(this=exp.column(name))).as_(name)])
        elif is_grouped(select):
            select.select(_only(value).as_(name), copy=False)
        else:
            select.select(value.as_(name), copy=False)
            if distinct and not distinct.args.get("on"):
                _wrap(select, [*names, _only(exp.column(name)).as_(name)])
                select.group_by(*(each.copy() for each in names), copy=False)
        return name


def _is_there(ids: list[exp.Expr]) -> exp.Expr:
    return exp.or_(*(each.is_(exp.null()).not_() for each in ids))


def _ours(call: exp.Expr) -> exp.Expr:
    """Ids are only compared with each other, so any engine may make them in its own way."""
    call.meta["is_portable"] = True
    return call


def _only(value: exp.Expr) -> exp.Expr:
    """A group's id, if it has just one. A value that several rows share belongs to none."""
    least = exp.Min(this=value.copy())
    return exp.case().when(least.eq(exp.Max(this=value.copy())), least)


def _wrap(select: exp.Select, columns: list[exp.Expr]) -> None:
    inner = select.copy().subquery("_inner", copy=False)
    select.args.clear()
    select.select(*columns, copy=False).from_(inner, copy=False)
