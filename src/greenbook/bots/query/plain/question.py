"""Writes a query as the plain question that asks for it."""

from inflection import pluralize

from greenbook.data.narration.cells import THRESHOLD_WORDS, listed, spoken
from greenbook.data.request import Condition, QueryRequest
from greenbook.metrics import PERIOD_UNITS

_OPEN_ENDED = ("since", "after", "before", "until", "till", "through", "up", "between", "from")
_RELATIVE = ("last", "this", "today", "yesterday", "so")
_RANKED_BY = {"value": "", "change": "growth in ", "change_ratio": "percent growth in "}


def as_question(request: QueryRequest, *, is_explicit: bool = False) -> str:
    """`is_explicit` names each filter's field, and quotes names that could be read otherwise.

    The language cannot say every query, so read the question again before relying on it.
    """
    parts = [_head(request, is_explicit)]
    parts += [_condition(each, is_explicit) for each in request.filters]
    if request.days:
        parts.append(in_days(request.days))
    if request.comparison and not (request.drivers and request.comparison == "previous"):
        words = {"previous": "vs the previous period", "year": "vs a year earlier"}
        parts.append(words.get(request.comparison, f"vs {request.comparison}"))
    if request.share_of:
        part = _condition(request.share_of[0], is_explicit).removeprefix("for ")
        parts.append(f"that comes from {part}")
    if request.order:
        parts[-1] += ", sorted by name" if request.order == "name" else f", {request.order} first"
    return " ".join(parts)


def in_days(days: str) -> str:
    return days if days.split()[0].casefold() in (*_OPEN_ENDED, *_RELATIVE) else f"in {days}"


def _head(request: QueryRequest, is_explicit: bool) -> str:
    metrics = listed([spoken(name) for name in request.metrics])
    groups = [spoken(name) for name in request.breakdowns if name != request.within]
    if is_explicit:  # a slice may be called `year`
        groups = [f'"{name}"' if name in PERIOD_UNITS.values() else name for name in groups]
    within = f" in each {spoken(request.within)}" if request.within else ""
    unit: str | None = PERIOD_UNITS[request.period]
    is_tested = request.having or request.count
    if request.average and unit:
        return f"average {metrics} per {unit}{_by(groups)}"
    # "By hour" may be the hour of the day, and "by year" may be a slice.
    if unit and (unit == "hour" or is_explicit) and not (request.ranking or is_tested):
        metrics, unit = f"{request.period} {metrics}", None
    elif unit == "day" and request.ranking:
        unit = "date"
    if request.drivers:
        return f"why did {metrics} change{_by(groups)}"
    ranking, rest = request.ranking, [*groups, *filter(None, [unit])]
    if not (ranking or is_tested) or not rest:
        kinds = (
            (request.share or request.share_of, "share of "),
            (request.running, "running total of "),
            (request.distribution, "distribution of "),
        )
        return f"{''.join(words for is_so, words in kinds if is_so)}{metrics}{_by(rest)}{within}"
    subject = rest.pop(-1 if ranking and ranking.over == "periods" else 0)
    head, of, tail = subject.partition(" of ")
    many = f"{pluralize(head)}{of}{tail}"
    tests = listed(
        [
            f"{spoken(each.metric)} {THRESHOLD_WORDS[each.operator]} {each.value:,.12g}"
            for each in request.having
        ]
    )
    each = "".join(f" in each {name}" for name in rest) + within
    tests = f" with {tests}" * bool(tests)
    if not ranking:
        return f"{'how many ' * request.count}{many}{tests}{each}"
    end = "bottom" if ranking.lowest else "top"
    ranked = f"{end} {subject}" if ranking.count == 1 else f"{end} {ranking.count} {many}"
    return f"{ranked} by {_RANKED_BY[ranking.by]}{metrics}{tests}{each}"


def _by(groups: list[str]) -> str:
    return f" by {listed(groups)}" if groups else ""


def _condition(condition: Condition, is_explicit: bool) -> str:
    field = spoken(condition.field)
    values = listed([f'"{each}"' if is_explicit else each for each in condition.values])
    lead = "for" if condition.operator == "in" else "excluding"
    return f"{lead} {field} {values}" if is_explicit else f"{lead} {values}"
