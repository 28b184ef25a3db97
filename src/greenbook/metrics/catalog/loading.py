"""Where a catalog's specs come from, and how a new reading joins what code has changed."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from greenbook.core.errors import InputError, MissingExtraError
from greenbook.metrics.calendar import Calendar
from greenbook.metrics.catalog.dbt.project import find_project, project_files
from greenbook.metrics.errors import SpecProblem
from greenbook.metrics.specs.files import CatalogSettings, read_paths, yaml_files
from greenbook.metrics.specs.index import key_of
from greenbook.metrics.specs.model import AnySpec
from greenbook.metrics.stamps import stamp

if TYPE_CHECKING:
    from greenbook.metrics.catalog.dbt.catalog import DbtCatalog


@dataclass(frozen=True)
class Reading:
    specs: Sequence[AnySpec] = ()
    calendar: Calendar = Calendar()  # noqa: RUF009  (it is frozen)
    dbt: "DbtCatalog | None" = None
    notices: Sequence[SpecProblem] = ()


@dataclass(frozen=True)
class Loader:
    """`stamp` is quick, and changes whenever `read` might give something else."""

    read: Callable[[], Reading]
    stamp: Callable[[], Hashable]


def paths_loader(paths: Sequence[Path]) -> Loader:
    return Loader(
        lambda: reading_of(read_paths(paths)),
        lambda: stamp(each for path in paths for each in (path, *yaml_files(path))),
    )


def folder_loader(folder: Path) -> Loader:
    return Loader(
        lambda: _read_folder(folder),
        lambda: stamp([folder, *yaml_files(folder), *project_files(folder)]),
    )


def reading_of(entries: Sequence[AnySpec | CatalogSettings]) -> Reading:
    settings = [each for each in entries if isinstance(each, CatalogSettings)]
    if len(settings) > 1:
        first = settings[0].origin
        raise settings[1].origin.error(
            "", f"There are settings at {first.file or '<string>'}:{first.line} too. Keep one."
        )
    specs = [each for each in entries if not isinstance(each, CatalogSettings)]
    return Reading(specs, settings[0].calendar if settings else Calendar())


def merged(
    before: Sequence[AnySpec], now: Sequence[AnySpec], held: Sequence[AnySpec]
) -> Iterator[AnySpec]:
    """The specs read `now`, with what code did to those read `before` to make them `held`.

    Where both changed a spec or took a name, the files win, since their change is the later.
    """
    old, new, own = ({key_of(e.kind, e.name): e for e in each} for each in (before, now, held))
    taken = {key_of(each.kind, name) for each in now for name in (each.name, *each.aliases)}
    for key, spec in new.items():
        was, mine = old.get(key), own.get(key)
        if not (was and mine):
            if spec != was:  # or else code removed it
                yield spec
        elif spec == was and replace(mine, aliases=was.aliases) != was:
            yield mine
        else:
            added = (each for each in mine.aliases if each not in was.aliases)
            free = [each for each in added if key_of(spec.kind, each) not in taken]
            yield replace(spec, aliases=(*spec.aliases, *free)) if free else spec
    yield from (spec for key, spec in own.items() if key not in old and key not in new)


def _read_folder(folder: Path) -> Reading:
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}. Name the folder that holds the specs.")
    project = find_project(folder)
    own_file = project and project.own_spec_file()
    if project and not own_file:
        if not find_spec("metricflow"):
            raise MissingExtraError("A dbt project", "dbt")
        from greenbook.metrics.catalog.dbt.catalog import DbtCatalog

        catalog = DbtCatalog(project)
        return Reading(catalog.specs(), dbt=catalog)
    reading = reading_of(read_paths([folder]))
    if project and own_file and project.has_metrics():
        message = (
            "This folder's catalog is its Greenbook specs, such as this file. For the dbt "
            f"project's metrics, use -C {project.manifest.parent}."
        )
        return replace(reading, notices=[SpecProblem("", message, own_file)])
    return reading
