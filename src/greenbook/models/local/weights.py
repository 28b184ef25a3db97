"""Finds a local model's files, and downloads them when they are missing. Light to import."""

from dataclasses import dataclass
from pathlib import Path

from greenbook.core.host import current_host
from greenbook.core.paths import models_folder
from greenbook.models.local import catalog
from greenbook.models.local.catalog import DEFAULT, STAND_IN, HubModel
from greenbook.models.local.header import trained_window
from greenbook.models.local.machine import llama_problem

__all__ = ["Downloaded", "downloaded", "find", "llama_problem", "projector_for", "pull"]

STAND_IN_NOTICE = (
    "Using SmolLM2-135M, a weak stand-in that is often wrong. "
    "For Qwen3-4B (2.5 GB), run: greenbook models pull"
)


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


async def pull(spec: str = "") -> Path:
    """Downloads a model of any size without asking."""
    path = await _obtain(spec, ask=False)
    if not spec and path.parent == STAND_IN.folder:
        current_host.get().notice(
            f"The hub refuses {DEFAULT.repo}, so 'local' is SmolLM2-135M, a weak stand-in. "
            "Try again on another network, or use -m local:PATH.gguf."
        )
    return path


async def find(spec: str = "") -> Path:
    """The weights to chat with. Uses no network if they, or their stand-in, are here."""
    if not spec and (path := _on_disk(DEFAULT) or _on_disk(STAND_IN)):
        return path
    return await _obtain(spec, ask=True)


def projector_for(weights: Path) -> Path | None:
    """The image projector beside a model, unless it might belong to another model."""
    names = [path.name for path in weights.parent.glob("*.gguf")]
    name = catalog.pick_projector(names)
    is_ours = weights.is_relative_to(models_folder()) or len(catalog.models_among(names)) == 1
    return weights.parent / name if name and is_ours else None


async def _obtain(spec: str, *, ask: bool) -> Path:
    model = catalog.parse_spec(spec)
    if isinstance(model, Path):
        trained_window(model)  # refuses what is no model
        return model
    if path := _on_disk(model):
        return path
    from greenbook.models.local.download import DeclinedError, download
    from greenbook.models.local.hub import HubRefusedError

    try:
        return await download(model, ask=ask)
    except (DeclinedError, HubRefusedError):
        if spec:
            raise
    return _on_disk(STAND_IN) or await download(STAND_IN, ask=ask)


def _on_disk(model: HubModel) -> Path | None:
    name = catalog.pick_model(_names_in(model.folder), model.quant)
    return model.folder / name if name else None


def _names_in(folder: Path) -> list[str]:
    return [path.relative_to(folder).as_posix() for path in folder.rglob("*")]
