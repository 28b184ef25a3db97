"""Finds every way in which the productions cover a whole question."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice

from greenbook.bots.query.plain.language import PRODUCTIONS
from greenbook.bots.query.plain.mentions import Mention
from greenbook.data.english.words import Word

_MAX_MATCHES = 2000  # of one pattern at one place

Parse = tuple[tuple[str, Mention | None], ...]
"""Each mention with its role, and each mark, in the order of the question."""


class TooManyReadingsError(Exception):
    pass


@dataclass(frozen=True, eq=False)
class Pattern:
    """`operator` is "|", "*", or " " for a sequence."""

    operator: str
    parts: "tuple[Pattern | str, ...]" = ()


def parses(words: Sequence[Word], mentions: Iterable[Mention]) -> list[Parse]:
    matcher = _Matcher(words, mentions)
    found = matcher.match("<question>", 0)
    return list(dict.fromkeys(parse for end, parse in found if len(words) in matcher.skips(end)))


@cache
def rule(name: str) -> Pattern:
    return Pattern("|", tuple(_compiled(pattern) for pattern, _ in PRODUCTIONS[name]))


def _compiled(text: str) -> Pattern:
    def choice(tokens: Iterator[str]) -> Pattern:
        options: list[list[Pattern | str]] = [[]]
        while (token := next(tokens, ")")) not in ")]":
            if token == "|":
                options.append([])
            elif token == "*":
                options[-1].append(Pattern("*", (options[-1].pop(),)))
            elif token == "[":
                options[-1].append(Pattern("|", (choice(tokens), Pattern(" "))))
            else:
                options[-1].append(choice(tokens) if token == "(" else token)
        return Pattern("|", tuple(Pattern(" ", tuple(each)) for each in options))

    return choice(iter(re.findall(r"[()\[\]|*]|[^\s()\[\]|*]+", text)))


class _Matcher:
    def __init__(self, words: Sequence[Word], mentions: Iterable[Mention]) -> None:
        self._words = words
        self._mentions: dict[tuple[str, int], list[Mention]] = defaultdict(list)
        for each in mentions:
            self._mentions[each.kind, each.start].append(each)
        self._matches: dict[tuple[Pattern | str, int], list[tuple[int, Parse]]] = {}
        self.skips = cache(self._skips)

    def match(self, pattern: Pattern | str, start: int) -> list[tuple[int, Parse]]:
        """Each place where the pattern can end, with what it found on the way."""
        if (key := (pattern, start)) not in self._matches:
            found = list(islice(self._match(pattern, start), _MAX_MATCHES + 1))
            if len(found) > _MAX_MATCHES:
                raise TooManyReadingsError
            self._matches[key] = list(dict.fromkeys(found))
        return self._matches[key]

    def _match(self, pattern: Pattern | str, start: int) -> Iterator[tuple[int, Parse]]:
        if isinstance(pattern, str):
            yield from self._token(pattern, start)
        elif pattern.operator == "|":
            for part in pattern.parts:
                yield from self.match(part, start)
        elif pattern.operator == "*":
            yield start, ()
            for middle, first in self.match(pattern.parts[0], start):
                yield from ((end, first + rest) for end, rest in self.match(pattern, middle))
        else:
            found: list[tuple[int, Parse]] = [(start, ())]
            for part in pattern.parts:
                found = [(end, a + b) for at, a in found for end, b in self.match(part, at)]
            yield from found

    def _token(self, token: str, start: int) -> Iterator[tuple[int, Parse]]:
        if token[0] == "<":
            yield from self.match(rule(token[1:-1]), start)
        elif token[0] == "!":
            yield start, ((token[1:], None),)
        elif token[0] == "{":
            kind, _, role = token[1:-1].partition(":")
            for at in self.skips(start):
                for each in self._mentions.get((kind, at), ()):
                    yield each.end, ((role or kind, each),)
        else:
            for at in self.skips(start):
                if any(each.key == token and not each.is_quoted for each in self._words[at:][:1]):
                    yield at + 1, ()

    def _skips(self, start: int) -> set[int]:
        """The places that can be reached over function words."""
        ends = (each.end for each in self._mentions.get(("skip", start), ()))
        return {start}.union(*map(self.skips, ends))
