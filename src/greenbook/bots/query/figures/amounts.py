"""The amounts that a row, or a pair of rows, can honestly be said to show."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from greenbook.bots.query.figures.ledger import Entry
from greenbook.bots.query.figures.reading import Figure, Form

_FRACTIONS = ("share", "change_ratio", "percentile")
_COUNTS = ("rank", "group_count")
_MOVES = ("change", "change_ratio", "contribution", "mix_effect", "rate_effect")
_DOLLARS = ("USD", "CAD", "AUD", "NZD", "SGD", "HKD", "MXN")


class Sense(Enum):
    level = auto()  # its sign must be shown or said
    move = auto()  # over time, so "up" and "down" must agree with it
    gap = auto()  # between rows, which can be read from either side


@dataclass(frozen=True, slots=True)
class Amount:
    value: float
    format: str | None  # a metric's, or "times", "count" or "fraction"
    sense: Sense = Sense.level

    def in_form(self, figure: Figure) -> float | None:
        """The value in the figure's units, if the form suits it."""
        kind, _, code = (self.format or "").partition(":")
        if not math.isfinite(self.value):
            return None
        match figure.form:
            case Form.percent:
                return self.value * 100 if kind in ("percentage", "fraction", "ratio") else None
            case Form.points:
                fits = kind == "percentage" and self.sense is not Sense.level
                return self.value * 100 if fits else None
            case Form.money:
                is_dollar = figure.currency == "USD" and code in _DOLLARS
                fits = kind in ("currency", "") and (code in ("", figure.currency) or is_dollar)
            case Form.times:
                fits = kind in ("times", "ratio", "")
            case Form.ordinal:
                fits = kind == "count"
            case Form.plain:
                fits = kind not in ("times", "percentage", "fraction") or figure.step < 0.05
        return self.value if fits else None

    def fits(self, figure: Figure, way: int = 0) -> bool:
        """`way` is 1 or -1 if the words by the figure say up or down."""
        value = self.in_form(figure)
        if value is None or not figure.shows(value):
            return False
        if self.sense is Sense.gap or not figure.size:
            return True
        if self.sense is Sense.move:
            return (figure.sign or way) * value >= 0
        return figure.sign * value > 0 if figure.sign else value > 0 or way < 0


def cells(entry: Entry) -> Iterator[Amount]:
    if entry.value is not None:
        yield Amount(entry.value, entry.format)
    for name, value in entry.more.items():
        own = "fraction" if name in _FRACTIONS else "count" if name in _COUNTS else entry.format
        yield Amount(value, own, Sense.move if name in _MOVES else Sense.level)


def differences(new: float, old: float, format: str | None, sense: Sense) -> Iterator[Amount]:
    yield Amount(new - old, format, sense)
    if old:
        yield Amount((new - old) / abs(old), "fraction", sense)
        yield Amount(new / old, "times")


def share(part: float | None, whole: float | None) -> Iterator[Amount]:
    if part is not None and whole:
        yield Amount(part / whole, "fraction")
