"""Fills in a draft's breakdowns, and whether their groups are ranked, counted or sorted."""

from greenbook.bots.query.linking.mentions import Mention, Tag
from greenbook.bots.query.planners.code.clauses import LedMention, MisreadError, misplaced
from greenbook.bots.query.planners.code.draft import QueryDraft
from greenbook.data.english import nouns
from greenbook.data.english.names import stem, stems
from greenbook.data.english.words import key_of
from greenbook.data.narration.cells import spoken
from greenbook.data.request import RankingRequest

_PERIODS_LISTED = 5
_REQUEST_OPTIONS = {Tag.RUNNING: "running", Tag.DISTRIBUTION: "distribution"}


def choose_groups(draft: QueryDraft) -> Mention | None:
    """Returns the subject: the field or unit of time that is ranked, counted or listed."""
    clauses = draft.clauses
    subject = _subject(draft)
    named = [each.mention.meaning for each in clauses.breakdowns if each.mention.tag is Tag.FIELD]
    named += [subject.meaning] if subject and subject.tag is Tag.FIELD else []
    if len(set(named)) < len(named):
        raise MisreadError("The question names one breakdown twice.")
    counted = [led.mention for each in clauses.metrics for led in each]
    for each in counted:  # "customers by customer" is 1 in every row
        if any(stems(key_of(each.text)) == stems(key_of(name)) for name in named):
            raise misplaced(each)
    earlier = draft.base.breakdowns if draft.base else []
    compared = [name for name in draft.request.breakdowns if name not in earlier]
    _replace_or_add(list(dict.fromkeys([*named, *compared])), earlier, draft)
    if Tag.RANK in clauses.singles:
        _rank(subject, draft)
    elif clauses.count:
        raise MisreadError(f"'{clauses.count}' has no place in this question. Say 'top' first.")
    draft.set(
        **{option: True for tag, option in _REQUEST_OPTIONS.items() if tag in clauses.singles}
    )
    _sort(draft)
    return subject


def choose_within(subject: Mention | None, draft: QueryDraft) -> None:
    """With two breakdowns, a rank or a share is within one of them."""
    clauses, request = draft.clauses, draft.request
    ranks = Tag.RANK in clauses.singles and request.ranking and request.ranking.over != "periods"
    is_new = ranks or {Tag.SHARE, Tag.DISTRIBUTION} & {*clauses.singles}
    if not is_new or len(request.breakdowns) < 2 or request.share_of:
        return
    others = [
        each
        for each in clauses.breakdowns
        if each.mention.tag is Tag.FIELD and (subject or each.is_led_by(Tag.EACH))
    ]
    if len(request.breakdowns) > 2 or len(others) > 1:
        raise MisreadError("With several breakdowns, say which is the group: 'top 3 A in each B'.")
    if others and others[0].is_led_by(Tag.EACH):
        draft.set(within=others[0].mention.meaning)
    else:
        group = others[0].mention.meaning if others else request.breakdowns[0]
        doubt = f"That may be within each {spoken(group)}, or over all."
        draft.set(within=draft.either(doubt, group, None))


def _subject(draft: QueryDraft) -> Mention | None:
    clauses = draft.clauses
    subjects = [each for each in clauses.subjects if not _is_only_a_noun(each, draft)]
    if len(subjects) > 1:
        raise misplaced(*(each.mention for each in subjects[:2]))
    if not subjects:
        return _who(draft)
    led, first_metric = (
        subjects[0],
        min((e[0].mention.start for e in clauses.metrics), default=None),
    )
    subject, is_first = led.mention, first_metric is None or led.mention.start < first_metric
    is_headline = first_metric == subject.end and subject.tag is Tag.FIELD  # "genre sales"
    is_headline |= Tag.SHARE in clauses.singles and clauses.singles[Tag.SHARE].start == subject.end
    is_listed = led.is_led_by(Tag.WHICH) and (_is_plural(subject) or draft.request.breakdowns)
    is_used = clauses.thresholds or Tag.COMPARE in clauses.singles or _is_counted(led, draft)
    is_by_metric = any(each[0].is_led_by(Tag.BY) for each in clauses.metrics)
    if Tag.RANK in clauses.singles:
        return subject
    is_sorted = Tag.SORT_BY in clauses.singles
    if led.is_led_by(Tag.PAUSE) and not (is_first or clauses.thresholds):  # "2024 revenue: channel"
        return subject
    if not (is_first and (is_headline or is_listed or is_used or is_by_metric or is_sorted)):
        raise misplaced(*filter(None, [led.lead, subject]))
    if is_headline and clauses.aggregate("average"):
        draft.doubts.append(f"'{subject.text}' may be what the average is over.")
    draft.set(count=_is_counted(led, draft))
    is_sold = clauses.has_verb("sell", "buy") and not nouns.has_word(
        subject.meaning, (*nouns.PEOPLE, *nouns.PLACES, *nouns.ORDERS)
    )
    if (
        draft.request.count
        and is_sold
        and not (clauses.thresholds or clauses.aggregate("distinct"))
    ):
        draft.doubts.append(f"That may count the different {subject.text}, or every copy.")
    return subject


