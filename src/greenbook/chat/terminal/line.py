"""A line from the prompt, which knows which of its characters were typed."""

import re
from os.path import commonprefix, exists, expanduser

from greenbook.core.records import dataclass

_MENTION = re.compile(r"""(?<![^\s(])@(?:"([^"\n]+)"|((?:\\ |\S|[^\S\x00-\x7f](?!@))+))""")


@dataclass(frozen=True)
class InputLine:
    """`/`, `!` and `@` act only where they were typed, so pasted text is only ever text."""

    text: str = ""
    typed: bytes = b""  # 1 for each character that came from a key press

    @classmethod
    def of(cls, text: str, *, typed: bool) -> "InputLine":
        return cls(text, bytes([typed]) * len(text))

    def edited(self, text: str, *, by_key: bool) -> "InputLine":
        start = _shared_start(self.text, text)
        end = _shared_start(self.text[start:][::-1], text[start:][::-1])
        added = len(text) - start - end
        middle = bytes([by_key and added == 1]) * added
        return InputLine(text, self.typed[:start] + middle + self.typed[len(self.typed) - end :])

    def opens_with(self, mark: str) -> bool:
        return self.text.startswith(mark) and bool(self.typed[0])

    def marks_were_typed(self) -> bool:
        """Return whether every `/`, `!` and `@` was typed, and so may act again from history."""
        marks = re.finditer(r"^[/!]|@", self.text)
        return all(self.typed[found.start()] for found in marks)

    def mentions(self) -> list[str]:
        """Return the paths, globs and URLs to attach. Any other `@word` is plain text."""
        return list(dict.fromkeys(filter(None, map(_attachable, self._words()))))

    def other_mentions(self) -> list[str]:
        return [_bare(word) for word in self._words() if not _attachable(word)]

    def _words(self) -> list[str]:
        found = (each for each in _MENTION.finditer(self.text) if self.typed[each.start()])
        return [mention[1] or _name_in(mention[2].replace("\\ ", " ")) for mention in found]


def _name_in(words: str) -> str:
    """A space beyond ASCII ends the name, unless a file has it, as a Mac's screenshots do."""
    ends = [found.start() for found in re.finditer(r"[^\S ]|\Z", words)]
    names = [words[:end] for end in reversed(ends)]
    on_disk = (
        name for name in names if exists(expanduser(name)) or exists(expanduser(_bare(name)))
    )
    return next(on_disk, names[-1])


def _shared_start(one: str, other: str) -> int:
    return len(commonprefix([one, other]))  # noqa: RUF071 (by characters is what is wanted)


def _attachable(word: str) -> str | None:
    from glob import iglob

    from greenbook.core.documents.files import is_glob, is_url

    bare = _bare(word)
    for name in (word, bare):
        if name and exists(expanduser(name)):
            return name
    if is_url(bare):
        return bare + ")" * (bare.count("(") > bare.count(")") and word[len(bare) :][:1] == ")")
    has_a_name = bare.strip("*?") != ""  # "@**" is Markdown, not all the files there are
    if has_a_name and is_glob(bare) and any(iglob(expanduser(bare), recursive=True)):
        return bare
    return None


def _bare(word: str) -> str:
    return word.rstrip(".,;:!?)'\"")
