"""The logbook: chats, their turns, and the marks on them."""

from __future__ import annotations

import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager

from greenbook.core.errors import InputError, did_you_mean
from greenbook.core.logbook import database, index
from greenbook.core.logbook.branch import Branch, Mark
from greenbook.core.logbook.rows import insert_turn, read_turn, store_blob, update_turn
from greenbook.core.paths import logbook_file
from greenbook.core.records import dataclass, field, replace
from greenbook.core.text.printable import one_line
from greenbook.core.turn import Result, Turn, now

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Self


@dataclass(frozen=True)
class ChatInfo:
    """`id` is 0 until the chat is saved. Users call it by its `name` or its `key`."""

    id: int = 0
    key: str = field(default_factory=lambda: os.urandom(4).hex())
    name: str | None = None
    title: str = ""
    system: str | None = None
    model: str | None = None
    bot: str | None = None
    created_at: str = field(default_factory=now)
    updated_at: str = field(default_factory=now)
    folder: str | None = None  # the working folder in which it began

    @property
    def label(self) -> str:
        return self.name or self.key


_CHAT = "SELECT id, key, name, title, system, model, bot, created_at, updated_at, folder FROM chats"
_OF_ONE_CHAT = {
    "windows": "true",
    "chats": "id = :chat",
    "turns": "chat = :chat",
    "marks": "chat = :chat",
    "blobs": "chat = :chat ORDER BY rowid",  # which is the order of results
    "result_turns": "chat = :chat",
    "drafts": "chat = :chat",
    "receipts": "true",
}
_STEP_SECONDS = 0.1
_GAP_SECONDS = 4 * database.POLL_SECONDS


