"""A runtime folder of a test's own, and the parents and models that live in it."""

import os
import shutil
import socket
import tempfile
from contextlib import suppress
from pathlib import Path

from greenbook.chat.protocol import Hello, encode
from greenbook.core.processes.daemon import Daemon

PARENT, SPARE = "greenbook.chat.warm.parent", "greenbook.chat.warm.spare"


class Runtime:
    def __init__(self):
        self.path = Path(tempfile.mkdtemp(prefix="gb-", dir="/tmp"))  # a long one would be ignored
        self.folder = self.path / f"greenbook-{os.geteuid()}"
        self.kept = None  # the id of a parent that outlasts each test

    def daemons(self, kind="*"):
        locks = self.folder.glob(f"*-{kind}-*.lock")
        return [Daemon(str(lock.with_suffix(""))) for lock in locks]

    def pids(self, kind="*"):
        return [pid for daemon in self.daemons(kind) if (pid := daemon.pid())]

    def answering_parent(self, kind="engine"):
        """The id of a parent that has just given us an engine. A stale one leaves instead."""
        for daemon in self.daemons(kind):
            with suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
                connection.settimeout(30)
                connection.connect(daemon.socket)
                connection.sendall(encode(Hello((f"GREENBOOK_HOME={os.devnull}",), "/", 0o077)))
                if any(b"Ready" in line for line in connection.makefile("rb")):
                    return daemon.pid()
        return None

    def stop(self, spare=None):
        for daemon in self.daemons():
            if daemon.pid() != spare:
                daemon.stop()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop()
        shutil.rmtree(self.path)
