"""The forms for a slice: a group for every value of a column, or named groups."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel, conlist, create_model

from greenbook.bots.definition.planning import vocabulary
from greenbook.bots.definition.planning.conditions import conditions, join_with_and
from greenbook.bots.definition.planning.links import RequestLinks, column_words
from greenbook.bots.definition.planning.parts import (
    SpecForm,
    SpecPart,
    by_text,
    choose,
    one_of,
    require_each_word_once,
    require_known_words,
    some_of,
)
from greenbook.bots.definition.planning.request import DefinitionRequest, Refusal, spec_name

_BEFORE_LABEL = (":", "(", *vocabulary.BREAKS, *vocabulary.AFTER_LABEL)


def slice_form(links: RequestLinks) -> SpecForm:
    labels = _labels(links.request)
    return _GroupsForm(links, labels) if labels else _ColumnForm(links)


class _ColumnForm:
    def __init__(self, links: RequestLinks) -> None:
        self._links = links
        own = [each for each in links.columns if not each.item.table]
        self._columns = {each.item.sql(): each.item for each in own}
        self._parts = by_text(SpecPart(each.item.sql(), each.words) for each in own)
        self._by = [SpecPart("by", each.words) for each in links.request.find(["by"])]
        require_known_words(links, [*self._parts.values(), *self._by])
        if not self._parts:
            raise Refusal("Which column should it split by? Ask again with its name.")

    @property
    def options(self) -> Mapping[str, Mapping[str, SpecPart]]:
        return {"column": self._parts}

    def schema(self) -> type[BaseModel]:
        return create_model("Slice", column=one_of(self._parts))

    def spec(self, plan: Mapping[str, Any]) -> dict[str, dict[str, object]]:
        chosen = choose(plan["column"], self._parts, self._links)
        require_each_word_once(self._links, [chosen, *self._by])
        name = spec_name(column_words(self._columns[chosen.text]))
        return _slice(self._links, name, where=chosen.text)


class _GroupsForm:
    def __init__(self, links: RequestLinks, labels: Sequence[SpecPart]) -> None:
        self._links, self._labels = links, by_text(labels)
        self._catch_all = _catch_all(links.request)
        named = set[int]().union(*(each.words for each in (*labels, *self._catch_all)))
        self._conditions = {t: c for t, c in conditions(links).items() if not c.words & named}
        require_known_words(links, [*labels, *self._catch_all, *self._conditions.values()])
        if not self._conditions:
            raise Refusal("Which rows are in each group? Say it as in 'large when amount > 100'.")

    @property
    def options(self) -> Mapping[str, Mapping[str, SpecPart]]:
        return {"name": self._labels, "where": self._conditions}

    def schema(self) -> type[BaseModel]:
        group = create_model("Group", name=one_of(self._labels), where=some_of(self._conditions))
        count = len(self._labels)
        return create_model("Slice", groups=conlist(group, min_length=count, max_length=count))

    def spec(self, plan: Mapping[str, Any]) -> dict[str, dict[str, object]]:
        links, values = self._links, []
        chosen: list[SpecPart] = [*self._catch_all]
        starts = [each.start for each in (*self._labels.values(), *self._catch_all)]
        # The first group that matches a row gets it, so the request's order is kept.
        for group in sorted(plan["groups"], key=lambda group: self._labels[group["name"]].start):
            label = self._labels[group["name"]]
            where = [choose(t, self._conditions, links) for t in dict.fromkeys(group["where"])]
            stop = min((n for n in starts if n > label.start), default=len(links.request.words))
            if not where or not all(label.start < each.start < stop for each in where):
                raise Refusal(
                    f"The model's draft did not give '{label.text}' the condition that follows it. "
                    "Say it in another way."
                )
            chosen += [label, *where]
            values.append({"name": label.text, "where": join_with_and(where)})
        require_each_word_once(links, chosen)
        if self._catch_all:
            # A row with no value is in no group, as it is in any other slice.
            others = " OR ".join(each["where"] for each in values)
            values.append({"name": self._catch_all[0].text, "where": f"NOT ({others})"})
        column = next(iter(self._conditions.values())).column
        return _slice(links, spec_name([*column_words(column), "group"]), values=values)


def _slice(links: RequestLinks, default_name: str, **keys: object) -> dict[str, dict[str, object]]:
    """Without a table spec, a slice splits any table that has its columns."""
    table = links.source() if links.is_table_spec else {}
    return {"slice": {"name": links.request.name or default_name, **table, **keys}}


def _labels(request: DefinitionRequest) -> list[SpecPart]:
    """The names of groups: "large" in "large when amount > 100"."""
    labels = []
    for cue in request.find(vocabulary.AFTER_LABEL):
        start = cue.start
        while start and request.words[start - 1].key not in _BEFORE_LABEL:
            start -= 1
        if start < cue.start:
            labels.append(
                SpecPart(request.quote(start, cue.start), frozenset(range(start, cue.stop)))
            )
    return labels


def _catch_all(request: DefinitionRequest) -> list[SpecPart]:
    """The catch-all group, if it is given as "otherwise small" or "small otherwise"."""
    words = request.words
    for cue in request.find(vocabulary.OTHERWISE)[-1:]:
        start, stop = (
            (cue.stop, len(words)) if cue.stop < len(words) else (cue.start - 1, cue.start)
        )
        if start >= 0 and not any(map(request.is_filler, range(start, stop))):
            return [SpecPart(request.quote(start, stop), cue.words.union(range(start, stop)))]
    return []
