"""Whether a figure is one of the few amounts that its clause can mean."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from greenbook.bots.query.figures.amounts import Amount, Sense, cells, differences, share
from greenbook.bots.query.figures.clauses import Clause
from greenbook.bots.query.figures.ledger import PERIOD, Entry, Focus, Ledger, Rows
from greenbook.bots.query.figures.reading import Figure, Form, figures_in

_MOST_NAMED = 12
_NEIGHBOURS = 50  # on each side of a figure, in steps of its last digit
_MOST_LUCKY = 1
_TOTAL = r"total\w*|overall|all|altogether|average|across|out of|of the|whole|entire"
_SHARE = r"of|share|account\w*|ma[dk]e\w* up|contribut\w+|represent\w*|half"
_SUM = r"together|combined|both|between them|sum|total\w*|top|rest|remaining|others?"
_EXTREMES = r"highest|lowest|best|worst|top|bottom|peak\w*|largest|smallest|rang\w+|spread|gap"


def traces(figure: Figure, clause: Clause, ledgers: Sequence[Ledger]) -> bool:
    meant: list[Entry] = []
    named: list[Entry] = []
    crowds: list[Rows] = []
    for ledger in ledgers:
        for rows in _rows_meant(clause, ledger):
            meant += _few(rows, clause.focus)
            crowds.append(rows)
        if set(clause.named) - {PERIOD}:
            named += _few(ledger.rows(clause.named), clause.named)
        named += _few(ledger.rows(clause.named, totals=True), clause.named)
    is_between_rows = bool(set(clause.base) - {PERIOD})
    alone = [] if is_between_rows else meant
    amounts = chain(
        (amount for entry in alone for amount in cells(entry)),
        (amount for entry in alone for amount in _worked_out(entry, figure, clause)),
        _between(meant, list(dict.fromkeys([*meant, *named])), figure, clause),
        _sums(named, clause),
        _sums_of_the_top(meant, clause),
    )
    if any(amount.fits(figure, clause.way) for amount in amounts):
        return True
    return not is_between_rows and _stands_out(figure, clause, crowds)


def _rows_meant(clause: Clause, ledger: Ledger) -> Iterator[Rows]:
    focus = clause.focus
    labels = {value for name, values in focus.items() if name != PERIOD for value in values}
    kept = {
        v for each in ledger.facts.request.filters if each.operator == "in" for v in each.values
    }
    if labels:
        yield ledger.rows(focus)
    if not clause.has_labels or clause.says(_TOTAL) or labels & kept:
        yield ledger.rows(focus, totals=True)
    if not labels or clause.is_carried or (labels <= kept and not ledger.rows(focus)):
        yield ledger.rows({name: values for name, values in focus.items() if name == PERIOD})


def _few(rows: Rows, focus: Focus) -> list[Entry]:
    """All the rows if each is named in full, or else those that need no name."""
    if len(rows) <= _MOST_NAMED * 4 and all(
        (not row.period or PERIOD in focus) and all(name in focus for name, _ in row.parts)
        for row in rows
    ):
        periods = {row.period for row in rows}
        if len(periods) <= 4:
            return rows
    return rows.landmarks


def _worked_out(entry: Entry, figure: Figure, clause: Clause) -> Iterator[Amount]:
    """From a row with its total, or with its previous period."""
    if entry.value is None:
        return
    ledger, more = entry.ledger, entry.more
    adds_up = entry.format not in ("percentage", "ratio")
    for whole in ledger.wholes(entry):
        if adds_up and (clause.says(_SHARE) or not clause.way):
            yield from share(entry.value, whole.value)
        if "contribution" in more:
            yield from share(more["contribution"], whole.more.get("change"))
        if whole.value is not None and _compares(figure, clause) and clause.says(_TOTAL):
            yield from differences(entry.value, whole.value, entry.format, Sense.gap)
    if adds_up and entry.parts and not ledger.facts.request.ranking and clause.says(_SHARE):
        yield from share(entry.value, sum(ledger.peers(entry)))
    if "previous_value" in more:
        yield from differences(entry.value, more["previous_value"], entry.format, Sense.move)
    elif entry.period:
        line = ledger.timeline(entry)
        if adds_up and not ledger.facts.request.running:
            whole_time = sum(each.value or 0 for each in line)
            if clause.says(_SHARE):
                yield from share(entry.value, whole_time)
            if clause.says(_SUM + "|overall|year"):
                yield Amount(whole_time, entry.format)
            if clause.says(r"averag\w+|mean"):
                yield Amount(whole_time / len(line), entry.format)
        place = line.index(entry)
        if place and (old := line[place - 1].value) is not None:
            if _compares(figure, clause) and len(clause.named.get(PERIOD, ())) != 2:
                yield from differences(entry.value, old, entry.format, Sense.move)
            if re.search(r"\b(?:from|vs\.?|versus|against|than|with|to) $", clause.before):
                yield Amount(old, entry.format)


def _between(
    meant: list[Entry], named: list[Entry], figure: Figure, clause: Clause
) -> Iterator[Amount]:
    """From two rows that differ in one way: their labels, period, query or metric."""
    is_meant = set(meant)
    for one in named:
        for other in named:
            if one is other or one.value is None or other.value is None:
                continue
            if is_meant.isdisjoint((one, other)) or len(one.parts) != len(other.parts):
                continue
            apart = (one.parts != other.parts, one.period != other.period)
            if one.metric != other.metric:
                if not any(apart) and other.value and clause.says(r"per|each|every|ratio|of"):
                    yield Amount(one.value / other.value, one.format)
                    yield Amount(one.value / other.value, "ratio")
                if not any(apart) and one.format == other.format and clause.compares:
                    yield Amount(one.value - other.value, one.format, Sense.gap)
                continue
            if one.ledger is not other.ledger:
                if any(apart):
                    continue
                if clause.says(_SHARE):
                    yield from share(one.value, other.value)
            elif all(apart) or not _is_pair(one, other, clause):
                continue
            if clause.base and one.ledger is other.ledger:
                if _is_in(other, clause.base) and (one.value - other.value) * clause.lead >= 0:
                    yield from differences(one.value, other.value, one.format, Sense.gap)
            elif apart[1]:
                if one.period > other.period and _compares(figure, clause):
                    yield from differences(one.value, other.value, one.format, Sense.move)
            elif clause.compares or figure.form in (Form.times, Form.points):
                yield from differences(one.value, other.value, one.format, Sense.gap)


def _is_in(entry: Entry, focus: Focus) -> bool:
    parts = (*entry.parts, (PERIOD, entry.period)) if entry.period else entry.parts
    return all(value in focus.get(name, (value,)) for name, value in parts)


def _is_pair(one: Entry, other: Entry, clause: Clause) -> bool:
    """Both are named, or they are the first and last, or the words point to the extremes."""
    if clause.says(_EXTREMES):
        return True
    if one.period == other.period:
        parts = set(one.parts) ^ set(other.parts)
        return all(value in clause.named.get(name, ()) for name, value in parts)
    line, periods = one.ledger.timeline(one), {one.period, other.period}
    said = clause.named.get(PERIOD, frozenset())
    within = [each.period for each in line if not said or each.period in said]
    return bool(within) and (
        periods == {within[0], within[-1]} or (periods <= said and len(said) <= 4)
    )


def _compares(figure: Figure, clause: Clause) -> bool:
    return clause.compares or bool(figure.sign) or figure.form in (Form.times, Form.points)


def _sums(named: list[Entry], clause: Clause) -> Iterator[Amount]:
    """Of the rows that the sentence names, with its share, and what is left."""
    if not re.search(rf"\b(?:{_SUM})\b", clause.sentence):
        return
    sets: dict[object, list[Entry]] = {}
    for entry in named:
        if entry.parts and entry.format not in ("percentage", "ratio"):
            key = (entry.ledger, entry.metric, entry.period, tuple(dict(entry.parts)))
            sets.setdefault(key, []).append(entry)
    for rows in sets.values():
        together = sum(row.value or 0 for row in rows)
        yield Amount(together, rows[0].format)
        for whole in rows[0].ledger.wholes(rows[0]):
            is_rest = clause.says("rest|remaining|others?")
            part = (whole.value or 0) - together if is_rest else together
            yield Amount(part, rows[0].format)
            yield from share(part, whole.value)


def _sums_of_the_top(meant: list[Entry], clause: Clause) -> Iterator[Amount]:
    """As in "the top three make up 58%"."""
    for count in figures_in(clause.sentence):
        if not (count.is_count and clause.sentence.endswith("top ", 0, count.start)):
            continue
        for entry in meant:
            peers = entry.ledger.peers(entry) if entry.format not in ("percentage", "ratio") else []
            if entry.parts and len(peers) >= count.size:
                together = sum(peers[: int(count.size)])
                yield Amount(together, entry.format)
                for whole in entry.ledger.wholes(entry):
                    yield from share(together, whole.value)


def _stands_out(figure: Figure, clause: Clause, crowds: Iterable[Rows]) -> bool:
    """A cell of a row that is not named counts only if figures close to this one would fail."""
    if not figure.size >= figure.step * 100:
        return False
    reach, is_found, lucky = figure.step * _NEIGHBOURS, False, set()
    unit = 100 if figure.form in (Form.percent, Form.points) else 1
    low, high = (figure.size - reach) / unit, (figure.size + reach) / unit
    crowd = (entry for rows in crowds for entry in rows.with_a_cell_between(low, high))
    for amount in (amount for entry in crowd for amount in cells(entry)):
        if (value := amount.in_form(figure)) is None or abs(abs(value) - figure.size) > reach:
            continue
        if amount.fits(figure, clause.way):
            is_found = True
        else:
            lucky.add(round(abs(value) / figure.step))
            if len(lucky) > _MOST_LUCKY:
                return False
    return is_found
