"""Cutting a text into passages at the ends of paragraphs, sentences or lines."""

import re
from collections.abc import Iterator

from greenbook.core.records import dataclass

# Bytes and not characters, because tokens follow bytes from one script to another.
_PASSAGE_BYTES = 700
_PARAGRAPH = re.compile(r"\n[ \t]*\n+")
_SENTENCE = re.compile(r"""(?:(?<=[^\W\dA-Z]{3}|..[\d)"”])[.!?]|[।؟])["”')]*\s+|[。！？]+[”」]?""")
_LINE = re.compile(r"\n+")
_WRAPPED_LINE = re.compile(r"\n[^\W\dA-Z]")
_CLAUSE = re.compile(r"[.,;:]\s+|[，；]")
_SPACE = re.compile(r"\s+")


@dataclass(frozen=True)
class Passage:
    text: str
    start: int  # the line, or the page, that it begins on


def split(text: str, *, is_paged: bool) -> Iterator[Passage]:
    """Yield passages that join to give the text again. In a paged text, a form feed ends a page."""
    if is_paged:
        for number, page in enumerate(re.split("(?<=\f)", text), 1):
            yield from (Passage(piece, number) for piece in _pieces(page))
        return
    line = 1
    for piece in _pieces(text):
        yield Passage(piece, line)
        line += piece.count("\n")


def _pieces(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        piece = text[start : start + _PASSAGE_BYTES]
        if not piece.isascii():
            piece = piece[: len(piece) * _PASSAGE_BYTES // max(len(piece.encode()), _PASSAGE_BYTES)]
        if start + len(piece) < len(text):
            piece = piece[: _best_end(piece)]
        yield piece
        start += len(piece)


def _best_end(piece: str) -> int:
    """Return where to cut.

    Prefer a line's end in code, tables and logs, and a sentence's in prose.
    """
    is_prose = len(_WRAPPED_LINE.findall(piece)) * 3 >= piece.count("\n")
    units = (_SENTENCE, _LINE) if is_prose else (_LINE, _SENTENCE)
    for pattern in (_PARAGRAPH, *units, _CLAUSE, _SPACE):
        if ends := [found.end() for found in pattern.finditer(piece, len(piece) // 5)]:
            return ends[-1]
    return len(piece)
