"""Commands that open, search, rename, export and copy chats, and total their cost."""

import os
from collections.abc import Iterable
from pathlib import Path

from greenbook.chat.terminal import keyboard, notices
from greenbook.chat.terminal.commands.registry import command
from greenbook.chat.terminal.endings import dollars
from greenbook.chat.terminal.replay import show_hits, show_turns
from greenbook.chat.terminal.state import ReplState, numbered_turn
from greenbook.core.errors import InputError
from greenbook.core.logbook.costs import CostTotal, total, totals_by_month
from greenbook.core.logbook.search import search
from greenbook.core.paths import absolute
from greenbook.core.text.printable import one_line, printable
from greenbook.core.turn import local_time


def _chats(state: ReplState) -> Iterable[str]:
    return (chat.label for chat in state.record.on_disk.chats(500))


@command("/resume [CHAT]", _chats)
def resume(state: ReplState, reference: str) -> None:
    """Open another chat, by its name or from a searchable list."""
    from greenbook.chat.terminal.picker import pick_chat

    on_disk = state.record.on_disk
    if (
        chat := (state.record.find(reference) or on_disk.chat(reference))
        if reference
        else pick_chat(on_disk)
    ):
        state.open(chat)
        notices.note(f"{one_line(chat.label)} · {state.session.setup().model.name}")
        state.replay()


@command("/search TEXT")
def search_(state: ReplState, text: str) -> None:
    """Search all chats, undone branches too."""
    if not text:
        raise InputError("Say what to look for: /search TEXT")
    show_hits(search(state.record.on_disk, text, limit=10))


@command("/show [N]")
def show(state: ReplState, argument: str) -> None:
    """Show the last turn, or turn N. `/show CHAT N` shows a turn of another chat."""
    record = state.record
    reference, _, number = argument.rpartition(" ")
    branch = record.on_disk.branch(record.on_disk.chat(reference)) if reference else record.branch()
    turn = numbered_turn(branch, number)
    about = (f"Turn {turn.number}", turn.asked_at and local_time(turn.asked_at), turn.model)
    notices.note(" · ".join(filter(None, about)))
    show_turns([turn])


@command("/rename NAME")
def rename(state: ReplState, name: str) -> None:
    """Give this chat a name, for --chat and /resume."""
    if not name:
        raise InputError("Say what to call the chat: /rename NAME")
    state.record.rename(name)
    notices.note(f"This chat is now {name}.")


@command("/export FILE")
def export(state: ReplState, argument: str) -> None:
    """Write this branch of the chat to a .md, .html or .json file."""
    from greenbook.chat.terminal.export import FORMAT_OF_SUFFIX, exported
    from greenbook.core.files.writing import output_file

    path = Path(absolute(argument.strip("\"'")))
    if not argument or path.suffix.lower() not in FORMAT_OF_SUFFIX:
        raise InputError("Name a file that ends in .md, .html or .json, as in /export chat.md")
    if not (turns := list(state.record.branch())):
        raise InputError("This chat has no turns yet.")
    if os.path.lexists(path) and keyboard.ask(f"Replace {path}?", "[y/N]") != "y":
        raise InputError("Nothing was written.")
    text = exported(state.record.chat, turns, FORMAT_OF_SUFFIX[path.suffix.lower()])
    with output_file(path) as file:
        file.write(f"{text}\n".encode())
    notices.note(f"Saved {path}.")


@command("/copy [N]")
def copy_(state: ReplState, number: str) -> None:
    """Copy the last reply, or its Nth code block."""
    from greenbook.chat.terminal.clipboard import copy
    from greenbook.core.text.markdown import code_blocks

    if not (text := state.turn_at("").reply):
        raise InputError("The last turn has no reply to copy.")
    if number:
        blocks = code_blocks(text)
        if not (number.isdecimal() and 1 <= int(number) <= len(blocks)):
            raise InputError(f"There is no code block '{number}': the reply has {len(blocks)}.")
        text = blocks[int(number) - 1]
    notices.note(copy(printable(text)))  # it may well be pasted into a terminal


@command("/thinking [on|off]", lambda state: ("on", "off"))
def thinking(state: ReplState, choice: str) -> None:
    """Show or hide the model's reasoning."""
    if choice not in ("", "on", "off"):
        raise InputError("Write /thinking on or /thinking off.")
    state.display.shows_thinking = choice == "on" if choice else not state.display.shows_thinking
    notices.note(f"Reasoning is {'shown' if state.display.shows_thinking else 'hidden'}.")


@command("/cost [all]", lambda state: ("all",))
def cost(state: ReplState, scope: str) -> None:
    """Total this chat's tokens and cost. `all` totals every chat, by month and model."""
    record = state.record
    if not scope:
        notices.say(_in_words(total(record.active, record.chat)))
        return
    if scope != "all":
        raise InputError("Write /cost for this chat, or /cost all for every chat.")
    from greenbook.chat.terminal.tables import as_columns

    if rows := [_row(*each) for each in totals_by_month(record.on_disk)]:
        print(as_columns(["month", "model", "turns", "in", "out", "cost"], rows), end="")
    notices.say(f"All chats: {_in_words(total(record.on_disk))}")


def _row(month: str, model: str, used: CostTotal) -> list[str]:
    counts = (f"{count:,}" for count in (used.turns, used.input_tokens, used.output_tokens))
    at_least = "≥ " if used.priced_turns < used.turns else ""
    price = at_least + dollars(used.cost) if used.priced_turns else "unknown"
    return [month or "unknown", model or "unknown", *counts, price]


def _in_words(used: CostTotal) -> str:
    price = dollars(used.cost) if used.priced_turns else "no known price"
    if 0 < used.priced_turns < used.turns:
        price += f" ({used.turns - used.priced_turns} turns have no known price)"
    return (
        f"{used.turns} turns · {used.input_tokens:,} tokens in ({used.cached_tokens:,} cached), "
        f"{used.output_tokens:,} out · {price}"
    )
