"""The text of a presentation, with a slide as a page."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from greenbook.core.documents.readers.office.drawings import placeholder, shapes, text_of
from greenbook.core.documents.readers.office.markdown import paragraphs
from greenbook.core.documents.readers.office.package import Part, attribute, is_true
from greenbook.core.documents.readers.unread import unread


def read(deck: Part) -> str:
    pages = []
    seen: set[str] = set()
    for listed in deck.root.findall("sldIdLst/sldId"):
        slide = deck.linked(listed.get("r:id"))
        with deck.package.page():
            pages.append(paragraphs(_slide(slide, seen)) if slide else unread("a missing slide"))
    return "\f".join(pages)


def _slide(slide: Part, seen: set[str]) -> Iterator[str]:
    if not is_true(slide.root.get("show", "1")):
        yield "(This slide is hidden in the show.)"
    _inherit_lists(slide.root, slide.related_root("slideLayout"))
    drawn = slide.root.findall("cSld/spTree/*") + slide.root.findall("cSld/bg")
    for shape in sorted(drawn, key=lambda each: placeholder(each) not in ("title", "ctrTitle")):
        yield from shapes(shape, slide)
    if slide.root.find(".//cxnSp//stCxn") is not None:
        yield unread("lines that join shapes")
    yield from _template(slide, seen)
    for shape in slide.related_root("notesSlide").iter("sp"):
        if placeholder(shape) == "body" and (notes := paragraphs(shapes(shape, slide))):
            yield f"Speaker's notes: {notes}"
    for comments in slide.related("comments"):
        for each in comments.root.iter():
            if each.tag in ("text", "txBody"):
                yield f"Comment: {text_of(each) or each.text or ''}"


def _inherit_lists(slide: Element, layout: Element) -> None:
    """A placeholder has the numbers or bullets of the one in the layout with the same index."""
    lists = {_index(shape): shape.find("txBody/lstStyle") for shape in layout.iter("sp")}
    for shape in list(slide.iter("sp")):
        if _index(shape) and (inherited := lists.get(_index(shape))) is not None:
            for body in shape.findall("txBody"):
                body.append(inherited)


def _index(shape: Element) -> str:
    return attribute(shape, "nvSpPr/nvPr/ph", "idx")


def _template(page: Part, seen: set[str], kind: str = "slideLayout") -> Iterator[str]:
    """The fixed words of a layout or master, such as "Confidential", where they are first seen."""
    if not is_true(page.root.get("showMasterSp", "1")):
        return
    for template in page.related(kind):
        if template.path not in seen:
            seen.add(template.path)
            for shape in template.root.iter("sp"):
                if not placeholder(shape):
                    yield from map(text_of, shape.findall("txBody"))
            if kind == "slideLayout":
                yield from _template(template, seen, "slideMaster")
