"""Each slash command is declared once. Help, completion and the docs are drawn from here."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

from greenbook.chat.protocol import ASK_CATALOG
from greenbook.chat.terminal.state import ReplState
from greenbook.core.errors import InputError, did_you_mean
from greenbook.core.records import dataclass
from greenbook.core.text.printable import one_line

Handler = Callable[[ReplState, str], None]
Suggester = Callable[[ReplState], Iterable[str]]


@dataclass(frozen=True)
class SlashCommand:
    usage: str
    summary: str
    run: Handler
    suggest: Suggester | None
    is_for_data: bool


COMMANDS: dict[str, SlashCommand] = {}
_ALIASES = {"/exit": "/quit", "/bye": "/quit", "/?": "/help"}
# What people type at other prompts.
_BARE_WORDS = {
    "/quit": re.compile(r"[.:\\]?(exit|quit)(\(\))?|[:\\]w?q!?"),
    "/help": re.compile(r"[.:\\]?help(\(\))?|--help"),
}


def command(
    usage: str, suggest: Suggester | None = None, *, for_data: bool = False
) -> Callable[[Handler], Handler]:
    """Register a slash command. The function's docstring is its help text.

    If `usage` shows no argument, one is refused. If it has MODEL, Tab completes models' names.
    If it has QUESTION, the line's @mentions are attached first.
    """

    def declare(run: Handler) -> Handler:
        COMMANDS[usage.split()[0]] = SlashCommand(usage, run.__doc__ or "", run, suggest, for_data)
        return run

    return declare


def offered(state: ReplState) -> dict[str, SlashCommand]:
    """What help and Tab show. A chat with any bot or tool is about data once it holds a table."""
    record = state.record
    is_about_data = (record.chat.bot or "").startswith(ASK_CATALOG) or record.branch().has_tables()
    return {name: each for name, each in COMMANDS.items() if is_about_data or not each.is_for_data}


def parse(line: str) -> tuple[SlashCommand, str] | None:
    """Return the command and its argument, or None if the line is a message or a path."""
    found = re.fullmatch(r"(/[\w?-]*)(?:\s+(.*))?", line.rstrip(), re.DOTALL)
    if not found:
        return None
    name, argument = _ALIASES.get(found[1], found[1]).lower(), found[2] or ""
    if name in COMMANDS:
        if argument and COMMANDS[name].usage == name:
            raise InputError(
                f"{name} takes no argument, so nothing was done. Leave out "
                f"'{one_line(argument, 40)}', or start the line with a space to send it."
            )
        return COMMANDS[name], argument
    if name != "/" and Path(found[1]).exists():
        return None
    raise InputError(
        f"There is no command {name}, so nothing was sent.{did_you_mean(name, list(COMMANDS))} "
        "/help lists them. To send such a line, start it with a space."
    )


def refuse_bare_word(line: str) -> None:
    """Refuse a lone `exit` or `help`, which is seldom meant for the model."""
    for name, words in _BARE_WORDS.items():
        if words.fullmatch(word := line.rstrip().lower()):
            does = "leaves, and so does Ctrl-D" if name == "/quit" else "lists the commands"
            raise InputError(
                f"Nothing was sent. {name} {does}. To send '{word}', start the line with a space."
            )
