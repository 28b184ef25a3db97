"""Emphasis, code spans and links, parsed by markdown-it a few words at a time.

markdown-it has no public way to ask whether a mark is still open, or to change which marks may
open. So this uses its inline state, and tests/terminal/test_library_internals.py pins that use.
"""

import re
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.rules_inline.state_inline import Scanned, StateInline
from markdown_it.token import Token

from greenbook.chat.terminal.markdown.spans import (
    BLUE,
    BOLD,
    CYAN,
    DIM,
    ITALIC,
    UNDERLINE,
    StyledRow,
    mix,
)
from greenbook.chat.terminal.markdown.spans import plain as plain_text
from greenbook.core.text.printable import printable

# A mark that stays open for longer is taken as text, which bounds the cost of each word.
_LONGEST_HELD = 800
# After this many parses that leave a mark open, the text is parsed only when it grows by half.
_EAGER_PARSES = 6
_MARKUP = re.compile(r"[*`\[\\&<]|(?<![^\W_])_|_(?![^\W_])")
_MAY_CLOSE = re.compile(r"[`\])>]|[^\s*]\*|\S_(?![^\W_])")
_UNFINISHED = re.compile(r"`|\[[^\]]*$|\]\([^)]*$|<[^\s>]*$|&#?\w*$")
_CJK = re.compile("[\u2e80-\u9fff\uac00-\ud7af\uff00-\uffef]")
_STYLES = {"strong_open": BOLD, "em_open": ITALIC, "link_open": mix(UNDERLINE, BLUE)}


class _InlineParser(MarkdownIt):
    """Targets are shown and never followed, so none is refused or rewritten."""

    def validateLink(self, url: str) -> bool:
        return True

    def normalizeLink(self, url: str) -> str:
        return url

    def normalizeLinkText(self, link: str) -> str:
        return link


class _CjkInlineState(StateInline):
    def scanDelims(self, start: int, canSplitWord: bool) -> Scanned:
        """Let `**注意：**这是` be bold. CommonMark wants a space there, and CJK text has none."""
        run = super().scanDelims(start, canSplitWord)
        before, after = self.src[start - 1 : start], self.src[start + run.length :][:1]
        if canSplitWord and _CJK.search(before + after):
            return Scanned(bool(after.strip()), bool(before.strip()), run.length)
        return run


@cache
def _parser() -> MarkdownIt:
    return _InlineParser("commonmark", {"html": False})


def styled(source: str, style: str, color: bool) -> StyledRow:
    """Return the spans of a complete piece of inline Markdown."""
    return _parse(source, style, color)[0] if _MARKUP.search(source) else [(source, style)]


class InlineStream:
    """Takes words, and gives back spans as soon as no later text can change them."""

    def __init__(self, style: str, color: bool) -> None:
        self.held = ""
        self._style = style
        self._color = color
        self._misses = 0
        self._parsed = 0  # how much of the held text is known to leave a mark open
        self._previews = 0
        self._seen: tuple[str, StyledRow] = ("", [])

    def add(self, word: str) -> StyledRow:
        source = self.held = self.held + word
        if len(source) > _LONGEST_HELD:
            return self.flush()
        if self._misses and not _worth_parsing(source, self._parsed, self._misses):
            return []
        if source.endswith((" ", "\n")):
            rest = ""
        elif len(source) > 16 and (source[-2:].isalnum() or not _MARKUP.search(source)):
            # Text without spaces, such as Chinese. A mark that follows needs its neighbour.
            source, rest = source[:-1], source[-1]
        else:
            return []
        spans = [(source, self._style)]
        if _MARKUP.search(source):
            spans, is_open = _parse(source, self._style, self._color)
            if is_open:
                self._misses, self._parsed = self._misses + 1, len(source)
                return []
        self.held, self._misses, self._previews = rest, 0, 0
        return spans

    def flush(self) -> StyledRow:
        source, self.held, self._misses, self._previews = self.held, "", 0, 0
        return styled(source, self._style, self._color)

    def preview(self, unfinished: str) -> StyledRow:
        """Return provisional spans for the held text.

        It is reparsed only if a mark may have closed.
        """
        source = self.held + unfinished
        seen, spans = self._seen
        if not source.startswith(seen):
            seen, spans = self._seen = ("", [])
        if _worth_parsing(source, len(seen), self._previews):
            self._previews += 1
            seen, spans = self._seen = (source, styled(source, self._style, self._color))
        return [*spans, (source[len(seen) :], self._style)]


def _worth_parsing(source: str, parsed: int, attempts: int) -> bool:
    if attempts >= _EAGER_PARSES and len(source) < parsed * 1.5:
        return False
    return _MAY_CLOSE.search(source, max(1, parsed - 1)) is not None


def _parse(source: str, style: str, color: bool) -> tuple[StyledRow, bool]:
    """Return the spans, and whether a mark is still open."""
    parser = _parser()
    state = _CjkInlineState(source, parser, {}, [])
    parser.inline.tokenize(state)
    for rule in parser.inline.ruler2.getRules(""):
        rule(state)
    text = "".join([token.content if token.type == "text" else " " for token in state.tokens])
    is_open = (
        any(mark.open and mark.end < 0 for mark in state.delimiters)
        or text.count("[") > text.count("]")
        or _UNFINISHED.search(text) is not None
    )
    return _spans(state.tokens, style, color), is_open


def _spans(tokens: list[Token], style: str, color: bool) -> StyledRow:
    row: StyledRow = []
    styles = [style]
    links: list[tuple[Token, int]] = []
    for token in tokens:
        if token.nesting > 0:
            styles.append(mix(styles[-1], _STYLES[token.type]))
            if token.type == "link_open":
                links.append((token, len(row)))
        elif token.nesting < 0:
            styles.pop()
            if token.type == "link_close":
                link, start = links.pop()
                if link.markup != "autolink":
                    row += _target(link, "href", plain_text(row[start:]))
        elif token.type in ("softbreak", "hardbreak"):
            row.append(("\n", styles[-1]))
        elif token.type == "code_inline":
            code = token.content if color else token.markup + token.content + token.markup
            row.append((code, mix(styles[-1], CYAN)))
        elif token.type == "image":
            label = _spans(token.children or [], styles[-1], color)
            row += [("[image: " if label else "[image", DIM), *label, ("]", DIM)]
            row += _target(token, "src", "")
        elif token.content:
            row.append((_sanitized(token.content), styles[-1]))
    return row


def _target(token: Token, attribute: str, label: str) -> StyledRow:
    target, title = str(token.attrs[attribute]), token.attrs.get("title")
    if title:
        target += f' "{title}"'
    return [(f" ({_sanitized(target)})", DIM)] if target and target != label else []


def _sanitized(text: str) -> str:
    """Remove control characters again: entities are decoded after the stream was cleaned."""
    return printable(text).replace("\t", " ")
