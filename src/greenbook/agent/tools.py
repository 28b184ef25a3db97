"""Registering tools, with every name collision refused before a model is called."""

from collections.abc import Callable, Iterable
from typing import Any

from pydantic_ai import Agent, FunctionToolset, Tool
from pydantic_ai.exceptions import UserError

ToolLike = Callable[..., Any] | Tool[Any]


def as_tool(tool: ToolLike) -> Tool[Any]:
    if isinstance(tool, Tool):
        return tool
    if not callable(tool):
        raise TypeError(f"A tool is a function or a pydantic_ai.Tool, not {tool!r}.")
    return Tool(tool)


def register_tool(toolset: FunctionToolset[Any], tool: ToolLike) -> None:
    """Add a plain callable or a `Tool`. A name that is taken raises `UserError`."""
    tool = as_tool(tool)
    check_names([*toolset.tools, tool.name])
    toolset.add_tool(tool)


def tool_names(agent: Agent[Any, Any], toolset: FunctionToolset[Any]) -> list[str]:
    """The function tools of an agent and of its bot's toolset, with any repeats."""
    toolsets = {id(toolset): toolset}

    def visit(leaf: object) -> None:
        if isinstance(leaf, FunctionToolset):
            toolsets[id(leaf)] = leaf

    for each in agent.toolsets:
        visit(each)
    return [name for each in toolsets.values() for name in each.tools]


def check_names(names: Iterable[str]) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise UserError(
                f"Tool name conflicts with existing tool: {name!r}. Give one of them another "
                "name, with Tool(function, name=...)."
            )
        seen.add(name)
