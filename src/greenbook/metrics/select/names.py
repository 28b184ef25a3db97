"""Resolves a statement's names against the listed columns.

This gives clear errors, and spells out what only DuckDB would understand. It does not guard the
data: a name that it missed would find nothing in the projection that stands for a table.
"""

from collections.abc import Iterable, Iterator

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, build_scope, traverse_scope
from sqlglot.schema import MappingSchema

from greenbook.core.files.tables import numbered
from greenbook.core.text.printable import one_line
from greenbook.metrics.errors import QueryError, suggestion
from greenbook.metrics.select.limits import MAX_NODES
from greenbook.metrics.select.tables import ListedTable, Tables
from greenbook.metrics.specs.select import lowered, named_tables

_WRITTEN = "written"


def resolved(written: exp.Query, tables: Tables) -> tuple[exp.Query, list[str]]:
    """Return a copy with no `*`, USING or bare column, and the names of its result's columns.

    Its names are in lower case, and its columns have their kinds, where those are known.
    """
    tree = written.copy()
    for node in named_tables(tree):
        tables.get(node.name)
    for name in tree.find_all(exp.Identifier):
        name.meta[_WRITTEN] = name.name
    for column in tree.find_all(exp.Column):  # or another table's column might stand in for it
        if not column.table and (problem := _problem(column.name, tables.opened.values())):
            raise QueryError(problem)
    for values in tree.find_all(exp.Values):
        alias = values.args.get("alias") or exp.TableAlias()
        if not alias.columns:
            width = len(values.expressions[0].expressions)
            alias.set("columns", [exp.to_identifier(f"col{index}") for index in range(width)])
            values.set("alias", alias)
    _check_stars(tree, list(tables.opened.values()))
    for select in list(tree.find_all(exp.Select)):
        _name_outputs(select)
    columns: dict[str, object] = {
        key: {name.lower(): "UNKNOWN" for name in table.columns}
        for key, table in tables.opened.items()
    }
    try:
        schema = MappingSchema(columns, dialect="duckdb", normalize=False)
        tree = _qualified(lowered(tree), schema)
        for scope in traverse_scope(tree):
            for column in scope.find_all(exp.Column):
                _resolve(column, scope, tables)
    except SqlglotError as error:
        raise _unresolved(error, tables) from None
    root = build_scope(tree)
    assert root
    return tree, [_spelling(root, index) for index in range(len(tree.selects))]


def _unlisted(name: str, among: list[ListedTable], others: list[str]) -> QueryError:
    """The words are the same whether or not the data has such a column."""
    if problem := _problem(name, among):
        return QueryError(problem)
    names = list(dict.fromkeys(table.name for table in among))
    known = dict.fromkeys([*(each for table in among for each in table.columns), *others])
    place = f" listed for {' or '.join(names)}" if names else ""
    return QueryError(
        f"There is no column '{name}'{place}.{suggestion(name, known) if known else ''}"
    )


def _problem(name: str, tables: Iterable[ListedTable]) -> str | None:
    problems = {key.lower(): text for table in tables for key, text in table.problems.items()}
    return problems.get(name.lower())


def _check_stars(tree: exp.Query, tables: list[ListedTable]) -> None:
    """SQLGlot would pass over a misspelt name in EXCLUDE, REPLACE or RENAME."""
    known = [name for table in tables for name in (*table.columns, *table.problems)]
    known += [
        name for each in tree.find_all(exp.TableAlias) for name in (c.name for c in each.columns)
    ]
    known += [each.alias for each in tree.find_all(exp.Alias) if each.arg_key != "replace"]
    for star in tree.find_all(exp.Star):
        for part in star.iter_expressions():
            name = part.alias if part.arg_key == "replace" else part.unalias().name
            if part.arg_key != "ilike" and name.lower() not in map(str.lower, known):
                raise _unlisted(name, tables, [])


def _name_outputs(select: exp.Select) -> None:
    """An expression with no alias is called by its text."""
    for index, value in enumerate(list(select.expressions)):
        if not isinstance(value, exp.Alias | exp.Column | exp.Star):
            name = exp.to_identifier(f"_value{index}")
            name.meta[_WRITTEN] = value.meta.get("metric") or one_line(value.sql("duckdb"), 60)
            select.set("expressions", exp.Alias(this=value, alias=name), index)


