"""The connection to one MCP server, which outlasts any turn and any caller's event loop.

A connection belongs to the loop that opened it. So all of them live on one loop in a background
thread, and their state is touched only there.
"""

import asyncio
import atexit
import os
import tempfile
import threading
from collections.abc import Coroutine
from contextvars import Context
from dataclasses import dataclass, field
from typing import Any, TextIO, TypeVar

from fastmcp.client import transports
from mcp.client import MCPMessage, SendNext
from mcp.client.oauth import AuthorizationRequiredError
from pydantic_ai import RunContext
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.toolsets import ToolsetTool

from greenbook.agent.tools.mcp_oauth import sign_in, sign_in_needed, stored_sign_in
from greenbook.agent.tools.mcp_results import result_value
from greenbook.core import config
from greenbook.core.errors import GreenbookError
from greenbook.core.host import current_host
from greenbook.core.secrets import add_secrets_of, mask_passwords, mask_secrets
from greenbook.core.text.printable import one_line
from greenbook.core.tls import trusted

T = TypeVar("T")

_SECONDS_TO_START = 60  # a launcher such as npx may have to fetch the server first
_SECONDS_TO_ANSWER = 10
_SECONDS_TO_STOP = 7  # the client's longest wait for a process that it has to kill


class McpConnection:
    """Its public methods may be called from any thread or event loop."""

    def __init__(self, name: str, entry: config.McpEntry, oauth: bool = False) -> None:
        self.name, self._entry, self._oauth = name, entry, oauth
        self._refusal: AuthorizationRequiredError | None = None  # of a call, since the last turn

    async def ensure_running(self) -> None:
        # Some servers list their tools to anyone, and ask for a sign-in only at a call.
        refusal, self._refusal = self._refusal, None
        if refusal:
            await sign_in(self.name, refusal)
        try:
            await _worker.run(self._running_toolset())
        except GreenbookError as error:
            if not (needed := sign_in_needed(error)):
                raise
            await sign_in(self.name, needed)
            await _worker.run(self._running_toolset())

    async def offered(self, ctx: RunContext[Any]) -> tuple[dict[str, ToolsetTool[Any]], str]:
        """The server's tools and its instructions. A server that is not running is started."""

        async def ask() -> tuple[dict[str, ToolsetTool[Any]], str]:
            toolset = await self._running_toolset()
            return await toolset.get_tools(ctx), (toolset.instructions or "").strip()

        return await _worker.run(ask())

    async def call(self, tool: str, arguments: dict[str, Any]) -> Any:
        return await _worker.run(self._call(tool, arguments))

    async def stop(self) -> None:
        if self in _worker.sessions:
            await _worker.run(_worker.stop(self))

    def stop_soon(self) -> None:
        if self in _worker.sessions:
            asyncio.run_coroutine_threadsafe(_worker.stop(self), _worker.loop())

    async def _running_toolset(self) -> MCPToolset[Any]:
        """Returns a live toolset. Concurrent callers share one check, one start and any failure."""
        session = _worker.sessions.get(self)
        if session and session.ready.is_set() and not await session.is_responsive():
            if _worker.sessions.get(self) is session and not session.stopping:
                current_host.get().notice(
                    f"The MCP server '{self.name}' stopped. Connecting afresh; its state may be "
                    "lost."
                )
            await session.stop()
            _worker.forget(self, session)
        if self not in _worker.sessions:
            _worker.sessions[self] = _Session(self.name, self._entry, self._oauth)
        session = _worker.sessions[self]
        await session.ready.wait()
        if session.toolset is None:
            _worker.forget(self, session)
            raise GreenbookError(session.failure) from session.cause
        return session.toolset

    async def _call(self, tool: str, arguments: dict[str, Any]) -> Any:
        session = _worker.sessions.get(self)
        if session is None or session.toolset is None:
            raise ToolFailed(f"The MCP server '{self.name}' has stopped.")
        session.running_calls += 1
        try:
            result = await session.toolset.client.call_tool(tool, arguments, raise_on_error=False)
        except Exception as error:
            reason = str(error) or type(error).__name__
            if needed := sign_in_needed(error):
                self._refusal, reason = needed, "it needs a sign-in, which the next message offers."
            raise ToolFailed(f"The MCP server '{self.name}' failed: {reason}") from error
        finally:
            session.running_calls -= 1
        return result_value(result)


