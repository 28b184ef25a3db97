"""What was typed at the prompt. Each line belongs to a chat, and is deleted with it."""

from greenbook.core.logbook.store import ChatInfo, Logbook

_MAX_ENTRIES = 2000
_MAX_CHARACTERS = 20_000


def recent(book: Logbook) -> list[tuple[str, bool]]:
    """Return the lines, latest first, each with whether its `/`, `!` and `@` were typed by hand."""
    rows = book.db.execute("SELECT text, typed FROM inputs ORDER BY id DESC").fetchall()
    return [(text, bool(typed)) for text, typed in rows]


def remember(book: Logbook, chat: ChatInfo, text: str, *, typed: bool) -> None:
    if len(text) <= _MAX_CHARACTERS:
        with book.writing():
            newest = book.db.execute(
                "INSERT INTO inputs (chat_key, text, typed) VALUES (?, ?, ?)",
                (chat.key, text, typed),
            ).lastrowid
            book.db.execute("DELETE FROM inputs WHERE id <= ?", ((newest or 0) - _MAX_ENTRIES,))
