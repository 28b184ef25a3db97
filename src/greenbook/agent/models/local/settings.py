"""The sampling and thinking settings that a local model runs with, unless the user gives others."""

import re
from pathlib import Path
from typing import Any, cast

from pydantic_ai.settings import ModelSettings

from greenbook.agent.models.local.catalog import DEFAULT, FALLBACK, STAND_IN, quant_of
from greenbook.agent.models.local.launch import ModelFeatures, Thinking

_QWEN3 = re.compile(r"qwen3-\d", re.IGNORECASE)  # not Qwen3.5 or Qwen3-Coder, whose cards differ
_UNQUANTISED = re.compile(r"B?FP?\d\d")
# The levels that a chat template knows, for each value of the setting.
_LEVELS = {False: "low", "minimal": "low", True: "medium", "xhigh": "high", "max": "high"}


def request_settings(weights: Path, features: ModelFeatures, given: ModelSettings) -> ModelSettings:
    """Adds the sampling defaults, and passes `thinking` as a variable of the chat template."""
    settings: dict[str, Any] = dict(given)
    effort = settings.pop("thinking", None)
    if effort is None and weights.parent == DEFAULT.folder:
        effort = False  # on a CPU, thinking would put a minute before each answer
    variables: dict[str, object] = {}
    if effort is not None and features.thinking is Thinking.ON_OR_OFF:
        variables["enable_thinking"] = bool(effort)
    elif effort is not None and features.thinking is Thinking.LEVELS:
        variables["reasoning_effort"] = _LEVELS.get(effort, effort)
    thinks = features.thinking is not Thinking.NEVER and variables.get("enable_thinking", True)
    defaults = _sampling(weights, bool(thinks))
    if variables:
        defaults = _merged(defaults, {"extra_body": {"chat_template_kwargs": variables}})
    return cast(ModelSettings, _merged(defaults, settings))


def with_progress(settings: ModelSettings) -> ModelSettings:
    """Asks for an event after each batch of the prompt, so that a long one does not time out."""
    return cast(ModelSettings, _merged({"extra_body": {"return_progress": True}}, dict(settings)))


def unsupported_effort_notice(
    weights: Path, features: ModelFeatures, given: ModelSettings
) -> str | None:
    """What to tell a user whose reasoning effort this model cannot follow."""
    effort = given.get("thinking")
    if effort and features.thinking is Thinking.NEVER:
        return f"{weights.stem} has no reasoning effort, so none is set."
    if effort is False and features.thinking in (Thinking.ALWAYS, Thinking.LEVELS):
        return f"{weights.stem} has no switch to turn its thinking off."
    return None


def _sampling(weights: Path, thinks: bool) -> dict[str, Any]:
    if weights.parent == STAND_IN.folder:
        # A model this small falls into loops. Penalties break most, and the limit ends the rest.
        dry = {"dry_multiplier": 0.8, "dry_allowed_length": 4, "dry_penalty_last_n": 512}
        penalties = dry | {"repeat_penalty": 1.1, "repeat_last_n": 256}
        return {"temperature": 0.2, "top_p": 0.9, "max_tokens": 1024, "extra_body": penalties}
    if weights.parent == FALLBACK.folder:
        return {"temperature": 0.2, "top_p": 0.9}  # from its model card
    if not _QWEN3.search(weights.name):
        return {}
    # From Qwen3's model card. The penalty is against the repetition that quantising brings.
    penalty = {} if _UNQUANTISED.fullmatch(quant_of(weights.name)) else {"presence_penalty": 1.5}
    temperature, top_p = (0.6, 0.95) if thinks else (0.7, 0.8)
    rest = {"top_k": 20, "min_p": 0}
    return {"temperature": temperature, "top_p": top_p, "extra_body": rest, **penalty}


def _merged(defaults: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    merged = defaults | overrides
    for name, value in overrides.items():
        if isinstance(value, dict) and isinstance(defaults.get(name), dict):
            merged[name] = _merged(defaults[name], value)
    return merged
