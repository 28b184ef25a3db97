"""Numbers kept as text. They group as they are written, and add and compare as numbers."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from sqlglot import exp

from greenbook.metrics.errors import QueryError
from greenbook.metrics.sources.backend import ColumnKind
from greenbook.metrics.sql.operands import (
    COMPARISONS,
    ORDERINGS,
    alternatives,
    kind_of,
    rewrite,
    wrap,
)

NUMBER = "^ *[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]{1,3})? *$"
WHOLE = "^ *[+-]?[0-9]{1,38}([.]0*)? *$"
_SAMPLE = 1000
_ARITHMETIC = (
    *(exp.Add, exp.Sub, exp.Mul, exp.Div, exp.IntDiv, exp.Mod, exp.Neg, exp.Pow, exp.Abs),
    *(exp.Round, exp.Floor, exp.Ceil, exp.Sqrt, exp.Ln, exp.Log, exp.Exp, exp.Sign),
    *(exp.Sum, exp.Avg, exp.Stddev, exp.StddevPop, exp.StddevSamp, exp.Variance, exp.VariancePop),
    *(exp.Corr, exp.CovarPop, exp.CovarSamp, exp.Median, exp.PercentileCont),
)
_EXTREMES = (exp.Min, exp.Max, exp.Greatest, exp.Least, exp.PercentileDisc, exp.Quantile)


@dataclass(frozen=True)
class Numerals:
    """How many of a text column's values, blanks aside, are written in each way."""

    values: int
    numbers: int
    whole: int
    sorts_as_text: bool  # digits of one length, such as postal codes


def matches(text: exp.Expr, pattern: str) -> exp.Expr:
    return exp.RegexpLike(this=text.copy(), expression=exp.Literal.string(pattern))


def count_numerals(
    column: exp.Column, table: exp.Expr, run: Callable[[exp.Select], list[tuple[object, ...]]]
) -> Numerals:
    """Most text is words, which the first rows show."""
    text = exp.column("_text")
    rows = exp.select(exp.cast(column, "TEXT").as_("_text")).from_(table)
    rows = rows.where(exp.Trim(this=exp.cast(column, "TEXT")).neq(exp.Literal.string("")))
    counts = [
        exp.Count(this=exp.case().when(matches(text, pattern), "1")).as_(f"_count{n}")
        for n, pattern in enumerate((NUMBER, WHOLE, "^[0-9]+$"))
    ]
    probe = exp.select("COUNT(*) AS _all", *counts, "COUNT(DISTINCT LENGTH(_text)) AS _lengths")
    for part in (rows.limit(_SAMPLE), rows):
        (found,) = run(probe.from_(part.subquery("_texts")))
        values, numbers, whole, digits, lengths = (int(str(each)) for each in found)
        if values < _SAMPLE or not numbers:
            break
    return Numerals(values, numbers, whole, digits == values and lengths == 1)


def with_numbers(tree: exp.Expr, *, gives_number: bool = False) -> exp.Expr:
    """Read text as a number wherever the expression needs one. Changes the tree in place.

    With `gives_number`, as in a metric, MIN and MAX cannot be meant to give a word.
    """
    return rewrite(tree, lambda node: _with_numbers(node, gives_number))


def _with_numbers(node: exp.Expr, gives_number: bool) -> exp.Expr:
    peers = list(node.iter_expressions())
    if isinstance(node, exp.ArgMin | exp.ArgMax):
        peers = [node.expression]
    elif not isinstance(node, (*_ARITHMETIC, *_EXTREMES, *COMPARISONS, exp.Ordered)):
        peers = alternatives(node)
    peers = [v for p in peers for v in (p.expressions if isinstance(p, exp.Distinct) else [p])]
    texts = [(peer, column) for peer in peers for column in _text_columns(peer)]
    quoted = [peer for peer in peers if peer.is_string]
    if not texts or not all(re.match(NUMBER, each.name) for each in quoted):
        return node
    is_needed = isinstance(node, _ARITHMETIC) or any(map(_is_number, peers))
    is_extreme = isinstance(node, (*_EXTREMES, exp.ArgMin, exp.ArgMax))
    if not (is_needed or is_extreme or isinstance(node, (*ORDERINGS, exp.Ordered))):
        return node
    if not (is_needed or all(peer.is_string or _text_columns(peer) for peer in peers)):
        return node
    counts: list[Numerals] = [column.meta["numerals"]() for _, column in texts]
    if not (is_needed or any(each.numbers for each in counts)):
        return node
    for (peer, column), found in zip(texts, counts, strict=True):
        if found.numbers == found.values:
            continue
        is_meant = found.numbers > (0 if gives_number else found.values / 2)
        if not (is_needed or (is_extreme and is_meant)):
            return node
        if peer.unnest() is column:  # otherwise the expression may leave the words out
            raise QueryError(
                f"The column '{column.name}' is text, and not all its values are numbers. Correct "
                "them, or leave them out with NULLIF or TRY_CAST. To compare it as text, quote "
                f"the other value or write CAST({column.name} AS TEXT)."
            )
    if not is_needed and len(peers) == 1 and all(each.sorts_as_text for each in counts):
        return node
    # Ids may have more digits than a double holds.
    is_exact = not isinstance(node, _ARITHMETIC) and all(c.whole == c.values for c in counts)
    for peer in {id(peer): peer for peer, _ in texts}.values():
        wrap(peer, lambda text: _number(text, "DECIMAL(38, 0)" if is_exact else "DOUBLE"))
    for peer in quoted:
        peer.replace(exp.Literal.number(peer.name.strip().lstrip("+")))
    return node


def _text_columns(node: exp.Expr) -> list[exp.Column]:
    """The text columns whose values this gives."""
    if isinstance(node, exp.Column):
        return [node] if "numerals" in node.meta else []
    sources = [node.this] if isinstance(node, exp.Trim) else alternatives(node)
    return [column for each in sources for column in _text_columns(each)]


def _is_number(node: exp.Expr) -> bool:
    if isinstance(node, exp.Cast):
        return node.to.is_type(*exp.DataType.NUMERIC_TYPES)
    if isinstance(node, exp.Add | exp.Sub):  # it may be a date
        return all(map(_is_number, node.iter_expressions()))
    return (
        node.is_number
        or kind_of(node) in (ColumnKind.INTEGER, ColumnKind.NUMBER)
        or isinstance(node, (*_ARITHMETIC, exp.Count))
        or any(map(_is_number, alternatives(node)))
    )


def _number(text: exp.Expr, kind: str) -> exp.Expr:
    trimmed = exp.Trim(this=exp.Cast(this=text, to=exp.DataType.build("TEXT")))
    value = exp.Nullif(this=trimmed, expression=exp.Literal.string(""))
    return exp.Cast(this=value, to=exp.DataType.build(kind))
