"""Asking a model for one shell command, and finding that command in its reply."""

import os
import platform
import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from greenbook.core.errors import GreenbookError
from greenbook.core.text.markdown import document_parser, fenced

_SHELL_LANGUAGE = re.compile(r"|[a-z]*sh|shell[\w-]*|console|terminal|command|(plain)?(te?xt)?|nu")
_BUILTINS = frozenset({"cd", "export", "source", "for", "while", "alias", "history", "type", "set"})
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_INLINE_CODE = re.compile(r"(?<!`)(`+)(?!`)(.+?)(?<!`)\1(?!`)")
_WARNING = re.compile(r"(\b(never|not|cannot|avoid|refuse)|n['’]t)\b[^.]*$", re.IGNORECASE)
_ASK_AGAIN = "Ask again in other words, or choose another model with -m."


def user_shell() -> str:
    return shutil.which(os.environ.get("SHELL") or "/bin/sh") or "/bin/sh"


def request_for(task: str) -> str:
    """The instructions go in the question, so that `greenbook -c` continues as an ordinary chat."""
    return (
        f"{task}\n\nWrite a one-line {Path(user_shell()).name} command for {_system()} that "
        "does this. Reply with the command alone, in one code block."
    )


def request_to_explain(command: str) -> str:
    return (
        "Explain briefly what each part of this command does, and whether it changes or deletes "
        f"anything.\n\n{fenced(command)}"
    )


def command_in(reply: str) -> str:
    """Return the reply's command. Raise GreenbookError if there is none, or it hides characters."""
    reply = reply.replace("\r\n", "\n")
    # Before parsing, which would turn a carriage return into a line end.
    check_visible("".join(_CONTROL.findall(reply)))
    command = _without_prompts(_shell_block(reply) or _unfenced(reply.strip()))
    if all(line.lstrip().startswith("#") for line in command.split("\n") if line.strip()):
        raise GreenbookError(f"The reply has no shell command, or none that is clear. {_ASK_AGAIN}")
    check_visible(command)
    return command


def check_visible(command: str) -> None:
    for char in command:
        if not (char.isprintable() or char in "\n\t"):
            raise GreenbookError(
                f"The command has the hidden character U+{ord(char):04X}, so it could do other "
                f"than it seems to. {_ASK_AGAIN}"
            )


def _system() -> str:
    if sys.platform == "darwin":
        return "macOS"
    with suppress(OSError):
        return f"{platform.system()} ({platform.freedesktop_os_release()['NAME']})"
    return platform.system()


def _shell_block(reply: str) -> str:
    """Return the first block of shell code, or ""."""
    tokens = document_parser().disable("inline").parse(reply + "\n")
    fences = [token for token in tokens if token.type == "fence"]
    for fence in fences:
        # A whole block spans its code and two fences. If any is open, the first may be cut short
        # too, as by a fence inside a here-document.
        start, end = fence.map or (0, 0)
        if end - start < fence.content.count("\n") + 2:
            raise GreenbookError(f"A code block in the reply is not closed. {_ASK_AGAIN}")
    for fence in fences:
        if _SHELL_LANGUAGE.fullmatch(fence.info.strip().lower().partition(" ")[0]):
            return fence.content
    return ""


def _unfenced(reply: str) -> str:
    """Return the only run of lines that is not prose, or else the only command in backticks."""
    if re.search(r"(?m)^\s*(```|~~~)[^`]*$", reply):
        return ""  # its blocks are empty, or in another language
    runs: list[list[str]] = [[]]
    for line in re.sub(r"\A(ba|z|fi)?sh\n", "", reply).split("\n"):  # a language with no fence
        if _is_prose(line) and not _is_continued("\n".join(runs[-1])):
            runs.append([])
        else:
            runs[-1].append(line)
    if found := [text for run in runs if (text := "\n".join(run).strip())]:
        return found[0] if len(found) == 1 else ""
    commands = sorted(_inline_commands(reply), key=len)
    # An explanation may repeat parts of the command, but another command makes it unclear.
    return commands[-1] if commands and all(part in commands[-1] for part in commands) else ""


def _inline_commands(reply: str) -> Iterator[str]:
    for line in map(str.strip, reply.split("\n")):
        for span in _INLINE_CODE.finditer(line):
            code, before, after = span[2].strip(), line[: span.start()], line[span.end() :]
            is_command = _starts_with_a_program(code) or re.match(r"\w\S* .*(?<= )-\w", code)
            is_only_named = " " not in code and re.match(" (command|tool|utility|program)", after)
            if span[0] == line or (
                is_command and not is_only_named and not _WARNING.search(before)
            ):
                yield code


def _is_prose(line: str) -> bool:
    line = line.strip()
    first = line.partition(" ")[0]
    if not line or line.startswith(("#", "$ ")) or re.match(r"\w+=", line):
        return False
    if re.match(r"[-*•] |\d+[.)] |[`*>]|[^\x00-\x7f]", line) or re.search(r"\w[,.:!?]$", first):
        return True
    is_sentence = re.search(r"[\w`)][.:!?]$", line) is not None
    if first[0].isupper() and "-" not in first:
        return is_sentence or not _starts_with_a_program(line)
    is_all_words = re.fullmatch(r"[^\W\d]+(,? [^\W\d]+(['’]\w+)?){4,}", line) is not None
    return (is_sentence or is_all_words) and not _starts_with_a_program(line)


def _is_continued(command: str) -> bool:
    """Return whether the command continues on the next line, whatever that line looks like."""
    try:
        shlex.split(command, comments=True)
    except ValueError:  # a quote is open, or the line ends with a backslash
        return True
    return "<<" in command or command.rstrip().endswith(("|", "&&"))


def _starts_with_a_program(text: str) -> bool:
    first = text.removeprefix("$ ").partition(" ")[0]
    return first in _BUILTINS or bool(first and shutil.which(first))


def _without_prompts(code: str) -> str:
    """A block that starts with `$ ` is a transcript, whose other lines are output."""
    code = code.strip()
    if not re.match(r"(#.*\n+)*\$ ", code):
        return code
    kept: list[str] = []
    for line in code.split("\n"):
        if kept and _is_continued("\n".join(kept)):
            kept.append(line)
        elif line.startswith("$ "):
            kept.append(line[2:])
    return "\n".join(kept).strip()
