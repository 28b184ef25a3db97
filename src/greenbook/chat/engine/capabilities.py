"""What the command adds to any bot's requests: a limit on steps, `-o` options, and a report."""

import warnings
from dataclasses import dataclass
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.models import Model, ModelRequestContext

from greenbook.core.errors import ModelError
from greenbook.core.events import Confirm, ToolsOffered
from greenbook.core.host import current_host, current_tool_host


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


def with_options(settings: dict[str, Any], model: Model) -> AbstractCapability[Any]:
    # The engine hides most warnings, but the user must hear that an option was dropped.
    warnings.filterwarnings("once", "Sampling parameters")
    warned_of = {"stop_sequences", "extra_body"}  # by pydantic-ai, which drops the rest silently
    for name in sorted(settings.keys() & model.unsupported_settings - warned_of):
        current_host.get().notice(f"{model.model_name} takes no {name}, so it is not sent.")
    return _Options(_with_effort(settings, model))


@dataclass
class _Options(AbstractCapability[Any]):
    settings: Any

    def get_model_settings(self) -> Any:
        return self.settings


def _with_effort(settings: dict[str, Any], model: Model) -> dict[str, Any]:
    """pydantic-ai silently drops the effort for any model that it does not know to reason."""
    effort, profile = settings.get("thinking"), model.profile
    if model.system == "local":
        return settings  # it follows the setting itself, once it is loaded and its template known
    if effort is None or profile.get("supports_thinking") or profile.get("thinking_always_enabled"):
        return settings
    if model.system in ("openai", "ollama") and model.context_window is None:
        word = {True: "medium", False: "none"}.get(effort, effort)
        return settings | {"openai_reasoning_effort": word}
    if effort:
        current_host.get().notice(f"{model.model_name} has no reasoning effort, so none is set.")
    return settings


class AnnouncesTools(AbstractCapability[Any]):
    """Only the request shows every tool: a bot has its own, and a long attachment brings some."""

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        parameters = request_context.model_request_parameters
        if parameters.function_tools or parameters.native_tools:
            current_tool_host.get().report(ToolsOffered())
        return request_context
