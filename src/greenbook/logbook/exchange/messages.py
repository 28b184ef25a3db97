"""The message list: `{"messages": [{"role": ..., "content": ..., "created_at": ...}]}`."""

from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from greenbook.core.decoding import storable
from greenbook.core.errors import InputError
from greenbook.core.transcript import Role
from greenbook.core.turn import Attachment, Ending, Turn
from greenbook.logbook.store import Chat

_LATEST_SECONDS = 1e11  # the year 5138, or 1973 in milliseconds


@dataclass(frozen=True)
class ImportedChat:
    """Each of `other_branches` runs from the chat's start. `source_id` stays as it grows."""

    turns: tuple[Turn, ...]
    system: str | None = None
    title: str = ""
    started_at: str = ""
    source_id: str = ""
    other_branches: tuple[tuple[Turn, ...], ...] = ()
    left_out: int = 0  # tool calls, their results, and media that the source only points to


def to_document(chat: Chat, turns: Iterable[Turn]) -> dict[str, Any]:
    system = [_message(Role.SYSTEM, chat.system, chat.created_at)] if chat.system else []
    return {"messages": [*system, *(message for turn in turns for message in _messages(turn))]}


def from_messages(messages: Iterable[Any], source: str) -> ImportedChat:
    systems: list[str] = []
    turns: list[Turn] = []
    started_at, left_out = "", 0
    for position, message in enumerate(messages, 1):
        if _is_tool_traffic(message):
            left_out += 1
            continue
        try:
            role, text, moment = _parts(message)
            ending = Ending(message.get("status") or Ending.COMPLETE)
            attachments = tuple(map(_attachment, message.get("attachments") or ()))
        except (ValueError, TypeError, KeyError) as error:
            raise InputError(
                f"Message {position} of {source} cannot be read: {error}. Nothing was imported."
            ) from error
        started_at = started_at or moment
        if isinstance(message["content"], list):
            others = sum(_text_of(part) is None for part in message["content"])
            left_out += others
            if others and not text and not attachments:
                continue
        if role is Role.SYSTEM:
            systems.append(text)
        elif role is Role.USER:
            turns.append(Turn(text, ending=ending, asked_at=moment, attachments=attachments))
        elif turns and turns[-1].reply is None:
            turns[-1] = replace(turns[-1], reply=text, ending=ending, replied_at=moment)
        else:
            turns.append(Turn(None, text, ending, asked_at=moment, replied_at=moment))
    system = "\n\n".join(dict.fromkeys(systems)) or None
    return ImportedChat(tuple(turns), system, started_at=started_at, left_out=left_out)


def iso_time(value: object) -> str:
    """ISO text, or Unix seconds or milliseconds. A time with no zone is taken as UTC."""
    if value is None or value == "":
        return ""
    try:
        if isinstance(value, int | float):
            seconds = value / 1000 if value > _LATEST_SECONDS else value
            return datetime.fromtimestamp(seconds, UTC).isoformat()
        moment = datetime.fromisoformat(str(value).strip())
        moment.astimezone().astimezone(UTC)  # the calendar's first and last days cannot be shown
    except (ValueError, OverflowError, OSError):
        raise ValueError(f"{value!r} is not an ISO time such as 2024-05-08T13:56:00Z") from None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).isoformat()


def _messages(turn: Turn) -> Iterator[dict[str, Any]]:
    status = {} if turn.ending is Ending.COMPLETE else {"status": turn.ending.value}
    if turn.question is not None:
        question = _message(Role.USER, turn.question, turn.asked_at)
        if turn.attachments:
            question["attachments"] = [_listed(file) for file in turn.attachments]
        yield question | (status if turn.reply is None else {})
    if turn.reply is not None:
        yield _message(Role.ASSISTANT, turn.reply, turn.replied_at) | status


def _message(role: Role, content: str, moment: str) -> dict[str, Any]:
    return {"role": role.name.lower(), "content": content, "created_at": moment}


def _listed(file: Attachment) -> dict[str, str]:
    text = file.text
    body = {"base64": b64encode(file.data).decode()} if text is None else {"text": text}
    return {"name": file.name, "media_type": file.media_type, **body}


def _attachment(listed: dict[str, str]) -> Attachment:
    name, media_type = storable(str(listed["name"])), storable(str(listed["media_type"]))
    if media_type.startswith("text/"):
        return Attachment(name, media_type, storable(str(listed["text"])).encode())
    return Attachment(name, media_type, b64decode(listed["base64"]))


def _is_tool_traffic(message: Any) -> bool:
    if not isinstance(message, dict):
        return False
    calls = message.get("tool_calls") or message.get("function_call")
    return message.get("role") in ("tool", "function") or bool(calls and not message.get("content"))


def _text_of(part: Any) -> str | None:
    text = part.get("text") if isinstance(part, dict) else part
    return text if isinstance(text, str) else None


def _parts(message: Any) -> tuple[Role, str, str]:
    if not isinstance(message, dict) or not {"role", "content"} <= message.keys():
        raise ValueError('it needs a "role" and a "content"')
    role, content = message["role"], message["content"]
    if isinstance(content, list):
        content = "\n\n".join(filter(None, map(_text_of, content)))
    if not isinstance(content, str):
        raise ValueError("its content is not text")
    role = Role.SYSTEM if role == "developer" else Role(role)
    return role, storable(content), iso_time(message.get("created_at"))