class _Session:
    """One start of a server, until it stops."""

    def __init__(self, name: str, entry: config.McpEntry, oauth: bool) -> None:
        self._oauth = oauth
        self.toolset: MCPToolset[Any] | None = None
        self.ready = asyncio.Event()  # set when the start has succeeded or failed
        self.failure = f"The MCP server '{name}' was closed while it started."
        self.cause: Exception | None = None
        self.running_calls = 0
        self.stopping = False
        self._stop = asyncio.Event()
        self._check: asyncio.Task[bool] | None = None
        # An empty context, or the first caller's variables would be kept as long as the server.
        self._task = asyncio.create_task(self._keep_open(name, entry), context=Context())
        self._task.add_done_callback(lambda _: self.ready.set())

    async def is_responsive(self) -> bool:
        if self.toolset is None or self.stopping:
            return False
        if self.running_calls:  # a server that does one thing at a time would seem dead
            return True
        if self._check is None or self._check.done():
            self._check = asyncio.create_task(self._lists_tools(self.toolset))
        return await asyncio.shield(self._check)

    async def stop(self) -> None:
        if not self.stopping and not self.ready.is_set():
            self._task.cancel()
        self.stopping = True
        self._stop.set()
        await asyncio.wait([self._task])

    async def _lists_tools(self, toolset: MCPToolset[Any]) -> bool:
        try:
            # Not a ping, which some servers and protocol versions lack.
            await asyncio.wait_for(toolset.client.session.list_tools(), _SECONDS_TO_ANSWER)
        except TimeoutError:
            return self.running_calls > 0
        except Exception:
            return False
        if not self._log.closed:  # the log only explains a failed start, so do not let it grow
            self._log.seek(0)
            self._log.truncate()
        return True

    async def _keep_open(self, name: str, entry: config.McpEntry) -> None:
        """The client must be entered and left by one task."""
        with tempfile.TemporaryFile("a+", encoding="utf-8", errors="replace") as self._log:
            transport: Any = None  # its close() has no annotations
            try:
                transport = _transport(entry, self._log, self._oauth)
                toolset: MCPToolset[Any] = MCPToolset(
                    transport,
                    id=name,
                    init_timeout=_SECONDS_TO_START,
                    read_timeout=None,  # ToolLimits applies the timeout
                )
                async with toolset:
                    await asyncio.wait_for(toolset.list_tools(), _SECONDS_TO_START)
                    self.toolset = toolset
                    self.ready.set()
                    await self._stop.wait()
            except Exception as error:
                verb, reason = "start" if entry.command else "answer", _reason(error, self._log)
                self.failure = f"The MCP server '{name}' did not {verb}: {reason}."
                self.cause = error
            finally:
                self.toolset = None
                if transport:
                    await asyncio.gather(transport.close(), return_exceptions=True)


async def _add_missing_types(message: MCPMessage[Any], call_next: SendNext) -> dict[str, Any]:
    """A schema made from a union often lacks `type`, and the client then refuses every tool."""
    result = await call_next(message)
    if message.method == "tools/list":
        for tool in result.get("tools") or ():
            tool["inputSchema"] = (tool.get("inputSchema") or {}) | {"type": "object"}
    return result


class _AddsSchemaTypes(transports.ClientTransport):
    def connect_session(self, **options: Any) -> Any:
        options["middleware"] = [_add_missing_types]
        return super().connect_session(**options)


class StdioTransport(_AddsSchemaTypes, transports.StdioTransport):
    pass


class SSETransport(_AddsSchemaTypes, transports.SSETransport):
    pass


class StreamableHttpTransport(_AddsSchemaTypes, transports.StreamableHttpTransport):
    pass


def _transport(
    entry: config.McpEntry, log: TextIO, oauth: bool
) -> StdioTransport | SSETransport | StreamableHttpTransport:
    for name, value in (entry.env if entry.command else entry.headers).items():
        add_secrets_of(name, value)
    if entry.command:
        return StdioTransport(
            entry.command, entry.args, env=entry.env, cwd=entry.cwd, keep_alive=False, log_file=log
        )
    url = entry.url or ""
    sse = entry.type == "sse" or (not entry.type and url.rstrip("/").endswith("/sse"))
    return (SSETransport if sse else StreamableHttpTransport)(
        url, headers=entry.headers, verify=trusted(), auth=stored_sign_in(entry) if oauth else None
    )


def _reason(error: BaseException, log: TextIO) -> str:
    """Prefers the last line of the server's stderr, which says more than the client's error."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    log.seek(0)
    lines = log.read().strip().splitlines()
    reason = lines[-1] if lines else str(error) or type(error).__name__
    return one_line(mask_passwords(mask_secrets(reason)), 300).rstrip(".")


@dataclass
class _Worker:
    """This process's background loop, and the sessions on it."""

    sessions: dict[McpConnection, _Session] = field(default_factory=dict)
    _loop: asyncio.AbstractEventLoop | None = None
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def loop(self) -> asyncio.AbstractEventLoop:
        if self._loop is None:
            with self._lock:
                if self._loop is None:
                    loop = asyncio.new_event_loop()
                    threading.Thread(target=loop.run_forever, name=__name__, daemon=True).start()
                    self._loop = loop
        return self._loop

    async def run(self, work: Coroutine[Any, Any, T]) -> T:
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self.loop()))

    async def stop(self, connection: McpConnection) -> None:
        if session := self.sessions.get(connection):
            await session.stop()
            self.forget(connection, session)

    def forget(self, connection: McpConnection, session: _Session) -> None:
        if self.sessions.get(connection) is session:  # another caller may have started the next
            del self.sessions[connection]


_worker = _Worker()


@atexit.register
def _stop_all() -> None:
    async def stop() -> None:
        if stops := [asyncio.create_task(_worker.stop(each)) for each in _worker.sessions]:
            await asyncio.wait(stops, timeout=_SECONDS_TO_STOP)

    if _worker.sessions:
        asyncio.run_coroutine_threadsafe(stop(), _worker.loop()).result()


def _reset_after_fork() -> None:
    """A forked child has no background thread, and its parent's servers are not its own."""
    global _worker
    _inherited.append(_worker)  # collecting it would close pipes that the parent's loop watches
    _worker = _Worker()


_inherited: list[_Worker] = []
os.register_at_fork(after_in_child=_reset_after_fork)
