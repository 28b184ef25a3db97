"""Markdown for a terminal, drawn as it arrives.

`stream` owns the cursor. `document` routes text to `paragraph`, `table` and `code`, which put
finished rows on a `page`. `lines` and `inline` read the syntax; `spans` wraps and paints.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from greenbook.chat.terminal.markdown.stream import MarkdownStream, render

__all__ = ["MarkdownStream", "render"]


def __getattr__(name: str) -> object:
    # Lazy, so that a script which wants only `code_blocks` does not load the renderer.
    if name in __all__:
        from greenbook.chat.terminal.markdown import stream

        return getattr(stream, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
