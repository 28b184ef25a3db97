"""The warm parent: `python -m greenbook.chat.warm.parent fork|spawn SOCKET IDLE_SECONDS KIND`.

It keeps spare engines loaded, and passes each caller's connection to one. It has one thread, and
holds no key, no logbook and none of a user's code. It never waits for a spare, so one that stalls
delays no caller but its own. Questions about data have a parent of their own kind, so that the
plain chat's stays small.
"""

import gc
import os
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from select import select

from greenbook.chat.protocol import Assigned, encode
from greenbook.chat.warm import CHAT_PARENT, DATA_PARENT, spare
from greenbook.chat.warm.freshness import CodeSnapshot
from greenbook.core.processes.spawn import spawn, take_descriptor

_CHECK_SECONDS = 5
# The next spare is started after about the time of a quick turn, so as not to take CPU from it.
_SPARE_DELAY_SECONDS = {CHAT_PARENT: 0.08, DATA_PARENT: 0.4}
_SPAWNED_SPARES = 2  # each takes seconds to load, so one loads while the other waits


@dataclass
class _Spare:
    pid: int
    control: socket.socket
    is_loaded: bool
    # Held open until the spare has it: macOS can lose a descriptor that is closed in transit.
    caller: socket.socket | None = None

    def close(self) -> None:
        self.control.close()
        if self.caller:
            self.caller.close()


class _Parent:
    """With a snapshot of its own loaded code it forks its spares, and otherwise it spawns them."""

    def __init__(
        self, listener: socket.socket, lock: int, snapshot: CodeSnapshot | None, kind: str
    ) -> None:
        self._listener, self._lock, self._snapshot = listener, lock, snapshot
        self._kind = kind
        self._spares: list[_Spare] = []

    def run(self, path: Path, idle_seconds: float) -> None:
        """Returns when nobody has called for a while, or the code on disk has changed."""
        pause = _SPARE_DELAY_SECONDS[self._kind]
        last_call = time.monotonic() - pause
        while (quiet := time.monotonic() - last_call) < idle_seconds and path.exists():
            if quiet < pause:
                wait = pause - quiet
            else:
                self._add_spares()
                wait = min(idle_seconds - quiet, _CHECK_SECONDS)
            sockets = [self._listener, *(each.control for each in self._spares)]
            readable = select(sockets, [], [], wait)[0]
            for each in [each for each in self._spares if each.control in readable]:
                if not self._read_report(each):
                    return
            if self._listener in readable:
                self._add_spares()
                with suppress(ConnectionError):
                    self._assign(self._listener.accept()[0])
                last_call = time.monotonic()

    def _read_report(self, each: _Spare) -> bool:
        """False means that the parent should exit: the code changed, or a spare died unused."""
        try:
            report = each.control.recv(1)
        except ConnectionError:
            report = b""
        if report == spare.LOADED:
            each.is_loaded = True
            return True
        self._spares.remove(each)
        each.close()
        return report != spare.STALE and each.caller is not None

    def _assign(self, caller: socket.socket) -> None:
        """With no spare loaded, hanging up tells the caller to start an engine for itself."""
        chosen = next((each for each in self._spares if each.is_loaded and not each.caller), None)
        try:
            if chosen:
                caller.sendall(encode(Assigned(chosen.pid)))
                socket.send_fds(chosen.control, [b"c"], [caller.fileno()])
                chosen.caller = caller
        finally:
            if not (chosen and chosen.caller):
                caller.close()

    def _add_spares(self) -> None:
        wanted = 1 if self._snapshot else _SPAWNED_SPARES
        for _ in range(wanted - sum(not each.caller for each in self._spares)):
            ours, theirs = socket.socketpair()
            with theirs:
                if self._snapshot:
                    pid = self._fork(ours, theirs, self._snapshot)
                else:
                    pid = spawn(spare.__name__, [self._kind], theirs.fileno(), os.environ).pid
            self._spares.append(_Spare(pid, ours, is_loaded=bool(self._snapshot)))

    def _fork(self, ours: socket.socket, theirs: socket.socket, snapshot: CodeSnapshot) -> int:
        if pid := os.fork():
            return pid
        try:
            os.setsid()
            os.close(self._lock)
            self._listener.close()
            ours.close()
            for each in self._spares:
                each.close()
            spare.serve_one_caller(theirs, snapshot, self._kind)
        finally:
            os._exit(0)


def main(start_method: str, path: Path, idle_seconds: float, kind: str) -> None:
    lock = take_descriptor()
    os.chdir("/")
    snapshot = None
    if start_method == "fork":
        if not (snapshot := spare.load(kind, rounds=3)):
            return
        for thread in threading.enumerate()[1:]:
            thread.join()
        gc.collect()
        gc.freeze()  # so that a fork's collector does not touch, and copy, every page
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the system reaps the spares
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen(128)
        _Parent(listener, lock, snapshot, kind).run(path, idle_seconds)
        path.unlink(missing_ok=True)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), float(sys.argv[3]), sys.argv[4])
    os._exit(0)
