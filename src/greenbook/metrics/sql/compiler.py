"""The compiler for Greenbook's own specs, and what it can read from their tables."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime

import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from greenbook.core.scope import ScopeError
from greenbook.metrics.errors import AmbiguousJoinError, QueryError, SpecError
from greenbook.metrics.formula import measures_of
from greenbook.metrics.naming import entities_of
from greenbook.metrics.query import Dimension, Query
from greenbook.metrics.specs.source import Source
from greenbook.metrics.sql.access import ScopedTables
from greenbook.metrics.sql.dimensions import Dimensions
from greenbook.metrics.sql.in_memory import fetch, label_sql
from greenbook.metrics.sql.joins import Joins
from greenbook.metrics.sql.plan import ScanPlan
from greenbook.metrics.sql.time_column import TimeColumn, time_column_of
from greenbook.metrics.time_dimensions import time_labels


@dataclass
class SpecCompiler:
    tables: ScopedTables

    def plan(self, query: Query, today: date) -> ScanPlan:
        return ScanPlan(query, self.tables, today)

    def dimensions(self, metrics: Sequence[str]) -> list[Dimension]:
        scopes = [Dimensions(joins) for joins in self._fact_tables(metrics)]

        def usable(dimension: Dimension) -> Iterator[Dimension]:
            try:
                for scope in scopes:
                    scope.groups_of(dimension)
            except AmbiguousJoinError as error:
                for via in () if dimension.via else error.choices:
                    yield from usable(replace(dimension, via=via))
            except (QueryError, SpecError, ScopeError):  # it is of another table, or a closed one
                return
            else:
                yield dimension

        candidates = [
            *(Dimension(name, kind="slice") for name in self.tables.specs.slices),
            *(Dimension(name, kind="segment") for name in self.tables.specs.segments),
            *(Dimension(name, kind="entity") for name in entities_of(metrics, self.tables.specs)),
        ]
        return [each for candidate in candidates for each in usable(candidate)]

    def values(
        self, dimensions: Sequence[Dimension], metrics: Sequence[str], limit: int
    ) -> dict[Dimension, list[str]]:
        """List each dimension's values from its own table, including values that no fact uses."""
        listed: dict[Dimension, list[str]] = {}
        if timed := [each for each in dimensions if each.kind == "time"]:
            for joins, time in self._time_columns(metrics):
                for dimension in timed:
                    Dimensions(joins, time).groups_of(dimension)  # refuses too coarse a column
            listed = {each: time_labels(each.name, self.tables.calendar) for each in timed}
        tables: dict[str, Joins] = {}
        asked: dict[str, list[Dimension]] = defaultdict(list)
        for facts in self._fact_tables(metrics):
            for dimension in dict.fromkeys(each for each in dimensions if each not in timed):
                table_joins = Dimensions(facts).values_table_of(dimension)
                spec = self.tables.specs.find(dimension.kind or "", dimension.name)
                if values := getattr(spec, "values", ()):
                    listed[dimension] = [value.name for value in values]
                elif dimension not in asked[name := str(table_joins.root.source)]:
                    tables.setdefault(name, table_joins)
                    asked[name].append(dimension)
        found: dict[Dimension, list[pa.Array]] = defaultdict(list)
        for name, table_joins in tables.items():
            columns = [Dimensions(table_joins).own_labels(each) for each in asked[name]]
            for dimension, labels in zip(
                asked[name], _distinct(table_joins, columns, limit), strict=True
            ):
                found[dimension].append(labels)
        for dimension, parts in found.items():
            labels = pa.chunked_array(parts).unique()
            if max(map(len, (labels, *parts))) <= limit:  # a longer part may have been truncated
                listed[dimension] = labels.sort().to_pylist()
        return listed

    def time_ranges(self, metrics: Sequence[str], before: datetime | None) -> list[list[datetime]]:
        return [time.first_and_last(before) for _, time in self._time_columns(metrics) if time]

    def is_column(self, name: str, metrics: Sequence[str]) -> bool:
        return any(facts.root.find(name) for facts in self._fact_tables(metrics))

    def _time_columns(self, metrics: Sequence[str]) -> Iterator[tuple[Joins, TimeColumn | None]]:
        for spec in {m.times: m.spec for m in measures_of(metrics, self.tables.specs)}.values():
            yield (joins := Joins.of(spec, self.tables)), time_column_of(spec, joins)

    def _fact_tables(self, metrics: Sequence[str]) -> list[Joins]:
        specs = (measure.spec for measure in measures_of(metrics, self.tables.specs))
        return [Joins.of(s, self.tables) for s in {(s.source, s.table): s for s in specs}.values()]


def _distinct(joins: Joins, sets: Sequence[list[exp.Expr]], limit: int) -> list[pa.Array]:
    """Return the distinct labels of each set of columns, truncated just past the limit."""
    named = [
        [column.as_(f"_v{n}_{m}") for m, column in enumerate(columns)]
        for n, columns in enumerate(sets)
    ]
    names = [[column.alias for column in columns] for columns in named]
    is_stored_by_column = joins.backend.dialect == "duckdb" and isinstance(
        joins.root.source, Source
    )
    query = _column_by_column if is_stored_by_column else _in_one_scan
    # One extra row shows that there are too many values, and another allows for NULL.
    table = joins.backend.run(query(joins, named, limit + 2))
    cases = " ".join(
        f"WHEN _set = {n} AND NOT ({' AND '.join(f'{name} IS NULL' for name in each)}) "
        f"THEN {label_sql(each, table.schema)}"
        for n, each in enumerate(names)
    )
    labelled = fetch(f"SELECT _set, CASE {cases} END AS label FROM found", {"found": table})
    labelled = labelled.drop_null()
    return [
        labelled["label"].filter(pc.equal(labelled["_set"], n)).combine_chunks()
        for n in range(len(sets))
    ]


def _column_by_column(joins: Joins, sets: Sequence[list[exp.Expr]], limit: int) -> exp.Query:
    """DuckDB reads only the columns that it needs, and stops when it has enough values."""
    selects = [
        joins.select([*columns, exp.Literal.number(n).as_("_set")]).distinct().limit(limit)
        for n, columns in enumerate(sets)
    ]
    union: exp.Query = exp.select("*").from_(selects[0].subquery("_first"))
    for select in selects[1:]:
        union = exp.Union(this=union, expression=select.subquery(), distinct=False, by_name=True)
    return union


def _in_one_scan(joins: Joins, sets: Sequence[list[exp.Expr]], limit: int) -> exp.Query:
    names = [[column.alias for column in columns] for columns in sets]
    flat = [name for each in names for name in each]
    rows = joins.select([column for columns in sets for column in columns])
    which = " ".join(f"WHEN GROUPING({each[0]}) = 0 THEN {n}" for n, each in enumerate(names))
    grouped = exp.select(*flat, f"CASE {which} END AS _set").from_(rows.subquery("_rows"))
    tuples = [exp.Tuple(expressions=list(map(exp.column, each))) for each in names]
    grouped.set("group", exp.Group(expressions=[exp.GroupingSets(expressions=tuples)]))
    numbered = exp.select("*", "ROW_NUMBER() OVER (PARTITION BY _set ORDER BY _set) AS _number")
    numbered = numbered.from_(grouped.subquery("_grouped"))
    return exp.select("*").from_(numbered.subquery("_numbered")).where(f"_number <= {limit}")
