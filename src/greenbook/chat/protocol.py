"""The JSON lines that the front and the engine exchange."""

from __future__ import annotations

import json
from binascii import a2b_base64, b2a_base64

from greenbook.core.config.models import ModelChoice
from greenbook.core.events import BotEvent, Confirm, ToolReport
from greenbook.core.records import dataclass
from greenbook.core.result_view import Chart, ResultView, Series
from greenbook.core.turn import Attachment, Result, Turn, TurnUsage

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


# A built-in bot is named KIND:PATH. Chats store these, so they never change.
ASK_CATALOG, ASK_FILE, DEFINE = "@ask", "@ask-file", "@define"


@dataclass(frozen=True)
class Setup:
    """What decides which bot answers. The engine keeps its bot while this stays equal."""

    model: ModelChoice
    system: str | None = None
    bot: str | None = None
    tools: tuple[str, ...] = ()
    options: tuple[str, ...] = ()  # each NAME=VALUE
    schema: str | None = None
    context_window: int | None = None
    timeout: float | None = None
    memories: tuple[str, ...] = ()
    recalls_all: bool = False
    max_steps: int | None = None
    scope: str = ""  # as JSON

    @property
    def window_key(self) -> str:
        """What a learned window is filed under. Setting another size starts afresh."""
        return f"{self.model.identity} {self.context_window or ''}".strip()


@dataclass(frozen=True)
class ChatPosition:
    """Where the engine finds the earlier turns. An unsaved chat travels as a database image."""

    chat: int
    head: int | None
    image: bytes | None = None
    learned_window: int | None = None


@dataclass(frozen=True)
class Hello:
    """The caller's environment, folder and umask, which a spare engine adopts."""

    variables: tuple[str, ...]  # each NAME=VALUE
    folder: str
    umask: int


@dataclass(frozen=True)
class Prepare:
    """Load this bot now, while the user is still typing."""

    setup: Setup


@dataclass(frozen=True)
class Ask:
    setup: Setup
    place: ChatPosition
    turn: Turn
    reads_whole: bool = False


@dataclass(frozen=True)
class Command:
    """A slash command that needs the bot. The answer is `Output` or `Failure`."""

    setup: Setup
    place: ChatPosition
    name: str
    argument: str = ""


@dataclass(frozen=True)
class Answer:
    yes: bool
    reason: str = ""  # for a no


@dataclass(frozen=True)
class Saved:
    """The front has kept the last `Checkpoint`."""


@dataclass(frozen=True)
class Cancel:
    pass


@dataclass(frozen=True)
class Assigned:
    """The warm parent has passed the connection to the spare engine with this process id."""

    pid: int


@dataclass(frozen=True)
class Ready:
    pid: int


@dataclass(frozen=True)
class Notice:
    text: str


@dataclass(frozen=True)
class Progress:
    label: str
    done: int = 0
    total: int = 0


@dataclass(frozen=True)
class Checkpoint:
    """The turn so far, and the results that are new. The engine waits for `Saved`."""

    turn: Turn
    results: tuple[Result, ...] = ()


@dataclass(frozen=True)
class Done:
    turn: Turn
    results: tuple[Result, ...] = ()  # those that no checkpoint brought
    response: str = "{}"  # the whole BotResponse as JSON
    context: str = ""  # what the last request held, in words
    view: ResultView | None = None
    outgrown: bool = False  # the chat no longer fits the window
    learned_window: int | None = None
    needs_summary: bool = False  # even the user's own words are outgrowing the window

    @property
    def answer(self) -> str:
        """A complete turn's reply, without what the model said on its way there."""
        return str(json.loads(self.response).get("narrative") or "")


@dataclass(frozen=True)
class Output:
    text: str = ""
    markdown: bool = False
    view: ResultView | None = None


@dataclass(frozen=True)
class Failure:
    reason: str


Request = Hello | Prepare | Ask | Command | Answer | Saved | Cancel
ToolEvent = Confirm | ToolReport
LastEvent = Done | Output | Failure
Event = BotEvent | ToolEvent | Assigned | Ready | Notice | Progress | Checkpoint | LastEvent

_NESTED = (
    Setup,
    ChatPosition,
    ModelChoice,
    Turn,
    Attachment,
    Result,
    TurnUsage,
    ResultView,
    Chart,
    Series,
)
_TYPES: dict[str, Any] = {
    kind.__name__: kind for kind in (*Request.__args__, *Event.__args__, *_NESTED)
}


def encode(message: Request | Event) -> bytes:
    return json.dumps(message, default=_fields, separators=(",", ":")).encode() + b"\n"


def decode(line: bytes | bytearray) -> Any:
    return json.loads(line, object_hook=_build)


def _fields(value: object) -> dict[str, object]:
    if isinstance(value, bytes):
        return {"type": "bytes", "base64": b2a_base64(value, newline=False).decode()}
    # A user's subclass of an event is sent as that event, since the front knows no other.
    kind = next(k for k in type(value).__mro__ if _TYPES.get(k.__name__) is k)
    return {"type": kind.__name__, **{name: getattr(value, name) for name in kind.__match_args__}}


def _build(fields: dict[str, Any]) -> object:
    kind = fields.pop("type")
    if kind == "bytes":
        return a2b_base64(fields["base64"])
    return _TYPES[kind](**{k: tuple(v) if isinstance(v, list) else v for k, v in fields.items()})
