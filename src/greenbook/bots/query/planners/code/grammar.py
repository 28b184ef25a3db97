"""Parses a reading into clauses.

`parse` tries the functions of `_CLAUSE_PARSERS` in order at each position. Each one consumes one
kind of clause and returns True, or returns False, and then the cursor is moved back.
"""

from collections.abc import Callable
from dataclasses import replace

from greenbook.bots.query.linking.links import Reading
from greenbook.bots.query.linking.mentions import NAME_TAGS, Mention, Tag
from greenbook.bots.query.planners.code.clauses import (
    Clauses,
    LedMention,
    MisreadError,
    ThresholdClause,
    ValueClause,
    misplaced,
)
from greenbook.bots.query.planners.code.cursor import Cursor
from greenbook.data.english import nouns
from greenbook.data.english.numbers import StatedAmount, amount_of

_SEPARATORS = (Tag.PAUSE, Tag.AND, Tag.OR)
_GROUPS = (Tag.FIELD, Tag.UNIT)
_SINGLE_TAGS = (
    *(Tag.PERIOD, Tag.TREND, Tag.SHARE, Tag.RUNNING, Tag.DISTRIBUTION, Tag.CHANGE),
    *(Tag.RELATIVE, Tag.COMPARE, Tag.COMPARISON, Tag.WHY, Tag.TOGETHER, Tag.SORT),
    *(Tag.HOW_MUCH, Tag.CURRENCY, Tag.WHO, Tag.WHEN),
)


def parse(reading: Reading) -> Clauses:
    _check_metric_parts(reading)
    cursor, clauses = Cursor(reading), Clauses()
    while mention := cursor.peek():
        start = cursor.position
        for take in _CLAUSE_PARSERS:
            if take(cursor, clauses):
                break
            cursor.position = start
        else:
            raise misplaced(*filter(None, [mention, cursor.peek(1)]))
    is_ours = clauses.verbs or "which" in clauses.flags or Tag.RANK in clauses.singles
    for each in reading:
        if each.meaning == "for us" and not is_ours and len(reading) < 4:  # it may be "for US"
            raise misplaced(each)
    return clauses


def _check_metric_parts(reading: Reading) -> None:
    metrics = [each for each in reading if each.tag is Tag.METRIC]
    parts = {each.start: each for each in reading if each.tag is Tag.METRIC_PART}
    for part in parts.values():
        if not any(each.meaning == part.meaning for each in metrics):
            raise misplaced(part)
    for each in metrics:
        if not all(
            position in parts and parts[position].meaning == each.meaning for position in each.parts
        ):
            raise misplaced(each)


def _parse_removal(cursor: Cursor, clauses: Clauses) -> bool:
    """Parses "remove the genre filter", "clear the filters" or "drop the filter on genre"."""
    if not cursor.take(Tag.NOT):
        return False
    named = cursor.take(Tag.FIELD, Tag.VALUE)
    if not (word := cursor.take(Tag.FILTER)):
        return False
    if cursor.sees(Tag.IN) and cursor.sees(Tag.FIELD, Tag.VALUE, ahead=1) and not named:
        cursor.take(Tag.IN)
        named = cursor.take(Tag.FIELD, Tag.VALUE)
    clauses.removed.append(named.meaning if named else word.meaning)
    return True


def _parse_sorting(cursor: Cursor, clauses: Clauses) -> bool:
    """Parses "sort by revenue" or "sorted by country"."""
    if not (cursor.take(Tag.SORT_BY) and (key := cursor.take(Tag.METRIC, Tag.FIELD))):
        return False
    clauses.singles[Tag.SORT_BY] = key
    return True


def _parse_ranking(cursor: Cursor, clauses: Clauses) -> bool:
    """Parses "top 5", "three biggest" or "which 3 countries"."""
    before = cursor.take(Tag.NUMBER)
    rank = cursor.take(Tag.RANK)
    number = before or (rank and cursor.take(Tag.NUMBER))
    if not rank and not (number and cursor.sees(*_GROUPS)):
        return False
    if number:
        if clauses.count or not (count := _amount(number).count):
            return False
        clauses.count = count
    if rank:
        if cursor.sees(Tag.IN, ahead=-2 - bool(number)) and cursor.sees(*_GROUPS):
            clauses.flags.add("of the top")
        clauses.add_single(rank)
    return True


