"""The words that compare, rank or tell of a change, each with its meaning."""

from typing import Literal, TypeVar

Test = Literal[">", ">=", "<", "<="]
End = Literal["highest", "lowest"]
Way = Literal["up", "down"]
_MeaningT = TypeVar("_MeaningT")


def _by_phrase(phrases: dict[_MeaningT, str]) -> dict[str, _MeaningT]:
    return {phrase: meaning for meaning, each in phrases.items() for phrase in each.split("|")}


TESTS: dict[str, Test] = _by_phrase(
    {
        ">": "over|above|more than|greater than|higher than|exceeding|>",
        ">=": "at least|no less than|no fewer than|>=|≥",
        "<": "under|below|less than|fewer than|lower than|<",
        "<=": "at most|no more than|<=|≤",
    }
)
ENDS: dict[str, End] = _by_phrase(
    {
        "highest": "top|highest|most|largest|biggest|greatest",
        "lowest": "bottom|lowest|least|smallest|fewest",
    }
)
CHANGES: dict[str, Way] = _by_phrase(
    {
        "up": "up|grow|grew|grown|rise|rose|risen|increase|increased|jump|jumped|go up|went up",
        "down": "down|drop|dropped|fall|fell|fallen|decline|declined|decrease|decreased|dip|dipped"
        "|shrink|shrank|go down|went down",
    }
)
