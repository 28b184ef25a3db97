"""What is known of an expression's operands, and how to put others in their place."""

from collections.abc import Callable

from sqlglot import exp

from greenbook.metrics.sources.backend import ColumnKind

TIMES = (ColumnKind.DATE, ColumnKind.TIMESTAMP, ColumnKind.INSTANT)
ORDERINGS = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between)
COMPARISONS = (*ORDERINGS, exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ, exp.In)
_PASS_ON = (
    *(exp.Paren, exp.Alias, exp.Filter, exp.Window, exp.IgnoreNulls, exp.Order, exp.Subquery),
    *(exp.Min, exp.Max, exp.ArgMin, exp.ArgMax, exp.AnyValue, exp.First, exp.Last, exp.Median),
    *(exp.FirstValue, exp.LastValue, exp.NthValue, exp.Any, exp.All),
)


def kind_of(node: exp.Expr) -> ColumnKind | None:
    """Return a column's kind. It is known only for a column that a `SourceTable` made."""
    return node.meta.get("kind") if isinstance(node, exp.Column) else None


def alternatives(node: exp.Expr) -> list[exp.Expr]:
    """The operands of which this gives one as its value, so that all have its type."""
    found: list[exp.Expr | None] = []
    match node:
        case exp.Coalesce() | exp.Greatest() | exp.Least() | exp.Nullif():
            found = [*node.iter_expressions()]
        case exp.Case():
            found = [*(each.args["true"] for each in node.args["ifs"]), node.args.get("default")]
        case exp.If() if not isinstance(node.parent, exp.Case):
            found = [node.args["true"], node.args.get("false")]
        case exp.Lag() | exp.Lead():
            found = [node.this, node.args.get("default")]
        case exp.Select() if len(node.selects) == 1:
            found = [node.selects[0]]
        case _ if isinstance(node, _PASS_ON):
            found = [node.this]
    return [each for each in found if each]


def wrap(node: exp.Expr, change: Callable[[exp.Expr], exp.Expr]) -> None:
    """Put `change(node)`, which may hold the node, in the node's place."""
    parent, key, index = node.parent, node.arg_key, node.index
    if (new := change(node)) is not node and parent and key:
        parent.set(key, new, index)


def rewrite(tree: exp.Expr, change: Callable[[exp.Expr], exp.Expr]) -> exp.Expr:
    """Change each node in place, from the leaves up."""
    root = exp.Paren(this=tree)
    for node in reversed(list(tree.walk())):
        wrap(node, change)
    result: exp.Expr = root.this
    return result
