"""A result of `metrics compute`, with the facts that a question's result has."""

from greenbook.data.request import Condition, QueryRequest, RankingRequest, Threshold
from greenbook.data.result import Facts, QueryResult
from greenbook.metrics import Filter, MetricResult


def computed_result(result: MetricResult) -> QueryResult:
    """It is not stored, and so has no id. Its request describes the query, and is not run."""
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
    facts = Facts(
        request=request,
        sql=result.sql,
        where=query.where,
        entity=query.by_entity,
        days=result.days and (str(result.days[0]), str(result.days[1])),
        earlier_days=result.earlier_days
        and (str(result.earlier_days[0]), str(result.earlier_days[1])),
        notes=result.notes,
        partial_periods=[each.period_start for each in result.partial_periods],
        fiscal_year_start=result.calendar.fiscal_year_start,
    )
    return QueryResult("", result.to_table(), facts)


def _conditions(filters: tuple[Filter, ...]) -> list[Condition]:
    return [
        Condition(field=str(each.field), values=list(map(str, each.values)), operator=each.operator)
        for each in filters
    ]
