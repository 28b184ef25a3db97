"""An MCP server's tools as a model sees them in one run."""

from dataclasses import dataclass, field, replace
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.messages import InstructionPart
from pydantic_ai.toolsets import AbstractToolset, FunctionToolset, ToolsetTool, WrapperToolset

from greenbook.agent.tools.limits import truncate
from greenbook.agent.tools.mcp_connection import McpConnection
from greenbook.agent.tools.schemas import portable_name, portable_parameters
from greenbook.core.host import current_host
from greenbook.core.secrets import mask_secrets


@dataclass(eq=False, repr=False)
class McpTools(AbstractToolset[Any]):
    """The list is fixed for a run, so a server's death fails its calls and not the run."""

    server: AbstractToolset[Any]  # held because the connection ends when the server is collected
    connection: McpConnection
    offered: dict[str, ToolsetTool[Any]]  # by the server's own names
    instructions: str
    needs_approval: set[str]
    announced: set[str]  # the notices about new names that any run has given
    is_prefixed: bool  # prefixed names cannot clash with other tools
    _shown: dict[str, ToolsetTool[Any]] | None = None
    _own_names: dict[str, str] = field(default_factory=dict)
    _own_arguments: dict[str, dict[str, str]] = field(default_factory=dict)

    @property
    def id(self) -> str:
        return self.connection.name

    async def get_instructions(self, ctx: RunContext[Any]) -> InstructionPart | None:
        if not self.instructions:
            return None
        await self.get_tools(ctx)
        lines = [
            f"The MCP server '{self.id}' gives these instructions for its tools:",
            truncate(mask_secrets(self.instructions)),
            *(
                f"Its tool {own} is named {shown} here."
                for shown, own in self._own_names.items()
                if own != shown and own in self.instructions
            ),
        ]
        return InstructionPart("\n".join(lines), dynamic=False)

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        if self._shown is None:
            self._own_names = self._choose_names(await self._taken_names(ctx))
            self._shown = {name: self._as_shown(name, own) for name, own in self._own_names.items()}
        return self._shown

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        own_arguments = self._own_arguments[name]
        tool_args = {own_arguments.get(key, key): value for key, value in tool_args.items()}
        return await self.connection.call(self._own_names[name], tool_args)

    async def _taken_names(self, ctx: RunContext[Any]) -> set[str]:
        """The names of the run's other tools. Of two MCP servers, the earlier keeps its names."""
        toolsets: list[AbstractToolset[Any]] = []
        if ctx.tool_manager:
            ctx.tool_manager.toolset.apply(toolsets.append)
        servers = [each for each in toolsets if isinstance(each, McpTools) and not each.is_prefixed]
        taken: set[str] = set()
        if self not in servers:
            return taken
        for toolset in toolsets:
            if isinstance(toolset, FunctionToolset):
                taken.update(toolset.tools)  # also those that `prepare` hides in this step
            elif not isinstance(toolset, McpTools | WrapperToolset):  # a wrapper may hold this one
                taken.update(await toolset.get_tools(ctx))
        for earlier in servers[: servers.index(self)]:
            taken.update(earlier._choose_names(taken))
        return taken

    def _choose_names(self, taken: set[str]) -> dict[str, str]:
        """Maps each name that the model sees to the server's own name for that tool."""
        taken, names = set(taken), {}
        for own in self.offered:
            shown = portable_name(own, taken, self.id)
            taken.add(shown)
            names[shown] = own
        return names

    def _as_shown(self, name: str, own: str) -> ToolsetTool[Any]:
        notice = f"The tool {own} of '{self.id}' is named {name}."
        if name != own and notice not in self.announced:
            self.announced.add(notice)
            current_host.get().notice(notice)
        tool = self.offered[own]
        parameters = portable_parameters(tool.tool_def.parameters_json_schema)
        self._own_arguments[name] = parameters.own_names
        definition = replace(
            tool.tool_def,
            name=name,
            kind="unapproved" if own in self.needs_approval else "function",
            parameters_json_schema=parameters.schema,
            strict=False,  # OpenAI's strict mode refuses much that is valid JSON Schema
        )
        return replace(tool, toolset=self, tool_def=definition)
