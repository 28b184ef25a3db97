"""The text of a Word document, as if all of its tracked changes were accepted."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from greenbook.core.documents.readers.cells import merged
from greenbook.core.documents.readers.numerals import numeral
from greenbook.core.documents.readers.office import markdown
from greenbook.core.documents.readers.office.drawings import GRAPHICS, described, graphic
from greenbook.core.documents.readers.office.equations import equation
from greenbook.core.documents.readers.office.fields import Fields, without_result
from greenbook.core.documents.readers.office.markdown import Run, paragraphs
from greenbook.core.documents.readers.office.numbering import Numbering
from greenbook.core.documents.readers.office.package import Part, attribute, is_on, is_true
from greenbook.core.documents.readers.office.symbols import in_font, symbol
from greenbook.core.documents.readers.unread import unread

Settings = dict[str, dict[str, str]]  # the attributes of each setting, by its tag
_REMOVED = ("del", "moveFrom")
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_SWITCHES = {"strike": markdown.STRUCK, "dstrike": markdown.STRUCK}
_EMPHASIS = {"b": markdown.BOLD, "i": markdown.ITALIC}
_NOTES = {"footnote": "decimal", "endnote": "lowerRoman", "comment": "decimal"}
_MAX_STYLE_DEPTH = 20  # styles can be based on each other in a circle
_MIN_SHIFT = 6  # in half points. Text is moved by less than this only to line it up.


def read(part: Part) -> str:
    document = _Document(part)
    body = _Story(document, part).text(part.root)
    blocks = [*document.margins("header"), body, *document.margins("footer"), *document.notes()]
    return re.sub(r"\n\s*\n", "\n\n", paragraphs(blocks)).strip("\n")


class _Document:
    """What the body, the notes, the headers and the footers share."""

    def __init__(self, part: Part) -> None:
        self._part = part
        self._settings = part.related_root("settings")
        styles = part.related_root("styles").findall("style")
        self._styles = {style.get("styleId", ""): style for style in styles}
        self._inherited: dict[tuple[str, str], Settings] = {}
        self._labels: dict[str, dict[str, str]] = {kind: {} for kind in _NOTES}
        self._sections = [s for s in part.root.iter("sectPr") if len(s)]
        self.numbering = Numbering(part.related_root("numbering"))

    def lineage(self, style: str) -> list[str]:
        """The style, and then those that it is based on."""
        names: list[str] = []
        while style in self._styles and len(names) < _MAX_STYLE_DEPTH:
            names.append(style)
            style = attribute(self._styles[style], "basedOn")
        return names

    def inherited(self, style: str, path: str) -> Settings:
        if (style, path) not in self._inherited:
            styles = [self._styles[name] for name in reversed(self.lineage(style))]
            found = {s.tag: s.attrib for each in styles for s in each.findall(path)}
            self._inherited[style, path] = found
        return self._inherited[style, path]

    def heading_level(self, style: str, paragraph: Element) -> int:
        name = self.inherited(style, "name").get("name", {}).get("val", "")
        outline = self.inherited(style, "pPr/*").get("outlineLvl", {}).get("val", "")
        if level := attribute(paragraph, "pPr/outlineLvl") or outline:
            return int(level) + 1 if int(level) < 9 else 0
        found = re.fullmatch(r"heading (\d)|title", name or style, re.IGNORECASE)
        return int(found[1] or 1) if found else 0

    def reference(self, kind: str, note: str) -> str:
        labels = self._labels[kind]
        if note not in labels:
            sources = [*self._sections[:1], self._settings]
            form = next(filter(None, (attribute(s, f"{kind}Pr/numFmt") for s in sources)), "")
            start = next(filter(None, (attribute(s, f"{kind}Pr/numStart") for s in sources)), "1")
            number = numeral(int(start) + len(labels), form or _NOTES[kind])
            labels[note] = f"[^{number}]" if kind == "footnote" else f"[^{kind} {number}]"
        return labels[note]

    def notes(self) -> Iterator[str]:
        for kind, labels in self._labels.items():
            for part in self._part.related(f"{kind}s") if labels else ():
                notes = {note.get("id"): note for note in part.root}
                for key, label in list(labels.items()):
                    if (note := notes.get(key)) is not None:
                        author = f"({note.get('author')}) " if note.get("author") else ""
                        yield f"{label}: {author}{_Story(self, part).text(note)}"

    def margins(self, kind: str) -> Iterator[str]:
        """Each header or footer that some page shows, once."""
        has_even = is_on(self._settings, "evenAndOddHeaders")
        has_first = any(is_on(section, "titlePg") for section in self._sections)
        is_shown = {"first": has_first, "even": has_even}
        links = [link for section in self._sections for link in section.findall(f"{kind}Reference")]
        shown = (each.get("r:id") for each in links if is_shown.get(each.get("type", ""), True))
        parts = filter(None, map(self._part.linked, dict.fromkeys(shown)))
        texts = dict.fromkeys(_Story(self, p).text(p.root).strip() for p in parts)
        return (f"Page {kind}: {text}" for text in texts if text)


class _Story:
    """Reads one flow of text. Whatever it does not know is looked into, so no words are lost."""

    def __init__(self, document: _Document, part: Part) -> None:
        self._document = document
        self._part = part
        self._fields = Fields()
        self._open_tables = 0

    def text(self, root: Element) -> str:
        blocks = list(self._blocks(root))
        if self._fields.in_instruction:
            blocks.append(unread("the text after a broken field"))
        return paragraphs(blocks)

    def _blocks(self, parent: Element) -> Iterator[str]:
        runs: list[Run] = []
        for node in _within(parent, "p", "tbl", "oMath", "altChunk"):
            if node.tag == "p":
                style = attribute(node, "pPr/pStyle")
                runs += self._runs(node, style)
                if not self._runs_on(node, style, runs):
                    yield self._paragraph(node, style, markdown.joined(runs).rstrip())
                    runs = []
                continue
            yield markdown.joined(runs)
            runs = []
            if node.tag == "tbl":
                yield self._table(node)
            else:
                yield equation(node) if node.tag == "oMath" else unread("an embedded document")
        yield markdown.joined(runs)

    def _runs_on(self, paragraph: Element, style: str, runs: list[Run]) -> bool:
        """A paragraph whose end is deleted joins the next. It takes no number, nor a hidden one."""
        own = {each.tag: each.attrib for each in paragraph.findall("pPr/rPr/*")}
        is_hidden = _is_set(self._document.inherited(style, "rPr/*") | own, "vanish")
        is_removed = any(tag in own for tag in _REMOVED)
        return is_removed or (is_hidden and not any(text for text, _ in runs))

    def _paragraph(self, node: Element, style: str, text: str) -> str:
        document = self._document
        listed = {k: v.get("val", "") for k, v in document.inherited(style, "pPr/numPr/*").items()}
        listed |= {each.tag: each.get("val", "") for each in node.findall("pPr/numPr/*")}
        label = ""
        if "numId" in listed and (text or node.find("pPr/sectPr") is None):
            lineage = document.lineage(style)
            label = document.numbering.next_label(listed["numId"], listed.get("ilvl", ""), lineage)
            self._part.package.spend(len(label))
        if text and not self._open_tables and (level := document.heading_level(style, node)):
            return f"{'#' * min(level, 6)} {label.lstrip()}{text.lstrip()}"
        return label + text if text or label.strip() != "-" else ""

    def _runs(self, parent: Element, style: str) -> Iterator[Run]:
        before = ""
        for node in _within(parent, "r", "oMath", "fldSimple"):
            if node.tag == "r":
                yield from self._run(node, style)
            elif node.tag == "oMath":
                yield " " * (before == node.tag) + equation(node), ()
            elif node.find(".//r") is None:
                yield without_result(node.get("instr", "")), ()
            else:
                yield from self._runs(node, style)
            before = node.tag

    def _run(self, run: Element, style: str) -> Iterator[Run]:
        own = {each.tag: each.attrib for settings in run.findall("rPr") for each in settings}
        if "rStyle" in own:
            own = self._document.inherited(own["rStyle"].get("val", ""), "rPr/*") | own
        settings = self._document.inherited(style, "rPr/*") | own
        is_hidden = _is_set(settings, "vanish")
        marks = _marks(settings, own) if settings else ()
        for node in run:
            if node.tag in ("fldChar", "instrText"):
                text = self._fields.follow(node)
                yield "" if is_hidden or self._fields.in_instruction else text, ()
            elif is_hidden or self._fields.in_instruction or node.tag == "rPr":
                continue
            elif node.tag == "t":
                yield in_font(node.text or "", settings.get("rFonts", {}).get("ascii", "")), marks
            elif node.tag == "sym":
                yield symbol(int(node.get("char", "20"), 16), node.get("font", "")), marks
            else:
                yield self._inline(node, style), ()

    def _inline(self, node: Element, style: str) -> str:
        if node.tag in _CHARACTERS:
            return _CHARACTERS[node.tag]
        if (kind := node.tag.removesuffix("Reference")) in _NOTES:
            return self._document.reference(kind, node.get("id", ""))
        if node.tag in GRAPHICS:
            return graphic(node, self._part)
        match node.tag:
            case "t":
                return node.text or ""
            case "ruby":
                above, base = (
                    "".join(
                        text for each in node.findall(tag) for text, _ in self._runs(each, style)
                    )
                    for tag in ("rt", "rubyBase")
                )
                return f"{base}({above})"
            case "txbxContent":
                return f"\n\n{_Story(self._document, self._part).text(node)}\n\n"
            case "AlternateContent":  # the same thing in several ways, for older programs
                return next(filter(None, (self._inline(each, style) for each in node)), "")
            case "object" if node.find("control") is not None:
                return unread("a form control")
            case "object" | "pict" if node.find("OLEObject") is not None:
                return unread("an embedded object")
            case "inline" | "anchor" if is_true(attribute(node, "docPr", "hidden")):
                return ""
        text = "".join(self._inline(child, style) for child in node)
        if node.tag in ("inline", "anchor") and "\n" not in text:
            return described(text or unread("a drawing"), node.find("docPr"))
        return text

    def _table(self, node: Element) -> str:
        package = self._part.package
        self._open_tables += 1
        rows: list[list[str]] = []
        above: dict[int, str] = {}
        for row in _within(node, "tr"):
            if row.find("trPr/del") is not None:
                continue
            package.spend(3 * (skipped := max(int(attribute(row, "trPr/gridBefore") or 0), 0)))
            texts = [""] * skipped
            cells = [cell for cell in _within(row, "tc") if cell.find("tcPr/cellDel") is None]
            for cell in cells:
                at, text = len(texts), paragraphs(self._blocks(cell)).strip()
                source = at if _continues(cell, "vMerge") else None
                source = at - 1 if _continues(cell, "hMerge") else source
                if source in above:
                    above[at] = above[source]
                    text = copy = merged(above[at])
                else:
                    above[at], copy = text, merged(text)
                span = max(int(attribute(cell, "tcPr/gridSpan") or 1), 1)
                package.spend(span * (len(copy) + 3))
                texts += [text, *[copy if len(cells) > 1 else ""] * (span - 1)]
            rows.append(texts)
        self._open_tables -= 1
        return markdown.table(rows, package, is_nested=self._open_tables > 0)


def _within(parent: Element, *tags: str) -> Iterator[Element]:
    """The outermost of these, through links, content controls, insertions and the like."""
    for node in parent:
        if node.tag in tags:
            yield node
        elif node.tag == "AlternateContent":
            yield from next(filter(None, (list(_within(each, *tags)) for each in node)), ())
        elif node.tag not in _REMOVED and not node.tag.endswith("Pr"):
            yield from _within(node, *tags)


def _continues(cell: Element, merge: str) -> bool:
    found = cell.find(f"tcPr/{merge}")
    return found is not None and found.get("val") != "restart"


def _is_set(settings: Settings, tag: str) -> bool:
    return tag in settings and is_true(settings[tag].get("val", "1"))


def _marks(settings: Settings, own: Settings) -> tuple[str, ...]:
    """Emphasis that a whole paragraph has from its style sets nothing apart, and is left out."""
    marks = [mark for tag, mark in _SWITCHES.items() if _is_set(settings, tag)][:1]
    marks += [mark for tag, mark in _EMPHASIS.items() if _is_set(own, tag)]
    if own.get("highlight", {}).get("val", "none") != "none":
        marks.append(markdown.HIGHLIGHTED)
    position = own.get("position", {}).get("val", "")
    shift = int(position) if position.removeprefix("-").isdecimal() else 0
    if mark := markdown.SHIFTS.get(settings.get("vertAlign", {}).get("val", "")):
        marks.append(mark)
    elif abs(shift) >= _MIN_SHIFT:
        marks.append(markdown.RAISED if shift > 0 else markdown.LOWERED)
    return tuple(marks)
