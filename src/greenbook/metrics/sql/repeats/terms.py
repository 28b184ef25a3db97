"""Whose rows an aggregate's value belongs to.

A value is a sum of terms. `l.Quantity * t.Price + i.Freight` has one that belongs to a pair of rows
of `l` and `t`, and one that belongs to a row of `i`. Each must count once in a group.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import product

from sqlglot import exp

from greenbook.metrics.specs.allowed import is_marked
from greenbook.metrics.sql.operands import TIMES
from greenbook.metrics.sql.repeats.tree import (
    branches_of,
    free_columns,
    is_grouped,
    sources_of,
    window_of,
)

Path = tuple[tuple[str, int | None], ...]
"""Each step is an alias, with the branch to enter, or with None for that source's own rows."""

_MAX_TERMS = 64
_PICKS = (exp.Min, exp.Max, exp.AnyValue, exp.First, exp.Last)
_UNCHANGED_BY_REPEATS = (
    *(*_PICKS, exp.ArgMin, exp.ArgMax, exp.LogicalAnd, exp.LogicalOr, exp.ApproxDistinct),
    *(exp.BitwiseAndAgg, exp.BitwiseOrAgg, exp.Grouping),
    # These show rows or their places, and hide nothing in a figure.
    *(exp.ArrayAgg, exp.GroupConcat, exp.Lag, exp.Lead, exp.FirstValue, exp.LastValue),
    *(exp.NthValue, exp.Rank, exp.DenseRank, exp.PercentRank, exp.CumeDist, exp.Ntile),
)


@dataclass(frozen=True)
class Term:
    origins: frozenset[Path] = frozenset()  # none for a constant, which only counts rows
    guards: tuple[tuple[Path, exp.Expr], ...] = ()  # it counts where these hold, each in its SELECT
    totals: frozenset[Path] = frozenset()  # the grouped SELECTs that add it up on the way

    def __mul__(self, other: "Term") -> "Term":
        return Term(
            self.origins | other.origins, self.guards + other.guards, self.totals | other.totals
        )

    def under(self, alias: str, branch: int) -> "Term":
        step = ((alias, branch),)
        return Term(
            frozenset(step + path for path in self.origins),
            tuple((step + path, guard) for path, guard in self.guards),
            frozenset(step + path for path in self.totals),
        )


def own_rows(alias: str) -> Term:
    return Term(frozenset({((alias, None),)}))


def value_of(call: exp.Expr) -> exp.Expr | None:
    """What an aggregate takes from each row, or None if repeats cannot change it."""
    if isinstance(call, _UNCHANGED_BY_REPEATS):
        return None
    if isinstance(call.parent, exp.WithinGroup):
        values = [each.this for each in call.parent.expression.expressions]
    else:
        values = [e.this if isinstance(e, exp.Order) else e for e in call.iter_expressions()]
    if any(isinstance(value, exp.Distinct) or is_marked(value) for value in values):
        return None
    if not values or isinstance(values[0], exp.Star):
        return exp.Literal.number(1)
    if isinstance(call, exp.CountIf):
        return exp.case().when(values[0], "1")
    return values[0] if len(values) == 1 else exp.Tuple(expressions=[v.copy() for v in values])


