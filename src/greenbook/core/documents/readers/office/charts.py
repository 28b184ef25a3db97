"""A chart, as its titles and a table of the figures that it draws."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from greenbook.core.documents.readers.office.formats import Number, shown
from greenbook.core.documents.readers.office.markdown import paragraphs, table
from greenbook.core.documents.readers.office.package import Part, is_on
from greenbook.core.documents.readers.unread import unread

_ROLES = {"cat": "", "xVal": " (x)", "val": "", "yVal": "", "bubbleSize": " (size)"}


def chart_text(part: Part | None) -> str:
    if part is None:
        return unread("a chart")
    titles = [_words(title) for title in part.root.iter("title")]
    columns: list[tuple[str, dict[int, str]]] = []
    categories = None
    is_whole = True
    for number, series in enumerate(part.root.iter("ser"), 1):
        name = " ".join(v.text or "" for v in series.iterfind("tx//v")) or f"Series {number}"
        for data in (child for child in series if child.tag in _ROLES):
            points = _points(data, part)
            is_whole &= bool(points)
            if data.tag != "cat":
                part.package.spend(len(name))
                columns.append((name + _ROLES[data.tag], points))
            elif points != categories:
                columns.append(("", categories := points))
    places = sorted({place for _, points in columns for place in points})
    part.package.spend(len(places) * len(columns))
    rows = [[points.get(place, "") for _, points in columns] for place in places]
    figures = table([[name for name, _ in columns], *rows], part.package) if rows else ""
    heading = f"Chart: {'; '.join(filter(None, titles))}".removesuffix(": ")
    return paragraphs([heading, figures, "" if rows and is_whole else unread("a chart")])


def _words(title: Element) -> str:
    lines = ["".join(t.text or "" for t in line.iter("t")) for line in title.iter("p")]
    return " ".join(filter(None, [*lines, *(v.text for v in title.iter("v"))]))


def _points(data: Element, part: Part) -> dict[int, str]:
    if levels := data.findall(".//lvl"):
        return dict(_grouped(levels, part))
    points = _stored(data)
    code = data.findtext(".//formatCode") or "General"
    if data.find("numRef") is None and data.find("numLit") is None:
        return points
    numbers: dict[int, Number] = {place: (value, code) for place, value in points.items()}
    texts = shown(numbers.values(), from_1904=is_on(part.root, "date1904"))
    return {place: texts[number] or number[0] for place, number in numbers.items()}


def _grouped(levels: list[Element], part: Part) -> Iterator[tuple[int, str]]:
    """An outer category, such as a year over its quarters, is stored only where it starts."""
    inner, *outer = map(_stored, levels)
    groups = [""] * len(outer)
    for place, label in sorted(inner.items()):
        groups = [level.get(place, group) for level, group in zip(outer, groups, strict=True)]
        part.package.spend(len(text := " ".join([*reversed(groups), label])))
        yield place, text


def _stored(data: Element) -> dict[int, str]:
    return {int(point.get("idx", 0)): point.findtext("v", "") for point in data.iter("pt")}
