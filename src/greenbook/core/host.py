"""How slow or hidden work reaches the person who is waiting for it."""

import sys
from contextvars import ContextVar
from typing import Protocol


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


_LIBRARY_HOST = LibraryHost()
current_host: ContextVar[Host] = ContextVar("current_host", default=_LIBRARY_HOST)
