"""The slash commands that need the bot."""

from greenbook.agent import TextEntry
from greenbook.core.errors import InputError
from greenbook.core.protocol import Command, Output
from greenbook.core.tables import markdown_table
from greenbook.engine.compact import summarise
from greenbook.engine.seat import Seat
from greenbook.logbook.branch import Branch

_ROWS_SHOWN = 100


async def run_command(seat: Seat, branch: Branch, command: Command) -> Output:
    seat.recall_results(branch)
    match command.name:
        case "check":  # that the seat exists is the answer
            return Output("")
        case "compact":
            await seat.get_ready()
            model = seat.bot.model
            return Output(await summarise(branch, model, seat.window.size(model), command.argument))
        case "result":
            return _result(seat, command.argument)
        case other:
            raise ValueError(f"The engine has no command '{other}'.")


def _result(seat: Seat, result_id: str) -> Output:
    stored = seat.bot.store.ids()
    if not stored:
        raise InputError("No tool has stored a result in this chat.")
    entry = seat.bot.store.get(result_id or stored[-1])
    if isinstance(entry, TextEntry):
        return Output(entry.text, markdown=entry.content_type == "text/markdown")
    table = entry.arrow.slice(0, _ROWS_SHOWN)
    rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
    total = entry.arrow.num_rows
    count = (
        f"{total:,} rows" if total <= _ROWS_SHOWN else f"The first {_ROWS_SHOWN} of {total:,} rows"
    )
    return Output(f"{markdown_table(table.column_names, list(rows))}\n\n{count}", markdown=True)
