"""Checks specs by running them against their real tables."""

from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from dataclasses import replace

from greenbook.core.errors import GreenbookError
from greenbook.metrics.check.dimensions import check_segment, check_slice
from greenbook.metrics.check.metrics import check_metric
from greenbook.metrics.check.problems import Problem, failure, warning
from greenbook.metrics.check.tables import check_table
from greenbook.metrics.sources.connections import ConnectionManager
from greenbook.metrics.specs.access import Reader, rule_of
from greenbook.metrics.specs.cache import SpecCache
from greenbook.metrics.specs.model import AnySpec, MetricSpec, SliceSpec, TableSpec
from greenbook.metrics.sql.catalog_table import open_source

__all__ = ["Problem", "check_catalog", "check_spec"]


def check_catalog(cache: SpecCache, connections: ConnectionManager) -> list[Problem]:
    """Check every spec.

    A problem that several specs share is reported once, and at the table if the table causes it.
    With no scope, the rules are checked, and each restricted table is taken to have no rows.
    """
    cache.follow()
    connections.follow()
    cache = cache.read_by(Reader.CHECK if cache.reader is Reader.CURRENT else cache.reader)
    specs = [*cache.tables.values(), *cache.specs]
    found = [each for spec in specs for each in check_spec(spec, cache, connections)]
    if cache.reader is Reader.CHECK and any(map(rule_of, cache.tables.values())):
        found = [each for each in found if not each.is_warning]  # of values that match no row
    found += _unreadable_columns(specs, cache, connections)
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
    if cache.dbt:
        from greenbook.metrics.check.dbt import check_dbt_spec

        return list(check_dbt_spec(spec, cache, cache.dbt, connections))
    found: list[Problem] = []
    try:
        if (known := cache.find(spec.kind, spec.name)) is not spec:
            cache = copy(cache)
            (cache.update if known else cache.add)(spec)
        if isinstance(spec, TableSpec):
            found.extend(check_table(spec, cache, connections))
        elif isinstance(spec, MetricSpec):
            found.extend(check_metric(spec, cache, connections))
        elif isinstance(spec, SliceSpec):
            found.extend(check_slice(spec, cache, connections))
        else:
            found.extend(check_segment(spec, cache, connections))
    except GreenbookError as error:
        found.append(failure(spec, "name", error))
    return list(dict.fromkeys(found))


def _unreadable_columns(
    specs: list[AnySpec], cache: SpecCache, connections: ConnectionManager
) -> Iterator[Problem]:
    """Warn of each column that cannot be read, even if no spec uses it yet."""
    users = {
        spec.source: spec
        for spec in reversed(specs)
        if not isinstance(spec, SliceSpec) and spec.source
    }
    for source, spec in users.items():
        with suppress(GreenbookError):  # the spec's own check reports it
            for text in open_source(source, cache, connections).problems.values():
                yield warning(spec, "source", text)
