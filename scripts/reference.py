"""Rewrite docs/commands.md from the code:  .venv/bin/python -m scripts.reference"""

from inspect import cleandoc
from pathlib import Path

import click

from greenbook.chat.terminal.commands import COMMANDS
from greenbook.cli.root import CHAT, SUBCOMMANDS, load

PAGE = Path(__file__).parents[1] / "docs" / "commands.md"
INTRO = """\
# Command reference

<!-- Made by `python -m scripts.reference`. -->

Every command also takes `--help`. A flag that several commands share is explained once, and after
that only named."""


def commands():
    """Every command with its name, each group before its members."""

    def walk(name, command):
        yield name, command
        for inner, member in getattr(command, "commands", {}).items():
            yield from walk(f"{name} {inner}", member)

    yield "greenbook", load(CHAT)
    for name in SUBCOMMANDS:
        yield from walk(f"greenbook {name}", load(name))


def flags_of(command):
    """The names and the help of each flag."""
    context = click.Context(command)
    options = (each for each in command.params if isinstance(each, click.Option))
    return {
        (record[0], each.help or ""): max(each.opts, key=len)
        for each in options
        if (record := each.get_help_record(context))
    }


def section(name, command, explained):
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    usage = [piece for each in arguments for piece in each.get_usage_pieces(click.Context(command))]
    level = "##" if name.count(" ") < 2 else "###"
    parts = [f"{level} `{' '.join([name, *usage])}`", *paragraphs(command)]
    flags, chat_flags = flags_of(command), flags_of(load(CHAT))
    new = [flag for flag in flags if flag not in explained]
    shared = [flag for flag in flags if flag in explained]
    named = [f"`{flags[flag]}`" for flag in shared]
    if all(flag in shared for flag in chat_flags if chat_flags[flag] != "--version"):
        named = [f"`{flags[flag]}`" for flag in shared if flag not in chat_flags]
        named.append("the flags of `greenbook`")
    if named:
        parts.append(f"It takes {', '.join(named)}.")
    if new:
        parts.append(columns(new))
    explained.update(new)
    return parts


def paragraphs(command):
    for text in cleandoc(command.help or "").split("\n\n"):
        yield f"```text\n{text[2:]}\n```" if text.startswith("\b") else text


def columns(rows):
    lines = (
        f"{left:<27} {right}" if len(left) <= 27 else f"{left}\n{'':<27} {right}"
        for left, right in rows
    )
    return "\n".join(["```text", *map(str.rstrip, lines), "```"])


def reference():
    parts = [INTRO]
    for title, for_data in (("In a chat", False), ("In a chat about data", True)):
        rows = [(e.usage, e.summary) for e in COMMANDS.values() if e.is_for_data == for_data]
        parts += [f"## {title}", columns(rows)]
    explained = set()
    for name, command in commands():
        parts += section(name, command, explained)
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference())
