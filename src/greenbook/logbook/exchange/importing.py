"""Adding chats from a file."""

import json
from dataclasses import replace
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path

from greenbook.core.decoding import read_text
from greenbook.core.errors import InputError
from greenbook.core.turn import now
from greenbook.logbook.exchange.messages import ImportedChat, from_messages
from greenbook.logbook.store import Chat, Logbook

MAX_IMPORT_BYTES = 1024 * 2**20


def read_chats(path: Path) -> list[ImportedChat]:
    try:
        document = json.loads(read_text(path, MAX_IMPORT_BYTES))
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not valid JSON: {error}. Nothing was imported.") from error
    messages = document.get("messages") if isinstance(document, dict) else document
    if not isinstance(messages, list):
        raise InputError(f'{path} holds no chat. Expected {{"messages": [...]}}.')
    return [from_messages(messages, str(path))]


def add_chat(book: Logbook, imported: ImportedChat, name: str | None = None) -> Chat | None:
    """The new chat, or None if it has been imported before."""
    texts = [imported.system, *((t.question, t.reply, t.asked_at) for t in imported.turns)]
    origin = sha256(json.dumps(texts).encode()).hexdigest()
    with book.writing():
        if book.chat_where("origin", origin):
            return None
        if name and book.find(name):
            raise InputError(f"There is a chat '{name}' already. Choose another --name.")
        moment = imported.started_at or now()
        first_words = next((turn.question for turn in imported.turns if turn.question), "")
        new = Chat(name=name, system=imported.system, origin=origin, created_at=moment)
        chat = book.saved(new, imported.title or first_words)
        for turn in imported.turns:
            asked_at = turn.asked_at or moment
            moment = turn.replied_at or asked_at
            book.append(chat, replace(turn, asked_at=asked_at, replied_at=moment))
        latest = min(datetime.fromisoformat(moment).astimezone(UTC).isoformat(), now())
        book.update(chat, updated_at=latest)
    return chat
