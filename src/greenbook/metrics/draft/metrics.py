"""The metrics of a table: its rows, its amounts and rates, and the things that it mentions."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from math import prod
from typing import Any

from greenbook.metrics.draft.measures import (
    DOCUMENT,
    Measure,
    Measures,
    Nature,
    is_fraction,
    is_rate,
    year_of,
)
from greenbook.metrics.draft.names import DraftedSpec, unused_name
from greenbook.metrics.draft.profile import (
    EVENT_TIME,
    NON_EVENT_TIME,
    ColumnProfile,
    Join,
    TableProfile,
    best_time,
    sql_name,
)
from greenbook.metrics.draft.revenue import line_worth
from greenbook.metrics.draft.words import plural, qualified, singular, split_id, with_spaces
from greenbook.metrics.sources.backend import ColumnKind

_MAX_MEASURES = 30  # of one table
_MAX_MEASURES_WITH_AVERAGES = 8
_VAGUE = ("total", "subtotal", "count", "value", "size")
# "Sales by region" asks for money, so a count of rows may not take such a name.
_MONEY = re.compile(
    r"(^|_)(sale|revenue|expense|cost|earning|profit|budget|price|balance|fee|tax|spend|income"
    r"|salary|wage|amount|total|rate|hour|click|impression|view|unit|stat|metric|result)$"
)
# "Total payments" may be their number or their sum, so neither takes the bare name.
_PAID = re.compile(r"(^|_)(payment|payout|refund|donation|deposit|withdrawal|charge)$")
_NOT_SOLD = re.compile(r"purchase|inventory|stock|suppl|product|part|holding|position|trade|return")
_LINE = re.compile(r"(^|_)(line|item|detail)$")
_CALENDAR = ("date", "calendar", "day")


@dataclass
class DraftedMetrics:
    """`parents` are tables with a row for each order, made from tables of their lines."""

    specs: list[DraftedSpec]
    parents: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def draft_metrics(tables: Sequence[TableProfile], taken: set[str]) -> DraftedMetrics:
    """Draft every table's metrics. `taken` are the names of tables.

    Row counts come first, so that the name `customers` goes to the count of the customers table.
    """
    is_alone = len(tables) == 1
    tables = [table for table in tables if table.rows] or tables
    shared = Counter(
        (column.word, is_rate(column)) for table in tables for column in _measures(table)
    )
    vague = {word for (word, _), count in shared.items() if count > 1}
    vague |= set() if is_alone else set(_VAGUE)
    found = DraftedMetrics([_rows(table, is_alone=is_alone) for table in tables])
    for table in tables:
        if columns := _measures(table):
            measures = Measures(table, columns)
            found.specs += _line_amounts(table, measures)
            for measure in measures.all[:_MAX_MEASURES]:
                word = measure.column.word
                longer = qualified(table.word if is_alone else table.thing, word)
                words = [longer] if word in vague else [word, longer]
                if measure.nature is Nature.REPEATED:
                    _add_repeated(found, table, measures, measure, words, taken)
                else:
                    found.specs += _aggregates(table, measures, measure, words)
            found.notes += _notes(table, measures)
        found.specs += islice(_distinct_counts_and_rates(table, is_alone), _MAX_MEASURES)
    return found


def _notes(table: TableProfile, measures: Measures) -> Iterator[str]:
    title, drafted = table.input.title, measures.all[:_MAX_MEASURES]
    if levels := [each.column.name for each in drafted if each.nature is Nature.LEVEL]:
        yield f"The draft has no sum of what looks like a level in {title}: {', '.join(levels)}."
    if len(measures.all) > len(drafted):
        yield f"Only the first {_MAX_MEASURES} columns of numbers in {title} have metrics."


def plural_noun_of(column: ColumnProfile) -> str:
    """Return the plural noun for a column's values: `customers` for `customer_id`."""
    stem, ending = split_id(column.word)
    word = stem if stem and ending in ("id", "key", "uuid", "no", "number") else column.word
    return plural(word.removesuffix("_name"))


def _measures(table: TableProfile) -> list[ColumnProfile]:
    """Return the columns to aggregate.

    `flight` in a table of flights is an id, so it is skipped.
    """
    has_numbered_rows = table.thing != table.word and not _MONEY.search(table.thing)
    return [
        column
        for column in table.attributes
        if column.is_measure
        and not (
            has_numbered_rows and column.kind is ColumnKind.INTEGER and column.word == table.thing
        )
    ]


