"""Which days count towards each period, for comparisons and for metrics that look back."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from greenbook.metrics.calendar import (
    MONTHS_IN,
    TICK,
    Calendar,
    Range,
    Unit,
    just_before,
    moved,
    shifted,
    short_text,
)
from greenbook.metrics.query import Query
from greenbook.metrics.specs.model import Frame


class TimeFrame(NamedTuple):
    """A rule for which days count in each period. All the rules for a table share one scan."""

    frames: tuple[Frame, ...] = ()  # from the outermost metric inwards
    is_earlier: bool = False


DEFAULT_TIME_FRAME = TimeFrame()


@dataclass(frozen=True)
class PartialPeriod:
    """A period that is counted only from `first_day` to `last_day`, inclusive."""

    period_start: str
    first_day: str
    last_day: str

    def __str__(self) -> str:
        return (
            f"The period starting {self.period_start} is partial: only {self.first_day} to "
            f"{self.last_day} is counted."
        )


class Timeline:
    """Maps periods to days. If a compared period is unfinished, both sides end at today's point."""

    def __init__(
        self,
        query: Query,
        calendar: Calendar,
        today: date,
        frames: list[Frame],
        data_range: Callable[[], Range],
        grain: Unit = "day",
    ) -> None:
        """`data_range` costs a query, so it is called only where the window is not enough.

        Data whose `grain` is a month or more cannot be cut after today. It is cut before the
        month, quarter or year that today is in.
        """
        self._query, self._calendar, self.data_range = query, calendar, data_range
        self._today = datetime.combine(today, time())
        self._grain = grain
        self._cut_at = (
            self._today + timedelta(1) if grain == "day" else Calendar().floor(self._today, grain)
        )
        self._rolling = next((frame.rolling.unit for frame in frames if frame.rolling), None)
        self.compares = bool(query.compare or any(frame.shift for frame in frames))

    def period_days(self, time_frame: TimeFrame) -> Iterator[tuple[datetime, Range]]:
        """Each period's start, with the days that count towards it."""
        query, window = self._query, self._window()
        for period in self._calendar.periods(window, query.unit) if query.unit else [window]:
            days, earlier = self._days_and_earlier_days(_overlap(period, window))
            if time_frame.frames and time_frame.frames[0].running == "window":
                days = Range(window.start, days.end)
                earlier = self._earlier(days)
            days = earlier if time_frame.is_earlier else days
            for frame in time_frame.frames:
                days = self._framed(days, frame) if days.start < days.end else days
            if days.start < days.end:
                yield period.start, days

    def covered(self, time_frames: list[TimeFrame], data: Range) -> list[tuple[int, datetime]]:
        """Each time frame's index with each period that is neither before nor after the data."""
        return [
            (number, period)
            for number, time_frame in enumerate(time_frames)
            for period, days in self.period_days(time_frame)
            if days.start < data.end and data.start < days.end
        ]

    def cut(self) -> Range | None:
        """Return the counted days of the unfinished period, if a comparison cut it short."""
        if not self.compares:
            return None
        unit, window = self._query.unit, self._window()
        whole = _overlap(self._calendar.period_of(self._today, unit), window) if unit else window
        days, _ = self._days_and_earlier_days(whole)
        return days if days != whole else None

    def counted(self, span: Range) -> tuple[Range, Range]:
        """The days of a span that are counted, and those that they are compared with."""
        if not self._query.unit:
            return self._days_and_earlier_days(span)
        if not self.compares:
            return span, span
        cut, last = self.cut(), self._calendar.period_of(span.end - TICK, self._query.unit)
        if cut and cut.end > last.start and not self._query.end:
            span = Range(span.start, cut.end)  # the earlier side runs that far, whatever the data
        elif cut and cut.end > last.start:
            span = Range(span.start, min(span.end, cut.end))
        elif not self._query.end:
            return span, self._earlier(Range(span.start, last.end))
        return span, self._earlier(span)

    def partial_periods(self) -> list[PartialPeriod]:
        query = self._query
        if not query.unit:
            return []
        cut = self.cut()
        edges = [query.start, cut and cut.start, query.end and query.end - TICK]
        found = []
        for period in dict.fromkeys(self._calendar.period_of(e, query.unit) for e in edges if e):
            days = _overlap(period, Range(query.start or period.start, query.end or period.end))
            if cut and period.start <= cut.start < period.end:
                days = cut
            if days != period:
                first, last = days.start.date(), (days.end - TICK).date()
                found.append(PartialPeriod(short_text(period.start), str(first), str(last)))
        return found

    def notes(self) -> list[str]:
        """Return notes on partial periods and on comparisons of unequal periods."""
        query, notes = self._query, list(map(str, self.partial_periods()))
        if not self.compares:
            return notes
        window, today = self._window(), self._today.date()
        if cut := self.cut():
            notes.append(
                f"Today is {today}, so {_text(cut)} is compared with the same part of the "
                "other period."
            )
        elif self._grain != "day" and window.start <= self._today < window.end:
            notes.append(
                f"The data has only whole {self._grain}s, so the unfinished {self._grain} from "
                f"{self._cut_at.date()} is compared with a finished one."
            )
        elif window.start <= self._today < window.end:
            notes.append(f"Today, {today}, is not over, so its period may still grow.")
        if query.unit and query.unit not in ("hour", "day") and not query.end:
            last_row = (self.data_range().end - TICK).date()
            end = cut.end if cut and self._today >= self.data_range().end - TICK else window.end
            if last_row < (end - TICK).date():
                notes.append(
                    f"The data ends on {last_row}, but its last period is compared up to "
                    f"{(end - TICK).date()}."
                )
        return notes

    def _window(self) -> Range:
        """Return the window. An open end extends to the edge of the data's first or last period."""
        query, calendar = self._query, self._calendar
        unit: Unit = query.unit or self._rolling or "day"
        return Range(
            query.start or calendar.floor(self.data_range().start, unit),
            query.end or calendar.period_of(self.data_range().end - TICK, unit).end,
        )

    def _days_and_earlier_days(self, days: Range) -> tuple[Range, Range]:
        """A period's days and those to compare with, both cut if either has today in it."""
        earlier = self._earlier(days)
        if not self.compares:
            return days, earlier
        if days.start < self._cut_at < days.end:
            own = Range(days.start, self._cut_at)
            if self._query.unit or self._query.compare in (None, "year"):
                return own, self._earlier(own)
            if other := _same_part(own, days, earlier):
                return own, other
        elif not self._query.unit and earlier.start < self._cut_at < earlier.end:
            other = Range(earlier.start, self._cut_at)
            if own_part := _same_part(other, earlier, days):
                return own_part, other
        return days, earlier

    def _earlier(self, days: Range) -> Range:
        """Return the days to compare with.

        A partial period gets the same part of the earlier one.
        """
        query = self._query
        if not query.compare:
            return days
        if isinstance(query.compare, Range):
            return query.compare
        if query.compare == "year":  # weeks keep their weekdays
            return shifted(days, -52, "week") if query.unit == "week" else shifted(days, -1, "year")
        if query.unit:
            return shifted(days, -1, query.unit)
        if months := _whole_months(days):
            return Range(moved(days.start, -months, "month"), days.start)
        return just_before(days)

    def _framed(self, days: Range, frame: Frame) -> Range:
        if frame.shift:
            days = shifted(days, -frame.shift.count, frame.shift.unit)
        if frame.rolling:
            return Range(moved(days.end, -frame.rolling.count, frame.rolling.unit), days.end)
        if frame.running == "all":
            return Range(self._calendar.floor(self.data_range().start, "day"), days.end)
        if frame.running and frame.running != "window":
            return Range(self._calendar.floor(days.end - TICK, frame.running), days.end)
        return days


def _overlap(one: Range, other: Range) -> Range:
    return Range(max(one.start, other.start), min(one.end, other.end))


def _whole_months(days: Range) -> int:
    """Return the range's length in months, or 0 if that is not a whole number."""
    months = _months_between(*days)
    return months if moved(days.start, months, "month") == days.end else 0


def _months_between(start: datetime, end: datetime) -> int:
    return (end.year - start.year) * MONTHS_IN["year"] + end.month - start.month


def _same_part(part: Range, whole: Range, other: Range) -> Range | None:
    """Return the part of `other` that matches `part` of `whole`. Unequal lengths give None."""
    if _whole_months(whole) and _whole_months(whole) == _whole_months(other):
        months = _months_between(whole.start, other.start)
        if moved(whole.start, months, "month") == other.start:
            return Range(other.start, min(moved(part.end, months, "month"), other.end))
    if whole.end - whole.start == other.end - other.start:
        return Range(other.start, other.start + (part.end - part.start))
    return None


def _text(days: Range) -> str:
    return f"{days.start.date()} to {(days.end - TICK).date()}"
