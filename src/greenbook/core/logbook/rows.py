"""Turns and their attachments, to and from database rows."""

import json
import sqlite3
from collections.abc import Sequence

from greenbook.core.attachment import SentAs
from greenbook.core.logbook import index
from greenbook.core.records import replace
from greenbook.core.text.tokens import MEDIA_TOKENS, MESSAGE_OVERHEAD, estimate_tokens
from greenbook.core.turn import Attachment, Turn, TurnUsage

_PLAIN = (
    "question", "reply", "ending", "reason", "asked_at", "replied_at", "model", "messages",
    "trace", "tokens", "number", "scope",
)  # fmt: skip


def insert_turn(
    db: sqlite3.Connection, chat: int, parent: int | None, turn: Turn, turn_id: int | None = None
) -> Turn:
    above = db.execute(
        "SELECT line, number, tokens_so_far FROM turns WHERE id = ?", (parent,)
    ).fetchone()
    line, number, so_far = above or (None, 0, 0)
    has_sibling = db.execute(
        "SELECT 1 FROM turns WHERE chat = ? AND parent IS ?", (chat, parent)
    ).fetchone()
    turn = replace(turn, number=number + 1, tokens=turn.tokens or estimated_size(turn))
    values = {name: getattr(turn, name) for name in _PLAIN} | {
        "id": turn_id,
        "chat": chat,
        "parent": parent,
        "line": line or 0,
        "tokens_so_far": so_far + turn.tokens,
        "usage": _usage_text(turn),
        "attachments": store_attachments(db, chat, turn.attachments),
    }
    columns, slots = ", ".join(values), ", ".join(f":{name}" for name in values)
    new_id = db.execute(f"INSERT INTO turns ({columns}) VALUES ({slots})", values).lastrowid
    if has_sibling or not above:
        db.execute("UPDATE turns SET line = id WHERE id = ?", (new_id,))
    turn = replace(turn, id=new_id or 0)
    index.add(db, chat, turn)
    return turn


def update_turn(db: sqlite3.Connection, row: sqlite3.Row, turn: Turn) -> None:
    """Overwrite a stored turn. Its position in the tree does not change."""
    turn = replace(
        turn, id=row["id"], number=row["number"], tokens=turn.tokens or estimated_size(turn)
    )
    values = {name: getattr(turn, name) for name in _PLAIN} | {
        "usage": _usage_text(turn),
        "attachments": store_attachments(db, row["chat"], turn.attachments),
    }
    index.remove(db, row["chat"], read_turn(db, row))
    columns = ", ".join(f"{name} = ?" for name in values)
    db.execute(f"UPDATE turns SET {columns} WHERE id = ?", (*values.values(), turn.id))
    db.execute(
        "WITH RECURSIVE later (id) AS (SELECT :id UNION ALL SELECT turns.id FROM turns "
        "JOIN later ON turns.chat = :chat AND turns.parent = later.id) "
        "UPDATE turns SET tokens_so_far = tokens_so_far + :growth WHERE id IN later",
        {"id": turn.id, "chat": row["chat"], "growth": turn.tokens - row["tokens"]},
    )
    index.add(db, row["chat"], turn)


def read_turn(db: sqlite3.Connection, row: sqlite3.Row) -> Turn:
    return Turn(
        **{name: row[name] for name in _PLAIN},
        id=row["id"],
        usage=row["usage"] and TurnUsage(**json.loads(row["usage"])),
        attachments=read_attachments(db, row),
    )


def store_attachments(
    db: sqlite3.Connection, chat: int, attachments: Sequence[Attachment]
) -> str | None:
    """Store each file once for each chat, and return the JSON list that the turn's row holds."""
    if not attachments:
        return None
    from hashlib import sha256

    def stored(content_type: str, data: bytes) -> str:
        digest = sha256(data).hexdigest()
        store_blob(db, chat, digest, content_type, data)
        return digest

    listed = []
    for file in attachments:
        entry: list[str | None] = [file.name, file.media_type, stored(file.media_type, file.data)]
        if file.pdf_text is not None or file.sent_as is not SentAs.WHOLE:
            text = None if file.pdf_text is None else stored("text/plain", file.pdf_text.encode())
            entry += [text, file.sent_as]
        listed.append(entry)
    return json.dumps(listed)


def read_attachments(db: sqlite3.Connection, row: sqlite3.Row) -> tuple[Attachment, ...]:
    def blob(digest: str) -> bytes:
        query = "SELECT data FROM blobs WHERE chat = ? AND id = ?"
        data: bytes = db.execute(query, (row["chat"], digest)).fetchone()[0]
        return data

    def read(
        name: str, kind: str, digest: str, text: str | None = None, sent_as: SentAs = SentAs.WHOLE
    ) -> Attachment:
        return Attachment(name, kind, blob(digest), text and blob(text).decode(), sent_as)

    return tuple(read(*entry) for entry in json.loads(row["attachments"] or "[]"))


def store_blob(db: sqlite3.Connection, chat: int, key: str, content_type: str, data: bytes) -> None:
    db.execute("INSERT OR IGNORE INTO blobs VALUES (?, ?, ?, ?)", (chat, key, content_type, data))


def _usage_text(turn: Turn) -> str | None:
    return json.dumps(vars(turn.usage), separators=(",", ":")) if turn.usage else None


def estimated_size(turn: Turn) -> int:
    if turn.is_unanswered:
        return 0
    media = sum(attachment.is_media for attachment in turn.attachments)
    texts = [text for text in (turn.prompt, turn.reply) if text]
    return sum(estimate_tokens(text) + MESSAGE_OVERHEAD for text in texts) + media * MEDIA_TOKENS
