"""Reads what lies over a PDF's page: the fields of a form, and comments."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import POINTER, c_ushort, cast, create_string_buffer
from typing import Any

import pypdfium2.raw as pdfium

from greenbook.core.documents.readers.unread import unread

Box = tuple[float, float, float, float]  # left, bottom, right, top
_Placed = list[tuple[str, Box]]


@contextmanager
def form_of(document: Any) -> Iterator[Any]:
    """Unlike `init_forms`, this also finds the fields of pages that were merged from a form."""
    settings = pdfium.FPDF_FORMFILLINFO(version=2)
    form = pdfium.FPDFDOC_InitFormFillEnvironment(document, settings)
    try:
        yield form
    finally:
        pdfium.FPDFDOC_ExitFormFillEnvironment(form)


def annotations(page: Any, text: Any, form: Any) -> tuple[_Placed, _Placed]:
    """Return what is written into the page's lines, and what is remarked about them."""
    fields: _Placed = []
    comments: _Placed = []
    hidden = pdfium.FPDF_ANNOT_FLAG_HIDDEN | pdfium.FPDF_ANNOT_FLAG_NOVIEW
    pdfium.FORM_OnAfterLoadPage(page, form)
    for index in range(pdfium.FPDFPage_GetAnnotCount(page)):
        note = pdfium.FPDFPage_GetAnnot(page, index)
        kind = pdfium.FPDFAnnot_GetSubtype(note)
        pdfium.FPDFAnnot_GetRect(note, rect := pdfium.FS_RECTF())
        (left, right), (bottom, top) = map(
            sorted, ((rect.left, rect.right), (rect.bottom, rect.top))
        )
        box = left, bottom, right, top
        if note and not pdfium.FPDFAnnot_GetFlags(note) & hidden:
            if kind == pdfium.FPDF_ANNOT_WIDGET:
                fields.append((_field(note, form), box))
            elif kind == pdfium.FPDF_ANNOT_FREETEXT and (typed := _entry(note, b"Contents")):
                fields.append((f"[{typed}]", box))
            elif kind not in (pdfium.FPDF_ANNOT_LINK, pdfium.FPDF_ANNOT_POPUP):
                comments.append((_comment(note, kind, text, box), box))
        pdfium.FPDFPage_CloseAnnot(note)
    pdfium.FORM_OnBeforeClosePage(page, form)
    return [each for each in fields if each[0]], [each for each in comments if each[0]]


def _field(note: Any, form: Any) -> str:
    kind = pdfium.FPDFAnnot_GetFormFieldType(form, note)
    if kind == pdfium.FPDF_FORMFIELD_PUSHBUTTON:
        return ""
    if kind == pdfium.FPDF_FORMFIELD_SIGNATURE:
        return unread("a signature") if pdfium.FPDFAnnot_HasKey(note, b"V") else "[]"
    if kind in (pdfium.FPDF_FORMFIELD_CHECKBOX, pdfium.FPDF_FORMFIELD_RADIOBUTTON):
        return "☑" if pdfium.FPDFAnnot_IsChecked(form, note) else "☐"
    value = _string(pdfium.FPDFAnnot_GetFormFieldValue, form, note) or _entry(note, b"V")
    if kind == pdfium.FPDF_FORMFIELD_TEXTFIELD:
        flags = pdfium.FPDFAnnot_GetFormFieldFlags(form, note)
        return "[***]" if value and flags & pdfium.FPDF_FORMFLAG_TEXT_PASSWORD else f"[{value}]"
    # A choice's value may be a code, where the page shows its label.
    labels = [
        _string(pdfium.FPDFAnnot_GetOptionLabel, form, note, index)
        for index in range(pdfium.FPDFAnnot_GetOptionCount(form, note))
        if pdfium.FPDFAnnot_IsOptionSelected(form, note, index)
    ]
    return f"[{', '.join(labels) or value}]"


def _comment(note: Any, kind: int, text: Any, box: Box) -> str:
    said, author = _entry(note, b"Contents"), _entry(note, b"T")
    comment = f"[Comment{f' by {author}' if author else ''}: {said}]" if said else ""
    if marking := {
        pdfium.FPDF_ANNOT_HIGHLIGHT: "Highlighted",
        pdfium.FPDF_ANNOT_UNDERLINE: "Underlined",
        pdfium.FPDF_ANNOT_SQUIGGLY: "Underlined",
        pdfium.FPDF_ANNOT_STRIKEOUT: "Struck out",
    }.get(kind):
        marked = " ".join(text.get_text_bounded(*line) for line in list(_lines(note)) or [box])
        return f"[{marking}: {' '.join(marked.split())}] {comment}".strip()
    if kind in (pdfium.FPDF_ANNOT_TEXT, pdfium.FPDF_ANNOT_CARET):
        return comment
    what = {
        pdfium.FPDF_ANNOT_STAMP: "a stamp",
        pdfium.FPDF_ANNOT_INK: "handwriting",
        pdfium.FPDF_ANNOT_FILEATTACHMENT: "an embedded file",
    }.get(kind, "a drawing")
    return f"{unread(what)} {comment}".strip()


def _lines(note: Any) -> Iterator[Box]:
    """Yield the middle of each marked line, so that no neighbouring letter is touched."""
    for index in range(pdfium.FPDFAnnot_CountAttachmentPoints(note)):
        pdfium.FPDFAnnot_GetAttachmentPoints(note, index, quad := pdfium.FS_QUADPOINTSF())
        xs, ys = (quad.x1, quad.x2, quad.x3, quad.x4), (quad.y1, quad.y2, quad.y3, quad.y4)
        margin = (max(ys) - min(ys)) / 5
        yield min(xs) + 1, min(ys) + margin, max(xs) - 1, max(ys) - margin


def _entry(note: Any, key: bytes) -> str:
    return _string(pdfium.FPDFAnnot_GetStringValue, note, key)


def _string(get: Callable[..., int], *arguments: Any) -> str:
    buffer = create_string_buffer(get(*arguments, None, 0))
    get(*arguments, cast(buffer, POINTER(c_ushort)), len(buffer))
    return " ".join(buffer.raw[:-2].decode("utf-16-le", "replace").split())
