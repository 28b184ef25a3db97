"""Searching every chat."""

from dataclasses import dataclass

from greenbook.core.turn import Turn
from greenbook.logbook.store import Chat, Logbook
from greenbook.logbook.words import phrase, words


@dataclass(frozen=True)
class Hit:
    chat: Chat
    turn: Turn


def search(book: Logbook, text: str, limit: int) -> list[Hit]:
    if not (query := " ".join(map(phrase, words(text)))):
        return []
    rows = book.db.execute(
        "SELECT turns.id, turns.chat FROM turn_index JOIN turns ON turns.id = turn_index.rowid "
        "WHERE turn_index MATCH ? ORDER BY rank LIMIT ?",
        (f"text:({query})", limit),
    ).fetchall()
    return [Hit(chat, book.turn(id)) for id, at in rows if (chat := book.chat_where("id", at))]
