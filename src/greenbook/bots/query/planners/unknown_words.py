"""Judges whether a word that no mention explains may change what is asked."""

import re
from collections.abc import Iterator

from greenbook.bots.query.linking import spelling
from greenbook.bots.query.linking.geography import is_place
from greenbook.bots.query.linking.links import Links
from greenbook.bots.query.linking.mentions import NAME_TAGS, Tag
from greenbook.bots.query.linking.remarks import OTHER_TASKS, remarks
from greenbook.bots.query.linking.sentence import WordSpan
from greenbook.data.english.names import root
from greenbook.data.english.words import key_of
from greenbook.metrics import Spec

_PREPOSITIONS = {"in", "for", "from", "by", "per", "of", "on", "at", "to", "with", "without"}
_PREPOSITIONS |= {"after", "before", "excluding", "except", "outside", "non", "not", "only", "no"}
_ARTICLES = {"the", "our", "a", "an", "my", "their"}
_FIRST_PERSON = {"i", "i'm", "i've", "i'll", "my", "me", "we're"}
_TO_THE_BOT = {"", ".", ",", "!", "you", "please", "to"}
_AFTER_A_VERB = {*_ARTICLES, "me", "us", "what", "how", "which"}
_ACTIONS = {"refund", "send", "email", "mail", "export"}
# These verbs pick out some of the rows, as in "how many orders did we lose".
_OUTCOME_VERBS = """lose cancel refund return churn miss waste owe save reject win retain keep add
gain acquire close fail skip abandon delay reopen resolve escalate renew upgrade downgrade convert
expect forecast project plan budget discount waive write defer dispute damage break leave quit hire
fire recruit onboard sign approve decline deny complete finish fulfil fulfill ship stock hold spoil
replace exchange repeat reorder recover overcharge target aim pay cost tip attend start stop open"""
_OUTCOMES = {root(form) for verb in _OUTCOME_VERBS.split() for form in (verb, f"{verb}ed")}
# A description is cut at these words: "Sales, net of refunds" does not describe refunds.
_END_OF_HEAD = re.compile(
    r"\b(?:net|less|minus|exclud\w+|includ\w+|without|before|after|per|for each|divided|over"
    r"|not|never|no|but|except|plus|times)\b|[.;(]",
    re.IGNORECASE,
)
_MEANINGLESS = (Tag.FILLER, Tag.PAUSE, Tag.IN, Tag.AND, Tag.FOLLOW, Tag.WHICH, Tag.WHO)


def unknown_words(links: Links) -> list[WordSpan]:
    return [links.sentence.span(index, index + 1) for run in links.unknown for index in run.indexes]


def is_foreign(links: Links) -> bool:
    """Whether the question is in another language than English."""
    unknown = [each for each in unknown_words(links) if each.text[:1].isalpha()]
    named = {p for each in links.of(Tag.VALUE, Tag.DAYS) for p in each.indexes}
    words = [
        w for p, w in enumerate(links.sentence.words) if w.text[:1].isalpha() and p not in named
    ]
    return 2 * len(unknown) >= len(words) and any(
        not (each.text.isupper() or spelling.is_english(each.key[0])) for each in unknown
    )


def is_a_name_or_an_adjective(word: WordSpan, links: Links) -> bool:
    """Whether the word is like "Japan" or "net" in "net revenue in Japan"."""
    is_before_metric = any(each.start == word.end for each in links.of(Tag.METRIC))
    return is_before_metric or _is_a_name(word, links)


def _is_a_name(word: WordSpan, links: Links) -> bool:
    is_first = links.sentence.key_at(word.start - 1) in (".", "?", "!")
    is_capitalised = links.sentence.is_capitalised(word) and not is_first
    return (is_capitalised and word.key[0] not in _FIRST_PERSON) or is_place(word.text)


def may_qualify(word: WordSpan, links: Links) -> bool:
    """Whether the word may narrow the query.

    Names, adjectives, objects of prepositions, words after the metric and participles ("were
    cancelled") all may.
    """
    key_at = links.sentence.key_at
    run = next(each for each in links.unknown if word.start in each.indexes)
    before = run.start - 1 - (key_at(run.start - 1) in _ARTICLES)
    metrics = links.of(Tag.METRIC)
    is_participle = word.key[0].endswith("ed") and any(each.end <= word.start for each in metrics)
    return (
        is_a_name_or_an_adjective(word, links)
        or is_participle
        or word.key[0] in OTHER_TASKS
        or key_at(before) in _PREPOSITIONS
        or (key_at(run.start) in _PREPOSITIONS and len(run.words) > 1)
        or any(each.end == word.start for each in metrics)
    )


def asides(links: Links) -> Iterator[WordSpan]:
    """Words that probably say nothing about the data: any remark, or an opening verb."""
    sentence = links.sentence
    yield from remarks(links, must_be_personal=False)
    first = min((each.start for each in links.mentions if each.tag not in _MEANINGLESS), default=0)
    for run in links.unknown:  # "Could you dig out the ...", "Fetch me ..."
        is_addressed = sentence.key_at(run.start - 1) in _TO_THE_BOT
        is_followed = sentence.key_at(run.end) in _AFTER_A_VERB
        is_plain = {*run.key}.isdisjoint({*OTHER_TASKS, *_ACTIONS}) and not is_place(run.text)
        if run.end < first and is_addressed and is_followed and is_plain:
            yield run


def plain_verbs(links: Links) -> Iterator[WordSpan]:
    """Verbs that only join a subject to a named metric: "how many copies did we shift"."""
    key_at, metrics = links.sentence.key_at, links.of(Tag.METRIC)
    subjects = {each.end for each in links.of(Tag.VALUE, Tag.FIELD, Tag.WHO)}
    for run in links.unknown if metrics else ():
        word = run.key[0]
        if len(run.words) > 1 or not run.text.islower() or not spelling.is_english(word):
            continue
        has_subject = key_at(run.start - 1) in ("we", "they") or run.start in subjects
        is_asked = any(key_at(index) in ("do", "did", "does") for index in range(run.start))
        is_ranked = key_at(run.end) in ("the", "us") and word.endswith(("ed", "s"))
        is_finite = is_ranked or (is_asked and not word.endswith(("ed", "s", "ly", "ing")))
        is_last = not any(each.start == run.end for each in links.of(*NAME_TAGS))
        has_no_verb = not any(each.start < run.start for each in links.of(Tag.VERB))
        if has_subject and is_finite and is_last and has_no_verb and root(word) not in _OUTCOMES:
            yield run


def described_by(word: WordSpan, spec: Spec) -> bool:
    """Whether a name or the description of the spec has the word, in any form."""
    head = _END_OF_HEAD.split(spec.description, 1)[0]
    words = key_of(" ".join([head, spec.name, *spec.aliases]))
    return len(word.text) > 2 and root(word.key[0]) in map(root, words)
