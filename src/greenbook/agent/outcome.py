"""The response that a finished or a failed run comes to."""

from typing import Any

from pydantic_ai.exceptions import ContentFilterError, OutputTokenLimitExceeded
from pydantic_ai.models import Model
from pydantic_core import to_json

from greenbook.agent.call import Call, StoppedShort
from greenbook.agent.response import BotResponse, Status
from greenbook.agent.trace import RunTrace, trace_of
from greenbook.core.errors import InputError
from greenbook.core.turn import Ending
from greenbook.models.failures import explain


def answered(output: object, trace: RunTrace) -> BotResponse[Any]:
    """Text is the narrative. Other output is the payload, told by its `narrative` or as JSON."""
    if output is None or isinstance(output, str):
        status = Status.ok if output and output.strip() else Status.empty
        return BotResponse(status=status, narrative=output or "", trace=trace)
    narrative = getattr(output, "narrative", None)
    if not isinstance(narrative, str):
        narrative = to_json(output, indent=2, fallback=str).decode()
    return BotResponse(status=Status.ok, narrative=narrative, trace=trace, payload=output)


def failed(error: Exception, call: Call, model: Model) -> BotResponse[Any]:
    ending = Ending.INCOMPLETE if call.text else Ending.FAILED
    match error:
        case StoppedShort():
            ending = error.ending
        case ContentFilterError():
            ending = Ending.REFUSED
        case OutputTokenLimitExceeded():
            ending = Ending.OUTPUT_LIMIT
        case InputError() if len(call.messages) <= 1:
            ending = Ending.BAD_INPUT
    return BotResponse(
        status=Status.refused if ending is Ending.REFUSED else Status.error,
        narrative=call.text,
        trace=trace_of(call.messages, call.started),
        reason=explain(error, model),
        ending=ending,
    )
