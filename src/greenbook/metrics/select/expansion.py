"""METRIC(name), replaced by the metric's definition."""

from sqlglot import exp
from sqlglot.optimizer.scope import Scope, traverse_scope

from greenbook.metrics.catalog.cache import SpecCache
from greenbook.metrics.errors import QueryError
from greenbook.metrics.formula import TableMeasure, formula_of
from greenbook.metrics.select.tables import ListedTable, Tables
from greenbook.metrics.specs.expressions import parse_condition
from greenbook.metrics.specs.join_paths import JoinPath
from greenbook.metrics.specs.model import MetricSpec, TableSpec
from greenbook.metrics.sql.aggregates import restricted
from greenbook.metrics.sql.joins import Joins
from greenbook.metrics.sql.keys import all_equal, comparable
from greenbook.metrics.sql.numerals import with_numbers
from greenbook.metrics.sql.table import SourceTable
from greenbook.metrics.sql.zones import zoned

PRESENT = "_present"
"""A column of every table, which is NULL only where an outer join found no row."""


def is_metric_call(node: exp.Expr) -> bool:
    return isinstance(node, exp.Anonymous) and node.name.lower() == "metric"


def mark_metrics(tree: exp.Query, specs: SpecCache) -> None:
    """Make each call an aggregate whose argument cannot be taken for a column."""
    for call in filter(is_metric_call, list(tree.find_all(exp.Anonymous))):
        match call.expressions:
            case [exp.Column() | exp.Literal() as name]:
                spec = specs.get_metric(name.name)
                marked = exp.AnonymousAggFunc(
                    this="METRIC", expressions=[exp.var(name.sql("duckdb"))]
                )
                marked.meta.update(metric=spec.name, alias=name.text("table").lower())
                call.replace(marked)
            case _:
                raise QueryError("METRIC takes one metric's name, as in METRIC(revenue).")


def metric_of(node: exp.Expr, specs: SpecCache) -> MetricSpec | None:
    """The metric that this is a call of, with or without a FILTER."""
    node = node.unalias().unnest()
    name = (node.this if isinstance(node, exp.Filter) else node).meta.get("metric")
    return specs.get_metric(name) if name else None


def expand_metrics(tree: exp.Query, tables: Tables) -> None:
    for scope in traverse_scope(tree):
        calls = [each for each in scope.find_all(exp.AnonymousAggFunc) if "metric" in each.meta]
        joined: dict[tuple[str, JoinPath], str] = {}
        for call in calls:
            spec = tables.specs.get_metric(call.meta["metric"])
            whole = call.parent if isinstance(call.parent, exp.Filter) else call
            if isinstance(whole.parent, exp.Window) and whole.arg_key == "this":
                raise QueryError(
                    f"METRIC takes no OVER. Write SUM(METRIC({spec.name})) OVER (...)."
                )
            condition = None if whole is call else whole.expression.this
            value = _Expansion(spec, call.meta["alias"], scope, tables, joined).value(condition)
            whole.replace(value)


def table_of(spec: MetricSpec, specs: SpecCache) -> list[TableSpec]:
    """The tables whose rows a metric counts. One with a `source` may have several, or none."""
    if spec.table:
        return [specs.get_table(spec.table)]
    return [table for table in specs.tables.values() if table.source == spec.source]


def plain_measures(spec: MetricSpec, specs: SpecCache) -> dict[str, TableMeasure] | str:
    """A metric's measures, or the reason why they are not aggregates over given rows."""
    if specs.dbt:
        return "dbt defines it"
    measures = formula_of(spec, specs).measures
    if any(each.frames or each.spec.closing is not None for each in measures.values()):
        return "it is a running, rolling, shifted or closing figure"
    if not all(table_of(each.spec, specs) for each in measures.values()):
        return "no table of the catalog has its source"
    return measures


