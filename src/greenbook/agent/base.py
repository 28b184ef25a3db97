"""The Bot base class: a subclass builds an agent, and gets everything else."""

import re
import warnings
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from typing import Any, Generic, Self, Unpack

from pydantic_ai import Agent, AgentRunResult, FunctionToolset, RunContext, Tool, ToolReturn
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ModelMessage
from pydantic_ai.models import Model
from pydantic_ai.toolsets import AbstractToolset

from greenbook.agent.bot_turn import BotTurn
from greenbook.agent.bundle import History, from_bundle, to_bundle
from greenbook.agent.chat import Chat, ChatOptions
from greenbook.agent.concurrency import iterate_blocking, run_blocking
from greenbook.agent.messages.turns import Prompt
from greenbook.agent.models.resolve import resolve_model
from greenbook.agent.response import BotResponse, PayloadT, Status
from greenbook.agent.results import Entry, ResultStore
from greenbook.agent.run.call import Call, CallOptions, checked_options, events_of
from greenbook.agent.run.outcome import output_response
from greenbook.agent.run.runner import Runner
from greenbook.agent.run.subclassing import ask_as_tool
from greenbook.agent.run.tool_runs import logger
from greenbook.agent.tools.register import (
    ToolLike,
    Tools,
    as_tool,
    check_names,
    names_in,
    register_tool,
)
from greenbook.agent.trace import NESTED_USAGE, RunTrace
from greenbook.agent.window.capability import Window
from greenbook.core.events import BotEvent
from greenbook.core.host import hides_errors

__all__ = ["Bot", "_register_tool", "register_tool"]

_register_tool = register_tool


