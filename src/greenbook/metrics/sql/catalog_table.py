"""A `table` spec as a table that can be queried: a source, or a SELECT over other tables."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import pyarrow as pa
from sqlglot import exp

from greenbook.core.errors import GreenbookError
from greenbook.core.scope import ScopeError
from greenbook.metrics.calendar import Calendar
from greenbook.metrics.catalog.cache import SpecCache
from greenbook.metrics.errors import DataError
from greenbook.metrics.sources.backend import ColumnKind
from greenbook.metrics.sources.connections import ConnectionManager
from greenbook.metrics.specs.model import TableSpec
from greenbook.metrics.specs.select import names_cte, parse_select
from greenbook.metrics.specs.source import Source
from greenbook.metrics.sql.lineage import columns_with_origins
from greenbook.metrics.sql.numerals import with_numbers
from greenbook.metrics.sql.portable import portable
from greenbook.metrics.sql.table import SourceTable
from greenbook.metrics.sql.zones import is_instant, zoned


@dataclass
class StoredTables:
    """A catalog's tables with all their rows. Queries get theirs from `access.ScopedTables`."""

    specs: SpecCache
    connections: ConnectionManager
    calendar: Calendar

    @property
    def zone(self) -> str:
        return self.calendar.time_zone

    def open(self, spec: TableSpec) -> SourceTable:
        if spec.source:
            return SourceTable(spec.source, self.connections.backend_for(spec.source))
        inputs = {name: self.open(self.specs.get_table(name)) for name in spec.made_from()[1]}
        return SelectTable(spec, inputs, self.zone)

    def open_source(self, source: Source) -> SourceTable:
        """A source that is named outright has the rule of the table that has it."""
        spec = next((table for table in self.specs.tables.values() if table.source == source), None)
        if self.specs.has_access and not spec:
            raise ScopeError(
                f"This catalog has access rules, and none is for {source}. Use a table."
            )
        return self.open(spec or TableSpec(name="source", source=source))


def check_key(spec: TableSpec, table: SourceTable) -> None:
    """A key that is on two rows would count each row that joins to it twice."""
    key = [table.column(name, lambda text: spec.origin.error("key", text)) for name in spec.key]
    if rows := table.repeated(key):
        shown = ", ".join(map(repr, rows))
        raise DataError(
            f"The key {', '.join(spec.key)} of the table '{spec.name}' is not unique: {shown} "
            f"{'is' if len(rows) == 1 else 'are'} on several rows, so a join would count some rows "
            "twice. Keep one row for each key, or name another key."
        )


class SelectTable(SourceTable):
    def __init__(self, spec: TableSpec, inputs: Mapping[str, SourceTable], zone: str) -> None:
        backends = {table.backend for table in inputs.values()}
        if len(backends) != 1:
            raise spec.origin.error("sql", "`sql` must read tables that are all in one database.")
        self._inputs, backend = inputs, backends.pop()
        select = parse_select(spec.sql or "")
        self._select = with_real_tables(select, inputs, backend.dialect, zone)
        try:
            empty = backend.run(exp.select("*").from_(self._select.subquery("_rows")).limit(0))
        except GreenbookError as error:
            raise spec.origin.error("sql", f"The table '{spec.name}' fails. {error}") from error
        self._floats = {each.name for each in empty.schema if pa.types.is_floating(each.type)}
        kinds = {each.name: arrow_kind(each.type) for each in empty.schema}
        self._describe(f"The table '{spec.name}'", backend, kinds)

    def _problems(self) -> Mapping[str, str]:
        return {}

    def _version(self) -> object:
        versions = [table.version() for table in self._inputs.values()]
        return None if None in versions else tuple(versions)

    def _relation(self) -> exp.Expr:
        return self._select.subquery("_select")

    def _float_columns(self) -> set[str]:
        return self._floats


def with_real_tables(
    tree: exp.Query, inputs: Mapping[str, SourceTable], dialect: str, zone: str
) -> exp.Query:
    """Each table becomes a SELECT of the columns that may be needed, named in lower case."""
    names = {each.name for each in tree.find_all(exp.Identifier)}
    has_star = any(not isinstance(s.parent, exp.Count) for s in tree.find_all(exp.Star))
    has_star = has_star or any(join.method for join in tree.find_all(exp.Join))  # NATURAL

    def stored(table: str, name: str) -> exp.Column | None:
        return inputs[table].column(name) if table in inputs and inputs[table].find(name) else None

    for column, origin in columns_with_origins(tree, stored):
        if isinstance(origin, exp.Column):
            column.meta.update(origin.meta)
        elif is_instant(origin):
            column.meta["kind"] = ColumnKind.INSTANT
    portable(zoned(with_numbers(tree), zone), dialect)

    def rows_of(node: exp.Table) -> exp.Select:
        table = inputs[node.name]
        used = [
            name
            for name in table.columns
            if name.lower() in names or (has_star and name not in table.problems)
        ]
        return projection(table, used)

    return with_tables(tree, rows_of)


def projection(table: SourceTable, columns: Iterable[str]) -> exp.Select:
    """Only these columns of a table, named in lower case."""
    values = [table.column(name).as_(name.lower(), quoted=True) for name in columns]
    return exp.select(*values or [exp.Literal.number(1).as_("_one")]).from_(table.node())


def with_tables(tree: exp.Query, rows_of: Callable[[exp.Table], exp.Select]) -> exp.Query:
    """Put a SELECT in the place of each table, so that nothing else in a database has a name."""
    references = [(node, names_cte(node)) for node in tree.find_all(exp.Table)]
    # The prefix keeps a CTE from hiding a real table, and its name from ever reaching one.
    for cte in tree.find_all(exp.CTE):
        cte.args["alias"].set("this", exp.to_identifier(f"_with_{cte.alias}", quoted=True))
    for node, is_cte in references:
        alias = node.args.get("alias") or exp.TableAlias(this=node.this.copy())
        if is_cte:
            node.set("this", exp.to_identifier(f"_with_{node.name}", quoted=True))
            node.set("alias", alias)
        else:
            node.replace(
                exp.Subquery(this=rows_of(node), alias=alias, joins=node.args.get("joins"))
            )
    return tree


def arrow_kind(kind: pa.DataType) -> ColumnKind:
    if pa.types.is_timestamp(kind):
        return ColumnKind.INSTANT if kind.tz else ColumnKind.TIMESTAMP
    tests = {
        ColumnKind.TEXT: (pa.types.is_string, pa.types.is_large_string, pa.types.is_dictionary),
        ColumnKind.INTEGER: (pa.types.is_integer,),
        ColumnKind.NUMBER: (pa.types.is_floating, pa.types.is_decimal),
        ColumnKind.BOOLEAN: (pa.types.is_boolean,),
        ColumnKind.DATE: (pa.types.is_date,),
    }
    return next(
        (ours for ours in tests if any(test(kind) for test in tests[ours])), ColumnKind.OTHER
    )
