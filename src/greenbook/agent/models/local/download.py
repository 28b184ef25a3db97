"""Brings one model into the models folder: consent, the lock, progress and conversion."""

import asyncio
import fcntl
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from greenbook.agent.models.local import catalog
from greenbook.agent.models.local.catalog import CONVERTED, STAND_IN, HubModel
from greenbook.agent.models.local.hub import (
    HubRefusedError,
    RemoteFile,
    Repository,
    open_repository,
)
from greenbook.core.errors import InputError, ModelError
from greenbook.core.host import current_host


class DeclinedError(ModelError):
    """A download was not agreed to."""


async def download(model: HubModel, *, ask_above: float) -> Path:
    """Downloads a model. Asks the user first if more than `ask_above` bytes are missing."""
    try:
        async with open_repository(model.repo) as repository:
            if model.repo in (each.repo for each in CONVERTED):
                return await _download_and_convert(repository, model, ask_above)
            return await _download_gguf(repository, model, ask_above)
    except OSError as error:
        raise ModelError(
            f"Cannot save {model} in {model.folder}: {error.strerror or error}. Make room there, "
            "or set GREENBOOK_MODELS to another folder."
        ) from error


async def _download_gguf(repository: Repository, model: HubModel, ask_above: float) -> Path:
    names = await repository.file_names()
    chosen = catalog.pick_model(names, model.quant)
    if chosen is None:
        quants = sorted({catalog.quant_of(name) for name in catalog.models_among(names)})
        raise HubRefusedError(
            f"{model.repo} has no {model.quant} file. Choose one of: {', '.join(quants)}."
            if quants
            else f"{model.repo} holds no GGUF model. Choose a repository that does: "
            "their names usually end in -GGUF."
        )
    # The chosen file comes last, so that finding it means that the whole model is here.
    wanted = [catalog.pick_projector(names), *reversed(catalog.parts_of(chosen))]
    files = [await repository.describe(name, model.folder) for name in wanted if name]
    await _ask_if_large(model, files, ask_above)
    async with _locked(model):
        await _fetch(repository, model, files)
    return model.folder / chosen


async def _download_and_convert(repository: Repository, model: HubModel, ask_above: float) -> Path:
    if model.quant.upper() not in ("", "Q8_0"):
        raise InputError(f"{model.repo} has no {model.quant} file. Choose Q8_0.")
    from greenbook.agent.models.local.convert import SIZE_RATIO, SOURCES, convert

    title = model.repo.partition("/")[2]
    target, source = model.folder / f"{title}-Q8_0.gguf", model.folder / "source"
    files = [await repository.describe(name, source) for name in SOURCES]
    await _ask_if_large(model, files, ask_above)
    async with _locked(model):
        if not target.exists():  # another process may have made it meanwhile
            converted_bytes = int(SIZE_RATIO * sum(file.size for file in files))
            await _fetch(repository, model, files, converted_bytes)
            current_host.get().progress(f"Converting {model.repo}")
            await convert(source, target, title)
            shutil.rmtree(source)
    return target


async def _ask_if_large(model: HubModel, files: list[RemoteFile], ask_above: float) -> None:
    missing = _missing_bytes(files)
    kind = "small, weak stand-in" if model == STAND_IN else "local model"
    question = f"Download the {kind} {model} ({_size_text(missing)})?"
    if missing > ask_above and not await current_host.get().confirm(question):
        raise DeclinedError(
            f"{model} is a download of {_size_text(missing)}, which needs a yes. Add --yes, or "
            f"run: greenbook models pull local:{model}"
        )


async def _fetch(
    repository: Repository, model: HubModel, files: list[RemoteFile], spare_bytes: int = 0
) -> None:
    host = current_host.get()
    total, missing = sum(file.size for file in files), _missing_bytes(files)
    if (needed := missing + spare_bytes) > (free := shutil.disk_usage(model.folder).free):
        raise ModelError(
            f"{model} needs {_size_text(needed)}, and {model.folder} has {_size_text(free)} free. "
            "Make room there, or set GREENBOOK_MODELS to another folder."
        )
    if missing:
        host.notice(f"Downloading {model.repo} ({_size_text(missing)}) to {model.folder}.")

    def report() -> None:
        host.progress(f"Downloading {model.repo}", total - _missing_bytes(files), total)

    for file in files:
        await repository.download(file, report)


@asynccontextmanager
async def _locked(model: HubModel) -> AsyncIterator[None]:
    """Allows one writer for each repository. The system frees the lock if its holder dies."""
    model.folder.mkdir(parents=True, exist_ok=True)
    with (model.folder / ".lock").open("a") as lock:
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                current_host.get().progress(f"Waiting for another download of {model.repo}")
                await asyncio.sleep(0.2)
        yield


def _missing_bytes(files: list[RemoteFile]) -> int:
    return sum(file.size - file.downloaded_bytes for file in files)


def _size_text(count: int) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 10**9 else f"{max(count / 1e6, 1):.0f} MB"
