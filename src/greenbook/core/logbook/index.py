"""The full-text index of turns. It holds words only, so the text is stored once."""

import sqlite3
from collections.abc import Iterator

from greenbook.core.text.search_terms import spaced
from greenbook.core.turn import Turn

TOKENIZER = "porter unicode61 remove_diacritics 2"  # as in the schema
_PAGES_PER_MERGE = 100


def add(db: sqlite3.Connection, chat: int, turn: Turn) -> None:
    db.execute("INSERT INTO turn_index (rowid, chat, text) VALUES (?, ?, ?)", _entry(chat, turn))


def remove(db: sqlite3.Connection, chat: int, turn: Turn) -> None:
    db.execute(
        "INSERT INTO turn_index (turn_index, rowid, chat, text) VALUES ('delete', ?, ?, ?)",
        _entry(chat, turn),
    )


def compact(db: sqlite3.Connection) -> Iterator[None]:
    """Rewrite the index without the words of removed turns, which FTS5 only flags as deleted.

    This yields wherever the caller may commit.
    """
    pages = -_PAGES_PER_MERGE  # a negative number begins a merge of the whole index
    while True:
        before = db.total_changes
        db.execute("INSERT INTO turn_index (turn_index, rank) VALUES ('merge', ?)", (pages,))
        if db.total_changes - before < 2:  # FTS5's sign that nothing was left to do
            return
        pages = _PAGES_PER_MERGE
        yield


def stems(text: str) -> list[str]:
    """Return the text's distinct words in the form in which the index holds them."""
    db = sqlite3.connect(":memory:")
    try:
        db.execute(f"CREATE VIRTUAL TABLE one USING fts5 (text, tokenize = '{TOKENIZER}')")
        db.execute("CREATE VIRTUAL TABLE terms USING fts5vocab (one, row)")
        db.execute("INSERT INTO one VALUES (?)", (spaced(text),))
        db.text_factory = lambda term: term.decode(errors="replace")  # a long word is cut anywhere
        return [term for (term,) in db.execute("SELECT term FROM terms")]
    finally:
        db.close()


def _entry(chat: int, turn: Turn) -> tuple[int, str, str]:
    return turn.id, f"c{chat}", spaced(turn.searchable)
