"""What means the same on Postgres and Spark as on DuckDB, and how it is written there.

SQLGlot translates far more than this, but not always to the same effect.
"""

import re

from sqlglot import exp

from greenbook.metrics.sources.backend import ColumnKind
from greenbook.metrics.specs.allowed import WINDOWS
from greenbook.metrics.sql.operands import TIMES, kind_of
from greenbook.metrics.sql.portable import as_double, portable

_SAME = (
    *(exp.And, exp.Or, exp.Case, exp.If, exp.Coalesce, exp.Nullif, exp.Exists, exp.Grouping),
    *(exp.Count, exp.CountIf, exp.Sum, exp.Avg, exp.Min, exp.Max, exp.LogicalAnd, exp.LogicalOr),
    *(exp.Stddev, exp.StddevPop, exp.StddevSamp, exp.Variance, exp.VariancePop, *WINDOWS),
    *(exp.Abs, exp.Round, exp.Floor, exp.Ceil, exp.Sqrt, exp.Pow, exp.Ln, exp.Exp, exp.Sign),
    *(exp.Lower, exp.Upper, exp.Length, exp.Trim, exp.Replace, exp.Greatest, exp.Least),
    *(exp.Year, exp.Quarter, exp.Month, exp.Week, exp.Day, exp.DayOfYear, exp.Hour, exp.Minute),
)
_UNITS = ("YEAR", "QUARTER", "MONTH", "WEEK", "DAY", "HOUR", "MINUTE")
_FORMAT = re.compile(r"(%[YmdHMS]([-/: ]|$))+")
_TRUNCATIONS = (exp.DateTrunc, exp.TimestampTrunc)
_DIFFERENT = (
    exp.IntDiv,
    exp.Bracket,
    exp.Lambda,
    exp.Dot,
    exp.SimilarTo,
    exp.Glob,
    exp.TableColumn,
)


def first_difference(tree: exp.Expr, dialect: str) -> exp.Expr | None:
    """Find a part whose meaning only DuckDB can be trusted with."""
    trusted = tree.walk(prune=lambda node: "definition" in node.meta)  # as a metric always is
    return next((node for node in trusted if not _is_same(node, dialect)), None)


def for_server(tree: exp.Query, dialect: str) -> exp.Query:
    for node in reversed(list(tree.walk())):
        parent, key, index = node.parent, node.arg_key, node.index
        if (new := _rewritten(node, dialect)) is not node:
            if parent and key:
                parent.set(key, new, index)
            else:
                assert isinstance(new, exp.Query)
                tree = new
    portable(tree, dialect)
    return tree.pop()


def _is_same(node: exp.Expr, dialect: str) -> bool:
    match node:
        case exp.Func() if node.meta.get("is_portable"):
            return True
        case exp.Extract():
            return node.name.upper() in _UNITS
        case exp.DateTrunc() | exp.TimestampTrunc():
            return node.text("unit").upper() in _UNITS
        case exp.DateDiff():
            return node.text("unit").upper() in ("YEAR", "MONTH", "DAY")
        case exp.TimeToStr():
            return node.args["format"].is_string and bool(_FORMAT.fullmatch(node.text("format")))
        case exp.TryCast():
            return False
        case exp.Cast():
            return _casts_alike(node)
        case exp.Substring():
            start = node.args.get("start")
            return bool(start and start.is_int and start.to_py() > 0)
        case exp.Like() | exp.ILike():  # a backslash escapes on the servers
            return node.expression.is_string and "\\" not in node.expression.name
        case exp.Sub() if not isinstance(node.right, exp.Interval) and dialect == "spark":
            return not any(map(_is_time, node.walk()))  # two dates give an interval there
        case exp.AtTimeZone() if dialect == "spark":
            return kind_of(node.this.unnest()) is ColumnKind.INSTANT
        case exp.Distinct() if node.args.get("on"):
            return dialect == "postgres"
        case exp.Join():
            return node.method in ("", "NATURAL")
        case exp.Union() | exp.Except() | exp.Intersect():
            return not node.args.get("by_name")
        case exp.Median() | exp.PercentileCont():
            return not any(map(_is_time, (node.parent or node).walk()))
        case exp.Anonymous() | exp.AnonymousAggFunc():
            return node.name.lower() == "repeated"
    return isinstance(node, _SAME) or not isinstance(node, (exp.Func, *_DIFFERENT))


