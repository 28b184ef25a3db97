"""One question and its reply, as the engine reports it and the logbook keeps it."""

import json
from binascii import a2b_base64, b2a_base64
from datetime import UTC, datetime
from enum import StrEnum

from greenbook.core.attachment import STORED_FILES, SentAs, passages_note
from greenbook.core.attachment import Attachment as Attachment
from greenbook.core.errors import ExitStatus
from greenbook.core.records import dataclass


class Ending(StrEnum):
    """How a turn ended. The values are stored, so they never change."""

    COMPLETE = "complete"
    OUTPUT_LIMIT = "output_limit"
    INCOMPLETE = "incomplete"  # the stream broke after some text had come
    INTERRUPTED = "interrupted"  # the user stopped it
    UNFINISHED = "unfinished"  # a process died
    REFUSED = "refused"
    FAILED = "failed"
    PAUSED = "paused"  # its tool calls wait for an approval or a result
    BAD_INPUT = "bad_input"  # never stored: the question could not be asked

    @property
    def label(self) -> str:
        return self.value.replace("_", " ")

    @property
    def is_partial(self) -> bool:
        return self not in (Ending.COMPLETE, Ending.REFUSED)


RESULT_PREFIX = "res_"
KEPT_BY_COMPACT = 1  # the latest turns, which a summary does not stand for


@dataclass(frozen=True)
class Result:
    """A tool's stored result: UTF-8 text, or a table in Arrow's stream format."""

    id: str
    content_type: str
    data: bytes


@dataclass(frozen=True)
class TurnUsage:
    """Tokens and US dollars for a turn. `context` is how much of `window` the chat now fills."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cost: float | None = None
    context: int = 0
    window: int | None = None


@dataclass(frozen=True)
class Turn:
    """An imported chat need not alternate, so either side may be missing."""

    question: str | None
    reply: str | None = None
    ending: Ending = Ending.COMPLETE
    reason: str = ""
    asked_at: str = ""
    replied_at: str = ""
    model: str = ""
    attachments: tuple[Attachment, ...] = ()
    usage: TurnUsage | None = None
    messages: str | None = None  # pydantic-ai's JSON, where the texts alone do not tell it all
    trace: str | None = None  # a RunTrace as JSON
    tokens: int = 0  # an estimate of the room that it takes in a request
    number: int = 0  # its place on its branch, from 1; the logbook sets this and `id`
    id: int = 0
    scope: str = ""  # the chat's scope, as JSON

    def __post_init__(self) -> None:
        object.__setattr__(self, "ending", Ending(self.ending))

    def to_json(self) -> str:
        """For a store of chats to keep. Every later release's `from_json` reads it."""
        files = [
            [
                *(file.name, file.media_type, b2a_base64(file.data, newline=False).decode()),
                *(file.pdf_text, file.sent_as),
            ]
            for file in self.attachments
        ]
        usage = self.usage and vars(self.usage)
        return json.dumps(vars(self) | {"attachments": files, "usage": usage})

    @classmethod
    def from_json(cls, text: str | bytes) -> "Turn":
        values = json.loads(text)
        values["attachments"] = tuple(
            Attachment(name, media_type, a2b_base64(data), *rest)
            for name, media_type, data, *rest in values["attachments"]
        )
        values["usage"] = values["usage"] and TurnUsage(**values["usage"])
        return cls(**values)

    @property
    def prompt(self) -> str:
        """The question with its text attachments, as the model reads it."""
        searched = [file for file in self.attachments if file.sent_as is SentAs.PASSAGES]
        texts = [
            file.as_prompt()
            for file in self.attachments
            if not file.is_media and file.sent_as is not SentAs.PASSAGES
        ]
        note = passages_note(searched) if searched else None
        return "\n\n".join(filter(None, [*texts, note, self.question]))

    @property
    def searchable(self) -> str:
        """The text that a search of chats looks in.

        The index must be given the same again to forget a turn, so this never changes for a turn
        that a release stored.
        """
        texts = [
            file.name if file.media_type == STORED_FILES else file.as_prompt()
            for file in self.attachments
        ]
        return "\n\n".join(filter(None, [*texts, self.question])) + f"\n{self.reply or ''}"

    @property
    def saved_scope(self) -> str:
        """The trace has a copy, for a store that has no place for `scope`."""
        return self.scope or str(json.loads(self.trace or "{}").get("scope", ""))

    @property
    def is_unanswered(self) -> bool:
        """Nothing came of it, so it is kept for the user and left out of requests."""
        return self.ending is not Ending.COMPLETE and not self.reply and not self.messages

    @property
    def exit_status(self) -> ExitStatus:
        match self.ending:
            case Ending.COMPLETE:
                return ExitStatus.COMPLETE
            case Ending.INTERRUPTED:
                return ExitStatus.INTERRUPTED
            case Ending.REFUSED:
                return ExitStatus.REFUSED
            case Ending.BAD_INPUT:
                return ExitStatus.BAD_INPUT
            case Ending.OUTPUT_LIMIT | Ending.PAUSED:
                return ExitStatus.INCOMPLETE
            case Ending.FAILED:
                return ExitStatus.FAILED
            case Ending.INCOMPLETE | Ending.UNFINISHED:
                return ExitStatus.INCOMPLETE if self.reply else ExitStatus.FAILED


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


def local_time(moment: str) -> str:
    return datetime.fromisoformat(moment).astimezone().strftime("%Y-%m-%d %H:%M")
