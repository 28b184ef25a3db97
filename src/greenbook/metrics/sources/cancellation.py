"""Ending a query early: because its caller cancelled it, or because its time is up."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Self, TypeVar

from greenbook.metrics.errors import DataError

_T = TypeVar("_T")
_ACTIVE: ContextVar[tuple["Cancellation", ...]] = ContextVar("cancellations", default=())


class CancelledError(DataError):
    def __init__(self) -> None:
        super().__init__("The query was cancelled.")


class QueryTimeoutError(DataError):
    """A query ran for longer than `query_timeout`, and was stopped."""


class Cancellation:
    """A `with` block whose queries `cancel()` stops, from any thread. Other queries go on.

    It is held in a context variable, so it reaches `asyncio.to_thread` and new tasks. A plain
    thread must enter it itself. Blocks can nest, and one object can be entered many times.
    """

    def __init__(self) -> None:
        self._cancelled = threading.Event()

    @property
    def cancelled(self) -> bool:
        return self._cancelled.is_set()

    def cancel(self) -> None:
        """Running queries raise `DataError`, and so does each later one inside the block."""
        self._cancelled.set()

    def __enter__(self) -> Self:
        _ACTIVE.set((*_ACTIVE.get(), self))
        return self

    def __exit__(self, *_: object) -> None:
        _ACTIVE.set(_ACTIVE.get()[:-1])


async def run_cancellable(function: Callable[..., _T], *arguments: object) -> _T:
    """Run the function on a query worker. Cancelling the task stops its queries too."""
    import asyncio  # slow to load, and the commands that only compute never need it

    from greenbook.core.processes.workers import QUERIES

    with (cancellation := Cancellation()):
        try:
            return await QUERIES.run(function, *arguments)
        except asyncio.CancelledError:
            cancellation.cancel()
            raise


class StopCondition:
    """Decides when one query must stop. Make it in the caller's thread, and check it from any."""

    def __init__(self, own: Cancellation, timeout: float | None, work: str) -> None:
        self._cancellations = (*_ACTIVE.get(), own)
        self._timeout, self._work = timeout, work
        self._started = time.monotonic()

    def error(self) -> DataError | None:
        if any(each.cancelled for each in self._cancellations):
            return CancelledError()
        if self._timeout and time.monotonic() - self._started > self._timeout:
            return QueryTimeoutError(
                f"{self._work} timed out after {self._timeout:g} s and was stopped. Ask for less, "
                "or raise query_timeout in connections.yaml or on the ConnectionManager."
            )
        return None

    def check(self) -> None:
        if error := self.error():
            raise error


class RunningQueries:
    """A backend's queries, so that it can cancel them all."""

    def __init__(self) -> None:
        self._running: set[Cancellation] = set()

    @contextmanager
    def track(self, timeout: float | None, work: str = "The query") -> Iterator[StopCondition]:
        """Raises at once inside a `Cancellation` that is already cancelled."""
        own = Cancellation()
        stop = StopCondition(own, timeout, work)
        stop.check()
        self._running.add(own)
        try:
            yield stop
        finally:
            self._running.discard(own)

    def cancel(self) -> None:
        for each in self._running.copy():
            each.cancel()
