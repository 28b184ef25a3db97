"""Fills in a draft's days, period and comparison."""

import re
from datetime import datetime, timedelta
from itertools import pairwise
from typing import cast

from greenbook.bots.query.linking.mentions import Mention, Tag
from greenbook.bots.query.planners.code.clauses import LedMention, MisreadError, misplaced
from greenbook.bots.query.planners.code.draft import QueryDraft
from greenbook.data.english.days import SAME_DAYS, ends_of, lacks_year
from greenbook.data.narration.cells import spoken
from greenbook.data.narration.premise import Direction
from greenbook.metrics import MONTH_NAMES, PERIOD_UNITS, Range, Unit, moved

_PERIODS = {unit: period for period, unit in PERIOD_UNITS.items() if unit}
_LENGTH_TOLERANCE = 0.15  # February is a tenth shorter than March
_MAX_DAILY_TREND = timedelta(62)
_YEAR = re.compile(r"\b\d{4}\b")
_TRAILING = {
    "year": "last 12 months",
    "quarter": "last 3 months",
    "month": "last 30 days",
    "week": "last 7 days",
}


def choose_times(draft: QueryDraft) -> None:
    _choose_period(draft)
    other = _choose_days(draft)
    _choose_trend(draft)
    _choose_cycle(draft)
    term = draft.clauses.singles.get(Tag.COMPARISON)
    if other and term:
        raise MisreadError(f"'{term.text}' and '{other}' are two comparisons. Ask for each.")
    if other:
        _compare_with_days(other, draft)
    elif term:
        _compare_with_earlier(term, draft)
    _choose_change(draft)


def _choose_period(draft: QueryDraft) -> None:
    clauses = draft.clauses
    units = [
        e.mention for e in (*clauses.subjects, *clauses.breakdowns) if e.mention.tag is Tag.UNIT
    ]
    units += filter(None, [clauses.singles.get(Tag.PERIOD)])
    if len({each.meaning for each in units}) > 1:
        raise MisreadError(f"'{units[0].text}' and '{units[1].text}' are two periods. Choose one.")
    if units:
        draft.set(period=units[0].meaning)
    elif when := clauses.singles.get(Tag.WHEN):
        if Tag.RANK not in clauses.singles:
            raise misplaced(when)
        doubt = f"'{when.text}' may ask for a day, a month or a year."
        draft.set(period=draft.either(doubt, "monthly", "daily", "yearly"))


def _choose_days(draft: QueryDraft) -> str | None:
    """Returns the days to compare with, if the question names any."""
    clauses = draft.clauses
    days, other = list(clauses.days), clauses.versus.meaning if clauses.versus else None
    is_change = Tag.CHANGE in clauses.singles and draft.request.period == "all_time"
    is_compared = is_change or (Tag.COMPARE in clauses.singles and not clauses.filters[1:])
    is_compared &= not any(len(each.mentions) > 1 for each in clauses.filters) or is_change
    since = [each for each in days if each.lead and each.lead.meaning in ("from", "over")]
    since += [each for each in days[1:] if each.lead and each.lead.text.casefold() == "on"]
    if is_change and since and not other:  # "up from 2023"
        other = since[0].mention.meaning
        days.remove(since[0])
    if any(not each.is_led_by(Tag.AND, Tag.OR, Tag.PAUSE) for each in days[1:]):
        raise MisreadError(
            f"'{days[0].mention.text}' and '{days[1].mention.text}' do not fit in one query."
        )
    texts = _with_one_year([_days_text(each, draft) for each in days], other)
    if is_compared and not other and len(texts) == 1 and (ends := ends_of(texts[0])):
        first, last = _with_one_year(list(ends))
        texts = [first, last] if _have_similar_length(first, last, draft) else texts
    if is_compared and not other and len(texts) == 2:
        other, later = sorted(texts, key=lambda text: _span(text, draft))
        texts = [later]
    if len(texts) > 1:
        texts = [_joined(texts, draft)]
    if texts:
        _set_days(texts[0], draft, has_other=bool(other))
    return other


def _days_text(days: LedMention, draft: QueryDraft) -> str:
    """The text of the days. It forks the draft where "the last year" or "from May" is ambiguous."""
    text, lead = days.mention.meaning, days.lead.meaning if days.lead else ""
    first, _, unit = text.casefold().partition(" ")
    is_trailing = first == "past" or draft.sentence.key_at(days.mention.start - 1) == "the"
    if first in ("last", "past") and unit in _TRAILING and is_trailing:
        doubt = f"'the {text}' may be the whole {unit} before this one, or end today."
        return draft.either(doubt, _TRAILING[unit], f"last {unit}")
    if lead == "to":
        return draft.either(f"'to {text}' has two readings.", f"through {text}", f"before {text}")
    if lead == "from" and not (text[:1].isalpha() and first in ("last", "this", "yesterday")):
        return draft.either(f"'from {text}' has two readings.", text, f"since {text}")
    if lead == "over" and text.isdecimal():
        draft.doubts.append(f"'over {text}' may be a year or an amount.")
    return text


