"""Finds metrics whose names are reworded or split up: "time to resolve", "tracks did we sell"."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rapidfuzz.distance import Prefix

from greenbook.bots.query.linking.mentions import Mention, Tag
from greenbook.bots.query.linking.sentence import Sentence, WordSpan
from greenbook.data.english.names import Names, root, stem
from greenbook.data.english.nouns import REVENUE
from greenbook.data.english.words import Key

_AGGREGATES = {"average", "median", "total", "number", "count", "of"}
_ANY_TIME = {"time", "duration", "length", "long", "speed", "quickly", "fast", "take", "took"}
_SCORE = {"score", "rating", "rated"}
_SIZE = {"value", "size", "amount", "worth"}
_MONEY = {*map(stem, REVENUE), "spend"}
# A word of a name that says only how it is measured, and the words that may stand for it.
_MEASURES: dict[str, set[str]] = {
    "hour": {"hour", "hrs", *_ANY_TIME},
    "minute": {"minute", "min", *_ANY_TIME},
    "second": {"second", "sec", *_ANY_TIME},
    "day": {"day", *_ANY_TIME},
    **dict.fromkeys(("time", "duration"), _ANY_TIME),
    **dict.fromkeys(_SCORE, _SCORE),
    **dict.fromkeys(_SIZE, _SIZE),
    **dict.fromkeys(map(stem, REVENUE), _MONEY),
}
_SPEED = {"fastest", "slowest", "quickest", "faster", "slower", "average", "averaging", "median"}
_VERB_FORMS = {
    "sold": {"sell", "sells", "selling", "buy", "bought", "purchased", "move", "moved"},
    "made": {"make"},
}
_COMMON_START = 5  # letters, as in "resolve" and "resolution"
_WORDS_APART = 8


def loose_metrics(
    sentence: Sentence, metrics: Names, exact: Sequence[Mention]
) -> Iterator[Mention]:
    """`exact` are the mentions of names that were found whole."""
    words = [sentence.span(index, index + 1) for index in range(len(sentence.words))]
    named = {index for each in exact if not each.cost for index in each.indexes}
    found = [
        each for key, name in metrics.keys.items() for each in _pieces(key, name, words, named)
    ]
    whole = [each for each in exact if each.tag is Tag.METRIC and not each.is_doubtful]
    for mention in found:
        is_repeat = mention.tag is Tag.METRIC and any(
            each.meaning == mention.meaning
            and {*mention.indexes, *mention.parts} <= {*each.indexes}
            for each in whole
        )
        yield from () if is_repeat else [mention]
    in_use = {each.meaning for each in (*found, *whole)}
    for key, name in metrics.keys.items():
        for word in words if name in in_use else ():
            if word.start not in named and _may_be_added(word, key):
                yield word.as_mention(Tag.METRIC_PART, name)


def _pieces(key: Key, name: str, words: Sequence[WordSpan], named: set[int]) -> Iterator[Mention]:
    """The mentions for one metric, where each core word of its name occurs nearby in some form."""
    said = [each for each in key if stem(each) not in _AGGREGATES]
    measures = [stem(each) for each in said if stem(each) in _MEASURES]
    core = [each for each in said if stem(each) not in _MEASURES]
    if not core:
        core, measures = said[:1], measures[1:]
    stand_ins = {word for each in measures for word in _MEASURES[each]}
    measured = [each for each in words if stem(each.key[0]) in stand_ins]
    for first in (each for each in words if core and _is_form_of(each.key[0], core[0])):
        near = sorted(words, key=lambda each: abs(each.start - first.start))[: 2 * _WORDS_APART]
        rest = [next((w for w in near if _is_form_of(w.key[0], each)), None) for each in core[1:]]
        pieces = [first, *filter(None, rest)]
        if len({each.start for each in pieces}) < len(core):
            continue
        if any(
            word.start in named and _is_participle(each) and word.key[0] != each
            for word, each in zip(pieces, core, strict=True)
        ):
            continue  # "billings" is a metric, and no piece of `seats_billed`
        is_of_a_verb = any(map(_is_participle, core))
        is_taken = all(each.start in named for each in pieces) and not is_of_a_verb
        is_taken |= stem(key[0]) == "average" and bool(stand_ins & _SIZE)
        is_timed = bool(stand_ins & _ANY_TIME) and not any(stem(w.key[0]) in _SPEED for w in words)
        if (
            is_taken
            and stem(key[0]) == "average"
            and "average" not in (stem(w.key[0]) for w in words)
        ):
            continue
        if is_taken or (is_timed and stem(first.key[0]) != stem(core[0])):
            # "Invoices" is not `average_invoice_value`, nor "resolved" `resolution_hours`.
            if not (extra := [each for each in measured if each not in pieces]):
                continue
            pieces.append(min(extra, key=lambda each: abs(each.start - first.start)))
        head = next(
            (w for w, each in zip(pieces, core, strict=False) if not _is_participle(each)), first
        )
        parts = [each for each in pieces if each is not head]
        text = " ".join(each.text for each in sorted(pieces, key=lambda each: each.start))
        is_plain = is_of_a_verb and len(core) > 1
        mention = head.as_mention(Tag.METRIC, name, parts=tuple(each.start for each in parts))
        cost = 1 + (stem(key[0]) == "median" and "median" not in (each.key[0] for each in words))
        yield mention if is_plain else replace(mention, cost=cost, note=f"'{text}' means {name}")
        yield from (each.as_mention(Tag.METRIC_PART, name) for each in parts)
        yield from (
            each.as_mention(Tag.METRIC_PART, name) for each in measured if each.start in named
        )


def _may_be_added(word: WordSpan, key: Key) -> bool:
    """Whether the word may be an extra part of the name, as "long" is of `resolution_hours`."""
    said = [each for each in key if stem(each) not in _AGGREGATES]
    stand_ins = {each for own in said for each in _MEASURES.get(stem(own), ())}
    stand_ins -= _MONEY if len(said) == 1 else set()
    return stem(word.key[0]) in stand_ins or any(_is_form_of(word.key[0], each) for each in said)


def _is_form_of(word: str, other: str) -> bool:
    one, two = root(word), root(other)
    shared = Prefix.similarity(one, two)
    is_related = (
        shared >= _COMMON_START and shared >= min(len(one), len(two)) - 1 and other.endswith("ion")
    )
    is_inflected = word.endswith(("ed", "ing")) and f"{one}e" == two  # "riding" and "ride"
    return one == two or is_related or is_inflected or word in _VERB_FORMS.get(other, ())


def _is_participle(word: str) -> bool:
    return word in ("sold", "made", "paid", "won", "lost", "sent") or word.endswith("ed")
