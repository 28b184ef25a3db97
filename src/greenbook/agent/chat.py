"""One conversation with a bot, and the function that takes each of its turns."""

import os
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar, Unpack

from pydantic_ai.capabilities import AbstractCapability, Capability
from pydantic_ai.messages import ModelMessage
from pydantic_ai.models import Model

from greenbook.agent.base import Bot
from greenbook.agent.call.call import Call, ChatOptions, checked_options, events_of
from greenbook.agent.concurrency import iterate_blocking, run_blocking
from greenbook.agent.documents.attachments import as_attached
from greenbook.agent.messages.turns import Prompt, messages_of, prompt_of, turn_of
from greenbook.agent.requests.file_limits import WithoutUnreadableMedia
from greenbook.agent.response import Approver, BotResponse, PayloadT, PendingCall
from greenbook.agent.results import Entry, ResultStore
from greenbook.agent.run.approval import answers_to, note_answers
from greenbook.agent.run.outcome import not_pending_response
from greenbook.agent.run.recorder import Recorder
from greenbook.agent.run.runner import Memory, chat_results
from greenbook.agent.run.subclassing import answer
from greenbook.agent.stores.opening import open_store
from greenbook.agent.stores.pause import Pause, pauses_in, pending_in
from greenbook.agent.stores.protocol import ChatStore, MemoryStore, SavedChat, call_store, managed
from greenbook.agent.tools.limits import DEFAULT_SECONDS, ToolLimits
from greenbook.agent.tools.media import SendableToolFiles
from greenbook.agent.tools.register import Tools, as_toolsets, check_names, names_in
from greenbook.agent.trace import RunTrace
from greenbook.agent.window.capability import Window
from greenbook.core.errors import InputError
from greenbook.core.events import BotEvent
from greenbook.core.logbook.branch import IndexedTurns
from greenbook.core.processes.workers import setting
from greenbook.core.scope import (
    Scope,
    ScopeError,
    active_scope,
    checked_scope,
    current_scope,
    scope_text,
)
from greenbook.core.text.decoding import storable
from greenbook.core.text.printable import one_line
from greenbook.core.turn import Turn, now

T = TypeVar("T")

_STILL_WAITS = (
    "Earlier calls of these tools still wait for someone else's approval, and will run if it is "
    "given: {}. Do not repeat those calls."
)


@dataclass(frozen=True)
class _Answers:
    given: Mapping[str, object]
    by: str | None


