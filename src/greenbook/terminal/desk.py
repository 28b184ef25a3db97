"""What the prompt and the slash commands act on: a session and its display."""

from dataclasses import dataclass, field

from greenbook.client.record import Record
from greenbook.client.session import Session
from greenbook.core.turn import Attachment, Ending, Turn
from greenbook.logbook.store import Chat
from greenbook.terminal import endings, notices
from greenbook.terminal.display import Display


@dataclass
class Desk:
    session: Session
    display: Display
    attachments: list[Attachment] = field(default_factory=list)
    """These go with the next message."""
    prefill: str = ""
    """The next prompt starts with this text."""

    @property
    def record(self) -> Record:
        return self.session.record

    def send(self, question: str, attachments: tuple[Attachment, ...] = ()) -> Turn:
        attachments, self.attachments = (*self.attachments, *attachments), []
        turn = self.session.turn(question, attachments, self.display)
        if self.display.pipe_closed:
            raise BrokenPipeError
        endings.report(turn, interactive=True)
        if turn.ending is Ending.COMPLETE:
            notices.note(endings.status_line(turn))
        return turn

    def open(self, chat: Chat) -> None:
        self.record.open(chat)
        self.session.last = None
        self.display.always_allowed.clear()
