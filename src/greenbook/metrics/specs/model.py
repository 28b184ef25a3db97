"""The definitions, as data. Expressions are text in DuckDB's dialect, already checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal, Self, cast

from greenbook.metrics.errors import QueryError, SpecError, SpecProblem

OTHER = "(other)"
"""The label of rows whose value is NULL, or that match no slice value or segment key."""

Unit = Literal["hour", "day", "week", "month", "quarter", "year"]


@dataclass(frozen=True)
class Origin:
    """Where a spec was written. `lines` has each key's line, and `values[0].where` and so on."""

    file: Path | None = None
    line: int = 1
    lines: Mapping[str, int] = field(default_factory=dict)
    ignored: tuple[SpecProblem, ...] = ()  # extra keys, such as `owner`

    def problem(self, key: str, message: str) -> SpecProblem:
        return SpecProblem(key, message, self.file, self.lines.get(key, self.line))

    def error(self, key: str, problem: str) -> SpecError:
        return SpecError(self.problem(key, problem))


@dataclass(frozen=True)
class Source:
    """`place` is a database file's name, a schema, a Spark database, or an absolute path or glob.

    For a file, `table` is a sheet's name or empty.
    """

    kind: Literal["duckdb", "sqlite", "postgres", "spark", "file"]
    place: str
    table: str = ""

    def __str__(self) -> str:
        if self.kind == "file":
            return f"{self.place}#{self.table}" if self.table else self.place
        return f"{self.kind}://{self.place}/{self.table}"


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


@dataclass(frozen=True)
class ValidationResult:
    """`referenced_columns` gives the columns that each key names, if the spec is valid."""

    errors: list[SpecProblem]
    referenced_columns: dict[str, list[str]] | None = None

    @property
    def valid(self) -> bool:
        return not self.errors


@dataclass(frozen=True, kw_only=True)
class _Spec:
    """The methods import what they need, because those modules import this one."""

    kind: ClassVar[str]
    name: str
    description: str = ""
    aliases: tuple[str, ...] = ()
    wordings: tuple[str, ...] = field(default=(), repr=False)
    """Other ways to say it in a question. Unlike an alias, one may fit several specs."""
    origin: Origin = field(default=Origin(), compare=False, repr=False)

    def __post_init__(self) -> None:
        """A spec built in code may give its source as text, and a list for a tuple."""
        from greenbook.metrics.specs.addresses import parse_source

        for key, value in vars(self).items():
            if isinstance(value, list):
                object.__setattr__(self, key, tuple(value))
            elif key == "entities" and value is None:
                object.__setattr__(self, key, ())
            elif key == "source" and isinstance(value, str):
                try:
                    object.__setattr__(self, key, parse_source(value))
                except QueryError as error:
                    raise self.origin.error(key, str(error)) from None

    @classmethod
    def from_yaml(cls, yaml_input: str | Path) -> Self:
        """The one spec of this kind in a file, or in YAML text."""
        from greenbook.metrics.specs.single import load_one

        spec = load_one(yaml_input, cls.kind)
        return cls(**vars(spec))

    def validate(self) -> ValidationResult:
        """Apply the rules for a spec in a file, without raising. No database is asked."""
        from greenbook.metrics.specs.single import validate

        return validate(cast("AnySpec", self))


@dataclass(frozen=True, kw_only=True)
class MetricSpec(_Spec):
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


@dataclass(frozen=True)
class Value:
    name: str
    where: str


@dataclass(frozen=True, kw_only=True)
class SliceSpec(_Spec):
    """It has one of `values`, `column` (or an expression there), `label` and `cross_product`."""

    kind: ClassVar[str] = "slice"
    values: tuple[Value, ...] = ()
    column: str | None = None
    cross_product: tuple[str, ...] = ()
    table: str | None = None
    label: str | None = None

    @property
    def is_composite(self) -> bool:
        return bool(self.cross_product)

    @property
    def is_wildcard(self) -> bool:
        """Whether every value of a column is a group."""
        return bool(self.column)


@dataclass(frozen=True, kw_only=True)
class SegmentSpec(_Spec):
    """It has either `values` or `columns`, both of the dimension table."""

    kind: ClassVar[str] = "segment"
    source: Source
    entity_id: str
    join_keys: tuple[str, ...] = ()
    values: tuple[Value, ...] = ()
    columns: tuple[str, ...] = ()

    @property
    def is_wildcard(self) -> bool:
        """Whether every value of its columns is a group."""
        return bool(self.columns)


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
class TableSpec(_Spec):
    """It has either a `source`, or `sql` over other tables."""

    kind: ClassVar[str] = "table"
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


Spec = MetricSpec | SliceSpec | SegmentSpec
AnySpec = Spec | TableSpec
