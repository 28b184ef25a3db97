"""The tables that an ad hoc statement may name, each with only the columns that it may read."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pyarrow as pa
from sqlglot import exp

from greenbook.core.files.tables import numbered
from greenbook.metrics.errors import QueryError, suggestion
from greenbook.metrics.sources.backend import ColumnKind
from greenbook.metrics.specs.model import TableSpec
from greenbook.metrics.sql.access import ScopedTables
from greenbook.metrics.sql.catalog_table import arrow_kind
from greenbook.metrics.sql.table import SourceTable


@dataclass(frozen=True, eq=False)
class ListedTable:
    """A catalog's table, which has a `spec`, or rows that the caller gave."""

    name: str
    columns: Mapping[str, ColumnKind]
    rows: SourceTable | pa.Table
    spec: TableSpec | None = None
    problems: Mapping[str, str] = field(default_factory=dict)
    """Listed columns that cannot be read, each with the reason."""

    def spelling(self, name: str) -> str | None:
        return next((each for each in self.columns if each.lower() == name.lower()), None)


def listed_table(spec: TableSpec, table: SourceTable) -> ListedTable:
    if not spec.columns:
        raise QueryError(
            f"The table '{spec.name}' lists no `columns`, so its rows cannot be read. Use its "
            "metrics, or list columns in its spec."
        )
    columns, problems, unreadable = {}, {}, table.problems
    for name in (column.name for column in spec.columns):
        if (found := table.find(name)) is None:
            problems[name] = (
                f"The table '{spec.name}' lists '{name}', but its data has no such column."
            )
        elif found in unreadable:
            problems[name] = unreadable[found]
        else:
            columns[name] = table.columns[found]
    return ListedTable(spec.name, columns, table, spec, problems)


class Tables:
    """Opens each table when it is first named. A given table hides a catalog's of its name."""

    def __init__(self, scoped: ScopedTables, given: Mapping[str, pa.Table]) -> None:
        self.scoped, self.specs, self.zone = scoped, scoped.specs, scoped.zone
        self._given = {name.lower(): (name, rows) for name, rows in given.items()}
        self.opened: dict[str, ListedTable] = {}
        """By name, in lower case."""

    def get(self, name: str) -> ListedTable:
        if (key := name.lower()) not in self.opened:
            self.opened[key] = _given(*self._given[key]) if key in self._given else self._open(name)
        return self.opened[key]

    def stored(self, table: str, name: str) -> exp.Column | None:
        """A listed column of an opened table, with all that its source knows of it."""
        listed = self.opened.get(table.lower())
        if listed and isinstance(listed.rows, SourceTable) and listed.spelling(name):
            return listed.rows.column(name)
        return None

    def _open(self, name: str) -> ListedTable:
        if isinstance(spec := self.specs.find("table", name), TableSpec):
            return listed_table(spec, self.scoped.open(spec))
        known = [each.name for each in self.specs.tables.values() if each.columns]
        known += [each for each, _ in self._given.values()]
        hint = suggestion(name, known) if known else " No table of the catalog lists `columns`."
        files = ", and files cannot be read" if set(name) & set("./") else ""
        raise QueryError(f"There is no table '{name}'{files}.{hint}")


def _given(name: str, rows: pa.Table) -> ListedTable:
    rows = rows.rename_columns(numbered(rows.column_names))
    return ListedTable(name, {each.name: arrow_kind(each.type) for each in rows.schema}, rows)
