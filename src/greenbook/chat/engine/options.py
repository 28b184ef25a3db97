"""Translates the user's `-o` options into each provider's settings."""

import warnings
from dataclasses import dataclass
from typing import Any

from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.models import Model

from greenbook.core.host import current_host


def with_options(settings: dict[str, Any], model: Model) -> AbstractCapability[Any]:
    # The engine hides most warnings, but the user must hear that an option was dropped.
    warnings.filterwarnings("once", "Sampling parameters")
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
