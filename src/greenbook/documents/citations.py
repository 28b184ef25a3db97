"""Places in documents: how one is written above its text, and how a reply cites it."""

from dataclasses import dataclass

from greenbook.text.printable import one_line

HOW_TO_CITE = (
    "After each statement that rests on a file, cite its place in square brackets as its heading "
    "gives it: [FILE, lines 3-9] or [FILE, page 2]"
)
_NAME_CHARACTERS = 200


@dataclass(frozen=True)
class Place:
    """Lines or pages of a document. Both ends are included, and count from 1."""

    name: str
    first: int
    last: int
    is_paged: bool

    def __str__(self) -> str:
        name, unit = one_line(self.name, _NAME_CHARACTERS), "page" if self.is_paged else "line"
        if self.first == self.last:
            return f"{name}, {unit} {self.first}"
        return f"{name}, {unit}s {self.first}-{self.last}"
