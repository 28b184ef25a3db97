"""Styled text: measuring, wrapping and painting it."""

from bisect import bisect_right
from collections.abc import Iterable

from wcwidth import wcswidth

# A span is text and its SGR parameters. Plain tuples, because several are made for every word.
StyledSpan = tuple[str, str]
StyledRow = list[StyledSpan]

# Yellow, white and black are left out: each is unreadable on some common background.
BOLD, DIM, ITALIC, UNDERLINE = "1", "2", "3", "4"
RED, GREEN, BLUE, MAGENTA, CYAN = "31", "32", "34", "35", "36"

_NEVER_STARTS_A_ROW = frozenset("、。，．！？：；）」』】》〉ー,.!?:;)")


def mix(*styles: str) -> str:
    return ";".join(filter(None, styles))


def cells(text: str) -> int:
    """Return how many columns the text takes. It must be printable and have no tabs."""
    return len(text) if text.isascii() else wcswidth(text)


def plain(row: StyledRow) -> str:
    return "".join([text for text, _ in row])


def paint(row: StyledRow, color: bool) -> str:
    if not color:
        return plain(row)
    return "".join([f"\x1b[{style}m{text}\x1b[0m" if style else text for text, style in row])


def fitting(text: str, room: int) -> int:
    """Count the leading characters that fit in `room` columns: at least one, so callers advance."""
    text = text[: room * 8]
    if text.isascii():
        return min(room, len(text))
    count = bisect_right(range(1, len(text) + 1), room, key=lambda end: wcswidth(text[:end]))
    # The selector that widens a symbol into an emoji must stay with the symbol.
    return max(1, count - (text[count : count + 1] == "\ufe0f"))


def wrap(spans: Iterable[StyledSpan], room: int) -> list[StyledRow]:
    """Return rows of at most `room` columns, not counting trailing spaces.

    More text can change only the last row, so a caller may print the others at once.
    """
    rows: list[StyledRow] = []
    row: StyledRow = []
    for text, style in spans:
        for number, part in enumerate(text.split("\n")):
            if number:
                rows += _fold(row, room)
                row = []
            if row and row[-1][1] == style:
                row[-1] = (row[-1][0] + part, style)
            elif part:
                row.append((part, style))
    return rows + _fold(row, room)


def trimmed(row: StyledRow) -> StyledRow:
    """Return the row without trailing spaces."""
    if row and row[-1][0].endswith(" "):
        text = row[-1][0].rstrip(" ")
        return [*row[:-1], (text, row[-1][1])] if text else trimmed(row[:-1])
    return row


def _fold(row: StyledRow, room: int) -> list[StyledRow]:
    text = plain(row)
    end = len(text.rstrip(" "))
    rows = []
    start = 0
    while end - start > room * 8 or cells(text[start:end]) > room:
        cut = start + _break_point(text[start : start + room * 8 + 1], room)
        if cut >= end:
            break
        rows.append(_slice(row, start, cut))
        start = cut
        while text[start] == " ":
            start += 1
    rows.append(_slice(row, start, len(text)) if start else row)
    return rows


def _break_point(text: str, room: int) -> int:
    """Return the last break that fits: at a space, or beside a wide character."""
    limit = fitting(text, room)
    if limit == len(text):
        return limit
    for index in range(limit, 0, -1):
        char = text[index]
        if char == " " or text[index - 1] == " ":
            return index
        if "\u2e80" <= char < "\U0001f000" and char not in _NEVER_STARTS_A_ROW and cells(char) == 2:
            return index
    return limit


def _slice(row: StyledRow, start: int, end: int) -> StyledRow:
    part = []
    for text, style in row:
        if end <= 0:
            break
        if start < len(text):
            part.append((text[max(start, 0) : end], style))
        start -= len(text)
        end -= len(text)
    return part
