"""Checks each figure, date and rank of a reply against the results and what else it was told."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

from greenbook.bots.query.figures.amounts import Reading, has_unit, rounds_to
from greenbook.bots.query.figures.claims import Claim, Reply
from greenbook.bots.query.figures.counts import DAYS_IN, is_true_count, tallies
from greenbook.bots.query.figures.faults import Fault
from greenbook.bots.query.figures.focus import keys_of
from greenbook.bots.query.figures.grid import Grid, Part
from greenbook.bots.query.figures.listings import is_in_listing, listing_of
from greenbook.bots.query.figures.mentions import COLUMN, TIME, Mention, stems
from greenbook.bots.query.figures.ranks import false_ranks
from greenbook.bots.query.figures.tables import ALWAYS, Column, Row, Table, references_in, table_of
from greenbook.data.ad_hoc import AdHocResult
from greenbook.data.result import Result


def check_reply(
    text: str,
    questions: Sequence[str],
    results: Sequence[Result | Table],
    tool_returns: Sequence[object] = (),
    *,
    metric_names: Iterable[str] = (),
    catalog_text: str = "",
) -> list[Fault]:
    """The figures, dates and ranks of the text that its sources do not support, in order.

    `tool_returns` are what the user's own tools returned. Keys name the figures under them, so
    `{tool_name: content}` lets a tool's name count too. `metric_names` are the catalog's names and
    aliases: a tool's figure is not accepted as the value of any of them. `catalog_text` is what
    the model was told of the catalog: its dates and numbers may be repeated, but not as a value.
    """
    tables = list(map(_table, results))
    tables += map(references_in, tool_returns)
    check = _Check(text, questions, tables, list(metric_names), catalog_text)
    spans = ((*check.reply.visible.in_source(a, b), why) for a, b, why in sorted(check.faults()))
    return [Fault(text[start:end], start, end, why) for start, end, why in spans]


def results_drawn_on(text: str, results: Sequence[Result]) -> list[Result]:
    """Those results of which the text gives a figure or names a label."""
    grids = [Grid(_table(each)) for each in results]
    reply = Reply(text, grids)
    named, drawn_on = keys_of(tuple(e for e in reply.mentions if e.axis != COLUMN)), set()
    for claim in reply.claims:
        drawn_on |= {each for each in grids if is_in_listing(claim, each)}
        reading = Reading(claim, reply, grids, reply.cues.has("<mean>"))
        for amount in filter(reading.fits, reading.amounts()):
            drawn_on |= {amount.part.grid, (amount.other or amount.part).grid}
    return [
        result
        for result, grid in zip(results, grids, strict=True)
        if grid in drawn_on or any(named & group for group in grid.groups)
    ]


def _table(source: Result | Table) -> Table:
    if isinstance(source, Table):
        return source
    return listing_of(source) if isinstance(source, AdHocResult) else table_of(source)


class _Check:
    def __init__(
        self,
        text: str,
        questions: Sequence[str],
        tables: list[Table],
        metric_names: list[str],
        catalog_text: str,
    ) -> None:
        self.grids = list(map(Grid, tables))
        self.results = [each for each in self.grids if not each.table.is_reference]
        self.asked = Reply("\n".join(questions), self.results)
        targets = [e.amount for e in self.asked.claims if e.clause.has("<target>")]
        for n, each in enumerate(targets):
            column = Column("target" + " " * n, "percentage" * each.is_percent)
            self.grids.append(Grid(Table([Row({}, {column: each.value})], is_reference=True)))
        self.reply = Reply(text, self.grids, metric_names)
        names = [*metric_names, *(each.name for grid in self.results for each in grid.columns)]
        self.metrics = set(stems(" ".join(names)))
        self.has_ratios = (self.reply.cues + self.asked.cues).has("<mean>")
        self._catalog_text = catalog_text

    @cached_property
    def _told(self) -> Reply:
        """What the model was told besides the values, with the labels that it wrote in part."""
        said = set(self.reply.words.text.split())
        labels = (
            label
            for grid in self.results
            for key, (_, label) in grid.labels.items()
            if " " in key and key.split()[0] in said
        )
        notes = (each.table.notes for each in self.grids)
        return Reply("\n".join([self._catalog_text, *notes, *list(labels)[:200]]), [])

    def faults(self) -> Iterator[tuple[int, int, str]]:
        reply = self.reply
        for date in (each for each in reply.mentions if each.axis == TIME):
            if not self._knows(date):
                yield date.start, date.end, "No result covers this date. Query it, or leave it out."
        passed: list[Claim] = []
        for claim in reply.claims:
            reading = Reading(claim, reply, self.grids, self.has_ratios)
            if why := self._why_not(reading, passed):
                yield claim.amount.start, claim.amount.end, why
            else:
                passed.append(claim)
        asked = keys_of(tuple(self.asked.mentions))
        yield from false_ranks(reply, self.results, asked, self.metrics, has_ratios=self.has_ratios)

    def _knows(self, date: Mention) -> bool:
        sentence = next(e for e in self.reply.sentences if e.start <= date.start < e.end)
        is_claimed = not self.reply.said(sentence).has(r"\?$|<denial>|\bcan\b")
        if not (is_claimed and self.reply.words[date.start : date.end].has(r"\b\d|\d{4}")):
            return bool(date.spans)
        known = [period for grid in self.results for period in grid.periods if period != ALWAYS]
        known += (s for e in (*self._told.mentions, *self.asked.mentions) for s in e.spans[:1])
        starts, ends = {each.start for each in known}, {each.end for each in known}
        if any(each.start in starts or each.end in ends for each in date.spans):
            return True
        # A month or a year inside the days covered is known, but not any one day of them.
        long = [each for each in date.spans[:1] if known and (each.end - each.start).days > 7]
        return any(min(starts) < each.end and each.start < max(ends) for each in long)

    def _why_not(self, reading: Reading, passed: list[Claim]) -> str:
        claim, figure = reading.claim, reading.claim.amount
        asked = [each for each in self.asked.claims if _is_same(each, claim)]
        is_denied = claim.before.ends(r"<denial>(?: \w+){0,4}")
        is_denied |= claim.after.starts(r"(?:\w+ )?(?:is|was) not")
        if asked and is_denied and not claim.bound and self.results:
            return "The results do give this figure." if reading.is_supported() else ""
        if (start := claim.previous) and start.is_start and (way := start.way or claim.way):
            rise = figure.value * (figure.sign or 1) - start.amount.value * (start.amount.sign or 1)
            if rise * way < 0:
                return "The direction is wrong: the two values go the other way."
        is_true = (
            is_true_count(claim, self.reply, self.results, self.metrics)
            or any(is_in_listing(claim, each) for each in self.results)
            or reading.is_supported()
            or self._follows_from(claim, [e for e in passed if e.sentence == claim.sentence])
            or self._repeats_what_it_was_told(claim)
            or any(self._repeats_the_question(reading, each) for each in asked)
            or self._is_gap_to_the_question(reading)
        )
        return "" if is_true else self._explained(reading)

    def _follows_from(self, claim: Claim, passed: list[Claim]) -> bool:
        """The limit in "four months topped $100K", and the last of "34 of the 47, or 72%"."""
        if claim.bound and passed:
            units = [each.unit for grid in self.results for each in grid.columns]
            knows_money = any(each.startswith("currency") for each in units)
            has_form = any(has_unit(claim.amount, each, knows_money=knows_money) for each in units)
            counts = set(tallies(passed[0], self.reply, self.results))
            return has_form and passed[0].amount.count in counts
        pairs = ((a.amount, b.amount) for a, b in pairwise(passed) if b.before.ends("<of>"))
        shares = (part.value / whole.value for part, whole in pairs if whole.value)
        return (
            claim.amount.is_percent and not claim.way and any(rounds_to(e, claim) for e in shares)
        )

    def _is_given_as_a_value(self, claim: Claim) -> bool:
        before, subject = claim.before, set(stems(claim.before.text))
        is_ours = not subject or subject & self.metrics or before.has(r"\b(?:it|we|yes)\b|_")
        verb = "<copula>(?: not)?(?: well| still)?(?: <over>| <under>)?"
        return bool(is_ours) and before.ends(verb)

    def _repeats_what_it_was_told(self, claim: Claim) -> bool:
        """Whether it is a number of the query or the catalog, in the same role."""
        is_limit = claim.bound or claim.is_listed or claim.clause.has("<target>")
        for source in (each for each in self._told.claims if _is_same(each, claim)):
            if source.bound * claim.bound < 0:
                continue
            is_alike = _neighbours(source) & _neighbours(claim) - self.metrics
            if (is_limit or is_alike) and not self._is_given_as_a_value(claim):
                return True
            is_of_a_metric = claim.has_label or self.metrics & set(stems(claim.before.text))
            if source.bound and not (is_of_a_metric or self._is_given_as_a_value(claim)):
                return True  # the query's limit, after any verb: "two hotels cleared €150,000"
            if claim.bound and claim.bound == source.bound and not claim.has_label:
                return not claim.before.ends("(?:is|was)(?: <over>| <under>)")
        return False

    def _repeats_the_question(self, reading: Reading, source: Claim) -> bool:
        claim, noun = reading.claim, set(stems(reading.claim.after.text)[:1])
        noun &= set(stems(source.after.text)[:1])
        if claim.before.ends("top|bottom|first|last|past") and claim.amount.is_whole:
            return True
        if claim.said.has(r"\?$|cannot|can't") and not self._is_given_as_a_value(claim):
            return True
        is_in_sql = any(each.table.count is not None for each in self.results) and any(
            _is_same(each, claim) for each in self._told.claims
        )
        if is_in_sql and not (claim.has_label or self._is_given_as_a_value(claim)):
            return True  # a condition of the statement, in whatever words
        if not claim.bound:
            return bool(noun & DAYS_IN.keys()) and not claim.before.ends("<copula>")
        # The query may have put the limit in other units: ten minutes as 600,000 ms.
        if noun and any(each.bound == claim.bound == source.bound for each in self._told.claims):
            return True
        gaps = [e.number - claim.amount.value for e in reading.amounts() if reading.has_form(e)]
        test = all if claim.before.has("<spread>") else any
        return bool(gaps) and test(each * claim.bound >= 0 for each in gaps)

    def _is_gap_to_the_question(self, reading: Reading) -> bool:
        """As in "$460 less than $500"."""
        claim = reading.claim
        base = next((each for each in self.reply.claims if each.previous is claim), None)
        if not (claim.stated_way and base and any(_is_same(e, base) for e in self.asked.claims)):
            return False
        bare = replace(claim, before=claim.before[:0], after=claim.after[:0])
        levels = replace(reading, claim=bare).amounts()
        gaps = (replace(e, number=e.number - base.amount.value, is_change=True) for e in levels)
        return any(map(reading.fits, gaps))

    def _explained(self, reading: Reading) -> str:
        claim, amounts = reading.claim, reading.amounts()
        for same in (each for each in amounts if rounds_to(each.number, claim)):
            if reading.has_form(same):
                return f"Its direction or sign is wrong: the result has {same}."
            if not same.other:
                return f"Its unit is wrong: the result has {same}, as {same.unit or 'a number'}."
        advice = "Name its row, dates and metric beside it as the result does, or query for it."
        if amounts := list(filter(reading.has_form, amounts)):
            nearest = min(amounts, key=lambda each: abs(abs(each.number) - claim.amount.value))
            advice = f"For what the sentence names, the nearest is {nearest}."
        for grid in self.grids:
            for (labels, period, column), number in grid.cells.items():
                is_near = abs(abs(number) - claim.amount.value) <= claim.amount.step
                if is_near and has_unit(claim.amount, column.unit) and rounds_to(number, claim):
                    return f"It is {Part(grid, (labels,), (period,), column)}. {advice}"
        return f"It is in no result. {advice}"


def _neighbours(claim: Claim) -> set[str]:
    return {*stems(claim.before.text)[-3:], *stems(claim.after.text)[:2]}


def _is_same(source: Claim, claim: Claim) -> bool:
    one, other = source.amount, claim.amount
    return one.value == other.value and one.form == other.form and other.sign in (0, one.sign)
