"""Saves the open chat. Changes that the logbook cannot take now are held, and written later."""

from __future__ import annotations

import json
import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from greenbook.chat.protocol import ChatPosition, Done, Setup
from greenbook.core.errors import LogbookError
from greenbook.core.events import FileChanged
from greenbook.core.logbook import changes, inputs, memories
from greenbook.core.logbook.branch import Branch, Mark
from greenbook.core.logbook.changes import Batch, Change
from greenbook.core.logbook.database import NotWritableError
from greenbook.core.logbook.drafts import TurnDraft, as_unfinished
from greenbook.core.logbook.store import ChatInfo, Logbook, check_unused, checked_name
from greenbook.core.logbook.writer import Writer
from greenbook.core.records import replace
from greenbook.core.text.decoding import storable
from greenbook.core.turn import Ending, Result, Turn

DRAFT_SECONDS = 0.4
# Seconds to wait for another process's lock. The brief wait is for when the user would notice.
_BRIEF_WAIT, _WAIT = 0.05, 1.0
_OUTGROWN = (
    "This chat has outgrown the model's context window. Old tool results and replies now shrink, "
    "and turns are recalled for each question. The logbook keeps everything. See /context."
)


class ChatRecorder:
    """The open chat, and the only way that the front changes it."""

    def __init__(self, *, save: bool, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self.save = save
        self._writer = Writer()
        if save:
            self._writer.catch_up(_BRIEF_WAIT)
        else:
            try:
                self._writer.open_for_reading()
            except LogbookError as error:
                warn(f"Earlier chats cannot be read. {error}")
        self.on_disk = self._writer.book
        """The logbook file, which holds all chats."""
        self.active = self.on_disk
        """The logbook to read this chat from: `on_disk`, or an in-memory copy with held changes."""
        self.chat = ChatInfo()
        self._held_turns = 0
        self._in_flight: _TurnInFlight | None = None
        self._held_drafts: list[TurnDraft] = []
        self._changed_files: list[FileChanged] = []  # by the turn in flight
        for path in sorted(self._writer.spool.unreadable):
            warn(f"{path} may hold an unsaved turn, but cannot be read. Look at it, or delete it.")

    @property
    def is_saved(self) -> bool:
        """Whether every change so far is on disk, in the logbook or its spool."""
        return self.save and not self._writer.only_in_memory

    def find(self, reference: str) -> ChatInfo | None:
        return self._writer.find(reference)

    def latest(self, bot_prefix: str = "", folder: str | None = None) -> ChatInfo | None:
        waiting = (batch.chat for batch in reversed(self._writer.waiting()) if batch.turn)
        here = (chat for chat in waiting if folder in (None, chat.folder))
        found = next((chat for chat in here if (chat.bot or "").startswith(bot_prefix)), None)
        return found or self.on_disk.latest(bot_prefix, folder)

    def open(self, chat: ChatInfo) -> None:
        self.chat, self.active = chat, self.on_disk
        self._catch_up(_BRIEF_WAIT)

    def branch(self) -> Branch:
        return self.active.branch(self.chat)

    def memories(self) -> tuple[str, ...]:
        try:
            return tuple(memories.listed(self.on_disk).values())
        except sqlite3.DatabaseError:
            if self.save:
                raise
            return ()  # --no-save is the way to chat despite a damaged logbook

    def place(self, setup: Setup) -> ChatPosition:
        image = None if self.active.path else self.active.db.serialize()
        return ChatPosition(
            self.chat.id, self.branch().head, image, self.active.learned_window(setup.window_key)
        )

    def begin(self, turn: Turn) -> None:
        """Save the question before anything else can go wrong."""
        self._changed_files = []
        if self._in_flight:  # an error cut the last turn short
            self._in_flight.abandon()
        if self.save:
            self._catch_up(_BRIEF_WAIT)
            self._in_flight = _TurnInFlight(self._writer, self.chat, turn)
            self._select_active()

    def save_reply(self, chunks: list[str]) -> None:
        """Save the partial reply, at most once in DRAFT_SECONDS."""
        if self._in_flight:
            self._in_flight.save_reply(chunks)

    def save_checkpoint(self, turn: Turn, results: Sequence[Result], chunks: list[str]) -> None:
        """Save the turn so far at once, with all the results that it has stored."""
        if self._in_flight:
            self._in_flight.save_checkpoint(turn, tuple(results), chunks)

    def save_file_change(self, turn: Turn, change: FileChanged) -> None:
        """Save a file change at once, so that it can be undone even if the turn never ends."""
        self._changed_files.append(change)
        if self._in_flight and self._in_flight.draft:  # or else `finish` keeps it
            with suppress(NotWritableError), self._writer.transaction(_BRIEF_WAIT):
                changes.apply(self.on_disk, Batch(0, self.chat, (self._files_mark(turn),)))

    def finish(self, done: Done, setup: Setup, tools: Sequence[str] = ()) -> None:
        turn, in_flight, self._in_flight = done.turn, self._in_flight, None
        pending: list[Change] = []
        if in_flight and in_flight.draft:
            pending.append(changes.DropDraft(in_flight.draft.id))
            self._held_drafts.append(in_flight.draft)
        batch_id = in_flight.batch_id if in_flight else None
        if turn.ending is Ending.BAD_INPUT:
            self._write([*pending, changes.DropIfEmpty()], batch_id)
            return
        pending.append(changes.AddTurn(turn, done.results))
        if turn.ending is not Ending.FAILED:
            pending.append(changes.SaveSettings())
        if self._changed_files:
            pending.append(self._files_mark(turn))
        if tools:
            pending.append(changes.SetMark(Mark.TOOLS, text=json.dumps(tools)))
        if done.context:
            pending.append(changes.SetMark(Mark.CONTEXT, text=done.context))
            if done.learned_window:
                pending.append(changes.LearnWindow(setup.window_key, done.learned_window))
            if done.outgrown and self.active.chat_mark(self.chat, Mark.OUTGROWN) is None:
                pending.append(changes.SetMark(Mark.OUTGROWN))
                self._warn(_OUTGROWN)
        if not self._write(pending, batch_id):
            self._held_turns += 1
            where = "memory only" if self._writer.only_in_memory else self._writer.spool.folder
            self._warn(
                f"This turn is not saved in the logbook yet. {self._writer.last_error} It is "
                f"kept in {where}, and Greenbook will try again."
            )

    def rewind(self, turn: Turn, last: Turn) -> bool:
        """Go back to just before `turn`.

        Return False if `last` is no longer the last turn.
        """
        self._write([changes.MoveHead(last.id, turn.id, before=True)])
        return len(self.branch()) < turn.number

    def move_to(self, turn: int | None) -> None:
        self._write([changes.MoveHead(self.branch().head, turn)])

    def mark(self, kind: Mark, turn: Turn, text: str | None = "") -> None:
        self._write([changes.SetMark(kind, turn.id, text)])

    def tools(self) -> list[str]:
        """Return the names of the tools that the chat last had."""
        return list(json.loads(self.active.chat_mark(self.chat, Mark.TOOLS) or "[]"))

    def keep_tools(self, names: Sequence[str]) -> None:
        self._write([changes.SetMark(Mark.TOOLS, text=json.dumps(names))])

    def forget_window(self, setup: Setup) -> None:
        self._write([changes.LearnWindow(setup.window_key, None)])

    def change(self, **settings: str | None) -> None:
        """Set the chat's model, system prompt or bot, from now on."""
        self.chat = replace(self.chat, **settings)  # type: ignore[arg-type]
        self._write([changes.SaveSettings()])

    def rename(self, name: str) -> None:
        check_unused(checked_name(name), self.chat, self.find(name))
        self._write([changes.Rename(name)])
        self.chat = replace(self.chat, name=name)

    def remember_input(self, text: str, *, typed: bool) -> None:
        """Add a line to the input history, if the logbook can take it now."""
        if self.save:
            with suppress(NotWritableError), self._writer.transaction(_BRIEF_WAIT):
                inputs.remember(self.on_disk, self.chat, text, typed=typed)
            self._select_active()

    def close(self) -> None:
        writer = self._writer
        if writer.held:
            writer.catch_up(_WAIT if writer.only_in_memory else _BRIEF_WAIT)
            self._report_saved()
        lost = sum(batch.turn is not None for batch in writer.only_in_memory)
        if lost:
            self._warn(f"Leaving with {_turns(lost)} unsaved. {writer.last_error}")
        elif writer.only_in_memory:
            self._warn(f"Leaving with the last changes to the chat unsaved. {writer.last_error}")
        if kept := self._held_turns - lost:
            self._warn(f"Leaving {_turns(kept)} in {writer.spool.folder} for the next run to save.")
        self.active.db.close()
        writer.close()

    def _files_mark(self, turn: Turn) -> Change:
        from greenbook.chat.client.file_history import as_mark

        return as_mark(turn, self._changed_files)

    def _write(self, pending: list[Change], batch_id: int | None = None) -> bool:
        """Write the changes. Return False if they had to be held."""
        writer = self._writer
        batch = Batch(batch_id or writer.new_id(), self.chat, tuple(pending))
        is_written = self.save and writer.write(batch, _BRIEF_WAIT if writer.held else _WAIT)
        if not is_written and self.active is not self.on_disk:
            changes.apply(self.active, batch)
        self._select_active()
        return is_written or not self.save

    def _catch_up(self, wait: float) -> None:
        if self.save:
            self._writer.catch_up(wait, self.chat)
        self._select_active()

    def _select_active(self) -> None:
        """After a write, point `active` and `chat` at the logbook with the whole chat."""
        self._report_saved()
        if self.save and not self._writer.last_error:
            self.active = self.on_disk
        elif self.active is self.on_disk:
            waiting = self._writer.waiting()
            if not self.save or any(batch.is_for(self.chat) for batch in waiting):
                self.active = self._preview(waiting)
        if stored := self.active.stored(self.chat):
            self.chat = stored
        elif self.chat.id:
            self.chat = replace(self.chat, id=0, title="")  # the chat was deleted, title and all

    def _preview(self, waiting: list[Batch]) -> Logbook:
        try:
            return changes.preview(self.on_disk, self.chat, waiting)
        except sqlite3.DatabaseError:
            if self.chat.id:
                raise
            # A new chat needs nothing from a damaged logbook.
            return changes.preview(Logbook.in_memory(), self.chat, waiting)

    def _report_saved(self) -> None:
        if self._writer.held:
            return
        while self._held_drafts:
            self._held_drafts.pop().release()
        if count := self._held_turns:
            self._held_turns = 0
            self._warn(f"The logbook can be written again. Saved {_turns(count)} that had to wait.")


class _TurnInFlight:
    """Saves the turn as far as it has come: as a draft in the logbook, or else in the spool."""

    def __init__(self, writer: Writer, chat: ChatInfo, turn: Turn) -> None:
        self._writer, self._chat, self._turn = writer, chat, turn
        self.batch_id = writer.new_id()
        self.draft: TurnDraft | None = None
        self._results: tuple[Result, ...] = ()
        self._saved_chunks, self._saved_at = 0, 0.0
        self._spooled_chunks: int | None = None
        try:
            with writer.transaction(_BRIEF_WAIT, durable=False):
                self.draft = TurnDraft(writer.book, writer.book.saved_for(chat, turn), turn)
        except NotWritableError:
            if self.draft:  # its row was rolled back, and another process may get the same id
                self.draft.release()
            self.draft = None
            self._spool([])

    def save_reply(self, chunks: list[str]) -> None:
        if len(chunks) == self._saved_chunks or time.monotonic() - self._saved_at < DRAFT_SECONDS:
            return
        if self._spooled_chunks is not None or not self._save_in_draft(chunks):
            self._spool(chunks)
        self._saved_chunks, self._saved_at = len(chunks), time.monotonic()

    def save_checkpoint(self, turn: Turn, results: tuple[Result, ...], chunks: list[str]) -> None:
        self._turn, self._results = turn, results
        if self.draft and self._spooled_chunks is None:
            with suppress(NotWritableError), self._writer.book.writing(_WAIT):
                if self.draft.save_checkpoint(turn, results):
                    return
        self._spool(chunks, anew=True)

    def abandon(self) -> None:
        """Release the locks, so that the next write saves this as an unfinished turn."""
        self._writer.spool.release(self.batch_id)
        if self.draft:
            self.draft.release()

    def _save_in_draft(self, chunks: list[str]) -> bool:
        if self.draft:
            with suppress(NotWritableError):
                self.draft.save_reply(storable("".join(chunks)))
                return True
        return False

    def _spool(self, chunks: list[str], *, anew: bool = False) -> None:
        if self._writer.only_in_memory:
            return  # this turn must not be applied before earlier ones
        with suppress(OSError):  # `finish` meets the same error, and warns
            if anew or self._spooled_chunks is None:
                pending: list[Change] = [changes.DropDraft(self.draft.id)] if self.draft else []
                pending.append(changes.AddTurn(as_unfinished(self._turn), self._results))
                self._writer.spool.begin(Batch(self.batch_id, self._chat, tuple(pending)))
                self._spooled_chunks = 0
            self._writer.spool.add_to_reply(self.batch_id, "".join(chunks[self._spooled_chunks :]))
            self._spooled_chunks = len(chunks)


def _turns(count: int) -> str:
    return "1 turn" if count == 1 else f"{count} turns"
