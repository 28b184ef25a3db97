"""The file beside the logbook that keeps large attachments, indexed, for all chats to share.

A chat holds only a reference to a collection, which is a list of names and documents.
"""

import json
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import Self

from greenbook.core import __version__
from greenbook.core.attachment import STORED_FILES, Attachment
from greenbook.core.documents import holds
from greenbook.core.documents.index import DOCUMENT_COLUMNS, SCHEMA, Document, Index
from greenbook.core.errors import LogbookError
from greenbook.core.paths import data_folder
from greenbook.core.records import dataclass

FILE_NAME = "documents.db"
_BUSY_SECONDS = 60
_COMMIT_SECONDS = 0.5
# A file that changes twice within one tick of its clock looks the same both times.
CLOCK_TICK_NS = 2 * 10**9
_LIST = "(SELECT value FROM json_each(?))"
_MIGRATIONS = (
    f"""{SCHEMA}
    CREATE TABLE IF NOT EXISTS files (
        path BLOB PRIMARY KEY, state TEXT NOT NULL, document INTEGER NOT NULL
    ) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS collections (key TEXT PRIMARY KEY, members TEXT NOT NULL)
    """,
    """
    ALTER TABLE files ADD COLUMN unread TEXT NOT NULL DEFAULT '[]';
    DELETE FROM files;
    CREATE TABLE holds (window TEXT, document INTEGER, PRIMARY KEY (window, document)) WITHOUT ROWID
    """,
)


class StoreError(LogbookError):
    """The document store could not be read or written."""


@dataclass(frozen=True)
class Reference:
    source: str  # the path, glob or URL that was attached
    collection: str

    @classmethod
    def parse(cls, data: bytes) -> "Reference":
        """Invalid data, which an imported chat may hold, gives a reference to nothing."""
        with suppress(ValueError, TypeError, KeyError, RecursionError):
            values = json.loads(data)
            return cls(str(values["source"]), str(values["collection"]))
        return cls("", "")


def store_file() -> Path:
    return Path(data_folder(), FILE_NAME)


