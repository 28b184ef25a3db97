"""Chats in Postgres, which workers on many machines may share.

A chat's lock is a lease: a row that its holder renews. So it needs no connection of its own,
outlasts a dropped one, and runs out if the holder dies. Each write checks that row in the same
statement, so a worker whose lease was taken over writes nothing.
"""

import asyncio
import json
import os
import threading
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import Any

from greenbook.agent.concurrency import TurnQueues, finish_in_thread
from greenbook.agent.stores.postgres_pool import Pool
from greenbook.agent.stores.postgres_turns import PostgresTurns, results_of, word_keys
from greenbook.agent.stores.protocol import ChatQuery, ListedChat, SavedChat, title_of
from greenbook.core.errors import LogbookError
from greenbook.core.logbook.rows import estimated_size
from greenbook.core.text.decoding import storable
from greenbook.core.turn import Result, Turn, now

LEASE_SECONDS = 15.0
_POLL_SECONDS = 0.1

# A released step is never edited: add another. Users' text is bytea or ASCII JSON, because the
# type text holds no NUL, and only what the database's encoding has.
MIGRATIONS = (
    """
    CREATE TABLE greenbook_locks (
        chat bytea PRIMARY KEY,
        holder text NOT NULL,
        expires timestamptz NOT NULL,
        step bigint NOT NULL DEFAULT 0
    );
    CREATE TABLE greenbook_chats (
        id bytea PRIMARY KEY,
        scope bytea NOT NULL,
        title bytea NOT NULL,
        folded_title bytea NOT NULL,
        updated_at text COLLATE "C" NOT NULL
    );
    CREATE INDEX ON greenbook_chats (updated_at);
    CREATE TABLE greenbook_turns (
        chat bytea REFERENCES greenbook_chats ON DELETE CASCADE,
        number int,
        tokens int NOT NULL,
        asked_at text NOT NULL,
        files text,
        words bigint[] NOT NULL,
        turn text NOT NULL,
        PRIMARY KEY (chat, number)
    );
    CREATE INDEX ON greenbook_turns USING gin (words);
    CREATE TABLE greenbook_results (
        chat bytea REFERENCES greenbook_chats ON DELETE CASCADE,
        id text,
        position bigint GENERATED ALWAYS AS IDENTITY,
        content_type bytea NOT NULL,
        data bytea NOT NULL,
        PRIMARY KEY (chat, id)
    )
    """,
)
_TAKE = """
    INSERT INTO greenbook_locks AS held
    VALUES (%(chat)s, %(holder)s, now() + %(seconds)s * interval '1 second')
    ON CONFLICT (chat) DO UPDATE SET holder = excluded.holder, expires = excluded.expires, step = 0
    WHERE held.expires < now() OR held.holder = excluded.holder RETURNING 1"""
_RENEW = """
    UPDATE greenbook_locks SET expires = now() + %(seconds)s * interval '1 second'
    WHERE holder = ANY(%(holders)s)"""
_RELEASE = "DELETE FROM greenbook_locks WHERE chat = %(chat)s AND holder = %(holder)s"
# `step` keeps a write that a dropped connection delayed from landing after the holder's next one.
_IF_HELD = """
    WITH held AS (
        UPDATE greenbook_locks SET step = %(step)s
        WHERE chat = %(chat)s AND holder = %(holder)s AND step <= %(step)s RETURNING chat
    ), {} SELECT 1 FROM held"""
_DELETE = "deleted AS (DELETE FROM greenbook_chats WHERE id IN (TABLE held))"
_SAVE = """
    listed AS (
        INSERT INTO greenbook_chats SELECT chat, %(scope)s, %(title)s, %(folded)s, %(now)s FROM held
        ON CONFLICT (id) DO UPDATE SET updated_at = excluded.updated_at
    ), saved AS (
        INSERT INTO greenbook_turns
        SELECT chat, %(number)s, %(tokens)s, %(asked_at)s, %(files)s, %(words)s::bigint[], %(turn)s
        FROM held ON CONFLICT (chat, number) DO UPDATE SET tokens = excluded.tokens,
            asked_at = excluded.asked_at, files = excluded.files, words = excluded.words,
            turn = excluded.turn
    ), results AS (
        INSERT INTO greenbook_results (chat, id, content_type, data)
        SELECT * FROM held, unnest(%(ids)s::text[], %(types)b::bytea[], %(data)b::bytea[])
        ON CONFLICT DO NOTHING
    )"""
_LIST = """
    SELECT id, title, updated_at FROM greenbook_chats
    WHERE id >= %(prefix)s AND id < %(end)s
        AND (scope = %(scope)s OR %(scope)s IS NULL AND (
            -- True where the last turn is paused, or names earlier ones that are.
            SELECT position('paused' IN turn) > 0 FROM greenbook_turns WHERE chat = id
            ORDER BY number DESC LIMIT 1
        ))
        AND (updated_at, id) < (%(moment)s, %(last)s)
        AND NOT EXISTS (
            SELECT FROM unnest(%(words)s::bytea[]) word WHERE position(word IN folded_title) = 0
        )
    ORDER BY updated_at DESC, id DESC LIMIT %(limit)s"""


