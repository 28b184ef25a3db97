"""What can go wrong with metrics."""

from collections.abc import Iterable
from difflib import get_close_matches

from greenbook.core.errors import GreenbookError, InputError

_FEW = 12


class SpecError(InputError):
    """A definition is wrong. The message starts with its file and line."""


class QueryError(InputError):
    """What was asked cannot be computed from these definitions."""


class DataError(GreenbookError):
    """A database or a file could not give the answer."""


class UnknownNameError(QueryError):
    def __init__(self, kind: str, name: str, known: Iterable[str]) -> None:
        self.kind, self.name = kind, name
        super().__init__(f"There is no {kind} '{name}'.{suggestion(name, known)}")


def nearest(name: str, known: Iterable[str], most: int = 5) -> list[str]:
    """Names spelt nearly alike, then names that share a word with it."""

    def plain(text: str) -> str:
        return text.casefold().replace("_", " ")

    folded, words = {plain(each): each for each in known}, set(plain(name).split())
    close = get_close_matches(plain(name), folded, most)
    sharing = [each for each in folded if words & set(each.split())]
    return [folded[each] for each in dict.fromkeys([*close, *sharing])][:most]


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence with a leading space: the nearest names, or else the first few."""
    known = list(known)
    if near := nearest(name, known, 3):
        return f" Did you mean {' or '.join(map(repr, near))}?"
    more = f" and {len(known) - _FEW} more" if len(known) > _FEW else ""
    return f" There are: {', '.join(known[:_FEW])}{more}." if known else " None is defined."
