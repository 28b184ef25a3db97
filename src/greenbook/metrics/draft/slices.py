"""The slices of a draft: one for each kind of named thing, and one for each column that groups."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from greenbook.metrics.draft.names import DraftedSpec
from greenbook.metrics.draft.profile import MAX_SLICE_VALUES, ColumnProfile, Join, TableProfile
from greenbook.metrics.draft.words import qualified, split_id, with_spaces
from greenbook.metrics.sources.backend import ColumnKind

_PLACE = re.compile(r"(^|_)(city|town|state|province|county|region|country|company)$")
_MAX_SLICES = 30  # of one table
_NEEDS_OWNER = ("name", "title", "type", "code", "year", "quarter", "month", "week", "day", "hour")


def slices_of_one(table: TableProfile) -> Iterator[DraftedSpec]:
    """Draft a lone table's slices. `customer_id` gives `customer`, unless that is a column."""
    words = {column.word: column for column in table.columns}
    sliced = [c for c in table.columns if c.is_slice or (c.is_entity and c.padding)][:_MAX_SLICES]
    for column in table.columns:
        stem, ending = split_id(column.word)
        is_thing = ending == "id" and stem and column.repeats and stem not in words
        if column in sliced:
            yield _by_value([column.word, qualified(table.word, column.word)], None, column)
        if is_thing:
            name = words.get(f"{stem}_name")
            shown = name if name and name.distinct == column.distinct else column
            yield _by_value([stem, qualified(table.word, stem)], None, shown)


def slices_of_many(tables: Sequence[TableProfile]) -> Iterator[DraftedSpec]:
    inward = {table: [j for t in tables for j in t.joins if j.to is table] for table in tables}
    for table in tables:
        yield from _entity_slices(table, inward[table])
    holders: dict[str, list[tuple[TableProfile, ColumnProfile]]] = {}
    for table in tables:
        for column in islice(_attributes(table), _MAX_SLICES if table.rows else 0):
            holders.setdefault(column.word, []).append((table, column))
    for word, held in holders.items():
        owners = [table for table, _ in held]
        is_same = len({column.name.casefold() for _, column in held}) == 1
        if len(held) > 1 and is_same and not any(inward[table] for table in owners):
            yield _by_value([word], None, held[0][1])  # each table is split by its own column
            continue
        for table, column in held:
            longer = qualified(table.thing, word)
            roles = [join.role for join in inward[table] if join.role and join.owner is not table]
            path = table.thing if table.thing in roles else table.name
            if word in _NEEDS_OWNER:
                yield _by_value([longer], table, column, path=path)
            elif len(held) == 1:
                yield _by_value([word, longer], table, column, [with_spaces(longer)], path)
            else:
                is_meant = table is _default_owner(owners, tables)
                yield _by_value([longer], table, column, [word] if is_meant else [], path)
            for role in roles:
                if role != path:
                    yield _by_value([qualified(role, word)], table, column, path=role)


def _by_value(
    names: Sequence[str],
    table: TableProfile | None,
    column: ColumnProfile,
    aliases: Sequence[str] = (),
    path: str = "",
) -> DraftedSpec:
    fields = {"table": path or table.name} if table else {}
    value = column.sql if column.padding else column.reference  # `Norway  ` is in Norway
    return DraftedSpec("slice", names, table, fields | {"where": value}, aliases)


def _entity_slices(table: TableProfile, inward: Sequence[Join]) -> Iterator[DraftedSpec]:
    """A slice for the table's own rows, and one for each role in which they are reached."""
    if not (table.rows and table.key and (_label(table) or inward)):
        return
    if table.thing not in (join.role for join in inward):
        words = [with_spaces(join.word) for join in inward if not join.role]
        words += [each.removesuffix(f" {with_spaces(table.thing)}") for each in words]
        # A table of people whose key is `player_id` is also a table of players.
        stem, ending = split_id(table.key[0].word)
        if ending == "id" and len(table.key) == 1 and len(stem) > 3 and stem not in table.thing:
            words.append(with_spaces(stem))
        yield from _entity_slice(table.thing, table, table.name, words)
    for join in inward:
        if not join.role:
            continue
        owner = join.role.removesuffix(table.thing).rstrip("_")
        yield from _entity_slice(
            join.role, table, join.role, [with_spaces(qualified(owner, table.thing))]
        )
        for onward in table.joins if owner and join.owner is not table else ():
            if not onward.role and _label(onward.to):
                name = qualified(owner, onward.to.thing)
                yield from _entity_slice(name, onward.to, f"{join.role}.{onward.to.name}")


def _entity_slice(
    name: str, table: TableProfile, path: str, aliases: Sequence[str] = ()
) -> Iterator[DraftedSpec]:
    if label := _label(table):
        parts = ", ".join(column.sql for column in label)
        shown = f"CONCAT_WS(' ', {parts})" if len(label) > 1 else label[0].reference
        yield DraftedSpec("slice", [name], table, {"table": path, "label": shown}, aliases)
    elif len(table.key) == 1:
        yield _by_value([name], table, table.key[0], aliases, path)


def _label(table: TableProfile) -> list[ColumnProfile]:
    """The column or two that a person would call a row by."""
    texts = {
        column.word.removeprefix(f"{table.thing}_"): column
        for column in table.columns
        if column.kind is ColumnKind.TEXT and column.filled * 2 >= table.rows
    }
    for words in (
        *(["name"], ["full_name"], ["display_name"], ["company_name"], ["first_name", "last_name"]),
        *(["name_first", "name_last"], [table.thing], ["title"], ["label"], ["username"]),
    ):
        if all(word in texts for word in words):
            found = [texts[word] for word in words]
            # A name that most rows share is a category, and names no row.
            if len(found) > 1 or found[0].distinct * 2 > table.rows:
                return found
    return []


def _attributes(table: TableProfile) -> Iterator[ColumnProfile]:
    label = _label(table) if table.key else []
    for column in table.attributes:
        if column in label or not column.can_group:
            continue
        is_text = column.kind is ColumnKind.TEXT and not column.is_id and "email" not in column.word
        is_short = is_text and table.rows <= MAX_SLICE_VALUES and (column.high or 0) <= 40
        if (
            column.is_slice
            or is_short
            or (is_text and (column.is_entity or _PLACE.search(column.word)))
        ):
            yield column


def _default_owner(
    owners: Sequence[TableProfile], tables: Sequence[TableProfile]
) -> TableProfile | None:
    """Choose the table that a bare `country` means. It must be the nearest from every table."""
    reach = [table.distances() for table in tables]
    nearest = [
        owner
        for owner in owners
        if all(
            found[owner] < found[other]
            for found in reach
            for other in owners
            if other is not owner and owner in found and other in found
        )
    ]
    nearest = [owner for owner in nearest if owner in reach[0]]
    return nearest[0] if len(nearest) == 1 else None
