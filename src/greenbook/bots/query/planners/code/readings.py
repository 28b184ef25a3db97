"""Builds every query that a question can mean, each with its cost and its doubts."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from greenbook.bots.query.linking.links import Reading
from greenbook.bots.query.linking.mentions import Tag
from greenbook.bots.query.planners.code.amounts import choose_aggregates, choose_thresholds
from greenbook.bots.query.planners.code.clauses import Clauses, MisreadError, misplaced
from greenbook.bots.query.planners.code.draft import QueryDraft, every_fork
from greenbook.bots.query.planners.code.filters import choose_filters, choose_share
from greenbook.bots.query.planners.code.grammar import parse
from greenbook.bots.query.planners.code.groups import choose_groups, choose_within
from greenbook.bots.query.planners.code.metrics import choose_metrics
from greenbook.bots.query.planners.code.times import choose_times
from greenbook.bots.query.planners.plan import LinkedQuestion, PlannedQuery
from greenbook.data.catalog import Catalog
from greenbook.data.execute import prepare
from greenbook.metrics import QueryError, SpecError

_MAX_READINGS = 512


@dataclass(frozen=True)
class Candidate:
    """A valid query for one reading. If it has any `doubts`, it is only offered as a choice."""

    plan: PlannedQuery
    reading: Reading
    cost: int
    doubts: tuple[str, ...]


@dataclass(frozen=True)
class Candidates:
    """`found` holds the valid queries, cheapest first.

    `problem` says why another reading failed.
    """

    found: list[Candidate]
    problem: str

    @property
    def cheapest(self) -> list[Candidate]:
        return [each for each in self.found if each.cost == self.found[0].cost]


def candidates(question: LinkedQuestion, catalog: Catalog) -> Candidates:
    readings = list(islice(question.links.readings(), _MAX_READINGS + 1))
    if len(readings) > _MAX_READINGS:
        return Candidates([], "The question can be read in too many ways. Make it shorter.")
    # A problem is (rank, cost, message). A reading that failed later ranks first, since its message
    # is the most useful.
    problems: list[tuple[int, int, str]] = []
    drafted: list[Candidate] = []
    for reading in readings:
        cost = sum(each.cost for each in reading)
        try:
            clauses = parse(reading)
        except MisreadError as error:
            problems.append((2, cost, str(error)))
            continue
        for draft, problem in _drafts(question, clauses, catalog):
            if problem:
                problems.append((1, cost + draft.cost, problem))
            else:
                drafted.append(_candidate(draft, reading, question))
    found: dict[str, Candidate] = {}
    for each in sorted(drafted, key=lambda each: (each.cost, bool(each.doubts))):
        if (key := each.plan.request.model_dump_json()) not in found:
            try:
                prepare(each.plan.request, catalog)
                found[key] = each
            except (QueryError, SpecError) as error:
                problems.append((0, each.cost, str(error)))
    problem = min(problems, key=lambda each: each[:2])[2] if problems else ""
    return Candidates(list(found.values()), problem)


def _drafts(
    question: LinkedQuestion, clauses: Clauses, catalog: Catalog
) -> Iterator[tuple[QueryDraft, str | None]]:
    def make(picks: list[int], is_follow_up: bool) -> tuple[QueryDraft, str | None]:
        draft = QueryDraft(
            question.links.sentence, clauses, catalog, picks, question.default_metric
        )
        if is_follow_up and question.last:
            draft.base = draft.request = question.last
        try:
            _fill_draft(draft)
        except (MisreadError, QueryError, SpecError) as error:
            return draft, str(error)
        return draft, None

    modes = _follow_up_modes(clauses, question)
    for mode in modes:
        for draft, problem in every_fork(lambda picks, mode=mode: make(picks, mode)):  # type: ignore[misc]
            # Both modes get the same cost, so that the user is asked which is meant.
            draft.cost = int(not clauses.metrics) if modes[1:] else draft.cost
            yield draft, problem


def _follow_up_modes(clauses: Clauses, question: LinkedQuestion) -> tuple[bool, ...]:
    """Whether the question changes the last query. It gives both answers if either is possible."""
    last, flags = question.last, clauses.flags
    if not last:
        return (False,)
    if flags & {"swap", "same", "split"} or clauses.removed:
        return (True,)
    is_whole = clauses.metrics or clauses.verbs or Tag.HOW_MUCH in clauses.singles
    if is_whole:
        return (False, True) if flags & {"maybe", "and"} else (False,)
    subjects = {e.mention.meaning for e in clauses.subjects if e.mention.tag is Tag.FIELD}
    return (True,) if subjects <= {*last.breakdowns} else (False, True)


def _fill_draft(draft: QueryDraft) -> None:
    clauses = draft.clauses
    if not draft.base and (clauses.removed or ("same" in clauses.flags and not clauses.metrics)):
        raise MisreadError("There is no earlier query for the question to refer to.")
    choose_metrics(draft)
    choose_times(draft)
    choose_filters(draft)
    subject = choose_groups(draft)
    choose_share(draft)
    choose_within(subject, draft)
    choose_thresholds(subject, draft)
    choose_aggregates(draft)
    _check_all_is_used(draft)


def _check_all_is_used(draft: QueryDraft) -> None:
    clauses, request = draft.clauses, draft.request
    has_sides = bool(request.comparison or request.breakdowns or request.period != "all_time")
    if clauses.meaning(Tag.COMPARE):  # "more" and "less" need both sides named
        is_asked = any(each.is_either for each in clauses.filters) or clauses.days[1:]
        has_sides = has_sides and bool(is_asked or "than" in draft.sentence.text.casefold())
        has_sides = has_sides and Tag.TOGETHER not in clauses.singles
    for tag, is_unused in (
        (Tag.COMPARE, not (has_sides or request.metrics[1:])),
        (Tag.RELATIVE, not request.comparison),
        (Tag.WHEN, request.period == "all_time"),
    ):
        if is_unused and tag in clauses.singles:
            raise misplaced(clauses.singles[tag])
    if request == draft.base and not (
        clauses.metrics or clauses.filters or clauses.days or clauses.singles
    ):
        raise MisreadError("The question names no metric, and no change to the last query.")
    analyses = [request.share, request.running, request.distribution, request.drivers]
    analyses.append(bool(request.comparison) and not request.drivers)
    if sum(analyses) > 1 or (request.ranking and any(analyses[1:4])):
        raise MisreadError("The question asks for two analyses at once. Ask for each by itself.")
    if request.running and request.period == "all_time":
        draft.set(period="monthly")
        draft.notes.append("the running total is monthly")


def _candidate(draft: QueryDraft, reading: Reading, question: LinkedQuestion) -> Candidate:
    notes = [*question.links.notes, *(each.note for each in reading), *draft.notes]
    doubts = [*draft.clauses.doubts, *draft.doubts]
    doubts += [f"'{each.text}' is not clear." for each in reading if each.is_doubtful]
    plan = PlannedQuery(draft.request, tuple(dict.fromkeys(filter(None, notes))), draft.premise)
    cost = draft.cost + sum(each.cost for each in reading)
    return Candidate(plan, reading, cost, tuple(doubts))
