"""From any text to full-text queries. Nothing in the text is ever read as query syntax."""

import re
from itertools import pairwise

# Thai, Lao, Tibetan, Myanmar, Khmer, Japanese, Chinese, and Korean, whose particles join the word.
UNSPACED = (
    "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff"
)
_INDIC = "\u0900-\u0963\u0966-\u0dff"  # their vowel signs are marks, which \w leaves out

_FILLERS = """a about after again all also am an and any are as at be been before being both but by
can could d did do does doing done during each for from had has have having he her here hers him
his how i if in into is it its just like ll m may me might more most much my no not of off on once
only or other our out over own please re s said say she should so some such t tell than that the
their them then there these they this those to too up us ve very was we were what when where which
while who whom whose why will with would you your"""
STOP_WORDS = frozenset(_FILLERS.split())


def spaced(text: str) -> str:
    """Each character of a script without spaces becomes a word, so phrases of them can be found.

    The index holds the result and must be given the same again to forget a turn: any change here
    needs a migration that rebuilds it.
    """
    return text if text.isascii() else re.sub(f"[{UNSPACED}]", r" \g<0> ", text)


def words(text: str) -> list[str]:
    """A run of a script without spaces counts as one word."""
    if text.isascii():
        return re.findall(r"[a-z0-9]+", text.lower())
    return re.findall(rf"[{UNSPACED}]+|(?:(?![{UNSPACED}_])[\w{_INDIC}])+", text.lower())


def key_terms(text: str) -> list[str]:
    """The words that tell texts apart. Scripts without spaces give every pair of characters."""
    terms: list[str] = []
    for word in words(text):
        if word.isascii() or not re.match(f"[{UNSPACED}]", word):
            terms += [] if word in STOP_WORDS else [word]
            continue
        letters = [char for char in word if char.isalnum()]
        terms += [first + second for first, second in pairwise(letters)]
        terms += [char for char in letters if "\u3400" <= char <= "\ud7af" or len(letters) == 1]
    return list(dict.fromkeys(terms))


def ends_of(question: str) -> str:
    """A pasted document has its question at one end or the other."""
    return question if len(question) <= 2000 else f"{question[:1000]} {question[-1000:]}"


def first_and_last(terms: list[str], most: int) -> list[str]:
    return terms if len(terms) <= most else terms[: most // 2] + terms[-most // 2 :]


def phrase(word: str) -> str:
    return '"' + spaced(word).replace('"', '""') + '"'
