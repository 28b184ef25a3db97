"""The four kinds of spec. Expressions are text in DuckDB's dialect, already checked."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, ClassVar, Literal, cast

from yaml import MappingNode, SequenceNode

from greenbook.metrics.calendar import Unit
from greenbook.metrics.errors import suggestion
from greenbook.metrics.specs.expressions import (
    formula_names,
    parse_aggregate,
    parse_condition,
    parse_formula,
    parse_rule,
)
from greenbook.metrics.specs.fields import Fields, read_all, unquoted
from greenbook.metrics.specs.keys import JOIN_KEYS, VALUE_KEYS
from greenbook.metrics.specs.select import parse_select, tables_in
from greenbook.metrics.specs.source import Source, parse_source
from greenbook.metrics.specs.spec import BaseSpec, Expressions, Readers

OTHER = "(other)"
"""The label of rows whose value is NULL, or that match no slice value or segment key."""
_RUNNING: dict[str, Any] = {
    "true": "all",
    "false": None,
    **{unit: unit for unit in ("year", "quarter", "month", "week")},
}
_SPAN = re.compile(r"([1-9]\d{0,3})\s*(hour|day|week|month|quarter|year)s?")
_FORMATS = ("percentage", "absolute", "ratio", "currency")


@dataclass(frozen=True)
class TimeSpan:
    count: int
    unit: Unit


@dataclass(frozen=True)
class Frame:
    """A metric's running, rolling or shift setting, which changes the days that a period counts."""

    running: Unit | Literal["all", "window"] | None = None  # when a running total restarts
    rolling: TimeSpan | None = None
    shift: TimeSpan | None = None  # back in time


@dataclass(frozen=True, kw_only=True)
class MetricSpec(BaseSpec):
    """It has a `source` or a `table` with a `numerator`, or an `expression` over other metrics."""

    kind: ClassVar[str] = "metric"
    source: Source | None = None
    numerator: str | None = None
    denominator: str | None = None
    expression: str | None = None
    timestamp_col: str | None = None
    entities: tuple[str, ...] = ()
    format: str | None = None
    where: str | None = None
    frame: Frame = Frame()
    table: str | None = None
    closing: tuple[str, ...] | None = None
    """Only a period's last rows count: of the whole table, or for each value of these columns."""

    def made_from(self) -> tuple[str, Iterable[str]]:
        return "expression", formula_names(self.expression) if self.expression else ()

    @classmethod
    def _readers(cls, fields: Fields) -> Readers:
        is_derived = "expression" in fields

        def numerator() -> str | None:
            if fields.one_of("numerator", "expression") == "numerator":
                return fields.required("numerator")
            for key in ("source", "table", "denominator", "timestamp_col", "closing"):
                if key in fields:
                    raise fields.error(
                        key,
                        f"An `expression` takes `{key}` from the metrics in it. Remove this line.",
                    )
            return None

        return {
            "numerator": numerator,
            "source": lambda: None if is_derived else _source(fields, unless="table"),
            "table": lambda: fields.text("table"),
            "closing": lambda: _closing(fields),
            "denominator": lambda: fields.text("denominator"),
            "expression": lambda: fields.required("expression") if is_derived else None,
            "timestamp_col": lambda: unquoted(fields.text("timestamp_col") or "") or None,
            "entities": lambda: fields.columns("entities"),
            "format": lambda: _format(fields),
            "where": lambda: fields.text("where"),
            "frame": lambda: _frame(fields),
        }

    def _written(self) -> dict[str, object]:
        spans = {"rolling": self.frame.rolling, "shift": self.frame.shift}
        return {
            "running": self.frame.running == "all" or self.frame.running,
            **{key: f"{span.count} {span.unit}s" for key, span in spans.items() if span},
            "closing": self.closing or self.closing is not None,
        }

    def _expressions(self) -> Expressions:
        # A derived metric's `where` applies to the tables of the metrics that it is made from.
        qualified = bool(self.table or self.expression)
        return [
            ("numerator", self.numerator, partial(parse_aggregate, qualified=qualified)),
            ("denominator", self.denominator, partial(parse_aggregate, qualified=qualified)),
            ("expression", self.expression, parse_formula),
            ("where", self.where, partial(parse_condition, qualified=qualified)),
        ]

    def _named_columns(self) -> dict[str, Iterable[str | None]]:
        time, closing = [self.timestamp_col], self.closing or ()
        return {"entities": self.entities, "closing": closing, "timestamp_col": time}


