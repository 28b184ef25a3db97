"""The engine's half of a turn: stream the chat's events, and report what to save."""

import asyncio
from dataclasses import replace
from typing import Any

from pydantic_ai import UsageLimits
from pydantic_ai.models import Model
from pydantic_core import to_json

from greenbook.agent import BotResponse, RunTrace, Status, takes_files
from greenbook.agent.tools.importing import describe_error
from greenbook.bots.tables import answer_table
from greenbook.chat.engine.bots import hidden_tools
from greenbook.chat.engine.connection import FrontConnection
from greenbook.chat.engine.runtime import BotRuntime
from greenbook.chat.protocol import Done
from greenbook.core.errors import GreenbookError, InputError
from greenbook.core.events import ToolFinished, ToolStarted
from greenbook.core.text.decoding import storable
from greenbook.core.turn import Ending, Turn

_ROWS_WITH_AN_ANSWER = 24


async def take_turn(runtime: BotRuntime, question: Turn, front: FrontConnection) -> Done:
    await runtime.get_ready()
    _check_attachments(question, runtime.bot.model)
    try:
        response = await _stream(runtime, question, front)
    except (asyncio.CancelledError, Exception) as error:
        # The worker reports an error that came before any text or tool call.
        kept = runtime.store.turn
        if not kept or (kept.is_unanswered and isinstance(error, Exception)):
            raise
        response = _stopped_response(kept, error)
    memory = runtime.window.state
    if memory.question.is_partly_unread and response.status is Status.ok:
        reason = "It rests on only a part of the text."
        changes = {"status": Status.error, "ending": Ending.INCOMPLETE, "reason": reason}
        response = response.model_copy(update=changes)
    turn = runtime.store.turn or replace(question, attachments=(), ending=Ending.BAD_INPUT)
    if response.status is Status.error and turn.ending is Ending.COMPLETE:
        turn = replace(turn, ending=response.ending or Ending.FAILED)
    shown = dict(response) | {"narrative": storable(response.narrative)}
    del shown["exception"], shown["pending"]  # the terminal asks at once, so nothing is pending
    return Done(
        replace(turn, reason=storable(response.reason or "")),
        view=answer_table(response, runtime.bot.store, _ROWS_WITH_AN_ANSWER),
        context=memory.report,
        outgrown=memory.has_outgrown_files or (memory.plan is not None and not memory.plan.summary),
        needs_summary=memory.plan is not None and memory.plan.needs_summary,
        learned_window=memory.sizes(runtime.bot.model).learned,
        results=tuple(runtime.store.new_results),
        response=to_json(shown, fallback=str, inf_nan_mode="null").decode(),
    )


async def _stream(runtime: BotRuntime, question: Turn, front: FrontConnection) -> BotResponse[Any]:
    hidden = hidden_tools(runtime.setup)
    unlimited = UsageLimits(request_limit=None)  # the runtime's `StepLimit` counts instead
    async for event in runtime.chat.stream(question, usage_limits=unlimited):
        if isinstance(event, BotResponse):
            response = event
        elif not (isinstance(event, ToolStarted | ToolFinished) and event.name in hidden):
            front.send(event)
    results = runtime.bot.store
    known = set(results.ids())
    try:
        await runtime.bot.offer(response)
    except GreenbookError as error:  # the turn has happened, and is kept
        return response.model_copy(update={"status": Status.error, "reason": str(error)})
    finally:
        runtime.store.new_results += [results.export(id) for id in results.ids() if id not in known]
    return response


def _stopped_response(stopped: Turn, error: BaseException) -> BotResponse[Any]:
    is_bug = isinstance(error, Exception)
    return BotResponse(
        status=Status.error,
        narrative=stopped.reply or "",
        trace=RunTrace.model_validate_json(stopped.trace or "{}"),
        reason=describe_error(error) if is_bug else "Interrupted.",
        ending=Ending.FAILED if is_bug else Ending.INTERRUPTED,
    )


def _check_attachments(turn: Turn, model: Model) -> None:
    for file in turn.attachments:
        if file.media_type.startswith("image/") and not takes_files(model, file.media_type):
            raise InputError(
                f"The model '{turn.model}' cannot take images, so nothing was sent. Leave out "
                f"{file.name}, or choose another model."
            )
