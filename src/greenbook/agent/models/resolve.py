"""Turns a model string into a pydantic-ai model."""

import inspect
import os
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from pydantic_ai.exceptions import UserError
from pydantic_ai.models import Model, infer_model
from pydantic_ai.providers import Provider, infer_provider, infer_provider_class

from greenbook.agent.models.http import http_client
from greenbook.agent.models.local.machine import llama_problem
from greenbook.agent.models.members import members_of, profile_of
from greenbook.agent.models.mock import mock_model
from greenbook.core.config import Config, load_config, load_model_config
from greenbook.core.config.models import SERVICES, ModelChoice, choose_model
from greenbook.core.errors import InputError, MissingExtraError, ModelError, did_you_mean

_KEY_VARIABLES = {
    "anthropic": "ANTHROPIC_API_KEY",
    "openai": "OPENAI_API_KEY",
    "openai-chat": "OPENAI_API_KEY",
    "openai-responses": "OPENAI_API_KEY",
}
_EXTRA_FOR_MODULE = {"anthropic": "anthropic", "openai": "openai", "tiktoken": "openai"}
_OPENAI_HOSTS = (".openai.com", ".azure.com", ".azure.us", ".azure-api.net")
_OPENAI_MODEL = re.compile(r"gpt-?\d|chatgpt|\bo\d\b", re.IGNORECASE)
_OLLAMA_DEFAULT = "http://localhost:11434/v1"


def resolve_model(
    model: str | ModelChoice | Model,
    context_window: int | None = None,
    *,
    keep_minutes: float | None = None,
) -> Model:
    """With `keep_minutes`, a local model stays loaded until it has been idle for that long."""
    if isinstance(model, Model):
        return model
    choice = choose_model(model, load_model_config(model)) if isinstance(model, str) else model
    provider, _, name = choice.target.partition(":")
    if choice.target == "mock":
        return mock_model()
    if provider == "local":
        return _local_model(name, choice, context_window, keep_minutes)
    if choice.target != "test":
        _check_provider(choice, provider, name)
    try:
        if build := _MODEL_BUILDERS.get(provider):
            return build(name, _provider(provider, choice))
        return infer_model(choice.target, lambda name: _provider(name, choice))
    except UserError as error:
        raise ModelError(f"Cannot use '{choice.name}': {error.message}") from error
    except ImportError as error:
        raise _missing_sdk(choice, error) from error


async def prepare_model(model: Model) -> None:
    """A local model knows its window and what it can take only once it is loaded."""
    for member in members_of(model):
        if member.system == "local":
            await member.prepare()  # type: ignore[attr-defined]


async def has_tools(model: Model) -> bool:
    await prepare_model(model)
    return profile_of(model).get("supports_tools", True)


def release_model(model: Model) -> None:
    if model.system == "local":
        model.close()  # type: ignore[attr-defined]


def _local_model(
    spec: str, choice: ModelChoice, context_window: int | None, keep_minutes: float | None
) -> Model:
    try:
        from greenbook.agent.models.local.model import LocalModel
    except ImportError as error:
        raise ModelError(llama_problem() or str(error)) from error

    return LocalModel(
        spec,
        context_window=context_window,
        keep_minutes=keep_minutes,
        confirm_small_download=choice.confirm_small_download,
    )


def _check_provider(choice: ModelChoice, provider: str, name: str) -> None:
    try:
        infer_provider_class(provider)
    except ImportError as error:
        raise _missing_sdk(choice, error) from error
    except ValueError:
        name = ""
    if not name:
        config, problem = _config_and_problem()
        known = [*_KEY_VARIABLES, *SERVICES, "ollama", "local", "mock"]
        known += [*config.aliases, *config.servers]
        raise InputError(
            f"Unknown model '{choice.name}'.{did_you_mean(provider, known)} Write PROVIDER:NAME, "
            "such as anthropic:NAME, openai:NAME or ollama:NAME, or use local or mock. "
            f"`greenbook models` lists what works here.{problem}"
        )


def _provider(name: str, choice: ModelChoice) -> Provider[Any]:
    if name.startswith("gateway/"):
        return infer_provider(name)
    arguments: dict[str, Any] = {"api_key": choice.api_key, "base_url": choice.base_url}
    variable = _KEY_VARIABLES.get(name)
    if variable and not choice.api_key and not os.environ.get(variable):
        if not os.environ.get(variable.replace("API_KEY", "BASE_URL")) or name == "anthropic":
            raise ModelError(
                f"'{choice.name}' needs a key. Set {variable}, or use -m local, which needs none."
                + _config_and_problem()[1]
            )
        arguments["api_key"] = "no-key"  # many compatible servers ask for none
    if name == "ollama" and not os.environ.get("OLLAMA_BASE_URL"):
        arguments["base_url"] = _OLLAMA_DEFAULT
    kind = infer_provider_class(name)
    accepted = inspect.signature(kind).parameters
    if variable or "openai_client" in accepted:
        arguments["http_client"] = http_client()
    return kind(**{key: value for key, value in arguments.items() if value and key in accepted})


def _responses_model(name: str, provider: Provider[Any]) -> Model:
    """Unless told not to, the Responses API keeps every exchange for at least 30 days."""
    from pydantic_ai.models.openai import OpenAIResponsesModel, OpenAIResponsesModelSettings

    settings = OpenAIResponsesModelSettings(openai_store=False)
    return OpenAIResponsesModel(name, provider=provider, settings=settings)


def _chat_completions_model(name: str, provider: Provider[Any]) -> Model:
    """OpenAI's newer models refuse `max_tokens`, but other servers may know no other name for it.

    DeepSeek, for one, ignores `max_completion_tokens` without a word.
    """
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile

    host = urlsplit(provider.base_url).hostname or ""
    is_openai = host.endswith(_OPENAI_HOSTS) or _OPENAI_MODEL.search(name) is not None
    profile = OpenAIModelProfile(openai_chat_supports_max_completion_tokens=is_openai)
    return OpenAIChatModel(name, provider=provider, profile=profile)


def _openrouter_model(name: str, provider: Provider[Any]) -> Model:
    from greenbook.agent.models.openrouter import LenientOpenRouterModel

    return LenientOpenRouterModel(name, provider=provider)


# The providers whose models need other defaults than `infer_model` gives them.
_MODEL_BUILDERS: dict[str, Callable[[str, Provider[Any]], Model]] = {
    "openai": _responses_model,
    "openai-responses": _responses_model,
    "openai-chat": _chat_completions_model,
    "openrouter": _openrouter_model,
}


def _config_and_problem() -> tuple[Config, str]:
    """A mistake in the config may be why a name or a key is not found, so errors add it."""
    try:
        return load_config(), ""
    except InputError as error:
        return Config(), f" {error}"


def _missing_sdk(choice: ModelChoice, error: ImportError) -> ModelError:
    """pydantic-ai's message names its own extra, which is right for SDKs that we have none for."""
    cause: BaseException = error
    while cause.__cause__:
        cause = cause.__cause__
    if extra := _EXTRA_FOR_MODULE.get(getattr(cause, "name", "")):
        return ModelError(str(MissingExtraError(f"'{choice.name}'", extra)))
    is_gemini = choice.name.startswith("google:")
    instead = "\nGemini also works without it, as gemini:NAME." if is_gemini else ""
    return ModelError(f"'{choice.name}' needs an SDK that is not installed. {error}{instead}")
