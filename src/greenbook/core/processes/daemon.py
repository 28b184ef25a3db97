"""Processes that stay between calls: the warm engine, and loaded local models.

Each has a socket and a lock file in a folder that only this user can enter. The lock is held for as
long as the process lives, so the process id in a held lock is never out of date.
"""

import fcntl
import os
import stat
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from zlib import adler32, crc32

from greenbook.core.paths import data_folder
from greenbook.core.processes.spawn import inherited_limits, spawn

_MAX_FOLDER_LENGTH = 60  # a socket's whole path must fit in 104 bytes on macOS
_INHERITED_VARIABLES = (
    "HOME", "PATH", "LANG", "TZ", "LD_LIBRARY_PATH", "GREENBOOK_HOME", "XDG_DATA_HOME",
    "XDG_RUNTIME_DIR", "SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE",
)  # fmt: skip


def daemons_allowed() -> bool:
    return os.environ.get("GREENBOOK_WARM", "").lower() not in ("0", "false", "no", "off")


def start_up_variables() -> dict[str, str]:
    """The variables that an interpreter reads as it starts, and so cannot change later."""
    return {
        name: value
        for name, value in sorted(os.environ.items())
        if name.startswith(("PYTHON", "LD_", "DYLD_", "LC_", "OPENSSL_")) or name == "LANG"
    }


class Daemon:
    def __init__(self, stem: str) -> None:
        self.kind = stem.rsplit("-", 2)[1]
        self.socket = f"{stem}.sock"
        self._lock = f"{stem}.lock"

    @classmethod
    def named(cls, kind: str, identity: object) -> "Daemon | None":
        """There is one for each home, kind and identity. None if no private folder can be made.

        It inherits the limits of the caller that starts it, so it serves only callers with those.
        """
        folder, name = _private_folder(), _digest((identity, inherited_limits()))
        return cls(f"{folder}/{_digest(data_folder())}-{kind}-{name}") if folder else None

    @classmethod
    def running(cls) -> "Iterator[Daemon]":
        """The daemons of this GREENBOOK_HOME, whichever installation started them."""
        folder, home = _private_folder(), _digest(data_folder())
        for name in sorted(os.listdir(folder)) if folder else ():
            if name.startswith(home) and name.endswith(".lock"):
                daemon = cls(f"{folder}/{name.removesuffix('.lock')}")
                if daemon.pid():
                    yield daemon

    def start(self, module: str, arguments: Sequence[str], extra: Mapping[str, str] = {}) -> None:
        """Run a module unless it is running. It gets the lock, but no keys, terminal or pipe."""
        lock = os.open(self._lock, os.O_CREAT | os.O_RDWR, 0o600)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            os.ftruncate(lock, 0)
            self._remove_socket()
            kept = {name: os.environ[name] for name in _INHERITED_VARIABLES if name in os.environ}
            process = spawn(module, arguments, lock, {**kept, **start_up_variables(), **extra})
            try:
                os.write(lock, str(process.pid).encode())
            except OSError:
                process.kill()  # without its id, nothing could stop it later
                raise
        except BlockingIOError:
            pass
        finally:
            os.close(lock)

    def pid(self) -> int | None:
        with suppress(FileNotFoundError), open(self._lock, "rb", buffering=0) as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                for _ in range(100):  # its starter writes the id a moment after taking the lock
                    if text := os.pread(lock.fileno(), 20, 0):
                        return int(text)
                    time.sleep(0.01)
        return None

    def stop(self) -> None:
        """Uses SIGKILL: a daemon has nothing to save, and a hung one would ignore SIGTERM."""
        import signal

        if pid := self.pid():
            self._remove_socket()
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
            deadline = time.monotonic() + 5
            while self.pid() == pid and time.monotonic() < deadline:
                time.sleep(0.005)

    def _remove_socket(self) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self.socket)


def _private_folder() -> str | None:
    """Not in the home folder, which may be read-only, too long for a socket, or on a network."""
    runtime = os.environ.get("XDG_RUNTIME_DIR", "")
    bases = [runtime] if runtime.startswith("/") and len(runtime) < _MAX_FOLDER_LENGTH - 20 else []
    for base in (*bases, "/tmp"):
        folder = f"{base}/greenbook-{os.geteuid()}"
        with suppress(OSError):
            with suppress(FileExistsError):
                os.mkdir(folder, 0o700)
            found = os.lstat(folder)
            is_private = found.st_uid == os.geteuid() and not found.st_mode & 0o077
            return folder if stat.S_ISDIR(found.st_mode) and is_private else None
    return None


def _digest(value: object) -> str:
    data = str(value).encode(errors="replace")
    return f"{crc32(data):08x}{adler32(data) >> 16:04x}"  # hashlib would add 3 ms to every call
