"""Rewrites that make an expression in DuckDB's dialect mean the same on every engine."""

from sqlglot import exp

from greenbook.metrics.sources.backend import ColumnKind
from greenbook.metrics.specs.allowed import is_marked
from greenbook.metrics.sql.operands import kind_of, rewrite

# Postgres takes these zones for abbreviations, which have no summer time. Each is another name
# of the city's zone.
_CITIES = {
    "CET": "Europe/Brussels",
    "EET": "Europe/Athens",
    "MET": "Europe/Brussels",
    "WET": "Europe/Lisbon",
}

# Postgres has no function for these, and SQLGlot does not translate them.
_DATE_PARTS: dict[type[exp.Expr], str] = {
    exp.Quarter: "QUARTER",
    exp.Week: "WEEK",
    exp.WeekOfYear: "WEEK",
    exp.DayOfYear: "DOY",
    exp.DayOfMonth: "DAY",
    exp.Hour: "HOUR",
    exp.Minute: "MINUTE",
}


def portable(tree: exp.Expr, dialect: str) -> exp.Expr:
    """Changes the tree in place, from the leaves up."""
    return rewrite(tree, lambda node: _rewritten(node, dialect))


def as_double(value: exp.Expr) -> exp.Expr:
    if isinstance(value, exp.Cast) and value.to.is_type("double"):
        return value
    return exp.Cast(this=value, to=exp.DataType(this=exp.DataType.Type.DOUBLE))


def divided(top: exp.Expr, bottom: exp.Expr) -> exp.Expr:
    """True division of the whole of each side. A zero divisor gives NULL."""
    return exp.Div(this=as_double(top), expression=not_zero(bottom), typed=True, safe=False)


def unmarked(call: exp.Expr) -> exp.Expr:
    """The value inside `REPEATED(...)`, which no engine knows."""
    value: exp.Expr = call.expressions[0]
    return value if isinstance(value, exp.Star | exp.Column) else exp.Paren(this=value)


def zone_literal(name: str) -> exp.Literal:
    return exp.Literal.string(_CITIES.get(name.upper(), name))


def _rewritten(node: exp.Expr, dialect: str) -> exp.Expr:
    match node:
        case exp.Div() if not isinstance(node.left.unnest(), exp.Interval):
            return divided(node.left, node.right)
        case exp.Mod():
            return exp.Mod(this=node.left, expression=not_zero(node.right))
        case exp.IntDiv():
            return _whole_part(divided(node.left, node.right))
        case exp.Anonymous() if is_marked(node):
            return unmarked(node)
        case exp.CountIf():
            return exp.Count(this=exp.case().when(node.this, exp.Literal.number(1), copy=False))
        case exp.Sum() | exp.Avg() if _is_boolean(node.this):
            node.set("this", exp.cast(node.this, "INT", copy=False))
        case exp.Sum() | exp.Avg() if dialect == "postgres" and _may_be_float(node.this):
            # Postgres sums reals in single precision. Multiplying by 1 makes a real a double, and
            # leaves other types alone.
            values = node.this.expressions if isinstance(node.this, exp.Distinct) else [node.this]
            values[0].replace(exp.paren(values[0]) * 1)
        case exp.AtTimeZone() if dialect == "spark" and node.meta.get("is_instant"):
            # SQLGlot always converts from UTC.
            call = exp.Anonymous(this="TO_UTC_TIMESTAMP", expressions=[*node.iter_expressions()])
            call.meta["is_instant"] = True
            return call
        case exp.AtTimeZone() if node.args["zone"].is_string:
            node.set("zone", zone_literal(node.args["zone"].name))
        # Postgres rounds to places only for decimals, and rounds their halves away from zero.
        case exp.Round() if dialect == "postgres":
            node.set("this", exp.cast(node.this, "DECIMAL", copy=False))
        case exp.Cast() if dialect == "spark" and node.to.is_type(*exp.DataType.INTEGER_TYPES):
            if kind_of(node.this) is ColumnKind.NUMBER or isinstance(node.this.unnest(), exp.Div):
                node.set("this", exp.Anonymous(this="BROUND", expressions=[node.this]))
        case exp.Anonymous() if node.name.lower() in ("date_part", "datepart"):
            return _date_part(node, dialect)
        case exp.Dayname() | exp.Monthname() if dialect != "duckdb":  # Spark would give short names
            form = "%A" if isinstance(node, exp.Dayname) else "%B"
            return exp.TimeToStr(this=node.this, format=exp.Literal.string(form))
        case _ if dialect != "duckdb" and type(node) in _DATE_PARTS:
            return exp.Extract(this=exp.var(_DATE_PARTS[type(node)]), expression=node.this)
        case exp.PercentileCont() if node.expression:
            return _percentile(node.this, node.expression, dialect)
        case exp.WithinGroup() if isinstance(node.this, exp.PercentileCont) and dialect == "spark":
            (order,) = node.expression.expressions
            share = node.this.this
            share = exp.Literal.number(1) - share if order.args.get("desc") else share
            return _percentile(order.this, share, dialect)
    return node


def _date_part(call: exp.Anonymous, dialect: str) -> exp.Expr:
    """Spark numbers the days of the week in its own way."""
    if dialect != "spark" or len(call.expressions) != 2:
        return call
    part, value = call.expressions
    kind = {"dow": exp.DayOfWeek, "isodow": exp.DayOfWeekIso}.get(part.name.lower())
    return kind(this=value) if kind else call


def _percentile(value: exp.Expr, share: exp.Expr, dialect: str) -> exp.Expr:
    if dialect == "spark":  # SQLGlot would choose the approximate one
        return exp.AnonymousAggFunc(this="PERCENTILE", expressions=[value, share])
    order = exp.Order(expressions=[exp.Ordered(this=as_double(value), nulls_first=False)])
    return exp.WithinGroup(this=exp.PercentileCont(this=share), expression=order)


def not_zero(value: exp.Expr) -> exp.Expr:
    if value.is_number and float(value.to_py()) != 0:
        return value
    return exp.Nullif(this=value, expression=exp.Literal.number(0))


def _whole_part(value: exp.Expr) -> exp.Expr:
    size = exp.Floor(this=exp.Abs(this=value.copy()))
    return exp.Paren(this=exp.Mul(this=exp.Sign(this=value), expression=size))


def _may_be_float(value: exp.Expr) -> bool:
    return any(cast.to.is_type("float") for cast in value.find_all(exp.Cast)) or any(
        column.meta.get("is_float", kind_of(column) in (ColumnKind.NUMBER, None))
        for column in value.find_all(exp.Column)
    )


def _is_boolean(node: exp.Expr) -> bool:
    node = node.unnest()
    return kind_of(node) is ColumnKind.BOOLEAN or isinstance(
        node, exp.Predicate | exp.Connector | exp.Not
    )
