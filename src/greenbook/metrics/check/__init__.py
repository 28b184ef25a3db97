"""Checks specs by running them against their real tables."""

from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from dataclasses import replace

from greenbook.core.errors import GreenbookError
from greenbook.metrics.catalog.cache import SpecCache
from greenbook.metrics.check.dimensions import check_segment, check_slice
from greenbook.metrics.check.metrics import check_metric
from greenbook.metrics.check.problems import Problem, failure, warning
from greenbook.metrics.check.tables import check_table
from greenbook.metrics.sources.connections import ConnectionManager
from greenbook.metrics.specs.model import AnySpec, MetricSpec, SliceSpec, TableSpec
from greenbook.metrics.sql.access import ScopedTables

__all__ = ["Problem", "check_catalog", "check_spec"]


def check_catalog(cache: SpecCache, connections: ConnectionManager) -> list[Problem]:
    """Check every spec.

    A problem that several specs share is reported once, and at the table if the table causes it.
    With no scope, the rules are checked, and each restricted table is taken to have no rows.
    """
    cache.follow()
    connections.follow()
    cache = copy(cache)
    tables = ScopedTables(cache, connections, cache.calendar, is_trial=True)
    found = [each for spec in cache.every for each in _check(spec, tables)]
    if not tables.scope and any(table.rule for table in cache.tables.values()):
        found = [each for each in found if not each.is_warning]  # of values that match no row
    found += _unreadable_columns(tables)
    found += [
        Problem(str(replace(each, message=f"warning: {each.message}")), is_warning=True)
        for each in cache.warnings
    ]
    stale = cache.dbt.staleness if cache.dbt else ()
    found += [Problem(f"warning: {each}", is_warning=True) for each in stale]
    first: dict[str, Problem] = {}
    for each in found:
        first.setdefault(each.cause or each.message, each)
    return list(first.values())


def check_spec(spec: AnySpec, cache: SpecCache, connections: ConnectionManager) -> list[Problem]:
    """Check one spec as if it were in the cache. It may be a draft, and the cache is unchanged."""
    try:
        if not cache.dbt and (known := cache.find(spec.kind, spec.name)) is not spec:
            cache = copy(cache)
            (cache.update if known else cache.add)(spec)
        return list(dict.fromkeys(_check(spec, ScopedTables(cache, connections, cache.calendar))))
    except GreenbookError as error:
        return [failure(spec, "name", error)]


def _check(spec: AnySpec, tables: ScopedTables) -> Iterator[Problem]:
    try:
        if tables.specs.dbt:
            from greenbook.metrics.check.dbt import check_dbt_spec  # MetricFlow is an extra

            yield from check_dbt_spec(spec, tables.specs.dbt, tables)
        elif isinstance(spec, TableSpec):
            yield from check_table(spec, tables)
        elif isinstance(spec, MetricSpec):
            yield from check_metric(spec, tables)
        elif isinstance(spec, SliceSpec):
            yield from check_slice(spec, tables)
        else:
            yield from check_segment(spec, tables)
    except GreenbookError as error:
        yield failure(spec, "name", error)


def _unreadable_columns(tables: ScopedTables) -> Iterator[Problem]:
    """Warn of each column that cannot be read, even if no spec uses it yet."""
    users = {
        spec.source: spec
        for spec in reversed(tables.specs.every)
        if not isinstance(spec, SliceSpec) and spec.source
    }
    for source, spec in users.items():
        with suppress(GreenbookError):  # the spec's own check reports it
            for text in tables.open_source(source).problems.values():
                yield warning(spec, "source", text)
