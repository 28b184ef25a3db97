"""The databases that sources may name. Nothing connects until a source is used."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Hashable
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Self

from greenbook.core.errors import InputError
from greenbook.metrics.errors import DataError, QueryError
from greenbook.metrics.sources.backend import Backend
from greenbook.metrics.sources.database import Database
from greenbook.metrics.sources.database_files import DatabaseFiles
from greenbook.metrics.sources.duckdb import DuckDBBackend
from greenbook.metrics.sources.files.discovery import tables_in
from greenbook.metrics.sources.files.sqlite.file import SQLiteFile
from greenbook.metrics.sources.settings import (
    FILE_KINDS,
    ConnectionSettings,
    checked_settings,
    parse_timeout,
    read_settings,
)
from greenbook.metrics.specs.source import Source
from greenbook.metrics.stamps import stamp

if TYPE_CHECKING:
    from greenbook.metrics.sources.files.backend import FileBackend


def connections_file(folder: Path) -> Path | None:
    return next(
        filter(Path.exists, (folder / "connections.yaml", folder / "connections.yml")), None
    )


class ConnectionManager:
    """`query_timeout` is in seconds, for data files and each connection with none of its own."""

    def __init__(self, *, query_timeout: float | None = None) -> None:
        self._lock = threading.RLock()
        self._timeout = self._own_timeout = parse_timeout(query_timeout)
        self._database_files = {kind: DatabaseFiles(kind) for kind in FILE_KINDS}
        self._duckdbs: dict[Path, DuckDBBackend] = {}
        self._settings: dict[str, ConnectionSettings] = {}
        self._servers: dict[str, Database] = {}
        self._files: FileBackend | None = None
        self._folder: Path | None = None
        self._added: list[ConnectionSettings] = []  # by code, so they outlast a change to the file
        self._dbt: dict[Hashable, Database] = {}
        self._retired: list[Backend] = []
        self._locate: Callable[[], tuple[Path | None, Path | None]] = lambda: (None, None)
        """Gives the catalog's folder and the file of connections, as they are now."""
        self._stamp: Hashable = (None, stamp([]))
        self.version = 0
        """Goes up whenever a source may have come to mean another database."""

    @classmethod
    def from_yaml(cls, path: str | os.PathLike[str]) -> Self:
        manager, file = cls(), Path(path).expanduser().absolute()
        manager._locate = lambda: (None, file)
        manager.follow()
        return manager

    @classmethod
    def for_catalog(cls, folder: str | os.PathLike[str]) -> Self:
        """The folder's `connections.yaml`, if any. Other database files are looked for in it."""
        manager, given = cls(), Path(folder).expanduser().absolute()
        manager._locate = lambda: (root := given.resolve(), connections_file(root))
        manager.follow()
        return manager

    def follow(self) -> None:
        """Read the file of connections again if it has changed. While it is broken, this raises."""
        with self._lock:
            folder, path = self._locate()
            if (now := (folder, stamp([path] if path else []))) == self._stamp:
                return
            read, file = ConnectionManager(), read_settings(path) if path else None
            for line, settings in file.connections if file else ():
                try:
                    read._add(settings)
                except InputError as error:
                    raise InputError(f"{path}:{line}: {error}") from None
            for settings in self._added:
                read._add(settings)
            self._timeout = file.timeout if file and file.timeout is not None else self._own_timeout
            self._adopt(read, folder)
            self._stamp = now

    def reset(self) -> None:
        """Forget the connections that code added, and all that is known of their tables."""
        with self._lock:
            self._added, self._stamp = [], None
            self.follow()

    def add_connection(self, kind: str, /, **settings: object) -> None:
        checked = checked_settings(kind, settings, Path.cwd())
        with self._lock:
            self._add(checked)
            self._added.append(checked)

    def backend_for(self, source: Source) -> Backend:
        """Data files and SQLite files share one backend, so that they can join."""
        with self._lock:
            if source.kind == "file":
                return self._file_backend()
            if source.kind not in FILE_KINDS:
                if source.kind in self._settings:
                    return self._server(source.kind)
                raise QueryError(
                    f"{source} is in a database that is not connected. Add a {source.kind} "
                    f"connection to connections.yaml, or call add_connection('{source.kind}', ...)."
                )
            files = self._database_files[source.kind]
            path = files.path_of(source)
            if source.kind == "duckdb":
                return self._duckdb(path)
            backend, timeout = self._file_backend(), self._timeout_of(files.declared.get(path))
            backend.attach(source.place, SQLiteFile(path, timeout))
            return backend

    def declared(self) -> list[ConnectionSettings]:
        with self._lock:
            files = (each.declared.values() for each in self._database_files.values())
            return [*chain.from_iterable(files), *self._settings.values()]

    def dbt_database(self, settings: ConnectionSettings, time_zone: str | None) -> Database:
        """A DuckDB file or a Postgres server that works in the zone that dbt's session has.

        That is a file's `time_zone`, or else the database's own. Instants come as local times.
        """
        key = settings.kind, frozenset(settings.values.items()), time_zone
        with self._lock:
            if key not in self._dbt:
                if settings.kind == "duckdb":
                    path = Path(settings.values["path"])
                    self._dbt[key] = DuckDBBackend(path, time_zone=time_zone, is_local=True)
                else:
                    from greenbook.metrics.sources.postgres import LocalPostgresBackend

                    self._dbt[key] = LocalPostgresBackend(**settings.values)
            self._dbt[key].timeout = self._timeout_of(settings)
            return self._dbt[key]

    def sources(self) -> list[Source]:
        """Every table of every connection, and of the catalog folder's files."""
        with self._lock:
            paths = self._database_files["duckdb"].paths()
            databases = [*map(self._duckdb, paths), *map(self._server, self._settings)]
        found = [source for database in databases for source in database.tables()]
        found += self._sqlite_tables()
        if self._folder:
            found += tables_in(self._folder)
        return found

    def refresh(self) -> None:
        """Forget what is known of tables' columns, which is otherwise kept for a few seconds."""
        for database in self._databases():
            database.refresh()

    def cancel(self) -> None:
        """Stop every running query, from any thread. A `Cancellation` stops only some."""
        for backend in self._backends():
            backend.cancel()

    def close(self) -> None:
        """Close files and servers. A later query connects again."""
        with ExitStack() as calls:  # so that the rest still close if one fails
            for backend in self._backends():
                calls.callback(backend.close)
            self._files = None

    close_all = close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        paths = [str(path) for files in self._database_files.values() for path in files.declared]
        return f"ConnectionManager({', '.join([*paths, *self._settings])})"

    def _add(self, settings: ConnectionSettings) -> None:
        if files := self._database_files.get(settings.kind):
            files.declared[Path(settings.values["path"])] = settings
            for path in self._duckdbs:
                self._duckdb(path)  # its name or timeout may have changed
        elif settings.kind in self._settings:
            raise InputError(
                f"There is a {settings.kind} connection already, and a source could not say "
                "which it means. Keep one."
            )
        else:
            self._settings[settings.kind] = settings

    def _adopt(self, read: ConnectionManager, folder: Path | None) -> None:
        """Backends that fall out of use close at the next change, so that their queries can end."""
        for backend in self._retired:
            backend.close()
        changed = [e for e in self._servers if self._settings[e] != read._settings.get(e)]
        self._retired = [*self._duckdbs.values(), *self._dbt.values()]
        self._retired += [*map(self._servers.pop, changed), *filter(None, [self._files])]
        self._duckdbs, self._dbt, self._files = {}, {}, None
        self._database_files, self._settings = read._database_files, read._settings
        self._folder = folder
        for files in self._database_files.values():
            files.folder = folder
        for kind, server in self._servers.items():
            server.timeout = self._timeout_of(self._settings[kind])
        self.version += 1

    def _timeout_of(self, settings: ConnectionSettings | None) -> float | None:
        return self._timeout if settings is None or settings.timeout is None else settings.timeout

    def _sqlite_tables(self) -> list[Source]:
        files = self._database_files["sqlite"]
        with self._lock:
            names = {path: files.name_of(path) for path in files.paths()}
        found = []
        for path, name in names.items():
            try:
                found += [Source("sqlite", name, table) for table in SQLiteFile(path).tables()]
            except DataError:
                if path in files.declared:  # an undeclared file in the folder may be anything
                    raise
        return found

    def _databases(self) -> list[Database]:
        with self._lock:
            return [*self._duckdbs.values(), *self._servers.values(), *self._dbt.values()]

    def _backends(self) -> list[Backend]:
        return [*self._databases(), *filter(None, [self._files]), *self._retired]

    def _file_backend(self) -> FileBackend:
        from greenbook.metrics.sources.files.backend import FileBackend

        with self._lock:
            if self._files is None:
                self._files = FileBackend(self._timeout)
            return self._files

    def _server(self, kind: str) -> Database:
        """The drivers are optional and slow to load, so each is imported when it is needed."""
        settings = self._settings[kind]
        if kind not in self._servers and kind == "postgres":
            from greenbook.metrics.sources.postgres import PostgresBackend

            self._servers[kind] = PostgresBackend(**settings.values)
        elif kind not in self._servers:
            from greenbook.metrics.sources.spark import SparkBackend

            self._servers[kind] = SparkBackend(settings.config, **settings.values)
        self._servers[kind].timeout = self._timeout_of(settings)
        return self._servers[kind]

    def _duckdb(self, path: Path) -> DuckDBBackend:
        files = self._database_files["duckdb"]
        backend = self._duckdbs[path] = self._duckdbs.get(path) or DuckDBBackend(path)
        backend.name = files.name_of(path)
        backend.timeout = self._timeout_of(files.declared.get(path))
        return backend