def _casts_alike(cast: exp.Cast) -> bool:
    if cast.to.is_type(*exp.DataType.TEXT_TYPES, *exp.DataType.INTEGER_TYPES):
        exact = (ColumnKind.INTEGER, ColumnKind.TEXT, ColumnKind.DATE, ColumnKind.BOOLEAN)
        return kind_of(cast.this) in exact or isinstance(
            cast.this.unnest(), exp.Literal | exp.Predicate | exp.Count | exp.Extract | exp.Year
        )
    return cast.to.is_type("date", "timestamp", "timestampntz", "double", "float", "decimal")


def _is_time(node: exp.Expr) -> bool:
    if isinstance(node, exp.Cast):
        return node.to.is_type(*exp.DataType.TEMPORAL_TYPES)
    return isinstance(node, _TRUNCATIONS) or kind_of(node) in TIMES


def _rewritten(node: exp.Expr, dialect: str) -> exp.Expr:
    match node:
        case exp.Select():
            _spell_out_all(node)
            return _without_qualify(node) if node.args.get("qualify") else node
        case exp.DateDiff() if node.text("unit").upper() in ("YEAR", "MONTH", "DAY"):
            return _boundaries_crossed(node, dialect)
        case exp.Median():
            return exp.PercentileCont(this=node.this, expression=exp.Literal.number(0.5))
        case exp.Avg() if dialect == "spark" and not isinstance(node.this, exp.Distinct):
            node.set("this", as_double(node.this))  # or a decimal's mean would be rounded
    return node


def _boundaries_crossed(call: exp.DateDiff, dialect: str) -> exp.Expr:
    """The servers would count whole units."""
    days = [exp.cast(each, "DATE") for each in (call.this, call.expression)]
    unit = call.text("unit").upper()
    if unit == "DAY" and dialect == "spark":
        return exp.Anonymous(this="DATEDIFF", expressions=days)

    def number(day: exp.Expr) -> exp.Expr:
        year, month = (
            exp.Extract(this=exp.var(u), expression=day.copy()) for u in ("YEAR", "MONTH")
        )
        return {"DAY": day, "YEAR": year, "MONTH": year * 12 + month}[unit]

    return exp.paren(number(days[0]) - number(days[1]))


def _spell_out_all(select: exp.Select) -> None:
    """GROUP BY ALL and ORDER BY ALL."""
    group, order = select.args.get("group"), select.args.get("order")
    if group and group.args.get("all"):
        keys = [
            each.unalias().copy()
            for each in select.selects
            if each.find(exp.Column) and not each.find(exp.AggFunc, exp.Window)
        ]
        select.set("group", exp.Group(expressions=keys) if keys else None)
    if order and isinstance((first := order.expressions[0]).this, exp.Var):
        positions = map(exp.Literal.number, range(1, len(select.selects) + 1))
        order.set("expressions", [exp.Ordered(**first.args | {"this": n}) for n in positions])


def _without_qualify(select: exp.Select) -> exp.Select:
    """SQLGlot's own rewrite applies LIMIT and DISTINCT too early."""
    values = {each.alias: each.unalias() for each in select.selects}

    def inner_column(value: exp.Expr) -> exp.Expr:
        if value.is_int:
            value = select.selects[int(value.name) - 1].unalias()
        value = value.transform(
            lambda n: (
                values.get(n.name, n).copy() if isinstance(n, exp.Column) and not n.table else n
            )
        )
        if value not in inner:
            inner.append(value)
        return exp.column(f"_part{inner.index(value)}")

    inner: list[exp.Expr] = [each.unalias() for each in select.selects]
    outer = exp.select(
        *(
            exp.column(f"_part{n}").as_(each.alias, quoted=True)
            for n, each in enumerate(select.selects)
        )
    ).where(inner_column(select.args["qualify"].pop().this))
    for key in ("with_", "distinct", "order", "limit", "offset"):
        if clause := select.args.get(key):
            outer.set(key, clause.pop())
    distinct_on = outer.args.get("distinct") and outer.args["distinct"].args.get("on")
    for key in [*(distinct_on.expressions if distinct_on else ())]:
        key.replace(inner_column(key))
    for ordered in outer.args["order"].expressions if outer.args.get("order") else ():
        ordered.set("this", inner_column(ordered.this))
    select.set("expressions", [value.as_(f"_part{n}") for n, value in enumerate(inner)])
    return outer.from_(select.subquery("_qualified"), copy=False)
