"""Timeouts and bounded retries for model requests, with a countdown that the user can see."""

import asyncio
import math
import random
from dataclasses import dataclass, replace
from typing import Any

from pydantic_ai import ModelResponse, ModelSettings, RunContext
from pydantic_ai import exceptions as errors
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.models import ModelRequestContext

from greenbook.core.host import current_host
from greenbook.models.failures import is_passing

# Reasoning models, and local ones reading a long prompt, can be silent for minutes.
DEFAULT_TIMEOUT = 300.0
BACKOFF_SECONDS = (0.5, 1, 2, 4)
LONGEST_WAIT = 60


@dataclass
class Retry(AbstractCapability[Any]):
    """Only a request that was turned away is tried again: a broken stream may have been billed."""

    timeout: float = DEFAULT_TIMEOUT
    _retries: int = 0

    async def for_run(self, ctx: RunContext[Any]) -> "Retry":
        return replace(self)

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        if request_context.attempt == 1:
            self._retries = 0
        if request_context.model.base_url:
            ours = ModelSettings(timeout=self.timeout, max_retries=0)
            request_context.model_settings = ours | (request_context.model_settings or {})
        return request_context

    async def on_model_request_error(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, error: Exception
    ) -> ModelResponse:
        cause = _passing_cause(error)
        if cause is None or self._retries == len(BACKOFF_SECONDS):
            raise error
        asked = getattr(error, "retry_after", None)
        wait = asked or BACKOFF_SECONDS[self._retries] * random.uniform(0.8, 1.2)
        if wait > LONGEST_WAIT:
            raise error
        self._retries += 1
        attempt = f"retry {self._retries} of {len(BACKOFF_SECONDS)}"
        while wait > 0:
            current_host.get().progress(f"{cause}; retrying in {math.ceil(wait)} s ({attempt})")
            await asyncio.sleep(step := wait % 1 or 1)
            wait = round(wait - step, 3)
        raise errors.RetryModelRequest


def _passing_cause(error: Exception) -> str | None:
    match error:
        case errors.ModelHTTPError(in_stream=False, status_code=status):
            return f"The provider answered {status}" if is_passing(error) else None
        case errors.ModelConnectionError(phase="connect") if not isinstance(
            error, errors.ModelTimeoutError
        ):
            return "Cannot connect"
        case _:
            return None
