"""For `share_of`: the query without that condition, whose values are the denominators."""

from dataclasses import replace

from greenbook.metrics.analysis.cells import Cells
from greenbook.metrics.plan import SET, Aggregates, ComputePlan
from greenbook.metrics.query import Query
from greenbook.metrics.sql.in_memory import fetch

SHARE_COMPARISON = ("previous_share", "share_change")


def whole_query(query: Query) -> Query:
    """It is not split by a field that `share_of` tests, or each such share would be 100%."""
    fields = {each.field for each in query.share_of}
    kept = (tuple(each for each in crossed if each not in fields) for crossed in query.breakdowns)
    return replace(
        query,
        breakdowns=tuple({frozenset(each): each for each in kept if each}.values()),
        by_entity=None if query.entity in fields else query.by_entity,
        share_of=(),
        ranking=None,
        within=None,
    )


class Whole:
    """`table` has `whole{n}` for the nth metric, and its groups are numbered as the part's are."""

    def __init__(self, part: Query, plan: ComputePlan, aggregates: list[Aggregates]) -> None:
        query, cells, sets = plan.query, Cells(plan, aggregates, []), part.grouping_sets
        self._query, self._keys = part, ["period"]
        # A group that has none of the part's rows gets a row too, since its share is zero.
        numbers = [sets.index(s) if s in sets else "NULL" for s in map(frozenset, query.levels)]
        columns = ["period", f"[{', '.join(map(str, numbers))}][level + 1]::INTEGER AS {SET}"]
        for n, dimension in enumerate(part.dimensions):
            if dimension not in query.dimensions:
                columns.append(f"NULL::VARCHAR AS label{n}, NULL::VARCHAR AS key{n}")
                columns.append(f"false AS is_other{n}")
                continue
            for name in ("label", "key", "is_other"):
                columns.append(f"{name}{query.dimensions.index(dimension)} AS {name}{n}")
                self._keys.append(f"{name}{n}")
        for n in range(len(query.metrics)):
            columns.append(f"value{n} AS whole{n}")
            columns += [f"previous{n} AS previous_whole{n}"] if query.compare else []
        select = f"SELECT {', '.join(columns)} FROM {cells.steps.last}"
        self.table = fetch(cells.steps.sql(select), cells.tables)

    def add_shares(self, cells: Cells) -> None:
        steps, shares = cells.steps, []
        for n in range(len(self._query.metrics)):
            share = f"coalesce(value{n}, 0) / nullif(whole.whole{n}, 0)"
            shares.append(f"{share} AS share_{n}")
            if self._query.compare:
                before = f"coalesce(previous{n}, 0) / nullif(whole.previous_whole{n}, 0)"
                shares.append(f"{before} AS previous_share_{n}")
                shares.append(f"{share} - {before} AS share_change_{n}")
        same = " AND ".join(f"part.{key} IS NOT DISTINCT FROM whole.{key}" for key in self._keys)
        steps.then(
            f"SELECT part.*, {', '.join(shares)} FROM {steps.last} part LEFT JOIN whole ON {same}"
        )
