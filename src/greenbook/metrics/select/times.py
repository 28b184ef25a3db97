"""A statement's times, as wall-clock times in the catalog's zone. Every session is in UTC."""

import re
from contextlib import suppress
from datetime import date, datetime
from zoneinfo import ZoneInfo

from sqlglot import exp

from greenbook.metrics.sources.backend import ColumnKind
from greenbook.metrics.sql.operands import alternatives, kind_of, wrap
from greenbook.metrics.sql.portable import zone_literal
from greenbook.metrics.sql.zones import measures_time

_NOW = ("now", "get_current_timestamp", "transaction_timestamp", "current_localtimestamp")
_CLOCKS = (exp.CurrentTimestamp, exp.Localtimestamp, exp.CurrentDatetime)
_ZONED = re.compile(r"\d{4}-\d\d-\d\d[T ][\d:.]+ ?(Z|[+-]\d\d(:?\d\d)?)")


def localize(tree: exp.Query, today: date, zone: str) -> None:
    """A metric's own columns stay as they are, so that it means what it does elsewhere."""
    now = datetime.combine(today, datetime.now(ZoneInfo(zone)).time())
    for node in reversed(list(tree.walk())):
        if not node.meta.get("as_defined"):
            wrap(node, lambda each: _local(each, now, zone))


def _local(node: exp.Expr, now: datetime, zone: str) -> exp.Expr:
    name = node.name.lower() if isinstance(node, exp.Anonymous) else ""
    if isinstance(node, exp.CurrentDate) or name == "today":
        return _literal(now.date(), "DATE")
    if isinstance(node, exp.CurrentTime | exp.Localtime):
        return _literal(now.time(), "TIME")
    if isinstance(node, _CLOCKS) or name in _NOW:
        return _was_zoned(_literal(now, "TIMESTAMP"))
    if name == "age" and len(node.expressions) == 1:
        node.set("expressions", [_literal(now.date(), "TIMESTAMP"), *node.expressions])
    match node:
        case exp.Column() if node.meta.get("is_stored") and kind_of(node) is ColumnKind.INSTANT:
            return node if zone == "UTC" else _wall_clock(node, zone)
        case exp.UnixToTime() if not node.args.get("scale"):
            return _wall_clock(node, zone)
        case exp.Literal() if node.is_string and _ZONED.fullmatch(node.name) and _is_time(node):
            with suppress(ValueError):
                moment = datetime.fromisoformat(node.name).astimezone(ZoneInfo(zone))
                return _was_zoned(_literal(moment.replace(tzinfo=None), "TIMESTAMP"))
        case exp.Cast() if node.to.is_type("timestamptz"):
            if kind_of(node.this) is ColumnKind.TEXT:
                return _wall_clock(node, zone)
            node.set("to", exp.DataType.build("TIMESTAMP", "duckdb"))
            return _was_zoned(node)
        case exp.AtTimeZone() | exp.TimeToUnix():
            if _is_zoned(node.this):
                node.set("this", _instant(node.this, zone))
            elif isinstance(node, exp.AtTimeZone):  # this gives an instant
                return _wall_clock(node, zone)
        case _ if zone != "UTC" and measures_time(node):
            times = [each for each in node.iter_expressions() if not isinstance(each, exp.Var)]
            times = times[1:] if name.startswith("date") else times
            for each in times if any(map(_was_instant, times)) else ():
                wrap(each, lambda time: _instant(time, zone))
    return node


def _was_instant(value: exp.Expr) -> bool:
    is_own = value.meta.get("was_zoned") or kind_of(value) is ColumnKind.INSTANT
    return bool(is_own) or any(map(_was_instant, alternatives(value)))


def _is_time(text: exp.Literal) -> bool:
    user = text.parent
    if isinstance(user, exp.Cast):
        return user.to.is_type("timestamptz")
    return isinstance(user, exp.Predicate) and _is_zoned(user, among_all=True)


def _is_zoned(value: exp.Expr, *, among_all: bool = False) -> bool:
    """Whether DuckDB would give it a zone, had its times not been made wall-clock times."""
    if value.meta.get("was_zoned") or kind_of(value) is ColumnKind.INSTANT:
        return True
    changes_type = isinstance(value, exp.Cast | exp.AtTimeZone) or measures_time(value)
    return (among_all or not changes_type) and any(map(_is_zoned, value.iter_expressions()))


def _wall_clock(instant: exp.Expr, zone: str) -> exp.Expr:
    return _was_zoned(exp.Paren(this=exp.AtTimeZone(this=instant, zone=zone_literal(zone))))


def _instant(wall_clock: exp.Expr, zone: str) -> exp.Expr:
    inner = wall_clock.unnest()
    if wall_clock.meta.get("was_zoned") and isinstance(inner, exp.AtTimeZone):
        return exp.Paren(this=inner.this)
    naive = exp.Cast(this=wall_clock, to=exp.DataType.build("TIMESTAMP", "duckdb"))
    zoned = exp.AtTimeZone(this=naive, zone=zone_literal(zone))
    zoned.meta["is_instant"] = True
    return exp.Paren(this=zoned)


def _was_zoned(node: exp.Expr) -> exp.Expr:
    node.meta["was_zoned"] = True
    return node


def _literal(value: object, kind: str) -> exp.Expr:
    return exp.Cast(this=exp.Literal.string(str(value)), to=exp.DataType.build(kind, "duckdb"))
