"""Validates a query, and replaces its names with the catalog's own."""

import math
from dataclasses import replace
from datetime import datetime
from typing import Literal, get_args

from greenbook.metrics.calendar import PERIOD_UNITS, Calendar, Range, short_text
from greenbook.metrics.catalog.cache import SpecCache
from greenbook.metrics.compiler import Compiler
from greenbook.metrics.errors import QueryError, UnknownNameError
from greenbook.metrics.naming import (
    expand_cross_product,
    field_of,
    find_dimension,
    get_dimension,
    metric_kind,
    result_names,
)
from greenbook.metrics.query import Dimension, Filter, Operator, Query, RankBy, Ranking, RankOver
from greenbook.metrics.time_dimensions import checked_filter


def validated(query: Query, compiler: Compiler) -> Query:
    specs, calendar = compiler.tables.specs, compiler.tables.calendar
    if query.period_type not in PERIOD_UNITS:
        raise UnknownNameError("period", query.period_type, PERIOD_UNITS)
    names = [query.metrics] if isinstance(query.metrics, str) else query.metrics
    metrics = tuple(dict.fromkeys(specs.get_metric(name).name for name in names))
    if not metrics:
        raise QueryError("Name at least one metric.")
    start, end = _window(query.start, query.end, calendar)
    query = replace(query, metrics=metrics, start=start, end=end)
    if query.entity:
        query = replace(query, by_entity=get_dimension(query.entity, specs, metrics).name)
    crossings = (_crossing(each, query, specs) for each in query.breakdowns)
    query = replace(query, breakdowns=tuple(dict.fromkeys(filter(None, crossings))))
    ranking = query.ranking and _ranking(query.ranking, query)
    needs_comparison = query.drivers or (ranking and ranking.by != "value")
    query = replace(
        query,
        filters=tuple(_filter(each, query, compiler) for each in query.filters),
        share_of=tuple(_filter(each, query, compiler) for each in query.share_of),
        fill=query.fill or query.average,  # a month with no sales counts towards the mean
        count=query.count and not query.distribution,  # which has the count already
        having=tuple(_having(each, specs) for each in query.having),
        compare=_comparison(query, calendar) or ("previous" if needs_comparison else None),
        ranking=ranking,
        within=query.within and _within(query.within, query, specs),
    )
    _check_options(query)
    for name in metrics if query.share_of else ():
        if not ((kind := metric_kind(name, specs)).is_additive or kind.is_count):
            raise QueryError(
                f"Only a sum or a count has shares, and '{name}' is neither. Leave it out, or ask "
                "for it with `filters` in place of `share_of`."
            )
    return query


def _window(
    start: datetime | None, end: datetime | None, calendar: Calendar
) -> tuple[datetime | None, datetime | None]:
    start, end = (None if each is None else calendar.wall_time(each) for each in (start, end))
    if start and end and start >= end:
        raise QueryError(
            f"The window from {short_text(start)} to {short_text(end)} is reversed or empty. Its "
            "start must come before its end, which is not included."
        )
    return start, end


def _crossing(
    given: tuple[Dimension, ...], query: Query, specs: SpecCache
) -> tuple[Dimension, ...]:
    listed = [given] if isinstance(given, str | Dimension) else given
    found = [get_dimension(each, specs, query.metrics) for each in listed]
    plain = [part for each in found for part in expand_cross_product(each, specs)]
    # The released columns have slices before segments, so that is the order of a crossing.
    plain.sort(key=lambda each: each.kind == "segment")
    return tuple(each for each in dict.fromkeys(plain) if each != query.entity)


def _filter(wanted: Filter, query: Query, compiler: Compiler) -> Filter:
    field = field_of(wanted.field, compiler.tables.specs, query.metrics, compiler.is_column)
    if field.kind == "time":
        wanted = checked_filter(wanted, field.name)
    return replace(wanted, field=query.with_via(field))


