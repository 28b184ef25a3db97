"""Finds each table's key and joins, and gives roles to joins that lead to the same table.

A join is declared by the database, or else inferred from names and tested on the data.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from sqlglot import exp

from greenbook.metrics.draft.names import unused_name
from greenbook.metrics.draft.profile import (
    MAX_ROWS_COUNTED_EXACTLY,
    NOT_SUMMABLE,
    ColumnProfile,
    Columns,
    Join,
    TableProfile,
    as_text,
)
from greenbook.metrics.draft.words import qualified, split_id
from greenbook.metrics.sources.backend import ColumnKind, Keys

# The share of a column's distinct values that the other table's key must have.
_MIN_SHARE_IF_NAMED = 0.5
_MIN_SHARE_OTHERWISE = 0.9
_MIN_CODES = _MIN_CODE_LENGTH = 3
_KEY_KINDS = (ColumnKind.INTEGER, ColumnKind.TEXT)
_PLAIN_IDS = ("id", "key", "sk", "fk", "pk", "ref", "uuid")
_STAFF = re.compile(r"(^|_)(employee|staff)$")
_STAFF_ROLE = re.compile(r"(^|_)(rep|salesperson|manager|supervisor|reports_to)$")
_COUNTED = re.compile(r"(^|_)(quantity|qty|count|amount|total|unit|size|number|num|max|min)(_|$)")


@dataclass(frozen=True)
class _JoinCandidate:
    owner: TableProfile
    by: Columns
    to: TableProfile
    key: Columns
    is_declared: bool = False


def find_joins(tables: Sequence[TableProfile]) -> list[str]:
    """Set each table's `key` and `joins`. Gives a note for each likely join that is left out."""
    notes: list[str] = []
    is_unique = cache(TableProfile.is_unique)
    declared = {table: table.table.backend.keys(table.input.source) for table in tables}
    links = _declared_links(declared)
    for owner, known in declared.items():
        # A declared foreign key is never inferred, even if its target is outside the draft.
        foreign = {name for each in known.foreign for name in each.columns}
        for column in owner.columns:
            if column.name not in foreign:
                links += _inferred(owner, column, tables, notes)
    for table in tables:
        inward = [link for link in links if link.to is table]
        keys = [link.key for link in inward] + _own_keys(table, declared[table])
        keys.sort(key=lambda key: _join_counts(key, inward), reverse=True)
        table.key = next((key for key in keys if is_unique(table, key)), ())
    for link in links:
        if link.key == link.to.key:
            link.owner.joins.append(Join(link.owner, link.by, link.to))
            link.to.is_lookup |= len(link.key) == 1 and not link.key[0].holds_years
        elif is_unique(link.to, link.key):
            notes.append(_not_joined_note(link, f"the key there is {_names(link.to.key)}"))
        else:
            notes.append(_not_joined_note(link, f"several rows there share one {_names(link.key)}"))
    for table in tables:
        table.joins.sort(key=lambda join: join.owner.columns.index(join.by[0]))
    return notes


def _join_counts(key: Columns, links: list[_JoinCandidate]) -> tuple[int, int]:
    using = [link for link in links if link.key == key]
    return sum(link.is_declared for link in using), len(using)


def _declared_links(declared: Mapping[TableProfile, Keys]) -> list[_JoinCandidate]:
    by_source = {table.input.source: table for table in declared}
    links = [
        _JoinCandidate(
            table, _columns(table, each.columns), to, _columns(to, each.target_columns), True
        )
        for table, keys in declared.items()
        for each in keys.foreign
        if (to := by_source.get(each.target))
    ]
    return [link for link in dict.fromkeys(links) if link.by and link.key]


def _columns(table: TableProfile, names: Sequence[str]) -> Columns:
    """Find the named columns. The result is empty if the draft leaves out any of them."""
    found = [table.find(name) for name in names]
    return tuple(filter(None, found)) if all(found) else ()


def _own_keys(table: TableProfile, declared: Keys) -> list[Columns]:
    ids = [(each,) for each in table.columns if each.kind in _KEY_KINDS and _is_own(table, each)]
    return list(filter(None, [_columns(table, declared.primary), *ids]))


