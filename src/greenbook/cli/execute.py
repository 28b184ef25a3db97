"""`-e`: propose one shell command, and run it only when told to at a terminal."""

import signal
import subprocess
import sys
from contextlib import suppress

from greenbook.chat.terminal import endings, keyboard, notices, proposal
from greenbook.chat.terminal.display import Display
from greenbook.chat.terminal.state import ReplState
from greenbook.chat.terminal.style import DIM, can_draw, is_at_terminal
from greenbook.cli.flags import Flags, given_flags
from greenbook.core.errors import ExitStatus, GreenbookError, InputError
from greenbook.core.turn import Ending

_NOT_WITH_EXECUTE = ("extract", "schema", "schema_multi", "json", "interactive", "bot", "tools")
_CHOICES = "[r]un, [e]dit, e[x]plain, [c]opy or [q]uit:"


def check_flags(flags: Flags) -> None:
    for name, flag in given_flags(flags).items():
        if name in _NOT_WITH_EXECUTE:
            raise InputError(f"-e proposes one command, and does not go with {flag}. Drop one.")


def propose(state: ReplState, task: str) -> str | int:
    """Return the command that the user chose to run, or else an exit status."""
    if not task:
        raise InputError('Say what the command should do, as in: greenbook -e "find large files"')
    turn = state.session.turn(proposal.request_for(task), tuple(state.attachments), state.display)
    reply, state.attachments = (turn.reply or "").strip(), []
    if turn.ending is not Ending.COMPLETE:  # half a command may do something else altogether
        _show_reply(reply)
        endings.report(turn, interactive=False)
        return turn.exit_status
    reply = state.session.last.answer.strip() if state.session.last else reply
    try:
        command = proposal.command_in(reply)
    except GreenbookError:
        _show_reply(reply)
        raise
    if _says_more(reply, command):  # perhaps a warning, or a second step
        _show_reply(f"{reply}\n")
    if not is_at_terminal(sys.stdout):
        print(command)
        return ExitStatus.COMPLETE
    keyboard.take_keyboard()
    return _offer(state, command)


def run(command: str) -> int:
    """Run the command in the user's shell. Ctrl-C goes to the command, and not to Greenbook."""
    for number in (signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, lambda *_: None)  # unlike SIG_IGN, a handler is not inherited
    # A shell would take a leading - or + for a flag of its own.
    text = f" {command}" if command.startswith(("-", "+")) else command
    status = subprocess.call([proposal.user_shell(), "-c", text])
    return status if status >= 0 else 128 - status


def _offer(state: ReplState, command: str) -> str | int:
    while True:
        try:
            match _answer(command):
                case "r" | "run" | "y" | "yes":
                    return command
                case "e" | "edit":
                    command = _edited(command, vi_keys=state.session.config.vi_keys)
                case "x" | "explain":
                    _explain(state, command)
                case "c" | "copy":
                    from greenbook.chat.terminal.clipboard import copy

                    notices.note(copy(command))
                    return ExitStatus.COMPLETE
                case "" | "q" | "quit" | "n" | "no":
                    notices.note("Nothing was run.")
                    return ExitStatus.INTERRUPTED
                case _:
                    notices.warn("Type r, e, x, c or q, and then Enter.")
        except GreenbookError as error:
            notices.error(str(error))


def _answer(command: str) -> str:
    lines = command.count("\n") + 1  # the first may have scrolled out of sight
    question = f"Run these {lines} lines?" if lines > 1 else "Run it?"
    return (keyboard.read_answer(question, _CHOICES, f"{command}\n") or "").lower()


def _edited(command: str, *, vi_keys: bool) -> str:
    """Let the user edit the command. Ctrl-C or an empty line keeps it as it was."""
    text = ""
    with suppress(KeyboardInterrupt, EOFError):
        if can_draw(sys.stdout):
            from prompt_toolkit import prompt

            text = prompt("$ ", default=command, vi_mode=vi_keys, enable_open_in_editor=True)
        else:
            text = keyboard.read_answer("Type another command.", "$") or ""
    proposal.check_visible(text)
    return text.strip() or command


def _explain(state: ReplState, command: str) -> None:
    state.display = Display(thinking=state.display.shows_thinking)
    with keyboard.typing_ahead():
        turn = state.session.turn(proposal.request_to_explain(command), (), state.display)
    endings.report(turn, interactive=False)
    print()


def _says_more(reply: str, command: str) -> bool:
    lines = [line for line in reply.splitlines() if not line.lstrip().startswith(("```", "~~~"))]
    return bool(lines) and "\n".join(lines).strip("`$ \n") != command.strip("`$ \n")


def _show_reply(reply: str) -> None:
    if reply:
        notices.say(reply, DIM)
