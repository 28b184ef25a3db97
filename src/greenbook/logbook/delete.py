"""Deleting chats so that their text is in none of the logbook's files."""

import sqlite3
from collections.abc import Iterable

from greenbook.core.errors import LogbookError
from greenbook.logbook import index
from greenbook.logbook.store import Chat, Logbook


def delete_chats(book: Logbook, chats: Iterable[Chat]) -> None:
    with book.writing():
        for chat in chats:
            for turn in book.all_turns(chat):
                index.remove(book.db, chat.id, turn)
            book.db.execute("DELETE FROM inputs WHERE chat_key = ?", (chat.key,))
            book.db.execute("DELETE FROM chats WHERE id = ?", (chat.id,))  # the rest cascades
        index.compact(book.db)
    try:
        # secure_delete zeroes a row, but not the copies that were left when it moved between pages.
        book.db.execute("VACUUM")
        is_busy = book.db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
    except sqlite3.OperationalError as error:
        raise _not_wiped(book, error) from error
    if is_busy:
        raise _not_wiped(book, "another program is in the middle of reading it")


def _not_wiped(book: Logbook, cause: object) -> LogbookError:
    return LogbookError(
        f"The chat is deleted, but traces of its text may remain in the files of {book.path} "
        f"({cause}). The next delete that succeeds wipes them."
    )
