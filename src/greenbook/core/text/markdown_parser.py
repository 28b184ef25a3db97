"""markdown-it for whole documents, set up to keep the text at any depth of nesting."""

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, paragraph

# markdown-it calls itself for each level, and at its limit drops the rest of the document.
_MAX_LEVEL = 100
_LEVELS_PER_LIST = 2


def document_parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": _MAX_LEVEL})
    parser.block.ruler.before("blockquote", "too_deep", _too_deep)
    return parser


def _too_deep(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Where one more list or quote would reach the limit, its marker stays as text."""
    return state.level + _LEVELS_PER_LIST >= _MAX_LEVEL and paragraph(state, start, end, silent)


def code_blocks(text: str) -> list[str]:
    """Return each fenced or indented block in order, without its fences and its final newline.

    The code is as the model wrote it: pass it through `printable` before showing it.
    """
    tokens = document_parser().disable("inline").parse(text)
    return [t.content.removesuffix("\n") for t in tokens if t.type in ("fence", "code_block")]
