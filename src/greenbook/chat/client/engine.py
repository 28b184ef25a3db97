"""The front's end of the connection to an engine."""

from __future__ import annotations

import _socket
import os
import select
import time
from collections import deque
from contextlib import closing, suppress

from greenbook.chat.protocol import Assigned, Event, Hello, Ready, Request, decode, encode
from greenbook.chat.warm import CHAT_PARENT, connect
from greenbook.core.config import Config
from greenbook.core.processes.spawn import spawn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from subprocess import Popen

_SECONDS_TO_ANSWER = 1.5
_SECONDS_TO_EXIT = 6


class EngineGoneError(Exception):
    pass


def launch(config: Config, parent: str) -> Engine:
    """Connect to a spare engine of the warm parent `parent`, or else of the chat's warm parent.

    If neither answers, start an engine as a child process.
    """
    for kind in dict.fromkeys([parent, CHAT_PARENT]) if config.warm else ():
        if connection := connect.dial(kind):
            engine = Engine(connection, parent=kind)
            if engine.handshake():
                return engine
    ours, theirs = _socket.socketpair()
    with closing(theirs):
        return Engine(ours, spawn("greenbook.chat.engine", [], theirs.fileno(), os.environ))


class Engine:
    """A connection to an engine process. Requests are queued until the engine is ready."""

    def __init__(
        self,
        connection: _socket.socket,
        child: Popen[bytes] | None = None,
        parent: str | None = None,
    ) -> None:
        connection.setblocking(False)
        self._socket, self._child = connection, child
        self._pid = child.pid if child else None
        self._unsent = memoryview(b"")
        self._unread = bytearray()
        self._events: deque[Event] = deque()
        self._closed = False
        self.ready = False
        self.parent = parent
        """The kind of warm parent that forked the engine, or None for a child process."""

    def handshake(self) -> bool:
        """Send a spare engine our environment, folder and umask.

        Return whether it answered in time.
        """
        os.umask(umask := os.umask(0o077))
        with suppress(FileNotFoundError):  # our folder was deleted, so only a child can share it
            variables = tuple(f"{name}={value}" for name, value in os.environ.items())
            self.send(Hello(variables, os.getcwd(), umask))
            deadline = time.monotonic() + _SECONDS_TO_ANSWER
            while not (self.ready or self._closed) and (left := deadline - time.monotonic()) > 0:
                self._exchange(left)
            if not (self.ready or self._closed):
                self._stop_whichever_hangs()
        if not self.ready:
            self._socket.close()
        return self.ready

    def send(self, request: Request) -> None:
        self._unsent = memoryview(bytes(self._unsent) + encode(request))
        self._write()

    def receive(self, timeout: float) -> Event | None:
        """Return the next event, or None if `timeout` seconds pass first."""
        if not self._events:
            self._exchange(timeout)
        if self._events:
            return self._events.popleft()
        if self._closed:
            raise EngineGoneError
        return None

    def is_alive(self) -> bool:
        while self._exchange(0):
            pass
        return not self._closed

    def close(self, *, graceful: bool = True) -> None:
        """Close the connection. Kill an engine that is stuck or has not finished loading."""
        if not (graceful and self.ready) and not self._closed:
            self._kill()
        self._socket.close()
        deadline = time.monotonic() + _SECONDS_TO_EXIT
        while self._child and self._child.poll() is None:
            if time.monotonic() >= deadline:
                self._kill()
            time.sleep(0.002)

    def _stop_whichever_hangs(self) -> None:
        if self._pid:  # the parent answered, and named its spare
            self._kill()
        elif self.parent and (parent := connect.parent(self.parent)):
            parent.stop()

    def _kill(self) -> None:
        import signal

        if self._pid:
            # macOS refuses permission for a group whose processes have all ended.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._pid, signal.SIGKILL)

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
                if isinstance(event, Assigned | Ready):
                    self.ready, self._pid = isinstance(event, Ready), event.pid
                else:
                    self._events.append(event)
