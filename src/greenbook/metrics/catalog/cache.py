"""A catalog's specs, checked against each other and found by name."""

import warnings
from collections.abc import Hashable, Iterable, Mapping
from copy import copy
from dataclasses import replace
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING, Literal, Self, cast, overload

from greenbook.core.errors import InputError, SpecWarning
from greenbook.core.files.writing import replace_contents
from greenbook.core.scope import Scope, ScopeError, current_scope
from greenbook.core.text.decoding import read_bytes
from greenbook.metrics.calendar import Calendar
from greenbook.metrics.catalog.loading import (
    Loader,
    Reading,
    folder_loader,
    merged,
    paths_loader,
    reading_of,
)
from greenbook.metrics.errors import SpecProblem, UnknownNameError
from greenbook.metrics.specs.access import scope_problem
from greenbook.metrics.specs.editing import SpecFile, real_file
from greenbook.metrics.specs.files import parse_entries
from greenbook.metrics.specs.index import SpecIndex, key_of
from greenbook.metrics.specs.join_paths import JoinGraph
from greenbook.metrics.specs.keys import ignored_key_warnings
from greenbook.metrics.specs.model import (
    AnySpec,
    MetricSpec,
    SegmentSpec,
    SliceSpec,
    Spec,
    TableSpec,
)

if TYPE_CHECKING:
    from greenbook.metrics.catalog.dbt.catalog import DbtCatalog


NOT_FOR_DBT = (
    "This catalog is a dbt project, which Greenbook does not edit. Change the project's own YAML "
    "files, and let dbt parse them again."
)

Paths = str | Path | Iterable[str | Path] | None
Texts = str | Iterable[str] | None


