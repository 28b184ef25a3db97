"""The line under each answer, which says exactly what was computed."""

from collections import defaultdict
from collections.abc import Iterable

from greenbook.core.text.markdown import markdown_text
from greenbook.core.text.printable import one_line
from greenbook.data.ad_hoc import AdHocResult
from greenbook.data.narration.cells import day_name, listed, spoken
from greenbook.data.request import Condition
from greenbook.data.result import QueryResult, Result
from greenbook.data.search import definition
from greenbook.metrics import Filter, MetricSpec, SpecCache

_RANKED_BY = {"value": "", "change": " by change", "change_ratio": " by relative change"}


def scope(result: Result, *, as_markdown: bool = True, with_gaps: bool = True) -> str:
    """`with_gaps` is false where `missing_days` stands in the answer itself."""
    if isinstance(result, AdHocResult):
        line = " ".join([f"Ad hoc: {result.facts.description.rstrip('.')}.", *result.facts.notes])
    else:
        line = f"{_used(result)} {missing_days(result) * with_gaps}".rstrip()
    return markdown_text(line) if as_markdown else line


def missing_days(result: Result, only: str = "") -> str:
    """Such as "The data starts on 4 July 1996, partway through 1996." `only` names a metric."""
    if isinstance(result, AdHocResult):
        return ""
    metrics = [only] if only else result.metrics
    by_text: dict[str, list[str]] = defaultdict(list)
    for metric in metrics:
        text = ", and ".join(
            f"{'ends' if each.is_end else 'starts'} on {day_name(each.day)}, {each.where}"
            for each in result.facts.gaps
            if each.metric == metric
        )
        by_text[text].append(spoken(metric))
    return " ".join(
        f"The data{f' for {listed(names)}' * (len(by_text) > 1)} {text}."
        for text, names in by_text.items()
        if text
    )


def _used(result: QueryResult) -> str:
    """The metric, the filters, the exact days, and whatever was assumed."""
    facts, request = result.facts, result.facts.request
    parts = [", ".join(request.metrics)]
    if request.breakdowns:
        parts[0] += f" by {', '.join(request.breakdowns)}"
    if ranking := request.ranking:
        within = f" in each {request.within}" if request.within else ""
        end = "lowest" if ranking.lowest else "top"
        of = " by share" if request.share_of else " by mean" if request.average else ""
        parts.append(f"{end} {ranking.count}{_RANKED_BY[ranking.by] or of}{within}")
    elif result.group_count and not request.drivers:
        parts[0] += f" ({result.group_count:,} group{'s' * (result.group_count > 1)})"
    parts += [f"{each.metric} {each.operator} {each.value:,.12g}" for each in request.having]
    if request.period != "all_time":
        parts.append(
            request.period + ", running total" * request.running + ", mean" * request.average
        )
    if request.share_of:
        parts.append(f"the share where {_conditions(request.share_of)}")
    filters = filter(None, [_conditions(request.filters), facts.where])
    parts.append(" and ".join(filters) or "no filters")
    days = _days(facts.days) if facts.days else ""
    is_window = days and (facts.time_window or request.days)
    parts.append(days if is_window else "all the data" + f", with rows from {days}" * bool(days))
    if facts.earlier_days:
        parts.append(f"against {_days(facts.earlier_days)}")
    assumed = [f"Assumed: {'; '.join(facts.assumptions)}."] if facts.assumptions else []
    return " ".join([f"Used: {'; '.join(parts)}.", *assumed, *facts.notes])


def meanings(metrics: Iterable[str], specs: SpecCache) -> str:
    """What each metric means, to follow the line of an answer whose metrics a model chose."""
    known = [spec for name in metrics if isinstance(spec := specs.find("metric", name), MetricSpec)]
    said = (one_line(each.description or definition(each), 200).rstrip(".") for each in known)
    return markdown_text(
        " ".join(f"{e.name}: {text}." for e, text in zip(known, said, strict=True))
    )


def _conditions(conditions: list[Condition]) -> str:
    filters = (Filter(each.field, tuple(each.values), each.operator) for each in conditions)
    return " and ".join(map(str, filters))


def _days(days: tuple[str, str]) -> str:
    return days[0] if days[0] == days[1] else f"{days[0]} to {days[1]}"
