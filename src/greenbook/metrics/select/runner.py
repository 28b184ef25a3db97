"""Runs a resolved statement, with the projection of its listed columns in place of each table."""

from collections.abc import Collection

import pyarrow as pa
from sqlglot import ErrorLevel, UnsupportedError, exp

from greenbook.core.text.printable import one_line
from greenbook.metrics.errors import QueryError, StatementError
from greenbook.metrics.select import limits
from greenbook.metrics.select.expansion import PRESENT
from greenbook.metrics.select.limits import without_values
from greenbook.metrics.select.servers import first_difference, for_server
from greenbook.metrics.select.tables import ListedTable, Tables
from greenbook.metrics.sources.backend import Backend, ColumnKind
from greenbook.metrics.sources.files.session import SQL_TYPES
from greenbook.metrics.specs.allowed import is_marked
from greenbook.metrics.specs.select import named_tables
from greenbook.metrics.specs.source import Source
from greenbook.metrics.sql.catalog_table import projection, with_tables
from greenbook.metrics.sql.portable import not_zero, portable, unmarked
from greenbook.metrics.sql.table import SourceTable

_MAX_CELLS_SENT = 20_000


class Runner:
    """A server runs a query if it has all the tables, and gives it DuckDB's meaning.

    Otherwise DuckDB runs it, on a copy of the columns that it needs from elsewhere.
    """

    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self.last_sql = ""
        self._copies: dict[tuple[ListedTable, tuple[str, ...]], pa.Table] = {}

    def run(self, query: exp.Query) -> pa.Table:
        """Names must be in lower case. The query is left as it is."""
        used = [self.tables.get(node.name) for node in named_tables(query)]
        backends = [each.rows.backend for each in used if isinstance(each.rows, SourceTable)]
        reason = "the tables are in different databases"
        if len(set(backends)) == 1 and (server := backends[0]).dialect != "duckdb":
            if part := first_difference(query, server.dialect):
                reason = f"only DuckDB can run {one_line(part.sql('duckdb'), 60)}"
            elif all(isinstance(each.rows, SourceTable) or _can_send(each) for each in used):
                try:
                    return self._on(server, for_server(query.copy(), server.dialect), reason)
                except StatementError as error:
                    reason = f"the server refused the statement ({without_values(error)})"
                except UnsupportedError as error:
                    reason = f"only DuckDB can run it ({error})"
        local = [each for each in backends if each.dialect == "duckdb"]
        host = local[0] if local else self.tables.scoped.connections.backend_for(Source("file", ""))
        if len(set(local)) > 1:
            host = max(used, key=_local_size).rows.backend
        return self._on(host, _for_duckdb(query.copy()), reason)

    def _on(self, host: Backend, query: exp.Query, reason: str) -> pa.Table:
        names = {each.name for each in query.find_all(exp.Identifier)}
        aliases = {table.alias_or_name for table in query.find_all(exp.Table)}
        reads_all = any(
            not isinstance(s.parent, exp.Count) for s in query.find_all(exp.Star)
        ) or any(
            node.name in aliases and not node.text("table")
            for node in query.find_all(exp.Column, exp.TableColumn)
        )
        registered: dict[str, pa.Table] = {}

        def rows_of(node: exp.Table) -> exp.Select:
            table = self.tables.get(node.name)
            is_whole = reads_all or node.alias_column_names
            columns = [name for name in table.columns if is_whole or name.lower() in names]
            if isinstance(table.rows, SourceTable) and table.rows.backend is host:
                rows = projection(table.rows, columns)
            elif host.dialect == "duckdb":
                name = f"_rows_of_{node.name}_{len(registered)}"
                registered[name] = self._copy(table, columns, reason)
                rows = exp.select("*").from_(exp.table_(name, quoted=True))
            else:
                rows = _values(table, self._copy(table, columns, reason))
            return (
                rows.select(exp.Literal.number(1).as_(PRESENT, quoted=True))
                if PRESENT in names
                else rows
            )

        real = with_tables(query, rows_of)
        level = ErrorLevel.IGNORE if host.dialect == "duckdb" else ErrorLevel.RAISE
        self.last_sql = real.sql(host.dialect, pretty=True, unsupported_level=level)
        return host.run_limited(real, registered)

    def _copy(self, table: ListedTable, columns: Collection[str], reason: str) -> pa.Table:
        if not isinstance(table.rows, SourceTable):
            kept = list(columns) or list(table.columns)[:1]
            return table.rows.select(kept).rename_columns([name.lower() for name in kept])
        if (key := (table, tuple(columns))) not in self._copies:
            wanted = projection(table.rows, columns).limit(limits.MAX_COPIED_ROWS + 1)
            found = table.rows.backend.run_limited(wanted, {})
            if len(found) > limits.MAX_COPIED_ROWS:
                raise QueryError(
                    f"The table '{table.name}' would have to be copied, because {reason}, but it "
                    f"has over {limits.MAX_COPIED_ROWS:,} rows. Group or filter it in a simpler "
                    "statement first."
                )
            self._copies[key] = found
        return self._copies[key]


def _for_duckdb(query: exp.Query) -> exp.Query:
    for node in list(query.find_all(exp.Paren)):
        if "definition" in node.meta:
            node.set("this", portable(node.this, "duckdb"))
    for call in filter(is_marked, reversed(list(query.find_all(exp.Anonymous)))):
        call.replace(unmarked(call))
    for division in query.find_all(exp.Div, exp.Mod, exp.IntDiv):
        if not isinstance(division.right, exp.Nullif):
            division.set("expression", not_zero(division.right))
    return query


def _local_size(table: ListedTable) -> int:
    """The largest table stays where it is."""
    if not isinstance(table.rows, SourceTable) or table.rows.backend.dialect != "duckdb":
        return -1
    count = exp.select("COUNT(*)").from_(table.rows.node())
    return int(table.rows.backend.run_limited(count, {})[0][0].as_py())


def _can_send(table: ListedTable) -> bool:
    assert not isinstance(table.rows, SourceTable)
    cells = len(table.rows) * len(table.columns)
    return 0 < cells <= _MAX_CELLS_SENT and ColumnKind.OTHER not in table.columns.values()


def _values(table: ListedTable, rows: pa.Table) -> exp.Select:
    """Each value goes as text, and is cast to its column's type."""
    names = [exp.to_identifier(name, quoted=True) for name in rows.column_names]
    texts = zip(*(column.cast(pa.string()).to_pylist() for column in rows.columns), strict=True)
    values = exp.values(list(texts))
    values.set("alias", exp.TableAlias(this=exp.to_identifier("_values"), columns=names))
    kinds = {name.lower(): SQL_TYPES[kind] for name, kind in table.columns.items()}
    typed = [
        exp.cast(exp.column(name), kinds[name.name], dialect="duckdb").as_(name) for name in names
    ]
    return exp.select(*typed).from_(values, copy=False)
