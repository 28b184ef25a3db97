"""Reads `FILE.format.yaml`, which says how to read a data file that is ambiguous."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import yaml

from greenbook.core.errors import InputError
from greenbook.core.text.decoding import codec_named, read_text
from greenbook.metrics.errors import suggestion

SUFFIX = ".format.yaml"
_CHOICES = {
    "dates": ("day-first", "month-first", "year-first"),
    "decimal": ("point", "comma"),
    "totals": ("drop", "keep"),
    "quotes": ("enclose", "literal"),
}


@dataclass(frozen=True)
class FileFormat:
    dates: str = ""
    decimal: str = ""
    totals: str = ""
    quotes: str = ""
    encoding: str = ""
    unpivot: str = ""  # the name for the values of the columns that are named for periods
    header: int = 0  # the line that names the columns
    missing: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    serial_dates: tuple[str, ...] = ()  # columns of Excel's day numbers


def sidecars(path: Path) -> list[Path]:
    """The folder's settings, and then the file's own, which win."""
    both = (path.with_name("all" + SUFFIX), path.with_name(path.name + SUFFIX))
    return [each for each in both if each.is_file()]


def format_of(path: Path) -> FileFormat:
    settings: dict[str, Any] = {}
    for sidecar in sidecars(path):
        try:
            # The base loader keeps `NO` and `007` as they were typed.
            given = yaml.load(read_text(sidecar), yaml.BaseLoader) or {}
        except yaml.YAMLError as error:
            raise InputError(f"{sidecar} is not valid YAML: {error}") from error
        if not isinstance(given, dict):
            raise InputError(f"{sidecar} must hold lines such as `dates: day-first`.")
        settings |= {key: _setting(sidecar, key, value) for key, value in given.items()}
    return FileFormat(**settings)


def _setting(sidecar: Path, key: str, value: object) -> object:
    known = [field.name for field in fields(FileFormat)]
    if key not in known:
        raise InputError(f"{sidecar}: there is no setting '{key}'.{suggestion(key, known)}")
    if key in _CHOICES:
        if value not in _CHOICES[key]:
            raise InputError(f"{sidecar}: `{key}` must be {' or '.join(_CHOICES[key])}.")
        return value
    if key == "encoding":
        try:
            return codec_named(str(value))
        except InputError as error:
            raise InputError(f"{sidecar}: {error}") from error
    if key == "header":
        if not (isinstance(value, str) and value.isdecimal() and int(value)):
            raise InputError(f"{sidecar}: `header` must be a line number, counted from 1.")
        return int(value)
    if key == "unpivot":
        if not isinstance(value, str) or value.lower() in ("true", "false", "yes", "no"):
            raise InputError(f"{sidecar}: `unpivot` names the new column, as in `unpivot: sales`.")
        return value.strip()
    values = value if isinstance(value, list) else [value]
    if not all(isinstance(each, str) for each in values):
        raise InputError(f"{sidecar}: `{key}` must be a list such as [a, b].")
    return tuple(values)
