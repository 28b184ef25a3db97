"""Running a bot's agent for one call, with the memory of whichever conversation it is in."""

from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import (
    AbstractContextManager,
    ExitStack,
    asynccontextmanager,
    contextmanager,
    nullcontext,
)
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any, Protocol, TypeVar, cast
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

from greenbook.agent.bot_turn import BotTurn, TurnSetup
from greenbook.agent.messages.trim import without_system_prompt
from greenbook.agent.messages.turns import Prompt, with_calls_closed
from greenbook.agent.models.resolve import resolve_model
from greenbook.agent.requests.file_limits import FileLimits
from greenbook.agent.requests.retry import Retry
from greenbook.agent.requests.sampling import ClaudeSampling
from greenbook.agent.requests.stale_thinking import WithoutStaleThinking
from greenbook.agent.response import BotResponse, PayloadT, Status
from greenbook.agent.results import ResultStore, SharedResultStore
from greenbook.agent.run.approval import Approvals, Paused
from greenbook.agent.run.call import Call, CallOptions, paying_call, running_call
from greenbook.agent.run.guards import (
    FinalOutput,
    TextGuard,
    guards_in,
    has_validator,
    is_users,
    masks_table,
    through_guards,
)
from greenbook.agent.run.outcome import failed_response, paused_response
from greenbook.agent.run.record import RunRecord
from greenbook.agent.run.replies import DeltaEmitter, ReplyTracker, can_stream
from greenbook.agent.run.tool_runs import ToolTracker
from greenbook.agent.stores.protocol import MemoryStore
from greenbook.agent.tools.register import Tools, as_toolsets, check_names, names_in
from greenbook.agent.trace import RunTrace
from greenbook.agent.window.capability import Window, named_model

_T = TypeVar("_T")

scoped_results: ContextVar[ResultStore | None] = ContextVar("scoped_results", default=None)
"""The results of the running chat, if it has a scope. They stand in for any bot's own store."""


class Answerer(Protocol[PayloadT]):
    """What a chat and a runner need of a `Bot`."""

    request_limit: int
    streams_text: bool
    _may_check_output: bool
    _agent: Agent[Any, Any]
    _toolset: FunctionToolset[Any]
    _bot_runner: "Runner"

    @property
    def model(self) -> Model: ...
    @property
    def store(self) -> ResultStore: ...
    @property
    def tool_names(self) -> list[str]: ...
    def _deps(self) -> Any: ...
    async def _take_turn(self, turn: BotTurn) -> AgentRunResult[Any]: ...
    def _respond(self, result: AgentRunResult[Any], trace: RunTrace) -> BotResponse[PayloadT]: ...


@dataclass
class Memory:
    """What a bot knows of one conversation while it answers."""

    window: Window
    results: ResultStore = field(default_factory=ResultStore)
    messages: list[ModelMessage] = field(default_factory=list)


