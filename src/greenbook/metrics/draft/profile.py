"""What a table's columns hold, measured in one pass, and what each column is for."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlglot import Dialect, exp, parse_one

from greenbook.metrics.draft.inputs import Input
from greenbook.metrics.draft.words import any_word, column_words, singular, snake_case, split_id
from greenbook.metrics.errors import QueryError
from greenbook.metrics.sources.backend import ColumnKind
from greenbook.metrics.sql.table import SourceTable

MAX_SLICE_VALUES = 50
MAX_ROWS_COUNTED_EXACTLY = 1_000_000  # Postgres has no estimate, and always counts
_MAX_STATISTICS = 100  # each distinct count takes memory of its own
_NUMBERS = (ColumnKind.INTEGER, ColumnKind.NUMBER)
_TIMES = (ColumnKind.DATE, ColumnKind.TIMESTAMP, ColumnKind.INSTANT)
_KEYWORDS = Dialect.get_or_raise("duckdb").tokenizer_class.KEYWORDS

_ID = re.compile(
    r"^id_|(^|_)(id|key|code|no|nr|num|number|sku|uuid|zip|zipcode|postcode|phone|extension|index)$"
    r"|(user|customer|order|product|account|item|row)id$"
)
_DATE_PART = re.compile(
    r"(^|_)(?<!per_)(year|yr|fy|quarter|month|week|weekday|day|hour|minute|date|timestamp)$"
    r"|^(year|day|month|week)_(of|built)"
)
_POSITION = re.compile(r"(^|_)(lat|lon|lng|latitude|longitude|rank|version)(_|$)")
NOT_SUMMABLE = re.compile(
    r"(^|_)(price|rate|ratio|pct|percent|percentage|share|score|rating|age|temp|temperature|avg"
    r"|average|mean|median|per|speed|ctr|cpc|cpa|roas)(_|$)"
)
_QUANTITY = any_word("amount total value revenue cost profit fee quantity qty count")
EVENT_TIME = re.compile(r"^(date|time|timestamp|day)$|created|order|event|start|pickup|sale")
NON_EVENT_TIME = re.compile(r"birth|dob|updated|modified|deleted|expir|due|loaded|(^|_)end")

_NO_GROUP = re.compile(
    r"(^|_)(address(_line)?_?\d?|phone|fax|url|password|comments?|notes?|description|content|first_name"
    r"|(photo|file|image)_path|home_page|extension"
    r"|last_name|line_(number|no))$|^id$"
)


@dataclass(frozen=True)
class ColumnProfile:
    """`low` and `high` are the least and greatest number, or the lengths of text."""

    name: str
    word: str
    kind: ColumnKind
    filled: int
    distinct: int
    low: float | None = None
    high: float | None = None
    padding: int | None = None  # the most spaces around one text
    conversion: str = ""  # the SQL that reads numbers which are kept as text

    @property
    def sql(self) -> str:
        name = sql_name(self.name)
        return self.conversion or (f"TRIM({name})" if self.padding else name)

    @property
    def reference(self) -> str:
        return reference_to(self.name)

    @property
    def repeats(self) -> bool:
        return self.distinct < self.filled

    @property
    def is_id(self) -> bool:
        is_serial = self._is_whole_within(0, self.filled) and self.distinct == self.filled >= 20
        is_quantity = _QUANTITY.search(self.word) or NOT_SUMMABLE.search(self.word)
        is_serial = is_serial and not is_quantity and singular(self.word) == self.word
        return is_serial or bool(_ID.search(self.word))

    @property
    def is_measure(self) -> bool:
        is_year = self._is_whole_within(1900, 2100) and self.distinct * 2 <= self.filled
        is_time_of_day = self.word.endswith("_time") and self._is_whole_within(0, 2400)
        is_time_of_day = is_time_of_day and (self.high or 0) >= 2300  # as in 2359
        is_label = _DATE_PART.search(self.word) or _POSITION.search(self.word)
        return self.kind in _NUMBERS and not (self.is_id or is_year or is_time_of_day or is_label)

    @property
    def holds_years(self) -> bool:
        return self._is_whole_within(1500, 2199)

    @property
    def is_label(self) -> bool:
        return (
            self.kind in (ColumnKind.TEXT, ColumnKind.BOOLEAN, ColumnKind.INTEGER)
            and not self.is_measure
        )

    @property
    def is_slice(self) -> bool:
        repeats = self.repeats or (self.filled <= 10 and not self.is_id)
        return self.is_label and repeats and self.distinct <= MAX_SLICE_VALUES

    @property
    def is_entity(self) -> bool:
        is_many = (
            self.kind is ColumnKind.TEXT and MAX_SLICE_VALUES < self.distinct < self.filled * 0.8
        )
        return self.is_label and (is_many or (self.is_id and self.repeats))

    @property
    def can_group(self) -> bool:
        """Free text and phone numbers may repeat, but nobody splits a total by them."""
        return not _NO_GROUP.search(self.word)

    def _is_whole_within(self, low: int, high: int) -> bool:
        return (
            self.kind is ColumnKind.INTEGER and low <= (self.low or 0) <= (self.high or 0) <= high
        )


Columns = tuple[ColumnProfile, ...]


@dataclass(eq=False)
class TableProfile:
    """A table's statistics. `word` is its name in snake case, and `name` is its spec's name."""

    input: Input
    word: str
    rows: int
    columns: list[ColumnProfile]
    words: dict[str, str]  # each column that SQL may read, also one that is empty or binary
    name: str = ""
    key: Columns = ()
    joins: list["Join"] = field(default_factory=list)
    is_lookup: bool = False  # other tables join to it by one column that is not a year

    @property
    def table(self) -> SourceTable:
        return self.input.table

    @property
    def thing(self) -> str:
        """What one row is: `user`, in `users` or `users_latest`."""
        return singular(re.sub("_(latest|current)$", "", self.word))

    @property
    def attributes(self) -> list[ColumnProfile]:
        """The columns that are in neither the key nor a join."""
        used = {*self.key, *(column for join in self.joins for column in join.by)}
        return [column for column in self.columns if column not in used]

    def find(self, name: str) -> ColumnProfile | None:
        real = self.table.find(name)
        return next((column for column in self.columns if column.name == real), None)

    def number(self, column: ColumnProfile) -> exp.Expr:
        return exp.cast(
            self.table.bind(parse_one(column.sql, "duckdb"), QueryError, "UTC"), "DOUBLE"
        )

    def is_unique(self, key: Columns) -> bool:
        columns = [self.table.column(column.name) for column in key]
        query = exp.select("1").from_(self.table.node()).group_by(*columns)
        query = query.where(*(column.is_(exp.null()).not_() for column in columns))
        repeated = query.having(exp.Count(this=exp.Star()) > 1).limit(1)
        return not self.table.backend.run(repeated).num_rows

    def determined_by(
        self, key: ColumnProfile, columns: Sequence[ColumnProfile]
    ) -> list[ColumnProfile]:
        """The columns in which all the rows of each value of `key` are alike."""
        by = self.table.column(key.name)
        rows = exp.select("1 AS one").from_(self.table.node()).where(by.is_(exp.null()).not_())

        def count(column: ColumnProfile) -> object:
            groups = rows.group_by(by, self.table.column(column.name)).subquery("found")
            return self.table.backend.run(exp.select("COUNT(*)").from_(groups))[0][0].as_py()

        keys = count(key)
        return [column for column in columns if count(column) == keys]

    def distances(self) -> dict["TableProfile", int]:
        """Each table that its joins reach, itself included, with the number of joins on the way."""
        found, pending = {self: 0}, [self]
        for table in pending:
            for join in table.joins:
                if join.to not in found:
                    found[join.to] = found[table] + 1
                    pending.append(join.to)
        return found


@dataclass(eq=False)
class Join:
    owner: TableProfile
    by: Columns
    to: TableProfile
    role: str = ""

    @property
    def word(self) -> str:
        """What the column calls the other table's row: `support_rep` for `SupportRepId`."""
        stem = split_id(self.by[0].word)[0] if len(self.by) == 1 else ""
        key = split_id(self.to.key[0].word)[0]
        if not stem or stem == key or self.to.thing.startswith(stem):
            return self.to.thing
        return "manager" if stem == "reports_to" else stem

    @property
    def fields(self) -> dict[str, Any]:
        role = {"as": self.role} if self.role else {}
        return {"to": self.to.name, "by": references_to(self.by), **role}

    def sql(self, column: ColumnProfile) -> str:
        """A column of the other table, as the owner's metrics write it."""
        name, owner = sql_name(column.name), sql_name(self.role or self.to.name)
        if not column.conversion:
            return f"{owner}.{name}"
        tree = parse_one(column.conversion, "duckdb")
        for each in tree.find_all(exp.Column):
            each.set("table", exp.to_identifier(self.role or self.to.name))
        return tree.sql("duckdb")


