"""Drafted specs, and names for them that no other spec has."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count
from typing import Any, Literal

from greenbook.metrics.draft.profile import TableProfile


@dataclass(frozen=True)
class DraftedSpec:
    """A metric or a slice. It takes the first of `names` that is free, and each free alias.

    A slice with no `table` applies to any table that has its column.
    """

    kind: Literal["metric", "slice"]
    names: Sequence[str]
    table: TableProfile | None
    fields: dict[str, Any]
    aliases: Sequence[str] = ()
    description: str = ""

    @property
    def name(self) -> str:
        return self.names[0]


def unused_name(names: Sequence[str], taken: Container[str]) -> str:
    numbered = (f"{names[-1]}_{number}" for number in count(2))
    return next(name for name in chain(names, numbered) if name.casefold() not in taken)


def with_unique_names(specs: Sequence[DraftedSpec], taken: Iterable[str]) -> list[DraftedSpec]:
    """Give each spec one free name."""
    used = {name.casefold() for name in taken}
    found = []
    for spec in specs:
        found.append(replace(spec, names=[unused_name(spec.names, used)]))
        used.add(found[-1].name.casefold())
    # `avg price` and `avg_price` are the same words in a question.
    used = {name.replace("_", " ") for name in used}
    for index, spec in enumerate(found):
        aliases = []
        for alias in spec.aliases:
            if (words := alias.casefold().replace("_", " ")) not in used:
                aliases.append(alias)
                used.add(words)
        found[index] = replace(spec, aliases=aliases)
    return found
