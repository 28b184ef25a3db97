"""Bounds on how long a tool runs and on how much of its output the model gets."""

import asyncio
from dataclasses import dataclass, replace
from typing import Any

from pydantic_ai import RunContext, ToolReturn
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering, WrapToolExecuteHandler
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.messages import BinaryContent, FileUrl, ToolCallPart
from pydantic_ai.tools import ToolDefinition
from pydantic_core import PydanticSerializationError, to_json

from greenbook.core.decoding import storable
from greenbook.core.host import Host, current_host

MAX_CHARACTERS = 30_000


@dataclass
class ToolLimits(AbstractCapability[Any]):
    seconds: float

    def get_ordering(self) -> CapabilityOrdering:
        # Whatever reports on a tool then sees a timeout as that tool's failure.
        return CapabilityOrdering(position="innermost")

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: WrapToolExecuteHandler,
    ) -> Any:
        clock = asyncio.timeout(self.seconds)
        token = current_host.set(_ClockStopper(current_host.get(), clock))
        try:
            async with clock:
                return _bounded(await handler(args))
        except Exception as error:
            if clock.expired():
                raise ToolFailed(
                    f"No result within the time limit of {self.seconds:g} s (tool_timeout)."
                ) from error
            if len(str(error)) > MAX_CHARACTERS:
                raise ToolFailed(cut(f"{type(error).__name__}: {error}")) from error
            raise
        finally:
            current_host.reset(token)


def cut(text: str) -> str:
    """Keep both ends: the last lines of a log are often the ones that matter."""
    if len(text) <= MAX_CHARACTERS:
        return text
    half = MAX_CHARACTERS // 2
    return text[:half] + cut_mark(len(text) - 2 * half, "characters") + text[-half:]


def cut_mark(count: int, unit: str) -> str:
    return f"\n[Output cut: {count:,} {unit} are left out here. Ask for a smaller part.]\n"


def _bounded(result: Any) -> Any:
    match result:
        case str():
            return cut(storable(result))
        case ToolReturn():
            content = result.content and _bounded(result.content)
            return replace(result, return_value=_bounded(result.return_value), content=content)
        case BinaryContent() | FileUrl():
            return result
        case list() if media := [x for x in result if isinstance(x, BinaryContent | FileUrl)]:
            rest = [item for item in result if item not in media]
            bounded = _bounded(rest)
            return result if bounded is rest else [bounded, *media]
    try:
        text = to_json(result, bytes_mode="base64").decode()
    except PydanticSerializationError:
        return _bounded(str(result))
    return result if len(text) <= MAX_CHARACTERS else cut(text)


@dataclass
class _ClockStopper:
    """The host as a tool sees it: the time that a person takes to answer is not the tool's."""

    host: Host
    clock: asyncio.Timeout

    def notice(self, text: str) -> None:
        self.host.notice(text)

    def progress(self, label: str, done: int = 0, total: int = 0) -> None:
        self.host.progress(label, done, total)

    async def confirm(self, question: str, tool: str | None = None) -> bool:
        loop, deadline = asyncio.get_running_loop(), self.clock.when()
        if deadline is None:
            return await self.host.confirm(question, tool)
        left = deadline - loop.time()
        self.clock.reschedule(None)
        try:
            return await self.host.confirm(question, tool)
        finally:
            self.clock.reschedule(loop.time() + left)
