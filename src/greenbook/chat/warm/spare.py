"""An engine that loads before it has a caller, and then serves one.

The warm parent forks it, or spawns it as `python -m greenbook.chat.warm.spare KIND`. The two
share a control socket, on which the spare reports and is passed its caller's connection.
"""

import gc
import os
import signal
import socket
import sys
import tempfile
import time
from select import select

from greenbook.chat.protocol import decode
from greenbook.chat.warm import DATA_PARENT
from greenbook.chat.warm.freshness import CodeSnapshot
from greenbook.core.processes.spawn import take_descriptor

LOADED, STALE = b"l", b"s"


def load(kind: str, rounds: int) -> CodeSnapshot | None:
    """Import the engine and run the warm-up turns. None if the code changed meanwhile."""
    started = time.time_ns()
    gc.disable()
    if kind == DATA_PARENT:
        from greenbook.chat.warm.data_warmup import import_modules

        import_modules()
    from greenbook.chat.warm.warmup import MODELS, warm_up

    warm_up(MODELS * rounds)
    gc.disable()  # each turn switches it on
    snapshot = CodeSnapshot()
    return None if snapshot.changed_since(started) else snapshot


def serve_one_caller(control: socket.socket, snapshot: CodeSnapshot, kind: str) -> None:
    from greenbook.chat.warm.warmup import MODELS, warm_up

    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    with control:
        if kind == DATA_PARENT and not select([control], [], [], 0)[0]:
            from greenbook.chat.warm.data_warmup import ask_sample_question, preload_dbt_project

            ask_sample_question()
            snapshot.add_new_modules()
            preload_dbt_project()
        for model in MODELS:  # a fork's first turns spend half their time copying memory pages
            if not select([control], [], [], 0)[0]:
                warm_up([model])
        _, descriptors, _, _ = socket.recv_fds(control, 1, 1)
        if not descriptors:  # the parent has gone
            return
        if not snapshot.is_current():
            control.sendall(STALE)
            return
    _serve(socket.socket(fileno=descriptors[0]))


def _serve(connection: socket.socket) -> None:
    from greenbook.chat.engine.loop import serve

    connection.set_inheritable(False)
    os.environ.clear()
    hello = decode(connection.makefile("rb").readline())  # nothing follows until we are ready
    os.environ.update(variable.split("=", 1) for variable in hello.variables)
    os.chdir(hello.folder)
    os.umask(hello.umask)
    time.tzset()
    tempfile.tempdir = None
    serve(connection)


def _main(kind: str) -> None:
    control = socket.socket(fileno=take_descriptor())
    if snapshot := load(kind, rounds=1):
        control.sendall(LOADED)
        serve_one_caller(control, snapshot, kind)


if __name__ == "__main__":
    try:
        _main(sys.argv[1])
    finally:
        os._exit(0)  # a tool's thread must not keep the process alive
