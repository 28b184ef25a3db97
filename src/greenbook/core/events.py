"""What a bot reports while it works."""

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


@dataclass(frozen=True)
class ToolFinished:
    name: str
    success: bool
    summary: str
    result_id: str | None = None


BotEvent = TextDelta | ThinkingDelta | ToolStarted | ToolFinished
