"""A metrics query as data. Code, the command line and models all build this same type."""

import operator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from greenbook.metrics.calendar import PERIOD_UNITS, Range, Unit

PeriodType = Literal["all_time", "hourly", "daily", "weekly", "monthly", "quarterly", "yearly"]
Operator = Literal["in", "not in", ">", ">=", "<", "<="]
Scalar = str | int | float | bool
DimensionKind = Literal["slice", "segment", "entity", "time", "column"]
RankBy = Literal["value", "change", "change_ratio"]
RankOver = Literal["groups", "periods"]
_ORDERS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


@dataclass(frozen=True)
class Dimension:
    """Something to split or filter by. Without a `kind`, the first kind that has the name is meant.

    `via` says which way to take where there are several: the roles of joins for a slice, and the
    join key for a segment.
    """

    name: str
    via: tuple[str, ...] = ()
    kind: DimensionKind | None = None

    def __post_init__(self) -> None:
        via = (self.via,) if isinstance(self.via, str) else tuple(self.via)
        object.__setattr__(self, "via", via)

    def __str__(self) -> str:
        return f"{self.name}({'.'.join(self.via)})" if self.via else self.name


@dataclass(frozen=True)
class Filter:
    """Keeps the rows whose `field` has one of these values. In `having`, the field is a metric."""

    field: str | Dimension
    values: tuple[Scalar, ...]
    operator: Operator = "in"

    def passes(self, number: float) -> bool:
        if self.operator in _ORDERS:
            return bool(_ORDERS[self.operator](number, float(self.values[0])))
        return (number in self.values) == (self.operator == "in")

    def __str__(self) -> str:
        word = {"in": "is", "not in": "is not"}.get(self.operator, self.operator)
        return f"{self.field} {word} {' or '.join(map(str, self.values))}"


@dataclass(frozen=True)
class Ranking:
    """Ranks by the first metric. `over` defaults to groups, or to periods if there are none."""

    count: int
    lowest: bool = False
    by: RankBy = "value"
    over: RankOver | None = None


@dataclass(frozen=True)
class Query:
    """Each breakdown crosses its dimensions, and the total is always there too.

    `start` is included and `end` is not. docs/metrics.md describes the options.
    """

    metrics: tuple[str, ...]
    breakdowns: tuple[tuple[Dimension, ...], ...] = ()
    by_entity: str | None = None
    start: datetime | None = None
    end: datetime | None = None
    period_type: PeriodType = "all_time"
    filters: tuple[Filter, ...] = ()
    where: str | None = None
    having: tuple[Filter, ...] = ()
    fill: bool = False
    running: bool = False
    compare: Literal["previous", "year"] | Range | None = None
    ranking: Ranking | None = None
    within: Dimension | None = None
    share: bool = False
    distribution: bool = False
    drivers: bool = False
    share_of: tuple[Filter, ...] = ()
    average: bool = False
    count: bool = False

    @property
    def unit(self) -> Unit | None:
        return PERIOD_UNITS[self.period_type]

    @property
    def entity(self) -> Dimension | None:
        return Dimension(self.by_entity, kind="entity") if self.by_entity else None

    @property
    def ranks_means(self) -> bool:
        ranking = self.ranking
        return bool(self.average and ranking and (ranking.by, ranking.over) == ("value", "groups"))

    @property
    def counts_empty_groups(self) -> bool:
        """Whether a group or a period with no rows belongs in the answer, as a zero."""
        if self.share_of:
            return False
        if self.having:
            return all(each.passes(0) for each in self.having)
        if self.ranking:
            return self.ranking.lowest or self.ranking.by == "change"
        return bool(self.compare) and not (self.drivers or self.distribution)

    @property
    def levels(self) -> list[tuple[Dimension, ...]]:
        """What the result's rows are grouped by: the total, then each breakdown."""
        entity = (self.entity,) if self.entity else ()
        return [(*entity, *crossed) for crossed in ((), *self.breakdowns)]

    @property
    def grouping_sets(self) -> list[frozenset[Dimension]]:
        """The distinct sets of dimensions. A scan's rows refer to a set by its index here."""
        return list(dict.fromkeys(map(frozenset, self.levels)))

    @property
    def dimensions(self) -> list[Dimension]:
        return list(dict.fromkeys(each for level in self.levels for each in level))

    def with_via(self, field: Dimension) -> Dimension:
        """A field with no join path of its own takes that of the query's breakdown by it."""
        uses = [each for each in self.dimensions if replace(each, via=()) == field]
        return uses[0] if len(uses) == 1 else field
