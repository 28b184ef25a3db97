"""Tables for stdout: rows as aligned columns, and a result with its chart."""

import sys

from greenbook.chat.terminal.reply import show_markdown, write
from greenbook.chat.terminal.style import can_draw, has_color, size_of
from greenbook.core.result_view import ResultView
from greenbook.core.text.markdown import markdown_table
from greenbook.core.text.printable import one_line


def as_columns(headings: list[str], rows: list[list[str]], *, on_screen: bool = True) -> str:
    """Return aligned columns, or a wrapped Markdown table if they are too wide for the terminal."""
    from greenbook.chat.terminal.markdown import render
    from greenbook.chat.terminal.markdown.spans import cells

    lines = [[one_line(cell, 1000) for cell in row] for row in (headings, *rows)]
    widths = [max(map(cells, column)) for column in zip(*lines, strict=True)]
    room = size_of(sys.stdout).columns
    if on_screen and can_draw(sys.stdout) and sum(widths) + 2 * (len(widths) - 1) > room:
        return render(markdown_table(headings, rows), room, has_color(sys.stdout))
    on_right = [
        rule == "---:" for rule in markdown_table(headings, rows).split("\n")[1].split()[1::2]
    ]
    for line in lines:
        for index, cell in enumerate(line):
            gap = " " * (widths[index] - cells(cell))
            line[index] = gap + cell if on_right[index] else cell + gap
    return "".join("  ".join(line).rstrip() + "\n" for line in lines)


def show_view(view: ResultView) -> None:
    """A pipe gets the table as Markdown, and no chart."""
    text = markdown_table(view.headings, view.rows)
    if view.row_count > len(view.rows):
        text += f"\n\nThe first {len(view.rows):,} of {view.row_count:,} rows."
    show_markdown(text)
    if view.chart and can_draw(sys.stdout):
        from greenbook.chat.terminal import charts  # measuring text takes a slow import

        write("\n" + charts.draw(view.chart, size_of(sys.stdout).columns))
