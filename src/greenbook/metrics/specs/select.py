"""Text in DuckDB's dialect, read as one SELECT over named tables and nothing more."""

from collections.abc import Callable
from functools import lru_cache

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError

from greenbook.core.text.printable import one_line
from greenbook.metrics.errors import QueryError
from greenbook.metrics.specs.allowed import WINDOWS, describe_if_forbidden
from greenbook.metrics.specs.expressions import MAX_CHARACTERS, function_hint, recognised

_CLAUSES = (
    *(exp.Select, exp.Subquery, exp.SetOperation, exp.With, exp.CTE, exp.From, exp.Join),
    *(exp.Group, exp.Having, exp.Qualify, exp.Limit, exp.Offset, exp.WindowSpec, exp.Exists),
    *(exp.Alias, exp.TableAlias, exp.Column, exp.Star, exp.Values, exp.Lateral, exp.Fetch),
    *(exp.Rollup, exp.Cube, exp.GroupingSets, exp.Grouping, exp.GroupingId, exp.LimitOptions),
    *(exp.Any, exp.All, exp.Lambda, exp.PropertyEQ, *WINDOWS),
)


def parse_select(text: str) -> exp.Query:
    """Parse a table's `sql`."""
    return _table_sql(text).copy()


def tables_in(text: str) -> list[str]:
    return list(dict.fromkeys(table.name for table in named_tables(_table_sql(text))))


def read_select(
    text: str, subject: str, also_allowed: Callable[[exp.Expr], bool] = lambda node: False
) -> exp.Query:
    """Parse a SELECT, with its names as written. Errors call it `subject`."""
    if len(text) > MAX_CHARACTERS or "\0" in text:
        raise QueryError(f"{subject} is over {MAX_CHARACTERS:,} characters long, or is not text.")
    try:
        parsed = sqlglot.parse(text, "duckdb", error_message_context=0)
    except (SqlglotError, RecursionError, ValueError, LookupError, TypeError) as error:
        word = (
            error.errors[0]["highlight"] if isinstance(error, ParseError) and error.errors else ""
        )
        near = f" near '{one_line(word, 30)}'" if word else ""
        raise QueryError(f"{subject} is not valid{near}. Check its quotes and brackets.") from None
    statements = [each for each in parsed if each and not isinstance(each, exp.Semicolon)]
    tree = statements[0] if len(statements) == 1 else None
    if isinstance(tree, exp.Values):
        tree = exp.select("*").from_(tree, copy=False)
    while isinstance(tree, exp.Subquery):
        is_bare = sum(map(bool, tree.args.values())) == 1
        tree = tree.this.pop() if is_bare else _select_from(tree)
    if not isinstance(tree, exp.Select | exp.SetOperation):
        raise QueryError(f"{subject} must be one SELECT.")
    for node in list(tree.walk()):
        if not also_allowed(node) and (what := _describe_if_forbidden(node)):
            hint = function_hint(node)
            raise QueryError(
                f"{subject} has {what}, which is not allowed{hint}{'.' * ('?' not in hint)}"
            )
        node.comments = None
    for call in reversed(list(tree.find_all(exp.Anonymous))):
        call.replace(recognised(call, text))
    return tree


def lowered(tree: exp.Query) -> exp.Query:
    """Lower the case of its names, in place, so that every engine reads them alike."""
    for name in tree.find_all(exp.Identifier):
        name.set("this", name.name.lower())
        name.set("quoted", True)
    return tree


def named_tables(tree: exp.Expr) -> list[exp.Table]:
    """The references to tables, without those to the statement's own CTEs."""
    return [table for table in tree.find_all(exp.Table, bfs=False) if not names_cte(table)]


def names_cte(table: exp.Table) -> bool:
    """A CTE is seen from its own query and from later CTEs, and from itself if it is recursive."""
    node: exp.Expr = table
    while parent := node.parent:
        seen: list[exp.Expr] = []
        if isinstance(parent, exp.With):
            seen = parent.expressions[: (node.index or 0) + bool(parent.recursive)]
        elif isinstance(parent, exp.Query) and not isinstance(node, exp.With):
            seen = list(parent.ctes)
        if any(cte.alias.lower() == table.name.lower() for cte in seen):
            return True
        node = parent
    return False


@lru_cache(1024)
def _table_sql(text: str) -> exp.Query:
    return lowered(read_select(text, "`sql`"))


def _select_from(bracketed: exp.Subquery) -> exp.Select:
    """Rewrite `(SELECT ...) ORDER BY ...`."""
    clauses = {key: value for key, value in bracketed.args.items() if key not in ("this", "alias")}
    return exp.Select(expressions=[exp.Star()], **clauses).from_(bracketed.this.subquery("_rows"))


def _describe_if_forbidden(node: exp.Expr) -> str | None:
    match node:
        case exp.Table() | exp.Lateral() if not isinstance(node.this, exp.Identifier | exp.Query):
            return f"'{one_line(node.this.sql('duckdb'), 60)}' in place of a table's name"
        case exp.Table():
            name = ".".join(part.name for part in node.parts)
            return f"'{one_line(name, 60)}' in place of a table's name" if node.db else None
        case exp.With() if node.recursive:
            return "a recursive WITH"
        case exp.Pivot():
            return "PIVOT (use an aggregate with FILTER for each column)"
    return None if isinstance(node, _CLAUSES) else describe_if_forbidden(node)