def _with_one_year(texts: list[str], other: str | None = None) -> list[str]:
    """Adds a shared year to the texts that lack one, as in "March and April 2024"."""
    years = {year for text in (*texts, other or "") for year in _YEAR.findall(text)}
    if len(years) != 1 or not _YEAR.search(other or texts[-1]):
        return texts
    return [f"{text} {min(years)}" if lacks_year(text) else text for text in texts]


def _joined(texts: list[str], draft: QueryDraft) -> str:
    """Joins consecutive spans into one range, and raises if there is a gap between them."""
    texts = sorted(texts, key=lambda text: _span(text, draft))
    spans = [_span(text, draft) for text in texts]
    if any(one.end != following.start for one, following in pairwise(spans)):
        raise MisreadError(
            f"'{texts[0]}' and '{texts[-1]}' are not one run of days. Ask for each, or for "
            f"'{texts[-1]} vs {texts[0]}'."
        )
    unit = next((u for u in _PERIODS if all(moved(s, 1, u) == end for s, end in spans)), None)
    if draft.request.period == "all_time" and Tag.TOGETHER not in draft.clauses.singles and unit:
        doubt = f"'{texts[0]}' and '{texts[1]}' may be wanted together or one by one."
        is_each = Tag.COMPARE in draft.clauses.singles or draft.either(doubt, True, False)
        draft.set(period=_PERIODS[unit] if is_each else "all_time")
    return f"{texts[0]} to {texts[-1]}"


def _set_days(text: str, draft: QueryDraft, *, has_other: bool) -> None:
    catalog, base = draft.catalog, draft.base
    start, _ = catalog.days(text, draft.request.metrics, strict=True)
    if base and base.days and lacks_year(text) and not ends_of(text):
        earlier, _ = catalog.days(base.days, base.metrics)
        if start and earlier and start.year != earlier.year:
            doubt = f"'{text}' may be in {earlier.year} or {start.year}."
            text = f"{text} {draft.either(doubt, earlier.year, start.year)}"
    if base and base.comparison not in (None, "previous", "year") and not has_other:
        draft.doubts.append(f"'{text}' could replace either side of the last comparison.")
        draft.set(comparison=draft.either(draft.doubts[-1], None, "previous"))
    draft.set(days=text)


def _choose_trend(draft: QueryDraft) -> None:
    if Tag.TREND in draft.clauses.singles and draft.request.period == "all_time":
        start, end = _window(draft)
        is_short = start and end and end - start <= _MAX_DAILY_TREND
        draft.set(period="daily" if is_short else "monthly")
        draft.notes.append(f"the trend is {draft.request.period}")


def _choose_cycle(draft: QueryDraft) -> None:
    """Over a long span, "by hour" may be the hour of the day, and "which day" that of the week."""
    clauses, (start, end) = draft.clauses, _window(draft)
    is_short = start and end and end - start <= timedelta(7)
    units = [
        each for each in (*clauses.subjects, *clauses.breakdowns) if each.mention.tag is Tag.UNIT
    ]
    for each in units:
        word = each.mention.text.casefold().removesuffix("s")
        is_ranked_day = word == "day" and each in clauses.subjects and not draft.request.days
        if (word == "hour" and not is_short) or is_ranked_day:
            cycle = "hour_of_day" if word == "hour" else "day_of_week"
            if draft.either(
                f"'{word}' may be the {spoken(cycle)}, or each one by itself.", True, False
            ):
                draft.set(period="all_time", breakdowns=[*draft.request.breakdowns, cycle])


