"""Finds the aggregates and metrics that a request's words support."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from greenbook.bots.definition.planning import vocabulary
from greenbook.bots.definition.planning.links import RequestLinks, column_words
from greenbook.bots.definition.planning.parts import SpecPart, by_text
from greenbook.bots.definition.planning.request import RequestMention
from greenbook.data.english.words import stem
from greenbook.metrics import Column, MetricSpec

_ONE_AGGREGATE = re.compile(r"(SUM|COUNT)\s*\([^()]*\)", re.IGNORECASE)
_LINKING = ("of", "the", "all", "(")


@dataclass(frozen=True)
class MeasurePart(SpecPart):
    """One term of a metric. Its `text` is an SQL aggregate, or the name of `metric`."""

    function: str | None
    """The SQL function. It is None for a metric that is not a single SUM or COUNT of this table."""
    metric: MetricSpec | None = None
    is_implied: bool = False
    """Whether the request names no function, as in "clicks per impression"."""

    @property
    def adds_up(self) -> bool:
        return self.function in ("SUM", "COUNT")


def measures(links: RequestLinks) -> dict[str, MeasurePart]:
    """A metric is preferred to a column of the same name, since the metric may filter rows."""
    of_metrics = [_metric_measure(each, links) for each in links.metrics]
    taken = {each.words for each in of_metrics}
    others = [*_row_counts(links), *_column_measures(links), *_product_measures(links)]
    return by_text([*of_metrics, *(each for each in others if each.words not in taken)])


def _is_quantity(column: Column) -> bool:
    return column.type in ("integer", "number") and column_words(column)[-1:] != ["id"]


def _metric_measure(mention: RequestMention[MetricSpec], links: RequestLinks) -> MeasurePart:
    metric, function, words = mention.item, None, mention.words
    frame = metric.frame
    is_plain = not (metric.denominator or frame.running or frame.rolling or frame.shift)
    found = _ONE_AGGREGATE.fullmatch(metric.numerator or "")
    if found and is_plain and metric.closing is None and metric in links.table_metrics:
        function = found[1].upper()
    cue = _function_before(mention.start, links)
    if cue and function and cue.item in ("SUM", function):
        words |= cue.words
    return MeasurePart(metric.name, words, function, metric)


def _row_counts(links: RequestLinks) -> Iterator[MeasurePart]:
    for rows in links.rows:
        cue = _function_before(rows.start, links)
        if not cue:
            yield MeasurePart("COUNT(*)", rows.words, "COUNT", is_implied=True)
        elif cue.item == "COUNT":
            yield MeasurePart("COUNT(*)", rows.words | cue.words, "COUNT")


def _column_measures(links: RequestLinks) -> Iterator[MeasurePart]:
    for mention in links.columns:
        column, words = mention.item, mention.words
        if column.table or column.type == "boolean":  # a join repeats a column's values
            continue
        cues = links.request.find(vocabulary.DISTINCT)
        distinct = next((each for each in cues if each.stop == mention.start), None)
        cue = _function_before(distinct.start if distinct else mention.start, links)
        words = words.union(*(each.words for each in (distinct, cue) if each))
        is_implied = not (cue or distinct)
        for function in _functions(mention, cue, bool(distinct), links):
            sql = column.aggregate(function, distinct=function == "COUNT")
            yield MeasurePart(sql, words, function, is_implied=is_implied)


def _functions(
    mention: RequestMention[Column],
    cue: RequestMention[str] | None,
    is_distinct: bool,
    links: RequestLinks,
) -> tuple[str, ...]:
    """The aggregate functions that the words could mean. COUNT means a distinct count."""
    column = mention.item
    if is_distinct or not _is_quantity(column):
        return ("COUNT",) if not cue or cue.item == "COUNT" else ()
    if cue and cue.item != "COUNT":
        return (cue.item,)
    # "The number of clicks" is their sum. A column named `year` or `store` may be a label.
    follows_per = any(each.stop == mention.start for each in links.request.find(["per"]))
    may_be_label = stem(column.name) == column.name
    is_counted = cue or (follows_per and column.type == "integer")
    return ("SUM", "COUNT") if is_counted and may_be_label else ("SUM",)


def _product_measures(links: RequestLinks) -> Iterator[MeasurePart]:
    """Columns are multiplied in each row. A product of two sums is never what is meant."""
    columns = [each for each in links.columns if _is_quantity(each.item) and not each.item.table]
    for times in links.request.find(vocabulary.TIMES):
        for left in (each for each in columns if each.stop == times.start):
            cue = _function_before(left.start, links)
            function = cue.item if cue and cue.item != "COUNT" else "SUM"
            for right in (each for each in columns if each.start == times.stop):
                words = left.words.union(times.words, right.words, cue.words if cue else ())
                sql = f"{function}({left.item.sql()} * {right.item.sql()})"
                yield MeasurePart(sql, words, function, is_implied=not cue)


def _function_before(index: int, links: RequestLinks) -> RequestMention[str] | None:
    """The function word, such as "average", that applies to the word at `index`.

    Values and the table's name may stand between them, as in "average Deluxe booking amount".
    """
    request = links.request
    skipped = set[int]().union(*(m.words for m in links.values), *(m.words for m in links.rows))
    joining = [m for m in request.find(vocabulary.BETWEEN_VALUES) if m.start - 1 in skipped]
    skipped = skipped.union(*(m.words for m in (*joining, *request.find(vocabulary.NEGATION))))
    for cue in reversed(request.find(vocabulary.FUNCTIONS)):
        between = [n for n in range(cue.stop, index) if n not in skipped]
        if cue.stop <= index and all(request.words[n].key in _LINKING for n in between):
            # "The average amount per guest" is a sum over a count.
            has_per = any(per.start > index for per in request.find(["per"]))
            return (
                RequestMention("SUM", cue.start, cue.stop) if cue.item == "AVG" and has_per else cue
            )
    return None
