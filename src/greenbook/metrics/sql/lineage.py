"""Gives each column of a SELECT what is known of the stored column that it comes from."""

from collections.abc import Callable, Iterator

from sqlglot import exp
from sqlglot.optimizer.scope import Scope, traverse_scope

Stored = Callable[[str, str], exp.Expr | None]
"""Finds a table's column by their names."""


def columns_with_origins(tree: exp.Query, stored: Stored) -> Iterator[tuple[exp.Column, exp.Expr]]:
    """Each column, with the stored column or the inner expression that it names. Inner first."""
    for scope in traverse_scope(tree):
        for column in list(scope.find_all(exp.Column)):
            own = [] if column.table else _aliased(scope, column)
            read = list(_origins(scope, column.table, column.name, stored))
            is_output = isinstance(getattr(column.parent, "parent", None), exp.Order)
            if found := [*own, *read] if is_output else [*read, *own]:
                yield column, found[0]


def _aliased(scope: Scope, column: exp.Column) -> list[exp.Expr]:
    outputs = scope.expression.expressions if isinstance(scope.expression, exp.Select) else []
    return [
        each.this
        for each in outputs
        if each.alias == column.name and not any(node is column for node in each.walk())
    ]


def _origins(scope: Scope | None, table: str, name: str, stored: Stored) -> Iterator[exp.Expr]:
    while scope:
        for alias, (_, source) in scope.selected_sources.items():
            if table not in ("", alias):
                continue
            if isinstance(source, Scope):
                yield from _outputs(source, name, stored)
            elif found := stored(source.name, name):
                yield found
        scope = scope.parent if scope.can_be_correlated else None


def _outputs(scope: Scope, name: str, stored: Stored) -> Iterator[exp.Expr]:
    query = scope.expression
    outputs = query.selects if isinstance(query, exp.Query) else []
    names = scope.outer_columns or [each.alias_or_name for each in outputs]
    yield from (each.unalias() for each, own in zip(outputs, names, strict=False) if own == name)
    while isinstance(scope.expression, exp.SetOperation):
        scope = scope.set_operation_scopes[0]
    for star in (each for each in outputs if each.is_star):
        yield from _origins(scope, star.text("table"), name, stored)
