"""The tables that a file, a folder, a database or a schema holds."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from greenbook.core.errors import GreenbookError, InputError
from greenbook.metrics.errors import suggestion
from greenbook.metrics.sources.connections import ConnectionManager
from greenbook.metrics.sources.database_files import database_kind
from greenbook.metrics.sources.files.discovery import files_of, tables_in
from greenbook.metrics.sources.files.sqlite import file as sqlite
from greenbook.metrics.specs.source import Source, parse_source
from greenbook.metrics.sql.table import SourceTable

_DATABASES = (".duckdb", ".ddb", ".db", *sqlite.SUFFIXES)
_WORKBOOKS = (".xlsx", ".xlsm", ".xls")
_SCHEMA = re.compile(r"(postgres|postgresql|spark)://([^/@:]+)(?:/([^/]*))?", re.IGNORECASE)
_PERIOD = re.compile(r"(?<!\d)(?:19|20)\d\d(?:[-_]?(?:[qQ]\d|\d\d)){0,2}(?!\d)")


@dataclass(frozen=True)
class Input:
    """`address` is the table's `source`, as a spec in the catalog's folder writes it."""

    title: str
    address: str
    source: Source
    table: SourceTable


class Inputs:
    """Opens the tables to draft from.

    An unreadable file is an error if it was named, and is skipped with a note if it was only found
    in a folder.
    """

    def __init__(self, folder: Path, connections: ConnectionManager, views: bool = False) -> None:
        self._folder, self._connections, self._takes_views = folder, connections, views
        self.notes: list[str] = []
        self.databases: list[Source] = []
        """Each database file, by its whole path."""

    def read(self, locations: Sequence[str]) -> list[Input]:
        found = {each.address: each for place in locations for each in self._read(place)}
        if not found:
            reasons = "".join(f" {note}" for note in self.notes[:3])
            raise InputError(
                f"{' and '.join(locations)} has no tables.{reasons} Name a data file, a folder of "
                "them or a database."
            )
        return self._combined(list(found.values()))

    def _read(self, place: str) -> Iterator[Input]:
        path = Path(place).expanduser()
        if "://" in place:
            yield from self._schema(place)
        elif path.is_dir():
            yield from self._files(tables_in(path.resolve()))
            for file in sorted(path.iterdir()):
                if _is_database(file):
                    with self._or_left_out(file.name):
                        yield from self._database(file)
        elif path.suffix.lower() in _DATABASES:
            yield from self._database(path)
        elif len(sheets := _sheets(path)) > 1:
            yield from self._files(sheets)
        else:
            yield self._file(parse_source(place))

    def _files(self, sources: Sequence[Source]) -> Iterator[Input]:
        for source in sources:
            with self._or_left_out(title_of(str(source))):
                yield self._file(source)

    @contextmanager
    def _or_left_out(self, name: str) -> Iterator[None]:
        try:
            yield
        except GreenbookError as error:
            self.notes.append(f"The draft leaves out {name}. {error}")

    def _file(self, source: Source) -> Input:
        address = Source("file", path_from(self._folder, Path(source.place)), source.table)
        table = SourceTable(source, self._connections.backend_for(source))
        return Input(title_of(str(source)), str(address), source, table)

    def _database(self, path: Path) -> Iterator[Input]:
        path = path.resolve()
        if not path.is_file():
            raise InputError(f"There is no file {path}. Check the path.")
        if not (kind := database_kind(path)):
            raise InputError(f"{path} is neither a SQLite nor a DuckDB database. Check the file.")
        if any(
            Path(each.place).name == path.name and each.place != str(path)
            for each in self.databases
        ):
            raise InputError(f"Two of the databases are called {path.name}. Rename one of them.")
        self._connections.add_connection(kind, path=str(path))
        if kind == "sqlite":
            database = Source("sqlite", str(path))
            file = sqlite.SQLiteFile(path)
            sources = [replace(database, table=name) for name in file.tables()]
            views = [replace(database, table=name) for name in file.views()]
        else:
            database = Source("duckdb", str(path))
            backend = self._connections.backend_for(database)
            sources, views = backend.tables(), backend.views()
        self.databases.append(database)
        is_inside = path.is_relative_to(self._folder)
        place = path.relative_to(self._folder).as_posix() if is_inside else path.name
        yield from self._tables(database, self._chosen(sources, views), place)

    def _schema(self, address: str) -> Iterator[Input]:
        if not (found := _SCHEMA.fullmatch(address)):
            # The text is not repeated: a server's address may hold a password.
            raise InputError(
                "Name a database file by its path, and a schema as postgres://SCHEMA or "
                "spark://DATABASE. A server's address belongs in connections.yaml."
            )
        schema = parse_source(f"{found[1]}://{found[2]}/{found[3] or '*'}")
        backend = self._connections.backend_for(schema)
        known = backend.tables()
        sources = [each for each in known if each.place == schema.place]
        if not sources:
            hint = suggestion(schema.place, dict.fromkeys(each.place for each in known))
            raise InputError(f"There are no tables in {schema.kind}://{schema.place}.{hint}")
        chosen = [schema] if found[3] else self._chosen(sources, backend.views())
        yield from self._tables(schema, chosen, schema.place)

    def _chosen(self, sources: list[Source], views: Sequence[Source]) -> list[Source]:
        """A view repeats its tables' figures under other names, so it is drafted only at need."""
        tables = [each for each in sources if each not in views]
        if self._takes_views or len(tables) in (0, len(sources)):
            return sources
        self.notes.append("The draft leaves out views. To draft them, use `metrics init --views`.")
        return tables

    def _tables(self, database: Source, sources: Sequence[Source], place: str) -> Iterator[Input]:
        backend = self._connections.backend_for(database)
        for source in sources:
            address = f"{database.kind}://{place}/{source.table}"
            with self._or_left_out(source.table):
                yield Input(source.table, address, source, SourceTable(source, backend))

    def _combined(self, inputs: list[Input]) -> list[Input]:
        """Files such as `sales_2023.csv` and `sales_2024.csv` are one table."""
        groups: dict[tuple[str, ...], list[Input]] = {}
        for each in inputs:
            source = each.source
            path = Path(source.place)
            pattern = str(path.with_name(_PERIOD.sub("[12]*", path.name, count=1)))
            is_part = source.kind == "file" and pattern != source.place
            key = (pattern, source.table, *each.table.columns) if is_part else (each.address,)
            groups.setdefault(key, []).append(each)
        found = []
        for key, parts in groups.items():
            whole = Source("file", key[0], parts[0].source.table)
            with suppress(GreenbookError):  # parts that do not fit together stay apart
                paths = {Path(part.source.place) for part in parts}
                if len(parts) > 1 and set(files_of(whole)) == paths:
                    found.append(self._file(whole))
                    continue
            found += parts
        return found


