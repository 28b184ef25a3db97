"""Word documents, slides and workbooks, as Markdown that says what their pages show."""

from greenbook.core.attachment import TEXT_OF_PDF, Attachment
from greenbook.core.errors import InputError

WORKBOOKS = (".xlsx", ".xlsm")
SUFFIXES = (".docx", ".docm", ".dotx", ".pptx", ".pptm", ".ppsx", *WORKBOOKS)
UNSUPPORTED = (".doc", ".ppt", ".xls", ".xlsb", ".msg", ".odt", ".odp", ".ods", ".rtf")
WORKBOOK_NOTE = (
    "For exact totals and other figures from a workbook, use `greenbook metrics ask --data FILE`."
)
_ZIP = b"PK\x03\x04"
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_OPEN_DOCUMENT = b"mimetypeapplication/vnd.oasis.opendocument"
_KINDS = {
    b"word/document": "Word document",
    b"ppt/presentation": "presentation",
    b"ppt/slides/": "presentation",
    b"xl/workbook": "workbook",
}


def is_office(data: bytes) -> bool:
    return bool(_kind(data) or _unsupported(data))


def office_file(data: bytes, name: str) -> Attachment:
    if reason := _unsupported(data):
        raise InputError(f"{name} is {reason}. Save a copy as .docx, .pptx, .xlsx or PDF.")

    from greenbook.core.documents.readers.archive import opened
    from greenbook.core.documents.readers.office import sheets, slides, word
    from greenbook.core.documents.readers.office.package import Package

    readers = {"document": word.read, "presentation": slides.read, "workbook": sheets.read}
    with opened(data, name, _kind(data)) as archive:
        main = Package(archive).main()
        text = readers[main.root.tag](main)
    if main.root.tag == "workbook":
        text = f"{WORKBOOK_NOTE}\n\n{text}"
    is_paged = main.root.tag == "presentation"
    return Attachment(name, TEXT_OF_PDF if is_paged else "text/plain", text.encode())


def _kind(data: bytes) -> str:
    """The bytes can be searched as they are, because a zip stores its file names uncompressed."""
    if not data.startswith(_ZIP) or b"[Content_Types].xml" not in data:
        return ""
    last = max(_KINDS, key=data.rfind)  # an embedded file's names come before the zip's own list
    return _KINDS[last] if last in data else ""


def _unsupported(data: bytes) -> str:
    if data.startswith(_COMPOUND_FILE):
        if "EncryptedPackage".encode("utf-16-le") in data:
            return "protected by a password, which must be removed"
        return "binary data in an old Office format, such as .doc, .ppt or .xls"
    if data.startswith(b"{\\rtf"):
        return "in Rich Text Format"
    if data.startswith(_ZIP) and _OPEN_DOCUMENT in data[:100]:
        return "an OpenDocument file"
    if data.startswith(_ZIP) and b"xl/workbook.bin" in data:
        return "a binary workbook"
    return ""
