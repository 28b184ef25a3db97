"""Slices, segments and filters as expressions over one fact table."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from sqlglot import exp

from greenbook.metrics.errors import QueryError, UnknownNameError
from greenbook.metrics.query import Filter, Scalar, SegmentUse
from greenbook.metrics.sources.backend import Kind
from greenbook.metrics.sources.connections import ConnectionManager
from greenbook.metrics.specs.cache import SpecCache
from greenbook.metrics.specs.expressions import parse_condition
from greenbook.metrics.specs.model import OTHER, SegmentSpec, SliceSpec
from greenbook.metrics.sql.lookup import KEY, Lookup, first_match
from greenbook.metrics.sql.table import Table

_ORDERS: dict[str, type[exp.Binary]] = {">": exp.GT, ">=": exp.GTE, "<": exp.LT, "<=": exp.LTE}


@dataclass(frozen=True)
class Join:
    lookup: Lookup
    alias: str
    condition: exp.Expr


class Dimensions:
    """It collects the joins that its expressions need. NULL stands for `(other)` throughout."""

    def __init__(
        self,
        table: Table,
        specs: SpecCache,
        connections: ConnectionManager,
        uses: Sequence[SegmentUse],
    ) -> None:
        self._table, self._specs, self._connections, self._uses = table, specs, connections, uses
        self.joins: dict[tuple[str, str], Join] = {}

    def of_slice(self, spec: SliceSpec) -> exp.Expr:
        if spec.cross_product:
            raise QueryError(
                f"'{spec.name}' crosses {' and '.join(spec.cross_product)}. Use those."
            )
        if spec.column:
            return self._table.column(spec.column, partial(spec.origin.error, "where"))
        return first_match(spec, self._table)

    def of_segment(self, spec: SegmentSpec, key: str | None) -> list[exp.Expr]:
        fact_key = self._join_key(spec, key)
        if (spec.name, fact_key.name) not in self.joins:
            lookup = Lookup(spec, Table(spec.source, self._connections.backend_for(spec.source)))
            alias = f"_lookup{len(self.joins) + 1}"
            sides: list[exp.Expr] = [fact_key, exp.column(KEY, alias)]
            if (self._table.kind(fact_key) is Kind.TEXT) != (lookup.key_kind is Kind.TEXT):
                sides = [exp.cast(side, "TEXT") for side in sides]
            self.joins[spec.name, fact_key.name] = Join(lookup, alias, sides[0].eq(sides[1]))
        join = self.joins[spec.name, fact_key.name]
        return [exp.column(name, join.alias) for name in join.lookup.label_columns]

    def named(self, name: str) -> exp.Expr | None:
        """A slice or a segment, for use in a filter. `segment(key)` picks the join."""
        if found := self._specs.find("slice", name):
            assert isinstance(found, SliceSpec)
            return self.of_slice(found)
        name, _, key = name.removesuffix(")").partition("(")
        segment = self._specs.find("segment", name)
        if not isinstance(segment, SegmentSpec):
            return None
        used = [use.key for use in self._uses if use.name == segment.name]
        labels = self.of_segment(segment, key or (used[0] if len(used) == 1 else None))
        if len(labels) == 1:
            return labels[0]
        texts = [
            exp.func("COALESCE", exp.cast(label, "TEXT"), exp.Literal.string(OTHER))
            for label in labels
        ]
        return exp.ConcatWs(expressions=[exp.Literal.string("|"), *texts])

    def field(self, name: str) -> exp.Expr:
        if (found := self.named(name)) is not None:
            return found
        if not self._table.find(name):
            known = [*self._specs.slices, *self._specs.segments, *self._table.columns]
            raise UnknownNameError("slice, segment or column", name, dict.fromkeys(known))
        return self._table.column(name)

    def condition(self, text: str) -> exp.Expr:
        return self._table.bind(parse_condition(text), others=self.named)

    def passes(self, wanted: Filter) -> exp.Expr:
        field = self.field(wanted.field)
        is_text = self._table.kind(field) is Kind.TEXT or isinstance(field, exp.Case)
        if wanted.operator in _ORDERS and len(wanted.values) == 1:
            return _ORDERS[wanted.operator](
                this=field, expression=_literal(wanted.values[0], is_text)
            )
        if wanted.operator not in ("in", "not in") or not wanted.values:
            raise QueryError(
                f"The filter on '{wanted.field}' needs 'in' or 'not in' with values, or one of "
                f"{', '.join(_ORDERS)} with one value."
            )
        values = [_literal(value, is_text) for value in wanted.values if value not in (OTHER, None)]
        listed: exp.Expr = exp.In(this=field.copy(), expressions=values) if values else exp.false()
        if wanted.operator == "not in":
            listed = exp.not_(listed)
        if (len(values) < len(wanted.values)) == (wanted.operator == "in"):
            return exp.paren(exp.or_(listed, field.is_(exp.null())))
        return listed if values else exp.not_(field.is_(exp.null()))

    def _join_key(self, spec: SegmentSpec, key: str | None) -> exp.Column:
        allowed = [each.casefold() for each in (*spec.join_keys, spec.entity_id)]
        if key:
            if spec.join_keys and key.casefold() not in allowed:
                raise UnknownNameError(f"join key of '{spec.name}' called", key, spec.join_keys)
            return self._table.column(key)
        present = [each for each in spec.join_keys if self._table.find(each)]
        if len(present) > 1 and spec.entity_id not in present:
            raise QueryError(
                f"The segment '{spec.name}' can join on {' or '.join(present)}. Choose one, as in "
                f'segments={{"{spec.name}": "{present[0]}"}} or --segment {spec.name}={present[0]}.'
            )
        name = present[0] if len(present) == 1 else spec.entity_id
        return self._table.column(name, partial(spec.origin.error, "entity_id"))


def _literal(value: Scalar, as_text: bool) -> exp.Expr:
    if as_text or not isinstance(value, int | float):
        return exp.Literal.string(str(value))
    return exp.convert(value)
