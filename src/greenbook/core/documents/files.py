"""Lists and reads the files that a path, a glob or a URL names."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from greenbook.core.attachment import PDF, TEXT_OF_PDF, Attachment, image_or_pdf_type
from greenbook.core.documents.readers import html, office, pdf
from greenbook.core.documents.readers.unread import unread
from greenbook.core.errors import InputError
from greenbook.core.records import dataclass, field
from greenbook.core.text.decoding import (
    MAX_INPUT_BYTES,
    decode_text,
    from_system,
    read_bytes,
    too_large,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from greenbook.core.text.decoding import Tell

MAX_FILES = 20_000
MAX_BYTES = 200 * 2**20  # of one file, and of all the text that goes with one message
_MAX_TEXT_IN_FOLDER = 20 * 2**20  # a larger file is data, not something a person wrote
_DOCUMENT_SUFFIXES = (".pdf", ".epub", ".eml", *office.SUFFIXES)
_PAGE_SUFFIXES = (".html", ".htm")
_MAX_SOURCE_BYTES = 300_000  # a larger page was saved or generated, and is nearly all markup
_SAMPLE_BYTES = 2**16
_STDIN = "-"


@dataclass(frozen=True)
class File:
    name: str
    size: int
    path: str = ""
    state: str = ""  # changes whenever the file does
    changed_ns: int = 0
    content: Attachment | None = None  # set for a pipe or a URL, which can be read only once
    in_folder: bool = False  # a file found in a folder is attached only as text


@dataclass
class Listing:
    """The files of one path, glob or URL. With `is_many`, an unreadable file is only skipped."""

    name: str
    source: str  # the absolute form of `name`
    is_many: bool
    files: list[File] = field(default_factory=list)
    left_out: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    encodings: dict[str, str] = field(default_factory=dict)  # of the files that are not Unicode

    def note_encoding(self, name: str, encoding: str) -> None:
        self.encodings[name] = encoding

    def add(self, path: Path, *, in_folder: bool = False) -> None:
        name = from_system(str(path))
        try:
            status = path.stat()
        except OSError:
            self.leave_out(name, "unreadable")
            return
        is_text = in_folder and path.suffix.lower() not in _DOCUMENT_SUFFIXES
        if status.st_size > (limit := _MAX_TEXT_IN_FOLDER if is_text else MAX_BYTES):
            if not self.is_many:
                raise too_large(name, limit)
            self.leave_out(name, f"over {limit // 2**20} MB")
            return
        state = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
        where = os.path.abspath(path)
        self.files.append(
            File(name, status.st_size, where, state, status.st_ctime_ns, in_folder=in_folder)
        )
        if len(self.files) > MAX_FILES:
            raise InputError(f"{self.name} has over {MAX_FILES:,} files. Attach a part of it.")

    def leave_out(self, name: str, reason: str) -> None:
        self.left_out[reason].append(name.removeprefix(f"{self.name.rstrip('/')}/"))

    def read(self, file: File) -> Attachment | None:
        try:
            content = file.content or attachment_of(file.name, _bytes_of(file), self.note_encoding)
        except InputError as error:
            if not self.is_many:
                raise
            self.leave_out(file.name, _reason(error, file))
            return None
        if content.pdf_text and (file.in_folder or len(content.data) > MAX_INPUT_BYTES):
            return Attachment(file.name, TEXT_OF_PDF, content.pdf_text.encode())
        if file.in_folder and content.media_type == PDF:  # the model should know that it exists
            mark = unread("all of it, as it is scanned, locked, damaged or too long")
            return Attachment(file.name, TEXT_OF_PDF, mark.encode())
        if file.in_folder and content.is_media:
            self.leave_out(file.name, "binary")
            return None
        return content


def is_url(name: str) -> bool:
    return name.lower().startswith(("http://", "https://"))


def is_glob(name: str) -> bool:
    return any(char in name for char in "*?[")


def list_files(name: str) -> Listing:
    """A path that exists is never taken for a glob or a URL."""
    path = Path(os.path.expanduser(name))
    exists = os.path.exists(path)
    if not exists and is_url(name):
        return _single(lambda tell: _downloaded(name, tell))
    if not exists and name == _STDIN:
        return _piped("stdin", Path("/dev/stdin"))
    is_many = path.is_dir() if exists else is_glob(name)
    if not is_many and not (exists and path.is_file()):  # a pipe, or a path that leads nowhere
        return _piped(from_system(str(path)), path)
    listing = Listing(from_system(str(path)), from_system(str(path.absolute())), is_many)
    if not is_many:
        listing.add(path)
    elif exists:
        _add_folder(listing, path)
    else:
        _add_matches(listing, path)
        if not listing.files and not listing.left_out:
            raise InputError(f"No file matches {name}. Check the pattern; ** looks in subfolders.")
    return listing


def _add_folder(listing: Listing, folder: Path) -> None:
    from greenbook.core.files.walking import walk

    for found, reason in walk(folder):
        if reason:
            listing.leave_out(from_system(str(found)), reason)
        else:
            listing.add(found, in_folder=True)


def _add_matches(listing: Listing, pattern: Path) -> None:
    """Walk from the last folder that is named outright, so a wildcard picks only what git would."""
    from greenbook.core.files.walking import walk

    start = next(each for each in pattern.parents if os.path.isdir(each) or not is_glob(str(each)))
    parts = pattern.relative_to(start).parts + ("*",) * (pattern.name == "**")

    def is_match(path: Path, *below: str) -> bool:
        return _fits(path.relative_to(start).parts, parts + below, is_folder=os.path.isdir(path))

    if os.path.isdir(start):
        for found, reason in walk(start, lambda path: is_match(path) or is_match(path, "**", "*")):
            if reason:
                listing.leave_out(from_system(str(found)), reason)
            else:
                listing.add(found, in_folder=parts[-1] == "*" or not is_match(found))


def _fits(names: tuple[str, ...], parts: tuple[str, ...], *, is_folder: bool) -> bool:
    """Whether a path matches a glob, or is a folder that may hold a match."""
    if not names or not parts:
        return not names and (is_folder or not parts)
    if parts[0] == "**":
        return _fits(names, parts[1:], is_folder=is_folder) or _fits(
            names[1:], parts, is_folder=is_folder
        )
    return fnmatchcase(names[0], parts[0]) and _fits(names[1:], parts[1:], is_folder=is_folder)


def _piped(name: str, path: Path) -> Listing:
    return _single(lambda tell: attachment_of(name, read_bytes(path, MAX_BYTES), tell))


def _single(read: Callable[[Tell], Attachment]) -> Listing:
    encodings: dict[str, str] = {}
    content = read(encodings.__setitem__)
    file = File(content.name, len(content.data), content=content)
    return Listing(content.name, content.name, is_many=False, files=[file], encodings=encodings)


def _bytes_of(file: File) -> bytes:
    """Read a file. Large binary files in a folder are refused by their first bytes, unread."""
    path = Path(file.path)
    if (
        file.in_folder
        and file.size > _SAMPLE_BYTES
        and path.suffix.lower() not in _DOCUMENT_SUFFIXES
    ):
        with suppress(OSError), path.open("rb") as opened:
            start = opened.read(_SAMPLE_BYTES)
            if b"\0" * 8 in start or (image_or_pdf_type(start) or PDF) != PDF:
                raise InputError(f"{file.name} is binary data.")
    return read_bytes(path, MAX_BYTES)


def attachment_of(name: str, data: bytes, tell: Tell | None = None) -> Attachment:
    """Detect the file's type from its content, because its name may be wrong."""
    media_type = image_or_pdf_type(data)
    if media_type == PDF:
        try:
            return Attachment(name, PDF, data, pdf.pdf_text(data, name))
        except InputError:  # a provider may read it all the same
            if len(data) > MAX_INPUT_BYTES:
                raise
            return Attachment(name, PDF, data, "")
    if media_type:
        return Attachment(name, media_type, data)
    if office.is_office(data):
        return office.office_file(data, name)
    return Attachment(name, "text/plain", _text_of(data, name, tell).encode())


