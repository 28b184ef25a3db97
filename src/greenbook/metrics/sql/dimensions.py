"""Dimensions and filters as expressions over a fact table. NULL stands for `(other)` throughout."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from sqlglot import exp

from greenbook.metrics.errors import AmbiguousJoinError, QueryError, UnknownNameError
from greenbook.metrics.naming import find_dimension
from greenbook.metrics.query import Dimension, Filter, Query, Scalar
from greenbook.metrics.sources.backend import ColumnKind
from greenbook.metrics.specs.expressions import parse_condition
from greenbook.metrics.specs.join_paths import JoinPath
from greenbook.metrics.specs.model import OTHER, SegmentSpec, SliceSpec
from greenbook.metrics.sql.joins import Joins
from greenbook.metrics.sql.lookup import first_match
from greenbook.metrics.sql.numerals import NUMBER
from greenbook.metrics.sql.operands import kind_of
from greenbook.metrics.sql.table import SourceTable
from greenbook.metrics.sql.time_column import TimeColumn
from greenbook.metrics.sql.zones import in_zone, is_instant

_ORDERS: dict[str, type[exp.Binary]] = {">": exp.GT, ">=": exp.GTE, "<": exp.LT, "<=": exp.LTE}


@dataclass(frozen=True)
class Groups:
    """The labels, joined by "|", name a group. With `keys`, two groups may have the same name."""

    labels: list[exp.Expr]
    keys: list[exp.Expr]


class Dimensions:
    """Builds SQL for dimensions. Each expression adds the joins that it needs to `joins`."""

    def __init__(self, joins: Joins, time: TimeColumn | None = None) -> None:
        self._joins, self._specs, self._time = joins, joins.specs, time
        self.times_used: set[str] = set()
        """The names of the time dimensions that it was asked for."""

    def groups_of(self, dimension: Dimension) -> Groups:
        groups = self._groups_of(dimension)
        return Groups(self._local(groups.labels), groups.keys)

    def _local(self, labels: list[exp.Expr]) -> list[exp.Expr]:
        return [in_zone(label, self._joins.tables.zone) for label in labels]

    def _groups_of(self, dimension: Dimension) -> Groups:
        if dimension.kind == "segment":
            segment = self._specs.get_segment(dimension.name)
            return Groups(
                self._joins.segment_labels(segment, self._join_key(segment, dimension)), []
            )
        if dimension.kind == "time":
            return Groups([self._time_label(dimension.name)], [])
        if dimension.kind != "slice":
            return Groups([self._column(dimension)], [])
        spec = self._specs.get_slice(dimension.name)
        path = self._path_to(spec, dimension)
        label = self._label_of(spec, path)
        if path and not isinstance(label, exp.Column):
            # A row that joins to nothing has no value, whatever an expression makes of NULLs.
            is_joined = exp.not_(self._joins.key_at(path)[0].is_(exp.null()))
            label = exp.case().when(is_joined, label)
        if not spec.label:
            return Groups([label], [])
        keys = self._joins.key_at(path)
        # A row with no label shows its key.
        texts = [exp.cast(each, "TEXT") for each in self._local([label, keys[0]])]
        return Groups([exp.Coalesce(this=texts[0], expressions=texts[1:])], keys)

    def values_table_of(self, dimension: Dimension) -> Joins:
        """The table that holds a dimension's values."""
        joins = self._joins
        self.groups_of(dimension)
        if dimension.kind == "segment":
            source = self._specs.get_segment(dimension.name).source
            return Joins(joins.tables.open_source(source), None, joins.tables)
        if dimension.kind == "slice" and (
            path := self._path_to(self._specs.get_slice(dimension.name), dimension)
        ):
            return Joins.of(path[-1].end, joins.tables)
        return joins

    def own_labels(self, dimension: Dimension) -> list[exp.Expr]:
        """Return a dimension's label expressions, given that the root table holds its values."""
        if dimension.kind == "segment":
            names = self._specs.get_segment(dimension.name).columns
            return self._local(list(map(self._joins.column, names)))
        if dimension.kind == "slice":
            return self._local([self._label_of(self._specs.get_slice(dimension.name), ())])
        return self._local([self._column(dimension)])

    def field(self, dimension: Dimension) -> exp.Expr:
        """One value for a filter to test."""
        labels = self._groups_of(dimension).labels
        if len(labels) == 1:
            return labels[0]
        texts = [
            exp.func("COALESCE", exp.cast(label, "TEXT"), exp.Literal.string(OTHER))
            for label in self._local(labels)
        ]
        return exp.ConcatWs(expressions=[exp.Literal.string("|"), *texts])

    def conditions(self, query: Query) -> list[exp.Expr]:
        """The query's filters and its `where`, in which slices and segments act as columns."""

        def other(name: str) -> exp.Expr | None:
            found = find_dimension(name, self._specs, ())
            return self.field(query.with_via(found)) if found else None

        tests = list(map(self._condition_for, query.filters))
        if query.where:
            tree = parse_condition(query.where, qualified=bool(self._joins.spec))
            tests.append(self._joins.portable(self._joins.resolve(tree, others=other)))
        return tests

    def _condition_for(self, wanted: Filter) -> exp.Expr:
        assert isinstance(wanted.field, Dimension)
        field = self.field(wanted.field)
        spec = self._specs.find(wanted.field.kind or "", wanted.field.name)
        is_text = kind_of(field) is ColumnKind.TEXT or any(
            getattr(spec, key, ()) for key in ("values", "label")
        )
        is_bound = wanted.operator in _ORDERS and kind_of(field) is ColumnKind.TEXT
        if is_bound and all(re.match(NUMBER, str(value)) for value in wanted.values):
            counts = field.meta["numerals"]()  # among mostly numbers, 9 is never over 50
            if counts.numbers * 2 > counts.values:
                return self._joins.portable(filter_condition(field, wanted, _number))
        condition = filter_condition(field, wanted, partial(_literal, as_text=is_text))
        is_typed = is_instant(field) or wanted.operator in _ORDERS
        return self._joins.portable(condition) if is_typed else condition

    def _time_label(self, name: str) -> exp.Expr:
        if not self._time:
            raise QueryError(
                f"The metric on {self._joins.root.source} has no timestamp_col, so it has no "
                f"'{name}'. Add one to its spec."
            )
        self.times_used.add(name)
        return self._time.label(name)

    def _column(self, dimension: Dimension) -> exp.Expr:
        name, root = dimension.name, self._joins.root
        if dimension.kind == "column" and not (root.find(name) or "." in name):
            known = [*self._specs.slices, *self._specs.segments, *root.columns]
            raise UnknownNameError("slice, segment or column", name, dict.fromkeys(known))
        return self._joins.column(name)

    def _path_to(self, spec: SliceSpec, dimension: Dimension) -> JoinPath:
        if not spec.table:
            if dimension.via:
                raise QueryError(f"The slice '{spec.name}' has no `table`, so it takes no role.")
            return ()
        try:
            return self._joins.path(spec.table.split("."), dimension.via)
        except AmbiguousJoinError as error:
            example = Dimension(spec.name, error.choices[0])
            raise AmbiguousJoinError(
                f"'{spec.name}' is ambiguous. {error} Choose one as in {example}, or name it as "
                "the slice's `table`.",
                error.choices,
            ) from None
        except QueryError as error:
            raise QueryError(f"'{spec.name}' cannot be used with this metric. {error}") from None

    def _label_of(self, spec: SliceSpec, path: JoinPath) -> exp.Expr:
        joins = self._joins
        if spec.cross_product:
            crossed = " and ".join(spec.cross_product)
            raise QueryError(f"'{spec.name}' crosses {crossed}. Use those.")
        if spec.values:
            return first_match(spec, partial(joins.bind, start=path))
        key, text = ("label", spec.label) if spec.label else ("where", spec.column or "")
        make_error = partial(spec.origin.error, key)
        if (tree := _expression(text, joins.table_at(path), spec, key)) is None:
            return joins.column(text, make_error, path)
        return exp.paren(joins.bind(tree, make_error, path))

    def _join_key(self, spec: SegmentSpec, dimension: Dimension) -> exp.Column:
        facts = self._joins.root
        allowed = [each.casefold() for each in (*spec.join_keys, spec.entity_id)]
        if key := ".".join(dimension.via):
            if spec.join_keys and key.casefold() not in allowed:
                raise UnknownNameError(f"join key of '{spec.name}' called", key, spec.join_keys)
            return facts.column(key)
        present = [each for each in spec.join_keys if facts.find(each)]
        if len(present) > 1 and spec.entity_id not in present:
            raise AmbiguousJoinError(
                f"The segment '{spec.name}' can join on {' or '.join(present)}. Choose one, as in "
                f'segments={{"{spec.name}": "{present[0]}"}} or --segment '
                f"{spec.name}={present[0]}.",
                [(each,) for each in present],
            )
        if spec.join_keys and not present and self._joins.spec:
            raise QueryError(f"{facts.source} has none of the join keys of '{spec.name}'.")
        name = present[0] if len(present) == 1 else spec.entity_id
        return facts.column(name, partial(spec.origin.error, "entity_id"))


