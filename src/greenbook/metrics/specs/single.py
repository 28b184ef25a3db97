"""One spec, loaded or validated outside a cache."""

import os
import warnings
from collections.abc import Iterable
from pathlib import Path

from sqlglot import exp

from greenbook.core.errors import SpecWarning
from greenbook.core.text.decoding import read_text
from greenbook.metrics.errors import SpecError
from greenbook.metrics.specs.editing import spec_yaml
from greenbook.metrics.specs.keys import ignored_key_warnings
from greenbook.metrics.specs.model import (
    AnySpec,
    MetricSpec,
    Origin,
    SliceSpec,
    TableSpec,
    ValidationResult,
)
from greenbook.metrics.specs.reader import parse_specs
from greenbook.metrics.specs.rules import expressions_of


def load_one(path_or_text: str | Path, kind: str) -> AnySpec:
    file = Path(path_or_text).expanduser().absolute() if _is_path(path_or_text) else None
    text = read_text(file) if file else str(path_or_text)
    specs = [spec for spec in parse_specs(text, file) if spec.kind == kind]
    if not specs:
        raise Origin(file).error("", f"There is no {kind} here. Start one with `{kind}:`.")
    if len(specs) > 1:
        raise specs[1].origin.error("", f"This is a second {kind}. Load several with SpecCache.")
    for problem in ignored_key_warnings(specs):
        warnings.warn(str(problem), SpecWarning, stacklevel=3)
    return specs[0]


def validate(spec: AnySpec) -> ValidationResult:
    """Write the spec as YAML and read it back, so that code and files meet the same rules."""
    try:
        (parsed,) = parse_specs(spec_yaml(spec))
    except SpecError as error:
        return ValidationResult([spec.origin.problem(e.field, e.message) for e in error.errors])
    return ValidationResult([], _referenced_columns(parsed))


def _is_path(given: str | Path) -> bool:
    if isinstance(given, Path):
        return True
    # Unlike Path.is_file, this takes text that is too long for a path.
    if os.path.isfile(given):  # noqa: PTH113
        return True
    return "\n" not in given and given.lower().endswith((".yaml", ".yml"))


def _referenced_columns(spec: AnySpec) -> dict[str, list[str]]:
    named: dict[str, Iterable[str | None]] = {
        key: [column.name for column in tree.find_all(exp.Column, bfs=False)]
        for key, tree in expressions_of(spec)
        if key not in ("expression", "sql")  # these name metrics, and other tables
    }
    if isinstance(spec, MetricSpec):
        optional: dict[str, tuple[str | None, ...]]
        optional = {"timestamp_col": (spec.timestamp_col,), "entities": spec.entities}
    elif isinstance(spec, SliceSpec):
        optional = {"where": (spec.column,), "label": (spec.label,)}
    elif isinstance(spec, TableSpec):
        optional = {"key": spec.key, "joins": tuple(c for join in spec.joins for c in join.by)}
    else:
        optional = {"entity_id": (spec.entity_id,), "join_keys": spec.join_keys}
        optional["where"] = spec.columns
    named |= {key: columns for key, columns in optional.items() if any(columns)}
    return {key: list(dict.fromkeys(filter(None, columns))) for key, columns in named.items()}
