"""The message list: `{"messages": [{"role": ..., "content": ..., "created_at": ...}]}`."""

from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from greenbook.core.errors import InputError
from greenbook.core.logbook.store import ChatInfo
from greenbook.core.text.decoding import storable
from greenbook.core.transcript import Role
from greenbook.core.turn import Attachment, Ending, Turn

_LATEST_SECONDS = 1e11  # the year 5138, or 1973 in milliseconds


@dataclass(frozen=True)
class ImportedChat:
    """`turns` is the current branch. `source_id` stays the same as the chat grows.

    Each of `other_turns` is paired with its parent's index in `turns` followed by `other_turns`.
    """

    turns: tuple[Turn, ...]
    system: str | None = None
    title: str = ""
    started_at: str = ""
    source_id: str = ""
    other_turns: tuple[tuple[int | None, Turn], ...] = ()
    left_out: int = 0  # tool calls, their results, and media that the source only points to


def to_document(chat: ChatInfo, turns: Iterable[Turn]) -> dict[str, Any]:
    system = [_message(Role.SYSTEM, chat.system, chat.created_at)] if chat.system else []
    return {"messages": [*system, *(message for turn in turns for message in _messages(turn))]}


def from_messages(messages: Iterable[Any], source: str) -> ImportedChat:
    reader, end = _TreeReader(source), _BranchEnd()
    for message in messages:
        end = reader.read(end, message)
    reader.close(end)
    return reader.current_branch()


def from_tree(nodes: Mapping[Any, tuple[Any, Any]], current: object, source: str) -> ImportedChat:
    """Read a tree of messages. Each node is a pair of its parent's key and its message or None."""
    parents = {parent for parent, _ in nodes.values()}
    leaves = [key for key in nodes if key not in parents]
    reader = _TreeReader(source)
    ends: dict[Any, _BranchEnd] = {}

    def read_branch(key: Any) -> None:
        unread: dict[Any, Any] = {}
        while key in nodes and key not in ends:
            if key in unread:
                raise ValueError(f"message {key} is its own ancestor")
            unread[key], key = nodes[key][1], nodes[key][0]
        end = ends.get(key, _BranchEnd())
        for key, message in reversed(unread.items()):
            end = ends[key] = reader.read(end, message) if message else end
        reader.close(end)

    if current not in nodes:
        current = leaves[-1] if leaves else None
    read_branch(current)
    chat = reader.current_branch()
    for leaf in leaves:
        if leaf != current:
            read_branch(leaf)
    return replace(chat, other_turns=tuple(reader.turns[len(chat.turns) :]))


@dataclass(frozen=True)
class _BranchEnd:
    """The index of a branch's last whole turn, and a question that still waits for its reply."""

    last: int | None = None
    question: Turn | None = None


class _TreeReader:
    """Pairs questions with replies. Reading can continue from any earlier `_BranchEnd`."""

    def __init__(self, source: str) -> None:
        self.turns: list[tuple[int | None, Turn]] = []  # each with its parent's index
        self._source = source
        self._systems: list[str] = []
        self._started_at = ""
        self._count = self._left_out = 0

    def current_branch(self) -> ImportedChat:
        """Call this when exactly one branch has been read."""
        turns = tuple(turn for _, turn in self.turns)
        system = "\n\n".join(dict.fromkeys(self._systems)) or None
        return ImportedChat(turns, system, started_at=self._started_at, left_out=self._left_out)

    def read(self, end: _BranchEnd, message: Any) -> _BranchEnd:
        self._count += 1
        if _is_tool_traffic(message):
            self._left_out += 1
            return end
        try:
            role, text, moment = _parts(message)
            ending = Ending(message.get("status") or Ending.COMPLETE)
            attachments = tuple(map(_attachment, message.get("attachments") or ()))
        except (ValueError, TypeError, KeyError) as error:
            raise InputError(
                f"Message {self._count} of {self._source} cannot be read: {error}. "
                "Nothing was imported."
            ) from error
        self._started_at = self._started_at or moment
        if isinstance(message["content"], list):
            others = sum(_text_of(part) is None for part in message["content"])
            self._left_out += others
            if others and not text and not attachments:
                return end
        if role is Role.SYSTEM:
            self._systems.append(text)
            return end
        if role is Role.USER:
            question = Turn(text, ending=ending, asked_at=moment, attachments=attachments)
            return _BranchEnd(self.close(end).last, question)
        asked = end.question or Turn(None, asked_at=moment)
        return self._add(end.last, replace(asked, reply=text, ending=ending, replied_at=moment))

    def close(self, end: _BranchEnd) -> _BranchEnd:
        """Make a turn of a question that got no reply."""
        return self._add(end.last, end.question) if end.question else end

    def _add(self, parent: int | None, turn: Turn) -> _BranchEnd:
        self.turns.append((parent, turn))
        return _BranchEnd(len(self.turns) - 1)


def iso_time(value: object) -> str:
    """Convert ISO text, Unix seconds or milliseconds to ISO text. A missing zone means UTC."""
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
    if file.pdf_text:
        body["pdf_text"] = file.pdf_text
    return {"name": file.name, "media_type": file.media_type, **body}


def _attachment(listed: dict[str, str]) -> Attachment:
    name, media_type = storable(str(listed["name"])), storable(str(listed["media_type"]))
    if media_type.startswith("text/"):
        return Attachment(name, media_type, storable(str(listed["text"])).encode())
    pdf_text = storable(str(listed["pdf_text"])) if "pdf_text" in listed else None
    return Attachment(name, media_type, b64decode(listed["base64"]), pdf_text)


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
