"""Every data file and SQLite table in one DuckDB, so that they can be joined."""

import shutil
import tempfile
import threading
import weakref
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import duckdb
import pyarrow as pa
from sqlglot import exp

from greenbook.core.errors import InputError
from greenbook.core.host import current_host
from greenbook.core.scratch import scratch_folder
from greenbook.core.text.printable import printable
from greenbook.metrics.errors import DataError
from greenbook.metrics.sources.backend import Backend, ColumnKind, Keys
from greenbook.metrics.sources.cancellation import StopCondition
from greenbook.metrics.sources.files import discovery, partitions
from greenbook.metrics.sources.files.cache import ParquetCache, file_version
from greenbook.metrics.sources.files.session import (
    Connection,
    connect,
    exact_path,
    kind_of,
    literal,
    quoted,
    stopping_on_ctrl_c,
)
from greenbook.metrics.sources.files.sqlite.file import SQLiteFile
from greenbook.metrics.sources.files.view import REFUSED, FileColumn, FilePart, View, merged_columns
from greenbook.metrics.sources.files.zones import moves_rows
from greenbook.metrics.sources.interrupts import holding, interruptible, interrupting
from greenbook.metrics.sources.limited import fetch_limited, limit_memory
from greenbook.metrics.specs.source import Source

_IMPORT_MEMORY = "1GB"


