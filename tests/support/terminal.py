"""A real command in a pseudo-terminal, seen as a person would see it."""

import os
import re
import select
import threading
import time
from contextlib import suppress

import pexpect
import pyte

from tests.support.screen import Screen
from tests.support.waiting import TIMEOUT, wait_until

_PASTE_ON = b"\x1b[?2004h"


class Terminal:
    def __init__(self, argv, *, env=None, cwd=None, rows=24, cols=80):
        command, *args = map(str, argv)
        self._child = pexpect.spawn(command, args, env=env, cwd=cwd, dimensions=(rows, cols))
        self._child.delaybeforesend = None
        self.pid = self._child.pid
        self._screen = Screen(rows, cols, self._answer)
        self._output = bytearray()
        self._entered_at = None
        self._lock = threading.RLock()
        self._closing = threading.Event()
        # A thread reads, so the command never blocks on output while a test waits elsewhere.
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    @property
    def text(self):
        """Scrollback and screen."""
        with self._lock:
            return self._screen.text()

    @property
    def screen(self):
        """The visible rows, as one string."""
        with self._lock:
            rows = [self._screen.row(y).rstrip() for y in range(self._screen.lines)]
        return "\n".join(rows).rstrip("\n")

    @property
    def raw(self):
        """All output, escape sequences included, as a string."""
        with self._lock:
            return self._output.decode(errors="replace")

    def send(self, text):
        data = text.encode() if isinstance(text, str) else text
        if data.endswith(b"\r"):
            self._entered_at = len(self._output)
        while data:
            data = data[os.write(self._child.child_fd, data) :]

    def line(self, text=""):
        self.send(text + "\r")

    def say(self, text):
        """Type a line at the prompt, and wait for the next prompt."""
        self.wait_for_prompt()
        self.line(text)
        self.wait_for_prompt()

    def paste(self, text):
        self.send(f"\x1b[200~{text}\x1b[201~")

    def wait_for(self, expected, count=1, timeout=TIMEOUT):
        """Wait for a compiled pattern, or a string, in which a space also matches a line break."""
        pattern = expected
        if isinstance(expected, str):
            pattern = re.compile(r"(?: |\n *)".join(map(re.escape, expected.split(" "))))
        what = f"{count} x {expected!r}"
        self._wait(lambda: len(pattern.findall(self.text)) >= count, what, timeout)

    def wait_for_prompt(self, timeout=TIMEOUT):
        """Wait for an empty prompt, later than the one at which Enter was last pressed."""
        self._wait(self._at_prompt, "the prompt", timeout)

    def resize(self, rows, cols):
        with self._lock:
            self._screen.set_size(rows, cols)
            self._child.setwinsize(rows, cols)

    def exit_status(self, timeout=TIMEOUT):
        """Wait for the end. Death by a signal is its negative number, as in subprocess."""
        try:
            wait_until(lambda: not self._child.isalive(), timeout)
        except AssertionError:
            raise AssertionError(self._dump("the command to end")) from None
        self._reader.join(5)
        status = self._child.exitstatus
        return -self._child.signalstatus if status is None else status

    def close(self):
        """Hang up, as closing the window does, and kill the command if it stays."""
        self._closing.set()
        self._reader.join()
        try:
            self._child.close(force=True)
        except pexpect.ExceptionPexpect:
            # It has had SIGKILL, but a busy machine needs longer than pexpect allows.
            wait_until(lambda: not self._child.isalive())
            self._child.close()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def _at_prompt(self):
        with self._lock:
            # Each new prompt turns bracketed paste on, unless the terminal is dumb.
            mark = _PASTE_ON if _PASTE_ON in self._output else b"\n"
            if self._entered_at is not None and self._output.find(mark, self._entered_at) < 0:
                return False
            if _PASTE_ON in self._output and b"\x1b[6n" not in self._output:
                return False  # the line editor, which asks where the cursor is, is still loading
            cursor = self._screen.cursor
            return cursor.x == 2 and self._screen.row(cursor.y).rstrip() == ">"

    def _wait(self, predicate, what, timeout):
        __tracebackhide__ = True
        deadline = time.monotonic() + timeout
        while True:
            over = not self._reader.is_alive() or time.monotonic() > deadline
            if predicate():
                return
            if over:
                raise AssertionError(self._dump(what))
            time.sleep(0.01)

    def _dump(self, what):
        state = "still running" if self._reader.is_alive() else "output has ended"
        rows = "\n".join(f"| {row}" for row in self.text.split("\n")[-80:])
        return f"waited in vain for {what} ({state})\n{rows}\nlast output: {self.raw[-300:]!r}"

    def _answer(self, text):
        with suppress(OSError):
            os.write(self._child.child_fd, text.encode())

    def _read(self):
        stream = pyte.ByteStream(self._screen)
        while not self._closing.is_set():
            if not select.select([self._child.child_fd], [], [], 0.02)[0]:
                continue
            try:
                data = os.read(self._child.child_fd, 65536)
            except OSError:  # how Linux reports that the other side has closed
                return
            if not data:
                return
            with self._lock:
                self._output += data
                stream.feed(data)
