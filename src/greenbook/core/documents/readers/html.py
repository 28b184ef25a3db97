"""Web pages: their charset, and what a browser shows of them, as Markdown."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate

from greenbook.core.documents.readers.cells import merged, table_row
from greenbook.core.documents.readers.numerals import numeral
from greenbook.core.documents.readers.unread import unread
from greenbook.core.errors import InputError, MissingExtraError
from greenbook.core.text.decoding import ENCODING_VARIABLE, decode_text, encoding_of, is_unicode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser, LexborNode

    from greenbook.core.text.decoding import Tell

_UNSEEN = "head script style template nav datalist noembed noframes rp annotation annotation-xml"
_BLOCKS = """
    address article aside blockquote body caption center dd details dialog div dl dt fieldset
    figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu ol p pre
    section summary table td th tr ul
"""
_EMBEDDED = {
    **dict.fromkeys(("iframe", "frame"), "an embedded page"),
    **dict.fromkeys(("object", "embed"), "an embedded object"),
    "video": "a video",
    "audio": "a recording",
    "canvas": "a drawing",
}
_STYLES = {
    "sup": "<sup>{}</sup>",  # or else 10 with a raised 3 would read as 103
    "sub": "<sub>{}</sub>",
    "rt": "({})",
    "q": "“{}”",
    "code": "`{}`",
    **dict.fromkeys(("b", "strong"), "**{}**"),
    **dict.fromkeys(("i", "em"), "*{}*"),
    **dict.fromkeys(("s", "del", "strike"), "~~{}~~"),
}
_CSS_STYLES = {  # editors export these in place of the tags
    r"vertical-align\s*:\s*super": "sup",
    r"vertical-align\s*:\s*sub": "sub",
    r"text-decoration[^;]*line-through": "s",
}
_LIST_TYPES = {"a": "lower-alpha", "A": "upper-alpha", "i": "lowerRoman", "I": "upperRoman"}
_CSS_NUMERALS = {
    **dict.fromkeys(("lower-alpha", "lower-latin"), "a"),
    **dict.fromkeys(("upper-alpha", "upper-latin"), "A"),
    "lower-roman": "i",
    "upper-roman": "I",
}
_FORMULAS = {
    "mfrac": "({})/({})",
    "mroot": "({})^(1/{})",
    **dict.fromkeys(("msup", "mover"), "{}^({})"),
    **dict.fromkeys(("msub", "munder"), "{}_({})"),
    **dict.fromkeys(("msubsup", "munderover"), "{}_({})^({})"),
}
_MAX_DEPTH = 40  # lists, tables and the like that lie deeper give their text alone
_MAX_NESTING = 10_000  # the parser's time grows with the square of the depth
_CONTAINER = r"(?i)<(/?)(?:div|[oud]l|menu|blockquote|section|article|aside|center|table)[\s>]"
_MAX_TABLE_CHARS = 50 * 2**20  # a few bytes can ask for a cell that spans millions
_LONGEST_CELL = 5000  # a table with a longer one only lays out the page
_SPACE = "\0"  # stands for a space that must stay. The parser leaves none of these in a page.


def html_source(data: bytes, name: str, tell: Tell | None = None, charset: str = "") -> str:
    """Decode a page by the `charset` that came with it, or else by the one that it declares."""
    with suppress(UnicodeDecodeError):
        if "\x1b" not in data.decode():  # ISO-2022 is valid UTF-8 too
            return decode_text(data, name)
    if not (label := web_codec(charset)):
        tags = _parsed(data[:4096].decode("latin-1")).css("meta[charset], meta[http-equiv]")
        said = " ".join(tag.html or "" for tag in tags)
        labels = map(web_codec, re.findall(r"""(?i)charset\s*=\s*["']?([\w:.-]+)""", said))
        label = next((each for each in labels if each and not each.startswith("utf-16")), "")
    return declared_text(data, name, tell, os.environ.get(ENCODING_VARIABLE) or label)


def declared_text(data: bytes, name: str, tell: Tell | None, encoding: str) -> str:
    """As in a browser, a stray byte spoils only itself."""
    if encoding.startswith("iso2022") or (
        encoding and encoding_of(data, name, encoding) == encoding
    ):
        data = data.decode(encoding, "replace").encode()
        if tell:
            tell(name, f"{encoding}, with stray bytes lost" if is_unicode(encoding) else encoding)
    return decode_text(data, name, tell)


