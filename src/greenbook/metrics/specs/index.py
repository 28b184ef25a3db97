"""A catalog's specs under their names and aliases, checked against each other."""

from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from types import MappingProxyType
from typing import cast

from greenbook.metrics.errors import suggestion
from greenbook.metrics.specs.access import check_access
from greenbook.metrics.specs.join_paths import JoinGraph
from greenbook.metrics.specs.model import AnySpec, MetricSpec, SliceSpec, TableSpec

Key = tuple[str, str]
"""A kind, and a folded name or alias."""
MAX_DEPTH = 30


def key_of(kind: str, name: str) -> Key:
    return kind, name.strip().casefold()


class SpecIndex:
    """It is replaced whole, so a change that fails leaves a cache intact."""

    def __init__(self, specs: Iterable[AnySpec], version: int = 0) -> None:
        self.specs, self.version = list(specs), version
        self.named: dict[Key, AnySpec] = {}
        for spec in self.specs:
            self._add(spec)
        self.by_kind = {
            kind: MappingProxyType({spec.name: spec for spec in self.specs if spec.kind == kind})
            for kind in ("metric", "slice", "segment", "table")
        }
        self._check_parts()
        tables = {name: e for (_, name), e in self.named.items() if isinstance(e, TableSpec)}
        for table in tables.values():
            self._check_joins(table, tables)
        self.joins = JoinGraph(tables)
        for spec in self.specs:
            self._check_table(spec)
        check_access(self.specs, self.joins)

    def _add(self, spec: AnySpec) -> None:
        for key, name in spec.names():
            first = self.named.get(key_of(spec.kind, name))
            if first and (key == "name" or first is not spec):
                raise spec.origin.error(
                    key,
                    f"'{name}' is a duplicate: it names the {spec.kind} '{first.name}' at "
                    f"{first.origin.file or '<string>'}:{first.origin.line}. Rename one of them.",
                )
            self.named[key_of(spec.kind, name)] = spec

    def _used(self, kind: str, name: str, user: AnySpec, key: str) -> AnySpec:
        if found := self.named.get(key_of(kind, name)):
            return found
        known = [each.name for each in self.by_kind[kind].values() if each is not user]
        raise user.origin.error(key, f"There is no {kind} '{name}'.{suggestion(name, known)}")

    def _check_parts(self) -> None:
        graph: dict[AnySpec, list[AnySpec]] = {}
        for spec in self.specs:
            key, names = spec.made_from()
            if parts := [self._used(spec.kind, name, spec, key) for name in names]:
                graph[spec] = parts
        try:
            order = list(TopologicalSorter(graph).static_order())
        except CycleError as error:
            cycle = error.args[1][::-1]
            raise cycle[0].origin.error(
                cycle[0].made_from()[0],
                f"These are defined in a cycle: {' -> '.join(each.name for each in cycle)}. "
                "Define one of them without the others.",
            ) from None
        depths: dict[AnySpec, int] = {}
        for spec in order:
            depths[spec] = 1 + max((depths[part] for part in graph.get(spec, ())), default=0)
            if depths[spec] > MAX_DEPTH:
                raise spec.origin.error(
                    spec.made_from()[0],
                    f"It is built on a chain of over {MAX_DEPTH} others. Define it more directly.",
                )

    def _check_table(self, spec: AnySpec) -> None:
        if isinstance(spec, MetricSpec) and spec.table:
            self._used("table", spec.table, spec, "table")
        elif isinstance(spec, SliceSpec) and spec.table:
            with spec.origin.errors_at("table"):
                for name in spec.table.split("."):
                    self.joins.check_name(name)
            if spec.label and not all(each.key for each in self.joins.tables_called(name)):
                raise spec.origin.error(
                    "label", f"`label` groups by the key of '{spec.table}'. Give it a `key`."
                )

    def _check_joins(self, table: TableSpec, tables: Mapping[str, TableSpec]) -> None:
        names: set[str] = set()
        for index, join in enumerate(table.joins):
            to, by, role = (f"joins[{index}].{key}" for key in ("to", "by", "as"))
            other = cast("TableSpec", self._used("table", join.to, table, to))
            name = (join.role or other.name).casefold()
            is_taken = set(name) & set("|().") or tables.get(name, other) is not other
            for fails, key, problem in (
                (
                    not other.key,
                    to,
                    f"A join leads to a key, and '{other.name}' has none. Add `key`.",
                ),
                (
                    len(join.by) != len(other.key),
                    by,
                    f"`by` needs a column for each in the key of '{other.name}': "
                    f"{', '.join(other.key)}.",
                ),
                (is_taken, role, f"'{join.role}' cannot be a role. Use a name that no table has."),
                (
                    name in names or (other is table and name in tables),
                    role if join.role else to,
                    f"This join to '{other.name}' needs a role of its own, such as `as: origin`.",
                ),
            ):
                if fails:
                    raise table.origin.error(key, problem)
            names.add(name)
