"""YAML text to specs and settings."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, cast

from yaml import MappingNode, Node, SequenceNode

from greenbook.metrics.calendar import Calendar
from greenbook.metrics.errors import QueryError, SpecProblem, suggestion
from greenbook.metrics.specs.addresses import parse_source
from greenbook.metrics.specs.fields import Fields, documents, read_all
from greenbook.metrics.specs.keys import JOIN_KEYS, KEYS, VALUE_KEYS
from greenbook.metrics.specs.model import (
    AnySpec,
    Frame,
    JoinSpec,
    MetricSpec,
    Origin,
    SegmentSpec,
    SliceSpec,
    Source,
    Spec,
    TableColumn,
    TableSpec,
    TimeSpan,
    Unit,
    Value,
)
from greenbook.metrics.specs.rules import check_alone

_RUNNING: dict[str, Any] = {
    "true": "all",
    "false": None,
    **{unit: unit for unit in ("year", "quarter", "month", "week")},
}
_SPAN = re.compile(r"([1-9]\d{0,3})\s*(hour|day|week|month|quarter|year)s?")
_FORMATS = ("percentage", "absolute", "ratio", "currency")
_QUOTED = re.compile(r'"((?:[^"]|"")+)"')


@dataclass(frozen=True)
class CatalogSettings:
    calendar: Calendar
    origin: Origin


def parse_specs(text: str, file: str | Path | None = None) -> list[AnySpec]:
    """Parse specs and check each one alone. A `SpecCache` checks them against each other."""
    return [each for each in parse_entries(text, file) if not isinstance(each, CatalogSettings)]


def parse_entries(text: str, file: str | Path | None = None) -> list[AnySpec | CatalogSettings]:
    path = Path(file) if file else None
    entries: list[AnySpec | CatalogSettings] = []
    for document in documents(text, path):
        known = (*KEYS, "report")  # which is read only when it is run or checked
        top = Fields(document, path, "a spec file", known, strict=not _has_spec(document))
        ignored = top.ignored
        for kind in (key for key in top.lines if key in KEYS):
            if kind not in top:
                raise top.error(kind, f"`{kind}` is empty. Indent its keys under it.")
            if kind == "settings":
                fields = Fields(top.nodes[kind], path, "the settings", KEYS[kind], strict=True)
                entries.append(_settings(fields))
            else:
                entries.append(_spec(kind, top.nodes[kind], path, ignored))
                ignored = []  # the document's first spec reports them
    return entries


def _has_spec(document: Node) -> bool:
    return isinstance(document, MappingNode) and any(
        key.value in ("metric", "slice", "segment", "table") for key, _ in document.value
    )


def _spec(kind: str, node: Node, file: Path | None, ignored: list[SpecProblem]) -> AnySpec:
    fields = Fields(node, file, f"a {kind}", KEYS[kind])
    readers: dict[str, Callable[[Fields], AnySpec]]
    readers = {"metric": _metric, "slice": _slice, "segment": _segment, "table": _table}
    spec = readers[kind](fields)
    check_alone(spec)
    return replace(spec, origin=replace(spec.origin, ignored=(*ignored, *fields.ignored)))


def _metric(fields: Fields) -> Spec:
    is_derived = "expression" in fields

    def numerator() -> str | None:
        if fields.one_of("numerator", "expression") == "numerator":
            return fields.required("numerator")
        for key in ("source", "table", "denominator", "timestamp_col", "closing"):
            if key in fields:
                raise fields.error(
                    key, f"An `expression` takes `{key}` from the metrics in it. Remove this line."
                )
        return None

    return MetricSpec(
        **_read(
            fields,
            numerator=numerator,
            source=lambda: None if is_derived else _source_unless(fields, "table"),
            table=lambda: fields.text("table"),
            closing=lambda: _closing(fields),
            denominator=lambda: fields.text("denominator"),
            expression=lambda: fields.required("expression") if is_derived else None,
            timestamp_col=lambda: _column(fields.text("timestamp_col") or "") or None,
            entities=lambda: _columns(fields, "entities"),
            format=lambda: _format(fields),
            where=lambda: fields.text("where"),
            frame=lambda: _frame(fields),
        )
    )


def _slice(fields: Fields) -> Spec:
    def cross_product() -> tuple[str, ...]:
        key = fields.one_of("values", "where", "label", "cross_product")
        crossed = fields.texts("cross_product")
        if key == "cross_product" and len(crossed) < 2:
            raise fields.error(key, "`cross_product` needs at least two different slices.")
        if key == "label" and "table" not in fields:
            raise fields.error(key, "`label` needs `table`, whose key tells the groups apart.")
        if key == "cross_product" and "table" in fields:
            raise fields.error("table", "A `cross_product` has its slices' tables. Remove this.")
        return crossed

    return SliceSpec(
        **_read(
            fields,
            cross_product=cross_product,
            table=lambda: fields.text("table"),
            label=lambda: _column(fields.required("label")) if "label" in fields else None,
            values=lambda: _values(fields),
            column=lambda: _column(fields.required("where")) if "where" in fields else None,
        )
    )


def _segment(fields: Fields) -> Spec:
    def columns() -> tuple[str, ...]:
        if fields.one_of("values", "where") == "where" and not fields.texts("where"):
            raise fields.error("where", "`where` needs at least one column.")
        return _columns(fields, "where")

    return SegmentSpec(
        **_read(
            fields,
            columns=columns,
            source=lambda: _source(fields),
            entity_id=lambda: _column(fields.required("entity_id")),
            join_keys=lambda: _columns(fields, "join_keys"),
            values=lambda: _values(fields),
        )
    )


def _table(fields: Fields) -> TableSpec:
    return TableSpec(
        **_read(
            fields,
            source=lambda: _source_unless(fields, "sql"),
            sql=lambda: fields.text("sql"),
            key=lambda: _columns(fields, "key"),
            joins=lambda: _joins(fields),
            columns=lambda: _table_columns(fields),
            access=lambda: fields.required("access") if "access" in fields.lines else None,
        )
    )


def _table_columns(fields: Fields) -> tuple[TableColumn, ...]:
    """A list of names, or a mapping of each name to its description."""
    if not isinstance(node := fields.nodes.get("columns"), MappingNode):
        return tuple(map(TableColumn, _columns(fields, "columns")))
    names = [key.value for key, _ in node.value if isinstance(key.value, str)]
    described = Fields(node, fields.origin.file, "`columns`", names, prefix="columns.")
    return tuple(TableColumn(_column(n), described.text(n) or "") for n in described.lines)


def _joins(fields: Fields) -> tuple[JoinSpec, ...]:
    if (node := fields.nodes.get("joins")) is None:
        return ()
    joins = []
    for index, item in enumerate(node.value if isinstance(node, SequenceNode) else [node]):
        prefix = f"joins[{index}]."
        join = Fields(item, fields.origin.file, "a join", JOIN_KEYS, strict=True, prefix=prefix)
        fields.lines.update({prefix + key: line for key, line in join.lines.items()})
        if not (columns := _columns(join, "by")):
            raise join.error("by", "A join needs `by`, the column with the other table's key.")
        joins.append(JoinSpec(join.required("to"), columns, join.text("as")))
    return tuple(joins)


def _closing(fields: Fields) -> tuple[str, ...] | None:
    columns = _columns(fields, "closing")
    word = columns[0].lower() if len(columns) == 1 else ""
    if not columns or word == "false":
        return None
    if "timestamp_col" not in fields:
        raise fields.error("closing", "`closing` needs `timestamp_col`, which finds the last rows.")
    return () if word == "true" else columns


def _settings(fields: Fields) -> CatalogSettings:
    calendar = Calendar()
    for key in KEYS["settings"]:
        with _errors_at(fields, key):
            calendar = calendar.changed(**{key: fields.text(key)})
    return CatalogSettings(calendar, fields.origin)


def _read(fields: Fields, **readers: Callable[[], Any]) -> dict[str, Any]:
    """A spec's arguments: those that every kind has, and those that `readers` give."""
    return read_all(
        name=lambda: fields.required("name"),
        description=lambda: fields.text("description") or "",
        aliases=lambda: fields.texts("aliases"),
        **readers,
    ) | {"origin": fields.origin}