@dataclass(frozen=True)
class Value:
    name: str
    where: str


@dataclass(frozen=True, kw_only=True)
class _Grouping(BaseSpec):
    values: tuple[Value, ...] = ()

    def _written(self) -> dict[str, object]:
        return {"values": list(map(asdict, self.values))}

    def _expressions(self) -> Expressions:
        parse = partial(parse_condition, qualified=bool(getattr(self, "table", None)))
        return [(f"values[{n}].where", each.where, parse) for n, each in enumerate(self.values)]

    def _problems(self) -> Iterator[tuple[str, str]]:
        for key, name in self.names():
            if name.casefold() == "none":
                yield key, f"Results say 'none' where there is no {self.kind}. Choose another name."
        seen: set[str] = set()
        for index, name in enumerate(value.name for value in self.values):
            if name.casefold() == OTHER or name in seen:
                why = "is there twice" if name in seen else "is kept for rows that match no value"
                yield f"values[{index}].name", f"The value '{name}' {why}. Choose another name."
            seen.add(name)
        yield from super()._problems()


@dataclass(frozen=True, kw_only=True)
class SliceSpec(_Grouping):
    """It has one of `values`, `column` (or an expression there), `label` and `cross_product`."""

    kind: ClassVar[str] = "slice"
    _reserved: ClassVar[str] = "|"
    column: str | None = None
    cross_product: tuple[str, ...] = ()
    table: str | None = None
    label: str | None = None

    def made_from(self) -> tuple[str, Iterable[str]]:
        return "cross_product", self.cross_product

    @classmethod
    def _readers(cls, fields: Fields) -> Readers:
        def cross_product() -> tuple[str, ...]:
            key = fields.one_of("values", "where", "label", "cross_product")
            crossed = fields.texts("cross_product")
            if key == "cross_product" and len(crossed) < 2:
                raise fields.error(key, "`cross_product` needs at least two different slices.")
            if key == "label" and "table" not in fields:
                raise fields.error(key, "`label` needs `table`, whose key tells the groups apart.")
            if key == "cross_product" and "table" in fields:
                raise fields.error(
                    "table", "A `cross_product` has its slices' tables. Remove this."
                )
            return crossed

        return {
            "cross_product": cross_product,
            "table": lambda: fields.text("table"),
            "label": lambda: fields.column("label"),
            "values": lambda: _values(fields),
            "column": lambda: fields.column("where"),
        }

    def _written(self) -> dict[str, object]:
        return super()._written() | {"where": self.column}

    def _named_columns(self) -> dict[str, Iterable[str | None]]:
        return {"where": [self.column], "label": [self.label]}


@dataclass(frozen=True, kw_only=True)
class SegmentSpec(_Grouping):
    """It has either `values` or `columns`, both of the dimension table."""

    kind: ClassVar[str] = "segment"
    _reserved: ClassVar[str] = "|()="
    source: Source
    entity_id: str
    join_keys: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()

    @classmethod
    def _readers(cls, fields: Fields) -> Readers:
        def columns() -> tuple[str, ...]:
            if fields.one_of("values", "where") == "where" and not fields.texts("where"):
                raise fields.error("where", "`where` needs at least one column.")
            return fields.columns("where")

        return {
            "columns": columns,
            "source": lambda: _source(fields),
            "entity_id": lambda: unquoted(fields.required("entity_id")),
            "join_keys": lambda: fields.columns("join_keys"),
            "values": lambda: _values(fields),
        }

    def _written(self) -> dict[str, object]:
        return super()._written() | {"where": self.columns}

    def _named_columns(self) -> dict[str, Iterable[str | None]]:
        return {"entity_id": [self.entity_id], "join_keys": self.join_keys, "where": self.columns}


@dataclass(frozen=True)
class JoinSpec:
    """A many-to-one join. The columns `by` hold the key of the table `to`."""

    to: str
    by: tuple[str, ...]
    role: str | None = None


@dataclass(frozen=True)
class TableColumn:
    name: str
    description: str = ""


