"""A program in a pseudo-terminal. No emulator reads its output, as one would hold it back."""

import fcntl
import os
import re
import select
import subprocess
import termios
import time
from contextlib import suppress

import psutil

_ESCAPES = re.compile(rb"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\].*?(?:\x07|\x1b\\)")
_ANSWERS = {
    b"\x1b[6n": b"\x1b[1;1R",
    b"\x1b[c": b"\x1b[?62c",
    b"\x1b]10;?": b"\x1b]10;rgb:ffff/ffff/ffff\x1b\\",
    b"\x1b]11;?": b"\x1b]11;rgb:0000/0000/0000\x1b\\",
}
_QUERIES = re.compile(b"|".join(map(re.escape, _ANSWERS)))
_KEY = "ж".encode()  # no program prints this unless it is typed
_PATIENCE = 400


class Screen:
    def __init__(self, argv, env, cwd):
        self._master, slave = os.openpty()
        termios.tcsetwinsize(slave, (40, 100))
        self._tail = b""
        self.started = time.monotonic()
        self.process = subprocess.Popen(
            argv,
            env=env,
            cwd=cwd,
            stdin=slave,
            stdout=slave,
            stderr=slave,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(slave)
        self.front = psutil.Process(self.process.pid)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for process in [*self.front.children(recursive=True), self.front]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()
        os.close(self._master)

    def type(self, text):
        os.write(self._master, text.encode())

    def wait_for_prompt(self):
        """Seconds from the start until the program itself, not the kernel, echoes a key."""
        typed = 0
        for _ in self._reading("a prompt", 0.002):
            if termios.tcgetattr(self._master)[3] & termios.ECHO:
                self._tail = self._tail.replace(_KEY, b"")
            elif _KEY in self._tail:
                break
            elif time.monotonic() - typed > 0.05:  # a program may drop keys as it starts
                os.write(self._master, _KEY)
                typed = time.monotonic()
        seconds = time.monotonic() - self.started
        self._tail = b""
        self.type("\x15")  # Ctrl-U
        return seconds

    def wait_for(self, word):
        for _ in self._reading(word, 0.05):
            if word.encode() in _ESCAPES.sub(b"", self._tail):
                return

    def settle(self, processes):
        """Wait until the processes have all but stopped working."""
        since, before = time.monotonic(), cpu_seconds(processes)
        for _ in self._reading("a rest", 0.05):
            if time.monotonic() - since >= 0.3:
                if (used := cpu_seconds(processes)) - before < 0.025:
                    return
                since, before = time.monotonic(), used

    def _reading(self, aim, interval):
        deadline = time.monotonic() + _PATIENCE
        while time.monotonic() < deadline:
            if select.select([self._master], [], [], interval)[0]:
                try:
                    data = os.read(self._master, 2**16)
                except OSError:  # the program has ended
                    break
                carried = self._tail[-8:]  # a query may straddle two reads
                for query in _QUERIES.finditer(carried + data):
                    if query.end() > len(carried):
                        os.write(self._master, _ANSWERS[query[0]])
                self._tail = self._tail[-2000:] + data
            yield
        shown = _ESCAPES.sub(b"", self._tail).decode(errors="replace")
        raise RuntimeError(f"{self.process.args[0]} never came to {aim}. It showed:\n{shown}")


def cpu_seconds(processes):
    return sum(sum(process.cpu_times()[:4]) for process in processes)
