"""`greenbook engine`"""

import re
from pathlib import Path

import click

from greenbook.chat.warm import CHAT_PARENT, DATA_PARENT
from greenbook.core.config import load_config
from greenbook.core.processes.daemon import Daemon, daemons_allowed

_NAMES = {CHAT_PARENT: "Warm engine", DATA_PARENT: "Warm engine for data", "model": "Local model"}


@click.group()
def engine() -> None:
    """The background processes that make Greenbook start at once."""


@engine.command()
def status() -> None:
    """Show what is running."""
    running = list(Daemon.running())
    for daemon in running:
        state = "running" if Path(daemon.socket).exists() else "starting"
        pid = daemon.pid()
        print(f"{_NAMES[daemon.kind]}: {state}, pid {pid}{_memory(pid)}, {daemon.socket}")
    if not running:
        is_on = daemons_allowed() and load_config().warm
        print("Not running. " + ("It starts with the next chat." if is_on else "It is turned off."))


@engine.command()
def stop() -> None:
    """Stop the warm engine and unload local models. Open chats go on."""
    running = list(Daemon.running())
    for daemon in running:
        daemon.stop()
        print(f"{_NAMES[daemon.kind]}: stopped")
    if not running:
        print("Not running.")


def _memory(pid: int | None) -> str:
    """Describe the memory of a daemon and its children, with shared pages counted once.

    Only Linux reports this.
    """
    try:
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        reports = [Path(f"/proc/{each}/smaps_rollup").read_text() for each in (pid, *children)]
    except OSError:
        return ""
    kilobytes = re.findall(r"^Pss:\s*(\d+)", "".join(reports), re.MULTILINE)
    return f", {sum(map(int, kilobytes)) // 1024} MB"
