"""Serve one front until it disconnects."""

import asyncio
import logging
import os
import socket
import sys
import warnings
from contextlib import suppress

import pydantic_ai
from pydantic_ai.exceptions import DeprecatedModelWarning, UnsupportedSettingWarning

from greenbook.chat.engine.connection import FrontConnection, NoticeWriter
from greenbook.chat.engine.worker import Worker
from greenbook.chat.protocol import Answer, Ask, Cancel, Command, Prepare, Ready, Saved, decode
from greenbook.core.errors import SpecWarning
from greenbook.core.host import current_host, current_tool_host
from greenbook.core.scratch import delete_scratch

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
    worker = Worker(front)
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
