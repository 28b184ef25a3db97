"""The installed `greenbook` command, in a home and a folder of its own."""

import json
import os
import re
import subprocess
import sys
import sysconfig
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from tests.support.daemons import PARENT, SPARE
from tests.support.terminal import Terminal
from tests.support.waiting import wait_until

SCRIPTS = Path(sysconfig.get_path("scripts"))
COMMAND = SCRIPTS / "greenbook"
_NOT_INHERITED = re.compile(
    r"(OPENAI|ANTHROPIC|OLLAMA)_.*|GREENBOOK_(?!MODELS$).*|.*_(API_KEY|TOKEN|PROXY)"
    r"|NO_COLOR|FORCE_COLOR|COLUMNS|LINES",
    re.IGNORECASE,
)


class Result(NamedTuple):
    status: int
    stdout: str
    stderr: str


def _awaits_a_caller(process):
    """A parent, or a spare that it keeps ready."""
    return {PARENT, SPARE} & set(process.cmdline()) and process.cwd() == "/"


class Greenbook:
    """With a `Runtime`, the warm launcher is on and keeps its sockets there."""

    def __init__(self, folder, provider, runtime=None, home=None):
        self.home, self.cwd = home or folder / "home", folder / "cwd"
        self.runtime = runtime
        self.home.mkdir(mode=0o700)
        self.cwd.mkdir()
        self.env = {
            **{name: v for name, v in os.environ.items() if not _NOT_INHERITED.fullmatch(name)},
            **provider.env,
            "GREENBOOK_HOME": str(self.home),
            **({"XDG_RUNTIME_DIR": str(runtime.path)} if runtime else {"GREENBOOK_WARM": "0"}),
            "TERM": "xterm-256color",
            "PATH": f"{SCRIPTS}{os.pathsep}{os.environ.get('PATH', os.defpath)}",
        }
        self._processes = []
        self._terminals = []

    def run(self, *args, stdin=None, env=None, timeout=120):
        source = subprocess.DEVNULL if stdin is None else subprocess.PIPE
        process = self.start(*args, stdin=source, env=env)
        data = stdin.encode() if isinstance(stdin, str) else stdin
        stdout, stderr = process.communicate(data, timeout)
        return Result(process.returncode, stdout.decode(), stderr.decode())

    def start(self, *args, env=None, **popen):
        """Unless told otherwise: no input, byte pipes for output, no controlling terminal."""
        options = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "cwd": self.cwd,
            "start_new_session": True,
        }
        argv = [arg if isinstance(arg, bytes) else str(arg) for arg in (COMMAND, *args)]
        process = subprocess.Popen(argv, env=self._env(env), **options | popen)
        self._processes.append(process)
        return process

    def terminal(self, *args, rows=24, cols=80, env=None):
        return self._open([COMMAND, *args], rows, cols, env)

    def shell(self, command_line, *, rows=24, cols=80, env=None):
        return self._open(["/bin/sh", "-c", command_line], rows, cols, env)

    def warm_up(self, env=None):
        """Chat until there is a parent that takes calls, and give its process."""

        def parent():
            if not self.runtime.pids("engine"):  # one that saw a file change as it loaded has left
                result = self.run("-m", "mock", "--no-save", "hi", env=env)
                assert result.status == 0, result.stderr
            return self.runtime.answering_parent()

        return psutil.Process(wait_until(parent, 120, "a warm parent"))

    def config(self, toml_text):
        (self.home / "config.toml").write_text(toml_text, encoding="utf-8")

    def export(self, chat):
        result = self.run("chats", "export", chat, "--format", "json")
        assert result.status == 0, result.stderr
        return json.loads(result.stdout)["messages"]

    def engine_of(self, front):
        """The engine that serves the front with this process id, if it has one yet.

        A spare is no child of its front. It is taken to be the newest in the front's folder.
        """
        with suppress(psutil.NoSuchProcess):
            front = psutil.Process(front)
            folder, forks = front.cwd(), []
            for process in self.processes():
                with suppress(psutil.Error):
                    words = process.cmdline()
                    if "greenbook.chat.engine" in words and process.ppid() == front.pid:
                        return process
                    if {PARENT, SPARE} & set(words) and process.cwd() == folder:
                        forks.append(process)
            return max(forks, key=lambda fork: (fork.create_time(), fork.pid), default=None)

    def converse(self, texts, *, model, window):
        """Many turns through one front and one real engine, with no screen. Gives the statuses."""
        orders = json.dumps({"texts": texts, "model": model, "window": window})
        output = subprocess.check_output(
            [sys.executable, Path(__file__).with_name("converse.py")],
            input=orders.encode(),
            env=self.env,
        )
        return json.loads(output)

    def processes(self):
        """The live processes that this test's commands are, or have started, but no parent."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                ours = process.environ().get("GREENBOOK_HOME") == str(self.home)
                if ours and process.pid != os.getpid() and not _awaits_a_caller(process):
                    found.append(process)
        parents = self.runtime.pids("engine") if self.runtime else []
        return [process for process in found if process.pid not in parents]

    def close(self, patience=15):
        for terminal in self._terminals:
            terminal.close()
        for process in self._processes:
            process.kill()
            process.wait()
            for pipe in filter(None, (process.stdin, process.stdout, process.stderr)):
                with suppress(OSError):
                    pipe.close()
        deadline = time.monotonic() + patience
        while (strays := self._strays()) and time.monotonic() < deadline:
            time.sleep(0.01)
        left = []
        for stray in strays:
            with suppress(psutil.NoSuchProcess):
                left.append(f"{stray.pid}: {' '.join(stray.cmdline())}")
                stray.kill()
        if left:
            raise AssertionError("processes were left behind:\n" + "\n".join(left))

    def _strays(self):
        if self.runtime:
            self.runtime.stop(spare=self.runtime.kept)
        return self.processes()

    def _open(self, argv, rows, cols, env):
        terminal = Terminal(argv, env=self._env(env), cwd=self.cwd, rows=rows, cols=cols)
        self._terminals.append(terminal)
        return terminal

    def _env(self, changes):
        merged = self.env | (changes or {})
        return {name: str(value) for name, value in merged.items() if value is not None}
