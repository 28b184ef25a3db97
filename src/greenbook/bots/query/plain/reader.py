"""Reads a question in the plain language. It has one meaning, or else choices are offered."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, islice, product
from math import inf
from time import monotonic
from typing import Any

from inflection import pluralize

from greenbook.bots.query.plain import spelling
from greenbook.bots.query.plain.language import WORDS
from greenbook.bots.query.plain.meaning import SEVERAL_MEANINGS, Meaning, Reading
from greenbook.bots.query.plain.mentions import (
    KEYWORDS,
    Alias,
    Mention,
    Sentence,
    Span,
    covered,
    english_in,
    longest,
    names_in,
    near_values,
    values_in,
)
from greenbook.bots.query.plain.names import field_names
from greenbook.bots.query.plain.parser import TooManyReadingsError, parses
from greenbook.bots.query.plain.question import as_question
from greenbook.bots.query.plain.vocabulary import Vocabulary
from greenbook.core.host import hides_errors
from greenbook.data.catalog import FEW_VALUES, MAX_VALUES
from greenbook.data.english.days import lacks_year
from greenbook.data.english.words import stem
from greenbook.data.execute import PreparedQuery, prepare
from greenbook.data.request import QueryRequest
from greenbook.data.search import search
from greenbook.metrics import MONTH_NAMES, QueryError, SpecError

MAX_CHOICES = 4
_MAX_WORDS, _MAX_METRICS, _MAX_TRIED = 80, 4, 12


@dataclass(frozen=True)
class Understood:
    reading: Reading
    query: PreparedQuery

    @property
    def is_certain(self) -> bool:
        return not (self.reading.assumptions or self.reading.is_loose)


@dataclass(frozen=True)
class Choice:
    """A whole question that can be asked as it stands. Picking it confirms its `alias`."""

    question: str
    alias: Alias | None = None


class PlainQuestion:
    """`last` is the query that a follow-up would change. Data is read only as it is needed."""

    def __init__(self, text: str, vocabulary: Vocabulary, last: QueryRequest | None = None) -> None:
        self._vocabulary, self._catalog, self._last = vocabulary, vocabulary.catalog, last
        self.text, self._sentence, self._began = text, Sentence(text), monotonic()
        self._problems: list[str] = []

    @cached_property
    def understood(self) -> Understood | None:
        """The question's one meaning. Several count as one if they give the very same rows."""
        sure = [each for each in self._readings if each.doubt is None]
        fewest = min((len(each.assumptions) for each in sure), default=0)
        found = list(self._compiled(each for each in sure if len(each.assumptions) == fewest))
        shapes = [each.query.request.changed(filters=[]) for each in found]
        if len(found) in (2, 3) and shapes.count(shapes[0]) == len(found):
            tables = [each.query.result.to_table() for each in found]
            found = found[:1] if all(tables[0].equals(each) for each in tables) else found
        if len(found) > 1:
            self._problems.insert(0, SEVERAL_MEANINGS)
        return found[0] if len(found) == 1 else None

    @cached_property
    def mentions(self) -> list[Mention]:
        """With the values of small fields, and of large ones too if a word is still unknown."""
        if len(self._sentence.words) > _MAX_WORDS:
            return []
        found = self._with_values(FEW_VALUES)
        if self._unknown(found):  # it may also be newer than the values that were read
            found = self._with_values(MAX_VALUES, self._began)
        for run in self._unknown(found)[:_MAX_TRIED]:
            fields = self._vocabulary.values(self._metrics, MAX_VALUES)
            words = (self._sentence.span(n, n + 1) for n in sorted(run.as_mention("").indexes))
            names = [each for each in words if each.text.istitle() and each != run]
            found += (each for span in (run, *names) for each in near_values(span, fields))
        return found

    @property
    def fits_the_language(self) -> bool:
        return bool(self._readings)

    @property
    def is_in_doubt(self) -> bool:
        """Whether the question is in the language, and only the user can say what it means."""
        return sum(each.doubt is None for each in self._readings) > 1

    @property
    def reason(self) -> str:
        """Why it was not understood."""
        sure = [each for each in self.mentions if not each.is_doubtful]
        if len(self._sentence.words) > _MAX_WORDS:
            return f"Without a model, a question may have {_MAX_WORDS} words."
        if not self._readings and (unknown := self._unknown(sure)):
            words = ", ".join(f"'{each.text}'" for each in unknown[:3])
            reason = f"{words} {'was' if len(unknown) == 1 else 'were'} not understood."
            if any(each.kind == "metric" for each in sure):
                return reason
            return (
                f"{reason} Metrics here include: {', '.join(self._vocabulary.leading_metrics[:8])}."
            )
        doubts = [each.doubt for each in self._readings if each.doubt]
        is_readable = len(doubts) < len(self._readings)
        reasons = [*self._problems, *doubts] if is_readable else [*doubts, *self._problems]
        return next(iter(reasons), "The words are known, but the wording is not a plain one.")

    def choices(self) -> list[Choice]:
        """Each reads all the words that were understood, so it keeps the ranking and filters."""
        guessed = (each for guess in self._guesses() for each in self._read(guess))
        readings = self._readings or [each for each in guessed if each.doubt != SEVERAL_MEANINGS]
        readings = sorted(readings, key=lambda each: each.doubt is not None)
        if not readings and all(each.kind in ("metric", "skip") for each in self.mentions):
            metric = self._metrics[:1]
            fields = [str(each) for each in self._vocabulary.dimensions(metric)[:2]]
            readings = [Reading(QueryRequest(metrics=metric, breakdowns=[e])) for e in fields]
        found = filter(None, map(self.choice_for, self._compiled(readings)))
        return list({each.question: each for each in islice(found, MAX_CHOICES)}.values())

    def choice_for(self, meant: Understood) -> Choice | None:
        """The question that says just this, if the language has one."""
        request = meant.query.request
        if request.days and lacks_year(request.days) and (days := meant.query.result.query.start):
            dated = request.changed(days=f"{request.days} {days.year}")  # May may be a customer
            wordings = [request, dated]
        else:
            wordings = [request]
        for each in wordings:
            for is_explicit, lead in product((False, True), ("", "number of ")):
                text = lead + as_question(each, is_explicit=is_explicit)
                again = PlainQuestion(text, self._vocabulary).understood
                if (
                    again
                    and again.is_certain
                    and again.query.result.query == meant.query.result.query
                ):
                    return Choice(text, meant.reading.alias)
        return None

    @cached_property
    def _names(self) -> list[Mention]:
        """All but the values, which take a read of the data."""
        sentence, specs = self._sentence, self._catalog.specs
        dimensions = self._vocabulary.dimensions(self._metrics)
        fields = names_in(sentence, "field", field_names(specs, dimensions))
        found = [*english_in(sentence, specs.calendar, self._catalog.today), *self._metric_mentions]
        units = {(each.start, each.end) for each in found if each.kind == "unit"}
        return found + [
            each
            for each in fields
            if (each.start, each.end) not in units
            or not (each.is_assumed or self._is_time(each.meaning))
        ]

    @cached_property
    def _metric_mentions(self) -> list[Mention]:
        return list(names_in(self._sentence, "metric", self._vocabulary.metrics))

    @cached_property
    def _metrics(self) -> list[str]:
        """Those whose fields the question may be about."""
        named = [each.meaning for each in longest(self._metric_mentions)]
        earlier = self._last.metrics if self._last else []
        names = [*named, *earlier, *self._vocabulary.leading_metrics[:1]]
        return list(dict.fromkeys(names))[:_MAX_METRICS]

    def _is_time(self, field: str) -> bool:
        return any(self._vocabulary.is_time_column(field, each) for each in self._metrics[:1])

    def _with_values(self, limit: int, since: float = -inf) -> list[Mention]:
        fields = self._vocabulary.values(self._metrics, limit, since)
        fields = {name: values for name, values in fields.items() if not self._is_time(name)}
        return [*self._names, *values_in(self._sentence, fields)]

    @cached_property
    def _readings(self) -> list[Reading]:
        sentence = self._sentence
        if len(sentence.words) > _MAX_WORDS:
            return []
        # Unless a capital or quotes suggest a value, known words are taken as they are.
        names = [e for e in self._names if e.kind in ("metric", "field") or len(e.indexes) > 1]
        others = set(range(len(sentence.words))) - covered(names)
        if not any(sentence.is_marked(sentence.span(n, n + 1)) for n in others):
            found = self._read(self._names)
            if any(each.doubt is None and not each.assumptions for each in found):
                return found
        found = self._read(self.mentions)
        if any(each.doubt is None for each in found):
            return found
        text, notes = self._corrected()
        if notes:
            again = PlainQuestion(text, self._vocabulary, self._last)._readings
            found += [replace(each, assumptions=(*notes, *each.assumptions)) for each in again]
        return found

    def _read(self, mentions: Sequence[Mention]) -> list[Reading]:
        found: list[Reading] = []
        asks_to_see = any(e.key in ("show", "give", "pull", "are") for e in self._sentence.words)
        try:
            for parse in parses(self._sentence.words, longest(mentions)):
                try:
                    found += Meaning(parse, self._vocabulary, self._last, asks_to_see).readings()
                except QueryError as error:
                    self._problems.append(str(error))
        except TooManyReadingsError:
            self._problems.insert(0, "The question has too many possible meanings.")
        return sorted(found, key=lambda each: (len(each.assumptions), each.is_loose))

    def _compiled(self, readings: Iterable[Reading]) -> Iterator[Understood]:
        """Each distinct query that the catalog can compute."""
        distinct: dict[str, Reading] = {}
        for each in readings:
            distinct.setdefault(each.request.model_dump_json(), each)
        for each in islice(distinct.values(), _MAX_TRIED):
            try:
                yield Understood(each, prepare(each.request, self._catalog))
            except (QueryError, SpecError) as error:
                if isinstance(error, SpecError) and hides_errors.get():
                    raise  # it names the host's files, and a refusal goes to the client
                self._problems.insert(0, str(error))

    def _unknown(self, mentions: Iterable[Mention]) -> list[Span]:
        words = self._sentence.words
        known = covered(mentions)
        known |= {n for n, word in enumerate(words) if word.key in WORDS and not word.is_quoted}
        runs = groupby(range(len(words)), known.__contains__)
        unknown = (list(run) for is_known, run in runs if not is_known)
        return [self._sentence.span(run[0], run[-1] + 1) for run in unknown]

    def _corrected(self) -> tuple[str, list[str]]:
        """The question with its typos corrected, and a note for each."""
        fields = field_names(self._catalog.specs, self._vocabulary.dimensions(self._metrics))
        keys = (each.key for each in (*self._vocabulary.metrics.all, *fields.all))
        own = {form for key in keys for e in key for form in (e, stem(e), pluralize(e))}
        english = {*MONTH_NAMES, *WORDS, *(word for key in KEYWORDS for word in key)}
        text, notes = self._sentence.text, list[str]()
        unknown = self._unknown(each for each in self.mentions if not each.is_doubtful)
        for word in reversed([word for run in unknown for word in run.words if not word.is_quoted]):
            right = spelling.correction(word.key, own | english if word.text.islower() else own)
            if right and right != word.key:
                text = f"{text[: word.start]}{right}{text[word.end :]}"
                notes.insert(0, f"'{word.text}' means {right}")
        return text, notes

    def _guesses(self) -> Iterator[list[Mention]]:
        """The mentions, with one run of unknown words as a metric, as a field, or left out."""
        sure = [each for each in self.mentions if not each.is_doubtful]
        for run in unknown if len(unknown := self._unknown(sure)) == 1 else ():
            specs = self._catalog.specs
            ahead = range(run.start + len(run.words), len(self._sentence.words))
            skipped = covered(each for each in sure if each.kind == "skip")
            following = next((index for index in ahead if index not in skipped), None)
            # Before a value it may be a word such as "not", which only a metric can stand in for.
            is_lead = any(e.start == following and e.kind in ("value", "days") for e in sure)
            if not is_lead:
                yield [*sure, run.as_mention("skip")]
            fields = [each.name for each in self._vocabulary.dimensions(self._metrics[:1])]
            likely = [each.name for each in search(specs, run.text)]
            for name in dict.fromkeys(
                [*likely[:3], *self._vocabulary.leading_metrics[:3], *fields[:3]]
            ):
                kinds: Any = [
                    each for each in ("metric", "slice", "segment") if specs.find(each, name)
                ]
                alias = Alias(kinds[0], name, run.text) if kinds and len(run.words) <= 3 else None
                kind = "metric" if kinds[:1] == ["metric"] else "field"
                if kind == "metric" or not is_lead:
                    yield [*sure, run.as_mention(kind, name, alias=alias)]