def attachments_of(files: list[tuple[str, bytes]]) -> list[Attachment]:
    """For uploads. Only the model can tell their sender that an encoding was a guess."""
    attachments = []
    for name, data in files:
        guesses: dict[str, str] = {}
        file = attachment_of(name, data, guesses.__setitem__)
        if guesses:
            note = f"\n\n[Read as {guesses[name]}. If letters look wrong, ask for a UTF-8 copy.]"
            file = Attachment(name, file.media_type, file.data + note.encode())
        attachments.append(file)
    return attachments


def _text_of(data: bytes, name: str, tell: Tell | None) -> str:
    if _is_epub(data):
        from greenbook.core.documents.readers.epub import epub_text

        return epub_text(data, name)
    if name.lower().endswith(".eml"):
        from greenbook.core.documents.readers.mail import mail_text

        return mail_text(data, name, attachment_of, tell)
    if not name.lower().endswith(_PAGE_SUFFIXES):
        return decode_text(data, name, tell)
    source = html.html_source(data, name, tell)
    if len(data) > _MAX_SOURCE_BYTES:
        return f"{unread('the markup and scripts')}\n\n{html.html_text(source, name)}"
    return source


def _is_epub(data: bytes) -> bool:
    return data.startswith(b"PK\x03\x04") and b"META-INF/container.xml" in data


def _downloaded(url: str, tell: Tell) -> Attachment:
    from greenbook.core.documents.download import download

    name = from_system(re.sub(r"(?<=://)[^/?#]*@", "", url, count=1))  # without any password
    page = download(url, name)
    if image_or_pdf_type(page.data) or office.is_office(page.data) or _is_epub(page.data):
        return attachment_of(name, page.data)
    if page.is_html:
        source = html.html_source(page.data, name, tell, page.charset)
        if not (text := html.html_text(source, name)):
            raise InputError(f"{name} has no text without its scripts. Attach a saved copy.")
        return Attachment(name, "text/plain", text.encode())
    codec = html.web_codec(page.charset)
    if codec and codec != "utf-8":  # servers say UTF-8 of any text
        return attachment_of(name, html.declared_text(page.data, name, tell, codec).encode())
    return attachment_of(name, page.data, tell)


def _reason(error: InputError, file: File) -> str:
    if isinstance(error.__cause__, OSError) or file.name.lower().endswith(_DOCUMENT_SUFFIXES):
        return "unreadable"
    if file.name.lower().endswith(office.UNSUPPORTED):
        return "until saved as .docx, .pptx, .xlsx or PDF"
    return "binary"
