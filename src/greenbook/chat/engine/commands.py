"""The slash commands that need the bot."""

from contextlib import suppress
from pathlib import Path

from pydantic_core import to_json

from greenbook.agent import TextEntry, summarise
from greenbook.bots.chat import ChatBot
from greenbook.bots.tables import view
from greenbook.chat.engine import results
from greenbook.chat.engine.runtime import BotRuntime
from greenbook.chat.protocol import Command, Output
from greenbook.core.errors import GreenbookError
from greenbook.core.logbook.branch import Branch


async def run_command(runtime: BotRuntime, branch: Branch, command: Command) -> Output:
    store, argument = runtime.chat.results, command.argument
    match command.name:
        case "check":  # making the runtime would have raised any error in the setup
            return Output()
        case "tools":
            await runtime.toolbox.open()
            return Output(runtime.toolbox.listing(runtime.bot.tool_names))
        case "window":
            with suppress(GreenbookError):  # the turn meets the same fault, and reports it
                await runtime.window.ask_server(runtime.bot.model)
            return Output(str(runtime.window.size(runtime.bot.model) or ""))
        case "compact":
            await runtime.get_ready()
            model = runtime.bot.model
            await runtime.window.ask_server(model)
            size = runtime.window.size(model)
            ask = ChatBot(model, context_window=size).ask
            return Output(await summarise(branch, ask, size, argument))
        case "rows":
            rows = store.get_arrow(argument).to_pylist()
            return Output(to_json(rows, inf_nan_mode="null", bytes_mode="hex").decode())
        case "result":
            entry = results.entry_named(store, argument)
            if isinstance(entry, TextEntry):
                return Output(entry.text, markdown=entry.content_type == "text/markdown")
            return Output(view=view(entry, results.ROWS_ON_SCREEN))
        case "table":
            return Output(view=view(results.latest_table(store), results.ROWS_ON_SCREEN))
        case "rows-behind" | "keep" | "panel":
            return await results.about_last_answer(runtime, command.name, argument)
        case "check-destination":
            results.check_destination(runtime.bot, Path(argument))
            return Output()
        case "save" | "save-wide":
            result_id, _, path = argument.partition(":")
            entry = results.latest_table(store, result_id)
            results.save(entry, Path(path), wide=command.name == "save-wide")
            return Output()
        case other:
            raise ValueError(f"The engine has no command '{other}'.")
