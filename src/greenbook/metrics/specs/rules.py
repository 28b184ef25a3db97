"""What each spec must satisfy, alone and among the others."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from graphlib import CycleError, TopologicalSorter

from sqlglot import exp

from greenbook.metrics.errors import QueryError, SpecError, suggestion
from greenbook.metrics.specs.access import check_access, parse_rule, rule_of
from greenbook.metrics.specs.expressions import (
    formula_names,
    parse_aggregate,
    parse_condition,
    parse_formula,
)
from greenbook.metrics.specs.model import (
    OTHER,
    AnySpec,
    MetricSpec,
    SegmentSpec,
    SliceSpec,
    TableSpec,
)
from greenbook.metrics.specs.select import parse_select, tables_in
from greenbook.metrics.specs.table_rules import check_tables

Key = tuple[str, str]
"""A kind, and a folded name or alias."""

_Parser = Callable[[str], exp.Expr]

MAX_DEPTH = 30
# Queries and results give these characters a meaning: a|b, segment(key), --segment a=key.
_RESERVED = {"metric": "", "slice": "|", "segment": "|()=", "table": "|()."}


def key_of(kind: str, name: str) -> Key:
    return kind, name.strip().casefold()


def expressions_of(spec: AnySpec) -> Iterator[tuple[str, exp.Expr]]:
    """Each expression, parsed, with the key under which `spec.origin` has its line."""
    for key, text, parse in _expression_texts(spec):
        try:
            yield key, parse(text)
        except QueryError as error:
            raise spec.origin.error(key, str(error)) from None


def check_alone(spec: AnySpec) -> None:
    if problems := [spec.origin.problem(key, message) for key, message in _problems(spec)]:
        raise SpecError(*problems)


def _expression_texts(spec: AnySpec) -> list[tuple[str, str, _Parser]]:
    if isinstance(spec, TableSpec):
        own: list[tuple[str, str | None, _Parser]]
        own = [("sql", spec.sql, parse_select), ("access", rule_of(spec), parse_rule)]
        return [(key, text, parse) for key, text, parse in own if text]
    # A derived metric's `where` applies to the tables of the metrics that it is made from.
    qualified = bool(getattr(spec, "table", None) or getattr(spec, "expression", None))
    condition = partial(parse_condition, qualified=qualified)
    aggregate = partial(parse_aggregate, qualified=qualified)
    if not isinstance(spec, MetricSpec):
        return [
            (f"values[{index}].where", value.where, condition)
            for index, value in enumerate(spec.values)
            if value.where
        ]
    texts: list[tuple[str, str | None, _Parser]] = [
        ("numerator", spec.numerator, aggregate),
        ("denominator", spec.denominator, aggregate),
        ("expression", spec.expression, parse_formula),
        ("where", spec.where, condition),
    ]
    return [(key, text, parse) for key, text, parse in texts if text]


def _problems(spec: AnySpec) -> Iterator[tuple[str, str]]:
    """Each key at fault, with what is wrong."""
    for key, name in _names(spec):
        if not name.isprintable() or set(name) & set(_RESERVED[spec.kind]):
            yield key, f"{name!r} cannot name a {spec.kind}. Use letters, digits and underscores."
        if spec.kind in ("slice", "segment") and name.casefold() == "none":
            yield key, f"Results say 'none' where there is no {spec.kind}. Choose another name."
    seen: set[str] = set()
    for index, value in enumerate(spec.values if isinstance(spec, SliceSpec | SegmentSpec) else ()):
        if value.name.casefold() == OTHER or value.name in seen:
            why = "is there twice" if value.name in seen else "is kept for rows that match no value"
            yield f"values[{index}].name", f"The value '{value.name}' {why}. Choose another name."
        seen.add(value.name)
    for key, text, parse in _expression_texts(spec):
        try:
            parse(text)
        except QueryError as error:
            yield key, str(error)


def references(spec: AnySpec) -> tuple[str, ...]:
    """The names of the specs, of its own kind, that it is made from."""
    if isinstance(spec, MetricSpec):
        return formula_names(spec.expression) if spec.expression else ()
    if isinstance(spec, TableSpec):
        return tuple(tables_in(spec.sql)) if spec.sql else ()
    return spec.cross_product if isinstance(spec, SliceSpec) else ()


def build_index(specs: Iterable[AnySpec]) -> dict[Key, AnySpec]:
    """Check that the specs fit together, and index them by name and alias."""
    specs, index = list(specs), dict[Key, AnySpec]()
    for spec in specs:
        for key, name in _names(spec):
            if (first := index.get(key_of(spec.kind, name))) and (
                key == "name" or first is not spec
            ):
                raise spec.origin.error(
                    key,
                    f"'{name}' is a duplicate: it names the {spec.kind} '{first.name}' at "
                    f"{first.origin.file or '<string>'}:{first.origin.line}. Rename one of them.",
                )
            index[key_of(spec.kind, name)] = spec
    _check_references(specs, index)
    check_tables(specs, tables_of(index))
    check_access(specs, tables_of(index))
    return index


def tables_of(index: Mapping[Key, AnySpec]) -> dict[str, TableSpec]:
    return {name: spec for (_, name), spec in index.items() if isinstance(spec, TableSpec)}


def _names(spec: AnySpec) -> list[tuple[str, str]]:
    return [("name", spec.name), *(("aliases", alias) for alias in spec.aliases)]


def _reference_key(spec: AnySpec) -> str:
    return {"metric": "expression", "table": "sql"}.get(spec.kind, "cross_product")


def _check_references(specs: list[AnySpec], index: Mapping[Key, AnySpec]) -> None:
    graph: dict[Key, list[Key]] = {}
    for spec in specs:
        for name in references(spec):
            if not (found := index.get(key_of(spec.kind, name))):
                known = [each.name for each in specs if each.kind == spec.kind and each is not spec]
                raise spec.origin.error(
                    _reference_key(spec),
                    f"There is no {spec.kind} '{name}'.{suggestion(name, known)}",
                )
            graph.setdefault(key_of(spec.kind, spec.name), []).append(key_of(spec.kind, found.name))
    try:
        order = list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        cycle = [index[key] for key in reversed(error.args[1])]
        raise cycle[0].origin.error(
            _reference_key(cycle[0]),
            f"These are defined in a cycle: {' -> '.join(each.name for each in cycle)}. "
            "Define one of them without the others.",
        ) from None
    depths: dict[Key, int] = {}
    for key in order:
        depths[key] = 1 + max((depths[part] for part in graph.get(key, ())), default=0)
        if depths[key] > MAX_DEPTH:
            raise index[key].origin.error(
                _reference_key(index[key]),
                f"It is built on a chain of over {MAX_DEPTH} others. Define it more directly.",
            )
