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
# Release 0.1.0 took these as a question's first word, as in `greenbook memory leaks in C`. So words
# that do not parse as one of these commands are still a question.
_ALSO_QUESTIONS = frozenset({"memory", "serve", "templates"})


class _UsageError(InputError):
    pass


def load(name: str) -> "click.Command":
    command: click.Command = getattr(import_module(f"greenbook.cli.{name}"), name)
    return command


def run(arguments: list[str]) -> int:
    if arguments[:2] == ["metrics", "ask"] and (status := _ask_quickly(arguments[2:])) is not None:
        return status
    as_command = None
    if arguments and arguments[0] in SUBCOMMANDS:
        name, *rest = arguments
        try:
            return _run_with_click(load(name), f"greenbook {name}", rest)
        except _UsageError as error:
            if name not in _ALSO_QUESTIONS:
                raise
            as_command = error
    from greenbook.chat.warm import connect

    connect.dial_ahead()  # the engine forks while this process imports the rest
    from greenbook.cli.flags import quick_flags

    flags = quick_flags(arguments)
    if arguments and os.isatty(0) and os.isatty(1):
        from greenbook.cli.hints import refuse_mistaken_command

        refuse_mistaken_command(arguments, flags)
    if flags is None:
        try:
            return _run_with_click(load(CHAT), "greenbook", arguments)
        except _UsageError as error:
            raise as_command or error from None  # the words are not a valid question either
    from greenbook.cli.converse import converse

    return converse(flags)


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


def _run_with_click(command: "click.Command", program: str, arguments: list[str]) -> int:
    import click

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
        raise _UsageError(
            f"{error.format_message()} See `{path} --help`. A -- first makes it a question."
        ) from error
