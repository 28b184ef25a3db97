"""A store for one turn of a client that keeps the history itself and sends it every time.

Such a client names no chat. So a saved chat is named by a digest of the history up to where it
begins, and a history that branches, as when a reply is regenerated, goes on in a new saved chat.
"""

import asyncio
import hashlib
import json
from collections import ChainMap
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, closing, nullcontext
from dataclasses import replace
from itertools import islice, takewhile
from typing import Any, cast

from greenbook.agent import ChatStore, Result, SavedChat, Turn
from greenbook.core.logbook.branch import Branch
from greenbook.core.logbook.store import ChatInfo, Logbook
from greenbook.core.scope import Scope, ScopeError, scope_text
from greenbook.serve.service import stored_id, turn_count

_TURNS_WITHOUT_INDEX = 50


class ClientHistory:
    """The client's turns decide what the model sees. The server's store keeps what was said."""

    def __init__(
        self,
        store: ChatStore,
        user: str | None,
        scope: Scope | None,
        earlier: Sequence[Turn],
        *,
        restores: bool,
    ) -> None:
        """With `restores`, a saved turn replaces the client's text of it, and brings its results.

        That is right only for a bot whose reply says all that its tools did, as QueryBot's does.
        Two people's chats with any other bot could read the same and hide different tool results.
        """
        self._store, self._user, self._restores = store, user, restores
        self._scope = scope_text(scope)
        self._earlier = [replace(turn, scope=self._scope) for turn in earlier]
        self._turn: Turn | None = None
        self._results: ChainMap[str, Result] = ChainMap()  # the new ones are in its first map
        self._continued: tuple[str, int] | None = None  # a saved chat's id and its length

    def lock(self, chat_id: str) -> AbstractAsyncContextManager[object]:
        return nullcontext()

    def load(self, chat_id: str) -> SavedChat:
        if self._turn:  # the turn is over, and only its results are wanted
            return SavedChat((), self._results)
        self._follow_saved_chats()
        if len(self._earlier) <= _TURNS_WITHOUT_INDEX:
            return SavedChat(self._earlier, self._results)
        # Recall would index them anyway. Here that is in a thread, and holds up no other stream.
        book = Logbook.in_memory()
        with book.writing():
            chat = book.saved(ChatInfo())
            for turn in self._earlier:
                last = book.append(chat, turn)
        return SavedChat(Branch(book.db, chat.id, last.id), self._results, on_close=book.db.close)

    def save(self, chat_id: str, turn: Turn, results: Sequence[Result]) -> None:
        self._turn = turn
        self._results.update({result.id: result for result in results})

    async def keep(self, reply: str | None) -> None:
        """Add the turn to the server's store. `reply` is its text as the client got it."""
        if not self._turn:
            return
        turn = replace(self._turn, reply=reply or self._turn.reply)
        if not (self._continued and await self._append(turn, *self._continued)):
            answered = [each for each in self._earlier if each.reply]
            ids = await asyncio.to_thread(self._ids, [*answered, turn])
            await self._append(turn, ids[-1], None)

    async def _append(self, turn: Turn, chat_id: str, expected_length: int | None) -> bool:
        """False if another request has continued that chat meanwhile."""

        def append() -> bool:
            length = turn_count(self._store, chat_id)
            if is_next := expected_length in (None, length):
                results = list(self._results.maps[0].values())
                self._store.save(chat_id, replace(turn, number=length + 1), results)
            return is_next

        async with self._store.lock(chat_id):
            return await asyncio.to_thread(append)

    def _follow_saved_chats(self) -> None:
        """Match the client's answered turns with saved ones, from one saved chat to the next."""
        indexes = [index for index, turn in enumerate(self._earlier) if turn.reply]
        answered = [self._earlier[index] for index in indexes]
        ids, texts, position = self._ids(answered), list(map(_texts, answered)), 0
        while position < len(answered):
            chat_id = ids[position]
            with closing(self._store.load(chat_id)) as saved:
                length, turns = len(saved.turns), list(islice(saved.turns, len(texts) - position))
            if not turns:
                self._continued = chat_id, 0
                return
            if turns[0].saved_scope != self._scope:  # a client chose this id over AG-UI
                raise ScopeError("That chat was begun with another scope.")
            if _texts(turns[0]) not in texts[position:]:
                position += 1
                continue
            # Turns before its first one are those that the client had from another server.
            start = texts.index(_texts(turns[0]), position)
            pairs = zip(turns, texts[start:], strict=False)
            same = [turn for turn, _ in takewhile(lambda pair: _texts(pair[0]) == pair[1], pairs)]
            position = start + len(same)
            if position == len(answered) and len(same) == length:
                self._continued = chat_id, length
            if self._restores:
                self._results.maps.append(cast("Any", saved.results))
                for index, turn in zip(indexes[start:], same, strict=False):
                    if turn.attachments == self._earlier[index].attachments:
                        self._earlier[index] = turn

    def _ids(self, turns: Sequence[Turn]) -> list[str]:
        """For each turn, the id of a saved chat that begins there. Each scope has its own."""
        digest, ids = hashlib.sha256(self._scope.encode()), []
        for turn in turns:
            digest.update(json.dumps(_texts(turn)).encode())
            for file in turn.attachments:
                digest.update(file.data)
            ids.append(stored_id(self._user, f"openai-{digest.hexdigest()[:20]}"))
        return ids


def _texts(turn: Turn) -> tuple[str, str]:
    return (turn.question or "").strip(), (turn.reply or "").strip()
