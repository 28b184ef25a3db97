"""Breaking a notice between words, but never inside something that the reader may copy."""

import os
import re
from collections.abc import Iterator

# A line that starts with an indent, a bar or a diff's sign, or has columns, is code or a table.
_LAID_OUT = re.compile(r"^[\s|+]|^-(?![\w-])|\t|\S {2,}\S")
_UNBROKEN = re.compile(
    r"""
      \S*`[^`]+`\S*                         # a command in backticks
    | (?<=:[ ])(?:greenbook|pip|export)[ ].*  # a command after a colon, to the end of the line
    | \(?'[^']+'(?!\w)\S*                   # a name in quotes
    | \(?"[^"]+"\S*
    | \S+
    """,
    re.VERBOSE,
)
_MAX_SPACES_IN_A_PATH = 6


def wrapped(text: str, columns: int) -> str:
    """Wrap the text.

    A path or command too long for a row is left whole, so that it can be copied.
    """
    lines, in_fence = [], False
    for line in text.split("\n"):
        in_fence ^= line.startswith("```")
        lines.append(line if in_fence else _wrapped_line(line, columns))
    return "\n".join(lines)


def _wrapped_line(line: str, columns: int) -> str:
    if _width(line) < columns or _LAID_OUT.search(line):
        return line
    rows, used = [""], 0
    for piece in _pieces(line):
        width = _width(piece)
        if not rows[-1]:
            rows[-1], used = piece, width
        elif used + 1 + width < columns:
            rows[-1] += f" {piece}"
            used += 1 + width
        else:
            rows.append(piece)
            used = width
    return "\n".join(rows)


def _pieces(line: str) -> Iterator[str]:
    words = _UNBROKEN.findall(line)
    start = 0
    while start < len(words):
        length = _path_length(words[start : start + _MAX_SPACES_IN_A_PATH + 1])
        yield " ".join(words[start : start + length])
        start += length


def _path_length(words: list[str]) -> int:
    """Return how many of these words make one path, such as `~/Library/Application Support/x`."""
    if "/" not in words[0]:
        return 1
    for length in range(len(words), 1, -1):
        path = os.path.expanduser(" ".join(words[:length]).strip("(),:;").rstrip("."))
        folder = os.path.dirname(path)
        if os.path.lexists(path) or ("/" in words[length - 1][1:] and os.path.isdir(folder)):
            return length
    # A folder that is not there yet: the next word goes on with the path.
    return 2 if len(words) > 1 and re.match(r"\w+/", words[1]) else 1


def _width(text: str) -> int:
    if all("\x20" <= char < "\u0300" for char in text):  # spares most notices a slow import
        return len(text)
    from wcwidth import wcswidth

    return max(wcswidth(text), 0)
