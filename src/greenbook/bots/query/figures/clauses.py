"""Which rows the words around each figure are about."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from greenbook.bots.query.figures.ledger import PERIOD, Focus
from greenbook.bots.query.figures.names import Name
from greenbook.bots.query.figures.reading import Figure

_SENTENCE = re.compile(r"(?<!\bvs)[.!?](?=\s|$)|\n|$")
_CLAUSE = re.compile(r"[,;](?=\s)|—| (?:and|but|while|whereas|with|versus|vs|against|then)\b")
_UP = r"up|rose|ris(?:e|es|en|ing)|gr[eo]w\w*|increas\w+|gain\w*|climb\w*|jump\w*"
_DOWN = r"down|fell|fall\w*|drop\w*|decreas\w+|declin\w+|shr[aiu]nk|los[st]\w*|minus|negative"
_WAY = re.compile(
    rf"\b(?:(?P<up>{_UP})|{_DOWN})(?: (?:by|of|about|nearly|roughly|just|only))* ?\(?\0"
    rf"|\0 (?:(?P<rise>increase|rise|gain|growth)|decrease|drop|decline|fall|loss)\b",
    re.IGNORECASE,
)
_LEAD = re.compile(
    r" (?:(?P<more>more|higher|greater|larger|above|ahead)|less|fewer|lower|smaller|below|behind)\b"
)
_COMPARING = re.compile(
    rf"\b(?:{_UP}|{_DOWN}|than|more|less|fewer|higher|lower|above|below|ahead|behind|gap|spread"
    r"|differ\w+|chang\w+|lead|leads|led|trail\w*|beat\w*|exceed\w*|short|apart|over|margin|vs"
    r"|versus|compared|dip\w*|slip\w*|improv\w+|add\w+|out\w{4,}|range|swing|cut|reduc\w+)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Clause:
    words: str  # in lower case, with labels blanked
    sentence: str
    before: str  # the words just before the figure
    focus: Focus  # what the clause names, and what it carries on from earlier ones
    named: Focus  # all that the sentence names
    has_labels: bool  # of its own
    is_carried: bool  # the sentence names no row, so its focus is the last sentence's
    way: int  # 1 or -1 if the words by the figure say up or down
    lead: int  # 1 or -1 if they say more or less than `base`
    base: Focus  # what follows "5% more than" or "twice"

    @property
    def compares(self) -> bool:
        return bool(_COMPARING.search(self.sentence))

    def says(self, pattern: str) -> bool:
        return bool(re.search(rf"\b(?:{pattern})\b", self.words))


def clauses_of(
    text: str, figures: Sequence[Figure], names: Sequence[Name]
) -> Iterator[tuple[Figure, Clause]]:
    """`text` has its names blanked, since a label may hold a full stop or a comma."""
    last: Focus = {}
    heading: Focus = {}
    start = 0
    for stop in _SENTENCE.finditer(text):
        end = stop.start()
        own = [figure for figure in figures if start <= figure.start < end]
        mentioned = [name for name in names if start <= name.start < end and name.parts]
        named, sentence = _focus(mentioned), text[start:end].lower()
        is_carried = set(named) <= {PERIOD}
        focus: Focus = {**(_labels(last) if is_carried else heading), **_periods(named)}
        for first, after in _spans(text, start, end, own):
            here = _focus(name for name in mentioned if first <= name.start < after)
            focus = {**focus, **here}
            for figure in (figure for figure in own if first <= figure.start < after):
                before = text[max(start, figure.start - 40) : figure.start].lower()
                way = _WAY.search(f"{before}\0{text[figure.end : end][:12]}")
                sign = 0 if not way else 1 if way["up"] or way["rise"] else -1
                than = _LEAD.match(text, figure.end)
                lead = 0 if not than else 1 if than["more"] else -1
                following = (name for name in mentioned if figure.end <= name.start < after)
                is_relative = than or re.match(r" (?:as|that|what)\b", text[figure.end : end])
                base = _focus(following) if is_relative else {}
                all_named = {**(last if is_carried else focus), **named}
                if base and all(all_named[name] == base[name] for name in base):
                    # In "It is 5% more than B", the subject is in the last sentence.
                    all_named |= {name: base[name] | last.get(name, base[name]) for name in base}
                words, has_labels = text[first:after].lower(), bool(_labels(here))
                about = (focus, all_named, has_labels, is_carried, sign, lead, base)
                yield figure, Clause(words, sentence, before, *about)
        if sentence.strip():
            last = named or last
            heading = named if not own and stop[0] == "\n" else heading
        start = stop.end()


def _spans(text: str, start: int, end: int, figures: Sequence[Figure]) -> Iterator[tuple[int, int]]:
    """A clause runs on until it has a figure, so "A and B made 1 and 2" names both rows."""
    for cut in _CLAUSE.finditer(text, start, end):
        if any(start <= figure.start < cut.start() for figure in figures):
            yield start, cut.start()
            start = cut.start()
    yield start, end


def _focus(names: Iterable[Name]) -> Focus:
    focus = defaultdict(set)
    for name in names:
        for breakdown, value in name.parts:
            focus[breakdown].add(value)
    return {breakdown: frozenset(values) for breakdown, values in focus.items()}


def _labels(focus: Focus) -> Focus:
    return {name: values for name, values in focus.items() if name != PERIOD}


def _periods(focus: Focus) -> Focus:
    return {name: values for name, values in focus.items() if name == PERIOD}
