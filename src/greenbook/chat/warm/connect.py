"""Finding and starting the warm parent. It imports little, so that it can connect early."""

import _socket  # the socket module adds 4 ms, and nothing that is needed here
import os
import sys
from contextlib import suppress
from functools import cache

from greenbook.chat.warm import CHAT_PARENT
from greenbook.core.processes.daemon import Daemon, daemons_allowed, start_up_variables

_early_connections: dict[str, _socket.socket] = {}


@cache
def parent(kind: str) -> Daemon | None:
    """The parent whose engines have the same interpreter, user and limits as this process."""
    paths = os.environ.get("PYTHONPATH", "/").split(os.pathsep)
    if not daemons_allowed() or not all(path.startswith("/") for path in paths):
        return None
    try:
        user = (os.getegid(), os.getgroups())
        identity = (
            sys.executable,
            __file__,
            _start_method(),
            start_up_variables(),
            user,
            _namespaces(),
        )
        return Daemon.named(kind, identity)
    except (OSError, RuntimeError):
        return None


def dial_ahead(kind: str = CHAT_PARENT) -> None:
    if connection := dial(kind):
        _early_connections[kind] = connection


def dial(kind: str) -> _socket.socket | None:
    if kind in _early_connections:
        return _early_connections.pop(kind)
    if daemon := parent(kind):
        connection = _socket.socket(_socket.AF_UNIX)
        connection.setblocking(False)  # a hung parent's queue may be full
        with suppress(OSError):
            connection.connect(daemon.socket)
            return connection
        connection.close()
    return None


def start(kind: str, idle_minutes: float) -> None:
    if daemon := parent(kind):
        with suppress(OSError):
            arguments = [_start_method(), daemon.socket, str(idle_minutes * 60), kind]
            daemon.start("greenbook.chat.warm.parent", arguments)


def _start_method() -> str:
    """A fork is ready at once, but is unsafe on macOS after its system frameworks have loaded."""
    can_fork = sys.platform == "linux" and hasattr(os, "fork")
    return "fork" if can_fork and os.environ.get("GREENBOOK_WARM") != "spawn" else "spawn"


def _namespaces() -> list[str]:
    """These tell apart Linux containers that share a folder. Other systems have none."""
    links = [f"/proc/self/ns/{kind}" for kind in ("mnt", "net", "pid")]
    return [os.readlink(link) for link in links if os.path.islink(link)]
