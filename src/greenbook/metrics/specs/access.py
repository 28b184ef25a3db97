"""A table's `access` rule: how it is read, and what a catalog that has one must satisfy."""

import os
import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from enum import Enum, auto
from fnmatch import fnmatch
from functools import lru_cache
from itertools import combinations
from pathlib import Path

from sqlglot import exp

from greenbook.core.scope import Scope, ScopeError
from greenbook.metrics.errors import QueryError
from greenbook.metrics.specs.expressions import parse_condition
from greenbook.metrics.specs.join_paths import JoinGraph
from greenbook.metrics.specs.model import AnySpec, Source, TableSpec
from greenbook.metrics.specs.select import tables_in

_QUOTED_OR_NAME = re.compile(r"""'[^']*'|"[^"]*"|(?<![:\w]):([^\W\d]\w*)""")
_PATTERNS = (
    *(exp.Like, exp.ILike, exp.SimilarTo, exp.Glob, exp.RegexpLike, exp.RegexpILike),
    *(exp.RegexpFullMatch, exp.RegexpExtract, exp.RegexpReplace),
)


class Reader(Enum):
    """Who reads a catalog's tables, where that is not a given scope."""

    CURRENT = auto()  # the scope of the running turn, if any
    UNSCOPED = auto()  # is refused each restricted table
    CHECK = auto()  # gets each restricted table with no rows
    RULE = auto()  # a rule tests the rows of the tables that it joins as they are stored


def rule_of(table: TableSpec) -> str | None:
    """None for a shared table, and for one with no `access`."""
    return table.access if table.access and table.access.strip().lower() != "all" else None


def parse_rule(text: str) -> exp.Expr:
    """A condition, with a `Placeholder` for each name of the scope."""
    return _rule(text).copy()


def scope_problem(table: TableSpec, scope: Scope | None) -> ScopeError | None:
    """Why the table is closed to this scope, if it is."""
    used = _rule(rule).find_all(exp.Placeholder) if (rule := rule_of(table)) else ()
    if not (missing := sorted({each.name for each in used}.difference(scope or ()))):
        return None
    lack = f"the scope has no {' or '.join(missing)}" if scope else "there is no scope"
    return ScopeError(
        f"The table '{table.name}' has an access rule, and {lack}. Give one, as in "
        f"--scope {missing[0]}=VALUE or scope={{'{missing[0]}': ...}}."
    )


def check_access(specs: Sequence[AnySpec], tables: Mapping[str, TableSpec]) -> None:
    """`tables` has each table under its folded name and aliases."""
    if not (rules := meanings(tables)):
        return
    stored = {table.name: table for table in tables.values() if table.source}
    sources = {table.source for table in stored.values()}
    for spec in specs:
        if isinstance(spec, TableSpec) and spec.source and not spec.access:
            raise spec.origin.error(
                "name",
                f"The table '{spec.name}' has no `access`, though another has. Give it a rule, or "
                "`access: all` if every scope may see all of its rows.",
            )
        if (source := getattr(spec, "source", None)) and source not in sources:
            raise spec.origin.error(
                "source",
                f"This catalog has access rules, and none is for {source}. Add a table with that "
                "`source` and an `access`.",
            )
    places = {name: _place(table.source) for name, table in stored.items() if table.source}
    for first, second in combinations(stored, 2):
        if _may_overlap(places[first], places[second]) and rules[first] != rules[second]:
            raise stored[second].origin.error(
                "access",
                f"'{second}' and '{first}' read the same rows under different rules, so one would "
                "show what the other hides. Give them the same `access`, by the same joins.",
            )


def meanings(tables: Mapping[str, TableSpec]) -> dict[str, Hashable]:
    """For each table with `access`, all that decides which of its rows a scope sees."""
    graph = JoinGraph(tables)

    def rows(table: TableSpec) -> Hashable:
        inputs = (tables[name.casefold()] for name in tables_in(table.sql)) if table.sql else ()
        return table.source, table.sql, *map(rows, inputs)

    def parts(table: TableSpec, rule: exp.Expr) -> Iterator[Hashable]:
        yield rule.sql("duckdb")
        for column in rule.find_all(exp.Column):
            through = [part.name for part in column.parts[:-1]]
            try:
                path = graph.path(table, through, through) if through else ()
            except QueryError as error:
                raise table.origin.error("access", str(error)) from None
            yield tuple((step.join.by, step.end.key, rows(step.end)) for step in path)

    return {
        table.name: tuple(parts(table, _rule(rule))) if (rule := rule_of(table)) else ()
        for table in tables.values()
        if table.access
    }


@lru_cache(1024)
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


def _place(source: Source) -> Source:
    """One spelling for the many that a table has. In doubt, two tables get the same."""
    place = os.path.realpath(source.place) if source.kind == "file" else source.place
    if source.kind in ("duckdb", "sqlite"):
        place = Path(place).name.partition(".")[0]
    elif source.kind == "spark":
        place = place.rpartition(".")[2]
    return Source(source.kind, place.casefold(), source.table.casefold().removeprefix("main."))


def _may_overlap(one: Source, other: Source) -> bool:
    if one.kind != "file" or other.kind != "file":
        return one == other
    if one.table and other.table and one.table != other.table:
        return False
    return any(
        f"{part}{os.sep}".startswith(f"{whole}{os.sep}")
        or fnmatch(part, whole.replace(f"**{os.sep}", "*"))
        for part, whole in ((one.place, other.place), (other.place, one.place))
    )
