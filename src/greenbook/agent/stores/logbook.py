"""Chats in a logbook file, which several processes may share."""

import asyncio
import os
import threading
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import lru_cache, partial
from pathlib import Path

from greenbook.agent.concurrency import TurnQueues
from greenbook.agent.stores.protocol import ChatQuery, LazyResults, ListedChat, SavedChat
from greenbook.core.logbook import database, index, locks
from greenbook.core.logbook.branch import Branch
from greenbook.core.logbook.store import ChatInfo, Logbook
from greenbook.core.turn import Result, Turn, now

_POLL_SECONDS = 0.02
_OPEN_WRITERS = 32
# A file lock keeps out other processes only, so the tasks of this one queue up first.
_queues = TurnQueues()


class LogbookStore:
    """A chat's id is its name in the logbook. The file is made when it is first needed."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().resolve()

    @asynccontextmanager
    async def lock(self, chat_id: str) -> AsyncIterator[None]:
        async with _queues.turn((self.path, chat_id)):
            if not self.path.exists():
                await asyncio.to_thread(self._writer)
            while not self._try_lock(chat_id):
                await asyncio.sleep(_POLL_SECONDS)
            try:
                yield
            finally:
                locks.unlock_chat(str(self.path), chat_id)

    def load(self, chat_id: str) -> SavedChat:
        logbook = Logbook.open(self.path)
        try:
            with database.translating_errors(logbook.path):
                branch = logbook.branch(logbook.chat_where("name", chat_id) or ChatInfo())
                results = LazyResults(branch.result_ids(), partial(self._result, branch.chat))
                return SavedChat(branch, results, on_close=logbook.db.close)
        except BaseException:
            logbook.db.close()
            raise

    def save(self, chat_id: str, turn: Turn, results: Sequence[Result]) -> None:
        logbook, thread_lock = self._writer()
        with thread_lock, logbook.writing():
            # A service has so many chats that two of the terminal's short keys would be equal.
            chat = logbook.saved_for(ChatInfo(key=os.urandom(8).hex(), name=chat_id), turn)
            logbook.update(chat, updated_at=now())
            if not logbook.rewrite(chat, turn, results):
                logbook.append(chat, turn, results)

    def chats(self, query: ChatQuery) -> list[ListedChat]:
        with Logbook.open(self.path) as logbook:
            logbook.db.create_function("matches", 1, query.matches_title)
            rows = logbook.db.execute(
                "SELECT name, title, updated_at FROM chats WHERE name >= :prefix "
                "AND name < :prefix || x'ff' AND (updated_at, name) < (:moment, :last) "
                "AND CASE WHEN :scope IS NULL THEN (SELECT ending = 'paused' "
                "OR instr(trace, '\"paused_turns\"') FROM turns WHERE id = chats.head) ELSE "
                "(SELECT scope FROM turns WHERE chat = chats.id AND parent IS NULL) = :scope END "
                "AND matches(title) ORDER BY updated_at DESC, name DESC LIMIT :limit",
                vars(query) | {"moment": query.after[0], "last": query.after[1]},
            )
            return [ListedChat(*row) for row in rows]

    def rename(self, chat_id: str, title: str) -> None:
        logbook, thread_lock = self._writer()
        with thread_lock, logbook.writing():
            logbook.db.execute("UPDATE chats SET title = ? WHERE name = ?", (title, chat_id))

    def delete(self, chat_id: str) -> None:
        """The file is not rewritten, as the command's delete does, since every chat would wait."""
        from greenbook.core.logbook.delete import more_to_delete, remove_chat

        logbook, thread_lock = self._writer()
        with thread_lock, logbook.writing():
            if chat := logbook.chat_where("name", chat_id):
                remove_chat(logbook, chat)
        if more_to_delete.get():
            return
        with Logbook.open(self.path, write=True) as own:
            with own.writing_in_steps() as pause:
                for _ in index.compact(own.db):
                    pause()
            # The write-ahead log still has the text. If it is in use, later writes overwrite it.
            own.db.execute("PRAGMA busy_timeout = 50")
            own.db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _result(self, chat: int, result_id: str) -> Result:
        with Logbook.open(self.path) as logbook:
            return Branch(logbook.db, chat, None).result(result_id)

    def _try_lock(self, chat_id: str) -> bool:
        with database.translating_errors(str(self.path)):
            return locks.try_lock_chat(str(self.path), chat_id)

    def _writer(self) -> "tuple[Logbook, threading.Lock]":
        """A connection must not outlive its file, nor be used on both sides of a fork."""
        if not self.path.exists():
            Logbook.open(self.path, write=True).db.close()
        return _open_writer(self.path, self.path.stat().st_ino, os.getpid())


@lru_cache(_OPEN_WRITERS)
def _open_writer(path: Path, inode: int, pid: int) -> "tuple[Logbook, threading.Lock]":
    """The connection stays open, because closing a file's last one waits for the disk."""
    return Logbook.open(path, write=True), threading.Lock()
