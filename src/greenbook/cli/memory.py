"""`greenbook memory`"""

import click

from greenbook.chat.terminal import notices
from greenbook.core.logbook import memories
from greenbook.core.logbook.store import Logbook
from greenbook.core.text.decoding import from_system
from greenbook.core.text.printable import printable, printable_json


@click.group()
def memory() -> None:
    """The short list of things that every chat is told."""


@memory.command()
@click.argument("text", nargs=-1, required=True)
def add(text: tuple[str, ...]) -> None:
    """Remember TEXT."""
    with Logbook.open(write=True) as book:
        print(f"Remembered as {memories.add(book, from_system(' '.join(text)))}.")


@memory.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print them as JSON.")
def list_(as_json: bool) -> None:
    """List the memories with their numbers."""
    with Logbook.open() as book:
        known = memories.listed(book)
    if as_json:
        print(printable_json([{"number": number, "text": text} for number, text in known.items()]))
    elif known:
        print(printable("\n".join(f"{number}. {text}" for number, text in known.items())))
    else:
        notices.note("No memories yet. Add one with `greenbook memory add TEXT`.")


@memory.command()
@click.argument("number", type=int, metavar="N")
def forget(number: int) -> None:
    """Forget memory N."""
    with Logbook.open(write=True) as book:
        print(printable(f"Forgot: {memories.forget(book, number)}"))
