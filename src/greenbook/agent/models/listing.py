"""Asking a server which models it has."""

from typing import Any

import anthropic
import openai

from greenbook.agent.models.resolve import resolve_model
from greenbook.core.config import Config
from greenbook.core.config.models import SERVICES, choose_model
from greenbook.core.errors import InputError, ModelError, did_you_mean
from greenbook.core.secrets import mask_secrets
from greenbook.core.text.printable import one_line

_PROVIDERS = ("anthropic", "openai", "openai-chat", *SERVICES, "deepseek", "ollama")
_SECONDS_TO_ANSWER = 20
_MAX_MODELS = 10_000  # a server whose pages never end must not hold the command


async def list_models(server: str, config: Config) -> list[str]:
    """`server` is one from the config, or a provider."""
    if server not in (known := [*config.servers, *_PROVIDERS]):
        hint = did_you_mean(server, known) or f" Name one of: {', '.join(known)}."
        raise InputError(f"There is no server '{server}'.{hint}")
    model: Any = resolve_model(choose_model(f"{server}:MODEL", config))
    client = model.client.with_options(timeout=_SECONDS_TO_ANSWER, max_retries=0)
    names = []
    try:
        async for each in client.models.list():
            names.append(each.id)
            if len(names) == _MAX_MODELS:
                break
        return sorted({name.strip() for name in names})
    except (openai.APIStatusError, anthropic.APIStatusError) as error:
        fix = "its key" if error.status_code in (401, 403) else "its base URL, which may need /v1"
        message = one_line(mask_secrets(error.message, client.api_key or ""), 300)
        raise ModelError(f"'{server}' did not list its models: {message}. Check {fix}.") from error
    except (openai.APIConnectionError, anthropic.APIConnectionError) as error:
        raise ModelError(
            f"'{server}' gave no answer. Check that it is running, its base URL, and any proxy or "
            "certificate variables."
        ) from error
    except (AttributeError, TypeError, ValueError) as error:  # the SDKs do not check the reply
        raise ModelError(
            f"The answer of '{server}' is no list of models. Check its base URL, which may need "
            "/v1."
        ) from error
