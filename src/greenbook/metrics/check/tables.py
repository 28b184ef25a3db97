"""Checks a table's source, key and joins against its rows."""

from collections.abc import Iterator
from functools import partial

from sqlglot import exp

from greenbook.core.errors import GreenbookError
from greenbook.metrics.check.problems import (
    Problem,
    failure,
    missing_columns,
    problems_from,
    warning,
)
from greenbook.metrics.specs.join_paths import JoinStep
from greenbook.metrics.specs.model import TableSpec
from greenbook.metrics.sql.access import ScopedTables
from greenbook.metrics.sql.catalog_table import check_key
from greenbook.metrics.sql.joins import Joins
from greenbook.metrics.sql.repeats.catalog import check_table_sql


def check_table(spec: TableSpec, tables: ScopedTables) -> Iterator[Problem]:
    try:
        joins = Joins.of(spec, tables)
    except GreenbookError as error:
        yield failure(spec, "source" if spec.source else "sql", error)
        return
    if spec.rule:
        count = joins.select([exp.Count(this=exp.Star()).as_("_rows")])
        yield from problems_from(spec, "access", partial(joins.backend.run, count))
    yield from problems_from(spec, "sql", partial(check_table_sql, spec, tables))
    absent = list(missing_columns(spec, [("key", name) for name in spec.key], joins))
    yield from absent
    yield from missing_columns(spec, [("columns", each.name) for each in spec.columns], joins)
    if spec.key and not absent:
        yield from problems_from(spec, "key", partial(check_key, spec, joins.root))
    for index, join in enumerate(spec.joins):
        step, key = JoinStep(spec, join, tables.specs.get_table(join.to)), f"joins[{index}].by"
        if problems_from(spec, key, partial(tables.open, step.end)):
            continue  # that table's own check reports it
        try:
            if text := _orphans(step, joins):
                yield warning(spec, key, text)
        except GreenbookError as error:
            yield failure(spec, key, error)


def _orphans(step: JoinStep, joins: Joins) -> str | None:
    """Describe the rows that join to nothing. The query also tests that the columns compare."""
    key = joins.key_at((step,))[0]
    is_set = [joins.column(name).is_(exp.null()).not_() for name in step.join.by]
    is_orphan = exp.and_(*is_set, key.is_(exp.null()))
    query = joins.select([exp.Count(this=exp.Star()).as_("_rows")], [is_orphan])
    if not (count := joins.backend.run(query).column(0)[0].as_py()):
        return None
    return (
        f"On {count:,} {'row' if count == 1 else 'rows'} of {step.start.name}, "
        f"{', '.join(step.join.by)} matches no key of {step.end.name}. A split counts "
        f"{'it' if count == 1 else 'them'} under (other)."
    )
