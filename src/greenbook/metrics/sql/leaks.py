"""Two ways in which a catalog could show a scope what its rules hide. Both are refused."""

from collections.abc import Iterator

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from greenbook.metrics.catalog.cache import SpecCache
from greenbook.metrics.sources.backend import Backend, ColumnKind
from greenbook.metrics.specs.model import TableSpec
from greenbook.metrics.specs.select import named_tables
from greenbook.metrics.specs.source import Source
from greenbook.metrics.sql.operands import COMPARISONS, ORDERINGS, TIMES, alternatives, kind_of

_LOGIC = (exp.And, exp.Or, exp.Not, exp.Is)
# These take any text as their first argument.
_GIVES_TEXT = (exp.Lower, exp.Upper, exp.Trim, exp.Left, exp.Right, exp.Substring, exp.SplitPart)
_TESTS_TEXT = (exp.Like, exp.ILike, exp.StartsWith, exp.EndsWith, exp.Contains)


def check_rule(spec: TableSpec, rule: exp.Expr) -> None:
    """A rule runs on every scope's rows, and a database's error quotes the cell at fault."""
    for node in exp.and_(rule, exp.true()).walk():
        if node.find(exp.Column) and not _cannot_fail(node):
            raise spec.origin.error(
                "access",
                f"The rule of '{spec.name}' could fail on another scope's row, and the error "
                "would quote it. Compare columns only with values of their own type, without "
                "arithmetic or a cast to anything but text. Text takes = and IN, but not < or >.",
            )


def check_shared(spec: TableSpec, backend: Backend, specs: SpecCache) -> None:
    """A view with `access: all` would show every scope the rows of the tables that it reads."""
    assert spec.source
    restricted = {
        _bare(table.source.table): table.name
        for table in specs.tables.values()
        if table.rule and table.source and table.source.kind == spec.source.kind
    }
    pending = [spec.source] if restricted else []
    for view in pending:
        try:
            inputs = [each for each in _inputs(view, backend) if each not in pending]
        except SqlglotError:
            found = "is a view whose SQL cannot be read"
        else:
            pending += dict.fromkeys(inputs)
            names = (restricted.get(_bare(each.table)) for each in inputs)
            if not (name := next(filter(None, names), None)):
                continue
            found = f"takes its rows from '{name}', which has a rule"
        raise spec.origin.error(
            "access",
            f"The table '{spec.name}' {found}, so it cannot have `access: all`. Give it a rule of "
            "its own, or define it with `sql` over the catalog's tables.",
        )


def _inputs(view: Source, backend: Backend) -> Iterator[Source]:
    is_file = view.kind in ("duckdb", "sqlite")
    for text in backend.view_sql(view):
        tree = sqlglot.parse_one(text, "sqlite" if view.kind == "sqlite" else backend.dialect)
        if not (query := tree.find(exp.Query)):
            raise SqlglotError(text)
        # A name with a schema is never that of a CTE.
        for table in {*named_tables(query), *(e for e in query.find_all(exp.Table) if e.db)}:
            if table.name:
                yield Source(
                    view.kind, view.place if is_file else table.db or view.place, table.name
                )


def _bare(table: str) -> str:
    """In doubt, a table of that name in another schema counts as the same."""
    return table.rpartition(".")[2].casefold()


def _cannot_fail(node: exp.Expr) -> bool:
    """Whether the node takes any cell, given operands that do. Engines convert text unasked."""
    operands = list(node.iter_expressions())
    has_text = any(_is_text(each) and each.find(exp.Column) for each in operands)
    if isinstance(node, (*COMPARISONS, exp.Coalesce, exp.Nullif, exp.ArrayContains)):
        # Text is ordered as numbers if it looks like them, which is a cast too.
        all_text = all(_is_text(each) or isinstance(each, exp.Null) for each in operands)
        return not has_text or (all_text and not isinstance(node, ORDERINGS))
    if isinstance(node, _LOGIC):
        return not has_text or isinstance(node.expression, exp.Null)
    if isinstance(node, exp.Cast):
        return _is_text(node) or (node.to.is_type("date") and kind_of(node.this) in TIMES)
    if isinstance(node, (*_GIVES_TEXT, *_TESTS_TEXT)):
        return not any(each.find(exp.Column) for each in operands if each is not node.this)
    return isinstance(node, exp.Column | exp.Paren | exp.DPipe)


def _is_text(node: exp.Expr) -> bool:
    if isinstance(node, exp.Cast):
        return node.to.is_type(*exp.DataType.TEXT_TYPES)
    return (
        node.is_string
        or kind_of(node) is ColumnKind.TEXT
        or isinstance(node, (*_GIVES_TEXT, exp.DPipe))
        or any(map(_is_text, alternatives(node)))
    )
