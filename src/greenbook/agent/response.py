"""What a bot answers."""

import os
from collections.abc import Awaitable, Callable
from enum import StrEnum
from typing import Any, Generic, Literal, Self

from pydantic import BaseModel, ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema
from pydantic_ai.messages import ToolCallPart
from typing_extensions import TypeVar

from greenbook.agent.results import ResultStore, TabularEntry
from greenbook.agent.trace import KeptException, RunTrace
from greenbook.core.source import Source
from greenbook.core.turn import Ending

PayloadT = TypeVar("PayloadT", default=Any)


class Status(StrEnum):
    ok = "ok"
    empty = "empty"
    refused = "refused"
    error = "error"
    pending = "pending"  # only from a `Chat`


class PendingCall(BaseModel):
    """A tool call that waits for an approval, or for its result.

    `id` is unique, so that a repeated answer can never reach a later call. `tool_call_id` is the
    model's own id, which some servers use again and again.
    """

    model_config = ConfigDict(frozen=True)

    id: str
    name: str
    args: dict[str, Any]
    kind: Literal["approval", "result"]
    tool_call_id: str
    metadata: dict[str, Any] = {}

    @classmethod
    def of(
        cls,
        call: ToolCallPart,
        kind: Literal["approval", "result"],
        metadata: dict[str, Any] | None,
    ) -> Self:
        return cls(
            id=f"pending_{os.urandom(8).hex()}",
            name=call.tool_name,
            args=call.args_as_dict(),
            kind=kind,
            tool_call_id=call.tool_call_id,
            metadata=metadata or {},
        )


Approver = Callable[[PendingCall], bool | str | Awaitable[bool | str]]
"""True approves a call. False denies it, and so does a string, which is the reason."""


class BotResponse(BaseModel, Generic[PayloadT]):
    model_config = ConfigDict(frozen=True, arbitrary_types_allowed=True)

    status: Status
    narrative: str
    trace: RunTrace
    payload: PayloadT | None = None
    reason: str | None = None
    ending: Ending | None = None
    """Why the reply stopped early, if it did. The narrative then holds the text so far."""

    pending: list[PendingCall] = []
    exception: SkipJsonSchema[KeptException] = Field(default=None, exclude=True, repr=False)
    """What was raised, where that caused the failure."""

    def table_in(self, results: ResultStore) -> TabularEntry | None:
        """Any bot's answer comes with a table if its payload has a `primary_result_id`."""
        result_id = getattr(self.payload, "primary_result_id", None) or ""
        entry = results.get(result_id) if result_id in results else None
        return entry if isinstance(entry, TabularEntry) else None

    @property
    def sources(self) -> list[Source]:
        """The places in documents that the reply cites, each checked against what was sent."""
        return self.trace.sources
