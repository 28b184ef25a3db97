"""The steps of one turn, for a bot whose own code decides which of them to take."""

import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter
from pydantic_ai import (
    Agent,
    AgentRunResult,
    ModelSettings,
    NativeOutput,
    RunContext,
    RunUsage,
    ToolReturn,
    capture_run_messages,
)
from pydantic_ai.capabilities import AbstractCapability, CombinedCapability
from pydantic_ai.exceptions import ToolFailedError, ToolRetryError, UserError
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import Model
from pydantic_ai.settings import merge_model_settings
from pydantic_ai.tool_manager import ToolManager
from pydantic_ai.toolsets import AbstractToolset

from greenbook.agent.call.call import Call, CallOptions
from greenbook.agent.call.record import RunRecord
from greenbook.agent.messages.splitting import with_calls_closed
from greenbook.agent.messages.turns import Prompt
from greenbook.agent.requests.retry import Retry
from greenbook.agent.trace import NO_MODEL, usage_of

_OutputT = TypeVar("_OutputT")
_MessageT = TypeVar("_MessageT", bound=ModelMessage)


@dataclass
class BotTurn:
    """The argument of `Bot._take_turn`, which must return the result of `run_agent` or `finish`."""

    prompt: Prompt
    history: Sequence[ModelMessage]
    _call: Call
    _record: RunRecord
    _options: CallOptions
    _start: RunContext[Any]  # it holds the model, and what tools get as deps
    _toolset: AbstractToolset[Any]
    _capabilities: Sequence[AbstractCapability[Any]]
    _run_agent: Callable[[Sequence[AbstractCapability[Any]]], Awaitable[AgentRunResult[Any]]]

    @property
    def text(self) -> str:
        """The prompt, without its files."""
        parts = [self.prompt] if isinstance(self.prompt, str) else self.prompt
        return " ".join(part for part in parts if isinstance(part, str))

    @property
    def is_resumed(self) -> bool:
        """Whether the agent's run paused for an approval. `run_agent` then goes on with it."""
        return bool(self._record.resumed)

    @property
    def messages(self) -> list[ModelMessage]:
        """What this turn has added so far."""
        return self._record.messages

    async def run_agent(self, *capabilities: AbstractCapability[Any]) -> AgentRunResult[Any]:
        """Let the model answer, with the history and the tools. It raises if the run fails."""
        if self._record.has_begun:
            raise UserError("run_agent() can be called once in a turn, and before call_tool().")
        return await self._run_agent(capabilities)

    async def ask_model(
        self,
        prompt: str,
        output: NativeOutput[_OutputT] | type[_OutputT],
        *,
        instructions: str,
        examples: Sequence[tuple[str, str]] = (),
        settings: ModelSettings | None = None,
    ) -> _OutputT:
        """One request for JSON or `str`, with no tools. It counts in the usage, and is forgotten.

        `examples` are prompts with their replies, sent as earlier turns. A reply that does not fit
        the schema raises `UnexpectedModelBehavior`.
        """
        self._call.check_limits(before="request")
        retry = [each for each in self._capabilities if isinstance(each, Retry)]
        agent = Agent(
            cast("Model", self._start.model),
            output_type=output,
            instructions=instructions,
            capabilities=retry,
            retries=0,
        )
        history: list[ModelMessage] = []
        for asked, reply in examples:
            history += ModelRequest([UserPromptPart(asked)]), ModelResponse([TextPart(reply)])
        settings = merge_model_settings(settings, self._options.get("model_settings"))
        with capture_run_messages() as messages:
            try:
                result = await agent.run(
                    prompt,
                    message_history=history,
                    model_settings=settings,
                    usage_limits=self._options.get("usage_limits"),
                    infer_name=False,
                )
            finally:
                self._record.other_usage += usage_of(messages[len(history) :])
        return result.output

    async def call_tool(self, name: str, arguments: dict[str, Any]) -> ToolReturnPart:
        """Run one of the bot's tools. The history and the trace show it as a model's call would be.

        Capabilities' tool hooks run too. A failure comes back with the outcome "failed".
        """
        context, call = self._context(), ToolCallPart(name, arguments)
        self._add(ModelResponse([call], model_name=NO_MODEL))
        hooks = await CombinedCapability(self._capabilities).for_run(context)
        tools = await ToolManager(self._toolset, hooks).for_run_step(context)
        try:
            value = await tools.handle_call(call)
            content = value.return_value if isinstance(value, ToolReturn) else value
            returned = ToolReturnPart(name, content, call.tool_call_id)
        except (ToolFailedError, ToolRetryError) as error:
            returned = ToolReturnPart(name, str(error), call.tool_call_id, outcome="failed")
        self._add(ModelRequest([returned]))
        return returned

    def finish(self, text: str, metadata: Mapping[str, Any] | None = None) -> AgentRunResult[str]:
        """End the turn with this reply, in place of any that the model gave.

        `metadata` is saved with it, and `_respond` finds it in `result.response.metadata`.
        """
        context = self._context()
        own = list(self.messages)
        if isinstance(last := own[-1], ModelResponse) and not last.tool_calls:
            reply = last
            own.pop()
        else:
            reply = self._with_run_ids(ModelResponse([], model_name=NO_MODEL))
        reply = replace(reply, parts=[TextPart(text)], metadata=dict(metadata or {}) or None)
        return _result_adapter().validate_python(
            {
                "output": text,
                "messages": [*self.history, *with_calls_closed(own), reply],
                "new_message_index": len(self.history),
                "run_id": context.run_id,
                "usage": context.usage,
            }
        )

    def _context(self) -> RunContext[Any]:
        """Returns the context that holds the turn's messages. The first call adds the question."""
        record = self._record
        if record.context is None:
            record.id = record.id or os.urandom(16).hex()
            record.context = replace(self._start, run_id=record.id, usage=RunUsage())
            self._add(ModelRequest([UserPromptPart(self.prompt)]))
        return record.context

    def _add(self, message: ModelMessage) -> None:
        self._context().messages.append(self._with_run_ids(message))

    def _with_run_ids(self, message: _MessageT) -> _MessageT:
        context = self._context()
        return replace(message, run_id=context.run_id, conversation_id=context.conversation_id)


@cache
def _result_adapter() -> TypeAdapter[AgentRunResult[str]]:
    """pydantic-ai's public way to make a result is from its serialised form."""
    return TypeAdapter(AgentRunResult[str])
