"""What failed the check, and a reply without it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Fault:
    """A figure, date or claim of rank that its sources do not support."""

    text: str  # as written
    start: int
    end: int
    why: str  # for the model: why it failed, and what would pass


def without_faults(text: str, faults: Sequence[Fault]) -> str:
    """The text without the sentences, list items and table rows that hold a fault."""
    pieces = re.finditer(r"(?:.+?(?:[.!?] +|\n|$))|\n", text)
    kept = (p[0] for p in pieces if not any(p.start() <= f.start < p.end() for f in faults))
    return "".join(kept).strip()
