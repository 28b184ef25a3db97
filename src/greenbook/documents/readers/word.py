"""The text of a Word document."""

import zipfile
from io import BytesIO

from greenbook.core.errors import InputError
from greenbook.documents.readers.html import html_text

MAX_DOCX_XML_BYTES = 100 * 2**20  # a small zip can unpack to any size
_DOCX_TEXT = "word/document"


def is_docx(data: bytes) -> bool:
    """The bytes can be searched as they are, because a zip stores its file names uncompressed."""
    return data.startswith(b"PK\x03\x04") and _DOCX_TEXT.encode() in data


def docx_text(data: bytes, name: str) -> str:
    """Return the document as Markdown, with tables, footnotes, comments and changes accepted."""
    import mammoth

    try:
        with zipfile.ZipFile(BytesIO(data)) as archive:
            sizes = [each.file_size for each in archive.infolist() if "media/" not in each.filename]
        html = None
        if sum(sizes) <= MAX_DOCX_XML_BYTES:
            html = mammoth.convert_to_html(
                BytesIO(data),
                style_map="comment-reference => sup",
                convert_image=mammoth.images.img_element(lambda image: {}),
            ).value
    except Exception as error:  # a damaged file can raise nearly anything
        raise InputError(f"{name} is a damaged Word document. Save a new copy of it.") from error
    if html is None:
        limit = MAX_DOCX_XML_BYTES // 2**20
        raise InputError(f"{name} unpacks to over {limit} MB. Save it as text, or send a part.")
    return html_text(html, name)
