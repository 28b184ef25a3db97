"""What Tab offers: commands, their arguments, and `@paths`."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from greenbook.core.printable import printable
from greenbook.terminal.commands import COMMANDS
from greenbook.terminal.desk import Desk


class ChatCompleter(Completer):
    def __init__(self, desk: Desk) -> None:
        self._desk = desk

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        before = document.text_before_cursor
        name, space, argument = before.partition(" ")
        if mention := re.search(r"(?<!\S)@((?:\\ |\S)*)\Z", before):
            yield from _starting_with(mention[1], _paths(mention[1].replace("\\ ", " ")))
        elif before.startswith("/") and not space:
            yield from _starting_with(name, COMMANDS)
        elif name in COMMANDS and (suggest := COMMANDS[name].suggest):
            yield from _starting_with(argument, suggest(self._desk))


def _starting_with(start: str, choices: Iterable[str]) -> Iterator[Completion]:
    for choice in choices:
        if choice.startswith(start):
            yield Completion(choice, -len(start), display=printable(choice))


def _paths(start: str) -> Iterator[str]:
    folder, slash, name = start.rpartition("/")
    try:
        entries = sorted(os.scandir(Path(folder + slash).expanduser()), key=lambda e: e.name)
    except (OSError, RuntimeError):
        return
    for entry in entries:
        if name.startswith(".") or not entry.name.startswith("."):
            yield f"{folder}{slash}{entry.name}{'/' * entry.is_dir()}".replace(" ", "\\ ")
