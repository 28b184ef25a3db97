"""The hosted models that the installed libraries know. Run as a program, it prints them as JSON."""

import json

from genai_prices.data import providers
from pydantic_ai.models import known_model_names

from greenbook.core.config.model_lists import PROVIDERS


def current_models() -> list[str]:
    """pydantic-ai keeps only the last two generations of each kind of model."""
    return [name for name in known_model_names() if name.partition(":")[0] in PROVIDERS]


def priced_models() -> list[str]:
    """Lists the chat models in the price list, older ones included."""
    return [
        f"{provider.id}:{model.id}"
        for provider in providers
        if provider.id in PROVIDERS
        for model in provider.models
        if model.context_window and not model.deprecated
        if ":" not in model.id and model.id[-1].isalnum() and "embedding" not in model.id
    ]


if __name__ == "__main__":
    print(json.dumps([current_models(), priced_models()]))