class SpecCache:
    """A catalog's specs. Each kind has its own names, and any kind may be in any file or string."""

    def __init__(self, loader: Loader | None = None) -> None:
        self.folder: Path | None = None
        self.calendar = Calendar()
        self.paths: list[Path] = []
        self.dbt: DbtCatalog | None = None
        """Set for a dbt project, whose specs only name what its manifest defines."""
        self._index = SpecIndex(())
        self._loader, self._reading, self._is_following = loader, Reading(), True
        self._stamp: Hashable = None
        self._lock = RLock()
        self._load(0, keeps_changes=False)

    def __copy__(self) -> Self:
        """The specs as they are now. A copy does not follow the files, but it can `reload`."""
        fixed = object.__new__(type(self))
        with self._lock:
            vars(fixed).update(vars(self), _is_following=False, _lock=RLock())
        return fixed

    @property
    def has_access(self) -> bool:
        """Whether the tables say which rows a scope may see. If one does, all do."""
        return any(table.access for table in self.tables.values())

    def check_scope(self, scope: Scope | None = None) -> None:
        """Refuse a scope that nothing here would enforce. The default is the running turn's."""
        if (scope or current_scope()) and self._index.specs and not self.has_access:
            raise ScopeError(
                "A dbt project has no access rules, so it would show every row to this scope. Use "
                "a catalog of Greenbook's own specs, or no scope."
                if self.dbt
                else "This catalog has no access rules, so it would show every row to this scope. "
                "Give each table an `access`, or use no scope."
            )

    def check_any_rule_is_met(self) -> None:
        """Refuse a turn to whose scope every restricted table is closed."""
        scope = current_scope()
        problems = [scope_problem(each, scope) for each in self.tables.values() if each.rule]
        if problems and problems[0] and all(problems):
            raise problems[0]

    @classmethod
    def from_yaml(
        cls, metric_paths: Paths = None, slice_paths: Paths = None, segment_paths: Paths = None
    ) -> Self:
        """Each argument is a file, a folder or a list of those."""
        found: list[Path] = []
        for paths in (metric_paths, slice_paths, segment_paths):
            listed = [paths] if isinstance(paths, str | Path) else paths or ()
            found += [Path(path).expanduser().absolute() for path in listed]
        cache = cls(paths_loader(found) if found else None)
        cache.paths = found
        return cache

    @classmethod
    def from_string(
        cls, metric_yaml: Texts = None, slice_yaml: Texts = None, segment_yaml: Texts = None
    ) -> Self:
        entries = [
            entry
            for texts in (metric_yaml, slice_yaml, segment_yaml)
            for text in ([texts] if isinstance(texts, str) else texts or ())
            for entry in parse_entries(text)
        ]
        cache = cls(Loader(lambda: reading_of(entries), lambda: None))
        cache._loader = None  # so that `reload` keeps what code changes
        return cache

    @classmethod
    def from_folder(cls, folder: str | Path) -> Self:
        """Every spec under a folder, or else the metrics of the dbt project that it is."""
        path = Path(folder).expanduser().absolute()
        cache = cls(folder_loader(path))
        cache.paths, cache.folder = [path], path
        return cache

    @property
    def metrics(self) -> Mapping[str, MetricSpec]:
        return cast("Mapping[str, MetricSpec]", self._index.by_kind["metric"])

    @property
    def slices(self) -> Mapping[str, SliceSpec]:
        return cast("Mapping[str, SliceSpec]", self._index.by_kind["slice"])

    @property
    def segments(self) -> Mapping[str, SegmentSpec]:
        return cast("Mapping[str, SegmentSpec]", self._index.by_kind["segment"])

    @property
    def tables(self) -> Mapping[str, TableSpec]:
        return cast("Mapping[str, TableSpec]", self._index.by_kind["table"])

    @property
    def joins(self) -> JoinGraph:
        return self._index.joins

    @property
    def specs(self) -> list[Spec]:
        """Metrics, then slices, then segments. Tables are apart, in `tables`."""
        return [*self.metrics.values(), *self.slices.values(), *self.segments.values()]

    @property
    def every(self) -> list[AnySpec]:
        return [*self.tables.values(), *self.specs]

    @property
    def folders(self) -> list[Path]:
        """The real folders that the specs were loaded from."""
        real = (path.resolve() for path in self.paths)
        return list(dict.fromkeys(path if path.is_dir() else path.parent for path in real))

    @property
    def version(self) -> int:
        """A counter that starts at 0, and goes up with each change and each reload."""
        return self._index.version

    @property
    def warnings(self) -> list[SpecProblem]:
        """What loading warned of, such as each extra key that is ignored."""
        origins = (spec.origin for spec in self._index.specs)
        return [*self._reading.notices, *ignored_key_warnings(origins)]

    @overload
    def find(self, kind: Literal["metric", "slice", "segment"], name: str) -> Spec | None: ...
    @overload
    def find(self, kind: str, name: str) -> AnySpec | None: ...
    def find(self, kind: str, name: str) -> AnySpec | None:
        """By name or alias, in any case."""
        return self._index.named.get(key_of(kind, name))

    def get(self, kind: str, name: str) -> AnySpec:
        if found := self.find(kind, name):
            return found
        if kind not in self._index.by_kind:
            raise UnknownNameError("kind of spec", kind, self._index.by_kind)
        named = self._index.by_kind[kind]
        aliases = (alias for spec in named.values() for alias in spec.aliases)
        raise UnknownNameError(kind, name, [*named, *aliases])

    def get_metric(self, name: str) -> MetricSpec:
        return cast("MetricSpec", self.get("metric", name))

    def get_slice(self, name: str) -> SliceSpec:
        return cast("SliceSpec", self.get("slice", name))

    def get_segment(self, name: str) -> SegmentSpec:
        return cast("SegmentSpec", self.get("segment", name))

    def get_table(self, name: str) -> TableSpec:
        return cast("TableSpec", self.get("table", name))

    def dependents(self, spec: AnySpec) -> list[AnySpec]:
        """The specs that are made from this one, directly or through others. Nearest first."""
        users: dict[AnySpec, list[AnySpec]] = {}
        for each in self._index.specs:
            for part in dict.fromkeys(self._parts(each)):
                users.setdefault(part, []).append(each)
        found = [self.find(spec.kind, spec.name) or spec]
        for each in found:
            found += [user for user in users.get(each, ()) if user not in found]
        return found[1:]

    def add(self, *specs: AnySpec) -> None:
        """All of them or, on an error, none. No file is written."""
        if self.dbt:
            raise InputError(NOT_FOR_DBT)
        for spec in specs:
            spec.check_alone()
        with self._lock:
            self._replace([*self._index.specs, *specs])

    def update(self, spec: AnySpec) -> None:
        """Replace the spec of the same kind and name."""
        if self.dbt:
            raise InputError(NOT_FOR_DBT)
        spec.check_alone()
        with self._lock:
            old = self.get(spec.kind, spec.name)
            self._replace(spec if s is old else s for s in self._index.specs)

    def add_alias(self, kind: str, name: str, alias: str) -> Path | None:
        """Give a spec one more name, here and in its file. Returns that file, if it has one."""
        if not (alias := alias.strip()):
            raise InputError(f"An alias cannot be blank. Give another name for '{name}'.")
        with self._lock:
            old = self.get(kind, name)
            new = self._with_alias(old, alias)
            if self.dbt or not (self.paths and (path := old.origin.file)):
                self._replace(new if s is old else s for s in self._index.specs)
                return None
            on_disk = copy(self)
            with warnings.catch_warnings(action="ignore", category=SpecWarning):
                on_disk.reload()
            saved = on_disk.find(kind, old.name)
            if saved != old or saved.origin.file != path:
                raise InputError(
                    f"'{old.name}' has changed in {path} since it was loaded. Nothing was "
                    "written. Load the catalog again."
                )
            on_disk._with_alias(saved, alias)  # another file may have gained that name
            real = real_file(path, self.folders)
            data = SpecFile.of(path, read_bytes(real)).adding_alias(old, alias)
            replace_contents(real, data)
            self._load(self.version + 1, keeps_changes=True)
            return path

    @overload
    def remove(self, spec: AnySpec) -> None: ...
    @overload
    def remove(self, spec: Literal["metric", "slice", "segment", "table"], name: str) -> None: ...
    def remove(self, spec: AnySpec | str, name: str = "") -> None:
        """Give the spec, or its kind and its name."""
        kind, name = (spec, name) if isinstance(spec, str) else (spec.kind, spec.name)
        with self._lock:
            old = self.get(kind, name)
            if users := ", ".join(each.name for each in self.dependents(old)):
                raise old.origin.error(
                    "name", f"'{old.name}' is used by {users}. Change or remove those first."
                )
            self._replace(s for s in self._index.specs if s is not old)

    def clear(self) -> None:
        """Remove every spec. No file is changed, so `reload` brings the files' specs back."""
        with self._lock:
            self._replace(())

    def reload(self) -> None:
        """Read the files again, and drop what code changed. With no files, nothing happens."""
        with self._lock:
            self._load(self.version + 1, keeps_changes=False)

    def follow(self) -> None:
        """Read the files again if they have changed, and keep what code changed.

        While they are broken, each call raises their error.
        """
        with self._lock:
            if self._is_following and self._loader and self._loader.stamp() != self._stamp:
                self._load(self.version + 1, keeps_changes=True)

    def _parts(self, spec: AnySpec) -> list[AnySpec]:
        """The specs that it names, with the tables that it reads or joins."""
        tables = [join.to for join in spec.joins] if isinstance(spec, TableSpec) else []
        if isinstance(spec, MetricSpec | SliceSpec) and spec.table:
            tables = [spec.table] if self.find("table", spec.table) else spec.table.split(".")
        return [
            *(self.get(spec.kind, name) for name in spec.made_from()[1]),
            *(table for name in tables for table in self.joins.tables_called(name)),
        ]

    def _with_alias(self, spec: AnySpec, alias: str) -> AnySpec:
        if taken := self.find(spec.kind, alias):
            raise InputError(
                f"'{alias}' already names the {spec.kind} '{taken.name}'. Choose another alias."
            )
        new = replace(spec, aliases=(*spec.aliases, alias))
        new.check_alone()
        return new

    def _replace(self, specs: Iterable[AnySpec]) -> None:
        self._index = SpecIndex(specs, self.version + 1)

    def _load(self, version: int, *, keeps_changes: bool) -> None:
        if not self._loader:
            return
        stamp = self._loader.stamp()  # first, so that an edit during the read is seen next time
        reading = self._loader.read()
        specs, calendar = reading.specs, reading.calendar
        # The merge would hide a name that the files define twice, which `SpecIndex` reports.
        if keeps_changes and len({key_of(e.kind, e.name) for e in specs}) == len(specs):
            specs = list(merged(self._reading.specs, specs, self._index.specs))
            calendar = self.calendar if calendar == self._reading.calendar else calendar
        for problem in (*ignored_key_warnings(s.origin for s in reading.specs), *reading.notices):
            warnings.warn(str(problem), SpecWarning, stacklevel=4)
        self._index = SpecIndex(specs, version)
        self._reading, self.calendar, self.dbt, self._stamp = reading, calendar, reading.dbt, stamp
