"""Builds the response for each way in which a run can end."""

import sysconfig
import traceback
from pathlib import Path
from typing import Any

from pydantic_ai.exceptions import AgentRunError, ContentFilterError, OutputTokenLimitExceeded
from pydantic_ai.models import Model
from pydantic_core import to_json

from greenbook.agent.models.failures import explain
from greenbook.agent.response import BotResponse, PendingCall, Status
from greenbook.agent.run.call import Call
from greenbook.agent.run.replies import ReplyStoppedEarly
from greenbook.agent.run.tool_runs import logger, masked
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


def failed_response(error: Exception, call: Call, model: Model) -> BotResponse[Any]:
    ending = Ending.INCOMPLETE if call.text else Ending.FAILED
    match error:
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
        reason = masked(f"{reason} ({_error_location(error)})")
    return BotResponse(
        status=Status.refused if ending is Ending.REFUSED else Status.error,
        narrative=call.text,
        trace=call.trace(),
        reason=reason,
        ending=ending,
        exception=error,
    )


def interrupted_response(call: Call) -> BotResponse[Any]:
    return BotResponse(
        status=Status.error,
        narrative=call.text,
        trace=call.trace(),
        reason="Interrupted.",
        ending=Ending.INTERRUPTED,
    )


def paused_response(call: Call) -> BotResponse[Any]:
    waits = ", ".join(f"the {each.kind} of {each.name}" for each in call.pending)
    return BotResponse(
        status=Status.pending,
        narrative=call.text,
        trace=call.trace(),
        reason=f"The turn waits for {waits}.",
        ending=Ending.PAUSED,
        pending=call.pending,
    )


def not_pending_response(ids: list[str], pending: list[PendingCall]) -> BotResponse[Any]:
    """This is a response and not an exception, because a second click or worker is not a bug."""
    what = f"The call {ids[0]} is not pending" if ids else "No call is pending"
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


def _error_location(error: BaseException) -> str:
    """The innermost place in the caller's own code, if the traceback has one."""
    frames = traceback.extract_tb(error.__traceback__)
    ours = str(Path(__file__).parents[1])
    libraries = (ours, *(sysconfig.get_path(name) for name in ("stdlib", "purelib")))
    frame = ([each for each in frames if not each.filename.startswith(libraries)] or frames)[-1]
    return f"in {frame.name}, {Path(frame.filename).name}:{frame.lineno}"