def _is_counted(subject: LedMention, draft: QueryDraft) -> bool:
    """Whether the question counts the subject, as in "how many countries"."""
    words = [each for each in draft.clauses.aggregates if each.meaning in ("count", "distinct")]
    start = subject.mention.start
    metrics = [led.mention.start for each in draft.clauses.metrics for led in each]
    return any(e.start <= start + 1 and not any(e.end <= m < start for m in metrics) for e in words)


def _is_only_a_noun(subject: LedMention, draft: QueryDraft) -> bool:
    """Whether the subject is no breakdown, as in "how much did customers in the UK spend"."""
    clauses = draft.clauses
    is_everyone = nouns.has_word(
        subject.mention.meaning, (*nouns.BUYERS, "product", "track", "item")
    )
    is_led = subject.is_led_by(Tag.HOW_MUCH, Tag.IN, Tag.VALUE)
    is_wanted = clauses.thresholds or "which" in clauses.flags or Tag.RANK in clauses.singles
    is_wanted = (is_wanted and len(clauses.subjects) == 1) or _is_counted(subject, draft)
    is_plural = _is_plural(subject.mention)
    is_everyone |= subject.is_led_by(Tag.VALUE) and subject.mention.tag is Tag.FIELD
    return is_everyone and is_led and is_plural and not is_wanted


def _who(draft: QueryDraft) -> Mention | None:
    """The field that "who" refers to, such as the customers or the sales reps."""
    clauses, catalog = draft.clauses, draft.catalog
    who = clauses.singles.get(Tag.WHO)
    if not who or draft.request.breakdowns or clauses.breakdowns:
        return None
    kinds: tuple[str, ...] = nouns.PEOPLE
    if clauses.has_verb("spend", "buy"):
        kinds = nouns.BUYERS
    elif clauses.has_verb("sell"):
        kinds = (*nouns.STAFF, "artist")
    dimensions = map(str, catalog.dimensions(draft.request.metrics))
    people = [name for name in dimensions if nouns.has_word(_head(name), kinds)]
    is_named = any(nouns.has_word(e[0].mention.text, kinds) for e in clauses.metrics)
    if (
        not people
        or not (Tag.RANK in clauses.singles or clauses.thresholds)
        or (is_named and draft.sentence.key_at(who.end) in ("is", "are", "was", "were"))
    ):
        raise misplaced(who)
    name = (
        draft.either(f"'{who.text}' does not say which people.", *people)
        if people[1:]
        else people[0]
    )
    draft.notes.append(f"'{who.text}' means {name}")
    return Mention(Tag.FIELD, name, who.start, who.end, who.text)


def _head(name: str) -> str:
    """The noun of a field: "customer" of `customer_name`, but "city" of `customer_city`."""
    return [word for word in ("", *key_of(name)) if word not in ("name", "id")][-1]


def _replace_or_add(named: list[str], earlier: list[str], draft: QueryDraft) -> None:
    request, flags = draft.request, draft.clauses.flags
    breakdowns = named or earlier
    if named and set(earlier) - set(named):
        both = list(dict.fromkeys([*earlier, *named]))
        is_over_parts = request.ranking or request.drivers or request.share or request.distribution
        if "split" in flags and not (is_over_parts or Tag.RANK in draft.clauses.singles):
            breakdowns = both
        elif not ("swap" in flags and len(earlier) == 1):
            doubt = f"'{spoken(named[0])}' could join the last breakdown or replace it."
            breakdowns = draft.either(doubt, named, both)
    draft.set(breakdowns=breakdowns, within=request.within if breakdowns == earlier else None)


def _rank(subject: Mention | None, draft: QueryDraft) -> None:
    clauses, request = draft.clauses, draft.request
    word = clauses.singles[Tag.RANK]
    if not subject:
        _check_rank_without_subject(word, draft)
    over_periods = subject.tag is Tag.UNIT if subject else not request.breakdowns
    over_periods = over_periods and request.period != "all_time"
    if not over_periods and request.period != "all_time":
        is_each = any(e.mention.tag is Tag.UNIT for e in clauses.breakdowns)
        if not is_each or "of the top" in clauses.flags:
            draft.doubts.append(f"'{word.text}' may rank within each period, or over all of them.")
            draft.set(period=draft.either(draft.doubts[-1], "all_time", request.period))
    is_summed = clauses.aggregate("sum") or {Tag.SHARE, Tag.HOW_MUCH, Tag.TOGETHER} & {
        *clauses.singles
    }
    if "of the top" in clauses.flags and is_summed and (clauses.count or 1) > 1:
        draft.doubts.append("The groups of a ranking can be listed, but not added up.")
    by, lowest = _direction(word, draft)
    count = clauses.count or (None if subject and _are_several_wanted(subject, draft) else 1)
    if not count and (over_periods or by != "value" or len(request.breakdowns) > 1):
        count = _PERIODS_LISTED
        draft.notes.append(f"'{word.text}' means {count} of them")
    if not count:
        draft.set(ranking=None, order="lowest" if lowest else None)
        return
    over = "periods" if over_periods and request.breakdowns else None
    ranking = {"count": count, "lowest": lowest, "by": by, "over": over}
    draft.set(ranking=RankingRequest.model_validate(ranking), order=None)


