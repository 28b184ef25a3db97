"""Finds what each run of a question's words may be. Mentions may overlap: the parser chooses."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, Literal

from inflection import singularize

from greenbook.bots.query.plain import spelling
from greenbook.bots.query.plain.language import FUNCTION_WORDS, WORDS
from greenbook.bots.query.plain.names import Names
from greenbook.data.english import places
from greenbook.data.english.comparisons import CHANGES, ENDS, TESTS
from greenbook.data.english.days import are_days
from greenbook.data.english.numbers import amount_of
from greenbook.data.english.words import Key, Word, key_of, tidy, words_in
from greenbook.data.values import Values
from greenbook.metrics import PERIOD_UNITS, TIME_DIMENSIONS, Calendar

_MAX_SPAN = 16  # words
_FEW_VALUES = 60  # a list of categories is no longer, and a list of titles or names is
_PERIODS: dict[str, str] = {unit: period for period, unit in PERIOD_UNITS.items() if unit}
_WEEK = TIME_DIMENSIONS["day_of_week"]
_DAYS_OF_WEEK: dict[str, tuple[str, ...]] = {day.casefold(): (day,) for day in _WEEK}
_DAYS_OF_WEEK |= {"weekend": _WEEK[5:], "weekday": _WEEK[:5]}
_KEYWORDS: dict[str, Mapping[str, str]] = {
    "skip": dict.fromkeys(FUNCTION_WORDS.split("|"), ""),
    "test": TESTS,
    "end": ENDS,
    "way": CHANGES,
    "merit": {"best": "highest", "worst": "lowest"},
    "unit": {**_PERIODS, **{f"{unit}s": each for unit, each in _PERIODS.items()}, "date": "daily"},
    "period": {**{each: each for each in _PERIODS.values()}, "annual": "yearly"},
    "step": {"yoy": "yearly", "qoq": "quarterly"},
    "aggregate": {"total": "sum", "sum of": "sum", "average": "average", "median": "median"}
    | dict.fromkeys(["how many", "number of", "total number of", "count of"], "count"),
}
KEYWORDS: dict[Key, list[tuple[str, str]]] = {}
for _kind, _phrases in _KEYWORDS.items():
    for _phrase, _meaning in _phrases.items():
        KEYWORDS.setdefault(key_of(_phrase) or (_phrase,), []).append((_kind, _meaning))


@dataclass(frozen=True)
class Alias:
    kind: Literal["metric", "slice", "segment"]
    name: str
    word: str


@dataclass(frozen=True)
class Mention:
    """Words `start` to `end` as one `kind` of thing. For a value, `meaning` is its field."""

    kind: str
    start: int
    end: int
    text: str
    meaning: str = ""
    values: tuple[str, ...] = ()
    is_assumed: bool = False
    """It rests on a typo, a synonym or another name of a place."""
    is_doubtful: bool = False
    """A reading with it may be offered, and is never run."""
    alias: Alias | None = None

    @property
    def assumption(self) -> str:
        return f"'{self.text}' means {' or '.join(self.values) or self.meaning}"

    @property
    def indexes(self) -> set[int]:
        return set(range(self.start, self.end))

    def covers(self, other: "Mention") -> bool:
        return self.indexes > other.indexes


@dataclass(frozen=True)
class Span:
    start: int
    text: str
    words: tuple[Word, ...]

    @property
    def key(self) -> Key:
        return tuple(word.key for word in self.words)

    @property
    def is_quoted(self) -> bool:
        return all(word.is_quoted for word in self.words)

    def as_mention(self, kind: str, meaning: str = "", **more: Any) -> Mention:
        return Mention(kind, self.start, self.start + len(self.words), self.text, meaning, **more)


class Sentence:
    def __init__(self, question: str) -> None:
        self.text = tidy(question)
        self.words = words_in(self.text)

    def span(self, start: int, end: int) -> Span:
        words = tuple(self.words[start:end])
        return Span(start, self.text[words[0].start : words[-1].end], words)

    def spans(self) -> Iterator[Span]:
        for start in range(len(self.words)):
            for end in range(start + 1, min(start + _MAX_SPAN, len(self.words)) + 1):
                yield self.span(start, end)

    def is_marked(self, span: Span) -> bool:
        """Whether it is in quotes, or has a capital that its place does not explain."""
        first, before = span.words[0].text, self.text[: span.words[0].start].rstrip()
        starts_sentence = before[-1:] in ("", ".", "?", "!")
        has_capital = first[starts_sentence:] != first[starts_sentence:].lower() and first != "I"
        others = [each.text for each in self.words[1:] if each not in span.words]
        is_a_style = any(map(str.isalpha, others)) and not any(map(str.islower, others))
        return span.is_quoted or (has_capital and not is_a_style)


def english_in(sentence: Sentence, calendar: Calendar, today: date) -> Iterator[Mention]:
    """The language's own words, and days and numbers."""
    for span in sentence.spans():
        if any(word.is_quoted for word in span.words):
            continue
        for kind, meaning in KEYWORDS.get(span.key, ()):
            if not (kind == "skip" and span.text[0].isalpha() and sentence.is_marked(span)):
                yield span.as_mention(kind, meaning)
        if span.key == ("hour",):
            yield span.as_mention("field", "hour_of_day")
        if len(span.words) <= 3 and (amount := amount_of(span.text)):
            yield span.as_mention("amount")
            if amount.count:
                yield span.as_mention("count")
        if are_days(text := span.text.removesuffix("'s"), calendar, today):
            is_recent = span.key[0] in ("last", "past")
            # "The last year" may as well be the twelve months up to today.
            after_the = span.start > 0 and sentence.words[span.start - 1].key == "the"
            is_doubtful = is_recent and len(span.key) == 2 and (after_the or span.key[0] == "past")
            for kind in ("days", "recent")[: 1 + is_recent]:
                yield span.as_mention(kind, text, is_doubtful=is_doubtful)


