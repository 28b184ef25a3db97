"""A segment's dimension table, reduced to one row of labels for each key."""

from collections.abc import Callable, Collection
from functools import partial

from sqlglot import exp

from greenbook.metrics.errors import DataError
from greenbook.metrics.sources.backend import ColumnKind
from greenbook.metrics.specs.expressions import parse_condition
from greenbook.metrics.specs.model import SegmentSpec, SliceSpec
from greenbook.metrics.sql.operands import kind_of
from greenbook.metrics.sql.table import ErrorFactory, SourceTable

KEY = "_key"
Bind = Callable[[exp.Expr, ErrorFactory], exp.Expr]


def first_match(spec: SliceSpec | SegmentSpec, bind: Bind) -> exp.Expr:
    branches = [
        exp.If(
            this=bind(
                parse_condition(value.where, qualified=True),
                partial(spec.origin.error, f"values[{index}].where"),
            ),
            true=exp.Literal.string(value.name),
        )
        for index, value in enumerate(spec.values)
    ]
    return exp.Case(ifs=branches)


class Lookup(SourceTable):
    def __init__(self, spec: SegmentSpec, table: SourceTable, zone: str) -> None:
        self._spec, self._table = spec, table
        key = table.column(spec.entity_id, partial(spec.origin.error, "entity_id"))
        labels: list[exp.Expr] = [
            table.column(name, partial(spec.origin.error, "where")) for name in spec.columns
        ] or [first_match(spec, partial(table.bind, zone=zone))]
        named = {KEY: key} | {f"_label{n}": label for n, label in enumerate(labels, 1)}
        kinds = {name: kind_of(value) or ColumnKind.TEXT for name, value in named.items()}
        self._describe(table.source, table.backend, kinds)
        self._floats = [name for name, value in named.items() if value.meta.get("is_float")]
        self._rows = (
            exp.Select(
                expressions=[exp.alias_(value, name) for name, value in named.items()],
                distinct=exp.Distinct(),
            )
            .from_(table.node(), copy=False)
            .where(exp.not_(key.is_(exp.null())), copy=False)
        )

    def _version(self) -> object:
        return self._table.version()

    def check(self) -> None:
        """A key with two different labels would count its fact rows twice."""
        if keys := self.repeated([self.column(KEY)]):
            spec = self._spec
            raise DataError(
                f"{spec.source} has conflicting rows for {spec.entity_id} "
                f"{', '.join(map(repr, keys))}, so the segment '{spec.name}' "
                "would count some rows twice. Keep one row for each key."
            )

    def _relation(self) -> exp.Expr:
        return self._rows.subquery("_labels")

    def _float_columns(self) -> Collection[str]:
        return self._floats
