"""The engine's half of a turn: read the book, stream the reply, report what to write down."""

import asyncio
from dataclasses import replace
from typing import Any

from pydantic_ai.messages import ModelResponse
from pydantic_core import to_json

from greenbook.agent import BotResponse, Status
from greenbook.agent.call import Call
from greenbook.agent.trace import trace_of
from greenbook.agent.turns import messages_of, pack, prompt_of
from greenbook.core.decoding import storable
from greenbook.core.protocol import Done
from greenbook.core.turn import Ending, Turn, Usage
from greenbook.engine.link import Link
from greenbook.engine.seat import Seat
from greenbook.logbook.branch import Branch

_ENDINGS = {Status.error: Ending.FAILED, Status.refused: Ending.REFUSED}


async def take_turn(seat: Seat, branch: Branch, turn: Turn, link: Link) -> Done:
    bot, call = seat.bot, Call()
    seat.recall_results(branch)
    known_results = set(bot.store.ids())
    await seat.get_ready()
    bot.messages = messages_of(branch)
    try:
        async for event in bot.stream(prompt_of(turn), call=call):
            if isinstance(event, BotResponse):
                response = event
            else:
                link.send(event)
    except asyncio.CancelledError:
        response = _interrupted(call)
    return Done(
        _finished(turn, response, call, bot.model.context_window),
        results=tuple(bot.store.export(id) for id in bot.store.ids() if id not in known_results),
        response=to_json(
            dict(response) | {"narrative": storable(response.narrative)},
            fallback=str,
            inf_nan_mode="null",
        ).decode(),
    )


def _interrupted(call: Call) -> BotResponse[Any]:
    return BotResponse(
        status=Status.error,
        narrative=call.text,
        trace=trace_of(call.messages, call.started),
        reason="Interrupted.",
        ending=Ending.INTERRUPTED,
    )


def _finished(turn: Turn, response: BotResponse[Any], call: Call, window: int | None) -> Turn:
    used, messages = response.trace.usage, call.messages
    last = next((m.usage for m in reversed(messages) if isinstance(m, ModelResponse)), None)
    turn = replace(
        turn,
        reply=storable(call.text or response.narrative) or None,
        ending=response.ending or _ENDINGS.get(response.status, Ending.COMPLETE),
        reason=storable(response.reason or ""),
        trace=response.trace.model_dump_json(exclude_defaults=True),
        usage=Usage(
            used.input_tokens,
            used.output_tokens,
            used.cache_read_tokens,
            used.cost,
            last.total_tokens if last else 0,
            window,
        ),
    )
    # The front has the attachments already.
    return replace(turn, messages=pack(turn, messages), attachments=())
