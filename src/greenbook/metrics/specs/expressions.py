"""Text in DuckDB's dialect, read as one expression and nothing more."""

import re
from difflib import get_close_matches
from functools import lru_cache

from sqlglot import Dialect, TokenType, exp
from sqlglot.errors import ParseError, SqlglotError

from greenbook.core.errors import did_you_mean
from greenbook.core.text.printable import one_line
from greenbook.metrics.errors import QueryError
from greenbook.metrics.specs.allowed import AGGREGATES, RENAMED, SCALARS, describe_if_forbidden

MAX_CHARACTERS = 50_000
MAX_DEPTH = 100
_CACHED = 8192
_DUCKDB = Dialect.get_or_raise("duckdb")
_WRAPPERS = (exp.Filter, exp.WithinGroup, exp.IgnoreNulls, exp.RespectNulls)
_QUOTED_OR_NAME = re.compile(r"""'[^']*'|"[^"]*"|(?<![:\w]):([^\W\d]\w*)""")
_PATTERNS = (
    *(exp.Like, exp.ILike, exp.SimilarTo, exp.Glob, exp.RegexpLike, exp.RegexpILike),
    *(exp.RegexpFullMatch, exp.RegexpExtract, exp.RegexpReplace),
)


def parse_condition(text: str, *, qualified: bool = False) -> exp.Expr:
    """An expression over one row. With `qualified`, a column may name its table."""
    return _checked_names(_condition(text), text, qualified).copy()


def parse_aggregate(text: str, *, qualified: bool = False) -> exp.Expr:
    """An expression that gives one value for many rows."""
    return _checked_names(_aggregate(text), text, qualified).copy()


def parse_formula(text: str) -> exp.Expr:
    """Arithmetic over metrics, whose names appear as columns."""
    return _formula(text).copy()


def parse_rule(text: str) -> exp.Expr:
    """A condition, with a `Placeholder` for each name of the scope."""
    return _rule(text).copy()


@lru_cache(_CACHED)
def formula_names(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(column.name for column in _formula(text).find_all(exp.Column)))


@lru_cache(_CACHED)
def _condition(text: str) -> exp.Expr:
    tree = _parse(text)
    if tree.find(exp.AggFunc, *_WRAPPERS):
        raise _error(text, "aggregates, but a condition is about one row. Compare columns instead")
    return tree


@lru_cache(_CACHED)
def _aggregate(text: str) -> exp.Expr:
    tree = _parse(text)
    if not tree.find(exp.AggFunc):
        raise _error(text, "does not aggregate. Use SUM, COUNT, AVG, MIN, MAX or the like")
    for node in tree.walk(prune=_is_call):
        if isinstance(node, exp.Column):
            raise _error(
                text, f"uses '{node.name}' outside an aggregate. Put it inside SUM or the like"
            )
        if _is_call(node):
            call = node
            while isinstance(call, _WRAPPERS):
                call = call.this
            if any(inner is not call for inner in node.find_all(exp.AggFunc)):
                raise _error(text, "has an aggregate inside an aggregate. Keep one of them")
            if not isinstance(call, exp.AggFunc):
                raise _error(
                    text, "has FILTER or WITHIN GROUP after something that is no aggregate"
                )
    return tree


@lru_cache(_CACHED)
def _formula(text: str) -> exp.Expr:
    tree = _parse(text)
    if tree.find(exp.AggFunc, *_WRAPPERS):
        raise _error(text, "aggregates, but metrics are aggregated already. Use their names alone")
    if not tree.find(exp.Column):
        raise _error(text, "names no metric. Write it as in revenue - cost")
    return _checked_names(tree, text, qualified=False)


@lru_cache(_CACHED)
def _rule(text: str) -> exp.Expr:
    """A name is parsed as a column in brackets, so that `IN :regions` has its list."""
    marked = _QUOTED_OR_NAME.sub(lambda found: f'(":{found[1]}")' if found[1] else found[0], text)
    try:
        tree = exp.paren(parse_condition(marked, qualified=True))
    except QueryError as error:
        raise QueryError(re.sub(r'\("(:\w+)"\)', r"\1", str(error))) from None
    names = [column for column in tree.find_all(exp.Column) if column.name.startswith(":")]
    if not names:
        raise QueryError(
            "An access rule needs a value from the scope, as in TenantId = :tenant. For a table "
            "that every scope may see, write `access: all`."
        )
    for column in names:
        test = column.find_ancestor(*_PATTERNS)
        if test and any(each is column for each in test.expression.walk()):
            raise QueryError(
                f"{column.name} cannot be in a pattern, where its value could match anything. Use "
                "=, IN, starts_with or contains."
            )
        node: exp.Expr = column
        while isinstance(node.parent, exp.Paren) and node.parent is not tree:
            node = node.parent
        node.replace(exp.Placeholder(this=column.name[1:]))
    return tree