def terms_of(
    value: exp.Expr, of_column: Callable[[exp.Column], list[Term]], *, is_sum: bool
) -> list[Term]:
    """Only a sum falls into parts at + and -. An average of differences is about pairs of rows."""

    def terms(node: exp.Expr | None) -> list[Term]:
        match node:
            case None | exp.Null():
                return []
            case _ if is_marked(node) or (node.is_number and not node.to_py()):
                return []
            case exp.Column():
                return of_column(node)
            case exp.Paren() | exp.Neg() | exp.Cast() | exp.Round() | exp.Nullif() | exp.Filter():
                return terms(node.this)
            case exp.Coalesce() if not any(map(free_columns, node.expressions)):
                return terms(node.this)
            case exp.Add() | exp.Sub() if is_sum and not _is_time(node.left):
                return list(dict.fromkeys(terms(node.left) + terms(node.right)))
            case exp.Mul() | exp.Div():
                return _product([terms(node.left), terms(node.right)])
            case exp.If():
                return chosen(exp.Case(ifs=[node.copy()]), node.args.get("false"))
            case exp.Case():
                return chosen(node.copy(), node.args.get("default"))
            case exp.Predicate() | exp.Connector() | exp.Not():
                return [Term(guards=(((), node),))] if is_sum else [Term()]
            case exp.Sum() if is_sum and not window_of(node) and value_of(node):
                return [each * Term(totals=frozenset({()})) for each in terms(node.this)]
            case _ if isinstance(node, _PICKS):
                return terms(node.this)
            case exp.AggFunc() | exp.Window():
                return []  # a new figure, which belongs to the row that holds it
            case exp.Query():
                return _product(map(of_column, free_columns(node)))
        return _product(terms(each) or [Term()] for each in node.iter_expressions())

    def chosen(case: exp.Case, default: exp.Expr | None) -> list[Term]:
        results = [default, *(branch.args["true"] for branch in case.args["ifs"])]
        for number, branch in enumerate(case.args["ifs"], 1):
            branch.set("true", exp.Literal.number(number))
            branch.set("false", None)
        case.set("default", exp.Literal.number(0))
        return [
            term * Term(guards=(((), case.eq(number)),))
            for number, result in enumerate(results)
            for term in terms(result)
        ]

    return terms(value)


def terms_in(select: exp.Select, value: exp.Expr, *, is_sum: bool) -> list[Term]:
    """The terms of a value in this SELECT, followed through its subqueries to their tables."""
    sources = sources_of(select)

    def of_column(column: exp.Column) -> list[Term]:
        if column.table not in sources:  # an outer query's, and so constant here
            return [Term()]
        own, branches = own_rows(column.table), branches_of(sources[column.table])
        if not branches or column.name not in branches[0].named_selects:
            return [own]
        found, position = [], branches[0].named_selects.index(column.name)
        for number, branch in enumerate(branches):
            inner = branch.selects[position].unalias()
            terms = terms_in(branch, inner, is_sum=is_sum)
            if merges_rows(branch) or inner.find(exp.Window):
                # A guard that holds for some of a group's rows says nothing of the group.
                terms = [each for each in terms if each.origins and not _tests_groups(each)]
                found += [] if is_marked(inner) else [own]
            found += [each.under(column.table, number) for each in terms]
        return list(dict.fromkeys(found))

    return terms_of(value, of_column, is_sum=is_sum)


def countable(select: exp.Select) -> list[Term]:
    """Each table whose rows a COUNT(*) may be counting."""
    found = []
    for alias, source in sources_of(select).items():
        match branches_of(source):
            case _ if isinstance(source.parent, exp.Join) and source.parent.is_semi_or_anti_join:
                pass
            case [inner] if sources_of(inner) and not (
                merges_rows(inner) or source.meta.get("is_table")
            ):
                found += [each.under(alias, 0) for each in countable(inner)]
            case _:
                found.append(own_rows(alias))
    return found


def merges_rows(select: exp.Select) -> bool:
    return is_grouped(select) or bool(select.args.get("distinct"))


def _tests_groups(term: Term) -> bool:
    return any(not path and guard.find(exp.AggFunc, exp.Window) for path, guard in term.guards)


def _product(factors: Iterable[list[Term]]) -> list[Term]:
    found = [Term()]
    for terms in factors:
        found = list(dict.fromkeys(a * b for a, b in product(found, terms)))
        if len(found) > _MAX_TERMS:  # without their guards they are few, and no less strict
            found = list(dict.fromkeys(Term(each.origins, (), each.totals) for each in found))
    return found


def _is_time(node: exp.Expr) -> bool:
    """The time between two dates is one figure, and not two terms."""
    if isinstance(node := node.unnest(), exp.Cast):
        return node.to.is_type(*exp.DataType.TEMPORAL_TYPES)
    return any(column.meta.get("kind") in TIMES for column in node.find_all(exp.Column))
