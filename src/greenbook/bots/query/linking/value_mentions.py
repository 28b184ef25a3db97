"""Finds the values that a question names.

Data holds all sorts of ordinary words, so most matches also need support from their context, such
as a capital letter or a preceding "for".
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from inflection import pluralize, singularize

from greenbook.bots.query.linking import geography, spelling
from greenbook.bots.query.linking.mentions import NAME_TAGS, Mention, Tag
from greenbook.bots.query.linking.sentence import Sentence, WordSpan
from greenbook.data.english import nouns
from greenbook.data.english.words import folded
from greenbook.data.values import Values, value_key
from greenbook.metrics import TIME_DIMENSIONS

_SMALL_FIELD = 60  # values. A list of categories is small, and a list of titles or names is not
_WEEK = TIME_DIMENSIONS["day_of_week"]
_DAYS_OF_WEEK: dict[str, tuple[str, ...]] = {day.casefold(): (day,) for day in _WEEK}
_DAYS_OF_WEEK |= {"weekend": _WEEK[5:], "weekday": _WEEK[:5]}
_NEGATIONS = ("no", "not", "non", "none", "never", "other", "others")
_LEADS = (Tag.IN, Tag.NOT, Tag.ONLY, Tag.VERSUS)
_JOINS = (Tag.IN, Tag.BY, Tag.AND, Tag.OR, Tag.FILLER, Tag.FOLLOW)


class ValueFinder:
    """`others` are the question's mentions of everything but values."""

    def __init__(
        self, sentence: Sentence, others: Sequence[Mention], fields: Mapping[str, Values]
    ) -> None:
        self._sentence, self._others, self._fields = sentence, others, fields
        self._explained = {index for each in others if _explains(each) for index in each.indexes}

    def exact(self) -> list[Mention]:
        found: list[Mention] = []
        for span in self._sentence.spans():
            matches = [*self._exact_matches(span)] or [*self._inflected_matches(span)]
            matches += [each for each in self._place_matches(span) if not _has_field(matches, each)]
            found += filter(None, (self._judge_in_context(each, span) for each in matches))
            if days := _DAYS_OF_WEEK.get(span.text.casefold().removesuffix("s")):
                found.append(
                    span.as_mention(Tag.VALUE, "day_of_week", values=days, cost=len(matches))
                )
        return found

    def loose(self, run: WordSpan) -> list[Mention]:
        """The value that the unknown words misspell or abbreviate, if only one fits."""
        if geography.is_place(run.text):
            return []
        found = self._misspelt_matches(run) or self._partial_matches(run)
        is_one = len({each.values for each in found}) == 1
        return [_with_note(each) for each in found] if is_one else []

    def _exact_matches(self, span: WordSpan) -> Iterator[Mention]:
        for text in dict.fromkeys([span.text, span.text.removesuffix("'s")]):
            key = value_key(text)
            for field, values in self._fields.items():
                for label in values.named(text) if values.has_key(key) else ():
                    if _has_same_symbols(text, label):
                        yield span.as_mention(Tag.VALUE, field, values=(label,))

    def _inflected_matches(self, span: WordSpan) -> Iterator[Mention]:
        """Matches the other number of a value: "Suites" for Suite, and "chair" for Chairs."""
        if len(span.words) > 3 or span.end - 1 in self._explained or len(span.key[-1]) < 4:
            return
        for text in {singularize(span.text), pluralize(span.text)} - {span.text}:
            for field, values in self._fields.items():
                if len(values.all) <= _SMALL_FIELD and _has_same_symbols(text, "&"):
                    for label in values.named(text):
                        yield span.as_mention(Tag.VALUE, field, values=(label,))

    def _place_matches(self, span: WordSpan) -> Iterator[Mention]:
        """Matches another name of a country or a US state, such as "German" for DE."""
        if not (span.key[0].isalpha() and span.key[-1].isalpha()):
            return
        for field, values in self._fields.items():
            if nouns.has_word(field, ("state",)):
                names = geography.other_state_names(span.text)
            else:
                names = geography.other_country_names(span.text)
                if names and not nouns.has_word(field, ("country", "nation", "market")):
                    names = []
            # Data may spell one country in two ways.
            if labels := tuple(dict.fromkeys(x for name in names for x in values.named(name))):
                yield _with_note(span.as_mention(Tag.VALUE, field, values=labels))

    def _judge_in_context(self, mention: Mention, span: WordSpan) -> Mention | None:
        """The mention, made doubtful if its context is weak, or None if it is surely no value."""
        before = self._before(span)
        is_named = any(e.tag is Tag.FIELD and e.meaning == mention.meaning for e in before)
        if span.is_quoted:
            return mention
        if not any(map(str.isalpha, span.text)):  # a number needs its field's name: "store 12"
            is_code = len(span.words) > 1 and not any(
                each.tag is Tag.DAYS and each.start <= span.start and span.end <= each.end
                for each in self._others
            )
            return mention if is_named or (is_code and span.text == mention.values[0]) else None
        is_small = len(self._fields[mention.meaning].all) <= _SMALL_FIELD
        is_led = is_named or any(each.tag in _LEADS for each in before)
        is_marked = self._sentence.is_capitalised(span)
        if span.text == "us":
            return replace(mention, cost=1) if is_the_country(self._sentence, span.start) else None
        if span.key[-1] in _NEGATIONS:  # "for Other" is a value, and "for other countries" is not
            return mention if is_led and not self._is_followed_by_a_name(span) else None
        if self._explained.issuperset(span.indexes):
            return self._judge_known_words(mention, span, is_small, is_led, is_marked)
        if any(e.tag is Tag.NOT and e.start == span.start for e in self._others):
            return replace(mention, hides_parts=is_marked)  # "not shipped" may negate Shipped
        if is_small or is_named or nouns.has_word(mention.meaning, nouns.PLACES):
            return mention
        if geography.is_place(span.text):  # "in Japan" is not about an album of that name
            return replace(mention, is_doubtful=True, cost=1)
        is_sure = is_led or is_marked or len(span.words) > 1 or not spelling.is_common(span.key[0])
        return mention if is_sure else replace(mention, is_doubtful=True)

    def _judge_known_words(
        self, mention: Mention, span: WordSpan, is_small: bool, is_led: bool, is_marked: bool
    ) -> Mention | None:
        """Judges a value such as Please, Monthly or Same Day, whose words have another meaning."""
        joins = {p for each in self._others if each.tag in _JOINS for p in each.indexes}
        if is_marked and (is_small or (is_led and span.text == mention.values[0])):
            return mention
        if not is_small or joins.issuperset(span.indexes):
            return None
        if len(span.words) > 1:
            return replace(mention, hides_parts=False)
        return mention if is_led else replace(mention, cost=2, is_doubtful=True)

    def _is_followed_by_a_name(self, span: WordSpan) -> bool:
        is_unknown = span.end < len(self._sentence.words) and span.end not in self._explained
        return is_unknown or any(e.tag in NAME_TAGS and e.start == span.end for e in self._others)

    def _before(self, span: WordSpan) -> list[Mention]:
        start = span.start - (self._sentence.key_at(span.start - 1) in ("the", "is", "=", "#"))
        return [each for each in self._others if each.end == start]

    def _misspelt_matches(self, run: WordSpan) -> list[Mention]:
        edits = spelling.edits_allowed(value_key(run.text))
        found = [
            run.as_mention(Tag.VALUE, field, values=(label,))
            for field, values in self._fields.items()
            for label in (values.misspelt_as(run.text, edits) if edits else ())
            if value_key(label)[:1] == run.key[0][0]  # Pinterest is no slip for Interest
        ]
        is_typo = found and run.key[0][0].isalpha() and not all(map(spelling.is_english, run.key))
        return found if is_typo else []

    def _partial_matches(self, run: WordSpan) -> list[Mention]:
        """Matches a person's first or last name, or the start of a category: "Google" for Google
        Ads.
        """
        text, found = folded(run.text.removesuffix("'s")), []
        is_name = self._sentence.is_capitalised(run)
        if any(each.tag is Tag.IN and each.meaning == "in" for each in self._before(run)):
            return []  # probably a place that the data lacks
        for field, values in self._fields.items():
            is_person = nouns.has_word(field, nouns.PEOPLE)
            is_category = len(values.all) <= _SMALL_FIELD and not nouns.has_word(
                field, nouns.PLACES
            )
            for label in values.containing(text) if is_person or is_category else ():
                if folded(label).startswith(text) or (is_person and folded(label).endswith(text)):
                    found.append(run.as_mention(Tag.VALUE, field, values=(label,)))
        is_led = any(each.tag in _LEADS for each in self._before(run))
        is_last = not self._is_followed_by_a_name(run)
        is_name |= run.text[0].isupper() and self._sentence.key_at(run.end) in ("vs", "or", "and")
        is_sure = is_name or (is_led and is_last) or run.text.endswith("'s")
        return found if found and (is_sure or not all(map(spelling.is_common, run.key))) else []


def is_the_country(sentence: Sentence, index: int) -> bool:
    """Whether "us" in lower case may be the US, by the word before it."""
    leads = ("", "the", "in", "for", "from", "outside", "excluding", "except", "and", "or", "vs")
    return sentence.key_at(index - 1) in (*leads, "country", "non", "only")


def _explains(mention: Mention) -> bool:
    """Whether the mention is a reason to doubt that the same words are a value."""
    is_loose = mention.tag is Tag.METRIC and mention.cost
    return not (is_loose or mention.tag in (Tag.NOUN, Tag.METRIC_PART))


def _has_field(mentions: Sequence[Mention], other: Mention) -> bool:
    return any(each.meaning == other.meaning for each in mentions)


def _has_same_symbols(text: str, label: str) -> bool:
    """Whether the label has the symbols that the user typed, which matching by key ignores."""
    inner = text[:1] + text[1:-1].translate(str.maketrans("", "", " -./'&")) + text[-1:]
    return all(each.isalnum() or each in label for each in inner)


def _with_note(mention: Mention) -> Mention:
    return replace(mention, note=f"'{mention.text}' means {' or '.join(mention.values)}")
