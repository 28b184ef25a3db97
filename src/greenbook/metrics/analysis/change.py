"""Comparing with earlier days, and what drove the change."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from greenbook.metrics.analysis.rows import Row
from greenbook.metrics.query import Cells

COMPARISON = ("previous_value", "change", "change_ratio")
DRIVERS = ("contribution", "mix_effect", "rate_effect")


class Sides(NamedTuple):
    """A ratio's numerator and denominator."""

    top: Cells
    bottom: Cells


def add_comparison(rows: Iterable[Row], earlier: Cells) -> None:
    for row in rows:
        before = row.more["previous_value"] = earlier.get((row.period, row.group))
        if before is not None and row.value is not None:
            row.more["change"] = row.value - before
            row.more["change_ratio"] = (row.value - before) / abs(before) if before else None


def add_contributions(peers: Iterable[Row]) -> None:
    for row in peers:
        row.more["contribution"] = (row.value or 0) - (row.more["previous_value"] or 0)


def add_mix_and_rate(peers: Sequence[Row], before: Sides, after: Sides) -> None:
    """Split a ratio's change so that the peers' contributions add up to it exactly.

    Mix is weight moving towards or away from a group that is above or below the whole. Rate is the
    group's own ratio changing. Both are taken at the midpoint of the two windows.
    """
    keys = [(row.period, row.group) for row in peers]
    tops, bottoms = (
        [[cells.get(key) or 0.0 for key in keys] for cells in pair]
        for pair in zip(before, after, strict=True)
    )
    totals = [math.fsum(side) for side in bottoms]
    if not all(totals):
        return
    whole = sum(math.fsum(side) / total for side, total in zip(tops, totals, strict=True)) / 2
    for place, row in enumerate(peers):
        (top0, top1), (bottom0, bottom1) = (
            [side[place] for side in pair] for pair in (tops, bottoms)
        )
        rates = [top / bottom for top, bottom in ((top0, bottom0), (top1, bottom1)) if bottom]
        weight_moved = bottom1 / totals[1] - bottom0 / totals[0]
        mix = weight_moved * (sum(rates) / len(rates) - whole) if rates else 0.0
        contribution = top1 / totals[1] - top0 / totals[0] - weight_moved * whole
        row.more |= {
            "contribution": contribution,
            "mix_effect": mix,
            "rate_effect": contribution - mix,
        }
