"""The amounts that a row, or a pair of rows, can be said to show."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from greenbook.bots.query.figures.index import IndexedRow
from greenbook.bots.query.figures.parsing import Figure, FigureForm

_FRACTIONS = ("share", "previous_share", "share_change", "change_ratio", "percentile")
_COUNTS = ("rank", "group_count")
_CHANGES = ("change", "change_ratio", "contribution", "mix_effect", "rate_effect")
_DOLLARS = ("USD", "CAD", "AUD", "NZD", "SGD", "HKD", "MXN")


class AmountKind(Enum):
    level = auto()  # a plain value; if it is negative, the text must say so
    change = auto()  # a change over time; "up" and "down" must agree with its sign
    gap = auto()  # a difference between rows; it may be read from either side


@dataclass(frozen=True, slots=True)
class SupportedAmount:
    """A number that the results support, for a figure to be compared with."""

    value: float
    format: str | None  # a metric's format, or "times", "count" or "fraction"
    kind: AmountKind = AmountKind.level
    is_cell: bool = False  # whether the model was shown it, rounded to two decimals

    def in_form(self, figure: Figure) -> float | None:
        """The value in the figure's units, or None if it cannot be written in the figure's form."""
        unit, _, code = (self.format or "").partition(":")
        if not math.isfinite(self.value):
            return None
        match figure.form:
            case FigureForm.percent:
                return self.value * 100 if unit in ("percentage", "fraction", "ratio") else None
            case FigureForm.points:
                fits = unit == "percentage" and self.kind is not AmountKind.level
                return self.value * 100 if fits else None
            case FigureForm.money:
                is_dollar = figure.currency == "USD" and code in _DOLLARS
                fits = unit in ("currency", "") and (code in ("", figure.currency) or is_dollar)
            case FigureForm.times:
                fits = unit in ("times", "ratio", "")
            case FigureForm.ordinal:
                fits = unit == "count"
            case FigureForm.plain:
                fits = unit not in ("times", "percentage", "fraction") or figure.step < 0.05
        return self.value if fits else None

    def fits(self, figure: Figure, direction: int = 0) -> bool:
        """`direction` is 1 or -1 if the words by the figure say up or down."""
        value = self.in_form(figure)
        if value is None:
            return False
        # A model that was shown 4.3478 as 4.35 may round that to 4.4.
        shown = round(value, 2) if self.is_cell and figure.step > 0.01 else value
        if not (figure.matches(value) or figure.matches(shown)):
            return False
        if self.kind is AmountKind.gap or not figure.size:
            return True
        if self.kind is AmountKind.change:
            return (figure.sign or direction) * value >= 0
        return figure.sign * value > 0 if figure.sign else value > 0 or direction < 0


def cells(row: IndexedRow) -> Iterator[SupportedAmount]:
    if row.value is not None:
        yield SupportedAmount(row.value, row.format, is_cell=True)
    yield from (cell_amount(row, name, value) for name, value in row.extras.items())


def cell_amount(row: IndexedRow, column: str, value: float) -> SupportedAmount:
    format = "fraction" if column in _FRACTIONS else "count" if column in _COUNTS else row.format
    return SupportedAmount(
        value, format, AmountKind.change if column in _CHANGES else AmountKind.level, is_cell=True
    )


def differences(
    new: float, old: float, format: str | None, kind: AmountKind
) -> Iterator[SupportedAmount]:
    """The absolute difference, the relative difference and the ratio."""
    yield SupportedAmount(new - old, format, kind)
    if old:
        yield SupportedAmount((new - old) / abs(old), "fraction", kind)
        yield SupportedAmount(new / old, "times")


def share(part: float | None, whole: float | None) -> Iterator[SupportedAmount]:
    if part is not None and whole:
        yield SupportedAmount(part / whole, "fraction")
