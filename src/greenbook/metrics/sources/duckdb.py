"""A DuckDB file, attached read-only to a locked instance of its own.

DuckDB shares one instance among all who open a path in a process, and refuses them if their
settings differ. Attaching keeps our settings from everyone else's, and theirs from us.
"""

import threading
from collections.abc import Hashable, Mapping
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pyarrow as pa
from sqlglot import exp

from greenbook.core.scratch import scratch_folder
from greenbook.metrics.errors import DataError
from greenbook.metrics.sources.backend import ColumnKind, ForeignKey, Keys, spelt_as
from greenbook.metrics.sources.database import ColumnType, Database, Pool, first_line
from greenbook.metrics.sources.files.session import kind_of, literal, quoted
from greenbook.metrics.sources.interrupts import interruptible
from greenbook.metrics.sources.limited import fetch_limited, limit_memory
from greenbook.metrics.specs.source import Source

_RESERVED = ("memory", "main", "temp", "system")
_TABLES = """
    SELECT table_schema, table_name FROM information_schema.tables
    WHERE table_catalog = current_database() ORDER BY ALL
"""
_KEYS = """
    SELECT constraint_column_names, referenced_table, referenced_column_names
    FROM duckdb_constraints() WHERE constraint_type IN ('PRIMARY KEY', 'FOREIGN KEY')
    AND database_name = current_database() AND schema_name = {} AND table_name = {}
    ORDER BY constraint_index
"""


