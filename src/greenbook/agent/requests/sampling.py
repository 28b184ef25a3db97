"""Lets `temperature`, `top_p` and `top_k` reach Claude, wherever they were set."""

from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.models import Model, ModelRequestContext
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.settings import ModelSettings


class ClaudeSampling(AbstractCapability[Any]):
    """Anthropic's current API version takes no sampling options, but the one before it does."""

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        settings = request_context.model_settings or ModelSettings()
        if _needs_older_version(request_context.model, settings):
            headers = {"anthropic-version": "2023-06-01", **settings.get("extra_headers", {})}
            request_context.model_settings = settings | ModelSettings(extra_headers=headers)
        return request_context


def _needs_older_version(model: Model, settings: ModelSettings) -> bool:
    if isinstance(model, FallbackModel):
        return any(_needs_older_version(each, settings) for each in model.models)
    return (
        model.system == "anthropic"
        and not {"temperature", "top_p", "top_k"}.isdisjoint([*settings, *(model.settings or ())])
        and not model.profile.get("anthropic_disallows_sampling_settings")
    )
