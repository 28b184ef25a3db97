"""`greenbook chats`"""

from pathlib import Path

import click

from greenbook.core.decoding import from_system
from greenbook.core.errors import ExitStatus, InputError
from greenbook.core.printable import one_line, printable, printable_json
from greenbook.core.turn import local_time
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
    from greenbook.logbook.drafts import unfinished
    from greenbook.terminal.replay import show_turns

    with Logbook.open() as book:
        chat = book.chat(from_system(reference))
        show_turns([*book.branch(chat), *unfinished(book, chat)], chat.system)


@chats.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("text", nargs=-1, required=True)
@click.option("--limit", type=click.IntRange(1, 10_000), default=20, help="How many hits.")
def search(text: tuple[str, ...], limit: int) -> None:
    """Search all chats, undone branches too. Any text will do."""
    from greenbook.logbook.search import search as find
    from greenbook.terminal.hits import show_hits

    with Logbook.open() as book:
        show_hits(find(book, from_system(" ".join(text)), limit))


@chats.command()
@click.argument("reference", metavar="CHAT")
@click.option("--format", "kind", type=click.Choice(["json", "markdown", "html"]), default="json")
def export(reference: str, kind: str) -> None:
    """Write a chat's current branch to stdout."""
    from greenbook.logbook.drafts import unfinished

    with Logbook.open() as book:
        chat = book.chat(from_system(reference))
        turns = [*book.branch(chat), *unfinished(book, chat)]
    if kind == "json":
        from greenbook.logbook.exchange.messages import to_document

        print(printable_json(to_document(chat, turns)))
    elif kind == "markdown":
        from greenbook.logbook.exchange.markdown import to_markdown

        print(printable(to_markdown(chat, turns)))
    else:
        from greenbook.terminal.chat_page import chat_page

        print(chat_page(chat, turns))


@chats.command("import")
@click.argument("file", type=Path)
@click.option("--name", help="A name for the chat.")
def import_(file: Path, name: str | None) -> None:
    """Add chats from JSON or JSON Lines messages, llm, aichat or ChatGPT."""
    from greenbook.logbook.exchange.formats import read_chats
    from greenbook.logbook.exchange.importing import add_chats

    name = None if name is None else _checked_name(name)
    found = read_chats(file, _load_yaml)
    if name and len(found) > 1:
        raise InputError(f"{file} holds {len(found)} chats, so leave out --name.")
    with Logbook.open(write=True) as book:
        changed = [added for added in add_chats(book, found, name) if added.is_new or added.turns]
    for added in changed:
        print(one_line(added.chat.label, 200))
        if added.is_aside:
            notices.note(f"{added.chat.label} went on here too. Its new turns are in /branches.")
    new = sum(added.is_new for added in changed)
    notices.note(
        f"Chats: {new} new, {len(changed) - new} grown, {len(found) - len(changed)} already in the "
        f"logbook. Turns added: {sum(added.turns for added in changed)}."
    )
    if changed and (left_out := sum(chat.left_out for chat in found)):
        notices.warn(f"Tool calls, reasoning and media left out: {left_out}.")


@chats.command()
@click.argument("reference", metavar="CHAT")
@click.argument("name")
def rename(reference: str, name: str) -> None:
    """Give a chat a new name."""
    name = _checked_name(name)
    with Logbook.open(write=True) as book, book.writing():
        chat = book.chat(from_system(reference))
        if (other := book.find(name)) and other.id != chat.id:
            raise InputError(f"There is a chat '{name}' already. Choose another name.")
        book.update(chat, name=name)
    notices.note(f"{chat.label} is now {name}.")


@chats.command()
@click.argument("references", metavar="CHAT...", nargs=-1, required=True)
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
def delete(references: tuple[str, ...], yes: bool) -> int:
    """Erase chats, with their branches, attachments and input history."""
    from greenbook.logbook.delete import delete_chats
    from greenbook.terminal.keyboard import ask

    with Logbook.open(write=True) as book:
        doomed = list(dict.fromkeys(book.chat(from_system(each)) for each in references))
        named = ", ".join(f"{chat.label} ({one_line(chat.title, 40)})" for chat in doomed)
        if not yes and ask(f"Delete {named} for good?", "[y/N]") == "n":
            notices.note("Nothing was deleted.")
            return ExitStatus.FAILED
        delete_chats(book, doomed)
    notices.note(f"Deleted {', '.join(chat.label for chat in doomed)}.")
    return ExitStatus.COMPLETE


def _checked_name(name: str) -> str:
    name = from_system(name)
    if not name or name != one_line(name, 200):
        raise InputError("A name is one line of 1 to 200 characters, with no spare spaces.")
    return name


def _load_yaml(text: str) -> object:
    import yaml

    try:
        return yaml.load(text, yaml.BaseLoader)  # every value stays text, "yes" and "1.0" too
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from error
