"""The one TOML config. These classes declare every setting; reading and checking follow them."""

from dataclasses import MISSING, dataclass, field, fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, Literal, get_args, get_origin

from greenbook.core.errors import InputError, did_you_mean
from greenbook.core.paths import config_file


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
class McpServer:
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
class Config:
    model: str | None = None
    system: str | None = None
    context_window: int | None = None
    timeout: float | None = None
    tool_timeout: float = 120
    warm: bool = True
    warm_minutes: float = 15
    vi_keys: bool = False
    show_thinking: bool = True
    options: dict[str, object] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)
    key_commands: dict[str, str] = field(default_factory=dict)
    servers: dict[str, Server] = field(default_factory=dict)
    personas: dict[str, Persona] = field(default_factory=dict)
    mcpServers: dict[str, McpServer] = field(default_factory=dict)

    def persona(self, name: str) -> Persona:
        if name not in self.personas:
            hint = did_you_mean(name, list(self.personas))
            hint = hint or f" Add [personas.{name}] to {config_file()}."
            raise InputError(f"There is no persona '{name}'.{hint}")
        return self.personas[name]


def load_config() -> Config:
    path = config_file()
    if not path.exists():
        return Config()
    import tomllib

    from greenbook.core.decoding import read_text

    text = read_text(path)
    try:
        config: Config = _checked(tomllib.loads(text), Config, "")
        if config.options:
            from greenbook.core.options import model_settings

            model_settings(config.options)
        for name, server in config.servers.items():
            is_url = server.base_url.lower().startswith(("http://", "https://"))
            _require(is_url, f"servers.{name}.base_url", "an http:// or https:// address")
    except (tomllib.TOMLDecodeError, _Mismatch, InputError) as error:
        raise InputError(f"The config {path} needs a fix: {error}") from error
    return config


class _Mismatch(Exception):
    pass


_NAMES = {str: "text in quotes", bool: "true or false", int: "a whole number", float: "a number"}


def _checked(value: Any, kind: Any, where: str) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is UnionType or NoneType in arguments:
        return _checked(value, arguments[0], where)  # TOML has no null
    if origin is Literal:
        _require(value in arguments, where, "one of " + ", ".join(arguments))
    elif origin is list:
        _require(isinstance(value, list), where, "a list")
        return [_checked(item, arguments[0], where) for item in value]
    elif origin is dict:
        _require(isinstance(value, dict), where, "a table")
        return {key: _checked(item, arguments[1], f"{where}.{key}") for key, item in value.items()}
    elif is_dataclass(kind):
        _require(isinstance(value, dict), where, "a table")
        return _section(value, kind, f"{where}." if where else "")
    elif kind is not object:
        _require(type(value) is kind or (kind is float and type(value) is int), where, _NAMES[kind])
        _require(kind not in (int, float) or 0 < value < 10**9, where, "above zero and below 1e9")
    return value


def _section(table: dict[str, Any], kind: Any, prefix: str) -> Any:
    known = {setting.name: setting for setting in fields(kind)}
    if getattr(kind, "ignores_other_keys", False):
        table = {key: value for key, value in table.items() if key in known}
    for key in table:
        if key not in known:
            hint = did_you_mean(key, list(known)) or f" The settings here: {', '.join(known)}."
            raise _Mismatch(f"there is no setting '{prefix}{key}'.{hint}")
    for name, setting in known.items():
        if name not in table and setting.default is setting.default_factory is MISSING:
            raise _Mismatch(f"'{prefix}{name}' is missing.")
    return kind(**{key: _checked(v, known[key].type, prefix + key) for key, v in table.items()})


def _require(holds: bool, where: str, expected: str) -> None:
    if not holds:
        raise _Mismatch(f"'{where}' must be {expected}.")
