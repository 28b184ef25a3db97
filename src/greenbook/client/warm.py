"""Finding and starting the warm parent. This module is light, so the fork overlaps our imports."""

import _socket  # the socket module adds 4 ms, and nothing that is needed here
import os
import sys
from contextlib import suppress
from functools import cache

from greenbook.core.peer import is_own_user
from greenbook.core.residents import Resident, residents_allowed, start_up_variables

_dialled: list[_socket.socket] = []


@cache
def parent() -> Resident | None:
    """The parent whose children would be just like a plain child of this process."""
    paths = os.environ.get("PYTHONPATH", "/").split(os.pathsep)
    if not residents_allowed() or not all(path.startswith("/") for path in paths):
        return None
    try:
        namespaces = [os.readlink(f"/proc/self/ns/{kind}") for kind in ("mnt", "net", "pid")]
        identity = (sys.executable, __file__, start_up_variables(), os.getgroups(), namespaces)
        return Resident.named("engine", identity)
    except (OSError, RuntimeError):
        return None


def dial_ahead() -> None:
    if connection := dial():
        _dialled.append(connection)


def dial() -> _socket.socket | None:
    if _dialled:
        return _dialled.pop()
    if resident := parent():
        connection = _socket.socket(_socket.AF_UNIX)
        connection.setblocking(False)  # a hung parent's queue may be full
        with suppress(OSError):
            connection.connect(resident.socket)
            if is_own_user(connection):
                return connection
        connection.close()
    return None


def start(idle_minutes: float) -> None:
    if resident := parent():
        with suppress(OSError):
            resident.start("greenbook.engine.parent", [resident.socket, str(idle_minutes * 60)])
