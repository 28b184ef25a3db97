"""Finds the mentions in a question."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import inf
from time import monotonic

from inflection import pluralize

from greenbook.bots.query.linking import spelling
from greenbook.bots.query.linking.english import with_english
from greenbook.bots.query.linking.links import Links
from greenbook.bots.query.linking.loose_metrics import loose_metrics
from greenbook.bots.query.linking.mentions import Mention, Tag
from greenbook.bots.query.linking.phrases import PHRASES
from greenbook.bots.query.linking.remarks import without_remarks
from greenbook.bots.query.linking.sentence import Sentence, WordSpan
from greenbook.bots.query.linking.value_mentions import ValueFinder, is_the_country
from greenbook.data.catalog import FEW_VALUES, MAX_VALUES, Catalog
from greenbook.data.english import nouns
from greenbook.data.english.names import Names, field_names, root, stem
from greenbook.data.english.words import name_key
from greenbook.data.values import Values
from greenbook.metrics import MONTH_NAMES, Dimension

_MAX_METRICS_SEARCHED = 4


def link(question: str, catalog: Catalog, earlier_metrics: Sequence[str] = ()) -> Links:
    """Finds every mention in the question, correcting its spelling where that is needed.

    `earlier_metrics` are the last query's. Their fields are searched for values too, since a
    follow-up may name no metric.
    """
    sentence = Sentence(question)
    if not sentence.words:
        return Links(sentence, [])
    linker, began = _Linker(sentence, catalog, earlier_metrics), monotonic()
    links = linker.links(linker.values(FEW_VALUES))
    if links.unknown:  # the word may be a value of a large column, or newer than the cache
        links = linker.links(linker.values(MAX_VALUES, since=began))
    if not links.unknown:
        return links
    text, notes = linker.corrected(links.unknown)
    if notes:
        linker = _Linker(Sentence(text), catalog, earlier_metrics)
        links = linker.links(linker.values(MAX_VALUES))
    return without_remarks(replace(linker.with_loose_words(links), notes=notes))


class _Linker:
    def __init__(
        self, sentence: Sentence, catalog: Catalog, earlier_metrics: Sequence[str]
    ) -> None:
        self._sentence, self._catalog = sentence, catalog
        self._spans = list(sentence.spans())
        metrics = list(self._name_mentions(Tag.METRIC, catalog.metric_names))
        slices = self._name_mentions(Tag.FIELD, field_names(catalog.specs, []))
        loose = list(loose_metrics(sentence, catalog.metric_names, [*metrics, *slices]))
        metrics += [each for each in loose if each.tag is Tag.METRIC]
        fallback = [catalog.main_metric or next(iter(catalog.specs.metrics), "")]
        wanted = [*(each.meaning for each in metrics), *earlier_metrics, *filter(None, fallback)]
        self._dimensions = {
            metric: catalog.dimensions([metric], or_none=metric not in wanted[: len(metrics)])
            for metric in list(dict.fromkeys(wanted))[:_MAX_METRICS_SEARCHED]
        }
        every = [each for dimensions in self._dimensions.values() for each in dimensions]
        self._field_names = field_names(catalog.specs, every)
        names = [*metrics, *loose, *self._name_mentions(Tag.FIELD, self._field_names)]
        self._mentions = with_english(
            [*map(_with_staff_penalty, names)], sentence, catalog.specs.calendar, catalog.today
        )

    def values(self, limit: int, since: float = -inf) -> dict[str, Values]:
        found: dict[str, Values] = {}
        for metric, dimensions in self._dimensions.items():
            fields = [str(each) for each in dimensions if self._has_own_values(each)]
            for field, values in self._catalog.values(fields, metric, limit, since).items():
                if (known := found.setdefault(field, values)).all != values.all:
                    found[field] = Values(sorted({*known.all, *values.all}))
        return found

    def links(self, values: dict[str, Values]) -> Links:
        found = ValueFinder(self._sentence, self._mentions, values).exact()
        found = [
            _with_staff_penalty(each) for each in found if not self._yields_to_a_slice(each, found)
        ]
        fields = [each for each in self._mentions if each.tag is Tag.FIELD and not each.cost]
        quoted = {p for e in (*found, *fields) if self._span_of(e).is_quoted for p in e.indexes}
        valued = {each.indexes for each in found}
        names = [e for e in found if self._sentence.is_capitalised(self._span_of(e)) and not e.cost]
        capitalised = {index for each in names for index in each.indexes}
        others = [
            each
            for each in self._mentions
            if (quoted.isdisjoint(each.indexes) or (each in fields and each.indexes not in valued))
            and (each.tag is not Tag.FILLER or capitalised.isdisjoint(each.indexes))
        ]
        # A piece of a metric's name gives way to a value: "Paid" is not from `amount_paid`.
        taken = {index for each in found if not each.cost for index in each.indexes}
        others = [
            each for each in others if not _is_partial_metric(each) or each.start not in taken
        ]
        return Links(self._sentence, self._with_time_first([*others, *found]), values)

    def corrected(self, unknown: Sequence[WordSpan]) -> tuple[str, list[str]]:
        """The question with its unknown words spell-checked, and a note for each correction."""
        names = [*self._catalog.metric_names.keys, *self._field_names.keys]
        name_words = {
            form for key in names for word in key for form in (word, stem(word), pluralize(word))
        }
        english = {*MONTH_NAMES, "profitable", *(word for key in PHRASES for word in key)}
        text, notes = self._sentence.text, list[str]()
        for word in reversed([word for run in unknown for word in run.words]):
            right = spelling.correction(word.key, name_words)
            if not right and word.text.islower():
                right = spelling.correction(word.key, english)
            if right and right != word.key and not word.is_quoted:
                text = f"{text[: word.start]}{right}{text[word.end :]}"
                notes.insert(0, f"'{word.text}' means {right}")
        return text, notes

    def with_loose_words(self, links: Links) -> Links:
        """Adds misspelt or partial values, and redundant words, for the words still unknown."""
        finder = ValueFinder(self._sentence, self._mentions, links.values)
        found = [each for run in links.unknown for each in finder.loose(run)]
        links = replace(links, mentions=[*links.mentions, *found])
        return replace(links, mentions=[*links.mentions, *_redundant_words(links)])

    def _name_mentions(self, tag: Tag, names: Names) -> Iterator[Mention]:
        for span in self._spans:
            found = names.called(span.key) if len(span.words) <= 8 else []
            has_own_name = not all(each.is_wording for each in found)
            for each in found:
                note = f"'{span.text}' means {each.name}" if each.cost else ""
                yield span.as_mention(
                    tag,
                    each.name,
                    cost=min(each.cost, 1) + (each.is_wording and has_own_name),
                    note=note,
                    is_doubtful=each.is_doubtful,
                    # "Average sales per month" may well be about `sales`, and not `avg_sales`.
                    hides_parts=stem(span.key[0]) != "average" or len(span.words) > 2,
                )

    def _has_own_values(self, dimension: Dimension) -> bool:
        """Whether to search the dimension's values.

        An entity whose column is also a slice is skipped, or each of its values would be ambiguous.
        """
        slices = self._catalog.specs.slices
        if dimension.kind == "entity":
            columns = {(spec.column or "").casefold() for spec in slices.values()}
            return dimension.name.casefold() not in columns and dimension.name not in slices
        return not (dimension.kind == "slice" and slices[dimension.name].cross_product)

    def _with_time_first(self, mentions: list[Mention]) -> list[Mention]:
        """Where a slice is the metrics' own column of years, "by year" and "2024" are read as time.

        Both readings give the same figures, so the user is not asked which is meant.
        """
        specs = self._catalog.specs
        named = [each.meaning for each in mentions if each.tag is Tag.METRIC]
        metrics = [specs.metrics.get(name) for name in named or self._dimensions]
        dated = [each for each in metrics if each and each.timestamp_col]
        fields = {
            name
            for name, spec in specs.slices.items()
            if dated
            and all(spec.column == e.timestamp_col and spec.table in (None, e.table) for e in dated)
        }
        times = {each.indexes for each in mentions if each.tag in (Tag.UNIT, Tag.DAYS)}
        return [
            replace(each, cost=each.cost + 1)
            if each.tag in (Tag.FIELD, Tag.VALUE)
            and each.meaning in fields
            and each.indexes in times
            else each
            for each in mentions
        ]

    def _yields_to_a_slice(self, mention: Mention, found: Sequence[Mention]) -> bool:
        """Whether this is a segment's value, and the same words match another value in a slice."""
        specs = self._catalog.specs
        is_named = any(e.meaning == mention.meaning for e in self._mentions if e.tag is Tag.FIELD)
        return (mention.meaning in specs.segments and not is_named) and any(
            each.indexes == mention.indexes
            and each.meaning in specs.slices
            and each.values != mention.values
            for each in found
        )

    def _span_of(self, mention: Mention) -> WordSpan:
        return self._sentence.span(mention.start, mention.end)


def _is_partial_metric(mention: Mention) -> bool:
    return mention.tag is Tag.METRIC_PART or (
        mention.tag is Tag.METRIC and mention.cost > 0 and len(mention.indexes) == 1
    )


def _with_staff_penalty(mention: Mention) -> Mention:
    """Raises the cost of a field such as `employee_city`, so that other place fields come first."""
    is_of_staff = all(nouns.has_word(mention.meaning, each) for each in (nouns.STAFF, nouns.PLACES))
    is_loose = mention.tag is Tag.VALUE or mention.cost
    return replace(mention, cost=mention.cost + 1) if is_of_staff and is_loose else mention


def _redundant_words(links: Links) -> Iterator[Mention]:
    """Tags as filler any unknown word that adds nothing: "us", or "shipped" with `ship_mode`."""
    names = [each.meaning for each in links.of(Tag.VALUE) if not each.is_doubtful]
    roots = {root(word) for name in names for word in name_key(name)}
    for index in (index for run in links.unknown for index in run.indexes):
        word = links.sentence.span(index, index + 1)
        is_pronoun = word.text == "us" and not is_the_country(links.sentence, index)
        if root(word.key[0]) in roots or is_pronoun:
            yield word.as_mention(Tag.FILLER)
