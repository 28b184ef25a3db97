"""Walking a folder as git and ripgrep would."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pathspec import GitIgnoreSpec

from greenbook.text.decoding import read_text

_Rules = list[tuple[Path, GitIgnoreSpec]]


def walk(folder: Path, top: Path | None = None) -> Iterator[tuple[Path, str]]:
    """Each entry with the reason to leave it out, which is empty for a file to take.

    Rules count from the root of the repository, or else from `top`, a real path above the folder.
    """
    real = folder.resolve()
    return _walk(folder, real, _rules_above(real, top or real)[0])


def is_ignored(path: Path, top: Path) -> bool:
    """Whether it, or a folder between `top` and it, is ignored."""
    return _rules_above(path, top)[1]


def _rules_above(path: Path, top: Path) -> tuple[_Rules, bool]:
    root = next((above for above in (top, *top.parents) if (above / ".git").exists()), top)
    rules: _Rules = []
    ignored = False
    for step in (*reversed(path.parents), path):
        if root in step.parents:
            rules += _rules_in(step.parent)
            if _is_ignored(step, rules, is_folder=step.is_dir()):
                # A folder that was named is wanted, even if the rules above it ignore it.
                rules, ignored = [], top in step.parents
    return rules, ignored


def _walk(folder: Path, real: Path, rules: _Rules) -> Iterator[tuple[Path, str]]:
    rules = [*rules, *_rules_in(real)]
    try:
        entries = sorted(folder.iterdir())
    except OSError:
        yield folder, "unreadable"
        return
    for entry in entries:
        if entry.is_symlink():
            yield entry, "links"
        elif _is_ignored(real / entry.name, rules, is_folder=entry.is_dir()):
            yield entry, "ignored"
        elif entry.name.startswith("."):  # where keys tend to be
            yield entry, "hidden"
        elif entry.is_dir():
            yield from _walk(entry, real / entry.name, rules)
        else:
            yield entry, "" if entry.is_file() else "not files"


def _rules_in(folder: Path) -> _Rules:
    return [
        (folder, GitIgnoreSpec.from_lines(filter(_is_pattern, read_text(file).splitlines())))
        for name in (*_excludes_of_repository(folder), ".gitignore", ".ignore")
        if (file := folder / name).is_file()
    ]


def _excludes_of_repository(folder: Path) -> list[str]:
    """At a repository's root: the user's list for all repositories, and this one's own."""
    if not os.path.lexists(folder / ".git"):
        return []
    import subprocess

    own = f"{os.environ.get('XDG_CONFIG_HOME') or Path.home() / '.config'}/git/ignore"
    with suppress(OSError):  # there is no git
        command = ("git", "config", "--path", "core.excludesFile")
        named = subprocess.run(command, cwd=folder, capture_output=True, check=False).stdout
        own = os.fsdecode(named).strip() or own
    return [own, ".git/info/exclude"]


def _is_pattern(line: str) -> bool:
    """Git passes over a line that it cannot read."""
    with suppress(ValueError):
        GitIgnoreSpec.from_lines([line])
        return True
    return False


def _is_ignored(path: Path, rules: _Rules, *, is_folder: bool) -> bool:
    for base, spec in reversed(rules):  # the nearest file that speaks of it decides
        verdict = spec.check_file(path.relative_to(base).as_posix() + "/" * is_folder).include
        if verdict is not None:
            return verdict
    return False
