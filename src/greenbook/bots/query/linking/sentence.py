"""A question's words, and the runs of them that may name something."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from greenbook.bots.query.linking.mentions import Mention, Tag
from greenbook.data.english.words import Key, Word, tidy, words_in

_MAX_SPAN_WORDS = 16  # words


@dataclass(frozen=True)
class WordSpan:
    start: int
    end: int
    text: str
    words: tuple[Word, ...]

    @property
    def key(self) -> Key:
        return tuple(word.key for word in self.words)

    @property
    def indexes(self) -> range:
        return range(self.start, self.end)

    @property
    def is_quoted(self) -> bool:
        return all(word.is_quoted for word in self.words)

    def as_mention(self, tag: Tag, meaning: str = "", **more: Any) -> Mention:
        return Mention(tag, meaning, self.start, self.end, self.text, **more)


class Sentence:
    def __init__(self, question: str) -> None:
        self.text = tidy(question)
        self.words = words_in(self.text)

    def span(self, start: int, end: int) -> WordSpan:
        words = tuple(self.words[start:end])
        return WordSpan(start, end, self.text[words[0].start : words[-1].end], words)

    def spans(self) -> Iterator[WordSpan]:
        for start in range(len(self.words)):
            for end in range(start + 1, min(start + _MAX_SPAN_WORDS, len(self.words)) + 1):
                yield self.span(start, end)

    def key_at(self, index: int) -> str:
        return self.words[index].key if 0 <= index < len(self.words) else ""

    def runs_outside(self, covered: Iterable[int]) -> list[WordSpan]:
        """The longest runs of words whose indexes are not in `covered`."""
        taken = set(covered)
        groups = groupby(range(len(self.words)), key=taken.__contains__)
        runs = [list(indexes) for is_taken, indexes in groups if not is_taken]
        return [self.span(run[0], run[-1] + 1) for run in runs]

    def is_capitalised(self, span: WordSpan) -> bool:
        """Whether the span has a deliberate capital: it is not first, and other words have none."""
        others = [w.text for w in self.words[1:] if w not in span.words and w.text.isalpha()]
        has_lower_case = not others or any(map(str.islower, others))
        return span.start > 0 and span.text[0].isupper() and has_lower_case
