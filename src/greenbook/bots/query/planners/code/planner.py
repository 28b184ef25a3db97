"""Plans a question with no model. docs/plain-questions.md lists the forms that it understands."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from greenbook.bots.query.linking.mentions import Mention, Tag
from greenbook.bots.query.planners.code.choices import MAX_CHOICES, choices_from, examples, guesses
from greenbook.bots.query.planners.code.metrics import NO_METRIC
from greenbook.bots.query.planners.code.readings import Candidate, candidates
from greenbook.bots.query.planners.plan import LinkedQuestion, PlannedQuery, Unclear
from greenbook.data.catalog import Catalog
from greenbook.data.execute import prepare
from greenbook.data.narration.cells import listed, spoken
from greenbook.data.request import QueryRequest
from greenbook.metrics import nearest

_MAX_WORDS = 80
_METRICS_NAMED = 5


@dataclass(frozen=True)
class CodePlanner:
    catalog: Catalog

    async def plan(self, question: LinkedQuestion) -> PlannedQuery | Unclear:
        return await asyncio.to_thread(understand, question, self.catalog)


def understand(question: LinkedQuestion, catalog: Catalog) -> PlannedQuery | Unclear:
    links = question.links
    if len(links.sentence.words) > _MAX_WORDS:
        return Unclear(f"A question of over {_MAX_WORDS} words needs a model that has tools.")
    if links.unknown:
        choices = choices_from(guesses(question, catalog), catalog)
        choices = choices or choices_from(examples(links, catalog), catalog)
        return Unclear(_unknown_words_reason(question, catalog), choices)
    found = candidates(question, catalog)
    if not (best := found.cheapest):
        return Unclear(found.problem or NO_METRIC, choices_from(examples(links, catalog), catalog))
    doubts = [doubt for each in best for doubt in each.doubts]
    if best[1:] and not doubts:
        best = [each for each in best if _filters_match_rows(each, catalog)] or best
    if not doubts and (len(best) == 1 or _give_same_rows(best, catalog)):
        return best[0].plan
    offered = best if best[1:] else [e for e in found.found if e.cost <= best[0].cost + 1]
    choices = choices_from(((each.plan.request, None) for each in offered), catalog)
    choices = choices or choices_from(examples(links, catalog), catalog)
    reason = doubts[0] if doubts else _ambiguity_reason(*best[:2])
    # A model may know which metric suits an open question, but not what else the user meant.
    return Unclear(reason, choices, is_final=reason != NO_METRIC)


def _filters_match_rows(candidate: Candidate, catalog: Catalog) -> bool:
    """Whether each filter matches a row. A joined table may have values that no row refers to."""
    request = candidate.plan.request
    return all(
        prepare(QueryRequest(metrics=request.metrics, filters=[each]), catalog)
        .result.to_table()
        .num_rows
        for each in (*request.filters, *request.share_of)
    )


def _give_same_rows(rivals: Sequence[Candidate], catalog: Catalog) -> bool:
    """Whether the candidates differ only in their fields and give the same rows.

    Billing country and customer country do, if every customer is billed at home.
    """
    requests = [each.plan.request for each in rivals]
    shapes = [
        each.changed(
            filters=[one.changed(field="") for one in each.filters],
            share_of=[one.changed(field="") for one in each.share_of],
            breakdowns=[""] * len(each.breakdowns),
            within=each.within and "",
        )
        for each in requests
    ]
    if len(rivals) > MAX_CHOICES or any(each != shapes[0] for each in shapes):
        return False
    columns = ["period_start_date", "slice_value", "segment_value", "entity_id", "metric_value"]
    tables = [
        prepare(each, catalog).result.to_table().select(columns).to_pylist() for each in requests
    ]
    rows = [
        sorted(str([f"{v:.10g}" if isinstance(v, float) else v for v in row.values()]) for row in t)
        for t in tables
    ]
    return all(each == rows[0] for each in rows)


def _unknown_words_reason(question: LinkedQuestion, catalog: Catalog) -> str:
    links, specs = question.links, catalog.specs
    words = listed([f"'{each.text}'" for each in links.unknown[:4]])
    reason = f"{words} {'were' if links.unknown[1:] else 'was'} not understood."
    if links.of(Tag.METRIC, Tag.VERB) or question.last:
        return reason
    near = [name for each in links.unknown for name in nearest(each.text, specs.metrics, 3)]
    names = list(dict.fromkeys(near)) or catalog.leading_metrics[:_METRICS_NAMED]
    return f"{reason} {'Nearest metrics' if near else 'Metrics here include'}: {', '.join(names)}."


def _ambiguity_reason(one: Candidate, other: Candidate) -> str:
    sides = [
        sorted(set(mine.reading) - set(theirs.reading), key=lambda m: (not _is_name(m), m.start))
        for mine, theirs in ((one, other), (other, one))
    ]
    if not all(sides):
        return "That may be a new question, or a change to the last one."
    word = min((side[0].text for side in sides), key=len)
    first, second = (_described(side[0]) for side in sides)
    if first == second:
        return f"'{word}' could be read in two ways."
    return f"'{word}' could be {first} or {second}."


def _is_name(mention: Mention) -> bool:
    return mention.tag in (Tag.METRIC, Tag.FIELD, Tag.VALUE, Tag.DAYS)


def _described(mention: Mention) -> str:
    return {
        Tag.VALUE: f"the {spoken(mention.meaning)} '{listed(list(mention.values), 'or')}'",
        Tag.METRIC: f"the metric '{mention.meaning}'",
        Tag.FIELD: f"the breakdown '{mention.meaning}'",
        Tag.DAYS: "a date",
        Tag.UNIT: "a period",
        Tag.NUMBER: "a number",
    }.get(mention.tag, "an ordinary word")
