"""Checks a query that a model proposed: each part must be supported by words of the question."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from pydantic import BaseModel, Field

from greenbook.bots.query.linking.mentions import Mention, Tag
from greenbook.bots.query.linking.sentence import WordSpan
from greenbook.bots.query.planners import unknown_words as words
from greenbook.bots.query.planners.plan import LinkedQuestion
from greenbook.data.catalog import Catalog
from greenbook.data.english.days import ends_of, lacks_year
from greenbook.data.english.numbers import amount_of
from greenbook.data.english.words import folded, key_of
from greenbook.data.narration.cells import listed
from greenbook.data.request import Condition, QueryRequest
from greenbook.metrics import QueryError

_OPEN_WORDS = {"interesting", "notable", "unusual", "good", "bad", "well", "things", "going", "new"}
_OPEN_WORDS |= {"happening", "happened", "health", "healthy", "insights", "highlights", "kpis"}
_OPEN_WORDS |= {"key", "metrics", "stands", "stand", "out", "lately", "recently", "recent", "think"}
_INSIDE_A_LIST = (Tag.VALUE, Tag.FIELD, Tag.AND, Tag.OR, Tag.IN, Tag.FILLER, Tag.VERB)
_UNSPACED = "\u2e80"  # the scripts from here on are written without spaces


class QuestionQuote(BaseModel):
    words: str = Field(description="Exactly as in the question.")
    part: str = Field(
        description="The metric, breakdown or filter value that they mean, or 'days', or "
        "'nothing' if they do not bear on the query."
    )


class NoEvidenceError(QueryError):
    """The question does not support the query. The message is for the model."""


@dataclass
class Evidence:
    """`earlier` are this turn's queries so far. `tool_words` name the user's own tools."""

    question: LinkedQuestion
    catalog: Catalog
    quotes: Sequence[QuestionQuote] = ()
    earlier: Sequence[QueryRequest] = ()
    tool_words: Collection[str] = ()
    _notes: list[str] = field(default_factory=list)
    _explained: set[str] = field(default_factory=set)

    def check(self, request: QueryRequest) -> list[str]:
        """Returns what was assumed. `request` has the catalog's own names."""
        for quote in self.quotes:
            self._check_quote(quote)
        for metric in request.metrics:
            self._check_metric(metric)
        conditions = [*request.filters, *request.share_of]
        for condition in conditions:
            self._check_condition(condition)
        for name in (*request.breakdowns, *(each.field for each in conditions)):
            self._quoted(name)
            self._described(name.partition("(")[0], "slice", "segment")
        self._check_days(request)
        self._check_thresholds(request)
        self._check_values_are_used(request)
        self._check_unknown_words()
        return list(dict.fromkeys([*self.question.links.notes, *self._notes]))

    def _check_quote(self, quote: QuestionQuote) -> None:
        text = folded(quote.words.strip())
        pattern = re.escape(text) if text >= _UNSPACED else rf"(?<!\w){re.escape(text)}(?!\w)"
        if not (text and re.search(pattern, folded(self.question.typed))):
            raise NoEvidenceError(f"'{quote.words}' is not in the question. Quote whole words.")

    def _quoted(self, part: str) -> bool:
        """Whether the model quoted words for this part. If so, those words count as explained."""
        found = [each for each in self.quotes if key_of(each.part) == key_of(part)]
        for quote in found:
            self._explained |= {*key_of(quote.words)}
            if key_of(quote.words) != key_of(part):
                self._notes.append(
                    f"'{quote.words}' means {'the days' if part == 'days' else part}"
                )
        return bool(found)

    def _described(self, name: str, *kinds: str) -> bool:
        """Whether the spec's description has any unknown words. If so, they count as explained."""
        specs = [each for each in self.catalog.specs.specs if each.kind in kinds]
        unknown = words.unknown_words(self.question.links)
        found = [e for s in specs if s.name == name for e in unknown if words.described_by(e, s)]
        self._explained |= {each.key[0] for each in found}
        self._notes += [f"'{each.text}' means {name}" for each in found]
        return bool(found)

    def _check_metric(self, metric: str) -> None:
        question, links = self.question, self.question.links
        named = [each for each in links.of(Tag.METRIC) if not each.is_doubtful]
        if found := next((each for each in named if each.meaning == metric), None):
            self._notes += filter(None, [found.note])
            return
        if self._described(metric, "metric") or (words.is_foreign(links) and self._quoted(metric)):
            return
        if metric in (*question.offered, *(question.last.metrics if question.last else ())):
            return
        fields = {each.indexes for each in links.of(Tag.FIELD)}
        is_explaining = links.of(Tag.WHY) and self.earlier
        if any(each.indexes not in fields for each in named) and not is_explaining:
            raise NoEvidenceError(
                f"The user did not ask for {metric}. Query only what was asked, or call refuse."
            )
        self._notes.append(f"the metric is {metric}")

    def _check_condition(self, condition: Condition) -> None:
        links, last = self.question.links, self.question.last
        if last and condition in (*last.filters, *last.share_of):
            return
        is_negated = condition.operator == "not in"
        for value in condition.values:
            mentions = [e for e in links.mentions if e.tag is Tag.VALUE and value in e.values]
            ways = {is_negation_of(each, self.question) for each in mentions}
            may_negate = is_negated and (links.unknown or links.of(Tag.NOT, Tag.VERSUS))
            if ways == {not is_negated} and not may_negate:
                way = "ask to leave out" if is_negated else "want"
                raise NoEvidenceError(f"The user did not {way} '{value}'. Change the `operator`.")
            is_typed = {*key_of(value)} <= {*key_of(self.question.typed)}
            self._explained |= {*key_of(value)} if is_typed else set()
            self._notes += [each.note for each in mentions[:1] if each.note]
            is_carried = last and any(value in each.values for each in last.filters)
            is_found = self.earlier and links.of(Tag.RANK, Tag.WHY)  # to look into a result
            if not (self._quoted(value) or mentions or is_typed or is_carried or is_found):
                raise NoEvidenceError(
                    f"Nothing in the question says '{value}'. Leave that filter out, or give the "
                    "words that it rests on in `quotes`."
                )

    def _check_days(self, request: QueryRequest) -> None:
        links, last = self.question.links, self.question.last
        said = [each.meaning for each in links.of(Tag.DAYS)]
        said += [end for each in said for end in ends_of(each) or ()]
        years = {word for each in said for word in key_of(each) if word.isdecimal()}
        said += [f"{each} {year}" for each in said if lacks_year(each) for year in years]
        if not request.days:
            if links.of(Tag.DAYS) and not any(each.days for each in self.earlier):
                days = links.of(Tag.DAYS)[0].text
                raise NoEvidenceError(f"The query leaves out '{days}'. Put it in `days`.")
            return
        if self._quoted("days") or self._quoted(request.days):
            return
        windows = []
        for text in (*said, *([last.days] if last and last.days else [])):
            try:
                windows.append(self.catalog.days(text, request.metrics))
            except QueryError:
                continue
        start, end = self.catalog.days(request.days, request.metrics)
        is_said = start in (each[0] for each in windows) and end in (each[1] for each in windows)
        is_free = not said and (request.drivers or request.comparison or not links.of(Tag.METRIC))
        is_other_side = self.earlier and links.of(Tag.CHANGE, Tag.WHY, Tag.COMPARISON, Tag.RANK)
        if is_free and not is_said:
            self._notes.append(f"the days are {request.days}")
        elif not (is_said or is_other_side or (start, end) == (None, None)):
            raise NoEvidenceError(
                f"Nothing in the question says '{request.days}'. Use the user's own words for "
                "the days, or give the words that they rest on in `quotes`."
            )

    def _check_thresholds(self, request: QueryRequest) -> None:
        last, links = self.question.last, self.question.links
        amounts = (amount_of(each.text) for each in links.mentions if each.tag is Tag.NUMBER)
        said = {each.value for each in amounts if each}
        for each in request.having:
            is_carried = last and each in last.having
            if not (each.value in said or is_carried or words.is_foreign(links)):
                raise NoEvidenceError(
                    f"The question has no threshold of {each.value:g}. Take it out of `having`."
                )

    def _check_values_are_used(self, request: QueryRequest) -> None:
        links = self.question.links
        queries = [request, *self.earlier]
        used = {name for each in queries for name in each.breakdowns}
        conditions = [c for each in queries for c in (*each.filters, *each.share_of)]
        used |= {value for each in conditions for value in each.values}
        fields = {each.field for each in conditions}
        for mention in links.of(Tag.VALUE):
            rivals = [each for each in links.mentions if each.indexes == mention.indexes]
            is_ordinary = mention.is_doubtful or any(e.tag is not Tag.VALUE for e in rivals)
            is_used = any({each.meaning, *each.values} & used for each in rivals)
            has_its_own_query = mention.meaning in fields and len(links.of(Tag.VALUE)) > 1
            if not (is_ordinary or is_used or has_its_own_query):
                raise NoEvidenceError(
                    f"The query leaves out '{mention.text}'. Add a filter on {mention.meaning}."
                )

    def _check_unknown_words(self) -> None:
        left = [
            each
            for each in words.unknown_words(self.question.links)
            if self._needs_explaining(each)
        ]
        dismissed = {k for e in self.quotes if e.part == "nothing" for k in key_of(e.words)}
        links, is_foreign = self.question.links, words.is_foreign(self.question.links)
        ignorable = [
            each
            for each in left
            if each.key[0] in dismissed
            and (is_foreign or not words.is_a_name_or_an_adjective(each, links))
            and (self._has_its_metric() or len(dismissed) > 1)
        ]
        if ignorable:
            self._notes.append(f"{listed([repr(each.text) for each in ignorable])} can be left out")
        if unexplained := [repr(each.text) for each in left if each not in ignorable]:
            raise NoEvidenceError(
                f"The query has no place for {listed(unexplained)}. If the "
                "catalog has nothing for that, call refuse. Or else say what it means in `quotes`."
            )

    def _has_its_metric(self) -> bool:
        links = self.question.links
        return bool(links.of(Tag.METRIC, Tag.VERB)) or any(" means " in e for e in self._notes)

    def _needs_explaining(self, word: WordSpan) -> bool:
        """Whether the unknown word may change the meaning, so the query must account for it."""
        links, key = self.question.links, word.key[0]
        if key in self._explained or key in self.tool_words or not key[0].isalnum():
            return False
        if key >= _UNSPACED:
            return not any(each in key for each in self._explained)
        if words.is_foreign(links):
            neighbours = {links.sentence.key_at(word.start + step) for step in (-1, 1)}
            metric_words = {
                k
                for e in self.quotes
                if e.part in self.catalog.specs.metrics
                for k in key_of(e.words)
            }
            is_adjective = len(key) > 4 and bool(neighbours & metric_words)
            return (
                is_adjective or words.is_a_name_or_an_adjective(word, links) or not self._explained
            )
        if any(word.start in each.indexes for each in words.asides(links)):
            return False
        return words.may_qualify(word, links) or not (self._has_its_metric() or key in _OPEN_WORDS)


def is_negation_of(value: Mention, question: LinkedQuestion) -> bool:
    """Whether a word such as "excluding" leads up to the list that the value is in."""
    mentions, reached = question.links.mentions, {value.start}
    for index in reversed(range(value.start + 1)):
        for each in mentions if index in reached else ():
            if each.end == index and each.tag is Tag.NOT:
                return True
            is_other_field = each.tag is Tag.VALUE and each.meaning != value.meaning
            if each.end == index and each.tag in _INSIDE_A_LIST and not is_other_field:
                reached.add(each.start)
            elif each.end == index and each.text == "," and index - 1 not in reached:
                reached |= {
                    e.end for e in mentions if e.end == each.start and e.meaning == value.meaning
                }
    return False
