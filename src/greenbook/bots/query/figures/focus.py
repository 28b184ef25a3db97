"""The labels, dates and descriptions that a claim may be about."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

from greenbook.bots.query.figures.claims import Claim, Group, Reply
from greenbook.bots.query.figures.cues import Phrase
from greenbook.bots.query.figures.grid import Labels
from greenbook.bots.query.figures.mentions import COLUMN, TIME
from greenbook.bots.query.figures.tables import Column


@dataclass(frozen=True)
class Focus:
    """What a figure is given for."""

    labels: tuple[Labels, ...]  # a part must have each. Several keys in one are added up.
    optional: Labels  # a part may have these too
    dates: Group
    words: Phrase  # which may describe a row: "the highest", "the top three", "on average"
    named: Labels = frozenset()  # all that the reply has named, for "the rest"
    has_ratios: bool = False
    is_loose: bool = False  # whether a year may stand for the piece of it that was queried
    place: tuple[int, int] = (0, 1)  # in a list of figures, which may go through the rows in order
    like: tuple[Column, Column | None] | None = None  # the only column, or ratio, that is wanted

    def members(self) -> list["Focus"]:
        """Each label or date of a list by itself, as in "France and Spain made $5 each"."""
        for keys in (each for each in self.labels if len(each) > 1):
            rest = tuple(each for each in self.labels if each != keys)
            return [replace(self, labels=(*rest, frozenset([key]))) for key in keys]
        return [replace(self, dates=(each,)) for each in self.dates if len(self.dates) > 1]


def keys_of(group: Group) -> Labels:
    return frozenset().union(*(each.keys for each in group))


def focuses_of(claim: Claim, reply: Reply, *, has_ratios: bool) -> Iterator[Focus]:
    choices = {axis: [group] for axis, group in claim.own.items() if axis != COLUMN}
    choices |= {axis: _carried(axis, claim, reply) for axis in claim.carried if axis != COLUMN}
    # "The top two made $5 (3%)": the words that describe the rows come before an earlier figure.
    words, first = claim.before, claim
    while first.previous and not (first.has_label or first.before.has("<highest>|<lowest>")):
        first = first.previous
        words = reply.cues[first.amount.start - len(first.before.text) : claim.amount.start]
    described = [claim.before, claim.lead_in, claim.after + claim.before]
    described += [] if claim.sentence.is_row else [words]
    if claim.is_listed and claim.place[1] == 2 and not (claim.is_start or claim.is_end):
        described.append(replace(words, text="between"))
    named = keys_of(tuple(e for e in reply.mentions if e.is_label and e.start < claim.sentence.end))
    is_loose = any(e.axis == TIME and e.end - e.start != 4 for e in reply.mentions)
    is_loose |= reply.cues.has("so far|to date|ytd|same |first ")
    near = [g[0] for g in reply.groups[claim.sentence] if g[0].is_label and claim.has_label]
    optional = keys_of(tuple(each for each in near if each.axis not in choices)[:4])
    for groups, each in product(product(*choices.values()), dict.fromkeys(described)):
        chosen = dict(zip(choices, groups, strict=True))
        dates = chosen.pop(TIME, ())
        wanted = tuple(keys_of(group) for group in chosen.values() if group)
        yield Focus(wanted, optional, dates, each, named, has_ratios, is_loose, claim.place)


def _carried(axis: str, claim: Claim, reply: Reply) -> list[Group]:
    """What may hold on an axis that the figure names nothing on. An empty group is the whole."""
    groups, before, previous = list(claim.carried[axis]), claim.before, claim.previous
    if claim.is_of_the_whole or (before.has("<first>|<last>") if axis == TIME else claim.has_label):
        groups.append(())
    if axis == TIME:
        return groups
    is_contrast = previous and previous.amount == claim.amount and before.ends("<against>|<of>")
    if claim.is_of_the_whole and (is_contrast or claim.after.starts("overall")):
        return [()]
    said = [each for group in reply.groups[claim.sentence] for each in group if each.axis == axis]
    if claim.is_base and previous and not before.ends("from"):  # "316 against 270"
        groups += ((each,) for each in said)
    so_far = tuple(each for each in said if each.start < claim.amount.start)
    if so_far and before.has("<together>"):
        groups.append(so_far)
    return groups
