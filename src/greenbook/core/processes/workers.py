"""Bounded workers for slow work, which would otherwise fill the threads that every turn needs."""

import asyncio
import os
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from contextvars import Context, ContextVar, copy_context
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")
_level: ContextVar[int] = ContextVar("level", default=0)


@contextmanager
def setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


@contextmanager
def nested() -> Iterator[None]:
    """Work that is started within this never queues behind work that is started outside it."""
    with setting(_level, _level.get() + 1):
        yield


class Workers(Executor):
    """Runs `count` jobs at once, from any event loop. The rest wait, and can be cancelled.

    What a job starts is `nested`, with `count` places of its own, so waiting for it cannot
    deadlock. If jobs `may_hang`, one whose caller gave up holds neither its place nor the exit.
    """

    def __init__(self, count: int, *, may_hang: bool = False) -> None:
        self.count, self._may_hang = count, may_hang
        self._reset()
        os.register_at_fork(after_in_child=self._reset)

    async def run(self, function: Callable[..., T], *arguments: object) -> T:
        """As `asyncio.to_thread`, with the caller's context variables."""
        return await asyncio.wrap_future(self.submit(copy_context().run, function, *arguments))

    def submit(self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        level = _level.get()
        if isinstance(context := getattr(function, "__self__", None), Context):  # `context.run`
            context.run(_level.set, level + 1)
        job = _Job(partial(function, *args, **kwargs))
        if self._may_hang:
            job.on_cancel = partial(self._advance, level)
        with self._lock:
            self._waiting[level].append(job)
        self._advance(level)
        return job

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._waiting: dict[int, deque[_Job]] = defaultdict(deque)
        self._running: dict[int, set[_Job]] = defaultdict(set)

    def _advance(self, level: int, ended: "_Job | None" = None) -> None:
        with self._lock:
            waiting, running = self._waiting[level], self._running[level]
            running -= {ended}
            while waiting and len(running) < self.count:
                if (job := waiting.popleft()).set_running_or_notify_cancel():
                    work = partial(self._work, level, job)
                    try:
                        threading.Thread(target=work, daemon=self._may_hang).start()
                        running.add(job)
                    except RuntimeError as error:  # the system has no more threads
                        job.set_exception(error)

    def _work(self, level: int, job: "_Job") -> None:
        try:
            job.set_result(job.call())
        except StopIteration as error:  # asyncio cannot pass this on, and would wait for ever
            job.set_exception(RuntimeError(f"{error!r} was raised."))
        except BaseException as error:
            job.set_exception(error)
        finally:
            self._advance(level, job)


class _Job(Future[Any]):
    def __init__(self, call: Callable[[], object]) -> None:
        super().__init__()
        self.call = call
        self.on_cancel: Callable[[_Job], None] = lambda job: None

    def cancel(self) -> bool:
        if is_cancelled := super().cancel():
            self.call = lambda: None  # its arguments may be large, and it stays in the queue
        self.on_cancel(self)
        return is_cancelled


# DuckDB computes in these threads, so many more of them than cores would slow every other turn.
QUERIES = Workers(min(max((os.cpu_count() or 1) + 1, 3), 8))
TOOLS = Workers(40, may_hang=True)
