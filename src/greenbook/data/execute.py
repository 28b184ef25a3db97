"""Turns a QueryRequest into a metrics Query, runs it, and stores the result."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc
from inflection import pluralize, singularize

from greenbook.agent import ResultStore
from greenbook.data.catalog import Catalog
from greenbook.data.coverage import gaps_in
from greenbook.data.request import Condition, QueryRequest, RankingRequest, Threshold
from greenbook.data.result import Facts, QueryResult, for_storing, released_columns
from greenbook.metrics import (
    DIMENSION_PREFIX,
    KEY_PREFIX,
    OTHER,
    Dimension,
    Filter,
    MetricCompute,
    MetricResult,
    Query,
    QueryError,
    Range,
    Ranking,
    UnknownNameError,
)

_MAX_DRIVERS = 8
_FEW_VALUES = 200  # a slice with more is tried as a driver only if there is room


@dataclass(frozen=True)
class PreparedQuery:
    """A request that has been validated and compiled."""

    request: QueryRequest  # with the catalog's own names and values
    catalog: Catalog
    result: MetricResult  # lazy: it runs when its rows are asked for


def prepare(request: QueryRequest, catalog: Catalog) -> PreparedQuery:
    """Raises `QueryError` for what cannot be computed."""
    request = _in_catalog_names(request, catalog)
    # The engine would test the grand total, where "orders over 100" means each order.
    if request.having and not (request.breakdowns or request.period != "all_time"):
        raise QueryError(
            "A threshold keeps some groups or periods, so it needs a breakdown or a period."
        )
    return PreparedQuery(request, catalog, catalog.engine.run(_query_of(request, catalog)))


def execute(
    prepared: PreparedQuery,
    store: ResultStore,
    *,
    assumptions: Sequence[str] = (),
    ibis: bool = False,
) -> QueryResult:
    request, catalog, result = prepared.request, prepared.catalog, prepared.result
    query, table = result.query, result.to_table()
    beyond = [] if table.num_rows else list(_beyond_data(query, catalog))
    # Beyond the data, it is as wrong to say that none were under a threshold as that all were.
    if beyond and query.having and query.counts_empty_groups:
        raise QueryError(*beyond)
    dimensions = query.dimensions
    if request.drivers:
        table, dimensions = _without_constant_drivers(result)
        request = request.changed(breakdowns=list(map(str, dimensions)))
    notes = [*beyond, *_date_notes(request, catalog), *shared_name_notes(request, catalog)]
    found = _described(
        result,
        table,
        catalog.engine,
        catalog.today,
        request=request,
        notes=[*result.notes, *notes],
        slices=[str(each) for each in dimensions if each.kind in ("slice", "time")],
        segments=[str(each) for each in dimensions if each.kind == "segment"],
        time_window=(_iso_day(query.start), _iso_day(query.end)) if request.days else None,
        assumptions=list(assumptions),
        column_sums=[name for name in request.metrics if catalog.kind(name).sums_own_column],
    )
    view = None
    if ibis:
        from ibis import memtable

        view = memtable(released_columns(table))
    return replace(found, id=store.store_tabular(for_storing(table, found.facts), view))


def computed_result(result: MetricResult, engine: MetricCompute) -> QueryResult:
    """For `metrics compute`. Its request describes the query, and is not run."""
    query, ranking = result.query, result.query.ranking
    request = QueryRequest(
        metrics=list(query.metrics),
        breakdowns=list(map(str, query.dimensions)),
        filters=_conditions(query.filters),
        period=query.period_type,
        having=[
            Threshold.model_construct(
                metric=str(each.field), operator=each.operator, value=float(each.values[0])
            )
            for each in query.having
        ],
        ranking=RankingRequest(**vars(ranking)) if ranking else None,
        within=str(query.within) if query.within else None,
        share_of=_conditions(query.share_of),
        running=query.running,
        drivers=query.drivers,
    )
    table, today = result.to_table(), engine.calendar.today()
    window = (_iso_day(query.start), _iso_day(query.end)) if query.start or query.end else None
    more = {"request": request, "notes": result.notes, "time_window": window}
    return _described(result, table, engine, today, **more)


def _described(
    result: MetricResult, table: pa.Table, engine: MetricCompute, today: date, **more: Any
) -> QueryResult:
    """It is not stored yet, and so has no id."""
    facts = Facts(
        sql=result.sql,
        where=result.query.where,
        entity=result.query.by_entity,
        days=_as_text(result.days),
        earlier_days=_as_text(result.earlier_days),
        tied_out=sum(tie.count - tie.shown for tie in result.ties),
        partial_periods=[each.period_start for each in result.partial_periods],
        fiscal_year_start=result.calendar.fiscal_year_start,
        **more,
    )
    gaps = gaps_in(QueryResult("", table, facts), result.query, engine, today)
    return QueryResult("", table, facts.model_copy(update={"gaps": gaps}))


def _as_text(days: tuple[date, date] | None) -> tuple[str, str] | None:
    return days and (str(days[0]), str(days[1]))


def _conditions(filters: tuple[Filter, ...]) -> list[Condition]:
    return [
        Condition(field=str(each.field), values=list(map(str, each.values)), operator=each.operator)
        for each in filters
    ]


def _beyond_data(query: Query, catalog: Catalog) -> Iterator[str]:
    data = (query.start or query.end) and catalog.engine.days_covered(query.metrics)
    if data and (
        (query.start and query.start.date() > data[1])
        or (query.end and query.end.date() <= data[0])
    ):
        yield f"The data runs from {data[0]} to {data[1]}. Ask about days within that."


def _query_of(request: QueryRequest, catalog: Catalog) -> Query:
    engine, metrics, ranking = catalog.engine, request.metrics, request.ranking
    names = request.breakdowns or (_likely_drivers(metrics, catalog) if request.drivers else [])
    dimensions = [engine.dimension(name, metrics) for name in names]
    entity = next((each for each in dimensions if each.kind == "entity"), None)
    others = tuple(each for each in dimensions if each != entity)
    separate = tuple((each,) for each in others)
    start, end = catalog.days(request.days, metrics) if request.days else (None, None)
    return Query(
        metrics=tuple(metrics),
        breakdowns=separate if request.drivers else (others,) if others else (),
        by_entity=entity.name if entity else None,
        start=start,
        end=end,
        period_type=request.period,
        filters=_filters(request.filters),
        share_of=_filters(request.share_of),
        having=tuple(Filter(each.metric, (each.value,), each.operator) for each in request.having),
        fill=request.fill,
        running=request.running,
        compare=_comparison(request, catalog),
        ranking=Ranking(ranking.count, ranking.lowest, ranking.by, ranking.over)
        if ranking
        else None,
        within=engine.dimension(request.within, metrics) if request.within else None,
        share=request.share,
        distribution=request.distribution,
        drivers=request.drivers,
        average=request.average,
        count=request.count,
    )


def _filters(conditions: list[Condition]) -> tuple[Filter, ...]:
    return tuple(Filter(each.field, tuple(each.values), each.operator) for each in conditions)


def _in_catalog_names(request: QueryRequest, catalog: Catalog) -> QueryRequest:
    """The request, with each name and value spelt as the catalog spells it.

    Raises `UnknownNameError` for one that the catalog lacks.
    """
    specs, engine = catalog.specs, catalog.engine
    metrics = list(dict.fromkeys(specs.get_metric(name).name for name in request.metrics))
    within = request.within and str(engine.dimension(request.within, metrics))
    breakdowns = [str(engine.dimension(name, metrics)) for name in request.breakdowns]
    if within and within not in breakdowns:
        breakdowns.insert(0, within)
    return request.changed(
        metrics=metrics,
        breakdowns=list(dict.fromkeys(breakdowns)),
        within=within,
        filters=[_with_real_values(each, metrics, catalog) for each in request.filters],
        share_of=[_with_real_values(each, metrics, catalog) for each in request.share_of],
        having=[each.changed(metric=specs.get_metric(each.metric).name) for each in request.having],
    )


def _date_notes(request: QueryRequest, catalog: Catalog) -> Iterator[str]:
    """Name the date of a count of things such as players, which have no one obvious date."""
    specs = catalog.specs
    lookups = {join.to for table in specs.tables.values() for join in table.joins}
    for name in request.metrics if request.days or request.period != "all_time" else ():
        spec = specs.get_metric(name)
        if not (spec.table in lookups and spec.timestamp_col and catalog.kind(name).is_count):
            continue
        if singularize(spec.table or "").casefold() not in spec.timestamp_col.casefold():
            yield f"The dates of {name} are those in {spec.timestamp_col}."


def shared_name_notes(request: QueryRequest, catalog: Catalog) -> Iterator[str]:
    """A filter on a name takes in everyone with that name, such as two customers called Kim Lee."""
    for condition in request.filters:
        field = condition.field
        spec = catalog.specs.slices.get(field.partition("(")[0])
        if not (spec and spec.label) or condition.operator != "in" or field in request.breakdowns:
            continue
        kept = request.model_dump(include={"metrics", "filters", "days", "period"})
        result = prepare(
            QueryRequest.model_validate(kept | {"breakdowns": [field]}), catalog
        ).result
        labels = result.column_of(result.query.dimensions[0])
        keys = KEY_PREFIX + labels.removeprefix(DIMENSION_PREFIX)
        groups = result.to_table().group_by([labels, keys]).aggregate([])
        for label, count in Counter(groups[labels].drop_null().to_pylist()).items():
            if count > 1:
                yield (
                    f"'{label}' is the name of {count} different {pluralize(spec.name)}, which are "
                    f"taken together. Ask by {spec.name} to tell them apart."
                )


def _likely_drivers(metrics: list[str], catalog: Catalog) -> list[str]:
    slices = [
        str(each)
        for each in catalog.dimensions(metrics)
        if each.kind == "slice" and not catalog.specs.get_slice(each.name).cross_product
    ]
    values = catalog.values(slices, metrics[0])
    slices.sort(key=lambda name: name not in values or len(values[name].all) > _FEW_VALUES)
    return slices[:_MAX_DRIVERS]


def _without_constant_drivers(result: MetricResult) -> tuple[pa.Table, list[Dimension]]:
    """A breakdown that has a single value in these rows would explain the whole change."""
    query, table = result.query, result.to_table()
    columns = {each: result.column_of(each) for each in query.dimensions if each != query.entity}
    constant = [e for e, name in columns.items() if pc.count_distinct(table[name]).as_py() < 2]
    if len(constant) == len(query.dimensions):
        return table, query.dimensions
    for name in map(columns.__getitem__, constant):
        own = {name, KEY_PREFIX + name.removeprefix(DIMENSION_PREFIX)} & set(table.column_names)
        table = table.filter(table[name].is_null()).drop_columns(list(own))
    return table, [each for each in query.dimensions if each not in constant]


def _with_real_values(condition: Condition, metrics: list[str], catalog: Catalog) -> Condition:
    """Raises for a misspelt value, which would otherwise give an answer about no rows."""
    # The engine would take any column of the data, and name its values when one is misspelt.
    condition = condition.changed(field=str(catalog.engine.dimension(condition.field, metrics)))
    if not condition.operator.endswith("in"):
        return condition
    known = catalog.all_values(condition.field, metrics[0], condition.values)
    if known is None:
        return condition
    real: list[str] = []
    for value in condition.values:
        bare = value.strip()  # `Norway  ` is in Norway
        alike = [each for each in known.named(value) if each.strip().casefold() == bare.casefold()]
        if not alike and (places := known.as_place(value)):
            real += places
            continue
        if not alike and value != OTHER:
            near = known.nearest(value) or known.all[:12]
            raise UnknownNameError(f"value of '{condition.field}' called", value, near)
        real += [each for each in alike if each.strip() == bare] or alike[:1] or [value]
    return condition.changed(values=list(dict.fromkeys(real)))


def _comparison(
    request: QueryRequest, catalog: Catalog
) -> Literal["previous", "year"] | Range | None:
    match request.comparison:
        case None:
            return None
        case "previous":
            return "previous"
        case "year":
            return "year"
    start, end = catalog.days(request.comparison, request.metrics)
    if not (start and end):
        raise QueryError(f"'{request.comparison}' needs both a start and an end to compare with.")
    return Range(start, end)


def _iso_day(moment: datetime | None) -> str | None:
    return moment.date().isoformat() if moment else None
