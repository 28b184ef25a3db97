"""Which days feed each period, for comparisons and for running, rolling and shifted metrics."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from greenbook.metrics.calendar import MONTHS_IN, TICK, Calendar, Range, moved, shifted
from greenbook.metrics.query import Query
from greenbook.metrics.specs.model import Frame, Unit


class Lane(NamedTuple):
    """One way of looking at the periods. All of a table's lanes share one scan."""

    frame: Frame = Frame()
    is_earlier: bool = False


PLAIN = Lane()


def feeds(
    lane: Lane, query: Query, calendar: Calendar, data: Range
) -> Iterator[tuple[datetime, Range]]:
    """Each period's start, with the days that count towards it. `data` stands for an open end."""
    frame = lane.frame
    span = frame.rolling or frame.shift
    unit: Unit = query.unit or (span.unit if span else "day")
    window = Range(
        query.start or calendar.floor(data.start, unit),
        query.end or calendar.period_of(data.end - TICK, unit).end,
    )
    for period in calendar.periods(window, query.unit) if query.unit else [window]:
        days = Range(max(period.start, window.start), min(period.end, window.end))
        if frame.running == "window":
            days = Range(window.start, days.end)
        if lane.is_earlier:
            days = earlier(days, query)
        if days.start >= days.end:
            continue
        if frame.shift:
            days = shifted(days, -frame.shift.count, frame.shift.unit)
        if frame.rolling:
            days = Range(moved(days.end, -frame.rolling.count, frame.rolling.unit), days.end)
        elif frame.running == "all":
            days = Range(calendar.floor(data.start, "day"), days.end)
        elif frame.running and frame.running != "window":
            last = days.end - TICK
            days = Range(calendar.floor(last, frame.running), days.end)
        if days.start < days.end:
            yield period.start, days


def earlier(days: Range, query: Query) -> Range:
    """The days to compare with. A partial period meets the same part of the earlier one."""
    if isinstance(query.compare, Range):
        return query.compare
    if query.compare == "year":  # weeks keep their weekdays
        return shifted(days, -52, "week") if query.unit == "week" else shifted(days, -1, "year")
    if query.unit:
        return shifted(days, -1, query.unit)
    start, end = days
    months = (end.year - start.year) * MONTHS_IN["year"] + end.month - start.month
    if months and moved(start, months, "month") == end:
        return Range(moved(start, -months, "month"), start)
    return Range(start - (end - start), start)
