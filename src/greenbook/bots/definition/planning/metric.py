"""The form for a metric: one measure, two with an operator between them, or a share of one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, create_model

from greenbook.bots.definition.planning import vocabulary
from greenbook.bots.definition.planning.conditions import ConditionPart, conditions, join_with_and
from greenbook.bots.definition.planning.links import RequestLinks
from greenbook.bots.definition.planning.measures import MeasurePart, measures
from greenbook.bots.definition.planning.parts import (
    SpecPart,
    choose,
    one_of,
    require_each_word_once,
    require_known_words,
    some_of,
)
from greenbook.bots.definition.planning.request import Refusal, spec_name

_TIME_TYPES = ("date", "timestamp", "instant")
_OPERATOR_WORDS = {"/": "per", "-": "minus", "+": "plus", "*": "times"}
_METRICS_FIRST = "These terms cannot be put in one spec. Define each of them as a metric first."


@dataclass(frozen=True)
class _Operator(SpecPart):
    """An arithmetic operator. `text` is its symbol, and `index` is the index of its word."""

    index: int
    is_percentage: bool = False


class MetricForm:
    def __init__(self, links: RequestLinks) -> None:
        self._links, self._conditions = links, conditions(links)
        in_conditions = set[int]().union(*(each.words for each in self._conditions.values()))
        every = measures(links)
        # A column that a condition tests is not also summed, unless nothing else could be.
        usable = {t: m for t, m in every.items() if not m.words <= in_conditions} or every
        taken = in_conditions.union(*(each.words for each in usable.values()))
        operators = [each for each in _operators(links) if not each.words & taken]
        if len(operators) > 1:
            raise links.request.refusal("That has more than two terms. Define a part of it first.")
        self._operator = operators[0] if operators else None
        shares = [each for each in links.request.find(vocabulary.SHARE) if not each.words & taken]
        self._share = SpecPart("a share", shares[0].words) if shares and not operators else None
        self._cues = [each for each in (self._operator, self._share) if each]
        require_known_words(links, [*every.values(), *self._conditions.values(), *self._cues])
        self._terms = _terms(usable, self._operator)
        if not all(self._terms.values()):
            raise Refusal("A term is missing. Name a metric, or a total or a count of a column.")

    @property
    def options(self) -> Mapping[str, Mapping[str, SpecPart]]:
        return {**self._terms, "where": self._conditions}

    def schema(self) -> type[BaseModel]:
        fields: dict[str, Any] = {key: one_of(parts) for key, parts in self._terms.items()}
        if self._conditions:
            fields["where"] = some_of(self._conditions)
        return create_model("Metric", **fields)

    def spec(self, plan: Mapping[str, Any]) -> dict[str, dict[str, object]]:
        links = self._links
        terms = [choose(plan[key], parts, links) for key, parts in self._terms.items()]
        where = [choose(t, self._conditions, links) for t in dict.fromkeys(plan.get("where", ()))]
        require_each_word_once(links, [*terms, *where, *self._cues])
        if self._operator:
            keys = self._two_term_keys(terms[0], self._operator, terms[1], where)
        elif self._share:
            keys = self._share_keys(terms[0], where)
        else:
            keys = self._single_term_keys(terms[0], where)
        name = links.request.name or self._name_from_words()
        return {"metric": {"name": name} | {key: value for key, value in keys.items() if value}}

    def _name_from_words(self) -> str:
        said = [word.text.lower() for word in self._links.request.words]
        if self._operator and (word := _OPERATOR_WORDS.get(said[self._operator.index])):
            said[self._operator.index] = word
        return spec_name(each for each in said if each not in ("a", "an", "the", "please"))

    def _single_term_keys(
        self, measure: MeasurePart, where: Sequence[ConditionPart]
    ) -> dict[str, object]:
        if metric := measure.metric:
            return {
                "expression": metric.name,
                "where": join_with_and(where),
                "format": metric.format,
            }
        if measure.is_implied:
            said = self._links.request.quote(measure.start, max(measure.words) + 1)
            ways = "the total or the average" if measure.function == "SUM" else "the number"
            raise Refusal(f"Do you mean {ways} of '{said}'? Ask again with that word.")
        return self._aggregate_keys([measure], join_with_and(where), numerator=measure.text)

    def _share_keys(self, whole: MeasurePart, where: Sequence[ConditionPart]) -> dict[str, object]:
        if len(where) != 1 or not whole.adds_up:
            raise Refusal(
                "A share needs a total or a count, and one condition that picks the part, as in "
                "'share of orders that are returned'."
            )
        part = f"{_sql(whole)} FILTER (WHERE {where[0].text})"
        keys = self._aggregate_keys([whole], "", numerator=part, denominator=_sql(whole))
        return keys | {"format": "percentage"}

    def _two_term_keys(
        self,
        first: MeasurePart,
        operator: _Operator,
        second: MeasurePart,
        where: Sequence[ConditionPart],
    ) -> dict[str, object]:
        symbol = operator.text
        if early := [each for each in where if each.start < max(second.words)]:
            raise Refusal(
                f"Is {early[0].text} for one term, or for both? For both, say it last. For one, "
                "define that term as a metric first."
            )
        keys: dict[str, object]
        if first.metric and second.metric:
            keys = {
                "expression": f"{first.text} {symbol} {second.text}",
                "where": join_with_and(where),
            }
        elif symbol == "*" or (second.is_implied and not first.adds_up):
            raise Refusal(_METRICS_FIRST)
        elif symbol == "/":
            sides = {"numerator": _sql(first), "denominator": _sql(second)}
            keys = self._aggregate_keys([first, second], join_with_and(where), **sides)
        else:
            numerator = f"{_sql(first)} {symbol} {_sql(second)}"
            keys = self._aggregate_keys([first, second], join_with_and(where), numerator=numerator)
        return keys | {"format": "percentage" if operator.is_percentage else None}

    def _aggregate_keys(
        self, terms: Sequence[MeasurePart], where: str, **sql: str
    ) -> dict[str, object]:
        """The spec's keys for SQL aggregates.

        A metric that is inlined as SQL keeps its own condition and time column.
        """
        own = {each.metric.where if each.metric else None for each in terms}
        if len(own) > 1:
            raise Refusal(_METRICS_FIRST)
        if kept := own.pop():
            where = f"({kept}) AND {where}" if where else kept
        times = (each.metric.timestamp_col for each in terms if each.metric)
        time = next(times, None) or _time_column(self._links)
        return {**self._links.source(), **sql, "where": where, "timestamp_col": time}


def _sql(measure: MeasurePart) -> str:
    if not measure.function:
        raise Refusal(_METRICS_FIRST)
    return (measure.metric and measure.metric.numerator) or measure.text


def _terms(
    usable: dict[str, MeasurePart], operator: _Operator | None
) -> dict[str, dict[str, MeasurePart]]:
    """The measures for each key of the JSON. Each term comes from its own side of the operator."""
    if not operator:
        return {"measure": usable}
    return {
        "measure": {text: m for text, m in usable.items() if max(m.words) < operator.index},
        "second": {text: m for text, m in usable.items() if m.start > operator.index},
    }


def _operators(links: RequestLinks) -> list[_Operator]:
    request = links.request
    percentages = {each.start for each in request.find(vocabulary.PERCENTAGE_OF)}
    found = [
        _Operator(each.item, each.words, each.start, each.start in percentages)
        for each in request.find(vocabulary.OPERATORS)
    ]
    for ratio in request.find(["ratio"]):
        found += [_Operator("/", ratio.words | to.words, to.start) for to in request.find(["to"])]
    return found


def _time_column(links: RequestLinks) -> str | None:
    """The time column that the table's metrics agree on, or else the table's only date column."""
    used = {each.timestamp_col for each in links.table_metrics if each.timestamp_col}
    names = used or {each.name for each in links.all_columns if each.type in _TIME_TYPES}
    return names.pop() if len(names) == 1 else None
