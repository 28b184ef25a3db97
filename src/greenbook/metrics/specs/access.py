"""A table's `access` rule: what a catalog that has one must satisfy."""

import os
from collections.abc import Hashable, Iterator, Sequence
from fnmatch import fnmatch
from itertools import combinations
from pathlib import Path

from sqlglot import exp

from greenbook.core.scope import Scope, ScopeError
from greenbook.metrics.specs.expressions import parse_rule
from greenbook.metrics.specs.join_paths import JoinGraph
from greenbook.metrics.specs.model import AnySpec, TableSpec
from greenbook.metrics.specs.source import Source


def scope_problem(table: TableSpec, scope: Scope | None) -> ScopeError | None:
    """Why the table is closed to this scope, if it is."""
    used = parse_rule(table.rule).find_all(exp.Placeholder) if table.rule else ()
    if not (missing := sorted({each.name for each in used}.difference(scope or ()))):
        return None
    lack = f"the scope has no {' or '.join(missing)}" if scope else "there is no scope"
    return ScopeError(
        f"The table '{table.name}' has an access rule, and {lack}. Give one, as in "
        f"--scope {missing[0]}=VALUE or scope={{'{missing[0]}': ...}}."
    )


def check_access(specs: Sequence[AnySpec], graph: JoinGraph) -> None:
    if not (rules := meanings(graph)):
        return
    stored = {table.name: table for table in graph.tables.values() if table.source}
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


def meanings(graph: JoinGraph) -> dict[str, Hashable]:
    """For each table with `access`, all that decides which of its rows a scope sees."""

    def parts(table: TableSpec, rule: exp.Expr) -> Iterator[Hashable]:
        yield rule.sql("duckdb")
        for column in rule.find_all(exp.Column):
            through = [part.name for part in column.parts[:-1]]
            with table.origin.errors_at("access"):
                path = graph.path(table, through, through) if through else ()
            if any(step.end.sql for step in path):
                raise table.origin.error(
                    "access",
                    "A rule cannot reach a table with `sql`, which would run on every scope's "
                    "rows and could quote one in an error. Join a table with a `source`.",
                )
            yield tuple((step.join.by, step.end.key, step.end.source) for step in path)

    return {
        table.name: tuple(parts(table, parse_rule(table.rule))) if table.rule else ()
        for table in graph.tables.values()
        if table.access
    }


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
