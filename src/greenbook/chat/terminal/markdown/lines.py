"""What the start of a line means, by CommonMark's rules for blocks.

markdown-it parses only whole documents, so each new word would cost a parse of its whole list
or quote. This reads one line, given the containers that are open.
"""

import re
from dataclasses import dataclass
from enum import Enum, auto

_MAX_DEPTH = 20
_RULE = re.compile(r"([-*_])[ \t]*(?:\1[ \t]*){2,}$")
_UNDERLINE = re.compile(r"(?:=+|-+)[ \t]*$")
_ITEM = re.compile(r"(?:[-+*]|([0-9]{1,9})[.)])(?=[ \t]|$)")
_HEADING = re.compile(r"(#{1,6})(?:[ \t]+|$)")
_FENCE = re.compile(r"`{3,}(?=[^`]*$)|~{3,}")


@dataclass(frozen=True, slots=True)
class Container:
    """A quote (marker `>`), or a list item whose content is `indent` columns in."""

    marker: str
    indent: int = 0


QUOTE = Container(">")


@dataclass(frozen=True, slots=True)
class Fence:
    marker: str
    indent: int


class LineKind(Enum):
    BLANK = auto()
    TEXT = auto()
    CONTINUATION = auto()
    HEADING = auto()
    UNDERLINE = auto()
    RULE = auto()
    FENCE_OPEN = auto()
    FENCED = auto()
    FENCE_CLOSE = auto()
    INDENTED = auto()


@dataclass(frozen=True, slots=True)
class ParsedLine:
    kind: LineKind
    text: str
    kept: int
    """How many of the open containers go on."""
    opened: tuple[Container, ...] = ()
    level: int = 0
    fence: Fence | None = None


def read_line(
    text: str, containers: tuple[Container, ...], fence: Fence | None, in_paragraph: bool
) -> ParsedLine:
    """Classify a whole line, or a start of one that reaches beyond its markers."""
    text, column, kept = _enter(text, containers)
    inside = kept == len(containers)
    if fence and inside:
        bare = text.strip(" \t")
        closes = bare.startswith(fence.marker) and not bare.strip(fence.marker[0])
        if closes and _indent(text, column) < 4:
            return ParsedLine(LineKind.FENCE_CLOSE, "", kept)
        return ParsedLine(LineKind.FENCED, _dedent(text, column, fence.indent), kept)

    opened: tuple[Container, ...] = ()
    while bare := text.lstrip(" \t"):
        indent = _indent(text, column)
        continues = in_paragraph and not opened
        if indent >= 4:
            if continues:
                break
            return ParsedLine(LineKind.INDENTED, _dedent(text, column, 4), kept, opened)
        if continues and inside and _UNDERLINE.match(bare):
            return ParsedLine(LineKind.UNDERLINE, bare, kept, level=1 if bare[0] == "=" else 2)
        if _RULE.match(bare):
            return ParsedLine(LineKind.RULE, "", kept, opened)
        if match := _HEADING.match(bare):
            return ParsedLine(LineKind.HEADING, bare[match.end() :], kept, opened, len(match[1]))
        if match := _FENCE.match(bare):
            info = bare[match.end() :].strip()
            return ParsedLine(
                LineKind.FENCE_OPEN, info, kept, opened, fence=Fence(match[0], indent)
            )
        if kept + len(opened) >= _MAX_DEPTH:
            break
        if bare[0] == ">":
            text, column = _after_quote(bare, column + indent)
            opened += (QUOTE,)
        elif match := _ITEM.match(bare):
            rest = bare[match.end() :]
            empty = not rest.strip(" \t")
            if continues and inside and (empty or int(match[1] or 1) != 1):
                break
            column += indent + match.end()
            gap = _indent(rest, column)
            gap = 1 if empty or gap > 4 else gap
            text = _dedent(rest, column, gap)
            column += gap
            opened += (Container(match[0], indent + match.end() + gap),)
        else:
            break
    if not bare:
        return ParsedLine(LineKind.BLANK, _dedent(text, column, 4), kept, opened)
    if in_paragraph and not opened:
        return ParsedLine(LineKind.CONTINUATION, bare, kept)
    return ParsedLine(LineKind.TEXT, bare, kept, opened)


def _enter(text: str, containers: tuple[Container, ...]) -> tuple[str, int, int]:
    """Strip the markers of open containers. Return the rest, its column, and how many matched."""
    column = 0
    for kept, container in enumerate(containers):
        bare, indent = text.lstrip(" \t"), _indent(text, column)
        if container is QUOTE:
            if indent > 3 or not bare.startswith(">"):
                return text, column, kept
            text, column = _after_quote(bare, column + indent)
        elif indent >= container.indent or not bare:
            text = _dedent(text, column, container.indent)
            column += container.indent
        else:
            return text, column, kept
    return text, column, len(containers)


def _after_quote(text: str, column: int) -> tuple[str, int]:
    space = text[1:2] in (" ", "\t")
    return _dedent(text[1:], column + 1, 1), column + 1 + space


def _indent(text: str, column: int) -> int:
    blank = text[: len(text) - len(text.lstrip(" \t"))]
    return len((" " * column + blank).expandtabs(4)) - column


def _dedent(text: str, column: int, count: int) -> str:
    """Remove up to `count` columns of indentation. What is left of a split tab becomes spaces."""
    goal, index = column + count, 0
    while column < goal and text[index : index + 1] in (" ", "\t"):
        column += 1 if text[index] == " " else 4 - column % 4
        index += 1
    return " " * (column - goal) + text[index:]