class DuckDBBackend(Database):
    dialect = "duckdb"

    def __init__(
        self,
        path: Path,
        *,
        is_limited: bool = False,
        time_zone: str | None = "UTC",
        is_local: bool = False,
    ) -> None:
        """No `time_zone` means the machine's. With `is_local`, instants come as times in it."""
        super().__init__()
        self._time_zone, self._is_local = time_zone, is_local
        self._limited = None if is_limited else DuckDBBackend(path, is_limited=True)
        self.path = path
        self.name = path.name
        """How `tables` names the file."""
        stem = path.name.lstrip(".").partition(".")[0]  # the name that the file's own views use
        self._catalog = quoted(f"{stem}_db" if stem.lower() in _RESERVED else stem or "db")
        self._lock = threading.RLock()
        self._pool = Pool(self._cursor, lambda cursor: cursor.close())
        self._resources = ExitStack()
        self._instance: duckdb.DuckDBPyConnection | None = None
        self._version: tuple[int, ...] | None = None
        self._nodes: dict[str, tuple[str, str]] | None = None

    def table(self, source: Source) -> exp.Table:
        schema, name = self._find(source) or ("main", source.table)
        return exp.table_(name, db=schema, quoted=True)

    def keys(self, source: Source) -> Keys:
        columns, table = list(self.columns(source)), self.table(source)
        found = self._fetch(_KEYS.format(literal(table.db), literal(table.name)))
        primary: tuple[str, ...] = ()
        foreign = []
        for own, referenced, others in zip(*found.to_pydict().values(), strict=True):
            if referenced is None:
                primary = spelt_as(own, columns)
                continue
            # A foreign key cannot leave its schema.
            name = referenced if table.db == "main" else f"{table.db}.{referenced}"
            target = Source("duckdb", source.place, spelt_as([name], list(self._names()))[0])
            others = spelt_as(others, list(self.columns(target)))
            foreign.append(ForeignKey(spelt_as(own, columns), target, others))
        return Keys(primary, tuple(foreign))

    def version(self, source: Source) -> Hashable | None:
        self._types(source)  # opens the file, or the one that has replaced it
        return self._version

    def tables(self) -> list[Source]:
        return [Source("duckdb", self.name, name) for name in self._names()]

    def views(self) -> list[Source]:
        found = self._fetch("SELECT schema_name, view_name FROM duckdb_views() WHERE NOT internal")
        views = set(zip(*found.to_pydict().values(), strict=True))
        return [
            Source("duckdb", self.name, n) for n, node in self._names().items() if node in views
        ]

    def view_sql(self, source: Source) -> list[str]:
        name = literal((self._find(source) or ("", source.table))[1])
        views = f"SELECT sql FROM duckdb_views() WHERE lower(view_name) = lower({name})"
        return list(self._fetch(f"{views} AND NOT internal").column(0).to_pylist())

    def run_limited(self, query: exp.Query, tables: Mapping[str, pa.Table]) -> pa.Table:
        assert self._limited
        try:
            with self._queries.track(self.timeout) as stop, self._limited._cursor() as cursor:
                return fetch_limited(cursor, query.sql(self.dialect), tables, stop)
        except duckdb.Error as error:
            raise DataError(f"{self.name} could not answer: {first_line(error)}") from error

    def close(self) -> None:
        self.cancel()
        self._release()

    def _release(self) -> None:
        with self._lock:
            if self._limited:
                self._limited.close()
            self._pool.drain()
            self._resources.close()
            self._instance = self._nodes = None
            self.refresh()

    def run_sql(self, sql: str) -> pa.Table:
        self._release_if_replaced()
        return super().run_sql(sql)

    def _types(self, source: Source) -> Mapping[str, ColumnType]:
        self._release_if_replaced()
        return super()._types(source)

    def _release_if_replaced(self) -> None:
        with self._lock:
            if self._instance and self._version != self._stat():
                self._release()  # nobody can write to the open file, but it can be replaced

    def _names(self) -> dict[str, tuple[str, str]]:
        if (nodes := self._nodes) is None:
            rows = zip(*self._fetch(_TABLES).to_pydict().values(), strict=True)
            nodes = self._nodes = {
                name if schema == "main" else f"{schema}.{name}": (schema, name)
                for schema, name in rows
            }
        return nodes

    def _find(self, source: Source) -> tuple[str, str] | None:
        names, wanted = self._names(), source.table.lower()
        return names.get(source.table) or next(
            (node for name, node in names.items() if wanted in (name.lower(), f"main.{name}")), None
        )

    def _describe(self, source: Source) -> Mapping[str, ColumnType]:
        if not self._find(source):
            return {}
        found = self._fetch(exp.Describe(this=self.table(source)).sql(dialect=self.dialect))
        names, types = (found.column(index).to_pylist() for index in (0, 1))
        kinds = {"UUID": ColumnKind.OTHER}  # DuckDB's text functions do not take one
        return {
            name: ColumnType(kinds.get(kind) or kind_of(kind), kind in ("FLOAT", "DOUBLE"))
            for name, kind in zip(names, types, strict=True)
        }

    def _missing(self, source: Source) -> DataError:
        return super()._missing(Source("duckdb", self.name, source.table))

    def _fetch(self, sql: str) -> pa.Table:
        def fetched() -> pa.Table:
            rows = cursor.sql(sql)
            return (_in_local_time(rows) if self._is_local else rows).to_arrow_table()

        try:
            with self._queries.track(self.timeout) as stop, self._pool.borrowed() as cursor:
                return interruptible(fetched, cursor.interrupt, stop)
        except duckdb.Error as error:
            raise DataError(f"{self.name} could not answer: {first_line(error)}") from error

    def _cursor(self) -> duckdb.DuckDBPyConnection:
        with self._lock:
            self._instance = self._instance or self._open()
            return self._instance.cursor().execute(f"USE {self._catalog}")

    def _open(self) -> duckdb.DuckDBPyConnection:
        self._version = self._stat()
        if self._version is None:
            raise DataError(f"There is no DuckDB file {self.path}. Check the path.")
        with ExitStack() as resources:
            spill = resources.enter_context(
                TemporaryDirectory(prefix="greenbook-spill-", dir=scratch_folder())
            )
            instance = duckdb.connect(
                config={
                    "autoinstall_known_extensions": False,
                    "autoload_known_extensions": False,
                    "allow_community_extensions": False,
                    "temp_directory": spill,
                }
            )
            resources.callback(instance.close)
            if not self._limited:  # so this is the one for ad hoc statements
                limit_memory(instance)
            path = literal(self.path)
            try:
                instance.execute(f"ATTACH {path} AS {self._catalog} (TYPE duckdb, READ_ONLY)")
            except duckdb.Error as error:
                raise self._open_error(error) from error
            if self._time_zone:
                instance.execute(f"SET GLOBAL TimeZone = {literal(self._time_zone)}")
            instance.execute(
                "SET GLOBAL Calendar = 'gregorian';"
                "SET enable_external_access = false; SET lock_configuration = true"
            )
            self._resources = resources.pop_all()
        return instance

    def _stat(self) -> tuple[int, ...] | None:
        """A writer that did not close the file leaves its last commits in the log."""
        log = self.path.with_name(f"{self.path.name}.wal")
        try:
            stats = [path.stat() for path in (self.path, *filter(Path.exists, [log]))]
        except OSError:
            return None
        return tuple(n for each in stats for n in (each.st_ino, each.st_size, each.st_mtime_ns))

    def _open_error(self, error: duckdb.Error) -> DataError:
        signs = ("set lock", "handle conflict", "already attached", "another process")
        if any(sign in str(error) for sign in signs):
            return DataError(
                f"{self.path} is open for writing elsewhere, and DuckDB lets nobody read it "
                "meanwhile. Close that connection, or open it with read_only=True."
            )
        return DataError(f"Cannot open {self.path} as a DuckDB database: {first_line(error)}")


def _in_local_time(rows: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    columns = zip(map(quoted, rows.columns), map(str, rows.types), strict=True)
    casts = [f"{e}::TIMESTAMP AS {e}" for e, kind in columns if kind_of(kind) is ColumnKind.INSTANT]
    return rows.project(f"* REPLACE ({', '.join(casts)})") if casts else rows
