"""Leaves out the signed thinking blocks that Anthropic would refuse."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic_ai import ModelMessage, ModelResponse, RunContext, ThinkingPart
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import ModelHTTPError, RetryModelRequest
from pydantic_ai.models import ModelRequestContext

from greenbook.agent.models.members import profile_of

_REFUSAL = re.compile(r"Invalid `(signature|data)` in `(redacted_)?thinking` block")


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
