"""The scans' aggregates as one row for each period and group, with a value for each metric.

The rows have `period`, `level` (an index into `Query.levels`), and for the query's nth dimension
`label{n}`, `key{n}` and `is_other{n}`. For the nth metric they have `value{n}`, `previous{n}` and
`has{n}`, which says whether the metric has that row at all.
"""

from collections.abc import Sequence
from datetime import datetime

import pyarrow as pa
from sqlglot import exp

from greenbook.metrics.analysis.database import Steps, fetch, label_sql, literal, one_of, text_sql
from greenbook.metrics.errors import QueryError
from greenbook.metrics.formula import Formula, TableMeasure
from greenbook.metrics.plan import MAX_ROWS, Aggregates, ComputePlan
from greenbook.metrics.specs.model import OTHER
from greenbook.metrics.sql.breakdowns import SET, grouping_sets
from greenbook.metrics.sql.portable import as_double, portable
from greenbook.metrics.sql.scan import PERIOD, TIME_FRAME
from greenbook.metrics.timeline import TimeFrame


class Cells:
    def __init__(
        self,
        plan: ComputePlan,
        aggregates: Sequence[Aggregates],
        periods: list[datetime],
        whole: pa.Table | None = None,
    ) -> None:
        """The `periods`, and the groups of `whole`, get a row even if they have no data."""
        self._plan, self._query = plan, plan.query
        measures = [measure for each in aggregates for measure in each.measures]
        self._names = {measure: f"measure{n}" for n, measure in enumerate(measures)}
        self._sides = ["now", "earlier"] if plan.query.compare else ["now"]
        self._group = ", ".join(
            [SET, *(f"label{n}, key{n}, is_other{n}" for n in range(len(plan.query.dimensions)))]
        )
        self.tables: dict[str, pa.Table] = {}
        parts = [self._read(number, each) for number, each in enumerate(aggregates)]
        # Columns that say why a row without data is there.
        self._flags = ["is_filled"] if periods else []
        if whole is not None:
            self.tables["whole"], numbers = whole, range(len(plan.query.metrics))
            self._flags += [f"in_whole{n}" for n in numbers]
            flags = ", ".join(f"whole{n} IS NOT NULL AS in_whole{n}" for n in numbers)
            parts.append(f"SELECT period, {self._group}, {flags} FROM whole WHERE {SET} NOTNULL")
        self.steps = Steps(" UNION ALL BY NAME ".join(parts))
        if periods:
            self._add_periods(periods)
        if self._flags or len(aggregates) > 1 or len(aggregates[0].time_frames) > 1:
            self._merge()
        self._add_levels()
        self._add_metrics()

    def value(self, formula: Formula, side: str = "now") -> str:
        """Return SQL for a formula's value.

        A sum over no rows is zero, so a group that only one table has still counts.
        """

        def measured(measure: TableMeasure, *, is_part: bool) -> str:
            name = f"{self._names[measure]}_{side}"
            if measure.when_empty is None:
                return name
            is_empty = f"{name} IS NULL" if is_part else f"{name}_found IS NOT TRUE"
            return f"CASE WHEN {is_empty} THEN {measure.when_empty} ELSE {name} END"

        if formula.tree is None:
            return measured(formula.only, is_part=False)
        tree = formula.tree.transform(
            lambda node: (
                exp.paren(exp.maybe_parse(measured(formula.measures[node.name], is_part=True)))
                if isinstance(node, exp.Column)
                else node
            )
        )
        return as_double(portable(tree, "duckdb")).sql("duckdb")

    def found(self, formula: Formula, side: str = "now") -> str:
        names = (f"{self._names[each]}_{side}_found" for each in formula.measures.values())
        return f"({' OR '.join(names)}) IS TRUE"

    def _read(self, number: int, aggregates: Aggregates) -> str:
        table, all_sets = aggregates.table, grouping_sets(self._query)
        own_names = [self._names[measure] for measure in aggregates.measures]
        table = table.rename_columns([*own_names, *table.column_names[len(own_names) :]])
        self.tables[f"scan{number}"] = table
        has_period = self._query.unit and PERIOD in table.column_names
        columns = [f"{PERIOD if has_period else 'NULL'}::TIMESTAMP AS period", SET]
        for n, (dimension, names) in enumerate(aggregates.groups.items()):
            sets = [index for index, each in enumerate(all_sets) if dimension in each]
            identity = names.keys or names.labels
            label, key = label_sql(names.labels, table.schema), "NULL::VARCHAR"
            is_other = " AND ".join(f"{name} IS NULL" for name in identity)
            if names.keys or len(names.labels) > 1:
                key = label_sql(identity, table.schema)
                if len(identity) > 1:  # so that "a|b", "c" is not "a", "b|c"
                    texts = ", ".join(text_sql(name, table.schema) for name in identity)
                    key = f"to_json([{texts}])::VARCHAR"
            if names.keys:
                label = f"CASE WHEN {is_other} THEN {literal(OTHER)} ELSE {label} END"
            is_grouped = one_of(SET, sets)
            columns += [
                f"CASE WHEN {is_grouped} THEN {label} END AS label{n}",
                f"CASE WHEN {is_grouped} AND NOT ({is_other}) THEN {key} END AS key{n}",
                f"{is_grouped} AND {is_other} AS is_other{n}",
            ]
        for measure, name in zip(aggregates.measures, own_names, strict=True):
            for side in self._sides:
                time_frame = aggregates.time_frames.index(
                    TimeFrame(measure.frames, side == "earlier")
                )
                in_time_frame = (
                    f"{TIME_FRAME} = {time_frame}" if TIME_FRAME in table.column_names else "true"
                )
                columns += [
                    f"CASE WHEN {in_time_frame} THEN {name}::DOUBLE END AS {name}_{side}",
                    f"{in_time_frame} AS {name}_{side}_found",
                ]
        return f"SELECT {', '.join(columns)} FROM scan{number}"

    def _add_periods(self, periods: list[datetime]) -> None:
        steps = self.steps
        found = [f"{name}_now_found" for name in self._names.values()]
        is_found = " OR ".join(found + [flag for flag in self._flags if flag != "is_filled"])
        groups = f"SELECT DISTINCT {self._group} FROM {steps.last} WHERE {is_found}"
        counted = fetch(steps.sql(f"SELECT count(*) FROM ({groups})"), self.tables)
        if counted.column(0)[0].as_py() * len(periods) > MAX_ROWS:
            raise QueryError(f"Filling would make over {MAX_ROWS:,} rows. Use a longer period.")
        self.tables["periods"] = pa.table({"period": pa.array(periods, pa.timestamp("us"))})
        steps.then(
            f"SELECT * FROM {steps.last} UNION ALL BY NAME "
            f"SELECT *, true AS is_filled FROM ({groups}) CROSS JOIN periods"
        )

    def _merge(self) -> None:
        """Merge the rows of each period and group. Only one of them has a value in any column."""
        names = [f"{name}_{side}" for name in self._names.values() for side in self._sides]
        names += [f"{name}_found" for name in names] + self._flags
        merged = ", ".join(f"max({name}) AS {name}" for name in names)
        self.steps.then(
            f"SELECT period, {self._group}, {merged} FROM {self.steps.last} "
            f"GROUP BY period, {self._group}"
        )

    def _add_levels(self) -> None:
        sets, levels = grouping_sets(self._query), self._query.levels
        if len(sets) == len(levels):
            self.steps.add({"level": SET})
            return
        # "a|b" and "b|a" are one grouping set.
        pairs = ", ".join(f"({sets.index(frozenset(each))}, {n})" for n, each in enumerate(levels))
        self.steps.then(
            f"SELECT * FROM {self.steps.last} "
            f"JOIN (VALUES {pairs}) levels ({SET}, level) USING ({SET})"
        )

    def _add_metrics(self) -> None:
        query, formulas = self._query, list(self._plan.formulas.values())
        # A group that has vanished may be the very cause of a change.
        keeps_vanished = query.drivers or (query.ranking and query.ranking.by != "value")
        has, values = {}, {}
        for n, formula in enumerate(formulas):
            reasons = [self.found(formula)]
            if f"in_whole{n}" in self._flags:
                reasons.append(f"in_whole{n} IS TRUE")
            if "is_filled" in self._flags:
                ever = f"bool_or({' OR '.join(reasons)}) OVER (PARTITION BY level, {self._group})"
                reasons.append(f"(is_filled IS TRUE AND {ever})")
            if keeps_vanished:
                reasons.append(self.found(formula, "earlier"))
            has[f"has{n}"] = f"({' OR '.join(reasons)})"
            values[f"value{n}"] = f"CASE WHEN has{n} THEN {self.value(formula)} END"
            if query.compare:
                before = self.found(formula, "earlier")
                values[f"previous{n}"] = (
                    f"CASE WHEN {before} THEN {self.value(formula, 'earlier')} END"
                )
        self.steps.add(has)
        self.steps.add(values)