def web_codec(label: str) -> str:
    """The codec that the web means by a label: ISO-8859-1 is cp1252. Empty if there is none."""
    if not label:
        return ""
    try:
        from webencodings import lookup
    except ImportError as error:
        raise MissingExtraError("Reading a web page", "media") from error
    with suppress(LookupError):
        return codecs.lookup(found.codec_info.name).name if (found := lookup(label)) else ""
    return ""


def html_text(html: str, name: str) -> str:
    """Return the page as Markdown, without scripts, menus or the addresses of links."""
    html = html.replace("\0", "")
    steps = (-1 if tag[1] else 1 for tag in re.finditer(_CONTAINER, html))
    if max(accumulate(steps, lambda depth, step: max(depth + step, 0)), default=0) > _MAX_NESTING:
        raise InputError(f"{name} is nested over {_MAX_NESTING:,} deep. Save it as text.")
    root = _parsed(html).root
    return _Page(name).inside(root, 0).strip().replace(_SPACE, " ") if root else ""


def _parsed(html: str) -> LexborHTMLParser:
    try:
        from selectolax.lexbor import LexborHTMLParser
    except ImportError as error:
        raise MissingExtraError("Reading a web page", "media") from error
    return LexborHTMLParser(html)


class _Page:
    def __init__(self, name: str) -> None:
        self._name = name
        self._table_chars = 0
        self._labels: dict[int, str] = {}  # of list items
        self._blocks = frozenset(_BLOCKS.split())

    def inside(self, parent: LexborNode, depth: int) -> str:
        """A stack holds the plain elements, since unclosed tags can nest thousands deep."""
        pieces, stack = [], [(parent.iter(include_text=True), "")]
        while stack:
            if (node := next(stack[-1][0], None)) is None:
                pieces.append(stack.pop()[1])
            elif node.is_text_node:
                pieces.append(re.sub(r"[ \t\n\r\f]+", " ", node.text_content or ""))
            elif _is_shown(node):
                pieces.append(edge := "\n\n" * (node.tag in self._blocks))
                if (text := _leaf(node)) is None and depth < _MAX_DEPTH:
                    text = self._structure(node, depth + 1)
                if text is None:
                    stack.append((node.iter(include_text=True), edge))
                else:
                    pieces.append(text + edge)
        joined = re.sub(" ?\n ?", "\n", re.sub(" +", " ", "".join(pieces)))
        return re.sub(r"\n\s*\n", "\n\n", joined)

    def _structure(self, node: LexborNode, depth: int) -> str | None:
        match tag := _styled_tag(node):
            case "table":
                return self._table(node, depth)
            case "ol" | "ul" | "menu":
                return self._list(node, depth)
            case "li":
                label, text = self._labels.pop(node.mem_id, "- "), self.inside(node, depth).strip()
                return text and label + re.sub("\n+", "\n" + _SPACE * len(label), text)
            case "h1" | "h2" | "h3" | "h4" | "h5" | "h6":
                title = self.inside(node, depth).strip()
                return title and f"{'#' * int(tag[1])} {title}"
            case "blockquote":
                return re.sub("(?m)^", "> ", self.inside(node, depth).strip())
            case "msqrt":
                return f"√({self.inside(node, depth)})"
            case _ if tag in _FORMULAS:
                terms = [self._term(each, depth) for each in node.iter()]
                return _FORMULAS[tag].format(*terms, "", "", "")
            case _ if tag in _STYLES:
                text = self.inside(node, depth)
                core, marks = text.strip(), _STYLES[tag]
                if not core or ("\n" in core and "*" in marks):
                    return text
                is_repeated = core == marks.format(core.strip("*~"))
                return text if is_repeated else text.replace(core, marks.format(core), 1)
        return None

    def _term(self, node: LexborNode, depth: int) -> str:
        return (depth < _MAX_DEPTH and self._structure(node, depth + 1)) or self.inside(node, depth)

    def _list(self, node: LexborNode, depth: int) -> str:
        items = [each for each in node.iter() if each.tag == "li" and _is_shown(each)]
        step = -1 if "reversed" in node.attributes else 1
        number = _number(node, "start", len(items) if step < 0 else 1)
        style = _attribute(node, "style")
        kinds = (kind for name, kind in _CSS_NUMERALS.items() if name in style)
        form = _LIST_TYPES.get(next(kinds, _attribute(node, "type")), "decimal")
        for item in items:
            number = _number(item, "value", number)
            label = f"{numeral(number, form)}. " if node.tag == "ol" else "- "
            self._labels[item.mem_id] = label
            number += step
        return re.sub("\n+", "\n", self.inside(node, depth))  # a list may hold more than items

    def _table(self, node: LexborNode, depth: int) -> str:
        """A merged cell is repeated in each of its places, so every value stays in its column."""
        parts = sorted(node.iter(), key=lambda part: (part.tag == "tfoot") - (part.tag == "thead"))
        parts = [part for part in parts if _is_shown(part)]
        captions = [self.inside(part, depth).strip() for part in parts if part.tag == "caption"]
        rows: list[dict[int, str]] = []
        cells, starts = [], set()
        for part in parts:
            lines = list(_children(part, "tr"))
            grid: list[dict[int, str]] = [{} for _ in lines]
            for y, line in enumerate(lines):
                x = 0
                for cell in _children(line, "td", "th"):
                    while x in grid[y]:
                        x += 1
                    cells.append(text := self.inside(cell, depth).strip())
                    starts.add(x)
                    width = min(max(_number(cell, "colspan", 1), 1), 1000)
                    height = _number(cell, "rowspan", 1)
                    copy = merged(text) if width > 1 or height != 1 else text
                    for row in grid[y : y + (max(height, 1) if height else len(grid))]:
                        self._count(width * (min(len(text), _LONGEST_CELL) + 30))
                        row.update(dict.fromkeys(range(x, x + width), copy))
                    grid[y][x] = text
            rows += [row for row in grid if any(row.values())]
        if len(starts) < 2 or not rows or max(map(len, cells)) > _LONGEST_CELL:
            return "\n\n".join([*captions, *cells])
        self._count(len(rows) * len(starts))
        table = [[row.get(x, "") for x in sorted(starts)] for row in rows]
        table.insert(1, ["---"] * len(starts))
        body = "\n".join(re.sub("\n+", "<br>", table_row(row)) for row in table)
        return "\n\n".join([*captions, body])

    def _count(self, chars: int) -> None:
        self._table_chars += chars
        if self._table_chars > _MAX_TABLE_CHARS:
            raise InputError(f"{self._name} has tables too large to read. Save them as CSV.")