def profile(given: Input, word: str, tables: Sequence[str]) -> TableProfile:
    """`tables` are the words of all the tables in the draft."""
    table = given.table
    (rows,) = aggregated(table, exp.Count(this=exp.Star()))
    kinds = {
        name: kind
        for name, kind in table.columns.items()
        if kind is not ColumnKind.OTHER and name not in table.problems
    }
    is_exact = rows <= MAX_ROWS_COUNTED_EXACTLY or table.backend.dialect == "postgres"
    statistics = [_statistics(table.column(name), kind, is_exact) for name, kind in kinds.items()]
    found = aggregated(table, *(each for some in statistics for each in some))
    words = dict(zip(table.columns, column_words(list(table.columns), tables), strict=True))
    columns = [
        ColumnProfile(name, words[name], kind, *(next(found) for _ in some))
        for (name, kind), some in zip(kinds.items(), statistics, strict=True)
    ]
    readable = {name: words[name] for name in words if name not in table.problems}
    return TableProfile(given, word, rows, [c for c in columns if c.filled or not rows], readable)


def aggregated(table: SourceTable, *aggregates: exp.Expr) -> Iterator[Any]:
    named = [value.as_(f"_{index}") for index, value in enumerate(aggregates)]
    for start in range(0, len(named), _MAX_STATISTICS):
        query = exp.select(*named[start : start + _MAX_STATISTICS]).from_(table.node())
        yield from (column[0].as_py() for column in table.backend.run(query).columns)


