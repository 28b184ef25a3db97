"""What a bot answers."""

from enum import StrEnum
from typing import Any, Generic

from pydantic import BaseModel, ConfigDict
from typing_extensions import TypeVar

from greenbook.agent.trace import RunTrace
from greenbook.core.turn import Ending

PayloadT = TypeVar("PayloadT", default=Any)


class Status(StrEnum):
    ok = "ok"
    empty = "empty"
    refused = "refused"
    error = "error"


class BotResponse(BaseModel, Generic[PayloadT]):
    model_config = ConfigDict(frozen=True, arbitrary_types_allowed=True)

    status: Status
    narrative: str
    trace: RunTrace
    payload: PayloadT | None = None
    reason: str | None = None
    ending: Ending | None = None
    """Set where the reply stopped short. The narrative then holds what had come."""