class DocumentStore(Index):
    """A window holds each document that it finds or adds here. See `holds.py`."""

    def __init__(self, db: sqlite3.Connection, folder: Path) -> None:
        super().__init__(db)
        self._folder = str(folder)
        self._committed_at = 0.0

    @classmethod
    @contextmanager
    def open(cls, path: Path, *, write: bool = False) -> Iterator[Self]:
        """A reader sees the store as it was when it began to read."""
        try:
            if write:
                path.parent.mkdir(0o700, parents=True, exist_ok=True)
                path.touch(0o600)
            address = f"{path.as_uri()}?mode={'rw' if write else 'ro'}"
            with closing(sqlite3.connect(address, _BUSY_SECONDS, uri=True)) as db:
                if _version(db) > len(_MIGRATIONS):
                    raise StoreError(f"{path} is from a newer release. Upgrade Greenbook.")
                if write and _version(db) < len(_MIGRATIONS):
                    _migrate(db)
                db.executescript("PRAGMA synchronous = NORMAL" if write else "BEGIN")
                yield cls(db, path.parent)
                db.commit()
        except (sqlite3.Error, OSError) as error:
            cause = getattr(error, "strerror", None) or error
            raise StoreError(f"The document store {path} cannot be used ({cause}).") from error

    def known_file(self, path: str, state: str) -> tuple[Document, list[str]] | None:
        """Return the file's document and its unread parts, if the file has not changed."""
        query = (
            f"SELECT {DOCUMENT_COLUMNS}, unread FROM files JOIN documents ON id = document "
            "WHERE path = ? AND state = ?"
        )
        values = os.fsencode(path), f"{__version__} {state}"  # a new release may read it better
        if not self.db.execute(query, values).fetchone():
            return None  # with no lock taken, as reading the file may take long
        self._lock()
        row = self.db.execute(query, values).fetchone()
        return row and (self._held(Document(*row[:-1])), json.loads(row[-1]))

    def add(self, text: str, *, is_paged: bool) -> tuple[Document, bool]:
        self._lock()
        document, is_new = super().add(text, is_paged=is_paged)
        return self._held(document), is_new

    def remember_file(
        self, path: str, state: str, changed_ns: int, document: Document, unread: list[str]
    ) -> None:
        if time.time_ns() - changed_ns > CLOCK_TICK_NS:
            values = (os.fsencode(path), f"{__version__} {state}", document.id, json.dumps(unread))
            self.db.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?)", values)

    def collect(self, source: str, label: str, members: Mapping[str, Document]) -> Attachment:
        """Save these documents as a collection, and return an attachment that refers to it."""
        # The texts' digests make the key, so that it cannot mean other texts in another store.
        query = f"SELECT digest FROM documents WHERE id IN {_LIST}"
        digests = self.db.execute(query, (json.dumps([each.id for each in members.values()]),))
        listed = json.dumps({name: [*vars(each).values()] for name, each in members.items()})
        key = sha256(f"{listed}{sorted(digests)}".encode()).hexdigest()
        self.db.execute("INSERT OR IGNORE INTO collections VALUES (?, ?)", (key, listed))
        return Attachment(label, STORED_FILES, json.dumps(vars(Reference(source, key))).encode())

    def members(self, collection: str) -> dict[str, Document] | None:
        query = "SELECT members FROM collections WHERE key = ?"
        row = self.db.execute(query, (collection,)).fetchone()
        return row and {name: Document(*values) for name, values in json.loads(row[0]).items()}

    def keep_only(self, references: Iterable[Reference], *, only_let_go: bool) -> None:
        """Erase the documents that none of these refers to and no window holds, leaving no trace.

        `references` is read once the store is locked, and after the windows' locks: a window
        saves its chat before it lets go.
        """
        self._lock()
        holding, gone = holds.windows(self._folder)
        keys = {reference.collection for reference in references}
        held = self._held_by(holding)
        kept = held | {each.id for key in keys for each in (self.members(key) or {}).values()}
        let_go = self._held_by(gone)
        self.db.execute(f"DELETE FROM holds WHERE window NOT IN {_LIST}", (json.dumps(holding),))
        before = self.db.total_changes
        for row in self.db.execute(f"SELECT {DOCUMENT_COLUMNS} FROM documents").fetchall():
            if row[0] not in kept and (row[0] in let_go or not only_let_go):
                self.remove(Document(*row))
        left = {each for (each,) in self.db.execute("SELECT id FROM documents")}
        for (key,) in self.db.execute("SELECT key FROM collections").fetchall():
            ids = () if key in keys else (self.members(key) or {}).values()
            if not {each.id for each in ids} <= (left if only_let_go else held):
                self.db.execute("DELETE FROM collections WHERE key = ?", (key,))
        self.db.execute("DELETE FROM files WHERE document NOT IN (SELECT id FROM documents)")
        if self.db.total_changes > before:
            self.db.execute("INSERT INTO passage_index (passage_index) VALUES ('optimize')")
            self.db.commit()
            self.db.execute("VACUUM")
            self.db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        self.db.commit()
        holds.forget(self._folder, gone)

    def _lock(self) -> None:
        """Lock before reading, or another process could add or erase the same text meanwhile.

        Frequent commits let other processes write.
        """
        if time.monotonic() - self._committed_at > _COMMIT_SECONDS:
            self.db.commit()
            self._committed_at = time.monotonic()
        if not self.db.in_transaction:
            self.db.execute("BEGIN IMMEDIATE")

    def _held(self, document: Document) -> Document:
        window = holds.this_window(self._folder)
        self.db.execute("INSERT OR IGNORE INTO holds VALUES (?, ?)", (window, document.id))
        return document

    def _held_by(self, windows: list[str]) -> set[int]:
        query = f"SELECT document FROM holds WHERE window IN {_LIST}"
        return {each for (each,) in self.db.execute(query, (json.dumps(windows),))}


def _version(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def _migrate(db: sqlite3.Connection) -> None:
    db.execute("PRAGMA journal_mode = WAL")
    db.execute("BEGIN IMMEDIATE")
    for step in _MIGRATIONS[_version(db) :]:  # read again: another process may have migrated
        for statement in step.split(";"):
            db.execute(statement)
    db.execute(f"PRAGMA user_version = {len(_MIGRATIONS)}")
    db.commit()
