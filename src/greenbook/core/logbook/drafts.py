"""Turns in progress. A draft survives a killed process, and then counts as an unfinished turn.

The writer locks the byte at the draft's id in the lock file. The system frees that lock when the
writer dies, so an abandoned draft is detected without a timeout or a process id.

A draft's checkpoint is kept among its chat's blobs, under ids that start with `draft_ID/`: the turn
so far, and each result that it has stored.
"""

import fcntl
import sqlite3
from collections.abc import Iterable
from contextlib import suppress

from greenbook.core.logbook.locks import lock_file
from greenbook.core.logbook.rows import read_attachments, store_attachments, store_blob
from greenbook.core.logbook.store import ChatInfo, Logbook
from greenbook.core.records import replace
from greenbook.core.turn import Ending, Result, Turn

_REASON = "Greenbook stopped before the reply was finished."
# Logbook paths and draft ids. A process can always take its own locks, so it must remember them.
_locked_here: set[tuple[str | None, int]] = set()


class TurnDraft:
    def __init__(self, book: Logbook, chat: ChatInfo, turn: Turn) -> None:
        self._book, self._chat = book, chat
        with book.writing():
            attachments = store_attachments(book.db, chat.id, turn.attachments)
            cursor = book.db.execute(
                "INSERT INTO drafts (chat, asked_at, model, attachments, question, scope) "
                "VALUES (?, ?, ?, ?, ?, ?)",
                (chat.id, turn.asked_at, turn.model, attachments, turn.question, turn.scope),
            )
            self.id = cursor.lastrowid or 0
            self._lock(fcntl.LOCK_EX)
            _locked_here.add((book.path, self.id))

    def save_reply(self, reply: str) -> None:
        """Save the partial reply. If the logbook is locked, raise LockedError without waiting."""
        with self._book.writing(wait=0, durable=False):
            self._book.db.execute("UPDATE drafts SET reply = ? WHERE id = ?", (reply, self.id))

    def save_checkpoint(self, turn: Turn, results: Iterable[Result]) -> bool:
        """Return False if the draft is gone, because its chat has been deleted."""
        db, chat, prefix = self._book.db, self._chat.id, _prefix(self.id)
        with self._book.writing():
            if not db.execute("SELECT 1 FROM drafts WHERE id = ?", (self.id,)).fetchone():
                return False
            db.execute(
                "UPDATE drafts SET reply = ?, attachments = ? WHERE id = ?",
                (turn.reply, store_attachments(db, chat, turn.attachments), self.id),
            )
            db.execute("DELETE FROM blobs WHERE chat = ? AND id = ?", (chat, prefix))
            rest = replace(turn, attachments=()).to_json()
            store_blob(db, chat, prefix, "application/json", rest.encode())
            for result in results:
                store_blob(db, chat, prefix + result.id, result.content_type, result.data)
        return True

    def release(self) -> None:
        """Call this once the draft has been replaced by its turn."""
        self._lock(fcntl.LOCK_UN)
        _locked_here.discard((self._book.path, self.id))

    def _lock(self, operation: int) -> None:
        if self._book.path:
            fcntl.lockf(lock_file(self._book.path), operation, 1, self.id)


def unfinished(book: Logbook, chat: ChatInfo) -> list[Turn]:
    """Return all the chat's drafts as unfinished turns, including any still being written."""
    return [_as_turn(book, row) for row in _rows(book, chat)]


def abandoned(book: Logbook, chat: ChatInfo) -> list[int]:
    """Return the ids of the chat's drafts whose writer has died."""
    if not book.path:
        return []
    found = []
    for row in _rows(book, chat):
        if (book.path, row["id"]) in _locked_here:
            continue
        with suppress(BlockingIOError, PermissionError):
            fcntl.lockf(lock_file(book.path), fcntl.LOCK_EX | fcntl.LOCK_NB, 1, row["id"])
            fcntl.lockf(lock_file(book.path), fcntl.LOCK_UN, 1, row["id"])
            found.append(row["id"])
    return found


def adopt(book: Logbook, draft_ids: list[int]) -> None:
    """Make a turn of each of these drafts that is still there."""
    with book.writing():
        for draft_id in draft_ids:
            row = book.db.execute("SELECT * FROM drafts WHERE id = ?", (draft_id,)).fetchone()
            if row and (chat := book.chat_where("id", row["chat"])):
                prefix = _prefix(draft_id)
                blobs = book.db.execute(
                    "SELECT id, content_type, data FROM blobs WHERE chat = ? AND id GLOB ? "
                    "ORDER BY rowid",
                    (chat.id, f"{prefix}?*"),
                )
                results = [Result(key.removeprefix(prefix), *rest) for key, *rest in blobs]
                book.append(chat, _as_turn(book, row), results)
                drop(book, chat, draft_id)


def drop(book: Logbook, chat: ChatInfo, draft_id: int) -> None:
    book.db.execute("DELETE FROM drafts WHERE id = ?", (draft_id,))
    query = "DELETE FROM blobs WHERE chat = ? AND id GLOB ?"
    book.db.execute(query, (chat.id, f"{_prefix(draft_id)}*"))


def as_unfinished(turn: Turn) -> Turn:
    return replace(turn, ending=Ending.UNFINISHED, reason=_REASON, replied_at=turn.asked_at)


def _rows(book: Logbook, chat: ChatInfo) -> list[sqlite3.Row]:
    return book.db.execute("SELECT * FROM drafts WHERE chat = ? ORDER BY id", (chat.id,)).fetchall()


def _prefix(draft_id: int) -> str:
    return f"draft_{draft_id}/"


def _as_turn(book: Logbook, row: sqlite3.Row) -> Turn:
    turn = Turn(row["question"], asked_at=row["asked_at"], model=row["model"], scope=row["scope"])
    query = "SELECT data FROM blobs WHERE chat = ? AND id = ?"
    if checkpoint := book.db.execute(query, (row["chat"], _prefix(row["id"]))).fetchone():
        turn = Turn.from_json(checkpoint[0])
    turn = replace(turn, reply=row["reply"], attachments=read_attachments(book.db, row))
    return as_unfinished(turn)
