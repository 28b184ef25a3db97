"""Reads what the user attaches. Files too large for any request go to the document store."""

from collections.abc import Callable, Sequence

from greenbook.chat.terminal import notices
from greenbook.core.attachment import TEXT_OF_PDF, Attachment
from greenbook.core.documents.files import MAX_BYTES, File, Listing, list_files
from greenbook.core.documents.readers.office import WORKBOOK_NOTE, WORKBOOKS
from greenbook.core.documents.readers.unread import unread_notice, unread_parts
from greenbook.core.errors import InputError
from greenbook.core.records import dataclass, field
from greenbook.core.text.decoding import MAX_INPUT_BYTES, encoding_note, too_large
from greenbook.core.text.printable import first_few

TYPE_CHECKING = False
if TYPE_CHECKING:
    from greenbook.core.documents.index import Document
    from greenbook.core.documents.store import DocumentStore

_QUICK_BYTES = 100_000  # this much is quick to index in memory, so it needs no store
_BYTES_PER_TOKEN = 5  # more than any text averages
_LARGEST_WINDOW = 2_000_000
_MAX_NAMES = 4


@dataclass(frozen=True)
class AttachedFiles:
    attachments: list[Attachment]
    report: str  # tells the user what was attached and what was left out


def gather(
    names: Sequence[str], window: Callable[[], int | None] | None = None
) -> list[AttachedFiles]:
    """Read the named files. `window` returns the model's context window, if that is known.

    If `window` is None, nothing goes to the document store.
    """
    listings = [list_files(name) for name in dict.fromkeys(names)]
    total = sum(file.size for listing in listings for file in listing.files)
    if window and total > _QUICK_BYTES:
        max_bytes = (window() or _LARGEST_WINDOW) * _BYTES_PER_TOKEN
        if total > max_bytes and (gathered := _through_store(listings, max_bytes)):
            return gathered
    return [_read_whole(listing) for listing in listings]


def check_total(files: Sequence[Attachment]) -> None:
    if sum(len(file.data) for file in files if file.is_media) > MAX_INPUT_BYTES:
        raise too_large("The sum of the images and PDFs")
    if sum(len(file.data) for file in files) > MAX_BYTES:
        raise too_large("The sum of the attachments", MAX_BYTES)


def size(count: int) -> str:
    if count < 1000:
        return f"{count} bytes"
    return f"{count / 1000:.1f} kB" if count < 10**6 else f"{count / 10**6:.1f} MB"


def _read_whole(listing: Listing) -> AttachedFiles:
    files: list[Attachment] = []
    total = 0
    for file in filter(None, map(listing.read, listing.files)):
        files.append(file)
        if (total := total + len(file.data)) > MAX_BYTES:
            raise too_large(listing.name, MAX_BYTES)
    return AttachedFiles(files, _report(listing, len(files), total))


@dataclass
class _StoredListing:
    """A text waits in memory until it is known not to fit, since only then does a chat own it."""

    listing: Listing
    store: "DocumentStore"
    texts: dict[File, "Document | Attachment"] = field(default_factory=dict)
    unread: dict[str, list[str]] = field(default_factory=dict)
    media: list[Attachment] = field(default_factory=list)  # images, and PDFs with no text
    new: int = 0
    size: int = 0

    def read(self, file: File, max_bytes: int) -> None:
        if known := self.store.known_file(file.path, file.state):
            self.texts[file], self.unread[file.name] = known
            self.size += known[0].size
        elif content := self.listing.read(file):
            if (text := content.pdf_text or content.text) is None:
                self.media.append(content)
                return
            kind = TEXT_OF_PDF if content.is_paged else "text/plain"
            self.texts[file] = waiting = Attachment(file.name, kind, text.encode())
            self.unread[file.name] = unread_parts(text)
            self.size += len(waiting.data)
            if self.size > max_bytes:
                self.indexed(file)
        if self.size > MAX_BYTES:
            raise too_large(self.listing.name, MAX_BYTES)

    def indexed(self, file: File) -> "Document":
        if not isinstance(text := self.texts[file], Attachment):
            return text
        document, is_new = self.store.add(text.data.decode(), is_paged=text.is_paged)
        self.texts[file] = document
        self.new += is_new
        if (
            file.path and file.name not in self.listing.encodings
        ):  # such a reading is named each time
            unread = self.unread[file.name]
            self.store.remember_file(file.path, file.state, file.changed_ns, document, unread)
        return document

    def whole(self, file: File) -> Attachment:
        if isinstance(text := self.texts[file], Attachment):
            return text
        data = "".join(self.store.texts(text)).encode()
        return Attachment(file.name, TEXT_OF_PDF if text.is_paged else "text/plain", data)


