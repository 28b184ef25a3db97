"""Each figure and date of a text, against the questions and the findings."""

import re
from collections.abc import Iterable, Sequence

from greenbook.bots.query.figures.clauses import Clause, clauses_of
from greenbook.bots.query.figures.dates import Date, dates_in
from greenbook.bots.query.figures.ledger import PERIOD, Ledger
from greenbook.bots.query.figures.names import Name, names_in
from greenbook.bots.query.figures.reading import Figure, Form, figures_in
from greenbook.bots.query.figures.shown import Shown
from greenbook.bots.query.figures.tracing import traces
from greenbook.bots.query.finding import Finding
from greenbook.bots.query.words import ROWS_FOR_THE_MODEL

_PICKING = re.compile(r"\b(?:top|bottom|first|last|next|other|these|those|rank\w*|no\.) $|#$")
_LISTED = range(1, 11)  # "and 595 more" follows a list of at most this many


def unchecked_figures(
    text: str, questions: Sequence[str], findings: Sequence[Finding]
) -> list[str]:
    """The figures of the text, as written, that trace to nothing."""
    shown = Shown.of(text)
    if not figures_in(shown.text):
        return []
    ledgers = [Ledger(finding) for finding in findings]
    given = Shown.of("\n".join([*questions, *_stated(findings)])).text
    given_dates = dates_in(given)
    given_figures = figures_in(_without(given, [d for d in given_dates if not d.is_year]))

    names = names_in(shown.text, ledgers)
    dates, wrong = [], []
    for date in dates_in(_without(shown.text, names)):
        if not date.is_figure or _is_known(date, given_dates, ledgers):
            dates.append(date)
        elif not date.is_year:  # four digits may as well be an amount
            dates.append(date)
            wrong.append((date.start, date.end))
    names += [Name(date.start, date.end, _periods(date, ledgers)) for date in dates]
    rest = _without(shown.text, names)
    for figure, clause in clauses_of(rest, figures_in(rest), names):
        if not (
            any(_repeats(figure, other) for other in given_figures)
            or _is_count(figure, clause, ledgers)
            or traces(figure, clause, ledgers)
        ):
            wrong.append((figure.start, figure.end))
    return list(dict.fromkeys(shown.written(*span) for span in sorted(wrong)))


def _stated(findings: Sequence[Finding]) -> Iterable[str]:
    """What the line under each answer says, beside its days."""
    for finding in findings:
        yield from finding.facts.notes
        for each in finding.facts.request.filters:
            if not each.operator.endswith("in"):
                yield from each.values
            else:
                yield from (value for value in each.values if re.fullmatch(r"[-\d.]+", value))


def _without(text: str, spans: Iterable[Name | Date]) -> str:
    characters = list(text)
    for span in spans:
        characters[span.start : span.end] = "\1" * (span.end - span.start)
    return "".join(characters)


def _is_known(date: Date, given: Sequence[Date], ledgers: Sequence[Ledger]) -> bool:
    parts = ("year", "month", "day", "hour", "quarter")
    return any(date.covers(moment) for ledger in ledgers for moment in ledger.moments) or any(
        all(getattr(date, part) in (None, getattr(other, part)) for part in parts)
        for other in given
    )


def _periods(date: Date, ledgers: Sequence[Ledger]) -> frozenset[tuple[str, str]]:
    starts = (item for ledger in ledgers for item in ledger.periods.items())
    return frozenset((PERIOD, start) for start, moment in starts if date.covers(moment))


def _repeats(figure: Figure, given: Figure) -> bool:
    """The 3 of "top 3" does not vouch for "3%" or "$3"."""
    is_sum = {figure.form, given.form} == {Form.plain, Form.money} and figure.size >= 100
    return (
        (figure.form is given.form or is_sum)
        and abs(figure.size - given.size) <= given.size * 1e-12
        and (figure.sign < 0) == (given.sign < 0)
    )


def _is_count(figure: Figure, clause: Clause, ledgers: Sequence[Ledger]) -> bool:
    if not (figure.is_count or figure.form is Form.ordinal):
        return False
    counts = {count for ledger in ledgers for count in ledger.counts}
    if figure.form is Form.ordinal or _PICKING.search(clause.before):
        is_percentile = figure.size in (25, 50, 75, 90) and clause.says("percentile")
        return is_percentile or figure.size <= max(counts, default=0)
    if clause.before.endswith("and ") and clause.says("more|others"):
        counts |= {
            count - listed for count in counts | _in_one_period(ledgers) for listed in _LISTED
        }
    if max(counts, default=0) > ROWS_FOR_THE_MODEL and clause.says("rows|only|see|shown?"):
        counts.add(ROWS_FOR_THE_MODEL)
    return figure.size in counts or (
        not clause.has_labels and any(figure.size == len(v) > 1 for v in clause.named.values())
    )


def _in_one_period(ledgers: Sequence[Ledger]) -> set[int]:
    """How many rows each metric has in the latest period, which is the one that gets listed."""
    counts = set()
    for ledger in ledgers:
        rows = ledger.rows({PERIOD: frozenset([max(ledger.periods, default="")])})
        depth = max((len(row.parts) for row in rows), default=0)
        metrics = [row.metric for row in rows if len(row.parts) == depth]
        counts |= set(map(metrics.count, set(metrics)))
    return counts
