"""Reads a reply into claims: each figure, with the labels, dates and column that it is given for.

On each axis a figure takes the first of these that there is: the mention just after it ("$5 in
March"), one before it that no other figure took, the one that the figure before it took, a later
one, and what the header, the lead-in or the last sentence was about.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

from greenbook.bots.query.figures.cues import Phrase, is_english
from greenbook.bots.query.figures.grid import Grid
from greenbook.bots.query.figures.mentions import (
    COLUMN,
    TIME,
    Mention,
    columns_in,
    days_in,
    labels_in,
)
from greenbook.bots.query.figures.visible import Sentence, VisibleText, sentences_in
from greenbook.data.english.numbers import StatedAmount, amounts_in

Group = tuple[Mention, ...]  # mentions that are listed together: "the UK and France"
BREAK = r"[,;:] |[()|—]| [-–] |\b(?:while|whereas|but|and|which|und|et|y)\b"
_BESIDE = r"(?:'s?)? ?(?:\(|:|(?:\w+ ){0,2}of|,? ?at|,? ?with|mit|avec|con)?(?: ?<rough>)?"
_ASIDE = r"^ \([^()]*\)(?= (?:in|for|during) (?:the week of )?_)"  # in "$5 (+3%) in March"
_Edges = tuple[int, int, int, int]  # the last figure's end, these figures' span, the next's start
_UNIT_WORDS = r"(?: (?!<joint>|<against>|<to>)[^\W\d]+)"


@dataclass(frozen=True)
class Claim:
    amount: StatedAmount
    sentence: Sentence
    said: Phrase  # the whole sentence
    before: Phrase  # back to the last figure or break. In a table, it starts with the header.
    after: Phrase
    lead_in: Phrase  # back to the last figure, across breaks
    own: dict[str, Group] = field(default_factory=dict)  # by axis: what was named for this figure
    carried: dict[str, list[Group]] = field(default_factory=dict)  # by axis: what may still hold
    previous: "Claim | None" = None  # in the same sentence
    is_start: bool = False  # of "from 5 to 7"
    is_listed: bool = False  # in "5 or 7", "5-7" or "between 5 and 7"
    place: tuple[int, int] = (0, 1)  # among the figures that are listed with it, and their number

    @cached_property
    def clause(self) -> Phrase:
        return self.before + self.after

    @cached_property
    def is_end(self) -> bool:
        return self.before.ends("<to>") and not self.before.ends("<against>|up to|close to|^ *[-–]")

    @cached_property
    def is_base(self) -> bool:
        """Whether it is what another value is compared with."""
        is_from = self.before.ends(r"\bfrom|(?:<up>|<down>) (?:on|von)")
        return self.is_start or is_from or (bool(self.previous) and self.before.has("<against>"))

    @cached_property
    def bound(self) -> int:
        """1 for "over 5", and -1 for "under 5"."""
        over = self.before.ends("<over>") or self.after.has(
            r"^\+|^(?: \w+)? or (?:more|longer|over)"
        )
        under = self.before.ends("<under>") or self.after.has(r"^(?: \w+)? or (?:less|fewer|under)")
        way = -1 if under and not self.before.ends("no (?:less|fewer) than") else int(over or under)
        is_denied = self.before.ends(r"<denial> (?:\w+ )?(?:<over>|<under>)")
        return -way if is_denied and not self.before.ends(r"no \w+ than") else way

    @cached_property
    def stated_way(self) -> int:
        """1 or -1, if the words right beside the figure make it a rise or a fall."""
        if self.is_start or self.is_end or self.amount.form == "times":
            return 0
        for way, cue in ((-1, "<down>"), (1, "<up>")):
            if self.after.has(rf"^{_UNIT_WORDS}?(?: de)? ?{cue}(?! (?:from|to|at|von|auf)\b)"):
                return way
            is_limit = self.before.ends("<over>|<under>|ahead of|behind|lead of")
            link = (
                " (?:by )?(?:<over>|<under>)"
                if is_limit
                else r"(?:(?: \w+){0,3} (?:by|um)| ?<by>)?"
            )
            if self.before.ends(cue + link):
                return way
        return 0

    @cached_property
    def way(self) -> int:
        """The direction that the nearest words give, or 0."""
        if self.stated_way:
            return self.stated_way
        for words in (self.before, self.lead_in if self.lead_in.has(r"[(:,] *$") else self.after):
            found = [
                (e.end(), way) for way, c in ((1, "<up>"), (-1, "<down>")) for e in words.finds(c)
            ]
            if found and not self.bound:
                return max(found)[1]
        return self.previous.stated_way if self.previous and self.is_aside else 0

    @cached_property
    def may_be_level(self) -> bool:
        return not (self.stated_way or self.amount.sign > 0 or self.amount.form == "points")

    @cached_property
    def may_be_change(self) -> bool:
        if self.is_start or self.is_end or self.before.ends("from"):
            return bool(self.stated_way)
        words = self.lead_in + self.clause
        words += self.previous.clause if self.previous and self.is_aside else words[:0]
        is_gap = words.has("<gap>") or self.before.has(r"\bvs\b.*;|(?:^ *by|\bum) $")
        is_gap |= self.said.has("^of (?:the|that) .{0,30}(?:<up>|<down>)")
        return bool(
            self.way or self.amount.sign or is_gap or self.amount.form in ("times", "points")
        )

    @cached_property
    def is_of_the_whole(self) -> bool:
        """Whether it may leave the row that the sentence was about: "of the $9 total"."""
        if self.before.has("<whole>|<rest>|<highest>|<lowest>"):
            return not self.before.starts("its|their|his|her")
        if self.amount.is_percent:
            return self.after.starts("overall|<whole> <whole>")
        is_part = self.previous and self.before.ends("<of>") and not self.before.has("<up>|<down>")
        return bool(is_part) or self.after.has(r"^(?: \w+){0,3} <whole>")

    @cached_property
    def is_extreme(self) -> bool:
        """Whether it is one row's, as the highest or as the end of a range."""
        words = self.lead_in if self.before.is_just("<at>|with") else self.before
        if self.way or self.clause.has(r"<whole>|top|\d|two|three|five") or words.ends("<of>"):
            return False
        return words.has("<highest>|<lowest>") or (self.is_listed and self.lead_in.is_just("[-–]"))

    @property
    def has_label(self) -> bool:
        return any(group[0].is_label for group in self.own.values())

    @cached_property
    def is_aside(self) -> bool:
        """Whether it restates the figure before it: "$5 (3%)", "$5, or 3%"."""
        return self.lead_in.has(
            r"^(?: \w+)?(?: ?\(|,? (?:or|bzw\.|soit|o|ou) |, ) *(?:(?:<rough>|<filler>) *)*$"
        )


