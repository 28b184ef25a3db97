"""The terms that a text is indexed and searched by, in any language.

The document store holds these, so any change here needs a migration that rebuilds its index.
"""

import re
import unicodedata
from functools import lru_cache

from greenbook.core.text.search_terms import STOP_WORDS, UNSPACED

# A word's first letters stand for all its forms. This needs no knowledge of the language.
_STEM_LETTERS = 5
_SYLLABLE_SCRIPTS = "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff"  # Thai to Khmer
_RUN = re.compile(
    rf"(?P<letters>[{_SYLLABLE_SCRIPTS}]+)|(?P<characters>[{UNSPACED}]+)"
    rf"|(?:(?![{UNSPACED}_])[\w\u0900-\u0963\u0966-\u0dff])+"  # \w lacks India's vowel signs
)
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])")
# Latin, Greek and Cyrillic accents, Hebrew and Arabic vowel marks, and soft hyphens.
_OPTIONAL_MARKS = re.compile("[\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0640\u00ad]")
_SPELLINGS = str.maketrans("ıىة", "iيه")
_ARABIC_AFFIXES = re.compile(r"^(?:[وبكف]?ال|لل|و)(?=...)|(?<=...)(?:ها|ان|ات|ون|ين|يه|ه|ي)$")
_ENGLISH_ENDING = re.compile(r"(?<=...)(?:ing|ed|es|(?<!s)s|e)$")


def terms_in(text: str) -> str:
    """Return the text's terms in order, joined by spaces."""
    return " ".join(map(_terms_of_word, text.split()))


@lru_cache(maxsize=2**17)
def _terms_of_word(word: str) -> str:
    if not word.isascii():
        word = _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFKD", word))
        word = unicodedata.normalize("NFC", word).translate(_SPELLINGS)
    parts = _CAMEL_CASE_BOUNDARY.sub(" ", word)
    terms: list[str] = []
    for run in _RUN.finditer((word if parts == word else f"{word} {parts}").casefold()):
        text = run[0]
        if run["letters"]:
            terms += _ngrams(text, 4)
        elif run["characters"]:
            terms += [*_ngrams(text, 2), *(char for char in text if "\u3400" <= char <= "\ud7af")]
        elif text not in STOP_WORDS:
            terms += _stems(text)
    return " ".join(terms)


def _stems(word: str) -> list[str]:
    """Return the word's stem.

    A long word is also kept whole, so that an exact match scores more.
    """
    if not word.isalpha() and word.isalnum():  # a number or a code
        return [word]
    word = (_ENGLISH_ENDING if word.isascii() else _ARABIC_AFFIXES).sub("", word)
    if len(word) <= _STEM_LETTERS:
        return [word]
    return [word[:_STEM_LETTERS], word]


def _ngrams(text: str, size: int) -> list[str]:
    return [text[start : start + size] for start in range(max(len(text) - size + 1, 1))]