def _is_own(table: TableProfile, column: ColumnProfile) -> bool:
    """Whether its name says that it identifies the table's rows: `id`, `order_id`, `cust_key`."""
    stem, ending = split_id(column.word)
    is_short_for = len(stem) >= 4 and "_" not in table.thing and table.thing.startswith(stem)
    is_short_for = is_short_for and column is table.columns[0]
    return bool(ending) and (not stem or is_short_for or _is_called(table, stem))


def _is_called(table: TableProfile, stem: str) -> bool:
    return stem in (table.word, table.thing)


def _inferred(
    owner: TableProfile, column: ColumnProfile, tables: Sequence[TableProfile], notes: list[str]
) -> list[_JoinCandidate]:
    """Infer at most one join, to the table that best fits the column's name. A tie gives none."""
    if column.kind not in (*_KEY_KINDS, ColumnKind.NUMBER) or not column.filled:
        return []
    if _is_called(owner, split_id(column.word)[0]) and _may_be_unique(column):
        return []  # it is the table's own key
    candidates = [
        (strength, _JoinCandidate(owner, (column,), table, (key,)))
        for table in tables
        if table.table.backend is owner.table.backend
        for key in _possible_keys(table, tables)
        if key is not column and (key.kind is ColumnKind.TEXT) == (column.kind is ColumnKind.TEXT)
        if (strength := _name_strength(owner, column, table, key)) or _may_be_code(column, key)
        if strength or (table is not owner and key is table.columns[0] and _may_be_unique(key))
    ]
    for level in sorted({strength for strength, _ in candidates}, reverse=True):
        links = [link for strength, link in candidates if strength == level]
        shares = {link: _share_found(link, letters_only=not level) for link in links}
        least = _MIN_SHARE_IF_NAMED if level > 1 else _MIN_SHARE_OTHERWISE
        passed = sorted((k for k in links if shares[k] >= least), key=lambda k: -shares[k])
        passed = [link for link in passed if _may_be_unique(link.key[0])] or passed[:1]
        if len({link.to for link in passed}) > 1:
            others = " and ".join(dict.fromkeys(link.to.input.title for link in passed))
            notes.append(f"{_describe(owner, (column,))} is not joined: it fits {others} alike.")
            return []
        if passed:
            return passed[:1]
        if level > 1:
            best = max(links, key=shares.__getitem__)
            notes.append(_not_joined_note(best, f"only {shares[best]:.0%} of its values are there"))
            return []
    return []


def _possible_keys(table: TableProfile, tables: Sequence[TableProfile]) -> Iterator[ColumnProfile]:
    """An id named after another table points to that one, even if it is unique here."""
    for column in table.columns:
        stem, ending = split_id(column.word)
        if column.kind not in _KEY_KINDS:
            continue
        if _is_own(table, column):
            # In order_items, `order_id` is no key; in customers, a repeated `id` is worth a note.
            if column.distinct * 2 > column.filled:
                yield column
        elif _may_be_unique(column) and column.filled == table.rows:
            is_foreign = ending and any(_is_called(other, stem) for other in tables)
            is_text = column.kind is ColumnKind.TEXT
            is_code = column is table.columns[0] and (ending or is_text or stem == table.thing)
            if not is_foreign and (is_code or stem == "sku" or (is_text and stem == "name")):
                yield column


def _name_strength(
    owner: TableProfile, column: ColumnProfile, table: TableProfile, key: ColumnProfile
) -> int:
    """Score how strongly a column's name points to a key.

    It is 3 if it names the table, 2 if it ends in the table's name or names the key, 1 for a hint,
    and otherwise 0.
    """
    stem, ending = split_id(column.word)
    key_stem, key_ending = split_id(key.word)
    is_text = column.kind is ColumnKind.TEXT
    if not is_text and not ending and (NOT_SUMMABLE.search(stem) or _COUNTED.search(stem)):
        return 0
    # `line_number` counts lines within an order, and is no `id` of a table of lines.
    fits = is_text or ending in ("", key_ending) or {ending, key_ending} <= {*_PLAIN_IDS}
    is_id = _is_own(table, key) or is_text or key.word in (table.thing, "sku")
    if fits and is_id and stem:
        if table is not owner and (_is_called(table, stem) if ending else stem == table.thing):
            return 3 if ending or is_text else 1
        if ending and stem.endswith(f"_{table.thing}") and not _is_own(owner, column):
            return 2
        if is_text and table is not owner and stem.endswith(f"_{table.thing}"):
            return 1
        is_parent = table is owner and stem == "parent"
        is_staff = _STAFF.search(table.thing) and _STAFF_ROLE.search(stem)
        if (is_parent or is_staff) and (ending or table is owner):
            return 1
    is_specific = key_stem and key.word not in ("name", "title", "description")
    if is_specific and table is not owner and f"_{column.word}".endswith(f"_{key.word}"):
        # Of two tables that are both unique in it, neither is known to be the other's parent.
        return 2 if not _may_be_unique(column) or _is_own(table, key) else 0
    return 0


