"""Builds the final table from aggregates, by applying each option of the query in turn."""

from datetime import datetime

import pyarrow as pa

from greenbook.metrics.analysis.cells import Cells
from greenbook.metrics.analysis.layout import layout_sql
from greenbook.metrics.analysis.peers import COMPARISON, DISTRIBUTION, DRIVERS, Peers
from greenbook.metrics.analysis.ties import TIE_COLUMNS, Tie, without_tied_out
from greenbook.metrics.analysis.whole import SHARE_COMPARISON, Whole
from greenbook.metrics.plan import Aggregates, ComputePlan, Members
from greenbook.metrics.sql.in_memory import fetch, one_of


def build_result(
    plan: ComputePlan,
    aggregates: list[Aggregates],
    members: list[Members],
    periods: list[datetime],
    whole: Whole | None,
) -> tuple[pa.Table, list[Tie]]:
    """Return the result's table and its ties. `periods` lists the periods that `fill` adds."""
    cells = Cells(plan, aggregates, periods, whole.table if whole else None, members)
    query, steps, peers = plan.query, cells.steps, Peers(plan.query, cells)
    if whole:
        whole.add_shares(cells)
    for n, name in enumerate(query.metrics):
        if query.compare:
            peers.add_comparison(n)
        if ratio := plan.ratios.get(name):
            peers.add_mix_and_rate(ratio, n)
        elif query.drivers:
            peers.add_contribution(n)
        if query.share:
            peers.add_share(n)
        if query.average:
            peers.add_mean(n)
    # This follows the shares, which are of all the rows, and comes before the ranks.
    if query.having:
        steps.keep(_having(plan, cells))
    if query.count:
        # A group that `fill` added to a period was not there, unless a threshold picks it out.
        skips_filled = query.dimensions and not query.having
        found = (
            cells.found(plan.formulas[name]) if skips_filled else f"has{n}"
            for n, name in enumerate(query.metrics)
        )
        peers.add_count(" OR ".join(found))
    for n in range(len(query.metrics)) if query.distribution else ():
        peers.add_distribution(n)
    if query.ranking:
        peers.keep_ranked()
    more = [
        *(COMPARISON if query.compare else ()),
        *(DRIVERS if query.drivers else ()),
        *(["share"] if query.share or whole else ()),
        *(SHARE_COMPARISON if query.compare and whole else ()),
        *(["mean"] if query.average else ()),
        *(["group_count"] if query.count else ()),
        *(DISTRIBUTION if query.distribution else ()),
        *(["rank"] if query.ranking else ()),
    ]
    select = layout_sql(plan, steps.last, more, TIE_COLUMNS if query.ranking else ())
    table = fetch(steps.sql(select), cells.tables)
    return without_tied_out(table, query, plan.calendar) if query.ranking else (table, [])


def _having(plan: ComputePlan, cells: Cells) -> str:
    """Return the SQL condition for `having`. It spares totals, unless every row is a total."""
    query, tests = plan.query, []
    for wanted in query.having:
        # Sums of floats are a little off, which must not decide a test at its very limit.
        value = f"printf('%.13g', {cells.value(plan.formulas[str(wanted.field)])})::DOUBLE"
        numbers = ", ".join(f"'{number!r}'::DOUBLE" for number in wanted.values)
        tests.append(f"{value} {wanted.operator} ({numbers})")
    totals = [0] if query.breakdowns and not query.entity else []
    return f"{one_of('level', totals)} OR ({' AND '.join(tests)})"
