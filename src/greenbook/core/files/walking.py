"""Walking a folder as git would."""

from __future__ import annotations

import codecs
import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import suppress
from io import BytesIO
from pathlib import Path

from greenbook.core.records import dataclass, replace
from greenbook.core.text.decoding import read_bytes, read_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from dulwich.ignore import Pattern

    _Patterns = tuple[tuple[bytes, Pattern], ...]  # each with its folder; the last to match decides


def walk(
    folder: Path, wanted: Callable[[Path], bool] = lambda _: True
) -> Iterator[tuple[Path, str]]:
    """Each wanted entry with the reason to leave it out, which is empty for a file to take."""
    real = folder.resolve()
    return _walk(folder, real, _rules_above(real, real)[0], wanted)


def is_ignored(path: Path, top: Path) -> bool:
    """Whether it, or a folder between `top` and it, is ignored."""
    return _rules_above(path, top)[1]


@dataclass(frozen=True)
class _Rules:
    git: _Patterns = ()
    others: _Patterns = ()  # from .ignore files, which cannot bring back what git ignores
    ignore_case: bool = False

    def within(self, folder: Path) -> _Rules:
        """These rules, and those that the folder adds."""
        rules = self
        if folder == folder.parent or os.path.lexists(folder / ".git"):
            rules = self._with_settings_of_git(folder)
        return replace(
            rules,
            git=rules.git + rules._read(folder, ".gitignore"),
            others=rules.others + rules._read(folder, ".ignore"),
        )

    def ignore(self, path: Path) -> bool:
        name, is_folder = os.fsencode(path), path.is_dir()
        return any(
            next(
                (
                    pattern.is_exclude
                    for base, pattern in reversed(patterns)
                    if pattern.matches(name[len(base) :], is_folder)
                ),
                False,
            )
            for patterns in (self.git, self.others)
        )

    def sparing(self, folder: Path) -> _Rules:
        """Without the patterns that match the folder. The rest, such as `*.key`, hold inside it."""
        name = os.fsencode(folder)
        git, others = (
            tuple((base, each) for base, each in old if not each.matches(name[len(base) :], True))
            for old in (self.git, self.others)
        )
        return replace(self, git=git, others=others)

    def _with_settings_of_git(self, root: Path) -> _Rules:
        """Add the user's list for all repositories, and this one's own."""
        found = _git(root, "config", "--path", "--get-regexp", r"^core\.(excludesfile|ignorecase)$")
        settings = dict(line.partition(" ")[::2] for line in found.splitlines())
        default = f"{os.environ.get('XDG_CONFIG_HOME') or Path.home() / '.config'}/git/ignore"
        own = ".git/info/exclude"
        if (root / ".git").is_file():  # a linked work tree, or a submodule
            own = _git(root, "rev-parse", "--git-path", "info/exclude")
        rules = replace(self, ignore_case=settings.get("core.ignorecase") == "true")
        everywhere = rules._read(root, settings.get("core.excludesfile", default))
        return replace(rules, git=everywhere + rules._read(root, own) + rules.git)

    def _read(self, folder: Path, name: str) -> _Patterns:
        if not os.path.isfile(file := folder / name):  # noqa: PTH113 (pathlib may raise)
            return ()
        from dulwich.ignore import Pattern, read_ignore_patterns
        from dulwich.wildmatch import MalformedPattern

        data = read_bytes(file).removeprefix(codecs.BOM_UTF8)
        if data.startswith(codecs.BOM_UTF16_LE):  # as PowerShell writes it
            data = read_text(file).encode()
        base, patterns = os.fsencode(folder).rstrip(b"/") + b"/", []
        for line in read_ignore_patterns(BytesIO(data)):
            with suppress(MalformedPattern):  # git passes over it too
                patterns.append((base, Pattern(line, self.ignore_case)))
        return tuple(patterns)


def _git(folder: Path, *arguments: str) -> str:
    with suppress(OSError):  # there is no git
        done = subprocess.run(("git", *arguments), cwd=folder, capture_output=True, check=False)
        return os.fsdecode(done.stdout).removesuffix("\n")
    return ""


def _rules_above(path: Path, top: Path) -> tuple[_Rules, bool]:
    """Rules count from the root of the repository that holds `top`, or else from every parent."""
    above = (top, *top.parents)
    root = next((each for each in above if os.path.lexists(each / ".git")), above[-1])
    rules, ignored = _Rules(), False
    for step in (*reversed(path.parents), path):
        if root in step.parents:
            rules = rules.within(step.parent)
            if rules.ignore(step):  # a folder that was named is wanted all the same
                rules, ignored = rules.sparing(step), top in step.parents
    return rules, ignored


def _walk(
    folder: Path, real: Path, rules: _Rules, wanted: Callable[[Path], bool]
) -> Iterator[tuple[Path, str]]:
    try:
        entries = sorted(filter(wanted, folder.iterdir()))
    except OSError:
        yield folder, "unreadable"
        return
    rules = rules.within(real)
    for entry in entries:
        if entry.is_symlink():
            yield entry, "links"
        elif rules.ignore(real / entry.name):
            yield entry, "ignored"
        elif entry.name.startswith("."):  # where keys tend to be
            yield entry, "hidden"
        elif entry.is_dir():
            yield from _walk(entry, real / entry.name, rules, wanted)
        else:
            yield entry, "" if entry.is_file() else "not files"
