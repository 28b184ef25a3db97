"""Syntax colours from pygments, one line at a time."""

import re
from functools import cache, lru_cache
from typing import Any

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Generic, Keyword, Name, Number, Operator, String
from pygments.util import ClassNotFound

from greenbook.chat.terminal.markdown.spans import (
    BLUE,
    BOLD,
    CYAN,
    DIM,
    GREEN,
    MAGENTA,
    RED,
    StyledRow,
)

# Some lexers take quadratic time, and a longer line is data rather than code to read.
_LONGEST_LINE = 1000
_MULTILINE = {'"""': '"""', "'''": "'''", "`": "`", "/*": "*/", "<!--": "-->"}
# A token type comes before its subtypes, because the last match wins.
_STYLES = {
    Comment: DIM,
    Comment.Preproc: MAGENTA,
    Keyword: MAGENTA,
    Operator.Word: MAGENTA,
    String: GREEN,
    Number: CYAN,
    Name.Builtin: CYAN,
    Name.Attribute: CYAN,
    Name.Function: BLUE,
    Name.Class: BLUE,
    Name.Decorator: BLUE,
    Name.Tag: BLUE,
    Generic.Inserted: GREEN,
    Generic.Deleted: RED,
    Generic.Error: RED,
    Generic.Heading: BOLD,
    Generic.Subheading: CYAN,
    Generic.Prompt: DIM,
}


class Highlighter:
    """A lexer cannot be paused, so strings and comments that span lines are tracked here."""

    def __init__(self, lexer: Lexer) -> None:
        self._lexer = lexer
        self._inside: tuple[str, str] | None = None  # the closing mark, and the style until then

    def line(self, text: str) -> StyledRow:
        if len(text) > _LONGEST_LINE:
            return [(text, "")]
        row: StyledRow = []
        if self._inside:
            closer, style = self._inside
            inside, found, text = text.partition(closer)
            row.append((inside + found, style))
            if not found:
                return row
            self._inside = None
        spans = _lex(self._lexer, text)
        for opener, closer in _MULTILINE.items():
            if opener not in text or not (style := _style_between(self._lexer, opener)):
                continue
            before, _, after = text.rpartition(opener)
            unclosed = text.count(opener) % 2 if opener == closer else closer not in after
            # A mark within another string or a comment opens nothing.
            if unclosed and _lex(self._lexer, before + " x")[-1][1] not in (GREEN, DIM):
                self._inside = (closer, style)
                return [*row, *_lex(self._lexer, before), (opener + after, style)]
        return row + spans


def highlighter_for(info: str) -> Highlighter | None:
    """Return the highlighter that a fence's info string names, as in `python` or `rust,no_run`."""
    name = re.search(r"[\w+#-]+", info)
    lexer = _lexer(name[0].lower()) if name else None
    return Highlighter(lexer) if lexer else None


@lru_cache(maxsize=64)
def _lexer(name: str) -> Lexer | None:
    try:
        return get_lexer_by_name(name, startinline=True)
    except ClassNotFound:
        return None


@lru_cache(maxsize=64)
def _style_between(lexer: Lexer, opener: str) -> str:
    """Ask the lexer whether a mark opens a string or a comment in its language."""
    spans = _lex(lexer, f"{opener} a\nprobe {_MULTILINE[opener]}")
    return next((style for text, style in spans if "probe" in text and style in (GREEN, DIM)), "")


def _lex(lexer: Lexer, text: str) -> StyledRow:
    row: StyledRow = []
    left = len(text)
    for _, kind, value in lexer.get_tokens_unprocessed(text + "\n"):
        value, style = value[:left], _style(kind)
        left -= len(value)
        if row and row[-1][1] == style:
            row[-1] = (row[-1][0] + value, style)
        elif value:
            row.append((value, style))
    # A few lexers drop or rewrite text, and the text matters more than its colour.
    return row if "".join([value for value, _ in row]) == text else [(text, "")]


@cache
def _style(token_type: Any) -> str:
    """pygments has no public name for the class of token types. Its `in` tests for a subtype."""
    return next((style for parent, style in reversed(_STYLES.items()) if token_type in parent), "")
