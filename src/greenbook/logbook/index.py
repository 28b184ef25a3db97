"""The full-text index of turns. It holds words only, so the text is stored once."""

import sqlite3

from greenbook.core.turn import Turn
from greenbook.logbook.words import spaced

TOKENIZER = "porter unicode61 remove_diacritics 2"  # as in the schema


def add(db: sqlite3.Connection, chat: int, turn: Turn) -> None:
    db.execute("INSERT INTO turn_index (rowid, chat, text) VALUES (?, ?, ?)", _entry(chat, turn))


def remove(db: sqlite3.Connection, chat: int, turn: Turn) -> None:
    db.execute(
        "INSERT INTO turn_index (turn_index, rowid, chat, text) VALUES ('delete', ?, ?, ?)",
        _entry(chat, turn),
    )


def compact(db: sqlite3.Connection) -> None:
    """Removing a turn only notes that its words are gone. This rewrites the index without them."""
    db.execute("INSERT INTO turn_index (turn_index) VALUES ('optimize')")


def _entry(chat: int, turn: Turn) -> tuple[int, str, str]:
    return turn.id, f"c{chat}", spaced(f"{turn.prompt}\n{turn.reply or ''}")
