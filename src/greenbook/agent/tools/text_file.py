"""A text file whose text can change while its encoding, byte-order mark and line ends stay."""

import codecs
import re
from collections import defaultdict, deque
from dataclasses import dataclass

from greenbook.core.errors import InputError
from greenbook.core.text.decoding import decode_text, encoding_of
from greenbook.core.text.diffs import LineMatcher, split_lines

_BOM = "\ufeff"
_LINE_END = re.compile(r"\r\n?|\n")


def with_newlines(text: str) -> str:
    return _LINE_END.sub("\n", text)


@dataclass(frozen=True)
class TextFile:
    """The defaults describe a new file."""

    name: str
    text: str = ""  # as read_file gives it: no mark, and every line end a newline
    encoding: str = "utf-8"
    mark: str = ""
    line_ends: tuple[str, ...] = ()

    @classmethod
    def decode(cls, data: bytes, name: str) -> "TextFile":
        """Raises InputError unless the bytes are text."""
        text, encoding = decode_text(data, name), encoding_of(data, name)
        # These codecs drop the mark and forget the byte order, so name the plain ones.
        if encoding == "utf-8-sig":
            encoding = "utf-8"
        elif encoding in ("utf-16", "utf-32"):
            encoding += "-le" if data.startswith(codecs.BOM_LE) else "-be"
        exact = data.decode(encoding, "replace")
        if exact.encode(encoding) != data:  # a stray byte, or a character with two codes in cp932
            raise InputError(f"{name} would not stay the same in {encoding}. Save it as UTF-8.")
        mark = _BOM if exact.startswith(_BOM) else ""
        return cls(name, text, encoding, mark, tuple(_LINE_END.findall(exact)))

    def encode(self, text: str) -> bytes:
        """The file's bytes with this text. If it has no line ends yet, the text keeps its own."""
        if self.mark:
            text = text.removeprefix(_BOM)
        if len(set(self.line_ends)) > 1:
            text = self._with_mixed_ends(with_newlines(text))
        elif self.line_ends:
            text = _LINE_END.sub(self.line_ends[0], text)
        try:
            return (self.mark + text).encode(self.encoding)
        except UnicodeEncodeError as error:
            char = text[error.start - len(self.mark)]
            raise InputError(
                f"{self.name} is in {self.encoding}, which cannot hold {char!r} "
                f"(U+{ord(char):04X}). Use another character or an escape."
            ) from error

    def _with_mixed_ends(self, text: str) -> str:
        """A line that stays keeps its end. A new one ends as the line in its place did."""
        old, new = split_lines(self.text), split_lines(text)
        lines: list[str] = []
        for _, i, j, k, m in LineMatcher(old, new).get_opcodes():
            ends_of: defaultdict[str, deque[str]] = defaultdict(deque)
            for line, end in zip(old[i:j], self.line_ends[i:j], strict=False):
                ends_of[line].append(end)
            for place, line in enumerate(new[k:m], i):
                nearest = self.line_ends[max(0, min(place, j - 1, len(self.line_ends) - 1))]
                line = line.replace("\n", ends_of[line].popleft() if ends_of[line] else nearest)
                # After a lone CR, an empty line's LF would read as the rest of a CRLF.
                lines.append("\r" if line == "\n" and lines and lines[-1][-1] == "\r" else line)
        return "".join(lines)
