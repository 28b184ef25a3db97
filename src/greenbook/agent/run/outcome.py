"""Builds the response for each way in which a run can end."""

import asyncio
import traceback
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from pydantic_ai.exceptions import AgentRunError, ContentFilterError, OutputTokenLimitExceeded
from pydantic_ai.models import Model
from pydantic_core import to_json

from greenbook.agent.call.call import Call, Paused
from greenbook.agent.call.replies import ReplyStoppedEarly
from greenbook.agent.models.failures import explain
from greenbook.agent.response import BotResponse, Status
from greenbook.agent.run.tool_runs import logger, masked
from greenbook.agent.stores.pause import Pause
from greenbook.agent.tools.importing import users_frame
from greenbook.agent.trace import RunTrace
from greenbook.core.errors import GreenbookError, InputError
from greenbook.core.turn import Ending


def output_response(output: object, trace: RunTrace) -> BotResponse[Any]:
    """Text output becomes the narrative, and any other output becomes the payload.

    The narrative of a payload is its `narrative` attribute, or else its JSON.
    """
    if output is None or isinstance(output, str):
        status = Status.ok if output and output.strip() else Status.empty
        return BotResponse(status=status, narrative=output or "", trace=trace)
    narrative = getattr(output, "narrative", None)
    if not isinstance(narrative, str):
        narrative = to_json(output, indent=2, fallback=str).decode()
    return BotResponse(status=Status.ok, narrative=narrative, trace=trace, payload=output)


def stopped_response(error: BaseException, call: Call, model: Model) -> BotResponse[Any]:
    """The response to a call that paused, was interrupted or failed."""
    so_far = partial(BotResponse, status=Status.error, narrative=call.text, trace=call.trace())
    ending = Ending.INCOMPLETE if call.text else Ending.FAILED
    match error:
        case Paused():
            waits = ", ".join(f"the {each.kind} of {each.name}" for each in call.pending)
            reason, ending = f"The turn waits for {waits}.", Ending.PAUSED
            return so_far(status=Status.pending, reason=reason, ending=ending, pending=call.pending)
        case asyncio.CancelledError():
            return so_far(reason="Interrupted.", ending=Ending.INTERRUPTED)
        case ReplyStoppedEarly():
            ending = error.ending
        case ContentFilterError():
            ending = Ending.REFUSED
        case OutputTokenLimitExceeded():
            ending = Ending.OUTPUT_LIMIT
        case InputError() if len(call.messages) <= 1:
            ending = Ending.BAD_INPUT
    reason = explain(error, model)
    if _is_bug(error):
        logger.error("A turn failed on an error in the program", exc_info=error)
        frame = users_frame(error) or traceback.extract_tb(error.__traceback__)[-1]
        reason = masked(f"{reason} (in {frame.name}, {Path(frame.filename).name}:{frame.lineno})")
    status = Status.refused if ending is Ending.REFUSED else Status.error
    return so_far(status=status, reason=reason, ending=ending, exception=error)


def not_pending_response(ids: Iterable[str], pauses: dict[int, Pause]) -> BotResponse[Any] | None:
    """Refuses stale answers. It does not raise, because a second click or worker is not a bug."""
    pending = [call for pause in pauses.values() for call in pause.pending]
    unknown = set(ids) - {call.id for call in pending}
    if pending and not unknown:
        return None
    what = f"The call {min(unknown)} is not pending" if unknown else "No call is pending"
    return BotResponse(
        status=Status.error,
        narrative="",
        trace=RunTrace(),
        reason=f"{what}, so nothing ran. It may have been answered, or a later message dropped it.",
        ending=Ending.BAD_INPUT,
        pending=pending,
    )


def _is_bug(error: BaseException) -> bool:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[-1]
    return not isinstance(error, GreenbookError | AgentRunError)
