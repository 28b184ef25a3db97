"""The warm parent: `python -m greenbook.engine.parent SOCKET IDLE_SECONDS` forks for each caller.

It has one thread, and holds no key, no logbook and none of a user's code.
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
from typing import NoReturn

from greenbook.core.peer import is_own_user
from greenbook.core.protocol import decode
from greenbook.core.residents import LOCK_DESCRIPTOR
from greenbook.engine.freshness import Snapshot

_CHECK_SECONDS = 5


def main(path: str, idle_seconds: float) -> None:
    started = time.time_ns()
    os.chdir("/")
    gc.disable()
    from greenbook.engine.rehearsal import rehearse

    rehearse()
    for thread in threading.enumerate()[1:]:
        thread.join()
    snapshot = Snapshot()
    if snapshot.changed_since(started):
        return
    gc.collect()
    gc.disable()
    gc.freeze()  # so that a child's collector does not touch, and copy, every page
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the system reaps the children
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path)
        listener.listen(128)
        _fork_until_idle(listener, snapshot, Path(path), idle_seconds)
        Path(path).unlink(missing_ok=True)


def _fork_until_idle(listener: socket.socket, snapshot: Snapshot, path: Path, idle: float) -> None:
    listener.settimeout(min(_CHECK_SECONDS, idle))
    last_used = time.monotonic()
    while time.monotonic() - last_used < idle and path.exists():
        with suppress(TimeoutError), listener.accept()[0] as connection:
            if not is_own_user(connection):
                continue
            if not snapshot.is_current():
                path.unlink(missing_ok=True)
                os.close(LOCK_DESCRIPTOR)  # the caller starts a successor
                os._exit(0)
            last_used = time.monotonic()
            if os.fork() == 0:
                listener.close()
                _serve_as_child(connection)


def _serve_as_child(connection: socket.socket) -> NoReturn:
    try:
        from greenbook.engine.serve import serve

        os.close(LOCK_DESCRIPTOR)
        os.setsid()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        hello = decode(connection.makefile("rb").readline())  # nothing follows until we are ready
        os.environ.clear()
        os.environ.update(variable.split("=", 1) for variable in hello.variables)
        os.chdir(hello.folder)
        os.umask(hello.umask)
        time.tzset()
        tempfile.tempdir = None
        serve(connection)
    finally:
        os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]))
    os._exit(0)
