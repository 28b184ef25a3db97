"""What differs between two texts, line by line."""

import re
from difflib import Match, SequenceMatcher

_MAX_COMPARED_LINES = 3000  # difflib's time can grow with the square of this


def split_lines(text: str) -> list[str]:
    """Each keeps its newline. Unlike `str.splitlines`, nothing else ends a line."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


class LineMatcher(SequenceMatcher[str]):
    """Quick for texts of any length, though not always minimal for long ones."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__()
        self._old, self._new = old, new

    def get_matching_blocks(self) -> list[Match]:
        old, new = self._old, self._new
        head = _shared_start(old, new)
        tail = _shared_start(old[head:][::-1], new[head:][::-1])
        middle = _matches(old[head : len(old) - tail], new[head : len(new) - tail])
        blocks = [
            Match(0, 0, head),
            *(Match(head + a, head + b, size) for a, b, size in middle),
            Match(len(old) - tail, len(new) - tail, tail),
        ]
        return [*(block for block in blocks if block.size), Match(len(old), len(new), 0)]


def unified_diff(before: str, after: str) -> str:
    """The hunks of a unified diff, with no file names."""
    old, new = split_lines(before), split_lines(after)
    lines = []
    for hunk in LineMatcher(old, new).get_grouped_opcodes():
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = hunk[0], hunk[-1]
        lines.append(f"@@ -{_range(old_start, old_end)} +{_range(new_start, new_end)} @@\n")
        for kind, i, j, k, m in hunk:
            if kind == "equal":
                lines += [f" {line}" for line in old[i:j]]
            else:
                lines += [f"-{line}" for line in old[i:j]] + [f"+{line}" for line in new[k:m]]
    no_newline = "\n\\ No newline at end of file\n"
    return "".join(line if line.endswith("\n") else line + no_newline for line in lines)


def _range(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"


def _shared_start(old: list[str], new: list[str]) -> int:
    differing = (at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differing, min(len(old), len(new)))


def _matches(old: list[str], new: list[str]) -> list[Match]:
    if max(len(old), len(new)) <= _MAX_COMPARED_LINES:
        return SequenceMatcher(None, old, new).get_matching_blocks()
    if len(old) != len(new):
        return []
    same = "".join("=" if a == b else "!" for a, b in zip(old, new, strict=True))
    return [Match(run.start(), run.start(), len(run[0])) for run in re.finditer("=+", same)]
