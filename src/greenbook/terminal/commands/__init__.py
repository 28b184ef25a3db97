"""Slash commands. Importing a module here declares its commands."""

from greenbook.terminal.commands import again, basics, memory, results
from greenbook.terminal.commands.registry import COMMANDS, parse

__all__ = ["COMMANDS", "again", "basics", "memory", "parse", "results"]
