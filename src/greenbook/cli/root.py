"""Finds and runs the subcommand. Words that name no subcommand are a question."""

import os
from importlib import import_module

from greenbook.core.errors import ExitStatus, InputError

TYPE_CHECKING = False
if TYPE_CHECKING:
    import click

SUBCOMMANDS = {
    "chats": "List, show, search, export, import, rename and delete chats.",
    "memory": "Add, list and forget what every chat is told.",
    "metrics": "Draft, list, check and compute metrics.",
    "serve": "Serve a bot to OpenAI, AG-UI or MCP clients.",
    "models": "List the models that work here, or download the local one.",
    "templates": "List, show, edit and remove prompt templates.",
    "engine": "Show or stop the warm engine.",
    "doctor": "Check the set-up.",
    "completion": "Print the completion script for bash, zsh or fish.",
    "demo": "Run four turns with the mock model.",
}
CHAT = "chat"


def load(name: str) -> "click.Command":
    command: click.Command = getattr(import_module(f"greenbook.cli.{name}"), name)
    return command


def run(arguments: list[str]) -> int:
    if arguments[:2] == ["metrics", "ask"] and (status := _ask_quickly(arguments[2:])) is not None:
        return status
    if arguments and arguments[0] in SUBCOMMANDS:
        return _run_with_click(arguments[0], arguments[1:])
    from greenbook.chat.warm import connect

    connect.dial_ahead()  # the engine forks while this process imports the rest
    from greenbook.cli.flags import quick_flags

    if arguments and os.isatty(0) and os.isatty(1):
        refuse_misspelt_command(arguments)
    if (flags := quick_flags(arguments)) is None:
        return _run_with_click(CHAT, arguments)
    from greenbook.cli.converse import converse

    return converse(flags)


def refuse_misspelt_command(arguments: list[str]) -> None:
    """A word near a command's name, alone or before one of its verbs, is not meant for a model."""
    first, *rest = arguments
    if first.startswith("-") or " " in first:
        return
    from difflib import get_close_matches

    for name in get_close_matches(first.lower(), [*SUBCOMMANDS, "help", "version"], 1, 0.85):
        if not rest or (name in SUBCOMMANDS and rest[0] in getattr(load(name), "commands", ())):
            meant = " ".join([name if name in SUBCOMMANDS else f"--{name}", *rest[:1]])
            raise InputError(
                f"There is no command '{first}', and nothing was sent. Did you mean "
                f"`greenbook {meant}`? To ask a model, put -- before the question."
            )


def _ask_quickly(arguments: list[str]) -> int | None:
    """Run `metrics ask` without importing click. Return None if the arguments need click."""
    from greenbook.chat.warm import DATA_PARENT, connect

    connect.dial_ahead(DATA_PARENT)
    from greenbook.cli.flags import quick_ask_flags

    if not (found := quick_ask_flags(arguments)):
        return None
    from greenbook.chat.protocol import ASK_CATALOG, ASK_FILE
    from greenbook.cli.converse import converse_about

    catalog, data, flags = found
    return converse_about(ASK_FILE if data else ASK_CATALOG, data or catalog, flags)


def _run_with_click(name: str, arguments: list[str]) -> int:
    import click

    command, program = load(name), "greenbook" if name == CHAT else f"greenbook {name}"
    try:
        with command.make_context(
            program, arguments, help_option_names=["-h", "--help"], max_content_width=100
        ) as context:
            return int(command.invoke(context) or ExitStatus.COMPLETE)
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message(), err=True)
        return ExitStatus.BAD_INPUT
    except click.UsageError as error:
        path = error.ctx.command_path if error.ctx else program
        raise InputError(
            f"{error.format_message()} See `{path} --help`. "
            "If this was a question, put -- before it."
        ) from error
