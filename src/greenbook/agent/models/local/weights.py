"""Finds a local model's files, and downloads them when they are missing. Light to import."""

import math
from dataclasses import dataclass
from pathlib import Path

from greenbook.agent.models.local import catalog
from greenbook.agent.models.local.catalog import DEFAULT, FALLBACK, STAND_IN, HubModel
from greenbook.agent.models.local.header import model_title, trained_window
from greenbook.core.config.models import HOW_TO_SET_A_KEY
from greenbook.core.errors import ModelError
from greenbook.core.host import current_host
from greenbook.core.paths import models_folder

STAND_IN_NOTICE = (
    "Using SmolLM2-135M, a weak stand-in that is often wrong. "
    "For a better one (2.5 to 3.4 GB), run: greenbook models pull"
)
_STAND_IN_MAX_BYTES = 10**9
_LARGE_DOWNLOAD_BYTES = 10**9


@dataclass(frozen=True)
class Downloaded:
    model: str  # what -m takes
    path: Path
    size: int  # bytes


def downloaded() -> list[Downloaded]:
    found = []
    for folder in sorted(models_folder().glob("*/*/")):
        for name in catalog.models_among(_names_in(folder)):
            model = HubModel(f"{folder.parent.name}/{folder.name}", catalog.quant_of(name))
            parts = (folder / part for part in catalog.parts_of(name))
            size = sum(part.stat().st_size for part in parts if part.exists())
            found.append(Downloaded(f"local:{model}", folder / name, size))
    return found


async def pull(spec: str = "", *, or_stand_in: bool = True) -> Path:
    """Downloads a model of any size without asking."""
    if spec:
        return await _obtain(catalog.parse_spec(spec), ask_above=math.inf)
    path = await _obtain_default(ask_above=math.inf, or_stand_in=or_stand_in)
    if path.parent != DEFAULT.folder:
        instead = "135M, a weak stand-in" if path.parent == STAND_IN.folder else "1.7B"
        current_host.get().notice(
            f"The hub refuses {DEFAULT.repo}, so 'local' is SmolLM2-{instead}, which cannot call "
            "tools. Try again on another network, or use -m local:PATH.gguf."
        )
    return path


async def find(spec: str = "", *, confirm_small: bool = False) -> Path:
    """The weights to chat with. Uses no network if they are here.

    A large download always needs a yes. With `confirm_small`, so does any other.
    """
    ask_above = 0 if confirm_small else _LARGE_DOWNLOAD_BYTES
    if spec:
        return await _obtain(catalog.parse_spec(spec), ask_above=ask_above)
    return best_on_disk() or await _obtain_default(ask_above=ask_above, or_stand_in=True)


def best_on_disk() -> Path | None:
    """Returns the weights that plain 'local' uses now, if any are downloaded."""
    return _on_disk(DEFAULT) or _on_disk(FALLBACK) or _on_disk(STAND_IN)


def is_stand_in(weights: Path) -> bool:
    """Whether a file holds SmolLM2-135M, under any name."""
    if weights.parent == STAND_IN.folder:
        return True
    title = model_title(weights)
    return catalog.names_stand_in(title) and weights.stat().st_size < _STAND_IN_MAX_BYTES


def projector_for(weights: Path) -> Path | None:
    """The image projector beside a model, unless it might belong to another model."""
    names = [path.name for path in weights.parent.glob("*.gguf")]
    name = catalog.pick_projector(names)
    is_ours = weights.is_relative_to(models_folder()) or len(catalog.models_among(names)) == 1
    return weights.parent / name if name and is_ours else None


async def _obtain_default(*, ask_above: float, or_stand_in: bool) -> Path:
    """After a no to the default, the fallback is not offered: its download is larger."""
    from greenbook.agent.models.local.download import DeclinedError
    from greenbook.agent.models.local.hub import HubRefusedError

    try:
        try:
            return await _obtain(DEFAULT, ask_above=ask_above)
        except HubRefusedError:
            return await _obtain(FALLBACK, ask_above=ask_above)
    except (DeclinedError, HubRefusedError):
        if not or_stand_in:
            raise
    try:
        return await _obtain(STAND_IN, ask_above=ask_above)
    except DeclinedError:
        raise ModelError(
            f"Nothing was downloaded, so there is no model to answer. {HOW_TO_SET_A_KEY} For a "
            "local one, run `greenbook models pull`."
        ) from None


async def _obtain(model: Path | HubModel, *, ask_above: float) -> Path:
    if isinstance(model, Path):
        trained_window(model)  # refuses what is no model
        return model
    if path := _on_disk(model):
        return path
    from greenbook.agent.models.local.download import download

    return await download(model, ask_above=ask_above)


def _on_disk(model: HubModel) -> Path | None:
    name = catalog.pick_model(_names_in(model.folder), model.quant)
    return model.folder / name if name else None


def _names_in(folder: Path) -> list[str]:
    return [path.relative_to(folder).as_posix() for path in folder.rglob("*")]
