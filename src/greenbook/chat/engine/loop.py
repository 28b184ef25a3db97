"""Serves one front until it disconnects, one request at a time."""

import asyncio
import gc
import logging
import os
import socket
import sys
import warnings
from contextlib import suppress
from dataclasses import replace

import pydantic_ai
from pydantic_ai.exceptions import DeprecatedModelWarning, UnsupportedSettingWarning

from greenbook.agent.tools.importing import describe_error
from greenbook.chat.engine.commands import run_command
from greenbook.chat.engine.connection import FrontConnection, NoticeWriter
from greenbook.chat.engine.runtime import BotRuntime
from greenbook.chat.engine.turn import take_turn
from greenbook.chat.protocol import (
    Answer,
    Ask,
    Cancel,
    Command,
    Done,
    Failure,
    Prepare,
    Ready,
    Saved,
    Setup,
    decode,
)
from greenbook.core.errors import GreenbookError, InputError, SpecWarning
from greenbook.core.host import current_host, current_tool_host
from greenbook.core.logbook.branch import Branch
from greenbook.core.logbook.store import Logbook
from greenbook.core.scratch import delete_scratch
from greenbook.core.turn import Ending

_MAX_LINE_BYTES = 2**31
_SHUTDOWN_SECONDS = 5  # the MCP client gives a server four before it kills it


def serve(connection: socket.socket) -> None:
    # Not asyncio.run, which would wait for any tool that is stuck in a thread.
    asyncio.new_event_loop().run_until_complete(handle_requests(connection))


async def handle_requests(connection: socket.socket) -> None:
    pydantic_ai.BANNER_ENABLED = False  # the banner starts an update check
    logging.getLogger().handlers = [logging.NullHandler()]
    reader, writer = await asyncio.open_connection(sock=connection, limit=_MAX_LINE_BYTES)
    front = FrontConnection(writer)
    current_host.set(front)
    current_tool_host.set(front)
    _route_output(front)
    worker = _Worker(front)
    front.send(Ready(os.getpid()))
    with suppress(ConnectionError):
        while (line := await reader.readline()).endswith(b"\n"):
            match request := decode(line):
                case Cancel():
                    worker.cancel()
                case Answer():
                    front.answered(request)
                case Saved():
                    front.saved()
                case Prepare() | Ask() | Command():
                    worker.start(request)
    front.disconnected()
    await asyncio.wait([asyncio.create_task(worker.close())], timeout=_SHUTDOWN_SECONDS)
    delete_scratch()
    writer.close()


def _route_output(front: FrontConnection) -> None:
    sys.stdout = sys.stderr = NoticeWriter(front)
    warnings.simplefilter("ignore")
    for category in (DeprecatedModelWarning, UnsupportedSettingWarning, SpecWarning):
        warnings.simplefilter("once", category)
    warnings.showwarning = lambda message, *_, **__: front.notice(str(message))


class _Worker:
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
                with suppress(Exception):  # the first question meets the same error, and reports it
                    await self._runtime_for(request.setup)
                return
            runtime = await self._runtime_for(request.setup)
            place = request.place
            with Logbook.in_memory(place.image) if place.image else Logbook.open() as book:
                branch = Branch(book.db, place.chat, place.head)
                runtime.open(place)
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