def _qualified(tree: exp.Query, schema: MappingSchema) -> exp.Query:
    def run(query: exp.Query) -> exp.Query:
        return qualify(
            query,
            dialect="duckdb",
            schema=schema,
            validate_qualify_columns=False,
            max_nodes=MAX_NODES,
        )

    tree = run(tree)
    # SQLGlot leaves a `*` over a subquery that has two columns of one name.
    while sum(_rename_twins(scope) for scope in traverse_scope(tree)):
        tree = run(tree)
    return tree


def _rename_twins(scope: Scope) -> bool:
    if not (scope.is_cte or scope.is_derived_table) or not isinstance(scope.expression, exp.Query):
        return False
    outputs = [each for each in scope.expression.selects if not each.is_star]
    names = [each.alias_or_name for each in outputs]
    changes = [
        pair for pair in zip(outputs, numbered(names), strict=True) if pair[0].alias != pair[1]
    ]
    for output, name in changes:
        output.replace(exp.alias_(output.unalias(), name, quoted=True))
    return bool(changes)


def _unresolved(error: SqlglotError, tables: Tables) -> QueryError:
    problem, _, name = str(error).partition(": ")
    if problem in ("Unknown column", "Cannot automatically join"):
        return _unlisted(name, list(tables.opened.values()), [])
    return QueryError(f"The statement is not valid. {one_line(str(error), 200)}")


def _sources(scope: Scope | None) -> Iterator[tuple[str, exp.Table | Scope]]:
    """What a column may come from, nearest first."""
    while scope:
        yield from (
            (alias, scope.sources[alias]) for alias, _ in scope.references if alias in scope.sources
        )
        scope = scope.parent if scope.can_be_correlated else None


def _resolve(column: exp.Column, scope: Scope, tables: Tables) -> None:
    written = column.this.meta.get(_WRITTEN, column.name)
    sources = list(_sources(scope))
    source = next((each for alias, each in sources if alias == column.table), None)
    if isinstance(source, exp.Table) and source.name in tables.opened:
        table = tables.get(source.name)
        if name := table.spelling(column.name) or "":
            column.meta.update(kind=table.columns[name], is_stored=True, spelling=name)
    elif isinstance(source, Scope):
        output = next((each for each in _outputs(source) if each.alias == column.name), None)
        if output:
            column.meta["spelling"] = _output_spelling(output)
            value = output.unalias().unnest()
            value = value.this if isinstance(value, exp.Min | exp.Max) else value
            if kind := value.meta.get("kind"):
                column.meta["kind"] = kind
    elif column.table:
        known = [alias for alias, _ in sources]
        if column.table not in known:
            raise QueryError(
                f"FROM has no table '{column.table}'.{suggestion(column.table, known)}"
            )
    elif column.name not in [each.alias_or_name for each in _outputs(scope)] or not (
        column.find_ancestor(exp.Order, exp.Distinct, exp.Group, exp.Having, exp.Qualify)
    ):
        listed = {
            a: tables.opened[s.name]
            for a, s in sources
            if isinstance(s, exp.Table) and s.name in tables.opened
        }
        inner = {
            a: [o.alias_or_name for o in _outputs(s)] for a, s in sources if isinstance(s, Scope)
        }
        owners = [alias for alias, table in listed.items() if table.spelling(column.name)]
        owners += [alias for alias, names in inner.items() if column.name in names]
        if len(owners) > 1:
            choices = " or ".join(f"{alias}.{written}" for alias in owners)
            raise QueryError(f"Several tables have a column '{written}'. Write {choices}.")
        if not owners and column.name not in dict(sources):
            others = [name for names in inner.values() for name in names if name[:1] != "_"]
            raise _unlisted(written, list(listed.values()), others)


def _outputs(scope: Scope) -> list[exp.Expr]:
    return list(scope.expression.selects) if isinstance(scope.expression, exp.Query) else []


def _output_spelling(output: exp.Expr) -> str:
    alias, value = output.args.get("alias"), output.unalias()
    alias = alias.this if isinstance(alias, exp.TableAlias) else alias
    names = [alias.meta.get(_WRITTEN)] if alias else []
    if isinstance(value, exp.Column) and value.name == output.alias_or_name:
        names += [value.this.meta.get(_WRITTEN), value.meta.get("spelling")]
    return str(next(filter(None, names), output.alias_or_name))


def _spelling(root: Scope, index: int) -> str:
    assert isinstance(root.expression, exp.Query)
    name = _output_spelling(root.expression.selects[index])
    value = root.expression.selects[index].unalias()
    if isinstance(value, exp.Coalesce) and value.this.name == name:  # the column of a USING
        return str(value.this.meta.get("spelling", name))
    return name
