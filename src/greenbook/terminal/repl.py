"""The interactive chat."""

import sqlite3

from greenbook import __version__
from greenbook.core.decoding import from_system
from greenbook.core.errors import GreenbookError
from greenbook.logbook.database import damaged
from greenbook.terminal import commands, keyboard, notices
from greenbook.terminal.desk import Desk


def chat(desk: Desk, first_question: str = "") -> None:
    with keyboard.typing_ahead():
        desk.session.prepare()
        notices.note(f"Greenbook {__version__} · {desk.record.chat.model} · /help · Ctrl-D leaves")
        desk.replay()
        if first_question:
            desk.send(first_question)
        from greenbook.terminal.prompt import Prompt

        prompt = Prompt(desk)
        while True:
            try:
                _act(desk, from_system(prompt.read()))
            except KeyboardInterrupt:
                continue
            except EOFError:
                return
            except GreenbookError as error:
                notices.complain(str(error))
            except sqlite3.DatabaseError as error:
                notices.complain(str(damaged(desk.record.shelf.path, error)))


def _act(desk: Desk, line: str) -> None:
    if found := commands.parse(line):
        command, argument = found
        command.run(desk, argument)
    elif line.strip():
        desk.send(line)
