"""Finding and reading the spec files under a folder."""

import os
import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from pathlib import Path

from greenbook.core.decoding import read_text
from greenbook.core.errors import InputError
from greenbook.metrics.errors import SpecError
from greenbook.metrics.specs.model import Spec
from greenbook.metrics.specs.reader import Settings, parse_entries

_KINDS = ("metric", "slice", "segment")
_TELLING_KEY = re.compile(
    r"\b(numerator|timestamp_col|cross_product|entity_id|week_start|fiscal_year_start)[\"']?\s*:"
)
_TOP_KEY = re.compile(r"^(?:- )?\{?[\"']?(\w+)[\"']?\s*(?::|$)", re.MULTILINE)


def read_paths(paths: Iterable[Path]) -> list[Spec | Settings]:
    """A file that is named must hold specs. In a folder, other YAML files are passed over."""
    is_named: dict[Path, bool] = {}
    for path in paths:
        if path.is_dir():
            is_named = dict.fromkeys(_yaml_files(path), False) | is_named
        elif path.exists():
            is_named[path] = True
        else:
            raise InputError(f"There is no file or folder {path}. Check the path.")
    entries: list[Spec | Settings] = []
    for file in sorted({file.resolve(): file for file in is_named}.values()):
        text = read_text(file)
        try:
            entries += parse_entries(text, file)
        except SpecError:
            if is_named[file] or _is_meant_as_specs(text):
                raise
    return entries


def _yaml_files(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        is_environment = "pyvenv.cfg" in names
        folders[:] = [
            name
            for name in folders
            if not (is_environment or name[0] == "." or name == "node_modules")
        ]
        for name in names:
            stem, _, suffix = name.lower().rpartition(".")
            if suffix in ("yaml", "yml") and stem not in ("", "connections") and name[0] != ".":
                yield Path(parent, name)


def _is_meant_as_specs(text: str) -> bool:
    keys = {key.lower() for key in _TOP_KEY.findall(text)}
    return bool(
        _TELLING_KEY.search(text)
        or any(get_close_matches(key, _KINDS, cutoff=0.75) for key in keys)
        or (keys and all(get_close_matches(key, ["settings"], cutoff=0.75) for key in keys))
        or (not keys and re.match(rf"\s*({'|'.join(_KINDS)}):", text))
    )
