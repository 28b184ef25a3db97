"""Every mention in a question, and every way to read it from start to end."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from greenbook.bots.query.linking.mentions import NAME_TAGS, Mention, Tag
from greenbook.bots.query.linking.sentence import Sentence, WordSpan
from greenbook.data.values import Values

Reading = tuple[Mention, ...]


@dataclass(frozen=True)
class Links:
    sentence: Sentence
    mentions: Sequence[Mention]
    values: Mapping[str, Values] = field(default_factory=dict)
    notes: Sequence[str] = ()
    """A note for each spelling that was corrected."""

    @cached_property
    def unknown(self) -> list[WordSpan]:
        """The runs of words that no mention covers."""
        return self.sentence.runs_outside(p for each in self.mentions for p in each.indexes)

    def of(self, *tags: Tag) -> list[Mention]:
        """The mentions with these tags, except those that are only a part of a longer name."""
        return [
            each
            for each in self.mentions
            if each.tag in tags
            and not any(
                _hides(longer, [each]) and _contains(longer, each) for longer in self.mentions
            )
        ]

    def readings(self) -> Iterator[Reading]:
        """Every sequence of mentions that covers each word of the question exactly once."""
        starting, ending = defaultdict(list), defaultdict(list)
        for each in self.mentions:
            starting[each.start].append(each)
            ending[each.end].append(each)
        last = len(self.sentence.words)
        leads_to_end = {last}
        for index in reversed(range(last)):
            if any(each.end in leads_to_end for each in starting[index]):
                leads_to_end.add(index)

        def extend(so_far: Reading, index: int) -> Iterator[Reading]:
            for longer in ending[index]:
                parts = [each for each in so_far if each.start >= longer.start]
                if len(parts) > 1 and parts[0].start == longer.start and _hides(longer, parts):
                    return
            if index == last:
                yield so_far
            for each in starting[index]:
                if each.end in leads_to_end:
                    yield from extend((*so_far, each), each.end)

        return extend((), 0)


def _contains(longer: Mention, part: Mention) -> bool:
    is_inside = longer.start <= part.start and part.end <= longer.end
    return is_inside and len(part.indexes) < len(longer.indexes)


def _hides(longer: Mention, parts: Sequence[Mention]) -> bool:
    """Whether the longer mention rules out reading its words as these parts.

    Only a name or a date rules out a name, so "show US revenue" is not "show us revenue".
    """
    is_another_name = any(each.parts and longer.tag is Tag.METRIC for each in parts)
    if not longer.hides_parts or longer.is_doubtful or (is_another_name and parts[1:]):
        return False
    if longer.tag in (*NAME_TAGS, Tag.DAYS):
        return True
    return not any(each.tag in NAME_TAGS and not each.is_doubtful for each in parts)
