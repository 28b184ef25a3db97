"""Stops an export from overwriting the files that a catalog is made of."""

import glob
import os
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from greenbook.core.errors import InputError
from greenbook.metrics.catalog.cache import SpecCache


def check_destination(path: Path, specs: SpecCache) -> None:
    """Refuse a spec, a source, a database, or a new file that a source would then read."""
    if reason := _reason_against(path, specs):
        raise InputError(f"{path} {reason}, so nothing was written. Choose another name or folder.")


def _reason_against(path: Path, specs: SpecCache) -> str | None:
    target = Path(os.path.realpath(path))
    every = specs.every
    sources = ((getattr(spec, "source", None), spec) for spec in reversed(every))
    users = {Path(each.place): spec for each, spec in sources if each and each.kind == "file"}
    for location, spec in users.items():
        if any(_is_same_file(path, file) for file in _files_at(location)):
            return f"is a source of the {spec.kind} '{spec.name}'"
        if _would_read(location, target) or _would_read(
            location, path.parent.resolve() / path.name
        ):
            return f"would be read as data by the {spec.kind} '{spec.name}', from {location}"
    spec_files = {spec.origin.file for spec in every if spec.origin.file}
    if any(_is_same_file(path, file) for file in spec_files):
        return "holds specs of this catalog"
    # These include connections, settings and the notes on a data file's format.
    if target.suffix.lower() in (".yaml", ".yml") and target.exists():
        return "is a YAML file, which a catalog may read"
    return "is a database" if _is_database(target) else None


def _is_same_file(one: Path, other: Path) -> bool:
    with suppress(OSError):
        return one.samefile(other)
    return False


def _is_database(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():  # reading a pipe would wait, and take its data
            with path.open("rb") as file:
                start = file.read(16)
            return start[8:12] == b"DUCK" or start == b"SQLite format 3\0"
    return False


def _root_and_pattern(location: Path) -> tuple[Path, tuple[str, ...]]:
    """A real folder may have brackets in its name, so only the rest is a pattern."""
    if location.is_dir():
        return location, ("**", "*.parquet")
    root = next(parent for parent in location.absolute().parents if parent.is_dir())
    return root, location.absolute().relative_to(root).parts


def _files_at(location: Path) -> list[Path]:
    if location.is_file():
        return [location]
    root, pattern = _root_and_pattern(location)
    names = glob.iglob("/".join(pattern), root_dir=root, recursive=True)  # noqa: PTH207
    return [root / name for name in names]


def _would_read(location: Path, path: Path) -> bool:
    if location.is_file():
        return False
    root, pattern = _root_and_pattern(location)
    root = root.resolve()
    return path.is_relative_to(root) and _matches(path.relative_to(root).parts, pattern)


def _matches(parts: tuple[str, ...], pattern: tuple[str, ...]) -> bool:
    """Match as `glob` would, though the file need not exist.

    `Path.full_match` needs Python 3.13.
    """
    if not (parts and pattern):
        return parts == pattern
    if pattern[0] == "**":
        return any(_matches(parts[skip:], pattern[1:]) for skip in range(len(parts) + 1))
    return fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])