def _checked_names(tree: exp.Expr, text: str, qualified: bool) -> exp.Expr:
    if not qualified and any(column.table for column in tree.find_all(exp.Column)):
        raise _error(
            text,
            "has a qualified name, which is not allowed without `table` (write the name alone, in "
            "double quotes if it has a dot)",
        )
    return tree


def _is_call(node: exp.Expr) -> bool:
    return isinstance(node, (exp.AggFunc, *_WRAPPERS))


def _parse(text: str) -> exp.Expr:
    root = _bracketed(text)
    pending = [(root.this, 1)]
    while pending:
        node, depth = pending.pop()
        if depth > MAX_DEPTH:
            raise _too_deep(text)
        if what := describe_if_forbidden(node):
            raise _error(text, f"has {what}, which is not allowed{function_hint(node)}")
        node.comments = None
        if isinstance(node, exp.Anonymous):
            node = node.replace(recognised(node, text))
        pending += [(child, depth + 1) for child in node.iter_expressions()]
    tree: exp.Expr = root.this.pop()
    return tree


def _bracketed(text: str) -> exp.Paren:
    """Inside brackets, a first word such as `show` or `comment` is a column and no statement."""
    if not text.strip():
        raise QueryError("The expression is empty. Write one, or leave it out.")
    if len(text) > MAX_CHARACTERS or "\0" in text:
        raise _error(text, f"is over {MAX_CHARACTERS:,} characters long, or is not text")
    sql = f"({text}\n)"
    try:
        tokens = _DUCKDB.tokenize(sql)
        if any(token.token_type is TokenType.SEMICOLON for token in tokens):
            raise _error(text, "has a semicolon. Write one expression, and no second statement")
        (root,) = _DUCKDB.parser().parse_into(exp.Condition, tokens, sql)
    except RecursionError:
        raise _too_deep(text) from None
    except QueryError:
        raise
    except (SqlglotError, ValueError, LookupError, AttributeError, TypeError) as error:
        # SQLGlot raises built-in exceptions for a function with the wrong arguments.
        word = (
            error.errors[0]["highlight"] if isinstance(error, ParseError) and error.errors else ""
        )
        near = f" near '{one_line(word, 30)}'" if word and word != ")" else ""
        raise _error(
            text, f"is not a valid expression{near}. Check its quotes, brackets and arguments"
        ) from None
    if isinstance(root, exp.Query):
        raise _error(text, "has a subquery, which is not allowed")
    if not isinstance(root, exp.Paren):
        raise _error(text, "is not one expression. Check its brackets and commas")
    return root


def recognised(call: exp.Anonymous, text: str) -> exp.Expr:
    """Aggregates that SQLGlot takes for plain functions must be seen as aggregates."""
    name = call.name.lower()
    if name in RENAMED:
        if len(call.expressions) != 1:
            raise _error(text, f"must give {name} one argument")
        return RENAMED[name](this=call.expressions[0])
    kind = exp.AnonymousAggFunc if name in AGGREGATES else exp.Anonymous
    return kind(this=name, expressions=call.expressions)


def function_hint(node: exp.Expr) -> str:
    if not isinstance(node, exp.Anonymous):
        return ""
    known = [*(name.lower() for name in _DUCKDB.parser_class.FUNCTIONS), *SCALARS, *AGGREGATES]
    hint = did_you_mean(node.name, get_close_matches(node.name.lower(), known, cutoff=0.8))
    return f".{hint or ' Only functions that compute from their arguments are'}"


def _too_deep(text: str) -> QueryError:
    return _error(text, "is nested too deeply. Simplify it, for instance with IN (...)")


def _error(text: str, problem: str) -> QueryError:
    return QueryError(f"`{one_line(text, 80)}` {problem}{'' if problem[-1] == '?' else '.'}")
