"""The process of `greenbook serve`: it loads the bot, listens, and stops on a signal."""

import asyncio
import errno
import gc
import ipaddress
import logging
import os
import signal
import socket
import sys
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import pydantic_ai
import uvicorn
from starlette.types import ASGIApp

from greenbook.agent import LogbookStore, list_chats, open_store
from greenbook.chat.engine.runtime import BotRuntime
from greenbook.chat.protocol import Setup
from greenbook.core.errors import ExitStatus, InputError
from greenbook.core.host import current_host
from greenbook.core.logbook.store import Logbook
from greenbook.serve.app import BotApp
from greenbook.serve.guard import ANY_HOST, LOOPBACK_HOSTS, Guard
from greenbook.serve.opening import opened_page
from greenbook.serve.service import Service

_SECONDS_FOR_CLIENTS = 2  # to read the end of their streams, once every turn is saved


@dataclass(frozen=True)
class ServerSettings:
    """With no `port`, it is MCP on stdio."""

    name: str
    logbook: str = field(repr=False)  # a path, or a URL that may hold a password
    is_mcp: bool
    host: str
    port: int | None
    token: str | None
    allowed_hosts: Sequence[str]
    allowed_origins: Sequence[str]
    max_turns: int
    allow_sql: bool
    opens_page: bool
    takes_any_port: bool  # if `port` is in use


def serve(setup: Setup, settings: ServerSettings) -> ExitStatus:
    pydantic_ai.BANNER_ENABLED = False  # the banner starts an update check
    logging.basicConfig(level=logging.ERROR, format="greenbook: %(message)s")
    logging.getLogger("greenbook").setLevel(logging.WARNING)
    listener = None if settings.port is None else _listen(settings, settings.port)
    if isinstance(store := open_store(settings.logbook), LogbookStore):
        Logbook.open(store.path, write=True).db.close()
    list_chats(store, limit=1)  # a bad path or URL has shown by now
    # Not asyncio.run, which would wait for any tool that is stuck in a thread.
    return asyncio.new_event_loop().run_until_complete(_serve(setup, settings, listener))


async def _serve(
    setup: Setup, settings: ServerSettings, listener: socket.socket | None
) -> ExitStatus:
    with _prints_to_stderr():
        runtime = BotRuntime(setup, served=True)
    try:
        with _prints_to_stderr():
            await runtime.get_ready()
        store = open_store(settings.logbook)
        limits: dict[str, Any] = {"max_turns": settings.max_turns, "allow_sql": settings.allow_sql}
        if not settings.is_mcp:
            assert listener
            options = limits | _guard_options(settings, listener) | runtime.chat_options
            app = BotApp(runtime.bot, store, name=settings.name, **options)
            page = opened_page(_url(listener), settings.token)
            with page if settings.opens_page else nullcontext("") as link:
                paths = "/ (the page), /v1 (OpenAI) and /ag-ui"
                return await _over_http(app, app.stop, listener, paths, link)
        from greenbook.serve.mcp_http import McpApp
        from greenbook.serve.mcp_server import mcp_server

        service = Service(runtime.bot, store, chat_options=runtime.chat_options, **limits)
        server = mcp_server(service, has_added_tools=bool(setup.tools))
        if not listener:
            return await _until_signal(_over_stdio(server), service.stop)
        guarded = Guard(McpApp(server), **_guard_options(settings, listener))
        return await _over_http(guarded, service.stop, listener, "/mcp")
    finally:
        os.dup2(2, 1)  # what a bot printed may still be in Python's buffer
        await runtime.close()


async def _over_stdio(server: Any) -> None:
    from mcp.server.stdio import stdio_server

    sys.stdout.flush()
    async with stdio_server() as streams:  # meanwhile it points stdout at stderr
        try:
            sys.stdout = sys.stderr
            await server.run(*streams, server.create_initialization_options())
        finally:
            assert sys.__stdout__
            sys.__stdout__.flush()


async def _over_http(
    app: ASGIApp,
    stop: Callable[[], Awaitable[None]],
    listener: socket.socket,
    paths: str,
    link: str = "",
) -> ExitStatus:
    config = uvicorn.Config(
        app,
        interface="asgi3",
        ws="none",
        log_config=None,
        access_log=False,
        timeout_graceful_shutdown=_SECONDS_FOR_CLIENTS,
    )
    server = _Server(config)
    serving = asyncio.create_task(server.serve([listener]))

    async def shut_down() -> None:
        server.should_exit = True
        await stop()
        await serving

    async def wait() -> None:
        current_host.get().notice(f"Serving on {_url(listener)}, at {paths}. Ctrl-C stops it.")
        if link:
            current_host.get().notice(f"If no browser opens, go to {link}")
        await asyncio.shield(serving)

    return await _until_signal(wait(), shut_down)


def _url(listener: socket.socket) -> str:
    address, port = listener.getsockname()[:2]
    return f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """On a signal uvicorn would wait for every stream, and then let the signal kill us."""
        yield


async def _until_signal(
    work: Coroutine[Any, Any, None], stop: Callable[[], Awaitable[None]]
) -> ExitStatus:
    loop = asyncio.get_running_loop()
    ended: asyncio.Future[ExitStatus] = loop.create_future()

    def end(status: ExitStatus) -> None:
        if not ended.done():
            ended.set_result(status)

    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            loop.add_signal_handler(number, end, ExitStatus.COMPLETE)
    loop.add_signal_handler(signal.SIGINT, end, ExitStatus.INTERRUPTED)
    gc.freeze()  # so that no collection during a turn walks all the imports
    gc.set_threshold(2000)  # the command's own is so high that a server would pile up garbage
    task = asyncio.create_task(work)
    task.add_done_callback(lambda _: end(ExitStatus.COMPLETE))
    status = await ended
    await stop()
    if task.done():
        task.result()
    return status


def _listen(settings: ServerSettings, port: int) -> socket.socket:
    host = settings.host.strip("[]")
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda each: each[0] != socket.AF_INET)
        is_reachable = settings.allowed_hosts or not _is_loopback(address[0])
        if is_reachable and settings.token is None:
            raise InputError(
                "Other machines could reach this server, so it needs a token. Give --token, or "
                "set GREENBOOK_SERVE_TOKEN."
            )
        listener = socket.create_server(address, family=family, backlog=1024)
    except (OSError, UnicodeError) as error:
        is_taken = getattr(error, "errno", None) == errno.EADDRINUSE
        if is_taken and port and settings.takes_any_port:
            return _listen(settings, 0)
        problem = "It is in use" if is_taken else getattr(error, "strerror", error)
        raise InputError(
            f"Cannot listen on {host}, port {port}. {problem}. Choose another --host or --port."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # its connections inherit this
    return listener


def _guard_options(settings: ServerSettings, listener: socket.socket) -> dict[str, Any]:
    """The names by which others know this machine are unknown, but they need the token."""
    address = listener.getsockname()[0]
    hosts = [*LOOPBACK_HOSTS, *settings.allowed_hosts]
    if not (_is_loopback(address) or settings.allowed_hosts):
        hosts.append(ANY_HOST)
    elif address.startswith("127."):
        hosts.append(address)
    return {"token": settings.token, "hosts": hosts, "origins": settings.allowed_origins}


def _is_loopback(address: object) -> bool:
    return ipaddress.ip_address(str(address)).is_loopback


@contextmanager
def _prints_to_stderr() -> Iterator[None]:
    """Stdout may carry MCP, and a bot's file can print as it loads, even from C or a child."""
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(stdout, 1)
        os.close(stdout)
