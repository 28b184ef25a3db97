"""YAML text to specs and settings."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from yaml import Node, SequenceNode

from greenbook.metrics.calendar import Calendar
from greenbook.metrics.errors import QueryError, suggestion
from greenbook.metrics.specs.addresses import parse_source
from greenbook.metrics.specs.fields import Fields, documents
from greenbook.metrics.specs.model import (
    Frame,
    MetricSpec,
    Origin,
    SegmentSpec,
    SliceSpec,
    Source,
    Span,
    Spec,
    Unit,
    Value,
)
from greenbook.metrics.specs.rules import check_alone

_COMMON = ("name", "description", "aliases")
KEYS = {
    "metric": (
        *_COMMON,
        *("source", "numerator", "denominator", "expression", "timestamp_col", "entities"),
        *("format", "where", "running", "rolling", "shift"),
    ),
    "slice": (*_COMMON, "values", "where", "cross_product"),
    "segment": (*_COMMON, "source", "entity_id", "join_keys", "values", "where"),
    "settings": ("week_start", "fiscal_year_start", "time_zone"),
}
_RUNNING: dict[str, Any] = {
    "true": "all",
    "false": None,
    **{unit: unit for unit in ("year", "quarter", "month", "week")},
}
_SPAN = re.compile(r"([1-9]\d{0,3})\s*(hour|day|week|month|quarter|year)s?")
_FORMATS = ("percentage", "absolute", "ratio", "currency")
_QUOTED = re.compile(r'"((?:[^"]|"")+)"')


@dataclass(frozen=True)
class Settings:
    calendar: Calendar
    origin: Origin


def parse_specs(text: str, file: str | Path | None = None) -> list[Spec]:
    """Each is checked alone; a `SpecCache` checks them against each other."""
    return [each for each in parse_entries(text, file) if not isinstance(each, Settings)]


def parse_entries(text: str, file: str | Path | None = None) -> list[Spec | Settings]:
    path = Path(file) if file else None
    entries: list[Spec | Settings] = []
    for document in documents(text, path):
        top = Fields(document, path, "a spec file", KEYS)
        for kind in top.lines:
            if kind not in top:
                raise top.error(kind, f"`{kind}` is empty. Indent its keys under it.")
            entries.append(_entry(kind, top.nodes[kind], path))
    return entries


def _entry(kind: str, node: Node, file: Path | None) -> Spec | Settings:
    if kind == "settings":
        return _settings(Fields(node, file, "the settings", KEYS[kind]))
    fields = Fields(node, file, f"a {kind}", KEYS[kind])
    spec = {"metric": _metric, "slice": _slice, "segment": _segment}[kind](fields)
    check_alone(spec)
    return spec


def _metric(fields: Fields) -> Spec:
    is_derived = fields.one_of("numerator", "expression") == "expression"
    for key in ("source", "denominator", "timestamp_col") if is_derived else ():
        if key in fields:
            raise fields.error(
                key, f"An `expression` takes `{key}` from the metrics in it. Remove this line."
            )
    return MetricSpec(
        **_common(fields),
        source=None if is_derived else _source(fields),
        numerator=None if is_derived else fields.required("numerator"),
        denominator=fields.text("denominator"),
        expression=fields.required("expression") if is_derived else None,
        timestamp_col=_column(fields.text("timestamp_col") or "") or None,
        entities=_columns(fields, "entities"),
        format=_format(fields),
        where=fields.text("where"),
        frame=_frame(fields),
    )


def _slice(fields: Fields) -> Spec:
    key = fields.one_of("values", "where", "cross_product")
    crossed = fields.texts("cross_product")
    if key == "cross_product" and len(crossed) < 2:
        raise fields.error(key, "`cross_product` needs at least two different slices.")
    return SliceSpec(
        **_common(fields),
        values=_values(fields),
        column=_column(fields.required("where")) if key == "where" else None,
        cross_product=crossed,
    )


def _segment(fields: Fields) -> Spec:
    if fields.one_of("values", "where") == "where" and not fields.texts("where"):
        raise fields.error("where", "`where` needs at least one column.")
    return SegmentSpec(
        **_common(fields),
        source=_source(fields),
        entity_id=_column(fields.required("entity_id")),
        join_keys=_columns(fields, "join_keys"),
        values=_values(fields),
        columns=_columns(fields, "where"),
    )


def _settings(fields: Fields) -> Settings:
    calendar = Calendar()
    for key in KEYS["settings"]:
        with _blaming(fields, key):
            calendar = calendar.changed(**{key: fields.text(key)})
    return Settings(calendar, fields.origin)


def _common(fields: Fields) -> dict[str, Any]:
    return {
        "name": fields.required("name"),
        "description": fields.text("description") or "",
        "aliases": fields.texts("aliases"),
        "origin": fields.origin,
    }


def _values(fields: Fields) -> tuple[Value, ...]:
    if (node := fields.nodes.get("values")) is None:
        return ()
    if not (isinstance(node, SequenceNode) and node.value):
        raise fields.error("values", "`values` must be a list, each with `name` and `where`.")
    values = []
    for place, item in enumerate(node.value):
        inner = Fields(item, fields.origin.file, "a value", ("name", "where", "description"))
        values.append(Value(inner.required("name"), inner.required("where")))
        fields.lines[f"values.{place}"] = inner.lines["where"]
        fields.lines[f"values.{place}.name"] = inner.lines["name"]
    return tuple(values)


def _source(fields: Fields) -> Source:
    file = fields.origin.file
    with _blaming(fields, "source"):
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


def _span(fields: Fields, key: str) -> Span | None:
    if (text := fields.text(key)) is None:
        return None
    if not (match := _SPAN.fullmatch(text.lower())):
        raise fields.error(
            key,
            f"`{key}` cannot be '{text}'. Write a number of hours, days, weeks, months, quarters "
            "or years, as in 3 months.",
        )
    return Span(int(match[1]), cast("Unit", match[2]))


@contextmanager
def _blaming(fields: Fields, key: str) -> Iterator[None]:
    try:
        yield
    except QueryError as error:
        raise fields.error(key, str(error)) from None
