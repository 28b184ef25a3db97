"""The rules of `[permissions]`: TOOL, or TOOL:PATTERN over a command or a path."""

# For any odd word of a command, os.path answers where pathlib raises.
# ruff: noqa: PTH100, PTH111, PTH119, PTH207

import glob
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from greenbook.core.config.settings import TOOL_SETS
from greenbook.core.events import Confirm
from greenbook.core.paths import config_file

# One command whose words are all written out: no operator, substitution, comment or second line.
_SIMPLE = re.compile(r"""(?:[^'"\\;&|<>(){}$`#]|\\.|'[^']*'|"(?:[^"\\$`]|\\.)*")+""")
_REDIRECTION = re.compile(r"\d*[<>]+&?\s*[^\s;&|()`]+")
_MAX_OPTION_WORDS = 8
_ONLY_LOOK = ("ls", "pwd", "git status")  # harmless with any arguments
_CHANGING = ("write_file", "edit_file")
# A path that is denied to one tool is denied to those that could do the same.
_ALSO_DENIED = {
    "read_file": ("search_files", *_CHANGING),
    "write_file": _CHANGING,
    "edit_file": _CHANGING,
}


def denial_by(rules: Iterable[str], tool: str, command: str = "", path: str = "") -> str | None:
    """What to tell the model, if one of the deny rules covers this call."""
    for rule in rules:
        name, _, pattern = rule.partition(":")
        if tool in _tools(name) and (not pattern or _has_part(command, pattern)):
            break
        tools = (*_tools(name), *_ALSO_DENIED.get(name, ()))
        if path and pattern and tool in tools and _is_under(path, pattern):
            break
    else:
        return None
    return f"The rule '{rule}' in the user's config denies it. Do not try another way."


def is_allowed(rules: Iterable[str], call: Confirm) -> bool:
    if call.path == os.path.realpath(config_file()):  # or one rule could grant all others
        return False
    return any(
        not pattern
        or (call.command and _covers_command(pattern, call.command))
        or (call.path and _fits(_segments(call.path, pattern), Path(_home(pattern)).parts))
        for name, _, pattern in (rule.partition(":") for rule in rules)
        if call.tool in _tools(name)
    )


def narrow_rule(call: Confirm) -> str | None:
    """A rule that allows this call and little else, if any rule can."""
    rule = call.tool or ""
    if call.tool == "shell":
        command = call.command.strip()
        start = next((each for each in _ONLY_LOOK if f"{command} ".startswith(f"{each} ")), None)
        rule += f":{start} *" if start else f":{glob.escape(command)}"
    elif call.path:
        # Absolute, because a saved rule holds in every project.
        path = Path(call.path)
        takes_folder = call.tool in _CHANGING and path.parent != Path.cwd()
        if takes_folder or path.is_dir():
            rule += f":{glob.escape(str(path.parent if takes_folder else path))}/**"
        else:
            rule += f":{glob.escape(call.path)}"
    is_sound = rule.isprintable() and not rule.endswith(":") and is_allowed([rule], call)
    return rule if is_sound else None


def _tools(name: str) -> tuple[str, ...]:
    return (name, *TOOL_SETS.get(name, ()))


def _covers_command(pattern: str, command: str) -> bool:
    command = command.strip(" \n")
    if not (command.isprintable() and _SIMPLE.fullmatch(command)):
        return False
    if not any(fnmatchcase(command, each) for each in (pattern, pattern.removesuffix(" *"))):
        return False
    spelt_out = [word for word in pattern.split() if glob.escape(word) == word]
    return not any(_escapes(word) for word in shlex.split(command) if word not in spelt_out)


def _escapes(word: str) -> bool:
    """Whether, as a path or as an option's value, it leads elsewhere than it seems to."""
    path = _home(re.sub(r"^(?:-[^=]*=|-\w)", "", word))
    if any(part.startswith(".") and fnmatchcase("..", part) for part in path.split("/")):
        return True
    return any(os.path.realpath(each) != os.path.abspath(each) for each in (path, *glob.glob(path)))


def _has_part(command: str, pattern: str) -> bool:
    pattern = " ".join(re.sub(r"""['"]""", "", pattern).casefold().split())
    return bool(command) and any(
        fnmatchcase(part, each)
        for part in _parts(command.casefold(), pattern.partition(" ")[0])
        for each in (pattern.removesuffix(" *"), f"{pattern} *", pattern)
    )


def _parts(command: str, program: str) -> Iterator[str]:
    """Each run of words that could be a command of this program.

    Quotes are ignored and any word may start one, since `sh -c`, `sudo` and `xargs` run their
    arguments.
    """
    text = re.sub(r"""\\\n|\$?['"]|\\""", "", command)
    pieces = re.split(r"[;&|<>()`\n]", f"{text}\n{_REDIRECTION.sub(' ', text)}")
    for words in map(str.split, (text, *pieces)):
        for at, word in enumerate(words):
            rest = words[at + 1 :] if _names_of(word, program) else []
            has_options = bool(rest) and rest[0].startswith("-")  # as in `git -C .. push`
            for name in _names_of(word, program):
                for skipped in range(1 + _MAX_OPTION_WORDS * has_options):
                    yield " ".join([name, *rest[skipped:]])


def _names_of(word: str, program: str) -> set[str]:
    return {name for name in (word, os.path.basename(word)) if fnmatchcase(name, program)}


def _is_under(path: str, pattern: str) -> bool:
    """By its own name or its target's. As in .gitignore, a lone name counts in any folder."""
    if "\0" in path:
        return False
    anywhere = ["**"] * ("/" not in pattern.rstrip("/"))
    wanted = [*anywhere, *Path(_home(pattern).casefold()).parts, "**"]
    return any(
        _fits([part.casefold() for part in _segments(each, pattern)], wanted)
        for each in (os.path.abspath(path), os.path.realpath(path))
    )


def _home(path: str) -> str:
    return os.path.expanduser(path)


def _segments(path: str, pattern: str) -> Sequence[str]:
    return Path(path if pattern.startswith(("/", "~")) else os.path.relpath(path)).parts


def _fits(segments: Sequence[str], pattern: Sequence[str]) -> bool:
    if not pattern:
        return not segments
    if pattern[0] == "**":
        return any(_fits(segments[at:], pattern[1:]) for at in range(len(segments) + 1))
    return (
        bool(segments) and fnmatchcase(segments[0], pattern[0]) and _fits(segments[1:], pattern[1:])
    )
