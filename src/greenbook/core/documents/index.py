"""The texts of documents with their search index, in SQLite. Each text is kept once."""

import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256

from greenbook.core.documents.passages import Passage, split
from greenbook.core.documents.terms import terms_in
from greenbook.core.records import dataclass

# A passage's id is its document's id, shifted left by this, plus its index in the document.
PASSAGE_BITS = 24

SCHEMA = """
CREATE TABLE IF NOT EXISTS documents (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    digest TEXT NOT NULL UNIQUE,
    size INTEGER NOT NULL,
    passages INTEGER NOT NULL,
    is_paged INTEGER NOT NULL
);
CREATE TABLE IF NOT EXISTS passages (
    id INTEGER PRIMARY KEY, start INTEGER NOT NULL, text TEXT NOT NULL
);
CREATE VIRTUAL TABLE IF NOT EXISTS passage_index USING fts5 (
    terms, content = '', detail = none, columnsize = 0, tokenize = ascii
);
"""
DOCUMENT_COLUMNS = "documents.id, documents.size, documents.passages, documents.is_paged"


@dataclass(frozen=True)
class Document:
    id: int
    size: int  # the text's size in bytes
    passages: int
    is_paged: bool

    @property
    def passage_ids(self) -> range:
        return range(self.id << PASSAGE_BITS, (self.id << PASSAGE_BITS) + self.passages)


class Index:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self._scope = ""

    @classmethod
    def in_memory(cls) -> "Index":
        db = sqlite3.connect(":memory:", check_same_thread=False)
        db.executescript(SCHEMA)
        return cls(db)

    def add(self, text: str, *, is_paged: bool) -> tuple[Document, bool]:
        """Index a text, unless it is indexed already.

        Return its document, and whether it is new.
        """
        data = text.encode()
        digest = sha256(data).hexdigest() + "p" * is_paged
        query = f"SELECT {DOCUMENT_COLUMNS} FROM documents WHERE digest = ?"
        if known := self.db.execute(query, (digest,)).fetchone():
            return Document(*known), False
        passages = list(split(text, is_paged=is_paged))
        values = (len(data), len(passages), is_paged)
        row = self.db.execute("INSERT INTO documents VALUES (NULL, ?, ?, ?, ?)", (digest, *values))
        document = Document(row.lastrowid or 0, *values)
        numbered = list(zip(document.passage_ids, passages, strict=True))
        self.db.executemany(
            "INSERT INTO passages VALUES (?, ?, ?)",
            ((key, each.start, each.text) for key, each in numbered),
        )
        self.db.executemany(
            "INSERT INTO passage_index (rowid, terms) VALUES (?, ?)",
            ((key, terms_in(each.text)) for key, each in numbered),
        )
        return document, True

    def remove(self, document: Document) -> None:
        ids = document.passage_ids
        self.db.executemany(
            "INSERT INTO passage_index (passage_index, rowid, terms) VALUES ('delete', ?, ?)",
            zip(ids, map(terms_in, self.texts(document)), strict=True),
        )
        self.db.execute("DELETE FROM passages WHERE id >= ? AND id < ?", (ids.start, ids.stop))
        self.db.execute("DELETE FROM documents WHERE id = ?", (document.id,))

    def texts(self, document: Document) -> list[str]:
        """Return the text of each of the document's passages, in order."""
        ids = document.passage_ids
        query = "SELECT text FROM passages WHERE id >= ? AND id < ? ORDER BY id"
        return [text for (text,) in self.db.execute(query, (ids.start, ids.stop))]

    def passage(self, passage_id: int) -> Passage:
        query = "SELECT text, start FROM passages WHERE id = ?"
        return Passage(*self.db.execute(query, (passage_id,)).fetchone())

    def search_only(self, document_ids: Iterable[int]) -> None:
        """Limit all later calls of `matches` to these documents."""
        ids = sorted(document_ids)
        self._scope = (
            f"AND rowid >= {ids[0] << PASSAGE_BITS} AND rowid < {ids[-1] + 1 << PASSAGE_BITS}"
        )
        if ids[-1] - ids[0] >= len(ids):
            self.db.execute("PRAGMA temp_store = MEMORY")
            self.db.execute("CREATE TEMP TABLE wanted (id INTEGER PRIMARY KEY)")
            self.db.executemany("INSERT INTO wanted VALUES (?)", zip(ids))
            self._scope += f" AND rowid >> {PASSAGE_BITS} IN wanted"

    def matches(self, terms: Sequence[str], limit: int) -> list[int]:
        """Return the ids of the first `limit` passages that contain all the terms."""
        (ids,) = self.db.execute(
            "SELECT group_concat(rowid) FROM (SELECT rowid FROM passage_index "
            f"WHERE passage_index MATCH ? {self._scope} LIMIT ?)",
            (" ".join(f'"{term}"' for term in terms), limit),
        ).fetchone()  # one row is several times as quick as a row for each id
        return list(map(int, ids.split(","))) if ids else []


Indexed = tuple[Index, Mapping[str, Document]]  # with its documents by name
