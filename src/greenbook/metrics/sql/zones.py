"""Makes an expression mean what it would in a session set to the catalog's time zone.

Every session is in UTC. An instant stays one while it is compared, subtracted or passed on, so
summer time distorts no duration. Anything else that reads it gets the wall-clock time.
"""

import re

from sqlglot import exp

from greenbook.metrics.sources.backend import ColumnKind
from greenbook.metrics.sql.operands import COMPARISONS, alternatives, kind_of, rewrite, wrap
from greenbook.metrics.sql.portable import zone_literal

_HAS_OFFSET = re.compile(r":[\d.]+ ?(Z|[+-]\d\d(:?\d\d)?|[A-Z][\w/+-]+)$", re.IGNORECASE)
_FIXED_UNIT = re.compile(r"epoch|hour|minute|second", re.IGNORECASE)
_CALENDAR_UNIT = re.compile(r"day|week|month|quarter|year", re.IGNORECASE)
_NOW = ("now", "get_current_timestamp", "transaction_timestamp")
_SHIFTS = (exp.Add, exp.Sub, exp.DateAdd, exp.DateSub)


def in_zone(node: exp.Expr, zone: str) -> exp.Expr:
    """Convert an instant to wall-clock time in `zone`. Other nodes are unchanged."""
    return _wall_clock(node.copy(), zone) if is_instant(node) else node


def is_instant(node: exp.Expr) -> bool:
    match node:
        case _ if node.meta.get("is_instant"):
            return True
        case exp.Column():
            return kind_of(node) is ColumnKind.INSTANT
        case exp.Cast():
            return node.to.is_type("timestamptz")
        case exp.AtTimeZone():
            return not is_instant(node.this)
        case exp.UnixToTime():
            return not node.args.get("scale")
        case exp.Anonymous():
            return node.name.lower() in _NOW
        case _ if isinstance(node, _SHIFTS) and (span := _span(node)):
            return any(is_instant(each) for each in node.iter_expressions() if each is not span)
    return isinstance(node, exp.CurrentTimestamp) or any(map(is_instant, alternatives(node)))


def measures_time(node: exp.Expr) -> bool:
    """Whether this takes the time that passed between its operands, or since the epoch."""
    match node:
        case exp.DateDiff():
            return bool(_FIXED_UNIT.search(node.text("unit")))
        case exp.Extract():
            return node.name.lower() == "epoch"
        case exp.Anonymous() if node.name.lower() in ("date_sub", "datesub"):
            return any(_FIXED_UNIT.search(unit.name) for unit in node.expressions[:1])
        case exp.Anonymous() if node.name.lower() in ("date_part", "datepart"):
            return any(unit.name.lower() == "epoch" for unit in node.expressions[:1])
        case exp.Anonymous():
            return node.name.lower().startswith("epoch") or node.name.lower() == "age"
        case exp.Sub():
            return not _span(node)
    return isinstance(node, exp.TimeToUnix | exp.UnixToTime)


def zoned(tree: exp.Expr, zone: str) -> exp.Expr:
    """Changes the tree in place. Doing so twice changes no more."""
    return tree if zone == "UTC" else rewrite(tree, lambda node: _zoned(node, zone))


def _zoned(node: exp.Expr, zone: str) -> exp.Expr:
    def as_instant(value: exp.Expr) -> exp.Expr:
        return _instant(value, zone)

    operands = [each for each in node.iter_expressions() if not isinstance(each, exp.Var)]
    name = node.name.lower() if isinstance(node, exp.Anonymous) else ""
    if isinstance(node, exp.CurrentDate):
        return exp.cast(_wall_clock(exp.CurrentTimestamp(), zone), "DATE")
    if node.meta.get("is_instant"):
        return node
    if isinstance(node, exp.Cast) and is_instant(node):
        is_text = any(kind_of(each) is ColumnKind.TEXT for each in node.find_all(exp.Column))
        return node if is_text else as_instant(node.this)  # text may carry its own offset
    if isinstance(node, _SHIFTS) and (span := _span(node)):
        if not (is_instant(node) and _CALENDAR_UNIT.search(span.sql("duckdb"))):
            return node
        for each in filter(is_instant, operands):  # a day is not always 24 hours
            wrap(each, lambda value: _wall_clock(value, zone))
        return as_instant(node)
    if isinstance(node, COMPARISONS) or measures_time(node):
        peers = operands[1:] if name.startswith("date") else operands
    elif not (peers := alternatives(node)) and _reads_clock(node, name):
        for each in filter(is_instant, operands):
            wrap(each, lambda value: _wall_clock(value, zone))
            node.meta["is_cut"] = isinstance(node, exp.TimestampTrunc | exp.DateTrunc)
    is_timed = measures_time(node) and any(each.unnest().meta.get("is_cut") for each in peers)
    if is_timed or any(map(is_instant, peers)):
        for each in peers:
            wrap(each, as_instant)
    return node


def _reads_clock(node: exp.Expr, name: str) -> bool:
    ignores_zone = (exp.Count, exp.ApproxDistinct, exp.AtTimeZone, exp.If, exp.Case, exp.Exists)
    if isinstance(node, ignores_zone) or name in ("timezone", "isfinite", "repeated"):
        return False
    return isinstance(node, exp.Func | exp.DPipe | exp.Like | exp.ILike)


def _span(shift: exp.Expr) -> exp.Expr | None:
    """The interval by which this moves a time."""
    for operand in shift.iter_expressions():
        value = operand.unnest()
        is_difference = isinstance(value, exp.Sub) and measures_time(value)
        if is_difference or kind_of(value) is ColumnKind.OTHER:
            return operand
        for each in value.iter_expressions() if isinstance(value, exp.Mul) else [value]:
            if isinstance(each, exp.Interval) or (
                isinstance(each, exp.Anonymous) and re.fullmatch("to_[a-z]+s", each.name.lower())
            ):
                return operand
    return None


def _wall_clock(instant: exp.Expr, zone: str) -> exp.Expr:
    value = exp.Paren(this=instant) if isinstance(instant, exp.Binary) else instant
    return exp.Paren(this=exp.AtTimeZone(this=value, zone=zone_literal(zone)))


def _instant(value: exp.Expr, zone: str) -> exp.Expr:
    if is_instant(value) or isinstance(value, exp.Null):
        return value
    result: exp.Expr
    if value.is_string and _HAS_OFFSET.search(value.name):
        result = exp.Cast(this=value, to=exp.DataType.build("TIMESTAMPTZ"))
    else:
        naive = exp.Cast(this=value, to=exp.DataType.build("TIMESTAMP"))
        result = exp.AtTimeZone(this=naive, zone=zone_literal(zone))
    result.meta["is_instant"] = True
    return exp.Paren(this=result)
