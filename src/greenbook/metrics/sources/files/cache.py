"""Converted files, kept so that each version of a file is parsed once."""

import hashlib
import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path

from greenbook.core.paths import absolute, cache_folder
from greenbook.core.scratch import scratch_folder
from greenbook.core.text.decoding import ENCODING_VARIABLE
from greenbook.metrics.sources.backend import ColumnKind
from greenbook.metrics.sources.files.sidecar import sidecars
from greenbook.metrics.sources.files.view import FileColumn, FilePart

READER_VERSION = 9
"""Increase this whenever some file would be read differently."""

_DAY = 86_400


def file_version(path: Path) -> str:
    """Return a hash that changes with the file or its settings.

    It includes ctime, because programs can restore mtime.
    """
    stats = [each.stat() for each in (path, *sidecars(path))]
    states = [(s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in stats]
    return _digest(READER_VERSION, states, os.environ.get(ENCODING_VARIABLE))


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:20]


class ParquetCache:
    """An entry is a folder that appears in one rename, so processes need no lock."""

    def __init__(self, fallback: Path) -> None:
        home = os.environ.get("GREENBOOK_HOME")
        usual = cache_folder()
        self._folder = Path(absolute(home), "cache", "files") if home else Path(usual, "files")
        self._fallback = fallback

    def part(
        self, path: Path, sheet: str, version: str, make: Callable[[Path], FilePart]
    ) -> FilePart:
        key = _digest(str(path), sheet)
        name = f"{key}-{version}"
        if found := _load(self._folder / name):
            return found
        if scratch_folder():
            self._folder = self._fallback
            if found := _load(self._folder / name):
                return found
        with self._scratch() as scratch:
            part, entry, ready = make(scratch), self._folder / name, scratch / "ready"
            ready.mkdir()
            Path(part.parquet).rename(ready / "rows.parquet")
            size = (ready / "rows.parquet").stat().st_size
            (ready / "about.json").write_text(json.dumps({**asdict(part), "size": size}))
            if entry.exists() and not _load(entry):
                shutil.rmtree(entry, ignore_errors=True)
            try:
                ready.rename(entry)
            except OSError:
                if not _load(entry):  # otherwise another process was quicker
                    raise
        self._prune(key, entry)
        return replace(part, parquet=str(entry / "rows.parquet"))

    @contextmanager
    def _scratch(self) -> Iterator[Path]:
        try:
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            scratch = tempfile.TemporaryDirectory(prefix="work-", dir=self._folder)
        except OSError:
            self._folder = self._fallback
            scratch = tempfile.TemporaryDirectory(prefix="work-", dir=self._folder)
        with scratch as name:
            yield Path(name)

    def _prune(self, key: str, kept: Path) -> None:
        """Delete older versions, leftovers of killed processes, and long-unused entries."""
        for entry in self._folder.iterdir():
            with suppress(OSError):
                age = time.time() - entry.stat().st_mtime
                unused = age > _DAY * (1 if entry.name.startswith("work-") else 30)
                if entry != kept and (entry.name.startswith(key) or unused):
                    shutil.rmtree(entry)


def _load(entry: Path) -> FilePart | None:
    parquet = entry / "rows.parquet"
    try:
        about = json.loads((entry / "about.json").read_text())
        if parquet.stat().st_size != about["size"]:
            return None
        columns = tuple(
            FileColumn(**{**c, "kind": ColumnKind(c["kind"])}) for c in about["columns"]
        )
        with suppress(OSError):
            entry.touch()
        return FilePart(about["label"], str(parquet), columns, tuple(about["notes"]))
    except (OSError, ValueError, KeyError, TypeError):
        return None
