"""Shows the engine's events on the screen."""

from __future__ import annotations

import sys
import time

from greenbook.chat.protocol import Answer, Done, Event, Failure, Notice, Output, Progress
from greenbook.chat.terminal import notices
from greenbook.chat.terminal.reply import load_renderer, reply_writer, write
from greenbook.chat.terminal.style import DIM, can_draw
from greenbook.core.config.settings import Permissions
from greenbook.core.events import (
    Confirm,
    TextDelta,
    ThinkingDelta,
    ToolFinished,
    ToolOutput,
    ToolsOffered,
    ToolStarted,
)
from greenbook.core.result_view import ResultView
from greenbook.core.text.printable import one_line
from greenbook.core.turn import Ending

TYPE_CHECKING = False
if TYPE_CHECKING:
    from greenbook.chat.terminal.reply import ReplyWriter

_DRAW_SECONDS = 0.025
_SECONDS_BEFORE_TIMER = 0.6


class Display:
    def __init__(self, *, yes: bool = False, thinking: bool = True, text: bool = True) -> None:
        self.shows_thinking = thinking
        self.permissions = Permissions()
        self.always_allowed: set[str] = set()  # rules for this chat only
        self.pipe_closed = False
        self.says_yes, self._shows_text = yes, text
        self._status = notices.StatusLine()
        self._writer: ReplyWriter | None = None
        self._undrawn: list[str] = []
        self._held: list[str] | None = None  # text for a pipe, until it proves to be the answer
        self._drawn_at = 0.0
        self._quiet_since: float | None = None
        self._has_progress = False
        self._thought = ""
        self._tool_printed = False

    def show(self, event: Event | None) -> None:
        match event:
            case None:
                self._draw()
                self._show_waiting()
                if self._shows_text:
                    load_renderer()
                return
            case ToolsOffered():
                if self._held is None and self._shows_text and not sys.stdout.isatty():
                    self._held = []
                return
            case TextDelta(text) if self._held is not None:
                self._held.append(text)
            case TextDelta(text):
                if self._shows_text:
                    self._undrawn.append(text)
                    self._draw()
            case ThinkingDelta(text):
                self._think(text)
                return
            case Progress(label, done, total):
                self._end_line(keep_status=True)
                self._status.show(label, done, total)
            case Notice(text):
                self._end_line()
                notices.warn(text)
            case ToolStarted(name, arguments):
                self._end_step()
                notices.say(f"→ {name} {one_line(arguments, 200)}", DIM)
                self._tool_printed = False
            case ToolOutput(lines, latest):
                self._show_tool_output(lines, latest)
                return
            case ToolFinished(_, True) if self._tool_printed:
                self._end_line()  # a summary would only repeat its output
            case ToolFinished(name, success, summary, result_id):
                self._end_line()
                summary = f"stored as {result_id}" if result_id else summary
                notices.note(f"{'←' if success else '✗'} {name}: {one_line(summary, 120)}")
            case Done() | Output() | Failure():
                self._release(event)
                self._end_line(last=True)
                if isinstance(event, Done) and event.view and self._shows_text:
                    self._show_view(event.view)
        self._quiet_since = None
        self._has_progress = isinstance(event, Progress) and bool(event.label)

    def confirm(self, question: Confirm) -> Answer:
        from greenbook.chat.terminal.approval import decide

        self._end_step()
        says_yes = self.says_yes and not question.always_asks
        return decide(question, self.permissions, self.always_allowed, yes=says_yes)

    def _end_step(self) -> None:
        """A tool is next, so any held text only led up to it."""
        self._end_line()
        if self._held:
            notices.say("".join(self._held).strip(), DIM)
            self._held.clear()

    def _release(self, end: Done | Output | Failure) -> None:
        if self._held is not None:
            is_complete = isinstance(end, Done) and end.turn.ending is Ending.COMPLETE
            answer = end.answer if isinstance(end, Done) and is_complete else ""
            self._undrawn.append(answer or "".join(self._held).lstrip("\n"))
            self._held = None

    def _show_tool_output(self, lines: str, latest: str) -> None:
        self._end_line(keep_status=not lines)
        if lines:
            indented = (f"  {line}" for line in lines.removesuffix("\n").split("\n"))
            notices.say("\n".join(indented), DIM)
        if can_draw(sys.stderr):
            self._status.show(latest)
        self._tool_printed, self._has_progress, self._quiet_since = True, bool(latest), None

    def _draw(self, *, now: bool = False) -> None:
        if not self._undrawn or (not now and time.monotonic() - self._drawn_at < _DRAW_SECONDS):
            return
        self._status.clear()
        self._end_thought()
        text, self._undrawn = "".join(self._undrawn), []
        self._writer = self._writer or reply_writer()
        try:
            self._writer.feed(text)
        except BrokenPipeError:
            self._stop_for_closed_pipe()
        self._drawn_at = time.monotonic()

    def _end_line(self, *, last: bool = False, keep_status: bool = False) -> None:
        """End any open line. Piped text does not share the screen, so it is left unchanged."""
        self._draw(now=True)
        self._end_thought()
        if not keep_status:
            self._status.clear()
        if self._writer and (last or sys.stdout.isatty()):
            writer, self._writer = self._writer, None
            try:
                writer.close()
            except BrokenPipeError:
                self.pipe_closed = True

    def _show_view(self, view: ResultView) -> None:
        from greenbook.chat.terminal.tables import show_view

        try:
            write("\n")
            show_view(view)
        except BrokenPipeError:  # the turn must still be written down
            self.pipe_closed = True

    def _think(self, text: str) -> None:
        if not self.shows_thinking:
            self._show_waiting()
        elif text := text if self._thought else text.lstrip():
            if not self._thought:
                self._end_line()
            notices.say(text, DIM, end="")
            self._thought = text

    def _end_thought(self) -> None:
        if self._thought:
            notices.say("" if self._thought.endswith("\n") else "\n")
            self._thought = ""

    def _show_waiting(self) -> None:
        self._quiet_since = self._quiet_since or time.monotonic()
        waited = time.monotonic() - self._quiet_since
        busy = self._writer or self._thought or self._has_progress
        if (
            waited > _SECONDS_BEFORE_TIMER
            and not busy
            and can_draw(sys.stderr)
            and sys.stdout.isatty()
        ):
            self._status.show(f"… {waited:.0f} s")

    def _stop_for_closed_pipe(self) -> None:
        """Nobody is reading, so stop the reply just as Ctrl-C would."""
        import signal

        self.pipe_closed, self._shows_text, self._writer = True, False, None
        signal.raise_signal(signal.SIGINT)
