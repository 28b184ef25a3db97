"""The models that could answer now, with what pydantic-ai and genai-prices know of them."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from genai_prices import Usage, calc_price

from greenbook.agent.models.local import weights
from greenbook.agent.models.local.header import trained_window
from greenbook.agent.models.local.machine import llama_problem
from greenbook.agent.models.names import current_models
from greenbook.chat.terminal.endings import short_count
from greenbook.cli.model_choice import full_model_name
from greenbook.core.config import Config
from greenbook.core.config.models import SERVICES, default_model, has_key
from greenbook.core.errors import GreenbookError, InputError


@dataclass(frozen=True)
class ModelRow:
    model: str
    window: str = "?"
    input: str = "?"
    output: str = "?"
    note: str = ""


def usable_models(config: Config) -> list[ModelRow]:
    rows = [
        replace(_hosted(target), model=alias, note=f"alias of {target}")
        for alias, target in config.aliases.items()
        if has_key(target, config)
    ]
    for name in dict.fromkeys([*config.servers, *SERVICES]):
        if has_key(name, config):
            size = config.servers[name].context_window if name in config.servers else None
            window = short_count(size) if size else "?"
            rows.append(
                ModelRow(f"{name}:MODEL", window, note=f"see `greenbook models list {name}`")
            )
    if os.environ.get("OPENAI_BASE_URL"):
        rows.append(ModelRow("openai-chat:MODEL", note="the server at OPENAI_BASE_URL"))
    rows += [_hosted(name) for name in current_models() if has_key(name, config)]
    rows += [*_local(), ModelRow("mock", "-", "0", "0", "fixed replies")]
    default = default_model(config)
    if default not in config.aliases:
        with suppress(InputError):  # the list is how one finds a name that works
            default = full_model_name(default, config)
    first = next((row for row in rows if row.model == default), _hosted(default))
    remarks = ["default" if has_key(default, config) else "default, but has no key", first.note]
    others = [row for row in rows if row.model != default]
    return [replace(first, note="; ".join(filter(None, remarks))), *others]


def _hosted(model: str) -> ModelRow:
    provider, _, name = model.partition(":")
    if provider in ("local", "mock"):
        return ModelRow(model, input="0", output="0")
    try:
        # Pricing an empty request is the public way to look a model up.
        priced = calc_price(Usage(), name, provider_id=provider.split("-")[0])
    except LookupError:
        return ModelRow(model)
    known, prices = priced.model, priced.model_price
    window = short_count(known.context_window) if known.context_window else "?"
    return ModelRow(model, window, _price(prices.input_mtok), _price(prices.output_mtok))


def _price(price: object) -> str:
    if price is None:
        return "?"
    base = getattr(price, "base", None)  # a price in tiers rises with the prompt's length
    return f"{float(str(price)):g}" if base is None else f"{float(base):g}+"


def _local() -> Iterator[ModelRow]:
    if llama_problem():
        return
    found = weights.downloaded()
    yield ModelRow("local", "-", "0", "0", "" if found else "downloads on first use")
    for each in found:
        try:
            window = trained_window(each.path)
        except GreenbookError:
            continue  # damaged, which `greenbook doctor` reports
        size = f"{each.size / 1e6:,.0f} MB"
        yield ModelRow(each.model, short_count(window) if window else "?", "0", "0", size)
