"""Commands that go back in a chat. They start branches, and never delete a turn."""

from greenbook.chat.terminal import notices
from greenbook.chat.terminal.commands.registry import command
from greenbook.chat.terminal.state import ReplState
from greenbook.core.errors import InputError
from greenbook.core.logbook.branch import Mark
from greenbook.core.text.printable import one_line
from greenbook.core.turn import Ending

CONTINUE_PROMPT = (
    "Continue from exactly where your last reply stopped, without repeating any of it."
)
_GO_ON_PROMPT = "Go on with the task from where you stopped. Do not repeat what is already done."


@command("/retry [MODEL]")
def retry(state: ReplState, name: str) -> None:
    """Ask the last question again. With MODEL, switch to that model first."""
    session, record, turn = state.session, state.record, state.turn_at("")
    if turn.question is None:
        raise InputError("The last turn has no question to ask again.")
    if not name:
        state.replace(turn, turn.question)
        return
    before = record.chat.model
    state.switch(model=session.choose(name).name)
    notices.note(f"Model: {record.chat.model}")
    try:
        state.replace(turn, turn.question)
    except BaseException:
        record.change(model=before)
        raise
    if session.last and session.last.turn.ending in (Ending.FAILED, Ending.BAD_INPUT):
        record.change(model=before)
        notices.note(f"The model is {session.setup().model.name} again.")


@command("/whole [QUESTION]")
def whole(state: ReplState, question: str) -> None:
    """Answer this question, or the last one again, from all of the attached text."""
    preferences = state.session.preferences
    before, preferences.reads_whole = preferences.reads_whole, True
    try:
        if question:
            state.send(question)
        else:
            retry(state, "")
    finally:
        preferences.reads_whole = before


@command("/continue")
def continue_(state: ReplState, argument: str) -> None:
    """Have the model go on with a reply or a task that stopped short."""
    turn = state.turn_at("")
    if turn.is_unanswered:
        retry(state, "")
    else:
        state.send(_GO_ON_PROMPT if turn.messages and not turn.reply else CONTINUE_PROMPT)


@command("/edit [N]")
def edit(state: ReplState, argument: str) -> None:
    """Change the last question, or that of turn N, and ask it."""
    number, _, text = argument.partition(" ") if argument[:1].isdecimal() else ("", "", argument)
    turn = state.turn_at(number)
    if text.strip():
        state.replace(turn, text)
    else:
        state.editing = turn
        notices.note(f"Editing turn {turn.number}. Enter sends it; Ctrl-C cancels.")


@command("/undo [COUNT]")
def undo(state: ReplState, count: str) -> None:
    """Take back the last turn, or the last COUNT, and offer to put back the files they changed."""
    last = state.turn_at("").number
    if count and not (count.isdecimal() and 1 <= int(count) <= last):
        raise InputError(f"Cannot take back '{count}' turns. Give a number from 1 to {last}.")
    turn = state.turn_at(str(last - int(count or 1) + 1))
    state.rewind(turn)
    which = f"turn {last}" if turn.number == last else f"turns {turn.number} to {last}"
    notices.note(f"Took back {which}: {one_line(turn.question or '')} See /branches.")


@command("/fork [N]")
def fork(state: ReplState, number: str) -> None:
    """Go on along a new branch from here, or from after turn N."""
    record, here, turn = state.record, state.turn_at(""), state.turn_at(number)
    record.mark(Mark.FORK, here)
    record.move_to(turn.id)
    notices.note(f"Forked after turn {turn.number}. /branches leads back.")


@command("/branches [N]")
def branches(state: ReplState, number: str) -> None:
    """List this chat's branches, or move to the Nth."""
    record = state.record
    tips = record.active.tips(record.chat)
    if not tips:
        raise InputError("This chat has no turns yet.")
    if not number:
        head = record.branch().head
        for index, tip in enumerate(tips, 1):
            asked, said = one_line(tip.question or "", 30), one_line(tip.reply or "(no reply)", 30)
            mark = "*" if tip.id == head else " "
            notices.say(f"{mark} {index}. turn {tip.number}: {asked} → {said}")
    elif number.isdecimal() and 1 <= int(number) <= len(tips):
        record.move_to(tips[int(number) - 1].id)
        state.replay()
    else:
        raise InputError(f"There is no branch '{number}'. Give a number from 1 to {len(tips)}.")


@command("/turns")
def turns(state: ReplState, argument: str) -> None:
    """List this branch's turns with their numbers."""
    for turn in state.record.branch():
        notices.say(f"{turn.number:>3}. {one_line(turn.question or turn.reply or '', 70)}")
