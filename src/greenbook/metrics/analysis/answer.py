"""From aggregates to the final table: each option in its turn."""

from datetime import datetime

import pyarrow as pa

from greenbook.metrics.analysis import change, peers
from greenbook.metrics.analysis.derive import cells_of, when_empty
from greenbook.metrics.analysis.rows import Row, to_table
from greenbook.metrics.errors import QueryError
from greenbook.metrics.plan import MOST_ROWS, Aggregates, Plan


def answer(plan: Plan, aggregates: Aggregates, periods: list[datetime]) -> pa.Table:
    """`periods` are those to fill."""
    query = plan.query
    rows = [row for name in query.metrics for row in _rows_of(name, plan, aggregates, periods)]
    compares_peers = query.share or query.distribution or query.drivers or query.top
    groups = peers.peer_groups(rows, query) if compares_peers else []
    more: list[str] = list(change.COMPARISON) if query.compare else []
    if query.drivers:
        more += change.DRIVERS
        _add_drivers(groups, plan, aggregates)
    if query.share:
        more.append("share")
        peers.add_shares(groups)
    if query.distribution:
        more += peers.DISTRIBUTION
        peers.add_distributions(groups, query)
    if query.top:
        more.append("rank")
        rows = peers.keep_ranked(rows, groups, query)
    formats = {name: plan.specs.get_metric(name).format for name in query.metrics}
    return to_table(rows, query, formats, more)


def _rows_of(name: str, plan: Plan, aggregates: Aggregates, periods: list[datetime]) -> list[Row]:
    query, formula = plan.query, plan.formulas[name]
    cells = cells_of(formula, aggregates)
    earlier = cells_of(formula, aggregates, earlier=True) if query.compare else {}
    # A group that has vanished may be the very cause of a change.
    expected = list(earlier) if query.drivers else []
    groups = {group for _, group in cells} if periods else set()
    if len(groups) * len(periods) > MOST_ROWS:
        raise QueryError(f"Filling would make over {MOST_ROWS:,} rows. Use a longer period.")
    expected += [(period, group) for group in groups for period in periods]
    if expected:
        cells = dict.fromkeys(expected, when_empty(formula)) | cells
    rows = [Row(name, period, group, value) for (period, group), value in cells.items()]
    if query.compare:
        change.add_comparison(rows, earlier)
    return rows


def _add_drivers(groups: list[list[Row]], plan: Plan, aggregates: Aggregates) -> None:
    sides = {
        name: [
            change.Sides(*(cells_of(side, aggregates, earlier=earlier) for side in ratio))
            for earlier in (True, False)
        ]
        for name, ratio in plan.ratios.items()
    }
    for rows in groups:
        if ratio := sides.get(rows[0].metric):
            change.add_mix_and_rate(rows, *ratio)
        else:
            change.add_contributions(rows)
