"""Finding the command. Any words that name none are a question."""

from importlib import import_module

import click

from greenbook.core.errors import ExitStatus, InputError

SUBCOMMANDS = {
    "chats": "List, show, search, export, import, rename and delete chats.",
    "models": "List the models that work here, or download the local one.",
    "doctor": "Check the set-up.",
    "completion": "Print the completion script for bash, zsh or fish.",
    "demo": "Run four turns with the mock model.",
}
CHAT = "chat"
_SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 100}


def load(name: str) -> click.Command:
    command: click.Command = getattr(import_module(f"greenbook.cli.{name}"), name)
    return command


def run(arguments: list[str]) -> int:
    if arguments and arguments[0] in SUBCOMMANDS:
        name, *arguments = arguments
        command, program = load(name), f"greenbook {name}"
    else:
        command, program = load(CHAT), "greenbook"
    try:
        with command.make_context(program, arguments, **_SETTINGS) as context:  # type: ignore[arg-type]
            return int(command.invoke(context) or ExitStatus.COMPLETE)
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message(), err=True)
        return ExitStatus.BAD_INPUT
    except click.UsageError as error:
        path = error.ctx.command_path if error.ctx else program
        raise InputError(
            f"{error.format_message()} See `{path} --help`. A -- first makes it a question."
        ) from error
