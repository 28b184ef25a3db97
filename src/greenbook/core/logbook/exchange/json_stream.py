"""Reads a large JSON file one value at a time, so that only one value is in memory.

The standard decoder does the parsing. Streaming parsers refuse or alter things that real chat files
hold: half of a surrogate pair, or a raw line break in a string.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from greenbook.core.errors import InputError

_CHUNK = 2**20
_LONGEST_TOKEN = 12  # a surrogate pair as two escapes
_SPACE = re.compile(r"[\s\ufeff\x1a]*")


class JsonStream:
    def __init__(self, file: TextIO, source: str) -> None:
        self._file, self._source = file, source
        self._decoder = json.JSONDecoder(strict=False)
        self._text, self._at = "", 0
        self._line, self._column = 1, 1  # where `_text` starts in the file

    def sequences(self) -> Iterator[Iterator[Any]]:
        """Yield each top-level array, and each run of other values (JSON Lines), as an iterator."""
        while first := self._peek():
            yield self._items() if first == "[" else self._run()

    def _run(self) -> Iterator[Any]:
        while self._peek() not in ("", "["):
            yield self._value()

    def _items(self) -> Iterator[Any]:
        self._at += 1
        if self._peek() != "]":
            yield self._value()
            while self._peek() == ",":
                self._at += 1
                yield self._value()
        if self._peek() != "]":
            raise self._invalid("Expecting ',' or ']'", self._at)
        self._at += 1

    def _peek(self) -> str:
        """Return the next character that is not a space, or "" at the end of the file."""
        while True:
            if space := _SPACE.match(self._text, self._at):
                self._at = space.end()
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _value(self) -> Any:
        self._peek()
        while True:
            try:
                value, end = self._decoder.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                near_end = error.pos >= len(self._text) - _LONGEST_TOKEN
                may_be_cut = near_end or error.msg.startswith("Unterminated string")
                if not (may_be_cut and self._read_more()):
                    raise self._invalid(error.msg, error.pos) from error
            else:
                # A number that ends with the text that has been read may go on after it.
                if end < len(self._text) - _LONGEST_TOKEN or not self._read_more():
                    self._at = end
                    return value

    def _read_more(self) -> bool:
        """At least double the unparsed text, so that a long value is parsed only a few times."""
        more = self._file.read(max(_CHUNK, len(self._text) - self._at))
        if more:
            self._line, self._column = self._position(self._at)
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)

    def _position(self, at: int) -> tuple[int, int]:
        breaks = self._text.count("\n", 0, at)
        column = at - self._text.rfind("\n", 0, at) if breaks else self._column + at
        return self._line + breaks, column

    def _invalid(self, cause: str, at: int) -> InputError:
        line, column = self._position(at)
        return InputError(
            f"{self._source} is not valid JSON: {cause}: line {line} column {column}. "
            "Nothing was imported."
        )
