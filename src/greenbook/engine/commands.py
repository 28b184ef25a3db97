"""The slash commands that need the bot."""

from greenbook.core.protocol import Command, Output
from greenbook.engine.seat import Seat
from greenbook.logbook.branch import Branch


async def run_command(seat: Seat, branch: Branch, command: Command) -> Output:
    match command.name:
        case "check":  # that the seat exists is the answer
            return Output("")
        case other:
            raise ValueError(f"The engine has no command '{other}'.")
