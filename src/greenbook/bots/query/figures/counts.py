"""Checks the figures that count rows, periods, or things that the reply lists."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from greenbook.bots.query.figures.claims import Claim, Reply
from greenbook.bots.query.figures.focus import keys_of
from greenbook.bots.query.figures.grid import Grid
from greenbook.bots.query.figures.mentions import COLUMN, stems

DAYS_IN = {"day": 1, "week": 7, "month": 30.44, "quarter": 91.3, "year": 365.25}
_MAX_COUNT_ASKED = 366


def is_true_count(claim: Claim, reply: Reply, grids: Sequence[Grid], metrics: set[str]) -> bool:
    """`metrics` are the stems of the metrics' names, which a count may not be given for."""
    figure, before, after, row = claim.amount, claim.before, claim.after, claim.sentence
    if figure.is_percent and figure.value == 1:  # "100%" in the row of the total
        return before.has("<whole>") and not claim.has_label
    if not (figure.is_whole or figure.form == "ordinal"):
        return False
    if row.is_row and before.has(r"(?:#|rank|rang|no\.) *; *$"):
        return [e for e in reply.sentences if e.lead is row.lead].index(row) + 1 == figure.value
    nouns = stems(after.text)[:2]
    noun, is_part = set(nouns[:1]), before.ends("top|bottom|first|last|past|next")
    if noun == {"percentile"}:
        return any(e.aspect == f"p{figure.value:.0f}" for grid in grids for e in grid.columns)
    is_offer = is_part or noun & DAYS_IN.keys() or (claim.is_listed and not before.ends("<copula>"))
    is_example = is_part and not grids  # such as "Try 'top 5 customers'", before any result
    is_offer = is_offer and claim.said.has(r"\?$|\bcan\b|\bcould\b")
    if (is_offer or is_example) and figure.value <= _MAX_COUNT_ASKED:
        return True
    dimensions = set(stems(" ".join(name for g in grids for level in g.levels for name in level)))
    is_picked = is_part or (before.ends("<picked>") and not before.ends("<of>|<copula>"))
    is_picked |= after.has(r"^ (?:more|others)\W*$") and before.is_just("")
    is_value = claim.stated_way or after.starts("<at>|<against>") or not after.has(r"^[ -]?[^\W\d]")
    is_value = is_value or before.ends("made|earned|sold|spent")
    if noun & metrics - dimensions or (is_value and not is_picked):
        return False
    sizes = {len(level) for grid in grids for names, level in grid.levels.items() if names}
    sizes |= {len(grid.groups - {frozenset()}) for grid in grids}
    sizes |= {len(grid.current) for grid in grids if len(grid.current) > 1}
    if noun == {"row"}:  # with both groups and periods, there is one for each pair
        sizes |= {len({e[:2] for e in grid.cells if e[0]}) for grid in grids}
    if noun & metrics and claim.has_label:  # "14 Queen albums" counts rows only if all are Queen's
        labels = (keys_of(group) for group in claim.own.values() if group[0].is_label)
        return figure.value in sizes and all(e in grid.filters for e in labels for grid in grids)
    if is_part or after.starts(r"(?:\w+ )?(?:<highest>|<lowest>)"):
        sizes |= {min(int(figure.value), max(sizes, default=0))} if figure.count else set()
    counts = {*_listed(claim, reply), *tallies(claim, reply, grids)}
    if claim.clause.has("<rest>|more"):
        tops = (e.amount.count or 0 for e in reply.claims if e.before.ends("top"))
        counts |= {size - n for n in (*counts, *tops) for size in sizes}
    for days in (DAYS_IN[each] for each in nouns if each in DAYS_IN):
        runs = [grid.current for grid in grids if grid.current]
        runs += ([e] for each in reply.mentions for e in each.spans)
        runs += ([a, b] for g in reply.groups[row] for a in g[0].spans for b in g[-1].spans)
        counts |= {round((each[-1].end - each[0].start).days / days) for each in runs}
    is_small = reply.words.text[figure.start].isalpha() and figure.value <= 3  # "two things"
    return (is_small and not dimensions.intersection(nouns)) or figure.value in sizes | counts


def _listed(claim: Claim, reply: Reply) -> Iterator[int]:
    """How many things the reply, the sentence or the list under it names."""
    sentence, groups = claim.sentence, reply.groups[claim.sentence]
    for axis in {each.axis for each in reply.mentions} - {COLUMN}:
        for some in (reply.mentions, sum(groups, ())):
            yield len({(each.keys, each.spans) for each in some if each.axis == axis})
    yield from map(len, groups)
    yield sum(each.lead is sentence and not each.previous for each in reply.sentences)
    yield sum(each.sentence == sentence and each.has_label for each in reply.claims)


def tallies(claim: Claim, reply: Reply, grids: Sequence[Grid]) -> Iterator[int]:
    """How many rows rose, fell or passed a limit, where the sentence speaks of that."""
    limits = [each for each in reply.claims if each.sentence == claim.sentence and each.bound]
    ways = [way for way, cue in ((1, "<up>"), (-1, "<down>")) if claim.said.has(cue)]
    for grid, column in ((g, c) for g in grids for c in g.columns if limits or ways):
        groups = [each for each in grid.groups if each] or grid.groups
        cells = (grid.cells.get((group, p, column)) for group in groups for p in grid.current)
        values = [each for each in cells if each is not None]
        yield from (sum((v - e.amount.value) * e.bound > 0 for v in values) for e in limits)
        steps = [b - a for a, b in pairwise(values)] if len(groups) == 1 else []
        if changes := values if column.aspect == "change" else steps:
            yield from (sum(each * way > 0 for each in changes) for way in ways)
