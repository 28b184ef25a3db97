"""Locks on single bytes of a file beside the logbook. The system frees them when a process dies."""

import fcntl
import os
from functools import cache

_FIRST_CHAT_BYTE = 2**60  # the bytes before it belong to drafts


@cache  # Never closed: closing any descriptor of a file drops all of a process's locks on it.
def lock_file(logbook: str) -> int:
    return os.open(logbook.removesuffix(".db") + ".lock", os.O_CREAT | os.O_RDWR, 0o600)


def try_lock_chat(logbook: str, name: str) -> bool:
    descriptor = lock_file(logbook)
    try:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, _byte_of(name))
    except (BlockingIOError, PermissionError):
        return False
    return True


def unlock_chat(logbook: str, name: str) -> None:
    fcntl.lockf(lock_file(logbook), fcntl.LOCK_UN, 1, _byte_of(name))


def _byte_of(name: str) -> int:
    from hashlib import blake2b

    return _FIRST_CHAT_BYTE + int.from_bytes(blake2b(name.encode(), digest_size=7).digest())
