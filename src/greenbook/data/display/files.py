"""A result as a file."""

from typing import BinaryIO

from greenbook.core.errors import InputError
from greenbook.data.ad_hoc import AdHocResult
from greenbook.data.display.drawing import draw
from greenbook.data.display.form import charts_of
from greenbook.data.display.html import result_page
from greenbook.data.narration.scope import scope
from greenbook.data.result import Result
from greenbook.metrics import long_layout, wide_layout, write_table


def export(
    result: Result,
    stream: BinaryIO,
    format: str,
    title: str = "",
    *,
    wide: bool = False,
    show_controls: bool = False,
) -> None:
    """`format` is png, svg, html, or one that `write_table` takes."""
    if format in ("png", "svg", "html"):
        stream.write(rendered(result, format, title))
    elif isinstance(result, AdHocResult):
        table = wide_layout(result.table) if wide else result.table
        formats = result.facts.formats
        write_table(table, stream, format, show_controls=show_controls, formats=formats)
    else:
        table = wide_layout(result.table, result.metrics) if wide else long_layout(result.table)
        write_table(table, stream, format, show_controls=show_controls)


def rendered(result: Result, format: str, title: str) -> bytes:
    if format == "html":
        return result_page(title or "Result", result).encode()
    if not (charts := charts_of(result)):
        raise InputError(
            "No chart suits this result, so nothing was written. A chart needs numbers, one for "
            "each period or group. Write .html, .xlsx or .csv instead."
        )
    svg = draw(charts, caption=scope(result, as_markdown=False))
    if format == "svg":
        return svg.encode()
    from vl_convert import svg_to_png

    return svg_to_png(svg, scale=2)
