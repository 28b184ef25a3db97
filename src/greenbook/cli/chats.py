"""`greenbook chats`"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import click

from greenbook.chat.terminal import notices
from greenbook.core.errors import ExitStatus, InputError
from greenbook.core.logbook.changes import preview
from greenbook.core.logbook.database import BUSY_SECONDS, LockedError, NotWritableError
from greenbook.core.logbook.drafts import unfinished
from greenbook.core.logbook.store import ChatInfo, Logbook, check_unused, checked_name
from greenbook.core.logbook.writer import Writer
from greenbook.core.records import replace
from greenbook.core.text.decoding import from_system
from greenbook.core.text.printable import one_line, printable_json
from greenbook.core.turn import Turn, local_time

_BRIEF_WAIT = 0.5  # seconds, for another process's lock


@click.group()
@click.option(
    "--logbook",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Use this file, such as a service's, in place of your own logbook.",
)
@click.pass_context
def chats(context: click.Context, logbook: Path | None) -> None:
    """The logbook. CHAT is a name, or the key in the first column of the list."""
    if str(logbook).startswith(("postgres:", "postgresql:")):
        raise InputError("This command reads only files. For chats in Postgres, use GET /chats.")
    if logbook and not logbook.exists() and context.invoked_subcommand != "import":
        raise InputError(f"There is no file {logbook}. Check the path given to --logbook.")
    context.obj = logbook


@chats.command("list")
@click.option("-n", "--limit", type=click.IntRange(0), default=50, help="How many; 0 for all.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
def list_(limit: int, as_json: bool) -> None:
    """List chats, the latest first."""
    with _reading() as book:
        found = book.chats(limit and limit + 1)
        shown = found[: limit or None]
        rows = [(chat, len(book.branch(chat))) for chat in shown]
    if as_json:
        print(printable_json([_described(chat) | {"turns": turns} for chat, turns in rows]))
    else:
        width = max((len(one_line(chat.label, 200)) for chat in shown), default=0)
        for chat, turns in rows:
            print(
                f"{one_line(chat.label, 200):<{width}}  {local_time(chat.updated_at)}  {turns:>4} "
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
    from greenbook.chat.terminal.replay import show_turns

    chat, turns = _whole_chat(reference)
    show_turns(turns, chat.system)


@chats.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("text", nargs=-1, required=True)
@click.option("--limit", type=click.IntRange(1, 10_000), default=20, help="How many hits.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
def search(text: tuple[str, ...], limit: int, as_json: bool) -> None:
    """Search all chats, undone branches too. Any text will do."""
    from greenbook.chat.terminal.replay import show_hits
    from greenbook.core.logbook.search import search as find

    with _reading() as book:
        hits = find(book, from_system(" ".join(text)), limit)
    if not as_json:
        show_hits(hits)
        return
    found = [
        _described(hit.chat)
        | {
            "turn": hit.turn and hit.turn.number,
            "asked_at": hit.turn and hit.turn.asked_at,
            "undone": hit.is_undone,
            "snippet": "".join(hit.snippet),
        }
        for hit in hits
    ]
    print(printable_json(found))


@chats.command()
@click.argument("reference", metavar="CHAT")
@click.option("--format", "kind", type=click.Choice(["json", "markdown", "html"]), default="json")
def export(reference: str, kind: str) -> None:
    """Write a chat's current branch to stdout."""
    from greenbook.chat.terminal.export import exported

    print(exported(*_whole_chat(reference), kind))


