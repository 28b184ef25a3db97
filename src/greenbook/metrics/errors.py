"""What can go wrong with metrics."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

from greenbook.core.errors import GreenbookError, InputError

_MAX_NAMES_LISTED = 12


@dataclass(frozen=True)
class SpecProblem:
    """`field` is a key, such as `source` or `values[0].where`. It is empty if none is at fault."""

    field: str
    message: str
    file: Path | None = None
    line: int = 1

    def __str__(self) -> str:
        return f"{self.file or '<string>'}:{self.line}: {self.message}"


class SpecError(InputError):
    """A definition is wrong. The message has a line for each of `errors`, with its position."""

    def __init__(self, *problems: SpecProblem | str) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.errors = [p if isinstance(p, SpecProblem) else SpecProblem("", p) for p in problems]


class QueryError(InputError):
    """What was asked cannot be computed from these definitions."""


class AmbiguousJoinError(QueryError):
    """Several join paths lead to a dimension. Each of `choices` is a `via` that picks one."""

    def __init__(self, message: str, choices: Iterable[tuple[str, ...]] = ()) -> None:
        super().__init__(message)
        self.choices = list(choices)


class DataError(GreenbookError):
    """A database or a file could not give the answer."""


class StatementError(DataError):
    """The database is there, but it refuses the statement or fails on it."""


class UnknownNameError(QueryError):
    def __init__(self, kind: str, name: str, known: Iterable[str]) -> None:
        self.kind, self.name = kind, name
        super().__init__(f"There is no {kind} '{name}'.{suggestion(name, known)}")


def nearest(name: str, known: Iterable[str], most: int = 5) -> list[str]:
    """Return the known names that are spelt like `name`, then those that share a word with it."""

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
    more = f" and {len(known) - _MAX_NAMES_LISTED} more" if len(known) > _MAX_NAMES_LISTED else ""
    return (
        f" There are: {', '.join(known[:_MAX_NAMES_LISTED])}{more}."
        if known
        else " None is defined."
    )


@dataclass(frozen=True)
class Origin:
    """Where a spec was written. `lines` has each key's line, and `values[0].where` and so on."""

    file: Path | None = None
    line: int = 1
    lines: Mapping[str, int] = field(default_factory=dict)
    ignored: tuple[SpecProblem, ...] = ()  # extra keys, such as `owner`

    def problem(self, key: str, message: str) -> SpecProblem:
        return SpecProblem(key, message, self.file, self.lines.get(key, self.line))

    def error(self, key: str, problem: str) -> SpecError:
        return SpecError(self.problem(key, problem))

    @contextmanager
    def errors_at(self, key: str) -> Iterator[None]:
        """Give a `QueryError` in the block this key's file and line."""
        try:
            yield
        except QueryError as error:
            raise self.error(key, str(error)) from None
