"""Saving one turn of a `Chat`, as it goes on and however it ends."""

import asyncio
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic import TypeAdapter
from pydantic_ai import UsageLimits
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    ToolCallPart,
    UserPromptPart,
)
from pydantic_ai.models import Model
from pydantic_core import to_jsonable_python

from greenbook.agent.documents.attachments import CurrentQuestion
from greenbook.agent.messages.sizes import turn_tokens
from greenbook.agent.messages.trim import without_system_prompt
from greenbook.agent.messages.turns import pack, stored_messages, unpack
from greenbook.agent.models.members import members_of
from greenbook.agent.response import BotResponse, PendingCall, Status
from greenbook.agent.run.call import Call
from greenbook.agent.run.outcome import failed_response, interrupted_response
from greenbook.agent.run.runner import Memory
from greenbook.agent.stores.protocol import ChatStore, call_store
from greenbook.agent.trace import NO_MODEL, RunTrace, Usage
from greenbook.core.text.decoding import storable
from greenbook.core.turn import Ending, Turn, TurnUsage, now

_ENDINGS = {Status.error: Ending.FAILED, Status.refused: Ending.REFUSED}
_PROCESS_DIED = "The process stopped before the reply was finished."
_PAUSE = "greenbook.pause"  # a key in the metadata of a paused turn's last response


@dataclass(frozen=True)
class Pause:
    """What a paused turn holds."""

    messages: list[ModelMessage]
    pending: list[PendingCall]
    is_replayable: bool
    had_deps: bool
    limits: UsageLimits | None
    usage: Usage

    @classmethod
    def ending(cls, turns: Sequence[Turn]) -> "Pause | None":
        """The pause that a chat ends in, if it does."""
        if not turns or (turn := turns[-1]).ending is not Ending.PAUSED:
            return None
        messages = stored_messages(turn)
        responses = [message for message in messages if isinstance(message, ModelResponse)]
        if not (noted := responses and (responses[-1].metadata or {}).pop(_PAUSE, None)):
            return None  # an imported turn
        return cls(
            messages,
            [PendingCall(**each) for each in noted["pending"]],
            noted["base_run"],
            noted.get("had_deps", False),
            noted.get("limits") and TypeAdapter(UsageLimits).validate_python(noted["limits"]),
            RunTrace.model_validate_json(turn.trace or "{}").usage,
        )

    @classmethod
    def waiting(cls, turns: Sequence[Turn]) -> "dict[int, Pause]":
        """Every pause that can be answered, by its turn's number. The last turn names the rest."""
        if not turns:
            return {}
        kept = RunTrace.model_validate_json(turns[-1].trace or "{}").paused_turns
        numbers = [*(n for n in kept if n < len(turns)), len(turns)]
        return {n: pause for n in numbers if (pause := cls.ending([turns[n - 1]]))}

    def moved(self, question: str) -> "Pause":
        """The waiting calls alone, for a new turn. Providers refuse a call's id twice in a chat."""
        pending = [each.model_copy(update={"tool_call_id": each.id}) for each in self.pending]
        calls = [ToolCallPart(each.name, each.args, each.id) for each in pending]
        asked = ModelRequest([UserPromptPart(question)])
        messages: list[ModelMessage] = [asked, ModelResponse(calls, model_name=NO_MODEL)]
        return replace(self, messages=messages, pending=pending)


def pending_in(turns: Sequence[Turn]) -> list[PendingCall]:
    """The calls that wait in a chat with these turns."""
    return [call for pause in Pause.waiting(turns).values() for call in pause.pending]


class Recorder:
    def __init__(
        self,
        store: ChatStore,
        chat_id: str,
        call: Call,
        question: CurrentQuestion,
        memory: Memory,
        model: Model,
    ) -> None:
        """`question` is new, or a paused turn that the call resumes."""
        self._store, self._chat_id, self._call, self._question = store, chat_id, call, question
        self._results, self._saved_ids = memory.results, set(memory.results.ids())
        self._save_lock = asyncio.Lock()
        self._window, self._model = memory.window, model
        self._is_finished = False

    async def record(self, answer: Awaitable[BotResponse[Any]]) -> BotResponse[Any]:
        self._call.checkpoint = self._checkpoint
        try:
            response = await answer
        except asyncio.CancelledError:
            await self._finish(interrupted_response(self._call))
            raise
        except Exception as error:
            await self._finish(failed_response(error, self._call, self._model))
            raise
        await self._finish(response)
        return response

    async def _checkpoint(self) -> None:
        """Saves the turn so far, in case the process dies. A resumed turn stops being paused."""
        if not self._is_finished:  # a subclass may have left a run going in the background
            await self._save(None)

    async def _finish(self, response: BotResponse[Any]) -> None:
        self._is_finished = True
        is_still_paused = self._call.resumption and not self._call.has_run
        if response.ending is not Ending.BAD_INPUT and not is_still_paused:
            await self._save(response)

    async def _save(self, response: BotResponse[Any] | None) -> None:
        async with self._save_lock:
            new_ids = [each for each in self._results.ids() if each not in self._saved_ids]
            results = [self._results.export(each) for each in new_ids]
            turn = self._as_turn(response)
            await call_store(self._store, self._store.save, self._chat_id, turn, results)
            self._saved_ids.update(new_ids)

    def _as_turn(self, response: BotResponse[Any] | None) -> Turn:
        call, before, text = self._call, self._question.asked, self._call.shown_text
        messages = without_system_prompt(call.messages)
        if response:
            ending = response.ending or _ENDINGS.get(response.status, Ending.COMPLETE)
            text, reason, trace = text or response.narrative, response.reason, response.trace
        else:
            ending, reason, trace = Ending.UNFINISHED, _PROCESS_DIED, call.trace()
        if ending is Ending.PAUSED:
            messages = _with_pause(messages, call)
        so_far = RunTrace.model_validate_json(before.trace or "{}")
        used = trace.usage + so_far.usage
        kept = {"usage": used, "paused_turns": so_far.paused_turns, "scope": so_far.scope}
        trace = trace.model_copy(update=kept | {"conversation_id": None})
        usages = [message.usage for message in messages if isinstance(message, ModelResponse)]
        context = usages[-1].total_tokens if usages else 0
        model = before.model
        if "model" in call.options or len(members_of(self._model)) > 1:
            names = [each.model_name for each in messages if isinstance(each, ModelResponse)]
            model = next((name for name in reversed(names) if name and name != NO_MODEL), model)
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
                window=self._window.size(self._model),
            ),
        )
        turn = replace(
            turn, messages=pack(turn, messages), attachments=self._question.sent.attachments
        )
        return replace(turn, tokens=turn_tokens(unpack(turn), context))


def _with_pause(messages: list[ModelMessage], call: Call) -> list[ModelMessage]:
    last = max(n for n, message in enumerate(messages) if isinstance(message, ModelResponse))
    pending = [each.model_dump(mode="json", fallback=str) for each in call.pending]
    pause = {
        "pending": pending,
        "base_run": call.paused_run and call.paused_run.is_replayable,
        "had_deps": "deps" in call.options,
        "limits": to_jsonable_python(call.options.get("usage_limits")),
    }
    noted = replace(messages[last], metadata=(messages[last].metadata or {}) | {_PAUSE: pause})
    return [*messages[:last], noted, *messages[last + 1 :]]
