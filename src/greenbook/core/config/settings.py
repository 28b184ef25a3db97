"""The one TOML config. These classes declare every setting; reading and checking follow them."""

from __future__ import annotations

import os
from collections.abc import Iterable

from greenbook.core.errors import InputError, did_you_mean
from greenbook.core.paths import config_file, from_any_folder
from greenbook.core.records import dataclass, field

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

# Names for -T that stand for several tools.
TOOL_SETS = {"files": ("read_file", "list_files", "search_files", "write_file", "edit_file")}


@dataclass(frozen=True)
class Server:
    """A compatible server, used as `-m NAME:MODEL`."""

    base_url: str
    wire: Literal["chat", "responses", "messages"] = "chat"
    api_key_env: str | None = None
    api_key_command: str | None = None
    context_window: int | None = None


@dataclass(frozen=True)
class Persona:
    system: str | None = None
    model: str | None = None
    tools: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class McpEntry:
    """An `mcpServers` entry as other programs write it: a command, or a URL."""

    # Such as autoApprove. They mean nothing here, and must not stop a pasted entry.
    ignores_other_keys = True

    command: str | None = None
    args: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    cwd: str | None = None
    url: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    type: Literal["stdio", "http", "streamable-http", "streamableHttp", "sse"] | None = None
    disabled: bool = False


@dataclass(frozen=True)
class Permissions:
    """Each rule is TOOL or TOOL:PATTERN. See config/permissions.py."""

    allow: list[str] = field(default_factory=list)
    deny: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Config:
    model: str | None = None
    system: str | None = None
    context_window: int | None = None
    timeout: float | None = None
    tools: list[str] = field(default_factory=list)
    tool_timeout: float = 120
    max_steps: int | None = None
    auto_compact: bool = True
    warm: bool = True
    warm_minutes: float = 15
    vi_keys: bool = False
    show_thinking: bool = True
    recall: Literal["chat", "all"] = "chat"
    options: dict[str, object] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)
    key_commands: dict[str, str] = field(default_factory=dict)
    servers: dict[str, Server] = field(default_factory=dict)
    permissions: Permissions = field(default_factory=Permissions)
    personas: dict[str, Persona] = field(default_factory=dict)
    mcpServers: dict[str, McpEntry] = field(default_factory=dict)

    def persona(self, name: str) -> Persona:
        if name not in self.personas:
            hint = did_you_mean(name, list(self.personas))
            hint = hint or f" Add [personas.{name}] to {config_file()}."
            raise InputError(f"There is no persona '{name}'.{hint}")
        return self.personas[name]


def default_tools(config: Config) -> tuple[str, ...]:
    """Code is looked for beside the config, so that no working folder can supply its own."""
    folder = os.path.dirname(config_file())  # noqa: PTH120 (pathlib is slow to import)
    return tuple(
        name if name in config.mcpServers else from_any_folder(name, folder)
        for name in config.tools
    )


def expand_sets(names: Iterable[str], config: Config) -> list[str]:
    """Each name once. An MCP server that has the name of a set takes its place."""
    sets = {name: tools for name, tools in TOOL_SETS.items() if name not in config.mcpServers}
    return list(dict.fromkeys(tool for name in names for tool in sets.get(name, (name,))))


def tool_names(config: Config) -> list[str]:
    """Those that Tab offers."""
    names = [*TOOL_SETS, *TOOL_SETS["files"], "shell", "web_search", *config.mcpServers]
    return list(dict.fromkeys(names))
