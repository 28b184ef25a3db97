"""Corrects typos. A real word is never corrected, so "profit" does not become "product"."""

from collections.abc import Collection
from functools import cache
from typing import TYPE_CHECKING

from inflection import singularize
from rapidfuzz import process
from rapidfuzz.distance import OSA

if TYPE_CHECKING:
    from spellchecker import SpellChecker

_COMMON = 1000  # uses in the dictionary's corpus: "queen" has far more, and "metallica" fewer


def is_english(word: str) -> bool:
    return word in _dictionary()


def is_common(word: str) -> bool:
    return bool(_dictionary()[word] >= _COMMON)


def edits_allowed(word: str) -> int:
    """How many edits a typo may have. In a short word or a code, one edit gives another name."""
    if len(word) < 4 or any(map(str.isdigit, word)):
        return 0
    return 1 if len(word) < 8 else 2


def correction(word: str, vocabulary: Collection[str]) -> str | None:
    """The single nearest word, or None. A plural and its singular count as one word."""
    found = process.extract(
        word, vocabulary, scorer=OSA.distance, score_cutoff=edits_allowed(word), limit=5
    )
    best = [each for each, distance, _ in found if distance == found[0][1]]
    best = [each for each in best if each[0] == word[0] or each[:2] == word[1::-1]]  # not "ebooks"
    if len(set(map(singularize, best))) != 1 or is_english(word):
        return None
    return best[0]


@cache
def _dictionary() -> "SpellChecker":
    """It takes a third of a second to load, so it waits until a word is in doubt."""
    from spellchecker import SpellChecker

    return SpellChecker()