def title_of(place: str) -> str:
    path = Path(place.rpartition("://")[2])
    if sheet := re.fullmatch(r"(.+?)\.xls[xmb]?#(.+)", path.name, re.IGNORECASE):
        return f"{sheet[1]} {sheet[2]}"
    stem = Path(path.name.removesuffix(".gz")).stem
    if "[12]*" in stem:
        return stem.replace("[12]*", "").strip("-_ ") or path.parent.name
    return stem


def path_from(folder: Path, file: Path) -> str:
    """Return the file's path, relative to `folder` if the two are near enough to move together."""
    is_near = any(file.is_relative_to(each) for each in (folder, folder.parent) if each.name)
    return Path(os.path.relpath(file, folder) if is_near else file).as_posix()


def _is_database(path: Path) -> bool:
    """A logbook holds people's chats, so it is drafted only if it is named."""
    is_named_so = path.suffix.lower() in _DATABASES and not path.name.startswith(".")
    kind = is_named_so and database_kind(path)
    return kind == "duckdb" or (kind == "sqlite" and not sqlite.is_logbook(path))


def _sheets(path: Path) -> list[Source]:
    if path.suffix.lower() not in _WORKBOOKS or not path.is_file():
        return []
    from greenbook.metrics.sources.files.workbook import table_sheets

    place = str(path.parent.resolve() / path.name)
    return [Source("file", place, sheet) for sheet in table_sheets(path)]
