"""A window holds the documents that it has attached, until a saved chat refers to them.

Each such window locks a file in a folder beside the store. The system frees the lock if the window
is killed, and its documents then have no owner.
"""

import fcntl
import os
from contextlib import suppress

FOLDER_NAME = "documents.open"
_locks: dict[str, tuple[str, int]] = {}  # this window's name and descriptor, by data folder


def this_window(data_folder: str) -> str:
    """Call this with the store locked, so that nobody takes the new file for a dead window's."""
    if data_folder not in _locks:
        folder, name = os.path.join(data_folder, FOLDER_NAME), os.urandom(12).hex()
        os.makedirs(folder, 0o700, exist_ok=True)
        descriptor = os.open(os.path.join(folder, name), os.O_CREAT | os.O_WRONLY, 0o600)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        _locks[data_folder] = name, descriptor
    return _locks[data_folder][0]


def let_go(data_folder: str) -> None:
    if data_folder in _locks:
        os.close(_locks.pop(data_folder)[1])


def windows(data_folder: str) -> tuple[list[str], list[str]]:
    """Return the names of the windows that still hold documents, and of those that have let go."""
    folder = os.path.join(data_folder, FOLDER_NAME)
    holding, gone = [], []
    with suppress(OSError):
        for name in os.listdir(folder):
            try:
                with open(os.path.join(folder, name), "rb") as file:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                gone.append(name)
            except OSError:
                holding.append(name)
    return holding, gone


def forget(data_folder: str, names: list[str]) -> None:
    for name in names:
        with suppress(FileNotFoundError):
            os.unlink(os.path.join(data_folder, FOLDER_NAME, name))
