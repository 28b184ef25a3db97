"""Turns in flight. A draft outlives a killed process, and then counts as an unfinished turn.

The writer holds a lock on the byte at the draft's id in a side file. The system frees it when the
writer dies, which tells a dead draft from a live one with no clock and no process id.
"""

import fcntl
import os
import sqlite3
from functools import cache

from greenbook.core.turn import Ending, Turn
from greenbook.logbook.rows import read_attachments, store_attachments
from greenbook.logbook.store import Chat, Logbook

_REASON = "Greenbook stopped before the reply was finished."


class Draft:
    def __init__(self, book: Logbook, chat: Chat, turn: Turn) -> None:
        self._book = book
        with book.writing():
            attachments = store_attachments(book.db, chat.id, turn.attachments)
            self._id = book.db.execute(
                "INSERT INTO drafts (chat, asked_at, model, attachments, question) "
                "VALUES (?, ?, ?, ?, ?)",
                (chat.id, turn.asked_at, turn.model, attachments, turn.question),
            ).lastrowid
            self._lock(fcntl.LOCK_EX)

    def note(self, reply: str) -> None:
        with self._book.writing():
            self._book.db.execute("UPDATE drafts SET reply = ? WHERE id = ?", (reply, self._id))

    def discard(self) -> None:
        """Call this in the transaction that stores the turn, and `release` after it."""
        self._book.db.execute("DELETE FROM drafts WHERE id = ?", (self._id,))

    def release(self) -> None:
        self._lock(fcntl.LOCK_UN)

    def _lock(self, operation: int) -> None:
        if self._book.path:
            fcntl.lockf(_lock_file(self._book.path), operation, 1, self._id or 0)


def unfinished(book: Logbook, chat: Chat) -> list[Turn]:
    """The chat's drafts, live ones too, as a reader should see them."""
    return [_as_turn(book, row) for row in _rows(book, chat)]


def adopt_abandoned(book: Logbook, chat: Chat) -> None:
    """Make a turn of each draft whose writer has died."""
    if not book.path or not _rows(book, chat):
        return
    with book.writing():
        for row in _rows(book, chat):
            try:
                fcntl.lockf(_lock_file(book.path), fcntl.LOCK_EX | fcntl.LOCK_NB, 1, row["id"])
            except (BlockingIOError, PermissionError):
                continue
            book.append(chat, _as_turn(book, row))
            book.db.execute("DELETE FROM drafts WHERE id = ?", (row["id"],))


@cache  # Never closed: closing any descriptor of a file drops all of a process's locks on it.
def _lock_file(logbook: str) -> int:
    return os.open(logbook.removesuffix(".db") + ".lock", os.O_CREAT | os.O_RDWR, 0o600)


def _rows(book: Logbook, chat: Chat) -> list[sqlite3.Row]:
    return book.db.execute("SELECT * FROM drafts WHERE chat = ? ORDER BY id", (chat.id,)).fetchall()


def _as_turn(book: Logbook, row: sqlite3.Row) -> Turn:
    return Turn(
        row["question"],
        row["reply"],
        Ending.UNFINISHED,
        _REASON,
        asked_at=row["asked_at"],
        replied_at=row["asked_at"],
        model=row["model"],
        attachments=read_attachments(book.db, row),
    )
