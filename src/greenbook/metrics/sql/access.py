"""A table, limited to the rows that its `access` rule gives a scope."""

import re
from dataclasses import dataclass, field
from functools import partial

from sqlglot import exp

from greenbook.core.errors import GreenbookError, InputError
from greenbook.core.scope import Scope, ScopeError, current_scope
from greenbook.metrics.errors import DataError
from greenbook.metrics.sources.backend import ColumnKind
from greenbook.metrics.sources.cancellation import CancelledError, QueryTimeoutError
from greenbook.metrics.specs.access import scope_problem
from greenbook.metrics.specs.allowed import describe_if_forbidden
from greenbook.metrics.specs.expressions import parse_rule
from greenbook.metrics.specs.model import TableSpec
from greenbook.metrics.sql.catalog_table import StoredTables
from greenbook.metrics.sql.joins import Joins
from greenbook.metrics.sql.leaks import check_rule, check_shared
from greenbook.metrics.sql.operands import kind_of
from greenbook.metrics.sql.table import SourceTable

_ASK_THE_OWNER = "`greenbook metrics check`, with no scope, says why."
# One spelling for each number, so that the tenants '7' and '007' never see the same rows.
_SPELLINGS = {
    ColumnKind.INTEGER: r"0|-?[1-9][0-9]{0,37}",
    ColumnKind.NUMBER: r"(0|-?[1-9][0-9]{0,37})(\.[0-9]{1,18})?",
    ColumnKind.BOOLEAN: "true|false",
}


@dataclass
class ScopedTables(StoredTables):
    """Each table with the rows that `scope` may see. Every query gets its tables here."""

    scope: Scope | None = field(default_factory=current_scope)
    is_trial: bool = False
    """With no scope, a restricted table then has no rows, where otherwise it is refused."""

    def __post_init__(self) -> None:
        self._checked: set[str] = set()
        self.specs.check_scope(self.scope)

    def open(self, spec: TableSpec) -> SourceTable:
        scope = self.scope
        if not spec.rule:
            table = super().open(spec)
            if spec.access and spec.source and spec.name not in self._checked:
                check_shared(spec, table.backend, self.specs)
                self._checked.add(spec.name)
            return table
        if (scope or not self.is_trial) and (problem := scope_problem(spec, scope)):
            raise problem
        try:
            whole = super().open(spec)
        except InputError:
            if not (scope and spec.source and spec.source.kind in ("file", "sqlite")):
                raise
            # The reason why a file cannot be read may quote any of its rows.
            raise InputError(f"The table '{spec.name}' cannot be read. {_ASK_THE_OWNER}") from None
        # A rule tests the rows of the tables that it joins as they are stored.
        joins = Joins(whole, spec, StoredTables(self.specs, self.connections, self.calendar))
        rule = joins.resolve(parse_rule(spec.rule), partial(spec.origin.error, "access"))
        joined = [joins.table_at(path) for path in joins.paths().values()]
        if any(each.backend is not whole.backend for each in joined):
            # Its rows would be copied into the SQL, which a result shows.
            raise spec.origin.error(
                "access", "A rule can name only tables in its table's database."
            )
        used = (c for e in (rule, *joins.conditions().values()) for c in e.find_all(exp.Column))
        if scope and any(column.name in joins.table_of(column).problems for column in used):
            raise InputError(f"The rule of '{spec.name}' cannot read a column. {_ASK_THE_OWNER}")
        if spec.name not in self._checked:
            self._check_keys(spec, joins)
            self._checked.add(spec.name)
        for name in list(rule.find_all(exp.Placeholder)):
            _fill(name, scope)
        check_rule(spec, rule)
        tests = [joins.portable(rule), *([] if scope else [exp.false()])]
        rows = joins.select([joins.root.column(name) for name in whole.selectable()], tests)
        hidden = {n: f"The column '{n}' cannot be read. {_ASK_THE_OWNER}" for n in whole.problems}
        rows = _fenced(rows, whole.backend.dialect)
        return whole.limited_to(rows, joined, hidden if scope else {})

    def _check_keys(self, spec: TableSpec, joins: Joins) -> None:
        """A key that two tenants share would show each of them the other's rows."""
        try:
            joins.check_keys()
        except GreenbookError as error:
            if not self.scope or isinstance(error, CancelledError | QueryTimeoutError):
                raise
            raise DataError(
                f"The rule of '{spec.name}' joins a table whose key is not known to be unique "
                f"among all its rows. {_ASK_THE_OWNER}"
            ) from None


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
