"""Adds imported chats to the logbook, and never adds anything twice.

A chat is recognised by its source's id, or else by a fingerprint of its messages. If it starts with
all the messages of an earlier import, it is that chat with new turns.
"""

import json
import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from hashlib import sha256
from tempfile import SpooledTemporaryFile
from typing import IO

from greenbook.core.errors import InputError
from greenbook.core.logbook.exchange import chatgpt
from greenbook.core.logbook.exchange.messages import ImportedChat
from greenbook.core.logbook.rows import insert_turn, read_turn
from greenbook.core.logbook.store import ChatInfo, Logbook
from greenbook.core.turn import Turn, now

_BYTES_IN_MEMORY = 16 * 2**20


@dataclass(frozen=True)
class ImportedTurns:
    chat: ChatInfo
    is_new: bool
    turns: int
    is_branch: bool = False  # the chat also grew in Greenbook, so the new turns are a branch


def add_chats(
    book: Logbook,
    chats: Iterable[ImportedChat],
    name: str | None = None,
    progress: Callable[[int], None] = lambda turns: None,
) -> list[ImportedTurns]:
    """Add the chats in short transactions.

    If this is stopped, the same call again adds the rest.
    """
    results: list[ImportedTurns] = []
    taken: set[int] = set()  # chats of one file stay apart, even if one starts the other
    done = 0
    with book.writing_in_steps() as pause:

        def next_turn() -> bool:
            nonlocal done
            done += 1
            progress(done)
            return pause()

        for imported in chats:
            results.append(_add(book, imported, name, taken, next_turn))
            taken.add(results[-1].chat.id)
    return results


def _add(
    book: Logbook,
    imported: ImportedChat,
    name: str | None,
    taken: set[int],
    next_turn: Callable[[], bool],
) -> ImportedTurns:
    """`next_turn` is called before each turn, and returns True if it let other processes write."""
    fingerprints = _fingerprints(imported)
    known = _known(book, fingerprints, name, taken)
    started_at = imported.started_at or now()
    chat = known or _new_chat(book, imported, name, started_at, fingerprints[-1])
    tree = _StoredTree(book, chat, imported.source_id)
    current = ((index - 1 if index else None, turn) for index, turn in enumerate(imported.turns))
    placed: list[tuple[int, str]] = []  # each turn's id, and the time of its reply
    for parent, turn in (*current, *imported.other_turns):
        if next_turn():
            tree.read_new_turns()
        parent_id, moment = (None, started_at) if parent is None else placed[parent]
        asked_at = turn.asked_at or moment
        dated = replace(turn, asked_at=asked_at, replied_at=turn.replied_at or asked_at)
        placed.append((tree.id_of(parent_id, dated), dated.replied_at))

    path = [turn_id for turn_id, _ in placed[: len(imported.turns)]]
    tip, head = path[-1] if path else None, book.branch(chat).head
    ends = book.db.execute("SELECT turn FROM imports WHERE chat = ?", (chat.id,)).fetchall()
    imported_ends = {end for (end,) in ends}
    follows = head in path or head in imported_ends
    # An earlier run may have added every turn, and been stopped before it could move the head.
    is_unfinished = tip is not None and tip > max(end or 0 for end in imported_ends)
    book.db.execute(
        "INSERT OR REPLACE INTO imports VALUES (?, ?, ?)", (fingerprints[-1], chat.id, tip)
    )
    if follows and (tree.added or is_unfinished):
        moment = book.turn(tip).replied_at if tip else started_at
        book.update(chat, head=tip, updated_at=_not_in_the_future(moment))
    return ImportedTurns(chat, not known, tree.added, bool(tree.added) and not follows)


def _new_chat(
    book: Logbook, imported: ImportedChat, name: str | None, started_at: str, fingerprint: str
) -> ChatInfo:
    if name and book.find(name):
        raise InputError(f"There is a chat '{name}' already. Choose another --name.")
    first_words = next((turn.question for turn in imported.turns if turn.question), "")
    chat = ChatInfo(
        name=name,
        system=imported.system,
        created_at=started_at,
        updated_at=_not_in_the_future(started_at),
    )
    while book.find(chat.key):  # among many thousand chats, two random keys can be the same
        chat = replace(chat, key=ChatInfo().key)
    chat = book.saved(chat, imported.title or first_words)
    # Save this at once, so that the chat is recognised even if the import stops halfway through it.
    book.db.execute("INSERT INTO imports VALUES (?, ?, NULL)", (fingerprint, chat.id))
    return chat


