"""Asking again, and going on."""

from greenbook.core.errors import InputError
from greenbook.core.turn import Ending
from greenbook.terminal.commands.registry import command
from greenbook.terminal.desk import Desk

GO_ON = "Continue from exactly where your last reply stopped, without repeating any of it."


@command("/retry")
def retry(desk: Desk, argument: str) -> None:
    """Ask the last question again. The earlier reply stays on a branch."""
    turn = desk.turn_at("")
    if turn.question is None:
        raise InputError("The last turn has no question to ask again.")
    desk.replace(turn, turn.question)


@command("/continue")
def continue_(desk: Desk, argument: str) -> None:
    """Have the model go on with a reply that stopped short."""
    turn = desk.turn_at("")
    if not turn.reply and turn.ending is not Ending.COMPLETE:
        retry(desk, "")
    else:
        desk.send(GO_ON)
