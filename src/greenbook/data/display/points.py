"""The numbers of any result in one shape, from which its charts are chosen."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from greenbook.data.narration.cells import spoken
from greenbook.data.narration.scope import missing_days
from greenbook.data.result import QueryResult, Row
from greenbook.metrics import PERIOD_UNITS, TIME_DIMENSIONS, Unit, format_value, period_name


@dataclass(frozen=True)
class Point:
    period: datetime | None
    group: tuple[str, ...]
    value: float | None
    earlier: float | None = None


@dataclass(frozen=True)
class Periods:
    unit: Unit
    name: Callable[[datetime], str]
    are_selected: bool = False  # by a ranking or a threshold, so that they are no trend
    partial: Sequence[datetime] = ()


@dataclass(frozen=True)
class Measure:
    """Numbers in one unit, in the result's order. Totals are among them only if nothing else is."""

    title: str
    format: str | None
    show: Callable[[float], str]
    points: Sequence[Point]
    periods: Periods | None = None
    is_ordered: bool = False  # the groups have an order of their own, as weekdays do
    notes: Sequence[str] = ()
    more_values: int = 0  # these two count the rows that `points` leaves out
    more_empty: int = 0


def query_measures(result: QueryResult, max_bars: int | None = None) -> list[Measure]:
    """With `max_bars`, a large result without periods gets only the points that can be drawn."""
    request = result.facts.request
    if request.drivers:
        breakdowns = [result.details]
    else:
        breakdowns = finest_rows(result) if result.dimensions else [result.ranked_totals]
    return [
        _measure(own, result, max_bars)
        for rows in breakdowns
        for metric in request.metrics
        if (own := [row for row in rows if row["metric_name"] == metric])
    ]


def finest_rows(result: QueryResult) -> list[list[Row]]:
    """The rows of each breakdown that is no total of another. `compute` can ask for several."""
    if result.details:
        return [result.details]
    levels: dict[frozenset[str], list[Row]] = {}
    for row in sorted(result.rows, key=lambda row: -(row["metric_value"] or 0)):
        levels.setdefault(frozenset(result.labels_of(row)), []).append(row)
    return [rows for own, rows in levels.items() if own and not any(own < e for e in levels)]


def finite(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def _measure(rows: list[Row], result: QueryResult, max_bars: int | None) -> Measure:
    request, first = result.facts.request, rows[0]
    title, format = spoken(first["metric_name"]), first["metric_format"]
    column, earlier, names = "metric_value", "previous_value", list(result.labels_of(first))
    if request.drivers:
        title, column, earlier, names = f"parts in the change of {title}", "contribution", "", []
    elif request.share_of:
        title, column, earlier = f"share of {title}", "share", "previous_share"
        format = "percentage"
    title += ", running total" * request.running
    title += f" by {' and '.join(map(spoken, names))}" * bool(names)
    is_ranked = bool(request.ranking or request.order)
    order = TIME_DIMENSIONS.get(names[0], ()) if names and not is_ranked else ()
    if order:
        places = {label: index for index, label in enumerate(order)}
        rows = sorted(rows, key=lambda row: places.get(result.labels_of(row)[names[0]], len(order)))
    periods = _periods(result)

    def point(row: Row) -> Point:
        start, labels = row["period_start_date"], result.labels_of(row)
        group = tuple(labels.values())
        if request.drivers:  # each breakdown explains the whole change, and several may be here
            group = (" / ".join(f"{spoken(name)}: {label}" for name, label in labels.items()),)
        period = datetime.fromisoformat(start) if periods and start else None
        return Point(period, group, finite(row[column]), finite(row.get(earlier)))

    show = partial(format_value, format=format)
    # A period in which the data stops would look like a fall.
    gaps = missing_days(result, first["metric_name"]) if periods else ""
    notes = [gaps[0].lower() + gaps[1:-1]] if gaps else []
    measure = Measure(title, format, show, (), periods, bool(order), notes)
    if max_bars and not periods:
        valued = [row for row in rows if finite(row[column]) is not None]
        more, empty = len(valued[max_bars:]), len(rows) - len(valued)
        rows, measure = valued[:max_bars], replace(measure, more_values=more, more_empty=empty)
    return replace(measure, points=list(map(point, rows)))


def _periods(result: QueryResult) -> Periods | None:
    facts, request = result.facts, result.facts.request
    if not (unit := PERIOD_UNITS[request.period]):
        return None
    ranking = request.ranking
    ranks_periods = ranking and (ranking.over == "periods" or not result.dimensions)
    return Periods(
        unit,
        partial(period_name, period_type=request.period, calendar=facts.calendar, short=True),
        bool(ranks_periods or (request.having and not result.dimensions)),
        [datetime.fromisoformat(start) for start in facts.partial_periods],
    )
