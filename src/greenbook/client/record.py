"""The chat as it is being written down. If the disk fails, it goes on in memory."""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress

from greenbook.core.decoding import storable
from greenbook.core.errors import LogbookError
from greenbook.core.protocol import Done, Place, Setup
from greenbook.core.records import replace
from greenbook.core.turn import Ending, Turn, now
from greenbook.logbook.branch import Branch, Mark
from greenbook.logbook.database import NotWritableError
from greenbook.logbook.drafts import Draft, adopt_abandoned
from greenbook.logbook.store import Chat, Logbook

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeVar

    T = TypeVar("T")

DRAFT_SECONDS = 0.4
_OUTGROWN = (
    "This chat has outgrown the model's context window. Requests now hold its opening, the recent "
    "turns, and older ones recalled for each question. The logbook keeps everything. See /context."
)


class Record:
    def __init__(self, *, save: bool, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._draft: Draft | None = None
        self._noted = (0, 0.0)
        self._fault: NotWritableError | None = None
        self.save = save
        self.shelf = self._open()
        """The logbook on disk."""
        self.book = self.shelf
        """Where this chat is written: the shelf, or a copy in memory."""
        self.chat = Chat()

    def open(self, chat: Chat) -> None:
        self.chat, self.book = chat, self.shelf
        if not self.save or self._fault:
            self._go_on_in_memory()
        else:
            self.write(lambda: adopt_abandoned(self.book, chat))

    @property
    def is_saved(self) -> bool:
        return self.book is self.shelf

    def branch(self) -> Branch:
        return self.book.branch(self.chat)

    def place(self, setup: Setup) -> Place:
        image = None if self.is_saved else self.book.db.serialize()
        return Place(
            self.chat.id, self.branch().head, image, self.book.learned_window(setup.window_key)
        )

    def write(self, change: Callable[[], T]) -> T:
        """Make a change in one transaction."""
        chat = self.chat
        try:
            with self.book.writing():
                return change()
        except NotWritableError as fault:
            self.chat, self._fault, self._draft = chat, fault, None
            self._go_on_in_memory()
            return change()

    def begin(self, turn: Turn) -> None:
        """Keep the question before anything else can go wrong."""

        def start() -> None:
            self._ensure_saved(turn)
            self._draft = Draft(self.book, self.chat, turn)

        self.write(lambda: adopt_abandoned(self.book, self.chat))
        # A draft must outlive a process, not a power cut, so it need not wait for the disk.
        self.book.db.execute("PRAGMA synchronous = NORMAL")
        self.write(start)
        self._noted = (0, 0.0)

    def note(self, chunks: list[str]) -> None:
        """Keep the reply so far, a few times a second."""
        count, when = self._noted
        if self._draft and len(chunks) > count and time.monotonic() - when > DRAFT_SECONDS:
            with suppress(NotWritableError):  # `finish` meets the same fault, and warns
                self._draft.note(storable("".join(chunks)))
            self._noted = (len(chunks), time.monotonic())

    def finish(self, done: Done, setup: Setup) -> Turn:
        turn = done.turn
        warnings: list[str] = []

        def store() -> Turn:
            if self._draft:
                self._draft.discard()
            if turn.ending is Ending.BAD_INPUT:
                if self.book.drop_if_empty(self.chat):
                    self.chat = replace(self.chat, id=0, title="")
                return turn
            self._ensure_saved(turn)  # another process may have deleted the chat meanwhile
            self.book.update(self.chat, updated_at=now())
            if turn.ending is not Ending.FAILED:
                self._store_settings()
            if done.context and self._keep_context(done, setup):
                warnings[:] = [_OUTGROWN]
            return self.book.append(self.chat, turn, done.results)

        self.book.db.execute("PRAGMA synchronous = FULL")
        stored = self.write(store)
        if self._draft:
            self._draft.release()
        self._draft = None
        if self._fault and self.save:
            warnings.append(f"This turn was not saved. {self._fault}")
        for warning in warnings:
            self._warn(warning)
        return stored

    def rewind(self, turn: Turn) -> None:
        """Go back to just before a turn, which stays on a branch of its own."""
        before = self.branch().turn(turn.number - 1).id if turn.number > 1 else None
        self.move_to(before)

    def move_to(self, turn: int | None) -> None:
        self.write(lambda: self.book.update(self.chat, head=turn))

    def change(self, **settings: str | None) -> None:
        """Set the chat's model, system prompt or bot, from now on."""
        self.chat = replace(self.chat, **settings)  # type: ignore[arg-type]
        self.write(self._store_settings)

    def close(self) -> None:
        self.book.db.close()
        self.shelf.db.close()

    def _keep_context(self, done: Done, setup: Setup) -> bool:
        """Note what the request held and taught. True the first time that the chat did not fit."""
        if done.learned_window:
            self.book.learn_window(setup.window_key, done.learned_window)
        self.book.mark(self.chat, Mark.CONTEXT, text=done.context)
        is_news = done.outgrown and self.book.note(self.chat, Mark.OUTGROWN) is None
        if is_news:
            self.book.mark(self.chat, Mark.OUTGROWN)
        return is_news

    def _ensure_saved(self, turn: Turn) -> None:
        first_words = turn.question or " ".join(file.name for file in turn.attachments)
        self.chat = self.book.saved(self.chat, first_words)

    def _store_settings(self) -> None:
        chat = self.chat
        self.book.update(chat, model=chat.model, system=chat.system, bot=chat.bot)

    def _go_on_in_memory(self) -> None:
        try:
            self.book = self.shelf.copy_to_memory(self.chat)
        except sqlite3.DatabaseError:
            if self.chat.id:
                raise
            self.book = Logbook.in_memory()  # a new chat needs nothing from a damaged logbook

    def _open(self) -> Logbook:
        if self.save:
            try:
                return Logbook.open(write=True)
            except NotWritableError as fault:
                self._fault = fault
        try:
            return Logbook.open()
        except LogbookError as error:
            if not self.save:
                self._warn(f"Earlier chats cannot be read. {error}")
            return Logbook.in_memory()
