"""Commands that control what the model is sent: pinned turns, summaries and memories."""

from greenbook.chat.terminal import notices
from greenbook.chat.terminal.commands.registry import command
from greenbook.chat.terminal.state import ReplState
from greenbook.core.errors import InputError
from greenbook.core.logbook import memories
from greenbook.core.logbook.branch import Mark
from greenbook.core.logbook.store import Logbook
from greenbook.core.text.printable import one_line


@command("/context [reset]")
def context(state: ReplState, argument: str) -> None:
    """Show what the last request held, and why. `reset` forgets a learned window."""
    record = state.record
    if argument == "reset":
        record.forget_window(state.session.setup())
        notices.note("The learned window is forgotten.")
    elif argument:
        raise InputError(f"/context takes reset or nothing, not '{argument}'.")
    else:
        notices.say(
            record.active.chat_mark(record.chat, Mark.CONTEXT) or "No request has been sent yet."
        )


@command("/pin [N]")
def pin(state: ReplState, number: str) -> None:
    """Keep the last turn, or turn N, in every request."""
    record, turn = state.record, state.turn_at(number)
    record.mark(Mark.PIN, turn)
    notices.note(f"Pinned turn {turn.number}: {one_line(turn.question or turn.reply or '')}")


@command("/unpin [N]")
def unpin(state: ReplState, number: str) -> None:
    """Stop keeping turn N; by default the latest pinned."""
    record = state.record
    pins = list(record.branch().marks(Mark.PIN))
    if not pins:
        raise InputError("No turn is pinned.")
    turn = state.turn_at(number or str(pins[-1]))
    record.mark(Mark.PIN, turn, None)
    notices.note(f"Turn {turn.number} is not pinned.")


@command("/compact [FOCUS]")
def compact(state: ReplState, focus: str) -> None:
    """Send a summary in place of the older turns. The logbook keeps them."""
    state.compact(focus)


@command("/remember TEXT")
def remember(state: ReplState, text: str) -> None:
    """Tell every chat this, from now on."""
    with _writable_logbook(state) as book:
        notices.note(f"Remembered as {memories.add(book, text)}. Every chat is told.")


@command("/memories")
def list_memories(state: ReplState, argument: str) -> None:
    """List what every chat is told."""
    with Logbook.open() as book:
        known = memories.listed(book)
    for number, text in known.items():
        notices.say(f"{number}. {text}")
    if not known:
        notices.note("No memories yet. Add one with /remember TEXT.")


@command("/forget N")
def forget(state: ReplState, number: str) -> None:
    """Forget memory N."""
    if not (number.isdecimal() and len(number) < 10):
        raise InputError("/forget takes a memory's number, as in /forget 2. /memories lists them.")
    with _writable_logbook(state) as book:
        notices.note(f"Forgot: {memories.forget(book, int(number))}")


def _writable_logbook(state: ReplState) -> Logbook:
    if not state.record.save:
        raise InputError("--no-save writes nothing. Change the list with `greenbook memory`.")
    return Logbook.open(write=True)
