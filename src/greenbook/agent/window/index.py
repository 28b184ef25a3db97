"""Makes a run's own messages searchable, as those of a saved chat are."""

from collections.abc import Sequence
from datetime import UTC, datetime

from pydantic_ai.messages import ModelMessage, ModelResponse, UserPromptPart

from greenbook.agent.messages.files import files_in
from greenbook.agent.messages.parts import question_in
from greenbook.agent.messages.sizes import turn_tokens
from greenbook.core.logbook.branch import IndexedTurns
from greenbook.core.logbook.store import ChatInfo, Logbook
from greenbook.core.text.decoding import storable
from greenbook.core.turn import Attachment, Turn


class HistoryIndex:
    """A logbook in memory, which grows with the chat."""

    def __init__(self) -> None:
        self._texts: list[tuple[str, str]] = []
        self._logbook: Logbook | None = None
        self._chat = ChatInfo()

    def branch_for(self, turns: Sequence[list[ModelMessage]]) -> IndexedTurns:
        texts = [(question_in(turn[0]), _reply_in(turn)) for turn in turns]
        if self._logbook is None or texts[: len(self._texts)] != self._texts:
            if self._logbook:
                self._logbook.db.close()
            self._logbook, self._texts = Logbook.in_memory(), []
            self._chat = self._logbook.saved(ChatInfo())
        for messages, (question, reply) in list(zip(turns, texts, strict=True))[len(self._texts) :]:
            moments = (p.timestamp for p in messages[0].parts if isinstance(p, UserPromptPart))
            turn = Turn(
                storable(question),
                storable(reply),
                asked_at=next(moments, datetime.now(UTC)).isoformat(),
                # The files stay in the messages. The index needs only to know of them.
                attachments=tuple(
                    Attachment(f"of type {file.media_type}", file.media_type, b"")
                    for file in files_in(messages[:1])
                ),
                tokens=turn_tokens(messages),
            )
            self._logbook.append(self._chat, turn)
        self._texts = texts
        return self._logbook.branch(self._chat)


def _reply_in(turn: Sequence[ModelMessage]) -> str:
    return "\n\n".join(m.text for m in turn if isinstance(m, ModelResponse) and m.text)