def _metric(
    table: TableProfile,
    names: Sequence[str],
    description: str,
    numerator: str,
    aliases: Sequence[str] = (),
    **more: Any,
) -> DraftedSpec:
    fields: dict[str, Any] = {"numerator": numerator, **more}
    if time := _time(table):
        fields["timestamp_col"] = time
    # An entity is a bare column, so text that must be trimmed is a slice instead.
    if entities := [c for c in table.attributes if c.is_entity and c.can_group and not c.padding]:
        fields["entities"] = [each.reference for each in entities[:_MAX_MEASURES]]
    return DraftedSpec("metric", names, table, fields, aliases, description)


def _rows(table: TableProfile, *, is_alone: bool) -> DraftedSpec:
    """Draft the row count, named for what one row is if that is known."""
    things = table.name if singular(table.name) != table.name or table.key else ""
    aliases = []
    if is_alone:
        ids = [each for each in table.columns if split_id(each.word)[1] == "id"]
        stem = split_id(ids[0].word)[0] if ids and not ids[0].repeats else ""
        aliases = [plural(stem)] if stem not in ("", "row") else []
        things = table.name if table.thing != table.word or stem == table.word else ""
    # In orders.csv with a row for each line, `orders` is the number of different `order_id`.
    is_repeated = not table.key and any(
        each.repeats
        and each.is_label
        and plural(split_id(each.word)[0].removesuffix("_name")) == things
        for each in table.columns
    )
    # A row of `home_games` that has a column `games` stands for many games.
    is_summary = any(f"_{things}".endswith(f"_{each.word}") for each in _measures(table))
    if not things or is_repeated or is_summary or _MONEY.search(singular(things)):
        names = [f"{table.word}_rows", f"{table.word}_row_count"]
        aliases = [each for each in aliases if not _MONEY.search(singular(each))]
        return _metric(table, names, f"Number of rows in {table.input.title}", "COUNT(*)", aliases)
    description = f"Number of {with_spaces(things)}"
    if _PAID.search(singular(things)) and _measures(table):
        return _metric(table, [f"number_of_{things}"], description, "COUNT(*)")
    return _metric(table, [things, f"{things}_count"], description, "COUNT(*)", aliases)


def _aggregates(
    table: TableProfile, measures: Measures, measure: Measure, words: list[str]
) -> Iterator[DraftedSpec]:
    column, nature = measure.column, measure.nature
    about = f"{column.name} of {table.input.title}"
    if nature is Nature.STOCK and (closing := _closing(table, measures)):
        names = [words[0], *(f"closing_{word}" for word in words)]
        yield _metric(table, names, f"Closing {about}", f"SUM({column.sql})", closing=closing)
    elif nature is Nature.AMOUNT:
        yield _metric(table, words, f"Total {about}", f"SUM({column.sql})")
        if len(measures.all) > _MAX_MEASURES_WITH_AVERAGES:
            return
    aliases = [f"average {with_spaces(words[0])}", *words[: nature is Nature.READING]]
    form = {"format": "percentage"} if is_fraction(column) else {}
    names = [f"avg_{word}" for word in words]
    yield _metric(table, names, f"Average {about}", f"AVG({column.sql})", aliases, **form)


def _closing(table: TableProfile, measures: Measures) -> bool | list[str]:
    """Return the value for `closing`.

    It is the columns that identify an account, or True for the whole table. It is False if that is
    unclear, or if an account has two rows at one time.
    """
    by, time = measures.series, measures.time
    if by is None or time is None or not table.is_unique((*by, time)):
        return False
    if by and all(each.is_id or each.word == "account" for each in by):
        return [each.reference for each in by]
    labels = [each for each in table.columns if each.is_id and each.is_label and each.repeats]
    if not by:  # two accounts may happen to share no day
        return [labels[0].reference] if len(labels) == 1 else not labels
    # A payee also tells a statement's rows apart, but is not there at most times.
    is_grid = table.rows > prod(each.distinct for each in (*by, time)) * 0.8
    return is_grid and [each.reference for each in by]


