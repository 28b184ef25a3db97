"""Where chats are kept: the protocol, and a store in memory."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field, replace
from typing import Protocol, TypeVar, runtime_checkable

from greenbook.agent.concurrency import TurnQueues, finish_in_thread
from greenbook.core.errors import GreenbookError
from greenbook.core.text.decoding import storable
from greenbook.core.text.printable import one_line
from greenbook.core.turn import Result, Turn, now

T = TypeVar("T")


@dataclass
class SavedChat:
    """A chat's turns and its results by id, both oldest first. Either may be read lazily."""

    turns: Sequence[Turn] = ()
    results: Mapping[str, Result] = field(default_factory=dict)
    on_close: Callable[[], None] | None = field(default=None, kw_only=True)

    def close(self) -> None:
        """Called once the turns are no longer read."""
        if self.on_close:
            self.on_close()


class LazyResults(Mapping[str, Result]):
    """Reads each result on demand, which may be long after the chat was loaded."""

    def __init__(self, ids: Sequence[str], read: Callable[[str], Result]) -> None:
        self._ids, self._read = ids, read

    def __iter__(self) -> Iterator[str]:
        return iter(self._ids)

    def __len__(self) -> int:
        return len(self._ids)

    def __getitem__(self, result_id: str) -> Result:
        return self._read(result_id)


class ChatStore(Protocol):
    """`load` and `save` are called in a worker thread, so they may block."""

    def lock(self, chat_id: str) -> AbstractAsyncContextManager[object]:
        """Held for a whole turn. It must keep out every other task and process with this store."""

    def load(self, chat_id: str) -> SavedChat:
        """An id that is not known is an empty chat."""

    def save(self, chat_id: str, turn: Turn, results: Sequence[Result]) -> None:
        """Keep all of this or none. A turn is saved again as it goes on, with the same `number`."""


@dataclass(frozen=True)
class ListedChat:
    id: str
    title: str
    updated_at: str  # ISO 8601, in UTC

    @property
    def cursor(self) -> str:
        """Pass this as `after` to list the chats that follow."""
        return f"{self.updated_at} {self.id}"


@dataclass(frozen=True)
class ChatQuery:
    """The chats to list, by `(updated_at, id)` from the greatest that is less than `after`.

    With no `scope`, a store may also list chats in which nothing waits, since each is then read.
    """

    prefix: str  # of the id
    scope: str | None  # equal to the first turn's; None asks for every chat in which a call waits
    words: tuple[str, ...]  # each is in the casefolded title
    after: tuple[str, str]
    limit: int

    def matches_title(self, title: str) -> bool:
        return all(word in title.casefold() for word in self.words)


@runtime_checkable
class ManagedStore(Protocol):
    """What a store may have beside the three methods of `ChatStore`."""

    def chats(self, query: ChatQuery) -> list[ListedChat]: ...

    def rename(self, chat_id: str, title: str) -> None: ...

    def delete(self, chat_id: str) -> None:
        """Erase its turns and results. The caller holds the chat's lock."""


class UnmanagedStoreError(GreenbookError, NotImplementedError):
    """The store has only the three methods of `ChatStore`."""


def managed(store: ChatStore) -> ManagedStore:
    if not isinstance(store, ManagedStore):
        raise UnmanagedStoreError(
            f"The store {type(store).__name__} cannot list, rename or delete chats. Give it the "
            "methods chats(query), rename(chat_id, title) and delete(chat_id)."
        )
    return store


def title_of(turn: Turn) -> str:
    return one_line(storable(turn.question or " ".join(file.name for file in turn.attachments)))


class MemoryStore:
    """Chats for the life of the process."""

    def __init__(self) -> None:
        self._chats: dict[str, tuple[list[Turn], dict[str, Result]]] = {}
        self._listed: dict[str, tuple[str, ListedChat]] = {}  # each with its scope
        self._queues = TurnQueues()

    def lock(self, chat_id: str) -> AbstractAsyncContextManager[object]:
        return self._queues.turn(chat_id)

    def load(self, chat_id: str) -> SavedChat:
        return SavedChat(*self._chats.get(chat_id, ([], {})))

    def save(self, chat_id: str, turn: Turn, results: Sequence[Result]) -> None:
        turns, stored = self._chats.get(chat_id, ([], {}))
        added = {result.id: result for result in results}
        self._chats[chat_id] = [*turns[: turn.number - 1], turn], stored | added
        scope, listed = self._listed.get(chat_id) or (turn.scope, None)
        title = listed.title if listed else title_of(turn)
        self._listed[chat_id] = scope, ListedChat(chat_id, title, now())

    def chats(self, query: ChatQuery) -> list[ListedChat]:
        found = [
            chat
            for scope, chat in self._listed.copy().values()
            if query.scope in (scope, None) and chat.id.startswith(query.prefix)
            if (chat.updated_at, chat.id) < query.after and query.matches_title(chat.title)
        ]
        return sorted(found, key=lambda chat: chat.cursor, reverse=True)[: query.limit]

    def rename(self, chat_id: str, title: str) -> None:
        if known := self._listed.get(chat_id):
            self._listed[chat_id] = known[0], replace(known[1], title=title)

    def delete(self, chat_id: str) -> None:
        self._chats.pop(chat_id, None)
        self._listed.pop(chat_id, None)


async def call_store(store: ChatStore, method: Callable[..., T], *arguments: object) -> T:
    """Call one of the store's methods: in a thread, unless the store is known not to block."""
    if type(store) is MemoryStore:
        return method(*arguments)
    return await finish_in_thread(method, *arguments)
