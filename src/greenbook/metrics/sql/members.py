"""Lists the groups that a query's filters allow, whether or not they have any rows.

A dimension's members are read from the table that holds it. A condition limits them if it is on
that table, or on one that it leads to.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import pyarrow as pa
from sqlglot import exp

from greenbook.metrics.calendar import Range
from greenbook.metrics.plan import MAX_ROWS
from greenbook.metrics.query import Dimension, Query
from greenbook.metrics.sql.operands import kind_of
from greenbook.metrics.sql.scan import Scan
from greenbook.metrics.time_dimensions import labels_between

_TIME = ""  # stands for a table, as the home of dimensions that are made from the time column


class MemberReader:
    def __init__(self, scan: Scan, query: Query, days: Range | None) -> None:
        """`days` are those of the window that the data covers."""
        self._scan, self._query, self._days, self._joins = scan, query, days, scan.joins
        self._times = set(scan.time.local().find_all(exp.Column)) if scan.time else set()
        for column in scan.breakdowns.columns.values():
            if len(used := list(column.find_all(exp.Column))) == 1:
                self._joins.join_by(used[0])
        joined = self._joins.conditions()
        self._on: dict[str, exp.Expr] = {}
        # A foreign key stands for the key that it refers to, which has values that no fact uses.
        self._keys: dict[exp.Expr, exp.Expr] = {}
        self._parents: dict[str, str] = {}
        for alias in sorted(joined, key=lambda each: each not in self._joins.paths()):
            on = self._on[alias] = self._with_keys(joined[alias])
            self._parents[alias] = next(iter(_tables([on]) - {alias}))
            if (
                isinstance(on, exp.EQ)
                and kind_of(on.left)
                and kind_of(on.left) is kind_of(on.right)
            ):
                self._keys.setdefault(on.left, on.right)
        self._read: dict[tuple[Dimension, ...], pa.Table] = {}

    def of(self, crossed: frozenset[Dimension]) -> list[pa.Table] | None:
        """Return tables whose cross product is the groups, or None if they depend on the period.

        A city goes only with its own country, so dimensions that one table leads to are read
        together.
        """
        homes = {each: self._home(each) for each in self._query.dimensions if each in crossed}
        if self._query.unit and _TIME in homes.values():
            return None
        tops = set(homes.values()) - {self._joins.root.alias}
        families: dict[str, list[Dimension]] = defaultdict(list)
        for dimension, home in homes.items():
            families[next((a for a in self._way_to(home) if a in tops), home)].append(dimension)
        for home, family in families.items():
            if tuple(family) not in self._read:
                self._read[tuple(family)] = self._members(home, family)
        return [self._read[tuple(family)] for family in families.values()]

    def _members(self, home: str, family: list[Dimension]) -> pa.Table:
        scan, joins = self._scan, self._joins
        columns = {name: value for each in family for name, value in self._columns(each).items()}

        def limits(test: exp.Expr) -> bool:
            if self._is_of_time(test) or home == _TIME:
                return self._is_of_time(test) and home == _TIME
            return all(home in self._way_to(each) for each in _tables([self._with_keys(test)]))

        tests = [test for each in scan.conditions if (test := _implied(each, limits))]
        if len(family) == 1 and (labels := self._named(family[0], len(tests))):
            return pa.table({next(iter(columns)): labels})
        tests += scan.window(self._query.start, self._query.end) if home == _TIME else []
        named: list[exp.Expr] = [exp.alias_(v, name, quoted=True) for name, v in columns.items()]
        rows: exp.Query = joins.select(named, tests).distinct()
        if home in self._on:
            keyed = list(map(self._with_keys, named))
            own = joins.select_from(home, keyed, map(self._with_keys, tests), self._on).distinct()
            # The facts may have a foreign key that the other table lacks.
            rows = own if _tables(keyed) == _tables(named) else exp.union(own, rows)
        return joins.backend.run(exp.select("*").from_(rows.subquery("_all")).limit(MAX_ROWS + 1))

    def _named(self, dimension: Dimension, test_count: int) -> list[str]:
        """The values that are known without reading rows, unless only rows can tell which pass."""
        spec = self._joins.specs.find(dimension.kind or "", dimension.name)
        labels = [value.name for value in getattr(spec, "values", ())]
        if dimension.kind == "time" and self._days:
            labels = labels_between(dimension.name, self._days)
        own = [f for f in self._query.filters if f.field == dimension and "in" in f.operator]
        return [
            label
            for label in (labels if len(own) == test_count else ())
            if all((label in map(str, each.values)) == (each.operator == "in") for each in own)
        ]

    def _columns(self, dimension: Dimension) -> dict[str, exp.Expr]:
        by = self._scan.breakdowns
        return {n: by.columns[n] for n in (*by.of[dimension].labels, *by.of[dimension].keys)}

    def _home(self, dimension: Dimension) -> str:
        """The last table that leads to all of a dimension's columns."""
        columns = self._columns(dimension).values()
        if any(map(self._is_of_time, columns)):
            return _TIME
        ways = [self._way_to(alias) for alias in _tables(map(self._with_keys, columns))]
        shared = [step[0] for step in zip(*ways, strict=False) if len(set(step)) == 1]
        return shared[-1] if shared else self._joins.root.alias or ""

    def _way_to(self, alias: str) -> list[str]:
        return [*self._way_to(self._parents[alias]), alias] if alias in self._parents else [alias]

    def _is_of_time(self, tree: exp.Expr) -> bool:
        """Whether it reads the time column, or a table of days that is joined by it."""
        ways = (self._on[a] for each in _tables([tree]) for a in self._way_to(each)[1:])
        return any(self._times & set(each.find_all(exp.Column)) for each in (tree, *ways))

    def _with_keys(self, tree: exp.Expr) -> exp.Expr:
        return tree.transform(lambda node: self._keys[node].copy() if node in self._keys else node)


def _implied(test: exp.Expr, is_usable: Callable[[exp.Expr], bool]) -> exp.Expr | None:
    """What a condition demands through its usable parts alone, or None if it demands nothing."""
    if not isinstance(test := test.unnest(), exp.And | exp.Or):
        return test if is_usable(test) else None
    parts: Sequence[exp.Expr] = [
        part for side in (test.left, test.right) if (part := _implied(side, is_usable))
    ]
    if isinstance(test, exp.Or):
        return exp.or_(*parts) if len(parts) == 2 else None
    return exp.and_(*parts) if parts else None


def _tables(trees: Iterable[exp.Expr]) -> set[str]:
    return {column.table for tree in trees for column in tree.find_all(exp.Column)}
