"""Data written as Markdown, in which every value stays text."""

import re
from collections.abc import Sequence
from decimal import Decimal

# Only what would be read as Markdown, because a pipe shows the backslashes. Other text may stand
# before and after a value, so its edges count as anything.
_INLINE = r"""
    `
    | \\(?=[!-/:-@\[-`{-~]|$)
    | (?<![ ])\* | \*(?![ ])
    | (?P<in_word>(?<=[^\W_])__+(?=[^\W_]))
    | (?<![^\W_])_(?![ ]) | (?<![ ])_(?![^\W_])
    | (?<=~)~ | ~(?=~)
    | \](?=[(\[])
    | <(?=[a-zA-Z/!?]|[^ <>]*@)
    | &(?=\#[xX]?[0-9a-fA-F]+(?:;|$)|(?P<entity>[a-zA-Z][a-zA-Z0-9]+)(?:;|$))
"""
_LINE_START = r"^(?:[>\[|]|\#(?=\#*(?:[ ]|$))|[-+](?=[ ]|$)|[-=:](?=[-=:| ]*$))"
_IN_TEXT = re.compile(f"{_INLINE} | {_LINE_START}", re.VERBOSE)
_IN_CELL = re.compile(rf"{_INLINE} | \|", re.VERBOSE)
_LIST_NUMBER = re.compile(r"^(\d{1,9})(?=[.)](?: |$))")
_NUMBER = re.compile(r"[-+−]?[$€£¥]?[\d,.]+(?:[%x]| [A-Z]{3})?")


def markdown_text(value: object) -> str:
    return _LIST_NUMBER.sub(r"\1\\", _escaped(value, _IN_TEXT))


def unescaped(text: str) -> str:
    """The reverse of `markdown_text`."""
    return re.sub(r"\\([!-/:-@\[-`{-~])", r"\1", text)


def markdown_table(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Columns of numbers are aligned on the right."""
    rule = [
        "---:" if all(_is_number(row[position]) for row in rows) else "---"
        for position in range(len(columns))
    ]
    lines = [map(_cell, columns), rule, *(map(_cell, row) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(value: object) -> str:
    return _escaped(value, _IN_CELL)


def _escaped(value: object, markup: re.Pattern[str]) -> str:
    return markup.sub(_with_backslash, " ".join(str("" if value is None else value).split()))


def _with_backslash(match: re.Match[str]) -> str:
    if match["in_word"]:  # underscores there make no emphasis
        return match[0]
    if match["entity"]:
        from html.entities import html5  # large, and seldom needed

        if f"{match['entity']};" not in html5:
            return match[0]
    return "\\" + match[0]


def _is_number(value: object) -> bool:
    if isinstance(value, str):
        return not value or _NUMBER.fullmatch(value) is not None
    return value is None or isinstance(value, int | float | Decimal)
