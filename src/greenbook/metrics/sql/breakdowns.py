"""The grouping sets of a query: one for each different set of dimensions."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlglot import exp

from greenbook.metrics.query import Dimension, Query
from greenbook.metrics.sources.backend import ColumnKind
from greenbook.metrics.specs.model import OTHER
from greenbook.metrics.sql.dimensions import Dimensions
from greenbook.metrics.sql.operands import kind_of

SET = "_set"


@dataclass(frozen=True)
class GroupColumns:
    """The names that a dimension's `Groups` have in a scan's result."""

    labels: list[str]
    keys: list[str]


def grouping_sets(query: Query) -> list[frozenset[Dimension]]:
    """Return the distinct sets of dimensions. A scan's rows refer to a set by its index here."""
    return list(dict.fromkeys(map(frozenset, query.levels)))


class Breakdowns:
    def __init__(self, query: Query, dimensions: Dimensions) -> None:
        self.sets = grouping_sets(query)
        self.columns: dict[str, exp.Expr] = {}
        self.of: dict[Dimension, GroupColumns] = {}
        for dimension in query.dimensions:
            groups = dimensions.groups_of(dimension)
            labels = [self._add(_null_for_other(each)) for each in groups.labels]
            self.of[dimension] = GroupColumns(labels, list(map(self._add, groups.keys)))

    def set_number(self) -> exp.Expr:
        """Return SQL for a row's set index. It needs GROUPING to tell a total from a NULL value."""
        optional = [each for each in self.of if not all(each in some for some in self.sets)]
        if not optional:
            return exp.Literal.number(0).as_(SET)
        case = exp.case()
        for number, grouped in enumerate(self.sets):
            tests = [
                exp.Grouping(expressions=[exp.column(self.of[each].labels[0])]).eq(
                    int(each not in grouped)
                )
                for each in optional
            ]
            case.when(exp.and_(*tests), exp.Literal.number(number), copy=False)
        return case.as_(SET)

    def grouping(self, always: Sequence[str]) -> exp.Group | None:
        lists = [[*always, *self._names(grouped)] for grouped in self.sets]
        if len(lists) == 1:
            return exp.Group(expressions=list(map(exp.column, lists[0]))) if lists[0] else None
        sets = [exp.Tuple(expressions=list(map(exp.column, names))) for names in lists]
        return exp.Group(expressions=[exp.GroupingSets(expressions=sets)])

    def _names(self, grouped: frozenset[Dimension]) -> list[str]:
        chosen = (columns for dimension, columns in self.of.items() if dimension in grouped)
        return [name for columns in chosen for name in (*columns.keys, *columns.labels)]

    def _add(self, value: exp.Expr) -> str:
        name = f"_by{len(self.columns) + 1}"
        self.columns[name] = value
        return name


def _null_for_other(label: exp.Expr) -> exp.Expr:
    if kind_of(label) is ColumnKind.TEXT:
        return exp.Nullif(this=label, expression=exp.Literal.string(OTHER))
    return label
