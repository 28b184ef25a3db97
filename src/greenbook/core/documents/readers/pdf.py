"""The text of a PDF."""

import re
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from greenbook.core.documents.readers.unread import unread, unread_parts
from greenbook.core.errors import InputError, MissingExtraError
from greenbook.core.text.decoding import storable

MAX_PAGES = 5000
_pdfium_lock = threading.Lock()  # it is not safe for two threads, even with two files


def count_pages(pdf: bytes) -> int:
    """Return the number of pages, or 0 if the file cannot be read."""
    try:
        with _opened(pdf, "The PDF") as document:
            return len(document)
    except InputError:
        return 0


def pdf_text(pdf: bytes, name: str) -> str:
    """Return the text, with a form feed between pages. A scan with no text at all gives ""."""
    with _opened(pdf, name) as document:
        import pypdfium2.raw as pdfium

        if len(document) > MAX_PAGES:
            raise InputError(f"{name} has over {MAX_PAGES:,} pages. Attach a part of it.")
        text = "\f".join(_pages(document))
        marks = "".join(map(unread, unread_parts(text)))
        if sum(map(str.isalnum, text)) == sum(map(str.isalnum, marks)):
            return ""
        if document.get_formtype() == pdfium.FORMTYPE_XFA_FULL:
            text += "\n" + unread("an XFA form")
        text += ("\n" + unread("an embedded file")) * document.count_attachments()
    return storable(_without_line_end_hyphens(text))


def _pages(document: Any) -> Iterator[str]:
    import pypdfium2

    from greenbook.core.documents.readers.pdf_notes import form_of
    from greenbook.core.documents.readers.pdf_page import page_text

    with form_of(document) as form:
        for number in range(len(document)):
            try:
                with closing(document[number]) as page:
                    yield page_text(page, form)
            except pypdfium2.PdfiumError:
                yield unread("a damaged page")


def _without_line_end_hyphens(text: str) -> str:
    """Rejoin split words. One keeps its hyphen if the document spells it so elsewhere."""
    compounds = set(re.findall(r"\b(?=(\w+-\w+))", text.lower()))

    def rejoined(split: re.Match[str]) -> str:
        start, end = split.groups()
        is_compound = not end.islower() or f"{start}-{end}".lower() in compounds
        return start + "-" * is_compound + end

    return re.sub(r"\b([^\W\d_]+)-\n([^\W\d_]+)", rejoined, text)


@contextmanager
def _opened(pdf: bytes, name: str) -> Iterator[Any]:
    try:
        import pypdfium2
    except ImportError as error:
        raise MissingExtraError("Sending a PDF", "media") from error

    try:
        with _pdfium_lock, closing(pypdfium2.PdfDocument(pdf)) as document:
            yield document
    except pypdfium2.PdfiumError as error:
        if error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD:
            raise InputError(f"{name} needs a password. Save a copy without one.") from error
        raise InputError(f"{name} cannot be read: it is damaged. Save a new copy.") from error
