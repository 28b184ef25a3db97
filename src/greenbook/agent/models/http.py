"""The HTTP client under the providers' SDKs."""

import json

import httpx2

from greenbook.agent.models.pool import PooledTransport
from greenbook.agent.models.stream.body import RepairedBody

_CONNECT_SECONDS = 10
# These describe the bytes as the server sent them, not as they are passed on.
_ENCODING_HEADERS = ("content-encoding", "content-length")


def http_client() -> httpx2.AsyncClient:
    """A client for any event loop. Raises ModelError for a bad proxy or certificate variable."""
    return httpx2.AsyncClient(
        transport=ModelTransport(PooledTransport()),
        timeout=httpx2.Timeout(600, connect=_CONNECT_SECONDS),
        follow_redirects=True,
    )


class ModelTransport(httpx2.AsyncBaseTransport):
    """Wraps a transport, and passes each streamed reply on in the form that the SDKs expect."""

    def __init__(self, inner: httpx2.AsyncBaseTransport) -> None:
        self._inner = inner

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        _limit_connect_time(request)
        response = await self._inner.handle_async_request(request)
        if not (response.is_success and await _asks_for_stream(request)):
            return response
        headers = response.headers.copy()
        for name in _ENCODING_HEADERS:
            headers.pop(name, None)
        return httpx2.Response(
            response.status_code,
            headers=headers,
            stream=RepairedBody(response),
            extensions=response.extensions,
        )

    async def aclose(self) -> None:
        await self._inner.aclose()


def _limit_connect_time(request: httpx2.Request) -> None:
    """Caps the connect timeout. A request's long timeout is meant only for the reply."""
    limits = request.extensions["timeout"]
    connect = min(limits["connect"] or _CONNECT_SECONDS, _CONNECT_SECONDS)
    request.extensions["timeout"] = limits | {"connect": connect}


async def _asks_for_stream(request: httpx2.Request) -> bool:
    """The SDKs read events whenever they asked for them, whatever the reply's content type."""
    if request.url.params.get("stream") == "true":  # resuming a background response
        return True
    if "json" not in request.headers.get("content-type", ""):
        return False
    body = await request.aread()
    return b'"stream"' in body and json.loads(body).get("stream") is True
