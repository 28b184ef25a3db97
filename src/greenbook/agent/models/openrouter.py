"""OpenRouter's dialect of Chat Completions, which carries reasoning between requests."""

from typing import Any

from openai.types.chat import ChatCompletion
from pydantic_ai.models.openrouter import OpenRouterModel


class LenientOpenRouterModel(OpenRouterModel):
    """A proxy in front of OpenRouter may leave out `provider`, which pydantic-ai insists on."""

    def validate_completion(self, response: ChatCompletion) -> Any:
        provider = getattr(response, "provider", None) or "unknown"
        return super().validate_completion(response.model_copy(update={"provider": provider}))