def _parse_threshold(cursor: Cursor, clauses: Clauses) -> bool:
    """Parses "over 100", "10 or more", "between 5 and 10", "at least $80 in sales", "negative"."""
    before, first = cursor.peek(-1), cursor.peek()
    if sign := cursor.take(Tag.SIGN):
        about = cursor.peek() if cursor.sees(Tag.METRIC) else before
        clauses.thresholds.append(ThresholdClause(sign.meaning, StatedAmount(0), about, sign.start))
        return about is not None and about.tag is Tag.METRIC
    if word := cursor.take(Tag.THRESHOLD):
        bounds = [(word.meaning, cursor.take(Tag.NUMBER))]
    elif cursor.take(Tag.BETWEEN):
        bounds = [(">=", cursor.take(Tag.NUMBER))]
        bounds.append(("<=", cursor.take(Tag.AND) and cursor.take(Tag.NUMBER)))
    else:
        number, word = cursor.take(Tag.NUMBER), cursor.take(Tag.THRESHOLD)
        if number and not word and cursor.word_after() == "+":  # "500+"
            word = cursor.take(Tag.AND)
            word = word and replace(word, meaning=">=")
        bounds = [(word.meaning, number)] if word and not cursor.sees(Tag.NUMBER) else []
    if not (first and bounds and all(number for _, number in bounds)):
        return False
    ahead = int(cursor.sees(Tag.IN))
    about = cursor.peek(ahead) if cursor.sees(Tag.METRIC, ahead=ahead) else None
    if before and before.tag is Tag.IN:  # "revenue of at least 100"
        before = cursor.peek(-2 * len(bounds) - 2)
    if not about and before and before.tag in (Tag.METRIC, Tag.FIELD):
        about = before
    for operator, number in bounds:
        assert number
        clauses.thresholds.append(ThresholdClause(operator, _amount(number), about, first.start))
    return True


def _parse_values(cursor: Cursor, clauses: Clauses) -> bool:
    """Parses "for Rock", "not in the USA or Canada", "rock vs metal", "country is Germany only"."""
    before, follows_is = cursor.peek(-1), cursor.follows_is()
    before = cursor.take(Tag.VERSUS) or before
    only = cursor.take(Tag.ONLY)
    if cursor.sees(Tag.NOT, ahead=1):  # "with something other than cash"
        cursor.take(Tag.IN)
    negation = cursor.take(Tag.NOT)
    if negation and (verb := cursor.take(Tag.VERB)):
        negation = replace(negation, meaning="without", text=f"{negation.text} {verb.text}")
    lead = cursor.take(Tag.IN, Tag.BETWEEN) or _by_a_value(cursor)
    only = only or cursor.take(Tag.ONLY)
    if named := cursor.take(Tag.FIELD):
        if (
            lead or not named.text.endswith("s") or cursor.follows_is()
        ):  # "genres except Rock" lists them
            negation = negation or cursor.take(Tag.NOT)
        cursor.take(Tag.IN, meaning="")
        if before and before.tag in (Tag.RANK, Tag.WHICH, Tag.NUMBER, Tag.AGGREGATE):
            return False  # "top countries of Germany and France" ranks them
    if not (first := cursor.take(Tag.VALUE)) or (named and named.meaning != first.meaning):
        return False
    mentions, joins = _further_values(cursor, first, clauses, is_negated=bool(negation))
    if (after := cursor.peek()) and after.tag is Tag.FIELD and after.meaning == first.meaning:
        cursor.position += not cursor.sees(Tag.VALUE, ahead=1)
    if only or (not cursor.sees(Tag.IN, Tag.VALUE, Tag.DAYS, ahead=1) and cursor.take(Tag.ONLY)):
        clauses.flags.add("only")
    if cursor.sees(Tag.LEFT_OUT) and not negation:
        negation = cursor.take(Tag.LEFT_OUT)
    _check_direction(lead, first)
    if before and before.tag is Tag.VERSUS:  # "did Ann have more tickets than Bob"
        earlier = clauses.filters[-1] if clauses.filters else None
        if not earlier or earlier.field != first.meaning or earlier.negation or negation:
            raise misplaced(before, first)
        clauses.filters[-1] = replace(
            earlier, mentions=[*earlier.mentions, *mentions], is_compared=True
        )
        return True
    is_compared = Tag.VERSUS in joins or (lead is not None and lead.tag is Tag.BETWEEN)
    clauses.filters.append(
        ValueClause(mentions, lead, negation, is_compared, Tag.OR in joins, follows_is)
    )
    return True


def _by_a_value(cursor: Cursor) -> Mention | None:
    """Takes "by" if a value follows it, as in "sales by Jane"."""
    return cursor.take(Tag.BY) if cursor.sees(Tag.VALUE, ahead=1) else None


