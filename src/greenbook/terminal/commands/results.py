"""What the bot's tools did and stored."""

import json

from greenbook.core.errors import InputError
from greenbook.core.printable import printable
from greenbook.core.protocol import Output
from greenbook.terminal import notices
from greenbook.terminal.commands.registry import command
from greenbook.terminal.desk import Desk
from greenbook.terminal.endings import dollars
from greenbook.terminal.reply import show_markdown, write


@command("/trace")
def trace(desk: Desk, argument: str) -> None:
    """Show the last turn's tool calls, tokens and time."""
    turn = desk.record.branch().last()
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
def result(desk: Desk, result_id: str) -> None:
    """Show a stored table or text; by default the latest."""
    show(desk.session.command("result", result_id, desk.display))


def show(output: Output) -> None:
    if output.markdown:
        show_markdown(output.text)
    else:
        write(printable(output.text).removesuffix("\n") + "\n")
