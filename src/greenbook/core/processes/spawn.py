"""Starting one of Greenbook's modules as a process of its own."""

from __future__ import annotations

import os
import resource
import sys
from collections.abc import Mapping, Sequence

TYPE_CHECKING = False
if TYPE_CHECKING:
    from subprocess import Popen


def spawn(
    module: str, arguments: Sequence[str], descriptor: int, env: Mapping[str, str]
) -> Popen[bytes]:
    """Start `python -m module` in a new session, with no open file of ours but `descriptor`."""
    import subprocess  # not at the top, because a warm call starts no process

    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, *arguments],  # -P: nothing from the working folder
        stdin=descriptor,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=env,
        start_new_session=True,
    )


def take_descriptor() -> int:
    """In a process that `spawn` started, move its descriptor off stdin, which children inherit."""
    descriptor = os.dup(0)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    return descriptor


def inherited_limits() -> list[object]:
    """What `nice`, `prlimit`, `ulimit` and `taskset` set. A child can seldom undo these."""
    kinds = [kind for name, kind in sorted(vars(resource).items()) if name.startswith("RLIMIT_")]
    cpus = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    return [os.getpriority(os.PRIO_PROCESS, 0), cpus, *map(resource.getrlimit, kinds)]
