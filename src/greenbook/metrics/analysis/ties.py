"""Ties between the last rows that a ranking keeps and the first rows that it drops."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from greenbook.metrics.calendar import Calendar
from greenbook.metrics.naming import DIMENSION_PREFIX, KEY_PREFIX, column_names
from greenbook.metrics.query import Query
from greenbook.metrics.writing.display import period_name

TIE_COLUMNS = ("is_tied_out", "shared_rank", "last_tied")


@dataclass(frozen=True)
class Tie:
    """`count` groups or periods share `rank`, and `shown` of them are in the result."""

    rank: int
    count: int
    shown: int
    left_out: tuple[str, ...]  # the labels of the first few that are not shown
    scope: str  # the period or group that this ranking is in, if there are several

    def __str__(self) -> str:
        unnamed = self.count - self.shown - len(self.left_out)
        where = f" in {self.scope}" if self.scope else ""
        return (
            f"{self.count:,} tie for rank {self.rank:,}{where}, "
            f"and {self.shown:,} of them {'is' if self.shown == 1 else 'are'} shown. Left out: "
            f"{', '.join(self.left_out)}{f' and {unnamed:,} more' if unnamed else ''}."
        )


def without_tied_out(
    table: pa.Table, query: Query, calendar: Calendar
) -> tuple[pa.Table, list[Tie]]:
    assert query.ranking
    is_first_metric = pc.equal(table["metric_name"], query.metrics[0])
    by_ranking: dict[object, list[dict[str, Any]]] = defaultdict(list)
    names = column_names(query.dimensions)
    within = [names[query.within]] if query.within else []
    fixed = list(names.values()) if query.ranking.over == "periods" else within
    for row in table.filter(pc.and_(table["is_tied_out"], is_first_metric)).to_pylist():
        if query.ranks_means and row["period_start_date"] != table["period_start_date"][0].as_py():
            continue  # every period repeats the one ranking
        period = None if query.ranking.over == "periods" else row["period_start_date"]
        group = [row.get(prefix + n) for n in fixed for prefix in (DIMENSION_PREFIX, KEY_PREFIX)]
        by_ranking[period, row["slice_type"], row["segment_name"], *group].append(row)

    def described(row: dict[str, Any], dimensions: list[str], *, with_period: bool) -> str:
        start = row["period_start_date"] if with_period and query.unit else None
        period = start and period_name(start, query.period_type, calendar)
        labels = [row[DIMENSION_PREFIX + name] for name in dimensions]
        return " / ".join(each for each in (period, *labels) if each)

    ranks_periods, ties = query.ranking.over == "periods", []
    ranked = [name for name in names.values() if name not in fixed]
    for rows in by_ranking.values():
        rank, last = rows[0]["shared_rank"], rows[0]["last_tied"]
        left_out = tuple(described(row, ranked, with_period=ranks_periods) for row in rows)
        scope = described(rows[0], fixed, with_period=not (ranks_periods or query.ranks_means))
        ties.append(Tie(rank, last - rank + 1, query.ranking.count - rank + 1, left_out, scope))
    return table.filter(pc.invert(table["is_tied_out"])).drop_columns(list(TIE_COLUMNS)), ties
