"""Request bodies: how large, how slow, and how much of them the server holds at once."""

import asyncio
import re
from collections.abc import Awaitable
from dataclasses import dataclass
from typing import TypeVar

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from greenbook.serve.errors import HttpError

T = TypeVar("T")

MAX_BODY_BYTES = 20 * 2**20
BUDGET_BYTES = 100 * 2**20
PAUSE_SECONDS, WHOLE_SECONDS = 30, 300
_CLOSE = {"Connection": "close"}
# JavaScript can cut an emoji in two. The group matches such a half, which JSON parsers refuse.
_SURROGATES = re.compile(rb"\\(?:\\|ud[89ab]\w\w\\ud[c-f]\w\w|(ud[89a-f]\w\w))", re.IGNORECASE)


@dataclass(eq=False)
class _Body:
    size: int = 0
    deadline: asyncio.Timeout | None = None  # while it is arriving


class Bodies:
    """ASGI middleware. The app's first `receive` gives the whole body, or raises `HttpError`.

    A body counts against the budget until its reply begins.
    """

    def __init__(self, app: ASGIApp, limit: int) -> None:
        self._app, self._limit = app, limit
        self._budget = max(BUDGET_BYTES, 2 * limit)
        self._held: set[_Body] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        length = Headers(scope=scope).get("content-length", "")
        if length.isdecimal() and int(length) > self._limit:
            return await self._too_large().response()(scope, receive, send)
        body, is_read = _Body(), False

        async def receive_whole() -> Message:
            nonlocal is_read
            if is_read:
                return await receive()
            is_read = True
            return {"type": "http.request", "body": await self._read(body, receive)}

        async def release_and_send(message: Message) -> None:
            self._held.discard(body)
            await send(message)

        try:
            await self._app(scope, receive_whole, release_and_send)
        finally:
            self._held.discard(body)

    async def _read(self, body: _Body, receive: Receive) -> bytes:
        data, now = bytearray(), asyncio.get_running_loop().time
        end, has_more = now() + WHOLE_SECONDS, True
        self._held.add(body)
        try:
            while has_more and body in self._held:
                async with asyncio.timeout_at(min(end, now() + PAUSE_SECONDS)) as body.deadline:
                    message = await receive()
                if message["type"] == "http.disconnect":
                    raise _cut_off()
                data += message.get("body", b"")
                body.size, has_more = len(data), message.get("more_body", False)
                if body.size > self._limit:  # one that comes in chunks states no length
                    raise self._too_large()
                self._make_room(body)
            if body in self._held:
                return bytes(data)
        except TimeoutError:
            if body in self._held:
                raise HttpError(
                    408, "The request came too slowly. Send it again.", _CLOSE
                ) from None
        finally:
            body.deadline = None
            data.clear()  # an error's traceback would keep it
        busy = "The server is receiving too many large requests. Try again."
        raise HttpError(503, busy, {"Retry-After": "1"})

    def _make_room(self, body: _Body) -> None:
        """The largest unfinished body goes first, and a tenth of the budget is for small ones."""
        room = self._budget if body.size <= self._budget // 100 else self._budget * 9 // 10
        while body in self._held and sum(each.size for each in self._held) > room:
            largest = max((each for each in self._held if each.deadline), key=lambda e: e.size)
            self._held.remove(largest)
            if largest is not body and largest.deadline and not largest.deadline.expired():
                largest.deadline.reschedule(0)

    def _too_large(self) -> HttpError:
        message = f"The request is over {self._limit:,} bytes. Send less, or start a new chat."
        return HttpError(413, message)


async def read_body(request: Request) -> bytes:
    body = b"".join([chunk async for chunk in request.stream() if chunk])
    if not re.search(rb"\\u[dD]", body):
        return body
    return _SURROGATES.sub(lambda found: rb"\ufffd" if found[1] else found[0], body)


async def disconnection(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


async def while_connected(receive: Receive, work: Awaitable[T]) -> T:
    """Cancels the work if the client leaves. Raises `HttpError` if the work is cancelled."""

    async def watch() -> None:
        await disconnection(receive)
        task.cancel()

    task, watcher = asyncio.ensure_future(work), asyncio.create_task(watch())
    try:
        await asyncio.wait([task])
    finally:
        watcher.cancel()
        task.cancel()
    if task.cancelled():
        raise _cut_off()
    return task.result()


def _cut_off() -> HttpError:
    return HttpError(400, "The request was cut off.")