def _further_values(
    cursor: Cursor, first: Mention, clauses: Clauses, *, is_negated: bool
) -> tuple[list[Mention], set[Tag]]:
    mentions, tags = [first], set()
    while True:
        start = cursor.position
        joins = cursor.take_all(*_SEPARATORS, Tag.VERSUS)
        link = cursor.take(Tag.IN)
        is_compared = Tag.COMPARE in clauses.singles and link and link.meaning in ("to", "with")
        value = cursor.take(Tag.VALUE) if joins or is_compared else None
        if value and value.meaning == first.meaning:
            mentions.append(value)
            tags |= {each.tag for each in joins}
            continue
        if value and any(each.tag in (Tag.OR, Tag.VERSUS) for each in joins):
            raise MisreadError(
                f"'{first.text}' and '{value.text}' are values of different fields, so they "
                "cannot be alternatives in one query."
            )
        if value and not link and (is_negated or any(each.tag is Tag.AND for each in joins)):
            clauses.doubts.append(f"'{first.text} and {value.text}' may mean either, or both.")
        cursor.position = start
        return mentions, tags


def _check_direction(lead: Mention | None, value: Mention) -> None:
    """Rejects a destination after "from", and an origin after "to"."""
    others = {"from": nouns.DESTINATIONS, "to": nouns.ORIGINS}.get(lead.meaning if lead else "", ())
    if lead and nouns.has_word(value.meaning, others):
        raise misplaced(lead, value)


def _parse_days(cursor: Cursor, clauses: Clauses) -> bool:
    """Parses "in 2023", "in 2022 and 2023" or "vs last year"."""
    versus = cursor.take(Tag.VERSUS)
    cursor.take(Tag.ONLY)
    lead = cursor.take(Tag.IN)
    if not (days := cursor.take(Tag.DAYS)):
        return False
    is_compared = Tag.COMPARE in clauses.singles and lead and lead.meaning in ("to", "with")
    if versus or (is_compared and clauses.days):
        if clauses.versus:
            raise misplaced(clauses.versus, days)
        clauses.versus = days
    else:
        clauses.days.append(LedMention(days, lead))
    while not clauses.versus:
        start, joins = cursor.position, cursor.take_all(*_SEPARATORS)
        cursor.take(Tag.IN)
        if not (joins and (days := cursor.take(Tag.DAYS))):
            cursor.position = start
            break
        clauses.days.append(LedMention(days, joins[-1]))
    if not cursor.sees(Tag.IN, Tag.VALUE, ahead=1):
        cursor.take(Tag.ONLY)
    return True


def _skip_people(cursor: Cursor, clauses: Clauses) -> bool:
    """Skips "by members who" in "visits were by members who are on…", which is no breakdown."""
    return cursor.follows_is() and all(cursor.take(tag) for tag in (Tag.BY, Tag.FIELD, Tag.WHO))


def _parse_breakdowns(cursor: Cursor, clauses: Clauses) -> bool:
    """Parses "by country and month" or "for each customer"."""
    lead = cursor.take(Tag.BY, Tag.EACH)
    is_per_unit = cursor.sees(Tag.UNIT) and cursor.word_before() in ("a", "an", "average")
    if not (group := cursor.take(*_GROUPS)):
        return False
    if is_per_unit and not lead:  # "orders a month", "in an average month"
        lead = replace(group, tag=Tag.EACH, meaning="per")
    elif not lead and cursor.word_after() in ("split", "breakdown", "wise"):
        lead = replace(group, tag=Tag.BY)
    if not lead:
        return False
    while group:
        clauses.breakdowns.append(LedMention(group, lead))
        start, joins = cursor.position, cursor.take_all(Tag.PAUSE, Tag.AND)
        if not (group := cursor.take(*_GROUPS) if joins else None):
            cursor.position = start
    return True


def _parse_metrics(cursor: Cursor, clauses: Clauses) -> bool:
    """Parses "revenue", "revenue and the number of orders" or "sales vs profit"."""
    lead, listed = _lead(cursor), []
    while metric := cursor.take(Tag.METRIC):
        listed.append(LedMention(metric, lead))
        start, joins = cursor.position, cursor.take_all(Tag.PAUSE, Tag.AND, Tag.VERSUS)
        aggregates = cursor.take_all(Tag.AGGREGATE)
        if not (joins and cursor.sees(Tag.METRIC)):
            cursor.position = start
            break
        clauses.aggregates += aggregates
    clauses.metrics += [listed] if listed else []
    return bool(listed)


def _parse_subject(cursor: Cursor, clauses: Clauses) -> bool:
    """Parses a field or a unit of time that has no "by", as in "top 5 customers"."""
    lead = _lead(cursor)
    if cursor.has_passed(Tag.FIELD) and cursor.sees(Tag.IN, ahead=-1):
        lead = cursor.peek(-1)
    if subject := cursor.take(*_GROUPS):
        clauses.subjects.append(LedMention(subject, lead))
    return bool(subject)


def _lead(cursor: Cursor) -> Mention | None:
    """The mention that introduces the next name: "top" in "top 5 selling Rock albums"."""
    back, passed = -1, (Tag.NUMBER, Tag.AGGREGATE, Tag.PERIOD, Tag.CURRENCY, Tag.DAYS)
    while cursor.sees(*passed, Tag.VERB, Tag.CHANGE, ahead=back):
        back -= 1
    return cursor.peek(back)


