"""Finding and reading the spec files under a folder."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from greenbook.core.errors import InputError
from greenbook.core.host import current_host
from greenbook.core.text.decoding import read_text
from greenbook.core.text.printable import printable
from greenbook.metrics.calendar import Calendar
from greenbook.metrics.errors import Origin, SpecError
from greenbook.metrics.specs.fields import Fields
from greenbook.metrics.specs.keys import KEYS
from greenbook.metrics.specs.model import AnySpec, MetricSpec, SegmentSpec, SliceSpec, TableSpec
from greenbook.metrics.specs.spec import sections

_CLASSES: dict[str, type[AnySpec]] = {
    each.kind: each for each in (MetricSpec, SliceSpec, SegmentSpec, TableSpec)
}
_KINDS = ("metric", "slice", "segment")
_SPEC_ONLY_KEYS = {"numerator", "timestamp_col", "cross_product", "week_start", "fiscal_year_start"}
_DEFINING_KEYS = ("source", "table", "expression", "where", "values", "label", "entity_id")
_TABLE_KEYS = ("name", "description", "source", "sql", "key", "joins")
_DBT_KEYS = {"type_params", "semantic_models"}
_TOP_KEY = re.compile(r"^(?:- )?\{?[\"']?(\w[\w-]*)[\"']?[ \t]*(?::|$)", re.MULTILINE)
_ANY_KEY = re.compile(r"(?:^|[{,])[ \t-]*[\"']?(\w+)[\"']?[ \t]*:", re.MULTILINE)


@dataclass(frozen=True)
class CatalogSettings:
    calendar: Calendar
    origin: Origin


def parse_specs(text: str, file: str | Path | None = None) -> list[AnySpec]:
    """Parse specs and check each one alone. A `SpecCache` checks them against each other."""
    return [each for each in parse_entries(text, file) if not isinstance(each, CatalogSettings)]


def parse_entries(text: str, file: str | Path | None = None) -> list[AnySpec | CatalogSettings]:
    return [
        _settings(fields) if kind == "settings" else _CLASSES[kind].from_fields(fields)
        for kind, fields in sections(text, Path(file) if file else None)
    ]


def _settings(fields: Fields) -> CatalogSettings:
    calendar = Calendar()
    for key in KEYS["settings"]:
        with fields.origin.errors_at(key):
            calendar = calendar.changed(**{key: fields.text(key)})
    return CatalogSettings(calendar, fields.origin)


def read_paths(paths: Iterable[Path]) -> list[AnySpec | CatalogSettings]:
    """A file that is named must hold specs. In a folder, other YAML files are passed over."""
    is_named: dict[Path, bool] = {}
    for path in paths:
        if path.is_dir():
            is_named = dict.fromkeys(yaml_files(path), False) | is_named
        elif path.exists():
            is_named[path] = True
        else:
            raise InputError(f"There is no file or folder {path}. Check the path.")
    entries: list[AnySpec | CatalogSettings] = []
    for file in sorted({file.resolve(): file for file in is_named}.values()):
        try:
            entries += parse_entries(read_text(file), file)
        except (SpecError, InputError):
            if is_named[file] or _is_meant_as_specs(_rough_text(file)):
                raise
    return entries


def file_with_metrics(files: Iterable[Path]) -> Path | None:
    """Return the first valid file that defines a metric."""
    for file in files:
        if "metric" in _TOP_KEY.findall(_rough_text(file)):
            with suppress(InputError):
                if any(
                    isinstance(each, MetricSpec) for each in parse_entries(read_text(file), file)
                ):
                    return file
    return None


def report_files(paths: Iterable[Path]) -> list[Path]:
    """The files that are meant as reports. They are found by their text, since some are broken."""
    files = (file for path in paths for file in (yaml_files(path) if path.is_dir() else [path]))
    return sorted(file for file in set(files) if _is_meant_as_report(_rough_text(file)))


def _is_meant_as_report(text: str) -> bool:
    """Other tools have a `report` key too, so it must have a report's keys under it."""
    text = text.lower()
    has_panels = any(key == "ask" or _is_like(key, ["panels"]) for key in _ANY_KEY.findall(text))
    return has_panels and any(_is_like(key, ["report"]) for key in _TOP_KEY.findall(text))


def yaml_files(folder: Path, skipped_folders: Collection[str] = ()) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        is_environment = "pyvenv.cfg" in names
        folders[:] = [
            name
            for name in folders
            if not (is_environment or name[0] == "." or name in ("node_modules", *skipped_folders))
        ]
        for name in names:
            stem, _, suffix = name.lower().rpartition(".")
            if suffix in ("yaml", "yml") and stem not in ("", "connections") and name[0] != ".":
                path = Path(parent, name)
                if os.path.isfile(path):  # noqa: PTH113  (no error for a link that cannot be followed)
                    yield path


def _rough_text(file: Path) -> str:
    """Enough of a file to see its keys, whatever its size and encoding."""
    try:
        with file.open("rb") as stream:
            start = stream.read(2**20).replace(b"\0", b"").decode("ascii", "ignore")
    except OSError as error:
        current_host.get().notice(printable(f"Passed over {file}: {error.strerror}."))
        return ""
    return "\n".join(start.splitlines())


def _is_meant_as_specs(text: str) -> bool:
    """Guess from the raw text whether a file holds specs, since a broken one may not be YAML."""
    _, *parts = _TOP_KEY.split(text.lower())
    blocks = list(zip(parts[::2], parts[1::2], strict=True))
    top = {key for key, _ in blocks}
    every = top | set(_ANY_KEY.findall(text))
    if every & _DBT_KEYS:
        return False
    if every & _SPEC_ONLY_KEYS:
        return True
    if not top:
        return bool(every & {*_KINDS})
    # Other tools have `metrics` and `table` keys too, so what stands under the key decides.
    is_alone = all(_is_like(key, (*_KINDS, "table", "settings")) for key in top)
    for key, body in blocks:
        inner = set(_ANY_KEY.findall(body))
        if _is_like(key, ["table"]):
            has_rows = any(_is_like(each, ("source", "sql", "joins")) for each in inner)
            all_known = inner and all(_is_like(each, _TABLE_KEYS) for each in inner)
            if (is_alone and (has_rows or all_known)) or (has_rows and all_known):
                return True
        elif _is_like(key, _KINDS):
            is_defined = "name" in inner and any(_is_like(each, _DEFINING_KEYS) for each in inner)
            if is_defined or (is_alone and (key in _KINDS or "name" in inner)):
                return True
            if key in _KINDS and "name" in top and not body.strip():
                return True  # a spec whose keys were not indented
    return all(_is_like(key, ["settings"]) for key in top)


def _is_like(key: str, known: Iterable[str]) -> bool:
    return bool(get_close_matches(key, known, cutoff=0.75))
