"""Timeouts and bounded retries for model requests, with a countdown that the user can see.

pydantic-ai's `RetryOnModelErrors` is not used, because it counts every attempt at a request against
its limit. A request that the window had to shrink a few times would have no retries left for a 429.
It also waits in silence, with no hook that is told the delay and the number of the retry.
"""

import asyncio
import math
import random
from dataclasses import dataclass, replace
from typing import Any

from pydantic_ai import ModelResponse, ModelSettings, RunContext
from pydantic_ai import exceptions as errors
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.models import ModelRequestContext

from greenbook.agent.models.failures import is_retryable
from greenbook.core.host import current_host

# Reasoning models, and local ones reading a long prompt, can be silent for minutes.
DEFAULT_TIMEOUT = 300.0
BACKOFF_SECONDS = (0.5, 1, 2, 4)
MAX_WAIT_SECONDS = 60


@dataclass
class Retry(AbstractCapability[Any]):
    """Retries a request that was refused or could not connect.

    A broken stream is not retried, because it may have been billed.
    """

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
            defaults = ModelSettings(timeout=self.timeout, max_retries=0)
            request_context.model_settings = defaults | (request_context.model_settings or {})
        return request_context

    async def on_model_request_error(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, error: Exception
    ) -> ModelResponse:
        cause = _retryable_cause(error)
        if cause is None or self._retries == len(BACKOFF_SECONDS):
            raise error
        retry_after = getattr(error, "retry_after", None)
        wait = retry_after or BACKOFF_SECONDS[self._retries] * random.uniform(0.8, 1.2)
        if wait > MAX_WAIT_SECONDS:
            raise error
        self._retries += 1
        attempt = f"retry {self._retries} of {len(BACKOFF_SECONDS)}"
        while wait > 0:
            current_host.get().progress(f"{cause}; retrying in {math.ceil(wait)} s ({attempt})")
            await asyncio.sleep(step := wait % 1 or 1)
            wait = round(wait - step, 3)
        raise errors.RetryModelRequest


def _retryable_cause(error: Exception) -> str | None:
    match error:
        case errors.ModelHTTPError(in_stream=False, status_code=status):
            return f"The provider answered {status}" if is_retryable(error) else None
        case errors.ModelConnectionError(phase="connect") if not isinstance(
            error, errors.ModelTimeoutError
        ):
            return "Cannot connect"
        case _:
            return None