@dataclass(frozen=True, kw_only=True)
class TableSpec(BaseSpec):
    """It has either a `source`, or `sql` over other tables."""

    kind: ClassVar[str] = "table"
    _reserved: ClassVar[str] = "|()."
    source: Source | None = None
    sql: str | None = None
    key: tuple[str, ...] = ()
    joins: tuple[JoinSpec, ...] = ()
    columns: tuple[TableColumn, ...] = ()
    """All that ad hoc SQL may read. With none, it cannot read the table."""
    access: str | None = None
    """The rows that a scope may see, as in `TenantId = :tenant`, or `all`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        columns = (TableColumn(c) if isinstance(c, str) else c for c in self.columns)
        object.__setattr__(self, "columns", tuple(columns))

    @property
    def rule(self) -> str | None:
        """None for a shared table, and for one with no `access`."""
        return self.access if self.access and self.access.strip().lower() != "all" else None

    def made_from(self) -> tuple[str, Iterable[str]]:
        return "sql", tables_in(self.sql) if self.sql else ()

    @classmethod
    def _readers(cls, fields: Fields) -> Readers:
        return {
            "source": lambda: _source(fields, unless="sql"),
            "sql": lambda: fields.text("sql"),
            "key": lambda: fields.columns("key"),
            "joins": lambda: tuple(_joins(fields)),
            "columns": lambda: _table_columns(fields),
            "access": lambda: fields.required("access") if "access" in fields.lines else None,
        }

    def _written(self) -> dict[str, object]:
        columns = {column.name: column.description for column in self.columns}
        joins = [
            {"to": join.to, "by": join.by, **({"as": join.role} if join.role else {})}
            for join in self.joins
        ]
        return {"joins": joins, "columns": columns if any(columns.values()) else list(columns)}

    def _expressions(self) -> Expressions:
        return [("sql", self.sql, parse_select), ("access", self.rule, parse_rule)]

    def _named_columns(self) -> dict[str, Iterable[str | None]]:
        return {"key": self.key, "joins": [name for join in self.joins for name in join.by]}


Spec = MetricSpec | SliceSpec | SegmentSpec
AnySpec = Spec | TableSpec


def _source(fields: Fields, unless: str = "") -> Source | None:
    if unless in fields:
        fields.required(fields.one_of("source", unless))
        return None
    file = fields.origin.file
    with fields.origin.errors_at("source"):
        return parse_source(fields.required("source"), file.parent if file else None)


def _values(fields: Fields) -> tuple[Value, ...]:
    if (node := fields.nodes.get("values")) is None:
        return ()
    if not (isinstance(node, SequenceNode) and node.value):
        raise fields.error("values", "`values` must be a list, each with `name` and `where`.")

    def value(index: int) -> Value:
        own = fields.inner(node.value[index], f"values[{index}].", "a value", VALUE_KEYS)
        return Value(own.required("name"), own.required("where"))

    return tuple(read_all(**{str(n): partial(value, n) for n in range(len(node.value))}).values())


def _joins(fields: Fields) -> Iterator[JoinSpec]:
    if (node := fields.nodes.get("joins")) is None:
        return
    for index, item in enumerate(node.value if isinstance(node, SequenceNode) else [node]):
        join = fields.inner(item, f"joins[{index}].", "a join", JOIN_KEYS, strict=True)
        if not (columns := join.columns("by")):
            raise join.error("by", "A join needs `by`, the column with the other table's key.")
        yield JoinSpec(join.required("to"), columns, join.text("as"))


def _table_columns(fields: Fields) -> tuple[TableColumn, ...]:
    """A list of names, or a mapping of each name to its description."""
    if not isinstance(node := fields.nodes.get("columns"), MappingNode):
        return tuple(map(TableColumn, fields.columns("columns")))
    names = [key.value for key, _ in node.value if isinstance(key.value, str)]
    described = Fields(node, fields.origin.file, "`columns`", names, prefix="columns.")
    return tuple(TableColumn(unquoted(n), described.text(n) or "") for n in described.lines)


def _closing(fields: Fields) -> tuple[str, ...] | None:
    columns = fields.columns("closing")
    word = columns[0].lower() if len(columns) == 1 else ""
    if not columns or word == "false":
        return None
    if "timestamp_col" not in fields:
        raise fields.error("closing", "`closing` needs `timestamp_col`, which finds the last rows.")
    return () if word == "true" else columns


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
