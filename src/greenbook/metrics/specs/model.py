"""The definitions, as data. Expressions are text in DuckDB's dialect, already checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal

from greenbook.metrics.errors import SpecError

OTHER = "(other)"
"""The label of rows whose value is NULL, or that match no slice value or segment key."""

Unit = Literal["hour", "day", "week", "month", "quarter", "year"]


@dataclass(frozen=True)
class Origin:
    """Where a spec was written. `lines` has each key's line, and `values.0` and so on."""

    file: Path | None = None
    line: int = 1
    lines: Mapping[str, int] = field(default_factory=dict)

    def error(self, key: str, problem: str) -> SpecError:
        return SpecError(f"{self.file or '<string>'}:{self.lines.get(key, self.line)}: {problem}")


@dataclass(frozen=True)
class Source:
    """`place` is a DuckDB file's name, a schema, a Spark database, or an absolute path or glob.

    For a file, `table` is a sheet's name or empty.
    """

    kind: Literal["duckdb", "postgres", "spark", "file"]
    place: str
    table: str = ""

    def __str__(self) -> str:
        if self.kind == "file":
            return f"{self.place}#{self.table}" if self.table else self.place
        return f"{self.kind}://{self.place}/{self.table}"


@dataclass(frozen=True)
class Span:
    count: int
    unit: Unit


@dataclass(frozen=True)
class Frame:
    """Which days count towards a period, where they are not simply its own."""

    running: Unit | Literal["all", "window"] | None = None  # when the total starts again
    rolling: Span | None = None
    shift: Span | None = None  # back in time


@dataclass(frozen=True, kw_only=True)
class _Spec:
    name: str
    description: str = ""
    aliases: tuple[str, ...] = ()
    origin: Origin = field(default=Origin(), compare=False, repr=False)


@dataclass(frozen=True, kw_only=True)
class MetricSpec(_Spec):
    """It has either a `source` and a `numerator`, or an `expression` over other metrics."""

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


@dataclass(frozen=True)
class Value:
    name: str
    where: str


@dataclass(frozen=True, kw_only=True)
class SliceSpec(_Spec):
    """It has one of `values`, `column` and `cross_product`."""

    kind: ClassVar[str] = "slice"
    values: tuple[Value, ...] = ()
    column: str | None = None
    cross_product: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class SegmentSpec(_Spec):
    """It has either `values` or `columns`, both of the dimension table."""

    kind: ClassVar[str] = "segment"
    source: Source
    entity_id: str
    join_keys: tuple[str, ...] = ()
    values: tuple[Value, ...] = ()
    columns: tuple[str, ...] = ()


Spec = MetricSpec | SliceSpec | SegmentSpec
