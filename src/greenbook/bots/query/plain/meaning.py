"""Makes a query of a parse. Words that fit a production may still have no one meaning."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from inflection import singularize

from greenbook.bots.query.plain.mentions import Alias, Mention
from greenbook.bots.query.plain.names import BUYERS, QUANTITY, REVENUE, has_word
from greenbook.bots.query.plain.parser import Parse
from greenbook.bots.query.plain.vocabulary import Vocabulary
from greenbook.data.english.days import ends_of, lacks_year
from greenbook.data.english.numbers import amount_of
from greenbook.data.english.places import is_place
from greenbook.data.narration.premise import Claim, Direction, Premise
from greenbook.data.request import Condition, QueryRequest, RankingRequest, Threshold
from greenbook.metrics import QueryError

SEVERAL_MEANINGS = "The question has more than one meaning."
_DAYS_IN = {"hourly": 0, "daily": 1, "weekly": 7, "monthly": 31, "quarterly": 92, "yearly": 366}
_DESTINATIONS = ("dest", "destination", "to", "arrival", "dropoff", "recipient")


@dataclass(frozen=True)
class Reading:
    request: QueryRequest
    assumptions: tuple[str, ...] = ()
    premise: Premise | None = None
    doubt: str | None = None
    """Why it can only be offered."""
    is_loose: bool = False
    """A value has no word such as "for" before it, so it may be no filter at all."""
    alias: Alias | None = None


@dataclass
class Meaning:
    """`last` is the query that a follow-up changes. Methods raise QueryError for no meaning."""

    parse: Parse
    vocabulary: Vocabulary
    last: QueryRequest | None = None
    asks_to_see: bool = False  # as "show me the orders" and "what are the orders" do
    _assumed: list[str] = field(default_factory=list)
    _doubts: list[str] = field(default_factory=list)

    def readings(self) -> list[Reading]:
        mentions = [each for _, each in self.parse if each]
        self._assumed += (each.assumption for each in mentions if each.is_assumed)
        self._doubts += [SEVERAL_MEANINGS] * ("offer" in self)
        for role, each in self.parse:
            if each and each.is_doubtful and role not in ("metric", "tested", "value"):
                self._doubts.append(f"'{each.text}' may mean more than one thing.")
        requests = list(self._followed()) if "follow" in self else [self._asked()]
        premise = self._premise(requests[0]) if requests else None
        return [
            Reading(
                request,
                tuple(dict.fromkeys(self._assumed)),
                premise,
                next(iter(self._doubts), None),
                is_loose="name" in self,
                alias=next((each.alias for each in mentions if each.alias), None),
            )
            for request in requests
        ]

    def __contains__(self, role: str) -> bool:
        return any(each == role for each, _ in self.parse)

    def _all(self, *roles: str) -> list[Mention]:
        return [mention for role, mention in self.parse if mention and role in roles]

    def _one(self, *roles: str) -> Mention | None:
        first, *others = self._all(*roles) or (None,)
        for other in others:
            if first and other and other.meaning != first.meaning:
                raise QueryError(f"'{first.text}' and '{other.text}' do not go together.")
        return first

    def _asked(self) -> QueryRequest:
        metrics = self._metrics() or [self._default_metric()]
        filters, part = self._conditions()
        groups = [e.meaning for e in self._all("subject", "by") if e.kind == "field"]
        if "versus" in self:
            groups += [self._all("value")[0].meaning]
        request = QueryRequest(
            metrics=metrics,
            breakdowns=list(dict.fromkeys(groups)),
            filters=filters,
            share_of=part,
            share="share" in self,
            having=self._thresholds(metrics[0]),
            count="how_many" in self,
            running="running" in self,
            drivers="why" in self,
            distribution="spread" in self or ("average" in self and not self._period()),
            average="average" in self and bool(self._period()),
            order=self._order(),
        )
        request = self._grouped(self._timed(request))
        self._check_figure(request)
        return request

    def _followed(self) -> Iterator[QueryRequest]:
        if not (last := self.last):
            if not self._all("metric"):
                raise QueryError("The question names no metric.")
            return
        is_swap = "swap" in self or "instead" in self
        if "new" in self and not is_swap:
            raise QueryError("Ask in full, or say 'what about' before the metric.")
        filters, _ = self._conditions()
        removed = {each.meaning for each in self._all("removed")}
        if removed - {each.field for each in last.filters}:
            raise QueryError("The last question has no such filter.")
        replaced = removed | {each.field for each in filters if each.operator == "in"}
        kept = [each for each in last.filters if each.field not in replaced]
        request = last.changed(
            metrics=self._metrics() or last.metrics,
            filters=[*kept, *filters],
            days=None if "undated" in self else last.days,
            order=self._order() or last.order,
        )
        if days := self._one("days"):
            if days.meaning == last.comparison:
                raise QueryError(f"The last answer compares with {days.text}. Ask that in full.")
            is_of_other_days = last.comparison not in (None, "previous", "year")
            if (last.days and lacks_year(days.meaning)) or is_of_other_days:
                self._doubts.append(f"'{days.text}' may or may not count from the last days.")
        request = self._timed(request)
        if end := self._one("end"):
            if not (request.breakdowns or request.period != "all_time"):
                raise QueryError("The last answer has nothing to rank.")
            by = last.ranking.by if last.ranking else "value"
            request = request.changed(ranking=self._ranking(end.meaning, 1).changed(by=by))
        groups = [each.meaning for each in self._all("by") if each.kind == "field"]
        is_cut = last.ranking or last.having or last.count or last.distribution
        if is_cut and (groups or self._period()) and not is_swap:
            self._doubts.append("The last answer kept only some groups, so a split is unclear.")
        is_split = last.breakdowns or last.period != "all_time"
        if (last.share_of and filters) or ("total" in self and is_split):
            raise QueryError("Ask that in full.")
        if "instead" in self:  # a split takes the place of its like, or else of the other kind
            if groups and not (last.breakdowns or self._period()):
                request = request.changed(period="all_time")
            elif self._period() and not groups and last.period == "all_time":
                yield request.changed(breakdowns=[], within=None, order=None)
                return
        if not (is_swap and groups):
            yield request.changed(breakdowns=list(dict.fromkeys([*last.breakdowns, *groups])))
        if groups and "add" not in self:
            yield request.changed(breakdowns=groups, within=None)
        if filters and kept == last.filters and (is_swap or "and" in self):
            yield request.changed(filters=filters)  # "what about Canada?", after Paris

    def _metrics(self) -> list[str]:
        said = "count" if "counted" in self else None
        for role, each in self.parse:
            if each and role == "aggregate":
                said = each.meaning
            elif each and role in ("metric", "tested"):
                self._check_aggregate(each, said or ("sum" if "total" in self else None))
                said = None
        names = (each.meaning for each in (*self._all("metric"), *self._all("tested")))
        return list(dict.fromkeys(names))

    def _check_aggregate(self, metric: Mention, said: str | None) -> None:
        name, kind = metric.meaning, self.vocabulary.catalog.kind(metric.meaning)
        is_plural = singularize(word := metric.text.split()[0]) != word or has_word(name, QUANTITY)
        is_things = kind.is_additive and is_plural and not self.vocabulary.is_money(name)
        fits = {"sum": kind.is_additive or kind.is_count, "count": kind.is_count or is_things}
        if said and not fits.get(said, kind.aggregate == said):
            self._doubts.append(f"The catalog has {name}, but not its {said}.")
        if metric.is_doubtful and not (kind.is_count and (is_plural or said == "count")):
            self._doubts.append(f"'{metric.text}' may not mean {name}.")

    def _default_metric(self) -> str:
        """Anything may be at the top, but only a buyer spends, or is big by revenue."""
        vocabulary, end = self.vocabulary, self._one("end")
        is_top = bool(end and end.text.casefold() in ("top", "bottom"))
        metric = vocabulary.main_metric if is_top and "count" in self else vocabulary.revenue
        who = self._one("subject") or next(iter(self._all("value")), None)
        is_buyer = who and has_word(who.meaning, (*BUYERS, "guest", "member", "user"))
        if not metric or ("spent" in self and not is_buyer):
            raise QueryError("The question names no metric.")
        if end and not (is_top or is_buyer):
            self._doubts.append("The question names no metric.")
        self._assumed.append(f"the metric is {metric}")
        return metric

    def _conditions(self) -> tuple[list[Condition], list[Condition]]:
        """The filters, and the part whose share is asked for."""
        lists: list[tuple[str, list[Mention]]] = []
        for role, each in self.parse:
            if role in ("in", "from", "to", "out", "part", "versus", "name"):
                lists.append((role, []))
            if each and role in ("value", "name", "named", "also"):
                lists[-1][1].append(each)
        found: dict[str, tuple[str, Condition]] = {}
        for role, mentions in lists:
            name, values = mentions[0].meaning, [each for each in mentions if each.values]
            if {each.meaning for each in mentions} != {name} or name in found:
                raise QueryError("Give all the values of a field in one list, and no others there.")
            for each in values:
                is_word = each.text.islower() and not is_place(each.text)
                is_unmarked = role == "name" and is_word  # as the "new" of "new customers"
                is_reversed = role == ("from" if has_word(name, _DESTINATIONS) else "to")
                is_whole = each.text.casefold() == each.values[0].casefold()
                is_named = is_whole and mentions[0].kind == "field"
                if not is_named and (each.is_doubtful or is_unmarked or is_reversed):
                    self._doubts.append(f"'{each.text}' may not mean {name} {each.values[0]}.")
            labels = list(dict.fromkeys(label for each in values for label in each.values))
            operator: Any = "not in" if role == "out" else "in"
            found[name] = role, Condition(field=name, values=labels, operator=operator)
        if "sole" in self and (len(found) > 1 or "by" in self):
            self._doubts.append("Say which rows the share 'comes from'.")
        filters = [each for role, each in found.values() if role != "part"]
        return filters, [each for role, each in found.values() if role == "part"]

    def _thresholds(self, default: str) -> list[Threshold]:
        metrics = [each.meaning for each in self._all("tested")] + [default] * (
            "spent" in self and "test" in self
        )
        return [
            Threshold.model_validate(
                {"metric": metric, "operator": test.meaning, "value": self._amount(amount, metric)}
            )
            for metric, test, amount in zip(
                metrics, self._all("test"), self._all("amount"), strict=True
            )
        ]

    def _amount(self, said: Mention, metric: str) -> float:
        amount = amount_of(said.text)
        assert amount
        shown_as = self.vocabulary.catalog.specs.get_metric(metric).format or ""
        currency = shown_as.partition(":")[2].upper()
        is_other_money = amount.currency and (
            not self.vocabulary.is_money(metric) or currency not in ("", amount.currency)
        )
        is_rate = shown_as == "percentage"
        is_other_scale = amount.is_percent != is_rate and not (is_rate and amount.value < 1)
        if is_other_money or is_other_scale:
            raise QueryError(f"'{said.text}' is not in the units of {metric}.")
        return amount.value

    def _period(self) -> str | None:
        units = [e for e in self._all("period", "by", "subject") if e.kind != "field"]
        if len({each.meaning for each in units}) > 1:
            raise QueryError("A question can be split by only one kind of period.")
        return units[0].meaning if units else "monthly" if "trend" in self else None

    def _timed(self, request: QueryRequest) -> QueryRequest:
        """Adds the days, the period and the comparison."""
        said, other, until = self._one("days"), self._one("comparison"), self._one("until")
        days = said.meaning + (f" to {until.meaning}" if until else "") if said else request.days
        period, comparison = self._period() or request.period, request.comparison
        length = self._length(days, request)
        is_change = "change" in self or "why" in self
        if ("pair" in self and not is_change) or (is_change and days and ends_of(days)):
            raise QueryError("Name the two periods, as in 'from 2023 to 2024'.")
        if other:
            comparison, others = other.meaning, self._length(other.meaning, request)
            if not (length and others and abs(length - others) <= min(3, length // 9)):
                raise QueryError(f"'{other.text}' and '{days or 'all time'}' differ in length.")
            if "pair" in self and length == 1:
                self._doubts.append("The change may be of those two days, or of all between them.")
        elif step := self._one("step", "previous"):
            comparison, size = "year" if step.meaning == "yearly" else "previous", step.meaning
            if period == "all_time" and not (length and length <= _DAYS_IN[size]):
                period = size
            span = length if period == "all_time" else _DAYS_IN[period]
            if comparison == "previous" and not _DAYS_IN[size] - 3 <= span <= _DAYS_IN[size]:
                raise QueryError(f"'{step.text}' does not fit the days or the period.")
        elif "year" in self or "before" in self or is_change:
            comparison = "year" if "year" in self else "previous"
        return request.changed(days=days, period=period, comparison=comparison)

    def _length(self, days: str | None, request: QueryRequest) -> int:
        """It is 0 for a window with an open end."""
        catalog = self.vocabulary.catalog
        start, end = catalog.days(days, request.metrics, strict=True) if days else (None, None)
        return (end - start).days if start and end else 0

    def _grouped(self, request: QueryRequest) -> QueryRequest:
        """Adds the ranking, and the groups that a rank or a share is taken within."""
        roles = [role for role, _ in self.parse]
        each = [m for n, (_, m) in enumerate(self.parse) if m and roles[n - 1 : n] == ["each"]]
        subject, rank = self._one("subject"), self._one("end", "merit")
        if subject:
            others = [m for m in self._all("by", "period") if m not in each or m == subject]
            if others or "trend" in self or (each and not (rank or "way" in self)):
                raise QueryError("Say 'in each' before the groups to rank within.")
        within = [m.meaning for m in each if m.kind == "field"]
        is_within = (
            subject.kind == "field"
            if subject
            else request.share and len(each) < len(self._all("by"))
        )
        if is_within and within:
            if len(within) > 1 or len(request.breakdowns) < 2:
                raise QueryError("Name one thing to go within, and another to rank or share.")
            rest = [name for name in request.breakdowns if name != within[0]]
            request = request.changed(within=within[0], breakdowns=[*within, *rest])
        if not (subject and (rank or (way := self._one("way")))):
            return request
        if rank and rank.kind == "merit" and not has_word(request.metrics[0], REVENUE + QUANTITY):
            self._doubts.append(f"'{rank.text}' may be the highest or the lowest.")
        end = rank.meaning if rank else "highest" if way and way.meaning == "up" else "lowest"
        head = subject.text.split(" of ")[0]
        is_all = singularize(head) != head and not self._all("count")
        by = "value" if "change" not in self else "change_ratio" if "percent" in self else "change"
        if is_all and by == "value" and subject.kind == "field":
            return request.changed(order="lowest" if end == "lowest" else request.order)
        if is_all:
            self._doubts.append(f"Say how many {subject.text} to rank.")
        over = "periods" if subject.kind == "unit" and request.breakdowns else None
        ranking = self._ranking(end, 5 if is_all else 1)
        return request.changed(ranking=ranking.changed(by=by, over=over))

    def _ranking(self, end: str, otherwise: int) -> RankingRequest:
        counts = [amount.count for e in self._all("count") if (amount := amount_of(e.text))]
        if len(counts) > 1:
            raise QueryError("A ranking takes one number.")
        return RankingRequest(count=(counts and counts[0]) or otherwise, lowest=end == "lowest")

    def _order(self) -> Any:
        order = self._one("order")
        return "name" if "by_name" in self else order and order.meaning

    def _check_figure(self, request: QueryRequest) -> None:
        kinds = [self.vocabulary.catalog.kind(name) for name in request.metrics]
        if "average" in self and not all(each.is_additive or each.is_count for each in kinds):
            raise QueryError("Only a sum or a count has an average over groups or periods.")
        if "average" in self and len(self._all("by", "period")) > 1 and request.distribution:
            raise QueryError("Ask for the average over one kind of group.")
        if request.order and not request.breakdowns:
            raise QueryError("There are no groups to sort.")
        is_one_figure = not (request.breakdowns or request.comparison or self._period())
        if "claimed" in self and not (is_one_figure and len(kinds) == 1):
            raise QueryError("A yes or a no needs one figure.")
        if not is_one_figure or any(e in self for e in ("aggregate", "counted", "claimed", "part")):
            return
        for each in self._all("metric"):
            is_things = (
                each.kind == "metric" and self.vocabulary.catalog.kind(each.meaning).is_count
            )
            is_field = self.vocabulary.catalog.specs.find("slice", singularize(each.meaning))
            if is_things and (self.asks_to_see or (is_field and not request.days)):
                self._doubts.append(f"'{each.text}' may ask for a list, or for how many.")

    def _premise(self, request: QueryRequest) -> Premise | None:
        said: Any
        if claimed := self._one("claimed"):
            amount, test = amount_of(claimed.text), self._one("claim")
            if not amount or (
                not test and amount.step == 1 and not (amount.count or amount.currency)
            ):
                raise QueryError(f"'{claimed.text}' may be a year or an amount.")
            said = test.meaning if test else "="
            return Claim(said, self._amount(claimed, request.metrics[0]), amount.step)
        if (way := self._one("way")) and not request.ranking:
            said = way.meaning
            return Direction(said, is_asked="asked" in self)
        return None
