"""A question's true rows, with the order and the ties that its SQL gives them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from greenbook.bots.query.testing.cells import Row, cell_of, rows_of
from greenbook.bots.query.testing.matching import Tie, Truth, matches
from greenbook.bots.query.testing.questions import Question
from greenbook.core.errors import GreenbookError, InputError
from greenbook.metrics import ConnectionManager, MetricCompute, SpecCache

_MAX_TIED = 500  # rows read beyond a LIMIT

RunSql = Callable[[str], Sequence[Sequence[object]]]
"""Gives the rows of a SELECT in DuckDB's dialect."""


def over_catalog(specs: SpecCache, connections: ConnectionManager) -> RunSql:
    """A table may go by its name in the catalog, or by its name in the database."""
    engine = MetricCompute(specs, connections)
    names = {
        (table.source.table or Path(table.source.place).name).casefold(): table.name
        for table in specs.tables.values()
        if table.source
    }

    def run(sql: str) -> list[Row]:
        tree = sqlglot.parse_one(sql, "duckdb")
        own = {each.alias.casefold() for each in tree.find_all(exp.CTE)}
        own |= {name.casefold() for name in specs.tables}
        for table in tree.find_all(exp.Table):
            if (key := table.name.casefold()) in names and key not in own:
                table.set("alias", table.args.get("alias") or exp.TableAlias(this=table.this))
                table.set("this", exp.to_identifier(names[key], quoted=True))
                table.set("db", None)
        result = engine.select(tree.sql("duckdb"))
        if result.is_cut:
            raise InputError(f"It gives {result.row_count:,} rows, which is too many to compare.")
        return rows_of(result.to_pyarrow())

    return run


def truth_of(question: Question, run: RunSql) -> Truth:
    """Given rows are the truth. The SQL adds its ties, if it gives those same rows."""
    if question.values or isinstance(question.rows, list):
        truth = _given(question, run)
    else:
        try:
            truth = _computed(_parsed(question.duckdb or question.sql or "", "duckdb"), run)
        except (GreenbookError, SqlglotError) as error:
            raise InputError(
                f"The SQL of '{question.question}' fails. Correct it, or give `rows`. {error}"
            ) from error
    return replace(truth, at_least=question.at_least)


def _given(question: Question, run: RunSql) -> Truth:
    given = question.rows if isinstance(question.rows, list) else None
    rows = _rows([[each] for each in question.values or ()] if given is None else given)
    if len(set(map(len, rows))) > 1:
        raise InputError(f"The `rows` of '{question.question}' differ in length. Make them alike.")
    trees = list(_readings(question))
    if not (rows and trees and (trees[0].args.get("order") or trees[0].args.get("limit"))):
        return Truth([Tie(rows, len(rows))])
    keys = [_position(key, trees[0]) for key in _sort_keys(trees[0])]
    if given is None:  # with no labels, only an order by the value itself can be checked
        return _tied(rows, [0] if keys[:1] == [len(trees[0].selects) - 1] else [])
    for tree in trees:
        with suppress(GreenbookError, SqlglotError):
            if matches(truth := _computed(tree, run), [""] * len(rows[0]), rows):
                return truth
    known = [key for key in keys if key is not None and key < len(rows[0])]
    return _tied(rows, known if known == keys else range(len(rows[0])))


def _computed(tree: exp.Query, run: RunSql) -> Truth:
    """Runs it with its sort keys as further columns, and past its LIMIT, to see the ties."""
    rows = _rows(run(tree.sql("duckdb")))
    if not (rows and (tree.args.get("order") or tree.args.get("limit"))):
        return Truth([Tie(rows, len(rows))])
    whole, width, keys = tree.copy(), len(rows[0]), []
    for key in _sort_keys(tree):
        if (position := _position(key, tree)) is None:
            position = width + len(whole.selects) - len(tree.selects)
            whole.select(key.as_(f"_key{position}"), copy=False)
        keys.append(position)
    with suppress(GreenbookError, ValueError):
        start = int(offset.expression.name) if (offset := whole.args.pop("offset", None)) else 0
        if keys and whole.args.pop("limit", None):
            whole.limit(start + len(rows) + _MAX_TIED, copy=False)
        elif not keys:
            whole.limit(_MAX_TIED, copy=False)
        ties, end = [], 0
        for tie in _tied(_rows(run(whole.sql("duckdb"))), keys).ties:
            end += tie.count
            if (count := min(end, start + len(rows)) - max(end - tie.count, start)) > 0:
                ties.append(Tie([row[:width] for row in tie.rows], count))
        # A further column may change the rows, as it does after DISTINCT.
        if matches(truth := Truth(ties, is_ranked=bool(keys)), [""] * width, rows):
            return truth
    return _tied(rows, keys if all(key < width for key in keys) else range(width))


def _tied(rows: Sequence[Row], keys: Sequence[int]) -> Truth:
    groups = [list(group) for _, group in groupby(rows, lambda row: [row[key] for key in keys])]
    return Truth([Tie(group, len(group)) for group in groups], is_ranked=bool(keys))


def _sort_keys(tree: exp.Query) -> list[exp.Expr]:
    keys = [each.this for each in order.expressions] if (order := tree.args.get("order")) else []
    if [key.sql().upper() for key in keys] == ["ALL"]:
        return [exp.Literal.number(number + 1) for number in range(len(tree.selects))]
    return keys


def _position(key: exp.Expr, tree: exp.Query) -> int | None:
    """The column of the result that a sort key is, if it is one."""
    if key.is_int:
        return int(key.name) - 1
    for position, column in enumerate([] if tree.is_star else tree.selects):
        is_named = isinstance(key, exp.Column) and not key.table
        if column.unalias() == key or (is_named and key.name.lower() == column.output_name.lower()):
            return position
    return None


def _readings(question: Question) -> Iterator[exp.Query]:
    """Beside given rows, the SQL may be in SQLite's dialect, as that of public sets is."""
    for sql, dialect in ((question.duckdb or question.sql, "duckdb"), (question.sql, "sqlite")):
        with suppress(SqlglotError):
            yield _parsed(sql or "", dialect)


def _parsed(sql: str, dialect: str) -> exp.Query:
    if not isinstance(tree := sqlglot.parse_one(sql, dialect).unnest(), exp.Query):
        raise SqlglotError("It is not a SELECT.")
    return tree


def _rows(rows: Sequence[Sequence[object]]) -> list[Row]:
    return [tuple(map(cell_of, row)) for row in rows]