class FileBackend(Backend):
    """A source is declared by asking for its `table` or its `columns`."""

    dialect = "duckdb"

    def __init__(self, timeout: float | None = None) -> None:
        super().__init__(timeout)
        self._lock = threading.RLock()  # never held while a file is read or a query runs
        self._read_locks: dict[Source, threading.Lock] = defaultdict(threading.Lock)
        self._sqlite: dict[str, SQLiteFile] = {}
        self._names: dict[Source, str] = {}
        self._views: dict[Source, View] = {}
        # each with the version it describes
        self._floats: dict[Source, tuple[Hashable, frozenset[str]]] = {}
        self._notes_shown: set[str] = set()
        self._databases: dict[bool, Connection] = {}  # by whether its memory is limited
        self._temporary: Path | None = None

    def attach(self, name: str, file: SQLiteFile) -> None:
        """Say which file `sqlite://NAME/...` means."""
        with self._lock:
            self._sqlite[name] = file

    def table(self, source: Source) -> exp.Table:
        return exp.Table(this=exp.to_identifier(self._name(source), quoted=True))

    def columns(self, source: Source) -> Mapping[str, ColumnKind]:
        return {column.name: column.kind for column in self._view(source).columns}

    def float_columns(self, source: Source) -> frozenset[str]:
        version, known = self.version(source), self._floats.get(source)
        if not known or known[0] != version:
            with self._cursor([source]) as (cursor, _):
                found = cursor.execute(f"DESCRIBE {quoted(self._name(source))}").fetchall()
            names = frozenset(row[0] for row in found if row[1] in ("FLOAT", "DOUBLE"))
            known = self._floats[source] = version, names
        return known[1]

    def keys(self, source: Source) -> Keys:
        return self._sqlite[source.place].keys(source) if source.kind == "sqlite" else Keys()

    def version(self, source: Source) -> Hashable:
        return self._view(source).versions

    def problems(self, source: Source) -> Mapping[str, str]:
        return {c.name: c.problem for c in self._view(source).columns if c.problem}

    def notes(self, source: Source) -> list[str]:
        """Notes on what was skipped in reading the source."""
        return [note for part in self._view(source).parts for note in part.notes]

    def zone_moves_rows(self, source: Source, column: str, zone: str, unit: str) -> bool:
        """Whether any row's day (or hour) in this zone differs from the one written in it."""
        return any(moves_rows(part, column, zone, unit) for part in self._view(source).parts)

    def view_sql(self, source: Source) -> list[str]:
        if source.kind != "sqlite":
            return []
        query = "SELECT sql FROM sqlite_master WHERE type = 'view' AND name = ? COLLATE NOCASE"
        with self._sqlite[source.place].connected() as connection:
            return [text for (text,) in connection.execute(query, [source.table])]

    def tables(self) -> list[Source]:
        """The data files that were declared, and every table of the attached SQLite files."""
        with self._lock:
            found = [source for source in self._names if source.kind == "file"]
            attached = dict(self._sqlite)
        for name, file in attached.items():
            found += [Source("sqlite", name, table) for table in file.tables()]
        return found

    def run(self, query: exp.Query) -> pa.Table:
        with self._cursor(self._sources_of(query)) as (cursor, stop):
            sql = query.sql(self.dialect)
            return interruptible(lambda: cursor.sql(sql).to_arrow_table(), cursor.interrupt, stop)

    def run_limited(self, query: exp.Query, tables: Mapping[str, pa.Table]) -> pa.Table:
        with self._cursor(self._sources_of(query), is_limited=True) as (cursor, stop):
            return fetch_limited(cursor, query.sql(self.dialect), tables, stop)

    def close(self) -> None:
        self.cancel()
        with self._lock:
            while self._databases:
                self._databases.popitem()[1].close()
            if self._temporary:
                shutil.rmtree(self._temporary, ignore_errors=True)
            self._temporary = None
            self._views.clear()

    def _sources_of(self, query: exp.Query) -> list[Source]:
        if not isinstance(query, exp.Query):
            raise DataError("Files are read-only: only a query can run on them.")
        used = {table.name for table in query.find_all(exp.Table)}
        with self._lock:
            return [source for source, name in self._names.items() if name in used]

    def _name(self, source: Source) -> str:
        with self._lock:
            if source not in self._names:
                taken = {name.casefold() for name in self._names.values()}
                name = base = discovery.readable_name(source)
                count = 1
                while name.casefold() in taken:
                    count += 1
                    name = f"{base}_{count}"
                self._names[source] = name
            return self._names[source]

    def _folder(self) -> Path:
        with self._lock:
            if self._temporary is None:
                self._temporary = Path(tempfile.mkdtemp(prefix="greenbook-", dir=scratch_folder()))
                weakref.finalize(self, shutil.rmtree, self._temporary, ignore_errors=True)
            return self._temporary

    def _timeout_of(self, source: Source) -> float | None:
        return self._sqlite[source.place].timeout if source.kind == "sqlite" else self.timeout

    @contextmanager
    def _cursor(
        self, sources: list[Source], *, is_limited: bool = False
    ) -> Iterator[tuple[Connection, StopCondition]]:
        """Open a cursor on the sources' current data. The shortest of their timeouts applies."""
        for source in sources:
            self._view(source)
        timeouts = [self._timeout_of(source) for source in sources] or [self.timeout]
        try:
            with self._queries.track(min(filter(None, timeouts), default=None)) as stop:
                with self._lock:
                    if is_limited not in self._databases:
                        self._databases[is_limited] = self._locked_database(is_limited=is_limited)
                    cursor = self._databases[is_limited].cursor()
                with cursor, stopping_on_ctrl_c(cursor):
                    yield cursor, stop
        except duckdb.Error as error:
            if REFUSED in str(error):
                problem = str(error).partition(REFUSED)[2].split("\n")[0]
                raise InputError(problem) from None
            raise _failure("The query on the files", error) from error

    def _view(self, source: Source) -> View:
        """Looks at the files on every call, so that an edit is seen at once."""
        with self._lock:
            self._name(source)
            read_lock = self._read_locks[source]
        work = printable(f"Reading {source}")
        with self._queries.track(self._timeout_of(source), work) as stop, holding(read_lock, stop):
            try:
                versions = self._versions(source)
                view = self._views.get(source)
                if view and view.versions == versions and _files_exist(view):
                    return view
                parts = self._parts(source, versions, stop)
            except OSError as error:
                raise InputError(
                    f"Cannot read {source}: {error.strerror} ({error.filename})."
                ) from error
            except duckdb.Error as error:
                raise _failure(work, error) from error
            view = View(versions, parts, merged_columns(parts))
            with self._lock:
                self._views[source] = view
                self._databases.clear()  # queries that are running keep the old ones alive
                notes = dict.fromkeys(note for part in parts for note in part.notes)
                new_notes = [note for note in notes if note not in self._notes_shown]
                self._notes_shown.update(new_notes)
        for note in new_notes:
            current_host.get().notice(printable(note))
        return view

    def _versions(self, source: Source) -> tuple[tuple[str, str], ...]:
        if source.kind == "sqlite":
            file = self._sqlite[source.place]
            return ((str(file.path), file.version(source.table)),)
        return tuple((str(path), file_version(path)) for path in discovery.files_of(source))

    def _parts(
        self, source: Source, versions: tuple[tuple[str, str], ...], stop: StopCondition
    ) -> tuple[FilePart, ...]:
        parts, place = [], Path(source.place)
        is_folder = source.kind == "file" and place.is_dir()
        with ExitStack() as held:
            connection = None  # opening one takes longer than all else for a cached file
            for name, version in versions:
                stop.check()
                path = Path(name)
                is_parquet = is_folder or path.suffix.lower() in partitions.PARQUET_SUFFIXES
                if source.kind == "file" and is_parquet:
                    connection = connection or held.enter_context(
                        _stoppable(connect(self._folder() / "describe"), stop)
                    )
                    parts.append(_parquet(path, connection))
                else:
                    make = partial(self._convert, source, path, stop)
                    parts.append(
                        ParquetCache(self._folder()).part(path, source.table, version, make)
                    )
        if source.kind == "sqlite":
            return tuple(parts)
        found = partitions.with_partition_columns(parts, discovery.root_of(source))
        if is_folder:
            partitions.check_one_table(place, found)
        return found

    def _convert(self, source: Source, path: Path, stop: StopCondition, scratch: Path) -> FilePart:
        with _stoppable(connect(scratch / "spill", str(scratch / "cells.db")), stop) as connection:
            connection.execute(f"SET memory_limit = '{_IMPORT_MEMORY}'")
            connection.execute("PRAGMA disable_checkpoint_on_shutdown")
            if source.kind == "sqlite":
                from greenbook.metrics.sources.files.sqlite.copy import copy_table

                return copy_table(self._sqlite[source.place], source, scratch, connection, stop)
            from greenbook.metrics.sources.files.convert import convert

            return convert(path, source.table, scratch, connection)

    def _locked_database(self, *, is_limited: bool) -> Connection:
        """Open a database that can read only the known files.

        DuckDB cannot widen that list later, so a new or changed source needs a new database.
        """
        database = connect(Path(tempfile.mkdtemp(dir=self._folder())))
        if is_limited:
            limit_memory(database)
        views = {source: view for source, view in self._views.items() if _files_exist(view)}
        for source, view in views.items():
            try:
                database.execute(f"CREATE VIEW {quoted(self._names[source])} AS {view.sql()}")
            except (duckdb.BinderException, duckdb.InvalidInputException):
                del self._views[source]  # changed since it was used; read again when it next is
        paths = [part.parquet for view in views.values() for part in view.parts]
        allowed = ", ".join(map(literal, {*paths, *map(exact_path, paths)}))
        database.execute(
            f"SET allowed_paths = [{allowed}]; SET enable_external_access = false; "
            "SET lock_configuration = true"
        )
        return database


@contextmanager
def _stoppable(connection: Connection, stop: StopCondition) -> Iterator[Connection]:
    with connection, interrupting(connection.interrupt, stop), stopping_on_ctrl_c(connection):
        yield connection


def _parquet(path: Path, connection: Connection) -> FilePart:
    try:
        found = connection.execute(
            "DESCRIBE FROM read_parquet(?, hive_partitioning = false)", [exact_path(path)]
        ).fetchall()
    except (duckdb.InvalidInputException, duckdb.IOException) as error:
        raise InputError(f"{path} cannot be read as Parquet: {error}") from error
    columns = (
        FileColumn(name, kind_of(kind), in_nanoseconds=kind.endswith("_NS") and "STAMP" in kind)
        for name, kind, *_ in found
    )
    return FilePart(str(path), str(path), tuple(columns))


def _files_exist(view: View) -> bool:
    return all(Path(part.parquet).exists() for part in view.parts)


def _failure(work: str, error: duckdb.Error) -> DataError:
    reason = str(error).split("\n\nLINE")[0]
    return DataError(f"{work} failed: {printable(reason)}")
