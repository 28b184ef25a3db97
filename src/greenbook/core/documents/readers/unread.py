"""Marks what a page shows and its text cannot hold, so that the model and the user are told."""

import re
from collections import Counter
from collections.abc import Mapping

_MARK = re.compile("⟦Not read: ([^⟦⟧\n]{1,200})⟧")
_FILES_NAMED, _PARTS_NAMED = 4, 3


def unread(what: str) -> str:
    """The mark that stands in the text for `what`, such as "a picture" or "a scanned page"."""
    return f"⟦Not read: {what}⟧"


def unread_parts(text: str) -> list[str]:
    return _MARK.findall(text)


def unread_notice(parts_by_file: Mapping[str, list[str]]) -> str:
    """What to tell the user, or "" if all was read."""
    files = [f"{name} ({_counted(parts)})" for name, parts in parts_by_file.items() if parts]
    if len(files) > _FILES_NAMED:
        files[_FILES_NAMED:] = [f"parts of {len(files) - _FILES_NAMED:,} more"]
    return f"Not read, so the model does not see it: {'; '.join(files)}." if files else ""


def _counted(parts: list[str]) -> str:
    counts = Counter(parts).most_common()
    named = [part + f" ×{count}" * (count > 1) for part, count in counts[:_PARTS_NAMED]]
    rest = sum(count for _, count in counts[_PARTS_NAMED:])
    return ", ".join(named) + f" and {rest:,} more" * bool(rest)
