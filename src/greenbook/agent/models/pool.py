"""Connections that stay open between requests, so that only the first pays for TCP and TLS.

A connection belongs to the event loop that opened it, and a bot may be called from several loops.
So each loop has its own pool, which all models share and which closes when the loop shuts down.
"""

import asyncio
import os
import socket
import ssl
from collections.abc import AsyncGenerator, Hashable
from contextlib import suppress
from typing import Any

import httpx2

from greenbook.core.errors import ModelError
from greenbook.core.tls import trusted

PROXY_VARIABLES = ("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY")

# Long enough for a person to read a reply and come back. httpx2's default is five seconds.
_IDLE_SECONDS = 3600
# A router may forget a quiet connection, and a laptop may change networks, with no word to either
# end. Probes prevent the first, and the kernel gives up on a peer that is silent for 30 seconds.
_TCP_OPTIONS = {
    "TCP_KEEPIDLE": 15,
    "TCP_KEEPALIVE": 15,  # macOS's name for TCP_KEEPIDLE
    "TCP_KEEPINTVL": 5,
    "TCP_KEEPCNT": 3,
    "TCP_USER_TIMEOUT": 30_000,  # Linux only: the same limit for data that is not acknowledged
}
_CONNECTION_LOST = (httpx2.ReadError, httpx2.WriteError, httpx2.RemoteProtocolError)

_Pool = tuple[httpx2.AsyncClient, AsyncGenerator[httpx2.AsyncClient, None]]
_pools: dict[tuple[asyncio.AbstractEventLoop, Hashable], _Pool] = {}


class PooledTransport(httpx2.AsyncBaseTransport):
    """Sends through the running loop's pool. Closing it leaves the pool open for other models."""

    def __init__(self) -> None:
        self._verify = trusted() or True
        _new_client(self._verify)  # reports a bad proxy variable before the first request

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        client = await _client_for_this_loop(self._verify)
        is_new_connection = False

        async def trace(event: str, info: dict[str, Any]) -> None:
            nonlocal is_new_connection
            if event.endswith(".connect_tcp.complete"):
                is_new_connection = True
                _enable_keepalive(info["return_value"].get_extra_info("socket"))

        request.extensions["trace"] = trace
        while True:
            try:
                return await client.send(request, stream=True)
            except _CONNECTION_LOST:
                # A kept connection that fails before any reply was closed while it stood idle.
                # Each failure takes one out of the pool, so this ends at a new connection.
                if is_new_connection:
                    raise


async def _client_for_this_loop(verify: ssl.SSLContext | bool) -> httpx2.AsyncClient:
    proxies = tuple(os.environ.get(key) for name in PROXY_VARIABLES for key in (name, name.lower()))
    # The process id keeps a forked child off its parent's connections.
    key = asyncio.get_running_loop(), (os.getpid(), verify, proxies)
    if key not in _pools:
        for other in list(_pools):
            if other[0].is_closed():
                _pools.pop(other, None)
        lifetime = _until_loop_shutdown(_new_client(verify))
        _pools[key] = await anext(lifetime), lifetime
    return _pools[key][0]


async def _until_loop_shutdown(
    client: httpx2.AsyncClient,
) -> AsyncGenerator[httpx2.AsyncClient, None]:
    """asyncio has no shutdown hook, but `asyncio.run` closes unfinished generators as it ends."""
    try:
        yield client
    finally:
        await client.aclose()


def _new_client(verify: ssl.SSLContext | bool) -> httpx2.AsyncClient:
    """Makes a client, because a bare transport does not follow the proxy variables."""
    limits = httpx2.Limits(max_keepalive_connections=100, keepalive_expiry=_IDLE_SECONDS)
    try:
        return httpx2.AsyncClient(verify=verify, limits=limits)
    except ImportError as error:
        raise ModelError("A SOCKS proxy needs one more package: pip install socksio") from error
    except (ValueError, httpx2.InvalidURL):
        # The library's message quotes the address, which may hold a password.
        raise ModelError(
            f"A proxy variable cannot be used. Check {', '.join(PROXY_VARIABLES)}: a proxy is "
            "http://, https://, socks5:// or socks5h://, then HOST:PORT."
        ) from None


def _enable_keepalive(connection: socket.socket) -> None:
    with suppress(OSError):  # the peer has hung up already, which the request will report
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in _TCP_OPTIONS.items():
            if hasattr(socket, name):
                connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
