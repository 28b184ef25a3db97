"""Registering tools, with every name collision refused before a model is called."""

from collections.abc import Callable, Iterable
from typing import Any

from pydantic_ai import FunctionToolset, Tool
from pydantic_ai.exceptions import UserError
from pydantic_ai.toolsets import AbstractToolset

ToolLike = Callable[..., Any] | Tool[Any]
Tools = Iterable[ToolLike | AbstractToolset[Any]] | None


def as_tool(tool: ToolLike) -> Tool[Any]:
    if isinstance(tool, Tool):
        return tool
    if not callable(tool):
        raise TypeError(f"A tool is a function, a pydantic_ai.Tool or a toolset, not {tool!r}.")
    return Tool(tool)


def register_tool(toolset: FunctionToolset[Any], tool: ToolLike) -> None:
    """Add a plain callable or a `Tool`. A name that is taken raises `UserError`."""
    tool = as_tool(tool)
    check_names([*toolset.tools, tool.name])
    toolset.add_tool(tool)


def as_toolsets(tools: Tools) -> list[AbstractToolset[Any]]:
    given = list(tools or ())
    single = [as_tool(each) for each in given if not isinstance(each, AbstractToolset)]
    check_names(tool.name for tool in single)
    toolsets = [each for each in given if isinstance(each, AbstractToolset)]
    return [FunctionToolset(single), *toolsets] if single else toolsets


def names_in(toolsets: Iterable[AbstractToolset[Any]]) -> list[str]:
    """The names of function tools, with any repeats. Other toolsets name theirs only in a run."""
    distinct = {id(each): each for each in toolsets if isinstance(each, FunctionToolset)}
    return [name for each in distinct.values() for name in each.tools]


def check_names(names: Iterable[str]) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise UserError(
                f"Tool name conflicts with existing tool: {name!r}. Give one of them another "
                "name, with Tool(function, name=...)."
            )
        seen.add(name)
