"""Turns the names given with -T into tools."""

import asyncio
import inspect
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from pydantic_ai import RunContext, Tool, ToolDefinition

from greenbook.agent.tools.call_order import NEEDS_APPROVAL, defer_in_order
from greenbook.agent.tools.chats import search_chats
from greenbook.agent.tools.editing import edit_file, write_file
from greenbook.agent.tools.files import list_files, read_file
from greenbook.agent.tools.importing import describe_error, load_object
from greenbook.agent.tools.mcp_server import McpServer
from greenbook.agent.tools.searching import search_files
from greenbook.agent.tools.shell import shell
from greenbook.agent.tools.web_search import WEB_SEARCH, WebSearch
from greenbook.core.config import Config, McpEntry
from greenbook.core.config.settings import TOOL_SETS, expand_sets
from greenbook.core.errors import GreenbookError, InputError, did_you_mean
from greenbook.core.text.variables import expand_variables

_ASKS_ITSELF = "greenbook.asks_itself"  # in the metadata of a tool that asks from inside its call

# Each tool, and how it asks first if it does.
_BUILT_IN: dict[str, tuple[Callable[..., Any], str | None]] = {
    "read_file": (read_file, None),
    "list_files": (list_files, None),
    "search_files": (search_files, None),
    "search_chats": (search_chats, None),
    "write_file": (write_file, _ASKS_ITSELF),
    "edit_file": (edit_file, _ASKS_ITSELF),
    "shell": (shell, NEEDS_APPROVAL),
}


class Toolbox:
    def __init__(self, names: Sequence[str], config: Config) -> None:
        chosen = [_build(name, config) for name in expand_sets(names, config)]
        self.tools: list[Tool[Any]] = [each for each in chosen if isinstance(each, Tool)]
        self.toolsets = [each for each in chosen if isinstance(each, McpServer)]
        self.web_search = next((each for each in chosen if isinstance(each, WebSearch)), None)

    def listing(self, bots_own: Sequence[str]) -> str:
        """A line for each tool and server, which says whether it asks first."""
        rows = [(tool.name, "asks first" if _asks(tool) else "does not ask") for tool in self.tools]
        rows += [(str(server.id), "asks first (MCP server)") for server in self.toolsets]
        if self.web_search:
            rows.append((WEB_SEARCH, "does not ask (the provider's own)"))
        rows += [(name, "the bot's own") for name in bots_own]
        width = max((len(name) for name, _ in rows), default=0)
        return "\n".join(f"{name:<{width}}  {about}" for name, about in rows)

    async def open(self) -> None:
        """Start each server that is not running. Any task may call this, before every turn."""
        for server in self.toolsets:
            try:
                await server.start()
            except GreenbookError as error:
                hint = f"Check mcpServers.{server.id} in the config."
                raise GreenbookError(f"{error} {hint}") from error

    async def close(self) -> None:
        await asyncio.gather(*(server.aclose() for server in self.toolsets))


def _build(name: str, config: Config) -> Tool[Any] | McpServer | WebSearch:
    if name in config.mcpServers:  # a server replaces a built-in tool of the same name
        return _server(name, config.mcpServers[name])
    if name in _BUILT_IN:
        return _built_in(*_BUILT_IN[name])
    if name == WEB_SEARCH:
        return WebSearch()
    if ":" in name or name.endswith(".py"):
        return _own_tool(name)
    known = list(dict.fromkeys([*TOOL_SETS, *_BUILT_IN, WEB_SEARCH, *config.mcpServers]))
    raise InputError(
        f"Unknown tool '{name}'.{did_you_mean(name, known)} Use {', '.join(known)} "
        "or file.py:function, or declare it under mcpServers in the config."
    )


def _built_in(function: Callable[..., Any], asking: str | None) -> Tool[Any]:
    """A tool that asks runs alone, so that its question and output are not mixed with another's."""
    metadata = {asking: True} if asking else None
    return Tool(function, args_validator=defer_in_order, sequential=bool(asking), metadata=metadata)


def _asks(tool: Tool[Any]) -> bool:
    return tool.requires_approval or bool({_ASKS_ITSELF, NEEDS_APPROVAL} & {*(tool.metadata or {})})


def _server(name: str, entry: McpEntry) -> McpServer:
    def fill(text: str | None) -> str:
        try:
            return expand_variables(text or "", allow_empty=True)
        except KeyError as unset:
            raise InputError(f"The MCP server '{name}' needs {unset.args[0]}. Set it.") from None

    def path(text: str | None) -> str:
        return os.path.expanduser(fill(text))  # noqa: PTH111 (Path drops a "./")

    if entry.disabled:
        raise InputError(f"The MCP server '{name}' is disabled. Remove `disabled` to use it.")
    if bool(entry.command) == bool(entry.url):
        raise InputError(f"Give mcpServers.{name} in the config either a command or a url.")
    if entry.command:
        return McpServer(
            name,
            command=path(entry.command),
            args=[fill(argument) for argument in entry.args],
            env={key: fill(text) for key, text in entry.env.items()},
            cwd=path(entry.cwd),
        )
    return McpServer(
        name,
        url=fill(entry.url),
        headers={key: fill(text) for key, text in entry.headers.items()},
        transport=entry.type and ("sse" if entry.type == "sse" else "http"),
        oauth=True,
    )


def _own_tool(reference: str) -> Tool[Any]:
    found = load_object(reference)
    if isinstance(found, Tool):
        return found
    if not callable(found) or inspect.isclass(found):
        raise InputError(f"{reference} is not a function. Name a function or a pydantic-ai Tool.")
    from greenbook.agent.tools.schemas import portable_name, portable_schema  # slow to import

    def prepare(ctx: RunContext[Any], tool: ToolDefinition) -> ToolDefinition:
        return replace(tool, parameters_json_schema=portable_schema(tool.parameters_json_schema))

    try:
        return Tool(found, name=portable_name(reference.rpartition(":")[2]), prepare=prepare)
    except Exception as error:
        raise InputError(f"Cannot make a tool of {reference}: {describe_error(error)}") from error