@chats.command("import")
@click.argument("file", type=Path)
@click.option("--name", help="A name for the chat.")
def import_(file: Path, name: str | None) -> None:
    """Add chats from JSON or JSON Lines messages, llm, aichat, ChatGPT or Claude."""
    from greenbook.core.logbook.exchange.formats import read_chats
    from greenbook.core.logbook.exchange.importing import add_chats, staged

    name = None if name is None else checked_name(from_system(name))
    try:
        with (
            notices.JobProgress() as progress,
            staged(read_chats(file, partial(progress.show, "Reading"))) as found,
        ):
            if name and found.count > 1:
                raise InputError(f"{file} holds {found.count} chats, so leave out --name.")
            with _writing() as book:
                report = partial(progress.show, "Importing", total=found.turns)
                results = add_chats(book, found, name, report)
    except (KeyboardInterrupt, NotWritableError):
        notices.warn("The import is unfinished. Run it again to add the rest; nothing comes twice.")
        raise
    changed = [added for added in results if added.is_new or added.turns]
    for added in changed:
        print(one_line(added.chat.label, 200))
        if added.is_branch:
            notices.note(f"{added.chat.label} went on here too. Its new turns are in /branches.")
    new = sum(added.is_new for added in changed)
    notices.note(
        f"Chats: {new} new, {len(changed) - new} grown, {found.count - len(changed)} already in "
        f"the logbook. Turns added: {sum(added.turns for added in changed)}."
    )
    if changed and found.left_out:
        notices.warn(f"Tool calls, reasoning and media left out: {found.left_out}.")


@chats.command()
@click.argument("reference", metavar="CHAT")
@click.argument("name")
def rename(reference: str, name: str) -> None:
    """Give a chat a new name."""
    name = checked_name(from_system(name))
    with _writing() as book, book.writing():
        chat = book.chat(from_system(reference))
        check_unused(name, chat, book.find(name))
        book.update(chat, name=name)
    notices.note(f"{chat.label} is now {name}.")


@chats.command()
@click.argument("references", metavar="CHAT...", nargs=-1, required=True)
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
def delete(references: tuple[str, ...], yes: bool) -> int:
    """Erase chats, with their branches, attachments and input history."""
    from greenbook.chat.terminal.keyboard import ask
    from greenbook.core.logbook.delete import delete_chats

    with _writing() as book:
        targets = list(dict.fromkeys(book.chat(from_system(each)) for each in references))
        named = ", ".join(f"{chat.label} ({one_line(chat.title, 40)})" for chat in targets)
        if not yes and ask(f"Delete {named} for good?", "[y/N]") == "n":
            notices.note("Nothing was deleted.")
            return ExitStatus.FAILED
    with _writing() as book, notices.JobProgress() as progress:  # more may have been spooled since
        delete_chats(book, targets, progress.show)
    notices.note(f"Deleted {', '.join(chat.label for chat in targets)}.")
    return ExitStatus.COMPLETE


@contextmanager
def _caught_up() -> Iterator[Writer]:
    """Open the logbook. It is written to only if turns are waiting in its spool."""
    with closing(Writer(click.get_current_context().obj)) as writer, writer.book:
        if writer.waiting():
            writer.catch_up(_BRIEF_WAIT)
        else:
            writer.open_for_reading()
        yield writer


@contextmanager
def _reading() -> Iterator[Logbook]:
    with _caught_up() as writer:
        if writer.last_error:
            notices.warn(
                f"The turns that wait in {writer.spool.folder} are left out. {writer.last_error}"
            )
        yield writer.book


@contextmanager
def _writing() -> Iterator[Logbook]:
    with closing(Writer(click.get_current_context().obj)) as writer, writer.book:
        try:
            with writer.transaction(_BRIEF_WAIT):
                pass
        except LockedError as error:
            notices.note(f"{error} Waiting for up to {BUSY_SECONDS} s.")
            with writer.transaction(BUSY_SECONDS):
                pass
        yield writer.book


def _whole_chat(reference: str) -> tuple[ChatInfo, list[Turn]]:
    """Return a chat and its current branch, including unfinished and spooled turns."""
    reference = from_system(reference)
    with _caught_up() as writer:
        chat = writer.find(reference) or writer.book.chat(reference)
        book = preview(writer.book, chat, writer.waiting()) if writer.last_error else writer.book
        chat = book.stored(chat) or replace(chat, id=0)
        return chat, [*book.branch(chat), *unfinished(book, chat)]


def _described(chat: ChatInfo) -> dict[str, object]:
    shown = ("key", "name", "title", "model", "created_at", "updated_at")
    return {"chat": chat.label} | {name: getattr(chat, name) for name in shown}
