"""Choosing a model for a person, who may give a part of its name and can be asked."""

import os
import sys
from collections.abc import Iterator
from contextlib import nullcontext

from greenbook.chat.terminal import notices
from greenbook.chat.terminal.style import is_at_terminal
from greenbook.core.config import Config
from greenbook.core.config.models import (
    HOW_TO_SET_A_KEY,
    ModelChoice,
    choose_model,
    default_model,
    is_full_name,
)
from greenbook.core.logbook.store import Logbook
from greenbook.core.records import replace
from greenbook.core.turn import Ending

_RECENT_CHATS = 50


def chosen_model(name: str, config: Config, book: Logbook | None = None) -> ModelChoice:
    choice = choose_model(full_model_name(name, config, book), config)
    asks_first = choice.name == "local" and is_at_terminal(sys.stderr)
    return replace(choice, confirm_small_download=asks_first)


def full_model_name(name: str, config: Config, book: Logbook | None = None) -> str:
    """Look up a part of a name, such as `sonnet`. An alias for a full name stays as it is."""
    if is_full_name(part := config.aliases.get(name, name), config):
        return name
    from greenbook.core.config.short_names import full_name

    with nullcontext(book) if book else Logbook.open() as opened:
        found = full_name(part, config, list(_answering_models(opened)))
    notices.note(f"Using {found} for '{part}'.")
    return found


def explain_missing_key(config: Config, book: Logbook) -> None:
    """Warn that `local` is the default because no key is set, until a real model has answered."""
    is_chosen = config.model or os.environ.get("GREENBOOK_MODEL")
    if is_chosen or default_model(config) != "local" or not is_at_terminal(sys.stderr):
        return
    if all(model == "mock" for model in _answering_models(book)):
        notices.warn(
            "No API key is set, so Greenbook will use a model on this machine, and ask before "
            f"any download. {HOW_TO_SET_A_KEY}"
        )


def _answering_models(book: Logbook) -> Iterator[str]:
    """Yield the models that answered recent chats. A chat's own setting may be a mistyped name."""
    turns = (book.branch(chat).last() for chat in book.chats(_RECENT_CHATS))
    return (turn.model for turn in turns if turn and turn.ending is Ending.COMPLETE)
