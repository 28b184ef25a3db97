"""Shapes, pictures, tables and charts, which slides, sheets and documents all draw alike."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from greenbook.core.documents.readers.cells import merged
from greenbook.core.documents.readers.numerals import numeral
from greenbook.core.documents.readers.office import markdown
from greenbook.core.documents.readers.office.charts import chart_text
from greenbook.core.documents.readers.office.equations import equation
from greenbook.core.documents.readers.office.markdown import Run, paragraphs
from greenbook.core.documents.readers.office.package import Part, attribute, is_true
from greenbook.core.documents.readers.office.symbols import bullet, in_font
from greenbook.core.documents.readers.unread import unread

_UNREAD = {
    **dict.fromkeys(("blip", "imagedata"), "a picture"),
    **dict.fromkeys(("oleObj", "OLEObject"), "an embedded object"),
    **dict.fromkeys(("videoFile", "audioFile"), "a recording"),
    "contentPart": "handwriting",
    "control": "a form control",
}
_FORMS = {
    "alphaLc": "lowerLetter",
    "alphaUc": "upperLetter",
    "romanLc": "lowerRoman",
    "romanUc": "upperRoman",
}
_PUNCTUATION = {"ParenBoth": "({})", "ParenR": "{})", "Plain": "{}"}
_MAX_DESCRIPTION = 2000
GRAPHICS = {*_UNREAD, "pic", "chart", "relIds", "textpath"}


def graphic(node: Element, part: Part) -> str:
    """The text for one of GRAPHICS."""
    match node.tag:
        case "chart":
            return f"\n\n{chart_text(part.linked(node.get('r:id')))}\n\n"
        case "relIds":
            data = part.linked(node.get("r:dm"))
            labels = [text_of(body) for body in data.root.iterfind("ptLst/pt/t")] if data else []
            return f"\n\n{paragraphs([*labels, unread('the layout of a diagram')])}\n\n"
        case "textpath":  # WordArt, and so watermarks
            return node.get("string", "")
        case "pic":
            tags = (each.tag for each in node.iter() if each.tag in _UNREAD)
            return described(unread(_UNREAD[next(tags, "blip")]), node.find("*/cNvPr"))
    return unread(_UNREAD[node.tag])


def described(mark: str, properties: Element | None) -> str:
    stated = "" if properties is None else properties.get("descr", "")
    words = " ".join(stated[:_MAX_DESCRIPTION].split())
    return f"{mark} (described as: {words})" if words and words not in mark else mark


def shapes(node: Element, part: Part) -> Iterator[str]:
    """In the order in which they are stored, which is the order that a screen reader follows."""
    if is_true(attribute(node, "*/cNvPr", "hidden")):
        return
    if node.tag in GRAPHICS:
        yield graphic(node, part).strip()
    elif node.tag == "tbl":
        yield _table(node, part)
    elif node.tag == "AlternateContent":
        yield next(filter(None, (paragraphs(shapes(branch, part)) for branch in node)), "")
    elif node.tag == "graphicFrame":
        yield paragraphs(text for each in node for text in shapes(each, part)) or unread(
            "a drawing"
        )
    elif (body := node.find("txBody")) is not None:
        role = placeholder(node)
        text = text_of(body, is_list=role == "obj")
        yield f"# {' '.join(text.split())}" if text and role in ("title", "ctrTitle") else text
        if node.find("spPr/blipFill") is not None:
            yield unread("a picture")
    else:
        for child in node:
            yield from shapes(child, part)


def placeholder(shape: Element) -> str:
    found = shape.find("nvSpPr/nvPr/ph")
    return "" if found is None else found.get("type", "obj")


def text_of(body: Element, *, is_list: bool = False) -> str:
    lines = []
    counts: dict[int, tuple[dict[str, str], int]] = {}
    for paragraph in body.findall("p"):
        if not (text := markdown.joined(_runs(paragraph)).strip()):
            continue
        depth = min(int(attribute(paragraph, "pPr", "lvl") or 0), 8)
        settings = [*paragraph.findall("pPr/*"), *body.findall(f"lstStyle/lvl{depth + 1}pPr/*")]
        marker = next((s for s in settings if s.tag in ("buAutoNum", "buChar", "buNone")), None)
        before = counts.get(depth)
        counts = {each: count for each, count in counts.items() if each < depth}
        if marker is None or marker.tag == "buNone":
            label = "-" if is_list and marker is None else ""
        elif marker.tag == "buChar":
            label = bullet(marker.get("char", ""), attribute(paragraph, "pPr/buFont", "typeface"))
        else:
            goes_on = before and before[0] == marker.attrib
            number = before[1] + 1 if before and goes_on else int(marker.get("startAt", 1))
            counts[depth] = marker.attrib, number
            scheme = marker.get("type", "")
            pattern = next((p for end, p in _PUNCTUATION.items() if scheme.endswith(end)), "{}.")
            label = pattern.format(numeral(number, _FORMS.get(scheme[:7], "decimal")))
        lines.append("  " * depth + f"{label} {text}".lstrip())
    return "\n".join(lines)


def _runs(node: Element) -> Iterator[Run]:
    for child in node:
        if child.tag in ("r", "fld"):
            shift = float(attribute(child, "rPr", "baseline").rstrip("%") or 0)
            is_struck = attribute(child, "rPr", "strike") not in ("", "noStrike")
            marks = {markdown.STRUCK: is_struck, markdown.RAISED: shift > 0}
            marks[markdown.LOWERED] = shift < 0
            text = in_font(child.findtext("t", ""), attribute(child, "rPr/latin", "typeface"))
            if font := attribute(child, "rPr/sym", "typeface"):  # only for the private range
                text = "".join(in_font(c, font) if c >= "\uf000" else c for c in text)
            yield text, tuple(mark for mark, is_set in marks.items() if is_set)
        elif child.tag == "br":
            yield "\n", ()
        elif child.tag == "oMath":
            yield equation(child), ()
        else:
            yield from _runs(child[0] if child.tag == "AlternateContent" else child)


def _table(node: Element, part: Part) -> str:
    rows: list[list[str]] = []
    above: list[str] = []
    for row in node.findall("tr"):
        texts: list[str] = []
        rows.append([])
        for at, cell in enumerate(row.findall("tc")):
            if is_true(cell.get("vMerge")) and at < len(above):
                texts.append(above[at])
            elif is_true(cell.get("hMerge")) and texts:
                texts.append(texts[-1])
            else:
                texts.append(paragraphs(map(text_of, cell.findall("txBody"))))
                rows[-1].append(texts[-1])
                continue
            part.package.spend(len(texts[-1]))
            rows[-1].append(merged(texts[-1]))
        above = texts
    return markdown.table(rows, part.package)
