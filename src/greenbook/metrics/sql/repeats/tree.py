"""A statement as the check reads it: each column names its table, and CTEs are written out."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import traverse_scope, walk_in_scope

from greenbook.metrics.errors import QueryError
from greenbook.metrics.sources.backend import ColumnKind
from greenbook.metrics.specs.select import named_tables

MAX_NODES = 50_000


@dataclass(frozen=True)
class Relation:
    """A table that a statement may read. Its columns are in lower case."""

    name: str
    columns: Mapping[str, ColumnKind]
    key: tuple[str, ...] = ()  # as declared, and not yet verified
    definition: exp.Query | None = None


def expanded(statement: exp.Query, relation: Callable[[str], Relation]) -> exp.Query:
    """Return a copy in which each CTE, and each table made by `sql`, stands where it is used."""
    tree = statement.copy()
    tables = {node.name: relation(node.name) for node in named_tables(tree)}
    schema: dict[str, object] = {n: dict.fromkeys(t.columns, "UNKNOWN") for n, t in tables.items()}
    try:
        tree = qualify(tree, dialect="duckdb", schema=schema, validate_qualify_columns=False)
        scopes = traverse_scope(tree)
    except SqlglotError as error:
        raise QueryError(f"The statement's joins cannot be checked. {error}") from None
    size = 0
    recursive = {cte.alias for cte in tree.find_all(exp.CTE) if _is_recursive(cte)}
    for scope in scopes:  # from the inside out, so a CTE is complete before it is copied
        for column in scope.columns:
            source = scope.sources.get(column.table)
            if isinstance(source, exp.Table) and source.name in tables:
                column.meta["kind"] = tables[source.name].columns.get(column.name)
        for node in scope.tables:
            cte, table = scope.cte_sources.get(node.name), tables.get(node.name)
            if cte and node.name not in recursive:
                inner = cte.expression.copy()
                node.meta["name"] = node.name
            elif not cte and table and table.definition:
                inner = expanded(table.definition, relation)
                node.meta.update(name=table.name, is_table=True)
            else:
                is_plain = table and not (cte or node.alias_column_names)
                node.meta.update(name=table.name if table else node.name, has_key=is_plain)
                continue
            if (size := size + sum(1 for _ in inner.walk())) > MAX_NODES:
                raise QueryError("The statement is too large to check. Use each WITH fewer times.")
            subquery = exp.Subquery(this=inner, alias=node.args["alias"].copy())
            subquery.set("joins", node.args.get("joins"))
            subquery.meta.update(node.meta)
            node.replace(subquery)
    for clause in list(tree.find_all(exp.With)):
        clause.set("expressions", [cte for cte in clause.expressions if cte.alias in recursive])
        if not clause.expressions:
            clause.pop()
    return tree


def _is_recursive(cte: exp.CTE) -> bool:
    is_allowed = isinstance(cte.parent, exp.With) and cte.parent.recursive
    return is_allowed and any(table.name == cte.alias for table in cte.find_all(exp.Table))


def sources_of(select: exp.Select) -> dict[str, exp.Expr]:
    """The tables and subqueries of a SELECT by alias, those in bracketed joins included."""

    def within(node: exp.Expr) -> Iterator[exp.Expr]:
        yield from (
            within(node.this) if isinstance(node, exp.Subquery) and not node.alias else [node]
        )
        for join in node.args.get("joins") or ():
            yield from within(join.this)

    clauses = [select.args.get("from_"), *(select.args.get("joins") or ())]
    return {node.alias_or_name: node for each in clauses if each for node in within(each.this)}


def branches_of(source: exp.Expr) -> list[exp.Select]:
    """The SELECTs whose rows a source hands on: none for a table, and several for UNION ALL."""
    if isinstance(source, exp.Subquery):
        return branches_of(source.this)
    if isinstance(source, exp.Union) and not (
        source.args["distinct"] or source.args.get("by_name")
    ):
        left, right = branches_of(source.left), branches_of(source.right)
        return [*left, *right] if left and right else []
    return [source] if isinstance(source, exp.Select) else []


def calls_in(node: exp.Expr) -> list[exp.Expr]:
    return [each for each in walk_in_scope(node) if isinstance(each, exp.AggFunc)]


def wrapped(call: exp.Expr) -> exp.Expr:
    """An aggregate with its FILTER and the like, but without its OVER."""
    while isinstance(call.parent, exp.Filter | exp.WithinGroup | exp.IgnoreNulls):
        call = call.parent
    return call


def window_of(call: exp.Expr) -> exp.Window | None:
    whole = wrapped(call)
    is_windowed = isinstance(whole.parent, exp.Window) and whole.arg_key == "this"
    return whole.find_ancestor(exp.Window) if is_windowed else None


def is_grouped(select: exp.Select) -> bool:
    return bool(select.args.get("group")) or not all(map(window_of, calls_in(select)))


def group_keys(select: exp.Select) -> list[exp.Expr]:
    """What every group is split by. The totals of a ROLLUP are not split by its columns."""
    if not (group := select.args.get("group")):
        return []
    if group.args.get("all"):
        return [each.unalias() for each in select.selects if not each.find(exp.AggFunc, exp.Window)]
    return [e for e in group.expressions if not e.find(exp.Rollup, exp.Cube, exp.GroupingSets)]


def conjuncts(condition: exp.Expr | None) -> list[exp.Expr]:
    if isinstance(condition, exp.Where | exp.Paren):
        return conjuncts(condition.this)
    if isinstance(condition, exp.And):
        return conjuncts(condition.left) + conjuncts(condition.right)
    return [condition] if condition else []


def free_columns(node: exp.Expr) -> list[exp.Column]:
    """The columns that no SELECT within the node supplies."""

    def is_free(column: exp.Column) -> bool:
        at: exp.Expr = column
        while at is not node and at.parent:
            at = at.parent
            if isinstance(at, exp.Select) and column.table in ("", *sources_of(at)):
                return False
        return bool(column.table)

    return list(filter(is_free, node.find_all(exp.Column)))
