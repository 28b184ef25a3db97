"""Interfaces through which bots and tools send notices, progress and questions to the user."""

import sys
from contextvars import ContextVar
from typing import Protocol

from greenbook.core.events import Confirm, ToolReport


class Host(Protocol):
    """Whoever runs a bot: the terminal's engine, or a library user's own program."""

    def notice(self, text: str) -> None:
        """Say something that is no part of the reply. Safe to call from any thread."""

    def progress(self, label: str, done: int = 0, total: int = 0) -> None:
        """Show passing status, in bytes where `total` is set. Safe to call from any thread."""

    async def confirm(self, question: str, tool: str | None = None) -> bool:
        """Ask for a yes. `tool` names the tool that would run, so that a yes can be remembered."""


class LibraryHost:
    """Notices go to stderr. Nobody can be asked, so the answer is no."""

    def notice(self, text: str) -> None:
        print(f"greenbook: {text}", file=sys.stderr)

    def progress(self, label: str, done: int = 0, total: int = 0) -> None:
        pass

    async def confirm(self, question: str, tool: str | None = None) -> bool:
        return False


class ToolHost(Protocol):
    """Whoever approves a bot's tool calls, and watches them run."""

    async def approve(self, request: Confirm) -> bool | str:
        """True allows the call. False denies it, and so does a string, which is the reason."""

    def report(self, event: ToolReport) -> None: ...


class _PlainToolHost:
    """Outside the terminal's engine, an approval is a plain question and nobody watches."""

    async def approve(self, request: Confirm) -> bool | str:
        question = f"{request.detail}{request.question}"
        return await current_host.get().confirm(question, request.tool)

    def report(self, event: ToolReport) -> None:
        pass


def denial(answer: bool | str) -> str:
    """What the model is told."""
    return f"The user denied this call. {answer or ''}".strip()


_LIBRARY_HOST, _PLAIN_TOOL_HOST = LibraryHost(), _PlainToolHost()
current_host: ContextVar[Host] = ContextVar("current_host", default=_LIBRARY_HOST)
current_tool_host: ContextVar[ToolHost] = ContextVar("current_tool_host", default=_PLAIN_TOOL_HOST)
hides_errors: ContextVar[bool] = ContextVar("hides_errors", default=False)
"""A model can repeat what it is told, so a server for strangers tells it no exception's text."""
may_read_rows: ContextVar[bool] = ContextVar("may_read_rows", default=True)
"""A server turns it off, for every bot that runs in its turns, unless its host allows SQL."""
