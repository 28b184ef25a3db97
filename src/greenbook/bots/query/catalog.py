"""The catalog as the bot sees it: the specs, and what only the data can tell."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import date
from functools import cache
from time import monotonic

from sqlglot import exp

from greenbook.bots.query.days import Window, resolve_days
from greenbook.metrics import ConnectionManager, MetricCompute, SpecCache
from greenbook.metrics.errors import QueryError, SpecError
from greenbook.metrics.formula import formula_of
from greenbook.metrics.specs.model import Frame, MetricSpec, SegmentSpec, SliceSpec, Source
from greenbook.metrics.sql.breakdowns import label
from greenbook.metrics.sql.dimensions import Dimensions
from greenbook.metrics.sql.table import Clock, Table

MOST_VALUES = 5_000
_SECONDS_KEPT = 60

_Columns = tuple[str, ...]
_Place = tuple[Source, _Columns]


class Catalog:
    def __init__(
        self, specs: SpecCache, connections: ConnectionManager, today: date | None = None
    ) -> None:
        self.specs, self._connections, self._today = specs, connections, today
        self._seen: dict[_Place, tuple[float, list[str] | None]] = {}

    @property
    def engine(self) -> MetricCompute:
        """Made anew each time, so that it follows changes to the specs and their settings."""
        return MetricCompute(self.specs, self._connections)

    @property
    def today(self) -> date:
        return self._today or self.specs.calendar.today()

    def entities(self, metrics: Sequence[str]) -> list[str]:
        """Those that all the metrics have."""
        lists = [
            spec.entities or measure.spec.entities
            for spec in map(self.specs.get_metric, metrics)
            for measure in formula_of(spec, self.specs, Frame()).measures.values()
        ]
        return [entity for entity in lists[0] if all(entity in each for each in lists)]

    def values(self, field: str, metric: str, wanted: Collection[str] = ()) -> list[str] | None:
        """A field's values in the metric's tables. None if they are unknown or too many.

        An earlier reading serves only if it has all that is `wanted`, so no new value is refused.
        """
        if wanted:
            known = self.values_of([field], metric).get(field)
            if known is None or set(wanted) <= set(known):
                return known
        return self.values_of([field], metric, since=monotonic()).get(field)

    def values_of(
        self, fields: Sequence[str], metric: str, since: float | None = None
    ) -> dict[str, list[str]]:
        """Those that are known, with one scan of each table that was not read after `since`."""
        since = monotonic() - _SECONDS_KEPT if since is None else since
        sources = dict.fromkeys(spec.source for spec in self._parts([metric]) if spec.source)
        tables = list(map(self._table, sources))
        found: dict[str, list[str]] = {}
        places: dict[str, list[_Place]] = {}
        for field in fields:
            try:
                nodes = [
                    Dimensions(table, self.specs, self._connections, ()).field(field)
                    for table in tables
                ]
            except (QueryError, SpecError):  # it belongs to another table
                continue
            spec = self.specs.find("slice", field) or self.specs.find(
                "segment", field.partition("(")[0]
            )
            if isinstance(spec, SliceSpec | SegmentSpec) and spec.values:
                found[field] = list(dict.fromkeys(value.name for value in spec.values))
            elif isinstance(spec, SegmentSpec):
                places[field] = [(spec.source, spec.columns)]
            else:
                places[field] = [(s, (node.name,)) for s, node in zip(sources, nodes, strict=True)]
        self._read([place for each in places.values() for place in each], since)
        for field, each in places.items():
            lists = [self._seen[place][1] for place in each]
            if None not in lists:
                found[field] = sorted({value for values in lists for value in values or ()})
        return found

    def days(self, text: str, metrics: Sequence[str], *, strict: bool = False) -> Window:
        """The window, end excluded, that words such as "last month" mean."""
        last_day = cache(lambda: self._last_day(metrics))
        return resolve_days(text, self.specs.calendar, self.today, last_day, strict=strict)

    def _parts(self, metrics: Sequence[str]) -> list[MetricSpec]:
        return [
            measure.spec
            for spec in map(self.specs.get_metric, metrics)
            for measure in formula_of(spec, self.specs, Frame()).measures.values()
        ]

    def _table(self, source: Source) -> Table:
        return Table(source, self._connections.backend_for(source))

    def _last_day(self, metrics: Sequence[str]) -> date | None:
        days = []
        for source, name in {(spec.source, spec.timestamp_col) for spec in self._parts(metrics)}:
            if source and name:
                table = self._table(source)
                day = Clock(table, name, self.specs.calendar, QueryError).day()
                found = table.backend.run(exp.select(exp.Max(this=day)).from_(table.node()))
                days += found.column(0).drop_null().to_pylist()
        return max(days, default=None)

    def _read(self, places: Sequence[_Place], since: float) -> None:
        stale: dict[Source, list[_Columns]] = defaultdict(list)
        for source, columns in dict.fromkeys(places):
            if (source, columns) not in self._seen or self._seen[source, columns][0] <= since:
                stale[source].append(columns)
        for source, sets in stale.items():
            for columns, values in zip(sets, _distinct(self._table(source), sets), strict=True):
                self._seen[source, columns] = monotonic(), values


def _distinct(table: Table, sets: Sequence[_Columns]) -> list[list[str] | None]:
    """One scan for all the sets of columns. The database cuts each list short."""
    names = [[f"_v{n}_{m}" for m in range(len(columns))] for n, columns in enumerate(sets)]
    flat = [name for each in names for name in each]
    real = [table.column(column) for columns in sets for column in columns]
    rows = exp.select(*map(exp.alias_, real, flat)).from_(table.node())
    which = " ".join(f"WHEN GROUPING({each[0]}) = 0 THEN {n}" for n, each in enumerate(names))
    grouped = exp.select(*flat, f"CASE {which} END AS _set").from_(rows.subquery("_rows"))
    tuples = [exp.Tuple(expressions=list(map(exp.column, each))) for each in names]
    grouped.set("group", exp.Group(expressions=[exp.GroupingSets(expressions=tuples)]))
    counted = exp.select("*", "COUNT(*) OVER (PARTITION BY _set) AS _count").from_(
        grouped.subquery("_grouped")
    )
    query = exp.select("*").from_(counted.subquery("_counted")).where(f"_count <= {MOST_VALUES}")
    found: dict[int, list[str]] = defaultdict(list)
    for row in table.backend.run(query).to_pylist():
        parts = [row[name] for name in names[row["_set"]]]
        found[row["_set"]] += [] if parts == [None] else ["|".join(map(label, parts))]
    return [found.get(n) for n in range(len(sets))]
