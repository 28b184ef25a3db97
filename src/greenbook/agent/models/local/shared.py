"""A server that stays loaded between calls, and that every chat in this home uses."""

import json
import os
import sys
from contextlib import AbstractContextManager, suppress
from importlib.util import find_spec
from pathlib import Path

from greenbook.agent.models.local import lease
from greenbook.agent.models.local.launch import PROGRAM, LlamaServer, ServerConfig
from greenbook.core.processes.daemon import Daemon


class SharedServer(LlamaServer):
    """This server needs no key, because only this user can enter the folder of its socket."""

    def __init__(self, config: ServerConfig, daemon: Daemon, files: dict[str, int]) -> None:
        socket = Path(daemon.socket)
        super().__init__(config, socket, socket.with_suffix(".log"), "none")
        self._daemon, self._files = daemon, files
        self._lease = socket.with_suffix(".lease")
        self._pid: int | None = None

    @classmethod
    def join(cls, config: ServerConfig, idle_seconds: float) -> "SharedServer | None":
        """Starts the server unless it is running. Returns None if no daemon can be started."""
        files = lease.change_times(_files(config))
        with suppress(OSError):
            if daemon := Daemon.named("model", (config, files)):
                server = cls(config, daemon, files)
                return server if server._start(idle_seconds) else None
        return None

    @property
    def running(self) -> bool:
        if self._pid and self._daemon.pid() != self._pid:
            with suppress(ChildProcessError):  # another chat started it
                os.waitpid(self._pid, os.WNOHANG)
            self._pid = None
        return self._pid is not None

    @property
    def alive(self) -> bool:
        return super().alive and lease.change_times(self._files) == self._files

    def in_use(self) -> AbstractContextManager[None]:
        return lease.hold(self._lease)

    def stop(self) -> None:
        if self.running:  # and so not a successor that another chat has started
            self._daemon.stop()

    def release(self) -> None:
        """Leaves the server running for the next call."""

    def _start(self, idle_seconds: float) -> bool:
        options = self._process_options() | {
            "log": str(self._log),
            "lease": str(self._lease),
            "idle_seconds": idle_seconds,
            "files": self._files,
        }
        with self.in_use():
            for _ in range(5):  # someone who only looks at the lock holds it for a moment
                self._daemon.start(PROGRAM, [json.dumps(options)])
                if pid := self._daemon.pid():
                    self._pid = pid
                    return True
        return False


def _files(config: ServerConfig) -> list[str]:
    """Lists the weights and the code that serves them. A change to any replaces the server."""
    llama = find_spec("xllamacpp")
    code = [Path(__file__).with_name(f"{name}.py") for name in ("server", "lease", "machine")]
    paths = [config.weights, config.projector, sys.executable, llama and llama.origin, *code]
    return [str(Path(path).absolute()) for path in paths if path]