def _may_be_code(column: ColumnProfile, key: ColumnProfile) -> bool:
    """Text such as `JFK` does not match by chance, so it may be joined whatever it is called."""
    return (
        column.kind is ColumnKind.TEXT
        and column.repeats
        and _MIN_CODES <= column.distinct <= key.distinct / _MIN_SHARE_OTHERWISE
        and max(_MIN_CODE_LENGTH, key.low or 0) <= (column.low or 0) <= (key.high or 0)
    )


def _may_be_unique(column: ColumnProfile) -> bool:
    """Allows some slack in a large table, whose distinct count is an estimate."""
    return column.distinct >= column.filled * (
        0.7 if column.filled > MAX_ROWS_COUNTED_EXACTLY else 1
    )


def _share_found(link: _JoinCandidate, *, letters_only: bool) -> float:
    """The share of the column's different values that the key has."""

    def values(table: TableProfile, column: ColumnProfile, alias: str) -> exp.Subquery:
        value: exp.Expr = table.table.column(column.name)
        value = as_text(value) if column.kind is ColumnKind.TEXT else value
        return exp.select(value.as_("v")).distinct().from_(table.table.node()).subquery(alias)

    ours, theirs = exp.column("v", "ours"), exp.column("v", "theirs")
    match: exp.Expr = ours.eq(theirs)
    if letters_only:  # digits kept as text match by chance, as any integers do
        match = exp.and_(match, exp.Upper(this=ours.copy()).neq(exp.Lower(this=ours.copy())))
    query = (
        exp.select(exp.Count(this=theirs.copy()).as_("n"), exp.Count(this=ours.copy()).as_("m"))
        .from_(values(link.owner, link.by[0], "ours"))
        .join(values(link.to, link.key[0], "theirs"), on=match, join_type="left")
    )
    found, total = (column[0].as_py() for column in link.owner.table.backend.run(query).columns)
    return float(found / total) if total else 0.0


def _not_joined_note(link: _JoinCandidate, reason: str) -> str:
    return f"{_describe(link.owner, link.by)} is not joined to {link.to.input.title}: {reason}."


def _describe(table: TableProfile, columns: Columns) -> str:
    return f"{_names(columns)} of {table.input.title}"


def _names(columns: Columns) -> str:
    return " and ".join(f"'{column.name}'" for column in columns)


def assign_roles(tables: Sequence[TableProfile]) -> None:
    joins = [join for table in tables for join in table.joins]
    reach = {table: table.distances() for table in tables}
    taken = {table.name.casefold() for table in tables}
    for join in joins:
        competing = [
            other
            for other in joins
            if other.to is join.to and other is not join and other.owner is not other.to
            if any(join.owner in found and other.owner in found for found in reach.values())
        ]
        # Beside `billing_address_id`, `address_id` is the default join and needs no role.
        is_default = all(
            other.owner is join.owner and _is_plain(join) and not _is_plain(other)
            for other in competing
        )
        if is_default and join.owner is not join.to:
            continue
        # An order's own store is `store`, and that of its customer is `customer_store`.
        is_nearest = all(
            not _is_plain(other)
            or (other.owner in reach[join.owner] and join.owner not in reach[other.owner])
            for other in competing
        )
        names = [join.word] if is_nearest or not _is_plain(join) else []
        join.role = unused_name([*names, qualified(join.owner.thing, join.word)], taken)
        taken.add(join.role.casefold())


def _is_plain(join: Join) -> bool:
    """Whether its column says no more than which table it leads to."""
    return join.word == join.to.thing
