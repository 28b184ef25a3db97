"""Writing to the logbook without waiting long for it, and without losing what it cannot take.

A batch that cannot be written is held in memory and copied to the spool. Every later write, by any
process, first applies the batches that are waiting, in the order in which they were begun.
"""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from greenbook.core.errors import LogbookError
from greenbook.core.logbook import database, drafts
from greenbook.core.logbook.changes import Batch, apply, apply_once
from greenbook.core.logbook.database import LockedError, NotWritableError
from greenbook.core.logbook.spool import Spool
from greenbook.core.logbook.store import ChatInfo, Logbook
from greenbook.core.paths import logbook_file

_RANDOM_BITS = 21


class Writer:
    """Use this from one thread. Each `wait` is the longest wait for a lock, in seconds."""

    def __init__(self, path: os.PathLike[str] | None = None) -> None:
        self._path = os.path.abspath(path or logbook_file())
        self.book = Logbook(sqlite3.connect(":memory:"))
        """This can be read after `open_for_reading`, or after any attempt to write."""
        self.spool = Spool(self._path)
        self.last_error: NotWritableError | None = None
        """Why the last write failed, if it did."""
        self.held: list[Batch] = []
        """This writer's batches that have not been written."""
        self.only_in_memory: list[Batch] = []
        """The held batches that the spool could not take either."""
        self._must_reopen = True
        self._last_id = 0

    def open_for_reading(self) -> None:
        """If the file cannot be read, this raises LogbookError and leaves `book` empty."""
        self.book.db.close()
        self._must_reopen = True
        try:
            self.book.db, self.book.path = database.open_for_reading(self._path), self._path
        except LogbookError:
            self.book.db, self.book.path = database.open_in_memory(), None
            raise

    def new_id(self) -> int:
        """Return a batch id above this writer's others, and far above any turn's id on disk."""
        random_bits = int.from_bytes(os.urandom(4)) % 2**_RANDOM_BITS
        self._last_id = max(
            self._last_id + 1, time.time_ns() // 10**6 << _RANDOM_BITS | random_bits
        )
        return self._last_id

    def waiting(self) -> list[Batch]:
        """Return the batches of all processes that are yet to be applied, in order."""
        by_id = {batch.id: batch for batch in (*self.spool.batches(), *self.held)}
        return [by_id[batch_id] for batch_id in sorted(by_id)]

    def find(self, reference: str) -> ChatInfo | None:
        """Find a chat by name or key. A chat with a waiting turn has that turn's settings."""
        chats = (batch.chat for batch in reversed(self.waiting()) if batch.turn)
        waiting = next((chat for chat in chats if reference in (chat.name, chat.key)), None)
        return waiting or self.book.find(reference)

    def write(self, batch: Batch, wait: float) -> bool:
        """Write a batch. Return False if it had to be held."""
        try:
            with self.transaction(wait):
                (apply_once if batch.id in self.spool else apply)(self.book, batch)
        except NotWritableError:
            self.held.append(batch)
            self.only_in_memory.append(batch)
            self._copy_to_spool()
            return False
        if batch.id in self.spool:
            self.spool.remove(batch.id)
        return True

    def catch_up(self, wait: float, chat: ChatInfo | None = None) -> None:
        """Apply the waiting batches and the chat's abandoned drafts.

        A failure sets `last_error`.
        """
        with suppress(NotWritableError), self._keeping_error():
            self._open(wait)
            # Check drafts first, because a writer fills the spool before it unlocks a draft.
            stored = chat and self.book.stored(chat)
            with database.translating_errors(self._path):
                abandoned = drafts.abandoned(self.book, stored) if stored else []
            if abandoned or self.waiting():
                with self.transaction(wait):
                    drafts.adopt(self.book, abandoned)
        self._copy_to_spool()

    @contextmanager
    def transaction(self, wait: float, *, durable: bool = True) -> Iterator[None]:
        """Open a transaction and apply the waiting batches first.

        This may raise NotWritableError.
        """
        with self._keeping_error():
            self._open(wait)
            # A batch's file is removed after this, so its changes must have reached the disk.
            with self.book.writing(wait, durable=durable or bool(self.waiting())):
                batches = self.waiting()
                for batch in batches:
                    apply_once(self.book, batch)
                yield
        self.held, self.only_in_memory = [], []
        for batch in batches:
            self.spool.remove(batch.id)

    def close(self) -> None:
        self.spool.close()
        self.book.db.close()

    @contextmanager
    def _keeping_error(self) -> Iterator[None]:
        try:
            yield
        except NotWritableError as error:
            self.last_error = error
            # A connection that was made to a read-only file stays read-only.
            self._must_reopen = self._must_reopen or not isinstance(error, LockedError)
            raise
        self.last_error = None

    def _open(self, wait: float) -> None:
        if not self._must_reopen:
            return
        self.book.db.close()  # or the new connection would share its read-only WAL index
        try:
            self.book.db, self.book.path = database.open_for_writing(self._path, wait), self._path
        except LogbookError:
            with suppress(LogbookError):
                self.open_for_reading()
            raise
        self._must_reopen = False

    def _copy_to_spool(self) -> None:
        """Stop at the first failure, so that no process applies batches out of order."""
        with suppress(OSError):
            while self.only_in_memory:
                self.spool.finish(self.only_in_memory[0])
                del self.only_in_memory[0]
