"""Writing data as Markdown in which every value stays text, and parsing whole documents."""

from __future__ import annotations

import re
from collections.abc import Sequence
from decimal import Decimal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock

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
# markdown-it calls itself for each level, and at its limit drops the rest of the document.
_MAX_LEVEL = 100
_LEVELS_PER_LIST = 2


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


def document_parser() -> MarkdownIt:
    """markdown-it, set up to keep the text at any depth of nesting."""
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import paragraph

    def too_deep(state: StateBlock, start: int, end: int, silent: bool) -> bool:
        """Where one more list or quote would reach the limit, its marker stays as text."""
        return state.level + _LEVELS_PER_LIST >= _MAX_LEVEL and paragraph(state, start, end, silent)

    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": _MAX_LEVEL})
    parser.block.ruler.before("blockquote", "too_deep", too_deep)
    return parser


def code_blocks(text: str) -> list[str]:
    """Return each fenced or indented block in order, without its fences and its final newline.

    The code is as the model wrote it: pass it through `printable` before showing it.
    """
    tokens = document_parser().disable("inline").parse(text)
    return [t.content.removesuffix("\n") for t in tokens if t.type in ("fence", "code_block")]


def fenced(code: str, language: str = "") -> str:
    """A code block that nothing in the code can close."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", code)), default=0))
    return f"{fence}{language}\n{code}\n{fence}"
