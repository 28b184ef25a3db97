"""What a local model's name means, and which of a repository's files make up that model."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from greenbook.core.errors import InputError
from greenbook.core.paths import models_folder

_REPO = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?::([\w.-]+))?", re.ASCII)
_SHARD = re.compile(r"-(\d{5})-of-(\d{5})(?=\.gguf$)", re.IGNORECASE)
_QUANT = re.compile(r"(?:^|[-._])((?:UD-)?(?:[IT]?Q\d|B?F(?:P)?\d\d|MXFP\d)\w*)$", re.IGNORECASE)
_PREFERRED_QUANTS = ("Q4_K_M", "Q4_K_S", "Q4_0", "Q5_K_M", "Q6_K", "Q8_0")


@dataclass(frozen=True)
class HubModel:
    repo: str
    quant: str = ""

    def __str__(self) -> str:
        return f"{self.repo}:{self.quant}" if self.quant else self.repo

    @property
    def folder(self) -> Path:
        return models_folder() / self.repo


DEFAULT = HubModel("Qwen/Qwen3-4B-GGUF", "Q4_K_M")
FALLBACK = HubModel("HuggingFaceTB/SmolLM2-1.7B-Instruct", "Q8_0")
STAND_IN = HubModel("HuggingFaceTB/SmolLM2-135M-Instruct", "Q8_0")
CONVERTED = (FALLBACK, STAND_IN)
"""These repositories hold only safetensors, which are converted to GGUF after the download."""


def parse_spec(spec: str) -> Path | HubModel:
    """Reads what follows 'local:'."""
    if not spec:
        return DEFAULT
    if spec.lower().endswith(".gguf") or spec.startswith(("/", "./", "../", "~")):
        return Path(spec).expanduser().absolute()
    if match := _REPO.fullmatch(spec):
        known = {each.repo.lower(): each.repo for each in CONVERTED}  # the hub ignores case
        return HubModel(known.get(match[1].lower(), match[1]), match[2] or "")
    raise InputError(
        f"'local:{spec}' names no model. Use local, local:PATH.gguf or local:OWNER/REPO[:QUANT]."
    )


def names_stand_in(name: str) -> bool:
    """Whether a model's name, at any provider, is that of SmolLM2-135M."""
    return bool(re.search(r"smollm2[\W_]?135m", name, re.IGNORECASE))


def quant_of(name: str) -> str:
    """The QUANT that selects this file: its quantisation, or else its whole name."""
    stem = PurePosixPath(_SHARD.sub("", name)).stem
    return match[1].upper() if (match := _QUANT.search(stem)) else stem


def models_among(names: Iterable[str]) -> list[str]:
    """The files that llama.cpp can be given: of a model in parts, that is the first part."""
    return [
        name
        for name in _ggufs(names)
        if "mmproj" not in name.lower()
        and not ((shard := _SHARD.search(name)) and int(shard[1]) > 1)
    ]


def pick_model(names: Iterable[str], quant: str) -> str | None:
    models = models_among(names)
    for wanted in (quant,) if quant else _PREFERRED_QUANTS:
        for name in models:
            if wanted.upper() in (quant_of(name).upper(), PurePosixPath(name).stem.upper()):
                return name
    return models[0] if models and not quant else None


def pick_projector(names: Iterable[str]) -> str | None:
    """The file that lets a model see images, where there is one."""
    projectors = [name for name in _ggufs(names) if "mmproj" in name.lower()]
    return min(projectors, key=lambda name: "f16" not in name.lower(), default=None)


def parts_of(name: str) -> list[str]:
    if not (shard := _SHARD.search(name)):
        return [name]
    return [_SHARD.sub(f"-{n:05}-of-{shard[2]}", name) for n in range(1, int(shard[2]) + 1)]


def _ggufs(names: Iterable[str]) -> list[str]:
    ggufs = (name for name in names if name.lower().endswith(".gguf"))
    return sorted(ggufs, key=lambda name: (len(name), name))
