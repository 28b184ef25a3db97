"""Slash commands. Importing a module here declares its commands."""

from greenbook.chat.terminal.commands import (
    basics,
    branches,
    chats,
    memory,
    options,
    results,
    tools,
)
from greenbook.chat.terminal.commands.registry import COMMANDS, parse, refuse_bare_word

__all__ = [
    "COMMANDS",
    "basics",
    "branches",
    "chats",
    "memory",
    "options",
    "parse",
    "refuse_bare_word",
    "results",
    "tools",
]
