"""Checks a metric by computing it in each way that its spec allows."""

from collections.abc import Iterator
from functools import partial

from greenbook.core.errors import GreenbookError
from greenbook.metrics.check.problems import (
    Problem,
    failure,
    missing_columns,
    problems_from,
    try_grouping,
)
from greenbook.metrics.compute import compiler_for
from greenbook.metrics.formula import measures_of
from greenbook.metrics.query import PeriodType, Query
from greenbook.metrics.result import MetricResult
from greenbook.metrics.specs.model import AnySpec, MetricSpec
from greenbook.metrics.sql.access import ScopedTables
from greenbook.metrics.sql.joins import Joins


def check_metric(spec: MetricSpec, tables: ScopedTables) -> Iterator[Problem]:
    measures = measures_of([spec.name], tables.specs)
    found: list[Problem] = []
    for measured in dict.fromkeys(measure.spec for measure in measures):
        try:
            joins = Joins.of(measured, tables)
        except GreenbookError as error:
            found.append(failure(measured, "source" if measured.source else "table", error))
            continue
        found += missing_columns(spec, spec.used_columns(), joins)
        for name in () if found else spec.entities:
            found += problems_from(
                spec, "entities", partial(try_grouping, joins, [joins.column(name)])
            )
    yield from found
    if found:
        return
    frames = [frame for measure in measures for frame in measure.frames]
    if not any(frame.shift for frame in frames):
        compute(spec, "all_time", tables)
    if frames or all(measure.spec.timestamp_col for measure in measures):
        compute(spec, "yearly", tables)


def compute(spec: AnySpec, period_type: PeriodType, tables: ScopedTables) -> None:
    query = Query((spec.name,), period_type=period_type)
    MetricResult(query, compiler_for(tables), tables.calendar.today()).to_table()
