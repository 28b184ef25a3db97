"""Checks figures that repeat a number from the question or the query.

A reply may use such a number in its original sense, such as a threshold, but never as a result.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from greenbook.bots.query.figures.amounts import AmountKind, SupportedAmount, differences
from greenbook.bots.query.figures.clauses import NEGATION, Clause
from greenbook.bots.query.figures.counts import RANKED
from greenbook.bots.query.figures.index import IndexedRow, ResultIndex, labels_in
from greenbook.bots.query.figures.mentions import stems
from greenbook.bots.query.figures.parsing import Figure, FigureForm, figures_in
from greenbook.bots.query.figures.subjects import MetricNames, Subjects
from greenbook.bots.query.figures.tracing import traces_to_a_result
from greenbook.data.request import Condition

_DENIAL = re.compile(
    rf"(?:{NEGATION}(?<!\bno)|\b(?:is|was) no|\brather than|\binstead of|\bfar from)"
    r"(?: (?:be|been|have|had|make|made|reach\w*|hit|equal|total|come|drop\w*|fall|fallen|rise"
    r"|risen|grow|grown|increase|decrease|decline|up|down|by|to|a|the|your|near|close|quite))* $"
)
_CALLED_WRONG = re.compile(
    r"(?: \w+)? (?:is|was)(?:(?: not|n't) (?:right|correct|accurate|true)| incorrect| wrong)\b"
)
_DOUBT = re.compile(
    r"\b(?:cannot|can't|could not|couldn't|unable to) (?:confirm|verify|check|tell|say)"
    r"(?: (?!but\b|and\b|so\b)[\w']+)* $"
)
_QUESTION_BACK = re.compile(
    r"\W*(?:(?:do|did) you (?:mean|want)|would you like|sh(?:ould|all) i)\b"
)
_TIME_UNIT = re.compile(r"[ -](hour|day|week|month|quarter|year)s?\b")
_TIME_SPAN = r"last|past|next|previous|prior|first|trailing|rolling"
_THRESHOLD = r"threshold|cut-?off|limit|minimum|maximum|mark"
_EXCLUDED = r"rest|others?|remaining|exclud\w+|left out|omit\w*"
_EVERY = r"every|each|all|both|no|none|never|always"
_DENIED_PRECISION = 0.02  # "not 100" is false if the value is 99.5


def is_in_question(clause: Clause, asked: Sequence[Clause]) -> bool:
    return any(_is_same(clause.figure, each.figure) for each in asked)


def is_denied(clause: Clause) -> bool:
    return bool(_DENIAL.search(clause.before) or _CALLED_WRONG.match(clause.after))


def is_denial_true(clause: Clause, subjects: Subjects) -> bool:
    """Whether a result shows that "it was not 100" is true. With no result, a denial fails."""
    figure = clause.figure
    step = min(figure.step, figure.size * _DENIED_PRECISION)
    exact = replace(clause, figure=replace(figure, step=step), listed_with=())
    return bool(subjects.possible) and not traces_to_a_result(exact, replace(subjects, possible=[]))


def repeats_the_question(clause: Clause, asked: Sequence[Clause]) -> bool:
    """Whether it reuses the user's number harmlessly: "the top 3", "I cannot confirm $5"."""
    same = [each for each in asked if _is_same(clause.figure, each.figure)]
    is_asking = _QUESTION_BACK.match(clause.sentence) and clause.after.endswith("?")
    if same and (is_asking or _DOUBT.search(clause.before)):
        return True
    return any(
        (each.comes_after(RANKED) and clause.comes_after(RANKED))
        or (each.comes_after(_TIME_SPAN) and _is_time_span(clause, each.after))
        for each in same
    )


def is_true_bound(clause: Clause, subjects: Subjects, metrics: MetricNames) -> bool:
    """Whether "it is below $500" holds for every row that it may be about, in the latest result."""
    figure = clause.figure
    if not clause.bound or clause.direction or clause.says(r"by|chang\w+"):
        return False
    named = metrics.found_in(clause.before + clause.after) & metrics.queried
    values: dict[IndexedRow, float] = {
        row: value
        for rows in subjects.possible
        for row in rows
        if row.value is not None and (not named or tuple(stems(row.metric)) in named)
        if (value := SupportedAmount(row.value, row.format).in_form(figure)) is not None
    }
    latest = next(reversed(values)).result if values else None
    rows = [row for row in values if row.result is latest]
    totals, details = ([row for row in rows if bool(row.labels) == n] for n in (False, True))
    is_about_labels = bool(labels_in(clause.focus)) and not clause.inherits_focus
    if clause.says("total|overall"):
        rows = totals
    elif re.search(rf"\b(?:{_EVERY}) \w", clause.before) or is_about_labels:
        rows = details or totals
    return bool(rows) and all((values[row] - figure.signed) * clause.bound >= 0 for row in rows)


