"""The limit on a turn's requests to the model, which a user at a terminal can extend."""

from dataclasses import dataclass
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.models import ModelRequestContext

from greenbook.core.errors import ModelError
from greenbook.core.events import Confirm
from greenbook.core.host import current_tool_host


@dataclass
class StepLimit(AbstractCapability[Any]):
    """It takes the place of pydantic-ai's `request_limit`, which cannot ask."""

    steps: int

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        taken = ctx.run_step - 1
        if taken and taken % self.steps == 0:
            question = f"The model has taken {taken} steps. Go on for up to {self.steps} more?"
            if (
                await current_tool_host.get().approve(Confirm(question, always_asks=True))
                is not True
            ):
                raise ModelError(
                    f"The model kept calling tools, and was stopped after {taken} steps. Its work "
                    "so far is kept. --max-steps raises the limit."
                )
        return request_context
