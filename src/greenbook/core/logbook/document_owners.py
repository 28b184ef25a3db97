"""Erases the stored documents that have no owner.

An owner is a chat in any logbook beside the store, or a window that has just attached the document.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from greenbook.core.attachment import STORED_FILES
from greenbook.core.documents import holds
from greenbook.core.documents.store import FILE_NAME, DocumentStore, Reference
from greenbook.core.logbook import database
from greenbook.core.logbook.migrations import APPLICATION_ID
from greenbook.core.logbook.spool import Spool


def erase_unowned(folder: str, *, only_let_go: bool = False) -> None:
    """`only_let_go` spares what no window held, in case a logbook has been moved aside."""
    if (path := Path(folder, FILE_NAME)).exists():
        with DocumentStore.open(path, write=True) as store:
            store.keep_only(_references(path.parent), only_let_go=only_let_go)
    else:
        holds.forget(folder, holds.windows(folder)[1])


def _references(folder: Path) -> Iterator[Reference]:
    for path in sorted({folder / "logbook.db", *filter(_is_logbook, folder.glob("*.db"))}):
        # The spool comes first, because its turns may move to the logbook meanwhile.
        for batch in Spool(str(path)).batches():
            files = batch.turn.attachments if batch.turn else ()
            yield from (Reference.parse(f.data) for f in files if f.media_type == STORED_FILES)
        with closing(database.open_for_reading(str(path))) as db:
            rows = db.execute("SELECT data FROM blobs WHERE content_type = ?", (STORED_FILES,))
            yield from (Reference.parse(data) for (data,) in rows)


def _is_logbook(path: Path) -> bool:
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as db:
            return bool(db.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID)
    except sqlite3.Error:
        return False
