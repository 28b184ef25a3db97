"""The text of a PDF."""

import re
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from greenbook.core.errors import InputError, MissingExtraError
from greenbook.text.decoding import storable

# PDFium marks a hyphen that only ends a line with one of these.
_LINE_END_HYPHEN = re.compile("[\x02\ufffe]")
_pdfium_lock = threading.Lock()  # it is not safe for two threads, even with two files


def count_pages(pdf: bytes) -> int:
    """Return the number of pages, or 0 if the file cannot be read."""
    try:
        with _opened(pdf, "The PDF") as document:
            return len(document)
    except InputError:
        return 0


def pdf_text(pdf: bytes, name: str) -> str:
    """Return the text, with a form feed between pages. A scan with no text layer gives ""."""
    pages = []
    with _opened(pdf, name) as document:
        for page in document:
            with closing(page), closing(page.get_textpage()) as words:
                text = _LINE_END_HYPHEN.sub("", words.get_text_range())
            pages.append("\n".join(text.replace("\0", "").splitlines()))
    return storable("\f".join(pages)) if any(map(str.strip, pages)) else ""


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
        raise InputError(
            f"{name} cannot be read: it is damaged, or needs a password. Save a new copy of it."
        ) from error
