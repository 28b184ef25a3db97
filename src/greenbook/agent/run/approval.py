"""Tool calls that wait for an approval, or for a result from outside the run."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, get_args

from pydantic_ai import AgentRunResult, RunContext
from pydantic_ai.exceptions import ToolFailed, UserError
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.tools import DeferredToolRequests, DeferredToolResults, ToolApproved, ToolDenied

from greenbook.agent.call.call import CallCapability, Paused
from greenbook.agent.messages.parts import answered_id
from greenbook.agent.response import Approver, PendingCall
from greenbook.agent.run.tool_runs import logger
from greenbook.agent.tools.call_order import ONLY_WAITS
from greenbook.agent.tools.values import sendable_value
from greenbook.agent.trace import ANSWERS
from greenbook.core.errors import InputError
from greenbook.core.events import Confirm
from greenbook.core.host import LibraryHost, current_host, current_tool_host, denial
from greenbook.core.processes.workers import TOOLS
from greenbook.core.text.printable import printable_json


@dataclass(eq=False)
class Approvals(CallCapability):
    async def handle_deferred_tool_calls(
        self, ctx: RunContext[Any], *, requests: DeferredToolRequests
    ) -> DeferredToolResults | None:
        call, answers = self.call, DeferredToolResults()
        run = call.follow(ctx)
        for part in requests.approvals:
            pending = PendingCall.of(part, "approval", requests.metadata.get(part.tool_call_id))
            if ONLY_WAITS in pending.metadata:
                answers.approvals[part.tool_call_id] = ToolApproved()
            elif call.can_pause and not call.approve:
                run.deferred[part.tool_call_id] = pending
            else:
                answers.approvals[part.tool_call_id] = await ask_approver(
                    call.approve or ask_user, pending
                )
        for part in requests.calls:
            if call.can_pause:
                metadata = requests.metadata.get(part.tool_call_id)
                run.deferred[part.tool_call_id] = PendingCall.of(part, "result", metadata)
            elif not (ctx.agent and _includes_requests(ctx.agent.output_type)):
                logger.warning("The tool %r was deferred, which needs a Chat.", part.tool_name)
                answers.calls[part.tool_call_id] = ToolFailed("Its result cannot be waited for.")
        note_answers(ctx.messages, answers)
        return answers if answers.approvals or answers.calls else None

    async def after_run(
        self, ctx: RunContext[Any], *, result: AgentRunResult[Any]
    ) -> AgentRunResult[Any]:
        if isinstance(result.output, DeferredToolRequests):
            self._pause_if_waiting(ctx)
        return result

    async def on_run_error(
        self, ctx: RunContext[Any], *, error: BaseException
    ) -> AgentRunResult[Any]:
        # This is how pydantic-ai ends on unanswered calls, unless the output type allows for them.
        if isinstance(error, UserError):
            self._pause_if_waiting(ctx)
        raise error

    def _pause_if_waiting(self, ctx: RunContext[Any]) -> None:
        run = self.call.run_of(ctx)
        answered = {answered_id(part) for message in run.messages[-1:] for part in message.parts}
        waiting = [each for call_id, each in run.deferred.items() if call_id not in answered]
        if self.call.can_pause and waiting:
            run.pending = waiting
            raise Paused from None


async def ask_user(call: PendingCall) -> bool | str:
    """An approver that asks at the terminal. Anywhere else nobody can be asked, so it denies."""
    if isinstance(current_host.get(), LibraryHost):
        logger.warning(
            "The tool %r needs approval and was denied. Use a Chat to approve it.", call.name
        )
    arguments = printable_json(call.args, indent=None)
    question, detail = f"Run {call.name} with {arguments}?", ""
    if _is_multiline(call.args):
        question = f"Run {call.name} with these arguments?"
        detail = "".join(f"{line}\n" for line in _outline(call.args))
    request = Confirm(question, call.name, detail, command=str(call.args.get("command", "")))
    return await current_tool_host.get().approve(request)


def _is_multiline(value: object) -> bool:
    if isinstance(value, dict | list):
        return any(map(_is_multiline, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and "\n" in value


def _outline(values: dict[str, Any] | list[Any]) -> Iterator[str]:
    """Lists the arguments. A bar starts each line of a text, so no line looks like an argument."""
    for key, value in values.items() if isinstance(values, dict) else enumerate(values):
        name = key if str(key).isidentifier() else printable_json(key)
        if not _is_multiline(value):
            yield f"{name}: {printable_json(value, indent=None)}"
            continue
        yield f"{name}:"
        if isinstance(value, str):
            yield from (f"  │ {line}" for line in value.replace("\r", "␍").split("\n"))
        else:
            yield from (f"  {line}" for line in _outline(value))


async def ask_approver(approve: Approver, call: PendingCall) -> ToolApproved | ToolDenied:
    answer = await TOOLS.run(approve, call)  # a plain function may block
    return _decision(call, await answer if inspect.isawaitable(answer) else answer)


async def answers_to(
    pending: Sequence[PendingCall], given: Mapping[str, object], approve: Approver | None
) -> DeferredToolResults:
    """Raises InputError unless each call gets a usable answer."""
    answers = DeferredToolResults()
    for call in pending:
        if call.id in given and call.kind == "result":
            answers.calls[call.tool_call_id] = _result(call, given[call.id])
        elif call.id in given:
            answers.approvals[call.tool_call_id] = _decision(call, given[call.id])
        elif approve and call.kind == "approval":
            answers.approvals[call.tool_call_id] = await ask_approver(approve, call)
        else:
            raise InputError(
                f"The pending call {call.id} ({call.name}) has no answer, so nothing ran. Answer "
                "all of a turn's pending calls at once."
            )
    return answers


def note_answers(
    messages: Sequence[ModelMessage], answers: DeferredToolResults, by: str | None = None
) -> None:
    """Makes the last response say what its calls really run with, and who answered them."""
    response = next(each for each in reversed(messages) if isinstance(each, ModelResponse))
    for call in response.tool_calls:
        answer = answers.approvals.get(call.tool_call_id)
        note: dict[str, object] = {"answered_by": by} if by and answer is not None else {}
        if isinstance(answer, ToolApproved) and answer.override_args is not None:
            note["proposed_args"], call.args = call.args_as_dict(), answer.override_args
        if note:
            response.metadata = response.metadata or {}
            response.metadata.setdefault(ANSWERS, {})[call.tool_call_id] = note


def _decision(call: PendingCall, answer: object) -> ToolApproved | ToolDenied:
    match answer:
        case ToolApproved() | ToolDenied():
            return answer
        case True:
            return ToolApproved()
        case False | str():
            return ToolDenied(denial(answer))
    raise InputError(
        f"{answer!r} is no answer to the call of {call.name}. Give True, False, or the reason for "
        "a denial."
    )


def _result(call: PendingCall, value: object) -> object:
    if isinstance(value, ToolFailed):
        return value
    try:
        return sendable_value(value)
    except ValueError as error:
        raise InputError(f"The result for {call.name} cannot be sent: {error}.") from error


def _includes_requests(output_type: object) -> bool:
    members = output_type if isinstance(output_type, list | tuple) else get_args(output_type)
    return output_type is DeferredToolRequests or any(map(_includes_requests, members))
