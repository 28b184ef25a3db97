"""Waiting for a driver's call so that Ctrl-C, a cancellation or a timeout always gets through.

DuckDB sometimes never looks for the signal, and inside a call to Spark it breaks the link to the
JVM. So the call runs in another thread, and this one only waits.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from typing import TypeVar

from greenbook.metrics.sources.cancellation import StopCondition

_POLL_SECONDS = 0.1
_STOP_WAIT_SECONDS = 5
_NICENESS = 15
_slow_calls: set[threading.Thread] = set()

T = TypeVar("T")


def interruptible(work: Callable[[], T], interrupt: Callable[[], object], stop: StopCondition) -> T:
    stop.check()
    future: Future[T] = Future()

    def call() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

    def keep_interrupting() -> None:
        """Interrupt repeatedly, because a query that is still being planned misses the signal."""
        while not future.done():
            with suppress(Exception):  # the connection may be closing
                interrupt()
            wait([future], _POLL_SECONDS)

    thread = threading.Thread(target=call, daemon=True)
    try:
        thread.start()
        while not wait([future], _POLL_SECONDS).done:
            stop.check()
            _give_way(thread)
        return future.result()
    finally:
        _slow_calls.discard(thread)
        if not (future.done() or future.cancel()):
            threading.Thread(target=keep_interrupting, daemon=True).start()
            wait([future], _STOP_WAIT_SECONDS)


def _give_way(thread: threading.Thread) -> None:
    """Several slow queries would take the cores from all else. Only Linux can lower one thread."""
    _slow_calls.add(thread)
    if len(_slow_calls) > 1 and sys.platform == "linux" and thread.native_id:
        with suppress(OSError):  # it has ended, or is lower already
            os.setpriority(os.PRIO_PROCESS, thread.native_id, _NICENESS)


@contextmanager
def interrupting(interrupt: Callable[[], object], stop: StopCondition) -> Iterator[None]:
    """Interrupt the block from another thread. Use this for calls that must stay in this one."""
    done = threading.Event()

    def watch() -> None:
        while not done.wait(_POLL_SECONDS):
            if stop.error():
                with suppress(Exception):  # the connection may be closing
                    interrupt()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    except Exception:
        stop.check()  # the real reason, in place of the driver's
        raise
    finally:
        done.set()


@contextmanager
def holding(lock: threading.Lock, stop: StopCondition) -> Iterator[None]:
    """`with lock`, except that the wait for it can be stopped."""
    while not lock.acquire(timeout=_POLL_SECONDS):
        stop.check()
    try:
        yield
    finally:
        lock.release()
