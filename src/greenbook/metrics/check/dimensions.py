"""Checks slices and segments against each table that has a metric."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from sqlglot import exp

from greenbook.core.errors import GreenbookError
from greenbook.metrics.catalog.cache import SpecCache
from greenbook.metrics.check.problems import (
    Problem,
    failure,
    missing_columns,
    problem,
    problems_from,
    try_grouping,
    warning,
)
from greenbook.metrics.errors import AmbiguousJoinError, QueryError, SpecError
from greenbook.metrics.naming import expand_cross_product
from greenbook.metrics.query import Dimension
from greenbook.metrics.specs.model import SegmentSpec, SliceSpec
from greenbook.metrics.sql.access import ScopedTables
from greenbook.metrics.sql.dimensions import Dimensions
from greenbook.metrics.sql.joins import Joins
from greenbook.metrics.sql.lookup import Lookup, first_match


def check_slice(spec: SliceSpec, tables: ScopedTables) -> Iterator[Problem]:
    facts = _fact_tables(tables)
    if spec.table:
        yield from _check_joined(spec, spec.table, facts, tables)
    elif not facts:
        yield warning(spec, "name", f"No metric has a table to try the slice '{spec.name}' on.")
    elif spec.cross_product:
        parts = expand_cross_product(Dimension(spec.name, kind="slice"), tables.specs)
        if not any(all(_can_split(joins, part) for part in parts) for joins in facts):
            crossed = " and ".join(spec.cross_product)
            yield problem(spec, "cross_product", f"No metric can be split by {crossed} at once.")
    else:
        # It names no table, so it is enough that one metric's table has its columns.
        lacking = {joins: _missing_columns(spec, joins) for joins in facts}
        if fitting := [joins for joins in facts if not lacking[joins]]:
            yield from _check_rows(spec, fitting)
        else:
            yield from _best_fit_problems(list(lacking.values()))


def check_segment(spec: SegmentSpec, tables: ScopedTables) -> Iterator[Problem]:
    try:
        table = tables.open_source(spec.source)
    except GreenbookError as error:
        yield failure(spec, "source", error)
        return
    facts = _fact_tables(tables)
    for key in spec.join_keys if facts else ():
        yield from _best_fit_problems(
            [list(missing_columns(spec, [("join_keys", key)], each)) for each in facts]
        )
    if facts and not spec.join_keys and not any(each.root.find(spec.entity_id) for each in facts):
        yield warning(
            spec,
            "entity_id",
            f"No metric's table has a column '{spec.entity_id}'. Name theirs in `join_keys`.",
        )
    own = Joins(table, None, tables)
    uses = [use for use in spec.used_columns() if use[0] != "join_keys"]
    if absent := list(missing_columns(spec, uses, own)):
        yield from absent
        return
    yield from _check_values(spec, [own]) if spec.values else ()
    Lookup(spec, table, tables.zone).check()
    for joins in facts:
        for key in filter(joins.root.find, spec.join_keys or [spec.entity_id]):
            try_grouping(joins, joins.segment_labels(spec, joins.root.column(key)))


def _check_joined(
    spec: SliceSpec, reference: str, facts: list[Joins], tables: ScopedTables
) -> Iterator[Problem]:
    names = reference.split(".")
    among = [Joins.of(t, tables) for t in tables.specs.joins.tables_called(names[-1])]
    lacking = [found for joins in among for found in _missing_columns(spec, joins)]
    yield from lacking or _check_rows(spec, among)
    is_reached = False
    for joins in facts:
        try:
            joins.path(names)
        except AmbiguousJoinError as error:
            yield _ambiguity(spec, error, tables.specs)
        except QueryError:  # this table does not reach the slice, but others may
            continue
        is_reached = True
    if facts and not is_reached:
        text = f"No metric's table has a way to {reference}, so none can be split by '{spec.name}'."
        yield warning(spec, "table", text)


def _ambiguity(spec: SliceSpec, error: AmbiguousJoinError, specs: SpecCache) -> Problem:
    """Report several join paths. If the joins have roles, that is intended and only a warning."""
    roles = {join.role for table in specs.tables.values() for join in table.joins}
    if any(roles.intersection(choice) for choice in error.choices):
        example = Dimension(spec.name, error.choices[0])
        found = warning(spec, "table", f"{error} A query must choose, as in {example}.")
    else:
        text = f"{error} Give the joins roles with `as`, or name one way as the slice's `table`."
        found = problem(spec, "table", text)
    return replace(found, cause=str(error))


def _missing_columns(spec: SliceSpec, joins: Joins) -> list[Problem]:
    labels = partial(Dimensions(joins).own_labels, Dimension(spec.name, kind="slice"))
    uses = spec.used_columns() if spec.values else []  # otherwise its text may be an expression
    return list(missing_columns(spec, uses, joins)) or problems_from(spec, "name", labels)


def _check_rows(spec: SliceSpec, among: list[Joins]) -> Iterator[Problem]:
    if spec.values:
        yield from _check_values(spec, among)
        return
    for joins in among:
        labels = Dimensions(joins).own_labels(Dimension(spec.name, kind="slice"))
        keys = joins.key_at(()) if spec.label else []
        key = "label" if spec.label else "where"
        yield from problems_from(spec, key, partial(try_grouping, joins, labels + keys))


def _check_values(spec: SliceSpec | SegmentSpec, among: list[Joins]) -> Iterator[Problem]:
    """Warn of unused and overlapping values.

    Two values overlap on a row whose first match differs from its last.
    """
    keys = {value.name: f"values[{index}].where" for index, value in enumerate(spec.values)}
    unused = dict(keys)
    for joins in among:
        first = first_match(spec, joins.bind)
        last = first_match(replace(spec, values=spec.values[::-1]), joins.bind)
        rows = joins.select([first.as_("_first"), last.as_("_last")])
        query = exp.select("_first", "_last", exp.Count(this=exp.Star()).as_("_rows"))
        query = query.from_(rows.subquery("_matches")).group_by("_first", "_last")
        for row in joins.backend.run(query.order_by("_first", "_last")).to_pylist():
            winner, loser, count = row.values()
            unused.pop(winner, None)
            if winner != loser:
                yield warning(
                    spec,
                    keys[loser],
                    f"The values '{winner}' and '{loser}' of '{spec.name}' overlap on {count:,} "
                    f"{'row' if count == 1 else 'rows'} of {joins.root.source}. The first match, "
                    f"'{winner}', wins.",
                )
    for name, key in unused.items():
        yield warning(spec, key, f"No row has the value '{name}' of '{spec.name}'.")


def _can_split(joins: Joins, dimension: Dimension) -> bool:
    """An ambiguous join path counts, because a query can choose one."""
    try:
        Dimensions(joins).groups_of(dimension)
    except AmbiguousJoinError:
        return True
    except (QueryError, SpecError):
        return False
    return True


def _best_fit_problems(lacking: list[list[Problem]]) -> list[Problem]:
    """Return the problems of the best-fitting table.

    It has the fewest problems, and then the most that suggest a similar name.
    """
    return min(lacking, key=lambda found: (len(found), -sum(p.message[-1] == "?" for p in found)))


def _fact_tables(tables: ScopedTables) -> list[Joins]:
    users = {(s.source, s.table): s for s in tables.specs.metrics.values() if not s.expression}
    found = []
    for spec in users.values():
        with suppress(GreenbookError):  # the metric's own check reports it
            found.append(Joins.of(spec, tables))
    return found
