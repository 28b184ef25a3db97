"""Markdown for a terminal, drawn as it arrives.

`stream` owns the cursor. `document` routes text to `paragraph`, `table` and `code`, which put
finished rows on a `page`. `lines` and `inline` read the syntax; `spans` wraps and paints.
"""

from greenbook.chat.terminal.markdown.stream import MarkdownStream, render

__all__ = ["MarkdownStream", "render"]
