"""Chooses a result's charts from its shape: one for each metric, so that no axis has two units."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from greenbook.core.result_view import Chart, Series
from greenbook.core.text.printable import one_line
from greenbook.data.ad_hoc import AdHocResult
from greenbook.data.display.ad_hoc_points import ad_hoc_measures
from greenbook.data.display.points import Measure, Periods, Point, query_measures
from greenbook.data.narration.cells import listed
from greenbook.data.result import Result
from greenbook.metrics import format_value, moved

_MAX_CHARTS, _MAX_BARS, _MAX_ORDERED_BARS, _MAX_SIDE_BY_SIDE = 6, 12, 24, 4
_MAX_LINES, _MAX_PERIODS = 8, 4000


def charts_of(result: Result, *, plain: bool = False) -> list[Chart]:
    """`plain` is for the terminal, which draws no earlier values and no bars side by side."""
    if isinstance(result, AdHocResult):
        measures = ad_hoc_measures(result)
    else:
        measures = query_measures(result, _MAX_ORDERED_BARS if plain else None)
    drawn = (_chart(each, plain) for each in measures[: 1 if plain else _MAX_CHARTS])
    charts = list(filter(None, drawn))
    if charts and not plain and (more := len(measures[_MAX_CHARTS:])):
        note = "; ".join(filter(None, [charts[-1].note, f"{more} more not drawn"]))
        charts[-1] = replace(charts[-1], note=note)
    return charts


def _chart(measure: Measure, plain: bool) -> Chart | None:
    points = [
        replace(each, earlier=None) if plain and each.earlier is not None else each
        for each in measure.points
    ]
    if not (periods := measure.periods):
        return _bars(replace(measure, points=points), plain)
    dated = [each for each in points if each.period and 100 < each.period.year < 9000]
    starts = sorted({each.period for each in dated if each.period})
    notes = [*measure.notes, *["without rows that have no date"] * (len(dated) < len(points))]
    if partial := [periods.name(each) for each in starts if each in periods.partial]:
        notes.append(f"{listed(partial)} {'is' if len(partial) == 1 else 'are'} partial")
    measure = replace(measure, points=dated, notes=notes)
    if len(starts) > 2 and not periods.are_selected:
        return _lines(measure, periods, starts)
    if plain:
        return None
    if len(starts) == 1:
        return _bars(replace(measure, notes=[periods.name(starts[0]), *notes]), plain)
    named = [replace(e, group=(*e.group, periods.name(e.period))) for e in dated if e.period]
    return _bars(replace(measure, points=named), plain)


def _lines(measure: Measure, periods: Periods, starts: list[datetime]) -> Chart | None:
    """Every period has its place, so one without a row leaves a gap."""
    every = [starts[0]]
    while every[-1] < starts[-1]:
        every.append(moved(every[-1], 1, periods.unit))
        if len(every) > _MAX_PERIODS:
            return None
    groups: dict[tuple[str, ...], dict[datetime | None, Point]] = {}
    for point in measure.points:
        if point.value is not None:
            groups.setdefault(point.group, {})[point.period] = point
    if not groups:
        return None
    sizes = {name: sum(abs(e.value or 0) for e in own.values()) for name, own in groups.items()}
    kept = sorted(groups, key=lambda name: -sizes[name])[:_MAX_LINES]
    rows = {name: [groups[name].get(each) for each in every] for name in kept}
    cut = [f"the {len(kept)} largest of {len(groups):,}"] * (len(kept) < len(groups))
    labels, note = list(map(periods.name, every)), "; ".join([*cut, *measure.notes])
    return Chart(True, measure.title, labels, _series(rows, measure), measure.format, note)


def _bars(measure: Measure, plain: bool) -> Chart | None:
    points = [each for each in measure.points if each.value is not None]
    if not points:
        return None
    if len(points) == 1:
        return None if plain else _figure(measure, points[0])
    limit = _MAX_ORDERED_BARS if measure.is_ordered else _MAX_BARS
    outer = list(dict.fromkeys(each.group[:-1] for each in points))
    inner = list(dict.fromkeys(each.group[-1:] for each in points))
    is_compared = any(each.earlier is not None for each in points)
    is_a_grid = 1 < len(inner) <= _MAX_SIDE_BY_SIDE and 1 < len(outer) < len(points)
    rows: dict[tuple[str, ...], list[Point | None]]
    if is_a_grid and not (plain or is_compared):
        found, count, groups = {each.group: each for each in points}, len(outer), outer[:limit]
        rows = {name: [found.get(group + name) for group in groups] for name in inner}
    else:
        count, groups = len(points) + measure.more_values, [each.group for each in points[:limit]]
        rows = {(): list(points[:limit])}
    notes = [f"the first {len(groups)} of {count:,}"] * (len(groups) < count)
    if empty := len(measure.points) - len(points) + measure.more_empty:
        notes.append(f"without {empty:,} with no value")
    labels, note = list(map(_label, groups)), "; ".join([*notes, *measure.notes])
    return Chart(False, measure.title, labels, _series(rows, measure), measure.format, note)


def _figure(measure: Measure, point: Point) -> Chart:
    notes = list(measure.notes)
    if point.value is not None and point.earlier is not None:
        notes.insert(0, _change(point.value, point.earlier, measure))
    series = [_values("", [point.value], measure)]
    label, note = _label(point.group), "; ".join(notes)
    return Chart(False, measure.title, [label], series, measure.format, note)


def _change(value: float, earlier: float, measure: Measure) -> str:
    if measure.show(value) == measure.show(earlier):
        return "no change"
    way = "up" if value > earlier else "down"
    # A percentage of a percentage is misread as points, and one of a loss means nothing.
    if earlier > 0 and measure.format != "percentage":
        way += f" {format_value(abs(value / earlier - 1), 'percentage')}"
    return f"{way} from {measure.show(earlier)}"


def _series(rows: dict[tuple[str, ...], list[Point | None]], measure: Measure) -> list[Series]:
    """A single series is followed by its earlier values, if it has any."""
    series = [
        _values(_label(group), [e.value if e else None for e in own], measure)
        for group, own in rows.items()
    ]
    earlier = [each.earlier if each else None for each in next(iter(rows.values()))]
    if len(series) > 1 or all(each is None for each in earlier):
        return series
    before = replace(_values("Earlier period", earlier, measure), is_earlier=True)
    return [replace(series[0], name=series[0].name or "This period"), before]


def _values(name: str, values: Sequence[float | None], measure: Measure) -> Series:
    shown = ["" if each is None else measure.show(each) for each in values]
    return Series(name, values, shown)


def _label(group: tuple[str, ...]) -> str:
    return " / ".join(one_line(each, 80) for each in group)
