"""MCP over HTTP, with calls that can be cancelled."""

import asyncio
import os
from typing import Any

from mcp.server import Server
from mcp.server.transport_security import TransportSecuritySettings
from pydantic import BaseModel, Field, ValidationError
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import Message, Receive, Scope, Send

from greenbook.serve.bodies import MAX_BODY_BYTES, read_body, while_connected
from greenbook.serve.errors import HttpError
from greenbook.serve.guard import MCP_SESSION

_CANCELLED = {"code": -32800, "message": "The call was cancelled."}


class _Params(BaseModel):
    request_id: int | str | None = Field(default=None, alias="requestId")


class _Envelope(BaseModel):
    method: str = ""
    id: int | str | None = None
    params: _Params = _Params()


class McpApp:
    """The SDK keeps no sessions here, so it cannot match a cancellation to its call.

    Clients number their calls alike. The session id that each is given only tells them apart.
    """

    def __init__(self, server: Server[Any]) -> None:
        self._app = server.streamable_http_app(
            stateless_http=True,
            json_response=True,
            max_request_body_size=MAX_BODY_BYTES,
            # The guard checks Host and Origin, with the same rules for every protocol.
            transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
        )
        self._calls: dict[asyncio.Future[None], tuple[str | None, int | str | None]] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request = Request(scope, receive)
        try:
            body = await read_body(request)
            message = _Envelope.model_validate_json(body)
        except HttpError as error:
            await error.response()(scope, receive, send)
            return
        except ValidationError:
            message = _Envelope()  # the SDK says what is wrong with it
        session = request.headers.get(MCP_SESSION)
        unread: asyncio.Queue[Message] = asyncio.Queue()
        unread.put_nowait({"type": "http.request", "body": body})
        if message.method == "tools/call":
            await self._call(request, (session, message.id), unread.get, send)
            return
        if message.method == "notifications/cancelled":
            meant = session, message.params.request_id
            calls = [call for call, key in self._calls.items() if key == meant]
            if len(calls) == 1:  # clients that send no session id may share a number
                calls[0].cancel()

        async def send_with_session(event: Message) -> None:
            if message.method == "initialize" and event["type"] == "http.response.start":
                MutableHeaders(scope=event)[MCP_SESSION] = os.urandom(16).hex()
            await send(event)

        await self._app(
            scope, lambda: receive() if unread.empty() else unread.get(), send_with_session
        )

    async def _call(
        self, request: Request, key: tuple[str | None, int | str | None], body: Receive, send: Send
    ) -> None:
        reply: asyncio.Queue[Message] = asyncio.Queue()  # sent whole, or not at all
        call = asyncio.ensure_future(self._app(request.scope, body, reply.put))
        self._calls[call] = key
        try:
            await while_connected(request.receive, call)
        except HttpError:
            response = JSONResponse({"jsonrpc": "2.0", "id": key[1], "error": _CANCELLED})
            await response(request.scope, request.receive, send)
            return
        finally:
            del self._calls[call]
        while not reply.empty():
            await send(reply.get_nowait())
