"""Charts made of characters."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from wcwidth import wcswidth

from greenbook.core.result_view import Chart, Series
from greenbook.core.text.printable import one_line

_EIGHTHS = " ▏▎▍▌▋▊▉█"
_LEVELS = "▁▂▃▄▅▆▇█"
_LINE_ROWS, _WIDEST = 7, 80
_DOTS = ((0x01, 0x08), (0x02, 0x10), (0x04, 0x20), (0x40, 0x80))  # of a braille cell, by row


def draw(chart: Chart, columns: int) -> str:
    width = min(columns - 1, _WIDEST)
    kind = _bars if not chart.is_line else _line if len(chart.series) == 1 else _sparklines
    return "".join(
        f"{line.rstrip()}\n" for line in (one_line(chart.title, width), *kind(chart, width))
    )


def _bars(chart: Chart, width: int) -> Iterator[str]:
    """Bars start at zero, and negative ones go left."""
    (series,) = chart.series
    labels, values = _aligned(chart.labels, width // 3), [value or 0 for value in series.values]
    figures = max(map(len, series.shown))
    room = max(width - wcswidth(labels[0]) - figures - 3, 4)
    low, high = min(0, *values), max(0, *values)
    scale = (room - 1) / (high - low or 1)
    left = round(-low * scale)
    for label, value, shown in zip(labels, values, series.shown, strict=True):
        whole, part = divmod(round(abs(value) * scale * 8), 8)
        bar = ("█" * whole).rjust(left) if value < 0 else " " * left + "█" * whole + _EIGHTHS[part]
        yield f"{label} {shown:>{figures}} {bar}"


def _line(chart: Chart, width: int) -> Iterator[str]:
    (series,) = chart.series
    if not (known := _known(series)):
        return
    (low, low_text), (high, high_text) = min(known), max(known)
    margin = max(len(low_text), len(high_text))
    room = max(width - margin - 2, 4)
    cells = [[0] * room for _ in range(_LINE_ROWS)]
    step, height = (room * 2 - 1) / (len(series.values) - 1), _LINE_ROWS * 4 - 1
    points = [
        None if value is None else (index * step, (high - value) / (high - low or 1) * height)
        for index, value in enumerate(series.values)
    ]
    for start, end in pairwise([*points, None]):
        if start:
            (x0, y0), (x1, y1) = start, end or start
            steps = int(max(abs(x1 - x0), abs(y1 - y0))) + 1
            for share in (n / steps for n in range(steps + 1)):
                x, y = round(x0 + (x1 - x0) * share), round(y0 + (y1 - y0) * share)
                cells[y // 4][x // 2] |= _DOTS[y % 4][x % 2]
    for index, row in enumerate(cells):
        mark = high_text if index == 0 else low_text if index == _LINE_ROWS - 1 else ""
        dots = "".join(chr(0x2800 + cell) if cell else " " for cell in row)
        yield f"{mark:>{margin}} {'┤' if mark else '│'}{dots}"
    yield " " * (margin + 2) + _ends(chart.labels, room)


def _sparklines(chart: Chart, width: int) -> Iterator[str]:
    """Draw one row for each series, all on one scale."""
    if not (known := [point for series in chart.series for point in _known(series)]):
        return
    (low, low_text), (high, high_text) = min(known), max(known)
    names = _aligned([series.name for series in chart.series], width // 3)
    count, room = len(chart.labels), width - wcswidth(names[0]) - 1
    room = room // count * count or room
    for name, series in zip(names, chart.series, strict=True):
        values = (series.values[index * count // room] for index in range(room))
        levels = (
            " " if v is None else _LEVELS[round((v - low) / (high - low or 1) * 7)] for v in values
        )
        yield f"{name} {''.join(levels)}"
    indent = " " * (wcswidth(names[0]) + 1)
    yield indent + _ends(chart.labels, room)
    yield f"{indent}▁ {low_text}  █ {high_text}"


def _known(series: Series) -> list[tuple[float, str]]:
    return [
        (v, shown) for v, shown in zip(series.values, series.shown, strict=True) if v is not None
    ]


def _ends(labels: Sequence[str], room: int) -> str:
    return f"{labels[0]} {labels[-1]:>{max(room - len(labels[0]) - 1, 0)}}"


def _aligned(labels: Sequence[str], max_width: int) -> list[str]:
    texts = [
        one_line(label, max_width if label.isascii() else max_width * 2 // 3) for label in labels
    ]
    widest = max(map(wcswidth, texts))
    return [text + " " * (widest - wcswidth(text)) for text in texts]
