"""Commands that show and save what the bot's tools did and stored."""

import json
import re
from pathlib import Path
from textwrap import indent

from greenbook.chat.protocol import Output
from greenbook.chat.terminal import keyboard, notices
from greenbook.chat.terminal.commands.registry import command
from greenbook.chat.terminal.endings import dollars
from greenbook.chat.terminal.reply import show_markdown, write
from greenbook.chat.terminal.state import ReplState
from greenbook.core.errors import InputError
from greenbook.core.paths import absolute
from greenbook.core.text.markdown import fenced
from greenbook.core.text.printable import printable

_DRAWN = (".html", ".png", ".svg")


@command("/trace")
def trace(state: ReplState, argument: str) -> None:
    """Show the last turn's tool calls, tokens and time."""
    turn = state.record.branch().last()
    if not turn or not turn.trace:
        raise InputError("There is no trace yet. Send a message first.")
    run = json.loads(turn.trace)
    for call in run.get("tool_calls", []):
        outcome = "ok" if call.get("success", True) else "failed"
        stored = f" → {call['result_id']}" if call.get("result_id") else ""
        arguments = json.dumps(call["args"], ensure_ascii=False)
        notices.say(
            f"{call['name']} {arguments}: {outcome}, {call.get('duration_ms', 0):.0f} ms{stored}"
        )
    usage = run.get("usage", {})
    notices.say(
        f"requests: {usage.get('requests', 0)} · tokens: {usage.get('input_tokens', 0)} in "
        f"({usage.get('cache_read_tokens', 0)} cached), {usage.get('output_tokens', 0)} out · "
        f"{run.get('duration_ms', 0):.0f} ms"
        + (f" · {dollars(usage['cost'])}" if usage.get("cost") else "")
    )


@command("/result [ID]")
def result(state: ReplState, result_id: str) -> None:
    """Show a stored table or text; by default the latest."""
    show(state.run("result", result_id))


@command("/sql", for_data=True)
def sql(state: ReplState, argument: str) -> None:
    """Show the query behind the latest table."""
    view = state.run("table").view
    if not (view and view.sql):
        raise InputError("The latest table did not come from a query.")
    show_markdown(fenced(view.sql, "sql"))


@command("/rows [FIGURE]", for_data=True)
def rows(state: ReplState, figure: str) -> None:
    """Show the rows behind a figure of the last answer, as in /rows Germany, March 2025."""
    output = state.run("rows-behind", figure)
    show_markdown(output.text)
    show(output)


@command("/keep [NAME]", for_data=True)
def keep(state: ReplState, name: str) -> None:
    """Draft a metric from the last ad hoc figure, and ask whether to save it."""
    state.run("keep", name)


@command("/panel", for_data=True)
def panel(state: ReplState, argument: str) -> None:
    """Print the last answer as a panel, to paste into a report."""
    output = state.run("panel")
    show(Output(indent(output.text, "    ")))  # as deep as the items of `panels` stand


@command("/save FILE [wide]", for_data=True)
def save(state: ReplState, argument: str) -> None:
    """Write the latest result as .csv, .xlsx, .json, .parquet, .html, .png or .svg."""
    wide = re.fullmatch(r"(.+?)\s+wide", argument, re.IGNORECASE)
    path = Path(absolute((wide[1] if wide else argument).strip("\"'")))
    if wide and path.suffix.lower() in _DRAWN:
        raise InputError("A page or a chart has only one layout. Leave out 'wide'.")
    check_destination(state, path)
    if path.exists() and keyboard.ask(f"Replace {path}?", "[y/N]") != "y":
        raise InputError("Nothing was written.")
    write_result(state, path, wide=bool(wide))


def check_destination(state: ReplState, path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".xlsx", ".json", ".parquet", *_DRAWN):
        raise InputError(
            "Name a file that ends in .csv, .xlsx, .json, .parquet, .html, .png or .svg."
        )
    state.run("check-destination", str(path))


def write_result(state: ReplState, path: Path, result_id: str = "", *, wide: bool = False) -> None:
    """An empty id means the latest table."""
    state.run("save-wide" if wide else "save", f"{result_id}:{path}")
    notices.note(f"Saved {path}.")


def show(output: Output) -> None:
    if output.view:
        from greenbook.chat.terminal.tables import show_view

        show_view(output.view)
    elif output.markdown:
        show_markdown(output.text)
    else:
        write(printable(output.text).removesuffix("\n") + "\n")
