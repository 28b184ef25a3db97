"""The input and the possible outcomes that all planners share."""

from dataclasses import dataclass
from typing import Literal, Protocol

from greenbook.bots.query.linking.links import Links
from greenbook.data.narration.premise import Premise
from greenbook.data.request import QueryRequest


@dataclass(frozen=True)
class LinkedQuestion:
    """`last` is the query that a follow-up changes.

    `offered` are the metrics that the last reply named.
    """

    typed: str
    links: Links
    last: QueryRequest | None = None
    offered: tuple[str, ...] = ()
    default_metric: str | None = None
    """A model's pick, for a question that names no metric."""


@dataclass(frozen=True)
class PlannedQuery:
    request: QueryRequest
    assumptions: tuple[str, ...] = ()
    premise: Premise | None = None


@dataclass(frozen=True)
class Alias:
    kind: Literal["metric", "slice", "segment"]
    name: str
    word: str


@dataclass(frozen=True)
class Choice:
    """A whole question that code can answer. Picking it confirms its `alias`."""

    question: str
    alias: Alias | None = None


@dataclass(frozen=True)
class Unclear:
    """No query could be made.

    `is_final` means that only the user can help, so no model is asked.
    """

    reason: str
    choices: tuple[Choice, ...] = ()
    is_final: bool = False
    proposed: tuple[QueryRequest, ...] = ()
    """A model's queries that did not pass the check."""
    advice: str = ""


@dataclass(frozen=True)
class WrittenReply:
    """The model has run its own queries, and wrote `text`. `problem` is why it cannot be shown."""

    text: str
    problem: str | None = None


class Planner(Protocol):
    async def plan(self, question: LinkedQuestion) -> PlannedQuery | WrittenReply | Unclear: ...
