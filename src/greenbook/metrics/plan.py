"""What a compiler makes of a query: statements to run, and aggregates for analysis to finish."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa

from greenbook.metrics.calendar import Calendar
from greenbook.metrics.catalog.cache import SpecCache
from greenbook.metrics.errors import QueryError
from greenbook.metrics.formula import Formula, TableMeasure
from greenbook.metrics.query import Dimension, Query
from greenbook.metrics.timeline import TimeFrame, Timeline

MAX_ROWS = 2_000_000
# Columns of `Aggregates.table`: indexes into the grouping sets and the time frames, and the period.
SET, TIME_FRAME, PERIOD = "_set", "_lane", "_period"


@dataclass(frozen=True)
class GroupColumns:
    """The names that a dimension's `Groups` have in a scan's result."""

    labels: list[str]
    keys: list[str]


@dataclass(frozen=True)
class Aggregates:
    """The rows of one query.

    `table` has the measures first, and each row has an index into `time_frames`.
    """

    measures: Sequence[TableMeasure]
    groups: Mapping[Dimension, GroupColumns]
    time_frames: list[TimeFrame]
    table: pa.Table


@dataclass(frozen=True)
class Members:
    """The groups and periods in which the measures of one `Aggregates` are known, even as zero."""

    groups: Mapping[int, Sequence[pa.Table]]
    """For a grouping set, tables with the columns of `Aggregates.groups`, to be crossed."""
    periods: Sequence[tuple[int, datetime | None]]
    """Each period that the data covers, after an index into `Aggregates.time_frames`."""


class ComputePlan(ABC):
    """A compiled query. The constructor raises if the query cannot be answered."""

    query: Query
    specs: SpecCache
    calendar: Calendar
    timeline: Timeline
    formulas: dict[str, Formula]  # the query's metrics, and then those that only `having` names
    ratios: dict[str, tuple[Formula, Formula]]  # numerators and denominators, for drivers
    groups: Mapping[Dimension, GroupColumns]

    @abstractmethod
    def statements(self) -> list[str]: ...

    @abstractmethod
    def run(self) -> list[Aggregates]: ...

    @abstractmethod
    def members(self) -> list[Members]:
        """One for each of the `Aggregates` that `run` gives."""

    @abstractmethod
    def times_in(self, found: list[Aggregates]) -> list[datetime]:
        """Return times that include the first and last one counted, if the window is open."""

    @abstractmethod
    def notes(self) -> list[str]:
        """What a reader must know, beyond the timeline's notes."""


def check_size(rows: Sized) -> None:
    if len(rows) > MAX_ROWS:
        raise QueryError(
            f"The result has over {MAX_ROWS:,} rows. Use a filter, a longer period or a coarser "
            "breakdown."
        )
