"""`greenbook templates`"""

import click

from greenbook.chat.terminal import notices
from greenbook.core.config.templates import (
    existing_file,
    load_template,
    template_names,
    templates_folder,
)
from greenbook.core.errors import GreenbookError, InputError
from greenbook.core.text.decoding import read_text
from greenbook.core.text.printable import one_line, printable

_name = click.argument("name", metavar="TEMPLATE")


@click.group(invoke_without_command=True)
@click.pass_context
def templates(context: click.Context) -> None:
    """The prompts that --save keeps, and -t uses."""
    if context.invoked_subcommand is None:
        context.invoke(list_)


@templates.command("list")
def list_() -> None:
    """List the templates."""
    if not (names := template_names()):
        notices.note("No templates yet. Make one: greenbook --save fr 'In French: $input'")
    width = max(map(len, names), default=0)
    for name in names:
        try:
            template = load_template(name)
        except InputError as error:
            notices.warn(str(error))
        else:
            summary = one_line(template.prompt or template.system or template.model or "")
            print(f"{name:<{width}}  {summary}".rstrip())


@templates.command()
@_name
def show(name: str) -> None:
    """Print a template's file."""
    print(printable(read_text(existing_file(name)).removesuffix("\n")))


@templates.command()
@_name
def edit(name: str) -> None:
    """Open a template in $VISUAL or $EDITOR."""
    try:
        click.edit(filename=str(existing_file(name)))
    except click.ClickException as error:
        raise GreenbookError(f"{error.message.rstrip('.')}. Check $VISUAL and $EDITOR.") from error
    load_template(name)  # reports a mistake now, and not at the next use


@templates.command()
@_name
def remove(name: str) -> None:
    """Delete a template."""
    existing_file(name).unlink()
    notices.note(f"Removed {name}.")


@templates.command()
def path() -> None:
    """Print the folder that holds the templates."""
    print(printable(str(templates_folder())))
