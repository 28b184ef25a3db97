"""Keeps the earlier contents of the files that a turn changed, so that they can be restored."""

import json
import zlib
from binascii import a2b_base64, b2a_base64
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from greenbook.core.events import FileChanged
from greenbook.core.files.writing import digest
from greenbook.core.logbook.branch import Mark
from greenbook.core.logbook.changes import SetMark
from greenbook.core.logbook.store import ChatInfo, Logbook
from greenbook.core.records import replace
from greenbook.core.turn import Turn

_NO_VERSION = "?"  # no file has this digest


def as_mark(turn: Turn, changes: Iterable[FileChanged]) -> SetMark:
    rows = [
        [each.path, _compress(each.before), each.after, each.new_folders, each.mode]
        for each in merged(changes)
    ]
    return SetMark(Mark.FILES, _key(turn), json.dumps(rows))


def changes_in(book: Logbook, chat: ChatInfo, turns: Iterable[Turn]) -> list[FileChanged]:
    """Return one change for each file, from before the first of these turns to after the last."""
    query = "SELECT text FROM marks WHERE chat = ? AND kind = ? AND turn = ?"
    return merged(
        FileChanged(path, _decompress(before), *rest)
        for turn in turns
        if turn.asked_at
        for (text,) in book.db.execute(query, (chat.id, Mark.FILES, _key(turn))).fetchall()
        for path, before, *rest in json.loads(text)
    )


def merged(changes: Iterable[FileChanged]) -> list[FileChanged]:
    """Combine the changes to each file into one.

    If another program wrote the file between two changes, the result gets a digest that matches no
    contents. Restoring that file then always warns of the loss.
    """
    by_path: dict[str, FileChanged] = {}
    for change in changes:
        if earlier := by_path.get(change.path):
            follows_on = earlier.after == digest(change.before)
            change = replace(earlier, after=change.after if follows_on else _NO_VERSION)
        by_path[change.path] = change
    return list(by_path.values())


def _key(turn: Turn) -> int:
    """Return when the turn was asked, in microseconds. An unfinished turn has no id to use."""
    asked = datetime.fromisoformat(turn.asked_at).astimezone(UTC)
    return (asked - datetime.fromtimestamp(0, UTC)) // timedelta(microseconds=1)


def _compress(data: bytes | None) -> str | None:
    return None if data is None else b2a_base64(zlib.compress(data, 1), newline=False).decode()


def _decompress(text: str | None) -> bytes | None:
    return None if text is None else zlib.decompress(a2b_base64(text))
