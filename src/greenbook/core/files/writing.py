"""Writing a file that the user named, whole or not at all."""

import errno
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import BinaryIO

from greenbook.core.errors import GreenbookError


@contextmanager
def output_file(path: Path) -> Iterator[BinaryIO]:
    """After a failure, the old file is as it was. A pipe or a device is written directly."""
    try:
        with path.open("ab") if _is_stream(path) else _replacing(path) as file:
            yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise GreenbookError(
            f"Cannot write {path}: {error.strerror or error}. Check the folder, its permissions "
            "and its free space."
        ) from error


def replace_contents(path: Path, data: bytes) -> None:
    """A file that exists keeps its mode, owner and access list."""
    with output_file(path) as file:
        file.write(data)


def safe_mode(path: Path) -> int:
    """A mode that lets in nobody new. With an access list, the group's bits are only a mask."""
    with suppress(OSError):
        has_list = sys.platform == "linux" and "system.posix_acl_access" in _attributes(path)
        return path.stat().st_mode & (0o700 if has_list else 0o777)
    return 0o600


def digest(data: bytes | None) -> str:
    """None stands for a file that does not exist."""
    return "" if data is None else sha256(data).hexdigest()


def is_regular_file(stream: BinaryIO) -> bool:
    with suppress(OSError):  # a stream in memory has no descriptor
        return stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
    return False


def _is_stream(path: Path) -> bool:
    """/dev/stdout and /dev/fd/3 may lead to a file, which the shell holds open."""
    is_descriptor = path.parent.resolve() in (Path("/dev"), Path("/dev/fd").resolve())
    return path.exists() and (is_descriptor or not path.is_file())


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    """A link stays a link, and the file keeps its permissions."""
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".{os.urandom(6).hex()}.tmp")
    with ExitStack() as stack:
        old = None
        with suppress(FileNotFoundError):
            old = stack.enter_context(target.open("r+b"))  # fails if it is read-only
        stack.callback(temporary.unlink, missing_ok=True)
        opener = partial(os.open, mode=0o600 if old else 0o666)
        with open(temporary, "xb", opener=opener) as file:
            yield file
            file.flush()
            can_replace = not old or _copy_access(old.fileno(), file.fileno())
            os.fsync(file.fileno())
        if can_replace:
            temporary.replace(target)
        elif old:  # only the file itself has its rights, so it is filled from the finished copy
            with temporary.open("rb") as finished:
                old.writelines(finished)
            old.truncate()
            os.fsync(old.fileno())


def _copy_access(old: int, new: int) -> bool:
    """Return False if the owner or the access list cannot be copied."""
    if sys.platform != "linux":  # Python cannot read the access lists of other systems
        return False
    status = os.fstat(old)
    try:
        os.fchown(new, status.st_uid, status.st_gid)
        wanted, inherited = _attributes(old), _attributes(new)
        for name in inherited.keys() - wanted.keys():  # such as the folder's default list
            os.removexattr(new, name)
        for name, value in wanted.items() - inherited.items():
            os.setxattr(new, name, value)
        os.fchmod(new, stat.S_IMODE(status.st_mode))  # last, since chown clears setuid
    except OSError:
        return False
    return True


def _attributes(file: int | Path) -> dict[str, bytes]:
    try:
        return {name: os.getxattr(file, name) for name in os.listxattr(file)}
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        return {}
