"""The specs, with cached facts from the data, such as each field's values."""

from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from datetime import date
from functools import cache, lru_cache
from math import inf
from time import monotonic
from typing import Any, TypeVar

from greenbook.core.errors import GreenbookError
from greenbook.core.host import may_read_rows
from greenbook.core.scope import current_scope, scope_text
from greenbook.data.english.days import Window, resolve_days
from greenbook.data.values import Values
from greenbook.metrics import (
    ConnectionManager,
    Dimension,
    Filter,
    MetricCompute,
    MetricKind,
    QueryError,
    SpecCache,
    SpecError,
    metric_kind,
)

FEW_VALUES = 5_000
"""A larger dimension is read only when a question has a word that nothing else explains."""

MAX_VALUES = 1_000_000
_CACHE_SECONDS = 60
_CACHED_SCOPES = 64
_T = TypeVar("_T")


@dataclass(frozen=True)
class _CachedValues:
    """One field's values, as read at the time `at`. `values` is None if they exceeded `limit`."""

    at: float
    limit: int
    values: Values | None


_Known = dict[object, Any]  # what was found for one version and scope, by what was asked


class Catalog:
    """One serves every scope: each call reads as `current_scope()`."""

    def __init__(
        self, specs: SpecCache, connections: ConnectionManager, today: date | None = None
    ) -> None:
        self.specs, self.connections, self._today = specs, connections, today
        self._cached_version = self.version
        self._cached = lru_cache(_CACHED_SCOPES)(lambda version, scope: _Known())

    def follow(self) -> None:
        """Take up any change to the catalog's files. Each question starts with this."""
        self.specs.follow()
        self.connections.follow()
        self.specs.check_scope()

    @property
    def version(self) -> tuple[int, int]:
        return self.specs.version, self.connections.version

    @property
    def engine(self) -> MetricCompute:
        """For the specs as of the last `follow`, so that a question looks at the files once."""
        return MetricCompute(copy(self.specs), self.connections, today=self._today)

    @property
    def today(self) -> date:
        return self._today or self.specs.calendar.today()

    def kind(self, metric: str) -> MetricKind:
        return self._recent(("kind", metric), lambda: metric_kind(metric, self.specs), inf)

    def dimensions(self, metrics: Sequence[str], *, or_none: bool = False) -> list[Dimension]:
        """The dimensions that all these metrics can be split by.

        With `or_none`, a table that cannot be read gives an empty list instead of an error.
        """
        try:
            return self._recent(("dimensions", *metrics), lambda: self.engine.dimensions(metrics))
        except GreenbookError:
            if or_none:
                return []
            raise

    def values(
        self,
        fields: Sequence[str],
        metric: str,
        limit: int = FEW_VALUES,
        since: float = -inf,
        *,
        large_since: float = -inf,
    ) -> dict[str, Values]:
        """The values of each field that has at most `limit` of them.

        A cached read is repeated if it was made before `since`. For a field with more than
        FEW_VALUES values, `large_since` applies instead.
        """
        known = self._known()
        tables, engine = self.kind(metric).tables, self.engine
        reads: dict[str, _CachedValues | None] = {
            field: known.get((field, tables)) for field in fields
        }

        def is_stale(read: _CachedValues) -> bool:
            is_large = read.values is None or len(read.values.all) > FEW_VALUES
            oldest = max(monotonic() - _CACHE_SECONDS, large_since if is_large else since)
            return read.at < oldest or (read.values is None and read.limit < limit)

        stale = {
            field: engine.find_dimension(field, metric) or Dimension(field, kind="column")
            for field, read in reads.items()
            if not read or is_stale(read)
        }
        found = engine.values(list(stale.values()), metric, limit=limit) if stale else {}
        for field, dimension in stale.items():
            before, labels = reads[field], found.get(dimension)
            values = before.values if before else None
            if not (values and values.all == labels):  # an index of many values is slow to make
                values = None if labels is None else Values(labels)
            reads[field] = known[field, tables] = _CachedValues(monotonic(), limit, values)
        return {field: read.values for field, read in reads.items() if read and read.values}

    def all_values(self, field: str, metric: str, wanted: Collection[str]) -> Values | None:
        """The field's values, or None if it has too many or is not in the metric's tables.

        The cache is used only if it has all the `wanted` values, so that a new value is not
        refused.
        """
        try:
            self.engine.compute(metric, filters=[Filter(field, ("",))])
        except (QueryError, SpecError):
            return None
        began = monotonic()
        known = self.values([field], metric, limit=MAX_VALUES).get(field)
        if known is None or all(value in known.named(value) for value in wanted):
            return known
        return self.values([field], metric, MAX_VALUES, began, large_since=began).get(field)

    def table_columns(self) -> Mapping[str, Mapping[str, str]]:
        """What ad hoc SQL may read, with each column's kind."""
        if not may_read_rows.get():
            return {}
        return self._recent("tables", lambda: self.engine.table_columns())

    def days_covered(self, metric: str) -> tuple[date, date] | None:
        """The first and last day with a row."""
        key = (
            "days",
            self.kind(metric).tables,
            self.specs.get_metric(metric).timestamp_col or metric,
        )
        return self._recent(key, lambda: self.engine.days_covered(metric))

    def days(self, text: str, metrics: Sequence[str], *, strict: bool = False) -> Window:
        """The window, end excluded, that words such as "last month" mean."""
        last_day = cache(lambda: self.engine.last_day(metrics))
        return resolve_days(text, self.specs.calendar, self.today, last_day, strict=strict)

    def _recent(self, key: object, read: Callable[[], _T], seconds: float = _CACHE_SECONDS) -> _T:
        known = self._known()  # taken first, so that a read that outlasts its version is dropped
        found: tuple[float, _T] | None = known.get(key)
        if not found or found[0] < monotonic() - seconds:
            found = known[key] = monotonic(), read()
        return found[1]

    def _known(self) -> _Known:
        if self._cached_version != (version := self.version):
            self._cached_version = version
            self._cached.cache_clear()
        return self._cached(version, scope_text(current_scope()))