class PostgresStore:
    """All those with one URL in a process share their connections."""

    def __init__(self, url: str) -> None:
        self._url = url
        _worker(url)  # a URL that cannot be read shows now

    @asynccontextmanager
    async def lock(self, chat_id: str) -> AsyncIterator[None]:
        worker, chat, holder = _worker(self._url), _raw(chat_id), os.urandom(16).hex()
        async with worker.queues.turn(chat):
            try:
                while not await finish_in_thread(worker.take, chat, holder):
                    await asyncio.sleep(_POLL_SECONDS)
                yield
            finally:
                await finish_in_thread(worker.release, chat, holder)

    def load(self, chat_id: str) -> SavedChat:
        pool, chat = _worker(self._url).pool, _raw(chat_id)
        return SavedChat(PostgresTurns(pool, chat), results_of(pool, chat))

    def save(self, chat_id: str, turn: Turn, results: Sequence[Result]) -> None:
        turn = replace(turn, tokens=turn.tokens or estimated_size(turn))
        files = [(file.media_type, file.sent_as) for file in turn.attachments]
        self._write(
            chat_id,
            _SAVE,
            **_titled(title_of(turn)),
            scope=_raw(turn.scope),
            now=now(),
            number=turn.number,
            tokens=turn.tokens,
            asked_at=turn.asked_at,
            files=json.dumps(files) if files else None,
            words=word_keys(_raw(chat_id), storable(turn.searchable)),
            turn=turn.to_json(),
            ids=[result.id for result in results],
            types=[_raw(result.content_type) for result in results],
            data=[result.data for result in results],
        )

    def chats(self, query: ChatQuery) -> list[ListedChat]:
        rows = _worker(self._url).pool.run(
            _LIST,
            prefix=_raw(query.prefix),
            end=_raw(query.prefix) + b"\xff",  # no UTF-8 has this byte
            scope=None if query.scope is None else _raw(query.scope),
            moment=query.after[0],
            last=_raw(query.after[1]),
            words=list(map(_raw, query.words)),
            limit=query.limit,
        )
        return [ListedChat(key.decode(), title.decode(), moment) for key, title, moment in rows]

    def rename(self, chat_id: str, title: str) -> None:
        _worker(self._url).pool.run(
            "UPDATE greenbook_chats SET title = %(title)s, folded_title = %(folded)s "
            "WHERE id = %(chat)s",
            chat=_raw(chat_id),
            **_titled(title),
        )

    def delete(self, chat_id: str) -> None:
        self._write(chat_id, _DELETE)

    def _write(self, chat_id: str, changes: str, **values: Any) -> None:
        worker, chat = _worker(self._url), _raw(chat_id)
        held = worker.holders.get(chat)
        holder = held or os.urandom(16).hex()  # outside `lock()`, one is taken for this write
        try:
            values |= {"chat": chat, "holder": holder, "step": time.monotonic_ns()}
            if (held or worker.take(chat, holder)) and worker.pool.run(
                _IF_HELD.format(changes), **values
            ):
                return
        finally:
            if not held:
                worker.release(chat, holder)
        raise LogbookError(
            f"Another worker has taken over the chat {chat_id!r}, so this change was not saved. "
            "Read the chat, which lists each tool that was started, and then try again."
        )


class _Worker:
    """One process's connections to a database, and the leases that it holds there."""

    def __init__(self, url: str) -> None:
        self.pool, self.queues = Pool(url, MIGRATIONS), TurnQueues()
        self.holders: dict[bytes, str] = {}
        # A thread, so that a busy event loop costs no lease.
        threading.Thread(target=self._renew, name=__name__, daemon=True).start()

    def take(self, chat: bytes, holder: str) -> bool:
        if is_taken := bool(self.pool.run(_TAKE, chat=chat, holder=holder, seconds=LEASE_SECONDS)):
            is_taken = self.holders.setdefault(chat, holder) == holder
        return is_taken

    def release(self, chat: bytes, holder: str) -> None:
        if self.holders.get(chat) == holder:
            del self.holders[chat]
            with suppress(LogbookError):  # then the lease runs out
                self.pool.run(_RELEASE, chat=chat, holder=holder)

    def _renew(self) -> None:
        while True:
            time.sleep(LEASE_SECONDS / 5)
            if holders := list(self.holders.copy().values()):
                with suppress(LogbookError):  # the next write finds out whether that mattered
                    self.pool.run(_RENEW, holders=holders, seconds=LEASE_SECONDS)


_workers: dict[tuple[str, int], _Worker] = {}
_workers_lock = threading.Lock()


def _worker(url: str) -> _Worker:
    """A forked child must use neither its parent's connections nor its leases."""
    if (key := (url, os.getpid())) not in _workers:
        with _workers_lock:
            _workers[key] = _workers.get(key) or _Worker(url)
    return _workers[key]


def _titled(title: str) -> dict[str, bytes]:
    return {"title": _raw(title), "folded": _raw(title.casefold())}


def _raw(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