def best_time(columns: Sequence[ColumnProfile]) -> ColumnProfile | None:
    """Choose the event's own time column, which is well filled and is no birthday or edit date."""
    times = [column for column in columns if column.kind in _TIMES]
    fullest = max((column.filled for column in times), default=0)
    return max(
        times,
        key=lambda column: (
            not NON_EVENT_TIME.search(snake_case(column.name)),
            column.filled >= fullest * 0.95,
            column.distinct > 1,
            bool(EVENT_TIME.search(snake_case(column.name))),
        ),
        default=None,
    )


def reference_to(name: str) -> str:
    """The name to write as a YAML value. It is quoted if reading it bare would change it."""
    return name if name == name.strip() and not name.startswith('"') else sql_name(name)


def references_to(columns: Sequence[ColumnProfile]) -> str | list[str]:
    return [each.reference for each in columns] if len(columns) > 1 else columns[0].reference


def sql_name(name: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name)
    if is_plain and name.upper() not in _KEYWORDS and "current" not in name.lower():
        return name
    return exp.column(name, quoted=True).sql("duckdb")


def as_text(column: exp.Expr) -> exp.Expr:
    """A UUID or an enum counts as text, but has no length and equals no other text."""
    return exp.cast(column, "TEXT")


def _statistics(column: exp.Column, kind: ColumnKind, is_exact: bool) -> list[exp.Expr]:
    distinct: exp.Expr = exp.Count(this=exp.Distinct(expressions=[column.copy()]))
    if not is_exact:
        distinct = exp.ApproxDistinct(this=column.copy())
    size = exp.Length(this=as_text(column)) if kind is ColumnKind.TEXT else column
    ends = (exp.Min, exp.Max) if kind in (*_NUMBERS, ColumnKind.TEXT) else ()
    found = [exp.Count(this=column.copy()), distinct, *(end(this=size.copy()) for end in ends)]
    if kind is ColumnKind.TEXT:
        found.append(exp.Max(this=size - exp.Length(this=exp.Trim(this=as_text(column)))))
    return found
