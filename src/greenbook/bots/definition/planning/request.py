"""A request as words: what kind of spec it asks for, its name, and the definition itself."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum, auto
from functools import cache
from typing import Generic, Self, TypeVar

from greenbook.bots.definition.planning import vocabulary
from greenbook.core.errors import InputError
from greenbook.data.english.numbers import amount_of
from greenbook.data.english.words import Word, tidy, words_in

_T = TypeVar("_T")
_MAX_WORDS, _MAX_NAME_WORDS = 80, 5
_MAX_EXACT = 1e15  # an amount is a float
_BEFORE_DIGITS = re.compile(r"(?<!\w)(-)?(\.)?\Z")


class Refusal(InputError):
    """The request cannot be drafted as it stands. The message says what to change."""


class RequestKind(Enum):
    METRIC = auto()
    SLICE = auto()
    DELETION = auto()


@dataclass(frozen=True)
class RequestMention(Generic[_T]):
    """Something that the words from `start` up to `stop` name."""

    item: _T
    start: int
    stop: int

    @property
    def words(self) -> frozenset[int]:
        return frozenset(range(self.start, self.stop))


@dataclass(frozen=True)
class DefinitionRequest:
    """`words` are the definition's, without the opening ("please define") or the spec's name."""

    text: str
    words: Sequence[Word]
    kind: RequestKind = RequestKind.METRIC
    name: str = ""

    @classmethod
    def parse(cls, text: str) -> Self:
        text = tidy(re.sub(r"\s*\n\s*", "; ", text.strip()).replace("`", '"'))
        words = words_in(text)
        if len(words) > _MAX_WORDS:
            raise Refusal(f"The request has over {_MAX_WORDS} words. Ask for one definition.")
        words = _without_opening(words)
        first = words[0].key if words else ""
        if first in vocabulary.DELETE:
            return cls(text, words[1:], RequestKind.DELETION)
        if first in vocabulary.EDIT:
            raise Refusal("This model cannot change a spec. Edit its file, or define a new one.")
        if not words or first in vocabulary.QUESTION:
            raise Refusal("This model only drafts definitions, such as 'profit: revenue - cost'.")
        kind = RequestKind.METRIC
        for cue in cls(text, words).find(vocabulary.SLICE):
            if cue.start == 0 or cue.item == "slice":
                kind, words = RequestKind.SLICE, [*words[: cue.start], *words[cue.stop :]]
                break
        name, definition = _split_name(cls(text, words))
        return cls(text, definition, kind, spec_name(word.text for word in name))

    def find(self, phrases: Iterable[str]) -> list[RequestMention[str]]:
        """The phrases that occur, in the request's order. A mapping gives each one's meaning."""
        meanings = phrases if isinstance(phrases, Mapping) else {each: each for each in phrases}
        keys = tuple(word.key for word in self.words)
        wanted = {_phrase_key(phrase): meaning for phrase, meaning in meanings.items()}
        return longest(
            RequestMention(meaning, start, start + len(key))
            for start in range(len(keys))
            for key, meaning in wanted.items()
            if keys[start : start + len(key)] == key
        )

    def numbers(self) -> Iterator[RequestMention[Decimal]]:
        """Not a percentage, since a column may hold 5% as 5 or as 0.05."""
        for index, word in enumerate(self.words):
            found = _BEFORE_DIGITS.search(self.text[: word.start])
            sign, point = found.groups("") if found else ("", "")
            amount = amount_of(f"0.{word.key}" if point else word.key)
            if amount and not amount.is_percent and amount.value < _MAX_EXACT:
                value = Decimal(f"{sign}{amount.value:.15g}")
                yield RequestMention(value, index - len(sign + point), index + 1)

    def is_filler(self, index: int) -> bool:
        """A word in capitals may be a code, as IN is for India."""
        word = self.words[index]
        is_code = word.text.isupper() and not self.text.isupper()
        return word.key in vocabulary.FILLER and not is_code

    def only_filler(self, start: int, stop: int) -> bool:
        """Whether the words from `start` up to `stop` are all filler, with no clause break."""
        between = range(start, stop)
        return start <= stop and all(
            self.is_filler(n) and self.words[n].key not in vocabulary.BREAKS for n in between
        )

    def refusal(self, reason: str) -> Refusal:
        """For words with no place. In a request of several clauses, they may be another spec."""
        if any(word.key in vocabulary.BREAKS for word in words_in(self.text)):
            reason += " Nothing was drafted. This model takes one spec in a request."
        return Refusal(reason)

    def quote(self, start: int, stop: int) -> str:
        return self.text[self.words[start].start : self.words[stop - 1].end]


@cache
def _phrase_key(phrase: str) -> tuple[str, ...]:
    return tuple(word.key for word in words_in(phrase))


def longest(mentions: Iterable[RequestMention[_T]]) -> list[RequestMention[_T]]:
    """The mentions that do not lie inside another."""
    every = list(dict.fromkeys(mentions))
    return [each for each in every if not any(each.words < other.words for other in every)]


def spec_name(words: Iterable[str]) -> str:
    return "_".join(re.findall(r"[^\W_]+", " ".join(words).lower()))


def _without_opening(words: list[Word]) -> list[Word]:
    kept = (n for n, word in enumerate(words) if word.key not in vocabulary.OPENING)
    return words[next(kept, len(words)) :]


def _split_name(request: DefinitionRequest) -> tuple[Sequence[Word], Sequence[Word]]:
    """The words of the spec's name, which may be none, and the words of its definition."""
    words = request.words
    ends = {*vocabulary.FILLER, *vocabulary.NEGATION, *vocabulary.AFTER_NAME, "by"}
    if cues := request.find(vocabulary.BEFORE_NAME):
        start = cues[0].stop
        stop = next((n for n in range(start + 1, len(words)) if words[n].key in ends), len(words))
        rest = [*words[: cues[0].start], *words[stop:]]
        is_joined = cues[0].start == 0 and rest and rest[0].key in vocabulary.AFTER_NAME
        return words[start:stop], rest[1:] if is_joined else rest
    # The "as" of "as a percentage of" starts no definition.
    cues = request.find([*vocabulary.AFTER_NAME, *vocabulary.PERCENTAGE_OF])
    if cues and cues[0].item in vocabulary.AFTER_NAME and cues[0].start <= _MAX_NAME_WORDS:
        name = words[: cues[0].start]
        if not any(word.key in vocabulary.NOT_IN_NAME for word in name):
            return name, words[cues[0].stop :]
    return (), words
