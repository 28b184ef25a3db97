"""How every reader writes a table."""

from collections.abc import Iterable


def table_row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def merged(text: str) -> str:
    """What the rest of a merged cell holds: its text again, but no figure to be counted twice."""
    return f"{text} (merged)" if any(map(str.isdigit, text)) else text