class Chat(Generic[PayloadT]):
    """Cheap to make, so a service makes one for each request. Every turn is read from the store.

    A turn is kept however it ends, with each tool that ran in it.
    """

    def __init__(
        self,
        bot: Bot[PayloadT],
        id: str | None = None,
        store: ChatStore | str | os.PathLike[str] | None = None,
        *,
        scope: Scope | None = None,
        approve: Approver | None = None,
        keeps_pending: bool = False,
        tools: Tools = None,
        instructions: str | None = None,
        capabilities: Iterable[AbstractCapability[Any]] = (),
        tool_timeout: float = DEFAULT_SECONDS,
        owns_bot: bool = False,
    ) -> None:
        """`store` is a logbook's path, a Postgres URL or your own. By default, the bot's memory.

        `scope` limits the rows that the chat may see. It is saved, and no other opens the chat.
        With `keeps_pending`, a new message leaves calls waiting for someone else's approval.
        `tools`, `instructions` and `capabilities` add to the bot's, for this chat alone.
        `owns_bot` says that the bot has no other chat, so this one works in the bot's own `store`.
        """
        if id is not None and not (isinstance(id, str) and id.strip() and storable(id) == id):
            raise InputError(f"{id!r} cannot be a chat's id. Give a string that is not blank.")
        self.bot, self.id = bot, id or os.urandom(16).hex()
        self._scope, self._keeps_pending = checked_scope(scope), keeps_pending
        if store is None:
            store = bot._bot_runner.chats if id else MemoryStore()
        self.store = open_store(store)
        self._runner, self._approve, self._instructions = bot._bot_runner, approve, instructions
        self._toolsets = as_toolsets(tools)
        check_names([*bot.tool_names, *names_in(self._toolsets)])
        given = list(capabilities)
        window = next((each for each in given if isinstance(each, Window)), self._runner.window)
        self.window, self._owns_bot = window.for_chat(), owns_bot
        self._results = self._runner.own_memory.results if owns_bot else ResultStore()
        self._capabilities = [
            self.window,
            WithoutUnreadableMedia(),
            SendableToolFiles(),
            ToolLimits(tool_timeout),
            *(each for each in given if not isinstance(each, Window)),
        ]

    async def _run_turn(
        self, call: Call, message: Prompt | Turn | _Answers
    ) -> BotResponse[PayloadT]:
        """Wait for the chat, read it, get the reply, and save the turn however it ends."""
        runner, memory, window = self._runner, Memory(self._results), self.window
        async with self.store.lock(self.id):
            saved = await call_store(self.store, self._load)
            with closing(saved), self._working_in(memory), runner.serving(call, call.options):
                memory.results.follow(saved.results)
                earlier, model = saved.turns, self.bot.model
                if isinstance(message, _Answers):
                    pauses = await self._read(pauses_in, earlier)
                    if refusal := not_pending_response(message.given, pauses):
                        return refusal
                    turn = await self._resumed(call, message, earlier, pauses)
                    prompt: Prompt = prompt_of(turn)
                    earlier = earlier[: turn.number - 1]
                else:
                    turn, prompt = _turn_and_prompt(message, model)
                    pauses = await self._read(self._kept_pauses, earlier)
                    turn = self._placed(turn, len(earlier) + 1, pauses)
                    call.capabilities += _note_of(pauses)
                memory.messages = await self._read(window.begin, earlier, turn, model)
                recorder = Recorder(self.store, self.id, call, window, memory.results, model)
                return await recorder.record(answer(runner, call, prompt))

    async def send(
        self, message: Prompt | Turn, **options: Unpack[ChatOptions]
    ) -> BotResponse[PayloadT]:
        """Take a turn. A `Turn` as the message can carry named attachments."""
        return await self._run_turn(self._call(options), message)

    def stream(
        self, message: Prompt | Turn, **options: Unpack[ChatOptions]
    ) -> AsyncIterator[BotEvent | BotResponse[PayloadT]]:
        """`send()`, with its events as they happen and the response last."""
        call = self._call(options)
        return events_of(call, lambda: self._run_turn(call, message))

    async def resume(
        self, answers: Mapping[str, object], by: str | None = None, **options: Unpack[ChatOptions]
    ) -> BotResponse[PayloadT]:
        """Go on with a paused turn, given an answer for the id of each pending call.

        True approves a call, and False or a reason denies it. A deferred call takes its result.
        `by` is who answers, for the record.
        """
        return await self._run_turn(self._call(options), _Answers(answers, by))

    def stream_resume(
        self, answers: Mapping[str, object], by: str | None = None, **options: Unpack[ChatOptions]
    ) -> AsyncIterator[BotEvent | BotResponse[PayloadT]]:
        call = self._call(options)
        return events_of(call, lambda: self._run_turn(call, _Answers(answers, by)))

    def send_sync(
        self, message: Prompt | Turn, **options: Unpack[ChatOptions]
    ) -> BotResponse[PayloadT]:
        return run_blocking(self.send(message, **options))

    def stream_sync(
        self, message: Prompt | Turn, **options: Unpack[ChatOptions]
    ) -> Iterator[BotEvent | BotResponse[PayloadT]]:
        return iterate_blocking(self.stream(message, **options))

    def resume_sync(
        self, answers: Mapping[str, object], by: str | None = None, **options: Unpack[ChatOptions]
    ) -> BotResponse[PayloadT]:
        return run_blocking(self.resume(answers, by, **options))

    @property
    def scope(self) -> Scope | None:
        """A chat with none of its own takes that of the turn in which a tool uses it."""
        return self._scope or current_scope()

    @property
    def turns(self) -> list[Turn]:
        with closing(self._load()) as saved:
            return list(saved.turns)

    @property
    def messages(self) -> list[ModelMessage]:
        return messages_of(self.turns)

    @property
    def pending(self) -> list[PendingCall]:
        with closing(self._load()) as saved:
            return pending_in(saved.turns)

    @property
    def results(self) -> ResultStore:
        """The saved results. Each is read from the store when it is asked for."""
        results = ResultStore()
        with closing(self._load()) as saved:
            results.follow(saved.results)
        return results

    def get_result(self, result_id: str) -> Entry:
        return self.results.get(result_id)

    def rename(self, title: str) -> bool:
        """Set the title that listings show. False if there is no such chat."""
        store = managed(self.store)
        if not (title := one_line(storable(title), 200)):
            raise InputError("A chat's title cannot be blank.")
        if exists := self._exists():
            store.rename(self.id, title)
        return exists

    def delete(self) -> bool:
        """Erase the turns and results, once a running turn has ended. False if there were none."""
        return run_blocking(self.delete_async())

    async def delete_async(self) -> bool:
        store = managed(self.store)
        async with self.store.lock(self.id):
            if exists := await call_store(self.store, self._exists):
                await call_store(self.store, store.delete, self.id)
                self._results.clear()
        return exists

    def _exists(self) -> bool:
        with closing(self._load()) as saved:
            return bool(saved.turns)

    @contextmanager
    def activated(self) -> Iterator[None]:
        """Within this, as within a turn, the bot's `store` holds this chat's results."""
        with self._working_in(Memory(self.results)):
            yield

    @contextmanager
    def _working_in(self, memory: Memory) -> Iterator[None]:
        with (
            setting(self._runner.chat_memory, memory),
            setting(active_scope, self.scope),
            setting(chat_results, None if self._owns_bot else memory.results),
        ):
            yield

    def _load(self) -> SavedChat:
        """The saved chat, which the caller must close. It raises if its scope is another."""
        with ExitStack() as on_error:
            saved = on_error.enter_context(closing(self.store.load(self.id)))
            if saved.turns and saved.turns[0].saved_scope != scope_text(self.scope):
                raise ScopeError(
                    f"The chat '{self.id}' was begun with another scope. Give it that scope, or "
                    "start a new chat."
                )
            on_error.pop_all()
        return saved

    def _call(self, options: ChatOptions) -> Call:
        toolsets = [*self._toolsets, *as_toolsets(options.pop("extra_tools", None))]
        check_names([*self.bot.tool_names, *names_in(toolsets)])
        capabilities = list(self._capabilities)
        if toolsets or self._instructions:
            capabilities.append(Capability(instructions=self._instructions, toolsets=toolsets))
        return Call(checked_options(options), capabilities, self.id, self._approve, can_pause=True)

    async def _read(self, read: Callable[..., T], turns: Sequence[Turn], *arguments: object) -> T:
        if isinstance(turns, IndexedTurns) and turns.is_remote:
            return await call_store(self.store, read, turns, *arguments)
        return read(turns, *arguments)

    def _kept_pauses(self, earlier: Sequence[Turn]) -> dict[int, Pause]:
        """The pauses that outlast a new message."""
        pauses = pauses_in(earlier) if self._keeps_pending else {}
        return {n: p for n, p in pauses.items() if any(c.kind == "approval" for c in p.pending)}

    def _placed(self, turn: Turn, number: int, paused: Iterable[int]) -> Turn:
        """Gives a new turn its place, the scope, and the numbers of the turns that still wait."""
        moment, scope = turn.asked_at or now(), scope_text(self.scope)
        if (numbers := list(paused)) or scope:
            trace = RunTrace(paused_turns=numbers, scope=scope)
            turn = replace(turn, trace=trace.model_dump_json(exclude_defaults=True))
        return replace(turn, number=number, asked_at=moment, scope=scope)

    async def _resumed(
        self, call: Call, answers: _Answers, turns: Sequence[Turn], pauses: dict[int, Pause]
    ) -> Turn:
        """Set the call to go on from a pause, and return its turn.

        A store can rewrite only its last turn, so an earlier one's calls go on in a new turn.
        """
        answered = [n for n in pauses if any(c.id in answers.given for c in pauses[n].pending)]
        number, *others = answered or [max(pauses)]
        if others:
            raise InputError("Those calls are from several turns. Answer one turn's at a time.")
        turn, pause = replace(turns[number - 1], number=number), pauses.pop(number)
        if number < len(turns):
            question = turn.question or "(Go on.)"
            turn = self._placed(Turn(question, model=turn.model), len(turns) + 1, pauses)
            pause.move_under(question)
        if pause.had_deps and "deps" not in call.options:
            raise InputError(
                "The paused turn had deps, so nothing ran and its calls still wait. Pass deps= to "
                "resume() too."
            )
        if pause.limits and "usage_limits" not in call.options:
            call.options["usage_limits"], call.limits = pause.limits, [pause.limits]
        pause.answers = await answers_to(pause.pending, answers.given, self._approve)
        note_answers(pause.messages, pause.answers, answers.by)
        call.resumed = pause
        return turn


def _turn_and_prompt(message: Prompt | Turn, model: Model) -> tuple[Turn, Prompt]:
    if isinstance(message, Turn):
        return (turn := as_attached(message)), prompt_of(turn)
    prompt = storable(message) if isinstance(message, str) else message
    return turn_of(prompt, model.model_name), prompt


def _note_of(pauses: dict[int, Pause]) -> list[AbstractCapability[Any]]:
    names = ", ".join(each.name for pause in pauses.values() for each in pause.pending)
    return [Capability(instructions=_STILL_WAITS.format(names))] if names else []
