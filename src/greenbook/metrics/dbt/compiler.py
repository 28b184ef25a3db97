"""The compiler for a dbt project."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime
from pathlib import Path

import pyarrow as pa

from greenbook.metrics.calendar import Calendar, Range, span_of
from greenbook.metrics.catalog.dbt.catalog import DbtCatalog, Element
from greenbook.metrics.catalog.dbt.project import find_project
from greenbook.metrics.dbt.plan import DbtPlan
from greenbook.metrics.dbt.warehouse import Warehouse, find_warehouse
from greenbook.metrics.errors import QueryError
from greenbook.metrics.query import Dimension, Query
from greenbook.metrics.sources.connections import ConnectionManager
from greenbook.metrics.sql.access import ScopedTables
from greenbook.metrics.sql.in_memory import fetch, label_sql
from greenbook.metrics.time_dimensions import time_labels


class DbtCompiler:
    def __init__(self, tables: ScopedTables, catalog: DbtCatalog) -> None:
        if tables.calendar != Calendar():
            raise QueryError(
                "A dbt project has its own calendar, so the week's start, the fiscal year and the "
                "time zone cannot be set. Define a custom granularity there, and use it as in "
                "--by metric_time__fiscal_year."
            )
        self.tables, self._catalog = tables, catalog

    def plan(self, query: Query, today: date) -> DbtPlan:
        return DbtPlan(
            query, self.tables.specs, self._catalog, self._warehouse(), today, self._data_range
        )

    def dimensions(self, metrics: Sequence[str]) -> list[Dimension]:
        return self._catalog.dimensions(self._names(metrics))

    def values(
        self, dimensions: Sequence[Dimension], metrics: Sequence[str], limit: int
    ) -> dict[Dimension, list[str]]:
        """Read each dimension's values from its own table. dbt's time dimensions are left out."""
        warehouse, listed = self._warehouse(), {}
        for dimension in dimensions:
            group_by = self._catalog.group_by(dimension, self._names(metrics))
            if dimension.kind == "time":
                listed[dimension] = time_labels(dimension.name, Calendar())
            elif not group_by.grain:
                elements = self._catalog.elements(group_by)
                labels = {
                    each for e in elements for each in distinct_labels(warehouse, e, limit + 1)
                }
                listed |= {dimension: sorted(labels)} if len(labels) <= limit else {}
        return listed

    def time_ranges(self, metrics: Sequence[str], before: datetime | None) -> list[list[datetime]]:
        catalog, warehouse = self._catalog, self._warehouse()
        times = {time for name in self._names(metrics) for time in catalog.traits[name].times}
        return [list(_time_bounds(warehouse, catalog.element(*e), before)) for e in sorted(times)]

    def is_column(self, name: str, metrics: Sequence[str]) -> bool:
        """Always false, because a query can use only what the project defines."""
        return False

    def _warehouse(self) -> Warehouse:
        return find_warehouse(self._catalog.project, self.tables.connections)

    def _names(self, metrics: Sequence[str]) -> list[str]:
        return [self.tables.specs.get_metric(name).name for name in metrics]

    def _data_range(self, metrics: Sequence[str]) -> Range | None:
        """Return the time range of the real rows, ignoring dbt's time spine."""
        ends = [end for each in self.time_ranges(metrics, None) for end in each]
        return span_of(ends) if ends else None


def preload(folder: Path) -> None:
    """Load the project into MetricFlow ahead of time, so that the first question is quick."""
    if project := find_project(folder):
        catalog = DbtCatalog(project)
        catalog.slices()
        with ConnectionManager() as connections:
            catalog.layer.prepare(find_warehouse(project, connections).adapter)


def distinct_labels(warehouse: Warehouse, element: Element, limit: int) -> list[str]:
    rows = f"(SELECT {element.expression}\nAS label FROM {element.table}) AS labels"
    found = warehouse.run(
        f"SELECT DISTINCT label FROM {rows} WHERE label IS NOT NULL LIMIT {limit}"
    )
    if not pa.types.is_string(found.schema[0].type):
        found = fetch(f"SELECT {label_sql(['label'], found.schema)} FROM found", {"found": found})
    return list(found.column(0).to_pylist())


def _time_bounds(
    warehouse: Warehouse, element: Element, before: datetime | None
) -> Iterator[datetime]:
    time = f"CAST({element.expression}\nAS TIMESTAMP)"
    rows = element.table + (f" WHERE {time} < CAST('{before}' AS TIMESTAMP)" if before else "")
    found = warehouse.run(f"SELECT MIN({time}) AS low, MAX({time}) AS high FROM {rows}")
    for column in found.columns:
        yield from column.cast(pa.timestamp("us")).drop_null().to_pylist()
