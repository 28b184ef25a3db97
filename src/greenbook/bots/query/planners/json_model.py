"""Plans with any model, from one reply in JSON whose schema holds the catalog's names."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from pydantic import BaseModel, Field, create_model
from pydantic_ai import NativeOutput, UnexpectedModelBehavior

from greenbook.agent import BotTurn
from greenbook.bots.query.linking.mentions import Mention, Tag
from greenbook.bots.query.planners import prompt, unknown_words
from greenbook.bots.query.planners.code import understand
from greenbook.bots.query.planners.evidence import is_negation_of
from greenbook.bots.query.planners.plan import LinkedQuestion, PlannedQuery, Unclear
from greenbook.data.catalog import Catalog
from greenbook.data.request import Condition, QueryRequest, RankingRequest
from greenbook.metrics import PERIOD_UNITS, Spec

_NONE = "none"
_MAX_NAMES = 30  # of each kind, since a small model has a small window
_INSTRUCTIONS = """\
Turn a question about data into a query, as JSON.
metric: what is measured. "none" if it is not in the list.
by: what the answer is split by or ranked over. "none" for one figure.
period: "all_time", unless the question wants a figure for each month, week and so on.
top: how many of the highest or lowest are wanted. 0 if there is no ranking."""


class Proposal(BaseModel):
    """The filters and the days are not asked for, since code reads those better."""

    metric: str
    by: str
    period: str
    top: int = Field(ge=0, le=1000)
    lowest: bool


@dataclass(frozen=True)
class JsonPlanner:
    turn: BotTurn
    catalog: Catalog

    async def plan(self, question: LinkedQuestion) -> PlannedQuery | Unclear:
        specs = self.catalog.specs
        found = prompt.search(specs, question.typed)
        metrics = _likeliest([*specs.metrics.values()], found)
        fields = _likeliest([*specs.slices.values(), *specs.segments.values()], found)
        lines = [_INSTRUCTIONS, "Metrics:", *map(prompt.describe, metrics)]
        lines += ["Split by:", *map(prompt.describe, fields)]
        try:
            proposal = await self.turn.ask_model(
                question.typed,
                NativeOutput(_schema(metrics, fields)),
                instructions="\n".join(lines),
                settings={"temperature": 0, "max_tokens": 200},
            )
        except UnexpectedModelBehavior:
            return Unclear("The model's plan could not be read.")
        if proposal.metric == _NONE:
            return Unclear("")
        return await asyncio.to_thread(decide, proposal, question, self.catalog)


def decide(
    proposal: Proposal, question: LinkedQuestion, catalog: Catalog
) -> PlannedQuery | Unclear:
    """Uses the proposal to explain unknown words, and plans the question if none is left."""
    links = question.links
    explained = [*_described(proposal, question, catalog)]
    explained += [
        each.as_mention(Tag.FILLER, note=f"'{each.text}' can be left out")
        for each in (*unknown_words.asides(links), *unknown_words.plain_verbs(links))
    ]
    fuller = replace(question, links=replace(links, mentions=[*links.mentions, *explained]))
    if _is_about_the_main_metric(proposal, fuller, catalog):
        fuller = replace(fuller, default_metric=proposal.metric)
    if (explained or fuller.default_metric) and not fuller.links.unknown:
        read = understand(fuller, catalog)
        if isinstance(read, Unclear) or proposal.metric in read.request.metrics:
            return read
    return Unclear("", proposed=(_request(proposal, question),))


def _is_about_the_main_metric(
    proposal: Proposal, question: LinkedQuestion, catalog: Catalog
) -> bool:
    """Whether the model chose the main metric for an open question: "how did Canada do?"."""
    is_open = not question.links.of(Tag.METRIC, Tag.VERB, Tag.RANK)
    is_open = is_open and "how" in (each.key for each in question.links.sentence.words)
    return is_open and proposal.metric == catalog.main_metric


def _described(proposal: Proposal, question: LinkedQuestion, catalog: Catalog) -> Iterator[Mention]:
    """Unknown words that describe the proposed metric or field, and no other one as well."""
    specs, links = catalog.specs, question.links
    words = unknown_words.unknown_words(links)
    kinds: list[tuple[Tag, str, list[Spec]]] = [
        (Tag.METRIC, proposal.metric, [*specs.metrics.values()]),
        (Tag.FIELD, proposal.by, [*specs.slices.values(), *specs.segments.values()]),
    ]
    for tag, name, rivals in kinds:
        matches = {e.name: [w for w in words if unknown_words.described_by(w, e)] for e in rivals}
        own = matches.pop(name, [])
        is_named = any(each.meaning == name for each in links.of(tag))
        if own and (is_named or all(len(own) > len(each) for each in matches.values())):
            for word in own:
                note = f"'{word.text}' means {name}"
                is_head = word == own[0] and not is_named
                yield (
                    word.as_mention(tag, name, note=note)
                    if is_head
                    else word.as_mention(Tag.FILLER, note=note)
                )
            words = [each for each in words if each not in own]


def _request(proposal: Proposal, question: LinkedQuestion) -> QueryRequest:
    links = question.links
    values: dict[tuple[str, bool], list[str]] = {}
    for each in {e.indexes: e for e in reversed(links.of(Tag.VALUE)) if not e.cost}.values():
        values.setdefault((each.meaning, is_negation_of(each, question)), []).extend(each.values)
    is_split = proposal.by != _NONE
    is_ranked = proposal.top and (is_split or proposal.period != "all_time")
    return QueryRequest(
        metrics=[proposal.metric],
        breakdowns=[proposal.by] if is_split else [],
        filters=[
            Condition(field=name, values=each, operator="not in" if is_negated else "in")
            for (name, is_negated), each in values.items()
        ],
        days=next((each.meaning for each in links.of(Tag.DAYS)), None),
        ranking=RankingRequest(count=proposal.top, lowest=proposal.lowest) if is_ranked else None,
    ).changed(period=proposal.period)


def _likeliest(specs: Sequence[Spec], found: Sequence[Spec]) -> list[Spec]:
    """The specs to list in the prompt.

    If all fit, they keep the catalog's order, so that a server can cache the prompt.
    """
    if len(specs) <= _MAX_NAMES:
        return list(specs)
    return sorted(specs, key=lambda each: each not in found)[:_MAX_NAMES]


def _schema(metrics: Sequence[Spec], fields: Sequence[Spec]) -> type[Proposal]:
    def one_of(*names: str) -> Any:
        return Literal[tuple(dict.fromkeys(names))], ...

    return create_model(
        "Query",
        __base__=Proposal,
        metric=one_of(*(each.name for each in metrics), _NONE),
        by=one_of(_NONE, *(each.name for each in fields)),
        period=one_of(*PERIOD_UNITS),
    )
