"""The forms of a one-shot answer that scripts read: -x, --schema, --json and --output."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from greenbook.chat.protocol import ASK_CATALOG
from greenbook.chat.terminal import endings, notices
from greenbook.chat.terminal.state import ReplState
from greenbook.chat.terminal.style import DIM
from greenbook.cli.flags import Flags
from greenbook.core.errors import ExitStatus, GreenbookError, InputError
from greenbook.core.paths import absolute
from greenbook.core.text.printable import printable, printable_json
from greenbook.core.turn import Ending, Turn, TurnUsage


def check_forms(flags: Flags, *, interactive: bool) -> None:
    if flags.extract and (flags.json or flags.has_schema):
        raise InputError(
            "-x prints code, and --json and --schema print JSON. Use one or the other."
        )
    if interactive and (flags.extract or flags.json):
        raise InputError("-x and --json are for one answer. Pass a question, and leave out -i.")


def answer_in_form(state: ReplState, question: str, flags: Flags) -> int:
    try:
        turn = state.session.turn(question, tuple(state.attachments), state.display)
    except GreenbookError as error:  # such as a key command that failed
        ending = Ending.BAD_INPUT if isinstance(error, InputError) else Ending.FAILED
        turn = Turn(question, ending=ending, reason=str(error), model=state.record.chat.model or "")
    complete = turn.ending is Ending.COMPLETE
    if turn.reply and not complete and not flags.json:
        notices.say(turn.reply, DIM)
    endings.report(turn, interactive=False)
    if flags.json:
        print(printable_json(_whole_response(state, turn)))
    elif complete and flags.extract and state.session.last:
        return _print_code(state.session.last.answer)
    elif complete:
        print(turn.reply)
    return turn.exit_status


def with_file(state: ReplState, output: str, answer: Callable[[], int]) -> int:
    """Write the answer's own result, and never one that an earlier turn left in the chat."""
    from greenbook.chat.terminal.commands.results import check_destination, write_result

    path = Path(absolute(output))
    check_destination(state, path)
    if status := answer():
        return status
    if not (result_id := _result_id(_response(state))):
        raise GreenbookError(f"The answer has no result, so {path} was not written.")
    write_result(state, path, result_id)
    return status


def _response(state: ReplState) -> dict[str, Any]:
    return json.loads(state.session.last.response) if state.session.last else {}


def _result_id(response: dict[str, Any]) -> str | None:
    return (response.get("payload") or {}).get("primary_result_id")


def _print_code(reply: str) -> int:
    from greenbook.core.text.markdown import code_blocks

    if blocks := code_blocks(reply):
        print(printable(blocks[0]))
        return ExitStatus.COMPLETE
    # Prose on stdout could end up in a shell or a source file.
    notices.say(reply, DIM)
    raise GreenbookError("The reply has no code block. Ask for one, or leave out -x.")


def _whole_response(state: ReplState, turn: Turn) -> dict[str, Any]:
    """Build the `--json` object. It has the same keys for every status, even if no bot answered."""
    session = state.session
    response = _response(state)
    if session.preferences.schema and turn.ending is Ending.COMPLETE and turn.reply:
        response["payload"] = json.loads(turn.reply)
    usage, chat = vars(turn.usage or TurnUsage()), session.record.chat
    if (chat.bot or "").startswith(ASK_CATALOG):
        result_id = _result_id(response)
        rows = state.run("rows", result_id).text if result_id else "[]"
        response["rows"] = json.loads(rows)
    saved = session.record.find(chat.key)
    return {
        "status": "error",
        "narrative": turn.reply or "",
        "reason": turn.reason or None,
        "payload": None,
        "trace": {"tool_calls": [], "usage": {}, "duration_ms": 0},
        **response,
        "ending": turn.ending.value,
        "usage": usage | {"total_tokens": usage["input_tokens"] + usage["output_tokens"]},
        "model": turn.model or None,
        "chat": saved.label if saved else None,
    }
