"""The amounts that a claim could truly give: values, shares, changes, gaps and ratios."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import permutations

from greenbook.bots.query.figures.claims import Claim, Group, Reply
from greenbook.bots.query.figures.focus import Focus, focuses_of, keys_of
from greenbook.bots.query.figures.grid import Grid, Part
from greenbook.bots.query.figures.mentions import COLUMN, TIME, Mention, stems
from greenbook.bots.query.figures.parts import parts_for
from greenbook.data.english.numbers import StatedAmount

_CHANGES = ("change", "change_ratio", "contribution", "mix_effect", "rate_effect", "share_change")
# The words that must be beside a figure for it to be such a cell.
_ASPECTS = {"mean": "<mean>", "median": "median|typical|half", "rank": r"rank|#|no\.|number"}
_ASPECTS |= {"min": "min|<lowest>|<spread>", "max": "max|<highest>|<spread>|<to>"}
_ASPECTS |= dict.fromkeys(("p25", "p75", "p90", "percentile"), "percentile|quartile|%")
_SAME_SIGN = {"USD": ("CAD", "AUD", "NZD", "SGD", "HKD", "MXN"), "JPY": ("CNY",)}


@dataclass(frozen=True)
class Amount:
    number: float
    unit: str  # a column's unit, or "times" or "points"
    part: Part
    is_change: bool = False
    other: Part | None = None  # which it compares the part with

    def __str__(self) -> str:
        is_percent = self.unit in ("percentage", "points")
        sign = "+" * self.is_change
        number = f"{self.number * 100:{sign},.2f}%" if is_percent else f"{self.number:{sign},.2f}"
        against = f", against {self.other}" if self.other else ""
        return f"{number.removesuffix('.00')} ({self.part}{against})"


def has_unit(figure: StatedAmount, unit: str, *, knows_money: bool = False) -> bool:
    """Whether a value in the unit can be written as the figure is."""
    kind, _, code = unit.partition(":")
    if figure.currency:
        is_same = code in ("", figure.currency, *_SAME_SIGN.get(figure.currency, ()))
        return is_same if kind == "currency" else kind in ("", "absolute") and not knows_money
    return {
        "percent": kind in ("percentage", "ratio", ""),
        "points": kind == "points",
        "times": kind in ("times", "ratio") or (figure.step == 1 and kind in ("", "absolute")),
        "ordinal": kind == "count",
        "plain": kind not in ("percentage", "points", "times") or figure.step < 0.05,
    }[figure.form]


def rounds_to(number: float, claim: Claim) -> bool:
    """Whether the size of the number is the figure, to the precision shown."""
    figure, size = claim.amount, abs(number)
    scale = 100 if figure.form in ("percent", "points") else 1
    is_rough = claim.before.ends("<rough>") or bool(claim.bound) or claim.is_listed
    step, digits = figure.step, figure.value / figure.step
    is_rough |= bool(
        re.fullmatch(r"\d+[1-9]0{3,}", f"{figure.value:.0f}")
    )  # "240,000", not "5,000"
    if 0 < digits < 1e15 and figure.step * scale >= 1 and is_rough:
        text = str(round(digits))
        step *= 10 ** (len(text) - len(text.rstrip("0")))
    margin = step / 2
    if claim.bound:
        least = 0.5 if figure.form == "times" else 0.05
        reach = max(min(step, figure.value / 4), figure.value * least)
        return -1e-9 <= (size - figure.value) * claim.bound <= reach
    if step > (figure.step if scale > 1 else 1):  # "$1M" is not 600K
        margin = min(margin, max(figure.value * 0.05, min(figure.step, 1) / 2))
    if not figure.value and scale == 1:
        margin = min(margin, 0.005)
    # A model that was shown 4.3478 as 4.35 may round that to 4.4.
    shown = round(size * scale, 2) / scale if figure.step * scale > 0.01 else size
    error = min(abs(size - figure.value), abs(shown - figure.value))
    return error <= margin * (1 + 1e-9) + size * 1e-13


@dataclass(frozen=True)
class Reading:
    """One claim, read against the tables."""

    claim: Claim
    reply: Reply
    grids: Sequence[Grid]
    has_ratios: bool  # whether the reply or the question speaks of one thing per another
    _found: dict[Focus, list[Part]] = field(default_factory=dict)

    def is_supported(self) -> bool:
        for focus in self._focuses:
            if any(map(self.fits, self._amounts(focus))):
                return True
            members = focus.members()
            results = (any(map(self.fits, self._amounts(each))) for each in members)
            if members and (any if self.claim.is_listed else all)(results):
                return True
        return False

    def amounts(self) -> list[Amount]:
        found = (each for focus in self._focuses for each in self._amounts(focus))
        return [each for each in found if not math.isnan(each.number)]

    def fits(self, amount: Amount) -> bool:
        claim, sign = self.claim, self.claim.amount.sign
        if not (self.has_form(amount) and rounds_to(amount.number, claim)):
            return False
        if amount.is_change:
            return (sign or claim.way) * amount.number >= 0 and not sign > 0 > claim.stated_way
        is_negative = sign < 0 or (amount.number < 0 and claim.way < 0)
        return not amount.number or is_negative == (amount.number < 0)

    def has_form(self, amount: Amount) -> bool:
        knows_money = any(each.unit.startswith("currency") for each in amount.part.grid.columns)
        return has_unit(self.claim.amount, amount.unit, knows_money=knows_money)

    @cached_property
    def _focuses(self) -> list[Focus]:
        return list(focuses_of(self.claim, self.reply, has_ratios=self.has_ratios))

    def _named(self, *axes: str) -> list[Group]:
        """What the sentence may compare with, on these axes or else among the labels."""
        groups = self.reply.within_reach(self.claim.sentence)
        return [g for g in groups if (g[0].axis in axes if axes else g[0].is_label)]

    def _parts(self, focus: Focus, like: Part | None = None) -> list[Part]:
        focus = replace(focus, like=(like.column, like.per)) if like else focus
        if focus not in self._found:
            self._found[focus] = list(parts_for(focus, self.grids))
        return self._found[focus]

    def _is_of_its_column(self, part: Part) -> bool:
        claim, column, is_reference = self.claim, part.column, part.grid.table.is_reference
        goes_on = claim.is_base or claim.is_end or claim.stated_way or is_reference
        goes_on = goes_on or (claim.is_aside and not claim.amount.is_percent)
        group = claim.own.get(COLUMN) or sum(claim.carried.get(COLUMN, []) if goes_on else [], ())
        names = keys_of(group)
        if is_reference or not group:
            return not is_reference or (column.name in names and not claim.before.has("on target"))
        if part.per:
            is_per = (claim.lead_in + claim.after).has("<mean>") or claim.after.starts("an? ")
            return is_per or claim.amount.is_percent
        named = [c for grid in self.grids for c in grid.columns if c.name in names and not c.aspect]
        is_said = any(each[:5] in claim.said.text for each in stems(column.name))
        if column.name in names or not named:
            return column.name in names
        if column.is_rate and claim.amount.is_percent and not column.aspect:  # "5% of bookings"
            is_base = is_said or group[0].start > claim.amount.start
            return is_base and not any(each.is_rate for each in named)
        # A name says nothing of a bare figure that cannot be its value: "customers spent $5".
        is_money = column.unit.startswith("currency")
        could_be = any(has_unit(claim.amount, each.unit, knows_money=is_money) for each in named)
        return claim.amount.form == "plain" and not could_be

    def _amounts(self, focus: Focus) -> Iterator[Amount]:
        claim, parts = self.claim, self._parts(focus)
        is_share = claim.amount.is_percent and claim.after.starts("<of>|as ")
        for part in filter(self._is_of_its_column, parts):
            if claim.is_extreme and not (focus.labels or focus.dates) and part.is_total:
                continue
            aspect = part.column.aspect
            if aspect in _CHANGES:
                if is_share and aspect == "change":
                    yield _share(part, replace(part, groups=(frozenset(),)))
                if "change" not in aspect and claim.said.has("<gap>|<up>|<down>"):
                    yield Amount(part.number, part.unit, part, is_change=True)
                if claim.may_be_change and not self._bases(focus):
                    is_points = part.unit == "percentage" and aspect != "change_ratio"
                    yield Amount(part.number, "points" if is_points else part.unit, part, True)
                continue
            if claim.may_be_level or (part.number < 0 and claim.stated_way < 0):
                for each in self._in_its_period(part, focus):
                    yield from self._levels(each, focus)
            if aspect in ("", "share") and (claim.may_be_change or is_share):
                rivals = list(self._rivals(part, focus))
                if is_share and claim.may_be_level:
                    yield from (_share(part, each) for each in rivals)
                pairs = [(part, each) for each in rivals]
                if not (rivals and claim.after.has("<against>")) or self._bases(focus):
                    pairs += self._over_time(part, focus)
                for new, old in pairs if claim.may_be_change else ():
                    yield from _compared(new, old)
        for one, other in permutations(focus.members()[:3], 2) if claim.may_be_change else ():
            for new in filter(self._is_of_its_column, self._parts(one)):
                for old in self._parts(other, new) if not new.column.aspect else ():
                    if new.span > old.span or (new.span == old.span and not claim.way):
                        yield from _compared(new, old)
        if claim.may_be_level and claim.amount.is_whole:
            yield from self._overlaps(focus)

    def _in_its_period(self, part: Part, focus: Focus) -> list[Part]:
        """The part, or the same rows in an earlier period if the words say so."""
        claim = self.claim
        is_earlier = claim.is_base or (claim.lead_in + claim.after).has("<earlier>")
        if is_earlier and TIME not in claim.own and (before := self._before(part, focus)):
            is_sure = claim.is_start or claim.before.ends("(?:<up>|<down>) (?:from|von)")
            is_sure &= len(focus.dates) < 2 and not claim.before.has("<spread>")
            return before if is_sure else [*before, part]
        if claim.is_end and claim.way and not (claim.previous and claim.previous.is_start):
            before = sorted(self._before(part, focus), key=lambda each: each.span)
            bases = before if self._bases(focus) and not claim.previous else before[-1:]
            if bases and all((part.number - each.number) * claim.way < 0 for each in bases):
                return []  # "rose to 5", where it fell
        return [part]

    def _levels(self, part: Part, focus: Focus) -> Iterator[Amount]:
        """The part's value, and its share of each whole."""
        claim, column = self.claim, part.column
        words, is_derived = claim.lead_in + claim.clause, part.per or part.is_mean or column.aspect
        is_per = claim.after.starts("(?:per|an?) (?=[a-z])(?!day|week|month|quarter|year|cent)")
        is_per |= claim.after.starts("each") and all(len(g) == 1 for g in self._named())
        is_per = (is_per and bool(claim.amount.currency)) or claim.before.ends("average of")
        is_called = claim.amount.form == "ordinal" or words.has(_ASPECTS.get(column.aspect, ""))
        if is_called and (is_derived or column.is_rate or not is_per):
            yield Amount(part.number, part.unit, part)
        is_rest = words.has("<rest>") or claim.clause.has("<denial>")
        if part.unit == "percentage" and is_rest and not is_derived:
            yield Amount(1 - part.number, part.unit, part)
        if is_derived or part.unit == "percentage":
            return
        if claim.after.starts(r"(?:\w+ )?(?:a|per|each) day"):
            days = max((part.span.end - part.span.start).days, 1)
            yield Amount(part.number / days, part.unit, part)
        is_wanted = claim.amount.is_percent or is_rest or self.has_ratios
        for whole in self._wholes(part, focus) if is_wanted else ():
            share = _share(part, whole)
            if _are_alike(part, whole):
                yield share
                if is_rest:
                    yield replace(share, number=1 - share.number)
                    yield replace(share, number=abs(whole.number - part.number), unit=part.unit)
            if whole.column != column and whole.grid is not part.grid and self.has_ratios:
                yield replace(share, unit=part.unit)

    def _wholes(self, part: Part, focus: Focus) -> Iterator[Part]:
        """What the part may be a share of: a total, all the periods, or another of its columns."""
        dates, periods = (Mention(0, 0, TIME, spans=(part.span,)),), part.grid.current
        wide = replace(focus, optional=frozenset(), words=focus.words[:0], dates=dates)
        for labels in ((), *((each,) for each in focus.labels)):
            for other in self._parts(replace(wide, labels=labels), part):
                if other.scope <= part.scope and other.number != part.number:
                    yield other
        if len(periods) > len(part.periods):
            year = [each for each in periods if each.start.year == part.span.start.year]
            yield from (replace(part, periods=tuple(each)) for each in (periods, year) if each)
        for other in self._other_columns(part, focus):
            overlaps = other.span.start < part.span.end and part.span.start < other.span.end
            if other.scope == part.scope and overlaps:
                yield other

    def _other_columns(self, part: Part, focus: Focus) -> list[Part]:
        others = (each for each in self._parts(focus) if each.column != part.column)
        return [each for each in others if not (each.column.aspect or each.per)]

    def _bases(self, focus: Focus) -> list[Group]:
        """The dates that the sentence compares with."""
        dates = (g for g in self.reply.groups[self.claim.sentence] if g[0].axis == TIME)
        return [each for each in dates if each != focus.dates and self.reply.is_object(each)]

    def _at(self, dates: Group, part: Part, focus: Focus) -> list[Part]:
        found = self._parts(replace(focus, dates=dates), part)
        return [each for each in found if (each.scope, each.is_mean) == (part.scope, part.is_mean)]

    def _before(self, part: Part, focus: Focus) -> list[Part]:
        """The same rows in the earlier periods that the words may mean."""
        found = [each for g in self._named(TIME) for each in self._at(g[:1], part, focus)]
        found += (each for each in self._at((), part, focus) if each.grid is not part.grid)
        found = [each for each in found if each.span.end <= part.span.start]
        if not (found and self._bases(focus)):
            earlier = [p for p in part.grid.periods if p.end <= part.span.start]
            year_ago = [p for p in earlier if 363 <= (part.span.start - p.start).days <= 367]
            runs = (e for e in (earlier[-len(part.periods) :], year_ago))
            found += (replace(part, periods=tuple(e)) for e in runs if len(e) == len(part.periods))
        return [each for each in found if not math.isnan(each.number)]

    def _over_time(self, part: Part, focus: Focus) -> list[tuple[Part, Part]]:
        pairs = [(part, other) for other in self._before(part, focus)]
        series = [replace(part, periods=(each,)) for each in part.periods]
        if len(series := [each for each in series if not math.isnan(each.number)]) > 1:
            is_latest = self._bases(focus) or self.claim.clause.has("<earlier>|<last>")
            bases = self._before(series[-1], focus) if is_latest else series[:1]
            pairs += ((series[-1], each) for each in bases)
        # "March was 5% lower than April", and "it made $5 in March and $7 in April, up $2".
        for dates in self._named(TIME):
            for later in (e for e in self._at(dates, part, focus) if e.span.start >= part.span.end):
                if self.reply.is_object(dates):
                    pairs.append((part, later))
                elif TIME not in self.claim.own:
                    pairs.append((later, part))
        return pairs

    def _rivals(self, part: Part, focus: Focus) -> Iterator[Part]:
        """The other rows, totals, columns and targets that the words compare the part with."""
        claim, known = self.claim, part.grid.labels
        focuses: list[Focus] = []
        for group in self._named():
            keys = keys_of(group) - part.scope
            kept = [e for e in focus.labels if known.get(min(e), ("",))[0] != group[0].axis]
            if keys and (len(kept) < len(focus.labels) or not kept):
                for each in {keys, *(frozenset([key]) for key in keys)}:
                    focuses.append(replace(focus, labels=(*kept, each), words=claim.before[:0]))
        is_described = claim.after.has("<whole>|<highest>|<lowest>|<rest>|next|second|runner")
        if is_described or claim.clause.has("<gap>"):
            focuses.append(replace(focus, labels=(), optional=frozenset(), words=claim.clause))
        others = (each for one in focuses for each in self._parts(one, part))
        yield from (each for each in others if each.span == part.span and each.scope != part.scope)
        names = keys_of(sum(self._named(COLUMN), ()))
        for other in self._other_columns(part, focus):
            if other.column.name in names and _are_alike(part, other):
                yield other

    def _overlaps(self, focus: Focus) -> Iterator[Amount]:
        """How many are in both of two periods, given a distinct count of each and of the two."""
        if len({each.spans for group in self._named(TIME) for each in group}) == 1:
            return
        parts = [e for e in self._parts(replace(focus, dates=())) if len(e.periods) == 1][-12:]
        for one, other, both in permutations(parts, 3):
            is_split = (*one.span, other.span.end) == (
                both.span.start,
                other.span.start,
                both.span.end,
            )
            if is_split and one.column == other.column == both.column and not one.per:
                yield Amount(one.number + other.number - both.number, one.unit, one, other=other)


def _are_alike(one: Part, other: Part) -> bool:
    return one.unit == other.unit or one.grid.table.is_reference or other.grid.table.is_reference


def _share(part: Part, whole: Part) -> Amount:
    return Amount(part.number / (whole.number or math.nan), "percentage", part, other=whole)


def _compared(new: Part, old: Part) -> Iterator[Amount]:
    unit = "points" if new.unit == "percentage" else new.unit
    change = Amount(new.number - old.number, unit, new, is_change=True, other=old)
    yield change
    if old.number:
        yield replace(change, number=change.number / abs(old.number), unit="percentage")
        yield Amount(new.number / old.number, "times", new, other=old)
