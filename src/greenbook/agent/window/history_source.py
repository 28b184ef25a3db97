"""Where the window finds a chat's earlier turns: in the logbook, or in a run's own messages."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Protocol

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    UserPromptPart,
)

from greenbook.agent.messages.files import files_in
from greenbook.agent.messages.sizes import turn_tokens
from greenbook.agent.messages.turns import unpack
from greenbook.core.logbook.branch import IndexedTurns
from greenbook.core.logbook.store import ChatInfo, Logbook
from greenbook.core.text.decoding import storable
from greenbook.core.turn import Attachment, Turn


class HistorySource(Protocol):
    @property
    def branch(self) -> IndexedTurns: ...

    def messages(self, turn: Turn) -> list[ModelMessage]: ...


class SavedHistory:
    def __init__(self, branch: IndexedTurns) -> None:
        self.branch = branch

    def messages(self, turn: Turn) -> list[ModelMessage]:
        return unpack(turn)


class IndexedHistory:
    """A search index in memory over the messages that a run was given. It grows with the chat."""

    def __init__(self) -> None:
        self._turns: Sequence[list[ModelMessage]] = []
        self._texts: list[tuple[str, str]] = []
        self._logbook: Logbook | None = None
        self._chat = ChatInfo()

    @property
    def branch(self) -> IndexedTurns:
        assert self._logbook, "follow() comes first"
        return self._logbook.branch(self._chat)

    def messages(self, turn: Turn) -> list[ModelMessage]:
        return self._turns[turn.number - 1]

    def follow(self, turns: Sequence[list[ModelMessage]]) -> None:
        texts = [(question_in(turn[0]), _reply_in(turn)) for turn in turns]
        if self._logbook is None or texts[: len(self._texts)] != self._texts:
            if self._logbook:
                self._logbook.db.close()
            self._logbook, self._texts = Logbook.in_memory(), []
            self._chat = self._logbook.saved(ChatInfo())
        for messages, (question, reply) in list(zip(turns, texts, strict=True))[len(self._texts) :]:
            moment = next(
                (part.timestamp for part in messages[0].parts if isinstance(part, UserPromptPart)),
                None,
            )
            turn = Turn(
                storable(question),
                storable(reply),
                asked_at=(moment or datetime.now(UTC)).isoformat(),
                # The files stay in the messages. The index needs only to know of them.
                attachments=tuple(
                    Attachment(f"of type {file.media_type}", file.media_type, b"")
                    for file in files_in(messages[:1])
                ),
                tokens=turn_tokens(messages),
            )
            self._logbook.append(self._chat, turn)
        self._turns, self._texts = turns, texts


def question_in(message: ModelMessage) -> str:
    if not isinstance(message, ModelRequest):
        return ""
    contents = [part.content for part in message.parts if isinstance(part, UserPromptPart)]
    items = [item for each in contents for item in ([each] if isinstance(each, str) else each)]
    return "\n".join(item for item in items if isinstance(item, str))


def _reply_in(turn: Sequence[ModelMessage]) -> str:
    return "\n\n".join(m.text for m in turn if isinstance(m, ModelResponse) and m.text)
