"""A file that goes with a question."""

from collections.abc import Sequence
from enum import StrEnum

from greenbook.core.records import dataclass
from greenbook.core.text.printable import first_few

PDF = "application/pdf"
TEXT_OF_PDF = "text/x-pdf"  # a form feed ends each page
# Stands for files that are kept in the document store. See `documents/store.py`.
STORED_FILES = "application/vnd.greenbook.documents+json"
_NAMES_SHOWN = 8
_SIGNATURES = {
    b"\x89PNG\r\n\x1a\n": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF87a": "image/gif",
    b"GIF89a": "image/gif",
    b"%PDF-": PDF,
}


class SentAs(StrEnum):
    """How a model gets an attachment. The values are stored, so they never change."""

    WHOLE = "whole"
    TEXT = "text"  # a PDF's text, in place of the PDF
    PASSAGES = "passages"  # only those that bear on each question


@dataclass(frozen=True)
class Attachment:
    name: str
    media_type: str
    data: bytes  # text is always UTF-8
    pdf_text: str | None = None  # a form feed ends each page; None if it has not been read
    sent_as: SentAs = SentAs.WHOLE

    def __post_init__(self) -> None:
        is_stored = self.media_type == STORED_FILES
        object.__setattr__(self, "sent_as", SentAs.PASSAGES if is_stored else SentAs(self.sent_as))

    @property
    def text(self) -> str | None:
        return self.data.decode() if self.media_type.startswith("text/") else None

    @property
    def is_media(self) -> bool:
        """Whether the model gets its bytes, as with an image."""
        return self.sent_as is SentAs.WHOLE and not self.media_type.startswith("text/")

    @property
    def is_paged(self) -> bool:
        return self.media_type in (PDF, TEXT_OF_PDF)

    @property
    def label(self) -> str:
        """The name of stored files has their size in it."""
        is_stored = self.media_type == STORED_FILES
        return self.name if is_stored else f"{self.name}, {len(self.data):,} bytes"

    def as_prompt(self) -> str | None:
        """Its whole text as a model reads it, if it has any."""
        if (text := self.pdf_text or self.text) is None:
            return None
        if self.is_paged:
            pages = enumerate(text.split("\f"), 1)
            text = "\n\n".join(f"[Page {number}]\n{page}" for number, page in pages if page.strip())
        return f'<file name="{self.name}">\n{text}\n</file>'


def passages_note(files: Sequence[Attachment]) -> str:
    """What a model reads in place of files that it gets only passages of."""
    return f"[Attached, but too long to send whole: {some_names(files, _NAMES_SHOWN)}.]"


def some_names(files: Sequence[Attachment], most: int) -> str:
    return first_few([file.name for file in files], most)


def image_or_pdf_type(data: bytes) -> str | None:
    """The kinds of file that OpenAI and Anthropic both read, told from their first bytes."""
    if data[:4] == b"RIFF" and data[8:12] == b"WEBP":
        return "image/webp"
    return next((kind for start, kind in _SIGNATURES.items() if data.startswith(start)), None)
