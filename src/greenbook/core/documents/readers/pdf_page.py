"""Reads what one PDF page draws: text, pictures and drawings."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from ctypes import addressof, byref, c_double, c_float, c_int, c_size_t
from itertools import islice, pairwise
from typing import Any

import pypdfium2.raw as pdfium
from pypdfium2 import PdfMatrix

from greenbook.core.documents.readers.pdf_layout import RIGHT_TO_LEFT, TIGHT_CELL_GAP, Run, lay_out
from greenbook.core.documents.readers.pdf_merges import with_merges_filled
from greenbook.core.documents.readers.pdf_notes import Box, annotations
from greenbook.core.documents.readers.unread import unread

_MAX_CHARACTERS = 100_000
_STAMP_CHARACTERS = 200  # a scan may have this much real text, such as a page number
_ICON_POINTS = 24
_MAX_PATHS = 3000  # a page with more has a drawing on it, and its borders are not looked at
_MAX_MARKS = 60  # of one kind, on a page
# PDFium gives 2 for a hyphen at a line's end. The rest are the Symbol and Wingdings fonts' codes.
_SYMBOLS = dict(zip("\x02\xad\uf0b7\uf0a7\uf0fc\uf0fb\uf0fe\uf0fd\uf0a8", "--•▪✓✗☑☒☐", strict=True))
_NO_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd-\uffff]")
_UNKNOWN = "\ufffd"
_GARBLED = re.compile("\ufffd(?:[\\s|]*\ufffd){3,}")


def page_text(page: Any, form: Any) -> str:
    with closing(page.get_textpage()) as text:
        if text.count_chars() > _MAX_CHARACTERS:
            return unread(f"a page of over {_MAX_CHARACTERS:,} characters")
        by_angle = _runs(text, page.get_bbox())
        fields, comments = annotations(page, text, form)
    sizes = {angle: sum(len(run.text) for run in runs) for angle, runs in by_angle.items()}
    upright, *others = sorted(sizes, key=lambda angle: -sizes[angle]) or [page.get_rotation()]
    pictures = _pictures(page, sum(sizes.values()))
    icons = [
        (mark, box)
        for mark, box in pictures
        if sizes and max(_sides(box)) < _ICON_POINTS and not any(_meet(box, f) for _, f in fields)
    ]
    pictures = [each for each in pictures if not sizes or max(_sides(each[1])) >= _ICON_POINTS]
    inline = [_placed(*each, upright) for each in (*fields, *icons)]
    notes = [_placed(*each, upright) for each in (*comments, *pictures)]
    borders = [_turned(box, upright) for box in _borders(page)]
    runs, copies = with_merges_filled(by_angle[upright], borders)
    parts = [lay_out(runs, copies + inline, notes), *(lay_out(by_angle[a]) for a in others)]
    return _GARBLED.sub(unread("text in a font that names no letters"), "\n".join(parts))


def _runs(text: Any, page: Box) -> dict[int, list[Run]]:
    """Return the text by its angle in degrees, with each angle's text turned upright."""
    by_angle: dict[int, list[Run]] = defaultdict(list)
    handle, box = text.raw, pdfium.FS_RECTF()
    get_code, get_box = pdfium.FPDFText_GetUnicode, pdfium.FPDFText_GetLooseCharBox
    box_pointer = byref(box)
    unmapped: list[Run] = []  # of one character each
    run = Run("", 0, 0, 0, 0)
    last: Box = (0, 0, 0, 0)
    is_plain = False  # whether the next character may simply be added to `run`
    space = -1
    for index in range(text.count_chars()):
        code = get_code(handle, index)
        if code in (32, 160, 9, 10, 13):
            space = space if code in (10, 13) else index
            continue
        get_box(handle, index, box_pointer)
        left, bottom, right, top = place = box.left, box.bottom, box.right, box.top
        has_space, before, last = space == index - 1 >= 0, last, place
        if (
            is_plain
            and 32 < code < 127
            and (bottom, top) == (before[1], before[3])
            and -0.3 * run.size < left - run.right < TIGHT_CELL_GAP * run.size
        ):
            run.text += " " + chr(code) if has_space else chr(code)
            run.right = right
            continue
        is_plain = False
        if right < page[0] or top < page[1] or left > page[2] or bottom > page[3]:
            continue
        letter = chr(min(code, 0x10FFFF))
        letter = _SYMBOLS.get(letter) or _NO_CHARACTER.sub(_UNKNOWN, letter)
        if place == before and RIGHT_TO_LEFT.match(letter) and not has_space:
            run.text = letter + run.text  # PDFium reverses the letters within a ligature, too
            continue
        angle, run = _run(handle, index, letter, place)
        run.spaced = has_space
        run.is_typed_space = has_space and not pdfium.FPDFText_IsGenerated(handle, space)
        by_angle[angle].append(run)
        if pdfium.FPDFText_HasUnicodeMapError(handle, index) == 1:
            unmapped.append(run)
        else:
            is_plain = not angle and not RIGHT_TO_LEFT.match(letter)
    _hide_glyph_numbers(handle, unmapped)
    return by_angle


