"""What Tab offers: commands, their arguments, and `@paths`."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from greenbook.chat.terminal.commands import COMMANDS, offered
from greenbook.chat.terminal.state import ReplState
from greenbook.core.errors import GreenbookError
from greenbook.core.text.printable import printable


class ChatCompleter(Completer):
    def __init__(self, state: ReplState) -> None:
        self._state = state

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        before = document.text_before_cursor
        name, space, argument = before.partition(" ")
        if mention := re.search(r"(?<!\S)@((?:\\ |\S|\u202f)*)\Z", before):
            yield from _starting_with(mention[1], _paths(mention[1].replace("\\ ", " ")))
        elif before.startswith("/") and not space:
            yield from _starting_with(name, offered(self._state))
        elif name in COMMANDS and "MODEL" in COMMANDS[name].usage:
            yield from _replacing(argument, self._models(argument))
        elif name in COMMANDS and (suggest := COMMANDS[name].suggest):
            yield from _starting_with(argument, _next_words(argument, list(suggest(self._state))))

    def _models(self, typed: str) -> list[str]:
        from greenbook.core.config.short_names import completions

        state = self._state
        try:
            return completions(typed, state.session.config, state.record.on_disk.recent_models())
        except GreenbookError:  # an error message would garble the prompt
            return []


def _next_words(typed: str, choices: list[str]) -> list[str]:
    """Offer one word at a time. "name " hides the choices that start with it, until it is typed."""
    stems = tuple(each for each in choices if each.endswith(" ") and not typed.startswith(each))
    shown = [choice for choice in choices if choice in stems or not choice.startswith(stems)]
    return [choice for choice in shown if choice != typed or not typed.endswith(" ")]


def _starting_with(start: str, choices: Iterable[str]) -> Iterator[Completion]:
    return _replacing(start, (choice for choice in choices if choice.startswith(start)))


def _replacing(typed: str, choices: Iterable[str]) -> Iterator[Completion]:
    return (Completion(choice, -len(typed), display=printable(choice)) for choice in choices)


def _paths(start: str) -> Iterator[str]:
    folder, slash, name = start.rpartition("/")
    try:
        entries = sorted(os.scandir(Path(folder + slash).expanduser()), key=lambda e: e.name)
    except (OSError, RuntimeError):
        return
    for entry in entries:
        if name.startswith(".") or not entry.name.startswith("."):
            yield f"{folder}{slash}{entry.name}{'/' * entry.is_dir()}".replace(" ", "\\ ")
