"""Rewrite docs/commands.md from the code:  .venv/bin/python -m scripts.reference"""

from pathlib import Path

import click

from greenbook.chat.terminal.commands import COMMANDS
from greenbook.chat.terminal.commands.basics import KEYS
from greenbook.cli.root import CHAT, SUBCOMMANDS, load

PAGE = Path(__file__).parents[1] / "docs" / "commands.md"


def commands():
    """Every command with its name, each group before its members."""

    def walk(name, command):
        yield name, command
        for inner, member in getattr(command, "commands", {}).items():
            yield from walk(f"{name} {inner}", member)

    yield "greenbook", load(CHAT)
    for name in SUBCOMMANDS:
        yield from walk(f"greenbook {name}", load(name))


def reference():
    parts = [
        "# Command reference",
        "<!-- Made by `python -m scripts.reference`. -->",
        "## In a chat",
    ]
    rows = [
        f"| `{each.usage}` | {each.summary} |".replace("on|off", r"on\|off")
        for each in COMMANDS.values()
    ]
    parts += [
        "\n".join(["| Command | What it does |", "|---|---|", *rows]),
        f"```text\n{KEYS}\n```",
    ]
    for name, command in commands():
        context = click.Context(
            command, info_name=name, terminal_width=100, help_option_names=["-h", "--help"]
        )
        parts += [f"## {name}", f"```text\n{command.get_help(context)}\n```"]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference())
