"""A question is answered only if all its words have a place, and every reading agrees."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from time import monotonic

from greenbook.bots.query.catalog import Catalog
from greenbook.bots.query.direct.grammar import parse
from greenbook.bots.query.direct.meaning import request_of
from greenbook.bots.query.direct.terms import Wording, not_understood
from greenbook.bots.query.direct.vocabulary import NotPlainError, Role, Term, key_of
from greenbook.bots.query.request import QueryRequest
from greenbook.core.printable import one_line
from greenbook.metrics import Filter
from greenbook.metrics.errors import QueryError, SpecError

_Reading = tuple[Term, ...]


@dataclass(frozen=True)
class Unclear:
    """Why a question is not plain. `words` are those that were not understood, as written."""

    reason: str = ""
    words: tuple[str, ...] = ()


def understand(
    question: str, catalog: Catalog, last: QueryRequest | None = None
) -> QueryRequest | Unclear:
    """The query that a plain question means. `last` is the one that a follow-up changes."""
    if last and not all(catalog.specs.find("metric", name) for name in last.metrics):
        last = None
    try:
        wording = Wording(question, catalog, last.metrics if last else ())
        began = monotonic()
        terms = wording.with_values(values := _known_values(wording, catalog, None))
        if wording.unknown(terms):  # it may be a value that is newer than the cache
            terms = wording.with_values(values := _known_values(wording, catalog, began))
        if unknown := wording.unknown(terms):
            raise NotPlainError(f"{not_understood(unknown)}{_hint(unknown, values)}", *unknown)
        request = _agreed(wording.readings(terms), catalog, last)
        _check(request, catalog)
    except NotPlainError as error:
        return Unclear(one_line(error.reason, 600), error.words)
    except (QueryError, SpecError) as error:
        return Unclear(one_line(str(error), 600))
    return request


def _known_values(wording: Wording, catalog: Catalog, since: float | None) -> dict[str, list[str]]:
    specs = catalog.specs
    sliced = {spec.column.casefold() for spec in specs.slices.values() if spec.column}
    entities = [entity for entity in wording.entities if entity.casefold() not in sliced]
    values: dict[str, list[str]] = {}
    for metric in wording.metrics:
        found = catalog.values_of([*specs.slices, *specs.segments, *entities], metric, since)
        for field, each in found.items():
            values[field] = list(dict.fromkeys([*values.get(field, ()), *each]))
    return values


def _hint(unknown: Sequence[str], values: dict[str, list[str]]) -> str:
    """Values that hold the unknown words, as "Google Ads" does "Google", or are spelt like them."""
    known = list(dict.fromkeys(value for each in values.values() for value in each))
    near: list[str] = []
    for run in unknown:
        holders = [value for value in known if {*key_of(run)} < {*key_of(value)}]
        near += holders or get_close_matches(run.title(), known, cutoff=0.75)
    return f" Nearest values: {', '.join(map(repr, near[:3]))}." if near else ""


def _agreed(
    readings: Sequence[_Reading], catalog: Catalog, last: QueryRequest | None
) -> QueryRequest:
    parsed, meant, problems = [], {}, []
    for reading in readings:
        try:
            parsed.append((reading, parse(reading)))
        except NotPlainError as error:
            problems.append(error)
    # A reading that is good English but no query still shows that the question is ambiguous.
    doubts = []
    for reading, clauses in parsed:
        if any(_prefers(other, reading, catalog) for other, _ in parsed):
            continue
        try:
            request = request_of(clauses, catalog, last)
            meant[request.model_dump_json()] = reading, request
        except NotPlainError as error:
            problems.insert(0, error)
            doubts.append(reading)
    if not meant:
        raise problems[0] if problems else NotPlainError("The question has no plain reading.")
    (first, request), *others = meant.values()
    rivals = [reading for reading, _ in others]
    rivals += [each for each in doubts if _values(each) != _values(first)]
    if rivals:
        raise _ambiguity(first, rivals[0])
    return request


def _values(reading: _Reading) -> set[Term]:
    return {term for term in reading if term.role is Role.VALUE}


def _prefers(winner: _Reading, reading: _Reading, catalog: Catalog) -> bool:
    """A slice's value goes before a segment's that is spelt differently."""
    won, lost = set(winner) - set(reading), set(reading) - set(winner)
    if len(won) != 1 or len(lost) != 1:
        return False
    one, other = won.pop(), lost.pop()
    slices, segments = catalog.specs.slices, catalog.specs.segments
    return one.field in slices and other.field in segments and one.meaning != other.meaning


def _ambiguity(one: _Reading, other: _Reading) -> NotPlainError:
    sides = [
        min((term for term in mine if term not in theirs), key=lambda t: t.role is not Role.VALUE)
        for mine, theirs in ((one, other), (other, one))
    ]
    word = min((term.text for term in sides), key=len)
    return NotPlainError(f"'{word}' could be {' or '.join(map(_described, sides))}.")


def _described(term: Term) -> str:
    return {
        Role.VALUE: f"the {term.field} '{term.meaning}'",
        Role.METRIC: f"the metric '{term.meaning}'",
        Role.FIELD: f"the breakdown '{term.meaning}'",
        Role.DAYS: "a date",
        Role.UNIT: "a period",
    }.get(term.role, "an ordinary word")


def _check(request: QueryRequest, catalog: Catalog) -> None:
    """The engine says what it would refuse, and reads no rows to do so."""
    specs, names = catalog.specs, request.breakdowns
    slices = [name for name in names if specs.find("slice", name)]
    segments = [n for n in names if n not in slices and specs.find("segment", n.partition("(")[0])]
    entities = [name for name in names if name not in (*slices, *segments)]
    if len(entities) > 1 or len(segments) > 1:
        raise NotPlainError("One query takes at most one entity and one segment.")
    comparison = request.comparison
    catalog.engine.compute(
        request.metrics,
        "|".join(slices) or None,
        [
            {name: key[:-1]} if key else name
            for name, _, key in (each.partition("(") for each in segments)
        ],
        catalog.days(request.days, request.metrics) if request.days else None,
        request.period,
        next(iter(entities), None),
        filters=[Filter(each.field, tuple(each.values), each.operator) for each in request.filters],
        compare="previous" if comparison or request.drivers else None,
        top=request.ranking.count if request.ranking else None,
        share=request.share,
        running=request.running,
        distribution=request.distribution,
    )
    if comparison not in (None, "previous", "year") and request.period != "all_time":
        raise NotPlainError(f"Periods cannot be compared with '{comparison}'. Say 'year on year'.")
