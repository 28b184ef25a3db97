"""A table indexed for look-up, and the parts of it that a figure can be about."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

from greenbook.bots.query.figures.tables import ALWAYS, Column, Table
from greenbook.bots.query.figures.visible import plain
from greenbook.metrics import Range

Labels = frozenset[str]  # the keys of one row's labels
TOKEN = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")


def key_of(label: str) -> str:
    return " ".join(TOKEN.findall(plain(label).lower())) or label


class Grid:
    def __init__(self, table: Table) -> None:
        self.table = table
        self.cells: dict[tuple[Labels, Range, Column], float] = {}
        self.labels: dict[str, tuple[str, str]] = {}  # a key's dimension and spelling
        self.levels: dict[frozenset[str], dict[Labels, None]] = defaultdict(dict)  # by dimensions
        for row in table.rows:
            labels = self._keys(row.labels.items())
            self.levels[frozenset(row.labels)][labels] = None
            for column, number in row.values.items():
                if math.isfinite(number):
                    self.cells[labels, row.period, column] = float(number)
        self.filters = [self._keys((k, v) for v in each) for k, each in table.filters.items()]
        self.groups = {labels for level in self.levels.values() for labels in level}
        self.columns = list(dict.fromkeys(column for _, _, column in self.cells))
        self.periods = sorted({row.period for row in table.rows})
        self.current = sorted({row.period for row in table.rows if not row.is_earlier})

    def _keys(self, labels: Iterable[tuple[str, str]]) -> Labels:
        keys = {key_of(label): (dimension, label) for dimension, label in labels}
        self.labels |= keys
        return frozenset(keys)

    def peers(self, labels: Labels) -> list[Labels]:
        """The groups of the same breakdown."""
        return next((list(level) for level in self.levels.values() if labels in level), [])


@dataclass(frozen=True)
class Part:
    """One cell, or the sum of a column over some groups and periods."""

    grid: Grid
    groups: tuple[Labels, ...]
    periods: tuple[Range, ...]
    column: Column
    per: Column | None = None  # which it is divided by
    is_mean: bool = False

    @cached_property
    def number(self) -> float:
        """NaN if there is no such value."""
        cells = self._cells(self.column)
        is_rate = self.column.is_rate
        if not cells or (
            len(cells) > 1 and self.column.aspect not in ("", "share", "contribution")
        ):
            return math.nan
        if self.is_mean:
            return math.nan if self.per or self.column.aspect else sum(cells) / len(cells)
        if self.per:
            return math.nan if is_rate else sum(cells) / (sum(self._cells(self.per)) or math.nan)
        return math.nan if is_rate and len(cells) > 1 else sum(cells)

    def _cells(self, column: Column) -> list[float]:
        keys = ((group, period, column) for group in self.groups for period in self.periods)
        return [self.grid.cells[key] for key in keys if key in self.grid.cells]

    @property
    def unit(self) -> str:
        return "" if self.per and self.per.unit == self.column.unit else self.column.unit

    @property
    def is_total(self) -> bool:
        """Whether it is the whole of a table that has smaller parts."""
        grid, is_all = self.grid, len(self.groups) > 1 or not self.groups[0]
        is_all &= list(self.periods) == grid.current and not self.column.aspect
        return is_all and len(grid.groups) * len(grid.current) > 1

    @property
    def span(self) -> Range:
        return Range(self.periods[0].start, self.periods[-1].end)

    @cached_property
    def scope(self) -> frozenset[str]:
        """Its labels with its table's filters, to find the same rows in another table."""
        return frozenset().union(*self.groups, *self.grid.filters)

    def __str__(self) -> str:
        name = " ".join(filter(None, (self.column.name.strip(), self.column.aspect)))
        name = "mean " * self.is_mean + name + (f" per {self.per.name}" if self.per else "")
        labels = ", ".join(self.grid.labels[key][1][:60] for key in sorted(self.scope)[:6])
        text = f"the {name} of {labels}" if labels else f"the overall {name}"
        if self.span == ALWAYS:
            return text
        return f"{text} for {self.span.start.date()} to {(self.span.end - timedelta(1)).date()}"
