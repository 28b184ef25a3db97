"""Opens the logbook's file with private permissions, and migrates it.

A file that is damaged, from a newer release or from another program is left untouched.
"""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from greenbook.core.errors import LogbookError
from greenbook.core.logbook.migrations import APPLICATION_ID, MIGRATIONS

BUSY_SECONDS = 30
POLL_SECONDS = 0.002


class NotWritableError(LogbookError):
    """The logbook is intact but cannot be written now. A chat continues without it."""


class LockedError(NotWritableError):
    """Another process is writing to the logbook."""


def open_for_writing(path: str, wait: float = BUSY_SECONDS) -> sqlite3.Connection:
    with translating_errors(path):
        if _has_wal(path):
            # Read-only first: closing a writable connection would fold the WAL into the file.
            with closing(open_for_reading(path)):
                pass
        elif not os.path.exists(path):
            os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        db = _connect(_uri(path))
        try:
            _version(db, path)
            _execute_when_free(db, "PRAGMA journal_mode = WAL", wait)
            _migrate(db, wait)
        except BaseException:
            db.close()
            raise
    return db


def open_for_reading(path: str) -> sqlite3.Connection:
    """Open without changing the disk. A missing or blank file reads as an empty logbook."""
    with translating_errors(path):
        if not os.path.exists(path):
            return open_in_memory()
        try:
            db = _connect(f"{_uri(path)}?mode=ro")
            version = _version(db, path)
        except sqlite3.OperationalError:
            # A WAL reader needs a shared-memory file, which a full or read-only folder cannot take.
            if _has_wal(path):
                db = _connect(f"{_uri(path)}?mode=ro&vfs=unix-none", private_wal_index=True)
            else:
                db = _connect(f"{_uri(path)}?immutable=1")
            version = _version(db, path)
        if version == len(MIGRATIONS):
            return db
        with closing(db):
            copy = _connect(":memory:")
            if version:
                db.backup(copy)
        _migrate(copy)
        return copy


def open_in_memory(image: bytes | None = None) -> sqlite3.Connection:
    db = _connect(":memory:")
    if image:
        db.deserialize(image)
    _migrate(db)
    return db


@contextmanager
def transaction(
    db: sqlite3.Connection, wait: float = BUSY_SECONDS, *, durable: bool = True
) -> Iterator[None]:
    if db.in_transaction:
        yield
        return
    db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
    _execute_when_free(db, "BEGIN IMMEDIATE", wait)
    try:
        yield
        db.execute("COMMIT")
    finally:
        if db.in_transaction:
            db.execute("ROLLBACK")


@contextmanager
def snapshot(db: sqlite3.Connection) -> Iterator[None]:
    """Make all reads in the block see the logbook as it was at the first of them."""
    db.execute("SAVEPOINT snapshot")
    try:
        yield
    finally:
        if db.in_transaction:
            db.execute("RELEASE snapshot")


@contextmanager
def translating_errors(path: str | None) -> Iterator[None]:
    """Turn SQLite and OS errors into LogbookErrors that say what to do."""
    try:
        yield
    except (sqlite3.OperationalError, OSError) as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_ERROR:
            raise damaged(path, error) from error
        if _is_busy(error):
            raise LockedError(f"Another program has locked the logbook {path}.") from error
        cause = getattr(error, "strerror", None) or error
        raise NotWritableError(
            f"The logbook {path} cannot be written ({cause}). Free some disk space, or check the "
            "folder's permissions."
        ) from error
    except sqlite3.DatabaseError as error:
        raise damaged(path, error) from error


def damaged(path: str | None, cause: object) -> LogbookError:
    return LogbookError(
        f"The logbook {path} is damaged ({cause}), and was left untouched. Restore it from a "
        "backup, or move it aside to start a new one; sqlite3's .recover command may save its "
        "chats. Meanwhile, --no-save chats without it."
    )


def _uri(path: str) -> str:
    return "file://" + path.replace("%", "%25").replace("?", "%3f").replace("#", "%23")


def _has_wal(path: str) -> bool:
    try:
        return os.path.getsize(f"{path}-wal") > 0
    except OSError:
        return False


def _connect(uri: str, *, private_wal_index: bool = False) -> sqlite3.Connection:
    db = sqlite3.connect(
        uri, uri=True, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
    )
    db.row_factory = sqlite3.Row
    if private_wal_index:
        db.execute("PRAGMA locking_mode = EXCLUSIVE")
    db.execute("PRAGMA foreign_keys = ON")
    db.execute("PRAGMA secure_delete = ON")
    return db


def _version(db: sqlite3.Connection, path: str) -> int:
    version, application, tables = db.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) "
        "FROM pragma_user_version, pragma_application_id"
    ).fetchone()
    if version > len(MIGRATIONS):
        raise LogbookError(
            f"The logbook {path} is from a newer release of Greenbook (format {version}; this one "
            f"reads up to {len(MIGRATIONS)}), and was left untouched. Upgrade Greenbook, or chat "
            "with --no-save."
        )
    if tables and (application != APPLICATION_ID or version < 1):
        raise damaged(path, "it is some other database")
    return int(version)


def _is_busy(error: Exception) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY


def _execute_when_free(db: sqlite3.Connection, statement: str, wait: float) -> None:
    """Poll for the lock. SQLite's own wait ignores Ctrl-C, and misses a long job's short pauses."""
    deadline = time.monotonic() + wait
    (usual,) = db.execute("PRAGMA busy_timeout").fetchone()
    db.execute("PRAGMA busy_timeout = 0")
    try:
        while True:
            try:
                db.execute(statement)
                return
            except sqlite3.OperationalError as error:
                if not _is_busy(error) or time.monotonic() >= deadline:
                    raise
                time.sleep(POLL_SECONDS)
    finally:
        db.execute(f"PRAGMA busy_timeout = {usual}")


def _migrate(db: sqlite3.Connection, wait: float = BUSY_SECONDS) -> None:
    def version() -> int:
        return int(db.execute("PRAGMA user_version").fetchone()[0])

    if version() == len(MIGRATIONS):
        return
    with transaction(db, wait):
        for step in MIGRATIONS[version() :]:  # read again: another process may have migrated
            for statement in step:
                db.execute(statement)
        db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
