"""Choosing a chat from a list that narrows as you type. It stays within the normal scrollback."""

import sys

from prompt_toolkit.application import Application
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import BufferControl, FormattedTextControl, HSplit, Layout, Window
from prompt_toolkit.layout.processors import BeforeInput
from prompt_toolkit.output import create_output

from greenbook.chat.terminal.style import can_draw, size_of
from greenbook.core.errors import InputError
from greenbook.core.logbook.search import search
from greenbook.core.logbook.store import ChatInfo, Logbook
from greenbook.core.text.printable import one_line
from greenbook.core.turn import local_time

_MAX_ROWS = 8


def pick_chat(book: Logbook) -> ChatInfo | None:
    if not book.chats(limit=1):
        raise InputError("There are no chats to resume yet.")
    if not can_draw(sys.stdin):
        raise InputError("The picker needs a terminal. Name a chat from `greenbook chats list`.")
    return _Picker(book).run()


class _Picker:
    def __init__(self, book: Logbook) -> None:
        self._book = book
        self._all = self._found = book.chats()
        self._chosen = 0

    def run(self) -> ChatInfo | None:
        query = Buffer(multiline=False, on_text_changed=lambda buffer: self._narrow(buffer.text))
        field = BufferControl(query, input_processors=[BeforeInput("Search chats: ")])
        rows = Window(FormattedTextControl(self._rows), dont_extend_height=True)
        application: Application[ChatInfo | None] = Application(
            Layout(HSplit([Window(field, height=1), rows])),
            key_bindings=self._keys(),
            erase_when_done=True,
            output=create_output(always_prefer_tty=True),
        )
        return application.run()

    def _narrow(self, text: str) -> None:
        """Filter the list. Matching names and titles come before chats whose turns match."""
        words = text.casefold().split()
        by_title = [
            chat
            for chat in self._all
            if all(word in f"{chat.label} {chat.title}".casefold() for word in words)
        ]
        by_text = [hit.chat for hit in search(self._book, text, limit=30)] if words else []
        self._found = list({chat.id: chat for chat in (*by_title, *by_text)}.values())
        self._chosen = 0

    def _rows(self) -> StyleAndTextTuples:
        height = max(1, min(_MAX_ROWS, size_of(sys.stderr).lines - 3))
        first = max(0, self._chosen - height + 1)
        rows: StyleAndTextTuples = []
        for index, chat in enumerate(self._found[first : first + height], first):
            name = f"{one_line(chat.name, 24)}: " if chat.name else ""
            style, mark = ("reverse", "›") if index == self._chosen else ("", " ")
            when = local_time(chat.updated_at)[:10]
            rows.append((style, f"{mark} {when}  {name}{one_line(chat.title)}\n"))
        hint = "↑↓ move · Enter opens · Esc leaves" if self._found else "No chat matches."
        return [*rows, ("italic", hint)]

    def _keys(self) -> KeyBindings:
        keys = KeyBindings()

        @keys.add("up")
        @keys.add("c-p")
        def up(event: KeyPressEvent) -> None:
            self._chosen = max(self._chosen - 1, 0)

        @keys.add("down")
        @keys.add("c-n")
        def down(event: KeyPressEvent) -> None:
            self._chosen = max(min(self._chosen + 1, len(self._found) - 1), 0)

        @keys.add("enter")
        def choose(event: KeyPressEvent) -> None:
            if self._found:
                event.app.exit(result=self._found[self._chosen])

        @keys.add("escape", eager=True)
        @keys.add("c-c")
        @keys.add("c-d")
        def leave(event: KeyPressEvent) -> None:
            event.app.exit(result=None)

        return keys
