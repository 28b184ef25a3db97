"""The grouping sets of a query: each slice or none, with each segment or none."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime
from decimal import Decimal
from itertools import product, repeat

import pyarrow as pa
from sqlglot import exp

from greenbook.metrics.query import Group, Query
from greenbook.metrics.sources.backend import Kind
from greenbook.metrics.specs.cache import SpecCache
from greenbook.metrics.specs.model import OTHER
from greenbook.metrics.sql.dimensions import Dimensions
from greenbook.metrics.sql.table import Table

ENTITY = "_entity"

_Level = tuple[tuple[str, ...], list[str], str, list[str]]
"""A slice and its columns, then a segment and its columns."""


class Breakdowns:
    def __init__(
        self, query: Query, specs: SpecCache, table: Table, dimensions: Dimensions
    ) -> None:
        self._table = table
        self.columns: dict[str, exp.Expr] = {}
        self.always = [self._add(table.column(query.by_entity), ENTITY)] if query.by_entity else []
        plain = dict.fromkeys(name for crossed in query.slices for name in crossed)
        of_slice = {name: self._add(dimensions.of_slice(specs.get_slice(name))) for name in plain}
        of_segment: dict[str, list[str]] = {"": []} | {
            use.label: [
                self._add(label)
                for label in dimensions.of_segment(specs.get_segment(use.name), use.key)
            ]
            for use in query.segments
        }
        self._optional = [name for name in self.columns if name != ENTITY]
        self.sets: dict[frozenset[str], list[_Level]] = {}
        for crossed, segment in product([(), *query.slices], of_segment):
            level = (crossed, [of_slice[name] for name in crossed], segment, of_segment[segment])
            self.sets.setdefault(frozenset(level[1] + level[3]), []).append(level)

    def markers(self) -> list[exp.Expr]:
        """They tell a total from a NULL value."""
        return [
            exp.alias_(exp.Grouping(expressions=[exp.column(name)]), f"_all{name}")
            for name in self._optional
        ]

    def grouping(self, always: Sequence[str]) -> exp.Group | None:
        if not self._optional:
            return exp.Group(expressions=list(map(exp.column, always))) if always else None
        sets = [
            exp.Tuple(expressions=list(map(exp.column, [*always, *sorted(names)])))
            for names in self.sets
        ]
        return exp.Group(expressions=[exp.GroupingSets(expressions=sets)])

    def groups(self, found: pa.Table) -> Iterator[list[Group]]:
        """For each row of a scan's result, what it is about."""
        names = list(self.columns)
        columns = [
            found[name].to_pylist() for name in (*names, *(f"_all{n}" for n in self._optional))
        ]
        known: dict[tuple[object, ...], list[Group]] = {}
        for row in zip(*columns, strict=True) if columns else repeat((), found.num_rows):
            if row not in known:
                text = dict(zip(names, map(label, row), strict=False))
                totals = row[len(names) :]
                grouped = frozenset(
                    n for n, total in zip(self._optional, totals, strict=True) if not total
                )
                known[row] = [
                    Group(
                        text.get(ENTITY),
                        crossed,
                        tuple(text[name] for name in slice_columns),
                        segment,
                        tuple(text[name] for name in segment_columns),
                    )
                    for crossed, slice_columns, segment, segment_columns in self.sets[grouped]
                ]
            yield known[row]

    def _add(self, value: exp.Expr, name: str | None = None) -> str:
        if self._table.kind(value) is Kind.TEXT:
            value = exp.Nullif(this=value, expression=exp.Literal.string(OTHER))
        name = name or f"_by{len(self.columns) + 1}"
        self.columns[name] = value
        return name


def label(value: object) -> str:
    """A value as text, spelt the same whichever engine it came from."""
    match value:
        case str():
            return value
        case None:
            return OTHER
        case bool():
            return str(value).lower()
        case datetime():
            return str(value.replace(tzinfo=None))
        case date():
            return value.isoformat()
        case Decimal():
            return format(value.normalize(), "f")
        case float() if value.is_integer():
            return str(int(value))
        case _:
            return str(value)
