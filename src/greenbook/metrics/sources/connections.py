"""The databases that sources may name. Nothing connects until a source is used."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Self

from greenbook.core.errors import InputError, did_you_mean
from greenbook.metrics.errors import QueryError
from greenbook.metrics.sources.backend import Backend
from greenbook.metrics.sources.database import Database
from greenbook.metrics.sources.duckdb import DuckDBBackend
from greenbook.metrics.sources.settings import Settings, checked, read_settings
from greenbook.metrics.specs.model import Source

if TYPE_CHECKING:
    from greenbook.metrics.sources.files.backend import FileBackend

_DUCKDB_SUFFIXES = (".duckdb", ".ddb", ".db")


class ConnectionManager:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._declared: list[Path] = []
        self._duckdbs: dict[Path, DuckDBBackend] = {}
        self._settings: dict[str, Settings] = {}
        self._servers: dict[str, Database] = {}
        self._files: FileBackend | None = None
        self._folder: Path | None = None

    @classmethod
    def from_yaml(cls, path: str | os.PathLike[str]) -> Self:
        manager = cls()
        for line, settings in read_settings(Path(path).expanduser()):
            try:
                manager._add(settings)
            except InputError as error:
                raise InputError(f"{path}:{line}: {error}") from None
        return manager

    @classmethod
    def for_catalog(cls, folder: str | os.PathLike[str]) -> Self:
        """The folder's `connections.yaml`, if any. Other DuckDB files are looked for in it."""
        root = Path(folder).expanduser().resolve()
        files = (root / "connections.yaml", root / "connections.yml")
        manager = next((cls.from_yaml(file) for file in files if file.exists()), None) or cls()
        manager._folder = root
        return manager

    def add_connection(self, kind: str, /, **settings: object) -> None:
        self._add(checked(kind, settings, Path.cwd()))

    def backend_for(self, source: Source) -> Backend:
        with self._lock:
            if source.kind == "file":
                return self._file_backend()
            if source.kind == "duckdb":
                return self._duckdb(self._path_of(source))
            if source.kind not in self._settings:
                raise QueryError(
                    f"{source} is in a database that is not connected. Add a {source.kind} "
                    f"connection to connections.yaml, or call add_connection('{source.kind}', ...)."
                )
            return self._server(source.kind)

    def sources(self) -> list[Source]:
        """Every table of every connection, and of the catalog folder's files."""
        with self._lock:
            paths = dict.fromkeys([*self._declared, *self._in_folder()])
            databases = [*map(self._duckdb, paths), *map(self._server, self._settings)]
        found = [source for database in databases for source in database.tables()]
        if self._folder:
            found += self._file_backend().tables_in(self._folder)
        return found

    def refresh(self) -> None:
        """Forget what is known of tables' columns, which is otherwise kept for a few seconds."""
        for database in self._databases():
            database.refresh()

    def cancel(self) -> None:
        """Stop every running query, from any thread."""
        self._each(lambda backend: backend.cancel)

    def close(self) -> None:
        """Let go of files and servers. A later query connects again."""
        try:
            self._each(lambda backend: backend.close)
        finally:
            self._files = None

    close_all = close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"ConnectionManager({', '.join([*map(str, self._declared), *self._settings])})"

    def _add(self, settings: Settings) -> None:
        with self._lock:
            if settings.kind == "duckdb":
                if (path := Path(settings.values["path"])) not in self._declared:
                    self._declared.append(path)
                for backend in self._duckdbs.values():
                    backend.name = self._name_of(backend.path)
            elif settings.kind in self._settings:
                raise InputError(
                    f"There is a {settings.kind} connection already, and a source could not say "
                    "which it means. Keep one."
                )
            else:
                self._settings[settings.kind] = settings

    def _databases(self) -> list[Database]:
        with self._lock:
            return [*self._duckdbs.values(), *self._servers.values()]

    def _each(self, method: Callable[[Backend], Callable[[], None]]) -> None:
        with ExitStack() as calls:  # so that one failure does not spare the rest
            for backend in (*self._databases(), self._files):
                if backend is not None:
                    calls.callback(method(backend))

    def _file_backend(self) -> FileBackend:
        from greenbook.metrics.sources.files.backend import FileBackend

        with self._lock:
            if self._files is None:
                self._files = FileBackend()
            return self._files

    def _server(self, kind: str) -> Database:
        if kind not in self._servers:
            values, config = self._settings[kind].values, self._settings[kind].config
            if kind == "postgres":
                from greenbook.metrics.sources.postgres import PostgresBackend

                self._servers[kind] = PostgresBackend(**values)
            else:
                from greenbook.metrics.sources.spark import SparkBackend

                master, remote = values.get("master"), values.get("remote")
                self._servers[kind] = SparkBackend(master, remote, config)
        return self._servers[kind]

    def _duckdb(self, path: Path) -> DuckDBBackend:
        if path not in self._duckdbs:
            self._duckdbs[path] = DuckDBBackend(path)
            self._duckdbs[path].name = self._name_of(path)
        return self._duckdbs[path]

    def _path_of(self, source: Source) -> Path:
        matches = _ending_in(source.place, self._declared)
        if not matches and self._folder:
            beside = Path(os.path.normpath(self._folder / source.place))
            if beside.is_relative_to(self._folder) and beside.is_file():
                return beside
            matches = _ending_in(source.place, self._in_folder())
        if len(matches) > 1:
            raise QueryError(
                f"{source} could be in {' or '.join(map(str, matches))}. Write more of the file's "
                "path in the source."
            )
        if not matches:
            names = [self._name_of(path) for path in (*self._declared, *self._in_folder())]
            also = f"put the file in {self._folder}" if self._folder else "call add_connection"
            raise QueryError(
                f"{source} is in a database that is not connected."
                f"{did_you_mean(source.place, names)} Add the path of {source.place} to "
                f"connections.yaml, or {also}."
            )
        return matches[0]

    def _name_of(self, path: Path) -> str:
        """A short name that leads back to this file and no other."""
        if self._folder and path not in self._declared:
            name = path.relative_to(self._folder).as_posix()
            return path.as_posix() if _ending_in(name, self._declared) else name
        names = (PurePath(*path.parts[-count:]).as_posix() for count in range(1, len(path.parts)))
        return next(
            (name for name in names if len(_ending_in(name, self._declared)) == 1), path.as_posix()
        )

    def _in_folder(self) -> list[Path]:
        found: list[Path] = []
        for parent, folders, files in os.walk(self._folder) if self._folder else ():
            folders[:] = [name for name in folders if not name.startswith(".")]
            found += (Path(parent, name) for name in files if name.endswith(_DUCKDB_SUFFIXES))
        return sorted(filter(_is_duckdb, found))


def _ending_in(name: str, paths: list[Path]) -> list[Path]:
    parts = PurePath(name).parts
    return [path for path in paths if parts and path.parts[-len(parts) :] == parts]


def _is_duckdb(path: Path) -> bool:
    """SQLite's files end in .db as well."""
    try:
        with path.open("rb") as file:
            return file.read(12)[8:] == b"DUCK"
    except OSError:
        return False
