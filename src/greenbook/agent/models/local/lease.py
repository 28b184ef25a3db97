"""Tells a shared server whether it is in use, and whether its files have changed."""

import fcntl
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def hold(lease: Path) -> Iterator[None]:
    """Keeps the server loaded. The system releases the lock if the caller is killed."""
    with lease.open("ab") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        try:
            yield
        finally:
            os.utime(file.fileno())


def lock_when_unused(
    lease: Path, socket: Path, idle_seconds: float, loaded: dict[str, int]
) -> None:
    """Blocks until nobody holds the lease and the server is idle or stale.

    It returns with the lease locked, so that no caller can take it afterwards.
    """
    descriptor = os.open(lease, os.O_CREAT | os.O_RDWR, 0o600)
    os.utime(descriptor)
    while True:
        time.sleep(min(1, max(0.1, idle_seconds)))
        if not socket.exists():  # a temp-file cleaner deleted it, so nobody can reach the server
            return
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.utime(descriptor)
            continue
        is_idle = time.time() - os.fstat(descriptor).st_mtime >= idle_seconds
        if is_idle or change_times(loaded) != loaded:
            return
        fcntl.flock(descriptor, fcntl.LOCK_UN)


def change_times(paths: Iterable[str]) -> dict[str, int]:
    """Returns each file's ctime, which no tool can set back. A missing file has 0."""
    return {path: _change_time(path) for path in paths}


def _change_time(path: str) -> int:
    try:
        return Path(path).stat().st_ctime_ns
    except OSError:
        return 0
