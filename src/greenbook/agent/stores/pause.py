"""A saved turn whose tool calls wait for answers."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from pydantic import TypeAdapter
from pydantic_ai import UsageLimits
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    ToolCallPart,
    UserPromptPart,
)
from pydantic_ai.tools import DeferredToolResults
from pydantic_core import to_jsonable_python

from greenbook.agent.messages.turns import stored_messages
from greenbook.agent.response import PendingCall
from greenbook.agent.trace import NO_MODEL, RunTrace, Usage
from greenbook.core.turn import Ending, Turn

_KEY = "greenbook.pause"  # in the metadata of the turn's last response


@dataclass
class Pause:
    messages: list[ModelMessage]
    pending: list[PendingCall]
    is_replayable: bool
    had_deps: bool
    limits: UsageLimits | None
    usage: Usage = field(default_factory=Usage)
    answers: DeferredToolResults | None = None

    def as_saved(self) -> list[ModelMessage]:
        """The messages, with a note from which `_pause_of` makes this again."""
        note = {
            "pending": [each.model_dump(mode="json", fallback=str) for each in self.pending],
            "base_run": self.is_replayable,
            "had_deps": self.had_deps,
            "limits": to_jsonable_python(self.limits),
        }
        last = [each for each in self.messages if isinstance(each, ModelResponse)][-1]
        noted = replace(last, metadata=(last.metadata or {}) | {_KEY: note})
        return [noted if each is last else each for each in self.messages]

    def move_under(self, question: str) -> None:
        """Keep only the waiting calls, for a new turn. Providers refuse one id twice in a chat."""
        self.pending = [each.model_copy(update={"tool_call_id": each.id}) for each in self.pending]
        calls = [ToolCallPart(each.name, each.args, each.id) for each in self.pending]
        asked = ModelRequest([UserPromptPart(question)])
        self.messages = [asked, ModelResponse(calls, model_name=NO_MODEL)]


def pauses_in(turns: Sequence[Turn]) -> dict[int, Pause]:
    """Every pause that can be answered, by its turn's number. The last turn names the rest."""
    kept = RunTrace.of(turns[-1]).paused_turns if turns else []
    numbers = [n for n in (*kept, len(turns)) if 0 < n <= len(turns)]
    return {n: pause for n in numbers if (pause := _pause_of(turns[n - 1]))}


def pending_in(turns: Sequence[Turn]) -> list[PendingCall]:
    """The calls that wait in a chat with these turns."""
    return [call for pause in pauses_in(turns).values() for call in pause.pending]


def _pause_of(turn: Turn) -> Pause | None:
    messages = stored_messages(turn) if turn.ending is Ending.PAUSED else []
    responses = [message for message in messages if isinstance(message, ModelResponse)]
    if not (note := responses and (responses[-1].metadata or {}).pop(_KEY, None)):
        return None  # an imported turn has no note either
    return Pause(
        messages,
        [PendingCall(**each) for each in note["pending"]],
        note["base_run"],
        note.get("had_deps", False),
        note.get("limits") and TypeAdapter(UsageLimits).validate_python(note["limits"]),
        RunTrace.of(turn).usage,
    )
