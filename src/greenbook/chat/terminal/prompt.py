"""The prompts: a line editor, and a plain one for dumb terminals."""

import sys
from collections.abc import Iterable

from prompt_toolkit import PromptSession
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.enums import DEFAULT_BUFFER
from prompt_toolkit.filters import has_focus, vi_mode
from prompt_toolkit.history import History
from prompt_toolkit.input.typeahead import store_typeahead
from prompt_toolkit.input.vt100 import Vt100Input
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys
from prompt_toolkit.layout.processors import TabsProcessor
from prompt_toolkit.output import ColorDepth, create_output
from prompt_toolkit.shortcuts import CompleteStyle

from greenbook.chat.terminal import keyboard, notices
from greenbook.chat.terminal.completion import ChatCompleter
from greenbook.chat.terminal.line import InputLine
from greenbook.chat.terminal.state import ReplState
from greenbook.chat.terminal.style import has_color
from greenbook.core.logbook import inputs

_LONGEST_SHOWN_PASTE = 20_000  # the editor slows down beyond this, so a label stands in


class Prompt:
    def __init__(self, state: ReplState) -> None:
        self._line = InputLine()
        self._pasting = self._is_drawn = False
        self.was_typed_ahead = False
        """Whether the last line may have been sent before its prompt showed."""
        self._folded: dict[str, str] = {}
        self._history = _History(inputs.recent(state.record.on_disk))
        self._session: PromptSession[str] = PromptSession(
            "> ",
            multiline=True,
            prompt_continuation=lambda width, line, wraps: "" if wraps else "  ",
            key_bindings=self._keys(),
            vi_mode=state.session.config.vi_keys,
            history=self._history,
            completer=ChatCompleter(state),
            complete_style=CompleteStyle.READLINE_LIKE,
            enable_suspend=True,
            tempfile_suffix=".md",
            input_processors=[TabsProcessor(char1=" ", char2=" ")],
            color_depth=None if has_color(sys.stderr) else ColorDepth.MONOCHROME,
            output=create_output(always_prefer_tty=True),
        )
        self._session.default_buffer.on_text_changed += self._changed
        self._session.app.after_render += self._drawn

    def take_over(self, typed: str) -> None:
        """Give the editor the keys that were read while it loaded.

        They go through the input's own parser, because they may end in the middle of a paste or an
        escape sequence. That parser is undocumented: see tests/terminal/test_library_internals.py.
        """
        typed = keyboard.set_aside.decode(errors="surrogateescape") + typed
        keyboard.set_aside.clear()
        if typed and isinstance(keys := self._session.input, Vt100Input):
            keys.vt100_parser.feed(typed)
            store_typeahead(keys, keys.read_keys())

    def read(self, start: str = "") -> InputLine:
        self._line = InputLine.of(start, typed=False)
        self.was_typed_ahead, self._is_drawn = keyboard.has_unread_keys(), False
        self.take_over("")
        text = self._session.prompt(default=start)
        line = self._line.edited(text, by_key=False)
        for label, pasted in self._folded.items():
            if label in line.text:
                line = line.edited(line.text.replace(label, pasted, 1), by_key=False)
        self._history.typed_marks[text] = self._line.marks_were_typed()
        return line

    def _drawn(self, app: object) -> None:
        self._is_drawn = True

    def _changed(self, buffer: Buffer) -> None:
        text = buffer.text
        is_small_edit = abs(len(text) - len(self._line.text)) == 1 and (
            text.startswith(self._line.text) or self._line.text.startswith(text)
        )
        if text in self._history.typed_marks and not self._pasting and not is_small_edit:
            self._line = InputLine.of(text, typed=self._history.typed_marks[text])
        else:
            self._line = self._line.edited(text, by_key=not self._pasting)

    def _keys(self) -> KeyBindings:
        keys, editing = KeyBindings(), has_focus(DEFAULT_BUFFER)

        @keys.add("enter", filter=editing)
        def send(event: KeyPressEvent) -> None:
            self.was_typed_ahead |= not self._is_drawn
            event.current_buffer.validate_and_handle()

        # With vi keys, Escape and then Enter is how a line is sent.
        @keys.add("escape", "enter", filter=editing & ~vi_mode)
        @keys.add("c-j", filter=editing)
        def add_line(event: KeyPressEvent) -> None:
            event.current_buffer.insert_text("\n")

        @keys.add("c-x", "c-e", filter=editing)
        def edit(event: KeyPressEvent) -> None:
            event.current_buffer.open_in_editor(validate_and_handle=False)

        @keys.add(Keys.BracketedPaste, filter=editing)
        def paste(event: KeyPressEvent) -> None:
            # Terminals send each pasted line end as a carriage return.
            text = event.data.replace("\r\n", "\n").replace("\r", "\n")
            if len(text) > _LONGEST_SHOWN_PASTE:
                label = f"[paste {len(self._folded) + 1}: {len(text):,} characters]"
                self._folded[label], text = text, label
            self._pasting = True
            event.current_buffer.insert_text(text)
            self._pasting = False

        return keys


class _History(History):
    """Reads the input history.

    The REPL writes it, because it knows which chat a line belongs to.
    """

    def __init__(self, entries: list[tuple[str, bool]]) -> None:
        super().__init__()
        self.typed_marks = dict(reversed(entries))  # `marks_were_typed` for each line
        self._latest_first = [text for text, _ in entries]

    def load_history_strings(self) -> Iterable[str]:
        return self._latest_first

    def store_string(self, string: str) -> None:
        pass


class PlainPrompt:
    """The prompt for a dumb terminal, which has only the system's own line editing."""

    was_typed_ahead = False

    def read(self, start: str = "") -> InputLine:
        self.was_typed_ahead = keyboard.has_unread_keys()
        if start:
            notices.say(f"It was: {start}")
        early, end, keyboard.set_aside[:] = keyboard.set_aside.partition(b"\n")
        text = (early + end).decode(errors="surrogateescape")
        notices.say(f"> {text}", end="")
        if not (text := text if end else text + sys.stdin.readline()):
            raise EOFError
        return InputLine.of(text.removesuffix("\n"), typed=True)