def _values(fields: Fields) -> tuple[Value, ...]:
    if (node := fields.nodes.get("values")) is None:
        return ()
    if not (isinstance(node, SequenceNode) and node.value):
        raise fields.error("values", "`values` must be a list, each with `name` and `where`.")
    items = {f"values[{index}].": item for index, item in enumerate(node.value)}
    readers = {prefix: partial(_value, fields, item, prefix) for prefix, item in items.items()}
    return tuple(read_all(**readers).values())


def _value(spec: Fields, node: Node, prefix: str) -> Value:
    fields = Fields(node, spec.origin.file, "a value", VALUE_KEYS, prefix=prefix)
    spec.lines.update({prefix + key: line for key, line in fields.lines.items()})
    spec.ignored += fields.ignored
    return Value(fields.required("name"), fields.required("where"))


def _source_unless(fields: Fields, other: str) -> Source | None:
    if other not in fields:
        return _source(fields)
    fields.required(fields.one_of("source", other))
    return None


def _source(fields: Fields) -> Source:
    file = fields.origin.file
    with _errors_at(fields, "source"):
        return parse_source(fields.required("source"), file.parent if file else None)


def _column(text: str) -> str:
    """A column's name may be given bare, or in SQL's double quotes."""
    return match[1].replace('""', '"') if (match := _QUOTED.fullmatch(text)) else text


def _columns(fields: Fields, key: str) -> tuple[str, ...]:
    return tuple(map(_column, fields.texts(key)))


def _format(fields: Fields) -> str | None:
    text = fields.text("format")
    if text is None or text in _FORMATS:
        return text
    if match := re.fullmatch(r"currency: ?([A-Za-z]{3})", text):
        return f"currency:{match[1].upper()}"
    hint = suggestion(text, [*_FORMATS, "currency:USD"])
    raise fields.error("format", f"There is no format '{text}'.{hint}")


def _frame(fields: Fields) -> Frame:
    running = (fields.text("running") or "false").lower()
    if running not in _RUNNING:
        raise fields.error(
            "running", f"`running` cannot be '{running}'.{suggestion(running, _RUNNING)}"
        )
    if _RUNNING[running] and "rolling" in fields:
        raise fields.error("rolling", "A metric is either `running` or `rolling`. Keep one.")
    return Frame(_RUNNING[running], _span(fields, "rolling"), _span(fields, "shift"))


def _span(fields: Fields, key: str) -> TimeSpan | None:
    if (text := fields.text(key)) is None:
        return None
    if not (match := _SPAN.fullmatch(text.lower())):
        raise fields.error(
            key,
            f"`{key}` cannot be '{text}'. Write a number of hours, days, weeks, months, quarters "
            "or years, as in 3 months.",
        )
    return TimeSpan(int(match[1]), cast("Unit", match[2]))


@contextmanager
def _errors_at(fields: Fields, key: str) -> Iterator[None]:
    try:
        yield
    except QueryError as error:
        raise fields.error(key, str(error)) from None
