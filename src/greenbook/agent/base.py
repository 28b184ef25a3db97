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
from greenbook.agent.bundle import from_bundle, to_bundle
from greenbook.agent.call.call import Call, CallOptions, ChatOptions, checked_options, events_of
from greenbook.agent.concurrency import iterate_blocking, run_blocking
from greenbook.agent.messages.turns import Prompt
from greenbook.agent.models.resolve import resolve_model
from greenbook.agent.response import BotResponse, PayloadT, Status
from greenbook.agent.results import Entry, ResultStore
from greenbook.agent.run.outcome import output_response
from greenbook.agent.run.runner import Runner
from greenbook.agent.run.subclassing import answer, ask_as_tool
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

__all__ = ["Bot", "register_tool"]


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
        given = list(tools or ())
        self._tools = [each for each in given if not isinstance(each, AbstractToolset)]
        self._bot_runner = Runner(self, Bot, Window(context_window))
        self._added_toolsets: list[AbstractToolset[Any]] = []
        self._agent = self._build_agent()
        if getattr(self, "_toolset", None) is None:
            raise TypeError(
                f"{type(self).__name__}._build_agent() must assign its FunctionToolset to "
                "self._toolset."
            )
        check_names(self.tool_names)
        for each in given:
            if isinstance(each, AbstractToolset):
                self.add_tool(each)

    @abstractmethod
    def _build_agent(self) -> Agent[Any, Any]:
        """Register `self._tools` on a new `self._toolset`, and return an agent on `self._model`."""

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
        runner = self._bot_runner
        call = runner.open_call.get() or Call()
        with runner.serving(call, checked_options(options)):
            return await runner.run(call, message, extra_tools, options, remember=False)

    async def chat(
        self, message: Prompt, *, extra_tools: Tools = None, **options: Unpack[CallOptions]
    ) -> BotResponse[PayloadT]:
        """Answer and remember. An error leaves the history as it was."""
        runner = self._bot_runner
        call = runner.open_call.get() or Call()
        async with runner.own_chat():
            with runner.serving(call, checked_options(options)):
                return await runner.run(call, message, extra_tools, options, remember=True)

    async def offer(self, response: BotResponse[PayloadT]) -> None:
        """The terminal calls this after showing a response, for anything that needs a yes."""

    def ask_sync(self, message: Prompt, **options: Unpack[ChatOptions]) -> BotResponse[PayloadT]:
        return run_blocking(self.ask(message, **options))

    def chat_sync(self, message: Prompt, **options: Unpack[ChatOptions]) -> BotResponse[PayloadT]:
        return run_blocking(self.chat(message, **options))

    def stream(
        self, message: Prompt, *, extra_tools: Tools = None, **options: Unpack[CallOptions]
    ) -> AsyncIterator[BotEvent | BotResponse[PayloadT]]:
        """`chat()`, with its events as they happen and the response last."""
        runner = self._bot_runner
        call = runner.open_call.get() or Call()
        call.options |= checked_options(options)

        async def take_turn() -> BotResponse[PayloadT]:
            async with runner.own_chat():
                with runner.serving(call, options):
                    return await answer(runner, call, message, extra_tools, ("chat", "ask"))

        return events_of(call, take_turn)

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
        self._model = self._agent.model = resolve_model(model, self.window.tokens)
        self.window.state.models.clear()

    @property
    def window(self) -> Window:
        return self._bot_runner.window

    @property
    def store(self) -> ResultStore:
        """The results of the chat that the bot is answering in, or else its own."""
        return self._bot_runner.memory.results

    @property
    def tool_names(self) -> list[str]:
        return names_in([self._toolset, *self._agent.toolsets, *self._added_toolsets])

    @property
    def messages(self) -> list[ModelMessage]:
        """What `chat()` remembers. Assign to it to start from another history."""
        return self._bot_runner.memory.messages

    @messages.setter
    def messages(self, messages: Iterable[ModelMessage]) -> None:
        self._bot_runner.memory.messages = list(messages)

    def get_result(self, result_id: str) -> Entry:
        return self.store.get(result_id)

    def dump_history(self) -> dict[str, Any]:
        """The messages and the stored results, as a versioned dict that `json.dumps` accepts."""
        return to_bundle(self.messages, self.store, self._bot_runner.added_tools)

    @classmethod
    def load_history(cls, bundle: Mapping[str, Any], *arguments: Any, **options: Any) -> Self:
        """A new bot that remembers a bundle. The other arguments go to the constructor."""
        messages, results, added_tools = from_bundle(bundle)
        bot = cls(*arguments, **options)
        bot.messages = messages
        bot.store.restore(results)
        bot._bot_runner.added_tools += added_tools  # so the next bundle names them too
        if missing := [name for name in added_tools if name not in bot.tool_names]:
            warnings.warn(
                f"Tools from add_tool() are not restored, and these are missing: "
                f"{', '.join(missing)}. Pass them in tools=[...], or call add_tool() again.",
                RuntimeWarning,
                stacklevel=2,
            )
        return bot

    _store = store  # the name by which a subclass's own methods know it
