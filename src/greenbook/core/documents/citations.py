"""Places in documents: how one is written, how a reply cites it, and whether it was sent."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from greenbook.core.source import Source
from greenbook.core.text.printable import one_line

HOW_TO_CITE = (
    "When you state a fact from a file, cite it in square brackets after the sentence. Copy the "
    "heading above the text, as in [FILE, lines N-M] or [FILE, page N]. If it has none, quote a "
    'few of its exact words, as in [FILE, "WORDS"]. Put no citation in code, in data, or in a text '
    "that you were asked to write or rewrite."
)
_NAME_CHARACTERS = 200
_CODE = re.compile(r"^ *(```|~~~).*?(?:^ *\1|\Z)|`[^`\n]+`", re.DOTALL | re.MULTILINE)
# A file's name may hold brackets of its own.
_BRACKETS = re.compile(r"\[((?:[^\[\]\n]|\[[^\[\]\n]*\]){1,600})\]")
_LINK = re.compile(r"\[[^\s\[\]]+\]\(")  # whose text may be any file's name
_CITATION = re.compile(r"""(?:"[^"]*"|“[^”]*”|[^;])+""")
_RANGE = r"(\d{1,9})(?: ?[-–—‑] ?(\d{1,9}))?"
_UNIT = r"\b(?:lines?|pages?|pp?\.) ?"
_NUMBERED = re.compile(
    rf"(?:(?P<name>.+?)[,:]? )??(?P<unit>{_UNIT})"
    rf"(?P<ranges>{_RANGE}(?:(?:,|,? and) ?(?:{_UNIT})?{_RANGE})*)(?:[,:] .*)?",
    re.IGNORECASE,
)
_QUOTED = re.compile(r"""(?P<name>[^"“]+?)[,:] ?["“](?P<words>.+)["”]""")
_FILE_NAME = re.compile(r"[^\s\"']+\.[A-Za-z]\w{0,4}")
# Alone in brackets, `self.x` or `example.com` is no citation.
_DOCUMENT_NAME = re.compile(
    r"[^\s\"':]+\.(?:pdf|docx?|pptx?|xlsx?|epub|eml|txt|md|csv|html?)", re.I
)


@dataclass(frozen=True)
class Place:
    """Lines or pages of a document. Both ends are included, and count from 1."""

    name: str
    first: int
    last: int
    is_paged: bool

    def __str__(self) -> str:
        return str(self.as_source(was_sent=True))

    def as_source(self, *, was_sent: bool) -> Source:
        name = one_line(self.name, _NAME_CHARACTERS)
        return Source(name, "page" if self.is_paged else "line", self.first, self.last, was_sent)


@dataclass
class SentText:
    """What a model has been sent of its documents."""

    places: set[Place] = field(default_factory=set)
    texts: dict[Place, str] = field(default_factory=dict)  # those in which words can be looked up

    def add(self, place: Place, text: str = "") -> None:
        self.places.add(place)
        if text:
            self.texts[place] = text

    def sources_of(self, reply: str) -> list[Source]:
        """Return what the reply cites, in order and without repeats."""
        names = {place.name for place in self.places}
        cited = (
            citation.strip()
            for inside in _BRACKETS.findall(_LINK.sub("", _CODE.sub(_unless_code, reply)))
            for citation in _CITATION.findall(inside)
        )
        found = (source for each in dict.fromkeys(cited) for source in self._checked(each, names))
        return list(dict.fromkeys(found))

    def _checked(self, citation: str, names: set[str]) -> Iterator[Source]:
        if (quoted := _QUOTED.fullmatch(citation)) and not _NUMBERED.fullmatch(quoted["name"]):
            meant = names_meant(quoted["name"], names)
            if meant or _FILE_NAME.fullmatch(quoted["name"]):
                yield self._with_words(meant, quoted["words"]) or Source(
                    quoted["name"], quote=quoted["words"], was_sent=False
                )
        elif numbered := _NUMBERED.fullmatch(citation):
            name, is_paged = numbered["name"] or "", numbered["unit"][0] in "pP"
            meant = names_meant(name, names) if name else sorted(names)
            for first, last in re.findall(_RANGE, numbered["ranges"]):
                place = Place(name, int(first), int(last or first), is_paged)
                sent = [each for each in meant if self._covers(replace(place, name=each))]
                if len(sent or meant) == 1:
                    place = replace(place, name=(sent or meant)[0])
                if place.name:
                    yield place.as_source(was_sent=bool(sent))
        elif _FILE_NAME.fullmatch(citation) and len(meant := names_meant(citation, names)) == 1:
            yield Source(meant[0])
        elif _DOCUMENT_NAME.fullmatch(citation) and not names_meant(citation, names):
            yield Source(citation, was_sent=False)

    def _covers(self, cited: Place) -> bool:
        """Both ends must have been sent. Between them, the blank line after a passage may not."""
        sent = sorted(
            (each.first, each.last)
            for each in self.places
            if (each.name, each.is_paged) == (cited.name, cited.is_paged)
        )
        ends = (cited.first, cited.last)
        if cited.first > cited.last or not all(any(a <= n <= b for a, b in sent) for n in ends):
            return False
        reached = cited.first
        for first, last in sent:
            if first <= reached + (1 if cited.is_paged else 2):
                reached = max(reached, last)
        return reached >= cited.last

    def _with_words(self, names: list[str], quote: str) -> Source | None:
        """Find the words, whatever their case, punctuation and line breaks."""
        pieces = [re.findall(r"\w+", piece) for piece in re.split(r"…|\.\.\.", quote)]
        if not (words := [r"[\W_]+".join(piece) for piece in pieces if piece]):
            return None
        pattern = re.compile(r"(?<!\d)" + ".{0,500}?".join(words) + r"(?!\d)", re.I | re.DOTALL)
        for place, text in reversed(self.texts.items()):
            if place.name in names and (found := pattern.search(text)):
                if not place.is_paged:
                    first = place.first + text.count("\n", 0, found.start())
                    place = replace(place, first=first, last=first + found[0].count("\n"))
                return replace(place.as_source(was_sent=True), quote=quote)
        return None


def _unless_code(span: re.Match[str]) -> str:
    """Models put backticks around names and citations too, but a list of strings is code."""
    return "" if span[1] or '"' in span[0] else span[0]


def names_meant(written: str, names: Iterable[str]) -> list[str]:
    """Return the names that a model may mean, since it often leaves out their folders."""
    written = written.strip("`*\"' ").removeprefix("./")
    shown = {name: one_line(name, _NAME_CHARACTERS) for name in sorted(names)}
    exact = [name for name, label in shown.items() if written in (name, label)]
    return exact or [name for name, label in shown.items() if label.endswith(f"/{written}")]
