"""Deleting chats so that their text is in none of the logbook's files."""

import sqlite3
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from pathlib import Path

from greenbook.core.errors import LogbookError
from greenbook.core.logbook import index
from greenbook.core.logbook.document_owners import erase_unowned
from greenbook.core.logbook.store import ChatInfo, Logbook

_STEPS_BETWEEN_REPORTS = 20_000  # of SQLite's virtual machine

more_to_delete: ContextVar[bool] = ContextVar("more_to_delete", default=False)
"""Erasing words rewrites the whole search index, so the last of several deletes does it for all."""


def delete_chats(
    book: Logbook, chats: Iterable[ChatInfo], report: Callable[[str], None] = lambda stage: None
) -> None:
    """Delete the chats and wipe their text. `report` is called often with the current stage."""
    with book.writing_in_steps() as pause:
        for chat in chats:
            pause()
            report("Deleting")
            remove_chat(book, chat)
    try:
        is_wiped = _wipe(book, report)
    except (sqlite3.OperationalError, LogbookError) as error:
        raise _not_wiped(book, error.__cause__ or error) from error
    except KeyboardInterrupt as error:
        raise _not_wiped(book, "interrupted") from error
    if not is_wiped:
        raise _not_wiped(book, "another program is in the middle of reading it")


def remove_chat(book: Logbook, chat: ChatInfo) -> None:
    for turn in book.all_turns(chat):
        index.remove(book.db, chat.id, turn)
    book.db.execute("DELETE FROM inputs WHERE chat_key = ?", (chat.key,))
    book.db.execute("DELETE FROM chats WHERE id = ?", (chat.id,))  # the rest cascades


def _wipe(book: Logbook, report: Callable[[str], None]) -> bool:
    with book.writing_in_steps() as pause:
        for _ in index.compact(book.db):
            report("Rewriting the search index")
            pause()
    # secure_delete zeroes a row, but not the copies that were left when it moved between pages.
    # VACUUM cannot be split. The handler gives Python a chance to notice Ctrl-C, which stops it.
    book.db.set_progress_handler(lambda: report("Rewriting the logbook"), _STEPS_BETWEEN_REPORTS)
    try:
        book.db.execute("VACUUM")
    finally:
        book.db.set_progress_handler(None, 0)
    is_being_read = book.db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
    report("Erasing its documents")
    if book.path:
        erase_unowned(str(Path(book.path).parent))
    return not is_being_read


def _not_wiped(book: Logbook, cause: object) -> LogbookError:
    return LogbookError(
        f"The chat is deleted, but traces of its text may remain in the files of {book.path} "
        f"({cause}). The next delete that succeeds wipes them."
    )