def _add_repeated(
    found: DraftedMetrics,
    table: TableProfile,
    measures: Measures,
    measure: Measure,
    words: list[str],
    taken: set[str],
) -> None:
    """Sum a repeated value once for each parent, or else say why it has no metric."""
    column, parent = measure.column, measure.parent
    own = [each for each in table.columns if measures.sample.is_constant(each, parent)]
    own = table.determined_by(parent[0], own) if measures.counts_once(measure) else []
    if column not in own:
        found.notes.append(
            f"The draft has no metric for '{column.name}' of {table.input.title}: it repeats on "
            f"the rows of each {' and '.join(each.name for each in parent)}."
        )
        return
    names = ", ".join(sql_name(each.name) for each in own)
    key, source = sql_name(parent[0].name), sql_name(table.name)
    sql = f"SELECT DISTINCT {names} FROM {source} WHERE {key} IS NOT NULL"
    if parent[0].filled < table.rows:
        sql += f" UNION ALL SELECT {names} FROM {source} WHERE {key} IS NULL"
    if not (fields := next((each for each in found.parents if each["sql"] == sql), None)):
        name = unused_name([f"{table.name}_by_{parent[0].word}"], taken)
        joins = [join.fields for join in table.joins if set(join.by) <= set(own) and not join.role]
        fields = {"name": name, "sql": sql} | ({"joins": joins} if joins else {})
        found.parents.append(fields)
    about = f"{column.name}, once for each {parent[0].name}"
    whole = replace(table, columns=own, joins=[j for j in table.joins if set(j.by) <= set(own)])
    averages = [f"avg_{word}" for word in words], [f"average {with_spaces(words[0])}"]
    for spec in (
        _metric(whole, words, f"Total {about}", f"SUM({column.sql})"),
        _metric(whole, averages[0], f"Average {about}", f"AVG({column.sql})", averages[1]),
    ):
        found.specs.append(
            replace(spec, table=table, fields=spec.fields | {"table": fields["name"]})
        )


def _line_amounts(table: TableProfile, measures: Measures) -> Iterator[DraftedSpec]:
    worth = line_worth(table, measures)
    noun, aliases = ("value", []) if _NOT_SOLD.search(table.word) else ("revenue", ["sales"])
    for word, amount in ((noun, worth.net), (f"gross_{noun}", worth.gross)):
        if amount and all(each.word != word for each in table.columns):
            names = [word] * (word != "value") + [qualified(table.thing, word)]
            description = f"Total of {amount} over {table.input.title}"
            yield _metric(table, names, description, f"SUM({amount})", aliases * (word == noun))


def _distinct_counts_and_rates(table: TableProfile, is_alone: bool) -> Iterator[DraftedSpec]:
    """Draft a distinct count for each entity and join, and a rate for each boolean column."""
    time = _time(table)
    for column in sorted(table.attributes, key=lambda column: not column.is_id):
        # Beside other tables, things have tables of their own, and text only describes them.
        is_thing = is_alone or (column.is_id and split_id(column.word)[1] != "code")
        if column.is_entity and column.can_group and is_thing and column.reference != time:
            things = plural_noun_of(column)
            names = [things, plural(column.word), f"{things}_in_{table.name}"]
            description = f"Number of different {column.name} in {table.input.title}"
            yield _metric(table, names, description, f"COUNT(DISTINCT {column.sql})")
        elif column.kind is ColumnKind.BOOLEAN:
            names = [f"{column.word}_rate", f"{qualified(table.thing, column.word)}_rate"]
            sides = {"denominator": f"COUNT({column.sql})", "format": "percentage"}
            description = f"How often {column.name} is true"
            yield _metric(table, names, description, f"COUNT_IF({column.sql})", (), **sides)
    for join in table.joins if time else ():
        if (
            len(join.by) == 1
            and join.by[0].repeats
            and join.to is not table
            and join is not _parent(table)
        ):
            things = plural(join.word)
            description = f"Number of different {with_spaces(things)} in {table.input.title}"
            numerator = f"COUNT(DISTINCT {join.by[0].sql})"
            yield _metric(table, [f"{things}_with_{table.name}"], description, numerator)


def _time(table: TableProfile) -> str | None:
    """Choose `timestamp_col`.

    An order line may use its order's date, but a customer never uses an employee's.
    """
    own = best_time(table.columns)
    word = own.word if own else ""
    is_event = own and not NON_EVENT_TIME.search(word)
    if _LINE.search(table.thing) and not EVENT_TIME.search(word):
        is_event = False  # such as the day on which one line was shipped
    if not is_event and (parent := _parent(table)) and (time := best_time(parent.to.columns)):
        return parent.sql(time)
    own = own or year_of(table)
    return own.reference if own else None


def _parent(table: TableProfile) -> Join | None:
    """The join to the order, invoice or day of which each row is a part."""
    dated = [join for join in table.joins if join.to is not table and best_time(join.to.columns)]
    found = [
        join
        for join in dated
        if DOCUMENT.search(join.to.thing)
        or join.to.thing in _CALENDAR
        or (_LINE.search(table.thing) and table.word.startswith(f"{join.to.thing}_"))
    ]
    if len(found) > 1:
        found = [join for join in found if EVENT_TIME.search(join.word)]
    return found[0] if len(found) == 1 else None
