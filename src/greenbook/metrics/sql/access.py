"""A table, limited to the rows that its `access` rule gives a scope."""

import re
from collections.abc import Callable, Mapping
from functools import partial

from sqlglot import exp

from greenbook.core.errors import GreenbookError, InputError
from greenbook.core.scope import Scope, ScopeError
from greenbook.metrics.errors import DataError
from greenbook.metrics.sources.backend import ColumnKind
from greenbook.metrics.sources.cancellation import CancelledError, QueryTimeoutError
from greenbook.metrics.sources.connections import ConnectionManager
from greenbook.metrics.specs.access import Reader, parse_rule, rule_of, scope_problem
from greenbook.metrics.specs.allowed import describe_if_forbidden
from greenbook.metrics.specs.cache import SpecCache
from greenbook.metrics.specs.model import TableSpec
from greenbook.metrics.sql.joins import Joins
from greenbook.metrics.sql.table import SourceTable, kind_of

_ASK_THE_OWNER = "`greenbook metrics check`, with no scope, says why."
# One spelling for each number, so that the tenants '7' and '007' never see the same rows.
_SPELLINGS = {
    ColumnKind.INTEGER: r"0|-?[1-9][0-9]{0,37}",
    ColumnKind.NUMBER: r"(0|-?[1-9][0-9]{0,37})(\.[0-9]{1,18})?",
    ColumnKind.BOOLEAN: "true|false",
}


def restricted_table(
    spec: TableSpec,
    open_whole: Callable[[], SourceTable],
    specs: SpecCache,
    connections: ConnectionManager,
    zone: str | None,
) -> SourceTable:
    reader = specs.reader
    scope = reader if isinstance(reader, Mapping) else None
    if reader is not Reader.CHECK and (problem := scope_problem(spec, scope)):
        raise problem
    try:
        whole = open_whole()
    except InputError:
        if not (scope and spec.source and spec.source.kind in ("file", "sqlite")):
            raise
        # The reason why a file cannot be read may quote any of its rows.
        raise InputError(f"The table '{spec.name}' cannot be read. {_ASK_THE_OWNER}") from None
    joins = Joins(whole, spec, specs.read_by(Reader.RULE), connections, zone)
    rule = joins.resolve(parse_rule(rule_of(spec) or ""), partial(spec.origin.error, "access"))
    joined = [joins.table_at(path) for path in joins.paths().values()]
    if any(each.backend is not whole.backend for each in joined):
        # Its rows would be copied into the SQL, which a result shows.
        raise spec.origin.error("access", "A rule can name only tables in its table's database.")
    used = (c for each in (rule, *joins.conditions().values()) for c in each.find_all(exp.Column))
    if scope and any(column.name in joins.table_of(column).problems for column in used):
        raise InputError(f"The rule of '{spec.name}' cannot read a column. {_ASK_THE_OWNER}")
    _check_keys(spec, joins, specs, may_quote=not scope)
    for name in list(rule.find_all(exp.Placeholder)):
        _fill(name, scope)
    tests = [joins.portable(rule), *([] if scope else [exp.false()])]
    rows = joins.select([joins.root.column(name) for name in whole.selectable()], tests)
    hidden = {n: f"The column '{n}' cannot be read. {_ASK_THE_OWNER}" for n in whole.problems}
    return whole.limited_to(_fenced(rows, whole.backend.dialect), joined, hidden if scope else {})


def _check_keys(spec: TableSpec, joins: Joins, specs: SpecCache, *, may_quote: bool) -> None:
    """A key that two tenants share would show each of them the other's rows."""
    if specs.checked_rules is not None and spec.name in specs.checked_rules:
        return
    try:
        joins.check_keys()
    except GreenbookError as error:
        if may_quote or isinstance(error, CancelledError | QueryTimeoutError):
            raise
        raise DataError(
            f"The rule of '{spec.name}' joins a table whose key is not known to be unique among "
            f"all its rows. {_ASK_THE_OWNER}"
        ) from None
    if specs.checked_rules is not None:
        specs.checked_rules.add(spec.name)


def _fenced(rows: exp.Select, dialect: str) -> exp.Select:
    """Keep the optimizer from trying a query's own conditions on rows that the rule would drop.

    A failing CAST would tell of such a row, and quote it.
    """
    if dialect == "spark":  # it drops OFFSET 0, but moves nothing past a nondeterministic filter
        return rows.where(exp.Anonymous(this="SPARK_PARTITION_ID") >= 0, copy=False)
    return rows.offset(0, copy=False)


def _fill(name: exp.Placeholder, scope: Scope | None) -> None:
    """Put the scope's value in the name's place. With no scope, that is NULL."""
    test, value = name.parent, scope[name.name] if scope else None
    assert test
    is_listed = isinstance(test, exp.In) and name.arg_key == "expressions"
    if isinstance(value, tuple) and not is_listed:
        raise ScopeError(
            f"The scope's {name.name} is a list, but a rule takes one value. Give one, or write "
            f"the rule with IN :{name.name}."
        )
    others = (each for each in test.iter_expressions() if each is not name)
    peer = next(others, None) if isinstance(test, exp.Predicate) else None
    values = value if isinstance(value, tuple) else (value,)
    literals = [_literal(name.name, each, peer) for each in values]
    if not is_listed:
        name.replace(literals[0])
        if describe_if_forbidden(test):  # SQLGlot writes an interval's text unescaped
            raise ScopeError(f"The scope's {name.name} does not fit where a rule uses it.")
    elif listed := [*(each for each in test.expressions if each is not name), *literals]:
        test.set("expressions", listed)
    else:
        test.replace(exp.false())


def _literal(name: str, value: object, peer: exp.Expr | None) -> exp.Expr:
    """The value takes the type of what it is compared with, so no engine converts the column."""
    if value is None:
        return exp.null()
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if re.search("[\0\ud800-\udfff]", text):
        raise ScopeError(f"The scope's {name} has a NUL, or is not Unicode. Give a plain text.")
    kind = peer and (ColumnKind.NUMBER if peer.is_number else kind_of(peer.unnest()))
    if kind not in _SPELLINGS:
        is_text = isinstance(value, str) or (peer and not isinstance(peer, exp.Placeholder))
        return exp.Literal.string(text) if is_text else exp.convert(value)
    if not re.fullmatch(_SPELLINGS[kind], text):
        example = "true" if kind is ColumnKind.BOOLEAN else "7"
        raise ScopeError(
            f"The scope's {name} is {value!r}, but a rule compares it with {kind} values. Give "
            f"one such as {example}."
        )
    return exp.convert(text == "true") if kind is ColumnKind.BOOLEAN else exp.Literal.number(text)
