"""Checks figures that count rows, groups, periods or days, or give the size of a ranking."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import date

from greenbook.bots.query.figures.clauses import Clause
from greenbook.bots.query.figures.index import PERIOD, ResultIndex
from greenbook.bots.query.figures.mentions import stems
from greenbook.bots.query.figures.parsing import FigureForm
from greenbook.bots.query.figures.subjects import MetricNames
from greenbook.data.narration.summary import ROWS_FOR_THE_MODEL
from greenbook.text.search_terms import STOP_WORDS

RANKED = r"top|bottom|first|last|next|other|these|those|best|worst|highest|lowest|rank\w*|no\.|#"
_COUNTED = r"all|the|of|there (?:are|were)|(?:row_)?count\W*(?: is| was| of)?"
_MAX_LISTED = 10  # "and 595 more" follows a list of at most this many
_PERCENTILES = (25, 50, 75, 90)


class Counts:
    def __init__(self, results: Sequence[ResultIndex], metrics: MetricNames) -> None:
        self._metrics = metrics
        self._counts = {count for result in results for count in _counts_of(result)} - {0}
        self._days = {_day_count(days) for result in results if (days := result.facts.days)}
        self._results = results

    def has(self, clause: Clause) -> bool:
        """Whether the figure is a count and is used as one: "3 countries", not "revenue was 3"."""
        figure, counts = clause.figure, set(self._counts)
        if not (figure.is_count or figure.form is FigureForm.ordinal):
            return False
        if re.match(r"(?: \w+)?[ -]days?\b", clause.after):
            counts |= self._days
        if figure.form is FigureForm.ordinal or re.search(
            rf"(?<!\w)(?:{RANKED}) ?$", clause.before
        ):
            is_percentile = figure.size in _PERCENTILES and clause.says("percentile")
            return is_percentile or figure.size <= max(counts, default=0)
        if not self._counts_something(clause):
            return False
        if clause.comes_after("and") and clause.says("more|others"):
            whole = counts | {n for result in self._results for n in _in_last_period(result)}
            counts |= {count - listed for count in whole for listed in range(1, _MAX_LISTED + 1)}
        if max(counts, default=0) > ROWS_FOR_THE_MODEL and clause.says("rows|only|see|shown?"):
            counts.add(ROWS_FOR_THE_MODEL)
        if not clause.has_labels:
            counts |= {len(values) for values in clause.sentence_focus.values()} - {1}
        return figure.size in counts

    def _counts_something(self, clause: Clause) -> bool:
        noun = re.match(r"[ -]([^\W\d]\w*)", clause.after)
        if noun and self._metrics.at_start_of(clause.after[1:]):
            # "600 customers" counts groups if the breakdown is by customer.
            breakdowns = (name for result in self._results for name in result.request.breakdowns)
            return stems(noun[1])[0] in stems(" ".join(breakdowns))
        if noun and (noun[1] not in STOP_WORDS or noun[1] in ("of", "more", "other", "most")):
            return True
        return clause.comes_after(_COUNTED) and not self._metrics.ends_a_subject(clause.before)


def _counts_of(result: ResultIndex) -> set[int]:
    depth = max(map(len, result.by_labels), default=0)
    finest = [rows for labels, rows in result.by_labels.items() if len(labels) == depth]
    counts = {len(result.rows), len(finest), sum(map(len, finest)), len(result.periods)}
    counts |= {len(result.by_labels.get((), ())), len(result.request.metrics)}
    counts |= set(Counter(dimension for dimension, _ in result.groups_with).values())
    return counts | ({result.request.ranking.count} if result.request.ranking else set())


def _day_count(days: tuple[str, str]) -> int:
    return (date.fromisoformat(days[1]) - date.fromisoformat(days[0])).days + 1


def _in_last_period(result: ResultIndex) -> set[int]:
    """How many rows each metric has in the latest period, which is the one that gets listed."""
    rows = result.details({PERIOD: frozenset([max(result.periods, default="")])})
    depth = max((len(row.labels) for row in rows), default=0)
    return set(Counter(row.metric for row in rows if len(row.labels) == depth).values())
