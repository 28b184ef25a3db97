"""llm's logs.db. Recent releases keep `threads` of messages; older ones kept `responses`."""

import json
import sqlite3
from base64 import b64encode
from collections import defaultdict
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from greenbook.core.errors import InputError
from greenbook.core.logbook.exchange.messages import ImportedChat, from_messages

_Messages = list[dict[str, Any]]


def read_log(path: Path) -> list[ImportedChat]:
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as db:
            db.row_factory = sqlite3.Row
            db.execute("BEGIN")  # one view of the file, even while llm writes to it
            tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
            if not tables & {"responses", "threads"}:
                raise InputError(f"{path} is a database, but not llm's. See `llm logs path`.")
            chats = _responses(db, tables) if "responses" in tables else {}
            if "threads" in tables:
                threads = db.execute("SELECT * FROM threads ORDER BY id").fetchall()
                chats |= {row["id"]: found for row in threads if (found := _thread(db, row))}
    except sqlite3.Error as error:
        raise InputError(
            f"{path} cannot be read as llm's log ({error}). Try a copy from `llm logs backup`."
        ) from error
    return [
        replace(from_messages(messages, f"chat {key} of {path}"), source_id=f"llm:{key}")
        for key, messages in chats.items()
    ]


def _responses(db: sqlite3.Connection, tables: set[str]) -> dict[str, _Messages]:
    def with_fragments(row: sqlite3.Row, column: str) -> str:
        query = (
            f"SELECT content FROM {column}_fragments JOIN fragments ON fragments.id = fragment_id "
            'WHERE response_id = ? ORDER BY "order"'
        )
        fragments = db.execute(query, (row["id"],)) if f"{column}_fragments" in tables else ()
        return "\n".join(filter(None, [*(text for (text,) in fragments), row[column]]))

    chats: dict[str, _Messages] = defaultdict(list)
    for row in db.execute("SELECT * FROM responses ORDER BY datetime_utc, id").fetchall():
        texts = {
            "system": with_fragments(row, "system"),
            "user": with_fragments(row, "prompt"),
            "assistant": row["response"],
        }
        chats[row["conversation_id"] or row["id"]] += [
            {"role": role, "content": text, "created_at": row["datetime_utc"]}
            for role, text in texts.items()
            if text
        ]
    return chats


def _thread(db: sqlite3.Connection, thread: sqlite3.Row) -> _Messages:
    query = "SELECT tip_message_hash, datetime_utc FROM turns WHERE thread_id = ?"
    times = dict(db.execute(query, (thread["id"],)).fetchall())
    messages: dict[str, dict[str, Any]] = {}
    key, moment = thread["tip_message_hash"], thread["datetime_utc"]
    while key and key not in messages:
        query = "SELECT role, parent_hash FROM messages WHERE hash = ?"
        role, parent = db.execute(query, (key,)).fetchone()
        moment = times.get(key, moment)
        messages[key] = {"role": role, "created_at": moment, **_body(db, key)}
        key = parent
    return list(reversed(messages.values()))


def _body(db: sqlite3.Connection, message: str) -> dict[str, Any]:
    content: list[str | None] = []  # None stands for a part that is left out
    attachments = []
    query = "SELECT * FROM parts WHERE message_hash = ? ORDER BY position"
    for part in db.execute(query, (message,)).fetchall():
        files = db.execute(
            "SELECT type, content FROM part_attachments JOIN attachments ON id = attachment_id "
            'WHERE part_id = ? AND content IS NOT NULL ORDER BY "order"',
            (part["id"],),
        ).fetchall()
        attachments += [
            {"name": "attachment", "media_type": kind or "application/octet-stream"}
            | {"base64": b64encode(data).decode(), "text": data.decode(errors="replace")}
            for kind, data in files
        ]
        if not files:
            content.append(_text(db, part) if part["type"] == "text" else None)
    return {"content": content, "attachments": attachments}


def _text(db: sqlite3.Connection, part: sqlite3.Row) -> str:
    query = "SELECT content FROM fragments WHERE id = ?"
    return part["text"] or "".join(
        piece["literal"]
        if "literal" in piece
        else db.execute(query, (piece["fragment"],)).fetchone()[0]
        for piece in json.loads(part["payload"] or "{}").get("text_ref", ())
    )
