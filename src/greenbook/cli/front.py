"""What the command line gives to model choice: the models used before, and a way to notify."""

import os
import sys
from collections.abc import Iterator

from greenbook.chat.terminal import notices
from greenbook.chat.terminal.style import is_at_terminal
from greenbook.core.config import Config
from greenbook.core.config.models import HOW_TO_SET_A_KEY, CommandContext, default_model
from greenbook.core.logbook.store import Logbook
from greenbook.core.turn import Ending

_RECENT_CHATS = 50


def front_for(book: Logbook | None) -> CommandContext:
    """If `book` is None, the logbook is opened only when the used models are needed."""
    return CommandContext(notices.note, lambda: _used_models(book), is_at_terminal(sys.stderr))


def explain_missing_key(config: Config, book: Logbook) -> None:
    """Warn that `local` is the default because no key is set, until a real model has answered."""
    if config.model or os.environ.get("GREENBOOK_MODEL") or default_model(config) != "local":
        return
    if all(model == "mock" for model in _answering_models(book)):
        notices.warn(
            "No API key is set, so Greenbook will use a model on this machine, and ask before "
            f"any download. {HOW_TO_SET_A_KEY}"
        )


def _used_models(book: Logbook | None) -> list[str]:
    if book:
        return list(_answering_models(book))
    with Logbook.open() as opened:
        return list(_answering_models(opened))


def _answering_models(book: Logbook) -> Iterator[str]:
    """Yield the models that answered recent chats. A chat's own setting may be a mistyped name."""
    turns = (book.branch(chat).last() for chat in book.chats(_RECENT_CHATS))
    return (turn.model for turn in turns if turn and turn.ending is Ending.COMPLETE)
