"""The parsed form of one reading, before the catalog or the last query is applied to it."""

from dataclasses import dataclass, field

from greenbook.bots.query.linking.mentions import Mention, Tag
from greenbook.data.english.numbers import StatedAmount


class MisreadError(Exception):
    """This reading of the words makes no query. The message is for the user."""


def misplaced(*mentions: Mention) -> MisreadError:
    """The error for words that the grammar or the query has no use for."""
    words = " ".join(each.text for each in mentions)
    return MisreadError(f"'{words}' has no single meaning in this question.")


@dataclass(frozen=True)
class LedMention:
    """A mention with its lead, the mention that introduces it: "by country", "which month"."""

    mention: Mention
    lead: Mention | None

    def is_led_by(self, *tags: Tag) -> bool:
        return self.lead is not None and self.lead.tag in tags


@dataclass(frozen=True)
class ValueClause:
    """Values of one field. `is_compared` is for "A vs B", and `is_either` for "A or B"."""

    mentions: list[Mention]
    lead: Mention | None
    negation: Mention | None
    is_compared: bool
    is_either: bool
    follows_is: bool

    @property
    def field(self) -> str:
        return self.mentions[0].meaning

    @property
    def values(self) -> list[str]:
        return list(dict.fromkeys(value for each in self.mentions for value in each.values))

    @property
    def start(self) -> int:
        return self.mentions[0].start


@dataclass(frozen=True)
class ThresholdClause:
    """A test such as "over 100". `about` is the metric or the field that stands next to it."""

    operator: str
    amount: StatedAmount
    about: Mention | None
    start: int


@dataclass
class Clauses:
    metrics: list[list[LedMention]] = field(default_factory=list)
    """Each inner list was joined with "and"."""
    subjects: list[LedMention] = field(default_factory=list)
    """Fields and units of time that stand without "by": "top 5 customers", "which month"."""
    breakdowns: list[LedMention] = field(default_factory=list)
    filters: list[ValueClause] = field(default_factory=list)
    days: list[LedMention] = field(default_factory=list)
    versus: Mention | None = None
    """The days after "vs"."""
    thresholds: list[ThresholdClause] = field(default_factory=list)
    count: int | None = None
    claim: StatedAmount | None = None
    aggregates: list[Mention] = field(default_factory=list)
    verbs: list[Mention] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    """Filters to take off the last query: a field, "days", or "" for all."""
    singles: dict[Tag, Mention] = field(default_factory=dict)
    """The mention of each tag that a question may have only once."""
    flags: set[str] = field(default_factory=set)
    """Small words that were seen: FOLLOW meanings, "and", "only", "which" and "of the top"."""
    doubts: list[str] = field(default_factory=list)

    def add_single(self, mention: Mention) -> None:
        """Adds the mention to `singles`, and raises if it conflicts with the one already there."""
        held = self.singles.setdefault(mention.tag, mention)
        may_repeat = held.tag in (Tag.SHARE, Tag.HOW_MUCH, Tag.COMPARE)
        if (held.meaning != mention.meaning and not may_repeat) or (
            held is not mention and held.tag is Tag.RANK
        ):
            raise MisreadError(
                f"'{held.text}' and '{mention.text}' do not fit in one query. "
                "Ask for each by itself."
            )

    def meaning(self, tag: Tag) -> str | None:
        return self.singles[tag].meaning if tag in self.singles else None

    def has_verb(self, *meanings: str) -> bool:
        return any(each.meaning in meanings for each in self.verbs)

    def aggregate(self, *meanings: str) -> Mention | None:
        return next((each for each in self.aggregates if each.meaning in meanings), None)
