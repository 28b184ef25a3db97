"""Slash commands. Importing a module here declares its commands."""

from greenbook.chat.terminal.commands import (  # noqa: F401
    basics,
    branches,
    chats,
    memory,
    options,
    results,
    tools,
)
from greenbook.chat.terminal.commands.registry import COMMANDS, offered, parse, refuse_bare_word

__all__ = ["COMMANDS", "offered", "parse", "refuse_bare_word"]
