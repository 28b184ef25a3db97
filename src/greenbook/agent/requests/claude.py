"""What Anthropic would refuse: sampling options, and stale thinking blocks."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic_ai import ModelMessage, ModelResponse, ModelSettings, RunContext, ThinkingPart
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import ModelHTTPError, RetryModelRequest
from pydantic_ai.models import Model, ModelRequestContext

from greenbook.agent.models.members import members_of, profile_of

_REFUSAL = re.compile(r"Invalid `(signature|data)` in `(redacted_)?thinking` block")


class ClaudeSampling(AbstractCapability[Any]):
    """Anthropic's current API version takes no sampling options, but the one before it does."""

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        settings = request_context.model_settings or ModelSettings()
        if any(_needs_older_version(each, settings) for each in members_of(request_context.model)):
            headers = {"anthropic-version": "2023-06-01", **settings.get("extra_headers", {})}
            request_context.model_settings = settings | ModelSettings(extra_headers=headers)
        return request_context


def _needs_older_version(model: Model, settings: ModelSettings) -> bool:
    return (
        model.system == "anthropic"
        and not {"temperature", "top_p", "top_k"}.isdisjoint([*settings, *(model.settings or ())])
        and not model.profile.get("anthropic_disallows_sampling_settings")
    )


@dataclass
class WithoutStaleThinking(AbstractCapability[Any]):
    """Newer Claude models bind a thinking block to the system prompt, tools and messages before it.

    A new persona, another tool or trimming makes the block stale, and the request gets a 400.
    pydantic-ai then asks the API to drop such blocks, which works only with adaptive thinking.
    Otherwise they have to be taken out of the request. The history keeps them.
    """

    _stale: set[str] = field(default_factory=set, repr=False)  # signatures

    async def for_run(self, ctx: RunContext[Any]) -> "WithoutStaleThinking":
        return WithoutStaleThinking()

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        messages = request_context.messages
        binds = profile_of(request_context.model).get("anthropic_binds_thinking_blocks")
        if binds and _thinking_is_off(request_context.model_settings or {}):
            self._stale |= _signatures(m for m in messages if m.run_id != ctx.run_id)
        if self._stale:
            request_context.messages = [m for m in map(self._without_stale, messages) if m.parts]
        return request_context

    async def on_model_request_error(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, error: Exception
    ) -> ModelResponse:
        refused = isinstance(error, ModelHTTPError) and _REFUSAL.search(str(error.body))
        # The error names one block, but every block after it is stale too.
        if refused and (sent := _signatures(request_context.messages) - self._stale):
            self._stale |= sent
            raise RetryModelRequest
        raise error

    def _without_stale(self, message: ModelMessage) -> ModelMessage:
        if not isinstance(message, ModelResponse):
            return message
        parts = [
            part
            for part in message.parts
            if not (isinstance(part, ThinkingPart) and part.signature in self._stale)
        ]
        return replace(message, parts=parts)


def _thinking_is_off(settings: Mapping[str, Any]) -> bool:
    if own := settings.get("anthropic_thinking"):
        return own.get("type") in ("disabled", "between_tools")
    return settings.get("thinking") is False


def _signatures(messages: Iterable[ModelMessage]) -> set[str]:
    parts = (part for message in messages for part in message.parts)
    return {part.signature for part in parts if isinstance(part, ThinkingPart) and part.signature}