def names_in(sentence: Sentence, kind: str, names: Names) -> Iterator[Mention]:
    for span in sentence.spans():
        for each in names.called(span.key):
            # "The prices" are not the sum called price, and "the biggest order" is not orders.
            is_inflected = kind == "metric" and span.key[-1] != each.key[-1]
            yield span.as_mention(
                kind, each.name, is_assumed=each.is_synonym, is_doubtful=is_inflected
            )
        for each in names.called((*span.key, "sold")) if kind == "metric" else ():
            yield span.as_mention("sold", each.name, is_assumed=each.is_synonym)


def values_in(sentence: Sentence, fields: Mapping[str, Values]) -> Iterator[Mention]:
    for span in sentence.spans():
        if days := _DAYS_OF_WEEK.get(span.key[0].removesuffix("s") * (len(span.key) == 1)):
            is_one_day = not span.key[0].endswith("s")  # "on Monday" may be the last one
            yield span.as_mention("value", "day_of_week", values=days, is_doubtful=is_one_day)
        found = [each for field in fields for each in _values(span, field, fields[field], sentence)]
        # `Search` is not the `search` of another field.
        as_typed = [each for each in found if each.values == (span.text,) and not each.is_doubtful]
        yield from as_typed if as_typed and not span.text.islower() else found


def _values(span: Span, field: str, values: Values, sentence: Sentence) -> Iterator[Mention]:
    text, is_small = span.text.removesuffix("'s"), len(values.all) <= _FEW_VALUES
    if (text in WORDS or (text,) in KEYWORDS) and text != "us" and not span.is_quoted:
        labels = [each for each in values.named(text) if each == text]  # "in" is not India's IN
        yield from (span.as_mention("value", field, values=(e,), is_doubtful=True) for e in labels)
    elif labels := values.named(span.text) or values.named(text):
        for label in (each for each in labels if _symbols(text) <= _symbols(each)):
            # Long lists of titles and names hold all sorts of ordinary words, and places.
            is_doubtful = not span.is_quoted and (
                not any(map(str.isalpha, text))
                or (span.key[0] in ("no", "not", "non", "other") and not sentence.is_marked(span))
                or (not is_small and _is_ordinary(span, values, sentence))
            )
            yield span.as_mention("value", field, values=(label,), is_doubtful=is_doubtful)
    elif labels := values.as_place(text):
        is_pronoun = text == "us" and "the" not in sentence.text[: span.words[0].start].split()[-1:]
        yield span.as_mention(
            "value", field, values=(*labels,), is_assumed=True, is_doubtful=is_pronoun
        )
    elif is_small and text.endswith("s") and (labels := values.named(singularize(text))):
        yield span.as_mention("value", field, values=(labels[0],), is_assumed=True)


def _is_ordinary(span: Span, values: Values, sentence: Sentence) -> bool:
    if places.is_place(span.text):
        return not values.are_places
    is_titled = len(span.words) > 1 and span.text.istitle()
    return not (is_titled or sentence.is_marked(span)) and all(map(spelling.is_common, span.key))


def _symbols(text: str) -> set[str]:
    """Those that may mean something, such as the minus of "-Search"."""
    keys = [word.key for word in words_in(text)]
    inner = [key for key in keys[1:-1] if key not in ".,"]
    return {key for key in (*keys[:1], *inner, *keys[-1:]) if not key[-1:].isalnum()}


def near_values(span: Span, fields: Mapping[str, Values]) -> list[Mention]:
    """The values that unknown words misspell, or are a part of. Only a lone typo is assumed."""
    if places.is_place(span.text):
        return []
    edits = spelling.edits_allowed(span.text)
    found = [
        span.as_mention("value", field, values=(label,), is_doubtful=True)
        for field, values in fields.items()
        for label in values.misspelt_as(span.text, edits)
        if label[0].casefold() == span.key[0][0]
    ]
    is_one = len({each.values for each in found}) == 1
    if is_one and not span.is_quoted and not all(map(spelling.is_english, span.key)):
        return [replace(each, is_doubtful=False, is_assumed=True) for each in found]
    return found + [
        span.as_mention("value", field, values=(label,), is_doubtful=True)
        for field, values in fields.items()
        for label in values.containing(span.text)[:3]
    ]


def covered(mentions: Iterable[Mention]) -> set[int]:
    return {index for each in mentions for index in each.indexes}


def longest(mentions: Sequence[Mention]) -> list[Mention]:
    """Drops a name or a value that lies inside a longer one, as Punk in "Alternative & Punk"."""
    sure = [each for each in mentions if not (each.is_doubtful or each.is_assumed)]
    hiding = {"metric": ("metric",), "field": ("field",), "value": ("value", "days")}
    return [
        each
        for each in dict.fromkeys(mentions)
        if not any(other.kind in hiding.get(each.kind, ()) and other.covers(each) for other in sure)
    ]
