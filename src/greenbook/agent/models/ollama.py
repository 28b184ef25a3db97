"""The window that an Ollama server gives a model.

Ollama drops the oldest messages of a request that does not fit, and reports no error. Its
OpenAI-compatible API can neither set the window nor tell it, but its own API tells it.
"""

from typing import Any

from pydantic_ai.models import Model

from greenbook.core.errors import ModelError

_LOAD_SECONDS = 300
_LIST_SECONDS = 5


async def ollama_window(model: Model, last_known: int | None = None) -> int | None:
    """Returns the window, or None if the server does not say. Loads the model if need be."""
    if model.model_name.endswith(("-cloud", ":cloud")):  # not loaded here, and at its full size
        return None
    if last_known and await loaded_window(model) == last_known:
        return last_known
    # Another program may have loaded it with a window that our requests would not get. A request
    # with no prompt loads it with the server's own settings, and generates nothing.
    await _call(model, "generate", {"model": model.model_name, "stream": False})
    return await loaded_window(model)


async def loaded_window(model: Model) -> int | None:
    """The window of a model that is in memory now. None if the server is not Ollama."""
    match await _call(model, "ps"):
        case {"models": list(loaded)}:
            for entry in loaded:
                match entry:
                    case {"name": str(name), "context_length": int(tokens)} if tokens > 0:
                        if _with_tag(name) == _with_tag(model.model_name):
                            return tokens
    return None


async def _call(model: Model, endpoint: str, body: dict[str, Any] | None = None) -> object:
    """Uses the model's own client, for its key and proxy. The chat request reports any fault."""
    import httpx2
    from openai import APIError, AsyncOpenAI

    client = getattr(model, "client", None)
    if not isinstance(client, AsyncOpenAI):
        return None
    url = f"{str(client.base_url).rstrip('/').removesuffix('/v1')}/api/{endpoint}"
    client = client.with_options(max_retries=0, timeout=_LOAD_SECONDS if body else _LIST_SECONDS)
    try:
        if body:
            return await client.post(url, cast_to=object, body=body)
        return await client.get(url, cast_to=object)
    except (APIError, httpx2.HTTPError, ModelError, ValueError):
        return None


def _with_tag(name: str) -> str:
    return (name if ":" in name.rpartition("/")[2] else f"{name}:latest").lower()
