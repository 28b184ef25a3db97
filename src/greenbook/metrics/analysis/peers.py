"""Ranks, shares and distributions. Each compares a row with its peers, and never with a total."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean

from greenbook.metrics.analysis.rows import Row
from greenbook.metrics.errors import UnknownNameError
from greenbook.metrics.query import Cell, Group, Query
from greenbook.metrics.specs.model import OTHER

_QUANTILES = {"min": 0, "p25": 0.25, "median": 0.5, "p75": 0.75, "p90": 0.9, "max": 1}
DISTRIBUTION = ("percentile", "group_count", "mean", *_QUANTILES)


def check_within(query: Query) -> None:
    names = [name for crossed in query.slices for name in crossed]
    names += [use.label for use in query.segments] + ([query.by_entity] if query.by_entity else [])
    if query.within and query.within not in names:
        raise UnknownNameError("breakdown in this query called", query.within, names)


def peer_groups(rows: Iterable[Row], query: Query) -> list[list[Row]]:
    """Rows of one metric, period and breakdown, and of one value of `within`.

    A row that is a total over all but `within` has no peers, and is in no group.
    """
    groups: dict[object, list[Row]] = defaultdict(list)
    for row in rows:
        parts = _parts(row.group, query)
        if query.within and query.within not in parts:
            continue
        fixed = parts.pop(query.within or "", None)
        if parts:
            groups[row.metric, row.period, row.group.slice, row.group.segment, fixed].append(row)
    return list(groups.values())


def add_shares(groups: Iterable[list[Row]]) -> None:
    for peers in groups:
        total = math.fsum(row.value or 0 for row in peers)
        for row in peers:
            row.more["share"] = (row.value or 0) / total if total else None


def add_distributions(groups: Iterable[list[Row]], query: Query) -> None:
    for peers in groups:
        members = _members(peers, query)
        if values := sorted(row.value for row in members if row.value is not None):
            summary = {name: _quantile(values, share) for name, share in _QUANTILES.items()}
            summary |= {"group_count": len(values), "mean": fmean(values)}
            for row in members:
                row.more |= summary
                row.more["percentile"] = bisect_right(values, row.value or 0) / len(values)


def keep_ranked(rows: Sequence[Row], groups: Sequence[list[Row]], query: Query) -> list[Row]:
    """The first metric decides, and the others follow it. Ties go to the first label."""
    assert query.top
    sign = -1 if query.top > 0 else 1
    ranks: dict[Cell, int] = {}
    for peers in groups:
        if peers[0].metric == query.metrics[0]:
            ordered = sorted(_members(peers, query), key=lambda r: (sign * (r.value or 0), r.group))
            ranks |= {(r.period, r.group): n for n, r in enumerate(ordered[: abs(query.top)], 1)}
    kept = []
    for row in rows:
        if rank := ranks.get((row.period, row.group)):
            row.more["rank"] = rank
        if rank or not set(_parts(row.group, query)) - {query.within}:
            kept.append(row)
    return kept


def _parts(group: Group, query: Query) -> dict[str, tuple[str, ...]]:
    parts: dict[str, tuple[str, ...]] = {
        name: (value,) for name, value in zip(group.slice, group.slice_values, strict=True)
    }
    if group.segment:
        parts[group.segment] = group.segment_values
    if query.by_entity and group.entity is not None:
        parts[query.by_entity] = (group.entity,)
    return parts


def _members(peers: Iterable[Row], query: Query) -> list[Row]:
    """`(other)` is a remainder, so it has a share but no rank."""
    return [
        row
        for row in peers
        if row.value is not None
        and not math.isnan(row.value)
        and not any(
            set(values) == {OTHER}
            for name, values in _parts(row.group, query).items()
            if name != query.within
        )
    ]


def _quantile(ordered: Sequence[float], share: float) -> float:
    place = share * (len(ordered) - 1)
    low, high = ordered[math.floor(place)], ordered[math.ceil(place)]
    return low + (high - low) * (place % 1)