class _Expansion:
    def __init__(
        self,
        spec: MetricSpec,
        alias: str,
        scope: Scope,
        tables: Tables,
        joined: dict[tuple[str, JoinPath], str],
    ) -> None:
        """`joined` has the aliases of the joins that the scope's metrics have added."""
        self._spec, self._alias, self._tables, self._joined = spec, alias, tables, joined
        self._scope, self._select = scope, scope.expression

    def value(self, condition: exp.Expr | None) -> exp.Expr:
        specs = self._tables.specs
        if isinstance(measures := plain_measures(self._spec, specs), str):
            raise self._refusal(measures)
        values = {name: self._measure(each, condition) for name, each in measures.items()}
        tree = formula_of(self._spec, specs).tree or exp.column(next(iter(values)))
        value = exp.paren(tree).transform(
            lambda node: values[node.name].copy() if isinstance(node, exp.Column) else node
        )
        value.meta["definition"] = self._spec.name
        return value

    def _measure(self, measure: TableMeasure, condition: exp.Expr | None) -> exp.Expr:
        alias, table = self._root(measure.spec)

        def bound(tree: exp.Expr) -> exp.Expr:
            tree = tree.transform(
                lambda node: (
                    self._reach(node, alias, table) if isinstance(node, exp.Column) else node
                )
            )
            return _as_defined(zoned(with_numbers(tree, gives_number=True), self._tables.zone))

        value: exp.Expr = exp.paren(bound(measure.numerator))
        if measure.denominator:
            value = exp.Div(this=value, expression=exp.paren(bound(measure.denominator)))
        for call in value.find_all(exp.AggFunc):
            call.meta["counts"] = alias
        conditions = [
            bound(parse_condition(each.where or "", qualified=True)) for each in measure.conditions
        ]
        conditions += [condition] if condition else []
        if self._may_be_absent(alias):
            conditions.append(exp.column(PRESENT, alias, quoted=True).is_(exp.null()).not_())
        if conditions:
            value = restricted(value, exp.and_(*conditions))
        if measure.when_empty is None:
            return exp.paren(value)
        return exp.Coalesce(this=value, expressions=[exp.Literal.number(0)])

    def _may_be_absent(self, alias: str) -> bool:
        return any(
            join.side in ("RIGHT", "FULL")
            or (join.side and any(t.alias_or_name == alias for t in join.find_all(exp.Table)))
            for join in self._scope.find_all(exp.Join)
        )

    def _root(self, spec: MetricSpec) -> tuple[str, ListedTable]:
        wanted = table_of(spec, self._tables.specs)
        found = [
            (alias, table)
            for alias, (_, source) in self._scope.selected_sources.items()
            if isinstance(source, exp.Table) and not source.alias_column_names
            if (table := self._tables.opened.get(source.name)) and table.spec in wanted
        ]
        found = [each for each in found if self._alias in ("", each[0])]
        if not any(each.columns for each in wanted):
            raise self._refusal(f"the table '{wanted[0].name}' lists no `columns`")
        if not found:
            called = f" AS {self._alias}" if self._alias else ""
            raise QueryError(
                f"METRIC({self._spec.name}) counts rows of {wanted[0].name}. Put "
                f"{wanted[0].name}{called} itself in the FROM of the same SELECT."
            )
        if len(found) > 1:
            choices = " or ".join(f"METRIC({alias}.{self._spec.name})" for alias, _ in found)
            raise QueryError(f"FROM has {wanted[0].name} more than once. Write {choices}.")
        return found[0]

    def _reach(self, column: exp.Column, root: str, table: ListedTable) -> exp.Expr:
        """Another table is joined as the catalog says, however the statement joins it."""
        *through, name = (part.name for part in column.parts)
        assert table.spec
        path = self._tables.specs.joins.path(table.spec, through, through) if through else ()
        alias, zone = root, self._tables.zone
        for length, step in enumerate(path, 1):
            if not step.end.columns or self._tables.get(step.end.name).spec is not step.end:
                raise self._refusal(f"it reads the table '{step.end.name}', which is not listed")
            before, start, table = alias, table, self._tables.get(step.end.name)
            if not (alias := self._joined.get((root, path[:length]), "")):
                alias = self._joined[root, path[:length]] = (
                    f"_{step.name.lower()[:20]}{len(self._joined)}"
                )
                pairs = [
                    comparable(
                        self._column(own, before, start), self._column(key, alias, table), zone
                    )
                    for own, key in zip(step.join.by, step.end.key, strict=True)
                ]
                assert isinstance(start.rows, SourceTable)
                joins = Joins(start.rows, step.start, self._tables.scoped)
                joins.table_at((step,))
                joins.check_keys()
                other = exp.table_(
                    table.name.lower(), quoted=True, alias=exp.to_identifier(alias, quoted=True)
                )
                self._select.append(
                    "joins", exp.Join(this=other, side="LEFT", on=_as_defined(all_equal(pairs)))
                )
        return self._column(name, alias, table)

    def _column(self, name: str, alias: str, table: ListedTable) -> exp.Column:
        if not (found := table.spelling(name)):
            raise self._refusal(f"it reads a column that '{table.name}' does not list")
        column = exp.column(found.lower(), alias, quoted=True)
        assert isinstance(table.rows, SourceTable)
        column.meta.update(table.rows.column(found).meta)
        return column

    def _refusal(self, reason: str) -> QueryError:
        return QueryError(
            f"METRIC({self._spec.name}) cannot be used in SQL, because {reason}. Compute it as a "
            "metric, and then select from that result."
        )


def _as_defined(tree: exp.Expr) -> exp.Expr:
    """Mark what comes from the catalog, whose times are already read in its zone."""
    for node in tree.walk():
        node.meta.update(as_defined=True, is_portable=True)
    return tree
