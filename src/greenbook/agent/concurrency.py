"""Blocking calls, and taking turns, in a way that works from any thread or event loop."""

import asyncio
import os
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Hashable, Iterator
from concurrent.futures import Future
from contextlib import asynccontextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from greenbook.core.processes.workers import setting

T = TypeVar("T")
_held: ContextVar[dict[Hashable, Future[None]]] = ContextVar("held")


def run_blocking(work: Coroutine[Any, Any, T]) -> T:
    """Run on a background loop, so that it also works where a loop is running, as in a notebook."""
    if threading.current_thread().name == __name__:
        work.close()
        raise RuntimeError("A blocking call cannot be made from an async tool. Await it instead.")
    future = asyncio.run_coroutine_threadsafe(work, _background_loop())
    try:
        return future.result()
    finally:
        future.cancel()  # matters after Ctrl-C


async def finish_in_thread(work: Callable[..., T], *arguments: object) -> T:
    """`asyncio.to_thread`, except that a cancelled caller first waits for the work to end."""
    future = asyncio.ensure_future(asyncio.to_thread(work, *arguments))
    cancelled = None
    while not future.done():
        try:
            await asyncio.wait([future])
        except asyncio.CancelledError as error:
            cancelled = error
    if cancelled:
        raise cancelled from None if future.cancelled() else future.exception()
    return future.result()


def iterate_blocking(items: AsyncIterator[T]) -> Iterator[T]:
    async def step() -> list[T]:
        async for item in items:
            return [item]
        return []

    async def close() -> None:
        if (aclose := getattr(items, "aclose", None)) and not getattr(items, "ag_running", False):
            await aclose()

    try:
        while got := run_blocking(step()):
            yield got[0]
    finally:
        asyncio.run_coroutine_threadsafe(close(), _background_loop())


@cache
def _background_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=__name__, daemon=True).start()
    return loop


# A forked child, such as a web server's worker, inherits the loop but not the thread that runs it.
os.register_at_fork(after_in_child=_background_loop.cache_clear)


class TurnQueues:
    """A first-in, first-out lock for each key. An `asyncio.Lock` would work on one loop only."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._last: WeakValueDictionary[Hashable, Future[None]] = WeakValueDictionary()

    @asynccontextmanager
    async def turn(self, key: Hashable) -> AsyncIterator[None]:
        held = _held.get({})
        if (self, key) in held and not held[self, key].done():
            raise RuntimeError("A turn inside a turn of the same chat would never end. Use ask().")
        this_turn: Future[None] = Future()
        this_turn.set_running_or_notify_cancel()  # a waiter that gives up must not cancel it
        with self._lock:
            previous, self._last[key] = self._last.get(key), this_turn
        with setting(_held, held | {(self, key): this_turn}):
            try:
                if previous and not previous.done():
                    await asyncio.wrap_future(previous)
                yield
            finally:
                if previous:  # which is still running if this one gave up waiting
                    previous.add_done_callback(lambda _: this_turn.set_result(None))
                else:
                    this_turn.set_result(None)
