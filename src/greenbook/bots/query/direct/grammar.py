"""A sequence of terms, as clauses. Patterns are written in the characters of `Role`."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from greenbook.bots.query.direct.vocabulary import NotPlainError, Role, Term, key_of

_AND = "(?:,&?|&)"
_DESTINATION = re.compile(r"dest|arriv|drop.?off|target|recipient|(?<![a-z])(?:to|end)(?![a-z])")


@dataclass
class Clauses:
    """What a question says, before it meets the catalog or the last query."""

    metrics: list[str] = field(default_factory=list)
    aggregates: list[Term] = field(default_factory=list)
    breakdowns: list[str] = field(default_factory=list)
    each: list[str] = field(default_factory=list)
    filters: dict[str, list[str]] = field(default_factory=dict)
    ranked: Term | None = None
    count: int | None = None
    slots: dict[Role, Term] = field(default_factory=dict)
    marks: set[str] = field(default_factory=set)

    def put(self, role: Role, term: Term) -> None:
        if (held := self.slots.setdefault(role, term)) is not term:
            raise NotPlainError(
                f"'{held.text}' and '{term.text}' do not fit in one query. Ask for each by itself."
            )

    def said(self, role: Role) -> str | None:
        return self.slots[role].meaning if role in self.slots else None


def parse(reading: Sequence[Term]) -> Clauses:
    terms = [term for term in reading if term.role is not Role.FILLER]
    roles, clauses, place = "".join(term.role for term in terms), Clauses(), 0
    while place < len(terms):
        for pattern, take in _CLAUSES:
            if found := pattern.match(roles, place):
                take(clauses, terms[place : found.end()])
                place = found.end()
                break
        else:
            raise misplaced(terms[place : place + 2])
    return clauses


def misplaced(terms: Sequence[Term]) -> NotPlainError:
    words = " ".join(term.text for term in terms)
    return NotPlainError(f"'{words}' has no single meaning in this question.")


def _of(terms: Sequence[Term], *roles: Role) -> list[Term]:
    return [term for term in terms if term.role in roles]


def _metrics(clauses: Clauses, terms: Sequence[Term]) -> None:
    metrics = _of(terms, Role.METRIC)
    clauses.put(Role.METRIC, metrics[0])
    clauses.metrics = list(dict.fromkeys(term.meaning for term in metrics))
    clauses.aggregates += _of(terms, Role.AGGREGATE)
    for term in _of(terms, Role.MOST):
        clauses.put(Role.TOP, term)
    for term in _of(terms, Role.BY):
        clauses.put(Role.BY, term)
    for term in _of(terms, Role.PERIOD):
        _slot(clauses, [term])


def _ranking(clauses: Clauses, terms: Sequence[Term]) -> None:
    if clauses.ranked or clauses.count:
        raise misplaced(terms)
    clauses.ranked = next(iter(_of(terms, Role.FIELD)), None)
    clauses.count = next((int(term.meaning) for term in _of(terms, Role.NUMBER)), None)
    for term in _of(terms, Role.TOP, Role.MOST):
        clauses.put(Role.TOP, term)


def _breakdowns(clauses: Clauses, terms: Sequence[Term]) -> None:
    for term in _of(terms, Role.FIELD, Role.UNIT):
        if term.role is Role.FIELD:
            (clauses.each if terms[0].role is Role.EACH else clauses.breakdowns).append(
                term.meaning
            )
        elif key_of(terms[0].text) == ("per",):
            raise NotPlainError(
                f"'{terms[0].text} {term.text}' may be an average or a row for each {term.text}. "
                f"For the rows, say 'by {term.text}'."
            )
        else:
            clauses.put(Role.PERIOD, term)


def _filter(clauses: Clauses, terms: Sequence[Term]) -> None:
    values = _of(terms, Role.VALUE)
    fields = {term.field for term in values} | {term.meaning for term in _of(terms, Role.FIELD)}
    name = values[0].field
    is_from = any(key_of(term.text) == ("from",) for term in _of(terms, Role.IN))
    if (
        len(fields) > 1
        or name in clauses.filters
        or (is_from and _DESTINATION.search(name.lower()))
    ):
        raise misplaced(terms)
    clauses.filters[name] = list(dict.fromkeys(term.meaning for term in values))
    clauses.marks |= {"only"} if _of(terms, Role.ONLY) else set()
    clauses.marks |= {"in"} if _of(terms, Role.IN) else set()


def _days(clauses: Clauses, terms: Sequence[Term]) -> None:
    clauses.put(Role.VERSUS if terms[0].role is Role.VERSUS else Role.DAYS, *_of(terms, Role.DAYS))


def _slot(clauses: Clauses, terms: Sequence[Term]) -> None:
    clauses.put(terms[0].role, terms[0])


def _mark(clauses: Clauses, terms: Sequence[Term]) -> None:
    if terms[0].meaning == "maybe" and clauses.metrics:  # "revenue now" is about days
        raise misplaced(terms)
    clauses.marks.add(terms[0].meaning or "and")


_Take = Callable[[Clauses, Sequence[Term]], None]
_PATTERNS: list[tuple[str, _Take]] = [
    ("^&|f", _mark),
    ("i?(?:[TH]N?F|N[TH]F)|[TH]N|wN?F|N?F(?=HA*M)", _ranking),
    (f"[Hbi]?A*P?M(?:{_AND}A*M)*", _metrics),
    (f"[be][FU](?:{_AND}[FU])*", _breakdowns),
    ("o?i?o?F?V(?:(?:,[&/]?|[&/])i?V)*(?:F(?!V))?(?:o(?!i?[FVD]))?", _filter),
    ("o?i?Do?|vi?D", _days),
    ("[SRX](?:i(?=A*P?M))?|[PCYG]", _slot),
    ("A(?=V+M)|(?<=M)A$", lambda clauses, terms: clauses.aggregates.extend(terms)),
    (",(?![MF])", lambda clauses, terms: None),
]
_CLAUSES = [(re.compile(pattern), take) for pattern, take in _PATTERNS]