class Runner:
    def __init__(self, bot: Answerer[Any], base: type, window: Window) -> None:
        """`base` is the class whose `chat` and `ask` a subclass may have overridden."""
        self.bot, self._base = bot, base
        self._memory: ContextVar[Memory | None] = ContextVar("memory", default=None)
        self.open_call: ContextVar[Call | None] = ContextVar("open_call", default=None)
        """The call that a subclass's own method is serving. Its `super()` call joins it."""
        self.chats = MemoryStore()  # those that have an id and no store
        self.default_memory = Memory(window)
        self.default_memory.results = SharedResultStore(self._active_results)
        self._validator_cache: tuple[object, bool] | None = None  # the agent, and the answer
        self.named_model: ContextVar[Model | None] = ContextVar("model", default=None)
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

    @property
    def memory(self) -> Memory:
        """The memory of the chat whose turn is running, or else the bot's default memory."""
        return self._memory.get() or self.default_memory

    def _active_results(self) -> ResultStore:
        return (None if self._memory.get() else scoped_results.get()) or self.memory.results

    @property
    def window(self) -> Window:
        return cast("Window", self.capabilities[Window])

    def using(self, memory: Memory) -> AbstractContextManager[None]:
        return setting(self._memory, memory)

    def add_capability(self, capability: AbstractCapability[Any]) -> None:
        self.capabilities[_replacement_key(capability)] = capability

    @contextmanager
    def serving(self, call: Call, options: CallOptions) -> Iterator[None]:
        """Within this, the call's model is the bot's, and its limits cover every inner bot."""
        if (limits := options.get("usage_limits")) and limits not in call.limits:
            call.limits.append(limits)
        with ExitStack() as stack:
            stack.enter_context(setting(paying_call, call))
            if given := options.get("model"):
                model = given if isinstance(given, Model) else self._resolve(given)
                stack.enter_context(setting(self.named_model, model))
                stack.enter_context(setting(named_model, model.model_id))
                stack.enter_context(self.bot._agent.override(model=model))
            yield

    def as_nested_bot(self) -> AbstractContextManager[None]:
        """Sends the results of a bot that is used as a tool to the chat that is using it."""
        outer = running_call.get()
        if outer and outer.private_results:
            return self.using(Memory(self.window, outer.private_results))
        return nullcontext()

    def overriders(self, method: str) -> list[type]:
        classes = type(self.bot).__mro__
        return [cls for cls in classes[: classes.index(self._base)] if method in vars(cls)]

    async def run(
        self, call: Call, prompt: Prompt, tools: Tools, options: CallOptions, *, remember: bool
    ) -> BotResponse[Any]:
        """Have the bot answer once: as `chat()` does with `remember`, and else as `ask()` does."""
        in_chat = remember or call.history_for_ask is not None
        history = with_calls_closed(self.memory.messages) if in_chat else []
        record = call.new_run(is_answer=in_chat or not self.open_call.get())
        self._inherit_from_outer_call(call)
        options, known = call.options | options, len(call.inner)
        with self._with_extra_tools(tools) as toolsets, self.serving(call, options):
            turn = self._bot_turn(call, record, prompt, history, toolsets, options)
            if self._rewrites_replies():
                call.hold_back()
            try:
                with setting(self.open_call, None):  # a tool that asks this bot makes its own call
                    result = await self.bot._take_turn(turn)
                    call.check_limits()
                    written = result.output
                    result, guard = await self._final(result, turn._setup)
            except Exception as error:
                if type(error) is UserError:  # a mistake in the program, not in the model
                    raise
                response = self.stopped_response(error, call)
            else:
                trace = record.trace(call.started)
                usage = sum((each.usage() for each in call.inner[known:]), trace.usage)
                response = self.bot._respond(result, trace.model_copy(update={"usage": usage}))
                if guard and (
                    written.strip() not in result.output
                    or await masks_table(guard, response.payload, self.memory.results)
                ):  # code made these from what it wrote, so they would give it away
                    result.response.metadata = None
                    reason = response.reason and result.output
                    response = response.model_copy(update={"payload": None, "reason": reason})
                if self._rewrites_replies():
                    call.settle(response.narrative)
        # In a saved chat, the model is shown what ran if a subclass tries again within the turn.
        ran_tools = in_chat and call.can_pause and record.has_tool_results
        if ran_tools or (remember and is_complete(response)):
            self.remember(record.messages)
        return response

    async def _final(
        self, result: AgentRunResult[Any], setup: TurnSetup
    ) -> tuple[AgentRunResult[Any], TextGuard | None]:
        """Guard a reply that code wrote. Also gives its guards, if it had any."""
        record, text, guard = setup.record, result.output, None
        is_same = text == record.output if isinstance(text, str) else text is record.output
        if record.is_settled and is_same:
            record.finish(result)
            return result, None
        if isinstance(text, str) and text.strip():
            agent = self.bot._agent
            guards = guards_in([*agent.root_capability.capabilities, *setup.capabilities[1:]])
            validates = agent.output_type is str and await self._has_validator()
            if guards or validates:
                record.is_guarded = True
                guard = partial(
                    through_guards, agent if validates else Agent(), guards, setup.context
                )
                result = replace(result, output=await guard(text))
        record.finish(result)
        record.settle(result.output)
        return result, guard

    def _rewrites_replies(self) -> bool:
        """Whether a user's class may change the model's reply, and does not say that it streams."""
        classes = filter(is_users, (*self.overriders("_take_turn"), *self.overriders("_respond")))
        return any(not vars(cls).get("streams_text") for cls in classes)

    def remember(self, added: list[ModelMessage]) -> None:
        memory = self.memory
        added = without_system_prompt(added) if memory.messages else added
        memory.messages = [*with_calls_closed(memory.messages), *added]

    def _bot_turn(
        self,
        call: Call,
        record: RunRecord,
        prompt: Prompt,
        history: list[ModelMessage],
        extra_toolsets: list[AbstractToolset[Any]],
        options: CallOptions,
    ) -> BotTurn:
        bot = self.bot
        resumption = call.resumption if record.resumed else None
        limits = options.get("usage_limits") or UsageLimits(request_limit=bot.request_limit)

        async def run_agent(*capabilities: AbstractCapability[Any]) -> AgentRunResult[Any]:
            async with self.with_capabilities(call, options, capabilities, record):
                return await bot._agent.run(
                    None if resumption else prompt,
                    message_history=[*history, *record.resumed],
                    deferred_tool_results=resumption.answers if resumption else None,
                    conversation_id=call.conversation_id,
                    deps=bot._deps(),
                    toolsets=extra_toolsets,
                    usage_limits=limits,
                    infer_name=False,
                )

        context = RunContext(
            deps=options["deps"] if "deps" in options else bot._deps(),
            model=bot.model,
            usage=RunUsage(),
            prompt=prompt,
            conversation_id=call.conversation_id or _conversation_id(history),
        )
        capabilities = [
            bot._agent.root_capability,
            *self._capabilities_for(call),
            ToolTracker(call),
        ]
        setup = TurnSetup(call, record, options, context, bot._toolset, capabilities, run_agent)
        return BotTurn(prompt, history, setup)

    def stopped_response(self, error: Exception, call: Call) -> BotResponse[Any]:
        if isinstance(error, Paused):
            return paused_response(call)
        return failed_response(error, call, self.bot.model)

    async def _has_validator(self) -> bool:
        """Caches the answer for each agent, because the check costs a sixth of a whole run."""
        if not self.bot._may_check_output:
            return False
        agent = self.bot._agent
        if not self._validator_cache or self._validator_cache[0] is not agent:
            self._validator_cache = agent, await has_validator(agent)
        return self._validator_cache[1]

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
        self._inherit_from_outer_call(call)
        if running_call.get() and call.can_pause:
            # The override of the outer call's deps must not reach a `Chat` that its tool starts.
            options = CallOptions(deps=bot._deps()) | options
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
        with ExitStack() as stack:
            stack.enter_context(self.serving(call, options))
            stack.enter_context(agent.override(capabilities=capabilities))
            if "deps" in options:
                stack.enter_context(agent.override(deps=options["deps"]))
            yield

    def _capabilities_for(self, call: Call) -> list[AbstractCapability[Any]]:
        every = (*self.capabilities.values(), *call.capabilities)
        return list({_replacement_key(each): each for each in every}.values())

    def _inherit_from_outer_call(self, call: Call) -> None:
        """A bot that is used as a tool gets the approver and the results of its caller."""
        if (outer := running_call.get()) and not call.can_pause:
            call.approve = call.approve or outer.approve
            call.private_results = outer.private_results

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


@contextmanager
def setting(variable: ContextVar[_T], value: _T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def _conversation_id(history: Sequence[ModelMessage]) -> str:
    earlier = (message.conversation_id for message in reversed(history))
    return next(filter(None, earlier), None) or str(uuid4())


def is_complete(response: BotResponse[Any]) -> bool:
    return response.status is not Status.error and response.ending is None


def _replacement_key(capability: AbstractCapability[Any]) -> object:
    """Capabilities with equal keys replace each other.

    So a chat's `Window` or `Retry` replaces the bot's. Capabilities from outside the kit add up.
    """
    classes = type(capability).__mro__
    ours = (cls for cls in reversed(classes) if cls.__module__.startswith("greenbook."))
    return next(ours, id(capability))