def _having(wanted: Filter, specs: SpecCache) -> Filter:
    metric = specs.get_metric(str(wanted.field)).name
    try:
        numbers = tuple(map(float, wanted.values))
    except (TypeError, ValueError):
        numbers = ()
    is_usable = len(numbers) == 1 or (numbers and wanted.operator in ("in", "not in"))
    if not (
        is_usable and all(map(math.isfinite, numbers)) and wanted.operator in get_args(Operator)
    ):
        raise QueryError(f"Compare '{metric}' with a number, as in {metric} > 100.")
    return Filter(metric, numbers, wanted.operator)


def _comparison(query: Query, calendar: Calendar) -> Literal["previous", "year"] | Range | None:
    match query.compare:
        case None | "previous" | "year":
            return query.compare
        case str(other):
            raise UnknownNameError("comparison", other, ["previous", "year"])
    start, end = _window(*query.compare, calendar)
    if not (start and end):
        raise QueryError("The window to compare with needs both a start and an end.")
    return Range(start, end)


def _ranking(ranking: Ranking, query: Query) -> Ranking:
    if not isinstance(ranking.count, int) or ranking.count < 1:
        raise QueryError("Give either top or bottom, as a number above zero.")
    if ranking.by not in get_args(RankBy):
        raise UnknownNameError("way to rank called", ranking.by, get_args(RankBy))
    over = ranking.over or ("periods" if query.unit and not query.dimensions else "groups")
    if over not in get_args(RankOver):
        raise UnknownNameError("thing to rank called", over, get_args(RankOver))
    return replace(ranking, over=over)


def _within(given: Dimension, query: Query, specs: SpecCache) -> Dimension:
    names = result_names(query.dimensions)
    for dimension, name in names.items():
        if given == dimension or (given.kind is None and str(given) == name):
            return dimension
    found = find_dimension(given if given.kind or given.via else given.name, specs, query.metrics)
    if found and (found := query.with_via(found)) in names:
        return found
    raise UnknownNameError("breakdown in this query called", str(given), names.values())


def _check_options(query: Query) -> None:
    ranks_periods = query.ranking and query.ranking.over == "periods"
    ranks_groups = query.ranking and not ranks_periods
    over_groups = ranks_groups or query.share or query.distribution or query.drivers
    summaries = [query.share_of, query.average, query.count, query.distribution, query.drivers]
    for fails, problem in (
        (
            any(summaries[:3]) and sum(map(bool, summaries)) > 1,
            "`share_of`, `average` and `count` go neither with each other nor with a distribution "
            "or drivers. Make one query for each.",
        ),
        (
            query.share_of and query.share,
            "Give `share` for each group's part of the total, or `share_of` for the part of each "
            "group that meets a condition, and not both.",
        ),
        (
            query.having and (query.share_of or query.average),
            "With `share_of` or `average`, a threshold could test either of two figures. Find the "
            "groups that pass in a query of its own, and then filter on them.",
        ),
        (
            query.share_of and query.ranking and query.ranking.by == "change_ratio",
            "Rank shares by 'value', or by 'change' for the difference between two shares.",
        ),
        (
            query.average and not query.unit,
            "An average over periods needs a period, such as monthly. For the mean over groups, "
            "ask for a distribution.",
        ),
        (query.average and query.running, "A running total has no average. Leave out one of them."),
        (
            query.count and not (query.dimensions or query.unit),
            "`count` counts groups or periods, so give a breakdown or a period. To count rows, "
            "use a metric that counts them.",
        ),
        (
            over_groups and not query.dimensions,
            "A rank, a share, a distribution or drivers need a slice, a segment or an entity.",
        ),
        (
            query.within and not (over_groups or query.count),
            "`within` goes with a rank, a share, a count or a distribution.",
        ),
        (query.within and query.drivers, "Drivers explain the whole, so leave out `within`."),
        (
            (query.fill or query.running) and not query.unit,
            "Filling and running totals need a period.",
        ),
        (ranks_periods and not query.unit, "A ranking of periods needs a period."),
        (
            query.compare and not query.unit and not (query.start and query.end),
            "A comparison needs a period, or a window with a start and an end.",
        ),
        (
            isinstance(query.compare, Range) and query.unit,
            "Periods compare with 'previous' or 'year'. Two windows compare only as all_time.",
        ),
    ):
        if fails:
            raise QueryError(problem)
