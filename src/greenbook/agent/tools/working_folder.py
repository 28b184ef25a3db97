"""Resolves a path from the model to a real one inside the working folder."""

import os
import stat
from pathlib import Path

from pydantic_ai.exceptions import ToolFailed


def existing_path(path: str) -> tuple[Path, int]:
    """The real path, after every link, and its mode."""
    try:
        # The lenient pass comes first, so that an error never tells what exists outside.
        _inside(path, strict=False)
        real = _inside(path, strict=True)
        return real, real.stat().st_mode
    except OSError as error:
        raise ToolFailed(f"Cannot open {path}: {error.strerror}.") from error


def existing_file(path: str) -> Path:
    real, mode = existing_path(path)
    if stat.S_ISDIR(mode):
        raise ToolFailed(f"{path} is a folder, not a file.")
    if not stat.S_ISREG(mode):
        raise ToolFailed(f"{path} is a pipe, a socket or a device, not an ordinary file.")
    return real


def writable_file(path: str) -> Path:
    """The real path of a file that can be replaced, or made along with its folders."""
    real = _inside(path, strict=False)
    if ".git" in (part.casefold() for part in (*real.parts, *Path(path).parts)):
        raise ToolFailed(f"{path} belongs to git. Only git may change what is in .git.")
    if not path or path.endswith("/"):
        raise ToolFailed(f"'{path}' names a folder. Give the path of a file.")
    try:
        real.stat()
    except FileNotFoundError:
        if path.startswith("~/") or not path.isprintable():
            raise ToolFailed(
                f"Cannot make {path!r}. Give a path relative to the working folder, with no ~ and "
                "no control characters."
            ) from None
    except OSError as error:
        raise ToolFailed(f"Cannot write {path}: {error.strerror}.") from error
    else:
        if not (os.access(existing_file(path), os.W_OK) and real.stat().st_mode & 0o222):
            raise ToolFailed(f"{path} is read-only.")
    if not os.access(next(filter(Path.exists, real.parents)), os.W_OK | os.X_OK):
        raise ToolFailed(f"The folder of {path} is read-only.")
    return real


def relative_name(real: Path) -> str:
    return str(real.relative_to(Path.cwd().resolve()))


def _inside(path: str, *, strict: bool) -> Path:
    root = Path.cwd().resolve()
    try:
        real = Path(os.path.realpath(root / path, strict=strict))
    except ValueError:
        raise ToolFailed(f"{path!r} has a character that no path can have.") from None
    if not real.is_relative_to(root):
        raise ToolFailed(f"{path} is outside the working folder.")
    return real
