"""Routes arriving text to the block it belongs to.

Text is first cut into words at places that depend on the text alone, and only whole words change
any state. That is why the result is the same however the reply was split into chunks.
"""

import re

from greenbook.chat.terminal.markdown.code import CodeBlock
from greenbook.chat.terminal.markdown.lines import Fence, LineKind, ParsedLine, read_line
from greenbook.chat.terminal.markdown.page import Page
from greenbook.chat.terminal.markdown.paragraph import Heading, Paragraph
from greenbook.chat.terminal.markdown.spans import DIM, wrap
from greenbook.chat.terminal.markdown.table import TableBlock, starts_table

_WORD = re.compile(r"[^ \n]{0,23}[ \n]|[^ \n]{24}")
_NOT_A_MARKER = re.compile(r"[^ \t>*+\-_=#`~|:.)0-9]")
_LONGEST_HEAD = 1000


class MarkdownDocument:
    def __init__(self, page: Page) -> None:
        self._page = page
        self._block: Paragraph | TableBlock | CodeBlock | None = None
        self._fence: Fence | None = None
        self._unfinished = ""
        self._head: str | None = ""  # the line so far, until its kind is known

    def feed(self, text: str) -> None:
        text = self._unfinished + text
        position = 0
        while match := _WORD.match(text, position):
            position = match.end()
            word = match[0]
            if word[-1] == "\n":
                self._end_line(word[:-1])
            else:
                self._add(word)
        self._unfinished = text[position:]

    def close(self) -> None:
        if self._unfinished or self._head != "":
            self.feed("\n")
        self._close_block()
        self._page.show_markers()

    def preview(self) -> list[str]:
        """Return provisional rows for the text that is not on the page yet."""
        page = self._page.fork()
        if self._head is None and self._block:
            self._block.preview(page, self._unfinished)
            return page.finished
        head = (self._head or "") + self._unfinished
        line = self._read(head) if head.strip(" \t`") else None
        if self._block:
            ours = line and self._continues(line) and not isinstance(self._block, Paragraph)
            self._block.preview(page, line.text if line and ours else "")
            if ours:
                return page.finished
        if line and line.text and line.kind not in (LineKind.FENCE_OPEN, LineKind.UNDERLINE):
            if line.kind is not LineKind.CONTINUATION:
                page.move(line.kept, line.opened)
            page.put(wrap([(line.text.replace("\t", " "), "")], page.room))
        return page.finished

    def _add(self, word: str) -> None:
        if self._head is None:
            assert self._block
            self._block.add(word)
            return
        self._head += word
        too_long = len(self._head) > _LONGEST_HEAD
        if too_long or _NOT_A_MARKER.search(word):
            line = self._read(self._head)
            if line.kind in (
                LineKind.FENCE_OPEN,
                LineKind.FENCE_CLOSE,
                LineKind.RULE,
                LineKind.UNDERLINE,
            ):
                if not too_long:
                    return
                line = ParsedLine(LineKind.TEXT, self._head, line.kept)
            elif line.kind is LineKind.BLANK:
                line = ParsedLine(LineKind.TEXT, "", line.kept, line.opened)
            self._head = None
            self._begin(line, whole=False)

    def _end_line(self, word: str) -> None:
        if self._head is not None:
            self._begin(self._read(self._head + word), whole=True)
        elif word:
            self._add(word)
        self._head = ""
        if isinstance(self._block, Heading):
            self._close_block()
        elif isinstance(self._block, TableBlock | CodeBlock):
            self._block.end_line()

    def _read(self, head: str) -> ParsedLine:
        in_paragraph = isinstance(self._block, Paragraph)
        return read_line(head, self._page.containers, self._fence, in_paragraph)

    def _continues(self, line: ParsedLine) -> bool:
        """Return whether the line is more content for the open block."""
        if line.kind in (LineKind.CONTINUATION, LineKind.FENCED):
            return True
        if line.opened or line.kept < len(self._page.containers):
            return False
        if isinstance(self._block, TableBlock):
            return line.kind is LineKind.TEXT
        return isinstance(self._block, CodeBlock) and line.kind in (
            LineKind.INDENTED,
            LineKind.BLANK,
        )

    def _begin(self, line: ParsedLine, whole: bool) -> None:
        block, page = self._block, self._page
        if isinstance(block, Paragraph) and line.kind is LineKind.UNDERLINE:
            block.underline(line.level)
            self._block = None
        elif not (block and self._continues(line)):
            self._close_block()
            page.move(line.kept, line.opened)
            self._open_block(line)
        elif isinstance(block, Paragraph):
            if whole and block.header and starts_table(block.header, line.text):
                page.gap()
                self._block = TableBlock(page, block.header, line.text)
            else:
                block.next_line(line.text)
        elif isinstance(block, CodeBlock) and line.kind is LineKind.BLANK:
            block.blank(line.text)
        else:
            block.add(line.text)

    def _open_block(self, line: ParsedLine) -> None:
        page = self._page
        match line.kind:
            case LineKind.BLANK if not line.opened:
                page.gap()
            case LineKind.RULE:
                page.put([[("─" * page.room, DIM)]])
            case LineKind.FENCE_OPEN:
                self._block, self._fence = CodeBlock(page, line.text), line.fence
            case LineKind.INDENTED:
                self._block = CodeBlock(page)
                self._block.add(line.text)
            case LineKind.HEADING:
                if not line.opened:
                    page.gap()
                self._block = Heading(page, line.level)
                self._block.add(line.text)
            case LineKind.TEXT:
                self._block = Paragraph(page)
                self._block.add(line.text)

    def _close_block(self) -> None:
        if self._block:
            self._block.close()
        self._block = self._fence = None
