"""Limits the sources that a new spec may name, because a model may have written the spec."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from greenbook.core.errors import GreenbookError
from greenbook.core.text.printable import one_line
from greenbook.metrics.catalog.cache import SpecCache
from greenbook.metrics.errors import QueryError, suggestion
from greenbook.metrics.sources.connections import ConnectionManager
from greenbook.metrics.sources.files.discovery import files_of, tables_in
from greenbook.metrics.specs.source import Source, parse_source


@dataclass(frozen=True)
class SourceAccess:
    specs: SpecCache
    connections: ConnectionManager

    def sources(self) -> tuple[list[Source], str | None]:
        """Return the allowed sources, with those in use first, and any error from listing them."""
        sources, problem = self._used(), None
        sources += [each for folder in self.specs.folders for each in tables_in(folder)]
        try:
            sources += self.connections.sources()
        except GreenbookError as error:
            problem = one_line(str(error), 400)
        return [
            source
            for source in dict.fromkeys(map(_normalized, sources))
            if source.kind != "file" or self._may_read(Path(source.place))
        ], problem

    def find(self, name: str, near: Path | None = None) -> Source:
        """A relative path starts at `near` or at a catalog folder, whichever has the file."""
        starts: list[Path | None] = [*([near] if near else []), *self.specs.folders]
        errors = []
        for start in dict.fromkeys(starts or [None]):
            try:
                return self._allowed(parse_source(name, start))
            except GreenbookError as error:
                errors.append(error)
        raise errors[-1]

    def _allowed(self, source: Source) -> Source:
        if source in self._used():
            return source
        if source.kind != "file":
            tables = self.connections.backend_for(source).tables()
            # A DuckDB file has several names, and its backend holds no other file's tables.
            named = (replace(t, place=source.place) if t.kind == "duckdb" else t for t in tables)
            if str(source).casefold() in (str(table).casefold() for table in named):
                return source
            raise QueryError(
                f"There is no table {source}.{suggestion(str(source), map(str, tables))}"
            )
        # Check the path before searching the disk, because a failed search names nearby files.
        if self._may_read(Path(source.place)) and all(map(self._may_read, files_of(source))):
            return source
        raise QueryError(
            f"{source} is outside the catalog. Use one of its tables, or put the file in the "
            "catalog's folder."
        )

    def _used(self) -> list[Source]:
        return [source for spec in self.specs.every if (source := getattr(spec, "source", None))]

    def _may_read(self, path: Path) -> bool:
        real = Path(os.path.realpath(path))
        for folder in filter(real.is_relative_to, self.specs.folders):
            if not any(part.startswith(".") for part in real.relative_to(folder).parts):
                return True
        for source in self._used():
            if source.kind == "file" and real in _real_files(source):
                return True
        try:
            connected = map(_normalized, self.connections.sources())
        except GreenbookError:
            return False
        return any(each.kind == "file" and Path(each.place) == real for each in connected)

    def name_of(self, source: Source) -> str:
        first = next(iter(self.specs.folders), None)
        return relative_name(source, first)


def relative_name(source: Source, folder: Path | None) -> str:
    """Return the source's name, with a path relative to `folder` so that the catalog can move."""
    if source.kind != "file" or folder is None:
        return str(source)
    try:
        place = Path(os.path.relpath(source.place, folder.resolve())).as_posix()
    except ValueError:  # on another drive
        return str(source)
    return str(replace(source, place=place))


def _normalized(source: Source) -> Source:
    if source.kind != "file":
        return source
    path = Path(source.place)
    return replace(source, place=str(path.parent.resolve() / path.name))


def _real_files(source: Source) -> list[Path]:
    try:
        return [path.resolve() for path in (Path(source.place), *files_of(source))]
    except GreenbookError:
        return []