class Reply:
    def __init__(
        self, source: str, grids: Sequence[Grid], metric_names: Iterable[str] = ()
    ) -> None:
        self.visible = VisibleText.of(source)
        text = self.visible.text
        self.words = words = Phrase(text.lower(), is_english(text.lower()))
        labels = list(labels_in(text, words, grids))
        dates = [e for e in days_in(_blanked(text, labels), words, grids) if not self._is_amount(e)]
        rest = _blanked(words.text, [*labels, *dates])
        self.amounts = [
            each
            for each in amounts_in(rest, is_english=words.is_english)
            if rest[each.start : each.end] != "one"
        ]
        # A label such as "Top Gun" or "Short" is no cue.
        self.cues = Phrase(_blanked(words.text, [*labels, *dates], "_"), words.is_english)
        columns = list(columns_in(Phrase(rest, words.is_english), grids, metric_names))
        for each in columns:  # nor is the first word of "average daily rate"
            for name in self.cues[each.start : each.end].finds("^(?:<whole>|<up>|<down>)(?=[ _])"):
                hidden = replace(each, end=each.start + name.end())
                self.cues = replace(self.cues, text=_blanked(self.cues.text, [hidden], "x"))
        self.mentions = sorted([*labels, *dates, *columns], key=lambda each: each.start)
        self.sentences = _joined(sentences_in(text), labels)
        self.groups = {each: self._groups(each) for each in self.sentences}
        self.claims = [claim for each in self.sentences for claim in self._claims(each)]

    def _is_amount(self, date: Mention) -> bool:
        """Whether what looks like a year is given as a value: "revenue was 2024"."""
        before = self.words[: date.start]
        is_value = before.ends("<copula>") and not before[-60:].has("year|jahr|<highest>|<lowest>")
        is_value &= not self.words[date.end :].starts(r"'s|[a-z]")
        return is_value and self.words.text[date.start : date.end].isdigit()

    def said(self, sentence: Sentence | None) -> Phrase:
        return self.cues[sentence.start : sentence.end] if sentence else self.cues[:0]

    def _groups(self, sentence: Sentence) -> list[Group]:
        groups: list[Group] = []
        for each in reversed(
            [e for e in self.mentions if sentence.start <= e.start < sentence.end]
        ):
            if groups and groups[0][0].axis == each.axis:
                gap = self.cues[each.end : groups[0][0].start]
                is_after_figure = self.cues[: each.start].ends(r"\d\S* \w+")
                is_joined = gap.is_just("<joint>|\\+|/") or (
                    each.axis == TIME and gap.is_just("<to>")
                )
                is_joined |= gap.is_just(",") and len(groups[0]) > 1 and not is_after_figure
                is_joined |= gap.is_just(", <joint>") and self.cues[: each.start].ends("_,")
                if is_joined and not (each.axis == COLUMN and self.cues[: each.start].ends(r"\d")):
                    groups[0] = (each, *groups[0])
                    continue
            groups.insert(0, (each,))
        return groups

    def is_object(self, group: Group) -> bool:
        """Whether it is only what the subject is compared with: "more than France"."""
        before = self.cues[: group[0].start]
        if group[0].axis == TIME and len(group) == 1:
            is_from = before.ends(r"from|(?:%|<up>|<down>) (?:on|since)")
            return is_from or before.ends("<against>(?: <at>| _+)?")
        return before.ends("<against>(?: <at>)?") or (
            group[0].axis != COLUMN and before.ends("(?:%|half) of")
        )

    def context(self, sentence: Sentence) -> dict[str, list[Group]]:
        """What a sentence is about if it does not say. An empty group stands for "nothing"."""
        context: dict[str, list[Group]] = {}
        is_pronoun = self.said(sentence).starts(r"(?:it|its|he|his|she|her|they|their)\b")
        earlier, lead = sentence.previous, sentence.lead
        while earlier:
            for axis, groups in self._by_axis(earlier).items():
                if axis not in context and axis != COLUMN:
                    is_sure = is_pronoun and earlier is sentence.previous and axis != TIME
                    context[axis] = [groups[0], *([] if is_sure else [()])]
                    if axis == TIME:  # the last that it names, and the latest
                        context[axis] += groups[-1], max(groups, key=lambda g: g[-1].spans)
                    if len(groups) > 1 and self.said(sentence).has("<together>"):
                        context[axis].append(sum(groups, ()))
            earlier = earlier.previous
        while lead:
            for axis, groups in self._by_axis(lead).items() if not lead.is_row else ():
                is_sure = axis == TIME and len(groups) == len(groups[0]) == 1
                context.setdefault(axis, [groups[0], *([] if is_sure else [()])])
            lead = lead.lead
        dates = [e for e in self.mentions if e.axis == TIME and e.end < sentence.start]
        for date in (
            [e for e in dates if not self.is_object((e,))][-1:] if not sentence.is_row else ()
        ):
            context.setdefault(TIME, [(), (date,)])
        is_overall = self.said(sentence).starts("overall|across all|insgesamt")
        return {
            axis: context[axis]
            for axis in context
            if axis == TIME or not (is_overall or axis == COLUMN)
        }

    def within_reach(self, sentence: Sentence) -> list[Group]:
        """All that a sentence names, and what its header or the last sentence does if it must."""
        own = self.groups[sentence]
        axes = [group[0].axis for group in own]
        paired = {g[0].axis for g in own if axes.count(g[0].axis) > 1 or self.is_object(g)}
        near = (g for e in (sentence.lead, sentence.previous) if e for g in self.groups.get(e, ()))
        return [*own, *(group for group in near if group[0].axis not in paired)]

    def _by_axis(self, sentence: Sentence) -> dict[str, list[Group]]:
        found: dict[str, list[Group]] = {}
        for group in self.groups.get(sentence) or self._groups(sentence):
            if not self.is_object(group):
                found.setdefault(group[0].axis, []).append(group)
        return found

    def _claims(self, sentence: Sentence) -> Iterator[Claim]:
        amounts = [each for each in self.amounts if sentence.start <= each.start < sentence.end]
        edges = [sentence.start, *(n for e in amounts for n in (e.start, e.end)), sentence.end]
        gaps = [self.cues[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
        runs = [[0]] if amounts else []  # figures that are listed together
        for n, (one, other) in enumerate(pairwise(amounts), 1):
            is_run = gaps[n].is_just("(?:,|,? ?<joint>|<to>)(?: <rough>)?") and not sentence.is_row
            runs[-1:] = [[*runs[-1], n]] if is_run and one.form == other.form else [runs[-1], [n]]
        taken: set[Group] = set()
        carried, claim = self.context(sentence), None
        for run in runs:
            start, end = amounts[run[0]].start, amounts[run[-1]].end
            for aside in self.cues[end : sentence.end].finds(_ASIDE):
                end += aside.end()
            right = next(n for n in edges[1::2] if n >= end)
            own = self._own(sentence, (edges[2 * run[0]], start, end, right), taken)
            later = list(self._late_subjects(sentence, end))
            in_order = 0 if gaps[run[-1]].is_just("[-–]") else len(run)  # "A and B made 1 and 2"
            for place, n in enumerate(run):
                lead_in, following = gaps[n], gaps[n + 1]
                # A bracket or a colon right before a figure does not part it from its words.
                breaks = lead_in[: len(lead_in.text.rstrip(" (:"))].finds(BREAK)
                breaks = lead_in.finds(BREAK) if not lead_in.has("[(:] *$") else breaks
                before = lead_in[breaks[-1].end() if breaks else 0 :]
                after = following[: min((e.start() for e in following.finds(BREAK)), default=None)]
                is_start = n + 1 < len(amounts) and amounts[n].form == amounts[n + 1].form
                is_start &= following.has(r"^[^,;|]{0,30}(?:<to>)(?<![-–]) *(?:<rough> *)?$")
                is_start &= before.ends("<since>") or following.has("→|->|から")
                mine = {axis: (g[place],) if len(g) == in_order else g for axis, g in own.items()}
                if sentence.is_row:
                    before, mine = self._in_table(sentence, amounts[n], before)
                is_listed = len(run) > 1 and mine == own
                kept = {axis: groups for axis, groups in carried.items() if axis not in mine}
                for group in (each for each in later if each[0].axis not in mine):
                    kept[group[0].axis] = [*kept.get(group[0].axis, []), group]
                if is_start and len(run) > 1 and len(own.get(TIME, ())) == 1:
                    kept[TIME] = [mine.pop(TIME)]  # "in March it rose from 5 to 7"
                words = self.said(sentence), before, after, lead_in
                position = is_start, is_listed, (place, len(run))
                claim = Claim(amounts[n], sentence, *words, mine, kept, claim, *position)
                yield claim
            if own.keys() - {TIME, COLUMN}:  # a new subject may replace one of another dimension
                carried = {a: g if a in (TIME, COLUMN) else [*g, ()] for a, g in carried.items()}
            is_base = claim and claim.is_base
            for axis, group in own.items():
                if is_base and (axis == TIME or (axis in carried and axis != COLUMN)):
                    goes_on = following.has(
                        r"\($" if axis == TIME else r"(?:\(|<joint>|, ?_*|of) ?$"
                    )
                    carried[axis] = carried.get(axis, [()]) + [group] * goes_on
                else:
                    older = carried.get(axis, []) if is_base or self.is_object(group) else []
                    carried[axis] = [group, *older]

    def _late_subjects(self, sentence: Sentence, end: int) -> Iterator[Group]:
        """As in "a quarter (443) came from the UK"."""
        for group in self.groups[sentence]:
            is_later = group[0].start > end and group[0].axis != COLUMN
            is_last = self.cues[group[-1].end : sentence.end].has("^(?:[,.]|$)")
            is_parted = self.cues[end : group[0].start].has("[,;]|<joint>")
            if is_later and is_last and not (is_parted or self.is_object(group)):
                yield group

    def _own(self, sentence: Sentence, edges: _Edges, taken: set[Group]) -> dict[str, Group]:
        """What is named for the figures, which no later one may then take."""
        left, start, end, right = edges
        own: dict[str, Group] = {}
        figures, following = self.cues[start:end], self.cues[end:right]
        is_change = figures.has("[-+%]") or following.starts(r"(?:\w+ )?(?:<up>|<down>)")
        for group in self.groups[sentence]:
            axis, first, gap = group[0].axis, group[0].start, self.cues[group[-1].end : start]
            if group in taken and (gap.text != " (" or is_change):
                continue
            if first >= start:
                is_free = first < right and not (axis in own and own[axis][0].start > start)
                if is_free and self._follows(group, sentence, edges, has_rival=axis in own):
                    own[axis] = group
                continue
            is_beside = gap.is_just(_BESIDE) and not following.starts(r"(?:\w+ )?(?:<up>|<down>)")
            is_far = group[-1].end < left or gap.has(r"[,;] .*\w|<joint>|\bwith\b")
            is_far |= self.cues[:first].ends("<target> (?:for|of)")
            if (axis == COLUMN and is_far) or (self.is_object(group) and not is_beside):
                continue
            for other in [g for g in own.values() if g[0].is_label and group[0].is_label]:
                if self.cues[other[-1].end : first].has(BREAK):  # it is an earlier clause's
                    del own[other[0].axis]
            own[axis] = group
        if not (figures.has("^[a-z]") or self.cues[:start].ends("top|last")):  # a count takes none
            groups = (g for g in self.groups[sentence] if g[0].axis in own)
            passed = (g for g in groups if g[0].start <= own[g[0].axis][0].start)
            taken.update(own.values(), (g for g in passed if not self.is_object(g)))
        return own

    def _follows(self, group: Group, sentence: Sentence, edges: _Edges, *, has_rival: bool) -> bool:
        """Whether a name after the figures is theirs, as in "$5 in March" and "5 bookings"."""
        left, start, end, right = edges
        gap, then = self.cues[end : group[0].start], self.cues[group[-1].end : right]
        if right < sentence.end and not gap.has("<at>") and then.is_just("(?:'s?)? ?[(:]?"):
            return False  # it is the next figure's
        if group[0].axis == COLUMN:
            link = "(?:in|de)?" if has_rival else r"(?:in|of|de|d'|en|an)?|_+|\w+(?<!ed)(?<!the)"
            is_other = gap.has("<joint>|<against>|<up>|<down>")
            return gap.is_just(link) and not (
                is_other or self.cues[start:end].has("(?:[x×]|times)$")
            )
        words = "{0,1}" if has_rival else "{0,5}"
        is_linked = gap.has(rf"^{_UNIT_WORDS}{words} <at> (?:<filler> |jahr |week of )*$|^ $")
        is_linked |= gap.is_just(r"\(") and then.starts(r"\)")
        if self.is_object(group):
            return is_linked and group[0].axis != TIME
        is_alone = (left, right) == (sentence.start, sentence.end) and not gap.has(BREAK)
        return is_linked or (is_alone and not has_rival)

    def _in_table(
        self, row: Sentence, amount: StatedAmount, before: Phrase
    ) -> tuple[Phrase, dict[str, Group]]:
        """A cell is about its row's names and its column's header."""

        def cell(sentence: Sentence, position: int) -> int:
            return self.words.text[sentence.start : position].strip().removeprefix("|").count("|")

        column, header = cell(row, amount.start), row.lead if row.lead and row.lead.is_row else row
        groups = self.groups[row][::-1]
        groups += (
            g for e in (header, row) for g in self.groups[e] if cell(e, g[0].start) == column
        )
        heads, names = (
            self.said(e).text.strip().removeprefix("|").split("|") for e in (header, row)
        )
        head = " ".join([names[0] * bool(column), *heads[column : column + 1], ";"])
        own = {each[0].axis: each for each in groups if not self.is_object(each)}
        return replace(before, text=head) + before, own


def _blanked(text: str, mentions: Iterable[Mention], mark: str = "\0") -> str:
    characters = list(text)
    for each in mentions:
        characters[each.start : each.end] = mark * (each.end - each.start)
    return "".join(characters)


def _joined(sentences: list[Sentence], labels: Sequence[Mention]) -> list[Sentence]:
    """A stop inside a label ends no sentence."""
    joined: list[Sentence] = []
    for each in sentences:
        if joined and any(label.start < each.start < label.end for label in labels):
            each = replace(joined.pop(), end=each.end)
        joined.append(each)
    return joined
