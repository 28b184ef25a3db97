"""A result as one HTML page, with its chart as SVG."""

from collections.abc import Iterator
from itertools import groupby

from greenbook.core.result_view import Chart, ResultView
from greenbook.text.html import as_text, from_markdown, page
from greenbook.text.markdown import markdown_table
from greenbook.text.printable import one_line

_WIDTH, _HEIGHT, _BAR, _LEFT, _RIGHT, _EDGE = 760, 300, 28, 170, 130, 24
_COLOURS = ("#2e9e63", "#4384d8", "#d9822b", "#a461d6", "#d8525b", "#2aa7b0", "#a99a2a", "#888")
_STYLE = """svg text { fill: var(--ink); font-size: 13px } svg line { stroke: var(--rule) }
svg path { fill: none; stroke-width: 2.5; stroke-linecap: round }"""


def result_page(title: str, view: ResultView) -> str:
    left_out = view.row_count - len(view.rows)
    parts = [
        f'<div class="faint">{from_markdown(view.caption)}</div>',
        _svg(view.chart) if view.chart else "",
        from_markdown(markdown_table(view.headings, view.rows)),
        f'<p class="faint">{left_out:,} more rows are left out.</p>' if left_out else "",
        f"<details><summary>SQL</summary><pre>{as_text(view.sql)}</pre></details>" * bool(view.sql),
    ]
    return page(title, "\n".join(filter(None, parts)), _STYLE)


def _svg(chart: Chart) -> str:
    height = _HEIGHT if chart.is_line else _BAR * len(chart.labels)
    shapes = "\n".join(_lines(chart) if chart.is_line else _bars(chart))
    return (
        f"<h2>{as_text(chart.title)}</h2>\n"
        f'<svg viewBox="0 0 {_WIDTH} {height}" role="img" aria-label="{as_text(chart.title)}">\n'
        f"{shapes}\n</svg>"
    )


def _bars(chart: Chart) -> Iterator[str]:
    (series,) = chart.series
    values = [value or 0 for value in series.values]
    low = min(0, *values)
    scale = (_WIDTH - _LEFT - _RIGHT) / (max(0, *values) - low or 1)
    for index, (label, value, shown) in enumerate(
        zip(chart.labels, values, series.shown, strict=True)
    ):
        y, start = index * _BAR, _LEFT + (min(value, 0) - low) * scale
        yield _text(_LEFT - 8, y + 18, one_line(label, 24), "end")
        yield (
            f'<rect x="{start:.1f}" y="{y + 4}" width="{abs(value) * scale:.1f}" '
            f'height="{_BAR - 8}" fill="{_COLOURS[4 * (value < 0)]}"/>'
        )
        yield _text(start + abs(value) * scale + 6, y + 18, shown)


def _lines(chart: Chart) -> Iterator[str]:
    known = [
        (v, shown)
        for s in chart.series
        for v, shown in zip(s.values, s.shown, strict=True)
        if v is not None
    ]
    if not known:
        return
    (low, low_text), (high, high_text) = min(known), max(known)
    left, right, bottom = _RIGHT - 20, _WIDTH - _RIGHT, _HEIGHT - _EDGE
    for y, text in ((_EDGE, high_text), (bottom, low_text)):
        yield f'<line x1="{left}" x2="{right}" y1="{y}" y2="{y}"/>' + _text(
            left - 8, y + 4, text, "end"
        )
    yield _text(left, _HEIGHT - 4, chart.labels[0]) + _text(
        right, _HEIGHT - 4, chart.labels[-1], "end"
    )
    step, scale = (right - left) / (len(chart.labels) - 1), (bottom - _EDGE) / (high - low or 1)
    for number, (series, colour) in enumerate(zip(chart.series, _COLOURS, strict=False)):
        points = [
            None
            if value is None
            else f"{left + index * step:.1f},{bottom - (value - low) * scale:.1f}"
            for index, value in enumerate(series.values)
        ]
        runs = (list(filter(None, run)) for is_known, run in groupby(points, bool) if is_known)
        path = " ".join(f"M{run[0]} L{' '.join(run)}" for run in runs)
        yield f'<path d="{path}" stroke="{colour}"/>'
        y = _EDGE + 20 * number
        yield f'<circle cx="{right + 16}" cy="{y}" r="5" fill="{colour}"/>'
        yield _text(right + 26, y + 4, one_line(series.name, 15))


def _text(x: float, y: float, text: str, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{as_text(text)}</text>'
