"""Every way in which the words of a question can be read."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from greenbook.bots.query.catalog import Catalog
from greenbook.bots.query.days import NUMBERS, UnreadDaysError, resolve_days
from greenbook.bots.query.direct.vocabulary import (
    BEYOND_PLAIN,
    GRAMMAR,
    NEGATION,
    Key,
    NotPlainError,
    Role,
    Term,
    key_of,
    plural,
    tidy,
    words_in,
)
from greenbook.metrics.errors import QueryError
from greenbook.metrics.specs.model import SegmentSpec, SliceSpec

NO_METRIC = "The question names no metric."
_MOST_WORDS = 50
_MOST_READINGS = 256
_LONGEST_DAYS = 14
_NAMED = (Role.METRIC, Role.FIELD, Role.VALUE)
_LINKS = (Role.IN, Role.BY, Role.AND, Role.OR)
_COUNT = re.compile(r"(?!(?:19|20)..$)[1-9][0-9]{0,5}")  # "top 2024 customers" names a year
_SURELY_NEGATION = re.compile(r"!=|\u2260|\b(?:without|except|excluding|ignoring|besides)\b")
_QUOTED = re.compile('["\u201c]([^"\u201d]+)["\u201d]')
_TRAILING = re.compile(r"\bthe last (?:day|week|month|quarter|year)\b")
_DAYS_HINT = re.compile(
    r"\d|day|week|month|quarter|year|half|td\b|time|jan|feb|mar|apr|may|ju[nl]|aug|sep|oct|nov|dec"
)


class Wording:
    """Making one reads no data. `values` are added later, if the question may still be plain."""

    def __init__(self, question: str, catalog: Catalog, earlier_metrics: Sequence[str]) -> None:
        self._text, self._catalog = tidy(question), catalog
        self._words = words_in(self._text)
        if len(self._words) > _MOST_WORDS:
            raise NotPlainError("The question is too long to be read without a model.")
        keys = [word[0].casefold() for word in self._words]
        self._spans: dict[Key, list[tuple[int, int]]] = {}
        for start in range(len(keys)):
            for end in range(start + 1, len(keys) + 1):
                self._spans.setdefault(tuple(keys[start:end]), []).append((start, end))
        specs = catalog.specs
        self.terms = self._names(
            Role.METRIC, {name: (name, *spec.aliases) for name, spec in specs.metrics.items()}
        )
        self.metrics = list(dict.fromkeys(term.meaning for term in self.terms))
        self.metrics = self.metrics or list(earlier_metrics)
        cuts: list[SliceSpec | SegmentSpec] = [*specs.segments.values(), *specs.slices.values()]
        self.entities = [
            entity
            for entity in dict.fromkeys(e for m in self.metrics for e in catalog.entities([m]))
            if not (specs.find("slice", entity) or specs.find("segment", entity))
        ]
        fields = {name: (name,) for name in self.entities}
        self.terms += self._names(
            Role.FIELD, fields | {spec.name: (spec.name, *spec.aliases) for spec in cuts}
        )
        self.terms += [*self._grammar(), *self._days()]
        declared = {spec.name: [value.name for value in spec.values] for spec in cuts}
        self._refuse_early([*self.terms, *self._values(declared)])

    def unknown(self, terms: Sequence[Term]) -> list[str]:
        """Runs of words that no term covers."""
        covered = {place for term in terms for place in range(term.start, term.end)}
        marks = "".join(" " if place in covered else "x" for place in range(len(self._words)))
        return [self._spelt(*run.span()) for run in re.finditer("x+", marks)]

    def with_values(self, values: Mapping[str, Sequence[str]]) -> list[Term]:
        terms = [*self.terms, *self._values(values)]
        terms = [term for term in terms if not self._may_negate(term, terms)]
        self._refuse_negations(terms)
        return [term for term in terms if not any(self._beats(other, term) for other in terms)]

    def readings(self, terms: Sequence[Term]) -> list[tuple[Term, ...]]:
        """Each sequence of terms that covers all the words."""
        onward: dict[int, list[tuple[Term, ...]]] = {len(self._words): [()]}
        for place in reversed(range(len(self._words))):
            ways = ((t, *rest) for t in terms if t.start == place for rest in onward[t.end])
            onward[place] = list(islice(ways, _MOST_READINGS + 1))
            if len(onward[place]) > _MOST_READINGS:
                raise NotPlainError("The question can be read in too many ways.")
        return onward[0]

    def _refuse_negations(self, terms: Sequence[Term]) -> None:
        for run in self.unknown(terms):
            if any(map(NEGATION.fullmatch, key_of(run))):
                raise NotPlainError(f"'{run}' holds a negation, which needs a model.", run)

    def _may_negate(self, term: Term, terms: Sequence[Term]) -> bool:
        """Whether words that spell a value, such as "Not Shipped", may mean "all but" instead."""
        key = key_of(term.text)
        if term.role is not Role.VALUE or not any(map(NEGATION.fullmatch, key)):
            return False
        if key in map(key_of, _QUOTED.findall(self._text)):
            return False
        later = [each for each in terms if each.role is Role.VALUE and each.start > term.start]
        if not NEGATION.fullmatch(key[-1]):
            is_exact = term.text == term.meaning and not term.text.islower()
            return not is_exact and any(each.end == term.end for each in later)
        is_led = any(t.end == term.start and t.role in (Role.IN, Role.FIELD) for t in terms)
        has_object = any(t.start == term.end and t.role in _NAMED for t in terms)
        return has_object or any(each.start >= term.end for each in later) or not is_led

    def _refuse_early(self, terms: Sequence[Term]) -> None:
        # Most negation words wait for the data, where they may be part of a value.
        if not self.metrics or _SURELY_NEGATION.search(_QUOTED.sub("", self._text)):
            self._refuse_negations(terms)
        for run in self.unknown(terms):
            if any(map(BEYOND_PLAIN.fullmatch, key_of(run))):
                self._refuse_negations(terms)
                raise not_understood([run])
        if minus := re.search(r"(?<!\S)-[^\W\d]\w*", self._text):
            raise NotPlainError(f"'{minus[0]}' may be a negation, which needs a model.", minus[0])
        if not self.metrics:
            if unknown := self.unknown(terms):
                raise NotPlainError(f"{NO_METRIC} {not_understood(unknown)}", *unknown)
            raise NotPlainError(NO_METRIC)

    def _beats(self, winner: Term, term: Term) -> bool:
        if not (winner.start <= term.start and term.end <= winner.end):
            return False
        if winner.end - winner.start > term.end - term.start:
            # "Show US revenue" keeps both its readings: only a name hides a name.
            if winner.role is Role.FILLER:
                return False
            return winner.role in _NAMED or (
                term.role not in _NAMED and winner.role in (Role.DAYS, Role.COMPARISON, term.role)
            )
        if term.role is not Role.VALUE:
            return False
        if winner.role in _LINKS:  # "in" is not India, nor "or" Oregon
            return term.text.islower() and term.text != term.meaning
        return winner.role is Role.VALUE and (
            winner.field == term.field and winner.meaning == winner.text != term.meaning
        )

    def _spelt(self, start: int, end: int) -> str:
        return self._text[self._words[start].start() : self._words[end - 1].end()]

    def _found(self, key: Key, role: Role, meaning: str, field: str = "") -> list[Term]:
        spans = self._spans.get(key, ())
        return [Term(role, meaning, *span, self._spelt(*span), field) for span in spans]

    def _names(self, role: Role, spellings: Mapping[str, Sequence[str]]) -> list[Term]:
        exact: list[Term] = []
        plurals: list[Term] = []
        for name, each in spellings.items():
            for key in filter(None, map(key_of, each)):
                exact += self._found(key, role, name)
                plurals += self._found((*key[:-1], plural(key[-1])), role, name)
        taken = {(term.start, term.end) for term in exact}
        return list(dict.fromkeys([*exact, *(t for t in plurals if (t.start, t.end) not in taken)]))

    def _values(self, values: Mapping[str, Sequence[str]]) -> list[Term]:
        """A number is a value only after its field's name, as in "store 12"."""
        named = {(term.meaning, term.end) for term in self.terms if term.role is Role.FIELD}
        return [
            term
            for field, each in values.items()
            for value in each
            for term in self._found(key_of(value), Role.VALUE, value, field)
            if any(map(str.isalpha, value)) or (field, term.start) in named
        ]

    def _grammar(self) -> Iterator[Term]:
        for key in self._spans:
            for role, meaning in GRAMMAR.get(key, ()):
                yield from self._found(key, role, meaning)
            if len(key) == 1 and (key[0] in NUMBERS or _COUNT.fullmatch(key[0])):
                yield from self._found(key, Role.NUMBER, str(NUMBERS.get(key[0], key[0])))

    def _days(self) -> Iterator[Term]:
        calendar, today = self._catalog.specs.calendar, self._catalog.today
        for key, spans in self._spans.items():
            if len(key) > _LONGEST_DAYS or {key[0], key[-1]} & {",", "the"}:
                continue
            # "Previous" may count back from the last answer.
            if key[0] in ("in", "on", "for", "during") or "previous" in key:
                continue
            if key[-2:] == ("last", "day") or not _DAYS_HINT.search(" ".join(key)):
                continue
            for span in spans:
                text = self._spelt(*span)
                # "In the last year" may be the twelve months up to today.
                if _TRAILING.search(self._spelt(max(span[0] - 1, 0), span[1]).casefold()):
                    continue
                try:
                    resolve_days(text, calendar, today)
                except UnreadDaysError:
                    continue
                except QueryError:  # it is raised again if a reading uses these words
                    pass
                yield Term(Role.DAYS, text, *span, text)


def not_understood(words: Sequence[str]) -> NotPlainError:
    listed = ", ".join(f"'{word}'" for word in words)
    return NotPlainError(f"{listed} {'were' if len(words) > 1 else 'was'} not understood.", *words)
