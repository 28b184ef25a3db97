"""A first catalog for some data, drafted from the names, types and values of its columns."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import yaml

from greenbook.core.errors import InputError
from greenbook.metrics.catalog.cache import SpecCache
from greenbook.metrics.catalog.loading import Loader, Reading
from greenbook.metrics.draft.catalog import catalog_text
from greenbook.metrics.draft.inputs import Inputs, path_from, title_of
from greenbook.metrics.draft.words import snake_case
from greenbook.metrics.errors import QueryError
from greenbook.metrics.sources.connections import ConnectionManager
from greenbook.metrics.sources.files.sidecar import sidecars
from greenbook.metrics.specs.files import parse_specs
from greenbook.metrics.specs.source import Source
from greenbook.metrics.stamps import stamp

Locations = str | Path | Sequence[str | Path]
"""Data files, folders of them, database files, `postgres://SCHEMA` or `spark://DATABASE`."""

_IN_A_CHAT = "Rows of this data can reach the model. To choose the columns, use `metrics init`."
_IN_A_FILE = (
    "Rows can reach the model, with the `columns` that each table lists. Remove any that it should "
    "not see."
)


def draft_catalog(data_file: Locations, folder: str | Path, *, views: bool = False) -> str:
    """YAML for a file in `folder`, with names that its specs do not use. Nothing is written."""
    return _draft(_listed(data_file), Path(folder).expanduser().resolve(), views)[0]


def draft_specs(data_file: Path, *, has_model: bool = True) -> tuple[SpecCache, ConnectionManager]:
    """A catalog for this data alone, in memory. Nothing beside it is read."""
    connections, given = ConnectionManager(), data_file.absolute()

    def read() -> Reading:
        connections.reset()
        path = given.resolve()
        inputs = Inputs(path.parent, connections)
        text = catalog_text([str(given)], inputs, SpecCache(), _IN_A_CHAT if has_model else "")
        return Reading(parse_specs(text, path))

    def files() -> list[Path]:
        real = given.resolve()
        if real.is_dir():
            return [real, *real.rglob("*")]
        return [real, Path(f"{real}-wal"), *sidecars(real)]

    try:
        cache = SpecCache(Loader(read, lambda: stamp(files())))
    except BaseException:
        connections.close()
        raise
    return cache, connections


def write_draft(data_file: Locations, folder: str | Path, *, views: bool = False) -> Path:
    """Write a draft to a new file. An existing file is never replaced."""
    locations = _listed(data_file)
    target = Path(folder).expanduser() / f"{_file_name(locations)}.yaml"
    if target.exists():
        raise InputError(f"{target} exists already. Move it away, or name another folder with -C.")
    text, databases = _draft(locations, target.parent.resolve(), views)
    needed = _needed_connections(databases, target.parent.resolve())
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("x", encoding="utf-8") as file:
        file.write(text)
    if needed:
        with (target.parent / "connections.yaml").open("x", encoding="utf-8") as file:
            yaml.safe_dump(needed, file, allow_unicode=True)
    return target


def _listed(locations: Locations) -> list[str]:
    listed = [str(locations)] if isinstance(locations, str | Path) else list(map(str, locations))
    if not listed:
        raise InputError("There is nothing to draft from. Name a file, a folder or a database.")
    return listed


def _draft(locations: Sequence[str], folder: Path, views: bool) -> tuple[str, list[Source]]:
    cache = SpecCache.from_yaml(folder) if folder.is_dir() else SpecCache()
    is_server = any("://" in location for location in locations)
    connections = ConnectionManager.for_catalog(folder) if is_server else ConnectionManager()
    with closing(connections):
        inputs = Inputs(folder, connections, views)
        return catalog_text(locations, inputs, cache, _IN_A_FILE), inputs.databases


def _file_name(locations: Sequence[str]) -> str:
    path = Path(locations[0]).expanduser()
    stem = snake_case(path.resolve().name if path.is_dir() else title_of(locations[0]))
    return f"data_{stem}" if stem == "connections" else stem


def _needed_connections(databases: Sequence[Source], folder: Path) -> dict[str, Any]:
    """Return the `connections.yaml` entries that database files outside the catalog need."""
    needed: dict[str, list[dict[str, str]]] = {}
    with closing(
        ConnectionManager.for_catalog(folder) if databases else ConnectionManager()
    ) as known:
        for database in databases:
            try:
                known.backend_for(database)
            except QueryError:
                if declared := next(folder.glob("connections.y*ml"), None):
                    raise InputError(
                        f"Add {database.place} to the {database.kind} connections in {declared}, "
                        "then try again."
                    ) from None
                path = path_from(folder, Path(database.place))
                needed.setdefault(database.kind, []).append({"path": path})
    return {kind: each if len(each) > 1 else each[0] for kind, each in needed.items()}
