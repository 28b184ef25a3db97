"""Which model a name means, and the address and key that go with it."""

import os
from collections.abc import Callable

from greenbook.core.config import Config, Server
from greenbook.core.errors import InputError, ModelError
from greenbook.core.paths import absolute
from greenbook.core.records import dataclass, field

DEFAULT_FOR_KEY = {
    "ANTHROPIC_API_KEY": "anthropic:claude-sonnet-5-5",
    "OPENAI_API_KEY": "openai:gpt-6.2-sol",
}
HOW_TO_SET_A_KEY = (
    "For a hosted model, run `export ANTHROPIC_API_KEY=...` or `export OPENAI_API_KEY=...`, and "
    "start Greenbook again."
)
# These need only a key, which never makes one of them the default.
SERVICES = {
    "gemini": "https://generativelanguage.googleapis.com/v1beta/openai/",
    "openrouter": "https://openrouter.ai/api/v1",
}
_WHOLE_NAMES = ("local", "mock", "test")  # the last is pydantic-ai's
_PROVIDER_FOR_WIRE = {"chat": "openai-chat", "responses": "openai", "messages": "anthropic"}


@dataclass(frozen=True)
class ModelChoice:
    name: str  # what a chat remembers
    target: str  # what pydantic-ai calls it
    base_url: str | None = None
    api_key: str | None = field(default=None, repr=False)
    context_window: int | None = None
    confirm_small_download: bool = False

    @property
    def identity(self) -> str:
        """Tells apart two servers that use one model name, and holds no password."""
        provider = self.target.partition(":")[0].partition("-")[0]
        url = self.base_url or os.environ.get(f"{provider.upper()}_BASE_URL", "")
        return f"{self.target} {url.partition('?')[0].rpartition('@')[2]}".strip()


def default_model(config: Config) -> str:
    with_key = (model for model in DEFAULT_FOR_KEY.values() if has_key(model, config))
    return os.environ.get("GREENBOOK_MODEL") or config.model or next(with_key, "local")


def has_key(name: str, config: Config) -> bool:
    """Whether the model needs no key or has a source for one. No command is run."""
    provider = config.aliases.get(name, name).partition(":")[0]
    if server := config.servers.get(provider):
        variable = None if server.api_key_command else server.api_key_env
        return not variable or bool(os.environ.get(variable))
    family = provider.split("-")[0]
    return bool(
        provider in ("local", "mock", "ollama")
        or {provider, family} & config.key_commands.keys()
        or os.environ.get(f"{family.upper()}_API_KEY")
        or (provider == "openai-chat" and os.environ.get("OPENAI_BASE_URL"))
    )


def is_full_name(name: str, config: Config) -> bool:
    """Any other is a part of a name, such as `sonnet`, which only the command looks up."""
    return ":" in name or name in (*_WHOLE_NAMES, *SERVICES, *config.servers)


def choose_model(
    name: str, config: Config, ask: Callable[[str, str], str] | None = None
) -> ModelChoice:
    """`ask` stands in for running a key command."""
    ask = ask or _key_from
    name = config.aliases.get(name, name)
    provider, _, model = name.partition(":")
    if provider == "local" and model.lower().endswith(".gguf"):
        name = f"local:{absolute(model)}"  # a chat may resume in any folder
    if server := config.servers.get(provider) or _service(provider, config):
        if not model:
            raise InputError(f"'{name}' is a server. Name a model on it too: {name}:MODEL.")
        # A server of the user's own must never be sent the key meant for OpenAI or Anthropic.
        key = "no-key"
        if server.api_key_command:
            key = ask(server.api_key_command, provider)
        elif server.api_key_env and not (key := os.environ.get(server.api_key_env, "")):
            raise ModelError(f"The server '{provider}' needs a key. Set {server.api_key_env}.")
        target = f"{_dialect(provider, server, model)}:{model}"
        return ModelChoice(name, target, server.base_url, key, server.context_window)
    command = config.key_commands.get(provider) or config.key_commands.get(provider.split("-")[0])
    return ModelChoice(name, name, api_key=ask(command, provider) if command else None)


def _service(name: str, config: Config) -> Server | None:
    if name not in SERVICES:
        return None
    return Server(
        os.environ.get(f"{name.upper()}_BASE_URL") or SERVICES[name],
        api_key_env=f"{name.upper()}_API_KEY",
        api_key_command=config.key_commands.get(name),
    )


def _dialect(name: str, server: Server, model: str) -> str:
    """pydantic-ai's OpenRouter provider takes only a model that is named OWNER/MODEL."""
    is_openrouter = name == "openrouter" or server.base_url.startswith(SERVICES["openrouter"])
    if is_openrouter and server.wire == "chat" and "/" in model:
        return "openrouter"
    return _PROVIDER_FOR_WIRE[server.wire]


def _key_from(command: str, provider: str) -> str:
    import subprocess

    # Stdin may hold the user's question. A password manager asks at the terminal by itself.
    done = subprocess.run(command, shell=True, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    lines = done.stdout.decode(errors="replace").strip().splitlines()
    if done.returncode or not lines:
        raise ModelError(
            f"The key command for '{provider}' gave no key (exit status {done.returncode}). "
            "Try it in a shell, and fix it in the config."
        )
    return lines[0].strip()


def known_models(config: Config, recent: list[str]) -> list[str]:
    """Names worth offering for completion."""
    with_key = [model for model in DEFAULT_FOR_KEY.values() if has_key(model, config)]
    providers = (*config.servers, *_PROVIDER_FOR_WIRE.values(), "ollama", *SERVICES)
    starts = [f"{name}:" for name in providers]
    return list(dict.fromkeys([*recent, *config.aliases, *with_key, "local", "mock", *starts]))
