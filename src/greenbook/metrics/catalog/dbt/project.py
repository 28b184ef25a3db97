"""Finding a dbt project, and the semantic manifest that `dbt parse` writes for it."""

import json
import os
import re
from collections import ChainMap
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from io import StringIO
from pathlib import Path
from typing import Any

import yaml

from greenbook.core.errors import InputError
from greenbook.core.text.decoding import read_text
from greenbook.metrics.specs.files import file_with_metrics, yaml_files

MANIFEST = "semantic_manifest.json"
_PROJECT_FILE = "dbt_project.yml"
_OUTPUT_FOLDERS = ("target", "dbt_packages", "logs")
_WITHOUT_DEFINITIONS = ("profiles", "packages", "package-lock", "dependencies", "selectors")


@dataclass(frozen=True)
class Project:
    folder: Path  # the catalog's folder
    root: Path  # the folder with dbt_project.yml, if there is one
    settings: Mapping[str, Any]
    manifest: Path
    environment: Mapping[str, str] = field(repr=False)  # as dbt sees it

    def manifest_text(self) -> str:
        if not self.manifest.is_file():
            raise InputError(
                f"{self.root} is a dbt project, but there is no {self.manifest}. Run `dbt parse` "
                "there."
            )
        return read_text(self.manifest)

    def has_metrics(self) -> bool:
        """dbt writes a manifest even for a project with none."""
        with suppress(InputError, ValueError, AttributeError):
            return bool(json.loads(self.manifest_text()).get("metrics"))
        return False

    def staleness(self) -> list[str]:
        """A note if a definition may have changed since the manifest was written."""
        files = [self.root / _PROJECT_FILE, *yaml_files(self.root, self._output_folders())]
        written = self.manifest.stat().st_mtime_ns
        for file in files:
            is_definition = file.stem not in _WITHOUT_DEFINITIONS and file.is_file()
            if is_definition and file.stat().st_mtime_ns > written:
                return [
                    f"{file.relative_to(self.root)} is newer than {MANIFEST}, so the numbers may "
                    "follow old definitions. Run `dbt parse`."
                ]
        return []

    def own_spec_file(self) -> Path | None:
        """Return a file that has metrics in Greenbook's own format, if there is one."""
        return file_with_metrics(yaml_files(self.folder, self._output_folders()))

    def _output_folders(self) -> list[str]:
        is_apart = self.manifest.parent != self.root
        return [*_OUTPUT_FOLDERS, *([self.manifest.parent.name] if is_apart else [])]


def find_project(folder: Path) -> Project | None:
    """The folder may be the project's, or the one that holds its manifest."""
    root = _root_of(folder)
    settings = read_mapping(root / _PROJECT_FILE) if root else {}
    environment = _environment(root) if root else os.environ
    candidates = _manifests(folder, settings, environment)
    found = [each for each in candidates if each.is_file()]
    if not (root or found):
        return None
    manifest = max(found, key=lambda each: each.stat().st_mtime_ns, default=candidates[1])
    environment = os.environ if _is_before_dotenv(manifest) else environment
    return Project(folder, root or folder, settings, manifest, environment)


def project_files(folder: Path) -> list[Path]:
    """What decides a folder's dbt metrics, beside the YAML under it. Some may not exist."""
    if not (root := _root_of(folder)):
        return _manifests(folder, {}, os.environ)
    manifests = _manifests(folder, read_mapping(root / _PROJECT_FILE), _environment(root))
    definitions = yaml_files(root, _OUTPUT_FOLDERS) if root != folder else ()
    return [*manifests, *definitions, *filter(None, [_dotenv_file(root)])]


def dbt_variable(name: str, environment: Mapping[str, str]) -> str | None:
    return environment.get(f"DBT_ENGINE_{name}") or environment.get(f"DBT_{name}")


def _root_of(folder: Path) -> Path | None:
    roots = (folder, folder.parent) if (folder / MANIFEST).is_file() else (folder,)
    return next((each for each in roots if (each / _PROJECT_FILE).is_file()), None)


def _manifests(
    folder: Path, settings: Mapping[str, Any], environment: Mapping[str, str]
) -> list[Path]:
    target = dbt_variable("TARGET_PATH", environment) or settings.get("target-path") or "target"
    return [folder / MANIFEST, folder / str(target) / MANIFEST, folder / "target" / MANIFEST]


def _dotenv_file(root: Path) -> Path | None:
    """dbt takes the nearest one at or above the folder that it runs in."""
    real = root.resolve()
    return next(filter(os.path.isfile, (each / ".env" for each in (real, *real.parents))), None)


def _environment(root: Path) -> Mapping[str, str]:
    """The process's own variables win over those of `.env`, even inside a `${NAME}` there."""
    is_off = os.environ.get("PYTHON_DOTENV_DISABLED", "").lower() in ("1", "true", "t", "yes", "y")
    if is_off or not (file := _dotenv_file(root)):
        return os.environ
    from dotenv.main import DotEnv  # `dotenv_values` would let the file win

    values = DotEnv(None, StringIO(read_text(file)), override=False).dict()
    return ChainMap(os.environ, {name: each for name, each in values.items() if each is not None})


def _is_before_dotenv(manifest: Path) -> bool:
    """Whether the dbt that wrote the manifest is older than 1.12, the first to load `.env`."""
    with suppress(OSError), manifest.with_name("manifest.json").open("rb") as file:
        if found := re.search(rb'"dbt_version":\s*"(\d+)\.(\d+)', file.read(1000)):
            return (int(found[1]), int(found[2])) < (1, 12)
    return False


def read_mapping(path: Path) -> Mapping[str, Any]:
    """Read a YAML mapping. Errors never quote the file, which may hold a password."""
    try:
        found = yaml.safe_load(read_text(path))
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise InputError(
            f"{path}:{mark.line + 1 if mark else 1}: This is not valid YAML. `dbt debug` says more."
        ) from None
    return found if isinstance(found, dict) else {}