def filter_condition(
    field: exp.Expr, wanted: Filter, literal: Callable[[Scalar], exp.Expr]
) -> exp.Expr:
    if wanted.operator in _ORDERS and len(wanted.values) == 1:
        return _ORDERS[wanted.operator](this=field, expression=literal(wanted.values[0]))
    if wanted.operator not in ("in", "not in") or not wanted.values:
        raise QueryError(
            f"The filter on '{wanted.field}' needs 'in' or 'not in' with values, or one of "
            f"{', '.join(_ORDERS)} with one value."
        )
    values = [literal(value) for value in wanted.values if value not in (OTHER, None)]
    listed: exp.Expr = exp.In(this=field.copy(), expressions=values) if values else exp.false()
    if wanted.operator == "not in":
        listed = exp.not_(listed)
    if (len(values) < len(wanted.values)) == (wanted.operator == "in"):
        return exp.paren(exp.or_(listed, field.is_(exp.null())))
    return listed if values else exp.not_(field.is_(exp.null()))


def _expression(text: str, table: SourceTable, spec: SliceSpec, key: str) -> exp.Expr | None:
    """Parse a slice's text as an expression, or return None for a column.

    A column's name wins, because a column may be called `cost / unit`.
    """
    if table.find(text):
        return None
    try:
        tree = parse_condition(text, qualified=bool(spec.table))
    except QueryError as error:
        if any(sign in text for sign in "('|"):
            raise spec.origin.error(
                key, f"{table.source} has no column of that name, and as an expression {error}"
            ) from None
        return None
    return None if isinstance(tree, exp.Column) or not tree.find(exp.Column) else tree


def _number(value: Scalar) -> exp.Expr:
    return exp.Literal.number(str(value).strip().lstrip("+"))


def _literal(value: Scalar, as_text: bool) -> exp.Expr:
    if as_text or not isinstance(value, int | float):
        return exp.Literal.string(str(value))
    return exp.convert(value)
