"""Marks what a page shows and its text cannot hold, so that the model and the user are told."""

import re

_MARK = re.compile("⟦Not read: ([^⟦⟧\n]{1,200})⟧")


def unread(what: str) -> str:
    """The mark that stands in the text for `what`, such as "a picture" or "a scanned page"."""
    return f"⟦Not read: {what}⟧"


def unread_parts(text: str) -> list[str]:
    return _MARK.findall(text)
