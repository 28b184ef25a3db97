"""The state of the REPL, which the prompt and the slash commands act on."""

from __future__ import annotations

import os
from collections.abc import Sequence

from greenbook.chat.client.record import ChatRecorder
from greenbook.chat.client.session import Session
from greenbook.chat.protocol import Output
from greenbook.chat.terminal import endings, notices
from greenbook.chat.terminal.display import Display
from greenbook.core.documents import holds
from greenbook.core.errors import GreenbookError, InputError, InterruptError, LogbookError
from greenbook.core.logbook.branch import Branch, Mark
from greenbook.core.logbook.store import ChatInfo
from greenbook.core.paths import data_folder
from greenbook.core.records import dataclass, field, replace
from greenbook.core.text.decoding import from_system
from greenbook.core.turn import KEPT_BY_COMPACT, Attachment, Ending, Turn

REPLAYED_TURNS = 3


@dataclass
class ReplState:
    session: Session
    display: Display
    attachments: list[Attachment] = field(default_factory=list)
    """These go with the next message."""
    editing: Turn | None = None
    """The next prompt starts with this turn's question, and its line takes the turn's place."""
    shown: set[int] = field(default_factory=set)
    """The fingerprints of the turns that this window has shown."""
    summary_has_failed: bool = False
    """An automatic summary that failed or was interrupted is not tried after every turn."""

    @property
    def record(self) -> ChatRecorder:
        return self.session.record

    def send(self, question: str, attachments: tuple[Attachment, ...] = ()) -> Turn:
        waiting, self.attachments = self.attachments, []
        attachments = tuple(dict.fromkeys([*attachments, *waiting]))
        turn = self.session.turn(question, attachments, self.display)
        if turn.ending is Ending.BAD_INPUT and self.session.preferences.reads_whole:
            self.attachments = waiting  # a no to the cost is not a no to the files
        self.release_documents()
        self.shown.add(_fingerprint(turn))
        if self.display.pipe_closed:
            raise BrokenPipeError
        endings.report(turn, interactive=True)
        if turn.ending is Ending.COMPLETE:
            notices.note(endings.status_line(turn))
            self._compact_if_needed()
        notices.say("")
        self.session.warm_up()
        return turn

    def attach(self, names: Sequence[str], question_words: Sequence[str] = ()) -> None:
        """Attach all the files to the next message, or none of them if any cannot be read."""
        if not names:
            return
        from greenbook.chat.terminal.attachments import check_total, gather
        from greenbook.chat.terminal.path_warnings import unattached_paths

        gathered = gather(names, self._window if self.record.save else None)
        files = [*self.attachments, *(file for each in gathered for file in each.attachments)]
        check_total(files)
        self.attachments = files
        for each in gathered:
            notices.note(each.report)
        if warning := unattached_paths(names, question_words):
            notices.warn(warning)

    def release_documents(self) -> None:
        """Erase what this window or a killed one has stored, and no chat has come to own."""
        if not self.record.is_saved:
            return
        holds.let_go(folder := data_folder())
        if holds.windows(folder)[1]:
            from greenbook.core.logbook.document_owners import erase_unowned

            try:
                erase_unowned(folder, only_let_go=True)
            except LogbookError as error:
                notices.warn(f"Attached text that no chat refers to is not erased yet. {error}")

    def replace(self, old: Turn, question: str) -> None:
        """Ask a question in place of an old turn, on a new branch."""
        head, asked = self.rewind(old).id, False
        try:
            asked = self.send(question, old.attachments).ending is not Ending.BAD_INPUT
        finally:
            if not asked:
                self.record.move_to(head)

    def rewind(self, turn: Turn) -> Turn:
        """Go back to just before a turn, which stays on its own branch.

        Return that branch's last turn.
        """
        from greenbook.chat.terminal.restore import offer_to_restore

        last = self.turn_at("")
        offer_to_restore(self.record, self.record.branch().between(turn.number, last.number))
        if not self.record.rewind(turn, last):
            raise self._show_unseen()
        return last

    def turn_at(self, number: str) -> Turn:
        """Return the turn with the typed number, or with no number the last turn.

        The last turn is refused if another window added it and this one has not shown it yet.
        """
        turn = numbered_turn(self.record.branch(), number)
        if not number and _fingerprint(turn) not in self.shown:
            raise self._show_unseen()
        return turn

    def turn_with_choices(self) -> Turn | None:
        """The chat's last turn, if this window has shown it and it offered numbered choices."""
        turn = self.record.branch().last() if self.record.chat.bot else None
        if not (turn and turn.messages and _fingerprint(turn) in self.shown):
            return None
        import json

        match json.loads(turn.messages):
            case [*_, {"metadata": {"choices": [_, *_]}}]:
                return turn
        return None

    def open(self, chat: ChatInfo) -> None:
        self.record.open(chat if chat.id or chat.folder else replace(chat, folder=working_folder()))
        self.session.last = None
        self.display.permissions = self.session.config.permissions
        self.display.always_allowed.clear()

    def switch(self, **settings: str | None) -> None:
        """Change the chat's settings, unless the engine cannot make a bot with them."""
        before = {name: getattr(self.record.chat, name) for name in settings}
        self.record.change(**settings)
        try:
            self.run("check")
        except BaseException:
            self.record.change(**before)
            raise

    def run(self, name: str, argument: str = "") -> Output:
        """Run a command in the engine."""
        return self.session.command(name, argument, self.display)

    def replay(self) -> None:
        """Show the last turns, and offer to finish one that stopped short."""
        turns = self._show_last_turns()
        if turns and turns[-1].ending.is_partial:
            go_on = "" if turns[-1].is_unanswered else " /continue goes on."
            notices.warn(f"The last turn is unfinished. /retry asks it again.{go_on}")
        self.warn_of_earlier_tools()

    def warn_of_earlier_tools(self, *, interactive: bool = True) -> None:
        began_in = self.record.chat.folder
        if began_in and self.session.acts_on_folder() and began_in != working_folder():
            notices.warn(f"This chat began in {began_in}, but its tools now act on this folder.")
        if names := self.session.earlier_tools():
            import shlex

            flags = " ".join(f"-T {shlex.quote(name)}" for name in names)
            how = "/tools on turns them on." if interactive else f"To use them, add {flags}"
            notices.warn(f"This chat had tools that are off now: {', '.join(names)}. {how}")

    def compact(self, focus: str = "") -> None:
        branch = self.record.branch()
        summary = self.run("compact", focus).text
        last = branch.turn(len(branch) - KEPT_BY_COMPACT)
        self.record.mark(Mark.SUMMARY, last, summary)
        notices.note(
            f"From now on, requests hold this summary in place of turns 2 to {last.number}:"
        )
        notices.say(summary)

    def _compact_if_needed(self) -> None:
        is_needed = self.session.last and self.session.last.needs_summary
        if not (is_needed and self.session.config.auto_compact) or self.summary_has_failed:
            return
        notices.note(
            "Your own messages now fill the context window, so the older turns are being "
            "summarised. Ctrl-C skips this, and auto_compact = false in the config turns it off."
        )
        try:
            self.compact()
        except GreenbookError as error:
            self.summary_has_failed = True
            notices.warn(f"{error} /compact tries again.")

    def _window(self) -> int | None:
        try:
            return int(self.run("window").text or 0) or None
        except InterruptError:
            raise
        except GreenbookError:
            return None  # the turn meets the same error, and reports it

    def _show_last_turns(self) -> list[Turn]:
        branch = self.record.branch()
        turns = list(branch.between(len(branch) - REPLAYED_TURNS + 1, len(branch)))
        if len(branch) > len(turns):
            notices.note(f"({len(branch) - len(turns)} earlier turns)")
        from greenbook.chat.terminal.replay import show_turns

        show_turns(turns)
        self.shown.update(map(_fingerprint, turns))
        return turns

    def _show_unseen(self) -> InputError:
        self._show_last_turns()
        return InputError(
            "Nothing was done: the chat ends with the turn above, which this window had not shown. "
            "Repeat the command to act on it."
        )


def numbered_turn(branch: Branch, number: str) -> Turn:
    """The turn with the typed number, or with no number the last."""
    if not len(branch):
        raise InputError("This chat has no turns yet.")
    if number and not (number.isdecimal() and 1 <= int(number) <= len(branch)):
        raise InputError(f"There is no turn '{number}'. Give a number from 1 to {len(branch)}.")
    return branch.turn(int(number or len(branch)))


def working_folder() -> str:
    try:
        return from_system(os.getcwd())  # noqa: PTH109 (pathlib is slow to import)
    except OSError:  # it has been deleted
        return ""


def _fingerprint(turn: Turn) -> int:
    """Identify a turn without its id, which changes when a held turn reaches the logbook."""
    return hash((turn.asked_at, turn.question, turn.reply))
