"""Running a bot's agent for one call, with the memory of whichever conversation it is in."""

from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Protocol, cast
from uuid import uuid4

from pydantic_ai import (
    Agent,
    AgentRunResult,
    FunctionToolset,
    RunContext,
    RunUsage,
    TextOutput,
    UsageLimits,
)
from pydantic_ai.capabilities import AbstractCapability, ReinjectSystemPrompt
from pydantic_ai.exceptions import UserError
from pydantic_ai.messages import ModelMessage
from pydantic_ai.models import Model
from pydantic_ai.toolsets import AbstractToolset

from greenbook.agent.bot_turn import BotTurn
from greenbook.agent.call.call import Call, CallOptions, Paused, paying_call, running_call
from greenbook.agent.call.record import RunRecord
from greenbook.agent.call.replies import DeltaEmitter, ReplyTracker, can_stream
from greenbook.agent.concurrency import TurnQueues
from greenbook.agent.messages.splitting import joined, with_calls_closed
from greenbook.agent.messages.turns import Prompt
from greenbook.agent.models.resolve import resolve_model
from greenbook.agent.requests.claude import ClaudeSampling, WithoutStaleThinking
from greenbook.agent.requests.file_limits import FileLimits
from greenbook.agent.requests.retry import Retry
from greenbook.agent.response import BotResponse, Status
from greenbook.agent.results import ResultStore, SharedResultStore
from greenbook.agent.run.approval import Approvals
from greenbook.agent.run.guards import FinalOutput, Guards, has_validator, is_users, may_guard
from greenbook.agent.run.outcome import stopped_response
from greenbook.agent.run.tool_runs import ToolTracker
from greenbook.agent.stores.protocol import MemoryStore
from greenbook.agent.tools.register import Tools, as_toolsets, check_names, names_in
from greenbook.agent.trace import RunTrace
from greenbook.agent.window.capability import Window
from greenbook.core.processes.workers import setting
from greenbook.core.scope import ScopeError, current_scope

chat_results: ContextVar[ResultStore | None] = ContextVar("chat_results", default=None)
"""The results of the running chat, unless it owns its bot and so works in the bot's own store."""


class Answerer(Protocol):
    """What a runner needs of a `Bot`, which imports it."""

    request_limit: int
    streams_text: bool
    _may_check_output: bool
    _agent: Agent[Any, Any]
    _toolset: FunctionToolset[Any]

    @property
    def model(self) -> Model: ...
    @property
    def store(self) -> ResultStore: ...
    @property
    def tool_names(self) -> list[str]: ...
    async def _take_turn(self, turn: BotTurn) -> AgentRunResult[Any]: ...
    def _respond(self, result: AgentRunResult[Any], trace: RunTrace) -> BotResponse[Any]: ...


@dataclass
class Memory:
    """What a bot knows of one conversation while it answers."""

    results: ResultStore
    messages: list[ModelMessage] = field(default_factory=list)


