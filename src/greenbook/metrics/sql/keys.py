"""How the two columns of a join compare, where their types differ."""

from collections.abc import Sequence

from sqlglot import exp

from greenbook.metrics.sources.backend import ColumnKind
from greenbook.metrics.sql.numerals import NUMBER, WHOLE, matches
from greenbook.metrics.sql.operands import kind_of
from greenbook.metrics.sql.portable import as_double
from greenbook.metrics.sql.zones import in_zone

Pair = tuple[exp.Expr, exp.Expr]

_NUMBERS = {ColumnKind.INTEGER, ColumnKind.NUMBER}
_DECIMAL = "^ *[+-]?[0-9]{1,28}([.][0-9]{0,10}0*)? *$"
_LAST_EXACT = 2**53 - 1


def comparable(own: exp.Column, key: exp.Column, zone: str) -> Pair:
    """Both in one type. Against a number, the texts `007` and `7.0` are 7."""
    kinds = {kind_of(own), kind_of(key)}
    has_float = any(each.meta.get("is_float") for each in (own, key))

    def converted(column: exp.Column) -> exp.Expr:
        value = column.copy()
        if not kinds <= {ColumnKind.TEXT, *_NUMBERS}:
            local = in_zone(value, zone) if len(kinds) > 1 else value
            return exp.cast(local, "TEXT") if ColumnKind.TEXT in kinds else local
        if kind_of(column) is not ColumnKind.TEXT or not kinds & _NUMBERS:
            return as_double(value) if has_float else value
        pattern, kind = (WHOLE, "DECIMAL(38, 0)")
        if ColumnKind.NUMBER in kinds:
            pattern, kind = (NUMBER, "DOUBLE") if has_float else (_DECIMAL, "DECIMAL(38, 10)")
        text = exp.Cast(this=value, to=exp.DataType.build("TEXT"))
        return exp.case().when(matches(text, pattern), exp.cast(text, kind))

    return converted(own), converted(key)


def all_equal(pairs: Sequence[Pair]) -> exp.Expr:
    return exp.and_(*(own.eq(key) for own, key in pairs))


def undecided(pairs: Sequence[Pair], rows: exp.Expr, keys: exp.Expr) -> exp.Select:
    """A value that equals several keys once they are converted, or one only by rounding."""
    named = [(own, exp.column(f"_key{n}", "_doubtful")) for n, (own, _) in enumerate(pairs)]
    values = exp.select(*(key.as_(f"_key{n}") for n, (_, key) in enumerate(pairs))).from_(keys)
    is_rounded = [
        exp.Abs(this=exp.column(f"_key{n}")) > _LAST_EXACT
        for n, pair in enumerate(pairs)
        if any(node.meta.get("is_float") for side in pair for node in side.walk())
    ]
    names = values.named_selects
    doubtful = exp.select(*names).from_(values.subquery("_keys")).group_by(*names)
    doubtful = doubtful.having(exp.or_("COUNT(*) > 1", *is_rounded))
    found = exp.select(*(key for _, key in named)).from_(rows)
    return found.join(doubtful.subquery("_doubtful"), on=all_equal(named)).limit(1)
