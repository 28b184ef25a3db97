"""A query while it is being built, and the search through the alternatives that it meets."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

from greenbook.bots.query.linking.sentence import Sentence
from greenbook.bots.query.planners.code.clauses import Clauses
from greenbook.data.catalog import Catalog
from greenbook.data.narration.premise import Premise
from greenbook.data.request import QueryRequest

_T = TypeVar("_T")
_MAX_FORKS = 24


@dataclass
class QueryDraft:
    """`base` is the query that a follow-up changes.

    `picks` holds the index of the option that each call of `either` returns.
    """

    sentence: Sentence
    clauses: Clauses
    catalog: Catalog
    picks: list[int]
    default_metric: str | None = None
    base: QueryRequest | None = None
    request: QueryRequest = field(default_factory=lambda: QueryRequest(metrics=[""]))
    premise: Premise | None = None
    cost: int = 0
    notes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    forks: list[int] = field(default_factory=list)
    """How many options each call of `either` had."""

    def set(self, **changes: Any) -> None:
        self.request = self.request.changed(**changes)

    def either(self, doubt: str, *options: _T) -> _T:
        """Returns one of several options that only the user can decide between.

        The draft is built once for each option, and the results are offered as choices.
        """
        index = self.picks[len(self.forks)] if len(self.forks) < len(self.picks) else 0
        self.forks.append(len(options))
        self.doubts.append(doubt)
        return options[index]

    @property
    def is_yes_or_no(self) -> bool:
        return self.sentence.key_at(0) in ("is", "are", "was", "were", "did", "do", "has", "have")


def every_fork(
    make: Callable[[list[int]], tuple[QueryDraft, _T]],
) -> Iterator[tuple[QueryDraft, _T]]:
    """Calls `make` with each combination of picks that its draft's forks allow."""
    waiting: list[list[int]] = [[]]
    for _ in range(_MAX_FORKS):
        if not waiting:
            return
        picks = waiting.pop(0)
        draft, outcome = make(picks)
        yield draft, outcome
        for depth in range(len(picks), len(draft.forks)):
            first = [*picks, *[0] * (depth - len(picks))]
            waiting += [[*first, index] for index in range(1, draft.forks[depth])]
