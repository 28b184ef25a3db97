"""The English that plain questions are made of."""

import re
import unicodedata
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache

from greenbook.metrics.calendar import PERIOD_UNITS

Key = tuple[str, ...]


class Role(StrEnum):
    """One character each, so that the grammar can be written as regular expressions."""

    METRIC = "M"
    FIELD = "F"
    VALUE = "V"
    NUMBER = "N"
    DAYS = "D"
    UNIT = "U"
    PERIOD = "P"
    TOP = "T"
    MOST = "H"
    SHARE = "S"
    COMPARISON = "C"
    RUNNING = "R"
    DISTRIBUTION = "X"
    WHY = "Y"
    CHANGE = "G"
    AGGREGATE = "A"
    BY = "b"
    EACH = "e"
    IN = "i"
    ONLY = "o"
    VERSUS = "v"
    WHICH = "w"
    AND = "&"
    OR = "/"
    COMMA = ","
    FOLLOW = "f"
    FILLER = "_"


@dataclass(frozen=True)
class Term:
    """One way to read the words from `start` up to `end`. `text` is the user's spelling."""

    role: Role
    meaning: str
    start: int
    end: int
    text: str
    field: str = ""


class NotPlainError(Exception):
    def __init__(self, reason: str, *words: str) -> None:
        super().__init__(reason)
        self.reason, self.words = reason, words


# A hyphen inside a word is a space. Any other symbol is a word, so that none is lost.
_WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)*|(?<![^\W_])-|-(?![^\W_])|[^\w\s\"\u201c\u201d-]")
_SINGLY_QUOTED = re.compile(r"(?<!\S)['\u2018](\w[^']*)'(?!\w)")


def tidy(text: str) -> str:
    text = unicodedata.normalize("NFC", text).replace("\u2019", "'")
    return _SINGLY_QUOTED.sub(r'"\1"', text).rstrip("?.! \t\r\n")


def words_in(text: str) -> list[re.Match[str]]:
    return list(_WORD.finditer(text))


@lru_cache(maxsize=1 << 16)
def key_of(text: str) -> Key:
    return tuple(word.casefold() for word in _WORD.findall(tidy(text)))


def plural(word: str) -> str:
    if re.search("[^aeiou]y$", word):
        return word[:-1] + "ies"
    return word + ("es" if word.endswith(("s", "x", "ch", "sh")) else "s")


_UNITS = {unit: period for period, unit in PERIOD_UNITS.items() if unit}
_AGAINST = ("vs", "vs.", "versus", "against", "compared to", "compared with")
_PHRASES: list[tuple[Role, str, str]] = [
    (Role.FILLER, "", "the|our|my|please|what|what's|whats|is|are|was|were|did|do|does|we|has"),
    (Role.FILLER, "", "have|had|show|show me|show us|give me|give us|tell me|tell us|list|get"),
    (Role.FILLER, "", "display|how much|can you|could you|i want|i need|i want to see"),
    (Role.FILLER, "", "i'd like|i'd like to see|let me see|calculate|compute|thanks|plot|chart"),
    (Role.FILLER, "", "make|generate|earn|bring in"),
    (Role.BY, "", "by|across|split by|broken down by|grouped by|breakdown by|ranked by"),
    (Role.EACH, "", "per|each|for each|in each|within each|by each|for every|of each|every"),
    (Role.IN, "", "in|for|on|of|during|from"),
    (Role.ONLY, "", "only|just"),
    (Role.AND, "", "and|&"),
    (Role.OR, "", "or"),
    (Role.COMMA, "", ","),
    (Role.WHICH, "", "which|what"),
    (Role.VERSUS, "", "|".join(_AGAINST)),
    (Role.TOP, "highest", "top"),
    (Role.TOP, "lowest", "bottom"),
    (Role.MOST, "highest", "highest|most|largest|biggest|greatest"),
    (Role.MOST, "lowest", "lowest|least|smallest|fewest"),
    (Role.MOST, "highest", "with the highest|with the most|with highest|with most"),
    (Role.MOST, "lowest", "with the lowest|with the least|with the fewest|with lowest"),
    (Role.SHARE, "", "share|shares|share of total|share of the total|percent of total"),
    (Role.SHARE, "", "as a share of total|as a share of the total|percentage of total|% of total"),
    (Role.SHARE, "", "as a percentage of total|as a percentage of the total|as a share"),
    (Role.RUNNING, "", "running total|cumulative|as a running total"),
    (Role.DISTRIBUTION, "", "distribution"),
    (Role.WHY, "", "why"),
    (Role.CHANGE, "", "drop|dropped|fall|fell|fallen|decline|decrease|go down|down|dip"),
    (Role.CHANGE, "", "rise|rose|risen|increase|grow|go up|up|jump|change|changed|growth"),
    (Role.AGGREGATE, "sum", "total|sum of|in total"),
    (Role.AGGREGATE, "count", "number of|count of|how many"),
    (Role.AGGREGATE, "average", "average|avg|mean"),
    (Role.AGGREGATE, "median", "median"),
    (Role.FOLLOW, "maybe", "now|ok|okay|then"),
    (Role.FOLLOW, "same", "that|it|this|same|same thing"),
    (Role.FOLLOW, "swap", "what about|how about|instead"),
    (Role.FOLLOW, "split", "split that|split it|split this|break that down|break it down"),
    (Role.PERIOD, "yearly", "annual|annually"),
    (Role.COMPARISON, "each year", "yoy"),
    (Role.COMPARISON, "each quarter", "qoq"),
    (Role.COMPARISON, "each month", "mom"),
    (Role.COMPARISON, "each week", "wow"),
    *((Role.UNIT, period, unit) for unit, period in _UNITS.items()),
    *((Role.PERIOD, period, period) for period in _UNITS.values()),
    *((Role.COMPARISON, f"each {u}", f"{u} on {u}|{u} over {u}") for u in _UNITS),
    *(
        (Role.COMPARISON, f"one {unit}", f"{against} {the}{earlier}")
        for against in _AGAINST
        for the in ("", "the ")
        for unit in (*_UNITS, "period")
        for earlier in (f"previous {unit}", f"prior {unit}", f"{unit} before")
    ),
    *(
        (Role.COMPARISON, "one year", f"{against} {earlier}")
        for against in _AGAINST
        for earlier in ("a year ago", "a year earlier", "the same period last year")
    ),
]
GRAMMAR: dict[Key, list[tuple[Role, str]]] = {}
for _role, _meaning, _phrases in _PHRASES:
    for _phrase in _phrases.split("|"):
        _key = tuple(word[0] for word in words_in(_phrase))
        GRAMMAR.setdefault(_key, []).append((_role, _meaning))

NEGATION = re.compile(
    r"not|no|non|none|nor|neither|never|without|except|exclud\w+|other|outside|besides|apart"
    r"|minus|ignor\w+|\w+n't|!|\u2260|\u2212"
)
# No value is worth a scan in a question that has one of these.
BEYOND_PLAIN = re.compile(
    r"should|would|if|unless|because|forecast|predict|explain|write|than|above|below|[<>=]"
)
