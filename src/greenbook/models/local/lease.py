"""How a shared server knows that it is wanted, and that its files are the ones it loaded."""

import fcntl
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def hold(lease: Path) -> Iterator[None]:
    """Keeps the server loaded. The system ends the hold of a caller that is killed."""
    with lease.open("ab") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        try:
            yield
        finally:
            os.utime(file.fileno())


def seize_when_unwanted(
    lease: Path, socket: Path, idle_seconds: float, loaded: dict[str, int]
) -> None:
    """Returns once nobody holds the lease, and the server is idle or stale. Nobody can after."""
    descriptor = os.open(lease, os.O_CREAT | os.O_RDWR, 0o600)
    os.utime(descriptor)
    while True:
        time.sleep(min(1, max(0.1, idle_seconds)))
        if not socket.exists():  # a cleaner of old files took it, so nobody can reach the server
            return
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.utime(descriptor)
            continue
        is_idle = time.time() - os.fstat(descriptor).st_mtime >= idle_seconds
        if is_idle or stamps(loaded) != loaded:
            return
        fcntl.flock(descriptor, fcntl.LOCK_UN)


def stamps(paths: Iterable[str]) -> dict[str, int]:
    """Change times, which no tool can set back. A missing file has 0."""
    return {path: _stamp(path) for path in paths}


def _stamp(path: str) -> int:
    try:
        return Path(path).stat().st_ctime_ns
    except OSError:
        return 0
