"""Finds the row conditions that a request's words support."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from greenbook.bots.definition.planning import vocabulary
from greenbook.bots.definition.planning.links import RequestLinks, column_words
from greenbook.bots.definition.planning.parts import SpecPart, by_text
from greenbook.bots.definition.planning.request import DefinitionRequest, Refusal, RequestMention
from greenbook.data.english.words import stem
from greenbook.metrics import Column

_T = TypeVar("_T")


@dataclass(frozen=True)
class ConditionPart(SpecPart):
    """A condition on rows. Its `text` is SQL."""

    column: Column
    operator: str
    is_open_negation: bool = False
    """Whether its "not" may cover the next condition too: "without cancelled bookings in Spain"."""


def conditions(links: RequestLinks) -> dict[str, ConditionPart]:
    return by_text([*_value_conditions(links), *_number_conditions(links)])


def join_with_and(chosen: Sequence[ConditionPart]) -> str:
    """The conditions joined with AND. Raises a `Refusal` if they conflict or are ambiguous."""
    ordered = sorted(chosen, key=lambda each: each.start)
    for index, first in enumerate(ordered):
        for later in ordered[index + 1 :]:
            if first.is_open_negation and later.operator != "!=":
                raise Refusal(
                    f"Are rows with {later.text} kept or left out? Say what to keep first, and "
                    "then what to leave out."
                )
            if first.column == later.column and first.operator == later.operator == "=":
                raise Refusal(
                    f"No row has both {first.text} and {later.text}. Name the values side by side."
                )
    return " AND ".join(each.text for each in ordered)


def _value_conditions(links: RequestLinks) -> Iterator[ConditionPart]:
    by_column = defaultdict[Column, list[RequestMention[str | bool]]](list)
    for each in links.values:
        by_column[each.item[0]].append(RequestMention(each.item[1], each.start, each.stop))
    for flag in links.columns:
        if flag.item.type == "boolean":
            by_column[flag.item].append(RequestMention(True, flag.start, flag.stop))
    for column, mentions in by_column.items():
        for run in _value_lists(mentions, links.request):
            yield _list_condition(column, run, links)


def _value_lists(
    mentions: Sequence[RequestMention[str | bool]], request: DefinitionRequest
) -> list[list[RequestMention[str | bool]]]:
    """Groups values that stand side by side, as in "UK, France or Spain"."""
    runs: list[list[RequestMention[str | bool]]] = []
    for each in mentions:
        between = request.words[runs[-1][-1].stop : each.start] if runs else ()
        if runs and all(word.key in vocabulary.BETWEEN_VALUES for word in between):
            runs[-1].append(each)
        else:
            runs.append([each])
    return runs


def _list_condition(
    column: Column, run: Sequence[RequestMention[str | bool]], links: RequestLinks
) -> ConditionPart:
    """The condition for a list of values.

    Its words include the column's name and a negation before the list, in either order.
    """
    request, start, stop = links.request, run[0].start, run[-1].stop
    names = set(map(stem, column_words(column)))
    while stop < len(request.words) and stem(request.words[stop].key) in names:
        stop += 1
    words = set(range(start, stop))
    negation = _mention_before(start, request.find(vocabulary.NEGATION), links)
    sign = negation or _mention_before(start, request.find(vocabulary.EQUALS), links)
    own_name = [each for each in links.columns if each.item == column]
    name = _mention_before(sign.start if sign else start, own_name, links)
    is_closed = bool(negation and name)
    if name and not negation:
        negation = _mention_before(name.start, request.find(vocabulary.NEGATION), links)
    words = words.union(*(each.words for each in (sign, name, negation) if each))
    operator = "!=" if negation else "="
    sql = column.condition(operator, list(dict.fromkeys(each.item for each in run)))
    return ConditionPart(sql, frozenset(words), column, operator, bool(negation) and not is_closed)


def _number_conditions(links: RequestLinks) -> Iterator[ConditionPart]:
    """A number with no column beside it belongs to the last column: "nights over 2 and under 7"."""
    request, columns = links.request, list[RequestMention[Column]]()
    numeric = [each for each in links.columns if each.item.type in ("integer", "number")]
    before = request.find(vocabulary.COMPARISONS)
    after = request.find(vocabulary.COMPARISONS_AFTER)
    for number in request.numbers():
        index = number.start
        unit = [each for each in numeric if each.start == number.stop]
        stop = unit[0].stop if unit else number.stop
        cues = [m for m in after if m.start in (number.stop, stop)]
        cues = cues or [m for m in before if m.stop == index]
        if not cues:
            continue
        cue = cues[0]
        beside = unit or [
            each
            for each in numeric
            if request.only_filler(each.stop, min(cue.start, index))
            or (cue.start > index and each.start == cue.stop)
        ]
        columns = beside or columns
        for each in columns:
            words = cue.words.union(number.words, each.words if beside else ())
            sql = each.item.condition(cue.item, [number.item])
            yield ConditionPart(sql, words, each.item, cue.item)


def _mention_before(
    index: int, mentions: Sequence[RequestMention[_T]], links: RequestLinks
) -> RequestMention[_T] | None:
    """The last mention before `index`, if only filler or a word for the rows lies between."""
    rows = {n for each in links.rows for n in each.words}
    for each in reversed(mentions):
        between = [n for n in range(each.stop, index) if n not in rows]
        if each.stop <= index and all(links.request.only_filler(n, n + 1) for n in between):
            return each
    return None
