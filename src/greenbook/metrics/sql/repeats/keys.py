"""Proof, from keys alone, that a term cannot repeat. Most statements then need no probe."""

from collections.abc import Callable, Collection, Iterator, Sequence

from sqlglot import exp

from greenbook.metrics.sql.repeats.terms import Path
from greenbook.metrics.sql.repeats.tree import (
    branches_of,
    conjuncts,
    free_columns,
    group_keys,
    is_grouped,
    sources_of,
)

KeyOf = Callable[[str], tuple[str, ...]]
"""A table's key by the table's name. It is empty unless the rows bear it out."""


def cannot_repeat(
    select: exp.Select, origins: Collection[Path], groups: Sequence[exp.Expr], key_of: KeyOf
) -> bool:
    """Whether a group and a row of each origin leave only one row of every source."""
    sources, fixed = sources_of(select), set[str]()
    for alias, branch in {path[0] for path in origins}:
        inner = [path[1:] for path in origins if path[0] == (alias, branch)]
        if branch is None or cannot_repeat(branches_of(sources[alias])[branch], inner, (), key_of):
            fixed.add(alias)
    equal = list(_equalities(select, {path[0][0] for path in origins}))
    known = {(each.table, each.name) for each in groups if isinstance(each, exp.Column)}
    while len(fixed) < len(sources):
        before = len(fixed), len(known)
        for column, value in equal:
            if all(
                each.table in fixed or each.table not in sources or (each.table, each.name) in known
                for each in free_columns(value)
            ):
                known.add((column.table, column.name))
        for alias in sources.keys() - fixed:
            if _is_one_row(sources[alias], {n for table, n in known if table == alias}, key_of):
                fixed.add(alias)
        if before == (len(fixed), len(known)):
            return False
    return True


def _equalities(select: exp.Select, present: set[str]) -> Iterator[tuple[exp.Column, exp.Expr]]:
    """Each column, with a value that decides it. A LEFT JOIN's hold only where it finds a row."""
    joins = select.args.get("joins") or ()
    if any(join.side not in ("", "LEFT") or join.method or join.kind == "ANTI" for join in joins):
        return
    clauses = [(select.args.get("where"), None)] + [
        (join.args.get("on"), join.alias_or_name if join.side else None) for join in joins
    ]
    for clause, optional in clauses:
        for test in conjuncts(clause):
            sides = (test.left, test.right) if isinstance(test, exp.EQ) else ()
            for column, value in zip(sides, reversed(sides), strict=True):
                if not isinstance(column, exp.Column):
                    continue
                # Compared with a number, the keys '1' and '01' are one. A float merges long ids.
                is_exact = value.meta.get("kind") in (None, column.meta.get("kind"))
                if optional in (None, column.table, *present) and (
                    is_exact
                    or (column.meta.get("kind") != "text" and value.meta["kind"] != "number")
                ):
                    yield column, value


def _is_one_row(source: exp.Expr, known: set[str], key_of: KeyOf) -> bool:
    match branches_of(source):
        case [inner]:
            values = [each.unalias() for each in inner.selects if each.alias_or_name in known]
            if is_grouped(inner):
                has_totals = inner.find(exp.Rollup, exp.Cube, exp.GroupingSets)
                return not has_totals and all(key in values for key in group_keys(inner))
            if inner.args.get("distinct") and len(values) == len(inner.selects):
                return True
            return cannot_repeat(inner, (), values, key_of)
    key = key_of(source.name) if known and source.meta.get("has_key") else ()
    return bool(key) and known.issuperset(key)