def _skip_noun(cursor: Cursor, clauses: Clauses) -> bool:
    """Skips a noun that adds nothing: "the Corporate segment", "what did people spend"."""
    is_named_by_value = cursor.sees(Tag.VALUE, ahead=-1)
    if cursor.sees(Tag.METRIC, ahead=1) and cursor.take(Tag.NOUN, meaning="customer"):
        return True  # "customer satisfaction"
    if cursor.sees(Tag.RANK, ahead=-1) and cursor.sees(Tag.VERB, ahead=-2):
        return bool(cursor.take(Tag.NOUN, meaning="goods"))  # "bought the most music"
    is_buyer = cursor.sees(Tag.VERB, ahead=1) or (
        cursor.sees(Tag.IN, ahead=1) and cursor.sees(Tag.VALUE, ahead=2)
    )
    is_led = cursor.sees(Tag.HOW_MUCH, Tag.IN, ahead=-1)
    return (is_named_by_value or (is_buyer and is_led)) and bool(cursor.take(Tag.NOUN))


def _parse_claim(cursor: Cursor, clauses: Clauses) -> bool:
    """Parses the figure in "was revenue $2,000?"."""
    if clauses.claim or not (number := cursor.take(Tag.NUMBER)):
        return False
    clauses.claim = _amount(number)
    return not (number.text.isdecimal() and 1900 <= clauses.claim.value < 2100)


def _parse_single_word(cursor: Cursor, clauses: Clauses) -> bool:
    if mention := cursor.take(*_SINGLE_TAGS):
        clauses.add_single(mention)
    elif mention := cursor.take(Tag.AGGREGATE):
        clauses.aggregates.append(mention)
    elif mention := cursor.take(Tag.VERB):
        clauses.verbs.append(mention)
    elif mention := cursor.take(Tag.WHICH):
        clauses.flags |= {"which"} if mention.meaning or cursor.sees(*_GROUPS) else set()
    return bool(mention)


def _parse_follow_up(cursor: Cursor, clauses: Clauses) -> bool:
    is_opening = not cursor.has_passed(*NAME_TAGS)
    if cursor.position == 0 and cursor.take(Tag.AND):
        clauses.flags.add("and")
    elif word := cursor.take(Tag.FOLLOW):
        if word.text.casefold() == "now" and clauses.metrics:  # "revenue now" is about days
            return False
        is_pronoun = word.meaning in ("same", "maybe")  # as in "genres that sold"
        clauses.flags |= {word.meaning} if is_opening or not is_pronoun else set()
    elif cursor.sees(Tag.RANK, Tag.AGGREGATE, ahead=1) and cursor.take(Tag.ONLY):
        clauses.flags.add("only")
    else:
        return False
    return True


def _skip_joining_word(cursor: Cursor, clauses: Clauses) -> bool:
    """Skips a leftover joining word, where it changes nothing: "by revenue", "$80 in sales"."""
    if word := cursor.take(Tag.AND):
        is_opening = word.text.casefold() == "and" and not cursor.has_passed(*NAME_TAGS, Tag.DAYS)
        follows = (Tag.BY, Tag.IN, Tag.FOLLOW, Tag.VERSUS, Tag.COMPARE, Tag.SORT_BY, Tag.NOT)
        is_threshold = cursor.sees(Tag.THRESHOLD) or cursor.sees(Tag.THRESHOLD, ahead=1)
        is_offered = cursor.sees(Tag.VALUE) and bool(clauses.doubts)
        return (
            cursor.sees(*follows)
            or is_opening
            or (is_threshold and bool(clauses.thresholds))
            or is_offered
        )
    if cursor.take(Tag.BY):
        return cursor.sees(Tag.METRIC, Tag.AGGREGATE, Tag.PERIOD, *_SINGLE_TAGS, Tag.DAYS) and (
            not cursor.sees(Tag.DAYS) or cursor.sees(Tag.METRIC, ahead=1)
        )
    if word := cursor.take(Tag.IN):
        is_amount = word.meaning == "over" and cursor.sees(Tag.NUMBER, Tag.METRIC)
        return not (is_amount or word.meaning == "using")
    return bool(cursor.take(Tag.PAUSE))


def _amount(number: Mention) -> StatedAmount:
    amount = amount_of(number.text)
    assert amount
    return amount


_CLAUSE_PARSERS: list[Callable[[Cursor, Clauses], bool]] = [
    _parse_removal,
    _parse_sorting,
    _parse_threshold,
    _parse_ranking,
    _parse_values,
    _parse_days,
    _skip_people,
    _parse_breakdowns,
    _parse_metrics,
    _parse_subject,
    _skip_noun,
    _parse_claim,
    _parse_single_word,
    _parse_follow_up,
    _skip_joining_word,
]
