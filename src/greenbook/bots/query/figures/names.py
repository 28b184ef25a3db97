"""Where a text quotes the labels of results."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from greenbook.bots.query.figures.amounts import cells
from greenbook.bots.query.figures.ledger import Ledger
from greenbook.bots.query.figures.reading import figures_in
from greenbook.bots.query.figures.shown import spellings
from greenbook.core.printable import one_line

_SHORT = 3  # "US" and "A" are names, and "us" and "a" are not
_SHOWN_WIDTH = 80
_NEAR = 60


@dataclass(frozen=True)
class Name:
    start: int
    end: int
    parts: frozenset[tuple[str, str]]  # none for the name of a metric or a column


def names_in(text: str, ledgers: Sequence[Ledger]) -> list[Name]:
    """The longest label wins where two overlap."""
    folded, quoted = text.casefold(), defaultdict(set)
    for ledger in ledgers:
        for part in (*ledger.groups, *(("", word) for word in _vocabulary(ledger))):
            label = part[1]
            is_tidy = len(label) <= _SHOWN_WIDTH and label.isalnum()
            for form in (label,) if is_tidy else (one_line(label, n) for n in (_SHOWN_WIDTH, 999)):
                for spelling in spellings(form):
                    if spelling.casefold() in folded and spelling.strip():
                        quoted[spelling].add(part)
    names: dict[tuple[int, int], Name] = {}
    taken: set[int] = set()
    for label in sorted(quoted, key=lambda label: (-len(label), label not in text)):
        parts = frozenset(part for part in quoted[label] if part[0])
        is_number = _is_number(label)
        pattern = rf"(?<!\w)(?<!\d[.,]){re.escape(label)}(?!\w|(?<=\d)(?:[.,]\d|%))"
        for match in re.finditer(pattern, text, re.IGNORECASE if len(label) > _SHORT else 0):
            if is_number and not _is_used_as_name(match, parts, ledgers):
                continue
            if same := names.get(match.span()):
                names[match.span()] = Name(*match.span(), parts | same.parts)
            elif taken.isdisjoint(range(*match.span())):
                taken.update(range(*match.span()))
                names[match.span()] = Name(*match.span(), parts)
    return list(names.values())


def _vocabulary(ledger: Ledger) -> Iterator[str]:
    request = ledger.facts.request
    fields = (each.field for each in request.filters)
    for name in (*request.metrics, *request.breakdowns, *fields, *ledger.more):
        yield from (name, name.replace("_", " "))
    yield ledger.id
    for each in request.filters:
        if each.operator.endswith("in"):
            yield from each.values


def _is_number(label: str) -> bool:
    figures = figures_in(label)
    return len(figures) == 1 and figures[0].end - figures[0].start == len(label)


def _is_used_as_name(
    match: re.Match[str], parts: frozenset[tuple[str, str]], ledgers: Sequence[Ledger]
) -> bool:
    """A label that is only a number needs its breakdown's name, or its row's own figure, by it."""
    before = match.string[max(match.start() - _NEAR, 0) : match.start()]
    after = re.split(r"[;\n]|\. ", match.string[match.end() : match.end() + 3 * _NEAR])[0]
    beside = [*re.findall(r"(\w+)[\"': #]+$", before), *re.findall(r"^[ -](\w+)", after)]
    following = figures_in(after)[:3]
    if before.endswith(tuple("$€£¥")):
        return False
    for ledger in ledgers:
        for name, value in parts & ledger.groups.keys():
            words = f"{name} {ledger.facts.entity if name == 'entity' else ''}".replace("_", " ")
            stems = {word.removesuffix("s") for word in (name, *words.casefold().split())}
            if any(word.casefold().removesuffix("s") in stems for word in beside):
                return True
            rows = ledger.rows({name: frozenset([value])})
            if re.match(r"[^\d;]*?no value", after) and any(row.value is None for row in rows):
                return True
            for figure in following:
                if not re.search(r"\d", re.sub(r" / \S+", "", after[: figure.start])) and any(
                    amount.fits(figure) for row in rows for amount in cells(row)
                ):
                    return True
    return False
