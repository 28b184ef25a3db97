"""A table, against whose real columns names are resolved."""

from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from functools import cache
from typing import Self
from weakref import WeakKeyDictionary

import pyarrow as pa
from sqlglot import exp

from greenbook.core.errors import InputError
from greenbook.metrics.errors import QueryError, suggestion
from greenbook.metrics.sources.backend import Backend, ColumnKind
from greenbook.metrics.specs.source import Source
from greenbook.metrics.sql.numerals import count_numerals, with_numbers
from greenbook.metrics.sql.portable import portable
from greenbook.metrics.sql.zones import zoned

Rows = list[tuple[object, ...]]
ErrorFactory = Callable[[str], Exception]
"""Makes the error for a problem, which for a spec starts with its file and line."""


# For each backend, what probes found, with the version of the rows that they ran on.
_probed: WeakKeyDictionary[Backend, dict[object, tuple[object, Rows]]] = WeakKeyDictionary()
_REMEMBERED = 4096
_CLOCKS = (exp.CurrentDate, exp.CurrentTime, exp.CurrentTimestamp, exp.Anonymous)


class SourceTable:
    source: Source | str
    """The name used in errors. For a table that is defined by SQL, it is a description."""

    def __init__(self, source: Source, backend: Backend) -> None:
        self._describe(source, backend, backend.columns(source))

    @property
    def problems(self) -> Mapping[str, str]:
        """The columns that cannot be read, each with the reason. Only files have any."""
        return self._hidden_problems or self._problems()

    def version(self) -> object:
        """Return a value that changes whenever the rows may have, or None if that is unknown."""
        versions = self._version(), *(table.version() for table in self._rule_tables)
        return None if None in versions else versions

    def selectable(self) -> list[str]:
        """The columns that the database lets a query name."""
        method = getattr(self.backend, "selectable", None)
        is_asked = method and isinstance(self.source, Source)
        return list(method(self.source) if method and is_asked else self.columns)

    def limited_to(
        self, rows: exp.Select, joined: Sequence["SourceTable"], problems: Mapping[str, str]
    ) -> Self:
        """The table with only these rows. `problems` replace its own, which may quote others."""
        table = copy(self)
        table._visible, table._rule_tables, table._hidden_problems = rows, joined, problems
        return table

    def zone_moves_rows(self, name: str, zone: str, unit: str) -> bool:
        """Whether a row may change its day or hour in this zone. Only a file can rule that out."""
        method = getattr(self.backend, "zone_moves_rows", None)
        if self._visible or not (method and isinstance(self.source, Source)):
            return True
        return bool(method(self.source, name, zone, unit))

    def aliased(self, alias: str) -> Self:
        """The same table, with this name before each of its columns."""
        table = copy(self)
        table.alias = alias
        return table

    def node(self) -> exp.Expr:
        relation = self._visible.subquery("_visible") if self._visible else self._relation()
        if self.alias:
            relation.set("alias", exp.TableAlias(this=exp.to_identifier(self.alias, quoted=True)))
        return relation

    def find(self, name: str) -> str | None:
        return name if name in self.columns else self._folded.get(name.casefold())

    def column(self, name: str, make_error: ErrorFactory = QueryError) -> exp.Column:
        if (found := self.find(name)) is None:
            raise make_error(
                f"{self.source} has no column '{name}'.{suggestion(name, self.columns)}"
            )
        if found in self._hidden_problems:
            raise InputError(self._hidden_problems[found])
        column = exp.column(found, self.alias, quoted=True)
        column.meta["kind"] = self.columns[found]
        if self.columns[found] is ColumnKind.NUMBER:
            column.meta["is_float"] = found in self._float_columns()
        if self.columns[found] is ColumnKind.TEXT:
            # A plain function, since a copy of the tree would copy a method's table.
            column.meta["numerals"] = cache(lambda: count_numerals(column, self.node(), self.probe))
        return column

    def probe(
        self,
        query: exp.Query,
        *others: "SourceTable",
        run: Callable[[exp.Query], pa.Table] | None = None,
    ) -> Rows:
        """Run a small query on this table and `others`, or recall it if none has changed."""
        known, tables = _probed.setdefault(self.backend, {}), (self, *others)
        versions = [table.version() for table in tables]
        # A scope's values are in the tables' SQL, which `run` may be the one to put in the query.
        key = tuple(tree.sql("duckdb") for tree in (query, *(table.node() for table in tables)))
        if (found := known.get(key)) and found[0] == versions:
            return found[1]
        rows = [tuple(row.values()) for row in (run or self.backend.run)(query).to_pylist()]
        if len(known) >= _REMEMBERED:
            known.clear()
        if None not in versions and not query.find(*_CLOCKS):
            known[key] = versions, rows
        return rows

    def bind(self, tree: exp.Expr, make_error: ErrorFactory, zone: str) -> exp.Expr:
        """A copy with real, quoted column names, that means the same on every engine."""
        resolved = tree.transform(
            lambda node: (
                self.column(node.name, make_error) if isinstance(node, exp.Column) else node
            )
        )
        return portable(zoned(with_numbers(resolved), zone), self.backend.dialect)

    def repeated(self, key: Sequence[exp.Column]) -> list[str]:
        """The first few values of these columns that are on several rows."""
        is_set = (column.is_(exp.null()).not_() for column in key)
        rows = exp.select(*key).from_(self.node()).where(*is_set).group_by(*key)
        found = self.probe(rows.having("COUNT(*) > 1").order_by(*key).limit(3))
        return [", ".join(map(str, row)) for row in found]

    def _describe(
        self, source: Source | str, backend: Backend, columns: Mapping[str, ColumnKind]
    ) -> None:
        self.source, self.backend, self.columns = source, backend, columns
        self.alias: str | None = None
        self._visible: exp.Select | None = None
        self._rule_tables: Sequence[SourceTable] = ()
        self._hidden_problems: Mapping[str, str] = {}
        self._known_floats: Collection[str] | None = None
        self._folded = {name.casefold(): name for name in columns}

    @property
    def _stored(self) -> Source:
        assert isinstance(self.source, Source)
        return self.source

    def _problems(self) -> Mapping[str, str]:
        return self.backend.problems(self._stored)

    def _version(self) -> object:
        return self.backend.version(self._stored)

    def _relation(self) -> exp.Expr:
        return self.backend.table(self._stored)

    def _float_columns(self) -> Collection[str]:
        if self._known_floats is None:
            self._known_floats = self.backend.float_columns(self._stored)
        return self._known_floats