def _compare_with_days(other: str, draft: QueryDraft) -> None:
    request = draft.request
    is_last_year = other.casefold() == "last year"
    if is_last_year and request.period != "all_time":
        draft.set(comparison="year")
        return
    if not request.days:
        if other.casefold().startswith("last ") and len(other.split()) == 2:
            draft.set(days=f"this {other.split()[1]}", comparison=other)
            draft.doubts.append(f"The question does not say what to compare with '{other}'.")
            return
        raise MisreadError(f"The question does not say what to compare with '{other}'.")
    if is_last_year and not _have_similar_length(request.days, other, draft):
        start, _ = _window(draft)
        if not start or start.year != draft.catalog.today.year:
            draft.doubts.append(f"'{other}' may be the same days a year before.")
        draft.set(comparison="year")
        return
    if (same := SAME_DAYS.fullmatch(other)) and _YEAR.search(request.days):
        other = _YEAR.sub(same["year"], request.days)
    if lacks_year(other) and (year := _YEAR.search(request.days)):
        other = f"{other} {year[0]}"
    if not _have_similar_length(request.days, other, draft):
        raise MisreadError(
            f"It is not clear what to compare with '{other}'. Name two like spans with their "
            "years, or say 'year on year'."
        )
    days, (own, others) = request.days, (_span(each, draft) for each in (request.days, other))
    if lacks_year(other) and own.start.year != others.start.year:
        raise MisreadError(f"'{days}' and '{other}' may be in different years. Add the years.")
    if others.start > own.start and Tag.CHANGE in draft.clauses.singles:
        days, other = other, days
    if request.period == "all_time":
        draft.set(days=days, comparison=other)
    elif moved(min(own, others).start, 1, "year") == max(own, others).start:
        draft.set(days=request.days if own > others else other, comparison="year")
    else:
        raise MisreadError(f"Periods cannot be compared with '{other}'. Say 'year on year'.")


def _compare_with_earlier(term: Mention, draft: QueryDraft) -> None:
    request, (how, unit) = draft.request, term.meaning.split()
    draft.set(comparison="year" if unit == "year" else "previous")
    if unit == "period":
        return
    if request.period != "all_time":
        if unit not in ("year", PERIOD_UNITS[request.period]):
            raise MisreadError(f"'{term.text}' does not fit {request.period} periods.")
        return
    start, end = _window(draft)
    if start and end:
        whole = moved(start, 1, cast("Unit", unit))
        if end == whole or (unit == "year" and end < whole):
            return
        if how == "one" or end < whole:
            raise MisreadError(f"'{term.text}' does not fit '{request.days}', which is no {unit}.")
    draft.set(period=_PERIODS[cast("Unit", unit)])


def _choose_change(draft: QueryDraft) -> None:
    clauses = draft.clauses
    change, why = clauses.singles.get(Tag.CHANGE), clauses.singles.get(Tag.WHY)
    compare = clauses.singles.get(Tag.COMPARE)
    way = change.meaning if change else compare.meaning if compare and clauses.versus else ""
    if way in ("up", "down"):
        draft.premise = Direction("up" if way == "up" else "down", is_asked=draft.is_yes_or_no)
    if not (change or why) or (Tag.TREND in clauses.singles and Tag.RANK not in clauses.singles):
        return
    word = change or why
    assert word
    if why and not (change or draft.request.comparison or draft.base):
        raise misplaced(why)
    if draft.request.period == "all_time" and not all(_window(draft)):
        if draft.request.days:
            raise MisreadError(f"'{word.text}' needs days with a start and an end to compare.")
        draft.set(days=draft.either(f"'{word.text}' does not say when.", *_latest_spans(draft)))
    if why and draft.request.period != "all_time":
        raise MisreadError("Ask why of one span of days, as in 'why did it drop in March 2024'.")
    if why:
        draft.set(drivers=True, ranking=None, share=False)
    elif not draft.request.comparison:
        draft.set(comparison="previous")


def _latest_spans(draft: QueryDraft) -> list[str]:
    catalog = draft.catalog
    last = min(catalog.engine.last_day(draft.request.metrics) or catalog.today, catalog.today)
    quarter = (
        f"{'calendar ' * (catalog.specs.calendar.fiscal_year_start != 1)}Q{(last.month + 2) // 3}"
    )
    return [
        f"{MONTH_NAMES[last.month - 1].title()} {last.year}",
        f"{quarter} {last.year}",
        f"{last.year}",
    ]


def _window(draft: QueryDraft) -> tuple[datetime | None, datetime | None]:
    days, metrics = draft.request.days, draft.request.metrics
    return draft.catalog.days(days, metrics) if days else (None, None)


def _span(text: str, draft: QueryDraft) -> Range:
    start, end = draft.catalog.days(text, draft.request.metrics, strict=True)
    if not (start and end):
        raise MisreadError(f"'{text}' needs both a start and an end here.")
    return Range(start, end)


def _have_similar_length(one: str, other: str, draft: QueryDraft) -> bool:
    (start, end), (since, until) = (_span(each, draft) for each in (one, other))
    return abs((until - since) / (end - start) - 1) < _LENGTH_TOLERANCE
