"""Filters in the form that MetricFlow takes.

Its filters are Jinja templates. So a template here holds only the names of dimensions, with
numbered gaps between them. The rest of a condition fills the gaps once the SQL has been written.
"""

import re
import secrets
from collections.abc import Sequence
from dataclasses import replace

from sqlglot import Dialect, exp

from greenbook.metrics.catalog.dbt.catalog import DbtCatalog
from greenbook.metrics.catalog.dbt.group_by import GroupBy
from greenbook.metrics.errors import QueryError
from greenbook.metrics.query import Dimension, Filter, Query, Scalar
from greenbook.metrics.specs.expressions import parse_condition
from greenbook.metrics.specs.model import OTHER
from greenbook.metrics.sql.dimensions import filter_condition
from greenbook.metrics.time_dimensions import TIME_DIMENSIONS

_SECRET = secrets.token_hex(6)  # random, so that no filter value can look like a marker
_FIELD = re.compile(rf"field_{_SECRET}_(\d+)_")
_GAP = re.compile(rf" gap_{_SECRET}_(\d+)_ ")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")


class Conditions:
    def __init__(self, adapter: str) -> None:
        self._dialect = adapter if Dialect.get(adapter) else "postgres"
        self.templates: list[str] = []
        self.fields: list[GroupBy] = []
        self._gaps: list[str] = []

    def add_query_conditions(
        self, query: Query, metrics: Sequence[str], catalog: DbtCatalog
    ) -> None:
        def with_field(node: exp.Expr) -> exp.Expr:
            if not isinstance(node, exp.Column):
                return node
            dimension = query.with_via(catalog.get_dimension(node.name, metrics))
            field = self.field(catalog.group_by(dimension, metrics))
            if dimension.kind != "time":
                return field
            labels = exp.Case(this=field)
            for number, label in enumerate(TIME_DIMENSIONS[dimension.name], 1):
                labels.when(exp.Literal.number(number), exp.Literal.string(label), copy=False)
            return labels

        for wanted in query.filters:
            assert isinstance(wanted.field, Dimension)
            field = self.field(catalog.group_by(wanted.field, metrics))
            self.add(_filter(field, _with_numbers_for_labels(wanted)))
        if query.where:
            self.add(parse_condition(query.where).transform(with_field))

    def field(self, group_by: GroupBy) -> exp.Expr:
        """Return the placeholder column that stands for a dimension in a condition."""
        self.fields.append(group_by)
        return exp.column(f"field_{_SECRET}_{len(self.fields) - 1}_")

    def add(self, condition: exp.Expr) -> None:
        pieces = _FIELD.split(condition.sql(self._dialect, comments=False))
        for at, piece in enumerate(pieces):
            if at % 2:
                pieces[at] = self.fields[int(piece)].template
            else:
                pieces[at] = f" gap_{_SECRET}_{len(self._gaps)}_ "
                self._gaps.append(piece)
        self.templates.append(f"({''.join(pieces)})")

    def fill_gaps(self, sql: str) -> str:
        return _GAP.sub(lambda gap: self._gaps[int(gap[1])], sql)


def _filter(field: exp.Expr, wanted: Filter) -> exp.Expr:
    """Build a filter's condition.

    Listed values are quoted, because the column's type is unknown here and a database converts
    quoted values to it.
    """
    is_list = wanted.operator in ("in", "not in")
    texts = [str(each) for each in wanted.values]

    def literal(value: Scalar) -> exp.Expr:
        text = str(value).lower() if isinstance(value, bool) else str(value)
        if "\0" in text:
            raise QueryError(f"A value for '{wanted.field}' has a NUL character. Remove it.")
        is_number = not is_list and _NUMBER.fullmatch(text)
        return exp.Literal.number(text) if is_number else exp.Literal.string(text)

    # DuckDB would round '3.5' to compare it with a whole number.
    if is_list and any(_NUMBER.fullmatch(text) and float(text) % 1 for text in texts):
        return filter_condition(exp.cast(field, "TEXT"), wanted, literal)
    return filter_condition(field, wanted, literal)


def _with_numbers_for_labels(wanted: Filter) -> Filter:
    if not (isinstance(wanted.field, Dimension) and wanted.field.kind == "time"):
        return wanted
    labels = TIME_DIMENSIONS[wanted.field.name]
    numbers = (labels.index(str(each)) + 1 if each != OTHER else each for each in wanted.values)
    return replace(wanted, values=tuple(numbers))
