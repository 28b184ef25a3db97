"""A SQLite file, opened read-only: its tables, their keys, and when they change.

Only SQLite itself opens the file. Closing a plain `open()` of it would drop the POSIX locks that
the program's own connections hold.
"""

import hashlib
import os
import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path

from greenbook.core.logbook.migrations import APPLICATION_ID as LOGBOOK_ID
from greenbook.core.text.printable import printable
from greenbook.metrics.errors import DataError, suggestion
from greenbook.metrics.sources.backend import ForeignKey, Keys, spelt_as
from greenbook.metrics.specs.source import Source

SUFFIXES = (".sqlite", ".sqlite3", ".db", ".db3", ".s3db")

_READER_VERSION = 2  # raise it whenever some table would be read differently
_LOCK_WAIT_SECONDS = 5
# Full-text and R*Tree indexes keep their data in tables with these endings.
_INDEX_TABLE = re.compile(
    r"(.+)_(?:data|idx|content|docsize|config|segdir|segments|stat|node|parent|rowid)"
)
_READS_THE_CLOCK = re.compile(
    r"""['"]now['"]|\bcurrent_(date|time)|\bstrftime\s*\(\s*'[^']*'\s*\)"""
    r"|\b(date|time|datetime|julianday|unixepoch)\s*\(\s*\)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class SQLiteFile:
    path: Path
    timeout: float | None = None

    @contextmanager
    def connected(self) -> Iterator[sqlite3.Connection]:
        """Open a connection in one transaction, so that the block reads a single snapshot."""
        if not self.path.is_file():
            raise DataError(f"There is no SQLite file {self.path}. Check the path.")
        real = self.path.resolve()
        # Reading in WAL mode makes files beside the database, which this folder would not allow.
        is_read_only = not (os.access(real.parent, os.W_OK) or _log_of(real).exists())
        try:
            with closing(_connect(real, immutable=is_read_only and _is_wal(real))) as connection:
                connection.execute("BEGIN")
                yield connection
        except sqlite3.Error as error:
            if "locked" in str(error):
                raise DataError(
                    f"{self.path} is locked by a writer. Try again when it has finished, or put "
                    "the database in WAL mode, in which readers never wait."
                ) from error
            raise DataError(
                f"Cannot read {self.path} as a SQLite database: {printable(str(error))}."
            ) from error

    def tables(self) -> list[str]:
        with self.connected() as connection:
            return _tables(connection)

    def views(self) -> list[str]:
        with self.connected() as connection:
            found = connection.execute("SELECT name FROM sqlite_master WHERE type = 'view'")
            return [name for (name,) in found]

    def version(self, table: str) -> str:
        """Return a hash that changes with the data.

        It covers the WAL log, unless that is empty, since any reader may create an empty one.
        """
        with self.connected() as connection:
            views = connection.execute("SELECT name, sql FROM sqlite_master WHERE type = 'view'")
            definitions = {name.lower(): sql for name, sql in views}
            status = self.path.stat()
            version = [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
            log = _log_of(self.path.resolve())
            if log.exists() and (status := log.stat()).st_size:
                version += (status.st_size, status.st_mtime_ns)
        if table.lower() in definitions and any(map(_READS_THE_CLOCK.search, definitions.values())):
            version.append(int(time.time() // 60))  # its rows change with no write
        return hashlib.sha256(repr((_READER_VERSION, version)).encode()).hexdigest()[:20]

    def keys(self, source: Source) -> Keys:
        with self.connected() as connection:
            table, tables = find_table(connection, source), _tables(connection)
            rows = connection.execute(
                'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?) '
                "ORDER BY id DESC, seq",
                [table],
            ).fetchall()
            foreign = []
            for _, group in groupby(rows, lambda row: row[0]):
                _, targets, columns, others = zip(*group, strict=True)
                target = spelt_as(targets, tables)[0]
                known = list(declared_types(connection, target)) if target in tables else []
                # `REFERENCES t` alone means its primary key.
                others = spelt_as(others, known) if all(others) else _primary(connection, target)
                # SQLite accepts a reference to a table or column that is not there.
                if len(others) == len(columns) and set(others) <= set(known):
                    foreign.append(ForeignKey(columns, replace(source, table=target), others))
            return Keys(_primary(connection, table), tuple(foreign))


def find_table(connection: sqlite3.Connection, source: Source) -> str:
    tables = _tables(connection)
    (name,) = spelt_as([source.table], tables)
    if name not in tables:
        hint = suggestion(name, tables) if tables else " The database has none."
        raise DataError(f"There is no table {source}.{hint}")
    return name


def declared_types(connection: sqlite3.Connection, table: str) -> dict[str, str]:
    """The columns of `SELECT *`, which include generated ones."""
    query = "SELECT name, upper(type) FROM pragma_table_xinfo(?) WHERE hidden <> 1 ORDER BY cid"
    return dict(connection.execute(query, [table]))


def is_sqlite(path: Path) -> bool:
    return _application_id(path) is not None


def is_logbook(path: Path) -> bool:
    return _application_id(path) == LOGBOOK_ID


def _application_id(path: Path) -> int | None:
    """Reads the header alone: it waits for no lock, and makes no file."""
    try:
        if not (path.is_file() and path.stat().st_size):
            return None
        with closing(_connect(path, immutable=True)) as connection:
            return int(connection.execute("PRAGMA application_id").fetchone()[0])
    except (sqlite3.Error, OSError):
        return None


def _is_wal(path: Path) -> bool:
    """Whether a database in a read-only folder uses WAL. If so, it fails to open with no log."""
    try:
        with closing(_connect(path, immutable=False)) as connection:
            connection.execute("PRAGMA schema_version")
    except sqlite3.OperationalError as error:
        return error.sqlite_errorname in ("SQLITE_CANTOPEN", "SQLITE_READONLY_DIRECTORY")
    return False


def _connect(path: Path, *, immutable: bool) -> sqlite3.Connection:
    connection = sqlite3.connect(
        f"{path.absolute().as_uri()}?mode=ro{'&immutable=1' * immutable}",
        uri=True,
        timeout=_LOCK_WAIT_SECONDS,
        isolation_level=None,
        check_same_thread=False,
    )
    # Text in another encoding then spoils only its own column, and not the table.
    connection.text_factory = partial(str, encoding="utf-8", errors="surrogateescape")
    return connection


def _log_of(path: Path) -> Path:
    return path.with_name(f"{path.name}-wal")


def _tables(connection: sqlite3.Connection) -> list[str]:
    rows = connection.execute(
        "SELECT name, sql LIKE 'CREATE VIRTUAL%' FROM sqlite_master "
        "WHERE type IN ('table', 'view') AND substr(name, 1, 7) <> 'sqlite_' ORDER BY name"
    ).fetchall()
    virtual = {name for name, is_virtual in rows if is_virtual}
    return [
        name
        for name, _ in rows
        if not ((match := _INDEX_TABLE.fullmatch(name)) and match[1] in virtual)
    ]


def _primary(connection: sqlite3.Connection, table: str) -> tuple[str, ...]:
    rows = connection.execute("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk", [table])
    return tuple(name for (name,) in rows)
