"""Which DuckDB or SQLite file a source means: a declared one, or one under the catalog folder."""

import os
from collections.abc import Iterable
from pathlib import Path, PurePath

from greenbook.core.errors import did_you_mean
from greenbook.metrics.errors import QueryError
from greenbook.metrics.sources.files.sqlite import file as sqlite
from greenbook.metrics.sources.settings import ConnectionSettings
from greenbook.metrics.specs.source import Source

_SUFFIXES = {"duckdb": (".duckdb", ".ddb", ".db"), "sqlite": sqlite.SUFFIXES}


class DatabaseFiles:
    """The files of one kind of database."""

    def __init__(self, kind: str) -> None:
        self._kind = kind
        self.declared: dict[Path, ConnectionSettings] = {}
        self.folder: Path | None = None

    def paths(self) -> list[Path]:
        return list(dict.fromkeys([*self.declared, *self._in_folder()]))

    def path_of(self, source: Source) -> Path:
        matches = _ending_in(source.place, self.declared)
        if not matches and self.folder:
            beside = Path(os.path.normpath(self.folder / source.place))
            if beside.is_relative_to(self.folder) and beside.is_file() and self._is_data(beside):
                return beside
            matches = _ending_in(source.place, self._in_folder())
        if len(matches) > 1:
            raise QueryError(
                f"{source} could be in {' or '.join(map(str, matches))}. Write more of the file's "
                "path in the source."
            )
        if not matches:
            names = [self.name_of(path) for path in self.paths()]
            also = f"put the file in {self.folder}" if self.folder else "call add_connection"
            raise QueryError(
                f"{source} is in a database that is not connected."
                f"{did_you_mean(source.place, names)} Add the path of {source.place} to "
                f"connections.yaml, or {also}."
            )
        return matches[0]

    def name_of(self, path: Path) -> str:
        """A short name that leads back to this file and no other."""
        if self.folder and path not in self.declared:
            name = path.relative_to(self.folder).as_posix()
            return path.as_posix() if _ending_in(name, self.declared) else name
        names = (PurePath(*path.parts[-count:]).as_posix() for count in range(1, len(path.parts)))
        return next(
            (name for name in names if len(_ending_in(name, self.declared)) == 1), path.as_posix()
        )

    def _in_folder(self) -> list[Path]:
        found: list[Path] = []
        for parent, folders, files in os.walk(self.folder) if self.folder else ():
            folders[:] = [name for name in folders if not name.startswith(".")]
            found += (Path(parent, name) for name in files if name.endswith(_SUFFIXES[self._kind]))
        return sorted(p for p in found if database_kind(p) == self._kind and self._is_data(p))

    def _is_data(self, path: Path) -> bool:
        """A logbook holds people's chats, so a bot reads it only if it is declared."""
        return self._kind != "sqlite" or not sqlite.is_logbook(path)


def database_kind(path: Path) -> str | None:
    """`duckdb`, `sqlite` or None, by the file's content: both kinds may end in .db."""
    if sqlite.is_sqlite(path):
        return "sqlite"
    try:
        with path.open("rb") as file:
            return "duckdb" if file.read(12)[8:] == b"DUCK" else None
    except OSError:
        return None


def _ending_in(name: str, paths: Iterable[Path]) -> list[Path]:
    parts = PurePath(name).parts
    return [path for path in paths if parts and path.parts[-len(parts) :] == parts]
