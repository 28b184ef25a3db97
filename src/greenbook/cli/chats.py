"""`greenbook chats`"""

from pathlib import Path

import click

from greenbook.core.errors import InputError
from greenbook.core.printable import one_line, printable_json
from greenbook.core.turn import local_time
from greenbook.logbook.drafts import unfinished
from greenbook.logbook.store import Logbook
from greenbook.terminal import notices


@click.group()
def chats() -> None:
    """The logbook. CHAT is a name, or the key in the first column of the list."""


@chats.command("list")
@click.option("-n", "--limit", type=click.IntRange(0), default=50, help="How many; 0 for all.")
def list_(limit: int) -> None:
    """List chats, the latest first."""
    with Logbook.open() as book:
        found = book.chats(limit and limit + 1)
        shown = found[: limit or None]
        width = max((len(one_line(chat.label, 200)) for chat in shown), default=0)
        for chat in shown:
            label, turns = one_line(chat.label, 200), len(book.branch(chat))
            print(
                f"{label:<{width}}  {local_time(chat.updated_at)}  {turns:>4} "
                f"{'turn ' if turns == 1 else 'turns'}  {one_line(chat.title)}"
            )
    if len(found) > len(shown):
        notices.note(f"These are the latest {limit}. -n 0 lists them all.")
    elif not found:
        notices.note("No chats yet.")


@chats.command()
@click.argument("reference", metavar="CHAT")
def show(reference: str) -> None:
    """Print a chat."""
    from greenbook.terminal.replay import show_turns

    with Logbook.open() as book:
        chat = book.chat(reference)
        show_turns([*book.branch(chat), *unfinished(book, chat)], chat.system)


@chats.command()
@click.argument("reference", metavar="CHAT")
@click.option("--format", "kind", type=click.Choice(["json"]), default="json")
def export(reference: str, kind: str) -> None:
    """Write a chat to stdout."""
    from greenbook.logbook.exchange.messages import to_document

    with Logbook.open() as book:
        chat = book.chat(reference)
        print(printable_json(to_document(chat, [*book.branch(chat), *unfinished(book, chat)])))


@chats.command("import")
@click.argument("file", type=Path)
@click.option("--name", help="A name for the chat.")
def import_(file: Path, name: str | None) -> None:
    """Add the chats in a file."""
    from greenbook.logbook.exchange.importing import add_chat, read_chats

    found = read_chats(file)
    if name and len(found) > 1:
        raise InputError(f"{file} holds {len(found)} chats, so leave out --name.")
    with Logbook.open(write=True) as book, book.writing():
        added = [chat for imported in found if (chat := add_chat(book, imported, name))]
    for chat in added:
        print(one_line(chat.label, 200))
    notices.note(f"Imported {len(added)}; {len(found) - len(added)} already in the logbook.")