def is_gap_to_the_question(clause: Clause, subjects: Subjects, asked: Sequence[Clause]) -> bool:
    """Whether it is a gap to the user's number, as 368 is in "868, which is 368 more than 500"."""
    bases = figures_in(clause.after)[:1] if clause.side else []
    for base in (base for base in bases if any(_is_same(base, each.figure) for each in asked)):
        limit = base.signed / (100 if base.form is FigureForm.percent else 1)
        for row in subjects.meant:
            if row.value is not None and (row.value - limit) * clause.side >= 0:
                gaps = differences(row.value, limit, row.format, AmountKind.gap)
                if any(gap.fits(clause.figure) for gap in gaps):
                    return True
    return False


def repeats_the_query(clause: Clause, result: ResultIndex) -> bool:
    """Whether it is the query's threshold, filter value or day count, or is from a note on ties."""
    request, figure = result.request, clause.figure
    thresholds = (
        Condition(field=each.metric, operator=each.operator, values=[str(each.value)])
        for each in request.having
    )
    for condition in (*request.filters, *request.share_of, *thresholds):
        if any(_is_value(figure, amount) for amount in _values_of(condition, result)):
            if condition.operator.endswith("in"):
                if _is_by_its_field(clause, condition.field):
                    return True
            elif _is_threshold(clause, condition, result):
                return True
    for days in filter(None, (request.days, request.comparison)):
        for each in figures_in(days):
            if _is_same(figure, each) and _is_time_span(clause, days[each.end :].lower()):
                return True
    notes = figures_in(" ".join(result.facts.notes))
    return clause.sentence_says("tied?|ties|left out") and any(_is_same(figure, n) for n in notes)


def _is_same(figure: Figure, given: Figure) -> bool:
    """Whether both are one number. "top 3" is not "3%", but "over 100" may be "over $100"."""
    forms = {figure.form, given.form}
    return (
        (len(forms) == 1 or forms == {FigureForm.plain, FigureForm.money})
        and figure.equals(given.size)
        and (figure.sign < 0) == (given.sign < 0)
    )


def _values_of(condition: Condition, result: ResultIndex) -> Iterator[SupportedAmount]:
    """The condition's numbers.

    A metric's threshold has the metric's format, and a column's may have any.
    """
    format = next((row.format for row in result.rows if row.metric == condition.field), None)
    for text in condition.values:
        try:
            value = float(text)
        except ValueError:
            continue
        yield SupportedAmount(value, format)
        if not format:
            yield from (
                SupportedAmount(value, "percentage"),
                SupportedAmount(value / 100, "percentage"),
            )


def _is_value(figure: Figure, amount: SupportedAmount) -> bool:
    value = amount.in_form(figure)
    return value is not None and figure.equals(value) and (figure.sign < 0) == (value < 0)


def _is_by_its_field(clause: Clause, field: str) -> bool:
    """Whether the field's name stands beside the figure, as in "store 12" or "12 nights"."""
    before = re.sub(r"(?:\b(?:is|was|not|of|or|and|number|no)\b|[\W\d])*$", "", clause.before)
    beside = [*stems(before)[-1:], *stems(re.split(r"[,.;]", clause.after)[0])[:1]]
    return bool(set(beside) & set(stems(field)) - {"of"})


def _is_threshold(clause: Clause, condition: Condition, result: ResultIndex) -> bool:
    if clause.comes_after(f"(?:{_THRESHOLD})(?: of| is| was|:)?"):
        return True
    if re.match(rf"(?: \w+)? (?:{_THRESHOLD})\b", clause.after):
        return True
    kept = 1 if condition.operator.startswith(">") else -1
    has_rows = any(row.labels or not result.request.breakdowns for row in result.rows)
    if clause.bound == kept:
        return has_rows or "used:" in clause.sentence
    is_about_excluded = not has_rows or clause.sentence_says(_EXCLUDED)
    return clause.bound == -kept and is_about_excluded


def _is_time_span(clause: Clause, after_the_original: str) -> bool:
    """Whether it repeats a span in the same unit, and is no value such as "the stay was 7 days"."""
    own, original = _TIME_UNIT.match(clause.after), _TIME_UNIT.match(after_the_original)
    is_value = clause.comes_after(r"is|are|was|were|averag\w+|took|lasted")
    return bool(own and original and own[1] == original[1]) and not is_value
