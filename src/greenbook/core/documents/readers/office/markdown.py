"""Writes runs of text and tables as Markdown."""

from collections.abc import Iterable
from itertools import groupby

from greenbook.core.documents.readers.cells import table_row
from greenbook.core.documents.readers.office.package import Package

Run = tuple[str, tuple[str, ...]]  # text, and the marks that open around it
RAISED, LOWERED, STRUCK, BOLD, ITALIC = "<sup>", "<sub>", "~~", "**", "*"
HIGHLIGHTED = "<mark>"
SHIFTS = {"superscript": RAISED, "subscript": LOWERED}


def joined(runs: Iterable[Run]) -> str:
    """Editors split a word into many runs, so neighbours that look alike share their marks."""
    pieces = []
    for marks, alike in groupby((run for run in runs if run[0]), key=lambda run: run[1]):
        text = "".join(run[0] for run in alike)
        if marks and (words := text.strip()):
            closing = "".join(reversed(marks)).replace("<", "</")
            text = text.replace(words, f"{''.join(marks)}{words}{closing}", 1)
        pieces.append(text)
    return "".join(pieces)


def paragraphs(blocks: Iterable[str]) -> str:
    return "\n\n".join(block for block in blocks if block.strip())


def table(rows: list[list[str]], package: Package, *, is_nested: bool = False) -> str:
    width = max(map(len, rows), default=0)
    package.spend(3 * width * len(rows) + sum(len(cell) for row in rows for cell in row))
    if not any(map(any, rows)):
        return ""
    rows = [[*map(_one_line, row), *[""] * (width - len(row))] for row in rows]
    if is_nested:  # Markdown has no table inside a table
        lines = [f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in rows]
        return f"<table>{''.join(lines)}</table>"
    rows.insert(1, ["---"] * width)
    return "\n".join(map(table_row, rows))


def _one_line(text: str) -> str:
    return "<br>".join(line.strip() for line in text.splitlines() if line.strip())
