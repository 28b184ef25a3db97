"""Commands for help, for leaving, and for the chat's own settings."""

import sys
from textwrap import fill

from greenbook.chat.terminal import notices
from greenbook.chat.terminal.commands.registry import command, offered
from greenbook.chat.terminal.state import ReplState
from greenbook.chat.terminal.style import size_of
from greenbook.core.errors import InputError
from greenbook.core.logbook.store import ChatInfo

KEYS = """\
@path attaches a file or a folder. !command runs it and offers its output.
Enter sends. Alt-Enter or Ctrl-J adds a line. Ctrl-X Ctrl-E opens $EDITOR.
Tab completes. Ctrl-R searches what you typed. Ctrl-C stops a reply. Ctrl-D leaves."""


@command("/help")
def help_(state: ReplState, argument: str) -> None:
    """List the commands and keys."""
    commands = offered(state).values()
    width = max(len(each.usage) for each in commands)
    columns = size_of(sys.stderr).columns
    indent = " " * (width + 2 if columns >= 70 else 4)
    for each in commands:
        first = f"{each.usage:<{width}}  " if columns >= 70 else f"{each.usage}  "
        notices.say(fill(each.summary, columns - 1, initial_indent=first, subsequent_indent=indent))
    notices.note("\n".join(fill(line, columns - 1) for line in KEYS.splitlines()))


@command("/quit")
def quit_(state: ReplState, argument: str) -> None:
    """Leave. The chat is already saved."""
    raise EOFError


@command("/new [NAME]")
def new(state: ReplState, name: str) -> None:
    """Start a new chat with the same model and system prompt."""
    if name and state.record.find(name):
        raise InputError(f"There is a chat '{name}' already. Open it with /resume {name}.")
    old = state.record.chat
    state.open(ChatInfo(name=name or None, model=old.model, system=old.system, bot=old.bot))
    notices.note("New chat.")


@command("/model [MODEL]")
def model(state: ReplState, name: str) -> None:
    """Show the model, or switch to another and keep the chat."""
    if name:
        state.switch(model=state.session.choose(name).name)
    notices.note(f"Model: {state.session.setup().model.name}")


@command("/system [TEXT]")
def system(state: ReplState, text: str) -> None:
    """Show or set the system prompt. `/system none` removes it."""
    if text:
        state.record.change(system=None if text == "none" else text)
    notices.note(f"System prompt: {state.record.chat.system or '(none)'}")
