"""The scans' aggregates as one row for each period and group, with a value for each metric.

The rows have `period`, `level` (an index into `Query.levels`), and for the query's nth dimension
`label{n}`, `key{n}` and `is_other{n}`. For the nth metric they have `value{n}`, `previous{n}` and
`has{n}`, which says whether the metric has that row at all.
"""

from collections.abc import Sequence
from datetime import datetime
from math import prod

import pyarrow as pa
from sqlglot import exp

from greenbook.metrics.errors import QueryError
from greenbook.metrics.formula import Formula, TableMeasure
from greenbook.metrics.plan import (
    MAX_ROWS,
    PERIOD,
    SET,
    TIME_FRAME,
    Aggregates,
    ComputePlan,
    GroupColumns,
    Members,
)
from greenbook.metrics.specs.model import OTHER
from greenbook.metrics.sql.in_memory import Steps, fetch, label_sql, literal, one_of, text_sql
from greenbook.metrics.sql.portable import as_double, portable
from greenbook.metrics.timeline import TimeFrame


class Cells:
    def __init__(
        self,
        plan: ComputePlan,
        aggregates: Sequence[Aggregates],
        periods: list[datetime],
        whole: pa.Table | None = None,
        members: Sequence[Members] = (),
    ) -> None:
        """The `periods`, the `members` and the groups of `whole` get a row even with no data."""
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
        self._has_members = bool(members)
        self._has_zeros = bool(members or plan.query.compare)
        if members:
            self._flags += [
                f"{name}_{s}_listed" for name in self._names.values() for s in self._sides
            ]
            unset = ", ".join(f"false AS {flag}" for flag in self._flags)
            parts.append(f"SELECT {unset} WHERE false")  # so that they exist with no members too
            for each, own in zip(aggregates, members, strict=True):
                parts += self._read_members(each, own)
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
            takes_null = is_part or (self._has_zeros and measure.is_conditional)
            is_empty = f"{name} IS NULL" if takes_null else f"{name}_found IS NOT TRUE"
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
        table, all_sets = aggregates.table, self._query.grouping_sets
        own_names = [self._names[measure] for measure in aggregates.measures]
        table = table.rename_columns([*own_names, *table.column_names[len(own_names) :]])
        self.tables[f"scan{number}"] = table
        has_period = self._query.unit and PERIOD in table.column_names
        columns = [f"{PERIOD if has_period else 'NULL'}::TIMESTAMP AS period", SET]
        for n, (dimension, names) in enumerate(aggregates.groups.items()):
            sets = [index for index, each in enumerate(all_sets) if dimension in each]
            columns += _labels(n, names, table.schema, one_of(SET, sets))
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

    def _read_members(self, aggregates: Aggregates, members: Members) -> list[str]:
        """Return SQL for a row for each group and period, which says whose member it is."""
        frames, starts = ([each[n] for each in members.periods] for n in (0, 1))
        size = sum(prod(map(len, tables)) for tables in members.groups.values())
        if size * (len(set(starts)) if self._query.unit else 1) > MAX_ROWS:
            raise QueryError(
                f"With the groups that have no rows, that is over {MAX_ROWS:,} rows. Use a filter, "
                "a longer period or a coarser breakdown."
            )
        periods = self._table(
            pa.table(
                {
                    TIME_FRAME: pa.array(frames, pa.int32()),
                    PERIOD: pa.array(starts, pa.timestamp("us")),
                }
            )
        )
        shared = [f"{PERIOD if self._query.unit else 'NULL'}::TIMESTAMP AS period"]
        for measure in aggregates.measures:
            for side in self._sides:
                index = aggregates.time_frames.index(TimeFrame(measure.frames, side == "earlier"))
                shared.append(f"{TIME_FRAME} = {index} AS {self._names[measure]}_{side}_listed")
        selects = []
        for number, tables in members.groups.items():
            schema = pa.schema([field for table in tables for field in table.schema])
            columns, tests = [*shared, f"{number} AS {SET}"], ["true"]
            for n, names in enumerate(aggregates.groups.values()):
                if names.labels[0] in schema.names:
                    columns += _labels(n, names, schema, "true")
                    tests.append(f"is_other{n}")
                else:
                    columns.append(f"false AS is_other{n}")
            crossed = ", ".join([periods, *map(self._table, tables)])
            selects.append(
                f"FROM (SELECT {', '.join(columns)} FROM {crossed}) WHERE {' AND NOT '.join(tests)}"
            )
        return selects

    def _table(self, table: pa.Table) -> str:
        self.tables[name := f"members{len(self.tables)}"] = table
        return name

    def _listed(self, formula: Formula, side: str) -> str:
        names = (f"{self._names[each]}_{side}_listed" for each in formula.measures.values())
        return f"({' OR '.join(names)}) IS TRUE" if self._has_members else "false"

    def _is_covered(self, formula: Formula, side: str) -> str:
        """Whether the data covers these days, so that a group with no rows there had none."""
        known = f"{self.found(formula, side)} OR {self._listed(formula, side)}"
        return f"bool_or({known}) OVER (PARTITION BY period)"

    def _add_periods(self, periods: list[datetime]) -> None:
        steps = self.steps
        found = [f"{name}_now_found" for name in self._names.values()]
        is_found = " OR ".join(
            found + [flag for flag in self._flags if flag != "is_filled" and "_earlier" not in flag]
        )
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
        sets, levels = self._query.grouping_sets, self._query.levels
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
            if self._has_members:
                # A threshold on another metric may pick a group for which this one has no value.
                has_value = "true" if query.having else f"({self.value(formula)}) IS NOT NULL"
                reasons.append(f"({self._listed(formula, 'now')} AND {has_value})")
            if "is_filled" in self._flags:
                ever = f"bool_or({' OR '.join(reasons)}) OVER (PARTITION BY level, {self._group})"
                reasons.append(f"(is_filled IS TRUE AND {ever})")
            if query.compare and not query.distribution:
                is_known = "true" if keeps_vanished else self._is_covered(formula, "now")
                reasons.append(f"({self.found(formula, 'earlier')} AND {is_known})")
            has[f"has{n}"] = f"({' OR '.join(reasons)})"
            values[f"value{n}"] = f"CASE WHEN has{n} THEN {self.value(formula)} END"
            if query.compare:
                before = self._is_covered(formula, "earlier")
                values[f"previous{n}"] = (
                    f"CASE WHEN {before} THEN {self.value(formula, 'earlier')} END"
                )
        self.steps.add(has)
        self.steps.add(values)


def _labels(n: int, names: GroupColumns, schema: pa.Schema, is_grouped: str) -> list[str]:
    identity = names.keys or names.labels
    label, key = label_sql(names.labels, schema), "NULL::VARCHAR"
    is_other = " AND ".join(f"{name} IS NULL" for name in identity)
    if names.keys or len(names.labels) > 1:
        key = label_sql(identity, schema)
        if len(identity) > 1:  # so that "a|b", "c" is not "a", "b|c"
            texts = ", ".join(text_sql(name, schema) for name in identity)
            key = f"to_json([{texts}])::VARCHAR"
    if names.keys:
        label = f"CASE WHEN {is_other} THEN {literal(OTHER)} ELSE {label} END"
    return [
        f"CASE WHEN {is_grouped} THEN {label} END AS label{n}",
        f"CASE WHEN {is_grouped} AND NOT ({is_other}) THEN {key} END AS key{n}",
        f"{is_grouped} AND {is_other} AS is_other{n}",
    ]
