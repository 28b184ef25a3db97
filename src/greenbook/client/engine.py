"""The front's end of the connection to an engine."""

import os
import select
import signal
import socket
import sys
import time
from collections import deque
from contextlib import suppress

from greenbook.core.protocol import Event, Ready, Request, decode, encode

_SECONDS_TO_LEAVE = 6


class EngineGone(Exception):
    pass


class Engine:
    """Starts loading at once. Requests wait in line until it is ready."""

    def __init__(self) -> None:
        self._socket, self._pid = _spawn()
        self._socket.setblocking(False)
        self._unsent = memoryview(b"")
        self._unread = bytearray()
        self._events: deque[Event] = deque()
        self._closed = False
        self.ready = False

    def send(self, request: Request) -> None:
        self._unsent = memoryview(bytes(self._unsent) + encode(request))
        self._write()

    def receive(self, timeout: float) -> Event | None:
        """The next event, or None if `timeout` seconds pass first."""
        if not self._events:
            self._exchange(timeout)
        if self._events:
            return self._events.popleft()
        if self._closed:
            raise EngineGone
        return None

    def is_alive(self) -> bool:
        while self._exchange(0):
            pass
        return not self._closed

    def close(self, *, patient: bool = True) -> None:
        """Hang up, and wait until the process has gone. One that never started work is killed."""
        self._socket.close()
        deadline = time.monotonic() + (_SECONDS_TO_LEAVE if patient and self.ready else 0)
        while os.waitpid(self._pid, os.WNOHANG) == (0, 0):
            if time.monotonic() >= deadline:
                with suppress(ProcessLookupError):
                    os.killpg(self._pid, signal.SIGKILL)
            time.sleep(0.002)

    def _exchange(self, timeout: float) -> bool:
        if self._closed:
            return False
        writers = [self._socket] if self._unsent else []
        readable, writable, _ = select.select([self._socket], writers, [], timeout)
        if writable:
            self._write()
        if readable:
            self._read()
        return bool(readable)

    def _write(self) -> None:
        with suppress(BlockingIOError, ConnectionError):  # a dead engine shows when reading
            self._unsent = self._unsent[self._socket.send(self._unsent) :]

    def _read(self) -> None:
        try:
            data = self._socket.recv(2**18)
        except ConnectionError:
            data = b""
        self._closed = not data
        self._unread += data
        if b"\n" in data:
            *lines, self._unread = self._unread.split(b"\n")
            for event in map(decode, lines):
                if isinstance(event, Ready):
                    self.ready = True
                else:
                    self._events.append(event)


def _spawn() -> tuple[socket.socket, int]:
    """The child gets a socket and nothing else: no terminal, and none of the caller's pipes."""
    ours, theirs = socket.socketpair()
    with theirs:
        theirs.set_inheritable(True)
        pid = os.posix_spawn(
            sys.executable,
            # -P keeps the working folder off the import path.
            [sys.executable, "-P", "-m", "greenbook.engine", str(theirs.fileno())],
            os.environ,
            file_actions=[(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in (0, 1, 2)],
            setsid=True,
        )
    return ours, pid
