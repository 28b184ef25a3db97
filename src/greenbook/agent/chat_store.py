"""Where chats are kept: the protocol, and a store in memory."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from greenbook.agent.concurrency import TurnQueues, finish_in_thread
from greenbook.core.turn import Result, Turn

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


class ChatStore(Protocol):
    """`load` and `save` are called in a worker thread, so they may block."""

    def lock(self, chat_id: str) -> AbstractAsyncContextManager[object]:
        """Held for a whole turn. It must keep out every other task and process with this store."""

    def load(self, chat_id: str) -> SavedChat:
        """An id that is not known is an empty chat."""

    def save(self, chat_id: str, turn: Turn, results: Sequence[Result]) -> None:
        """Keep all of this or none. A turn is saved again as it goes on, with the same `number`."""


class MemoryStore:
    """Chats for the life of the process."""

    def __init__(self) -> None:
        self._chats: dict[str, tuple[list[Turn], dict[str, Result]]] = {}
        self._queues = TurnQueues()

    def lock(self, chat_id: str) -> AbstractAsyncContextManager[object]:
        return self._queues.turn(chat_id)

    def load(self, chat_id: str) -> SavedChat:
        return SavedChat(*self._chats.get(chat_id, ([], {})))

    def save(self, chat_id: str, turn: Turn, results: Sequence[Result]) -> None:
        turns, stored = self._chats.get(chat_id, ([], {}))
        added = {result.id: result for result in results}
        self._chats[chat_id] = [*turns[: turn.number - 1], turn], stored | added


async def call_store(store: ChatStore, method: Callable[..., T], *arguments: object) -> T:
    """Call one of the store's methods: in a thread, unless the store is known not to block."""
    if type(store) is MemoryStore:
        return method(*arguments)
    return await finish_in_thread(method, *arguments)
