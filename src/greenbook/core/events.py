"""What a bot and its tools report while they work."""

from greenbook.core.records import dataclass


@dataclass(frozen=True)
class TextDelta:
    text: str


@dataclass(frozen=True)
class ThinkingDelta:
    text: str


@dataclass(frozen=True)
class ToolStarted:
    name: str
    arguments: str  # JSON
    # The model's id for the call, which its ToolFinished has too. It is no field, because a new
    # field would change the constructors of users' subclasses.
    call_id = ""


@dataclass(frozen=True)
class ToolFinished:
    name: str
    success: bool
    summary: str
    result_id: str | None = None
    call_id = ""


BotEvent = TextDelta | ThinkingDelta | ToolStarted | ToolFinished


@dataclass(frozen=True)
class Confirm:
    """A question for the user. With `tool` set, "always" is an answer too."""

    question: str
    tool: str | None = None
    detail: str = ""  # lines to show before the question
    is_diff: bool = False
    always_asks: bool = False  # --yes does not answer it
    # What the patterns of [permissions] are tried on.
    command: str = ""
    path: str = ""  # absolute, after every link


@dataclass(frozen=True)
class ToolsOffered:
    """The model may call a tool, so the text that follows may not be its answer."""


@dataclass(frozen=True)
class ToolOutput:
    """What a running command has printed: whole lines, and one that the next event replaces."""

    lines: str
    latest: str = ""


@dataclass(frozen=True)
class FileChanged:
    path: str  # absolute, after every link
    before: bytes | None  # None if the file is new
    after: str  # a digest
    new_folders: int = 0  # how many of the folders above it were made for it
    mode: int = 0o600  # to give it if it is put back after it was deleted


ToolReport = ToolsOffered | ToolOutput | FileChanged
