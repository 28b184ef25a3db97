"""The interactive chat."""

from __future__ import annotations

import os
import sqlite3
import sys

from greenbook.chat.terminal import keyboard, notices
from greenbook.chat.terminal.early_prompt import early_prompt
from greenbook.chat.terminal.state import ReplState
from greenbook.chat.terminal.style import can_draw
from greenbook.core import __version__
from greenbook.core.errors import GreenbookError
from greenbook.core.logbook.database import damaged
from greenbook.core.text.decoding import from_system
from greenbook.core.turn import Turn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from greenbook.chat.terminal.line import InputLine


def chat(state: ReplState, first_question: str = "") -> None:
    state.session.prepare()
    notices.note(f"Greenbook {__version__} · {state.record.chat.model} · /help")
    state.replay()
    if first_question:
        with keyboard.bracketed_paste():
            state.send(first_question)
    with early_prompt() as typed:
        from greenbook.chat.terminal.prompt import PlainPrompt, Prompt

        prompt = Prompt(state) if can_draw(sys.stdin) else PlainPrompt()
    if isinstance(prompt, Prompt):
        prompt.take_over("".join(typed))
    hinted = None
    while True:
        try:
            edited, state.editing = state.editing, None
            offer = None if edited else state.turn_with_choices()
            if offer and offer != hinted:
                notices.note("Enter accepts the first choice.")
            hinted = offer
            line = prompt.read(edited.question or "" if edited else "")
            if line.text.strip():
                try:
                    _handle_line(state, line, edited)
                finally:
                    state.record.remember_input(
                        from_system(line.text), typed=line.marks_were_typed()
                    )
            # An Enter that was pressed while waiting confirms nothing, since no choice had shown.
            elif offer and not prompt.was_typed_ahead and offer == state.turn_with_choices():
                with keyboard.bracketed_paste():
                    state.send("1")
        except KeyboardInterrupt:
            continue
        except EOFError:
            return
        except GreenbookError as error:
            notices.error(str(error))
        except sqlite3.DatabaseError as error:
            notices.error(str(damaged(state.record.on_disk.path, error)))


def _is_meant(mention: str) -> bool:
    """A bare word, such as @private, may be a tag or a person that only shares a folder's name."""
    if "/" in mention or not os.path.isdir(os.path.expanduser(mention)):  # noqa: PTH111, PTH112
        return True
    return keyboard.ask(f"Attach the folder {mention}/ and send its files?", "[y/N]") == "y"


def _attach_mentions(state: ReplState, line: InputLine) -> None:
    state.attach([name for name in line.mentions() if _is_meant(name)])
    for word in line.other_mentions():
        from greenbook.chat.terminal.path_warnings import near_path

        if word and (warning := near_path(word)):
            notices.warn(warning)


def _handle_line(state: ReplState, line: InputLine, edited: Turn | None) -> None:
    text = from_system(line.text)
    if line.opens_with("!") and text[1:].strip():
        from greenbook.chat.terminal.shell import run_and_offer

        run_and_offer(state, text[1:].strip())
        return
    from greenbook.chat.terminal import commands

    with keyboard.bracketed_paste():
        if line.opens_with("/") and (found := commands.parse(text)):
            command, argument = found
            if command.usage.endswith("[QUESTION]"):
                _attach_mentions(state, line)
            command.run(state, argument)
            return
        if not edited and line.opens_with(text[0]):
            commands.refuse_bare_word(text)
        _attach_mentions(state, line)
        if edited:
            state.replace(edited, text)
        else:
            state.send(text)