class Runner:
    """One for each bot. What belongs to a call or a chat is in context variables."""

    def __init__(self, bot: Answerer, base: type, window: Window) -> None:
        """`base` is the class whose methods a subclass may have overridden."""
        self.bot, self._base = bot, base
        self.chat_memory: ContextVar[Memory | None] = ContextVar("memory", default=None)
        self.named_model: ContextVar[Model | None] = ContextVar("model", default=None)
        self.open_call: ContextVar[Call | None] = ContextVar("open_call", default=None)
        """The call that a subclass's own method is serving. Its `super()` call joins it."""
        self.chats = MemoryStore()  # those that have an id and no store
        self.own_memory = Memory(SharedResultStore(self._active_results))
        self._queues = TurnQueues()
        self._validator_cache: tuple[object, bool] | None = None  # the agent, and the answer
        self._resolve = lru_cache(16)(resolve_model)
        self.added_tools: list[str] = []
        self.extra_tool_names: list[str] = []
        self.capabilities: dict[object, AbstractCapability[Any]] = {
            # pydantic-ai gives the system prompt only to a run with no history.
            ReinjectSystemPrompt: ReinjectSystemPrompt(id=None),
            Retry: Retry(),
            ClaudeSampling: ClaudeSampling(),
            Window: window,
            # These two come after the window, to work on the messages that it chose.
            FileLimits: FileLimits(),
            WithoutStaleThinking: WithoutStaleThinking(),
        }

    async def run(
        self, call: Call, prompt: Prompt, tools: Tools, options: CallOptions, *, remember: bool
    ) -> BotResponse[Any]:
        """Have the bot answer once: as `chat()` does with `remember`, and else as `ask()` does."""
        in_chat = remember or call.asks_in_chat
        history = with_calls_closed(self.memory.messages) if in_chat else []
        record = call.new_run(is_answer=in_chat or not self.open_call.get())
        # A tool that asks this bot makes a call of its own.
        with self._with_extra_tools(tools) as toolsets, setting(self.open_call, None):
            turn = self._bot_turn(call, record, prompt, history, toolsets, call.options | options)
            response = await self._response_to(turn)
        # In a saved chat, the model is shown what ran if a subclass tries again within the turn.
        ran_tools = in_chat and call.can_pause and record.has_tool_results
        if ran_tools or (remember and is_complete(response)):
            self.remember(record.messages)
        return response

    async def _response_to(self, turn: BotTurn) -> BotResponse[Any]:
        call, record, known = turn._call, turn._record, len(turn._call.inner)
        steps = self.overriders("_take_turn")
        subclasses = filter(is_users, steps + self.overriders("_respond"))
        if may_rewrite := any(not vars(cls).get("streams_text") for cls in subclasses):
            call.hold_back()
        try:
            guards = await self._guards_for(turn) if steps else None
            record.holds_results = bool(guards)
            result = await self.bot._take_turn(turn)
            call.check_limits()
            written = result.output
            is_from_code = not record.ended_with(written)  # so no guard has seen it yet
            if not (is_from_code and isinstance(written, str) and written.strip()):
                guards = None
            if guards:
                record.is_guarded = True
                result = replace(result, output=await guards.output_for(written))
            record.finish(result)
            if is_from_code:
                record.settle(result.output)
        except Exception as error:
            if type(error) is UserError:  # a mistake in the program, not in the model
                raise
            record.holds_results &= not isinstance(error, Paused)  # resuming may need them
            return stopped_response(error, call, self.bot.model)
        trace = record.trace(call.started)
        usage = sum((each.usage() for each in call.inner[known:]), trace.usage)
        response = self.bot._respond(result, trace.model_copy(update={"usage": usage}))
        if guards and (
            written.strip() not in result.output
            or await guards.object_to(response, self.memory.results)
        ):  # code made these from what it wrote, so they would give it away
            result.response.metadata = None
            reason, trace = response.reason and result.output, response.trace.without_result_ids()
            response = response.model_copy(
                update={"payload": None, "reason": reason, "trace": trace}
            )
        else:
            record.holds_results = False
        if may_rewrite:
            call.settle(response.narrative)
        return response

    def _bot_turn(
        self,
        call: Call,
        record: RunRecord,
        prompt: Prompt,
        history: list[ModelMessage],
        extra_toolsets: list[AbstractToolset[Any]],
        options: CallOptions,
    ) -> BotTurn:
        bot, pause = self.bot, call.resumed if record.resumed else None
        limits = options.get("usage_limits") or UsageLimits(request_limit=bot.request_limit)

        async def run_agent(own: Sequence[AbstractCapability[Any]]) -> AgentRunResult[Any]:
            async with self.with_capabilities(call, options, own, record):
                return await bot._agent.run(
                    None if pause else prompt,
                    message_history=[*history, *record.resumed],
                    deferred_tool_results=pause.answers if pause else None,
                    conversation_id=call.conversation_id,
                    deps=bot.store,
                    toolsets=extra_toolsets,
                    usage_limits=limits,
                    infer_name=False,
                )

        earlier = filter(None, (message.conversation_id for message in reversed(history)))
        context = RunContext(
            deps=options.get("deps", bot.store),
            model=bot.model,
            usage=RunUsage(),
            prompt=prompt,
            conversation_id=call.conversation_id or next(earlier, None) or str(uuid4()),
        )
        hooks = [bot._agent.root_capability, *self._capabilities_for(call), ToolTracker(call)]
        return BotTurn(
            prompt, history, call, record, options, context, bot._toolset, hooks, run_agent
        )

    @asynccontextmanager
    async def with_capabilities(
        self,
        call: Call,
        options: CallOptions,
        own: Sequence[AbstractCapability[Any]],
        record: RunRecord | None = None,
    ) -> AsyncIterator[None]:
        """Use `agent.override`, so that a subclass's own `agent.run` gets the capabilities too."""
        bot, agent = self.bot, self.bot._agent
        if running_call.get() and call.can_pause:
            # The override of the outer call's deps must not reach a `Chat` that its tool starts.
            options = CallOptions(deps=bot.store) | options
        if isinstance(agent.output_type, TextOutput) or await self._has_validator():
            call.hold_back()
        call.shows_thinking &= bot.streams_text
        call.shows_text &= bot.streams_text and agent.output_type is str
        known = len(self.added_tools)  # a tool that is added now is offered from the next call on
        capabilities = [
            FinalOutput(call),
            agent.root_capability,
            *own,
            *self._capabilities_for(call),
            ReplyTracker(call, options, record),
            ToolTracker(call, lambda name: name not in self.added_tools[known:]),
            Approvals(call),
            *([DeltaEmitter(call)] if can_stream(bot.model) else []),
        ]
        deps = agent.override(deps=options["deps"]) if "deps" in options else nullcontext()
        with agent.override(capabilities=capabilities), deps:
            yield

    @contextmanager
    def serving(self, call: Call, options: CallOptions) -> Iterator[None]:
        """Within this, the call's model is the bot's, and its limits cover every inner bot."""
        if (limits := options.get("usage_limits")) and limits not in call.limits:
            call.limits.append(limits)
        with setting(paying_call, call), ExitStack() as stack:
            if given := options.get("model"):
                model = given if isinstance(given, Model) else self._resolve(given)
                stack.enter_context(setting(self.named_model, model))
                stack.enter_context(self.bot._agent.override(model=model))
            yield

    @asynccontextmanager
    async def own_chat(self) -> AsyncIterator[None]:
        """A turn of `Bot.chat()`, whose history is all in the bot's messages."""
        if self.open_call.get():  # a subclass's own method, within a turn that has begun
            yield
            return
        if chat_results.get() and current_scope():
            raise ScopeError(
                "A bot's chat() and stream() keep one history for every scope. Within a chat that "
                "has a scope, use ask() or a Chat."
            )
        async with self._queues.turn(self):
            with setting(self.chat_memory, self.own_memory):
                yield

    @property
    def memory(self) -> Memory:
        return self.chat_memory.get() or self.own_memory

    @property
    def window(self) -> Window:
        return cast("Window", self.capabilities[Window])

    def remember(self, added: list[ModelMessage]) -> None:
        self.memory.messages = joined(self.memory.messages, added)

    def add_capability(self, capability: AbstractCapability[Any]) -> None:
        self.capabilities[_replacement_key(capability)] = capability

    def overriders(self, method: str) -> list[type]:
        classes = type(self.bot).__mro__
        return [cls for cls in classes[: classes.index(self._base)] if method in vars(cls)]

    def _active_results(self) -> ResultStore:
        """Under a scope, the chat's results stand in for any bot's own, which all scopes share."""
        is_borrowed = current_scope() and not self.chat_memory.get()
        return (chat_results.get() if is_borrowed else None) or self.memory.results

    async def _guards_for(self, turn: BotTurn) -> Guards | None:
        agent = self.bot._agent
        every = (*agent.root_capability.capabilities, *self._capabilities_for(turn._call))
        guards = list(filter(may_guard, every))
        if agent.output_type is str and await self._has_validator():
            return Guards(agent, guards, turn._start)
        return Guards(Agent(), guards, turn._start) if guards else None

    async def _has_validator(self) -> bool:
        """Caches the answer for each agent, because the check costs a sixth of a whole run."""
        if not self.bot._may_check_output:
            return False
        agent = self.bot._agent
        if not self._validator_cache or self._validator_cache[0] is not agent:
            self._validator_cache = agent, await has_validator(agent)
        return self._validator_cache[1]

    def _capabilities_for(self, call: Call) -> list[AbstractCapability[Any]]:
        every = (*self.capabilities.values(), *call.capabilities)
        return list({_replacement_key(each): each for each in every}.values())

    @contextmanager
    def _with_extra_tools(self, extra_tools: Tools) -> Iterator[list[AbstractToolset[Any]]]:
        toolsets = as_toolsets(extra_tools)
        names = names_in(toolsets)
        check_names([*self.bot.tool_names, *names])
        self.extra_tool_names += names
        try:
            yield toolsets
        finally:
            for name in names:
                self.extra_tool_names.remove(name)


def is_complete(response: BotResponse[Any]) -> bool:
    return response.status is not Status.error and response.ending is None


def _replacement_key(capability: AbstractCapability[Any]) -> object:
    """Capabilities with equal keys replace each other.

    So a chat's `Window` or `Retry` replaces the bot's. Capabilities from outside the kit add up.
    """
    classes = type(capability).__mro__
    ours = (cls for cls in reversed(classes) if cls.__module__.startswith("greenbook."))
    return next(ours, id(capability))
