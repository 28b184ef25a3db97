"""Waiting for a driver's call so that Ctrl-C always gets through.

DuckDB sometimes never looks for the signal, and inside a call to Spark it breaks the link to the
JVM. So the call runs in another thread, and this one only waits.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import TypeVar

from greenbook.metrics.sources.database import CancelledError

_POLL_SECONDS = 0.1
_PATIENCE_SECONDS = 5

T = TypeVar("T")


def interruptible(
    work: Callable[[], T], interrupt: Callable[[], object], stop: threading.Event | None = None
) -> T:
    future: Future[T] = Future()

    def call() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

    def insist() -> None:
        """A query that is still being planned has nothing to stop yet, so once is not enough."""
        while not future.done():
            with suppress(Exception):  # the connection may be closing
                interrupt()
            wait([future], _POLL_SECONDS)

    try:
        threading.Thread(target=call, daemon=True).start()
        while not wait([future], _POLL_SECONDS).done:
            if stop and stop.is_set():
                raise CancelledError
        return future.result()
    finally:
        if not (future.done() or future.cancel()):
            threading.Thread(target=insist, daemon=True).start()
            wait([future], _PATIENCE_SECONDS)