def _hide_glyph_numbers(text: Any, unmapped: list[Run]) -> None:
    """Where a font names no letters, PDFium gives the glyphs' numbers as if they were letters.

    Only a font that is drawn by the page (Type 3) usually numbers them as ASCII does.
    """
    drawn, size = [], c_size_t()
    for run in unmapped:
        font = pdfium.FPDFTextObj_GetFont(pdfium.FPDFText_GetTextObject(text, run.order))
        if pdfium.FPDFFont_GetFontData(font, None, 0, size) and size.value:
            run.text = _UNKNOWN
        else:
            drawn.append(run)
    if sum(not " " < run.text < "\x7f" for run in drawn) > len(drawn) / 10:
        for run in drawn:
            run.text = _UNKNOWN


def _run(text: Any, index: int, letter: str, box: Box) -> tuple[int, Run]:
    matrix, x, y = pdfium.FS_MATRIX(), c_double(), c_double()
    pdfium.FPDFText_GetMatrix(text, index, matrix)
    pdfium.FPDFText_GetCharOrigin(text, index, x, y)
    size = pdfium.FPDFText_GetFontSize(text, index)
    degrees = math.degrees(math.atan2(matrix.b * size, matrix.a * size))
    angle = round(degrees / 15) * 15 % 360  # the text over a scan is seldom quite level
    left, top, right, bottom = _turned(box, angle)
    baseline = _turned((x.value, y.value, x.value, y.value), angle)[1]
    size = abs(size) * math.hypot(matrix.c, matrix.d)
    if size < (bottom - top) / 4:  # a bitmap font states no true size
        size = bottom - top
    drawn = pdfium.FPDFText_GetTextObject(text, index)
    source = addressof(drawn.contents) if drawn else 1
    return angle, Run(letter, left, right, baseline, size or 1, index, source)


def _turned(box: Box, angle: int) -> Box:
    """Return the left, top, right and bottom that a box has for a reader of text at that angle."""
    if not angle:
        return box[0], -box[3], box[2], -box[1]
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    corners = [(x, y) for x in box[::2] for y in box[1::2]]
    xs, ys = [x * cos + y * sin for x, y in corners], [x * sin - y * cos for x, y in corners]
    return min(xs), min(ys), max(xs), max(ys)


def _placed(text: str, box: Box, angle: int) -> Run:
    """Put the text where the first line in that box would be."""
    left, top, right, bottom = _turned(box, angle)
    middle = (top + bottom) / 2 if bottom - top < 32 else top + 8
    return Run(text, left, right, middle + 3, 12, spaced=True, is_typed_space=True)


def _pictures(page: Any, characters: int) -> list[tuple[str, Box]]:
    images: list[Box] = []
    shapes: list[Box] = []
    drawings: list[Box] = []
    symbols: list[Box] = []
    for each, kind, box in _page_graphics(page):
        if kind == pdfium.FPDF_PAGEOBJ_IMAGE:
            images.append(box)
        elif min(_sides(box)) > 6 and max(_sides(box)) < _ICON_POINTS:
            # Such as a tick, or a box that may be ticked.
            is_square = max(_sides(box)) < 1.15 * min(_sides(box))
            if (is_square or _is_drawing(each)) and not any(_meet(box, s) for s in symbols[-50:]):
                symbols.append(box)
        elif min(_sides(box)) > 4 and _is_drawing(each):
            drawings.append(box)
        else:
            shapes.append(box)
        if len(drawings) > 1000:  # a map may have a million
            break
    whole = page.get_bbox()
    if sum(math.prod(_sides(box)) for box in images) > math.prod(_sides(whole)) / 2:
        is_scan = characters < _STAMP_CHARACTERS
        return [(unread("a scanned page" if is_scan else "a picture that fills the page"), whole)]
    # Thinner images are rules and borders.
    images = [box for box in images if min(_sides(box)) > 5]
    marks = [(unread("a picture"), box) for box in images[:_MAX_MARKS]]
    found = [box for box in drawings if max(_sides(box)) >= _ICON_POINTS] or _bars(shapes)
    if len(symbols) + len(drawings) > _MAX_MARKS or not characters:
        found += symbols + drawings + shapes[1:]
    if found:
        left, bottom, right, top = zip(*found, strict=True)
        around = min(left), min(bottom), max(right), max(top)
        marks.append((unread("a drawing"), around))
        symbols = [box for box in symbols if not _meet(box, around)]
    return marks + [(unread("a tick box or symbol"), box) for box in symbols]


