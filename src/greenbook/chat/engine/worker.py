"""Handles the front's requests, one at a time."""

import asyncio
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from greenbook.agent.tools.importing import describe_error
from greenbook.chat.engine.commands import run_command
from greenbook.chat.engine.connection import FrontConnection
from greenbook.chat.engine.runtime import BotRuntime
from greenbook.chat.engine.turn import take_turn
from greenbook.chat.protocol import Ask, ChatPosition, Command, Done, Failure, Prepare, Setup
from greenbook.core.errors import GreenbookError, InputError
from greenbook.core.logbook.branch import Branch
from greenbook.core.logbook.store import Logbook
from greenbook.core.turn import Ending


class Worker:
    def __init__(self, front: FrontConnection) -> None:
        self._front = front
        self._runtime: BotRuntime | None = None
        self._task: asyncio.Task[None] | None = None
        self._lock = asyncio.Lock()

    def start(self, request: Prepare | Ask | Command) -> None:
        self._task = asyncio.create_task(self._handle(request))
        if not isinstance(request, Prepare):
            self._task.add_done_callback(lambda task: self._report_stop(task, request))

    def cancel(self) -> None:
        if self._task:
            self._task.cancel()

    async def close(self) -> None:
        self.cancel()
        async with self._lock:
            if self._runtime:
                await self._runtime.close()

    async def _handle(self, request: Prepare | Ask | Command) -> None:
        async with self._lock:
            if isinstance(request, Prepare):
                await self._prepare(request.setup)
                return
            runtime = await self._runtime_for(request.setup)
            with _open_branch(request.place) as branch:
                runtime.open(branch, request.place)
                runtime.window.state.reads_whole = isinstance(request, Ask) and request.reads_whole
                runtime.store.open(branch, self._front.save)
                answer = await (
                    take_turn(runtime, request.turn, self._front)
                    if isinstance(request, Ask)
                    else run_command(runtime, branch, request)
                )
            # Sent after our connection has closed, so that the front's is the last to close.
            # SQLite merges its write-ahead log into the logbook then.
            self._front.send(answer)

    async def _prepare(self, setup: Setup) -> None:
        try:
            await self._runtime_for(setup)
        except Exception:
            return  # the first question will hit the same error, and report it

    async def _runtime_for(self, setup: Setup) -> BotRuntime:
        if self._runtime is None or self._runtime.setup != setup:
            before, self._runtime = self._runtime, BotRuntime(setup, self._runtime)
            if before:
                await before.close(successor=self._runtime)
        if not gc.isenabled():  # it was off for the imports, which make no garbage
            gc.freeze()
            gc.enable()
        return self._runtime

    def _report_stop(self, task: asyncio.Task[None], request: Ask | Command) -> None:
        """The front waits for exactly one last event, even if the task failed or was cancelled."""
        if task.cancelled():
            ending, reason = Ending.INTERRUPTED, "Interrupted."
        elif error := task.exception():
            ending = Ending.BAD_INPUT if isinstance(error, InputError) else Ending.FAILED
            known = isinstance(error, GreenbookError)
            reason = str(error) if known else describe_error(error)
        else:
            return
        if isinstance(request, Ask):
            turn = replace(request.turn, attachments=(), ending=ending, reason=reason)
            self._front.send(Done(turn))
        else:
            self._front.send(Failure(reason))


@contextmanager
def _open_branch(place: ChatPosition) -> Iterator[Branch]:
    with Logbook.in_memory(place.image) if place.image else Logbook.open() as book:
        yield Branch(book.db, place.chat, place.head)
