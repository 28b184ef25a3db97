"""The warm parent: `python -m greenbook.engine.parent SOCKET IDLE_SECONDS` forks for each caller.

It has one thread, and holds no key, no logbook and none of a user's code. It keeps one fork ready
ahead of time, because a fork's first turn spends half its time copying memory pages.
"""

import gc
import os
import signal
import socket
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from select import select

from greenbook.core.peer import is_own_user
from greenbook.core.protocol import decode
from greenbook.core.residents import LOCK_DESCRIPTOR
from greenbook.engine.freshness import Snapshot

_CHECK_SECONDS = 5
_SECONDS_TO_YIELD = 0.08  # about a quick turn, which the next fork should not compete with
_TAKEN = b"t"


def main(path: Path, idle_seconds: float) -> None:
    started = time.time_ns()
    os.chdir("/")
    gc.disable()
    from greenbook.engine.rehearsal import MODELS, rehearse

    rehearse(MODELS * 3)
    for thread in threading.enumerate()[1:]:
        thread.join()
    snapshot = Snapshot()
    if snapshot.changed_since(started):
        return
    gc.collect()
    gc.disable()
    gc.freeze()  # so that a fork's collector does not touch, and copy, every page
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the system reaps the forks
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen(128)
        while _fork_is_taken(listener, snapshot, path, idle_seconds):
            select([listener], [], [], _SECONDS_TO_YIELD)
        path.unlink(missing_ok=True)


def _fork_is_taken(listener: socket.socket, snapshot: Snapshot, path: Path, idle: float) -> bool:
    """False when it is time to leave: nobody has called, or the code has changed."""
    to_fork, to_parent = socket.socketpair()
    if os.fork() == 0:
        try:
            to_fork.close()
            os.close(LOCK_DESCRIPTOR)
            if connection := _wait_for_caller(listener, to_parent, snapshot):
                _serve(connection)
        finally:
            os._exit(0)
    to_parent.close()
    deadline = time.monotonic() + idle
    with to_fork:
        while (left := deadline - time.monotonic()) > 0 and path.exists():
            if select([to_fork], [], [], min(left, _CHECK_SECONDS))[0]:
                return to_fork.recv(1) == _TAKEN
    return False


def _wait_for_caller(
    listener: socket.socket, to_parent: socket.socket, snapshot: Snapshot
) -> socket.socket | None:
    from greenbook.engine.rehearsal import MODELS, rehearse

    with listener, to_parent:
        for model in MODELS:
            if not select([listener, to_parent], [], [], 0)[0]:
                rehearse([model])
        while to_parent not in select([listener, to_parent], [], [])[0]:  # else the parent has gone
            connection, _ = listener.accept()
            if is_own_user(connection):
                if not snapshot.is_current():
                    return None
                with suppress(ConnectionError):
                    to_parent.send(_TAKEN)
                return connection
            connection.close()
    return None


def _serve(connection: socket.socket) -> None:
    from greenbook.engine.serve import serve

    os.setsid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.environ.clear()
    hello = decode(connection.makefile("rb").readline())  # nothing follows until we are ready
    os.environ.update(variable.split("=", 1) for variable in hello.variables)
    os.chdir(hello.folder)
    os.umask(hello.umask)
    time.tzset()
    tempfile.tempdir = None
    serve(connection)


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]))
    os._exit(0)
