"""Saving one turn of a `Chat`, as it goes on and however it ends."""

import asyncio
from collections.abc import Awaitable
from dataclasses import dataclass, replace
from typing import Any

from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model

from greenbook.agent.call.call import Call
from greenbook.agent.messages.sizes import turn_tokens
from greenbook.agent.messages.splitting import without_system_prompt
from greenbook.agent.messages.turns import pack, unpack
from greenbook.agent.models.members import members_of
from greenbook.agent.response import BotResponse, Status
from greenbook.agent.results import ResultStore
from greenbook.agent.run.outcome import stopped_response
from greenbook.agent.stores.pause import Pause
from greenbook.agent.stores.protocol import ChatStore, call_store
from greenbook.agent.trace import NO_MODEL, RunTrace
from greenbook.agent.window.capability import Window
from greenbook.core.text.decoding import storable
from greenbook.core.turn import Ending, Turn, TurnUsage, now

_ENDINGS = {Status.error: Ending.FAILED, Status.refused: Ending.REFUSED}
_PROCESS_DIED = "The process stopped before the reply was finished."


@dataclass
class Recorder:
    """The turn is the `window`'s question: a new one, or a paused one that the call resumes."""

    store: ChatStore
    chat_id: str
    call: Call
    window: Window
    results: ResultStore
    model: Model

    def __post_init__(self) -> None:
        self._question, self._saved_ids = self.window.state.question, set(self.results.ids())
        self._save_lock, self._is_finished = asyncio.Lock(), False

    async def record(self, answer: Awaitable[BotResponse[Any]]) -> BotResponse[Any]:
        self.call.checkpoint = self._checkpoint
        try:
            response = await answer
        except (Exception, asyncio.CancelledError) as error:
            await self._finish(stopped_response(error, self.call, self.model))
            raise
        await self._finish(response)
        return response

    async def _checkpoint(self) -> None:
        """Saves the turn so far, in case the process dies. A resumed turn stops being paused."""
        if not self._is_finished:  # a subclass may have left a run going in the background
            await self._save(None)

    async def _finish(self, response: BotResponse[Any]) -> None:
        self._is_finished = True
        is_still_paused = self.call.resumed and not self.call.has_run
        if response.ending is not Ending.BAD_INPUT and not is_still_paused:
            await self._save(response)

    async def _save(self, response: BotResponse[Any] | None) -> None:
        async with self._save_lock:
            ids = [] if self.call.holds_results else self.results.ids()
            new_ids = [each for each in ids if each not in self._saved_ids]
            results = [self.results.export(each) for each in new_ids]
            turn = self._as_turn(response)
            await call_store(self.store, self.store.save, self.chat_id, turn, results)
            self._saved_ids.update(new_ids)

    def _as_turn(self, response: BotResponse[Any] | None) -> Turn:
        call, before, text = self.call, self._question.asked, self.call.shown_text
        messages = without_system_prompt(call.messages)
        if response:
            ending = response.ending or _ENDINGS.get(response.status, Ending.COMPLETE)
            text, reason, trace = text or response.narrative, response.reason, response.trace
        else:
            ending, reason, trace = Ending.UNFINISHED, _PROCESS_DIED, call.trace()
        if ending is Ending.PAUSED:
            is_replayable = bool(call.paused_run and call.paused_run.is_replayable)
            had_deps, limits = "deps" in call.options, call.options.get("usage_limits")
            messages = Pause(messages, call.pending, is_replayable, had_deps, limits).as_saved()
        so_far = RunTrace.of(before)
        used = trace.usage + so_far.usage
        kept = {"usage": used, "paused_turns": so_far.paused_turns, "scope": so_far.scope}
        trace = trace.model_copy(update=kept | {"conversation_id": None})
        replies = [message for message in messages if isinstance(message, ModelResponse)]
        context, model = replies[-1].usage.total_tokens if replies else 0, before.model
        if "model" in call.options or len(members_of(self.model)) > 1:
            names = (each.model_name for each in reversed(replies))
            model = next((name for name in names if name and name != NO_MODEL), model)
        turn = replace(
            before,
            model=model,
            reply=storable("\n\n".join(filter(None, (before.reply, text)))) or None,
            ending=ending,
            reason=storable(reason or ""),
            replied_at=now(),
            trace=trace.model_dump_json(exclude_defaults=True),
            usage=TurnUsage(
                *(used.input_tokens, used.output_tokens, used.cache_read_tokens, used.cost),
                context=context,
                window=self.window.size(self.model),
            ),
        )
        turn = replace(
            turn, messages=pack(turn, messages), attachments=self._question.sent.attachments
        )
        return replace(turn, tokens=turn_tokens(unpack(turn), context))
