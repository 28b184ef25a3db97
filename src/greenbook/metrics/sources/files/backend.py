"""Every file source in one DuckDB, so that they can be joined."""

import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pyarrow as pa
from sqlglot import exp

from greenbook.core.errors import InputError
from greenbook.core.host import current_host
from greenbook.core.printable import printable
from greenbook.metrics.errors import DataError
from greenbook.metrics.sources.backend import Kind
from greenbook.metrics.sources.files import finding
from greenbook.metrics.sources.files.cache import Cache, stamp
from greenbook.metrics.sources.files.model import Column, Part
from greenbook.metrics.sources.files.session import (
    Connection,
    connect,
    exact_path,
    kind_of,
    literal,
    quoted,
    stopping_on_ctrl_c,
)
from greenbook.metrics.sources.files.view import REFUSED, View, merged_columns
from greenbook.metrics.sources.interrupts import interruptible
from greenbook.metrics.specs.model import Source

tables_in = finding.tables_in

_IMPORT_MEMORY = "1GB"


class FileBackend:
    """A source is declared by asking for its `table` or its `columns`."""

    dialect = "duckdb"
    tables_in = staticmethod(finding.tables_in)

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._names: dict[Source, str] = {}
        self._views: dict[Source, View] = {}
        self._said: set[str] = set()
        self._running: set[Connection] = set()
        self._database: Connection | None = None
        self._temporary: Path | None = None

    def table(self, source: Source) -> exp.Table:
        return exp.Table(this=exp.to_identifier(self._name(source), quoted=True))

    def columns(self, source: Source) -> Mapping[str, Kind]:
        return {column.name: column.kind for column in self._view(source).columns}

    def problems(self, source: Source) -> Mapping[str, str]:
        """The columns that a query may not use, each with the reason and the fix."""
        return {c.name: c.problem for c in self._view(source).columns if c.problem}

    def notes(self, source: Source) -> list[str]:
        """What was passed over in reading the source."""
        return [note for part in self._view(source).parts for note in part.notes]

    def tables(self) -> list[Source]:
        return list(self._names)

    def run(self, query: exp.Query) -> pa.Table:
        if not isinstance(query, exp.Query):
            raise DataError("Files are read-only: only a query can run on them.")
        used = {table.name for table in query.find_all(exp.Table)}
        try:
            with self._lock:
                for source, name in self._names.items():
                    if name in used:
                        self._view(source)
                database = self._database = self._database or self._locked_database()
                cursor = database.cursor()
            with self._working(cursor):
                sql = query.sql(self.dialect)
                return interruptible(lambda: cursor.sql(sql).to_arrow_table(), cursor.interrupt)
        except duckdb.Error as error:
            if REFUSED in str(error):
                problem = str(error).partition(REFUSED)[2].split("\n")[0]
                raise InputError(problem) from None
            raise _failure("The query on the files", error) from error

    def cancel(self) -> None:
        for connection in self._running.copy():
            try:
                connection.interrupt()
            except duckdb.ConnectionException:
                continue  # it has just finished

    def close(self) -> None:
        self.cancel()
        with self._lock:
            if self._database:
                self._database.close()
            if self._temporary:
                shutil.rmtree(self._temporary, ignore_errors=True)
            self._database = self._temporary = None
            self._views.clear()

    def _name(self, source: Source) -> str:
        with self._lock:
            if source not in self._names:
                taken = {name.casefold() for name in self._names.values()}
                name = base = finding.readable_name(source)
                count = 1
                while name.casefold() in taken:
                    count += 1
                    name = f"{base}_{count}"
                self._names[source] = name
            return self._names[source]

    def _folder(self) -> Path:
        if self._temporary is None:
            self._temporary = Path(tempfile.mkdtemp(prefix="greenbook-"))
            weakref.finalize(self, shutil.rmtree, self._temporary, ignore_errors=True)
        return self._temporary

    @contextmanager
    def _working(self, connection: Connection) -> Iterator[Connection]:
        self._running.add(connection)
        try:
            with connection, stopping_on_ctrl_c(connection):
                yield connection
        finally:
            self._running.discard(connection)

    def _view(self, source: Source) -> View:
        """Looks at the files on every call, so that an edit is seen at once."""
        with self._lock:
            self._name(source)
            try:
                versions = tuple((str(path), stamp(path)) for path in finding.files_of(source))
                view = self._views.get(source)
                if view and view.versions == versions and _is_there(view):
                    return view
                self._views.pop(source, None)
                self._database = None  # queries that are running keep the old one alive
                parts = tuple(self._part(Path(p), source.table, v) for p, v in versions)
            except OSError as error:
                raise InputError(
                    f"Cannot read {source}: {error.strerror} ({error.filename})."
                ) from error
            except duckdb.Error as error:
                raise _failure(f"Reading {source}", error) from error
            view = self._views[source] = View(versions, parts, merged_columns(parts))
            for note in (note for part in parts for note in part.notes):
                if note not in self._said:
                    self._said.add(note)
                    current_host.get().notice(printable(note))
            return view

    def _part(self, path: Path, sheet: str, version: str) -> Part:
        if path.suffix.lower() in (".parquet", ".pq"):
            return self._parquet(path)

        def make(scratch: Path) -> Part:
            from greenbook.metrics.sources.files.convert import convert

            with self._working(connect(scratch / "spill", str(scratch / "cells.db"))) as connection:
                connection.execute(f"SET memory_limit = '{_IMPORT_MEMORY}'")
                connection.execute("PRAGMA disable_checkpoint_on_shutdown")
                return convert(path, sheet, scratch, connection)

        return Cache(self._folder()).part(path, sheet, version, make)

    def _parquet(self, path: Path) -> Part:
        with self._working(connect(self._folder() / "describe")) as connection:
            try:
                found = connection.execute(
                    "DESCRIBE FROM read_parquet(?, hive_partitioning = false)", [exact_path(path)]
                ).fetchall()
            except (duckdb.InvalidInputException, duckdb.IOException) as error:
                raise InputError(f"{path} cannot be read as Parquet: {error}") from error
        return Part(str(path), str(path), tuple(Column(row[0], kind_of(row[1])) for row in found))

    def _locked_database(self) -> Connection:
        """A lock cannot be widened, so a new or changed source takes a new database."""
        database = connect(Path(tempfile.mkdtemp(dir=self._folder())))
        views = {source: view for source, view in self._views.items() if _is_there(view)}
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


def _is_there(view: View) -> bool:
    return all(Path(part.parquet).exists() for part in view.parts)


def _failure(work: str, error: duckdb.Error) -> DataError:
    if isinstance(error, duckdb.InterruptException):
        return DataError(f"{work} was cancelled.")
    reason = str(error).split("\n\nLINE")[0]
    return DataError(f"{work} failed: {printable(reason)}")
