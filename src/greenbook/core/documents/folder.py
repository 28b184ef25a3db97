"""An index in memory that follows the files of a folder, a glob or one path."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path

from greenbook.core.documents.files import File, Listing, is_glob, is_url, list_files
from greenbook.core.documents.index import Document, Index, Indexed
from greenbook.core.documents.store import CLOCK_TICK_NS
from greenbook.core.errors import InputError
from greenbook.core.host import current_host
from greenbook.core.text.decoding import from_system, tell_host


class FolderIndex:
    """Any thread may use it. Names begin at the folder's own, so that none shows where it is."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(os.path.normpath(Path(path).expanduser().absolute()))
        if is_url(str(path)) or not (self._path.exists() or is_glob(str(path))):
            raise InputError(f"There is no file or folder {path}. Give a path or a glob.")
        fixed = takewhile(lambda part: not is_glob(part), self._path.parts)
        above = (self._path if self._path.exists() else Path(*fixed)).parent
        self._prefix = from_system(f"{above}/".replace("//", "/"))
        self._lock = threading.Lock()
        self._index = Index.in_memory()
        self._files: dict[str, tuple[str, Document | None]] = {}  # with the state that was read
        self._documents: set[Document] = set()

    def refresh(self) -> None:
        """Read the files that are new or changed, and forget those that are gone."""
        with self._lock:
            listing = list_files(str(self._path))
            self._files = {file.name: self._read(listing, file) for file in listing.files}
            for name, encoding in listing.encodings.items():
                tell_host(name, encoding)
            kept = {document for _, document in self._files.values() if document}
            for document in self._documents - kept:
                self._index.remove(document)
            self._documents = kept

    @contextmanager
    def opened(self) -> Iterator[Indexed]:
        with self._lock:
            files = self._files.items()
            yield self._index, {n.removeprefix(self._prefix): doc for n, (_, doc) in files if doc}

    def _read(self, listing: Listing, file: File) -> tuple[str, Document | None]:
        known = self._files.get(file.name)
        if known and known[0] and known[0] == file.state:
            return known
        state = file.state if time.time_ns() - file.changed_ns > CLOCK_TICK_NS else ""
        content = listing.read(file)
        if not content or (text := content.pdf_text or content.text) is None:
            if not known:
                current_host.get().notice(f"No text could be read from {file.name}.")
            return state, None
        document, _ = self._index.add(text, is_paged=content.is_paged)
        self._documents.add(document)
        return state, document
