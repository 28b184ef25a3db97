"""Batches that the logbook could not take, in a folder beside it: one file of JSON lines for each.

A line is either the batch, which replaces any before it, or a string that continues the reply of
its turn. The writer locks a file until its batch is final. The system frees that lock if the writer
dies, and the file then reads as an unfinished turn.
"""

from __future__ import annotations

import fcntl
import json
import os
import time
from binascii import a2b_base64, b2a_base64
from contextlib import suppress

from greenbook.core.logbook.changes import AddTurn, Batch, Change
from greenbook.core.logbook.store import ChatInfo
from greenbook.core.records import replace
from greenbook.core.text.decoding import storable
from greenbook.core.turn import Attachment, Result, Turn, TurnUsage

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SUFFIX = ".jsonl"
_SECONDS_TO_LOCK = 60  # far more than a writer needs between making a file and locking it
# The names that the files use. They stay the same even if a class is renamed.
_TYPES: dict[str, Any] = {kind.__name__: kind for kind in Change.__args__} | {
    "Batch": Batch,
    "Chat": ChatInfo,
    "Turn": Turn,
    "Attachment": Attachment,
    "Result": Result,
    "Usage": TurnUsage,
}
_NAMES = {kind: name for name, kind in _TYPES.items()}


class Spool:
    """The methods that write raise OSError, and leave the file as it was."""

    def __init__(self, logbook: str) -> None:
        self.folder = logbook.removesuffix(".db") + ".spool"
        self.unreadable: set[str] = set()
        """Files that `batches` could not understand, and left alone."""
        self._locked: dict[int, int] = {}  # each open file's descriptor, by its batch's id

    def __contains__(self, batch_id: int) -> bool:
        """Return whether this spool has begun a batch and not yet finished it."""
        return batch_id in self._locked

    def begin(self, batch: Batch) -> None:
        """Write a batch that other processes must leave alone for as long as this one lives."""
        if batch.id not in self:
            os.makedirs(self.folder, 0o700, exist_ok=True)
            file = os.open(self._path(batch.id), os.O_CREAT | os.O_WRONLY | os.O_APPEND, 0o600)
            self._locked[batch.id] = file
            fcntl.flock(file, fcntl.LOCK_EX)
        self._append(batch.id, batch)

    def add_to_reply(self, batch_id: int, text: str) -> None:
        self._append(batch_id, text)

    def finish(self, batch: Batch) -> None:
        """Write a batch in its final form, for any process to apply."""
        self.begin(batch)
        os.fsync(self._locked[batch.id])
        self.release(batch.id)

    def release(self, batch_id: int) -> None:
        """Unlock a batch, so that any process may apply it as it stands."""
        if batch_id in self:
            os.close(self._locked.pop(batch_id))

    def remove(self, batch_id: int) -> None:
        with suppress(OSError):  # if the file stays, its receipt stops it being applied twice
            os.unlink(self._path(batch_id))
        self.release(batch_id)

    def batches(self) -> list[Batch]:
        """Return the batches that are final, or whose writer has died."""
        try:
            names = [name for name in os.listdir(self.folder) if name.endswith(_SUFFIX)]
        except OSError:
            return []
        found = []
        for path in (os.path.join(self.folder, name) for name in names):
            try:
                found.append(_read(path))
            except (BlockingIOError, FileNotFoundError):
                continue  # it is being written, or has just been applied
            except (OSError, ValueError, LookupError, TypeError, AttributeError):
                self.unreadable.add(path)
        return [batch for batch in found if batch]

    def close(self) -> None:
        while self._locked:
            os.close(self._locked.popitem()[1])

    def _path(self, batch_id: int) -> str:
        return os.path.join(self.folder, f"{batch_id}{_SUFFIX}")

    def _append(self, batch_id: int, value: Batch | str) -> None:
        file = self._locked[batch_id]
        size = os.fstat(file).st_size
        rest = memoryview(json.dumps(value, default=_to_json).encode() + b"\n")
        try:
            while rest:
                rest = rest[os.write(file, rest) :]
        except OSError:
            os.ftruncate(file, size)
            raise


def _read(path: str) -> Batch | None:
    with open(path, "rb") as file:
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        lines = file.read().split(b"\n")[:-1]  # a kill may have cut the last line short
    if not lines:
        if time.time() - os.path.getmtime(path) > _SECONDS_TO_LOCK:
            os.unlink(path)
        return None
    values = [json.loads(line, object_hook=_from_json) for line in lines]
    last = max(index for index, value in enumerate(values) if isinstance(value, Batch))
    batch: Batch = values[last]
    if reply := storable("".join(values[last + 1 :])):
        changes = (
            replace(each, turn=replace(each.turn, reply=reply))
            if isinstance(each, AddTurn)
            else each
            for each in batch.changes
        )
        return replace(batch, changes=tuple(changes))
    return batch


def _to_json(value: object) -> dict[str, object]:
    if isinstance(value, bytes):
        return {"base64": b2a_base64(value, newline=False).decode()}
    return {"class": _NAMES[type(value)]} | vars(value)


def _from_json(fields: dict[str, Any]) -> object:
    if "base64" in fields:
        return a2b_base64(fields["base64"])
    kind = _TYPES[fields.pop("class")]
    return kind(**{name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()})
