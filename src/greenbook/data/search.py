"""Finds specs by name or meaning, and describes one in a line."""

from collections.abc import Iterable, Mapping, Sequence

from greenbook.core.text.printable import one_line
from greenbook.metrics import (
    MetricSpec,
    SegmentSpec,
    SliceSpec,
    Spec,
    SpecCache,
    TableSpec,
    nearest,
)

_MAX_FOUND = 15


def search(specs: SpecCache, text: str, most: int | None = _MAX_FOUND) -> list[Spec]:
    """The specs that match the text, best first.

    Rare words count for more, and words of a name count for more than those of a description.
    """
    every = specs.specs
    names = [" ".join((spec.name, *spec.aliases)).casefold().replace("_", " ") for spec in every]
    lines = [describe(spec).casefold() for spec in every]
    scores = [0.0] * len(every)
    for word in text.casefold().replace("_", " ").split()[:20]:
        matches = [index for index, line in enumerate(lines) if word.removesuffix("s") in line]
        for index in matches:
            scores[index] += (3 if word in names[index].split() else 1) / len(matches) ** 0.5
    best = sorted(range(len(every)), key=lambda index: (-scores[index], len(names[index])))
    found = [every[index] for index in best[:most] if scores[index]]
    return found or [specs.metrics[name] for name in nearest(text, specs.metrics)]


def describe(spec: Spec) -> str:
    about = [_some("also called", spec.aliases)]
    if isinstance(spec, MetricSpec):
        about.append(one_line(definition(spec), 160))
        about.append(f"in {spec.format}" if spec.format else "")
        about.append(f"dated by {spec.timestamp_col}" if spec.timestamp_col else "")
    else:
        if isinstance(spec, SliceSpec) and spec.table and (column := spec.label or spec.column):
            about.append(one_line(f"{column} of {spec.table}", 100))
        about.append(_some("values", [f"{e.name} ({e.where})" for e in spec.values]))
    if isinstance(spec, SegmentSpec):
        about.append(_some("keys", spec.join_keys))
    about = _present([one_line(spec.description, 160).rstrip("."), *about])
    return f"- {spec.name}: {'; '.join(about)}".rstrip(": ")


def describe_table(spec: TableSpec, kinds: Mapping[str, str]) -> str:
    """Its listed columns with their kinds, its key and its joins."""
    notes = {each.name.casefold(): one_line(each.description, 100) for each in spec.columns}
    columns = ", ".join(
        " ".join(_present([_sql_name(name), kind, note and f"({note})"]))
        for name, kind in kinds.items()
        for note in [notes.get(name.casefold(), "")]
    )
    joins = [f"{', '.join(each.by)} → {each.to}" for each in spec.joins]
    about = [one_line(spec.description, 160), _some("key", spec.key), _some("joins", joins)]
    return f"- {_sql_name(spec.name)}({columns}) {'; '.join(_present(about))}".rstrip()


def _sql_name(name: str) -> str:
    return name if name.isidentifier() else '"' + name.replace('"', '""') + '"'


def definition(spec: MetricSpec) -> str:
    """Such as "SUM(amount) of orders where status = 'paid'"."""
    formula = spec.expression or " / ".join(filter(None, [spec.numerator, spec.denominator]))
    of = f" of {spec.table}" if spec.table else ""
    return formula + of + (f" where {spec.where}" if spec.where else "")


def _some(what: str, names: Sequence[str]) -> str:
    return one_line(f"{what} {', '.join(names)}", 400) if names else ""


def _present(texts: Iterable[str]) -> list[str]:
    return [text for text in texts if text]
