"""The table that a request is about, and the columns, values and metrics that its words name."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import TypeVar

from inflection import underscore

from greenbook.bots.definition.planning import vocabulary
from greenbook.bots.definition.planning.request import (
    DefinitionRequest,
    Refusal,
    RequestMention,
    longest,
)
from greenbook.core.errors import GreenbookError
from greenbook.data.english.words import name_key, stem
from greenbook.metrics import CatalogTables, Column, MetricSpec

_T = TypeVar("_T")
_MAX_TABLES, _MAX_PHRASE_WORDS = 50, 8


@dataclass(frozen=True)
class RequestLinks:
    """What a request's words name in one table."""

    request: DefinitionRequest
    table: str
    is_table_spec: bool
    all_columns: Sequence[Column]
    """The table's own columns.

    `columns` and `values` may also come from tables that it joins to.
    """
    table_metrics: Sequence[MetricSpec]
    metrics: Sequence[RequestMention[MetricSpec]]
    """The metrics that the request names, from any table."""
    rows: Sequence[RequestMention[str]]
    """The words for the table's rows, such as "bookings"."""
    columns: Sequence[RequestMention[Column]]
    values: Sequence[RequestMention[tuple[Column, str]]] = ()
    rival: str | None = None
    """Another table that fits as well."""

    def source(self) -> dict[str, object]:
        """The line of a spec that names the table."""
        if self.rival:
            raise Refusal(f"That fits both {self.table} and {self.rival}. Which table do you mean?")
        return {"table" if self.is_table_spec else "source": self.table}


def link(request: DefinitionRequest, tables: CatalogTables) -> RequestLinks:
    """Links the request to the table that explains the most of its words."""
    by_table: dict[str, list[MetricSpec]] = defaultdict(list)
    for metric in tables.specs.metrics.values():
        if table := tables.table_of(metric.name):
            by_table[table].append(metric)
    metrics = _find_names(request, {m: [m.name, *m.aliases] for m in tables.specs.metrics.values()})
    names, problem = tables.names()
    found = []
    for name in list(dict.fromkeys([*by_table, *names]))[:_MAX_TABLES]:
        with suppress(GreenbookError):  # one unreadable file must not stop drafts on the others
            found.append(_link_table(request, tables, name, by_table[name], metrics))
    if not found:
        raise Refusal(problem or "The catalog has no table to read. Run 'greenbook metrics check'.")
    # Looking for values scans a table, so only those that the words point to are searched.
    likely = [each for each in found if _own_words(each)]
    likely = likely or [each for each in found if each.table_metrics] or found[:1]
    best, *others = sorted((_with_values(e, tables) for e in likely), key=_fit_score, reverse=True)
    rivals = (each.table for each in others if _fit_score(each) == _fit_score(best))
    return replace(best, rival=next(rivals, None))


def column_words(column: Column) -> list[str]:
    return re.findall(r"[^\W_]+", underscore(column.name))


def _link_table(
    request: DefinitionRequest,
    tables: CatalogTables,
    name: str,
    table_metrics: Sequence[MetricSpec],
    metrics: Sequence[RequestMention[MetricSpec]],
) -> RequestLinks:
    own = tables.columns(name)
    joined = [replace(c, table=t) for t in tables.reachable(name) for c in tables.columns(t)]
    noun = PurePosixPath(name.rpartition("#")[2]).stem
    nouns = [noun, underscore(noun).rpartition("_")[2], *vocabulary.ROWS]
    return RequestLinks(
        request,
        name,
        name in tables.specs.tables,
        own,
        table_metrics,
        metrics,
        _find_names(request, {name: nouns}),
        _columns_named(request, own, joined),
    )


def _columns_named(
    request: DefinitionRequest, own: Sequence[Column], joined: Sequence[Column]
) -> list[RequestMention[Column]]:
    """A whole name beats a short one, and the table's own column beats a joined one."""
    found: list[RequestMention[Column]] = []
    for names in (
        {column: [column.name] for column in own},
        {column: [column.name] for column in joined},
        {column: _short_names(column) for column in own},
    ):
        taken = {each.words for each in found}
        found += [each for each in _find_names(request, names) if each.words not in taken]
    return sorted(longest(found), key=lambda each: each.start)


def _short_names(column: Column) -> list[str]:
    """Such as "invoice" for InvoiceId, "spend" for ad_spend and "returned" for is_returned."""
    words = column_words(column)
    if words[-1:] == ["id"]:
        return ["".join(words[:-1])]
    return [word for word in words[-1:] if len(word) > 2]  # not the "to" of ship_to


def _with_values(links: RequestLinks, tables: CatalogTables) -> RequestLinks:
    request, spans = links.request, defaultdict(list)
    for start, stop in _phrase_spans(request):
        text = request.quote(start, stop).lower()
        for form in {text, stem(text), re.sub(r"[\s-]", "_", text)}:
            spans[form].append((start, stop))
    values = [
        RequestMention(
            (Column(column, "text", None if table == links.table else table), value), *span
        )
        for table in (links.table, *tables.reachable(links.table))
        for column, found in tables.find_values(table, spans).items()
        for value in found
        for span in spans.get(value.lower(), ())
    ]
    return replace(links, values=sorted(longest(values), key=lambda each: each.start))


def _find_names(
    request: DefinitionRequest, names: Mapping[_T, Iterable[str]]
) -> list[RequestMention[_T]]:
    items = defaultdict(list)
    for item, each in names.items():
        for name in each:
            items[_name_key(name)].append(item)
    return longest(
        RequestMention(item, start, stop)
        for start, stop in _phrase_spans(request)
        if request.words[stop - 1].key not in vocabulary.BREAKS
        for item in items.get(_name_key(request.quote(start, stop)), ())
    )


def _phrase_spans(request: DefinitionRequest) -> Iterator[tuple[int, int]]:
    count = len(request.words)
    for start in range(count):
        for stop in range(start + 1, min(start + _MAX_PHRASE_WORDS, count) + 1):
            if not all(map(request.is_filler, range(start, stop))):
                yield start, stop


def _name_key(name: str) -> str:
    """A key that is the same for UnitPrice, unit_price and "unit prices"."""
    return stem("".join(name_key(name)))


def _own_words(links: RequestLinks) -> set[int]:
    """The indexes of the words that name the table's own metrics, columns or rows."""
    metrics = [each for each in links.metrics if each.item in links.table_metrics]
    columns = [each for each in links.columns if not each.item.table]
    return {index for group in (metrics, columns, links.rows) for m in group for index in m.words}


def _fit_score(links: RequestLinks) -> tuple[int, int, bool]:
    """A sort key that is larger for a table that explains the request better."""
    own = _own_words(links)
    every = own.union(*(m.words for m in links.columns), *(m.words for m in links.values))
    return len(every), len(own), bool(links.table_metrics)
