"""Checks each figure, date and rank in a text against the results, questions and tool returns."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from greenbook.bots.query.figures import repeats
from greenbook.bots.query.figures.attribution import traces_to_a_reference
from greenbook.bots.query.figures.clauses import NEGATION, Clause, clauses_of
from greenbook.bots.query.figures.counts import Counts
from greenbook.bots.query.figures.dates import Date, dates_in
from greenbook.bots.query.figures.faults import Fault
from greenbook.bots.query.figures.index import ResultIndex
from greenbook.bots.query.figures.mentions import ResultMention, date_mention, mentions_in
from greenbook.bots.query.figures.parsing import figures_in
from greenbook.bots.query.figures.ranks import SUPERLATIVE, false_rank_spans
from greenbook.bots.query.figures.references import ToolValues, targets_in
from greenbook.bots.query.figures.subjects import MetricNames, subjects_of
from greenbook.bots.query.figures.tracing import traces_to_a_result
from greenbook.bots.query.figures.visible import TextSpan, VisibleText, blanked
from greenbook.data.result import QueryResult


def results_drawn_on(text: str, results: Sequence[QueryResult]) -> list[QueryResult]:
    """Those results of which the text gives a figure or names a label."""
    seen, faults = VisibleText.of(text).text, len(check_reply(text, [], []))
    return [
        each
        for each in results
        if mentions_in(seen, [ResultIndex(each)]) or len(check_reply(text, [], [each])) < faults
    ]


def check_reply(
    text: str,
    questions: Sequence[str],
    results: Sequence[QueryResult],
    tool_returns: Sequence[object] = (),
    *,
    metric_names: Iterable[str] = (),
    catalog_text: str = "",
) -> list[Fault]:
    """Finds the figures and ranks of the text that its sources do not support.

    `results` are in the order of their queries. `tool_returns` are the contents that the user's
    own tools returned. Keys name the figures under them, so `{tool_name: content}` lets a tool's
    name count too. `metric_names` are the catalog's names and aliases: a tool's figure is not
    accepted as the value of any of them.
    """
    visible = VisibleText.of(text)
    has_figures, has_ranks = figures_in(visible.text), SUPERLATIVE.search(visible.text.lower())
    if not (has_figures or has_ranks):
        return []
    sources = _Sources([*questions, catalog_text], results, tool_returns, metric_names)
    figures = sorted(_unchecked_spans(visible.text, sources)) if has_figures else []
    ranks = false_rank_spans(visible.text, questions, sources.results) if has_ranks else ()
    whys = dict.fromkeys(figures, "It is in no result.")
    whys |= dict.fromkeys(ranks, "The results contradict it.")
    return [
        Fault(visible.as_written(a, b), visible.origins[a][0], visible.origins[b - 1][1], why)
        for (a, b), why in whys.items()
    ]


class _Sources:
    """Everything that a figure or a date may come from."""

    def __init__(
        self,
        questions: Sequence[str],
        results: Sequence[QueryResult],
        tool_returns: Sequence[object],
        metric_names: Iterable[str],
    ) -> None:
        self.results = [ResultIndex(result) for result in results]
        queried = (name for result in self.results for name in result.request.metrics)
        self._metrics = MetricNames(queried, metric_names)
        self._questions = VisibleText.of("\n".join(questions)).text
        self._asked_dates = dates_in(self._questions)
        self._tool_returns = tool_returns

    @cached_property
    def _asked(self) -> list[Clause]:
        """A clause for each figure in the user's questions."""
        rest = blanked(self._questions, ((date.start, date.end) for date in self._asked_dates))
        return list(clauses_of(self._questions, rest, figures_in(rest), []))

    @cached_property
    def _tools(self) -> ToolValues:
        return ToolValues.of(self._tool_returns)

    @cached_property
    def _counts(self) -> Counts:
        return Counts(self.results, self._metrics)

    def has_date(self, date: Date, text: str) -> bool:
        if not date.is_figure or any(result.has_date(date) for result in self.results):
            return True
        known = list(self._tools.dates)
        for result in self.results:
            values = (value for each in result.request.filters for value in each.values)
            known += dates_in("\n".join([*result.facts.notes, *values]))
        if not self.results or _asks_or_denies(text, date):
            known += self._asked_dates
        return any(date.is_part_of(other) for other in known)

    def supports(self, clause: Clause) -> bool:
        """Whether any source supports the clause's figure."""
        subjects = subjects_of(clause, self.results, self._metrics.metric_of(clause))
        is_asked = repeats.is_in_question(clause, self._asked)
        if is_asked and repeats.is_denied(clause):
            return repeats.is_denial_true(clause, subjects)
        if traces_to_a_result(clause, subjects) or self._counts.has(clause):
            return True
        if repeats.repeats_the_question(clause, self._asked):
            return True
        if any(repeats.repeats_the_query(clause, result) for result in self.results):
            return True
        if is_asked and repeats.is_true_bound(clause, subjects, self._metrics):
            return True
        if repeats.is_gap_to_the_question(clause, subjects, self._asked):
            return True
        references = [*self._tools.references, *targets_in(self._asked)]
        return traces_to_a_reference(clause, subjects.meant, references, self._metrics)


def _unchecked_spans(text: str, sources: _Sources) -> Iterator[TextSpan]:
    mentions = mentions_in(text, sources.results)
    for date in dates_in(blanked(text, _spans(mentions))):
        is_known = sources.has_date(date, text)
        if not is_known and date.is_bare_year:
            continue  # four digits may as well be an amount
        if not is_known:
            yield date.start, date.end
        mentions.append(date_mention(date, sources.results))

    rest = blanked(text, _spans(mentions))
    for clause in clauses_of(text, rest, figures_in(rest), mentions):
        if not sources.supports(clause):
            yield clause.figure.start, clause.figure.end


def _spans(mentions: Iterable[ResultMention]) -> Iterator[TextSpan]:
    return ((mention.start, mention.end) for mention in mentions)


def _asks_or_denies(text: str, date: Date) -> bool:
    """Whether the date is only denied or asked about: "no data for 2019", "Do you mean 2019?"."""
    before = re.split(r"[.!?,;] |\n", text[: date.start])[-1]
    after = re.split(r"[.!,;] |\n|(?<=\?)", text[date.end :])[0]
    return after.endswith("?") or bool(re.search(rf"{NEGATION} ", f"{before} {after}".lower()))
