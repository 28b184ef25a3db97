"""Adding imported chats, so that nothing is ever added twice.

A chat is known again by its source's id. Without one it is known by a fingerprint of its messages,
and has grown if its first messages are the whole of an earlier import.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from hashlib import sha256

from greenbook.core.errors import InputError
from greenbook.core.turn import Turn, now
from greenbook.logbook.exchange.messages import ImportedChat
from greenbook.logbook.rows import insert_turn
from greenbook.logbook.store import Chat, Logbook


@dataclass(frozen=True)
class Added:
    chat: Chat
    is_new: bool
    turns: int
    is_aside: bool = False  # the chat has gone on in Greenbook, so the new turns are a branch


def add_chats(book: Logbook, chats: Iterable[ImportedChat], name: str | None = None) -> list[Added]:
    """All or none."""
    results: list[Added] = []
    taken: set[int] = set()  # two chats of one file are two chats, even if one begins the other
    with book.writing():
        for imported in chats:
            results.append(_add(book, imported, name, taken))
            taken.add(results[-1].chat.id)
    return results


def add_chat(book: Logbook, imported: ImportedChat, name: str | None = None) -> Chat:
    return add_chats(book, [imported], name)[0].chat


def _add(book: Logbook, imported: ImportedChat, name: str | None, taken: set[int]) -> Added:
    prints = _fingerprints(imported)
    known = _known(book, prints, name, taken)
    if not known and name and book.find(name):
        raise InputError(f"There is a chat '{name}' already. Choose another --name.")
    started_at = imported.started_at or now()
    first_words = next((turn.question for turn in imported.turns if turn.question), "")
    new = Chat(name=name, system=imported.system, created_at=started_at)
    chat = known or book.saved(new, imported.title or first_words)

    stored = _stored(book, chat)
    before, head = len(stored), book.branch(chat).head
    path = _graft(book, chat, stored, imported.turns, started_at)
    for branch in imported.other_branches:
        _graft(book, chat, stored, branch, started_at)
    tip, count = path[-1] if path else None, len(stored) - before
    ends = book.db.execute("SELECT turn FROM imports WHERE chat = ?", (chat.id,)).fetchall()
    follows = not known or head in path or head in {end for (end,) in ends}
    book.db.execute("INSERT OR REPLACE INTO imports VALUES (?, ?, ?)", (prints[-1], chat.id, tip))
    if count and follows:
        moment = book.turn(tip).replied_at if tip else started_at
        latest = min(datetime.fromisoformat(moment).astimezone(UTC).isoformat(), now())
        book.update(chat, head=tip, updated_at=latest)
    return Added(chat, not known, count, bool(count) and not follows)


def _fingerprints(imported: ImportedChat) -> list[str]:
    """One for the chat as it stood after each message."""
    if imported.source_id:
        return [imported.source_id]
    digest = sha256(json.dumps(imported.system).encode())
    prints = []
    for turn in imported.turns:
        digest.update(json.dumps([_asked(turn), turn.asked_at]).encode())
        prints.append(digest.hexdigest()[:32])
        if turn.reply is not None:
            digest.update(json.dumps(turn.reply).encode())
            prints.append(digest.hexdigest()[:32])
    return prints or [digest.hexdigest()[:32]]


def _known(book: Logbook, prints: list[str], name: str | None, taken: set[int]) -> Chat | None:
    query = "SELECT chat FROM imports WHERE fingerprint = ? ORDER BY chat"
    for fingerprint in reversed(prints):
        for (chat_id,) in book.db.execute(query, (fingerprint,)).fetchall():
            chat = book.chat_where("id", chat_id)
            is_free = fingerprint == prints[-1] or chat_id not in taken
            if chat and is_free and name in (None, chat.name):
                return chat
    return None


_Place = tuple[int | None, str, str | None]  # a turn's parent, question and reply


def _stored(book: Logbook, chat: Chat) -> dict[_Place, int]:
    query = "SELECT id, parent FROM turns WHERE chat = ?"
    parents = dict(book.db.execute(query, (chat.id,)).fetchall())
    return {(parents[turn.id], _asked(turn), turn.reply): turn.id for turn in book.all_turns(chat)}


def _graft(
    book: Logbook, chat: Chat, stored: dict[_Place, int], turns: Sequence[Turn], moment: str
) -> list[int]:
    """Add the turns that the chat's tree lacks, and give the ids of them all."""
    path: list[int] = []
    for turn in turns:
        parent = path[-1] if path else None
        asked_at = turn.asked_at or moment
        moment = turn.replied_at or asked_at
        place = (parent, _asked(turn), turn.reply)
        if place not in stored:
            dated = replace(turn, asked_at=asked_at, replied_at=moment)
            stored[place] = insert_turn(book.db, chat.id, parent, dated).id
        path.append(stored[place])
    return path


def _asked(turn: Turn) -> str:
    return json.dumps([turn.question, *(sha256(f.data).hexdigest() for f in turn.attachments)])
