"""An MCP server's tools as a model sees them. Each call needs approval."""

import re
from dataclasses import replace
from typing import Any

from fastmcp.exceptions import ToolError
from pydantic_ai import RunContext
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool

from greenbook.core.config import McpServer
from greenbook.core.host import current_host
from greenbook.tools.mcp_connection import McpConnection

_LONGEST_NAME = 64  # providers refuse a longer one, and any with other signs than - and _


class McpTools(AbstractToolset[Any]):
    """The list is fixed for a turn, so a server's death fails its calls and not the turn."""

    def __init__(self, name: str, entry: McpServer) -> None:
        self.connection = McpConnection(name, entry)
        self._inner: MCPToolset[Any] | None = None
        self._shown_names: dict[str, str] = {}
        self._tools: dict[str, ToolsetTool[Any]] | None = None

    @property
    def id(self) -> str:
        return self.connection.name

    async def open(self, taken: set[str]) -> None:
        """Have the server running, and add the names of its tools to `taken`."""
        if self._inner is None or not await self.connection.answers():
            if self._inner is not None:
                current_host.get().notice(
                    f"The MCP server '{self.id}' stopped. Connecting afresh; its state may be lost."
                )
            self._inner = None
            self._inner = await self.connection.start()
        before, self._shown_names, self._tools = self._shown_names, {}, None
        for tool in await self._inner.list_tools():
            shown = self._shown_names[tool.name] = self._free_name(tool.name, taken)
            taken.add(shown)
            if shown not in (tool.name, before.get(tool.name)):
                current_host.get().notice(f"The tool {tool.name} of '{self.id}' is named {shown}.")

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        if self._tools is None and self._inner is not None:
            self._tools = {
                shown: replace(
                    tool,
                    toolset=self,
                    tool_def=replace(tool.tool_def, name=shown, kind="unapproved"),
                )
                for name, tool in (await self._inner.get_tools(ctx)).items()
                if (shown := self._shown_names.get(name))
            }
        return self._tools or {}

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        own_name = next(own for own, shown in self._shown_names.items() if shown == name)
        if self.connection.toolset is None:
            raise ToolFailed(f"The MCP server '{self.id}' has stopped.")
        try:
            return await self.connection.toolset.direct_call_tool(own_name, tool_args)
        except ToolError as error:
            raise ToolFailed(str(error)) from error
        except Exception as error:
            reason = str(error) or type(error).__name__
            raise ToolFailed(f"The MCP server '{self.id}' failed: {reason}") from error

    def _free_name(self, name: str, taken: set[str]) -> str:
        shown, tries = _acceptable(name), 0
        while shown in taken:
            tries += 1
            shown = _acceptable(f"{self.id[:30]}{tries if tries > 1 else ''}_{name}")
        return shown


def _acceptable(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:_LONGEST_NAME]
