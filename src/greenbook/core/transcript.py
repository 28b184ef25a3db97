"""The transcript: a model remembers nothing, so this list of messages is the memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import overload

from greenbook.core.errors import InputError


class Role(Enum):
    SYSTEM = "System"
    USER = "User"
    ASSISTANT = "Assistant"

    @property
    def label(self) -> str:
        return self.value

    def __str__(self) -> str:
        return self.value

    @classmethod
    def _missing_(cls, value: object) -> "Role":
        if isinstance(value, str) and value.upper() in cls.__members__:
            return cls[value.upper()]
        raise InputError(f"{value!r} is not a role. Use system, user or assistant.")


@dataclass(frozen=True, slots=True)
class Message:
    role: Role
    content: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "role", Role(self.role))
        if not isinstance(self.content, str):
            raise TypeError(f"A message's content is text, not {type(self.content).__name__}.")


ChatFunction = Callable[[Sequence[Message], str], Message]
"""Gives one assistant message. It may also offer `.stream(history, next_user)`."""


class _ReadOnly(Sequence[Message]):
    """A live view of the transcript, so that handing it over costs no copy and risks no change."""

    def __init__(self, messages: list[Message]) -> None:
        self._messages = messages

    @overload
    def __getitem__(self, index: int) -> Message: ...
    @overload
    def __getitem__(self, index: slice) -> list[Message]: ...
    def __getitem__(self, index: int | slice) -> Message | list[Message]:
        return self._messages[index]

    def __len__(self) -> int:
        return len(self._messages)

    def __iter__(self) -> Iterator[Message]:
        return iter(self._messages)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self._messages == list(other)

    def __repr__(self) -> str:
        return repr(self._messages)


class Conversation:
    """A transcript, and the chat function that adds to it."""

    def __init__(self, chat: ChatFunction, system: str | None = None) -> None:
        self._chat = chat
        self._messages = [Message(Role.SYSTEM, system)] if system else []
        self._view = _ReadOnly(self._messages)

    @property
    def messages(self) -> Sequence[Message]:
        return self._view

    def say(self, text: str) -> Message:
        """Take one turn. If the chat function raises, the history is as it was."""
        question = Message(Role.USER, text)
        reply = self._reply_to(text)
        self._messages += (question, reply)
        return reply

    def stream(self, text: str) -> Iterator[str]:
        """Take one turn in chunks. It is written down only if the reply is read to its end."""
        question = Message(Role.USER, text)
        stream = getattr(self._chat, "stream", None)
        chunks = []
        for chunk in stream(self._view, text) if stream else [self._reply_to(text).content]:
            chunks.append(chunk)
            yield chunk
        self._messages += (question, Message(Role.ASSISTANT, "".join(chunks)))

    def transcript(self) -> str:
        return "\n".join(f"{message.role.label}: {message.content}" for message in self._messages)

    def _reply_to(self, text: str) -> Message:
        reply = self._chat(self._view, text)
        if not isinstance(reply, Message) or reply.role is not Role.ASSISTANT:
            raise TypeError(f"A chat function must return an assistant Message, not {reply!r}.")
        return reply
