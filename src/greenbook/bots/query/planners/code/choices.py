"""Makes the questions offered after a refusal. Each is parsed again, to be sure that it works."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

from greenbook.bots.query.linking import geography
from greenbook.bots.query.linking.linker import link
from greenbook.bots.query.linking.links import Links
from greenbook.bots.query.linking.mentions import Mention, Tag
from greenbook.bots.query.linking.sentence import WordSpan
from greenbook.bots.query.planners.code.readings import candidates
from greenbook.bots.query.planners.plan import Alias, Choice, LinkedQuestion
from greenbook.bots.query.planners.prompt import search
from greenbook.data.catalog import Catalog
from greenbook.data.english import nouns
from greenbook.data.narration.question import as_question
from greenbook.data.request import QueryRequest
from greenbook.metrics import nearest

MAX_CHOICES = 4
_MAX_TRIED = 12
_MAX_SIMILAR = 2

Option = tuple[QueryRequest, Alias | None]


def choices_from(options: Iterable[Option], catalog: Catalog) -> tuple[Choice, ...]:
    """Gives two to four choices, or none. A single option is paired with a variant of itself."""
    found: dict[str, Choice] = {}
    first = None
    for request, alias in islice(options, _MAX_TRIED):
        if text := _question_for(request, catalog):
            found.setdefault(text, Choice(text, alias))
            first = first or request
        if len(found) == MAX_CHOICES:
            break
    for request in _variants(first, catalog) if first else ():
        if len(found) < 2 and (text := _question_for(request, catalog)):
            found.setdefault(text, Choice(text))
    return tuple(found.values()) if len(found) > 1 else ()


def guesses(question: LinkedQuestion, catalog: Catalog) -> Iterator[Option]:
    """Queries in which the first unknown word is read as a similar name, or is left out."""
    links = question.links
    run, *others = links.unknown
    left_out = [each.as_mention(Tag.FILLER) for each in others]
    for guess in (
        *_similar_names(run, links, catalog),
        run.as_mention(Tag.FILLER),
        *_dropped(run, links),
    ):
        mentions = [*links.mentions, guess, *left_out]
        guessed = replace(question, links=replace(links, mentions=mentions))
        found = candidates(guessed, catalog)
        for each in found.cheapest[: _MAX_SIMILAR + 1]:
            request = each.plan.request
            if guess.tag is Tag.FILLER and geography.is_place(run.text):  # show which there are
                fields = [name for name in links.values if nouns.has_word(name, nouns.PLACES)]
                fields.sort(key=lambda name: len(links.values[name].all) < 2 or "city" in name)
                yield request.changed(breakdowns=request.breakdowns or fields[:1]), None
            yield request, None if others else _alias(guess, catalog)


def examples(links: Links, catalog: Catalog) -> Iterator[Option]:
    """Plain queries on whatever the question named."""
    named = [each.meaning for each in links.of(Tag.METRIC)]
    metrics = dict.fromkeys([*named, *catalog.leading_metrics])
    fields = [each.meaning for each in links.of(Tag.FIELD)]
    days = next((each.meaning for each in links.of(Tag.DAYS)), None)
    for metric in list(metrics)[:_MAX_SIMILAR]:
        request = QueryRequest(metrics=[metric], days=days)
        yield from ((request.changed(breakdowns=[name]), None) for name in fields[:1])
        yield request, None
        if named:
            yield from ((each, None) for each in _variants(request, catalog))
            yield request.changed(days=None), None
            return


def _question_for(request: QueryRequest, catalog: Catalog) -> str | None:
    """A question that parses back to exactly this request, or None."""
    for is_explicit in (False, True):
        text = as_question(request, is_explicit=is_explicit)
        links = link(text, catalog)
        found = [] if links.unknown else candidates(LinkedQuestion(text, links), catalog).cheapest
        if len(found) == 1 and not found[0].doubts and _is_same(found[0].plan.request, request):
            return text
    return None


def _is_same(one: QueryRequest, other: QueryRequest) -> bool:
    def plain(request: QueryRequest) -> QueryRequest:
        is_implied = request.drivers and request.comparison == "previous"
        return request.changed(
            breakdowns=sorted(request.breakdowns),
            filters=sorted(request.filters, key=lambda each: each.field),
            comparison=None if is_implied else request.comparison,
        )

    return plain(one) == plain(other)


def _variants(request: QueryRequest, catalog: Catalog) -> Iterator[QueryRequest]:
    plain = QueryRequest(metrics=request.metrics, filters=request.filters, days=request.days)
    yield plain
    yield plain.changed(period="monthly")
    for each in catalog.dimensions(request.metrics, or_none=True)[:_MAX_SIMILAR]:
        yield plain.changed(breakdowns=[str(each)])


def _similar_names(run: WordSpan, links: Links, catalog: Catalog) -> Iterator[Mention]:
    specs = catalog.specs
    values = [(name, v) for name, each in links.values.items() for v in each.nearest(run.text)]
    values = values if len(run.text) > 3 and not geography.is_place(run.text) else []
    values.sort(key=lambda pair: len(links.values[pair[0]].all))
    for name, value in values[:_MAX_SIMILAR]:
        yield run.as_mention(Tag.VALUE, name, values=(value,))
    related = [spec.name for spec in search(specs, run.text)]
    after = links.sentence.key_at(run.start - 1)
    if not links.of(Tag.METRIC) and after not in ("by", "per", "each", "in", "from"):
        names = [*nearest(run.text, specs.metrics), *related, *catalog.leading_metrics]
        for name in [name for name in dict.fromkeys(names) if name in specs.metrics][
            : _MAX_SIMILAR + 1
        ]:
            yield run.as_mention(Tag.METRIC, name)
    if after in ("by", "per", "each", "which", "what", "top") or after.isdecimal():
        names = [*nearest(run.text, links.values), *related, *links.values]
        for name in [name for name in dict.fromkeys(names) if name in links.values][
            : _MAX_SIMILAR + 1
        ]:
            yield run.as_mention(Tag.FIELD, name)


def _dropped(run: WordSpan, links: Links) -> list[Mention]:
    """Filler that covers the unknown words and the word before them, as in "without refunds"."""
    leads = [each for each in links.of(Tag.NOT, Tag.BY, Tag.EACH) if each.end == run.start]
    return [replace(run.as_mention(Tag.FILLER), start=each.start) for each in leads]


def _alias(guess: Mention, catalog: Catalog) -> Alias | None:
    word = guess.text.casefold()
    if guess.tag is Tag.METRIC:
        return Alias("metric", guess.meaning, word)
    if guess.tag is Tag.FIELD and guess.meaning in catalog.specs.slices:
        return Alias("slice", guess.meaning, word)
    if guess.tag is Tag.FIELD and guess.meaning in catalog.specs.segments:
        return Alias("segment", guess.meaning, word)
    return None
