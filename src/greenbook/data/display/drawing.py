"""Draws a result's charts, with no network."""

import re
from collections.abc import Sequence
from textwrap import wrap

from greenbook.core.errors import MissingExtraError
from greenbook.core.result_view import Chart, Series
from greenbook.core.text.html import as_text
from greenbook.core.text.printable import one_line
from greenbook.data.display.converter import to_svg
from greenbook.data.display.form import charts_of
from greenbook.data.display.spec import COLOURS, Spec, Theme, caption_spec, chart_spec, figures_spec
from greenbook.data.result import Result

_MIN_WIDTH, _MAX_WIDTH, _GAP = 280, 1600, 16
_NOT_XML = re.compile("[\ufffe\uffff]")


def chart_svg(result: Result, width: int = 720, theme: Theme = "light") -> str | None:
    """None if no chart suits the result."""
    return draw(charts, width, theme) if (charts := charts_of(result)) else None


def preload() -> None:
    """The first chart starts a JavaScript engine, which a server can do before anyone waits."""
    series = [Series("", [1, 2, 3], ["1", "2", "3"])]
    draw([Chart(is_line, "Sample", ["a", "b", "c"], series) for is_line in (True, False)])


def draw(
    charts: Sequence[Chart],
    width: int = 720,
    theme: Theme = "light",
    *,
    titled: bool = True,
    caption: str = "",
) -> str:
    """Vega-Lite fits only a single chart to a width, so each is drawn alone, and then stacked.

    One with a `caption` is for a file, and has a background.
    """
    width, colours = min(max(width, _MIN_WIDTH), _MAX_WIDTH), COLOURS[theme]
    margin, titled = _GAP if caption else 0, titled or len(charts) > 1
    inner = width - 2 * margin
    figures = [each for each in charts if each.is_figure]
    specs = [figures_spec(figures, inner, colours, titled=titled)] if figures else []
    specs += [chart_spec(e, inner, colours, titled=titled) for e in charts if not e.is_figure]
    if caption:
        specs.append(caption_spec(wrap(one_line(caption, 2000), inner // 6), inner, colours))
    parts = [f'<rect width="100%" height="100%" fill="{colours.paper}"/>'] if caption else []
    top = margin
    for svg in map(_svg, specs):
        parts.append(f'<g transform="translate({margin} {top})">{svg}</g>')
        top += round(float(svg.partition(' height="')[2].partition('"')[0])) + _GAP
    height, name = top - _GAP + margin, as_text("; ".join(each.title for each in charts))
    return _NOT_XML.sub(
        "\ufffd",
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" role="img" aria-label="{name}">{"".join(parts)}</svg>',
    )


def _svg(spec: Spec) -> str:
    try:
        return to_svg(spec)
    except ImportError as error:
        raise MissingExtraError("Drawing a chart", "metrics") from error
