"""Wraps each tool call: emits its events, saves its result and tells the model of failures."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from pydantic_ai import Agent, RunContext, ToolReturn
from pydantic_ai import exceptions as errors
from pydantic_ai.capabilities import WrapToolExecuteHandler
from pydantic_ai.messages import ToolCallPart, ToolReturnPart
from pydantic_ai.tools import ToolDefinition

from greenbook.agent.call.call import CallCapability
from greenbook.agent.call.record import RunRecord
from greenbook.agent.response import PendingCall
from greenbook.agent.tools.values import as_text, sendable_value
from greenbook.agent.trace import SUMMARY, result_id_in
from greenbook.core.events import ToolFinished, ToolStarted
from greenbook.core.host import hides_errors
from greenbook.core.processes.workers import TOOLS, nested
from greenbook.core.secrets import mask_passwords, mask_secrets
from greenbook.core.text.decoding import storable
from greenbook.core.text.printable import one_line, printable_json

logger = logging.getLogger("greenbook")

_CONTROL_FLOW = (errors.CallDeferred, errors.ApprovalRequired, errors.SkipToolExecution)
_SHOWN_TO_MODEL = (
    errors.ModelRetry,
    errors.ToolFailed,
    errors.ToolRetryError,
    errors.ToolFailedError,
)
_OUTCOME_UNKNOWN = (
    "This call was started, but the turn stopped before its result came. It may have taken "
    "effect, so check before you repeat it."
)
_SUMMARY_CHARACTERS = 200


@dataclass(eq=False)
class ToolTracker(CallCapability):
    is_offered: Callable[[str], bool] = lambda name: True

    async def prepare_tools(
        self, ctx: RunContext[Any], tool_defs: list[ToolDefinition]
    ) -> list[ToolDefinition]:
        return [tool for tool in tool_defs if self.is_offered(tool.name)]

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: WrapToolExecuteHandler,
    ) -> Any:
        run = self.call.follow(ctx)
        self.call.check_limits(before="tool")
        await self._record(run, call, "interrupted", _OUTCOME_UNKNOWN)  # in case the process dies
        arguments = printable_json(call.args_as_dict(), indent=None)
        self.call.emit_tool(ToolStarted(call.tool_name, arguments), call.tool_call_id)
        try:
            # So a turn that calls no tool never queues behind a tool, or behind a tool's queries.
            with nested(), Agent.using_thread_executor(TOOLS):
                result = await handler(args)
        except _CONTROL_FLOW as signal:
            run.note_return(call, None)
            if isinstance(signal, errors.CallDeferred):
                run.deferred[call.tool_call_id] = PendingCall.of(call, "result", signal.metadata)
            raise
        except _SHOWN_TO_MODEL as error:
            await self._fail(run, call, str(error))
            raise
        except (Exception, SystemExit) as error:
            # The model is told, so that every call has its result and the chat can go on.
            cause = f"{type(error).__name__}: {error}"
            problem = "The tool failed." if hides_errors.get() else masked(cause)
            await self._fail(run, call, problem)
            raise errors.ToolFailed(problem) from error
        value = result.return_value if isinstance(result, ToolReturn) else result
        await self._record(run, call, "success", value)
        notes = result.metadata if isinstance(result, ToolReturn) else None
        shown = notes.get(SUMMARY, value) if isinstance(notes, dict) else value
        summary = one_line(as_text(shown), _SUMMARY_CHARACTERS)
        finished = ToolFinished(call.tool_name, True, summary, result_id_in(value))
        self.call.emit_tool(finished, call.tool_call_id)
        return result

    async def on_tool_execute_error(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        error: Exception,
    ) -> Any:
        """This sees the tool's own exception, before any capability has reworded it."""
        if not isinstance(error, _CONTROL_FLOW + _SHOWN_TO_MODEL):
            self._log(ctx, call, error)
        raise error

    async def after_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        result: Any,
    ) -> Any:
        try:
            return sendable_value(result)
        except ValueError as error:
            self._log(ctx, call, error)
            raise errors.ToolFailed(
                f"The tool '{call.tool_name}' ran, but its result cannot be sent: "
                f"{masked(str(error))}. It must return text or plain data."
            ) from error

    def _log(self, ctx: RunContext[Any], call: ToolCallPart, error: Exception) -> None:
        run = self.call.run_of(ctx)
        run.tool_errors[run.call_key(call)] = error
        logger.error(
            "The tool %r failed (call %s, run %s)",
            *(call.tool_name, call.tool_call_id, ctx.run_id),
            exc_info=error,
        )

    async def _fail(self, run: RunRecord, call: ToolCallPart, problem: str) -> None:
        await self._record(run, call, "failed", problem)
        summary = one_line(problem, _SUMMARY_CHARACTERS)
        self.call.emit_tool(ToolFinished(call.tool_name, False, summary), call.tool_call_id)

    async def _record(
        self,
        run: RunRecord,
        call: ToolCallPart,
        outcome: Literal["success", "failed", "interrupted"],
        content: Any,
    ) -> None:
        part = ToolReturnPart(call.tool_name, content, call.tool_call_id, outcome=outcome)
        run.note_return(call, part)
        if self.call.checkpoint:
            await self.call.checkpoint()


def masked(problem: str) -> str:
    return storable(mask_passwords(mask_secrets(problem)))
