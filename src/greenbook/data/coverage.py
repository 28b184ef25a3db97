"""Where the data starts or ends within the days that an answer is about.

Half a year of rows must not pass for a weak year, nor data that has stopped for a quiet week.
"""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from functools import cache

from sqlglot import exp, parse_one

from greenbook.data.ad_hoc import AdHocResult
from greenbook.data.narration.cells import in_days, period_of
from greenbook.data.result import Gap, QueryResult
from greenbook.metrics import Calendar, MetricCompute, Query, SpecCache, metric_kind

_ONE_DAY = timedelta(1)
_Span = tuple[date, date, str]  # its first day, its last day and its name


def gaps_in(result: QueryResult, query: Query, engine: MetricCompute, today: date) -> list[Gap]:
    if not (result.facts.days and len(result.table) and (query.unit or query.start or query.end)):
        return []
    # A stray row dated far ahead must not make old data look fresh.
    until = min(max(today, date.fromisoformat(result.facts.days[1])), date.max - _ONE_DAY)

    @cache
    def ends_of(metric: str) -> tuple[date, date] | None:
        days = engine.days_covered(metric)
        if days and (days[1] > until or len(metric_kind(metric, engine.specs).tables) > 1):
            last = engine.loaded_until(metric, until) or days[1]
            goes_on = days[1] > until and last >= today - _ONE_DAY
            return days if goes_on else (days[0], last)
        return days

    gaps, alike = [], dict[object, str]()
    for metric in query.metrics:
        dated_by = engine.specs.get_metric(metric).timestamp_col or metric
        key = metric_kind(metric, engine.specs).tables, dated_by
        if not (days := ends_of(alike.setdefault(key, metric))):
            continue
        for day, is_end in zip(days, (False, True), strict=True):
            for first, last, name in _spans(result, query, engine.calendar, day, today):
                if day < last if is_end else first < day:
                    beyond = "before" if is_end else "after"
                    where = f"{'partway through' if first <= day <= last else beyond} {name}"
                    gaps.append(Gap(metric=metric, day=day, is_end=is_end, where=where))
                    break
    return gaps


def _spans(
    result: QueryResult, query: Query, calendar: Calendar, day: date, today: date
) -> Iterator[_Span]:
    """The period that has this day, if it is among the result's. Then the days asked for."""
    facts = result.facts
    counted = [list(map(date.fromisoformat, e)) for e in (facts.days, facts.earlier_days) if e]
    if query.unit and query.unit != "hour" and 100 < day.year < 9000:
        start, end = calendar.period_of(datetime.combine(day, time()), query.unit)
        row = {"period_start_date": str(start.date()), "period_type": query.period_type}
        if any(first <= day <= last for first, last in counted):
            first = max(start.date(), counted[-1][0]) if query.start else start.date()
            last = min(end, query.end or end).date() - _ONE_DAY
            yield first, last, period_of(row, result)
    for first, last in counted if query.start or query.end else ():
        word, _, name = in_days((str(first), str(last)), facts.fiscal_year_start).partition(" ")
        # Data that reaches yesterday is up to date, however far the days run on.
        last = min(last, max(day, today - _ONE_DAY)) if first <= day else last
        yield first, last, f"the days from {name}" if word == "from" else name


def dating_metrics(result: AdHocResult, specs: SpecCache) -> tuple[list[str], bool]:
    """A metric for each date that a SELECT names, and True. Or else for its tables' dates."""
    tree = parse_one(result.facts.statement, "duckdb")
    tables = {each.name.casefold() for each in tree.find_all(exp.Table)}
    columns = {each.name.casefold() for each in tree.find_all(exp.Column)}
    dated: dict[tuple[str, str], str] = {}
    for name, spec in specs.metrics.items():
        own = (spec.table or "").casefold()
        if spec.timestamp_col and (own in tables or name in result.metrics):
            table, _, column = spec.timestamp_col.casefold().rpartition(".")
            dated.setdefault((table or own, column.strip('"')), name)
    named = [name for (_, column), name in dated.items() if column in columns]
    return named or list(dated.values()), bool(named)
