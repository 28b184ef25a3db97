"""Splits a question into words. A word's key is its form for matching."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from inflection import singularize

Key = tuple[str, ...]

_AMOUNT = r"(?<![\w.])[$€£]?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?(?:%|[kKmMbB])?(?![^\W_])"
# A hyphen inside a word is a space. Any other symbol is a word, so that none is lost.
_WORD = re.compile(
    rf"{_AMOUNT}|[^\W_]+(?:'[^\W_]+)*|[<>!]=|(?<![^\W_])-|-(?![^\W_])|[^\w\s\"'-]",
)
_SINGLY_QUOTED = re.compile(r"(?<!\S)'(\w[^']*)'(?!\w)")
_QUOTES = str.maketrans("‘’“”", "''\"\"")
_IGNORED = re.compile(r"[^\w\0]+|_")
_ACCENTS = re.compile("[\u0300-\u036f]")
_SAME_WORD = {"avg": "average", "mean": "average", "pct": "percent", "percentage": "percent"}
_SAME_WORD |= {"%": "percent", "canceled": "cancelled", "salespeople": "salesperson"}


@dataclass(frozen=True)
class Word:
    """`start` and `end` count characters."""

    text: str
    key: str
    start: int
    end: int
    is_quoted: bool


def tidy(text: str) -> str:
    text = unicodedata.normalize("NFC", text).translate(_QUOTES)
    return _SINGLY_QUOTED.sub(r'"\1"', text).strip().rstrip("?.! \t\r\n")


def folded(text: str) -> str:
    """The text in lower case and without accents."""
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold()))


def value_key(text: str) -> str:
    """Only the letters and digits, so that "ac dc" finds AC/DC."""
    return _IGNORED.sub("", folded(text).replace("&", "and"))


def words_in(text: str) -> list[Word]:
    quotes = [found.span() for found in re.finditer(r'"[^"]+"', text)]
    return [
        Word(
            found[0],
            "and" if found[0] == "&" else folded(found[0]).removesuffix("'s"),
            *found.span(),
            is_quoted=any(start < found.start() < end for start, end in quotes),
        )
        for found in _WORD.finditer(text)
    ]


def key_of(text: str) -> Key:
    return tuple(word.key for word in words_in(tidy(text)))


@lru_cache(10_000)
def name_key(name: str) -> Key:
    """`ShipMode`, `ship_mode` and `ship mode` have one key."""
    return key_of(re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", name))


@lru_cache(50_000)
def stem(word: str) -> str:
    """The form in which two spellings of a word agree: "avg" and "averages" are "average"."""
    word = _SAME_WORD.get(word, word)
    return singularize(word) if len(word) > 3 else word
