"""What the names in a query stand for, and what a result calls its dimensions."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from greenbook.metrics.catalog.cache import SpecCache
from greenbook.metrics.errors import UnknownNameError
from greenbook.metrics.formula import MetricKind, formula_of, kind_of_formula, measures_of
from greenbook.metrics.query import Dimension, DimensionKind
from greenbook.metrics.specs.model import SliceSpec
from greenbook.metrics.time_dimensions import TIME_DIMENSIONS

COLUMNS = (
    "period_type", "period_start_date", "period_end_date", "entity_id", "metric_name",
    "metric_format", "slice_type", "slice_value", "segment_name", "segment_value", "metric_value",
)  # fmt: skip
DIMENSION_PREFIX, KEY_PREFIX = "by:", "key:"

IsColumn = Callable[[str, Sequence[str]], bool]
"""Whether a table of any of these metrics has a column of this name."""

_KINDS: tuple[DimensionKind, ...] = ("slice", "segment", "entity", "time")


def metric_kind(name: str, specs: SpecCache) -> MetricKind:
    spec = specs.get_metric(name)
    return (
        specs.dbt.kind(spec.name) if specs.dbt else kind_of_formula(formula_of(spec, specs), name)
    )


def entities_of(metrics: Sequence[str], specs: SpecCache) -> list[str]:
    """Return the entities that all the metrics share."""
    lists = [
        spec.entities or measure.spec.entities
        for spec in map(specs.get_metric, metrics)
        for measure in measures_of([spec.name], specs)
    ]
    return [entity for entity in lists[0] if all(entity in each for each in lists)] if lists else []


def find_dimension(
    given: str | Dimension, specs: SpecCache, metrics: Sequence[str]
) -> Dimension | None:
    """Resolve a dimension's name.

    A `via` may follow in brackets, as in `zone(pickup_id)` or `city(orders.billing)`.
    """
    if specs.dbt:
        return specs.dbt.find_dimension(given, [specs.get_metric(name).name for name in metrics])
    if isinstance(given, str):
        name, bracket, via = given.strip().removesuffix(")").rpartition("(")
        whole = find_dimension(Dimension(given), specs, metrics)
        if whole or not (bracket and given.strip().endswith(")")):
            return whole
        names = tuple(each.strip() for each in via.split("."))
        found = find_dimension(Dimension(name, names), specs, metrics)
        return replace(found, via=(via,)) if found and found.kind == "segment" else found
    for kind in [given.kind] if given.kind else _KINDS:
        if kind == "column":
            return given
        if kind == "entity":
            entities = {each.casefold(): each for each in entities_of(metrics, specs)}
            if not given.via and (entity := entities.get(given.name.casefold())):
                return Dimension(entity, kind=kind)
        elif kind == "time":
            if not given.via and given.name.casefold() in TIME_DIMENSIONS:
                return Dimension(given.name.casefold(), kind=kind)
        elif spec := specs.find(kind, given.name):
            # A slice with no table takes no `via`, so `name(key)` means a segment of that name.
            has_one_way = isinstance(spec, SliceSpec) and not (spec.table or spec.cross_product)
            if given.kind or not (given.via and has_one_way):
                return Dimension(spec.name, given.via, kind)
    return None


def get_dimension(given: str | Dimension, specs: SpecCache, metrics: Sequence[str]) -> Dimension:
    if specs.dbt:
        return specs.dbt.get_dimension(given, [specs.get_metric(name).name for name in metrics])
    if found := find_dimension(given, specs, metrics):
        return found
    kind = given.kind if isinstance(given, Dimension) else None
    aliases = [name for s in specs.specs if s.kind != "metric" for name in s.aliases]
    known = {
        "slice": specs.slices,
        "segment": specs.segments,
        "entity": entities_of(metrics, specs),
        "time": TIME_DIMENSIONS,
    }
    names = [name for each in known if kind in (each, None) for name in known[each]]
    what = "time dimension" if kind == "time" else kind
    raise UnknownNameError(what or "slice, segment or entity", str(given), [*names, *aliases])


def field_of(
    given: str | Dimension, specs: SpecCache, metrics: Sequence[str], is_column: IsColumn
) -> Dimension:
    """Resolve a filter's field. A real column wins over a time dimension of the same name."""
    found = find_dimension(given, specs, metrics)
    has_kind = isinstance(given, Dimension) and given.kind
    if not found or (found.kind == "time" and not has_kind and is_column(found.name, metrics)):
        return Dimension(str(given), kind="column")
    return found


def expand_cross_product(dimension: Dimension, specs: SpecCache) -> list[Dimension]:
    """The plain slices that a `cross_product` stands for, or else the dimension itself."""
    sliced = specs.slices.get(dimension.name) if dimension.kind == "slice" else None
    if not (sliced and (crossed := sliced.cross_product)):
        return [dimension]
    inner = [specs.get_slice(name) for name in crossed]
    return [
        each
        for spec in inner
        for each in expand_cross_product(
            Dimension(
                spec.name, dimension.via if spec.table or spec.cross_product else (), "slice"
            ),
            specs,
        )
    ]


def result_names(dimensions: Sequence[Dimension]) -> dict[Dimension, str]:
    """Name each dimension for a result. A segment that is used once omits its join key."""
    segments = [each.name for each in dimensions if each.kind == "segment"]
    return {
        each: each.name if each.kind == "segment" and segments.count(each.name) == 1 else str(each)
        for each in dimensions
    }


def column_names(dimensions: Sequence[Dimension]) -> dict[Dimension, str]:
    """Like `result_names`, but with the kind added where two dimensions share a name."""
    names = result_names(dimensions)
    taken = list(names.values())
    return {
        each: name if taken.count(name) == 1 else f"{name} ({each.kind})"
        for each, name in names.items()
    }
