"""A table's first rows, and the patterns in them that make a column's sum meaningless."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean, median, pstdev
from typing import Any

from sqlglot import exp

from greenbook.metrics.draft.profile import ColumnProfile, Columns, TableProfile, as_text

_MAX_ROWS, _MAX_CELLS = 20_000, 300_000
_MAX_PAIRS = 300
_MAX_CHANCE = 0.05
_MIN_STEPS = 5


class Sample:
    """Measures are floats here. Other values are text, in which times still sort."""

    def __init__(self, table: TableProfile) -> None:
        self._values: dict[ColumnProfile, list[Any]] = {}
        self._groups: dict[Columns, list[list[int]]] = {}
        values = [
            (table.number(each) if each.is_measure else as_text(table.table.column(each.name)))
            for each in table.columns
        ]
        query = exp.select(*(value.as_(f"_{index}") for index, value in enumerate(values)))
        query = query.from_(table.table.node()).limit(min(_MAX_ROWS, _MAX_CELLS // len(values)))
        for each, found in zip(table.columns, table.table.backend.run(query).columns, strict=True):
            self._values[each] = [
                None if isinstance(value, float) and not math.isfinite(value) else value
                for value in found.to_pylist()
            ]

    def __getitem__(self, column: ColumnProfile) -> list[Any]:
        return self._values[column]

    def groups(self, by: Columns) -> list[list[int]]:
        """The numbers of the rows that share each value of these columns."""
        if by not in self._groups:
            found: dict[object, list[int]] = {}
            for row in range(len(next(iter(self._values.values())))):
                if None not in (key := tuple(self[each][row] for each in by)):
                    found.setdefault(key, []).append(row)
            self._groups[by] = list(found.values())
        return self._groups[by]

    def is_constant(self, column: ColumnProfile, by: Columns) -> bool:
        values = self[column]
        return all(values[row] == values[rows[0]] for rows in self.groups(by) for row in rows)

    def repeats_within(self, column: ColumnProfile, by: Columns, *, is_expected: bool) -> bool:
        """Whether the rows of a group nearly always agree, and more so than by chance."""
        values, pairs, misses = self[column], 0, 0
        firsts = []
        for rows in self.groups(by):
            filled = [values[row] for row in rows[:20] if values[row] is not None]
            firsts += filled[:1]
            pairs += len(filled[1:])
            misses += sum(value != filled[0] for value in filled)
            if misses > 3 + pairs / 10:
                return False
            if pairs > _MAX_PAIRS and len(firsts) > _MAX_PAIRS:
                break
        # How often two groups agree, with one case of each kind added for the sake of tiny tables.
        alike = sum(math.comb(count, 2) for count in Counter(firsts).values())
        chance = (alike + 1) / (math.comb(len(firsts), 2) + 2)
        if not pairs or misses > pairs * (1 - chance) / 10:
            return False
        return is_expected or (len(set(firsts)) > 1 and chance**pairs < _MAX_CHANCE)

    def series(self, column: ColumnProfile, by: Columns, time: ColumnProfile) -> list[list[float]]:
        """Each group's values in order of time."""
        values, times = self[column], self[time]
        return [
            [value for _, value in sorted(each)]
            for rows in self.groups(by)
            if (each := [(times[n], values[n]) for n in rows if None not in (times[n], values[n])])
        ]

    def stays_far_from_zero(self, column: ColumnProfile) -> bool:
        values = [value for value in self[column] if value is not None]
        return len(set(values)) > 2 * _MIN_STEPS and pstdev(values) < abs(fmean(values)) * 0.15


def carries_over(series: Sequence[Sequence[float]], *, may_have_seasons: bool) -> bool:
    """Whether each value starts from the one before, as a level does and an amount does not.

    A count of events follows its seasons, so it must keep closer than a measurement need.
    """
    steps = [(a, b) for each in series for a, b in pairwise(each) if a or b]
    if len(steps) < 2:
        return False
    if median(abs(b - a) / max(abs(a), abs(b)) for a, b in steps) < 0.05:
        return True
    if may_have_seasons:
        return never_falls(series)
    # Between independent values, the median step is about one standard deviation.
    spread = median(pstdev(each) for each in series)
    return len(steps) >= _MIN_STEPS and median(abs(b - a) for a, b in steps) < spread * 0.4


def never_falls(series: Sequence[Sequence[float]]) -> bool:
    steps = [b - a for each in series for a, b in pairwise(each)]
    rises = sum(step > 0 for step in steps)
    return rises >= _MIN_STEPS and sum(step < 0 for step in steps) <= rises / 50
