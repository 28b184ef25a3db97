"""A chart as a Vega-Lite spec.

Labels are looked up by position, and never become a field's name or part of an expression. Periods
are positions too, so no time zone can move them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

from greenbook.core.result_view import Chart
from greenbook.core.text.printable import one_line
from greenbook.data.narration.cells import capital
from greenbook.metrics import format_value

Theme = Literal["light", "dark"]
Spec = dict[str, Any]

_FONT = "Helvetica, Arial, Liberation Sans, sans-serif"
_LETTER = 6.8  # pixels for a character of a label, on the generous side
_PLOT_HEIGHT, _AXIS_WIDTH, _MAX_DOTS = 220, 64, 31
_BAR_WIDTH, _FIGURE_WIDTH, _FIGURE_HEIGHT = 64, 220, 92


@dataclass(frozen=True)
class Colours:
    paper: str
    ink: str
    faint: str
    grid: str
    earlier: str
    negative: str
    series: Sequence[str]


COLOURS = {
    "light": Colours(
        *("#ffffff", "#1d2420", "#5b675f", "#e4eae6", "#a9b4ad", "#c8504a"),
        ("#1f8552", "#3b76c9", "#e08a1e", "#9558c4", "#d1495b", "#2ab0bd", "#8a6a3b", "#e583b8"),
    ),
    "dark": Colours(
        *("#131815", "#e1e8e3", "#9aa89f", "#2b352f", "#6a776f", "#ee837c"),
        ("#52c088", "#6fa5f0", "#f0ab4f", "#bd8ee6", "#ee7585", "#5fd4de", "#bfa070", "#f5b0d6"),
    ),
}


def chart_spec(chart: Chart, width: int, colours: Colours, *, titled: bool) -> Spec:
    rows = [
        {"at": at, "series": number, "value": value, "shown": shown}
        for number, series in enumerate(chart.series)
        for at, (value, shown) in enumerate(zip(series.values, series.shown, strict=True))
    ]
    ticks = _ticks([v for e in chart.series for v in e.values if v is not None])
    marks = (_lines if chart.is_line else _bars)(chart, rows, ticks, width, colours)
    lookups = {
        "labels": list(chart.labels),
        "names": [each.name for each in chart.series],
        "ticks": ticks,
        "tickLabels": _tick_labels(ticks, chart.format),
    }
    title, note = _headings(chart)
    if len(chart.series) == 1 and chart.series[0].name:
        title += f": {chart.series[0].name}"
    heading = {"text": title, "subtitle": note} if titled else _small(note, colours)
    return {
        **_frame(width, colours),
        **({"title": heading} if titled or note else {}),
        "params": [{"name": name, "value": value} for name, value in lookups.items()],
        **marks,
    }


def figures_spec(charts: Sequence[Chart], width: int, colours: Colours, *, titled: bool) -> Spec:
    """Single numbers, drawn large and side by side."""
    across = max(1, min(len(charts), width // _FIGURE_WIDTH))
    room, layers = (width - 8) // across, []
    size = min(36, int(room * 1.5 / max(len(each.series[0].shown[0]) for each in charts)))
    for index, chart in enumerate(charts):
        row, column = divmod(index, across)
        title, figure, note = figure_texts(chart)
        for text, y, style in (
            (title if titled or len(charts) > 1 else "", 14, {"fontSize": 13}),
            (figure, 54, {"fontSize": size, "fontWeight": "bold", "color": colours.ink}),
            (note, 76, {"fontSize": 13}),
        ):
            place = {"x": column * room, "y": row * _FIGURE_HEIGHT + y, "limit": room - 8}
            mark = {"type": "text", "align": "left", "baseline": "alphabetic", **place}
            layers.append(
                {
                    "data": {"values": [{"text": text}]},
                    "mark": {**mark, "color": colours.faint, **style},
                    "encoding": {"text": {"field": "text"}},
                }
            )
    height = math.ceil(len(charts) / across) * _FIGURE_HEIGHT - 8
    return {**_frame(width, colours), "height": height, "layer": layers}


def figure_texts(chart: Chart) -> tuple[str, str, str]:
    """What stands over a single number, the number, and what stands under it."""
    title, note = _headings(chart)
    return ": ".join(filter(None, [title, *chart.labels])), chart.series[0].shown[0], note


def caption_spec(lines: Sequence[str], width: int, colours: Colours) -> Spec:
    empty = {"data": {"values": []}, "mark": "point", "height": 1}
    return {**_frame(width, colours), "title": {**_small(lines, colours), "offset": 0}, **empty}


def _headings(chart: Chart) -> tuple[str, str]:
    return capital(one_line(chart.title, 200)), capital(one_line(chart.note, 200))


def _small(text: str | Sequence[str], colours: Colours) -> Spec:
    return {"text": text, "fontSize": 12, "fontWeight": "normal", "color": colours.faint}


def _frame(width: int, colours: Colours) -> Spec:
    labels = {"labelColor": colours.faint, "labelFontSize": 12, "title": None}
    return {
        "width": width,
        "autosize": {"type": "fit-x", "contains": "padding"},
        "padding": 4,
        "background": None,
        "config": {
            "font": _FONT,
            "aria": False,
            "view": {"stroke": None},
            "axis": {
                **labels,
                "domain": False,
                "ticks": False,
                "grid": False,
                "labelPadding": 8,
                "gridColor": colours.grid,
                "tickColor": colours.earlier,
                "labelAngle": 0,
            },
            "legend": {**labels, "orient": "top", "offset": 10, "columnPadding": 14},
            "title": {
                "anchor": "start",
                "fontSize": 15,
                "color": colours.ink,
                "offset": 12,
                "subtitleColor": colours.faint,
                "subtitleFontSize": 12,
                "limit": width - 8,
            },
        },
    }


def _lines(
    chart: Chart, rows: list[Spec], ticks: list[float], width: int, colours: Colours
) -> Spec:
    count = len(chart.labels)
    for row in rows:
        near = chart.series[row["series"]].values[max(row["at"] - 1, 0) : row["at"] + 2]
        # A value between two gaps has no line to show it.
        is_alone = sum(each is not None for each in near) == 1
        row["dot"] = is_alone or (count <= _MAX_DOTS and len(chart.series) <= 2)
    fitting = max(2, int((width - _AXIS_WIDTH) / (_longest(chart.labels) * 1.25 + 12)))
    step = math.ceil(count / fitting)
    step = next((each for each in (1, 2, 3, 4, 6, 12, 24) if each >= step), step)
    x = {
        "field": "at",
        "type": "quantitative",
        "scale": {"domain": [0, count - 1], "nice": False, "padding": 8},
        "axis": {
            "values": list(range(0, count, min(step, count - 1))),
            "labelExpr": "labels[datum.value]",
            "labelFlush": False,
            "ticks": True,
            "labelPadding": 4,
        },
    }
    line = {"type": "line", "strokeWidth": 2 if count < 200 else 1.2, "strokeJoin": "round"}
    layers = [
        {
            "transform": [{"filter": {"field": "series", "equal": number}}],
            "mark": {**line, "strokeDash": [5, 4] if series.is_earlier else [1, 0]},
        }
        for number, series in reversed(list(enumerate(chart.series)))
    ]
    dot = {"type": "circle", "size": 30 if count < 200 else 14, "opacity": 1}
    return {
        "height": _PLOT_HEIGHT,
        "data": {"values": rows},
        "encoding": {"x": x, "y": _value_axis(ticks), "color": _colour(chart, width, colours)},
        "layer": [*layers, {"transform": [{"filter": "datum.dot"}], "mark": dot}],
    }


def _bars(chart: Chart, rows: list[Spec], ticks: list[float], width: int, colours: Colours) -> Spec:
    count, sides = len(chart.labels), len(chart.series)
    slot, figures = (width - _AXIS_WIDTH) / count, _longest([row["shown"] for row in rows])
    # Labels never slant: where they do not fit under upright bars, the bars lie down.
    upright = _longest(chart.labels) + 4 < slot and (figures * sides < slot * 0.8 or count > 12)
    along, across = ("x", "y") if upright else ("y", "x")
    label_room = slot if upright else width * 0.34
    value = _value_axis(ticks)
    gap = max(0.3, 1 - max(_BAR_WIDTH, figures) * sides / slot) if upright else 0.3
    if upright:
        # Grid lines would strike through the figures, which say the same more exactly.
        value["axis"]["grid"] = figures * sides >= slot
    else:
        value["axis"] |= {"labelOverlap": True, "labelSeparation": 8, "labelFlush": False}
        # The scale runs on far enough for the longest bar's figure.
        room = width - min(_longest(chart.labels), label_room) - 20
        low, high = ticks[0], max(0, *(row["value"] or 0 for row in rows))
        needed = low + (high - low) * room / max(room - figures - 6, room / 4)
        value["scale"]["domain"] = [low, max(ticks[-1], needed)]
    encoding = {
        along: {
            "field": "at",
            "type": "ordinal",
            "scale": {"domain": list(range(count)), "paddingInner": gap, "paddingOuter": gap / 2},
            "axis": {
                "labelExpr": "labels[datum.value]",
                "labelLimit": label_room,
                "labelColor": colours.ink,
            },
        },
        across: value,
    }
    if sides > 1:
        encoding[f"{along}Offset"] = {"field": "series", "type": "ordinal"}
    loss = {"condition": {"test": "datum.value < 0", "value": colours.negative}}
    colour = _colour(chart, width, colours) if sides > 1 else {**loss, "value": colours.series[0]}
    layers: list[Spec] = [
        {"mark": {"type": "bar", "cornerRadius": 2}, "encoding": {"color": colour}}
    ]
    if not upright or figures * sides < slot:
        # A negative bar's figure stands across the zero line, where it meets no label.
        beside = {"baseline": "bottom", "dy": -4} if upright else {"align": "left", "dx": 5}
        layers.append(
            {
                "transform": [{"calculate": "max(datum.value, 0)", "as": "end"}],
                "mark": {"type": "text", "color": colours.ink, "fontSize": 11.5, **beside},
                "encoding": {"text": {"field": "shown"}, across: {**value, "field": "end"}},
            }
        )
    return {
        "height": _PLOT_HEIGHT if upright else count * (28 if sides == 1 else 20 * sides),
        "data": {"values": [row for row in rows if row["value"] is not None]},
        "encoding": encoding,
        "layer": layers,
    }


def _value_axis(ticks: list[float]) -> Spec:
    return {
        "field": "value",
        "type": "quantitative",
        "stack": None,
        "scale": {"domain": [ticks[0], ticks[-1]], "nice": False, "zero": False},
        "axis": {
            "values": ticks,
            "grid": True,
            "labelExpr": "tickLabels[indexof(ticks, datum.value)]",
        },
    }


def _colour(chart: Chart, width: int, colours: Colours) -> Spec:
    own = zip(chart.series, colours.series, strict=False)
    entry = min(_longest([each.name for each in chart.series]), 170)
    legend = {
        "labelExpr": "names[datum.value]",
        "labelLimit": 170,
        "symbolType": "circle",
        "symbolStrokeWidth": 0,
        "columns": max(1, int((width - _AXIS_WIDTH) / (entry + 30))),
    }
    return {
        "field": "series",
        "type": "nominal",
        "scale": {
            "domain": list(range(len(chart.series))),
            "range": [colours.earlier if series.is_earlier else colour for series, colour in own],
        },
        "legend": legend if len(chart.series) > 1 else None,
    }


def _ticks(values: list[float]) -> list[float]:
    """Round numbers that span the values. They include zero, or a small change would look large."""
    low, high = min(0, *values), max(0, *values)
    rough = high / 5 - low / 5 or 1
    if all(each % 1 == 0 for each in values):
        rough = max(rough, 1)
    power = Decimal(10) ** math.floor(math.log10(rough))
    step = next(power * each for each in (1, 2, 5, 10) if float(power * each) >= rough)
    first, last = math.floor(Decimal(str(low)) / step), math.ceil(Decimal(str(high)) / step)
    return [float(step * each) for each in range(first, max(last, first + 1) + 1)]


def _tick_labels(ticks: list[float], format: str | None) -> list[str]:
    """The metric's format around fewer digits, as in €20k."""
    factor = 100 if format == "percentage" else 1
    top = max(abs(ticks[0]), abs(ticks[-1])) * factor
    sizes = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))
    size, suffix = next((each for each in sizes if top >= max(each[0], 1e4)), (1, ""))
    zero = format_value(0, format)
    before, after = zero.partition("0")[0], zero.rpartition("0")[2]

    def label(tick: float) -> str:
        digits = f"{abs(tick) * factor / size:,.12g}{suffix * bool(tick)}"
        return f"{'-' * (tick < 0)}{before}{digits}{after}"

    return list(map(label, ticks))


def _longest(texts: Sequence[str]) -> float:
    """About how many pixels the widest takes. Scripts such as Chinese have wide characters."""
    return _LETTER * max(sum(1 + (letter >= "\u2e80") for letter in text) for text in texts)