def _borders(page: Any) -> list[Box]:
    """The lines and outlined boxes. Shading is none, as it may lie behind one line of text."""
    graphics, fill, stroke = list(islice(_page_graphics(page), _MAX_PATHS)), c_int(), c_int()
    return [
        box
        for each, _, box in (graphics if len(graphics) < _MAX_PATHS else ())
        if pdfium.FPDFPath_GetDrawMode(each, fill, stroke)
        and (min(_sides(box)) < 3 or (stroke.value and not _is_drawing(each)))
    ]


def _page_graphics(page: Any) -> Iterator[tuple[Any, int, Box]]:
    count = pdfium.FPDFPage_CountObjects(page)
    objects = (pdfium.FPDFPage_GetObject(page.raw, index) for index in range(count))
    return _graphics(objects, PdfMatrix())


def _graphics(objects: Iterator[Any], matrix: Any) -> Iterator[tuple[Any, int, Box]]:
    """Yield each image and path, with its kind and its box on the page."""
    edges = c_float(), c_float(), c_float(), c_float()
    for each in objects:
        kind = pdfium.FPDFPageObj_GetType(each)
        if kind == pdfium.FPDF_PAGEOBJ_FORM:
            pdfium.FPDFPageObj_GetMatrix(each, own := pdfium.FS_MATRIX())
            count = pdfium.FPDFFormObj_CountObjects(each)
            inner = [pdfium.FPDFFormObj_GetObject(each, index) for index in range(count)]
            yield from _graphics(iter(inner), PdfMatrix.from_raw(own).multiply(matrix))
        elif kind in (pdfium.FPDF_PAGEOBJ_IMAGE, pdfium.FPDF_PAGEOBJ_PATH):
            pdfium.FPDFPageObj_GetBounds(each, *edges)
            yield each, kind, matrix.on_rect(*(edge.value for edge in edges))


def _is_drawing(path: Any) -> bool:
    """Whether it slants or wanders, as no box, rounded box or table's rule does."""
    x, y, points = c_float(), c_float(), []
    for index in range(min(pdfium.FPDFPath_CountSegments(path), 60)):
        segment = pdfium.FPDFPath_GetPathSegment(path, index)
        pdfium.FPDFPathSegment_GetPoint(segment, x, y)
        is_drawn = pdfium.FPDFPathSegment_GetType(segment) != pdfium.FPDF_SEGMENT_MOVETO
        points.append((x.value, y.value, is_drawn))
    if not points:
        return False
    xs, ys, _ = zip(*points, strict=True)
    slants = [
        min(abs(b[0] - a[0]) / (max(xs) - min(xs)), abs(b[1] - a[1]) / (max(ys) - min(ys)))
        for a, b in pairwise(points)
        if b[2] and a[0] != b[0] and a[1] != b[1]
    ]
    return max(slants, default=0) > 0.15 or sum(slant > 0.001 for slant in slants) > 16


def _bars(shapes: list[Box]) -> list[Box]:
    """Find a bar chart: boxes of one thickness on one base, in three lengths or more."""
    for base, along in ((1, 0), (0, 1)):
        groups: dict[tuple[int, int], list[Box]] = defaultdict(list)
        for box in shapes:
            if min(_sides(box)) > 4:
                groups[round(box[base]), round(_sides(box)[along])].append(box)
        for (_, thickness), bars in groups.items():
            # Shading behind lines of text looks the same, but leaves no gaps.
            steps = [b - a for a, b in pairwise(sorted({box[along] for box in bars}))]
            is_shading = along and min(steps, default=0) < 1.22 * thickness
            if len({round(box[base + 2]) for box in bars}) > 2 and not is_shading:
                return bars
    return []


def _sides(box: Box) -> tuple[float, float]:
    return box[2] - box[0], box[3] - box[1]


def _meet(a: Box, b: Box) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]
