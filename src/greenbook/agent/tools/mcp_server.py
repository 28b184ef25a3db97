"""An MCP server as a toolset. The MCP client is slow to import, so the constructor imports it."""

import os
import weakref
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from typing import Any, Literal, Self

from pydantic_ai import RunContext
from pydantic_ai.exceptions import UserError
from pydantic_ai.toolsets import AbstractToolset, PrefixedToolset, ToolsetTool

from greenbook.core import config
from greenbook.core.errors import InputError, MissingExtraError, did_you_mean

StrPath = str | os.PathLike[str]


class McpServer(AbstractToolset[Any]):
    """The tools of an MCP server: a `command` to run, or a `url` to connect to.

    It starts on first use, and all chats, threads and event loops share its one connection.
    `requires_approval` is True, False, or the server's own names for the tools that need it.
    With `oauth`, it uses and refreshes the sign-in that the command has stored for `url`.
    """

    def __init__(
        self,
        name: str,
        *,
        command: StrPath | None = None,
        args: Sequence[StrPath] = (),
        env: Mapping[str, str] | None = None,
        cwd: StrPath | None = None,
        url: str | None = None,
        headers: Mapping[str, str] | None = None,
        transport: Literal["http", "sse"] | None = None,
        requires_approval: bool | Collection[str] = True,
        oauth: bool = False,
    ) -> None:
        if bool(command) == bool(url):
            raise InputError(f"Give the MCP server '{name}' either a command or a url.")
        if url and not url.startswith(("http://", "https://")):
            raise InputError(f"Begin the url of the MCP server '{name}' with http:// or https://.")
        for argument, value in {"args": args, "requires_approval": requires_approval}.items():
            if isinstance(value, str):
                raise InputError(f"Give {argument} of the MCP server '{name}' as a list.")
        try:
            from greenbook.agent.tools.mcp_connection import McpConnection
        except ImportError as error:
            raise MissingExtraError(f"The MCP server '{name}'", "mcp") from error
        entry = config.McpEntry(
            command=os.fspath(command) if command else None,
            args=[os.fspath(argument) for argument in args],
            env=dict(env or {}),
            cwd=os.fspath(cwd) if cwd else None,
            url=url,
            headers=dict(headers or {}),
            type=transport,
        )
        self._connection = McpConnection(name, entry, oauth)
        self._requires_approval = requires_approval
        self._announced: set[str] = set()
        self._unprefixed: McpServer | None = None
        weakref.finalize(self, self._connection.stop_soon)

    @property
    def id(self) -> str:
        return self._connection.name

    async def start(self) -> None:
        """Start now, unless it is running, so that a fault shows before the first turn."""
        await self._connection.ensure_running()

    async def aclose(self) -> None:
        """End the process or the connection. A later use starts it again."""
        await self._connection.stop()

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *args: object) -> None:
        await self.aclose()

    def prefixed(self, prefix: str) -> PrefixedToolset[Any]:
        """The same server, with `prefix` before each of its own names."""
        view = copy(self)
        view._unprefixed = self
        return PrefixedToolset(view, prefix)

    async def for_run(self, ctx: RunContext[Any]) -> AbstractToolset[Any]:
        from greenbook.agent.tools.mcp_tools import McpTools

        tools, instructions = await self._connection.offered(ctx)
        if isinstance(self._requires_approval, bool):
            needs_approval = set(tools if self._requires_approval else ())
        else:
            needs_approval = set(self._requires_approval)
        # A misspelt name would let the tool that was meant run without approval.
        if unknown := min(needs_approval - set(tools), default=None):
            raise UserError(
                f"requires_approval names '{unknown}', which is not a tool of the MCP server "
                f"'{self.id}'.{did_you_mean(unknown, list(tools))} It has: {', '.join(tools)}."
            )
        is_prefixed = self._unprefixed is not None
        return McpTools(
            self,
            self._connection,
            tools,
            instructions,
            needs_approval,
            self._announced,
            is_prefixed,
        )

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        return await (await self.for_run(ctx)).get_tools(ctx)

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        return await tool.toolset.call_tool(name, tool_args, ctx, tool)
