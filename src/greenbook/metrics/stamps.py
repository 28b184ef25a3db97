"""Telling cheaply whether the files that something was read from have changed."""

import os
import stat
import zlib
from collections.abc import Hashable, Iterable
from pathlib import Path

_SMALL_FILE = 2**16


def stamp(paths: Iterable[Path]) -> Hashable:
    """A value that differs once any path leads to other content. A path may lead nowhere."""
    return frozenset((os.fspath(path), _state(path)) for path in paths)


def _state(path: Path) -> Hashable:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            return status.st_dev, status.st_ino
        # A file system's clock may not tick between two writes, and a small file is quick to write.
        # Closing a database's file would drop this process's locks on it, so only YAML is read.
        is_read = status.st_size <= _SMALL_FILE and path.suffix.lower() in (".yaml", ".yml")
        content = zlib.crc32(path.read_bytes()) if is_read else None
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, content