class Logbook:
    def __init__(self, db: sqlite3.Connection, path: str | None = None) -> None:
        self.db = db
        self.path = path

    @classmethod
    def open(cls, path: os.PathLike[str] | None = None, *, write: bool = False) -> Self:
        file = os.path.abspath(path or logbook_file())
        return cls((database.open_for_writing if write else database.open_for_reading)(file), file)

    @classmethod
    def in_memory(cls, image: bytes | None = None) -> Self:
        return cls(database.open_in_memory(image))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self.db.close()
        if isinstance(error, sqlite3.DatabaseError):
            raise database.damaged(self.path, error) from error

    @contextmanager
    def writing(
        self, wait: float = database.BUSY_SECONDS, *, durable: bool = True
    ) -> Iterator[None]:
        """Open a transaction, waiting up to `wait` seconds for the lock. Nested calls share one.

        If it is not `durable`, it does not wait for the disk, and survives a crash but not a power
        cut.
        """
        with (
            database.translating_errors(self.path),
            database.transaction(self.db, wait, durable=durable),
        ):
            yield

    @contextmanager
    def writing_in_steps(self) -> Iterator[Callable[[], bool]]:
        """Split a long job into short transactions, so that other processes can write.

        The job calls the yielded function wherever it is safe to commit. The function returns True
        when it has committed and paused.
        """
        with ExitStack() as stack:
            stack.enter_context(self.writing())
            began = time.monotonic()

            def pause() -> bool:
                nonlocal began
                if time.monotonic() - began < _STEP_SECONDS:
                    return False
                stack.close()
                time.sleep(_GAP_SECONDS)
                stack.enter_context(self.writing())
                began = time.monotonic()
                return True

            yield pause

    def chats(self, limit: int | None = None) -> list[ChatInfo]:
        """Return the chats, the latest first."""
        rows = self.db.execute(f"{_CHAT} ORDER BY updated_at DESC LIMIT ?", (limit or -1,))
        return [ChatInfo(*row) for row in rows]

    def latest(self, bot_prefix: str = "", folder: str | None = None) -> ChatInfo | None:
        row = self.db.execute(
            f"{_CHAT} WHERE ifnull(bot, '') GLOB :bot AND (:folder IS NULL OR folder = :folder) "
            "ORDER BY updated_at DESC LIMIT 1",
            {"bot": f"{bot_prefix}*", "folder": folder},
        ).fetchone()
        return ChatInfo(*row) if row else None

    def recent_models(self) -> list[str]:
        return [chat.model for chat in self.chats(50) if chat.model]

    def find(self, reference: str) -> ChatInfo | None:
        return self.chat_where("name", reference) or self.chat_where("key", reference)

    def chat_where(self, column: str, value: object) -> ChatInfo | None:
        row = self.db.execute(f"{_CHAT} WHERE {column} = ?", (value,)).fetchone()
        return ChatInfo(*row) if row else None

    def chat(self, reference: str) -> ChatInfo:
        if found := self.find(reference):
            return found
        hint = did_you_mean(reference, [chat.label for chat in self.chats(1000)])
        raise InputError(f"There is no chat '{reference}'.{hint} See `greenbook chats list`.")

    def branch(self, chat: ChatInfo) -> Branch:
        row = self.db.execute("SELECT head FROM chats WHERE id = ?", (chat.id,)).fetchone()
        return Branch(self.db, chat.id, row[0] if row else None)

    def turn(self, turn_id: int) -> Turn:
        row = self.db.execute("SELECT * FROM turns WHERE id = ?", (turn_id,)).fetchone()
        return read_turn(self.db, row)

    def tips(self, chat: ChatInfo) -> list[Turn]:
        """Return the last turn of each branch, oldest first."""
        rows = self.db.execute(
            "SELECT * FROM turns WHERE chat = :chat AND ("
            "NOT EXISTS (SELECT 1 FROM turns child WHERE chat = :chat AND parent = turns.id) "
            "OR id IN (SELECT turn FROM marks WHERE chat = :chat AND kind = :fork) "
            "OR id = (SELECT head FROM chats WHERE id = :chat)) ORDER BY id",
            {"chat": chat.id, "fork": Mark.FORK},
        )
        return [read_turn(self.db, row) for row in rows.fetchall()]

    def stored(self, chat: ChatInfo) -> ChatInfo | None:
        """Return the chat with its id in this logbook, or None if it is not saved here.

        If another process has just saved a chat of the same name, the two become one.
        """
        known = self.chat_where("key", chat.key) or self.chat_where("name", chat.name)
        return known and replace(chat, id=known.id, key=known.key, title=known.title)

    def saved_for(self, chat: ChatInfo, turn: Turn) -> ChatInfo:
        """Add the chat if it is new, with a title from this turn."""
        return self.saved(chat, turn.question or " ".join(file.name for file in turn.attachments))

    def saved(self, chat: ChatInfo, first_words: str = "") -> ChatInfo:
        """Add the chat if it is new."""
        with self.writing():
            if known := self.stored(chat):
                return known
            title = "" if chat.id else chat.title  # an id here means that the chat was deleted
            chat = replace(chat, title=title or one_line(first_words))
            values = {name: value for name, value in vars(chat).items() if name != "id"}
            cursor = self.db.execute(
                f"INSERT INTO chats ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})",
                tuple(values.values()),
            )
            return replace(chat, id=cursor.lastrowid or 0)

    def drop_if_empty(self, chat: ChatInfo) -> bool:
        with self.writing():
            return bool(
                self.db.execute(
                    "DELETE FROM chats WHERE id = :chat "
                    "AND NOT EXISTS (SELECT 1 FROM turns WHERE chat = :chat) "
                    "AND NOT EXISTS (SELECT 1 FROM drafts WHERE chat = :chat)",
                    {"chat": chat.id},
                ).rowcount
            )

    def update(self, chat: ChatInfo, **changes: str | int | None) -> None:
        columns = ", ".join(f"{column} = ?" for column in changes)
        with self.writing():
            self.db.execute(
                f"UPDATE chats SET {columns} WHERE id = ?", (*changes.values(), chat.id)
            )

    def append(
        self,
        chat: ChatInfo,
        turn: Turn,
        results: Iterable[Result] = (),
        *,
        turn_id: int | None = None,
    ) -> Turn:
        """Add a turn after the current head, so that concurrent turns are all kept."""
        with self.writing():
            (head,) = self.db.execute("SELECT head FROM chats WHERE id = ?", (chat.id,)).fetchone()
            turn = insert_turn(self.db, chat.id, head, turn, turn_id)
            self._add_results(chat, turn.id, results)
            self.update(chat, head=turn.id)
        return turn

    def rewrite(self, chat: ChatInfo, turn: Turn, results: Iterable[Result] = ()) -> bool:
        """Overwrite the turn that was asked at the same time. Return False if there is none."""
        query = "SELECT * FROM turns WHERE chat = ? AND asked_at = ? AND number >= ?"
        with self.writing():
            if row := self.db.execute(query, (chat.id, turn.asked_at, turn.number)).fetchone():
                update_turn(self.db, row, turn)
                self._add_results(chat, row["id"], results)
        return row is not None

    def _add_results(self, chat: ChatInfo, turn_id: int, results: Iterable[Result]) -> None:
        for result in results:
            store_blob(self.db, chat.id, result.id, result.content_type, result.data)
            link = (chat.id, result.id, turn_id)
            self.db.execute("INSERT OR IGNORE INTO result_turns VALUES (?, ?, ?)", link)

    def mark(self, chat: ChatInfo, kind: Mark, turn: int = 0, text: str | None = "") -> None:
        """Set a mark on the turn with this id, or remove the mark with `text=None`."""
        key = (chat.id, kind, turn)
        with self.writing():
            self.db.execute("DELETE FROM marks WHERE chat = ? AND kind = ? AND turn = ?", key)
            if text is not None:
                self.db.execute("INSERT INTO marks VALUES (?, ?, ?, ?)", (*key, text))

    def chat_mark(self, chat: ChatInfo, kind: Mark) -> str | None:
        """Return the text of a mark on the chat as a whole."""
        query = "SELECT text FROM marks WHERE chat = ? AND kind = ? AND turn = 0"
        return next((row[0] for row in self.db.execute(query, (chat.id, kind)).fetchall()), None)

    def learned_window(self, model: str) -> int | None:
        row = self.db.execute("SELECT tokens FROM windows WHERE model = ?", (model,)).fetchone()
        return int(row[0]) if row else None

    def learn_window(self, model: str, tokens: int | None) -> None:
        with self.writing():
            self.db.execute("DELETE FROM windows WHERE model = ?", (model,))
            if tokens:
                self.db.execute("INSERT INTO windows VALUES (?, ?)", (model, tokens))

    def copy_to_memory(self, chat: ChatInfo) -> Logbook:
        """Return a logbook in memory that holds only this chat."""
        copy = Logbook.in_memory()
        with database.snapshot(self.db), database.transaction(copy.db):
            for table, condition in _OF_ONE_CHAT.items():
                query = f"SELECT * FROM {table} WHERE {condition}"
                for row in self.db.execute(query, {"chat": chat.id}):
                    slots = ", ".join("?" * len(row))
                    copy.db.execute(f"INSERT INTO {table} VALUES ({slots})", tuple(row))
            for turn in copy.all_turns(chat):
                index.add(copy.db, chat.id, turn)
        return copy

    def all_turns(self, chat: ChatInfo) -> Iterator[Turn]:
        """Yield every turn of every branch, oldest first."""
        rows = self.db.execute("SELECT * FROM turns WHERE chat = ? ORDER BY id", (chat.id,))
        return (read_turn(self.db, row) for row in rows.fetchall())


def checked_name(name: str) -> str:
    if not name or name != one_line(name, 200):
        raise InputError("A name is one line of 1 to 200 characters, with no spare spaces.")
    return name


def check_unused(name: str, chat: ChatInfo, holder: ChatInfo | None) -> None:
    """Raise InputError if `holder`, the chat that has this name now, is another chat."""
    if holder and holder.key != chat.key:
        raise InputError(f"There is a chat '{name}' already. Choose another name.")
