"""The check for repeated rows, run on an ad hoc statement."""

from dataclasses import replace
from functools import cache

from sqlglot import exp

from greenbook.metrics.select.expansion import PRESENT
from greenbook.metrics.select.runner import Runner
from greenbook.metrics.select.tables import ListedTable, Tables
from greenbook.metrics.sources.backend import ColumnKind
from greenbook.metrics.specs.model import TableSpec
from greenbook.metrics.specs.select import named_tables
from greenbook.metrics.sql.repeats.catalog import relation_of, repeats_on_purpose
from greenbook.metrics.sql.repeats.check import check_repeats
from greenbook.metrics.sql.repeats.tree import Relation
from greenbook.metrics.sql.table import SourceTable

# Marks a name in a table's `sql`, which an earlier result or a CTE of that name must not hide.
_CATALOG = "_catalog_"


def check_joins(tree: exp.Query, tables: Tables) -> tuple[str, ...]:
    """Refuse a resolved statement that repeats rows. Return a note if it says that it means to."""
    whole = _WholeTables(tables)
    runner = Runner(whole)

    @cache
    def relation(name: str) -> Relation:
        table = whole.get(name)
        if table.spec and isinstance(table.rows, SourceTable):
            found = relation_of(table.spec, table.rows)
        else:
            found = Relation(table.name, {n.lower(): kind for n, kind in table.columns.items()})
        if not found.definition:
            return replace(found, columns={**found.columns, PRESENT: ColumnKind.INTEGER})
        for node in named_tables(found.definition):
            node.set("alias", node.args.get("alias") or exp.TableAlias(this=node.this.copy()))
            node.set("this", exp.to_identifier(_CATALOG + node.name, quoted=True))
        if any(column.name == PRESENT for column in tree.find_all(exp.Column)):
            rows = exp.select("*", f"1 AS {PRESENT}").from_(found.definition.subquery("_rows"))
            return replace(
                found, columns={**found.columns, PRESENT: ColumnKind.INTEGER}, definition=rows
            )
        return found

    def run(probe: exp.Select) -> bool:
        used = [whole.get(node.name).rows for node in named_tables(probe)]
        stored = [each for each in used if isinstance(each, SourceTable)]
        if stored and len(stored) == len(used):
            return bool(stored[0].probe(probe.limit(1), *stored[1:], run=runner.run))
        return len(runner.run(probe.limit(1))) > 0

    check_repeats(tree, relation, run)
    names = [table.name for table in tables.opened.values() if table.spec]
    if repeats_on_purpose(tree, names, tables.specs):
        return ("A row counts each time that a join repeats it, as REPEATED asks.",)
    return ()


class _WholeTables(Tables):
    """With the unlisted columns too, since keys may be among them. A probe returns no value."""

    def __init__(self, listed: Tables) -> None:
        super().__init__(listed.scoped, {})
        self._listed = listed.opened

    def _open(self, name: str) -> ListedTable:
        if table := self._listed.get(name):
            spec, rows = table.spec, table.rows
            if not (spec and isinstance(rows, SourceTable)):
                return table
        else:
            found = self.specs.find("table", name.removeprefix(_CATALOG))
            assert isinstance(found, TableSpec)
            spec, rows = found, self.scoped.open(found)
        problems = rows.problems
        columns = {name: kind for name, kind in rows.columns.items() if name not in problems}
        return ListedTable(spec.name, columns, rows, spec)