class Bot(ABC, Generic[PayloadT]):
    request_limit = 25
    """The most model requests in one turn, which is what ends a tool loop."""

    streams_text = True
    """False holds back the model's text and reasoning, for bots that check or rewrite it."""

    always_uses_model = True
    """False leaves a local model unloaded until a request really goes to it."""

    _toolset: FunctionToolset[Any]
    _may_check_output = True  # False saves finding out whether the agent has an output validator

    def __init__(
        self, model: str | Model, tools: Tools = None, *, context_window: int | None = None
    ) -> None:
        self._model = resolve_model(model, context_window)
        self._window = Window(context_window)
        given = list(tools or ())
        self._tools = [each for each in given if not isinstance(each, AbstractToolset)]
        self._bot_runner = Runner(self, Bot, self._window)
        self._added_toolsets: list[AbstractToolset[Any]] = []
        self._agent = self._build_agent()
        if getattr(self, "_toolset", None) is None:
            raise TypeError(
                f"{type(self).__name__}._build_agent() must assign its FunctionToolset to "
                "self._toolset."
            )
        check_names(self.tool_names)
        self._bot_chat = Chat._of_bot(self)
        for each in given:
            if isinstance(each, AbstractToolset):
                self.add_tool(each)

    @abstractmethod
    def _build_agent(self) -> Agent[Any, Any]:
        """Register `self._tools` on a new `self._toolset`, and return an agent on `self._model`."""

    def _deps(self) -> Any:
        """What tools get as `ctx.deps`."""
        return self._store

    async def _take_turn(self, turn: BotTurn) -> AgentRunResult[Any]:
        """Override it where code answers some questions itself, or rewrites the model's reply."""
        return await turn.run_agent()

    def _respond(self, result: AgentRunResult[Any], trace: RunTrace) -> BotResponse[PayloadT]:
        """The response to a run that finished. Override it to choose the status or the payload."""
        return output_response(result.output, trace)

    async def ask(
        self, message: Prompt, *, extra_tools: Tools = None, **options: Unpack[CallOptions]
    ) -> BotResponse[PayloadT]:
        """Answer one question, with no memory."""
        runner, options = self._bot_runner, checked_options(options)
        call = runner.open_call.get() or Call()
        return await runner.run(call, message, extra_tools, options, remember=False)

    async def chat(
        self, message: Prompt, *, extra_tools: Tools = None, **options: Unpack[CallOptions]
    ) -> BotResponse[PayloadT]:
        """Answer and remember. An error leaves the history as it was."""
        runner, options = self._bot_runner, checked_options(options)
        if call := runner.open_call.get():  # a subclass's own method, within a turn
            return await runner.run(call, message, extra_tools, options, remember=True)
        call = Call(options, extra_tools=extra_tools, overridable=())
        return await self._bot_chat._run_turn(call, message)

    async def offer(self, response: BotResponse[PayloadT]) -> None:
        """The terminal calls this after showing a response, for anything that needs a yes."""

    def ask_sync(self, message: Prompt, **options: Unpack[ChatOptions]) -> BotResponse[PayloadT]:
        return run_blocking(self.ask(message, **options))

    def chat_sync(self, message: Prompt, **options: Unpack[ChatOptions]) -> BotResponse[PayloadT]:
        return run_blocking(self.chat(message, **options))

    def stream(
        self,
        message: Prompt,
        *,
        extra_tools: Tools = None,
        call: Call | None = None,
        **options: Unpack[CallOptions],
    ) -> AsyncIterator[BotEvent | BotResponse[PayloadT]]:
        """`chat()`, with its events as they happen and the response last.

        A subclass's own `chat()` or `ask()` is what gets called. Unless its class declares
        `streams_text`, the narrative comes in one piece. `call` keeps the run's messages.
        """
        joined = self._bot_runner.open_call.get()  # a subclass's own method, within a turn
        call = joined or call or Call()
        call.options |= checked_options(options)
        call.extra_tools, call.overridable = extra_tools, ("chat", "ask")
        take_turn = self._bot_chat._answer if joined else self._bot_chat._run_turn
        return events_of(call, lambda: take_turn(call, message))

    def stream_sync(
        self, message: Prompt, **options: Unpack[ChatOptions]
    ) -> Iterator[BotEvent | BotResponse[PayloadT]]:
        return iterate_blocking(self.stream(message, **options))

    def add_tool(self, tool: ToolLike | AbstractToolset[Any]) -> None:
        """Add a tool or a toolset for every call from the next one on."""
        taken = [*self.tool_names, *set(self._bot_runner.extra_tool_names)]
        if isinstance(tool, AbstractToolset):
            check_names([*taken, *names_in([toolset := tool])])
            self._agent.toolset(per_run_step=False)(lambda ctx: toolset)
            self._added_toolsets.append(toolset)
            return
        tool = as_tool(tool)
        check_names([*taken, tool.name])
        register_tool(self._toolset, tool)
        self._bot_runner.added_tools.append(tool.name)

    def add_capability(self, capability: AbstractCapability[Any]) -> None:
        """Add a pydantic-ai capability to every later call. A `Window` or `Retry` replaces one."""
        self._bot_runner.add_capability(capability)

    def as_tool(
        self, name: str | None = None, description: str | None = None, *, pass_deps: bool = False
    ) -> Tool[Any]:
        """This bot as another bot's tool. Each use is an `ask()`, with `deps` if `pass_deps`."""

        async def ask(ctx: RunContext[Any], question: str) -> ToolReturn:
            options = CallOptions(deps=ctx.deps) if pass_deps else CallOptions()
            response = await ask_as_tool(self._bot_runner, question, options)
            summary = response.model_dump(include={"status", "narrative", "reason"}, mode="json")
            if response.status is Status.error and hides_errors.get():
                logger.error("A bot that is used as a tool failed: %s", summary.pop("reason"))
            if response.status is Status.error and (calls := response.trace.tool_calls):
                # Otherwise the model would ask again for what has been done.
                fields = {"name", "args", "success"}
                summary["tools_called"] = [each.model_dump(include=fields) for each in calls]
            return ToolReturn(summary, metadata={NESTED_USAGE: response.trace.usage.model_dump()})

        kind = type(self)
        name = name or "ask_" + re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", kind.__name__).lower()
        return Tool(
            ask, name=name, description=description or kind.__doc__ or f"Ask {kind.__name__}."
        )

    @property
    def model(self) -> Model:
        """Assign to it to replace the model from the next call on, in every chat and thread."""
        return self._bot_runner.named_model.get() or self._model

    @model.setter
    def model(self, model: str | Model) -> None:
        self._model = self._agent.model = resolve_model(model, self._window.tokens)
        self._bot_runner.window.state.models.clear()

    @property
    def window(self) -> Window:
        return self._window

    @property
    def store(self) -> ResultStore:
        return self._store

    @property
    def tool_names(self) -> list[str]:
        return names_in([self._toolset, *self._agent.toolsets, *self._added_toolsets])

    @property
    def messages(self) -> list[ModelMessage]:
        """What `chat()` remembers. Assign to it to start from another history."""
        return self._message_history

    @messages.setter
    def messages(self, messages: Iterable[ModelMessage]) -> None:
        self._message_history = list(messages)

    def get_result(self, result_id: str) -> Entry:
        return self._store.get(result_id)

    def dump_history(self) -> dict[str, Any]:
        """The messages and the stored results, as a versioned dict that `json.dumps` accepts."""
        results = [self._store.export(result_id) for result_id in self._store.ids()]
        return to_bundle(History(self._message_history, results, self._bot_runner.added_tools))

    @classmethod
    def load_history(cls, bundle: Mapping[str, Any], *arguments: Any, **options: Any) -> Self:
        """A new bot that remembers a bundle. The other arguments go to the constructor."""
        history = from_bundle(bundle)
        bot = cls(*arguments, **options)
        bot.messages = history.messages
        bot._store.restore(history.results)
        bot._bot_runner.added_tools += history.added_tools  # so the next bundle names them too
        if missing := [name for name in history.added_tools if name not in bot.tool_names]:
            warnings.warn(
                f"Tools from add_tool() are not restored, and these are missing: "
                f"{', '.join(missing)}. Pass them in tools=[...], or call add_tool() again.",
                RuntimeWarning,
                stacklevel=2,
            )
        return bot

    @property
    def _store(self) -> ResultStore:
        """The results of the chat that the bot is answering in. `_message_history` works alike."""
        return self._bot_runner.memory.results

    @_store.setter
    def _store(self, store: ResultStore) -> None:
        self._bot_runner.memory.results = store

    @property
    def _message_history(self) -> list[ModelMessage]:
        return self._bot_runner.memory.messages

    @_message_history.setter
    def _message_history(self, messages: list[ModelMessage]) -> None:
        self._bot_runner.memory.messages = messages
