"""One conversation with a bot, and the function that takes each of its turns."""

import os
from collections.abc import (
    AsyncIterator,
    Awaitable,
    Callable,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar, Unpack, cast

from pydantic_ai.capabilities import AbstractCapability, Capability
from pydantic_ai.messages import ModelMessage

from greenbook.agent.concurrency import iterate_blocking, run_blocking
from greenbook.agent.documents.attachments import CurrentQuestion, as_attached
from greenbook.agent.messages.turns import Prompt, messages_of, prompt_of, turn_of
from greenbook.agent.recorder import Pause, Recorder, pending_in
from greenbook.agent.requests.file_limits import WithoutUnreadableMedia
from greenbook.agent.response import Approver, BotResponse, PayloadT, PendingCall
from greenbook.agent.results import Entry, ResultStore
from greenbook.agent.run.approval import answers_to, note_answers
from greenbook.agent.run.call import Call, CallOptions, Resumption, checked_options, events_of
from greenbook.agent.run.outcome import not_pending_response
from greenbook.agent.run.runner import Answerer, Memory, scoped_results, setting
from greenbook.agent.run.subclassing import through_override
from greenbook.agent.stores.opening import open_store
from greenbook.agent.stores.protocol import ChatStore, MemoryStore, SavedChat, call_store, managed
from greenbook.agent.tools.limits import DEFAULT_SECONDS, ToolLimits
from greenbook.agent.tools.media import SendableToolFiles
from greenbook.agent.tools.register import Tools, as_toolsets, check_names, names_in
from greenbook.agent.trace import RunTrace
from greenbook.agent.window.capability import Window
from greenbook.core.errors import InputError
from greenbook.core.events import BotEvent
from greenbook.core.logbook.branch import IndexedTurns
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


class ChatOptions(CallOptions, total=False):
    extra_tools: Tools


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
        bot: Answerer[PayloadT],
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
        results = self._runner.default_memory.results if owns_bot else ResultStore()
        self._memory = Memory(self.window, results)
        self._capabilities = [
            self.window,
            WithoutUnreadableMedia(),
            SendableToolFiles(),
            ToolLimits(tool_timeout),
            *(each for each in given if not isinstance(each, Window)),
        ]

    @classmethod
    def _of_bot(cls, bot: Answerer[PayloadT]) -> "Chat[PayloadT]":
        """The chat behind `Bot.chat()`. It works in the bot's own `messages` and `store`."""
        chat = cls(bot)
        chat._memory = bot._bot_runner.default_memory
        return chat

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
                self._memory.results.clear()
        return exists

    def _exists(self) -> bool:
        with closing(self._load()) as saved:
            return bool(saved.turns)

    @contextmanager
    def activated(self) -> Iterator[None]:
        """Within this, as within a turn, the bot's `store` holds this chat's results."""
        with self._working_in(Memory(self.window, self.results)):
            yield

    @contextmanager
    def _working_in(self, memory: Memory) -> Iterator[None]:
        with self._runner.using(memory), setting(active_scope, self.scope):
            is_private = self.scope and not self._owns_bot
            with setting(scoped_results, memory.results if is_private else None):
                yield

    def _load(self) -> SavedChat:
        """Every reading of the store comes through here, so that none can skip the scope."""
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
        call = Call(checked_options(options), capabilities, self.id, self._approve, can_pause=True)
        call.private_results = None if self._owns_bot else self._memory.results
        return call

    async def _run_turn(
        self, call: Call, message: Prompt | Turn | _Answers
    ) -> BotResponse[PayloadT]:
        """Wait for the chat, read it, get the reply, and save the turn however it ends."""
        async with self.store.lock(self.id):
            if not call.can_pause:  # `Bot.chat()`, whose history is all in the bot's messages
                if scoped_results.get():
                    raise ScopeError(
                        "A bot's chat() and stream() keep one history for every scope. Within a "
                        "chat that has a scope, use ask() or a Chat."
                    )
                with self._runner.using(self._memory):
                    return await self._answer(call, cast("Prompt", message))
            saved = await call_store(self.store, self._load)
            with self._following(saved), self._runner.serving(call, call.options):
                earlier = saved.turns
                prompt: Prompt
                if isinstance(message, _Answers):
                    resumed = await self._resume(call, message, earlier)
                    if isinstance(resumed, BotResponse):
                        return resumed
                    turn, prompt, earlier = (
                        resumed,
                        prompt_of(resumed),
                        earlier[: resumed.number - 1],
                    )
                else:
                    turn, prompt = self._new_turn(message)
                    kept = await self._reading(earlier, lambda: self._kept_pauses(earlier))
                    turn = self._placed(turn, len(earlier) + 1, kept)
                    if names := [each.name for pause in kept.values() for each in pause.pending]:
                        note = Capability(instructions=_STILL_WAITS.format(", ".join(names)))
                        call.capabilities = [*call.capabilities, note]
                return await self._take_turn(call, turn, prompt, earlier)

    async def _take_turn(
        self, call: Call, turn: Turn, prompt: Prompt, earlier: Sequence[Turn]
    ) -> BotResponse[PayloadT]:
        def read() -> CurrentQuestion:
            self._memory.messages = self.window.history(earlier, self.bot.model)
            return self.window.begin(turn, earlier)

        question = await self._reading(earlier, read)
        recorder = Recorder(self.store, self.id, call, question, self._memory, self.bot.model)
        return await recorder.record(self._answer(call, prompt))

    async def _reading(self, turns: Sequence[Turn], read: Callable[[], T]) -> T:
        is_remote = isinstance(turns, IndexedTurns) and turns.is_remote
        return await call_store(self.store, read) if is_remote else read()

    def _answer(self, call: Call, prompt: Prompt) -> Awaitable[BotResponse[PayloadT]]:
        if name := next(filter(self._runner.overriders, call.overridable), None):
            return through_override(self._runner, name, call, prompt)
        return self._runner.run(call, prompt, call.extra_tools, {}, remember=True)

    def _new_turn(self, message: Prompt | Turn) -> tuple[Turn, Prompt]:
        prompt: Prompt
        if isinstance(message, Turn):
            turn = as_attached(message)
            prompt = prompt_of(turn)
        else:
            prompt = storable(message) if isinstance(message, str) else message
            turn = turn_of(prompt, self.bot.model.model_name)
        return turn, prompt

    def _kept_pauses(self, earlier: Sequence[Turn]) -> dict[int, Pause]:
        """The pauses that outlast a new message."""
        pauses = Pause.waiting(earlier) if self._keeps_pending else {}
        return {n: p for n, p in pauses.items() if any(c.kind == "approval" for c in p.pending)}

    def _placed(self, turn: Turn, number: int, paused: Iterable[int]) -> Turn:
        """Gives a new turn its place, the scope, and the numbers of the turns that still wait."""
        moment, scope = turn.asked_at or now(), scope_text(self.scope)
        if (numbers := list(paused)) or scope:
            trace = RunTrace(paused_turns=numbers, scope=scope)
            turn = replace(turn, trace=trace.model_dump_json(exclude_defaults=True))
        return replace(turn, number=number, asked_at=moment, scope=scope)

    async def _resume(
        self, call: Call, answers: _Answers, turns: Sequence[Turn]
    ) -> Turn | BotResponse[PayloadT]:
        """Set the call to go on from a pause, and return its turn. Or else a response says why not.

        A store can rewrite only its last turn, so an earlier one's calls go on in a new turn.
        """
        pauses = await self._reading(turns, lambda: Pause.waiting(turns))
        numbers = {each.id: n for n, pause in pauses.items() for each in pause.pending}
        if (unknown := answers.given.keys() - numbers.keys()) or not pauses:
            return not_pending_response(sorted(unknown), pending_in(turns))
        number, *others = {numbers[each] for each in answers.given} or {max(pauses)}
        if others:
            raise InputError("Those calls are from several turns. Answer one turn's at a time.")
        turn, pause = replace(turns[number - 1], number=number), pauses.pop(number)
        if number < len(turns):
            question = turn.question or "(Go on.)"
            turn = self._placed(Turn(question, model=turn.model), len(turns) + 1, pauses)
            pause = pause.moved(question)
        if pause.had_deps and "deps" not in call.options:
            raise InputError(
                "The paused turn had deps, so nothing ran and its calls still wait. Pass deps= to "
                "resume() too."
            )
        if pause.limits:
            call.options.setdefault("usage_limits", pause.limits)
        call.usage_before_pause = pause.usage
        results = await answers_to(pause.pending, answers.given, self._approve)
        note_answers(pause.messages, results, answers.by)
        call.resumption = Resumption(pause.messages, results, pause.is_replayable)
        return turn

    @contextmanager
    def _following(self, saved: SavedChat) -> Iterator[None]:
        with closing(saved), self._working_in(self._memory):
            self._memory.results.follow(saved.results)
            try:
                yield
            finally:
                self._memory.messages = []
