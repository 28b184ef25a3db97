"""Comparing with earlier days, and what drove the change."""

from greenbook.metrics.analysis.cells import Cells
from greenbook.metrics.analysis.peers import Peers
from greenbook.metrics.formula import Formula

COMPARISON = ("previous_value", "change", "change_ratio")
DRIVERS = ("contribution", "mix_effect", "rate_effect")


def add_comparison(cells: Cells, n: int) -> None:
    cells.steps.add({f"previous_value_{n}": f"previous{n}"})
    change = f"value{n} - previous_value_{n}"
    cells.steps.add(
        {
            f"change_{n}": change,
            f"change_ratio_{n}": f"({change}) / nullif(abs(previous_value_{n}), 0)",
        }
    )


def add_contribution(cells: Cells, peers: Peers, n: int) -> None:
    change = f"coalesce(value{n}, 0) - coalesce(previous{n}, 0)"
    cells.steps.add(
        {
            f"contribution_{n}": f"CASE WHEN {peers.exist} THEN {change} END",
            f"mix_effect_{n}": "NULL::DOUBLE",
            f"rate_effect_{n}": "NULL::DOUBLE",
        }
    )


def add_mix_and_rate(cells: Cells, peers: Peers, ratio: tuple[Formula, Formula], n: int) -> None:
    """Split a ratio's change so that the peers' contributions add up to it exactly.

    Mix is weight moving towards or away from a group that is above or below the whole. Rate is the
    group's own ratio changing. Both are taken at the midpoint of the two windows.
    """
    steps = cells.steps
    own = {
        f"{part}_{side}{n}": f"coalesce({cells.value(formula, side)}, 0)"
        for part, formula in zip(("top", "bottom"), ratio, strict=True)
        for side in ("earlier", "now")
    }
    top0, top1, bottom0, bottom1 = own
    steps.add(own)
    steps.add({f"all_{name}": f"fsum({name}) OVER ({peers.partition})" for name in own})
    weight0, weight1 = (f"nullif(all_{name}, 0)" for name in (bottom0, bottom1))
    rate0, rate1 = f"{top0} / nullif({bottom0}, 0)", f"{top1} / nullif({bottom1}, 0)"
    whole, moved = f"whole{n}", f"weight_moved{n}"
    shift = f"{bottom1} / {weight1} - {bottom0} / {weight0}"
    steps.add(
        {
            whole: f"(all_{top0} / {weight0} + all_{top1} / {weight1}) / 2",
            moved: f"CASE WHEN {peers.exist} THEN {shift} END",
        }
    )
    rate = f"coalesce(({rate0} + {rate1}) / 2, {rate0}, {rate1}, {whole})"
    steps.add(
        {
            f"contribution_{n}": f"{top1} / {weight1} - {top0} / {weight0} - {moved} * {whole}",
            f"mix_effect_{n}": f"{moved} * ({rate} - {whole})",
        }
    )
    steps.add({f"rate_effect_{n}": f"contribution_{n} - mix_effect_{n}"})
