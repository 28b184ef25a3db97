"""One question to the engine, as data."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from greenbook.metrics.calendar import Range
from greenbook.metrics.specs.model import Unit

Operator = Literal["in", "not in", ">", ">=", "<", "<="]
Scalar = str | int | float | bool


@dataclass(frozen=True)
class Filter:
    """Keeps the rows whose `field` (a slice, a segment or a column) has one of these values."""

    field: str
    values: tuple[Scalar, ...]
    operator: Operator = "in"

    def __str__(self) -> str:
        word = {"in": "is", "not in": "is not"}.get(self.operator, self.operator)
        return f"{self.field} {word} {' or '.join(map(str, self.values))}"


class SegmentUse(NamedTuple):
    label: str  # the segment's name, with its key if it is used twice
    name: str
    key: str | None


@dataclass(frozen=True)
class Query:
    """Names are the specs' own, and each slice is given as the plain slices that it crosses."""

    metrics: tuple[str, ...]
    slices: tuple[tuple[str, ...], ...] = ()
    segments: tuple[SegmentUse, ...] = ()
    start: datetime | None = None
    end: datetime | None = None
    period_type: str = "all_time"
    unit: Unit | None = None
    by_entity: str | None = None
    filters: tuple[Filter, ...] = ()
    where: str | None = None
    fill: bool = False
    running: bool = False
    compare: Literal["previous", "year"] | Range | None = None
    top: int | None = None  # negative for the lowest
    within: str | None = None
    share: bool = False
    distribution: bool = False
    drivers: bool = False


class Group(NamedTuple):
    """What a row is about. Empty values mean the total over that breakdown."""

    entity: str | None
    slice: tuple[str, ...]
    slice_values: tuple[str, ...]
    segment: str
    segment_values: tuple[str, ...]


Cell = tuple[datetime | None, Group]
"""A period's start, and a group."""

Cells = dict[Cell, float | None]
