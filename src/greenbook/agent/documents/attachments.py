"""The forms in which attachments are sent: whole, as a PDF's text, or as passages."""

from contextlib import suppress
from dataclasses import replace

from greenbook.core.attachment import PDF, Attachment, SentAs
from greenbook.core.documents.readers.pdf import pdf_text
from greenbook.core.errors import InputError
from greenbook.core.turn import Turn


def as_attached(turn: Turn) -> Turn:
    """Resets how the files are sent, so that a repeated question is fitted to its new model."""
    files = tuple(replace(file, sent_as=SentAs.WHOLE) for file in turn.attachments)
    return replace(turn, attachments=files)


def pdfs_as_text(turn: Turn) -> Turn:
    """A PDF with no text in it stays as it is."""
    return replace(turn, attachments=tuple(map(as_text, turn.attachments)))


def as_passages(turn: Turn, window: int) -> Turn:
    """Small files beside large ones are still sent whole, if together they take little room."""
    sizes = {
        index: len((file.pdf_text or "").encode() or file.data)
        for index, file in enumerate(turn.attachments)
        if not file.is_media and file.sent_as is not SentAs.PASSAGES
    }
    small = {index for index, size in sizes.items() if size < window // 2}
    if sum(sizes[index] for index in small) > window // 2:  # an eighth of it, in tokens
        small.clear()
    files = tuple(
        replace(file, sent_as=SentAs.PASSAGES) if index in sizes and index not in small else file
        for index, file in enumerate(turn.attachments)
    )
    return replace(turn, attachments=files)


def as_text(file: Attachment) -> Attachment:
    if not is_pdf(file):
        return file
    text = file.pdf_text
    if text is None:
        with suppress(InputError):
            text = pdf_text(file.data, file.name)
    return replace(file, pdf_text=text, sent_as=SentAs.TEXT) if text else file


def is_pdf(file: Attachment) -> bool:
    return file.is_media and file.media_type == PDF
