"""The tables that a new spec may use, with their columns and some of their values."""

from collections.abc import Collection
from dataclasses import dataclass

import pyarrow as pa
from sqlglot import exp

from greenbook.core.errors import GreenbookError
from greenbook.metrics.authoring.access import SourceAccess
from greenbook.metrics.authoring.column import Column
from greenbook.metrics.catalog.cache import SpecCache
from greenbook.metrics.errors import QueryError, UnknownNameError
from greenbook.metrics.formula import measures_of
from greenbook.metrics.sources.backend import ColumnKind
from greenbook.metrics.sources.connections import ConnectionManager
from greenbook.metrics.sql.access import ScopedTables
from greenbook.metrics.sql.table import SourceTable


@dataclass(frozen=True)
class CatalogTables:
    """A table's name is that of a `table` spec, or else a source as the catalog would write it.

    Files outside the catalog are refused, unless a spec or a connection already names them.
    """

    specs: SpecCache
    connections: ConnectionManager

    def names(self) -> tuple[list[str], str | None]:
        """Return the `table` specs' names, then other sources, and any error from listing them."""
        sources, problem = ([], None) if self.specs.has_access else self._access.sources()
        wrapped = {table.source for table in self.specs.tables.values()}
        others = [self._access.name_of(each) for each in sources if each not in wrapped]
        return [*self.specs.tables, *others], problem

    def table_of(self, metric: str) -> str | None:
        """The table that a metric reads. None for a formula over several tables."""
        names = {
            self._access.name_of(spec.source)
            if spec.source
            else self.specs.get_table(spec.table or "").name
            for spec in (measure.spec for measure in measures_of([metric], self.specs))
        }
        return names.pop() if len(names) == 1 else None

    def columns(self, name: str) -> list[Column]:
        return [Column(column, kind.value) for column, kind in self._open(name).columns.items()]

    def reachable(self, name: str) -> list[str]:
        """Return the other tables that exactly one join path leads to."""
        if not (start := self.specs.tables.get(name)):
            return []
        found = []
        for other in self.specs.tables:
            try:
                found += [other] if self.specs.joins.path(start, [other]) else []
            except QueryError:
                continue
        return found

    def first_rows(self, name: str, columns: Collection[str], count: int) -> pa.Table:
        """Columns that cannot be read are left out."""
        table = self._open(name)
        if not (readable := [table.column(each) for each in columns if each not in table.problems]):
            return pa.table({})
        return table.backend.run(exp.select(*readable).from_(table.node()).limit(count))

    def find_values(self, name: str, texts: Collection[str]) -> dict[str, list[str]]:
        """The values of each text column that equal one of the texts, in any case."""
        table, wanted = self._open(name), [exp.Literal.string(each.lower()) for each in texts]
        found = {}
        for column, kind in table.columns.items():
            if wanted and kind is ColumnKind.TEXT and column not in table.problems:
                text = exp.cast(table.column(column), "text")  # it may be an enum
                query = exp.select(text).distinct().from_(table.node())
                rows = table.backend.run(query.where(exp.Lower(this=text.copy()).isin(*wanted)))
                if rows.num_rows:
                    found[column] = sorted(rows.column(0).to_pylist())
        return found

    @property
    def _access(self) -> SourceAccess:
        return SourceAccess(self.specs, self.connections)

    def _open(self, name: str) -> SourceTable:
        tables = ScopedTables(self.specs, self.connections, self.specs.calendar)
        if self.specs.find("table", name):
            return tables.open(self.specs.get_table(name))
        try:
            source = self._access.find(name)
        except GreenbookError:
            if self.specs.tables and name.isidentifier():
                raise UnknownNameError("table", name, self.specs.tables) from None
            raise
        return tables.open_source(source)
