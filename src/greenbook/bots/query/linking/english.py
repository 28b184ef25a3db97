"""Finds the mentions that do not come from the catalog: phrases, numbers and days."""

import re
from collections.abc import Iterator, Sequence
from datetime import date

from greenbook.bots.query.linking.mentions import NAME_TAGS, Mention, Tag
from greenbook.bots.query.linking.phrases import PHRASES
from greenbook.bots.query.linking.sentence import Sentence
from greenbook.data.english.days import SAME_DAYS, are_days
from greenbook.data.english.numbers import amount_of
from greenbook.metrics import Calendar

_BEFORE_A_MEASURE = {"many", "much", "most", "least", "fewest", "highest", "lowest", "biggest"}
_BEFORE_A_MEASURE |= {"largest", "best", "worst", "total", "average"}
_BEFORE_A_YEAR = ("", "the", "in", "for", "full", "whole", "entire")  # not as in "by year 2024"


def with_english(
    names: Sequence[Mention], sentence: Sentence, calendar: Calendar, today: date
) -> list[Mention]:
    """The catalog's `names` plus the English mentions, with conflicts between the two resolved."""
    mentions = _without_shadowed([*names, *_english(sentence, calendar, today)])
    return [
        each
        for each in mentions
        if not (each.tag is Tag.FILLER and _may_mean_something(each, mentions, sentence))
    ]


def _english(sentence: Sentence, calendar: Calendar, today: date) -> Iterator[Mention]:
    for span in sentence.spans():
        is_minus = re.match(r"-\w", sentence.text[span.words[0].start :])  # as in "-Search"
        for tag, meaning in () if is_minus else PHRASES.get(span.key, ()):
            is_whole = span.key[-1] != "than"  # "more than" may lead to a value
            yield span.as_mention(tag, meaning, cost=int(tag is Tag.NOUN), hides_parts=is_whole)
        if len(span.words) <= 3 and amount_of(span.text):
            yield span.as_mention(Tag.NUMBER)
        if SAME_DAYS.fullmatch(span.text):
            yield span.as_mention(Tag.DAYS, span.text)
        if are_days(span.text, calendar, today):
            is_numbered_year = span.key[0] == "year" and not span.key[-1].isalpha()
            is_whole = not is_numbered_year or sentence.key_at(span.start - 1) in _BEFORE_A_YEAR
            yield span.as_mention(Tag.DAYS, span.text.removesuffix("'s"), hides_parts=is_whole)


def _without_shadowed(mentions: list[Mention]) -> list[Mention]:
    """Drops filler that is also a catalog name, and inexact names that are also plain English."""
    names = {each.indexes for each in mentions if each.tag in NAME_TAGS and not each.cost}
    verbs = {each.indexes for each in mentions if each.tag is Tag.VERB}
    weak = (*NAME_TAGS, Tag.NOUN, Tag.VERB, Tag.METRIC_PART)
    english = {each.indexes for each in mentions if each.tag not in weak}

    def is_shadowed(each: Mention) -> bool:
        if each.tag is Tag.FILLER:
            return each.indexes in names
        is_a_verb = each.indexes in verbs and (each.is_doubtful or each.text == "ordered")
        return each.tag in NAME_TAGS and each.cost > 0 and (each.indexes in english or is_a_verb)

    return [each for each in dict.fromkeys(mentions) if not is_shadowed(each)]


def _may_mean_something(filler: Mention, others: Sequence[Mention], sentence: Sentence) -> bool:
    """Whether a filler word may matter here, as in "sales for Data" or "processed orders"."""
    span, before = sentence.span(filler.start, filler.end), sentence.key_at(filler.start - 1)
    left, right = sentence.text[: span.words[0].start], sentence.text[span.words[-1].end :]
    if filler.text != "wise" and (re.search(r"\w-$", left) or re.match(r"-\w", right)):
        return True
    if before in _BEFORE_A_MEASURE and filler.meaning in ("content", "command"):
        return True
    is_marked = sentence.is_capitalised(span) and filler.text != "I"
    if before in ("for", "from", "in") and (is_marked or filler.meaning == "content"):
        return True
    names = [each for each in others if each.tag in (*NAME_TAGS, Tag.NOUN)]
    is_verb = before in ("we", "they", "who", "i") or any(e.end == filler.start for e in names)
    is_adjective = not is_verb and any(each.start == filler.end for each in names)
    return filler.meaning == "content" and is_adjective
