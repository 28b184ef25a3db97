"""A fact table, with the tables that a query's expressions reach from it.

Every join is a LEFT JOIN to a unique key, so no join adds a row or drops one.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import cast

from sqlglot import exp

from greenbook.metrics.errors import AmbiguousJoinError, DataError, QueryError
from greenbook.metrics.specs.expressions import parse_condition
from greenbook.metrics.specs.join_paths import JoinPath, JoinStep
from greenbook.metrics.specs.model import MetricSpec, SegmentSpec, TableSpec
from greenbook.metrics.sql.catalog_table import StoredTables, check_key
from greenbook.metrics.sql.join_order import nest_joins
from greenbook.metrics.sql.keys import all_equal, comparable, undecided
from greenbook.metrics.sql.lookup import KEY, Lookup
from greenbook.metrics.sql.numerals import with_numbers
from greenbook.metrics.sql.portable import portable
from greenbook.metrics.sql.table import ErrorFactory, SourceTable
from greenbook.metrics.sql.zones import zoned

MAX_COPIED_ROWS = 50_000


@dataclass(frozen=True)
class _Join:
    table: SourceTable
    condition: exp.Expr
    check: Callable[[], None]


class Joins:
    def __init__(self, root: SourceTable, spec: TableSpec | None, tables: StoredTables) -> None:
        """Without a `spec`, the table has no joins of its own, and only segments reach others."""
        self.spec, self.tables, self.specs = spec, tables, tables.specs
        self._aliases: set[str] = set()
        self.root = self._aliased(root, spec.name if spec else "facts")
        self.backend = root.backend
        self._joins: dict[object, _Join] = {}
        self._checks_own_key = False

    @classmethod
    def of(cls, spec: TableSpec | MetricSpec, tables: StoredTables) -> "Joins":
        """A metric with a `source` has the joins of the one table spec with that source, if any."""
        if isinstance(spec, TableSpec):
            return cls(tables.open(spec), spec, tables)
        if not spec.source:
            return cls.of(tables.specs.get_table(spec.table or ""), tables)
        same = [table for table in tables.specs.tables.values() if table.source == spec.source]
        return cls(tables.open_source(spec.source), same[0] if len(same) == 1 else None, tables)

    def path(
        self, reference: Sequence[str], via: Sequence[str] = (), start: JoinPath = ()
    ) -> JoinPath:
        if not self.spec:
            raise QueryError(
                f"No join leads from {self.root.source} to {reference[-1]}. Give it a `table` spec "
                "with `joins`."
            )
        return (*start, *self.specs.joins.path(self.spec_at(start), reference, via))

    def spec_at(self, path: JoinPath) -> TableSpec:
        assert self.spec
        return path[-1].end if path else self.spec

    def table_at(self, path: JoinPath) -> SourceTable:
        """Return the table at the end of a path, and join each table on the path if need be."""
        if not path:
            return self.root
        if path not in self._joins:
            step, before = path[-1], self.table_at(path[:-1])
            table = self._aliased(self.tables.open(step.end), step.name)
            pairs = [
                (
                    before.column(own, partial(step.start.origin.error, "joins")),
                    table.column(key, partial(step.end.origin.error, "key")),
                )
                for own, key in zip(step.join.by, step.end.key, strict=True)
            ]
            self._joins[path] = self._join(
                before, table, pairs, partial(check_key, step.end, table)
            )
        return self._joins[path].table

    def paths(self) -> dict[str, JoinPath]:
        """The way to each catalog table that has been joined so far, by its alias."""
        return {
            join.table.alias or "": cast("JoinPath", path)
            for path, join in self._joins.items()
            if not isinstance(join.table, Lookup)
        }

    def join_by(self, column: exp.Column) -> None:
        """Join the table that this column is the foreign key of, if there is one."""
        path = () if column.table == self.root.alias else self.paths().get(column.table)
        if path is None or not self.spec:
            return
        for join in (start := self.spec_at(path)).joins:
            if [self.table_at(path).find(name) for name in join.by] == [column.name]:
                self.table_at((*path, JoinStep(start, join, self.specs.get_table(join.to))))

    def conditions(self) -> dict[str, exp.Expr]:
        """What each table so far is joined on, by its alias."""
        return {join.table.alias or "": join.condition for join in self._joins.values()}

    def table_of(self, column: exp.Column) -> SourceTable:
        tables = (self.root, *(join.table for join in self._joins.values()))
        return next(table for table in tables if table.alias == column.table)

    def key_at(self, path: JoinPath) -> list[exp.Expr]:
        spec, table = self.spec_at(path), self.table_at(path)
        self._checks_own_key |= not path
        return [table.column(name, partial(spec.origin.error, "key")) for name in spec.key]

    def segment_labels(self, spec: SegmentSpec, fact_key: exp.Column) -> list[exp.Expr]:
        if (spec.name, fact_key.name) not in self._joins:
            lookup = Lookup(spec, self.tables.open_source(spec.source), self.tables.zone)
            table = self._aliased(lookup, spec.name)
            join = self._join(self.root, table, [(fact_key, table.column(KEY))], lookup.check)
            self._joins[spec.name, fact_key.name] = join
        table = self._joins[spec.name, fact_key.name].table
        return [table.column(name) for name in table.columns if name != KEY]

    def column(
        self, text: str, make_error: ErrorFactory = QueryError, start: JoinPath = ()
    ) -> exp.Column:
        """A column of the table at `start`, or of another as in `invoices.InvoiceDate`."""
        table = self.table_at(start)
        if self.spec and "." in text and not table.find(text):
            try:
                parsed = parse_condition(text, qualified=True)
            except QueryError:  # a name with spaces, and no quotes
                return self._qualified(text.split("."), make_error, start)
            if isinstance(parsed, exp.Column):
                return self._qualified([each.name for each in parsed.parts], make_error, start)
        return table.column(text, make_error)

    def bind(
        self, tree: exp.Expr, make_error: ErrorFactory = QueryError, start: JoinPath = ()
    ) -> exp.Expr:
        """A copy with real columns, that means the same on every engine."""
        return self.portable(self.resolve(tree, make_error, start))

    def portable(self, tree: exp.Expr) -> exp.Expr:
        tree = zoned(with_numbers(tree, gives_number=True), self.tables.zone)
        return portable(tree, self.backend.dialect)

    def resolve(
        self,
        tree: exp.Expr,
        make_error: ErrorFactory = QueryError,
        start: JoinPath = (),
        others: Callable[[str], exp.Expr | None] = lambda name: None,
    ) -> exp.Expr:
        """A copy with real columns."""

        def resolved(node: exp.Expr) -> exp.Expr:
            if not isinstance(node, exp.Column):
                return node
            is_column = node.table or self.table_at(start).find(node.name)
            if not is_column and (other := others(node.name)) is not None:
                return exp.paren(other)
            return self._qualified([each.name for each in node.parts], make_error, start)

        return tree.transform(resolved)

    def select(self, columns: list[exp.Expr], conditions: Iterable[exp.Expr] = ()) -> exp.Select:
        """From the fact table, with only the joins that these need."""
        rows = self.select_from(self.root.alias or "", columns, conditions, self.conditions())
        return nest_joins(rows) if self.backend.dialect == "duckdb" else rows

    def select_from(
        self,
        start: str,
        columns: list[exp.Expr],
        conditions: Iterable[exp.Expr],
        on: Mapping[str, exp.Expr],
    ) -> exp.Select:
        """From the table with the alias `start`. In `on`, each follows those on the way to it."""
        rows = exp.Select(expressions=[each.copy() for each in columns])
        if conditions := [each.copy() for each in conditions]:
            rows.where(*conditions, copy=False)
        used = list(rows.find_all(exp.Column))
        needed: list[str] = []
        for alias in reversed(list(on)):
            if alias != start and any(column.table == alias for column in used):
                needed.insert(0, alias)
                used += on[alias].find_all(exp.Column)
        tables = {
            each.alias: each for each in (self.root, *(j.table for j in self._joins.values()))
        }
        rows.from_(self._relation(tables[start], used), copy=False)
        for alias in needed:
            relation = self._relation(tables[alias], used)
            rows.join(relation, on=on[alias].copy(), join_type="left", copy=False)
        return rows

    def check_keys(self) -> None:
        if self.spec and self._checks_own_key:
            check_key(self.spec, self.root)
        for join in self._joins.values():
            join.check()

    def _join(
        self,
        before: SourceTable,
        table: SourceTable,
        columns: list[tuple[exp.Column, exp.Column]],
        check_unique: Callable[[], None],
    ) -> _Join:
        pairs = [comparable(own, key, self.tables.zone) for own, key in columns]

        def check() -> None:
            check_unique()
            if all(isinstance(key, exp.Column) for _, key in pairs):
                return
            owns, keys = (list(side) for side in zip(*columns, strict=True))
            probe = undecided(pairs, self._relation(before, owns), self._relation(table, keys))
            for row in self.root.probe(probe, before, table):
                raise DataError(
                    f"{before.source} cannot be joined to {table.source}: the "
                    f"{', '.join(each.name for each in owns)} {', '.join(map(str, row))} may be "
                    "any of several keys, since the two columns' types differ or a float has lost "
                    "digits. Store both as text, or both as integers."
                )

        return _Join(table, all_equal(pairs), check)

    def _qualified(self, parts: list[str], make_error: ErrorFactory, start: JoinPath) -> exp.Column:
        *qualifiers, name = parts
        try:
            path = self.path(qualifiers, qualifiers, start) if qualifiers else start
        except AmbiguousJoinError as error:
            raise make_error(f"{error} Put that before .{name}.") from None
        except QueryError as error:
            raise make_error(str(error)) from None
        return self.table_at(path).column(name, make_error)

    def _aliased(self, table: SourceTable, name: str) -> SourceTable:
        stem = name[:20].lower()  # Postgres cuts long names
        alias = next(
            each
            for number in range(1, len(self._aliases) + 2)
            if (each := stem if number == 1 else f"{stem}_{number}") not in self._aliases
        )
        self._aliases.add(alias)
        return table.aliased(alias)

    def _relation(self, table: SourceTable, used: list[exp.Column]) -> exp.Expr:
        """Return what to join. A table in another database is copied into the query as VALUES."""
        if table.backend is self.backend:
            return table.node()
        names = list(dict.fromkeys(each.name for each in used if each.table == table.alias))
        wanted = exp.select(*map(table.column, names)).from_(table.node())
        found = table.backend.run(wanted.limit(MAX_COPIED_ROWS + 1))
        if not 0 < found.num_rows <= MAX_COPIED_ROWS:
            raise DataError(
                f"{table.source} must have 1 to {MAX_COPIED_ROWS:,} keys to be joined from "
                "another database. Put it beside the fact table."
            )
        rows = list(zip(*(column.to_pylist() for column in found.columns), strict=True))
        values = exp.values(rows)
        alias, *columns = (exp.to_identifier(n, quoted=True) for n in (table.alias or "", *names))
        values.set("alias", exp.TableAlias(this=alias, columns=columns))
        return values
