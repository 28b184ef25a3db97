"""A dbt project's metrics, dimensions and entities, under the names that people use."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

from greenbook.core.errors import InputError
from greenbook.core.text.printable import one_line
from greenbook.metrics.catalog.dbt.group_by import DATE_PARTS, METRIC_TIME, GroupBy
from greenbook.metrics.catalog.dbt.layer import shared_layer
from greenbook.metrics.catalog.dbt.project import Project
from greenbook.metrics.catalog.dbt.traits import Traits, traits_of
from greenbook.metrics.errors import AmbiguousJoinError, Origin, QueryError, UnknownNameError
from greenbook.metrics.formula import MetricKind
from greenbook.metrics.query import Dimension
from greenbook.metrics.specs.model import AnySpec, MetricSpec, SliceSpec
from greenbook.metrics.time_dimensions import TIME_DIMENSIONS


@dataclass(frozen=True)
class Element:
    """A dimension or an entity, as its semantic model defines it."""

    table: str  # `table` and `expression` are SQL
    expression: str
    label: str
    description: str


class DbtCatalog:
    def __init__(self, project: Project) -> None:
        text = project.manifest_text()
        self.project, self.staleness = project, project.staleness()
        try:
            self.layer = shared_layer(text)
            self.traits: Mapping[str, Traits] = {
                name: traits_of(name, self.layer) for name in self.layer.metrics
            }
        except Exception as error:  # MetricFlow raises nearly anything for a faulty manifest
            raise InputError(
                f"{project.manifest} cannot be read ({one_line(str(error), 200)}). Run "
                "`dbt parse`, with dbt 1.6 or later."
            ) from error
        if not self.layer.defined:
            raise InputError(
                f"The dbt project in {project.root} defines no metrics. Add a semantic model and "
                "a metric to it, and run `dbt parse`."
            )
        self.slices = cache(self._slices)

    def specs(self) -> list[AnySpec]:
        """Return specs for listing and for finding by name. They hold no definitions."""
        origin = Origin(self.project.manifest)
        slices = (
            SliceSpec(
                name=name,
                description=element.description,
                wordings=(*_suffixes(name), *_wordings(element.label, element.description)),
                origin=origin,
            )
            for name, group_by in self.slices().items()
            for element in self.elements(group_by)[:1]
        )
        return [*self._metric_specs(origin), *slices]

    def kind(self, metric: str) -> MetricKind:
        traits = self.traits[metric]
        tables = frozenset(model for model, _ in traits.times)
        return MetricKind(traits.aggregate, traits.is_additive, traits.has_condition, True, tables)

    def dimensions(self, metrics: Sequence[str]) -> list[Dimension]:
        """List the dimensions, with the fewest joins first. Times are left to a query's periods."""
        known = self._known(metrics)
        listed = [name for name, each in known.items() if each.is_listed and not each.grain]
        listed.sort(key=lambda name: (max(name.count("__"), 1), name))
        return [Dimension(name, kind="slice") for name in listed]

    def find_dimension(self, given: str | Dimension, metrics: Sequence[str]) -> Dimension | None:
        """Find a dimension by its full dbt name, or by a suffix or a label that is unique."""
        kind = given.kind if isinstance(given, Dimension) else None
        name, known = str(given).strip().lower(), self._known(metrics)
        if name in TIME_DIMENSIONS and (kind == "time" or not self._names_matching(name, known)):
            return Dimension(name, kind="time")
        if kind in ("segment", "time"):
            return None
        matches = [name] if name in known else self._names_matching(name, known)
        if len(matches) > 1 and metrics:
            raise AmbiguousJoinError(f"'{given}' could be {' or '.join(matches)}. Choose one.")
        if len(matches) != 1:
            return None
        return Dimension(matches[0], kind="entity" if kind == "entity" else "slice")

    def get_dimension(self, given: str | Dimension, metrics: Sequence[str]) -> Dimension:
        if found := self.find_dimension(given, metrics):
            return found
        name = str(given).strip().lower()
        listed = sorted(name for name, each in self._known(metrics).items() if each.is_listed)
        if name in self.slices() or self._names_matching(name, self.slices()):
            lacking = [each for each in metrics if not self._reaches(each, name)] or metrics
            raise QueryError(
                f"'{given}' cannot be used with {' and '.join(lacking)}: the dbt project has no "
                f"join that leads there. There are: {one_line(', '.join(listed), 300)}"
            )
        raise UnknownNameError("dimension or entity", str(given), listed)

    def group_by(self, dimension: Dimension, metrics: Sequence[str]) -> GroupBy:
        if dimension.kind != "time":
            return self._known(metrics)[self.get_dimension(dimension, metrics).name]
        if dimension.name not in DATE_PARTS:
            raise QueryError(
                f"MetricFlow has no '{dimension.name}'. Define it as a dimension in dbt."
            )
        return GroupBy(METRIC_TIME, date_part=DATE_PARTS[dimension.name])

    def time(self, grain: str, metrics: Sequence[str]) -> GroupBy | None:
        """Return `metric_time` at this grain, or None if a metric's times are coarser."""
        return self._known(metrics).get(f"{METRIC_TIME}__{grain}")

    def elements(self, group_by: GroupBy) -> list[Element]:
        return [self.element(model, group_by.element) for model in group_by.models]

    def element(self, model_name: str, name: str) -> Element:
        model = self.layer.models[model_name]
        entity = next((each for each in model.entities if each.name == name), None)
        found = entity or next(each for each in model.dimensions if each.name == name)
        table = model.node_relation.relation_name
        return Element(table, found.expr or name, found.label or "", _line(found.description))

    def _known(self, metrics: Sequence[str]) -> Mapping[str, GroupBy]:
        return self.layer.group_bys(tuple(metrics)) if metrics else self.slices()

    def _reaches(self, metric: str, name: str) -> bool:
        known = self._known([metric])
        return name in known or bool(self._names_matching(name, known))

    def _names_matching(self, short: str, known: Mapping[str, GroupBy]) -> list[str]:
        def is_called(name: str, group_by: GroupBy) -> bool:
            base = known.get(group_by.name)
            labels = (
                [each.label.lower() for each in self.elements(group_by)] if group_by is base else []
            )
            is_end = name.endswith(f"__{short}") and (group_by is base or "__" in short)
            return is_end or short in filter(None, labels)

        return sorted(
            name
            for name, each in known.items()
            if known.get(each.name, each).is_listed and is_called(name, each)
        )

    def _slices(self) -> Mapping[str, GroupBy]:
        """Return the slices of all metrics. One simple metric stands for each semantic model."""
        simple = (name for name, each in self.layer.metrics.items() if each.type.value == "simple")
        one_for_each = {self.kind(name).tables: name for name in simple}
        found = {
            name: each
            for metric in one_for_each.values()
            for name, each in self._known([metric]).items()
            if each.is_listed
        }
        return dict(sorted(found.items()))

    def _metric_specs(self, origin: Origin) -> Iterator[MetricSpec]:
        taken = set(self.layer.defined)
        for name in self.layer.defined:
            metric, ratio = self.layer.metrics[name], self.traits[name].ratio
            label, description = _line(metric.label), _line(metric.description)
            spec = MetricSpec(
                name=name,
                description=description,
                wordings=_wordings(label, description),
                origin=origin,
            )
            if label and label.casefold() not in taken:
                taken.add(label.casefold())
                spec = replace(spec, aliases=(label,))
            if ratio and set(ratio) <= set(self.layer.defined):
                spec = replace(spec, expression=" / ".join(ratio))
            yield spec


def _suffixes(name: str) -> list[str]:
    """Return a name's suffixes: `user__state` and `state` for `listing__user__state`."""
    parts = name.split("__")
    return ["__".join(parts[start:]) for start in range(1, len(parts))]


def _wordings(label: str, description: str) -> tuple[str, ...]:
    """The label, and the description's first sentence."""
    sentence = re.sub(r"(?i)^(the|an?) ", "", re.split(r"[.;](?: |$)", description)[0])
    return tuple(filter(None, [label, sentence]))


def _line(text: str | None) -> str:
    return " ".join((text or "").split())
