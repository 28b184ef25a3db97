"""Warnings for a file that the user seems to have meant to attach, and has not."""

# For any odd name that a user may type, os.path answers where pathlib raises.
# ruff: noqa: PTH110, PTH111, PTH208

import os
import shlex
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path

from greenbook.core.documents.files import is_glob
from greenbook.core.text.printable import first_few

_MAX_NAMES = 3


def unattached_paths(attached: Sequence[str], question_words: Sequence[str]) -> str | None:
    """Return a warning if the shell expanded `-f *.py`, and put extra paths in the question."""
    # A word such as `tests` is plain English too, so it must look like what was attached.
    like = {(Path(name).parent, Path(name).suffix) for name in attached}
    paths = [
        word
        for word in question_words
        if ("." in word or "/" in word or (Path(), "") in like)
        and word not in (".", "..", "/", *attached)
        and os.path.exists(word)
    ]
    if not paths:
        return None
    kinds = {(Path(path).parent, Path(path).suffix) for path in paths}
    if len(kinds) == 1 and kinds <= like:
        ((folder, suffix),) = kinds
        form = f"Quote the pattern, as in -f {shlex.quote(str(folder / f'*{suffix}'))}"
    else:
        form = (
            f"Put -f before each, as in -f {shlex.quote(paths[0])}, or quote a pattern: -f '*.md'"
        )
    return (
        f"Not attached, but sent as words of the question: {first_few(paths, _MAX_NAMES)}. "
        f"-f takes one path. {form}."
    )


def near_path(word: str) -> str | None:
    """Return a warning if an `@word` that names no file is close to a real path."""
    if is_glob(word):
        return f"No file matches @{word}, so it is sent as plain text." if "*" in word else None
    path = Path(os.path.expanduser(word))
    near = Path(path.anchor)
    for part in path.parts[bool(path.anchor) :]:
        try:
            names = {name.casefold(): name for name in os.listdir(near)}
        except (OSError, ValueError):
            return None
        stems = {name.partition(".")[0] or name: name for name in sorted(names)} | dict(
            zip(names, names, strict=True)
        )
        if part == ".." or part in names.values():
            near /= part
        elif match := get_close_matches(part.casefold(), stems, 1, 0.8):
            near /= names[stems[match[0]]]
        else:
            return None
    typed = f'"{near}"' if " " in str(near) else near
    return f"There is no {word}, so it is sent as plain text. To attach the file, write @{typed}"
