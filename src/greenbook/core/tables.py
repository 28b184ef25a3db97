"""Data written as Markdown, in which every value stays text."""

import re
from collections.abc import Sequence
from decimal import Decimal

_MARKUP = re.compile(r"[\\`*\[\]<>|&]|(?<![^\W_])_|_(?![^\W_])")
_NUMBER = re.compile(r"[-+−]?[$€£¥]?[\d,.]+(?:[%x]| [A-Z]{3})?")


def markdown_text(value: object) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(str("" if value is None else value).split()))


def markdown_table(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Columns of numbers are aligned on the right."""
    rule = [
        "---:" if all(_is_number(row[position]) for row in rows) else "---"
        for position in range(len(columns))
    ]
    lines = [map(markdown_text, columns), rule, *(map(markdown_text, row) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _is_number(value: object) -> bool:
    if isinstance(value, str):
        return not value or _NUMBER.fullmatch(value) is not None
    return value is None or isinstance(value, int | float | Decimal)
