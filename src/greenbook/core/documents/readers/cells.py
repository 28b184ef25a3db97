"""How every reader writes a table's merged cells."""


def merged(text: str) -> str:
    """What the rest of a merged cell holds: its text again, but no figure to be counted twice."""
    return f"{text} (merged)" if any(map(str.isdigit, text)) else text
