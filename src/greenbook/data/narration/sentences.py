"""A result in a few sentences.

Labels come from the data, and a narrative is shown as Markdown, so all of it is escaped.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from inflection import pluralize, singularize

from greenbook.core.text.markdown import markdown_text
from greenbook.core.text.printable import one_line
from greenbook.data.narration.cells import (
    THRESHOLD_WORDS,
    capital,
    cell,
    in_days,
    in_period,
    label_of,
    listed,
    period_of,
    spoken,
)
from greenbook.data.request import Condition, QueryRequest, RankingRequest
from greenbook.data.result import QueryResult, Row
from greenbook.metrics import OTHER, PERIOD_UNITS, format_value

_NO_ROWS = "No rows match."
_MAX_ROWS_NAMED = 5
_SPREAD = ("mean", "median", "min", "max")


def narrative(result: QueryResult) -> str:
    request = result.facts.request
    if not result.rows:
        return f"No {_groups(request)} had {_thresholds(result)}." if request.having else _NO_ROWS
    texts = (_Paragraph(metric, result).text() for metric in request.metrics)
    return "\n\n".join(map(markdown_text, dict.fromkeys(texts)))


@dataclass(frozen=True)
class _Paragraph:
    """Writes the sentences about one metric."""

    metric: str
    result: QueryResult

    def text(self) -> str:
        request = self.result.facts.request
        totals, details = (
            [row for row in rows if row["metric_name"] == self.metric]
            for rows in (self.result.totals, self.result.details)
        )
        if request.having or request.count:
            return self._passing(details if request.breakdowns else totals)
        if not (totals or details):
            return f"No rows match for {spoken(self.metric)}."
        if request.ranking and (request.ranking.over == "periods" or not request.breakdowns):
            return self._ranked(details or totals, request.ranking)
        if request.average:
            return self._means(totals, details)
        when = ""
        if request.period == "all_time":
            sentences = [] if request.distribution else [self._total(row) for row in totals]
        else:
            sentences = [self._over_time(totals)] if totals else []
            latest = max((row["period_start_date"] or "" for row in details), default="")
            details = [row for row in details if (row["period_start_date"] or "") == latest]
            when = f" {in_period(details[0], self.result)}" if details else ""
        if details and request.ranking:
            return self._ranked(details, request.ranking, when)
        return " ".join([*sentences, *([self._breakdown(details, when)] if details else [])])

    @property
    def _figure(self) -> str:
        return "sum of " * (self.metric in self.result.facts.column_sums) + spoken(self.metric)

    def _subject(self, when: str = "") -> str:
        """Such as "revenue for Germany in 2023"."""
        facts = self.result.facts
        if not when and facts.request.days and facts.days:
            when = f" {in_days(facts.days, facts.fiscal_year_start)}"
        return f"{self._figure}{_filters(facts.request.filters)}{when}"

    def _total(self, row: Row) -> str:
        request, subject = self.result.facts.request, self._subject()
        if request.share_of:
            part = _filters(request.share_of)
            part = part.removeprefix(" for ") if part.startswith(" for ") else f"Everything{part}"
            return f"{part} had {_share(row)} of {subject}: {cell(row)}."
        subject = f"overall {subject}" if subject == spoken(self.metric) else subject
        return f"{capital(subject)}: {self._with_change(row)}."

    def _over_time(self, rows: Sequence[Row]) -> str:
        request, result = self.result.facts.request, self.result
        column = "share" if request.share_of else "metric_value"
        name = f"{self._figure}{_filters(request.filters)}"
        if request.share_of:
            name = f"the share of {name}{_filters(request.share_of)}"
        elif request.running:
            name = f"the running total of {spoken(self.metric)}{_filters(request.filters)}"
        dated = [row for row in rows if row["period_start_date"] and row[column] is not None]
        if len(dated) <= 2:
            phrases = [f"{self._with_change(row)} {in_period(row, result)}" for row in dated]
            return f"{capital(name)}: {listed(phrases) or 'no value'}."
        first, last = dated[0], dated[-1]
        low, high = (pick(dated, key=lambda row: row[column]) for pick in (min, max))
        text = (
            f"{capital(name)} went from {cell(first, column)} {in_period(first, result)} to "
            f"{self._with_change(last)} {in_period(last, result)}."
        )
        if request.running:
            return text
        return (
            f"{text} The highest was {cell(high, column)} {in_period(high, result)}, and the "
            f"lowest {cell(low, column)} {in_period(low, result)}."
        )

    def _breakdown(self, rows: Sequence[Row], when: str) -> str:
        request = self.result.facts.request
        if request.drivers:
            parts = _short_list(list(map(self._driver, rows)))
            return f"The largest parts in the change{when}: {parts}."
        if request.distribution and request.within:
            each = {self.result.labels_of(row).get(request.within, ""): row for row in rows}
            means = [f"{one_line(name, 80)} {cell(row, 'mean')}" for name, row in each.items()]
            return f"Mean {self._subject(when)} across {_groups(request)}: {_short_list(means)}."
        if spread := next((row for row in rows if row.get("group_count")), None):
            figures = ", ".join(f"{column} {cell(spread, column)}" for column in _SPREAD)
            groups = f"{cell(spread, 'group_count')} {_groups(request)}"
            return f"{capital(self._subject(when))} across {groups}: {figures}."
        by = listed([spoken(name) for name in request.breakdowns])
        subject = self._subject(when)
        if request.share_of:
            subject = f"the share of {subject}{_filters(request.share_of)}"
        lead = f"By {by}{when}" if self.result.totals else f"{capital(subject)} by {by}"
        return f"{lead}: {self._rows(rows)}."

    def _ranked(self, rows: Sequence[Row], ranking: RankingRequest, when: str = "") -> str:
        request, subject = self.result.facts.request, self._subject(when)
        rows = [row for row in rows if OTHER not in self.result.labels_of(row).values()] or rows
        if not request.order and not request.within:
            rows = sorted(rows, key=lambda row: row.get("rank") or 0)
        if self.metric != request.metrics[0]:
            return f"{capital(subject)}: {self._rows(rows, periods=not when)}."
        ends = (
            ("most", "fewest")
            if _is_count(subject, rows[0]["metric_format"])
            else ("highest", "lowest")
        )
        if request.share_of:
            subject = f"share of {subject}{_filters(request.share_of)}"
            ends = ("highest", "lowest")
        if ranking.by != "value":
            is_as_asked = (
                (rows[0].get("share_change", rows[0]["change"]) or 0) < 0
            ) == ranking.lowest
            what = ("rise", "fall")[ranking.lowest] if is_as_asked else "change"
            subject = f"{'relative ' * (ranking.by != 'change')}{what} in {subject}"
            ends = ("largest", "largest") if is_as_asked else ("highest", "lowest")
        if len(rows) == 1 and ranking.count == 1:
            name = self._name(rows[0], not when)
            name = name if label_of(rows[0], self.result) else capital(name)
            if (others := self.result.facts.tied_out) and not when:
                name += f" and {others:,} other{'s' * (others > 1)} each"
            return f"{name} had the {ends[ranking.lowest]} {subject}: {self._with_change(rows[0])}."
        within = f" in each {spoken(request.within)}" if request.within else ""
        end = "Lowest" if ranking.lowest and ends[1] != "largest" else "Top"
        what = _groups(request, ranking.count)
        what = what if ranking.count == 1 else f"{ranking.count} {what}"
        return f"{end} {what}{within} by {subject}: {self._rows(rows, periods=not when)}."

    def _passing(self, rows: Sequence[Row]) -> str:
        """Describes the groups that pass a threshold, or that were counted."""
        request = self.result.facts.request
        rows = [row for row in rows if OTHER not in self.result.labels_of(row).values()]
        if rows and self.metric != request.metrics[0]:
            return f"{capital(self._subject())}: {self._rows(rows, periods=True)}."
        what = _thresholds(self.result) or self._figure
        what += self._subject().removeprefix(self._figure)
        if not rows:
            return f"No {_groups(request)} had {what}."
        if request.ranking or (request.breakdowns and request.period != "all_time"):
            is_one_count = (
                request.count
                and not request.within
                and (request.period == "all_time" or not request.breakdowns)
            )
            lead = f"Of {cell(rows[0], 'group_count')} with" if is_one_count else "With"
            return f"{lead} {what}: {self._rows(rows, periods=True)}."
        count = f"{len(rows):,} {_groups(request, len(rows))}"
        return f"{count} had {what}: {self._rows(rows, periods=True)}."

    def _means(self, totals: Sequence[Row], details: Sequence[Row]) -> str:
        request = self.result.facts.request
        unit = PERIOD_UNITS[request.period]
        lead = f"Average {request.period} {self._subject()}"
        groups = {label_of(row, self.result): row for row in details if row["mean"] is not None}
        rows = sorted(groups.items(), key=lambda pair: -pair[1]["mean"])
        each = _short_list([f"{label} {cell(row, 'mean')}" for label, row in rows])
        if not totals:
            return f"{lead}: {each}."
        count = sum(
            bool(row["period_start_date"]) and row["metric_value"] is not None for row in totals
        )
        text = f"{lead}: {cell(totals[0], 'mean')}, over {count:,} {unit}{'s' * (count != 1)}."
        by = listed([spoken(name) for name in request.breakdowns])
        return f"{text} By {by}: {each}." if each else text

    def _rows(self, rows: Sequence[Row], *, periods: bool = False) -> str:
        def one(row: Row) -> str:
            has_share = row.get("share") is not None and not self.result.facts.request.share_of
            share = f" ({cell(row, 'share')})" if has_share else ""
            name = self._name(row, periods)
            figure = self._with_change(row)
            colon = ":" * (name[-1:] + figure[:1]).isdigit()  # "2024 120" reads as one number
            return f"{name}{colon} {figure}{share}"

        named = [one(row) for row in rows[: _MAX_ROWS_NAMED + 2]]
        return _short_list(named, len(rows))

    def _name(self, row: Row, with_period: bool) -> str:
        label = label_of(row, self.result)
        if not (with_period and period_of(row, self.result)):
            return label
        return f"{label} {in_period(row, self.result)}" if label else period_of(row, self.result)

    def _driver(self, row: Row) -> str:
        names = " / ".join(map(spoken, self.result.labels_of(row)))
        text = f"{names} {label_of(row, self.result)} {cell(row, 'contribution')}"
        if row["mix_effect"] is None:
            return text
        return f"{text} (mix {cell(row, 'mix_effect')}, rate {cell(row, 'rate_effect')})"

    def _with_change(self, row: Row) -> str:
        if self.result.facts.request.share_of:
            return _share(row)
        if "previous_value" not in row:
            return cell(row)
        if row.get("change") is None:
            return f"{cell(row)} (with nothing earlier to compare)"
        facts, ratio = self.result.facts, row["change_ratio"]
        by = f" {format_value(abs(ratio), 'percentage')}" if ratio else ""
        way = f"{'up' if row['change'] > 0 else 'down'}{by} from" if row["change"] else "level with"
        if row["change"] and facts.days and facts.earlier_days and facts.earlier_days > facts.days:
            way = f"{by} {'above' if row['change'] > 0 else 'below'} the later".lstrip()
        return f"{cell(row)} ({way} {cell(row, 'previous_value')})"


def _share(row: Row) -> str:
    if row.get("previous_share") is None:
        return cell(row, "share")
    return f"{cell(row, 'share')} (against {cell(row, 'previous_share')})"


def _is_count(name: str, shown_as: str | None) -> bool:
    """Guesses from a plural name, such as "orders" or "tracks sold", that a metric is a count."""
    first = name.split()[0]
    return not shown_as and first not in (singularize(first), "sales")


def _short_list(items: Sequence[str], count: int | None = None) -> str:
    count = len(items) if count is None else count
    if count <= _MAX_ROWS_NAMED + 2:
        return "; ".join(items)
    return f"{'; '.join(items[:_MAX_ROWS_NAMED])}; and {count - _MAX_ROWS_NAMED:,} more"


def _groups(request: QueryRequest, count: int = 2) -> str:
    """What the rows are, such as "countries" or "months"."""
    names = [spoken(name) for name in request.breakdowns if name != request.within]
    if not names or (request.ranking and request.ranking.over == "periods"):
        names = [PERIOD_UNITS[request.period] or "group"]
    if len(names) > 1:
        return f"{'combination' if count == 1 else 'combinations'} of {listed(names)}"
    head, of, rest = names[0].partition(" of ")
    return names[0] if count == 1 else f"{pluralize(head)}{of}{rest}"


def _thresholds(result: QueryResult) -> str:
    """Such as "revenue over $100" or "at least 5 orders"."""
    formats, said = {row["metric_name"]: row["metric_format"] for row in result.rows}, []
    for each in result.facts.request.having:
        name, value = spoken(each.metric), format_value(each.value, formats.get(each.metric))
        test, of = f"{THRESHOLD_WORDS[each.operator]} {value}", "of " * ("=" in each.operator)
        said.append(
            f"{test} {name}" if _is_count(name, formats.get(each.metric)) else f"{name} {of}{test}"
        )
    return listed(said)


def _filters(conditions: Sequence[Condition]) -> str:
    """Such as " for Rock without USA". A value that says little gets its field's name."""
    kept, others = [], []
    for each in conditions:
        values = listed(each.values)
        if values.casefold() in ("true", "false", "yes", "no") or not values[:1].isalpha():
            values = f"{spoken(each.field)} {values}"
        if each.operator == "in":
            kept.append(values)
        elif each.operator == "not in":
            others.append(f" without {values}")
        else:
            words = THRESHOLD_WORDS[each.operator]
            others.append(f" with {spoken(each.field)} {words} {each.values[0]}")
    return "".join([f" for {', '.join(kept)}" if kept else "", *others])
