"""Bounds on how long a tool runs and on the size of its output, with known keys masked."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, cast

from pydantic_ai import RunContext, ToolReturn
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering, WrapToolExecuteHandler
from pydantic_ai.exceptions import ToolFailed, ToolFailedError, ToolRetryError
from pydantic_ai.messages import BinaryContent, FileUrl, ToolCallPart, UserContent
from pydantic_ai.models import Model
from pydantic_ai.tools import ToolDefinition
from pydantic_core import to_json

from greenbook.agent.models.members import members_of
from greenbook.agent.tools.media import sendable, with_detected_type
from greenbook.core.events import Confirm, ToolReport
from greenbook.core.host import Host, ToolHost, current_host, current_tool_host
from greenbook.core.secrets import add_secret, mask_passwords, mask_secrets
from greenbook.core.text.decoding import storable

DEFAULT_SECONDS = 120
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
        for model in members_of(cast("Model", ctx.model)):
            add_secret(getattr(getattr(model, "client", None), "api_key", None))
        timeout = asyncio.timeout(self.seconds)
        host = _TimeoutPausingHost(current_host.get(), current_tool_host.get(), timeout)
        token, tool_token = current_host.set(host), current_tool_host.set(host)
        try:
            async with timeout:
                return _bounded(await handler(args))
        except (Exception, SystemExit) as error:
            if timeout.expired():
                notes = "".join(f"\n{note}" for note in getattr(error.__cause__, "__notes__", ()))
                raise ToolFailed(
                    f"No result within the time limit of {self.seconds:g} s (tool_timeout). "
                    "The call may have taken effect, so check before you repeat it."
                    + _bounded(notes)
                ) from error
            if (safe := truncate(mask_passwords(mask_secrets(str(error))))) != str(error):
                worded_by_tool = isinstance(error, ToolFailed | ToolFailedError | ToolRetryError)
                kind = "" if worded_by_tool else f"{type(error).__name__}: "
                raise ToolFailed(storable(kind + safe)) from error
            raise
        finally:
            current_host.reset(token)
            current_tool_host.reset(tool_token)


def truncate(text: str) -> str:
    """Keep both ends: the last lines of a log are often the ones that matter."""
    if len(text) <= MAX_CHARACTERS:
        return text
    half = MAX_CHARACTERS // 2
    return text[:half] + truncation_note(len(text) - 2 * half, "characters") + text[-half:]


def truncation_note(count: int, unit: str) -> str:
    return f"\n[Output cut: {count:,} {unit} are left out here. Ask for a smaller part.]\n"


def _bounded(result: Any) -> Any:
    match result:
        case str():
            return truncate(mask_secrets(storable(result)))
        case bytes():
            return _bounded(BinaryContent(result, media_type="application/octet-stream"))
        case ToolReturn():
            content = result.content and _bounded_user_content(result.content)
            return replace(result, return_value=_bounded(result.return_value), content=content)
        case BinaryContent():
            found = with_detected_type(result)
            return _bounded(found) if isinstance(found, str) else found
        case FileUrl():
            return result
        case list() | tuple() if any(map(_is_file, result)):
            items = [with_detected_type(x) if isinstance(x, BinaryContent) else x for x in result]
            rest = [item for item in items if not _is_file(item)]
            bounded = _bounded(rest)
            return items if bounded is rest else [bounded, *filter(_is_file, items)]
    text = to_json(result, bytes_mode="base64", fallback=str).decode()
    safe = truncate(mask_secrets(text))
    return result if safe == text else safe


def _bounded_user_content(content: str | Sequence[UserContent]) -> Any:
    """Checks the files here, because no later step replaces a file in a user's message."""
    if not isinstance(content, str):
        content = [sendable(x) if isinstance(x, BinaryContent) else x for x in content]
    return _bounded(content)


def _is_file(item: object) -> bool:
    return isinstance(item, BinaryContent | FileUrl)


@dataclass
class _TimeoutPausingHost:
    """Wraps the host so that a tool's timeout pauses while the user is being asked."""

    host: Host
    tool_host: ToolHost
    timeout: asyncio.Timeout

    def notice(self, text: str) -> None:
        self.host.notice(text)

    def progress(self, label: str, done: int = 0, total: int = 0) -> None:
        self.host.progress(label, done, total)

    def report(self, event: ToolReport) -> None:
        self.tool_host.report(event)

    async def confirm(self, question: str, tool: str | None = None) -> bool:
        with self._timeout_paused():
            return await self.host.confirm(question, tool)

    async def approve(self, request: Confirm) -> bool | str:
        with self._timeout_paused():
            return await self.tool_host.approve(request)

    @contextmanager
    def _timeout_paused(self) -> Iterator[None]:
        loop, deadline = asyncio.get_running_loop(), self.timeout.when()
        if deadline is None:
            yield
            return
        left = deadline - loop.time()
        self.timeout.reschedule(None)
        try:
            yield
        finally:
            self.timeout.reschedule(loop.time() + left)