def _are_several_wanted(subject: Mention, draft: QueryDraft) -> bool:
    """Whether a plural asks for several groups. "Which of our reps sold the most" asks for one."""
    lead = next((each.lead for each in draft.clauses.subjects if each.mention == subject), None)
    is_one_of = lead and (lead.tag is Tag.IN or lead.text.casefold() == "which of")
    return _is_plural(subject) and not is_one_of


def _check_rank_without_subject(word: Mention, draft: QueryDraft) -> None:
    """A bare "top 3" may follow a breakdown up, and "the highest monthly revenue" ranks months."""
    clauses, request = draft.clauses, draft.request
    ranked = [e[0].mention for e in clauses.metrics if e[0].lead == word]
    if not request.breakdowns and request.period == "all_time":
        raise MisreadError(f"'{word.text}' does not say of what. Say 'top 3' and a slice.")
    if any(each.is_led_by(Tag.EACH) for each in clauses.breakdowns):
        raise misplaced(word)
    if not clauses.breakdowns:
        return
    if ranked and draft.catalog.kind(ranked[0].meaning).is_count:  # "top 5 customers by country"
        draft.cost += 1
        draft.doubts.append(f"'{word.text}' may rank the {ranked[0].text}, or what follows 'by'.")
    elif not (clauses.count or Tag.CHANGE in clauses.singles):
        draft.doubts.append(f"'{word.text}' may ask for one group, or for one figure in each.")


def _direction(word: Mention, draft: QueryDraft) -> tuple[str, bool]:
    """What to rank by (the value, its change or its change ratio), and whether lowest is first."""
    clauses, metric = draft.clauses, draft.request.metrics[0]
    lowest = word.meaning in ("lowest", "worst", "quietest", "slowest")
    if word.meaning in ("best", "worst") and not nouns.has_word(metric, nouns.MORE_IS_BETTER):
        if nouns.has_word(metric, nouns.LESS_IS_BETTER):
            lowest = not lowest
            draft.notes.append(f"'{word.text}' means {'lowest' if lowest else 'highest'}")
        else:
            doubt = f"The {word.text} {spoken(metric)} may be the highest or the lowest."
            lowest = draft.either(doubt, lowest, not lowest)
    elif word.meaning in ("best", "worst") and nouns.has_word(metric, nouns.LESS_IS_BETTER):
        lowest = draft.either(
            f"'{word.text}' may be the highest or the lowest.", not lowest, lowest
        )
    if not (change := clauses.singles.get(Tag.CHANGE)):
        if word.meaning in ("fastest", "slowest"):
            is_time = nouns.has_word(metric, nouns.DURATIONS)
            if not (is_time or draft.request.period != "all_time"):  # "the slowest month"
                raise misplaced(word)
            lowest = is_time == (word.meaning == "fastest")
        if Tag.COMPARISON in clauses.singles or clauses.versus:
            doubt = f"'{word.text}' may rank by the figure or by its change."
            return draft.either(doubt, "value", "change"), lowest
        return "value", lowest
    is_relative = word.meaning in ("fastest", "slowest") or change.meaning == "rate"
    is_relative |= bool({Tag.RELATIVE, Tag.SHARE} & {*clauses.singles})
    if not change.meaning and change.text.casefold() != "growth":
        lowest = draft.either(f"'{change.text}' may be up or down.", False, True)
    if not is_relative and Tag.CURRENCY not in clauses.singles:
        draft.notes.append(f"'{change.text}' is by amount, not in percent")
    return "change_ratio" if is_relative else "change", lowest != (change.meaning == "down")


def _sort(draft: QueryDraft) -> None:
    clauses = draft.clauses
    order, key = clauses.meaning(Tag.SORT), clauses.singles.get(Tag.SORT_BY)
    if key and key.tag is Tag.FIELD:
        if key.meaning not in draft.request.breakdowns:
            raise misplaced(key)
        order = "name descending" if order in ("highest", "name descending") else "name"
    elif key:
        order = order or "highest"
    if order and not draft.request.breakdowns:
        raise MisreadError("Only the groups of a breakdown can be sorted.")
    draft.set(order=order or draft.request.order)


def _is_plural(mention: Mention) -> bool:
    head = key_of(mention.text.casefold().partition(" of ")[0])[-1]
    return head != stem(head) or head == "people"