def _styled_tag(node: LexborNode) -> str:
    if node.tag in ("span", "a", "font") and (style := _attribute(node, "style")):
        return next((tag for css, tag in _CSS_STYLES.items() if re.search(css, style, re.I)), "")
    return node.tag or ""


def _leaf(node: LexborNode) -> str | None:
    """The text of an element whose children are not read one by one."""
    match tag := node.tag or "":
        case "br":
            return "\n"
        case "pre" | "textarea":
            for each in node.css("br"):
                each.replace_with("\n")
            return "\n```\n{}\n```\n".format(node.text().rstrip().replace(" ", _SPACE))
        case "img":
            alt = " ".join(_attribute(node, "alt").split())
            is_spacer = "alt" in node.attributes or _number(node, "width", 2) < 2
            return "" if is_spacer and not alt else f" {unread('a picture')} {alt} "
        case "svg":  # one with no words is an icon
            if node.css_first("image"):
                return f" {unread('a picture')} "
            words = " ".join(each.text() for each in node.css("title, desc, text"))
            words = " ".join((words or _attribute(node, "aria-label")).split())
            return words and f" {unread('a picture')} {words} "
        case "math":
            return _attribute(node, "alttext") or None
        case "input":
            kind, value = _attribute(node, "type").lower(), _attribute(node, "value")
            if kind in ("checkbox", "radio"):
                return " [x] " if "checked" in node.attributes else " [ ] "
            return "" if kind in ("hidden", "password") else f" [{value or '___'}] "
        case "select":
            options = node.css("option")
            chosen = [each for each in options if "selected" in each.attributes]
            if "multiple" not in node.attributes:
                chosen = chosen[-1:] or options[:1]
            return f" [{', '.join(each.text().strip() for each in chosen)}] "
    return f" {unread(_EMBEDDED[tag])} " if tag in _EMBEDDED else None


def _is_shown(node: LexborNode) -> bool:
    if not node.is_element_node or node.tag in _UNSEEN.split():
        return False
    if node.tag == "body" or _attribute(node, "role") == "tabpanel":  # a script or a click shows it
        return True
    is_hidden = "hidden" in node.attributes and _attribute(node, "hidden") != "until-found"
    return not is_hidden and not re.search(r"(?i)display\s*:\s*none", _attribute(node, "style"))


def _children(node: LexborNode, *tags: str) -> Iterator[LexborNode]:
    return (each for each in node.iter() if each.tag in tags and _is_shown(each))


def _attribute(node: LexborNode, name: str) -> str:
    return node.attributes.get(name) or ""


def _number(node: LexborNode, name: str, default: int) -> int:
    found = re.match(r"\s*([-+]?\d{1,9})", _attribute(node, name))
    return int(found[1]) if found else default