def _through_store(listings: list[Listing], max_bytes: int) -> list[AttachedFiles] | None:
    """Index the files in the document store. Return None if the store cannot be written."""
    from greenbook.core.documents.store import DocumentStore, StoreError, store_file

    _refuse_if_plainly_too_large(listings)
    left_out = [{why: [*names] for why, names in each.left_out.items()} for each in listings]
    try:
        with DocumentStore.open(store_file(), write=True) as store:
            stored = [_read(_StoredListing(listing, store), max_bytes) for listing in listings]
            if sum(each.size for each in stored) > MAX_BYTES:
                raise too_large("The sum of the attachments", MAX_BYTES)
            fits = sum(each.size for each in stored) <= max_bytes
            # Small files beside large ones are still sent whole, if together they take little room.
            small = (
                sum(each.size for each in stored if each.size < max_bytes // 10) < max_bytes // 10
            )
            return [
                _whole(each)
                if fits or not each.size or (small and each.size < max_bytes // 10)
                else _reference(each)
                for each in stored
            ]
    except StoreError as error:
        notices.warn(f"{error} The files are indexed in memory instead, which is slower.")
        for listing, before in zip(listings, left_out, strict=True):
            listing.left_out.clear()
            listing.left_out.update(before)
        return None


def _refuse_if_plainly_too_large(listings: list[Listing]) -> None:
    """Judge by the files' names and sizes, so that the user need not wait for indexing to fail."""
    from mimetypes import guess_type

    files = [file for listing in listings for file in listing.files]
    if sum(file.size for file in files) > MAX_BYTES:
        texts = (file for file in files if (guess_type(file.name)[0] or "").startswith("text/"))
        if sum(file.size for file in texts) > MAX_BYTES:
            raise too_large("The sum of the attachments", MAX_BYTES)


def _read(stored: _StoredListing, max_bytes: int) -> _StoredListing:
    listing = stored.listing
    with notices.JobProgress() as progress:
        for done, file in enumerate(listing.files):
            progress.show(f"Indexing {listing.name}", done, len(listing.files))
            stored.read(file, max_bytes)
    return stored


def _whole(stored: _StoredListing) -> AttachedFiles:
    """Attach large files whose text fits the window after all.

    A named PDF is still sent as a PDF.
    """
    listing, files = stored.listing, list(stored.media)
    pdf_bytes = sum(file.size for file, each in stored.texts.items() if each.is_paged)
    for file, text in stored.texts.items():
        is_pdf = text.is_paged and not file.in_folder and pdf_bytes <= MAX_INPUT_BYTES
        files.append((is_pdf and listing.read(file)) or stored.whole(file))
    return AttachedFiles(files, _report(listing, len(files), sum(len(file.data) for file in files)))


def _reference(stored: _StoredListing) -> AttachedFiles:
    listing, count = stored.listing, len(stored.texts)
    members = {file.name: stored.indexed(file) for file in stored.texts}
    amount = f"{_files(count)}, " * listing.is_many + size(stored.size)
    reference = stored.store.collect(listing.source, f"{listing.name} ({amount})", members)
    index_report = f" Indexed {_files(stored.new)}" if stored.new else " Already indexed"
    index_report += f"; {count - stored.new:,} unchanged." if 0 < stored.new < count else "."
    report = _report(listing, count + len(stored.media), stored.size, index_report)
    if unread := unread_notice(stored.unread):
        report += f"\n{unread}"
    return AttachedFiles([*stored.media, reference], report)


def _report(listing: Listing, count: int, total: int, index_report: str = "") -> str:
    notes = "".join(
        f"\nLeft out, {reason}: {first_few(names, _MAX_NAMES)}"
        for reason, names in listing.left_out.items()
    )
    if not count:
        raise InputError(f"{listing.name} has no text files to attach.{notes}")
    for encoding in dict.fromkeys(listing.encodings.values()):
        names = [name for name, each in listing.encodings.items() if each == encoding]
        notes += f"\n{encoding_note(first_few(names, _MAX_NAMES), encoding)}"
    if any(file.name.lower().endswith(WORKBOOKS) for file in listing.files):
        index_report += f" {WORKBOOK_NOTE}"
    if not listing.is_many:
        return f"Attached {listing.name} ({size(total)}).{index_report}{notes}"
    return f"Attached {listing.name}: {_files(count)}, {size(total)}.{index_report}{notes}"


def _files(count: int) -> str:
    return f"{count:,} file{'s' * (count != 1)}"