def _not_in_the_future(moment: str) -> str:
    return min(datetime.fromisoformat(moment).astimezone(UTC).isoformat(), now())


def _fingerprints(imported: ImportedChat) -> list[str]:
    """Return a fingerprint of the chat as it stood after each message."""
    if imported.source_id:
        return [imported.source_id]
    digest = sha256(json.dumps(imported.system).encode())
    fingerprints = []
    for turn in imported.turns:
        digest.update(json.dumps([_asked(turn), turn.asked_at]).encode())
        fingerprints.append(digest.hexdigest()[:32])
        if turn.reply is not None:
            digest.update(json.dumps(turn.reply).encode())
            fingerprints.append(digest.hexdigest()[:32])
    return fingerprints or [digest.hexdigest()[:32]]


def _known(
    book: Logbook, fingerprints: list[str], name: str | None, taken: set[int]
) -> ChatInfo | None:
    query = "SELECT chat FROM imports WHERE fingerprint = ? ORDER BY chat"
    for fingerprint in reversed(fingerprints):
        for (chat_id,) in book.db.execute(query, (fingerprint,)).fetchall():
            chat = book.chat_where("id", chat_id)
            is_free = fingerprint == fingerprints[-1] or chat_id not in taken
            if chat and is_free and name in (None, chat.name):
                return chat
    return None


class _StoredTree:
    """A chat's stored turns, each identified by its parent, question and reply."""

    def __init__(self, book: Logbook, chat: ChatInfo, source_id: str) -> None:
        self._book, self._chat = book, chat
        # Release 0.1.0 stored ChatGPT's replies with their markers.
        self._may_have_markers = source_id.startswith(chatgpt.SOURCE_PREFIX)
        self._ids: dict[tuple[int | None, str, str | None], int] = {}
        self._newest = 0
        self.added = 0
        self._read("chat = ?", chat.id)

    def read_new_turns(self) -> None:
        """Catch up with other processes, such as a second import of the same file."""
        if not self._book.chat_where("id", self._chat.id):
            raise InputError(
                f"The chat {self._chat.label} was deleted while it was being imported. Run the "
                "import again to add the rest."
            )
        self._read("id > ? AND +chat = ?", self._newest, self._chat.id)  # `+` picks the id's index

    def id_of(self, parent: int | None, turn: Turn) -> int:
        """Return the turn's id, after adding the turn if it is not stored yet."""
        key = (parent, _asked(turn), turn.reply)
        if key not in self._ids:
            stored = insert_turn(self._book.db, self._chat.id, parent, turn)
            self._ids[key] = self._newest = stored.id
            self.added += 1
        return self._ids[key]

    def _read(self, condition: str, *values: int) -> None:
        db = self._book.db
        for row in db.execute(f"SELECT * FROM turns WHERE {condition}", values).fetchall():
            turn = read_turn(db, row)
            reply = turn.reply
            if reply and self._may_have_markers:
                reply = chatgpt.without_markers(reply)
            self._ids[row["parent"], _asked(turn), reply] = turn.id
            self._newest = max(self._newest, turn.id)


def _asked(turn: Turn) -> str:
    return json.dumps([turn.question, *(sha256(f.data).hexdigest() for f in turn.attachments)])


@dataclass
class StagedChats:
    file: IO[bytes]
    count: int = 0
    turns: int = 0
    left_out: int = 0

    def __iter__(self) -> Iterator[ImportedChat]:
        self.file.seek(0)
        return (pickle.load(self.file) for _ in range(self.count))


@contextmanager
def staged(chats: Iterable[ImportedChat]) -> Iterator[StagedChats]:
    """Read all the chats first, so that a malformed file is refused before any chat is added.

    A large import waits in a nameless temporary file, which disappears with the process.
    """
    with SpooledTemporaryFile(_BYTES_IN_MEMORY) as file:
        stage = StagedChats(file)
        for chat in chats:
            pickle.dump(chat, file)
            stage.count += 1
            stage.turns += len(chat.turns) + len(chat.other_turns)
            stage.left_out += chat.left_out
        yield stage
